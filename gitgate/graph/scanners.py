"""Tests that list the repository's files and read them, as guards and budgets do."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gitgate.cache.mentions import LISTS_FOLDER, READS_SOURCE, is_a_search, words_of
from gitgate.graph.graph import Graph
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import Node
from gitgate.languages.roles import Role, is_test_code, role_of
from gitgate.trees import folders_above

_STARTS_IN_THE_TREE = re.compile(
    r"(?i)__(file|path|dirname|filename)__?|__dirname|dirname|meta|cwd|getwd|caller|\w*root\w*"
    r"|\w*(base|src|source|repo|project|manifest)_?(dir|path)\w*|src|repo|here"
).fullmatch
_IS_TEMPORARY = re.compile(r"(?i)tmp|temp(?!lat)").search
_SUFFIXES = re.compile(r"(?:.*\*[\w-]*|)(?:\.\w+)*?\.(\w+|\{[\w,]+\})").fullmatch


class _Scan(NamedTuple):
    symbol: Node
    suffixes: tuple[str, ...]  # none where it may take any file
    takes_only_source: bool


class Scanners:
    """A folder that a scan names may be one that it skips, so only suffixes narrow it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._tree = graph, graph.tree
        listers = sorted(graph.nodes.at(graph.tables.listers.ravel()))
        self._scans = {scan for lister in listers for scan in self._scans_by(lister)}

    def of(self, path: str) -> list[Node]:
        """The symbols that may find and read a file."""
        return [
            scan.symbol
            for scan in self._scans
            if path.endswith(scan.suffixes or "")
            and (not scan.takes_only_source or role_of(path) == Role.SOURCE)
        ]

    def _scans_by(self, lister: Node) -> Iterator[_Scan]:
        """A helper that lists is told where by its caller."""
        callers = self._graph.sure_users(lister)
        for user in (lister, *{n for n in callers if not n.name.endswith(">")}):
            if self._is_among_tests(user.path) and (
                scan := self._scan(user, [*self._with_values(user), *self._with_values(lister)])
            ):
                yield scan

    def _is_among_tests(self, path: str) -> bool:
        if not self._tree.is_source(path):
            return False
        if is_test_code(path) or re.search(r"(^|/)(scripts|tools|ci)/", path):
            return True
        symbols = {} if path.endswith(".py") else self._tree.symbols(path)
        return any("test" in symbol.traits for symbol in symbols.values())

    def _with_values(self, user: Node) -> list[Symbol]:
        """A symbol, and the variables that it reads."""
        nodes = self._graph.nodes
        ids = self._graph.edges.step(nodes.ids([user]))
        used = map(self._tree.symbol, set(nodes.at(ids[self._graph.is_value[ids]])))
        values = (s for s in used if s and s.kind in (Kind.VARIABLE, Kind.CONSTANT))
        return [*filter(None, [self._tree.symbol(user)]), *values]

    def _scan(self, user: Node, clues: list[Symbol]) -> _Scan | None:
        texts = {text for symbol in clues for text in symbol.strings}
        words = {word for symbol in clues for word in words_of(symbol)}
        words.update(p.name for s in clues if s.signature for p in s.signature.parameters)
        if words & READS_SOURCE and not words & LISTS_FOLDER:
            return _Scan(user, (posixpath.splitext(user.path)[1],), True)
        named = {part for text in texts for part in text.split("/")}
        holds_source = [self._folders[name] for name in named if name in self._folders]
        is_in_the_tree = any(map(_STARTS_IN_THE_TREE, words)) or any(map(is_a_search, texts))
        if not is_in_the_tree and any(map(_IS_TEMPORARY, words)):
            return None
        listed = (match[1] for text in texts if (match := _SUFFIXES(text)))
        if suffixes := sorted({f".{one}" for some in listed for one in re.findall(r"\w+", some)}):
            # Other files are found by the folders and patterns that name them.
            return _Scan(user, tuple(suffixes), bool(holds_source) and not any(holds_source))
        if any(holds_source) or (is_in_the_tree and not holds_source):
            return _Scan(user, (), False)
        return None

    @cached_property
    def _folders(self) -> dict[str, bool]:
        """By its last name, whether some such folder holds code that is no test's input."""
        found: dict[str, bool] = {}
        leaves = {posixpath.dirname(p): False for p in self._tree.files}
        leaves |= {posixpath.dirname(p): not is_test_code(p) for p in self._tree.sources}
        for leaf, has_code in leaves.items():
            for folder in filter(None, (leaf, *folders_above(leaf))):
                name = posixpath.basename(folder)
                found[name] = found.get(name, False) or has_code or name.startswith("test")
        return found
