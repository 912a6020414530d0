"""Which roots reach each node. Each root is a bit of a mask, and masks flow along the edges.

A conditional edge holds only for a root that reaches both its trigger and its holder, so each root
has a cone of its own. But most of a tangled project reaches most of it. All who reach one hub are
given the hub's cone, which is worked out once.
"""

from functools import lru_cache, reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

import numpy as np

from gitgate.cache.nodes import Flags, Ids, as_ids
from gitgate.graph.graph import Graph

WORTH_A_HUB = 100  # roots
_EVERY_ROOT = -1  # as a mask


class _Hub(NamedTuple):
    users: Flags  # all that surely reaches it
    cone: Flags


class Flow:
    """A set of roots is given as a mask."""

    def __init__(self, graph: Graph, roots: Ids) -> None:
        self._graph, none = graph, graph.nothing()
        self._hub = hub = _hub_of(graph) if len(roots) >= WORTH_A_HUB else _Hub(none, none)
        self._apart = apart = roots[~hub.users[roots]]
        self._own, self._stay_apart = _propagate(graph, apart, given=none, until=hub.users)
        arrived = apart[~_flags(self._stay_apart, len(apart))]  # by way of conditional edges
        self._sharing = np.concatenate([arrived, roots[hub.users[roots]]])
        self._shared, self._all_sharing = _propagate(graph, self._sharing, hub.cone, until=none)
        # The low bits are the roots that are apart. One that arrived has a later bit instead.
        self._roots = np.concatenate([apart, self._sharing])
        self._places = np.full(len(graph.nodes), -1, np.int32)
        self._places[apart] = np.arange(len(apart))
        self._places[self._sharing] = np.arange(len(apart), len(self._roots))

    def mask(self, ids: Ids) -> int:
        """Of those that are roots."""
        places, bits = self._places[ids], np.zeros(len(self._roots), bool)
        bits[places[places >= 0]] = True
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def roots(self, mask: int) -> Ids:
        return self._roots[_flags(mask, len(self._roots))]

    def reaching(self, targets: Ids) -> int:
        """The roots that reach any of the targets."""
        ids = targets.tolist()
        own, shared = (reduce(or_, map(m.__getitem__, ids), 0) for m in (self._own, self._shared))
        return own & self._stay_apart | (shared & self._all_sharing) << len(self._apart)

    def cone(self, root: int) -> Flags:
        is_sharing = self._places[root] >= len(self._apart)
        return self._graph.cone(root, self._hub.cone if is_sharing else self._graph.nothing())


@lru_cache(maxsize=1)
def _hub_of(graph: Graph) -> _Hub:
    """The symbol that the most paths lead through. Any choice gives the same answers."""
    every = np.arange(len(graph.nodes))
    uses, users = graph.edges.degrees(every), graph.edges.inverse().degrees(every)
    hub = int(np.argmax(uses.astype(np.int64) * users * (uses > 3) * graph.nodes.has_path(every)))
    above = graph.edges.inverse().closure(as_ids([hub]), graph.nothing())
    return _Hub(above, graph.cone(hub, graph.nothing()))


def _propagate(graph: Graph, roots: Ids, given: Flags, until: Flags) -> tuple[list[int], int]:
    """Each node's mask, and that of the roots which were followed to the end.

    Every root has the `given` cone. One that comes to a node of `until` is followed no further.
    """
    masks: list[int] = (given.view(np.int8) * _EVERY_ROOT).tolist()
    for place, root in enumerate(roots.tolist()):
        masks[root] |= 1 << place
    followed, is_reached, level = (1 << len(roots)) - 1, given.copy(), roots[~given[roots]]
    while len(level):
        is_reached[level] = True
        for end in level[until[level]].tolist():
            followed &= ~masks[end]
        level = as_ids(n for n in level.tolist() if masks[n] & followed)
        which, targets = graph.edges.expand(level)
        is_open = ~given[targets]
        sent = map(masks.__getitem__, level[which[is_open]].tolist())
        opened = graph.conditional.opened_by(level, is_reached)
        opened = opened[~given[opened[:, 2]]].tolist()
        grown = set()
        for mask, target in chain(
            zip(sent, targets[is_open].tolist(), strict=True),
            ((masks[trigger] & masks[holder], target) for trigger, holder, target in opened),
        ):
            # Equal masks are kept as one object, which saves both memory and comparing.
            if (known := masks[target]) is not mask and (wider := known | mask) != known:
                masks[target] = mask if wider == mask else wider
                grown.add(target)
        level = as_ids(grown)
    return masks, followed


def _flags(mask: int, count: int) -> Flags:
    octets = np.frombuffer(mask.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(octets, count=count, bitorder="little").view(bool)
