"""Who observes which changes.

Weak edges hold only for an observer that reaches both of their ends, so each observer has a cone
of its own. All are found in one pass: each observer is a bit, and bits flow along the edges.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from gitgate.graph.build import Graph, closure
from gitgate.graph.changes import Delta
from gitgate.languages.interface import IMPORTED, ON_IMPORT, Language, Node, node, split
from gitgate.languages.registry import language_of

_Place = tuple[Node, Node]  # a node, and whose cone it is in
_BATCH = 8000  # observers at a time, to bound memory


@dataclass(frozen=True)
class Selection:
    tests: tuple[str, ...] = ()  # each a path or `path::name`
    everything: bool = False  # the tests cannot be narrowed
    unlisted: tuple[str, ...] = ()  # the folders where that is so, if it is not so everywhere
    languages: frozenset[Language] = frozenset()  # of all the code that may observe the changes
    exact: tuple[str, ...] = ()  # `tests`, with single ones where those give a file for them


class Cones:
    """The observers of every one of several deltas at once."""

    def __init__(
        self,
        graph: Graph,
        deltas: Sequence[Delta],
        *,
        every_importer: bool = False,
        also: Iterable[Node] = (),
    ) -> None:
        """`also` are further observers to judge, beside the tests and the changed symbols.

        A failure on import fails all importers alike, so one will do. `every_importer` lists
        them all where the failure is plain to foresee.
        """
        self._every_importer = every_importer
        self.graph = graph
        self._deltas = deltas
        self._walks: dict[Node, tuple[dict[_Place, _Place], Iterator[_Place]]] = {}
        self._gates, self._modules, users = graph.gates_by_end, graph.modules, graph.users
        # Taking every weak edge as sure gives the most that could observe each delta.
        bounds = [closure(delta.changes, users) for delta in deltas]
        # A definition that runs all the changes on import may fail there, for every importer.
        self._risky = {n for n in graph.loads if graph.edges.get(n)}
        self._risky.intersection_update(*bounds)
        failing = closure((node(split(n)[0], ON_IMPORT) for n in self._risky), users)
        self._possible = set.intersection(*bounds) | failing
        self._context = self._risky | (self._modules.keys() & failing.union(*bounds))
        active = (
            n for delta in deltas for n, change in delta.changes.items() if not change.is_passive
        )
        self._first = self._possible.intersection([*graph.tests, *graph.folders, *active, *also])
        self._solve(self._first)
        self.selection = self._select()
        if not self.observers:
            self._try_the_rest()
        if self.observers:
            present = (language_of(split(n)[0]) for n in self._possible)
            self.selection = replace(self.selection, languages=frozenset(filter(None, present)))

    def _try_the_rest(self) -> None:
        """No test and no changed symbol observes them all; some other symbol still may."""
        symbols = ((n, self.graph.main.symbol(n)) for n in self._possible - self._first)
        rest = sorted(n for n, symbol in symbols if symbol and symbol.refs)
        for start in range(0, len(rest), _BATCH):
            self._solve(rest[start : start + _BATCH])
            if self.observers:
                return

    def _solve(self, candidates: Iterable[Node]) -> None:
        self._roots = sorted({*candidates, *self._context})
        self._bit = {root: 1 << index for index, root in enumerate(self._roots)}
        self._masks = self._flow()
        seen = [self.reaching(delta.changes) for delta in self._deltas]
        common = -1
        for mask in seen:
            common &= mask
        risky = [load for load in self._risky if self._bit[load] & common]
        self._failing = sorted({node(split(load)[0], ON_IMPORT) for load in risky})
        sure = filter(self._plainly_runs_all, risky) if self._every_importer else ()
        common |= self.reaching(node(split(load)[0], ON_IMPORT) for load in sure)
        tests = self.mask(self.graph.tests)
        for module in self._failing:
            importers = self.reaching([module]) & tests
            if not importers & common:
                common |= importers & -importers
        self.observers = self.roots(common)

    def _plainly_runs_all(self, load: Node) -> bool:
        used = self.graph.plainly_used(load)
        return all(not used.isdisjoint(delta.changes) for delta in self._deltas)

    def at_risk(self) -> Iterator[list[Node]]:
        """For each module that may fail on import, the tests that import it."""
        tests = self.mask(self.graph.tests)
        return (self.roots(self.reaching([module]) & tests) for module in self._failing)

    def _flow(self) -> dict[Node, int]:
        masks: dict[Node, int] = defaultdict(int, self._bit)
        edges, gates, dirty = self.graph.edges, self._gates, set(self._roots)
        order = self._order()
        while dirty:
            for source in order:
                if source not in dirty:
                    continue
                dirty.remove(source)
                mask = masks[source]
                for target in edges.get(source, ()):
                    if (wider := masks[target] | mask) != masks[target]:
                        masks[target] = wider
                        dirty.add(target)
                for other, target in gates.get(source, ()):
                    if (wider := masks[target] | (mask & masks[other])) != masks[target]:
                        masks[target] = wider
                        dirty.add(target)
        return masks

    def _order(self) -> list[Node]:
        """Users before what they use, as far as cycles allow, so that few sweeps are needed."""
        order, seen, stack = [], set(), [("", iter(self._roots))]
        while stack:
            for target in stack[-1][1]:
                if target not in seen:
                    seen.add(target)
                    weak = [member for _, member in self._gates.get(target, ())]
                    stack.append((target, iter([*self.graph.edges.get(target, ()), *weak])))
                    break
            else:
                order.append(stack.pop()[0])
        return order[::-1]

    def reaching(self, targets: Iterable[Node]) -> int:
        """The observers that reach any of the targets, themselves or by what they import."""
        mask = 0
        for target in targets:
            mask |= self._masks.get(target, 0)
        waiting = self._context & self._modules.keys()
        while ready := {module for module in waiting if self._bit[module] & mask}:
            waiting -= ready
            for module in ready:
                mask |= self._masks.get(self._modules[module], 0)
        return mask

    def mask(self, observers: Iterable[Node]) -> int:
        return sum(self._bit.get(observer, 0) for observer in set(observers))

    def roots(self, mask: int) -> list[Node]:
        return [
            root for root, bit in zip(self._roots, f"{mask:b}"[::-1], strict=False) if bit == "1"
        ]

    def chain(self, observer: Node, targets: Collection[Node]) -> list[Node]:
        """A short path by which an observer reaches one of the targets; empty if there is none."""
        if observer not in self._walks:
            before = {(observer, observer): (observer, observer)}
            self._walks[observer] = before, self._walk(before)
        before, rest = self._walks[observer]
        places = (place for part in (list(before), rest) for place in part)
        here = next((place for place in places if place[0] in targets), None)
        path = [here[0]] if here else []
        while here and here != before[here]:
            here = before[here]
            path.append(here[0])
        return path[::-1]

    def _walk(self, before: dict[_Place, _Place]) -> Iterator[_Place]:
        """Breadth first, and only as far as is asked; `before` keeps the way to each place."""
        pending = deque(before)
        while pending:
            here = source, root = pending.popleft()
            steps = [((target, root), here) for target in self.graph.edges.get(source, ())]
            for other, target in self._gates.get(source, ()):
                if (other, root) in before:  # Shown from the use of the name, not from the class.
                    steps.append(((target, root), (other, root) if other[0] == ":" else here))
            if (
                source.endswith(IMPORTED)
                and (module := node(split(source)[0], ON_IMPORT)) in self._context
            ):
                steps.append(((module, module), here))
            for step, origin in sorted(pair for pair in steps if pair[0] not in before):
                if step not in before:
                    before[step] = origin
                    pending.append(step)
                    yield step

    def _select(self) -> Selection:
        graph, observers = self.graph, set(self.observers)
        folders = (f for n, f in graph.folders.items() if n in observers and f is not None)
        # Tests in a language that gitgate cannot see into cannot be listed.
        whole = sorted({f for f in folders if not f or graph.readers.has_foreign_code(f)})
        unlisted = () if "" in whole else tuple(whole)
        exact = shorten(graph.tests, observers)
        files = {test.partition("::")[0] for test in graph.told_by_file.intersection(exact)}
        tests = {*files, *(test for test in exact if test.partition("::")[0] not in files)}
        return Selection(tuple(sorted(tests)), bool(whole), unlisted, exact=exact)


def affected(delta: Delta) -> Selection:
    """The tests that one change can affect. A test file that changed must at least be collected."""
    if not delta.changes:
        return Selection()
    graph = Graph(delta.new, [delta])
    selection = Cones(graph, [delta]).selection
    edited = {change.path for change in delta.changes.values() if not change.is_passive}
    chosen = {test.partition("::")[0] for test in selection.tests}
    files = edited.intersection(graph.tests.values()) - chosen
    return replace(selection, tests=tuple(sorted({*selection.tests, *files})))


def shorten(tests: dict[Node, str], chosen: Collection[Node]) -> tuple[str, ...]:
    """The chosen tests' ids, with a file's path in place of all the tests in it."""
    ids = {test_id for test, test_id in tests.items() if test in chosen}
    partial = {
        test_id.partition("::")[0]
        for test_id in tests.values()
        if "::" in test_id and test_id not in ids
    }
    whole = {
        test_id.partition("::")[0]
        for test_id in ids
        if "::" not in test_id or test_id.partition("::")[0] not in partial
    }
    return tuple(
        sorted(whole | {test_id for test_id in ids if test_id.partition("::")[0] not in whole})
    )
