"""How a footprint spells what was used. A function is `path::name`; the rest are marks."""

from collections.abc import Iterable, Iterator

from gitgate.languages.core.interface import Node


def entry_of(path: str, name: str) -> str:
    """Entries are stored, and so are text."""
    return f"{path}::{name}"


# Of a path. `IMPORTED` and `EXISTS` are the graph's.
BYTES = "<bytes>"
LISTING = "<listing>"  # the names in a folder
BELOW = "<below>"  # everything under a folder
BY_A_LIBRARY = "<by a library>"  # No import statement loaded the module.
HELD = "<held>"  # The module was imported by a computed name, so any of its names may be read.
SOURCE = "<source>"  # A runner read it, which counts unless some test loads it as a module.
TESTS = "<tests>"  # used by each test that the file holds

DOCSTRINGS = entry_of("", "<docstrings>")
TYPES = entry_of("", "<types>")  # The runner checks types across files.


def mark(kind: str, detail: str, path: str = "") -> str:
    return entry_of(path, f"<{kind} {detail.replace('::', ':')}>")


def marked(entries: Iterable[str], kind: str) -> Iterator[tuple[str, str, str]]:
    """The marks of one kind: each entry, its path and its detail."""
    opening = f"::<{kind} "
    for entry in entries:
        if opening in entry:
            place = Node.parse(entry)
            yield entry, place.path, place.name[len(kind) + 2 : -1]


def paths_with(entries: Iterable[str], name: str) -> set[str]:
    ending = entry_of("", name)
    return {entry.removesuffix(ending) for entry in entries if entry.endswith(ending)}
