"""Both cones of a change, with one route through the graph to each node in them.

A route starts at the change. Who observes it is for `Cones` to say, as in a verdict.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence

from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones
from gitgate.graph.graph import Graph
from gitgate.graph.relations import HOLDER, TRIGGER, related
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import (
    CONTENT,
    IMPORTED,
    ON_IMPORT,
    Node,
    folder_of,
    node,
    split,
)

Route = tuple[Node, ...]

_BATCH = 8000  # symbols at a time, to bound memory
_START = ""  # no node's name


def _on_import(graph: Graph) -> dict[Node, list[Node]]:
    """What an import runs. Each has a cone of its own, as importers get hold of nothing in it."""
    runs = defaultdict(list)
    for module in (n for n in graph.edges if n.endswith(ON_IMPORT)):
        runs[node(split(module)[0], IMPORTED)].append(module)
    for load, defined in sorted(graph.loads.items()):
        if graph.edges.get(load) and "<statement" not in defined:
            runs[node(split(load)[0], ON_IMPORT)].append(load)
    return runs


def is_sure(graph: Graph, user: Node, used: Node) -> bool:
    """Whether a step of a route holds for every observer, as a weak edge does not."""
    return (
        used in graph.edges.get(user, ())
        or user.endswith((IMPORTED, ON_IMPORT))
        or used.endswith(CONTENT)
    )


def forward(graph: Graph, sources: Iterable[Node]) -> dict[Node, Route]:
    """All that the sources reach, each on its own."""
    walker = _Walker(graph)
    walker.add_data_files(graph)
    walk, runs = walker.walk, _on_import(graph)
    routes: dict[Node, Route] = {}
    for source in sorted(sources):
        for end, route in walk((source,)).items():
            if end not in routes or len(route) < len(routes[end]):
                routes[end] = route
    pending = deque(routes)
    while pending:
        importer = pending.popleft()
        for root in runs.get(importer, ()):
            if root not in routes:  # Else its cone lies within one that has been walked.
                new = {n: r for n, r in walk((*routes[importer], root)).items() if n not in routes}
                routes |= new
                pending += new
    return routes


class _Walker:
    def __init__(self, graph: Graph) -> None:
        self._edges = {source: sorted({*targets}) for source, targets in graph.edges.items()}
        self._gates = defaultdict(list)
        for gate in sorted({gate for gates in graph.linked.held.values() for gate in gates}):
            self._gates[TRIGGER(gate)].append(gate)
            self._gates[HOLDER(gate)].append(gate)

    def add_data_files(self, graph: Graph) -> None:
        """The graph links one only once it changes."""
        for path in sorted(graph.main.files.keys() - graph.main.sources):
            for reader in graph.readers.of(path):
                if folder_of(reader) is None:
                    self._edges.setdefault(reader, []).append(node(path, CONTENT))

    def walk(self, start: Route, until: Collection[Node] = ()) -> dict[Node, Route]:
        """One observer's cone, less its imports'; or as much as leads to one of `until`."""
        routes, pending = {start[-1]: start}, deque(start[-1:])
        while pending:
            if (here := pending.popleft()) in until:
                return {here: routes[here]}
            steps = [(here, target) for target in self._edges.get(here, ())]
            for trigger, holder, target in self._gates.get(here, ()):
                if trigger in routes and holder in routes:
                    steps.append((trigger, target))
            for origin, target in steps:
                if target not in routes:
                    routes[target] = (*routes[origin], target)
                    pending.append(target)
        return routes


def reverse(graph: Graph, delta: Delta) -> dict[Node, Route]:
    """Every symbol, test and import that observes the change."""
    import networkx as nx  # It takes longer to load than most verdicts take.

    users: nx.DiGraph[Node] = nx.DiGraph()
    for links in (graph.edges, _on_import(graph)):
        users.add_edges_from((used, user) for user in sorted(links) for used in sorted(links[user]))
    weak = set(map(TRIGGER, related(delta.changes, graph.linked.gates_to)))
    direct = {user for trigger in weak if trigger in users for user in users[trigger]}

    # Whoever surely reaches an observer is one too, so few need a search of their own.
    seeds: dict[Node, Route] = {changed: (changed,) for changed in sorted(delta.changes)}
    users.add_edges_from((_START, changed) for changed in seeds)
    explained = nx.descendants(users, _START)
    observers: set[Node] = set()
    walk = _Walker(graph).walk

    def seed(observer: Node, chain: Sequence[Node]) -> None:
        if chain:
            seeds[observer] = tuple(reversed(chain))
            users.add_edge(_START, observer, weight=len(chain))
            explained.update(nx.descendants(users, observer), [observer])

    for cones in _asked_of_every_symbol(graph, delta):
        observers.update(cones.observers)
        ordered = sorted(
            cones.observers,
            key=lambda n: (n not in direct, not n.endswith(ON_IMPORT), n in graph.tests),
        )
        for observer in ordered:
            if observer not in explained or (observer in direct and observer not in seeds):
                reached = walk((observer,), until=delta.changes)
                seed(observer, next((reached[n] for n in reached if n in delta.changes), ()))
        for observer in ordered:  # The slow search, which also follows imports behind weak edges.
            if observer not in explained:
                seed(observer, cones.chain(observer, delta.changes))
    paths = nx.single_source_dijkstra_path(users, _START)
    return {n: (*seeds[paths[n][1]], *paths[n][2:]) for n in sorted(observers) if n in paths}


def _asked_of_every_symbol(graph: Graph, delta: Delta) -> Iterator[Cones]:
    symbols = [
        node(path, name)
        for path in graph.main.sources
        for name, symbol in graph.main.symbols(path).items()
        if symbol.kind not in (Kind.IMPORT, Kind.DOC, Kind.ATTRIBUTE)
    ]
    for start in range(0, len(symbols) or 1, _BATCH):
        yield Cones(graph, [delta], every_importer=True, also=symbols[start : start + _BATCH])
