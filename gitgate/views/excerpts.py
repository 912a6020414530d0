"""What the patch and the target each did, line by line, at the places that a finding names."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import pygit2

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.resolve import Situation
from gitgate.commands.redaction import untracked_in
from gitgate.drift.findings import Finding, label
from gitgate.git import history
from gitgate.graph.changes import compare
from gitgate.trees import Entry, is_under

_LARGEST_FILE = 1 << 20
_MOST_BYTES = 16 << 20  # compared on one side
_MOST_PLACES = 50  # of one finding
_FEW_FILES = 5
_OF_BOTH_SIDES = ("dangling-reference", "signature", "dependency", "dependent", "shared-observer")


class Spot(NamedTuple):
    path: str
    name: str = ""  # of a symbol; none for the whole file


class Row(NamedTuple):
    """A line of a diff. Where one version lacks it, that number is of the line before."""

    sign: str
    old: int
    new: int
    text: str


@dataclass(frozen=True)
class Excerpt:
    spot: Spot
    rows: Sequence[Row]
    remark: str = ""  # what the rows cannot say


class Side:
    """The change from one tree to another."""

    def __init__(
        self, trees: Snapshots, old: str, new: str, untracked: Collection[str] = ()
    ) -> None:
        self._repo, self._untracked = trees.repo, untracked
        self.old, self.new = trees[self._repo.tree(old)], trees[self._repo.tree(new)]
        self.paths = dict.fromkeys(self.new.differing(self.old))
        self._bytes_left = _MOST_BYTES
        self.at, self.by_label = cache(self._at), cache(self._by_label)

    def _by_label(self) -> dict[str, list[Spot]]:
        """The changes, under the names that a finding's message gives them."""
        found: dict[str, list[Spot]] = {}
        for node, change in compare(self.old, self.new).changes.items():
            if not change.is_passive or label(node) == change.path:
                spot = Spot(node.path, node.name) if change.old or change.new else Spot(change.path)
                found.setdefault(label(node), []).append(spot)
        return found

    def _at(self, spot: Spot) -> Excerpt | None:
        """What this side changed at a spot; None if nothing."""
        if spot.path not in self.paths:
            return None
        if not spot.name:
            return self._file(spot.path)
        whole = self.at(Spot(spot.path))
        if not whole or not whole.rows:
            return whole
        inside: set[int] = set()
        for tree, foreign, number in (
            (self.old, "+", attrgetter("old")),
            (self.new, "-", attrgetter("new")),
        ):
            if symbol := tree.symbols(spot.path).get(spot.name):
                start = bisect_left(whole.rows, symbol.line, key=number)
                end = bisect_right(whole.rows, symbol.end, key=number)
                inside.update(i for i in range(start, end) if whole.rows[i].sign != foreign)
        rows = [whole.rows[index] for index in sorted(inside)]
        return Excerpt(spot, rows) if any(row.sign != " " for row in rows) else None

    def _file(self, path: str) -> Excerpt:
        spot, before, after = Spot(path), self.old.files.get(path), self.new.files.get(path)
        what = "changed" if before and after else "removed" if before else "added"
        if path in self._untracked:
            return Excerpt(spot, (), "untracked file; its content is left out")
        if any(entry and entry.is_submodule for entry in (before, after)):
            commits = " to ".join(entry.oid[:7] for entry in (before, after) if entry)
            return Excerpt(spot, (), f"submodule {what}: {commits}")
        if self._bytes_left <= 0:
            return Excerpt(spot, (), f"file {what}; left out, as too much has been compared")
        old, new = self._content(before), self._content(after)
        if old is None or new is None:
            return Excerpt(spot, (), f"file {what}; left out, as it is over 1 MiB")
        self._bytes_left -= len(old) + len(new)
        if b"\0" in old or b"\0" in new:
            return Excerpt(spot, (), f"binary file {what}: {len(old):,} to {len(new):,} bytes")
        remark = "" if before and after else f"file {what}"
        if before and after and before.mode != after.mode:
            remark = f"mode {before.mode} to {after.mode}"
        return Excerpt(spot, list(_rows(old, new)), remark)

    def _content(self, entry: Entry | None) -> bytes | None:
        if not entry:
            return b""
        found = self._repo.read(entry.oid, _LARGEST_FILE)
        return found.content if found else None


def _rows(before: bytes, after: bytes) -> Iterator[Row]:
    patch = pygit2.Patch.create_from(before, after, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    for hunk in patch.hunks:
        old, new = max(hunk.old_start - 1, 0), max(hunk.new_start - 1, 0)
        for line in hunk.lines:
            if (sign := line.origin) in " +-":
                old, new = old + (sign != "+"), new + (sign != "-")
                text = line.raw_content.decode(errors="backslashreplace")
                yield Row(sign, old, new, text.rstrip("\r\n"))


@dataclass(frozen=True)
class Compared:
    finding: Finding
    patch: list[Excerpt]
    drift: list[Excerpt]


class Comparison:
    def __init__(self, situation: Situation) -> None:
        trees = situation.trees
        self._trees, self._merged = trees, trees[situation.merge.tree]
        base, work = situation.candidate.base, situation.candidate.work
        target = situation.target.sha
        self.patch = Side(trees, work.merge_base, work.tree, untracked_in(situation))
        self.drift = Side(trees, target if base.sha == target else base.ground or base.sha, target)
        self._since = cache(lambda tree: Side(trees, tree, target))

    def of(self, finding: Finding) -> Compared:
        if finding.kind == "conflict" and (clash := self._clash(finding)):
            return clash
        spots = self._spots(finding)
        ours = _excerpts(self.patch, spots, finding)
        return Compared(finding, ours, _excerpts(self._drift_of(finding), spots, finding))

    def _drift_of(self, finding: Finding) -> Side:
        """The target's side of a finding. What a silent revert undoes may lie before the base."""
        repo, commit = self._trees.repo, finding.commit
        if finding.kind == "silent-revert" and history.commits(
            repo, "--no-walk", "--min-parents=1", commit
        ):
            return Side(self._trees, f"{commit}^", commit)
        return self._since(finding.since) if finding.since else self.drift

    def _spots(self, finding: Finding) -> list[Spot]:
        spots = [self._spot(step) for step in finding.chain]
        if finding.kind == "dangling-reference" and (new := finding.new):  # its likely successor
            symbols = self._merged.symbols(new.path).values()
            spots += [Spot(new.path, symbol.name) for symbol in symbols if symbol.line == new.line]
        named = {spot.path for spot in spots}
        return spots + [Spot(p) for p in (finding.path, finding.cause.path) if p not in named]

    def _spot(self, step: str) -> Spot:
        is_file = "::" not in step or step in self.patch.paths or step in self.drift.paths
        return Spot(step) if is_file else Spot(*step.rsplit("::", 1))

    def _clash(self, finding: Finding) -> Compared | None:
        """The lines of each side that lie near the other's, if both began with one version."""
        path = finding.path
        ours, theirs = self.patch.at(Spot(path)), self.drift.at(Spot(path))
        if not (ours and theirs):
            return None
        if self.patch.old.files.get(path) != self.drift.old.files.get(path):
            return Compared(finding, [ours], [theirs])
        return Compared(finding, [_near(ours, theirs)], [_near(theirs, ours)])


def _near(own: Excerpt, other: Excerpt) -> Excerpt:
    shared = {row.old for row in other.rows}
    rows = [row for row in own.rows if row.old in shared]
    return Excerpt(own.spot, rows, own.remark) if any(row.sign != " " for row in rows) else own


def _excerpts(side: Side, spots: list[Spot], finding: Finding) -> list[Excerpt]:
    for guess in _guesses(side, spots, finding):
        found = {e.spot: e for e in map(side.at, guess[:_MOST_PLACES]) if e}
        if found:
            return [e for spot, e in found.items() if not (spot.name and Spot(spot.path) in found)]
    if finding.kind not in _OF_BOTH_SIDES or len(side.paths) > _FEW_FILES:
        return []
    # It acted from afar, as by the order of imports, and all that it did is little enough to show.
    files = filter(None, map(side.at, map(Spot, side.paths)))
    return [replace(e, remark=f"{e.remark} (not named by the finding)".lstrip()) for e in files]


def _guesses(side: Side, spots: list[Spot], finding: Finding) -> Iterator[list[Spot]]:
    """Where a side's part in a finding lies, from the surest place to the widest."""
    yield spots
    # A third symbol's chain leads only to the target's change; the message names the patch's.
    named = finding.message.partition(" depends on ")[2].partition(", which this patch ")[0]
    yield side.by_label().get(named) or side.by_label().get(named.rpartition(" in ")[0], [])
    yield [Spot(spot.path) for spot in spots]
    names = [*(spot.name for spot in spots), label(finding.cause)]
    yield [spot for name in names for spot in side.by_label().get(name, [])]  # in another file
    folder = finding.cause.path  # a package, in Go
    yield [Spot(path) for path in side.paths if folder and is_under(path, folder)]
