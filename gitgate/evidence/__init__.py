"""What each test was seen to use, and which results that settles for another tree."""
