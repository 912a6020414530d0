"""Many buffers as one, from which each can be taken without touching the others."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

Buffer = Any  # bytes, a view of some, or a contiguous array
_WORD = 8  # bytes; each buffer starts at a multiple, as arrays need


def pack(buffers: Sequence[Buffer]) -> list[Buffer]:
    """The pieces that, written one after another, hold the buffers."""
    sizes = [memoryview(buffer).nbytes for buffer in buffers]
    padded = zip(buffers, (bytes(-size % _WORD) for size in sizes), strict=True)
    return [np.array([len(sizes), *sizes], np.int64), *(piece for two in padded for piece in two)]


class Packed:
    def __init__(self, data: Buffer) -> None:
        self._data, count = memoryview(data), int(np.frombuffer(data, np.int64, 1)[0])
        self._sizes = np.frombuffer(data, np.int64, count, _WORD)
        padded = self._sizes + -self._sizes % _WORD
        self._starts = _WORD * (count + 1) + padded.cumsum() - padded

    def __iter__(self) -> Iterator[memoryview]:
        return map(self.__getitem__, range(len(self._sizes)))

    def __getitem__(self, place: int) -> memoryview:
        start = self._starts[place]
        return self._data[start : start + self._sizes[place]]
