"""The records of many files as arrays of integers. A segment never changes once it is made."""

import hashlib
import marshal
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from gitgate.cache.nodes import Flags, Ids, Nodes, as_ids, store_nodes
from gitgate.cache.records import WIDTHS, Record, Tables
from gitgate.languages.core.interface import Node
from gitgate.languages.core.tracking import Key

# A key and its row are one number, so that a sorted array finds the rows of a key.
_ROW_BITS = 23
_ROW = (1 << _ROW_BITS) - 1
_PRIME = 2**40 - 87  # folds a key into the bits that a row leaves
_HEAD = 8  # bytes that say where the arrays end, and all else begins


class _Row(NamedTuple):
    name: str
    version: str
    details: bytes


class Segment:
    """Each table holds the lines of one row after those of the last."""

    def __init__(self, data: bytes, name: str = "") -> None:
        self.name = name or hashlib.sha256(data).hexdigest()[:24]
        self.rows: list[str]
        self.versions: list[str]  # the blob that each row was made from
        start = int.from_bytes(data[:_HEAD], "little")
        header = marshal.loads(memoryview(data)[start:])
        self.rows, self.versions, self._details, self._nodes, sizes = header
        # The arrays are views of `data`, since a copy would double the memory that a check takes.
        numbers = np.frombuffer(data, np.int32, sum(sizes), _HEAD)
        keys, counts, *tables = np.split(numbers, np.cumsum(sizes[:-1]))
        self.tables = Tables(*(t.reshape(-1, n) for t, n in zip(tables, WIDTHS, strict=True)))
        self.counts = counts.reshape(len(self.rows), len(WIDTHS))
        self.keys = keys.view(np.int64)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self._nodes)

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.rows, count()))

    def details(self, place: int) -> list[bytes]:
        return list(marshal.loads(self._details[place]))

    def lookup(self, keys: Iterable[Key]) -> tuple[Ids, Ids]:
        """For each match, which of the keys it is and the row that has it. Some may be false."""
        firsts = _folded(np.fromiter(keys, np.uint64))
        starts, ends = self.keys.searchsorted(firsts), self.keys.searchsorted(firsts + _ROW + 1)
        which, places = ranges(starts, ends)
        return which, self.keys[places] & _ROW


class Part(NamedTuple):
    """Some rows of a segment."""

    segment: Segment
    is_live: Flags

    def rows(self) -> Iterable[str]:
        return compress(self.segment.rows, self.is_live.tolist())

    def size(self) -> int:
        return int(self.segment.counts[self.is_live].sum() + self.is_live.sum())

    def runs(self) -> list[Tables[Ids]]:
        """The tables of each run of live rows. A run is copied far faster than its lines."""
        ends = np.flatnonzero(np.diff(self.is_live, prepend=False, append=False))
        bounds = np.insert(self.segment.counts.cumsum(axis=0), 0, 0, axis=0)[ends].tolist()
        return [
            Tables(*(t[a:b] for t, a, b in zip(self.segment.tables, starts, stops, strict=True)))
            for starts, stops in zip(bounds[::2], bounds[1::2], strict=True)
        ]

    def renumbered(self, number: Callable[[list[Node]], Ids]) -> Tables[Ids]:
        """Its tables, with the ids that `number` gives to their nodes."""
        tables, nodes = concatenated(self.runs()), self.segment.nodes
        used = np.flatnonzero(nodes.flags(np.concatenate([table.ravel() for table in tables])))
        ids = np.zeros(len(nodes), np.int32)
        ids[used] = number(nodes.at(used))
        return Tables(*(ids[table] for table in tables))


def ranges(starts: Ids, ends: Ids) -> tuple[Ids, Ids]:
    """Each number of each range, after the place of its range."""
    lengths = ends - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + np.repeat(ends - lengths.cumsum(), lengths)


def concatenated(tables: Sequence[Tables[Ids]]) -> Tables[Ids]:
    none = Tables(*(np.empty((0, width), np.int32) for width in WIDTHS))
    return Tables(*map(np.concatenate, zip(none, *tables, strict=True)))


def segment_of(records: Iterable[tuple[Record, str]]) -> bytes:
    """Each record comes with its version."""
    ids: dict[Node, int] = defaultdict(count().__next__)
    lines, rows, ends, keys = [array("i") for _ in WIDTHS], list[_Row](), [[0] * len(WIDTHS)], []
    for record, version in records:
        for table, nodes in zip(lines, record.tables, strict=True):
            table.extend(map(ids.__getitem__, nodes))
        ends.append(list(map(len, lines)))
        keys.append(_folded(np.array(record.keys, np.uint64)) | len(rows))
        rows.append(_Row(record.name, version, marshal.dumps(record.details)))
    tables = Tables(*(np.frombuffer(table, np.int32) for table in lines))
    return _encoded(rows, list(ids), tables, [np.diff(ends, axis=0) // WIDTHS], keys)


def joined(parts: Iterable[Part]) -> bytes:
    """One segment of their live rows."""
    ids: dict[Node, int] = defaultdict(count().__next__)
    number = ids.__getitem__
    rows, tables, counts, keys = list[_Row](), [], [], []
    for part in parts:
        segment, is_live = part
        tables.append(part.renumbered(lambda nodes: as_ids(map(number, nodes))))
        counts.append(segment.counts[is_live])
        own = segment.keys[is_live[segment.keys & _ROW]]
        keys.append(own & ~_ROW | (is_live.cumsum() - 1 + len(rows))[own & _ROW])
        every = map(_Row, segment.rows, segment.versions, segment._details)
        rows += compress(every, is_live.tolist())
    nodes, whole = list(ids), concatenated(tables)
    ids.clear()  # Memory peaks here.
    tables.clear()
    return _encoded(rows, nodes, whole, counts, keys)


def _encoded(
    rows: list[_Row], nodes: list[Node], tables: Tables[Ids], counts: list[Ids], keys: list[Ids]
) -> bytes:
    stored, ids = store_nodes(nodes)
    arrays = [
        np.sort(np.concatenate(keys)).view(np.int32),
        np.concatenate(counts).astype(np.int32),
        *(ids[table] for table in tables),
    ]
    names, versions, details = map(list, zip(*rows, strict=True))
    header = (names, versions, details, stored, [one.size for one in arrays])
    start = _HEAD + sum(one.nbytes for one in arrays)
    numbers = (one.ravel().data for one in arrays)
    return b"".join([start.to_bytes(_HEAD, "little"), *numbers, marshal.dumps(header)])


def _folded(keys: Ids) -> Ids:
    return (keys % _PRIME).astype(np.int64) << _ROW_BITS
