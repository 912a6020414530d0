"""Keeps what is costly to make out of the checkout between runs, each set under its key.

Moving a folder is instant, and it comes back to the path that it was made at. So verifiers and
branches that want different packages neither see nor displace each other's.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from gitgate.runner.pool import delete

Label = TypeVar("Label")
_KEPT = 6  # sets on one shelf


class Shelf(Generic[Label]):
    def __init__(self, folder: Path, root: Path, shape: type[Label]) -> None:
        self._folder, self._root, self._shape = folder, root, shape

    def place(self, key: str) -> Path:
        """Where a set may keep files that never go into the checkout."""
        return self._folder / key

    def label(self, key: str) -> Label | None:
        try:
            return msgspec.json.decode((self.place(key) / "label").read_bytes(), type=self._shape)
        except (OSError, msgspec.DecodeError):
            return None

    def take(self, key: str) -> list[str]:
        """Moves a set into the checkout. Until it is put back, the shelf no longer has it."""
        place = self.place(key)
        (place / "label").unlink()
        paths = os.fsdecode((place / "paths").read_bytes()).split("\0")[:-1]
        for number, path in enumerate(paths):
            if not os.path.lexists(target := self._root / path):
                target.parent.mkdir(parents=True, exist_ok=True)
                (place / "files" / str(number)).rename(target)
        return paths

    def put(self, key: str, paths: Iterable[str], label: Label) -> None:
        place, paths = self.place(key), list(paths)
        delete(place / "label")
        delete(place / "files")
        (place / "files").mkdir(parents=True)
        for number, path in enumerate(paths):
            (self._root / path).rename(place / "files" / str(number))
        (place / "paths").write_bytes(os.fsencode("".join(f"{path}\0" for path in paths)))
        (place / "label").write_bytes(msgspec.json.encode(label))  # last: the set is whole
        for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            delete(old)
