"""Results as text, JSON and pages, for the command line and the integrations alike."""
