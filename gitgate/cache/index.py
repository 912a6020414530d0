"""The links of one tree, taken over from the nearest tree wherever nothing that they read differs.

A row is a file's record, a file's faults, or what a language links of the tree as a whole.
"""

import marshal
from array import array
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from gitgate.cache import records
from gitgate.cache.postings import LostError, Postings
from gitgate.cache.records import Faults, Record, Spelling, Summary
from gitgate.cache.shelf import Manifest, sketch_of
from gitgate.cache.workers import in_parallel
from gitgate.languages.core.limits import room_to_recurse
from gitgate.languages.core.tracking import Key
from gitgate.languages.registry import language_of
from gitgate.progress import counted
from gitgate.trees import Entry

if TYPE_CHECKING:
    from gitgate.cache.snapshot import Snapshot, Snapshots

_FAULTS, _WHOLE = "faults\0", "whole\0"  # what comes before a path, or a language's suffix
_JOB = 40  # files
_SHIFT = 12  # jobs; a linker remembers about 60 kB of each file
_READ_AT_ONCE = 200

_Linked = tuple[str, bytes, "array[int]"]


class Index:
    def __init__(self, tree: "Snapshot", store: "Snapshots") -> None:
        self._tree, self._store, self._shelf = tree, store, store.shelf
        self._is_open = self._is_complete = False
        self.summary = cache(self._summary)
        self.spelling = cache(self._spelling)

    @cached_property
    def whole_rows(self) -> list[str]:
        return [_WHOLE + language.suffixes[0] for language in self._tree.languages]

    def complete(self) -> None:
        """Links every file that is not linked yet."""
        self._open(wants_all=True)
        while not self._is_complete:  # Finding a part lost undoes it.
            self._is_complete = True
            self._ensure([*self._tree.sources, *self.whole_rows])

    def rows_with(self, keys: Collection[Key]) -> list[str]:
        """The records that have any of these keys, and perhaps others."""
        self.complete()
        try:
            names = map(self._names.__getitem__, self._postings.rows(keys))
        except LostError:
            self._start_from(Manifest(self._manifest.layout))
            return self.rows_with(keys)
        return [n for n in names if self._manifest.rows[n] and not n.startswith(_FAULTS)]

    def records(self, rows: Iterable[str]) -> Iterator[Record]:
        """Of those among the rows that are source files, or whole rows."""
        wanted = [row for row in rows if row.startswith(_WHOLE) or self._tree.is_source(row)]
        return map(records.decode_record, self._read(wanted))

    def spellings(self, rows: Iterable[str]) -> Iterator[Spelling]:
        return map(records.decode_spelling, self._read(list(filter(self._tree.is_source, rows))))

    def faults(self, paths: Iterable[str]) -> dict[str, Faults]:
        found = dict.fromkeys(paths, Faults([], []))
        sources = list(filter(self._tree.is_source, found))
        data = self._read([_FAULTS + path for path in sources])
        return found | dict(zip(sources, map(records.decode_faults, data), strict=True))

    def _summary(self, path: str) -> Summary:
        if not self._tree.is_source(path):
            return Summary([], [], set(), False)
        return records.decode_summary(*self._read([path]))

    def _spelling(self, row: str) -> Spelling:
        return records.decode_spelling(*self._read([row]))

    def _read(self, rows: list[str]) -> Iterator[bytes]:
        self._ensure(rows)
        for start in range(0, len(rows), _READ_AT_ONCE):
            part = rows[start : start + _READ_AT_ONCE]
            blobs = self._shelf.get(self._manifest.rows.get(row) or "" for row in part)
            found = {row: blobs.get(self._manifest.rows.get(row) or "") for row in part}
            lost = self._link([row for row in part if not found[row]])
            found |= {row: data for row, data, _ in lost}
            if lost:
                self._keep([lost])
            yield from filter(None, map(found.get, part))

    def _open(self, wants_all: bool = False) -> None:
        if self._is_open:
            return
        self._is_open = True
        own = self._shelf.manifest(self._tree.tree)
        if own and not (wants_all and self._unlinked(own)):
            self._start_from(own)
            return
        nearest = self._shelf.nearest(self._sketch, counts_unlinked=wants_all)
        self._start_from((nearest and self._shelf.manifest(nearest)) or Manifest())
        self._take_over()

    def _start_from(self, manifest: Manifest) -> None:
        self._manifest, self._names = manifest, list(manifest.rows)
        self._postings = Postings(self._shelf, manifest.shards)
        self._is_complete = False

    def _take_over(self) -> None:
        """Makes another tree's manifest this one's, less the rows that no longer hold."""
        rows, files, view = self._manifest.rows, self._tree.files, self._tree.tracked
        if data := self._shelf.get([self._manifest.layout]).get(self._manifest.layout):
            before, tables = marshal.loads(data)
            paths = {path for path, _ in before.items() ^ files.items()}
            old = {path: Entry(*before[path]) for path in paths if path in before}
            keys = [*view.changed_tables(tables), *self._changed_keys(paths, old)]
            try:
                readers = self._postings.rows(keys)
                stale = (*paths, *(_FAULTS + p for p in paths), *(self._names[i] for i in readers))
                rows |= {row: None for row in stale if row in rows}
            except LostError:
                self._start_from(Manifest())
        else:
            self._start_from(Manifest())
        plain = dict(zip(files, map(tuple, files.values()), strict=True))
        (self._manifest.layout,) = self._shelf.put([marshal.dumps((plain, view.tables))])
        self._save()

    def _changed_keys(self, paths: set[str], old: dict[str, Entry]) -> Iterator[Key]:
        tree = self._tree
        tree.prepare(paths)
        # That tree's blobs may be gone, or in another clone.
        before = self._store.facts.known(
            {p: old[p].oid for p in old if old[p].is_file and language_of(p)}
        )
        for path in paths:
            now = tree.facts(path)
            yield from tree.tracked.changed_file(path, old.get(path), before.get(path), now)

    def _ensure(self, rows: list[str]) -> None:
        if not rows:
            return
        self._open()
        missing = [row for row in rows if not self._manifest.rows.get(row)]
        if not missing:
            return
        tree, paths = self._tree, [_path_of(row) for row in missing]
        self._store.facts.ensure({p: tree.files[p].oid for p in paths if tree.is_source(p)})
        jobs = [missing[start : start + _JOB] for start in range(0, len(missing), _JOB)]
        tree.tracked  # noqa: B018 - made once, before the workers are

        def work(job: list[str]) -> list[_Linked]:
            linked = self._link(job)
            if len(jobs) > 1:
                tree.forget_facts()
            return linked

        self._keep(in_parallel(work, jobs, shift=_SHIFT), len(missing))

    def _link(self, rows: list[str]) -> list[_Linked]:
        linked, tree = [], self._tree
        tree.prepare(map(_path_of, rows))
        for row in rows:
            path = _path_of(row)
            with room_to_recurse():
                links = tree.links(path) if path else tree.linker_for(row).link_tree()
                if row.startswith(_FAULTS):
                    data, keys = records.encode_faults(links), list[Key]()
                else:
                    data, keys = records.encode(path, links, tree.symbols(path))
            linked.append((row, data, array("Q", keys + tree.tracked.reads_beyond(path))))
        return linked

    def _keep(self, batches: Iterable[list[_Linked]], total: int = 0) -> None:
        rows, places = self._manifest.rows, {name: i for i, name in enumerate(self._names)}

        def stored() -> Iterator[None]:
            for batch in batches:
                names = self._shelf.put(data for _, data, _ in batch)
                for (row, _, keys), name in zip(batch, names, strict=True):
                    if row not in places:
                        places[row] = len(self._names)
                        self._names.append(row)
                    rows[row] = name
                    self._postings.add(places[row], keys)
                    yield

        for _ in counted(stored(), "linking", total):
            pass
        try:
            self._postings.save()
        except LostError:  # Without its postings, no row can be found or trusted again.
            self._start_from(Manifest(self._manifest.layout))
        self._save()

    def _save(self) -> None:
        unlinked = self._unlinked(self._manifest)
        self._shelf.save(self._tree.tree, self._manifest, self._sketch, unlinked)

    def _unlinked(self, manifest: Manifest) -> int:
        return list(map(manifest.rows.get, self._tree.sources)).count(None)

    @cached_property
    def _sketch(self) -> bytes:
        return sketch_of(self._tree.files)


def _path_of(row: str) -> str:
    return "" if row.startswith(_WHOLE) else row.removeprefix(_FAULTS)
