"""How much of a branch the target has taken by a squash or a rebase, which leave no link to it."""

from dataclasses import dataclass

from gitgate.candidate.resolve import Situation
from gitgate.git import diffs, history
from gitgate.git.merge import Merge, merge, merge_trees
from gitgate.git.objects import changed_paths

_NEWEST = 50  # of the branch's commits, that are tried as the last one to have landed


@dataclass(frozen=True)
class Landed:
    up_to: str  # the last of the branch's commits that the target has
    commit: str  # of the target, which completed that; "" if no single one did
    is_whole: bool  # Nothing is left to land.
    is_only_conflict: bool = False  # The rest merges cleanly once those commits are dropped.


def find_landed(situation: Situation) -> Landed | None:
    repo, work, merged = situation.repo, situation.candidate.work, situation.merge
    if not situation.has_work or work.merge_base == situation.target.sha:
        return None
    target = repo.tree(situation.target.sha)
    up_to, commit = _last_landed(situation)
    if situation.adds_nothing:
        return Landed(work.head, commit, is_whole=True)
    if not up_to:
        return None
    if repo.tree(up_to) == work.tree:
        return Landed(work.head, commit, is_whole=True)
    applies = not merge_trees(repo, repo.tree(up_to), work.tree, target).conflicts
    return Landed(up_to, commit, False, is_only_conflict=applies and bool(merged.conflicts))


def _last_landed(situation: Situation) -> tuple[str, str]:
    """The newest commit of the branch that adds nothing to one of the target's, and that one."""
    repo, work, target = situation.repo, situation.candidate.work, situation.target.sha
    start = work.merge_base
    theirs = set(changed_paths(repo, start, target))
    if theirs.isdisjoint(changed_paths(repo, start, work.head)):
        return "", ""
    for own in history.commits(repo, "--first-parent", f"-{_NEWEST}", f"{start}..{work.head}"):
        paths = changed_paths(repo, start, own.sha)
        if not (paths and theirs.issuperset(paths)):
            continue
        missing = set(diffs.changed_lines(repo, start, own.sha))
        for commit, lines in reversed(diffs.lines_by_commit(repo, start, target, paths).items()):
            if not (missing := missing - lines):
                if merge(repo, own.sha, commit) == Merge(repo.tree(commit)):
                    return ("", "") if _is_undone(situation, own.sha, commit) else (own.sha, commit)
                break
    return "", ""


def _is_undone(situation: Situation, own: str, commit: str) -> bool:
    """Whether the target has since taken back some of what landed, which makes that new work."""
    repo, target = situation.repo, situation.target.sha
    if not (again := merge(repo, own, target)).conflicts:
        return again.tree != repo.tree(target)
    paths = set(changed_paths(repo, situation.candidate.work.merge_base, own))
    paths.intersection_update(changed_paths(repo, f"{commit}^", commit))
    later = diffs.lines_by_commit(repo, commit, target, sorted(paths))
    return any(not paths.issubset(changed_paths(repo, f"{commit}^", one)) for one in later)
