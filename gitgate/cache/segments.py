"""The records of many files as arrays of integers. A segment never changes once it is made."""

import marshal
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress, count
from typing import NamedTuple

import numpy as np

from gitgate.cache.nodes import Flags, Ids, Nodes, as_ids, merged, store_nodes
from gitgate.cache.packing import Buffer, Packed, pack
from gitgate.cache.records import WIDTHS, Record, Tables
from gitgate.languages.core.interface import Node
from gitgate.languages.core.tracking import Key

# A key and its row are one number, so that a sorted array finds the rows of a key.
_ROW_BITS = 23
_ROW = (1 << _ROW_BITS) - 1
_PRIME = 2**40 - 87  # folds a key into the bits that a row leaves


class _Row(NamedTuple):
    name: str
    version: str
    details: Buffer


class EdgeIndex(NamedTuple):
    """Finds the edges that have a node in one column."""

    starts: Ids  # for each node, where its edges begin in `lines`
    lines: Ids  # places in the table of edges


class Segment:
    """Each table holds the lines of one row after those of the last."""

    def __init__(self, name: str, data: Buffer) -> None:
        self.name = name
        self.rows: list[str]
        self.versions: list[str]  # the blob that each row was made from
        header, details, self._nodes, keys, counts, *rest = Packed(data)
        self.rows, self.versions = marshal.loads(header)
        self._details, arrays = Packed(details), [np.frombuffer(one, np.int32) for one in rest]
        self.keys = np.frombuffer(keys, np.int64)
        self.counts = np.frombuffer(counts, np.int32).reshape(len(self.rows), len(WIDTHS))
        self.by_user, self.by_used = EdgeIndex(*arrays[:2]), EdgeIndex(*arrays[2:4])
        self.tables = Tables(*(t.reshape(-1, n) for t, n in zip(arrays[4:], WIDTHS, strict=True)))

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

    def used_nodes(self) -> Flags:
        is_used = np.zeros(len(self.segment.nodes), bool)
        for table in chain.from_iterable(self.runs()):
            is_used[table] = True
        return is_used

    def renumbered(self, ids: Ids) -> Tables[Ids]:
        """Its tables, with these ids in place of the segment's."""
        return Tables(*(ids[table] for table in concatenated(self.runs())))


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
    names, numbers = defaultdict(list), defaultdict(list)
    for node, number in ids.items():
        names[node.path].append(node.name)
        numbers[node.path].append(number)
    by_file = as_ids(chain.from_iterable(numbers.values())).argsort().astype(np.int32)
    flat = (by_file[np.frombuffer(table, np.int32)] for table in lines)
    tables = Tables(*(table.reshape(-1, n) for table, n in zip(flat, WIDTHS, strict=True)))
    counts = np.diff(ends, axis=0) // WIDTHS
    return b"".join(_encoded(rows, store_nodes(names.items()), tables, [counts], keys))


def joined(parts: Sequence[Part]) -> list[Buffer]:
    """One segment of their live rows, in pieces."""
    nodes, ids = merged([(part.segment.nodes, part.used_nodes()) for part in parts])
    rows, counts, keys = list[_Row](), [], []
    for segment, is_live in parts:
        counts.append(segment.counts[is_live])
        own = segment.keys[is_live[segment.keys & _ROW]]
        keys.append(own & ~_ROW | (is_live.cumsum() - 1 + len(rows))[own & _ROW])
        every = map(_Row, segment.rows, segment.versions, segment._details)
        rows += compress(every, is_live.tolist())
    tables = concatenated(list(map(Part.renumbered, parts, ids)))
    return _encoded(rows, nodes, tables, counts, keys)


def _encoded(
    rows: list[_Row], nodes: bytes, tables: Tables[Ids], counts: list[Ids], keys: list[Ids]
) -> list[Buffer]:
    names, versions, details = map(list, zip(*rows, strict=True))
    arrays = [
        np.sort(np.concatenate(keys)),
        np.concatenate(counts).astype(np.int32),
        *chain.from_iterable(map(_index_of, tables.edges.T)),
        *tables,
    ]
    header = marshal.dumps((names, versions))
    return pack([header, b"".join(pack(details)), nodes, *(one.ravel() for one in arrays)])


def _index_of(column: Ids) -> EdgeIndex:
    starts = np.bincount(column + 1, minlength=1).cumsum(dtype=np.int32)
    # Sorting numbers that end in their line is several times as fast as `argsort`.
    lines = np.arange(len(column)) | column.astype(np.int64) << 32
    lines.sort()
    return EdgeIndex(starts, lines.astype(np.int32))


def _folded(keys: Ids) -> Ids:
    return (keys % _PRIME).astype(np.int64) << _ROW_BITS
