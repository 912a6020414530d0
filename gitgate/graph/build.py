"""Joins the links of several trees into one graph."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import filter as matching
from functools import cache, cached_property

from gitgate.graph.changes import Change, Delta
from gitgate.graph.crossings import crossings
from gitgate.graph.readers import Readers
from gitgate.graph.snapshot import Snapshot
from gitgate.languages.facts import Kind
from gitgate.languages.interface import (
    EVERYTHING,
    IMPORT_CYCLE,
    IMPORTED,
    LOADED,
    ON_IMPORT,
    OUTSIDE,
    UNNAMED_MEMBER,
    Gate,
    Links,
    Node,
    folder_node,
    folder_of,
    member_node,
    node,
    package_node,
    shallow,
    split,
)
from gitgate.languages.packages import owner_of, reached_imports, read_pins
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, is_documentation, role_of
from gitgate.progress import counted
from gitgate.trees import folders_above

_VALUES = (Kind.VARIABLE, Kind.CONSTANT, Kind.IMPORT)


def closure(start: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen = set(start)
    pending = list(seen)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in seen:
                seen.add(other)
                pending.append(other)
    return seen


class Graph:
    """Every file of `main`, and the other trees' versions of the files that differ from it.

    That is enough for the edges of all the trees: a name looked up and not found is an edge too,
    so an unchanged file that resolves differently elsewhere already points at what changed.
    """

    def __init__(
        self, main: Snapshot, deltas: Iterable[Delta] = (), others: Iterable[Snapshot] = ()
    ) -> None:
        self.main = main
        self.readers = Readers(main)
        self.edges: dict[Node, set[Node]] = defaultdict(set)
        self.gates: set[Gate] = set()
        self.tests: dict[Node, str] = {}
        self.told_by_file: set[str] = set()
        self.loads: dict[Node, Node] = {}
        self.caches: set[Node] = set()
        self.unseen: set[Node] = set()
        # Observers of a whole folder, or of opaque code; None where that holds no test.
        self.folders: dict[Node, str | None] = {}
        self.callees: dict[Node, set[Node]] = defaultdict(set)
        self._evaluated: set[Node] = set()
        self._read_files: set[str] = set()
        self._users_of: dict[Node, list[Node]] = {}
        self._callers: dict[Node, set[Node]] = defaultdict(set)
        self._writers: dict[Node, set[Node]] = defaultdict(set)
        self._plain_steps = cache(self._find_plain_steps)
        deltas = list(deltas)
        main.prepare(main.sources)
        for links in (*map(main.links, counted(main.sources, "linking")), *main.tree_links):
            self._add(links)
            self.tests |= links.tests
            self.told_by_file |= links.told_by_file
        for tree in {*others, *(delta.old for delta in deltas)} - {main}:
            tree.prepare(paths := tree.differing(main))
            for path in paths:
                self._add(tree.links(path))
        self._evaluation = {
            statement: self.plainly_used(statement) for statement in self._evaluated
        }
        for statement, used in self._evaluation.items():
            self.edges[node(split(statement)[0], ON_IMPORT)].update(map(shallow, used))
        self._feeders = self._link_registries()
        for delta in deltas:
            for change in list(delta.changes.values()):
                if change.kind != "symbol" and split(change.node)[1] != ON_IMPORT:
                    self._link_file(delta, change)
            self._add_import_changes(delta)
        for source, target in crossings(main, self.readers, deltas, self.folders):
            self.edges[source].add(target)
        self._link_patterns()
        for leaf in {*map(posixpath.dirname, main.files), *filter(None, self.folders.values())}:
            for folder in filter(None, (leaf, *folders_above(leaf))):
                self.edges[folder_node(folder)].add(folder_node(posixpath.dirname(folder)))

    def _add(self, links: Links) -> None:
        for source, targets in links.edges.items():
            self.edges[source] |= targets
        self.gates.update(links.gates)
        self.loads |= links.loads
        self._read_files |= links.files
        self._evaluated |= links.evaluated
        self.caches |= links.caches
        self.unseen |= links.unseen | links.caches
        for caller, callee in links.calls:
            self._callers[callee].add(caller)
            self.callees[caller].add(callee)
        for writer, state in links.writes:
            self._writers[state].add(writer)

    @cached_property
    def modules(self) -> dict[Node, Node]:
        """For what each file does on import, the node by which importers reach that."""
        return {n: node(split(n)[0], IMPORTED) for n in self.edges if n.endswith(ON_IMPORT)}

    @cached_property
    def gates_by_end(self) -> dict[Node, list[tuple[Node, Node]]]:
        """For each end of a weak edge, the other end and the target."""
        gates = defaultdict(list)
        for trigger, holder, target in self.gates:
            gates[trigger].append((holder, target))
            gates[holder].append((trigger, target))
        return gates

    @cached_property
    def sure_users(self) -> dict[Node, list[Node]]:
        users = defaultdict(list)
        for source, targets in self.edges.items():
            for target in targets:
                users[target].append(source)
        for on_import, imported in self.modules.items():
            users[on_import].append(imported)
        return users

    def users_by(self, end: Callable[[Gate], Node]) -> Callable[[Node], list[Node]]:
        """Reverse edges, with each weak edge taken as a sure one from one of its ends."""
        weak, sure = defaultdict(list), self.sure_users
        for gate in self.gates:
            weak[gate.target].append(end(gate))
        return lambda n: [*sure.get(n, ()), *weak.get(n, ())]

    @cached_property
    def users(self) -> Callable[[Node], list[Node]]:
        return self.users_by(lambda gate: gate.holder)

    def plainly_used(self, start: Node) -> set[Node]:
        """What running `start` calls, and the values that those read, with no weak edge between."""

        return closure([start], self._plain_steps)

    def _find_plain_steps(self, source: Node) -> list[Node]:
        symbols = ((n, self.main.symbol(n)) for n in self.edges.get(source, ()))
        return [*self.callees.get(source, ()), *(n for n, s in symbols if s and s.kind in _VALUES)]

    def _link_registries(self) -> set[Node]:
        """State depends on whatever calls its writers on import. Returns those callers."""
        feeders, scripts = set(), self._scripts()
        for state, writers in self._writers.items():
            callers = closure(writers, lambda n: self._callers.get(n, ()))
            loads = callers & self.loads.keys()
            if (
                writers <= self.caches
            ):  # Making a value that happens to fill a cache registers nothing.
                direct = set().union(
                    writers, *(self._callers.get(writer, ()) for writer in writers)
                )
                loads = {n for n in loads if n in direct or not self._defines_variable(n)}
            feeders |= loads
            if state != OUTSIDE:
                self.unseen |= writers  # One test's write may serve the next.
                for load in loads:
                    if (path := split(load)[0]) in scripts:
                        self.gates.add(Gate(node(path, IMPORTED), state, self.loads[load]))
                    else:
                        self.edges[state].add(self.loads[load])
                continue
            # Anything may read the outside, so the way to such a write matters to all importers.
            for load in (n for n in loads if not self.loads[n].endswith(shallow(""))):
                way = closure([load], self.callees.__getitem__) & callers
                direct = writers.intersection([load, *self.callees[load]])
                self.edges[node(split(load)[0], ON_IMPORT)].update(map(shallow, way), direct)
        return feeders

    def _scripts(self) -> set[str]:
        """Files aside that no other file loads. What they register, only their own runs see."""
        aside = {path for path in self.main.sources if self.main.links(path).is_aside}
        doors = {node(path, door) for path in aside for door in (IMPORTED, EVERYTHING)}
        for source, targets in self.edges.items() if doors else ():
            for door in doors & targets:
                if split(source)[0] not in ("", split(door)[0]):
                    aside.discard(split(door)[0])
        return aside

    def _defines_variable(self, load: Node) -> bool:
        symbol = self.main.symbol(self.loads[load])
        return symbol is not None and symbol.kind == Kind.VARIABLE

    def _link_patterns(self) -> None:
        prefix = member_node("")
        members = {gate.trigger for gate in self.gates if gate.trigger.startswith(prefix)}
        members.discard(member_node("__doc__"))
        targets = {gate.target for gate in self.gates}.union(*self.edges.values())
        if UNNAMED_MEMBER in targets:
            symbols = (s for path in self.main.sources for s in self.main.symbols(path).values())
            named = {part for symbol in symbols for ref in symbol.refs for part in ref.parts}
            usual = {member for member in members if "__" not in member}
            self.edges[UNNAMED_MEMBER] = usual - set(map(member_node, named))
        for pattern in (
            target for target in targets if target.startswith(prefix) and "*" in target
        ):
            self.edges[pattern].update(matching(members, pattern))

    def _link_file(self, delta: Delta, change: Change) -> None:
        path, role = change.path, role_of(change.path)
        observers = self.readers.of(path, is_known_read=path in self._read_files)
        if role == Role.DATA:
            observers = self.readers.past_folders(path, observers, self._users_so_far)
        if change.is_passive or role in (Role.POLICY, Role.UNTESTED):
            pass
        elif change.kind == "lockfile" or role in (Role.MANIFEST, Role.CONFIG):
            users = self._package_users(delta, path)
            observers |= self._configured(path, role) if users is None else users
        elif change.reason == "is a submodule":
            observers |= self.readers.package(path)
        statements = (n for n, used in self._evaluation.items() if not used.isdisjoint(observers))
        for observer in (*observers, *(node(split(n)[0], ON_IMPORT) for n in statements)):
            self.edges[observer].add(change.node)
        self.folders |= {o: folder for o in observers if (folder := folder_of(o)) is not None}

    def _users_so_far(self, used: Node) -> list[Node]:
        if used not in self._users_of:
            found = [source for source, targets in self.edges.items() if used in targets]
            self._users_of[used] = found + [g.trigger for g in self.gates if g.target == used]
        return self._users_of[used]

    def _configured(self, path: str, role: Role) -> set[Node]:
        folder = posixpath.dirname(path)
        if role in (Role.REQUIREMENTS, Role.CONFIG) and not is_documentation(path):
            # In `ci/` or `requirements/`, such a file is about the package around it.
            is_own = role == Role.CONFIG and any(
                s.startswith(f"{folder}/") for s in self.main.sources
            )
            folder = folder if is_own else self.main.package_of(path)
        elif path.endswith(".lockfile"):
            folder = self.main.package_of(path)
        dependents = (
            self.readers.package(path, with_dependents=True) if role == Role.MANIFEST else set()
        )
        return {folder_node(folder), *(dependents if path in self.main.files else ())}

    def _package_users(self, delta: Delta, path: str) -> set[Node] | None:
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
            locks = list(filter(self.main.files.__contains__, places))
            nearest = (p for p in locks if posixpath.dirname(p) == posixpath.dirname(locks[0]))
            versions = [read_pins(lock, self.main.read(lock)) for lock in nearest]
        sources = (source for source in self.main.sources if language_of(source) is language)
        imported = {name for source in sources for name in self.main.links(source).packages}
        reached = reached_imports(ecosystem, changed, versions, imported) if changed else None
        if reached is None or (not reached and ecosystem.loads_unimported):
            return None
        return set(map(package_node, reached))

    def _add_import_changes(self, delta: Delta) -> None:
        """An import matters to all importers if it brings or drops effects, or closes a cycle."""
        changed, active = set(delta.paths), {split(load)[0] for load in self._feeders}

        def links(tree: Snapshot, path: str) -> Links:
            return (tree if path in changed else self.main).links(path)

        def loaded(tree: Snapshot, path: str) -> set[str]:
            def direct(file: str) -> Iterable[str]:
                targets = map(split, links(tree, file).edges.get(node(file, ON_IMPORT), ()))
                return (other for other, name in targets if name == IMPORTED)

            return closure([path], direct)

        def in_cycle(tree: Snapshot, one: str, other: str) -> bool:
            pairs = ((one, other), (other, one))
            return all(b in closure([a], lambda file: links(tree, file).imports) for a, b in pairs)

        for path in delta.paths:
            before, after = (tree.links(path).imports for tree in (delta.old, delta.new))
            if (
                list(before) == list(after)
                or path not in delta.old.files
                or path not in delta.new.files
            ):
                continue
            then, now = loaded(delta.old, path), loaded(delta.new, path)
            for dropped in (node(file, LOADED) for file in then - now):
                delta.changes.setdefault(dropped, Change(dropped, is_passive=True))
            orders = [
                [f for f in one if f in other and (f in active or self._has_effects(f))]
                for one, other in ((before, after), (after, before))
            ]
            files = (then ^ now) | {old for old, new in zip(*orders, strict=True) if old != new}
            feeders = [load for load in self._feeders if split(load)[0] in files - changed]
            for load in feeders:
                delta.changes.setdefault(load, Change(load, new=self.main.symbol(load)))
            closes = (
                in_cycle(delta.new, path, o) and not in_cycle(delta.old, path, o)
                for o in after.keys() - before.keys()
            )
            if any(closes):  # It may fail on import, as any load may.
                cycle = node(path, IMPORT_CYCLE)
                ring = closure([path], lambda file: links(delta.new, file).imports)
                self.loads[cycle] = cycle
                self.edges[cycle] = self.callees[cycle] = {
                    node(file, IMPORT_CYCLE) for file in ring
                }
                delta.changes[cycle] = Change(cycle)
            if feeders or any(map(self._has_effects, files)):
                delta.changes.setdefault(node(path, ON_IMPORT), Change(node(path, ON_IMPORT)))

    def _has_effects(self, path: str) -> bool:
        targets = self.edges.get(node(path, ON_IMPORT), ())
        symbols = (self.main.symbol(target.removesuffix(shallow(""))) for target in targets)
        return any(s and s.kind != Kind.IMPORT and s.refs for s in symbols)
