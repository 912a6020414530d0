"""What each test was seen to use, and which of that a change touches."""
