"""Joins what a test was seen to use with the static edges that no trace shows.

A trace settles which function bodies a test ran. It says nothing of the constants that they read,
of new overrides, or of results computed earlier, on import or into a cache.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from gitgate.graph.changes import Change, Delta
from gitgate.graph.cones import Cones
from gitgate.graph.graph import Graph
from gitgate.graph.relations import spread
from gitgate.languages.facts import Kind
from gitgate.languages.interface import IMPORTED, Node, node, shallow
from gitgate.trees import folders_above


def direct_uses(delta: Delta) -> set[str]:
    """The entries of a trace that have themselves changed: symbols, files and folders."""
    came_or_went = (p for p in delta.paths if (p in delta.old.files) != (p in delta.new.files))
    listings = {folder or "." for path in came_or_went for folder in folders_above(path)}
    # Without symbols to tell apart, a change to a file is a change to all that ran in it.
    whole = (c.path for c in delta.changes.values() if c.kind == "opaque")
    inside = {node(path, name) for path in whole for name in (IMPORTED, *delta.old.symbols(path))}
    return {*delta.changes, *delta.paths, *listings, *inside}


def exposed(graph: Graph, delta: Delta, on_import: Collection[str] | None) -> set[Node]:
    """The nodes through which a change reaches a test that did not run the changed code itself."""
    bodies = {n for n, change in delta.changes.items() if _is_only_a_body(change)}
    unseen = graph.linked.unseen
    hidden = bodies & unseen
    seeds = (delta.changes.keys() - bodies - set(map(shallow, bodies))) | hidden

    def is_seen(symbol: Node) -> bool:
        found = graph.main.symbol(symbol)
        return found is not None and found.kind == Kind.FUNCTION and symbol not in unseen

    def onward(start: Collection[Node]) -> set[Node]:
        def step(nodes: set[Node]) -> Iterable[Node]:
            return graph.users({n for n in nodes if n in start or not is_seen(n)}, by_trigger=True)

        return spread(start, step)

    seeds |= _observing(graph, delta, delta.changes, unseen)
    # What ran on import has left its results in variables, classes and modules.
    early = {
        n for n in (*bodies, *onward(seeds)) if is_seen(n) and (on_import is None or n in on_import)
    }
    loads = _observing(graph, delta, early, graph.loads) if early else set()
    return onward(seeds | loads)


def _observing(
    graph: Graph, delta: Delta, changed: Iterable[Node], candidates: Collection[Node]
) -> set[Node]:
    part = replace(delta, changes={n: Change(n, is_passive=True) for n in changed})
    return set(Cones(graph, [part], also=candidates).observers).intersection(candidates)


def _is_only_a_body(change: Change) -> bool:
    old, new = change.old, change.new
    if old is None or new is None or not old.kind == new.kind == Kind.FUNCTION:
        return False
    return (old.signature, old.traits) == (new.signature, new.traits)
