"""Verbs and rendering."""
