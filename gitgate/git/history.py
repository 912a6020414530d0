"""Questions about commits."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gitgate.git.future import Future
from gitgate.git.keeping import whole_trees
from gitgate.git.partial import fetch_trees, fetch_versions
from gitgate.git.repo import Repo, as_lines
from gitgate.trees import folders_above

LOG = (
    *("log", "--no-show-signature", "--no-color", "--no-notes"),
    *("--no-follow", "--no-mailmap", "--encoding=UTF-8"),
)
Place = tuple[str, range]  # a path, and lines in it if those are known
MOST_PATHS = 200  # to name on a command line
_BLAMES_AT_ONCE = 8
_PULL_REQUEST = re.compile(
    r"\AMerge pull request (#\d+) |\A.*\((#\d+)\)$|^See merge request \S*(!\d+)$", re.MULTILINE
)


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str


class Move(NamedTuple):
    """An entry of a reflog, whose own message is the subject."""

    sha: str
    subject: str
    time: int


class Written(NamedTuple):
    sha: str
    parents: tuple[str, ...]
    identity: str  # date, author and subject, which rebasing and cherry-picking preserve
    message: str

    @property
    def pull_request(self) -> str:
        """The one that it merges or squashes, by the forge's own message: "#1", "!1" or ""."""
        match = _PULL_REQUEST.search(self.message)
        return "".join(match.groups("")) if match else ""


def count(repo: Repo, old: str, new: str) -> int:
    return 0 if old == new else int(repo.git("rev-list", "--count", f"{old}..{new}"))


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
    if not (others := set(tips) - {target}):
        return set()
    asked = as_lines([*others, f"^{target}"])
    return set(repo.git("rev-list", "--stdin", stdin=asked).split())


def last_changes(repo: Repo, old: str, new: str, places: Iterable[Place]) -> dict[Place, Commit]:
    """For each place at `new`, the newest commit of old..new that changed it, else its file."""
    spans: dict[str, set[range]] = defaultdict(set)
    for path, lines in places:
        spans[path].add(lines)
    if not spans:
        return {}
    fetch_trees(repo, f"{old}..{new}")
    touching = _touching(repo, f"{old}..{new}", set(spans))
    disputed = [path for path in spans if touching[path][1:] and any(spans[path])]
    if disputed:
        fetch_versions(repo, old, new, disputed[:MOST_PATHS])
    blames: dict[str, dict[int, str]] = defaultdict(dict)
    for start in range(0, len(disputed), _BLAMES_AT_ONCE):
        batch = disputed[start : start + _BLAMES_AT_ONCE]
        begun = {p: Future(partial(_blame, repo, f"{old}..{new}", p, spans[p])) for p in batch}
        blames |= {path: blame() for path, blame in begun.items()}
    tip = [] if all(touching.values()) else commits(repo, "-1", new)
    found = {}
    for path, ranges in spans.items():
        for lines in ranges:
            blamed = set(map(blames[path].get, lines))
            exact = [commit for commit in touching[path] if commit.sha in blamed]
            found[path, lines] = (exact or touching[path] or tip)[0]
    return found


def _touching(repo: Repo, span: str, paths: set[str]) -> dict[str, list[Commit]]:
    """The commits that changed each file or folder, newest first, from one walk."""
    flags = ("--full-history", "--no-merges", "--no-renames", "--no-relative", "--name-only", "-z")
    named = paths if len(paths) <= MOST_PATHS and "" not in paths else ()
    text = repo.git(*LOG, *flags, "--root", "--format=%x00%x00%H %s", span, "--", *named)
    _, *fields = re.split(r"\0\0(\w{40,64}) ([^\0]*)\0\n?", text)
    found: dict[str, list[Commit]] = {path: [] for path in paths}
    for sha, subject, files in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        changed = {
            path for file in files.split("\0") if file for path in (file, *folders_above(file))
        }
        for path in paths & changed:
            found[path].append(Commit(sha, subject))
    return found


def _blame(repo: Repo, span: str, path: str, ranges: Iterable[range]) -> dict[int, str]:
    """The commit that wrote each of these lines."""
    limits = (f"-L{lines.start},{lines.stop - 1}" for lines in ranges if lines)
    text = repo.ask("blame", "--incremental", *limits, span, "--", path) or ""
    hunks = re.findall(r"(?m)^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", text)
    return {int(first) + n: sha for sha, first, length in hunks for n in range(int(length))}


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
        asked = as_lines(f.parent.name + f.name for f in files if f.stat().st_mtime >= since)
    except FileNotFoundError:  # packed meanwhile
        return []
    rows = repo.git("cat-file", "--batch-check", stdin=asked).splitlines() if asked else []
    if not (loose := as_lines(row.split()[0] for row in rows if " commit " in row)):
        return []
    flags = ("--no-walk", "--stdin", "--merges", "-E", "--grep=^(WIP on|On) [^:]*: ")
    found = repo.attempt("rev-list", *flags, stdin=loose).stdout.decode().split()
    return written(repo, "--no-walk", *found) if found else []


def existing(repo: Repo, oids: Iterable[str]) -> set[str]:
    """The objects that are here; of trees, only those that are here with all that they hold."""
    env = {"GIT_NO_LAZY_FETCH": "1"}
    rows = repo.git("cat-file", "--batch-check", stdin=as_lines(oids), env=env).splitlines()
    kinds = {row.split()[0]: row.split()[1] for row in rows if not row.endswith(" missing")}
    doubtful = {oid for oid, kind in kinds.items() if kind == "tree"}
    for commit in (oid for oid, kind in kinds.items() if kind == "commit"):
        if doubtful and (found := repo.read(commit)):  # A commit vouches for its own tree.
            doubtful.discard(found.content.split(maxsplit=2)[1].decode())
    return kinds.keys() - (doubtful and doubtful - whole_trees(repo, doubtful))
