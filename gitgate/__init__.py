"""A git-native safety gate for coding agents."""
