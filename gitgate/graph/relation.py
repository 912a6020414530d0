"""Pairs of node ids as sorted arrays, so that a whole level of a search is one look-up."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gitgate.cache.nodes import Flags, Ids
from gitgate.cache.records import Tables
from gitgate.cache.segments import Part, ranges

_SHIFT = 32
_LOW = (1 << _SHIFT) - 1
_LARGE = 30_000  # pairs; sorting them again costs more than looking them up apart


def packed(firsts: Ids, seconds: Ids) -> Ids:
    """Each pair as one number, which sorts as the pair does."""
    pairs = firsts.astype(np.int64)
    pairs <<= _SHIFT
    pairs |= seconds
    return pairs


def unpacked(pairs: Ids) -> tuple[Ids, Ids]:
    return pairs >> _SHIFT, pairs & _LOW


def distinct(ids: Ids) -> Ids:
    """In order. Sorting is several times as fast as `np.unique`."""
    ids = np.sort(ids)
    return np.concatenate([ids[:1], ids[1:][ids[1:] != ids[:-1]]])


class _Pairs:
    """Sorted when they are first looked up."""

    def __init__(self, firsts: Ids, seconds: Ids, flipped: "_Pairs | None" = None) -> None:
        self._firsts, self._seconds, self.is_small = firsts, seconds, len(firsts) < _LARGE
        self.flipped = flipped or _Pairs(seconds, firsts, self)

    @cached_property
    def _sorted(self) -> Ids:
        pairs = packed(self._firsts, self._seconds)
        pairs.sort()
        return pairs

    def columns(self) -> tuple[Ids, Ids]:
        return self._firsts, self._seconds

    def bounds(self, ids: Ids) -> tuple[Ids, Ids]:
        lowest = ids.astype(np.int64) << _SHIFT
        return self._sorted.searchsorted(lowest), self._sorted.searchsorted(lowest + _LOW)

    def expand(self, ids: Ids) -> tuple[Ids, Ids]:
        which, places = ranges(*self.bounds(ids))
        return which, self._sorted[places].astype(np.int32)


class _StoredPairs:
    """The edges of a segment's live rows, looked up where they lie by its own indexes."""

    is_small = False

    def __init__(self, part: Part, flipped: "_StoredPairs | None" = None) -> None:
        segment, edges = part.segment, part.segment.tables.edges
        self._index = segment.by_used if flipped else segment.by_user
        self._firsts, self._seconds = edges.T[::-1] if flipped else edges.T
        lines = Tables(*segment.counts.T).edges
        self._is_live: Flags = flipped._is_live if flipped else part.is_live.repeat(lines)
        self.flipped = flipped or _StoredPairs(part, self)

    def columns(self) -> tuple[Ids, Ids]:
        return self._firsts[self._is_live], self._seconds[self._is_live]

    def bounds(self, ids: Ids) -> tuple[Ids, Ids]:
        starts = self._index.starts
        return starts.take(ids, mode="clip"), starts.take(ids + 1, mode="clip")

    def expand(self, ids: Ids) -> tuple[Ids, Ids]:
        which, places = ranges(*self.bounds(ids))
        lines = self._index.lines.take(places)
        is_live = self._is_live.take(lines)
        return which[is_live], self._seconds[lines[is_live]]


class Relation:
    """Immutable. A sum shares its terms' arrays, so a small overlay costs little."""

    def __init__(self, *parts: _Pairs | _StoredPairs) -> None:
        self._parts = parts

    @classmethod
    def of(cls, firsts: Ids, seconds: Ids) -> "Relation":
        return cls(_Pairs(firsts, seconds))

    @classmethod
    def stored(cls, part: Part) -> "Relation":
        return cls(_StoredPairs(part))

    def __add__(self, other: "Relation") -> "Relation":
        """The small parts are joined, since each costs a look-up at every step."""
        parts = [*self._parts, *other._parts]
        small = Relation(*(part for part in parts if part.is_small))
        large = (part for part in parts if not part.is_small)
        return Relation(*large, *([_Pairs(*small.columns())] if small._parts else []))

    def inverse(self) -> "Relation":
        return Relation(*(part.flipped for part in self._parts))

    def columns(self) -> tuple[Ids, Ids]:
        firsts, seconds = zip(*(part.columns() for part in self._parts), strict=True)
        return np.concatenate(firsts), np.concatenate(seconds)

    def degrees(self, ids: Ids) -> Ids:
        """At least the number of pairs that start at each: those of dead rows count too."""
        bounds = (part.bounds(ids) for part in self._parts)
        return np.asarray(sum(ends - starts for starts, ends in bounds))

    def expand(self, ids: Ids) -> tuple[Ids, Ids]:
        """Each pair that starts at one of the ids: that id's place, and the pair's end."""
        which, ends = zip(*(part.expand(ids) for part in self._parts), strict=True)
        return np.concatenate(which), np.concatenate(ends)

    def step(self, ids: Ids) -> Ids:
        return self.expand(ids)[1]

    def closure(self, start: Ids, seen: Flags) -> Flags:
        return reached(start, seen, lambda level, _: self.step(level))


def reached(start: Ids, seen: Flags, step: Callable[[Ids, Flags], Ids]) -> Flags:
    """`seen` and all that the start leads to, where nothing is followed on from `seen`.

    `step` is given a level of the search, and all that has been reached so far.
    """
    seen = seen.copy()
    while len(start := distinct(start[~seen[start]])):
        seen[start] = True
        start = step(start, seen)
    return seen


def closures(
    expand: Callable[[Ids], tuple[Ids, Ids]], origins: Ids, starts: Ids
) -> tuple[Ids, Ids]:
    """Many closures at once: each origin, with all that its own starts lead to."""
    seen, level = np.empty(0, np.int64), distinct(packed(origins, starts))
    while len(level):
        seen = np.sort(np.concatenate([seen, level]), kind="stable")  # merges two sorted runs
        origins, starts = unpacked(level)
        which, starts = expand(starts)
        level = distinct(packed(origins[which], starts))
        level = level[seen.take(seen.searchsorted(level), mode="clip") != level]
    return unpacked(seen)
