"""Who observes which changes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.flow import flow
from gitgate.graph.graph import Graph
from gitgate.graph.paths import Way, shortest
from gitgate.graph.relations import HOLDER, TARGET, TRIGGER, related, spread
from gitgate.languages.core.interface import IMPORTED, ON_IMPORT, Language, Node, node, split
from gitgate.languages.registry import language_of

_BATCH = 8000  # observers at a time, to bound memory
_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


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
        # Taking every weak edge as sure gives the most that could observe each delta.
        bounds = [spread(delta.changes, graph.users) for delta in deltas]
        self._possible = set.intersection(*bounds)
        # A definition that runs all the changes on import may fail there, for every importer.
        self._risky = {n for n in graph.loads.keys() & self._possible if any(graph.uses({n}))}
        spread((node(split(n)[0], ON_IMPORT) for n in self._risky), graph.users, self._possible)
        modules = graph.linked.modules
        self._modules = {n for nodes in (self._possible, *bounds) for n in modules if n in nodes}
        active = (
            n for delta in deltas for n, change in delta.changes.items() if not change.is_passive
        )
        self._first = self._possible.intersection([*graph.tests, *graph.folders, *active, *also])
        self._solve(self._first)
        self.selection = self._select()
        if not self.observers:
            self._try_the_rest()
        if self.observers:
            present = map(language_of, {n.rpartition("::")[0] for n in self._possible})
            self.selection = replace(self.selection, languages=frozenset(filter(None, present)))

    def _try_the_rest(self) -> None:
        """No test and no changed symbol observes them all; some other symbol still may."""
        self.graph.main.prepare({split(n)[0] for n in self._possible})
        symbols = ((n, self.graph.main.symbol(n)) for n in self._possible - self._first)
        rest = sorted(n for n, symbol in symbols if symbol and symbol.refs)
        for start in range(0, len(rest), _BATCH):
            self._solve(rest[start : start + _BATCH])
            if self.observers:
                return

    def _solve(self, candidates: Iterable[Node]) -> None:
        roots = {*candidates, *self._risky, *self._modules}
        self.graph.cover(roots)
        self._roots, self._masks = flow(self.graph, roots)
        self._places = {root: place for place, root in enumerate(self._roots)}
        self._module_bits = self.mask(self._modules)
        self._importers: dict[int, int] = {}
        common = -1
        for delta in self._deltas:
            common &= self.reaching(delta.changes)
        risky = self._risky.intersection(self.roots(common))
        self._failing = sorted({node(split(load)[0], ON_IMPORT) for load in risky})
        if self._every_importer and risky:
            plainly_using = self.graph.linked.plainly_using
            sure = risky.intersection(*(spread(d.changes, plainly_using) for d in self._deltas))
            common |= self.reaching(node(split(load)[0], ON_IMPORT) for load in sure)
        tests = self.mask(self.graph.tests)
        for module in self._failing:
            if not self._importing(module) & tests & common:
                importers = self.reaching([module]) & tests
                common |= 0 if importers & common else self.mask(self.roots(importers)[:1])
        self.observers = self.roots(common)

    def at_risk(self) -> Iterator[list[Node]]:
        """For each module that may fail on import, the tests that import it."""
        tests = self.mask(self.graph.tests)
        return (self.roots(self.reaching([module]) & tests) for module in self._failing)

    def reaching(self, targets: Iterable[Node]) -> int:
        """The observers that reach any of the targets, themselves or by what they import."""
        mask = self._directly_reaching(targets)
        modules = mask & self._module_bits
        if modules not in self._importers:
            importers, seen, new = 0, modules, modules
            while new:
                importers |= self._importing(*self.roots(new))
                new = importers & self._module_bits & ~seen
                seen |= new
            self._importers[modules] = importers
        return mask | self._importers[modules]

    def _directly_reaching(self, targets: Iterable[Node]) -> int:
        mask = 0
        for target in targets:
            mask |= self._masks.get(target, 0)
        return mask

    def _importing(self, *modules: Node) -> int:
        return self._directly_reaching(node(split(module)[0], IMPORTED) for module in modules)

    def mask(self, observers: Iterable[Node]) -> int:
        digits = bytearray(b"0" * (len(self._roots) + 1))
        for observer in self._places.keys() & observers:
            digits[-1 - self._places[observer]] = ord("1")
        return int(digits, 2)

    def roots(self, mask: int) -> list[Node]:
        return sorted(compress(self._roots, f"{mask:b}"[::-1].encode().translate(_AS_FLAGS)))

    def chain(self, observer: Node, targets: Collection[Node]) -> list[Node]:
        """A short path by which an observer reaches one of the targets; empty if there is none."""
        bit, seen = self.mask([observer]), 0
        goals, mask = [targets], self._directly_reaching(targets)
        while not mask & bit:  # Only by what it imports, then.
            modules = self.roots(mask & self._module_bits & ~seen)
            if not modules:
                return []
            goals.append([node(split(module)[0], IMPORTED) for module in modules])
            seen, mask = seen | mask, self._importing(*modules)
        path = self._path(observer, goals.pop())
        while goals:
            path += self._path(node(split(path[-1])[0], ON_IMPORT), goals.pop())
        return path

    def _path(self, root: Node, targets: Collection[Node]) -> list[Node]:
        """Within one root's own cone. A weak edge is shown from the use of the name."""
        graph, linked, bit = self.graph, self.graph.linked, 1 << self._places[root]
        answers: dict[int, bool] = {}  # Most nodes share a few masks, which are slow to look into.

        def is_inside(step: Node) -> bool:
            mask = self._masks.get(step, 0)
            if id(mask) not in answers:
                answers[id(mask)] = bool(mask & bit)
            return answers[id(mask)]

        def on(sources: set[Node]) -> set[Node]:
            weak = (TARGET(g) for g in related(sources, linked.triggered) if is_inside(HOLDER(g)))
            return {*related(sources, graph.edges), *weak}

        def back(ends: set[Node]) -> Iterable[Node]:
            weak = (TRIGGER(g) for g in related(ends, linked.gates_to) if is_inside(HOLDER(g)))
            return filter(is_inside, {*graph.covered_users(ends), *weak})

        ends = list(filter(is_inside, targets))
        return shortest(root, ends, Way(on, graph.edges), Way(back, linked.users))

    def _select(self) -> Selection:
        graph, observers = self.graph, set(self.observers)
        folders = (f for n, f in graph.folders.items() if n in observers and f is not None)
        # Tests in a language that gitgate cannot see into cannot be listed.
        whole = sorted({f for f in folders if not f or graph.readers.has_foreign_code(f)})
        unlisted = () if "" in whole else tuple(whole)
        exact = shorten(graph.tests, observers)
        files = {test.partition("::")[0] for test in graph.linked.told_by_file.intersection(exact)}
        tests = {*files, *(test for test in exact if test.partition("::")[0] not in files)}
        return Selection(tuple(sorted(tests)), bool(whole), unlisted, exact=exact)


def affected(delta: Delta) -> Selection:
    """The tests that one change can affect. A test file that changed must at least be collected."""
    if not delta.paths:
        return Selection()
    graph = graph_of([delta])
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
