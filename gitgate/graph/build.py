"""Builds the graph for some changes, with the observers of those that are not symbols."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.changes import Change, Delta
from gitgate.graph.cross_language import named_sources, opaque_callers
from gitgate.graph.graph import Edge, Graph, linked_graph
from gitgate.graph.imports import import_changes
from gitgate.graph.readers import Readers
from gitgate.graph.scanners import Scanners
from gitgate.graph.startup import with_startup_edges
from gitgate.graph.unnamed import with_member_patterns, with_unnamed_modules
from gitgate.languages.core.interface import (
    ON_IMPORT,
    TEXT,
    USES_A_LIBRARY,
    Node,
    folder_node,
    folder_of,
    library_node,
    package_node,
)
from gitgate.languages.packages import owner_of, reached_imports, read_pins
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, is_documentation, role_of
from gitgate.trees import folders_above


@lru_cache(maxsize=1)  # The verdict and the evidence mostly ask about the same changes.
def graph_of(deltas: tuple[Delta, ...], *others: Snapshot) -> tuple[Graph, tuple[Delta, ...]]:
    """The graph for deltas that lead to one tree; and each, with the changes that it alone tells.

    `others` are more trees whose edges count.
    """
    tree, readers = deltas[0].new, Readers(deltas[0].new)
    graph = linked_graph(tree, [*others, *(delta.old for delta in deltas)])
    graph, scanners = graph.including(n for d in deltas for n in d.changes), Scanners(graph)
    paths = {path for delta in deltas for path in delta.paths}

    graph = graph.with_edges(named_sources(tree, readers, paths))
    graph = _with_opaque_callers(graph)
    graph, feeders = with_startup_edges(graph)
    graph = with_member_patterns(with_unnamed_modules(graph))

    texts = [edge for path in paths for edge in _text_edges(graph, readers, scanners, path)]
    files = [edge for delta in deltas for edge in _file_edges(graph, readers, delta)]
    graph = _with_folders(graph, [observer for observer, _ in files]).with_edges([*texts, *files])

    whole = []
    for delta in deltas:
        read = (text for path in delta.paths if graph.users(text := Node(path, TEXT)))
        delta = delta.including(Change(text, is_passive=True) for text in read)
        changes, cycles = import_changes(graph, feeders, delta)
        graph = graph.including(change.node for change in changes).with_failing_loads(cycles)
        whole.append(delta.including(changes))
    return graph, tuple(whole)


def _with_opaque_callers(graph: Graph) -> Graph:
    callers = list(opaque_callers(graph.tree))
    graph = graph.with_edges((observer, n) for observer, reached, _ in callers for n in reached)
    return replace(graph, folders={observer: folder for observer, _, folder in callers})


def _with_folders(graph: Graph, observers: Iterable[Node]) -> Graph:
    """Whoever observes a folder observes those above it. Some of the observers are folders."""
    observed = {o: folder for o in observers if (folder := folder_of(o)) is not None}
    leaves = {*observed.values(), *(path.rpartition("/")[0] for path in graph.tree.files)}
    every = {folder for leaf in leaves for folder in (leaf, *folders_above(leaf))} - {""}
    graph = graph.with_edges((folder_node(f), folder_node(posixpath.dirname(f))) for f in every)
    return replace(graph, folders={**graph.folders, **observed})


def _text_edges(graph: Graph, readers: Readers, scanners: Scanners, path: str) -> list[Edge]:
    """To a test that reads source, comments and layout are no more inert than the rest."""
    found = scanners.of(path)
    if role_of(path) == Role.SOURCE:
        found += readers.reading_as_text(path, lambda symbol: USES_A_LIBRARY in graph.uses(symbol))
    return [(reader, Node(path, TEXT)) for reader in found]


def _file_edges(graph: Graph, readers: Readers, delta: Delta) -> Iterator[Edge]:
    """To each changed file that is not seen as symbols, from its readers and their imports."""
    read_files = set(graph.nodes.paths_of(graph.tables.read_files.ravel()))
    statements = graph.tables.evaluated.ravel()
    for change in delta.changes.values():
        if change.kind != "symbol" and change.node.name != ON_IMPORT:
            observers = _observers(graph, readers, delta, change, change.path in read_files)
            reading = graph.nodes.paths_of(statements[graph.plainly_using(observers)[statements]])
            observers.update(Node(path, ON_IMPORT) for path in reading)
            yield from ((observer, change.node) for observer in observers)


def _observers(
    graph: Graph, readers: Readers, delta: Delta, change: Change, is_known_read: bool
) -> set[Node]:
    tree, path, role = graph.tree, change.path, role_of(change.path)
    if role == Role.SOURCE and change.is_passive:  # Only its comments or layout differ.
        observers = set(readers.by_name(path))
    else:
        observers = readers.of(path, is_known_read)
    if role == Role.DATA:
        if readers.by_name(path) or _was_named(delta, path):
            observers = readers.past_folders(path, observers, graph.users)
        if not is_known_read:  # A library may load it by a convention of its own.
            observers |= {library_node(""), library_node(tree.package_of(path))}
    if change.is_passive or role in (Role.POLICY, Role.UNTESTED):
        pass
    elif change.kind == "lockfile" or role in (Role.MANIFEST, Role.CONFIG):
        users = _package_users(delta, path)
        observers |= _configured(tree, readers, path, role) if users is None else users
    elif change.reason == "is a submodule":
        observers |= readers.package(path)
    return observers


def _was_named(delta: Delta, path: str) -> bool:
    """Whether the file went together with the code that named it."""
    removed = (change.old for change in delta.changes.values() if change.old)
    names = (posixpath.basename(text) for symbol in removed for text in symbol.strings)
    return path not in delta.new.files and posixpath.basename(path) in names


def _configured(tree: Snapshot, readers: Readers, path: str, role: Role) -> set[Node]:
    folder = posixpath.dirname(path)
    if role in (Role.REQUIREMENTS, Role.CONFIG) and not is_documentation(path):
        # In `ci/` or `requirements/`, such a file is about the package around it.
        is_own = role == Role.CONFIG and any(s.startswith(f"{folder}/") for s in tree.sources)
        folder = folder if is_own else tree.package_of(path)
    elif path.endswith(".lockfile"):
        folder = tree.package_of(path)
    dependents = readers.package(path, with_dependents=True) if role == Role.MANIFEST else set()
    return {folder_node(folder), *(dependents if path in tree.files else ())}


def _package_users(delta: Delta, path: str) -> set[Node] | None:
    """The imports that a change of packages reaches, if that can be told."""
    versions = [read_pins(path, tree.read(path)) for tree in (delta.old, delta.new)]
    before, after = versions
    language = owner_of(path)
    ecosystem = language.rules.ecosystem if language else None
    if not ecosystem or before.rest != after.rest or is_documentation(path):
        return None
    names = {*before.packages, *after.packages}
    changed = sorted(n for n in names if before.packages.get(n) != after.packages.get(n))
    if role_of(path) == Role.MANIFEST:
        places = (posixpath.join(f, n) for f in folders_above(path) for n in ecosystem.locks)
        locks = list(filter(delta.new.files.__contains__, places))
        nearest = (p for p in locks if posixpath.dirname(p) == posixpath.dirname(locks[0]))
        versions = [read_pins(lock, delta.new.read(lock)) for lock in nearest]
    sources = (source for source in delta.new.sources if language_of(source) is language)
    imported = {name for source in sources for name in delta.new.index().summary(source).packages}
    reached = reached_imports(ecosystem, changed, versions, imported) if changed else None
    if reached is None or (not reached and ecosystem.loads_unimported):
        return None
    return set(map(package_node, reached))
