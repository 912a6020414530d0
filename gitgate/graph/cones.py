"""Who observes which changes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import and_

import numpy as np

from gitgate.cache.nodes import Flags, Ids, NodeKind, as_ids
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.flow import Flow
from gitgate.graph.graph import Graph
from gitgate.graph.paths import shortest
from gitgate.graph.readers import Readers
from gitgate.graph.relation import distinct
from gitgate.graph.selection import Selection, shorten
from gitgate.languages.core.interface import ON_IMPORT, Node
from gitgate.languages.registry import language_of

_BATCH = 8000  # observers at a time, to bound memory


class Bounds:
    """The most that could observe every one of several deltas, if each conditional edge held."""

    def __init__(self, graph: Graph, deltas: Sequence[Delta]) -> None:
        nodes, users, loads = graph.nodes, graph.possible_users, graph.tables.loads[:, 0]
        each = [users.closure(nodes.ids(delta.changes), graph.nothing()) for delta in deltas]
        of_all: Flags = reduce(and_, each)
        # A definition that runs all the changes on import may fail there, for every importer.
        loads = loads[of_all[loads]]
        self.may_fail = distinct(loads[graph.edges.expand(loads)[0]])
        self.possible = users.closure(_beside(graph, self.may_fail, NodeKind.ON_IMPORT), of_all)
        modules = graph.tables.modules[:, 0]
        self.modules = modules[np.any([bound[modules] for bound in (self.possible, *each)], axis=0)]


class Cones:
    """The cones of some candidates, and which of them observe every one of several deltas.

    A set of observers is given as a mask, with a bit for each. Importers reach a module only by
    its door, the node IMPORTED, so what its import runs is worked out once, as a cone of its own.
    """

    def __init__(
        self,
        graph: Graph,
        deltas: Sequence[Delta],
        bounds: Bounds,
        candidates: Ids,
        every_importer: bool,
    ) -> None:
        self.graph, self._bounds = graph, bounds
        roots = distinct(np.concatenate([candidates, bounds.may_fail, bounds.modules]))
        self._flow = Flow(graph, roots)
        self._modules = self._flow.mask(bounds.modules)
        self.tests = self._flow.mask(graph.tables.tests.ravel())
        self._all_importing = cache(self._find_all_importing)
        common = reduce(and_, (self.reaching(delta.changes) for delta in deltas))
        may_fail = self._flow.roots(common & self._flow.mask(bounds.may_fail))
        if every_importer and len(may_fail):
            is_plain = np.all([graph.plainly_using(d.changes)[may_fail] for d in deltas], axis=0)
            common |= self._reaching(_beside(graph, may_fail[is_plain], NodeKind.ON_IMPORT))
        self.observing = self._with_an_importer_of_each(may_fail, common)

    def _with_an_importer_of_each(self, may_fail: Ids, common: int) -> int:
        """A failure on import fails all importers alike, so one test will do."""
        nodes, tests = self.graph.nodes, self.tests
        modules = sorted(Node(path, ON_IMPORT) for path in nodes.paths_of(may_fail))
        doors = nodes.beside(ids := nodes.ids(modules), NodeKind.IMPORTED)
        for module, door in zip(ids[:, None], doors[:, None], strict=True):
            if not self._flow.reaching(door[door >= 0]) & tests & common:
                importers = self._reaching(module) & tests
                common |= 0 if importers & common else self.mask(self.roots(importers)[:1])
        return common

    def mask(self, observers: Iterable[Node]) -> int:
        return self._flow.mask(self.graph.nodes.ids(observers))

    def roots(self, mask: int) -> list[Node]:
        return sorted(self.graph.nodes.at(self._flow.roots(mask)))

    def reaching(self, targets: Iterable[Node]) -> int:
        """The observers that reach any of the targets, themselves or by what they import."""
        return self._reaching(self.graph.nodes.ids(targets))

    def _reaching(self, targets: Ids) -> int:
        mask = self._flow.reaching(targets)
        return mask | self._all_importing(mask & self._modules)

    def _find_all_importing(self, modules: int) -> int:
        importers, seen = 0, modules
        while modules:
            importers |= self._flow.reaching(self._doors(modules))
            modules = importers & self._modules & ~seen
            seen |= modules
        return importers

    def _doors(self, modules: int) -> Ids:
        """The nodes that stand for these modules to their importers."""
        return _beside(self.graph, self._flow.roots(modules), NodeKind.IMPORTED)

    def chain(self, observer: Node, targets: Collection[Node]) -> list[Node]:
        """A short path by which an observer reaches one of the targets; empty if there is none."""
        bit, seen, goals = self.mask([observer]), 0, [self.graph.nodes.ids(targets)]
        while not (mask := self._flow.reaching(goals[-1])) & bit:  # Only by what it imports, then.
            if not (modules := mask & self._modules & ~seen):
                return []
            goals.append(self._doors(modules))
            seen |= mask
        path: list[Node] = []
        for goal in reversed(goals):
            root = self.graph.nodes.id_of(Node(path[-1].path, ON_IMPORT) if path else observer)
            path += shortest(self.graph, root, goal, self._flow.cone(root))
        return path

    def selection(self) -> Selection:
        """The tests among the observers."""
        if not self.observing:
            return Selection()
        graph, nodes = self.graph, self.graph.nodes
        folders = (graph.folders[n] for n in self.roots(self.observing & self.mask(graph.folders)))
        # Tests in a language that gitgate cannot see into cannot be listed.
        has_foreign_code = Readers(graph.tree).has_foreign_code
        whole = sorted({f for f in folders if f == "" or (f and has_foreign_code(f))})
        ids = self._flow.roots(self.observing & self.tests)
        known = graph.tree.index().tests(nodes.paths_of(ids))
        chosen = [known[node] for node in nodes.at(ids)]
        exact = shorten({test.id for test in chosen}, [test.id for test in known.values()])
        unnamed = {test.id for test in chosen if test.is_told_by_file}.intersection(exact)
        files = {test.partition("::")[0] for test in unnamed}
        tests = {*files, *(test for test in exact if test.partition("::")[0] not in files)}
        present = map(language_of, nodes.paths_of(np.flatnonzero(self._bounds.possible)))
        return Selection(
            tuple(sorted(tests)),
            everything=bool(whole),
            unlisted=() if "" in whole else tuple(whole),
            languages=frozenset(filter(None, present)),
            exact=exact,
        )


def observers_of(
    graph: Graph,
    deltas: Sequence[Delta],
    *,
    also: Iterable[Node] = (),
    every_importer: bool = False,
    lists_tests: bool = True,
) -> Cones:
    """Finds what observes every one of the deltas, among the tests, the changes and `also`.

    If none of these does, any other symbol is tried. Where a failure on import is plain to foresee,
    `every_importer` lists all the tests that it fails. Unless `lists_tests`, tests are tried only
    if no change is an observer.
    """
    bounds = Bounds(graph, deltas)
    active = (n for delta in deltas for n, change in delta.changes.items() if not change.is_passive)
    changed = graph.nodes.ids([*active, *graph.folders, *also])
    with_tests = np.concatenate([changed, graph.tables.tests.ravel()])

    def batches() -> Iterator[Ids]:
        for ids in [with_tests] if lists_tests else [changed, with_tests]:
            yield ids[bounds.possible[ids]]
        rest = np.flatnonzero(bounds.possible & ~graph.nodes.flags(with_tests))
        yield from _batches_of_symbols(graph, rest)

    for candidates in batches():
        if (cones := Cones(graph, deltas, bounds, candidates, every_importer)).observing:
            break
    return cones


def _batches_of_symbols(graph: Graph, ids: Ids) -> Iterator[Ids]:
    """Those of the nodes that are symbols, and refer to something."""
    graph.tree.prepare(graph.nodes.paths_of(ids))
    named = sorted(zip(graph.nodes.at(ids), ids.tolist(), strict=True))
    ids = as_ids(i for node, i in named if (symbol := graph.tree.symbol(node)) and symbol.refs)
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def _beside(graph: Graph, ids: Ids, kind: NodeKind) -> Ids:
    found = graph.nodes.beside(ids, kind)
    return found[found >= 0]


def affected(delta: Delta) -> Selection:
    """The tests that one change can affect. A test file that changed must at least be collected."""
    if not delta.paths:
        return Selection()
    graph, (delta,) = graph_of((delta,))
    selection = observers_of(graph, [delta]).selection()
    edited = {change.path for change in delta.changes.values() if not change.is_passive}
    chosen = {test.partition("::")[0] for test in selection.tests}
    files = edited.intersection(t.id for t in graph.tree.index().tests(edited).values()) - chosen
    return replace(selection, tests=tuple(sorted({*selection.tests, *files})))
