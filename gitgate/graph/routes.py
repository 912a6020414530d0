"""Both cones of a change, with one route through the graph to each node in them.

A route starts at the change. Who observes it is for `Cones` to say, as in a verdict.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones, observers_of
from gitgate.graph.graph import Graph
from gitgate.graph.readers import Readers
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import CONTENT, IMPORTED, NOWHERE, ON_IMPORT, Node, folder_of

Route = tuple[Node, ...]

_BATCH = 8000  # symbols at a time, to bound memory


class Routes:
    """The whole graph by name, so that the same route is chosen whatever the ids are."""

    def __init__(self, graph: Graph) -> None:
        self._graph, at, tables = graph, graph.nodes.at, graph.tables
        names = at(np.arange(len(graph.nodes)))
        self._edges: dict[Node, list[Node]] = defaultdict(list)
        for user, used in zip(*(ids.tolist() for ids in graph.edges.columns()), strict=True):
            self._edges[names[user]].append(names[used])
        self._edges = {user: sorted({*used}) for user, used in self._edges.items()}
        self._conditional = defaultdict(list)
        for edge in sorted(set(zip(*map(at, tables.conditional.T), strict=True))):
            self._conditional[edge[0]].append(edge)
            self._conditional[edge[1]].append(edge)
        # What an import runs. Each has a cone of its own, as importers get hold of nothing in it.
        self._runs = defaultdict(list)
        for module in (user for user in self._edges if user.name == ON_IMPORT):
            self._runs[Node(module.path, IMPORTED)].append(module)
        for load, defined in sorted(zip(*map(at, tables.loads.T), strict=True)):
            if load in self._edges and "<statement" not in defined.name:
                self._runs[Node(load.path, ON_IMPORT)].append(load)

    def is_sure(self, user: Node, used: Node) -> bool:
        """Whether a step of a route holds for every observer, as a conditional edge does not."""
        is_implied = user.name in (IMPORTED, ON_IMPORT) or used.name == CONTENT
        return is_implied or used in self._edges.get(user, ())

    def forward(self, sources: Iterable[Node]) -> dict[Node, Route]:
        """All that the sources reach, each on its own."""
        edges, routes = self._edges_with_data_files(), dict[Node, Route]()
        for source in sorted(sources):
            for end, route in self._walk(edges, (source,)).items():
                if end not in routes or len(route) < len(routes[end]):
                    routes[end] = route
        pending = list(routes)
        for importer in pending:  # This grows.
            for root in self._runs.get(importer, ()):
                if root not in routes:  # Else its cone lies within one that has been walked.
                    cone = self._walk(edges, (*routes[importer], root))
                    pending += (new := {n: route for n, route in cone.items() if n not in routes})
                    routes |= new
        return routes

    def _edges_with_data_files(self) -> dict[Node, list[Node]]:
        """The graph links one only once it changes."""
        tree, edges = self._graph.tree, dict(self._edges)
        readers = Readers(tree)
        for path in sorted(tree.files.keys() - tree.sources):
            for reader in readers.of(path):
                if folder_of(reader) is None:
                    edges[reader] = [*edges.get(reader, ()), Node(path, CONTENT)]
        return edges

    def _walk(
        self, edges: dict[Node, list[Node]], start: Route, until: Collection[Node] = ()
    ) -> dict[Node, Route]:
        """One observer's cone, less its imports'; or as much as leads to one of `until`."""
        routes, pending = {start[-1]: start}, [start[-1]]
        for here in pending:  # This grows.
            if here in until:
                return {here: routes[here]}
            steps = [(here, target) for target in edges.get(here, ())]
            for trigger, holder, target in self._conditional.get(here, ()):
                if trigger in routes and holder in routes:
                    steps.append((trigger, target))
            for origin, target in steps:
                if target not in routes:
                    routes[target] = (*routes[origin], target)
                    pending.append(target)
        return routes

    def reverse(self, delta: Delta) -> dict[Node, Route]:
        """Every symbol, test and import that observes the change."""
        import networkx as nx  # It takes longer to load than most verdicts take.

        graph = self._graph
        users: nx.DiGraph[Node] = nx.DiGraph()
        for links in (self._edges, self._runs):
            users.add_edges_from((used, n) for n in sorted(links) for used in sorted(links[n]))
        triggers = graph.nodes.at(
            graph.conditional.leading_to(graph.nodes.ids(delta.changes))[:, 0]
        )
        direct = {user for trigger in triggers if trigger in users for user in users[trigger]}
        tests = set(graph.nodes.at(graph.tables.tests.ravel()))

        # Whoever surely reaches an observer is one too, so few need a search of their own.
        seeds: dict[Node, Route] = {changed: (changed,) for changed in sorted(delta.changes)}
        users.add_edges_from((NOWHERE, changed) for changed in seeds)
        explained = nx.descendants(users, NOWHERE)
        observers: set[Node] = set()

        def seed(observer: Node, chain: Sequence[Node]) -> None:
            if chain:
                seeds[observer] = tuple(reversed(chain))
                users.add_edge(NOWHERE, observer, weight=len(chain))
                explained.update(nx.descendants(users, observer), [observer])

        for cones in _asked_of_every_symbol(graph, delta):
            observers.update(ordered := cones.roots(cones.observing))
            ordered.sort(key=lambda n: (n not in direct, n.name != ON_IMPORT, n in tests))
            for observer in ordered:
                if observer not in explained or (observer in direct and observer not in seeds):
                    reached = self._walk(self._edges, (observer,), until=delta.changes)
                    seed(observer, next((reached[n] for n in reached if n in delta.changes), ()))
            for observer in ordered:  # This also follows imports behind conditional edges.
                if observer not in explained:
                    seed(observer, cones.chain(observer, delta.changes))
        paths = nx.single_source_dijkstra_path(users, NOWHERE)
        return {n: (*seeds[paths[n][1]], *paths[n][2:]) for n in sorted(observers) if n in paths}


def _asked_of_every_symbol(graph: Graph, delta: Delta) -> Iterator[Cones]:
    symbols = [
        Node(path, name)
        for path in graph.tree.sources
        for name, symbol in graph.tree.symbols(path).items()
        if symbol.kind not in (Kind.IMPORT, Kind.DOC, Kind.ATTRIBUTE)
    ]
    for start in range(0, len(symbols) or 1, _BATCH):
        yield observers_of(graph, [delta], every_importer=True, also=symbols[start:][:_BATCH])
