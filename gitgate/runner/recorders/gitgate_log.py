"""What gitgate has told the recorders, and the log in which one process answers.

`gitgate.runner.logs` describes the log. Tests replace much of `os`, so it is bound early here.
"""

from __future__ import annotations

import _thread
import json
import os
from json import dumps
from posix import close, getpid, stat, urandom, write
from posix import open as open_file
from stat import S_ISDIR
from typing import Any, Tuple  # noqa: UP035

HERE = os.path.dirname(os.path.abspath(__file__))
PARENT = "GITGATE_TRACE_TO"  # the log of the process that started this one
IN_TEST = "GITGATE_IN_TEST"  # A runner that a test starts is not the verifier.
Entry = Tuple[str, str, str, int]  # noqa: UP006
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT

with open(os.path.join(HERE, "settings.json"), encoding="utf-8") as _file:
    SETTINGS = json.load(_file)


def digest(path: str) -> str:
    """Of a file that a build has made, or of the names in such a folder; "" if there is none."""
    from hashlib import sha256

    try:
        if S_ISDIR(stat(path).st_mode):
            return sha256(os.fsencode("\n".join(sorted(os.listdir(path))))).hexdigest()[:16]
        with open(path, "rb") as file:
            return sha256(file.read()).hexdigest()[:16]
    except (OSError, ValueError):
        return ""


def settled() -> set[str]:
    """The tests to leave out: those that gitgate named, if what they used was built the same."""
    tests = set(SETTINGS["settled"])
    for path, version, users in SETTINGS["made"]:
        if digest(os.path.join(SETTINGS["root"], path)) != version:
            tests.difference_update(users)
    return tests


class Log:
    def __init__(self, parent: str) -> None:
        self.name = f"log-{urandom(8).hex()}"
        self._parent, self._pid = parent, getpid()
        self._numbers: dict[Entry, int] = {}
        self._new: list[Entry] = []
        self._lock = _thread.RLock()
        folder = os.path.relpath(os.getcwd(), SETTINGS["root"])
        began = self._parents_size()
        self.write(language="python", folder=folder, pid=self._pid, parent=parent, began=began)

    def number(self, entry: Entry) -> int:
        if entry not in self._numbers:
            with self._lock:
                if entry not in self._numbers:
                    self._new.append(entry)
                    self._numbers[entry] = len(self._numbers)
        return self._numbers[entry]

    def write(self, **fields: Any) -> None:
        """Each line opens the file anew, since a process may close all that it has open."""
        with self._lock:
            new, self._new = self._new, []
            try:
                descriptor = open_file(f"{HERE}/{self.name}", _APPEND, 0o600)
            except OSError:  # The run is over, or this is another user by now.
                return
            try:
                write(descriptor, dumps({"new": new, **fields}).encode() + b"\n")
            finally:
                close(descriptor)

    def end(self) -> None:
        if getpid() == self._pid:
            self.write(ended=self._parents_size())

    def _parents_size(self) -> int:
        try:
            return stat(f"{HERE}/{self._parent}").st_size if self._parent else 0
        except OSError:
            return 0
