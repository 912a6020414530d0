"""What commits change, by file and by line."""

import re
from dataclasses import dataclass

from gitgate.git import partial
from gitgate.git.history import LOG, Commit
from gitgate.git.raw import RAW, Versions, raw_changes
from gitgate.git.repo import Repo

Lines = frozenset[tuple[str, str]]  # (file name, signed line), which rebase and squash leave alone
Files = dict[str, Versions]  # by path: before and after

# Digests of these lines travel between clones, so nobody's settings may show in them.
_QUOTED = ("-c", "core.quotePath=true")
_PATCH = (
    *("-p", "-U0", "--full-index", "--diff-algorithm=myers", "--submodule=short"),
    *("--src-prefix=a/", "--dst-prefix=b/"),
)
_PLAIN = (
    *("--no-renames", "--no-ext-diff", "--no-textconv", "--no-relative", "--no-abbrev"),
    "--ignore-submodules=none",
)
_BY_FIRST_PARENT = ("--first-parent", "--diff-merges=first-parent", "--min-parents=1")
_MOST_PATHS = 500  # to name on a command line


@dataclass(frozen=True)
class Step(Commit):
    files: Files


def changed_files(repo: Repo, old: str, new: str) -> Files:
    return dict(raw_changes(repo.git("diff-tree", *RAW, old, new)))


def steps(repo: Repo, *selection: str) -> list[Step]:
    """A branch's own commits, oldest first, a merge standing for all that it brought."""
    partial.fetch_trees(repo, "--first-parent", *selection)
    flags = (*_BY_FIRST_PARENT, *_PLAIN, *RAW, "--reverse", "--format=%x00%x00%H %s")
    _, *fields = re.split(r"\0\0(\w{40,64}) ([^\0]*)", repo.git(*LOG, *flags, *selection))
    rows = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return [Step(sha, subject, dict(raw_changes(raw))) for sha, subject, raw in rows]


def changed_lines(repo: Repo, old: str, new: str) -> Lines:
    return _lines(repo.git(*_QUOTED, "diff-tree", "-r", *_PATCH, *_PLAIN, old, new))


def lines_by_commit(repo: Repo, old: str, new: str, paths: list[str]) -> dict[str, Lines]:
    """What each commit of old..new did to these files, or to all if none is named."""
    flags = (*_PATCH, "--full-history", "--no-merges", "--format=%x00%H")
    named = paths if len(paths) <= _MOST_PATHS else []
    partial.fetch_versions(repo, old, new, named)
    text = repo.git(*_QUOTED, *LOG, *flags, *_PLAIN, f"{old}..{new}", "--", *named)
    _, *fields = re.split(r"(?m)^\0(\w+)$", text)
    return dict(zip(fields[::2], map(_lines, fields[1::2]), strict=True))


def _lines(patch: str) -> Lines:
    lines, name, index, in_hunk = set(), "", "", False
    for row in patch.split("\n"):
        if row.startswith("diff --git "):
            name, in_hunk = row.replace(" ", "/").rpartition("/")[2], False
        elif row.startswith("index "):
            index = row.partition("..")[2]
        elif row.startswith("@@"):
            in_hunk = True
        elif row.startswith("Binary files "):
            lines.add((name, index))
        elif in_hunk and row.startswith(("+", "-")) and any(map(str.isalnum, row)):
            lines.add((name, row[0] + row[1:].strip()))
    return frozenset(lines)
