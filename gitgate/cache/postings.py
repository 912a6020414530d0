"""For each key, the rows that have ever had it. One too many only costs a look at that row."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gitgate.cache.shelf import Shelf
from gitgate.languages.core.tracking import Key

_SHARDS = 1024
_ROW_BITS = 24
_ROW = (1 << _ROW_BITS) - 1
_PRIME = 2**40 - 87  # folds a key into the bits that a row leaves


class LostError(Exception):
    """A part of the postings is no longer in the cache."""


class Postings:
    """A shard is a sorted array, read as it is stored. One file's keys lie in one shard."""

    def __init__(self, shelf: Shelf, shards: dict[int, str]) -> None:
        self._shelf, self._names = shelf, shards
        self._loaded: dict[int, Sequence[int]] = {}
        self._added: dict[int, array[int]] = defaultdict(lambda: array("Q"))

    def rows(self, keys: Iterable[Key]) -> set[int]:
        found: set[int] = set()
        places = [((key >> 32) % _SHARDS, key % _PRIME << _ROW_BITS) for key in keys]
        self._load(shard for shard, _ in places)
        for shard, first in places:
            entries = self._loaded[shard]
            start = bisect_left(entries, first)
            found.update(entries[start : bisect_left(entries, first + _ROW + 1, start)])
        return {entry & _ROW for entry in found}

    def add(self, row: int, keys: Iterable[Key]) -> None:
        """They count from the next `save`."""
        for key in keys:
            self._added[(key >> 32) % _SHARDS].append(key % _PRIME << _ROW_BITS | row)

    def save(self) -> None:
        self._load(self._added)
        grown = {}
        while self._added:
            shard, added = self._added.popitem()
            old = self._loaded[shard]
            if new := {entry for entry in added if not _holds(old, entry)} if old else set(added):
                grown[shard] = array("Q", sorted([*old, *new])).tobytes()
                self._loaded[shard] = memoryview(grown[shard]).cast("Q")
        self._names.update(zip(grown, self._shelf.put(grown.values()), strict=True))

    def _load(self, shards: Iterable[int]) -> None:
        wanted = {shard: self._names.get(shard) for shard in set(shards) - self._loaded.keys()}
        blobs = self._shelf.get(filter(None, wanted.values()))
        for shard, name in wanted.items():
            if name and name not in blobs:
                raise LostError
            self._loaded[shard] = memoryview(blobs[name]).cast("Q") if name else ()


def _holds(entries: Sequence[int], entry: int) -> bool:
    place = bisect_left(entries, entry)
    return place < len(entries) and entries[place] == entry
