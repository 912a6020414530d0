"""The edges that follow from what runs on import, each worked out when a walk comes to it."""

from collections.abc import Callable, Iterable
from functools import cache

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.relations import Relations, related, spread
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import (
    EVERYTHING,
    IMPORTED,
    ON_IMPORT,
    OUTSIDE,
    Node,
    node,
    shallow,
    split,
)

_NAMED = shallow("")


class Startup:
    def __init__(
        self, main: Snapshot, linked: Relations, add: Callable[[Node, Iterable[Node]], None]
    ) -> None:
        self._main, self._linked, self._add = main, linked, add
        self._feeders: set[Node] = set()  # the loads that write some state
        self._states: set[Node] = set()
        self._files: set[str] = set()
        self._called: set[Node] = set()
        self._fed: set[Node] = set()
        self._using: set[Node] = set()
        self._is_whole = False
        self._is_script = cache(self._find_is_script)

    def need_uses(self, nodes: set[Node]) -> None:
        if not self._does_all():
            self._link_states(nodes)
            self._link_imports({split(n)[0] for n in self._linked.modules.keys() & nodes})

    def need_users(self, nodes: set[Node]) -> None:
        if self._does_all():
            return
        linked = self._linked
        self._link_fed(set(related(nodes, linked.loads_of)))
        using = spread((n.removesuffix(_NAMED) for n in nodes), linked.plainly_using, self._using)
        self._link_imports(
            {split(n)[0] for n in using if n in linked.evaluated or n in linked.loads}
        )

    def feeders_in(self, files: set[str]) -> list[Node]:
        self._linked.load(files)
        loads = {load for file in files for load in self._linked.loads_in.get(file, ())}
        if not self._does_all():
            self._link_fed(loads)
            self._link_imports(files)
        return sorted(loads & self._feeders)

    def _does_all(self) -> bool:
        if self._linked.is_whole and not self._is_whole:
            self._is_whole = True
            self._link_states(set(self._linked.writers))
            self._link_imports({*self._linked.statements_in, *self._linked.loads_in})
        return self._is_whole

    def _link_fed(self, loads: set[Node]) -> None:
        called = spread(loads, self._linked.called_by, self._fed)
        self._link_states(set(related(called, self._linked.written)))

    def _link_states(self, nodes: set[Node]) -> None:
        """State depends on whatever calls its writers on import."""
        linked, new = self._linked, nodes - self._states - {OUTSIDE}
        self._states |= new
        linked.need_uses(new)
        for state in new & linked.writers.keys():
            writers = set(linked.writers[state])
            loads = spread(writers, linked.calling) & linked.loads.keys()
            if writers <= linked.caches:
                # Making a value that happens to fill a cache registers nothing.
                direct = writers.union(related(writers, linked.callers))
                loads = {n for n in loads if n in direct or not self._only_makes_a_value(n)}
            self._feeders |= loads
            for load in loads:
                if self._is_script(path := split(load)[0]):
                    linked.add_gates([(node(path, IMPORTED), state, linked.loads[load])])
                else:
                    self._add(state, [linked.loads[load]])

    def _only_makes_a_value(self, load: Node) -> bool:
        """A variable's, or a test's parameters."""
        defined = self._linked.loads[load]
        return self._linked.values.get(defined) == Kind.VARIABLE or defined == shallow(load)

    def _find_is_script(self, path: str) -> bool:
        """A file aside that no other loads. What it registers, only its own runs see."""
        if not self._main.index.summary(path).is_aside:
            return False
        self._linked.need_users(doors := [node(path, IMPORTED), node(path, EVERYTHING)])
        return all(split(user)[0] in ("", path) for user in related(doors, self._linked.users))

    def _link_imports(self, files: set[str]) -> None:
        """An import depends on what its statements plainly use, and on its ways to the outside."""
        linked, new = self._linked, files - self._files
        if not new:
            return
        self._files |= new
        linked.load(new)
        for path in new & linked.statements_in.keys():
            used = spread(linked.statements_in[path], linked.plainly_used)
            self._add(node(path, ON_IMPORT), map(shallow, used))
        loads = {load for path in new for load in linked.loads_in.get(path, ())}
        if not linked.is_whole:
            spread(loads, linked.called_by, self._called)
        # All that these loads call is loaded, so this holds every way that they have.
        writers = set(linked.writers.get(OUTSIDE, ()))
        callers = spread(writers, lambda callees: related(callees, linked.callers))
        self._feeders |= loads & callers
        for load in loads & callers:
            if not linked.loads[load].endswith(_NAMED):
                way = spread([load], lambda ns: callers.intersection(related(ns, linked.callees)))
                direct = writers.intersection([load, *linked.callees.get(load, ())])
                self._add(node(split(load)[0], ON_IMPORT), [*map(shallow, way), *direct])
