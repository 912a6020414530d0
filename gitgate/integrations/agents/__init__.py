"""Coding agents' hooks.

`vendors`, `event` and `triage` run around every tool call, so they import only `json` and what
Python has loaded at its start: not `typing` or `dataclasses`.
"""
