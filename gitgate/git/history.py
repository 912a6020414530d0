"""Questions about commits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gitgate.git.repo import Repo

_LOG = ("log", "--no-show-signature", "--no-color", "--no-notes", "--no-follow")


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str


def count(repo: Repo, old: str, new: str) -> int:
    return int(repo.git("rev-list", "--count", f"{old}..{new}"))


def commits(repo: Repo, *selection: str) -> list[Commit]:
    rows = repo.git(*_LOG, "-z", "--format=%H %s", *selection).split("\0")[:-1]
    return [Commit(*row.split(" ", 1)) for row in rows]


def authored(repo: Repo, old: str, new: str) -> dict[str, str]:
    """The commits of old..new, oldest first, by what rebasing and cherry-picking preserve."""
    selection = ("--reverse", "--topo-order", "--no-merges", f"{old}..{new}")
    rows = repo.git(*_LOG, "-z", "--format=%H %at %ae %s", *selection).split("\0")[:-1]
    return {identity: sha for sha, identity in (row.split(" ", 1) for row in rows)}


def trailers(repo: Repo, old: str, new: str, key: str) -> list[tuple[str, str]]:
    """Each value of a trailer in old..new, with its author. A squash leaves them mid-message."""
    rows = repo.git(*_LOG, "-z", "--format=%an%n%B", f"{old}..{new}").split("\0")[:-1]
    line = re.compile(rf"^[ \t]*{key}:[ \t]*(\S.*?)\s*$", re.MULTILINE | re.IGNORECASE)
    return [(value, row.partition("\n")[0]) for row in rows for value in line.findall(row)]


def last_change(repo: Repo, old: str, new: str, path: str, lines: range) -> Commit | None:
    """The newest commit of old..new that changed these lines of a file at `new`, else the file."""
    touching = commits(repo, "--full-history", "--no-merges", f"{old}..{new}", "--", path or ".")
    if len(touching) > 1 and lines:
        span = f"-L{lines.start},{lines.stop - 1}"
        blame = repo.ask("blame", "--incremental", span, f"{old}..{new}", "--", path) or ""
        blamed = {row.split(" ", 1)[0] for row in blame.split("\n")}
        touching = [commit for commit in touching if commit.sha in blamed] or touching
    return next(iter(touching or commits(repo, "-1", new)), None)


def reflog(repo: Repo, ref: str, limit: int) -> list[Commit]:
    """Where a ref has been, newest first; each subject is the reflog's own message."""
    listed = repo.ask(*_LOG, "-g", "-z", f"-{limit}", "--format=%H %gs", ref, "--") or ""
    return [Commit(*row.split(" ", 1)) for row in listed.split("\0")[:-1]]


def existing(repo: Repo, oids: Iterable[str]) -> set[str]:
    asked = "".join(f"{oid}\n" for oid in oids).encode()
    env = {"GIT_NO_LAZY_FETCH": "1"}
    rows = repo.git("cat-file", "--batch-check", stdin=asked, env=env).splitlines()
    return {row.split()[0] for row in rows if not row.endswith(" missing")}


def changed_lines(repo: Repo, old: str, new: str) -> set[tuple[str, str]]:
    """A change as (file name, signed line) pairs, which a rebase or a squash leaves alone."""
    flags = ("-r", "-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--full-index")
    lines, name, in_hunk = set(), "", False
    for row in repo.git("diff-tree", *flags, old, new).split("\n"):
        if row.startswith("diff --git "):
            name, in_hunk = row.rpartition("/")[2], False
        elif row.startswith("@@"):
            in_hunk = True
        elif row.startswith("Binary files "):
            lines.add((name, "binary"))
        elif in_hunk and row.startswith(("+", "-")) and any(map(str.isalnum, row)):
            lines.add((name, row[0] + row[1:].strip()))
    return lines
