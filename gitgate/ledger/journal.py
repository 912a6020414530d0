"""What happened in this clone, a line at a time. Writing one must cost a check next to nothing."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from gitgate.claims.evaluate import Status
from gitgate.claims.record import SCHEMA, Time, require_known, storable
from gitgate.git.repo import Repo


class Seen(Struct, frozen=True, omit_defaults=True):
    """A claim's status at one moment."""

    claim: str
    kind: str
    state: str
    reason: str = ""
    key: str = ""
    old: str = ""
    new: str = ""


class Line(Struct, frozen=True, omit_defaults=True):
    what: str  # judged, recalled or raced
    at: Time
    schema: int
    policy: str = ""
    branch: str = ""
    action: str = ""
    is_gate: bool = False  # The action was really being tried, not only asked about.
    verdict: str = ""
    allowed: bool = False
    reason: str = ""
    base: str = ""
    target: str = ""
    tree: str = ""
    claims: tuple[Seen, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """Asking again about one patch and one target is no new judgement."""
        return self.base, self.target, self.tree or self.at, self.verdict


def seen(claim: str, kind: str, status: Status) -> Seen:
    reason = "" if status.holds else storable(status.reason)
    return Seen(claim, kind, status.state, reason, status.key, status.old, status.new)


def line(what: str, **facts: Any) -> Line:
    return Line(what, round(time.time(), 3), SCHEMA, **facts)


@contextmanager
def _opened(repo: Repo) -> Iterator[BinaryIO]:
    repo.audit_dir.mkdir(exist_ok=True)
    with open(repo.audit_dir / "journal.jsonl", "a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def append(repo: Repo, entry: Line) -> None:
    """A journal that cannot be written, as in a read-only `.git`, stops nothing."""
    with suppress(OSError), _opened(repo) as file:
        file.write(b"\n" + msgspec.json.encode(entry))  # A torn line then spoils only itself.


def read(repo: Repo) -> list[Line]:
    file, lines = repo.audit_dir / "journal.jsonl", []
    for text in file.read_bytes().split(b"\n") if file.exists() else ():
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            lines.append(msgspec.json.decode(text, type=Line))
            require_known(lines[-1].schema)
    return lines


def prune(repo: Repo, horizon: float) -> None:
    with _opened(repo) as file:
        lines = read(repo)
        if any(entry.at < horizon for entry in lines):
            file.truncate(0)
            file.writelines(b"\n" + msgspec.json.encode(e) for e in lines if e.at >= horizon)
