"""`cone`: what a symbol or path depends on, what depends on it, and why."""

from dataclasses import dataclass

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.git.merge import replace_files
from gitgate.git.repo import Repo
from gitgate.git.workspace import tree_of
from gitgate.graph import routes
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Change, Delta, compare, why_unseen
from gitgate.graph.cones import Cones, Selection
from gitgate.graph.explain import Explainer, Link, Place
from gitgate.graph.subject import Subject, find_subject, is_part
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import CONTENT, EXISTS, Node, node, shallow, split
from gitgate.trees import is_under

Chain = tuple[Link, ...]  # from the subject outwards


@dataclass(frozen=True)
class Cone:
    subject: Subject
    line: int
    dependencies: dict[Place, Chain]
    dependents: dict[Place, Chain]
    test_ids: dict[Place, str]  # of the dependents that are tests
    selection: Selection
    opaque: dict[str, str]  # the subject's source files whose dependencies are unknown, and why


def cone(repo: Repo, text: str, head: str | None) -> Cone:
    trees = Snapshots(repo)
    tree = trees[tree_of(repo, head)]
    subject = find_subject(repo, tree, text)
    delta = _as_changed(trees, tree, subject)
    graph = graph_of([delta])
    graph.cover_all()
    tree.prepare(tree.sources)
    explainer = Explainer(graph)
    own = {n for n, change in delta.changes.items() if change.new and change.new.kind != Kind.DOC}
    inside = set(filter(None, map(explainer.place, own)))
    own.update(test for test in graph.tests if explainer.place(test) in inside)  # for its fixtures

    def is_outside(place: Place) -> bool:
        is_within = place.path and f"{place.path}/".startswith(f"{subject.path}/".lstrip("/"))
        return place not in inside and not (is_within and not subject.name)

    def told(found: dict[Node, routes.Route], order: int) -> dict[Place, Chain]:
        chains: dict[Place, Chain] = {}
        for end, route in found.items():
            place = explainer.place(end)
            if place and is_outside(place):
                chain = explainer.chain(route[::order])[::order]
                if chain and (place not in chains or len(chain) < len(chains[place])):
                    chains[place] = chain
        return dict(sorted(chains.items()))

    observers = routes.reverse(graph, delta)
    observers = {n: _from_a_place(route, explainer) for n, route in observers.items()}
    tests = ((explainer.place(n), graph.tests[n]) for n in observers if n in graph.tests)
    test_ids = {place: test_id for place, test_id in tests if place}
    symbol = tree.symbols(subject.path).get(subject.name)
    return Cone(
        subject,
        symbol.line if symbol else 0,
        _less_idle_imports(told(routes.forward(graph, own), 1)),
        told(observers, -1),
        test_ids,
        Cones(graph, [delta], every_importer=True).selection,
        {path: why for path in sorted(delta.paths) if (why := why_unseen(tree, path))},
    )


def _as_changed(trees: Snapshots, tree: Snapshot, subject: Subject) -> Delta:
    """What a verdict would see if all of the subject had been edited."""
    paths = [p for p in tree.files if p == subject.path or is_under(p, subject.path)]
    without = trees[replace_files(trees.repo, tree.tree, dict.fromkeys(paths))]
    changes = compare(without, tree).changes
    if subject.name:
        edited = [n for n, change in changes.items() if _edits(change, subject.name)]
        wanted = {*edited, *map(shallow, edited), node(subject.path, CONTENT)}
        changes = {n: change for n, change in changes.items() if n in wanted}
    else:
        changes = {n: change for n, change in changes.items() if split(n)[1] != EXISTS}
    return Delta(tree, tree, paths, changes)


def _edits(change: Change, name: str) -> bool:
    symbol = change.new
    return symbol is not None and symbol.kind not in (Kind.DOC, Kind.LOAD) and is_part(symbol, name)


def _from_a_place(route: routes.Route, explainer: Explainer) -> routes.Route:
    """A route that starts at no place, as at one of a file's imports, is told from the file."""
    return route if explainer.place(route[0]) else (node(split(route[0])[0], CONTENT), *route)


def _less_idle_imports(chains: dict[Place, Chain]) -> dict[Place, Chain]:
    """Importing a module that runs nothing is not worth a line."""
    busy = (chain for place, chain in chains.items() if place.kind != "import")
    passed = {link.used for chain in busy for link in chain}
    return {place: chain for place, chain in chains.items() if place in passed}
