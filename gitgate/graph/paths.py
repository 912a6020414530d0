"""The shortest path within one cone, searched from both ends."""

from collections.abc import Callable

import numpy as np

from gitgate.cache.nodes import Flags, Ids, as_ids
from gitgate.graph.graph import Graph
from gitgate.graph.relation import Relation, distinct
from gitgate.languages.core.interface import Node


class _Search:
    """Breadth first. `edges` are most of what `step` follows, to tell what it will cost."""

    def __init__(
        self, start: Ids, step: Callable[[Ids], Ids], edges: Relation, cone: Flags
    ) -> None:
        self._step, self._edges, self._is_left = step, edges, cone.copy()
        self.levels: list[Ids] = []
        self._add(start)

    def _add(self, ids: Ids) -> None:
        self.levels.append(level := distinct(ids[self._is_left[ids]]))
        self._is_left[level] = False
        self.cost = len(level) + int(self._edges.degrees(level).sum())

    def advance(self) -> None:
        self._add(self._step(self.levels[-1]))


def shortest(graph: Graph, start: int, ends: Ids, cone: Flags) -> list[Node]:
    """The first by name of the shortest paths; empty if there is none.

    A conditional edge is shown from its trigger, which is the use of a name.
    """
    edges, users = graph.edges, graph.edges.inverse()

    def on(ids: Ids) -> Ids:
        _, holders, targets = graph.conditional.triggered_by(ids).T
        return np.concatenate([edges.step(ids), targets[cone[holders]]])

    def back(ids: Ids) -> Ids:
        triggers, holders, _ = graph.conditional.leading_to(ids).T
        return np.concatenate([users.step(ids), triggers[cone[holders]]])

    ahead, behind = _Search(as_ids([start]), on, edges, cone), _Search(ends, back, users, cone)
    while not len(met := _common(ahead.levels[-1], behind.levels[-1])):
        if not (ahead.cost and behind.cost):
            return []
        min(ahead, behind, key=lambda search: search.cost).advance()
    # Each level, cut down to what lies on a shortest path, wherever the searches met.
    levels = [met, *reversed(behind.levels[:-1])]
    for level in reversed(ahead.levels[:-1]):
        levels.insert(0, _common(level, back(levels[0])))
    path = graph.nodes.at(levels[0])
    for level in levels[1:]:
        path.append(min(graph.nodes.at(_common(level, on(graph.nodes.ids(path[-1:]))))))
    return path


def _common(level: Ids, ids: Ids) -> Ids:
    return np.intersect1d(level, distinct(ids), assume_unique=True)
