"""What the static cones can settle: the target's business, and the tests that no recorder saw."""

import re
from collections.abc import Iterable
from functools import cached_property

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones, Selection
from gitgate.graph.graph import Graph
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
        summary = tree.index.summary(path)
        own = {part for file in summary.imports for part in re.split(r"[/.]", file)}
        if not all(_IS_PASSIVE(m) or m[1:2] == "." or m[1:].split(".")[0] in own for m in modules):
            return False
        pending += (new := {*summary.imports, *summary.runs} - seen)
        seen |= new
    return True


class Meeting:
    """Of the patch, and of what has changed since one of this work's passes."""

    def __init__(self, patch: Delta, since: Delta) -> None:
        self._patch, self._since = patch, since

    @cached_property
    def _graph(self) -> Graph:
        return graph_of([self._patch, self._since])

    @cached_property
    def observers(self) -> Selection:
        """The tests that observe both."""
        if not (self._patch.paths and self._since.paths):
            return Selection()
        return Cones(self._graph, [self._patch, self._since]).selection

    def beyond_the_patch(self, tests: Iterable[str]) -> set[str]:
        """Those of these tests, or test files, whose cones hold nothing of the patch."""
        reached = Cones(self._graph, [self._patch]).selection if self._patch.paths else Selection()
        return {test for test in tests if not is_among(test, reached)}


def is_among(test: str, selection: Selection) -> bool:
    """A test file is, if any of its tests is."""
    path = test.partition("::")[0]
    return selection.everything or any(
        one in (test, path) or one.startswith(f"{test}::") for one in selection.tests
    )
