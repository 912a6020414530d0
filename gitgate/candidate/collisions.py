"""What two patches in flight will mean to each other once either has landed.

Both are first put on one commit, so that neither has drift which the other lacks. One then plays
the patch and the other the drift, in the same classification that `check` makes.
"""

import re
from dataclasses import dataclass, replace
from functools import cache, partial

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.candidate.judge import rules_of, sides_of
from gitgate.candidate.resolve import Situation
from gitgate.claims.policy import Policy
from gitgate.drift.classify import classify, replans
from gitgate.drift.findings import Finding, Sides, shown_chain, verdict
from gitgate.git import diffs, history
from gitgate.git.merge import Merge, merge_trees, transplant
from gitgate.graph.changes import compare
from gitgate.languages.roles import POLICY_FILE


@dataclass(frozen=True)
class Patch:
    name: str
    situation: Situation


@dataclass(frozen=True)
class Clash:
    finding: Finding
    symbols: tuple[str, ...]  # each a path or `path::name`


@dataclass(frozen=True)
class Collision:
    patches: tuple[Patch, Patch]
    clashes: tuple[Clash, ...]

    @property
    def level(self) -> str:
        return verdict((clash.finding for clash in self.clashes), target_moved=True)

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(clash.finding.kind for clash in self._decisive))

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(name for clash in self._decisive for name in clash.symbols))

    @property
    def _decisive(self) -> list[Clash]:
        """Those that set the level."""
        level = self.level
        return [clash for clash in self.clashes if clash.finding.level == level]


class Collisions:
    """Compares patches that have one target."""

    def __init__(
        self, trees: Snapshots, target: str, policy: Policy, *, with_cones: bool = True
    ) -> None:
        """Without cones, it finds only conflicts and other `replan` findings, far sooner."""
        self._with_cones = with_cones
        self._trees, self._repo, self._target = trees, trees.repo, target
        self._rules = rules_of(policy)
        # Each patch is in many pairs.
        self._tree = cache(self._repo.tree)
        self._moved = cache(self._move)
        self._authored = cache(self._commits_by_identity)

    def _commits_by_identity(self, old: str, new: str) -> dict[str, str]:
        commits = history.written(self._repo, "--no-merges", f"{old}..{new}")
        return {commit.identity: commit.sha for commit in commits}

    def between(self, one: Patch, other: Patch) -> Collision | None:
        base, ours, theirs = map(self._trees.__getitem__, self._aligned(one, other))
        if base in (ours, theirs) or ours is theirs:
            return None
        if {POLICY_FILE, *self._rules.verifier_files}.intersection(ours.differing(base)):
            # Only the drift raises a `policy` finding.
            clashes = self._clashes(base, theirs, ours, (other.name, one.name))
        else:
            clashes = self._clashes(base, ours, theirs, (one.name, other.name))
        return Collision((one, other), clashes) if clashes else None

    def _aligned(self, one: Patch, other: Patch) -> list[str]:
        """The trees of what the two share and of each, all on one commit of the target."""
        works = [patch.situation.candidate.work for patch in (one, other)]
        changes = [(work.merge_base, work.tree) for work in works]
        shared = self._shared(one, other)
        # The target will do, unless one conflicts with it: then either's merge base may.
        for footing in (self._target, *(work.merge_base for work in works)):
            moved = [self._moved(*change, footing) for change in (shared, *changes)]
            if not any(merge.conflicts for merge in moved):
                return [merge.tree for merge in moved]
        onto = self._tree(self._target)
        return [
            transplant(self._repo, self._tree(old), new, onto) for old, new in (shared, *changes)
        ]

    def _move(self, old: str, new: str, footing: str) -> Merge:
        """The change from the commit `old` to the tree `new`, made on `footing` instead."""
        if old == footing:
            return Merge(new)
        if self._tree(old) == new:
            return Merge(self._tree(footing))
        return merge_trees(self._repo, self._tree(old), new, self._tree(footing))

    def _shared(self, one: Patch, other: Patch) -> tuple[str, str]:
        """The change that stacked branches have in common, also after one has been rebased."""
        repo, first, second = self._repo, one.situation.candidate, other.situation.candidate
        ours, theirs = (self._authored(c.work.merge_base, c.work.head) for c in (first, second))
        if ours.keys().isdisjoint(theirs):
            return self._target, self._tree(self._target)
        last = repo.merge_base(first.commit, second.commit) or self._target
        pending = (self._authored(last, c.work.head) for c in (first, second))
        own = {*ours.values(), *theirs.values()}
        rest = [[sha for sha in commits.values() if sha in own] for commits in pending]
        for copies in zip(*rest, strict=False):
            lines = [diffs.changed_lines(repo, f"{sha}^", sha) for sha in copies]
            if lines[0] != lines[1]:
                break
            last = copies[0]
        return repo.merge_base(last, self._target) or last, self._tree(last)

    def _clashes(
        self, base: Snapshot, ours: Snapshot, theirs: Snapshot, names: tuple[str, str]
    ) -> tuple[Clash, ...]:
        merge = merge_trees(self._repo, base.tree, ours.tree, theirs.tree)
        # A pair's merge is of use to no other pair, so it is not kept in memory.
        snapshot = cache(partial(Snapshot, self._trees))
        sides = sides_of(self._repo, (base, ours, theirs), merge, snapshot)
        given = sides, self._rules, merge.conflicts, snapshot(merge.tree)
        findings = classify(*given, lists_tests=False)[0] if self._with_cones else replans(*given)
        return tuple(Clash(_named(f, *names), _symbols(f, sides)) for f in findings)


def _named(finding: Finding, patch: str, drift: str) -> Finding:
    """A finding speaks of a patch and its target. Here, each side has a name."""
    names = {"this patch": patch, "the target": drift}
    message = re.sub("|".join(names), lambda match: names[match[0]], finding.message)
    return replace(finding, message=message)


def _symbols(finding: Finding, sides: Sides) -> tuple[str, ...]:
    """Where the two meet."""
    if finding.kind == "conflict":
        ours, theirs = (compare(sides.base, tree).changes for tree in (sides.head, sides.target))
        both = [
            node
            for node, change in ours.items()
            if change.path == finding.path and node in theirs and (change.old or change.new)
        ]
        return shown_chain(both, [sides.head, sides.base]) or (finding.path,)
    ends = (*finding.chain[:1], *finding.chain[-1:])
    return tuple(dict.fromkeys(ends)) or (finding.path,)
