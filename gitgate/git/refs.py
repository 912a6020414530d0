"""Moving gitgate's own refs by compare-and-swap, past the lock of a writer that was killed."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitgate.git.repo import Repo, reason

_ABANDONED_AFTER = 3.0  # seconds; `git pack-refs`, the only other writer, needs milliseconds


def lock_file(repo: Repo, ref: str) -> Path:
    return repo.common_dir / f"{ref}.lock"


def swap(repo: Repo, ref: str, old: str, new: str | None) -> str:
    """Moves a ref that is at `old`, or absent for "". None deletes it. Returns why not, or ""."""
    change = (ref, new, old) if new else ("-d", ref, old)
    command = ("-c", f"core.hooksPath={os.devnull}", "update-ref", "--no-deref", *change)
    with _writers(repo, fcntl.LOCK_SH):
        done = repo.plain.attempt(*command)
    if not done.returncode:
        return ""
    _break_abandoned(repo, lock_file(repo, ref))
    return reason(done.stderr)


@contextmanager
def _writers(repo: Repo, mode: int) -> Iterator[bool]:
    """A lock that dies with its process, which git's lock files do not. Says if it was had."""
    folder, is_held = os.open(repo.common_dir, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(folder, mode)
            is_held = True
        yield is_held
    finally:
        os.close(folder)


def _break_abandoned(repo: Repo, lock: Path) -> None:
    """Removes the lock file of a writer that was killed."""
    with _writers(repo, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_alone, suppress(OSError):
        if is_alone and abs(time.time() - lock.stat().st_mtime) > _ABANDONED_AFTER:
            lock.unlink()
