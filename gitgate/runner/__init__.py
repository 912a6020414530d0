"""Runs a verifier as a fresh clone would: in gitgate's own checkout, with its own packages."""
