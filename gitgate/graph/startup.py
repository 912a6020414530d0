"""The edges that follow from what runs on import."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gitgate.cache.nodes import Flags, Ids, NodeKind
from gitgate.graph.graph import Graph
from gitgate.graph.relation import Relation, closures, distinct, packed
from gitgate.languages.core.interface import EVERYTHING, IMPORTED, ON_IMPORT, OUTSIDE, Node, shallow


def with_startup_edges(graph: Graph) -> tuple[Graph, list[Node]]:
    """Also gives the feeders: what runs on import and writes some state."""
    tables = graph.tables
    runs = graph.calls.closure(tables.loads[:, 0], graph.nothing())
    calls = tables.calls[runs[tables.calls[:, 0]]]  # those that may be made on import
    is_outside = tables.writes[:, 1] == graph.nodes.id_of(OUTSIDE)
    states, loads, defined = _fed_states(graph, Relation.of(*calls.T), tables.writes[~is_outside])
    leading_out, ways_out, writers = _ways_out(graph, calls, tables.writes[is_outside, 0])
    statements = tables.evaluated.ravel()
    evaluated = closures(graph.plain_uses, statements, statements)
    feeders = graph.nodes.at(distinct(np.concatenate([loads, leading_out])))
    # What a script registers, only its own runs see.
    scripts = _scripts(graph, loads)
    graph, imported = _mapped(graph, loads[scripts], lambda load: Node(load.path, IMPORTED))
    graph = graph.with_lines(conditional=np.stack([imported, states[scripts], defined[scripts]], 1))
    edges = Relation.of(states[~scripts], defined[~scripts])
    # An import depends on what its statements plainly use, and on its ways to the outside.
    for (origins, used), is_shallow in ((evaluated, True), (ways_out, True), (writers, False)):
        graph, imports = _mapped(graph, origins, lambda origin: Node(origin.path, ON_IMPORT))
        graph, used = _mapped(graph, used, shallow) if is_shallow else (graph, used)
        edges += Relation.of(imports, used)
    return replace(graph, edges=graph.edges + edges), feeders


def _fed_states(graph: Graph, calls: Relation, writes: Ids) -> tuple[Ids, Ids, Ids]:
    """State depends on whatever calls its writers on import: each state, load and definition."""
    nodes, tables, callers = graph.nodes, graph.tables, calls.inverse()
    writers, written = writes.T
    states, loads = closures(callers.expand, written, writers)
    which, defined = Relation.of(*tables.loads.T).expand(loads)
    states, loads = states[which], loads[which]
    # Making a value, or a test's parameters, registers nothing if that happens to fill a cache.
    is_registry = nodes.flags(written[~nodes.flags(tables.caches)[writers]])
    is_value = nodes.flags(tables.variables) | (nodes.kinds == NodeKind.SHALLOW)
    which, direct = callers.expand(writers)
    near = np.concatenate([packed(written, writers), packed(written[which], direct)])
    feeds = is_registry[states] | ~is_value[defined] | np.isin(packed(states, loads), near)
    return states[feeds], loads[feeds], defined[feeds]


def _ways_out(
    graph: Graph, calls: Ids, writers: Ids
) -> tuple[Ids, tuple[Ids, Ids], tuple[Ids, Ids]]:
    """The loads that write outside; each with all on its way, and with the writers it calls."""
    leads_out = Relation.of(*calls.T).inverse().closure(writers, graph.nothing())
    loads, defined = graph.tables.loads[leads_out[graph.tables.loads[:, 0]]].T
    kept = distinct(loads[graph.nodes.kinds[defined] != NodeKind.SHALLOW])
    outward = Relation.of(*calls[leads_out[calls[:, 1]]].T)
    which, callees = outward.expand(kept)
    origins, near = np.concatenate([kept, kept[which]]), np.concatenate([kept, callees])
    is_writer = graph.nodes.flags(writers)[near]
    return loads, closures(outward.expand, kept, kept), (origins[is_writer], near[is_writer])


def _scripts(graph: Graph, loads: Ids) -> Flags:
    """Which of them are in a file that stands aside, and that no other file loads."""
    nodes, index = graph.nodes, graph.tree.index()

    def is_script(path: str) -> bool:
        doors = nodes.ids([Node(path, IMPORTED), Node(path, EVERYTHING)])
        return {"", path}.issuperset(nodes.paths_of(graph.linked.inverse().step(doors)))

    files = distinct(nodes.files[loads]).tolist()
    aside = (file for file in files if index.summary(nodes.paths[file]).is_aside)
    return np.isin(nodes.files[loads], [file for file in aside if is_script(nodes.paths[file])])


def _mapped(graph: Graph, ids: Ids, related: Callable[[Node], Node]) -> tuple[Graph, Ids]:
    """For each node another, and a graph that has those."""
    each = distinct(ids)
    nodes, found = graph.nodes.including(list(map(related, graph.nodes.at(each))))
    return replace(graph, nodes=nodes), found[each.searchsorted(ids)]
