"""Pinning the base for all the work of a wrapped command, or of an agent's session."""

import os
import re
import time
from contextlib import suppress

from gitgate.git.history import Move, reflog
from gitgate.git.repo import Repo

PIN_VARIABLE = "GITGATE_PIN"
_PIN_FILE = "gitgate-pin"
_PIN_LASTS = 86_400  # seconds; no event says for sure that a session is over


def pin(repo: Repo, base: str) -> dict[str, str]:
    """The variable by which `run` hands the base to all that it starts."""
    return {PIN_VARIABLE: f"{base} {_head_moves(repo)} {repo.git_dir}"}


def pin_session(repo: Repo, base: str, *, keep: bool) -> None:
    """The same in a file of this worktree, since a hook cannot set its agent's variables."""
    text = (keep and session_pin(repo)) or pin(repo, base)[PIN_VARIABLE]
    with suppress(OSError):
        (repo.git_dir / _PIN_FILE).write_bytes(os.fsencode(text))


def unpin_session(repo: Repo) -> None:
    with suppress(OSError):
        (repo.git_dir / _PIN_FILE).unlink()


def read_pin(repo: Repo, text: str) -> tuple[str, list[Move]] | None:
    """The base, and HEAD's moves since it was pinned. None unless the pin is this worktree's."""
    match = re.fullmatch(r"([0-9a-f]+) (\d+) (.*)", text)
    if not match or match[3] != os.fspath(repo.git_dir) or not repo.find_commit(match[1]):
        return None
    return match[1], reflog(repo, "HEAD", max(_head_moves(repo) - int(match[2]), 0))


def session_pin(repo: Repo) -> str:
    with suppress(OSError):
        if time.time() - (file := repo.git_dir / _PIN_FILE).stat().st_mtime < _PIN_LASTS:
            return os.fsdecode(file.read_bytes())
    return ""


def _head_moves(repo: Repo) -> int:
    return int(repo.ask("rev-list", "--walk-reflogs", "--count", "HEAD") or 0)
