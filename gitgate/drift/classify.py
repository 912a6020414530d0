"""From four trees to findings and the tests that can observe both sides."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from gitgate.drift import clashes
from gitgate.drift.findings import Finding, Sides, ranked
from gitgate.drift.meetings import meetings
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones, Selection
from gitgate.graph.graph import Graph
from gitgate.graph.snapshot import Snapshot


@dataclass(frozen=True)
class Rules:
    """What the policy adds to the verdict."""

    exclusive: Mapping[str, Callable[[str], bool]]
    verifier_files: Collection[str]


def classify(
    sides: Sides, rules: Rules, conflicts: tuple[str, ...], marked: Snapshot
) -> tuple[tuple[Finding, ...], Selection]:
    findings = [clashes.conflict(path, marked, sides) for path in conflicts]
    findings += clashes.exclusive_groups(sides, rules.exclusive)
    if not sides.patch.changes or not sides.drift.changes:
        return ranked(findings), Selection()
    graph = graph_of([sides.patch, sides.drift], [sides.base])
    findings += clashes.broken_references(sides, conflicts)  # while the linkers are at hand
    cones = Cones(graph, [sides.patch, sides.drift], every_importer=True)
    selection = cones.selection
    judged = (*clashes.shared_symbols(sides), *clashes.constants(sides), *clashes.lockfiles(sides))
    findings += (finding for finding in judged if finding.path not in conflicts)
    findings += clashes.migrations(sides)
    findings += meetings(sides, cones)
    if (policy := list(_policy(sides.drift, rules))) and not is_inert(graph, sides.patch):
        findings += policy
        selection = Selection(selection.tests, everything=True)
    return ranked(findings), selection


def is_inert(graph: Graph, delta: Delta) -> bool:
    """Whether nothing in the repository can observe any of the changes."""
    return (
        all(change.is_passive for change in delta.changes.values())
        and not Cones(graph, [delta]).observers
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
