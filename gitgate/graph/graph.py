"""The edges of several trees as one graph, of which only what is walked is loaded."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import filter as matching
from itertools import chain

from gitgate.cache.records import word_key
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.cross_language import NamedSources, opaque_callers
from gitgate.graph.readers import Readers
from gitgate.graph.relations import HOLDER, TRIGGER, Relations, related, spread
from gitgate.graph.startup import Startup
from gitgate.graph.unnamed import UnnamedModules
from gitgate.languages.core.interface import UNNAMED_MEMBER, Node, folder_node, member_node
from gitgate.trees import folders_above

_MEMBER = member_node("")
_NOT_BY_PATTERN = (member_node("__doc__"), member_node("__subclasses__"))
_WILDCARDS = re.compile(r"[*?]|\[.*")


class Graph:
    """Every file of `main`, and the other trees' versions of the files that differ from it.

    That is enough for the edges of all the trees: a name looked up and not found is an edge too,
    so an unchanged file that resolves differently elsewhere already points at what changed.
    """

    def __init__(self, main: Snapshot, others: Iterable[Snapshot], changed: Iterable[str]) -> None:
        self.main, self.linked, self.readers = main, Relations(main), Readers(main)
        self.tests, self.loads = self.linked.tests, self.linked.loads
        # Whole only for what `cover` was given, and all that that reaches.
        self.edges: dict[Node, list[Node]] = {}
        # Observers of a whole folder, or of opaque code; None where that holds no test.
        self.folders: dict[Node, str | None] = {}
        self._implied: dict[Node, set[Node]] = defaultdict(set)  # edges that no linker gave
        self._implied_users: dict[Node, list[Node]] = defaultdict(list)
        self._covered: set[Node] = set()
        self._patterns_at = -1  # the number of rows that were loaded
        for tree in dict.fromkeys(tree for tree in others if tree is not main):
            self.linked.load(paths := tree.differing(main))
            for record in tree.index.records(paths):
                self.linked.add(record)
        self.linked.load(changed := list(changed))
        self.startup = Startup(main, self.linked, self.add)
        self._named = NamedSources(main, self.readers, changed, self.add)
        self._unnamed_modules = UnnamedModules(self.linked, self.add)
        for observer, reached, folder in opaque_callers(main):
            self.add(observer, reached)
            self.folders[observer] = folder
        self.link_folders({path.rpartition("/")[0] for path in main.files})

    def add(self, source: Node, targets: Iterable[Node]) -> None:
        known = self._implied[source]
        for target in targets:
            if target not in known:
                known.add(target)
                self._implied_users[target].append(source)

    def link_folders(self, leaves: Iterable[str]) -> None:
        for folder in {f for leaf in leaves for f in (leaf, *folders_above(leaf))} - {""}:
            self.add(folder_node(folder), [folder_node(posixpath.dirname(folder))])

    def uses(self, sources: set[Node]) -> Iterable[Node]:
        """One step on, by sure edges."""
        self.linked.need_uses(sources)
        self.startup.need_uses(sources)
        self._named.need_uses(sources)
        self._unnamed_modules.need_uses(sources)
        return related(sources, self.linked.edges, self._implied)

    def users(self, targets: set[Node], *, by_trigger: bool = False) -> Iterable[Node]:
        """One step back, with each weak edge taken as a sure one from its holder or its trigger."""
        linked = self.linked
        linked.need_users(targets)
        self.startup.need_users(targets)
        self._named.need_users(targets)
        self._unnamed_modules.need_users(targets)
        weak = map(TRIGGER if by_trigger else HOLDER, related(targets, linked.gates_to))
        return chain(self.covered_users(targets), related(targets, linked.modules), weak)

    def covered_users(self, targets: set[Node]) -> Iterable[Node]:
        """`edges`, the other way."""
        return related(targets, self.linked.users, self._implied_users)

    def cover(self, roots: Iterable[Node]) -> None:
        """Makes `edges` and the weak edges whole for all that the roots together may reach."""
        linked, covered = self.linked, self._covered

        def step(sources: set[Node]) -> list[Node]:
            if linked.is_whole:
                return []
            return [*self.uses(sources), *linked.opened(sources, covered)]

        while True:
            spread(roots, step, covered)
            if linked.is_whole:
                self.startup.need_uses(set())
                self._named.need_all()
                self._unnamed_modules.need_all()
            if self._patterns_at != len(linked.rows):
                self._patterns_at = len(linked.rows)
                self._link_patterns()
            # What a pattern has come to match may open further weak edges.
            roots = set(related(covered & self._implied.keys(), self._implied)) - covered
            if linked.is_whole or not roots:
                break
        joined = {n: [*linked.edges.get(n, ()), *more] for n, more in self._implied.items()}
        self.edges = linked.edges | joined

    def cover_all(self) -> None:
        self.linked.load_all()
        self.cover(())

    def _link_patterns(self) -> None:
        """Only the loaded weak edges can hold, so only their members are worth reaching."""
        linked = self.linked
        targets = (*linked.users, *linked.gates_to, *self._implied_users)
        patterns = {n for n in targets if "*" in n and n.startswith(_MEMBER)}
        members = sorted(n for n in linked.triggered if n.startswith(_MEMBER))
        members = [member for member in members if member not in _NOT_BY_PATTERN]
        for pattern in patterns:
            start, *rest = _WILDCARDS.split(pattern)
            near = members[bisect_left(members, start) : bisect_left(members, f"{start}\U0010ffff")]
            longest = max(rest, key=len)
            if near := [member for member in near if longest in member]:
                self.add(pattern, matching(near, pattern))
        if UNNAMED_MEMBER in linked.users or UNNAMED_MEMBER in linked.gates_to:
            usual = {member.removeprefix(_MEMBER) for member in members if "__" not in member}
            self.add(UNNAMED_MEMBER, map(member_node, self._unnamed(usual)))

    def _unnamed(self, words: set[str]) -> set[str]:
        index = self.main.index
        for spelling in index.spellings(self.linked.rows):
            words -= spelling.words
        if not self.linked.is_whole:
            others = set(index.rows_with(list(map(word_key, words)))) - self.linked.rows
            for spelling in index.spellings(others):
                words -= spelling.words
        return words
