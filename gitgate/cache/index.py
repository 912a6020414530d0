"""The links of one tree, taken over from similar trees wherever nothing that they read differs.

A row is a file's links, a file's faults, or what a language links of the tree as a whole.
"""

import marshal
import math
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import compress, islice

import numpy as np

from gitgate.cache import records
from gitgate.cache.manifests import LinkCache, Manifest, sketch_of, stored_parts
from gitgate.cache.mentions import Mention
from gitgate.cache.records import Faults, Record, Summary, Test
from gitgate.cache.segments import Part, Segment, joined, segment_of
from gitgate.cache.sources import Sources
from gitgate.cache.workers import in_parallel, worker_count
from gitgate.languages.core.interface import Language, Linker, Links, Node
from gitgate.languages.core.limits import room_to_recurse
from gitgate.languages.core.tracking import Key, TrackedTree
from gitgate.languages.registry import language_of
from gitgate.progress import counted
from gitgate.trees import Entry

_FAULTS, _WHOLE = "faults\0", "whole\0"  # what comes before a path, or a language's suffix
_SMALLEST_JOB, _LARGEST_JOB = 12, 40  # files
_SHIFT = 12  # jobs; a linker remembers about 60 kB of each file
_IN_MEMORY = 64  # results of jobs, before they are joined and put on disk
_MOST_PARTS = 6
_OVERLAY = 1 / 8  # The smaller parts are joined with the largest once they are this share of it.


class Index:
    def __init__(self, tree: Sources, stored: LinkCache) -> None:
        self._tree, self._stored = tree, stored
        self._whole_rows = [_WHOLE + language.suffixes[0] for language in tree.languages]
        self._linkers, self._sketch = (
            cache(self._make_linkers),
            cache(lambda: sketch_of(tree.files)),
        )
        self.summary, self._mentions = cache(self._summary), cache(self._mentions_in)
        own = stored.manifest(tree.tree)
        self._parts = stored.parts(own) if own else []
        self._rows = {row for part in self._parts for row in part.rows()}
        self._layout = own.layout if own else ""
        self._tried, self._outdated = {tree.tree}, set[str]()  # trees, and the rows that they had
        self._is_complete = False

    def parts(self) -> list[Part]:
        """All of the tree's links, the largest part first."""
        if not self._is_complete:
            self.prepare([*self._tree.sources, *self._whole_rows])
            self._is_complete = True
        return self._parts

    def parts_of(self, paths: Iterable[str]) -> list[Part]:
        """The links of those among the paths that are source files."""
        self.prepare(rows := list(filter(self._tree.is_source, paths)))
        return [_only(part, rows) for part in self._parts]

    def _summary(self, path: str) -> Summary:
        if not self._tree.is_source(path):
            return Summary([], [], set(), False)
        return records.summary_in(*self._details([path]))

    def tests(self, paths: Iterable[str]) -> dict[Node, Test]:
        """Those of these source files, and all that are in no source file."""
        rows = [*filter(self._tree.is_source, paths), *self._whole_rows]
        return {n: t for own in self._details(rows) for n, t in records.tests_in(own).items()}

    def faults(self, paths: Iterable[str]) -> dict[str, Faults]:
        found = dict.fromkeys(paths, Faults([], []))
        sources = list(filter(self._tree.is_source, found))
        details = self._details([_FAULTS + path for path in sources])
        return found | dict(zip(sources, map(records.faults_in, details), strict=True))

    def mentions(self, last: str) -> Iterator[tuple[str, Mention]]:
        """The texts that are filed under a word, each with the file that holds it."""
        for part in self.parts():
            places = part.segment.lookup([records.mention_key(last)])[1]
            for place in set(places[part.is_live[places]].tolist()):
                row = part.segment.rows[place]
                if self._tree.is_source(row):
                    yield from ((row, one) for one in self._mentions(row).get(last, ()))

    def _mentions_in(self, path: str) -> dict[str, list[Mention]]:
        return records.mentions_of(*self._details([path]))

    def has_keys(self, keys: list[Key]) -> list[bool]:
        """Whether some row has each of them."""
        found = np.zeros(len(keys), bool)
        for segment, is_live in self.parts():
            which, places = segment.lookup(keys)
            found[which[is_live[places]]] = True
        return list(found.tolist())

    def _details(self, rows: list[str]) -> Iterator[list[bytes]]:
        self.prepare(rows)
        for row in rows:
            for segment, is_live in self._parts:
                if (place := segment.places.get(row)) is not None and is_live[place]:
                    yield segment.details(place)

    def prepare(self, rows: Collection[str]) -> None:
        """Makes the links of many source files ready at once."""
        if self._rows.issuperset(rows):
            return
        for other in self._stored.nearest(self._sketch()):
            if other.tree not in self._tried and (missing := set(rows) - self._rows):
                self._take_over(other, missing)
        self._link([row for row in dict.fromkeys(rows) if row not in self._rows])
        self._save()

    def _take_over(self, other: Manifest, missing: set[str]) -> None:
        """Takes all the rows of another tree that hold here, if it may have a missing one."""
        parts = self._stored.parts(other)

        def has_a_missing_row(part: Part) -> bool:
            is_missing = _only(part, missing - self._outdated).is_live.tolist()
            rows = compress(zip(part.segment.rows, part.segment.versions, strict=True), is_missing)
            return any(version and version == self._version(row) for row, version in rows)

        if self._rows and not any(map(has_a_missing_row, parts)):
            return
        self._tried.add(other.tree)
        if not (layout := self._stored.get(other.layout)):
            return
        before, tables = marshal.loads(layout)
        paths = {path for path, _ in before.items() ^ self._tree.files.items()}
        old = {path: Entry(*before[path]) for path in paths if path in before}
        keys = [*self._linkers()[0].changed_tables(tables), *self._changed_keys(paths, old)]
        edited = [*paths, *(_FAULTS + path for path in paths)]
        for part in parts:
            segment, holds = part.segment, part.is_live & ~_only(part, edited).is_live
            readers = segment.lookup(keys)[1]
            self._outdated.update(segment.rows[place] for place in readers[holds[readers]].tolist())
            holds[readers] = False
            self._add(Part(segment, holds & ~_only(part, self._rows).is_live))

    def _changed_keys(self, paths: set[str], old: dict[str, Entry]) -> Iterator[Key]:
        tree, tracked = self._tree, self._linkers()[0]
        tree.prepare(paths)
        # That tree's blobs may be gone, or in another clone.
        before = tree.cache.known({p: old[p].oid for p in old if old[p].is_file and language_of(p)})
        for path in paths:
            yield from tracked.changed_file(path, old.get(path), before.get(path), tree.facts(path))

    def _add(self, part: Part) -> None:
        self._rows.update(part.rows())
        same = [one.is_live for one in self._parts if one.segment is part.segment]
        part = Part(part.segment, np.logical_or.reduce([part.is_live, *same]))
        others = [one for one in self._parts if one.segment is not part.segment]
        self._parts = [*others, part] if part.is_live.any() else others

    def _version(self, row: str) -> str:
        entry = self._tree.files.get(_path_of(row))
        return entry.oid if entry else ""

    def _make_linkers(self) -> tuple[TrackedTree, dict[Language, Linker]]:
        tracked = TrackedTree(self._tree)
        return tracked, {one: one.rules.linker(tracked) for one in self._tree.languages}

    def link(self, row: str) -> Links:
        """Links a source file, or a whole row, here and now."""
        (tracked, linkers), language = self._linkers(), language_of(row)
        assert language is not None
        tracked.begin()
        path = _path_of(row)
        return linkers[language].link(path) if path else linkers[language].link_tree()

    def _link(self, rows: list[str]) -> None:
        if not rows:
            return
        # With no links to start from, most files will be read, and each worker would parse them.
        tree, paths = self._tree, map(_path_of, rows) if self._parts else self._tree.sources
        tree.cache.ensure({path: tree.files[path].oid for path in paths if path})
        size = min(_LARGEST_JOB, max(_SMALLEST_JOB, math.ceil(len(rows) / worker_count())))
        jobs = [rows[start : start + size] for start in range(0, len(rows), size)]
        self._linkers()  # once, before the workers are forked

        def work(job: list[str]) -> bytes:
            tree.prepare(map(_path_of, job))
            data = segment_of((r, self._version(row)) for row in job for r in self._records(row))
            if len(jobs) > 2:
                tree.forget_facts()
            return data

        done = counted(in_parallel(work, jobs, shift=_SHIFT), "linking", len(jobs))
        parts = []
        while batch := list(islice(done, _IN_MEMORY)):
            pieces = joined([_whole(Segment("", data)) for data in batch]) if batch[1:] else batch
            parts.append(_whole(self._stored.add_segment(pieces)))
        self._add(_whole(self._stored.add_segment(joined(parts))) if parts[1:] else parts[0])

    def _records(self, row: str) -> Iterator[Record]:
        """A file's faults come with its links, which are made on the way."""
        path, tracked = _path_of(row), self._linkers()[0]
        with room_to_recurse():
            links, name = self.link(row), row.removeprefix(_FAULTS)
            if name not in self._rows:
                symbols, reads = self._tree.symbols(path), tracked.reads_beyond(path)
                yield records.links_record(name, path, links, symbols, reads)
            if name != row:
                faults = Faults(links.all_problems, links.constants)
                yield records.faults_record(row, faults, tracked.reads_beyond(path))

    def _save(self) -> None:
        tree, stored = self._tree, self._stored
        is_complete = self._rows.issuperset(tree.sources)
        largest, *rest = sorted(self._parts, key=Part.size, reverse=True)
        is_heavy = sum(map(Part.size, rest)) > _OVERLAY * largest.size()
        if is_heavy and (is_complete or len(rest) >= _MOST_PARTS):
            largest, rest = _whole(stored.add_segment(joined([largest, *rest]))), []
        elif len(rest) >= _MOST_PARTS:
            rest = [_whole(stored.add_segment(joined(rest)))]
        self._parts = [largest, *rest]
        if not self._layout:
            files = dict(zip(tree.files, map(tuple, tree.files.values()), strict=True))
            self._layout = stored.put(marshal.dumps((files, self._linkers()[0].tables)))
        parts = stored_parts(self._parts)
        stored.save(Manifest(tree.tree, self._sketch(), self._layout, parts, is_complete))


def _whole(segment: Segment) -> Part:
    return Part(segment, np.ones(len(segment.rows), bool))


def _only(part: Part, rows: Iterable[str]) -> Part:
    """Those of its live rows that are among these."""
    is_among, places = np.zeros_like(part.is_live), part.segment.places
    is_among[[places[row] for row in rows if row in places]] = True
    return Part(part.segment, is_among & part.is_live)


def _path_of(row: str) -> str:
    return "" if row.startswith(_WHOLE) else row.removeprefix(_FAULTS)
