"""Bytes by key in a cache file: checked on reading, and bounded by dropping the least used."""

import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gitgate.cache.database import Database

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used INT, checksum INT, value BLOB)
"""
_AMONG = "key IN (SELECT value FROM json_each(?))"
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = """
    DELETE FROM entries WHERE rowid IN
    (SELECT rowid FROM entries ORDER BY used, rowid LIMIT (SELECT count(*) / 8 + 1 FROM entries))
"""


def _today() -> int:
    """Use is noted by the day, so that most reads write nothing."""
    return int(time.time() // 86_400)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


class Store:
    def __init__(self, file: Path, bound: int) -> None:
        """The file outgrows `bound` bytes by no more than one write."""
        self._database, self._bound = Database(file, _SCHEMA), bound

    def read(self, keys: Collection[str]) -> dict[str, bytes]:
        """What is stored under these keys, exactly as it was written."""

        def checked(connection: sqlite3.Connection) -> list[Any]:
            query = f"SELECT key, used, checksum, value FROM entries WHERE {_AMONG}"
            rows = connection.execute(query, [json.dumps(list(keys))]).fetchall()
            for key, _, checksum, value in rows:
                if (type(key), type(value)) != (str, bytes) or checksum != _checksum(key, value):
                    raise sqlite3.DatabaseError("a row has changed")
            return rows

        rows = (self._database.run(checked) or []) if keys else []
        self._note_use(rows)
        return {key: value for key, _, _, value in rows}

    def present(self, keys: Collection[str]) -> set[str]:
        """Reads no value, so `read` may yet find one damaged."""
        query, given = f"SELECT key, used FROM entries WHERE {_AMONG}", [json.dumps(list(keys))]
        found = self._database.run(lambda c: c.execute(query, given).fetchall()) if keys else None
        self._note_use(rows := found or [])
        return {key for key, _ in rows}

    def write(self, values: Mapping[str, bytes]) -> bool:
        """Whether they were stored."""
        rows = [(key, _today(), _checksum(key, value), value) for key, value in values.items()]

        def insert(connection: sqlite3.Connection) -> bool:
            connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            while connection.execute(_SIZE).fetchone()[0] > self._bound:
                if not connection.execute(_DROP_OLDEST).rowcount:
                    raise sqlite3.DatabaseError("pages are lost")
            return True

        return not rows or bool(self._database.run(insert))

    def keep_only(self, keys: Collection[str]) -> None:
        delete, given = f"DELETE FROM entries WHERE NOT {_AMONG}", [json.dumps(list(keys))]
        self._database.run(lambda connection: connection.execute(delete, given))

    def _note_use(self, rows: list[Any]) -> None:
        today = _today()
        if old := [key for key, used, *_ in rows if used != today and isinstance(key, str)]:
            update = f"UPDATE entries SET used = ? WHERE {_AMONG}"
            self._database.run(lambda c: c.execute(update, [today, json.dumps(old)]))
