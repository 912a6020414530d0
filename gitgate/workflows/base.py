"""Finds the commit that the work was planned against, however it has been rewritten since.

Records and the reflog give earlier states of the branch. A state counts only if it is the same
work as the patch is now, which is why landing, by squash too, needs no bookkeeping.
"""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gitgate.git import history
from gitgate.git.repo import Repo
from gitgate.workflows.ledger import claims_about

PIN_VARIABLE = "GITGATE_PIN"
_REFLOG_ENTRIES = 100
_RECORDS = 20
_KEEPS_MERGE_BASE = ("commit: ", "commit (amend)", "revert: ")


@dataclass(frozen=True)
class Work:
    """A patch at one moment."""

    merge_base: str
    head: str
    tree: str


@dataclass(frozen=True)
class Base:
    sha: str
    source: str


@dataclass(frozen=True)
class _Earlier:
    work: Work
    base: Base


def find_base(repo: Repo, now: Work, target: str, subject: str, ref: str) -> Base:
    """`subject` is what the candidate is recorded under, `ref` the branch or HEAD, if any."""
    best, sameness = Base(now.merge_base, "merge-base"), _Sameness(repo, now)
    log = history.reflog(repo, ref, _REFLOG_ENTRIES) if ref else []
    renames = (re.match(r"Branch: renamed (\S+) to ", entry.subject) for entry in log)
    subjects = dict.fromkeys([subject, *(match[1] for match in renames if match)])
    states = (
        *(state for name in filter(None, subjects) for state in _recorded(repo, name, target)),
        *_logged(repo, log, target),
        *_pinned(repo, now, target),
    )
    for state in states:
        is_older = not repo.is_ancestor(best.sha, state.base.sha)
        if (is_older or best.source == "merge-base") and sameness.joins(state.work):
            best = state.base if is_older or state.base.source != "reflog" else best
    return best


class _Sameness:
    def __init__(self, repo: Repo, now: Work) -> None:
        self._repo, self._now = repo, now
        self._commits: set[str] = set()
        self._lines: set[tuple[str, str]] = set()

    def joins(self, earlier: Work) -> bool:
        """Whether a commit of `earlier`, or half of its lines, lives on in the work."""
        if earlier == self._now:
            return True
        repo = self._repo
        if not self._commits and not self._lines:
            self._commits = set(history.authored(repo, self._now.merge_base, self._now.head))
            self._lines = history.changed_lines(repo, self._now.merge_base, self._now.tree)
        commits = history.authored(repo, earlier.merge_base, earlier.head)
        if self._commits.intersection(commits):
            return True
        lines = history.changed_lines(repo, earlier.merge_base, earlier.tree)
        return bool(lines) and 2 * len(lines & self._lines) >= len(lines)


def _recorded(repo: Repo, subject: str, target: str) -> Iterator[_Earlier]:
    keys = ("base", "merge_base", "head", "tree")
    claims = claims_about(repo, "candidate", subject)[:_RECORDS]
    records = [[str(claim.statement.get(key)) for key in keys] for claim in claims]
    present = (
        history.existing(repo, {oid for fields in records for oid in fields}) if records else set()
    )
    for base, merge_base, head, tree in records:
        if not present.issuperset((base, merge_base, tree)):
            continue
        head = head if head in present else merge_base
        meets = repo.merge_base(head, target) or merge_base
        if meets != merge_base and repo.is_ancestor(merge_base, meets):
            base = merge_base = meets  # Part of it has landed; the rest was planned on that.
        yield _Earlier(Work(merge_base, head, tree), Base(base, "record"))


def _logged(repo: Repo, log: list[history.Commit], target: str) -> Iterator[_Earlier]:
    """Where the branch stood before each step that may have moved its merge base."""
    for step, before in itertools.pairwise(log):
        if not step.subject.startswith(_KEEPS_MERGE_BASE) and not before.subject.startswith(
            "checkout"
        ):
            merge_base = repo.merge_base(before.sha, target)
            if merge_base and merge_base != before.sha:
                yield _Earlier(Work(merge_base, before.sha, before.sha), Base(merge_base, "reflog"))


def pin(repo: Repo, base: str) -> dict[str, str]:
    """The variable by which `run` hands the base to all that it starts."""
    return {PIN_VARIABLE: f"{base} {_head_moves(repo)} {repo.git_dir}"}


def _head_moves(repo: Repo) -> int:
    return int(repo.ask("rev-list", "--walk-reflogs", "--count", "HEAD") or 0)


def _pinned(repo: Repo, now: Work, target: str) -> Iterator[_Earlier]:
    """A pin is the base of the first work that is done under it."""
    match = re.fullmatch(r"([0-9a-f]+) (\d+) (.*)", os.environ.get(PIN_VARIABLE, ""))
    if not match or match[3] != os.fspath(repo.git_dir) or not repo.find_commit(match[1]):
        return
    since = history.reflog(repo, "HEAD", max(_head_moves(repo) - int(match[2]), 0))
    first = next(
        (entry.sha for entry in reversed(since) if entry.subject.startswith("commit")), None
    )
    merge_base = repo.merge_base(first, target) if first else None
    yield _Earlier(
        Work(merge_base, first, first) if first and merge_base else now, Base(match[1], "run")
    )
