"""Facts by blob id. The cache only saves time: where it fails, the blobs are parsed again."""

import hashlib
import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import msgspec

from gitgate import languages
from gitgate.git.objects import read_blobs
from gitgate.git.repo import Repo
from gitgate.languages.facts import FileFacts
from gitgate.languages.registry import language_of, suffix_of
from gitgate.progress import counted

_decode = msgspec.msgpack.Decoder(FileFacts).decode
_WORTH_WORKERS = 1_000_000  # bytes of source
_SCHEMA = "CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, encoded BLOB)"


@cache
def _source_digest(package: str = "") -> str:
    """Of the extractors' own source, so that nobody has to remember to raise a version."""
    files = sorted(Path(languages.__file__).parent.joinpath(package).glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _key(path: str, oid: str) -> str:
    language = language_of(path)
    return f"{_source_digest(language.name if language else '')}{suffix_of(path)} {oid}"


def _extract(job: tuple[str, bytes]) -> bytes:
    suffix, source = job
    language = language_of(suffix)
    assert language is not None
    return msgspec.msgpack.encode(language.rules.extract(source, suffix))


class FactsCache:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._file = repo.cache_dir / f"facts-{_source_digest()}.sqlite"
        self._loaded: dict[str, FileFacts] = {}

    def get(self, path: str, oid: str) -> FileFacts:
        key = _key(path, oid)
        if key not in self._loaded:
            self.load({path: oid})
        return self._loaded[key]

    def load(self, oids: Mapping[str, str]) -> None:
        """Makes the facts of many files, each a path and its blob's id, ready at once."""
        keys = {_key(path, oid): (suffix_of(path), oid) for path, oid in oids.items()}
        self._read([key for key in keys if key not in self._loaded])
        missing = {key: keys[key] for key in keys if key not in self._loaded}
        sources = dict(read_blobs(self._repo, (oid for _, oid in missing.values())))
        jobs = [(suffix, sources[oid]) for suffix, oid in missing.values()]
        if sum(map(len, sources.values())) > _WORTH_WORKERS and (os.cpu_count() or 1) > 1:
            from concurrent.futures import ProcessPoolExecutor

            with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                encoded = list(counted(pool.map(_extract, jobs, chunksize=4), "parsing", len(jobs)))
        else:
            encoded = list(map(_extract, counted(jobs, "parsing")))
        new = dict(zip(missing, encoded, strict=True))
        self._loaded |= {key: _decode(data) for key, data in new.items()}
        self._write(new)

    def _read(self, keys: list[str]) -> None:
        if not keys or not self._file.exists():
            return
        query = "SELECT key, encoded FROM facts WHERE key IN (SELECT value FROM json_each(?))"
        try:
            with closing(sqlite3.connect(self._file)) as database:
                rows = database.execute(query, [msgspec.json.encode(keys).decode()])
                self._loaded |= {key: _decode(data) for key, data in rows}
        except sqlite3.OperationalError:
            pass  # busy, or not ours to open
        except (sqlite3.DatabaseError, msgspec.DecodeError, TypeError):
            with suppress(OSError):
                self._file.unlink()

    def _write(self, rows: Mapping[str, bytes]) -> None:
        if not rows:
            return
        with suppress(sqlite3.Error, OSError):
            self._file.parent.mkdir(exist_ok=True)
            for outdated in self._file.parent.glob("facts-*.sqlite"):
                if outdated != self._file:
                    outdated.unlink()
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute(_SCHEMA)
                database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows.items())
