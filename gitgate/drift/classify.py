"""From four trees to findings and the tests that can observe both sides."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from gitgate.cache.snapshot import Snapshot
from gitgate.drift import exclusive, migrations, semantic_conflicts
from gitgate.drift.findings import Finding, Sides, ranked
from gitgate.drift.impact import impacts
from gitgate.drift.keys import keys_added_twice
from gitgate.drift.versions import raised_alike
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.cones import observers_of
from gitgate.graph.graph import Graph
from gitgate.graph.selection import Selection


@dataclass(frozen=True)
class Rules:
    """What the policy adds to the verdict."""

    exclusive: Mapping[str, Callable[[str], bool]]
    verifier_files: Collection[str]
    installs_frozen: Callable[[str], bool]  # of a lockfile


def classify(
    sides: Sides,
    rules: Rules,
    conflicts: tuple[str, ...],
    with_markers: Snapshot,
    hidden: Sequence[Delta] = (),
    lists_tests: bool = True,
) -> tuple[tuple[Finding, ...], Selection]:
    """The findings, and the tests that observe both sides, unless only the findings are wanted.

    `with_markers` is the merged tree as git left it, with any conflicts in its files.
    `hidden` is more drift, which the difference from the head to the merged tree lacks.
    """
    findings = [*replans(sides, rules, conflicts, with_markers)]
    if not sides.patch.paths or not (sides.drift.paths or hidden):
        return ranked(findings), Selection()
    graph, (patch, drift, *hidden) = graph_of((sides.patch, sides.drift, *hidden), sides.base)
    drift = drift.including(change for delta in hidden for change in delta.changes.values())
    cones = observers_of(graph, [patch, drift], every_importer=True, lists_tests=lists_tests)
    clashing = {finding.chain for finding in findings}
    found = impacts(Sides(sides.base, patch, drift), cones)
    findings += (f for f in found if f.chain[1:] or f.chain not in clashing)
    selection = cones.selection() if lists_tests else Selection()
    if (policy := list(_policy(drift, rules))) and not is_inert(graph, patch):
        findings += policy
        selection = Selection(selection.tests, everything=True)
    return ranked(findings), selection


def replans(
    sides: Sides, rules: Rules, conflicts: tuple[str, ...], with_markers: Snapshot
) -> tuple[Finding, ...]:
    unmerged = (semantic_conflicts.conflict(path, with_markers, sides) for path in conflicts)
    return ranked([*unmerged, *clashes_of(sides, rules, conflicts)])


def clashes_of(sides: Sides, rules: Rules, conflicts: tuple[str, ...]) -> Iterator[Finding]:
    """The `replan` findings besides conflicts. They need no graph, and so cost little."""
    yield from exclusive.exclusive_groups(sides, rules.exclusive)
    if sides.patch.changes and sides.drift.changes:
        yield from faults(sides, conflicts)
        found = chain(
            semantic_conflicts.shared_symbols(sides),
            semantic_conflicts.constants(sides),
            keys_added_twice(sides),
            raised_alike(sides),
            exclusive.lockfiles(sides, rules.installs_frozen),
        )
        yield from (finding for finding in found if finding.path not in conflicts)


def faults(sides: Sides, conflicts: tuple[str, ...]) -> Iterator[Finding]:
    """What is broken in the merged tree, and in neither the head nor the target."""
    yield from semantic_conflicts.broken_references(sides, conflicts)
    yield from migrations.two_heads(sides)
    yield from migrations.same_number(sides)


def is_inert(graph: Graph, delta: Delta) -> bool:
    """Whether nothing in the repository can observe any of the changes."""
    return (
        all(change.is_passive for change in delta.changes.values())
        and not observers_of(graph, [delta]).observing
    )


def _policy(drift: Delta, rules: Rules) -> Iterator[Finding]:
    for change in drift.changes.values():
        if change.kind == "policy" or (
            change.path in rules.verifier_files and not change.is_passive
        ):
            what = (
                "the policy" if change.kind == "policy" else f"{change.path}, which a verifier runs"
            )
            yield Finding(
                "policy", f"the target changed {what}", change.path, 1, change.node, (change.path,)
            )
            return
