"""Runs a command of the user's so that nothing of it outlives the run."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

_Stream = IO[Any] | int | None
_GRACE = 3.0  # seconds between asking the processes to end and making them


def run_command(
    command: str, folder: Path, env: Mapping[str, str], timeout: float, *, to_stderr: bool
) -> int | None:
    """The exit code, or None on a time-out. Output goes straight to the user."""
    sys.stdout.flush()
    return run_bounded(command, folder, env, timeout, stdout=sys.stderr if to_stderr else None)


def output_of(
    command: str, folder: Path, env: Mapping[str, str], timeout: float
) -> tuple[int | None, bytes]:
    with tempfile.TemporaryFile() as file:  # A pipe would stay open in a child left behind.
        code = run_bounded(command, folder, env, timeout, stdout=file, stderr=subprocess.DEVNULL)
        file.seek(0)
        return code, b"" if code is None else file.read()


def run_bounded(
    command: str | list[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
    *,
    stdin: _Stream = subprocess.DEVNULL,
    stdout: _Stream = None,
    stderr: _Stream = None,
) -> int | None:
    """A string is a line for the shell."""
    # Held back until there is a process to end: the command can be running before Popen returns.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
    try:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            preexec_fn=unblock,
        )
    except BaseException:
        unblock()
        raise
    try:
        unblock()
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    groups = {process.pid, *(_groups_below(process.pid) if process.poll() is None else ())}
    try:
        _signal(groups, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        _signal(groups, signal.SIGKILL)
        process.wait()


def _signal(groups: set[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _groups_below(root: int) -> set[int]:
    """The process groups of all descendants: a test's server often starts its own."""
    try:
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,pgid="], capture_output=True).stdout
    except OSError:
        return set()
    rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
    family = {root}
    while children := {pid for pid, parent, _ in rows if parent in family} - family:
        family |= children
    return {group for pid, _, group in rows if pid in family}
