"""A cache file. It only saves time, so no fault in it is an error, and damage starts it anew."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_PATIENCE = 5  # seconds to wait for another process's write
_NOT_DAMAGE = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PERM),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_INTERRUPT),
)


class Database:
    """One connection for each process, opened when it is first needed."""

    def __init__(self, file: Path, schema: str) -> None:
        """`schema` is run on each opening, so its statements need `IF NOT EXISTS`."""
        self._file, self._schema = file, schema
        self._connections: dict[int, sqlite3.Connection] = {}  # A fork must not use its parent's.
        self._is_locked = False
        self._may_rebuild = True

    def run(self, action: Callable[[sqlite3.Connection], T]) -> T | None:
        """Runs `action` as one transaction; None where the cache cannot be used.

        SQLite notices only damage to its own structure. An action that finds a wrong row raises
        `sqlite3.DatabaseError`, and is run again on an empty file.
        """
        if self._is_locked:
            return None
        try:
            with self._connection() as connection:
                return action(connection)
        except OSError:
            return None
        except (sqlite3.Error, UnicodeDecodeError) as error:  # A message may quote the damage.
            code = getattr(error, "sqlite_errorcode", 0)
        self._is_locked = code & 0xFF == sqlite3.SQLITE_BUSY  # Waiting once is enough.
        if code & 0xFF in _NOT_DAMAGE:
            return None
        if failed := self._connections.pop(os.getpid(), None):
            failed.close()
        # Where another process has rebuilt the file, opening it again is enough.
        if code == sqlite3.SQLITE_READONLY_DBMOVED or self._discard():
            return self.run(action)
        return None

    def _connection(self) -> sqlite3.Connection:
        if (pid := os.getpid()) not in self._connections:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._file, _PATIENCE, check_same_thread=False)
            weakref.finalize(self, connection.close)
            self._connections[pid] = connection
            connection.executescript(f"PRAGMA synchronous = OFF; {self._schema}")
        return self._connections[pid]

    def _discard(self) -> bool:
        """Only once, as a fault that a new file has too is no damage."""
        may_rebuild, self._may_rebuild = self._may_rebuild, False
        for path in (Path(f"{self._file}-journal"), self._file) if may_rebuild else ():
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()
        return may_rebuild
