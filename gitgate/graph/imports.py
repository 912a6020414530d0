"""An import matters to all importers if it brings or drops effects, or closes a cycle."""

from gitgate.cache.records import Summary
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.changes import Change, Delta
from gitgate.graph.graph import Graph
from gitgate.graph.relations import closure
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import IMPORT_CYCLE, LOADED, ON_IMPORT, node, shallow


def add_import_changes(graph: Graph, delta: Delta) -> None:
    changed = set(delta.paths)

    def summary(tree: Snapshot, path: str) -> Summary:
        return (tree if path in changed else graph.main).index.summary(path)

    def loaded(tree: Snapshot, path: str) -> set[str]:
        return closure([path], lambda file: summary(tree, file).runs)

    def imported(tree: Snapshot, path: str) -> set[str]:
        return closure([path], lambda file: summary(tree, file).imports)

    def in_cycle(tree: Snapshot, one: str, other: str) -> bool:
        return other in imported(tree, one) and one in imported(tree, other)

    def is_active(path: str) -> bool:
        return bool(graph.startup.feeders_in({path})) or _has_effects(graph, path)

    for path in delta.paths:
        if path not in delta.old.files or path not in delta.new.files:
            continue
        before, after = (summary(tree, path).imports for tree in (delta.old, delta.new))
        if before == after:
            continue
        then, now = loaded(delta.old, path), loaded(delta.new, path)
        for dropped in (node(file, LOADED) for file in then - now):
            delta.changes.setdefault(dropped, Change(dropped, is_passive=True))
        orders = [
            [f for f in one if f in other] for one, other in ((before, after), (after, before))
        ]
        if orders[0] != orders[1]:
            orders = [list(filter(is_active, order)) for order in orders]
        files = (then ^ now) | {old for old, new in zip(*orders, strict=True) if old != new}
        feeders = graph.startup.feeders_in(files - changed)
        for load in feeders:
            delta.changes.setdefault(load, Change(load, new=graph.main.symbol(load)))
        closes = (
            in_cycle(delta.new, path, other) and not in_cycle(delta.old, path, other)
            for other in set(after) - set(before)
        )
        if any(closes):
            _add_cycle(graph, delta, path, imported(delta.new, path))
        if feeders or any(_has_effects(graph, file) for file in files):
            delta.changes.setdefault(node(path, ON_IMPORT), Change(node(path, ON_IMPORT)))


def _add_cycle(graph: Graph, delta: Delta, path: str, ring: set[str]) -> None:
    """It may fail on import, as any load may."""
    cycle, others = node(path, IMPORT_CYCLE), [node(file, IMPORT_CYCLE) for file in ring]
    graph.linked.add_load(cycle, cycle)
    graph.linked.add_calls(cycle, others)
    graph.add(cycle, others)
    delta.changes[cycle] = Change(cycle)


def _has_effects(graph: Graph, path: str) -> bool:
    targets = graph.uses({node(path, ON_IMPORT)})
    symbols = (graph.main.symbol(target.removesuffix(shallow(""))) for target in list(targets))
    return any(s and s.kind != Kind.IMPORT and s.refs for s in symbols)
