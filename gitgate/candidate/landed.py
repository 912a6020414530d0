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
    if merged == Merge(target):
        return Landed(work.head, commit, is_whole=True)
    if not up_to:
        return None
    if repo.tree(up_to) == work.tree:
        # A clean merge would bring back what the target has undone since, and that is new work.
        return Landed(work.head, commit, is_whole=True) if merged.conflicts else None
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
                    return own.sha, commit
                break
    return "", ""
