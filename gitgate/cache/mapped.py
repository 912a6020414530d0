"""Files that are named by their content and mapped into memory, so only what is used is read.

Hashing a large one would read all of it. So once it is safely written it is given a time of
modification that tells its size, and any later write or partial copy shows as another time.
"""

import hashlib
import mmap
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from gitgate.cache.packing import Buffer

_LARGE = 2**20  # bytes


def name_of(pieces: Sequence[Buffer]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:24]


class MappedFiles:
    """They only save time, so one that cannot be read or written is missing, and no error."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: str) -> mmap.mmap | None:
        with suppress(OSError, ValueError), (self._folder / name).open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if os.fstat(file.fileno()).st_mtime == len(data) or name_of([data]) == name:
                return data
        return None

    def write(self, name: str, pieces: Sequence[Buffer]) -> None:
        draft = self._folder / f"{name}.{os.getpid()}"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                if (size := file.tell()) >= _LARGE:
                    os.fsync(file.fileno())
                    os.utime(draft, (size, size))
            draft.replace(self._folder / name)
        with suppress(OSError):
            draft.unlink()

    def keep_only(self, names: Collection[str]) -> None:
        for file in self._folder.glob("*"):
            if file.name not in names:
                with suppress(OSError):
                    file.unlink()
