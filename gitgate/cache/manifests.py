"""The links of recent trees on disk. A manifest names rows of segments, which trees share."""

import hashlib
import marshal
from array import array
from collections.abc import Iterable, Mapping
from operator import ne
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from gitgate.cache.facts import BOUND, version
from gitgate.cache.mapped import MappedFiles, name_of
from gitgate.cache.packing import Buffer
from gitgate.cache.segments import Part, Segment
from gitgate.cache.store import Store
from gitgate.languages.registry import LANGUAGES
from gitgate.trees import Entry

_TREES = 16  # that are kept
_NEAREST = 3  # that are tried for rows
_SWEEP_AFTER = BOUND // 8  # bytes written
_BUCKETS = 1024


class Manifest(NamedTuple):
    tree: str
    sketch: bytes
    layout: str  # the blob of its files, and of what the linkers worked out of the whole
    parts: list[tuple[str, bytes]]  # a segment's name, and a bit for each of its rows
    is_complete: bool


def sketch_of(files: Mapping[str, Entry]) -> bytes:
    """Two trees' sketches differ in about as many places as the trees do."""
    buckets = array("H", bytes(2 * _BUCKETS))
    for entry in files.values():
        number, bucket = divmod(int(entry.oid[:6], 16), _BUCKETS)
        buckets[bucket] ^= number
    return buckets.tobytes()


def stored_parts(parts: Iterable[Part]) -> list[tuple[str, bytes]]:
    return [(part.segment.name, np.packbits(part.is_live).tobytes()) for part in parts]


class LinkCache:
    """Anything in it may be missing at any time: damaged, or swept by another process."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder / "links.sqlite", BOUND)
        self._files = MappedFiles(folder / "segments")
        self._unstored: dict[str, bytes] = {}  # as where the cache cannot be written
        self._segments = WeakValueDictionary[str, Segment]()
        self._written = 0
        # Of the linkers, and of this package, which shapes what they give.
        own = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
        linkers = [version(language.name).encode() for language in LANGUAGES]
        self._version = hashlib.sha256(b"".join([*own, *linkers])).hexdigest()[:16]

    def get(self, name: str) -> bytes | None:
        return self._unstored.get(name) or self._store.read([name]).get(name)

    def put(self, blob: bytes, name: str = "") -> str:
        """Returns its name, which is made from its content unless it is given."""
        name = name or name_of([blob])
        self._written += len(blob)
        if self._store.write({name: blob}):
            self._unstored.pop(name, None)
        else:
            self._unstored[name] = blob
        return name

    def add_segment(self, pieces: list[Buffer]) -> Segment:
        name = name_of(pieces)
        self._written += sum(memoryview(piece).nbytes for piece in pieces)
        self._files.write(name, pieces)
        segment = Segment(name, self._files.read(name) or b"".join(pieces))
        return self._segments.setdefault(name, segment)

    def parts(self, manifest: Manifest) -> list[Part]:
        parts = []
        for name, bits in manifest.parts:
            segment = self._segments.get(name)
            if not segment and (data := self._files.read(name)):
                segment = self._segments[name] = Segment(name, data)
            if segment:
                is_live = np.unpackbits(np.frombuffer(bits, np.uint8), count=len(segment.rows))
                parts.append(Part(segment, is_live.view(bool)))
        return parts

    def manifest(self, tree: str) -> Manifest | None:
        return next((one for one in self._listing()[0] if one.tree == tree), None)

    def nearest(self, sketch: bytes) -> list[Manifest]:
        """The trees that are most like one, and the likest that is linked whole."""

        def distance(manifest: Manifest) -> int:
            return sum(map(ne, *(memoryview(s).cast("H") for s in (sketch, manifest.sketch))))

        newest_first = self._listing()[0][::-1]
        ranked = sorted(newest_first, key=distance)
        whole = [manifest for manifest in ranked if manifest.is_complete][:1]
        return ranked[:_NEAREST] + [one for one in whole if one not in ranked[:_NEAREST]]

    def _listing(self) -> tuple[list[Manifest], int]:
        """The newest tree comes last. Also the bytes written since the last sweep."""
        data = self.get(self._version)
        manifests, written = marshal.loads(data) if data else ([], 0)
        return list(map(Manifest._make, manifests)), written

    def save(self, manifest: Manifest) -> None:
        """Of two processes that do this at once, one's tree may go unlisted. That costs time."""
        others, written = self._listing()
        every = [*(other for other in others if other.tree != manifest.tree), manifest]
        # The newest tree that is linked whole stays, however many partial ones follow it.
        whole = [one for one in every if one.is_complete][-1:]
        kept = [one for one in every if one in whole or one in every[-_TREES:]]
        written, self._written = written + self._written, 0
        if written > _SWEEP_AFTER and not self._unstored:
            self._files.keep_only({name for one in kept for name, _ in one.parts})
            self._store.keep_only({one.layout for one in kept})
            written = 0
        self.put(marshal.dumps((list(map(tuple, kept)), written)), self._version)
