"""Objects, merges, the workspace, remotes and ledger storage."""
