"""What the static cones can settle: the target's business, and the tests that no recorder saw."""

import re
import sys
from collections.abc import Iterable
from functools import cache

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.tables import file_of
from gitgate.graph.changes import Delta, compare
from gitgate.graph.selection import Selection
from gitgate.languages.core.facts import Use
from gitgate.languages.registry import COMPONENTS
from gitgate.languages.roles import Role, role_of

# They call nothing that they are not handed, and read neither files nor modules.
_IS_PASSIVE = re.compile(
    r""":(__future__|abc|base64|bisect|collections|contextlib|copy|dataclasses|datetime|decimal|enum
    |fractions|functools|hashlib|heapq|itertools|json|math|numbers|operator|random|re|statistics
    |string|struct|textwrap|time|typing|typing_extensions|unicodedata|uuid|warnings|attrs?|pytest
    |unittest)(\.|$)
    |"((node:)?(assert|test|path|util|buffer|events)|vitest|@jest/globals|chai)(/|$)""",
    re.VERBOSE,
).match
_REFLECTS = frozenset({
    *("open", "eval", "exec", "getattr", "globals", "vars", "__import__", "__subclasses__"),
    *("Function", "Worker", "globalThis", "glob"),
})  # fmt: skip


def is_closed(tree: Snapshot, paths: Iterable[str]) -> bool:
    """Whether the graph knows all that these Python or JavaScript files can run or read."""
    seen = set(pending := list(paths))
    for path in pending:  # This grows by what each one imports.
        if path not in tree.files or role_of(path) in (Role.INERT, Role.UNTESTED):
            continue
        facts = tree.facts(path)
        if facts is None or facts.unreadable or path.endswith(COMPONENTS):
            return False
        refs = [ref for symbol in facts.symbols.values() for ref in symbol.refs]
        if any(ref.use == Use.LOOKUP or not _REFLECTS.isdisjoint(ref.parts) for ref in refs):
            return False
        values = (value for symbol in facts.symbols.values() for value in symbol.values)
        firsts = {parts[0] for parts in (*values, *(ref.parts for ref in refs)) if parts}
        modules = {first for first in firsts if first.startswith((":", '"'))}
        summary = tree.index().summary(path)
        own = {part for file in summary.imports for part in re.split(r"[/.]", file)}
        own -= {*summary.packages, *sys.stdlib_module_names}  # A file may be named like a library.
        if not all(_IS_PASSIVE(m) or m[1:2] == "." or m[1:].split(".")[0] in own for m in modules):
            return False
        pending += (new := {*summary.imports, *summary.runs} - seen)
        seen |= new
    return True


class Overlap:
    """Where the cones of the patch meet those of what has changed since one of this work's passes.

    The graph takes numpy, which is slow to load, and footprints settle most runs without it.
    """

    def __init__(self, base: Snapshot, patch: Delta, passed: Snapshot) -> None:
        self._base, self._patch, self._passed = base, patch, passed
        self.observers = cache(lambda: self._observing(2))  # the tests that observe both

    def _observing(self, count: int) -> Selection:
        """Of the first so many of the patch and the changes since the pass."""
        both = self._patch, compare(self._passed, self._patch.new)
        if not all(delta.paths for delta in both[:count]):
            return Selection()
        from gitgate.graph.build import graph_of
        from gitgate.graph.cones import observers_of

        graph, deltas = graph_of(both, self._base)
        return observers_of(graph, deltas[:count]).selection()

    def beyond_the_patch(self, tests: set[str]) -> set[str]:
        """Those of these tests, or test files, that have a cone with nothing of the patch in it."""
        reached = self._observing(1)
        ids = {test.id for test in self._patch.new.index().tests(set(map(file_of, tests))).values()}
        listed = ids.union(map(file_of, ids))
        return {test for test in listed & tests if not reached.holds(test)}
