"""Runs a command of the user's so that nothing of it outlives the run, or gitgate."""

import marshal
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

Stream = IO[Any] | int | None
_SUPERVISOR = [sys.executable, "-I", "-S", os.fspath(Path(__file__).with_name("supervisor.py"))]


def output_of(
    command: str | list[str], folder: Path, env: Mapping[str, str], timeout: float
) -> tuple[int | None, bytes]:
    with tempfile.TemporaryFile() as file:
        code = run_bounded(command, folder, env, timeout, stdout=file, stderr=subprocess.DEVNULL)
        file.seek(0)
        return code, b"" if code is None else file.read()


def run_bounded(
    command: str | list[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
    *,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = None,
    stderr: Stream = None,
    holding: Sequence[int] = (),
) -> int | None:
    """The exit code, or None on a time-out. A string is a line for the shell.

    The file descriptors in `holding` stay open until the last process has ended.
    """
    line = [command] if isinstance(command, str) else ['exec "$@"', "sh", *command]
    sys.stdout.flush()
    theirs, ours = os.pipe()
    supervisor = None
    try:
        with open(ours, "wb") as lifeline:
            with open(theirs, "rb"):
                supervisor = subprocess.Popen(
                    [*_SUPERVISOR, *map(str, (theirs, *holding))],
                    cwd=folder,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    pass_fds=(theirs, *holding),
                    start_new_session=True,  # It must outlive a kill of gitgate's whole group.
                )
            marshal.dump((["/bin/sh", "-c", *line], dict(env), list(map(str, sys.path))), lifeline)
            lifeline.flush()
            # `wait` with a time-out polls, and would notice the end late.
            waiter = threading.Thread(target=supervisor.wait, daemon=True)
            waiter.start()
            waiter.join(timeout)
            return supervisor.returncode
    finally:
        if supervisor:
            supervisor.wait()
