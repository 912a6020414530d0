"""Pure decisions: the claim record, its evaluation and the policy."""
