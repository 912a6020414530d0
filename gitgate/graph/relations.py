"""The linkers' edges, loaded file by file as a walk comes to need them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import TypeVar

from gitgate.cache.records import Record, Weak, users_key, uses_key
from gitgate.cache.snapshot import Snapshot
from gitgate.languages.core.interface import IMPORTED, Node, node, split
from gitgate.languages.core.tracking import Key

# Once this share of the files is loaded, loading the rest is quicker than finding which are needed.
LOADS_ALL_AT = 0.3
_LOOK_UPS_A_FILE = 30  # which take as long as loading one
WORTH_MAKING_ROOM = 1000  # files

T = TypeVar("T")
TRIGGER, HOLDER, TARGET = map(itemgetter, range(3))


def closure(start: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    return spread(start, lambda frontier: chain.from_iterable(map(neighbours, frontier)))


def spread(
    start: Iterable[Node],
    step: Callable[[set[Node]], Iterable[Node]],
    seen: set[Node] | None = None,
) -> set[Node]:
    """A closure, a level at a time. What is in `seen` is passed over, and the rest added."""
    seen, found = set() if seen is None else seen, set()
    frontier = set(start) - seen
    while frontier:
        seen |= frontier
        found |= frontier
        frontier = set(step(frontier)) - seen
    return found


def related(nodes: Collection[Node], *relations: Mapping[Node, Collection[T]]) -> Iterable[T]:
    lists = (filter(None, map(relation.get, nodes)) for relation in relations)
    return chain.from_iterable(chain.from_iterable(lists))


class Relations:
    """An entry is whole only after `need_uses` or `need_users` of its node, as fits it."""

    def __init__(self, main: Snapshot) -> None:
        self._main = main
        self.edges: dict[Node, list[Node]] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.callees: dict[Node, list[Node]] = defaultdict(list)
        self.callers: dict[Node, list[Node]] = defaultdict(list)
        self.writers: dict[Node, list[Node]] = defaultdict(list)
        self.written: dict[Node, list[Node]] = defaultdict(list)
        # Weak edges by trigger, by holder and by target.
        self.triggered: dict[Node, list[Weak]] = defaultdict(list)
        self.held: dict[Node, list[Weak]] = defaultdict(list)
        self.gates_to: dict[Node, list[Weak]] = defaultdict(list)
        self.loads: dict[Node, Node] = {}
        self.loads_of: dict[Node, list[Node]] = defaultdict(list)  # by what they define
        self.loads_in: dict[str, list[Node]] = defaultdict(list)
        self.statements_in: dict[str, set[Node]] = defaultdict(set)
        self.evaluated: set[Node] = set()
        self.modules: dict[Node, tuple[Node]] = {}  # from each ON_IMPORT to its IMPORTED
        self.caches: set[Node] = set()
        self.read_files: set[str] = set()
        # These are of the main tree alone.
        self.tests: dict[Node, str] = {}
        self.told_by_file: set[str] = set()
        self.values: dict[Node, int] = {}
        self.rows: set[str] = set()
        self.is_whole = False
        self._has_uses: set[Node] = set()
        self._has_users: set[Node] = set()
        main.index.complete()
        self.load(main.index.whole_rows)

    def need_uses(self, nodes: Iterable[Node]) -> None:
        self._need(nodes, self._has_uses, uses_key)

    def need_users(self, nodes: Iterable[Node]) -> None:
        self._need(nodes, self._has_users, users_key)

    def _need(self, nodes: Iterable[Node], done: set[Node], key_of: Callable[[Node], Key]) -> None:
        if not self.is_whole and (new := set(nodes) - done):
            done |= new
            others = self._main.index.rows_with(list(map(key_of, new)))
            self.load([*(split(n)[0] for n in new), *others])

    def load_all(self) -> None:
        if not self.is_whole:
            self.is_whole = True
            if len(self._main.sources) >= WORTH_MAKING_ROOM:
                self._main.store.release()
            self.load([*self._main.sources, *self._main.index.whole_rows])

    def load(self, rows: Iterable[str]) -> None:
        new = set(rows) - self.rows
        asked = (len(self._has_uses) + len(self._has_users)) / _LOOK_UPS_A_FILE
        spent = len(self.rows) + len(new) + asked
        if not self.is_whole and spent > LOADS_ALL_AT * len(self._main.sources):
            self.load_all()
            return
        self.rows |= new
        for record in self._main.index.records(sorted(new)):
            self.add(record)
            self.tests |= record.tests
            self.told_by_file |= record.told_by_file
            self.values |= record.values

    def add(self, record: Record) -> None:
        edges, users = self.edges, self.users
        for source, targets in record.edges.items():
            if (known := edges.setdefault(source, targets)) is not targets:
                known += targets
            for target in targets:
                users[target].append(source)
        self.add_gates(record.gates)
        for caller, callees in record.calls.items():
            self.add_calls(caller, callees)
        for writer, state in record.writes:
            self.writers[state].append(writer)
            self.written[writer].append(state)
        for load, defined in record.loads.items():
            self.add_load(load, defined)
        for statement in record.evaluated:
            self.statements_in[split(statement)[0]].add(statement)
        self.modules |= {n: (node(split(n)[0], IMPORTED),) for n in record.modules}
        self.evaluated |= record.evaluated
        self.caches |= record.caches
        self.read_files |= record.files

    def add_gates(self, gates: Iterable[Weak]) -> None:
        triggered, held, gates_to = self.triggered, self.held, self.gates_to
        for gate in gates:
            triggered[gate[0]].append(gate)
            held[gate[1]].append(gate)
            gates_to[gate[2]].append(gate)

    def add_calls(self, caller: Node, callees: list[Node]) -> None:
        self.callees[caller] += callees
        for callee in callees:
            self.callers[callee].append(caller)

    def add_load(self, load: Node, defined: Node) -> None:
        """Of two versions, the one that reaches more holds, whichever came first."""
        if load not in self.loads:
            self.loads_in[split(load)[0]].append(load)
        self.loads[load] = min(defined, self.loads.get(load, defined), key=lambda n: (len(n), n))
        self.loads_of[defined].append(load)

    def opened(self, new: set[Node], reached: set[Node]) -> list[Node]:
        """The targets of the weak edges that `new` completes; it is part of `reached`."""
        gates = related(new, self.triggered, self.held)
        return [to for trigger, holder, to in gates if trigger in reached and holder in reached]

    def called_by(self, callers: set[Node]) -> Iterable[Node]:
        self.need_uses(callers)
        return related(callers, self.callees)

    def calling(self, callees: set[Node]) -> Iterable[Node]:
        self.need_users(callees)
        return related(callees, self.callers)

    def plainly_used(self, sources: set[Node]) -> Iterable[Node]:
        """What they call, and the values that they read, with no weak edge between."""
        self.need_uses(sources)
        targets = set(related(sources, self.edges))
        if not self.is_whole:
            self.load(split(target)[0] for target in targets)
        return chain(related(sources, self.callees), self.values.keys() & targets)

    def plainly_using(self, targets: set[Node]) -> Iterable[Node]:
        self.need_users(targets)
        values = self.values.keys() & targets
        return chain(related(targets, self.callers), related(values, self.users))
