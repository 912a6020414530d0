"""Findings that the author has dealt with, by editing their subject after taking the drift."""

from dataclasses import replace

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.resolve import Situation
from gitgate.drift.findings import Acknowledgement, Finding
from gitgate.git import history
from gitgate.git.merge import transplant
from gitgate.languages.core.interface import Node

_REASON = "resolved or edited after taking the target's change"
_KINDS = ("same-symbol", "constant", "exclusive")


def with_edits(situation: Situation, trees: Snapshots, finding: Finding) -> Finding:
    """Resolving a conflict in a symbol, or changing it from the clean merge, acknowledges it."""
    if finding.acknowledged or finding.kind not in _KINDS:
        return finding
    if finding.trail:  # Two migration heads are still two, whatever was edited.
        return finding
    if not _Subject(situation, trees, finding).was_edited():
        return finding
    head = situation.candidate.work.head
    author = situation.repo.git(*history.LOG, "-1", "--format=%an", head, "--")
    return replace(finding, acknowledged=Acknowledgement(_REASON, author, is_implied=True))


class _Subject:
    """The symbols or files that a finding is about."""

    def __init__(self, situation: Situation, trees: Snapshots, finding: Finding) -> None:
        self._repo, self._trees, self._finding = situation.repo, trees, finding
        self._situation, self._now = situation, situation.candidate.work

    def was_edited(self) -> bool:
        now, seen = self._now, self._in(self._now.merge_base)
        if seen != self._in(self._situation.target.sha):
            return False  # The patch has not taken this change yet.
        base = self._situation.candidate.base
        unaware = [w for w in base.earlier if self._in(w.merge_base) != seen]
        # Only the work as it was just before it took the change can show an edit since.
        before = [version for version in map(self._in, base.caught_up) if version != seen][-1:]
        if unaware and {self._in(w.merge_base) for w in unaware}.issuperset(before):
            merges = (self._merges(w.merge_base, w.tree, now.merge_base) for w in unaware)
            return all(outcomes != {self._in(now.tree)} for outcomes in merges)
        # With only the result to go by, a conflict still shows: the patch cannot be taken back.
        commit = self._finding.commit
        is_taken = commit and self._repo.is_ancestor(commit, now.merge_base)
        if not is_taken or not history.commits(self._repo, "-1", "--min-parents=1", commit):
            return False
        return len(self._merges(now.merge_base, now.tree, f"{commit}^")) > 1

    def _merges(self, old: str, new: str, onto: str) -> set[tuple[object, ...]]:
        """What a merge makes of the subject: one outcome or, on a conflict, each side's."""
        old, new, onto = map(self._repo.tree, (old, new, onto))
        return {self._in(transplant(self._repo, old, *pair)) for pair in ((new, onto), (onto, new))}

    def _in(self, revision: str) -> tuple[object, ...]:
        tree = self._trees[self._repo.tree(revision)]
        return tuple(
            tree.files.get(step) or ((symbol := tree.symbol(Node.parse(step))) and symbol.digest)
            for step in self._finding.chain
        )
