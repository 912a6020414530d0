"""Which roots reach each node: each root is a bit, and bits flow along the edges.

A weak edge holds only for a root that reaches both of its ends, so each has a cone of its own.
"""

from collections.abc import Iterable
from functools import cache, reduce
from itertools import chain
from operator import or_

from gitgate.graph.graph import Graph
from gitgate.graph.relations import related, spread
from gitgate.languages.core.interface import Node

WORTH_A_HUB = 100  # roots


def flow(graph: Graph, roots: set[Node]) -> tuple[list[Node], dict[Node, int]]:
    """The roots in the order of their bits, and each node's mask.

    Most of a tangled project reaches most of it, so all who reach one hub share its cone.
    """
    hub = _hub(graph) if len(roots) >= WORTH_A_HUB else []
    above = spread(hub, graph.covered_users)
    apart = sorted(roots - above)  # They get the low bits, which keeps their masks small.
    order = [*apart, *sorted(roots & above)]
    masks = {root: 1 << place for place, root in enumerate(apart)}
    _fill(graph, masks, set(masks), above)
    arrived = reduce(or_, (masks[n] for n in masks.keys() & above), 0)  # by way of weak edges
    shared = arrived | (1 << len(order)) - (1 << len(apart))
    if not shared:
        return order, masks
    cone = _cone(graph, hub)
    dirty = {n for n, mask in masks.items() if n not in cone and mask & arrived}
    joined, rest = cache(shared.__or__), ~shared
    masks.update((n, joined(masks.get(n, 0) & rest)) for n in cone)
    for place, root in enumerate(order):
        if root in above and root not in cone:
            masks[root] = masks.get(root, 0) | 1 << place
            dirty.add(root)
    _fill(graph, masks, dirty, cone)
    return order, masks


def _fill(graph: Graph, masks: dict[Node, int], dirty: set[Node], fence: set[Node]) -> None:
    """Bits flow into the fence, and no further."""
    order, ordered = list[Node](), set(fence)
    while dirty := dirty - fence:
        order += _order(graph, dirty - ordered, ordered)
        _sweep(graph, order, masks, dirty)


def _hub(graph: Graph) -> list[Node]:
    edges, users = graph.edges, graph.linked.users
    symbols = (n for n, targets in edges.items() if len(targets) > 3 and not n.startswith("::"))
    hub = max(symbols, key=lambda n: len(edges[n]) * len(users.get(n, ())), default=None)
    return [hub] if hub else []


def _cone(graph: Graph, start: list[Node]) -> set[Node]:
    seen: set[Node] = set()

    def step(sources: set[Node]) -> Iterable[Node]:
        return chain(related(sources, graph.edges), graph.linked.opened(sources, seen))

    spread(start, step, seen)
    return seen


def _sweep(graph: Graph, order: list[Node], masks: dict[Node, int], dirty: set[Node]) -> None:
    edges, triggered, held, get = graph.edges, graph.linked.triggered, graph.linked.held, masks.get
    for source in filter(dirty.__contains__, order):
        dirty.remove(source)
        mask = masks[source]
        for target in edges.get(source, ()):
            # Equal masks are kept as one object, which saves both memory and comparing.
            if (known := get(target, 0)) is not mask and (wider := known | mask) != known:
                masks[target] = mask if wider == mask else wider
                dirty.add(target)
        for trigger, holder, target in (*triggered.get(source, ()), *held.get(source, ())):
            one, other, known = get(trigger, 0), get(holder, 0), get(target, 0)
            is_open = one and other and known is not one and known is not other
            if is_open and (wider := known | (one & other)) != known:
                masks[target] = wider
                dirty.add(target)


def _order(graph: Graph, start: Iterable[Node], seen: set[Node]) -> list[Node]:
    """Users before what they use, as far as cycles allow, so that few sweeps are needed."""
    order, stack = [], [("", iter(start))]
    while stack:
        for target in stack[-1][1]:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(graph.edges.get(target, ()))))
                break
        else:
            order.append(stack.pop()[0])
    return order[-2::-1]
