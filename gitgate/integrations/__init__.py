"""Where other programs call gitgate: git hooks and wrapped commands."""
