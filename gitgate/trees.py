"""A git tree as the upper layers see it, and the paths in it."""

from collections.abc import Iterator
from typing import NamedTuple


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_folder(self) -> bool:
        return self.mode == "040000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


def folders_above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first; the last is the root, ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def is_under(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")
