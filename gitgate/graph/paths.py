"""The shortest path between nodes, searched from both ends."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from typing import NamedTuple

from gitgate.languages.core.interface import Node


class Way(NamedTuple):
    step: Callable[[set[Node]], Iterable[Node]]
    edges: Mapping[Node, Sized]  # Most of them, to tell what a step will cost.

    def cost(self, nodes: set[Node]) -> int:
        return len(nodes) + sum(map(len, filter(None, map(self.edges.get, nodes))))


def shortest(start: Node, ends: Collection[Node], on: Way, back: Way) -> list[Node]:
    """The first in order of the shortest paths, wherever the searches met; empty if none."""
    ahead, behind = [{start}], [set(ends)]
    searches = ((ahead, {start}, on), (behind, set(ends), back))
    while ahead[-1].isdisjoint(behind[-1]):
        levels, seen, way = min(searches, key=lambda search: search[2].cost(search[0][-1]))
        levels.append(set(way.step(levels[-1])) - seen)
        seen |= levels[-1]
        if not levels[-1]:
            return []
    behind[-1] &= ahead.pop()
    for level in reversed(ahead):
        behind.append(level.intersection(back.step(behind[-1])))
    path = [start]
    for level in reversed(behind[:-1]):
        path.append(min(level.intersection(on.step({path[-1]}))))
    return path
