"""`status`: where this candidate, or every worktree's, stands. Nothing is recorded."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.collisions import Collision, Collisions, Patch
from gitgate.candidate.resolve import Request, resolve
from gitgate.candidate.target import Target, find_target, policy_on
from gitgate.claims.policy import Policy
from gitgate.commands.check import Report, check
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git import history, workspace
from gitgate.git.merge import Merge
from gitgate.git.objects import changed_paths
from gitgate.git.repo import Repo
from gitgate.git.workspace import Worktree
from gitgate.progress import counted


@dataclass(frozen=True)
class Sighting:
    """The target, and why it is only the last known one, if it is."""

    target: Target
    unreachable: str = ""


@dataclass(frozen=True)
class WorkStatus:
    report: Report
    branch: str  # its full name; "" on a detached head
    commits: int  # of the patch
    uncommitted: list[str]
    is_empty: bool  # landing it would change nothing


@dataclass(frozen=True)
class Row:
    name: str  # unique among the rows
    worktree: Worktree
    status: WorkStatus | GateError


@dataclass(frozen=True)
class Overview:
    rows: list[Row]
    collisions: list[Collision]
    uncompared: list[tuple[str, str, str]]  # two names, and the reason


def sight(repo: Repo, named: str | None) -> Sighting:
    """Asks the remote once, however many worktrees there are."""
    head = repo.find_commit("HEAD") or repo.ask("rev-list", "-1", "--all") or repo.commit("HEAD")
    tree = repo.tree(head)
    try:
        return Sighting(find_target(repo, named, tree, online=True))
    except UnknownStateError as unreachable:
        try:
            return Sighting(find_target(repo, named, tree, online=False), unreachable.message)
        except GateError:
            raise unreachable from None


def work_status(repo: Repo, target: Target, trees: Snapshots | None = None) -> WorkStatus:
    branch = workspace.current_branch(repo)
    if not repo.find_commit("HEAD"):
        raise UsageError("the branch has no commits yet", "make one with git commit")
    situation = resolve(repo, Request(target=target))
    work = situation.candidate.work
    commits = history.count(repo, target.sha, work.head)
    uncommitted = changed_paths(repo, work.head, work.tree)
    is_empty = situation.merge == Merge(repo.tree(target.sha))
    return WorkStatus(
        check(situation, trees, looks_outside=False), branch, commits, uncommitted, is_empty
    )


def overview(repo: Repo, target: Target) -> Overview:
    trees, worktrees = Snapshots(repo), workspace.worktrees(repo)
    named = list(zip(_names(worktrees), worktrees, strict=True))
    rows = [_row(name, tree, target, trees) for name, tree in counted(named, "judging worktrees")]
    patches = [
        Patch(row.name, row.status.report.situation)
        for row in rows
        if isinstance(row.status, WorkStatus) and not row.status.is_empty
    ]
    found, uncompared = [], []
    if patches[1:]:
        collisions = Collisions(trees, target.sha, _policy(repo, target))
        for one, other in counted(list(combinations(patches, 2)), "comparing pairs", quiet=0):
            try:
                found.append(collisions.between(one, other))
            except GateError as error:
                uncompared.append((one.name, other.name, error.message))
    worst_first = sorted(filter(None, found), key=lambda c: c.level != "replan")
    return Overview(rows, worst_first, uncompared)


def _policy(repo: Repo, target: Target) -> Policy:
    """The target's own: it is the one that binds both patches of a pair."""
    try:
        return policy_on(repo, target)
    except UsageError:  # The rows say so.
        return Policy()


def _row(name: str, worktree: Worktree, target: Target, trees: Snapshots) -> Row:
    try:
        repo = workspace.open_worktree(trees.repo, worktree)
        return Row(name, worktree, work_status(repo, target, trees))
    except GateError as error:
        return Row(name, worktree, error)
    except OSError as error:
        return Row(name, worktree, UnknownStateError(str(error), "check the folder's permissions"))


def _names(worktrees: list[Worktree]) -> list[str]:
    """Each one's branch, else its folder's name, else its whole path."""
    names = [w.branch.removeprefix("refs/heads/") or w.root.name for w in worktrees]
    uses = Counter(names)
    return [n if uses[n] == 1 else str(w.root) for n, w in zip(names, worktrees, strict=True)]
