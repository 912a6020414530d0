"""Finds what a project already checks, from its manifests and their configuration."""
