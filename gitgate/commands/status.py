"""`status`: where this candidate, or every worktree's, stands. Nothing is recorded."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.collisions import Collision, Collisions, Patch
from gitgate.candidate.landed import find_landed
from gitgate.candidate.resolve import Request, Situation, resolve
from gitgate.candidate.target import Target, find_target, policy_on
from gitgate.claims.policy import Policy
from gitgate.commands.check import report_on
from gitgate.commands.proposals import needs_a_pull_request, push_commands
from gitgate.commands.report import Report
from gitgate.drift.findings import Finding
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git import history, workspace
from gitgate.git.objects import changed_paths
from gitgate.git.repo import Repo
from gitgate.git.workspace import Worktree
from gitgate.progress import counted
from gitgate.shapes import Uncompared


@dataclass(frozen=True)
class Sighting:
    """The target, and why it is only the last known one, if it is."""

    target: Target
    unreachable: str = ""


@dataclass(frozen=True)
class WorkStatus:
    seen: Sighting
    report: Report
    branch: str  # its full name; "" on a detached head
    commits: int  # of the patch
    uncommitted: list[str]
    push: list[str] | None = None  # the commands that propose it, unless it can land directly


@dataclass(frozen=True)
class Row:
    name: str  # unique among the rows
    worktree: Worktree
    status: WorkStatus | GateError


@dataclass(frozen=True)
class Overview:
    seen: Sighting
    rows: list[Row]
    collisions: list[Collision]
    uncompared: list[Uncompared]


def status(repo: Repo, named: str | None) -> WorkStatus:
    own = _work_status(repo, _sight(repo, named))
    situation = own.report.situation
    return replace(own, push=push_commands(situation)) if needs_a_pull_request(situation) else own


def _sight(repo: Repo, named: str | None) -> Sighting:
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


def _work_status(repo: Repo, seen: Sighting, trees: Snapshots | None = None) -> WorkStatus:
    branch, target = workspace.current_branch(repo), seen.target
    if not repo.find_commit("HEAD"):
        raise UsageError("the branch has no commits yet", "make one with git commit")
    situation = resolve(repo, Request(target=target))
    work = situation.candidate.work
    commits = history.count(repo, target.sha, work.head)
    uncommitted = changed_paths(repo, work.head, work.tree)
    report = report_on(situation, trees, looks_outside=False)
    return WorkStatus(seen, report, branch, commits, uncommitted)


def status_of_all(repo: Repo, target_name: str | None) -> Overview:
    seen, trees, worktrees = _sight(repo, target_name), Snapshots(repo), workspace.worktrees(repo)
    named = list(zip(_names(worktrees), worktrees, strict=True))
    rows = [_row(name, tree, seen, trees) for name, tree in counted(named, "judging worktrees")]
    patches = [
        Patch(row.name, row.status.report.situation)
        for row in rows
        if isinstance(row.status, WorkStatus) and not row.status.report.is_empty
    ]
    found, uncompared = [], []
    if patches[1:]:
        collisions = Collisions(trees, seen.target.sha, _policy(repo, seen.target))
        for one, other in counted(list(combinations(patches, 2)), "comparing pairs", quiet=0):
            try:
                found.append(collisions.between(one, other))
            except GateError as error:
                uncompared.append(Uncompared([one.name, other.name], error.message))
    worst_first = sorted(filter(None, found), key=lambda c: c.level != "replan")
    return Overview(seen, rows, worst_first, uncompared)


def clashes_with_siblings(situation: Situation) -> Iterator[tuple[str, Finding]]:
    """The `replan` findings between this work and each other worktree's, with that one's name."""
    repo, target, worktrees = situation.repo, situation.target, workspace.worktrees(situation.repo)
    collisions = Collisions(situation.trees, target.sha, situation.policy, with_cones=False)
    for name, worktree in zip(_names(worktrees), worktrees, strict=True):
        if worktree.root == repo.root:
            continue
        with suppress(GateError, OSError):  # `status --all` says what is wrong with it.
            other = resolve(
                workspace.open_worktree(repo, worktree), Request(target=target, action="commit")
            )
            if other.has_work and not ((landed := find_landed(other)) and landed.is_whole):
                found = collisions.between(Patch("this work", situation), Patch(name, other))
                yield from ((name, clash.finding) for clash in (found.clashes if found else ()))


def _policy(repo: Repo, target: Target) -> Policy:
    """The target's own: it is the one that binds both patches of a pair."""
    try:
        return policy_on(repo, target)
    except UsageError:  # The rows say so.
        return Policy()


def _row(name: str, worktree: Worktree, seen: Sighting, trees: Snapshots) -> Row:
    try:
        repo = workspace.open_worktree(trees.repo, worktree)
        return Row(name, worktree, _work_status(repo, seen, trees))
    except GateError as error:
        return Row(name, worktree, error)
    except OSError as error:
        return Row(name, worktree, UnknownStateError(str(error), "check the folder's permissions"))


def _names(worktrees: list[Worktree]) -> list[str]:
    """Each one's branch, else its folder's name, else its whole path."""
    names = [w.branch.removeprefix("refs/heads/") or w.root.name for w in worktrees]
    uses = Counter(names)
    return [n if uses[n] == 1 else str(w.root) for n, w in zip(names, worktrees, strict=True)]
