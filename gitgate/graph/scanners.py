"""Tests that list the repository's files and read them, as guards and budgets do."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gitgate.cache.mentions import LISTS_FOLDER, words_of
from gitgate.cache.records import word_key
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.relations import Relations
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import Node, node, split
from gitgate.languages.roles import Role, is_test_code, role_of
from gitgate.trees import folders_above

# A child process or a library searches too, if it is told one of these.
_SEARCHES = re.compile(r"\b(ls-files|ls-tree|grep|rg|mkdocs|sphinx)\b|/\.\.\.$").search
_SPAWNS = frozenset({
    *("subprocess", ":subprocess", "execSync", "execFileSync", "spawnSync", "execa"),
    *("Command", "Load"),
})  # fmt: skip
_READS_SOURCE = frozenset({"getsource", "getsourcelines", "getsourcefile"})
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

    def __init__(self, tree: Snapshot, linked: Relations) -> None:
        self._tree, self._linked = tree, linked

    def of(self, path: str) -> list[Node]:
        """The symbols that may find and read a file."""
        return [
            scan.symbol
            for scan in self._scans
            if path.endswith(scan.suffixes or "")
            and (not scan.takes_only_source or role_of(path) == Role.SOURCE)
        ]

    @cached_property
    def _scans(self) -> list[_Scan]:
        words = LISTS_FOLDER | _SPAWNS | _READS_SOURCE
        files = self._tree.index.rows_with(list(map(word_key, words)))
        self._tree.prepare(files)
        symbols = ((f, s) for f in sorted(files) for s in self._tree.symbols(f).values())
        listers = [node(file, symbol.name) for file, symbol in symbols if _lists(symbol)]
        self._linked.need_users(listers)
        return list(dict.fromkeys(scan for lister in listers for scan in self._scans_by(lister)))

    def _scans_by(self, lister: Node) -> Iterator[_Scan]:
        """A helper that lists is told where by its caller."""
        callers = sorted(set(self._linked.users.get(lister, ())))
        for user in (lister, *(n for n in callers if not n.endswith(">"))):
            if self._is_among_tests(split(user)[0]) and (
                scan := self._scan(user, [*self._with_values(user), *self._with_values(lister)])
            ):
                yield scan

    def _is_among_tests(self, path: str) -> bool:
        if not self._tree.is_source(path):
            return False
        symbols = self._tree.symbols(path)
        is_script = bool(re.search(r"(^|/)(scripts|tools|ci)/", path))
        return is_test_code(path) or is_script or any("test" in s.traits for s in symbols.values())

    def _with_values(self, user: Node) -> list[Symbol]:
        """A symbol, and the variables that it reads."""
        self._linked.need_uses([user])
        used = map(self._tree.symbol, sorted(set(self._linked.edges.get(user, ()))))
        values = (s for s in used if s and s.kind in (Kind.VARIABLE, Kind.CONSTANT))
        return [*filter(None, [self._tree.symbol(user)]), *values]

    def _scan(self, user: Node, clues: list[Symbol]) -> _Scan | None:
        texts = {text for symbol in clues for text in symbol.strings}
        words = {word for symbol in clues for word in words_of(symbol)}
        words.update(p.name for s in clues if s.signature for p in s.signature.parameters)
        if words & _READS_SOURCE and not words & LISTS_FOLDER:
            return _Scan(user, (posixpath.splitext(split(user)[0])[1],), True)
        named = {part for text in texts for part in text.split("/")}
        holds_source = [self._folders[name] for name in named if name in self._folders]
        is_in_the_tree = any(map(_STARTS_IN_THE_TREE, words)) or any(map(_SEARCHES, texts))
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


def _lists(symbol: Symbol) -> bool:
    words = words_of(symbol)
    is_search = any(map(_SEARCHES, symbol.strings)) and not _SPAWNS.isdisjoint(words)
    return is_search or not words.isdisjoint(LISTS_FOLDER | _READS_SOURCE)
