"""Builds the graph for some changes, with the observers of those that are not symbols."""

import posixpath
from collections.abc import Iterable

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.changes import Change, Delta
from gitgate.graph.graph import Graph
from gitgate.graph.imports import add_import_changes
from gitgate.graph.relations import spread
from gitgate.graph.scanners import Scanners
from gitgate.languages.core.interface import (
    CONTENT,
    ON_IMPORT,
    TEXT,
    USES_A_LIBRARY,
    Node,
    folder_node,
    folder_of,
    library_node,
    node,
    package_node,
    split,
)
from gitgate.languages.packages import owner_of, reached_imports, read_pins
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, is_documentation, role_of
from gitgate.trees import folders_above


def graph_of(deltas: Iterable[Delta], others: Iterable[Snapshot] = ()) -> Graph:
    """The deltas lead to one tree. They gain the changes that only the graph can tell."""
    deltas = list(deltas)
    trees = [*others, *(delta.old for delta in deltas)]
    graph = Graph(deltas[0].new, trees, (path for delta in deltas for path in delta.paths))
    scanners = Scanners(graph.main, graph.linked)
    for delta in deltas:
        for path in delta.paths:
            _link_text(graph, delta, path, scanners)
        for change in list(delta.changes.values()):
            if change.kind != "symbol" and split(change.node)[1] != ON_IMPORT:
                _link_file(graph, delta, change)
        add_import_changes(graph, delta)
    return graph


def _link_text(graph: Graph, delta: Delta, path: str, scanners: Scanners) -> None:
    """To a test that reads source, comments and layout are no more inert than the rest."""
    text, readers = node(path, TEXT), scanners.of(path)
    if role_of(path) == Role.SOURCE:
        readers += graph.readers.reading_as_text(path, lambda s: USES_A_LIBRARY in graph.uses({s}))
    for reader in readers:
        graph.add(reader, [text])
    if any(graph.users({text})):
        delta.changes[text] = Change(text, is_passive=True)


def _link_file(graph: Graph, delta: Delta, change: Change) -> None:
    path, role, linked = change.path, role_of(change.path), graph.linked
    linked.need_users([node(path, CONTENT)])
    if role == Role.SOURCE and change.is_passive:  # Only its comments or layout differ.
        observers = set(graph.readers.by_name(path))
    else:
        observers = graph.readers.of(path, is_known_read=path in linked.read_files)
    if role == Role.DATA:
        if graph.readers.by_name(path) or _was_named(delta, path):
            observers = graph.readers.past_folders(
                path, observers, lambda used: graph.users({used}, by_trigger=True)
            )
        if path not in linked.read_files:  # A library may load it by a convention of its own.
            observers |= {library_node(""), library_node(graph.main.package_of(path))}
    if change.is_passive or role in (Role.POLICY, Role.UNTESTED):
        pass
    elif change.kind == "lockfile" or role in (Role.MANIFEST, Role.CONFIG):
        users = _package_users(graph, delta, path)
        observers |= _configured(graph, path, role) if users is None else users
    elif change.reason == "is a submodule":
        observers |= graph.readers.package(path)
    statements = spread(observers, linked.plainly_using) & linked.evaluated
    for observer in (*observers, *(node(split(n)[0], ON_IMPORT) for n in statements)):
        graph.add(observer, [change.node])
    folders = {o: folder for o in observers if (folder := folder_of(o)) is not None}
    graph.folders |= folders
    graph.link_folders(folders.values())


def _was_named(delta: Delta, path: str) -> bool:
    """Whether the file went together with the code that named it."""
    removed = (change.old for change in delta.changes.values() if change.old)
    names = (posixpath.basename(text) for symbol in removed for text in symbol.strings)
    return path not in delta.new.files and posixpath.basename(path) in names


def _configured(graph: Graph, path: str, role: Role) -> set[Node]:
    folder = posixpath.dirname(path)
    if role in (Role.REQUIREMENTS, Role.CONFIG) and not is_documentation(path):
        # In `ci/` or `requirements/`, such a file is about the package around it.
        is_own = role == Role.CONFIG and any(s.startswith(f"{folder}/") for s in graph.main.sources)
        folder = folder if is_own else graph.main.package_of(path)
    elif path.endswith(".lockfile"):
        folder = graph.main.package_of(path)
    dependents = (
        graph.readers.package(path, with_dependents=True) if role == Role.MANIFEST else set()
    )
    return {folder_node(folder), *(dependents if path in graph.main.files else ())}


def _package_users(graph: Graph, delta: Delta, path: str) -> set[Node] | None:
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
        locks = list(filter(graph.main.files.__contains__, places))
        nearest = (p for p in locks if posixpath.dirname(p) == posixpath.dirname(locks[0]))
        versions = [read_pins(lock, graph.main.read(lock)) for lock in nearest]
    sources = (source for source in graph.main.sources if language_of(source) is language)
    imported = {name for source in sources for name in graph.main.index.summary(source).packages}
    reached = reached_imports(ecosystem, changed, versions, imported) if changed else None
    if reached is None or (not reached and ecosystem.loads_unimported):
        return None
    return set(map(package_node, reached))
