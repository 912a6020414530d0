"""An import matters to all importers if it brings or drops effects, or closes a cycle."""

from functools import cache

from gitgate.cache.records import Summary
from gitgate.cache.snapshot import Snapshot
from gitgate.closure import closure
from gitgate.graph.changes import Change, Delta
from gitgate.graph.graph import Edge, Graph
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import IMPORT_CYCLE, LOADED, NAMED, ON_IMPORT, Node


def import_changes(
    graph: Graph, feeders: list[Node], delta: Delta
) -> tuple[list[Change], list[Edge]]:
    """What follows from changed imports, and the edges of the cycles that they close.

    `feeders` run on import and write some state.
    """
    changed, changes, cycles = set(delta.paths), list[Change](), list[Edge]()
    feeding = {load.path for load in feeders}

    def summary(tree: Snapshot, path: str) -> Summary:
        return (tree if path in changed else graph.tree).index().summary(path)

    def loaded(tree: Snapshot, path: str) -> set[str]:
        return set(closure([path], lambda file: summary(tree, file).runs))

    @cache
    def imported(tree: Snapshot, path: str) -> set[str]:
        return set(closure([path], lambda file: summary(tree, file).imports))

    def in_cycle(tree: Snapshot, one: str, other: str) -> bool:
        return other in imported(tree, one) and one in imported(tree, other)

    def is_active(path: str) -> bool:
        return path in feeding or _has_effects(graph, path)

    for path in delta.paths:
        if path not in delta.old.files or path not in delta.new.files:
            continue
        before, after = (summary(tree, path).imports for tree in (delta.old, delta.new))
        if before == after:
            continue
        then, now = loaded(delta.old, path), loaded(delta.new, path)
        changes += (Change(Node(file, LOADED), is_passive=True) for file in then - now)
        orders = [
            [f for f in one if f in other] for one, other in ((before, after), (after, before))
        ]
        if orders[0] != orders[1]:
            orders = [list(filter(is_active, order)) for order in orders]
        files = (then ^ now) | {old for old, new in zip(*orders, strict=True) if old != new}
        moved = [load for load in feeders if load.path in files and load.path not in changed]
        changes += (Change(load, new=graph.tree.symbol(load)) for load in moved)
        if moved or any(_has_effects(graph, file) for file in files):
            changes.append(Change(Node(path, ON_IMPORT)))
        if any(
            in_cycle(delta.new, path, other) and not in_cycle(delta.old, path, other)
            for other in set(after) - set(before)
        ):
            changes.append(Change(cycle := Node(path, IMPORT_CYCLE)))
            cycles += ((cycle, Node(file, IMPORT_CYCLE)) for file in imported(delta.new, path))
    return changes, cycles


def _has_effects(graph: Graph, path: str) -> bool:
    symbols = (graph.tree.symbol(used.less(NAMED)) for used in graph.uses(Node(path, ON_IMPORT)))
    return any(s and s.kind != Kind.IMPORT and s.refs for s in symbols)
