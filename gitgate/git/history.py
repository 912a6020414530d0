"""Questions about commits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gitgate.git.repo import Repo

LOG = ("log", "--no-show-signature", "--no-color", "--no-notes", "--no-follow")


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str


@dataclass(frozen=True)
class Move(Commit):
    """An entry of a reflog, whose own message is the subject."""

    time: int


@dataclass(frozen=True)
class Written:
    sha: str
    parents: tuple[str, ...]
    identity: str  # date, author and subject, which rebasing and cherry-picking preserve
    message: str


def count(repo: Repo, old: str, new: str) -> int:
    return int(repo.git("rev-list", "--count", f"{old}..{new}"))


def commits(repo: Repo, *selection: str) -> list[Commit]:
    rows = repo.git(*LOG, "-z", "--format=%H %s", *selection).split("\0")[:-1]
    return [Commit(*row.split(" ", 1)) for row in rows]


def written(repo: Repo, *selection: str) -> list[Written]:
    """Commits with their messages, oldest first."""
    flags = ("-z", "--reverse", "--topo-order", "--format=%H %P%n%at %ae %s%n%B")
    rows = (row.split("\n", 2) for row in repo.git(*LOG, *flags, *selection).split("\0")[:-1])
    return [Written(ids.split()[0], tuple(ids.split()[1:]), *rest) for ids, *rest in rows]


def values_of(key: str, message: str) -> list[str]:
    """A trailer's values, wherever in the message: a squash leaves them in the middle."""
    return re.findall(rf"(?im)^[ \t]*{key}:[ \t]*(\S.*?)\s*$", message)


def trailers(repo: Repo, old: str, new: str, key: str) -> list[tuple[str, str]]:
    """Each value of a trailer in old..new, with its author."""
    rows = repo.git(*LOG, "-z", "--format=%an%n%B", f"{old}..{new}").split("\0")[:-1]
    return [(value, row.partition("\n")[0]) for row in rows for value in values_of(key, row)]


def beyond(repo: Repo, tips: Iterable[str], target: str) -> set[str]:
    """The commits that lead to these tips and are not in the target's history."""
    asked = "".join(f"{tip}\n" for tip in (*tips, f"^{target}")).encode()
    return set(repo.git("rev-list", "--stdin", stdin=asked).split())


def last_change(repo: Repo, old: str, new: str, path: str, lines: range) -> Commit | None:
    """The newest commit of old..new that changed these lines of a file at `new`, else the file."""
    touching = commits(repo, "--full-history", "--no-merges", f"{old}..{new}", "--", path or ".")
    if len(touching) > 1 and lines:
        span = f"-L{lines.start},{lines.stop - 1}"
        blame = repo.ask("blame", "--incremental", span, f"{old}..{new}", "--", path) or ""
        blamed = {row.split(" ", 1)[0] for row in blame.split("\n")}
        touching = [commit for commit in touching if commit.sha in blamed] or touching
    return next(iter(touching or commits(repo, "-1", new)), None)


def reflog(repo: Repo, ref: str, limit: int) -> list[Move]:
    """Where a ref has been, newest first."""
    flags = ("-g", "-z", f"-{limit}", "--date=unix", "--format=%H %gd %gs")
    rows = (repo.ask(*LOG, *flags, ref, "--") or "").split("\0")[:-1]
    fields = (row.split(" ", 2) for row in rows)
    return [Move(sha, subject, int(at.rpartition("{")[2][:-1])) for sha, at, subject in fields]


def dropped_stashes(repo: Repo, since: int) -> list[Written]:
    """Stashes made since then. Popped ones, and autostashes, are left only as loose objects."""
    folders = (f for f in repo.common_dir.glob("objects/??") if f.stat().st_mtime >= since)
    files = (file for folder in folders for file in folder.glob("[0-9a-f]*[0-9a-f]"))
    try:
        asked = "".join(f"{f.parent.name}{f.name}\n" for f in files if f.stat().st_mtime >= since)
    except FileNotFoundError:  # packed meanwhile
        return []
    rows = repo.git("cat-file", "--batch-check", stdin=asked.encode()).splitlines()
    loose = "".join(f"{row.split()[0]}\n" for row in rows if " commit " in row)
    flags = ("--no-walk", "--stdin", "--merges", "-E", "--grep=^(WIP on|On) [^:]*: ")
    found = repo.attempt("rev-list", *flags, stdin=loose.encode()).stdout.decode().split()
    return written(repo, "--no-walk", *found) if loose and found else []


def existing(repo: Repo, oids: Iterable[str]) -> set[str]:
    asked = "".join(f"{oid}\n" for oid in oids).encode()
    env = {"GIT_NO_LAZY_FETCH": "1"}
    rows = repo.git("cat-file", "--batch-check", stdin=asked, env=env).splitlines()
    return {row.split()[0] for row in rows if not row.endswith(" missing")}
