"""Coding agents' hooks.

`vendors`, `event` and `triage` run around every tool call, so they import only what Python has
loaded at its start: not `re`, `json`, `typing` or `dataclasses`.
"""
