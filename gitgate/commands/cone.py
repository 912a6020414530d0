"""`cone`: what a symbol or path depends on, what depends on it, and why."""

from dataclasses import dataclass

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.git.merge import replace_files
from gitgate.git.repo import Repo
from gitgate.git.workspace import tree_of
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Change, Delta, compare, why_unseen
from gitgate.graph.cones import observers_of
from gitgate.graph.explain import Explainer, Link, Place
from gitgate.graph.routes import Route, Routes
from gitgate.graph.selection import Selection
from gitgate.graph.subject import Subject, find_subject, is_part
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import CONTENT, EXISTS, Node, shallow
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
    graph, (delta,) = graph_of((_as_changed(trees, tree, subject),))
    tree.prepare(tree.sources)
    routes, every_test = Routes(graph), tree.index().tests(tree.sources)
    explainer = Explainer(graph, routes)
    own = {n for n, change in delta.changes.items() if change.new and change.new.kind != Kind.DOC}
    inside = set(filter(None, map(explainer.place, own)))
    own.update(test for test in every_test if explainer.place(test) in inside)  # for its fixtures

    def is_outside(place: Place) -> bool:
        is_within = place.path and f"{place.path}/".startswith(f"{subject.path}/".lstrip("/"))
        return place not in inside and not (is_within and not subject.name)

    def told(found: dict[Node, Route], order: int) -> dict[Place, Chain]:
        chains: dict[Place, Chain] = {}
        for end, route in found.items():
            place = explainer.place(end)
            if place and is_outside(place):
                chain = explainer.chain(route[::order])[::order]
                if chain and (place not in chains or len(chain) < len(chains[place])):
                    chains[place] = chain
        return dict(sorted(chains.items()))

    observers = routes.reverse(delta)
    observers = {n: _from_a_place(route, explainer) for n, route in observers.items()}
    tests = ((explainer.place(n), every_test[n].id) for n in observers if n in every_test)
    test_ids = {place: test_id for place, test_id in tests if place}
    symbol = tree.symbols(subject.path).get(subject.name)
    return Cone(
        subject,
        symbol.line if symbol else 0,
        _less_idle_imports(told(routes.forward(own), 1)),
        told(observers, -1),
        test_ids,
        observers_of(graph, [delta], every_importer=True).selection(),
        {path: why for path in sorted(delta.paths) if (why := why_unseen(tree, path))},
    )


def _as_changed(trees: Snapshots, tree: Snapshot, subject: Subject) -> Delta:
    """What a verdict would see if all of the subject had been edited."""
    paths = [p for p in tree.files if p == subject.path or is_under(p, subject.path)]
    without = trees[replace_files(trees.repo, tree.tree, dict.fromkeys(paths))]
    changes = compare(without, tree).changes
    if subject.name:
        edited = [n for n, change in changes.items() if _edits(change, subject.name)]
        wanted = {*edited, *map(shallow, edited), Node(subject.path, CONTENT)}
        changes = {n: change for n, change in changes.items() if n in wanted}
    else:
        changes = {n: change for n, change in changes.items() if n.name != EXISTS}
    return Delta(tree, tree, paths, changes)


def _edits(change: Change, name: str) -> bool:
    symbol = change.new
    return symbol is not None and symbol.kind not in (Kind.DOC, Kind.LOAD) and is_part(symbol, name)


def _from_a_place(route: Route, explainer: Explainer) -> Route:
    """A route that starts at no place, as at one of a file's imports, is told from the file."""
    return route if explainer.place(route[0]) else (Node(route[0].path, CONTENT), *route)


def _less_idle_imports(chains: dict[Place, Chain]) -> dict[Place, Chain]:
    """Importing a module that runs nothing is not worth a line."""
    busy = (chain for place, chain in chains.items() if place.kind != "import")
    passed = {link.used for chain in busy for link in chain}
    return {place: chain for place, chain in chains.items() if place in passed}
