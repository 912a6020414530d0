"""The graph: who uses what, by integer ids. Adding to one gives another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from gitgate.cache.nodes import Flags, Ids, Nodes, store_nodes
from gitgate.cache.records import Tables
from gitgate.cache.segments import Part, concatenated
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.relation import Relation, reached
from gitgate.languages.core.interface import Node

Edge = tuple[Node, Node]  # user, used
_OF_ONE_TREE = ("edges", "tests", "values", "variables", "listers")


class ConditionalEdges:
    """Lines of trigger, holder and target, to be looked up by any of the three."""

    def __init__(self, lines: Ids) -> None:
        self._lines = lines
        self._by = [Relation.of(column, np.arange(len(lines))) for column in lines.T]

    def _with(self, column: int, ids: Ids) -> Ids:
        return self._lines.take(self._by[column].step(ids), axis=0)

    def triggered_by(self, ids: Ids) -> Ids:
        return self._with(0, ids)

    def leading_to(self, ids: Ids) -> Ids:
        return self._with(2, ids)

    def opened_by(self, ids: Ids, reached: Flags) -> Ids:
        """Those with one of the ids as trigger or holder, where both of these are reached."""
        lines = np.concatenate([self._with(0, ids), self._with(1, ids)])
        return lines.compress(reached[lines[:, 0]] & reached[lines[:, 1]], axis=0)


@dataclass(frozen=True, eq=False)
class Graph:
    tree: Snapshot
    nodes: Nodes
    edges: Relation  # the sure ones
    linked: Relation  # those of them that the linkers gave
    tables: Tables[Ids]  # all else that the linkers gave
    # Observers of a whole folder, or of opaque code; None where that holds no test.
    folders: Mapping[Node, str | None] = field(default_factory=dict)

    def with_edges(self, edges: Iterable[Edge]) -> "Graph":
        nodes, ids = self.nodes.including([end for edge in edges for end in edge])
        return replace(self, nodes=nodes, edges=self.edges + Relation.of(ids[::2], ids[1::2]))

    def including(self, nodes: Iterable[Node]) -> "Graph":
        return replace(self, nodes=self.nodes.including(list(nodes))[0])

    def with_failing_loads(self, calls: list[Edge]) -> "Graph":
        """With these calls, whose callers run on import and may fail there."""
        if not calls:
            return self
        graph = self.with_edges(calls)
        lines = graph.nodes.ids(end for call in calls for end in call).reshape(-1, 2)
        return graph.with_lines(loads=lines[:, [0, 0]], calls=lines)

    def with_lines(self, **lines: Ids) -> "Graph":
        """With more lines in the tables of these names."""
        more = {name: np.concatenate([getattr(self.tables, name), lines[name]]) for name in lines}
        return replace(self, tables=self.tables._replace(**more))

    def nothing(self) -> Flags:
        return np.zeros(len(self.nodes), bool)

    @cached_property
    def conditional(self) -> ConditionalEdges:
        return ConditionalEdges(self.tables.conditional)

    @cached_property
    def possible_users(self) -> Relation:
        """One step back, if each conditional edge held and importers reached all of an import."""
        _, holders, targets = self.tables.conditional.T
        unsure = np.concatenate([np.stack([targets, holders], 1), self.tables.modules])
        return self.edges.inverse() + Relation.of(*unsure.T)

    @cached_property
    def calls(self) -> Relation:
        return Relation.of(*self.tables.calls.T)

    @cached_property
    def is_value(self) -> Flags:
        return self.nodes.flags(self.tables.values)

    def plain_uses(self, ids: Ids) -> tuple[Ids, Ids]:
        """Like `expand`, for calls and reads of values."""
        (callers, callees), (readers, read) = self.calls.expand(ids), self.linked.expand(ids)
        is_value = self.is_value[read]
        which = np.concatenate([callers, readers[is_value]])
        return which, np.concatenate([callees, read[is_value]])

    def uses(self, user: Node) -> list[Node]:
        """One step on, by sure edges."""
        return self.nodes.at(self.edges.step(self.nodes.ids([user])))

    def sure_users(self, used: Node) -> list[Node]:
        return self.nodes.at(self.edges.inverse().step(self.nodes.ids([used])))

    def users(self, used: Node) -> list[Node]:
        """One step back, by sure edges and to the triggers of conditional ones."""
        triggers = self.conditional.leading_to(self.nodes.ids([used]))[:, 0]
        return self.sure_users(used) + self.nodes.at(triggers)

    def plainly_using(self, used: Iterable[Node]) -> Flags:
        """These, and all that calls or reads them with no conditional edge between."""

        def step(level: Ids, _: Flags) -> Ids:
            readers = self.linked.inverse().step(level[self.is_value[level]])
            return np.concatenate([self.calls.inverse().step(level), readers])

        return reached(self.nodes.ids(used), self.nothing(), step)

    def cone(self, root: int, given: Flags) -> Flags:
        """All that one root reaches, less what its imports run. `given` is a cone within it."""

        def step(level: Ids, seen: Flags) -> Ids:
            opened = self.conditional.opened_by(level, seen)
            return np.concatenate([self.edges.step(level), opened[:, 2]])

        return reached(np.array([root]), given, step)


def linked_graph(main: Snapshot, others: Iterable[Snapshot]) -> Graph:
    """Every file of `main`, and the other trees' versions of the files that differ from it.

    That is enough for the edges of all the trees: a name looked up and not found is an edge too,
    so an unchanged file that resolves differently elsewhere already points at what changed.
    """
    # These first, while the process that workers are forked from is still small.
    trees = (tree for tree in dict.fromkeys(others) if tree is not main)
    parts = [part for tree in trees for part in tree.index().parts_of(tree.differing(main))]
    graph = _graph_of_one_tree(main)
    nodes, tables = _translated(graph.nodes, parts)
    shared = {name: lines for name, lines in tables._asdict().items() if name not in _OF_ONE_TREE}
    edges = graph.edges + Relation.of(*tables.edges.T)
    return replace(graph.with_lines(**shared), nodes=nodes, edges=edges, linked=edges)


@lru_cache(maxsize=1)  # The verdict and the evidence ask about one merged tree.
def _graph_of_one_tree(tree: Snapshot) -> Graph:
    """The nodes keep their ids in the largest part, so only the others' are looked up."""
    parts = tree.index().parts()
    stored = parts[0].segment.nodes if parts else Nodes(store_nodes([]))
    nodes, overlay = _translated(stored, parts[1:])
    edges, runs = Relation.of(*overlay.edges.T), [overlay]
    for part in parts[:1]:
        edges += Relation.stored(part)
        runs += (run._replace(edges=run.edges[:0]) for run in part.runs())
    return Graph(tree, nodes, edges, edges, concatenated(runs))


def _translated(nodes: Nodes, parts: list[Part]) -> tuple[Nodes, Tables[Ids]]:
    """The parts' tables, in the ids of a table of nodes that is extended to hold them."""
    tables = []
    for part in (part for part in parts if part.is_live.any()):
        used, ids = np.flatnonzero(part.used_nodes()), np.zeros(len(part.segment.nodes), np.int32)
        nodes, ids[used] = nodes.including(part.segment.nodes.at(used))
        tables.append(part.renumbered(ids))
    return nodes, concatenated(tables)
