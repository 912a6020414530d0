"""What each command does: the only place where the lower layers meet."""
