"""Judges a patch that has caught up, since it may rely on what it adopted on the way.

The cones are solved once, for the drift of all stages. Only the clashes are looked for again, with
the patch put on the few commits from which they may look different.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, islice, pairwise

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.candidate.resolve import Situation
from gitgate.drift.classify import Rules, clashes_of, classify, faults
from gitgate.drift.findings import Finding, Sides
from gitgate.drift.stages import hidden_drift, is_near, may_have_caused, telling_stages
from gitgate.git import diffs
from gitgate.git.merge import transplant
from gitgate.graph.changes import Delta, compare
from gitgate.graph.selection import Selection

_MOST_TRIES = 8  # commits on which the patch is put, in search of one where a fault is absent
_MOST_STEPS, _MOST_NEAR = 1000, 30  # commits searched for those: by file name, and by symbol


class Rebased:
    """`sides` has the patch on its base."""

    def __init__(self, situation: Situation, trees: Snapshots, sides: Sides, rules: Rules) -> None:
        self._repo, self._trees, self._sides, self._rules = situation.repo, trees, sides, rules
        self._base, self._work = situation.candidate.base, situation.candidate.work
        self._merge = situation.merge
        self._points = [*self._base.caught_up, self._work.merge_base]
        self._found: dict[tuple[object, ...], Finding] = {}
        self._tried = {self._base.sha}
        self._compare = cache(lambda *ends: compare(*(trees[self._repo.tree(c)] for c in ends)))

    def classify(self, lists_tests: bool) -> tuple[list[Finding], Selection]:
        sides, conflicts = self._sides, self._merge.conflicts
        starts = [sides.base, *map(self._ground, self._points)]
        stages = [compare(*pair) for pair in pairwise(starts)]
        stages.append(compare(self._trees[self._work.tree], sides.merged))
        hidden = hidden_drift(sides, stages)
        with_markers = self._trees[self._merge.tree]
        findings, selection = classify(
            sides, self._rules, conflicts, with_markers, hidden, lists_tests
        )
        # Of the findings about one subject the oldest stays, so that its acknowledgement holds.
        known = {finding.subject for finding in findings}
        self._found = {finding.subject: finding for finding in findings}
        for index in telling_stages(sides, stages):
            self._try(self._points[index - 1], every_clash=True)
        self._explain_faults(stages)
        since = {
            changed: start.tree
            for start, stage in zip(starts, stages, strict=True)
            for changed in stage.changes.keys() - sides.drift.changes.keys()
        }
        return [
            *(replace(finding, since=since.get(finding.cause, "")) for finding in findings),
            *(finding for subject, finding in self._found.items() if subject not in known),
        ], selection

    def _explain_faults(self, stages: list[Delta]) -> None:
        """What only the merged tree has broken is the drift's doing if the patch ever worked.

        That holds for any commit since the base, so a catch-up that nobody noted hides no fault.
        """
        sides = self._sides
        paths = sorted({path for stage in (sides.drift, *stages) for path in stage.paths})
        blind = replace(sides, drift=replace(sides.drift, old=sides.target, paths=paths))
        noted = list(zip(self._points, stages[1:], strict=True))[::-1]
        limit = len(self._tried) + _MOST_TRIES
        for fault in faults(blind, self._merge.conflicts):
            if fault.subject in self._found:
                continue
            for commit, stage in chain(noted, self._steps_near(fault)):
                if commit in self._tried or not may_have_caused(stage, fault):
                    continue
                if len(self._tried) < limit:
                    self._try(commit, every_clash=False)
                else:  # It may have worked there, so it is not excused.
                    self._found[fault.subject] = replace(fault, since=stage.old.tree)
                if fault.subject in self._found:
                    break

    def _steps_near(self, fault: Finding) -> Iterator[tuple[str, Delta]]:
        """The target's last commits near a fault, newest first: each one's parent and changes."""
        near = (s for s in reversed(self._steps) if any(is_near(p, fault) for p in s.files))
        for step in islice(near, _MOST_NEAR):
            parent = self._repo.commit(f"{step.sha}^")
            yield parent, self._compare(parent, step.sha)

    @cached_property
    def _steps(self) -> list[diffs.Step]:
        span = f"{self._base.sha}..{self._work.merge_base}"
        return diffs.steps(self._repo, f"-{_MOST_STEPS}", span)

    def _try(self, commit: str, *, every_clash: bool) -> None:
        """Looks for clashes, or only for faults, with the patch put on that commit."""
        self._tried.add(commit)
        ground, work, conflicts = self._ground(commit), self._work, self._merge.conflicts
        head = work.tree
        if commit != work.merge_base:
            head = transplant(self._repo, self._repo.tree(work.merge_base), head, ground.tree)
        sides = Sides(ground, self._sides.patch, compare(self._trees[head], self._sides.merged))
        found = (
            clashes_of(sides, self._rules, conflicts) if every_clash else faults(sides, conflicts)
        )
        self._found = {f.subject: replace(f, since=ground.tree) for f in found} | self._found

    def _ground(self, commit: str) -> Snapshot:
        """A commit's tree, with any lower branch that the work was planned on."""
        repo, base, tree = self._repo, self._base, self._repo.tree(commit)
        if base.ground and commit != self._work.merge_base:
            tree = transplant(repo, repo.tree(base.sha), tree, base.ground)
        return self._trees[tree]
