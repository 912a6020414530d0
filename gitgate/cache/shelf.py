"""Where the links of recent trees are kept: blobs named by their content, which trees share."""

import hashlib
import marshal
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import ne
from pathlib import Path
from typing import NamedTuple

from gitgate.cache.facts import BOUND, cache_folder, version
from gitgate.cache.store import Store
from gitgate.git.repo import Repo
from gitgate.languages.registry import LANGUAGES
from gitgate.trees import Entry

_TREES = 16  # that are kept
_SWEEP_AFTER = BOUND // 8  # bytes written
_BUCKETS = 1024


@dataclass
class Manifest:
    """One tree's blobs."""

    layout: str = ""  # its files, and what the linkers worked out of the whole
    # None where not linked. Names are never removed or moved, as their places stand for them.
    rows: dict[str, str | None] = field(default_factory=dict)
    shards: dict[int, str] = field(default_factory=dict)  # of its postings


class _Listed(NamedTuple):
    sketch: bytes
    unlinked: int


def sketch_of(files: Mapping[str, Entry]) -> bytes:
    """Two trees' sketches differ in about as many places as the trees do."""
    buckets = array("H", bytes(2 * _BUCKETS))
    for entry in files.values():
        number, bucket = divmod(int(entry.oid[:6], 16), _BUCKETS)
        buckets[bucket] ^= number
    return buckets.tobytes()


class Shelf:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._unstored: dict[str, bytes] = {}  # as where the cache cannot be written
        self._written = 0

    @cached_property
    def _store(self) -> Store:
        return Store(cache_folder(self._repo) / "links.sqlite", BOUND)

    @cached_property
    def _version(self) -> str:
        """Of the linkers, and of this package, which shapes what they give."""
        own = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
        linkers = [version(language.name).encode() for language in LANGUAGES]
        return hashlib.sha256(b"".join([*own, *linkers])).hexdigest()[:16]

    def get(self, names: Iterable[str]) -> dict[str, bytes]:
        """Any may be missing: damaged, or swept by another process."""
        wanted = set(names)
        found = {name: self._unstored[name] for name in wanted if name in self._unstored}
        return found | self._store.read(wanted - found.keys())

    def put(self, blobs: Iterable[bytes]) -> list[str]:
        named = [(hashlib.sha256(blob).hexdigest()[:24], blob) for blob in blobs]
        self._write(dict(named))
        return [name for name, _ in named]

    def _write(self, blobs: dict[str, bytes]) -> None:
        self._written += sum(map(len, blobs.values()))
        if self._store.write(blobs):
            for name in blobs.keys() & self._unstored.keys():
                del self._unstored[name]
        else:
            self._unstored |= blobs

    def manifest(self, tree: str) -> Manifest | None:
        data = self.get([name := f"{self._version} {tree}"]).get(name)
        return Manifest(*marshal.loads(data)) if data else None

    def nearest(self, sketch: bytes, counts_unlinked: bool) -> str | None:
        """The tree from which there is least to link."""

        def cost(tree: str) -> int:
            ours, theirs = (memoryview(s).cast("H") for s in (sketch, trees[tree].sketch))
            distance: int = sum(map(ne, ours, theirs))
            return distance + (trees[tree].unlinked if counts_unlinked else 0)

        trees = self._listing()[0]
        return min(reversed(trees), key=cost, default=None)

    def _listing(self) -> tuple[dict[str, _Listed], int]:
        """The newest tree comes last. Also the bytes written since the last sweep."""
        data = self.get([self._version]).get(self._version)
        trees, written = marshal.loads(data) if data else ({}, 0)
        return {tree: _Listed(*listed) for tree, listed in trees.items()}, written

    def save(self, tree: str, manifest: Manifest, sketch: bytes, unlinked: int) -> None:
        """Of two processes that do this at once, one's tree may go unlisted. That costs time."""
        fields = manifest.layout, manifest.rows, manifest.shards
        self._write({f"{self._version} {tree}": marshal.dumps(fields)})
        trees, written = self._listing()
        trees.pop(tree, None)
        trees[tree] = _Listed(sketch, unlinked)
        # The newest tree that is linked whole stays, however many partial ones follow it.
        whole = [name for name, listed in trees.items() if not listed.unlinked][-1:]
        kept = {name: tuple(trees[name]) for name in (*whole, *list(trees)[-_TREES:])}
        written, self._written = written + self._written, 0
        if written > _SWEEP_AFTER and not self._unstored:
            self._sweep(kept)
            written = 0
        self._write({self._version: marshal.dumps((kept, written))})

    def _sweep(self, trees: Iterable[str]) -> None:
        live = set()
        for tree in trees:
            if manifest := self.manifest(tree):
                live |= {f"{self._version} {tree}", manifest.layout, *manifest.shards.values()}
                live.update(filter(None, manifest.rows.values()))
        self._store.keep_only(live)
