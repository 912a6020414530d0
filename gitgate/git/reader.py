"""One `git cat-file` that answers all questions about objects, as a process each is too slow."""

import os
import subprocess
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Found(NamedTuple):
    oid: str
    size: int
    content: bytes


class Reader:
    def __init__(self, command: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self._command, self._folder, self._env = command, folder, env
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._owner = threading.Lock(), os.getpid()

    def ask(self, verb: str, name: str) -> Found | None:
        """`verb` is info or contents. Raises BrokenPipeError where git gives up on the question."""
        if "\n" in name or "\0" in name or name.endswith("\r"):
            raise BrokenPipeError
        if self._owner != os.getpid():  # A fork needs a process of its own.
            self._process, self._lock, self._owner = None, threading.Lock(), os.getpid()
        with self._lock:
            process, self._process = self._process or self._start(), None
            assert process.stdin and process.stdout
            process.stdin.write(os.fsencode(f"{verb} {name}\n"))
            process.stdin.flush()
            fields, found = process.stdout.readline().split(), None
            if not fields:
                raise BrokenPipeError
            if fields[-1].isdigit():
                size = int(fields[2])
                content = process.stdout.read(size + 1) if verb == "contents" else b""
                if verb == "contents" and len(content) <= size:
                    raise BrokenPipeError
                found = Found(fields[0].decode(), size, content[:-1])
            self._process = process  # Only now: one that was left in mid-answer is of no more use.
            return found

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            self._command,
            cwd=self._folder,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # A Ctrl-C that is meant for a wrapped command spares it.
        )
        weakref.finalize(self, _end, process, os.getpid())
        return process


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        with suppress(OSError), process:
            pass
