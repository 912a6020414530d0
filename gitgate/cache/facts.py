"""Facts by blob id. The cache only saves time: where it fails, the blobs are parsed again."""

import gc
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from gitgate import languages
from gitgate.cache.store import Store
from gitgate.cache.workers import WorkerDiedError, in_parallel
from gitgate.errors import UnknownStateError
from gitgate.git.objects import read_blobs
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import FileFacts
from gitgate.languages.core.limits import LARGEST_READ, room_to_recurse
from gitgate.languages.registry import language_of, suffix_of
from gitgate.progress import counted

BOUND = 512 * 2**20  # bytes on disk
_JOB = 150_000  # bytes of source
_HARMLESS = 50_000  # bytes; for less, a worker would take longer to start than to parse
_decode = msgspec.msgpack.Decoder(FileFacts).decode

_Source = tuple[str, str, bytes | None]  # key, suffix, and content unless it is too large to read


@cache
def _parsers() -> list[str]:
    """With their versions. `importlib.metadata` takes longer to import than a check may."""
    specs = map(find_spec, ("tree_sitter", "tree_sitter_language_pack"))
    sites = {Path(spec.origin).parent.parent for spec in specs if spec and spec.origin}
    return sorted(name for site in sites for name in os.listdir(site) if "tree_sitter" in name)


@cache
def version(language: str) -> str:
    """Of all that a language's facts rest on, so that nobody has to remember to raise a number."""
    shared = Path(languages.__file__).parent
    own = sorted(shared.glob(f"{language}/*.py"))
    files = sorted(
        [*shared.parent.glob("*.py"), *shared.glob("*.py"), *shared.glob("core/*.py"), *own]
    )
    tools = repr((sys.version_info[:2], _parsers())).encode()
    return hashlib.sha256(b"".join([tools, *map(Path.read_bytes, files)])).hexdigest()[:16]


def cache_folder(repo: Repo) -> Path:
    return Path(os.environ.get("GITGATE_CACHE_DIR") or repo.cache_dir).absolute()


def _key(path: str, oid: str) -> str:
    language = language_of(path)
    assert language is not None
    return f"{version(language.name)}{suffix_of(path)} {oid}"


def _extract(job: list[_Source]) -> dict[str, bytes]:
    encoded, was_collecting = {}, gc.isenabled()
    gc.disable()  # Syntax trees are many objects, with no cycle among them.
    try:
        for key, suffix, source in job:
            language = language_of(suffix)
            assert language is not None
            # Past that size only the length counts, and untouched zeros take no memory.
            content = bytes(LARGEST_READ + 1) if source is None else source
            with room_to_recurse():
                encoded[key] = msgspec.msgpack.encode(language.rules.extract(content, suffix))
    finally:
        if was_collecting:
            gc.enable()
    return encoded


def _is_risky(job: list[_Source]) -> bool:
    return sum(len(source or b"") for _, _, source in job) > _HARMLESS


class FactsCache:
    """Each method takes files in a supported language, as a path and its blob's id."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._store = Store(cache_folder(repo) / "facts.sqlite", BOUND)
        self._loaded: dict[str, FileFacts] = {}
        self._unstored: dict[str, bytes] = {}  # as where the disk is full
        self._is_stored = True

    def get(self, path: str, oid: str) -> FileFacts:
        key = _key(path, oid)
        if key not in self._loaded:
            self.load({path: oid})
        return self._loaded[key]

    def load(self, oids: Mapping[str, str]) -> None:
        """Makes the facts of many files ready at once."""
        wanted = self._not_loaded(oids)
        found = {key: self._unstored.pop(key) for key in wanted if key in self._unstored}
        found |= self._store.read(wanted.keys() - found)
        self._loaded |= {key: _decode(data) for key, data in found.items()}
        for key, data in self._parse({key: wanted[key] for key in wanted if key not in found}):
            self._unstored.pop(key, None)
            self._loaded[key] = _decode(data)

    def known(self, oids: Mapping[str, str]) -> dict[str, FileFacts]:
        """Of those files that need no parsing."""
        stored = self._store.read(self._not_loaded(oids))
        self._loaded |= {key: _decode(data) for key, data in stored.items()}
        found = {path: self._loaded.get(_key(path, oid)) for path, oid in oids.items()}
        return {path: facts for path, facts in found.items() if facts}

    def forget(self) -> None:
        """Frees the memory of what is loaded, unless that would mean parsing it again."""
        if self._is_stored:
            self._loaded.clear()

    def ensure(self, oids: Mapping[str, str]) -> None:
        """Parses and stores what is missing, and loads nothing."""
        wanted = self._not_loaded(oids)
        known = self._store.present(wanted) | self._unstored.keys()
        for _ in self._parse({key: wanted[key] for key in wanted if key not in known}):
            pass

    def _not_loaded(self, oids: Mapping[str, str]) -> dict[str, tuple[str, str]]:
        keys = ((_key(path, oid), path, oid) for path, oid in oids.items())
        return {key: (path, oid) for key, path, oid in keys if key not in self._loaded}

    def _parse(self, files: Mapping[str, tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
        """Stores as it goes, so that an interrupted run is not lost."""

        def stored() -> Iterator[tuple[str, bytes]]:
            try:
                for encoded in in_parallel(_extract, self._jobs(files), _is_risky):
                    if not self._store.write(encoded):
                        self._unstored |= encoded
                        self._is_stored = False
                    yield from encoded.items()
            except WorkerDiedError as error:
                key, _, _ = max(error.job, key=lambda source: len(source[2] or b""))
                message = f"{error.message} while parsing {files[key][0]} or a smaller file"
                raise UnknownStateError(message, error.hint) from None

        return counted(stored(), "parsing", len(files)) if files else iter(())

    def _jobs(self, files: Mapping[str, tuple[str, str]]) -> Iterator[list[_Source]]:
        job: list[_Source] = []
        size = 0
        blobs = read_blobs(self._repo, [oid for _, oid in files.values()], LARGEST_READ)
        for (key, (path, _)), content in zip(files.items(), blobs, strict=True):
            job.append((key, suffix_of(path), content))
            size += len(content or b"")
            if size >= _JOB:
                yield job
                job, size = [], 0
        if job:
            yield job
