"""Git's raw diff format, which tells what a path held before and after."""

import re
from collections.abc import Iterator

from gitgate.trees import Entry

RAW = ("--raw", "-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
Versions = tuple[Entry | None, Entry | None]

_ROW = re.compile(r":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)")


def raw_changes(output: str) -> Iterator[tuple[str, Versions]]:
    """Of a command that was given `RAW`. A path comes once for each commit that changes it."""
    for old_mode, new_mode, old, new, path in _ROW.findall(output):
        yield path, (_entry(old_mode, old), _entry(new_mode, new))


def _entry(mode: str, oid: str) -> Entry | None:
    return Entry(mode, oid) if int(mode) else None
