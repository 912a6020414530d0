"""The work that is judged: its identity, its base, the target, and what the drift means to it."""
