"""Progress on long work: one line on a terminal, and nothing anywhere else."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
is_wanted = ContextVar("is_wanted", default=False)  # The command sets it; a library stays silent.
_PAUSE = 0.1


def counted(
    steps: Iterable[T], label: str, total: int | None = None, quiet: float = 0.5
) -> Iterator[T]:
    """`quiet` is the seconds of work that need no remark."""
    total = len(steps) if isinstance(steps, Sized) else total
    if not is_wanted.get() or not sys.stderr.isatty():
        yield from steps
        return
    due, has_shown = time.monotonic() + quiet, False
    try:
        for done, step in enumerate(steps):
            if time.monotonic() >= due:
                print(f"\r{label}: {done:,}/{total:,}\x1b[K", end="", file=sys.stderr, flush=True)
                due, has_shown = time.monotonic() + _PAUSE, True
            yield step
    finally:
        if has_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
