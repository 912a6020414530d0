"""Edges between languages, which no one language's linker can see."""

import re
from collections.abc import Callable, Iterable, Iterator

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.readers import Readers
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    Node,
    code_node,
    folder_node,
    member_node,
    node,
    split,
)
from gitgate.languages.registry import COMPONENTS, PYTHON, language_of
from gitgate.languages.roles import is_fixture

_IN_TESTS = re.compile(r"(^|/)(tests?|testdata)/").search  # where tests keep programs to build
_MAY_BE_A_TEST = re.compile(r"(?i)test|spec").search


class NamedSources:
    """Code that names a source file may run it; code that names its folder may read it."""

    def __init__(
        self,
        tree: Snapshot,
        readers: Readers,
        changed: Iterable[str],
        add: Callable[[Node, Iterable[Node]], None],
    ) -> None:
        self._tree, self._readers, self._add = tree, readers, add
        self._changed = set(filter(language_of, changed))
        self._linked: set[str] = set()
        self._read: set[str] = set()
        # Python's linker follows its own scripts.
        self._is_idle = tree.languages == [PYTHON] and all(
            language_of(path) is PYTHON and not is_fixture(path) for path in self._changed
        )
        self._link(self._changed)

    def need_all(self) -> None:
        self._link(self._tree.sources)

    def need_uses(self, nodes: Iterable[Node]) -> None:
        files = set() if self._is_idle else {split(n)[0] for n in nodes} - self._read
        self._read |= files
        for file in filter(self._tree.is_source, files):
            names = self._tree.index.spelling(file).mentions
            named = (path for name in names for path in self._readers.by_filename.get(name, ()))
            self._link(filter(self._tree.is_source, named))

    def need_users(self, nodes: Iterable[Node]) -> None:
        files = (split(n)[0] for n in nodes if n.endswith((CONTENT, EVERYTHING)))
        self._link(filter(self._tree.is_source, files))

    def _link(self, paths: Iterable[str]) -> None:
        new = set() if self._is_idle else set(paths) - self._linked
        self._linked |= new
        for path in new:
            language = language_of(path)
            for reader in self._readers.by_name(path):
                is_foreign = language_of(split(reader)[0]) is not language
                if is_foreign or language is not PYTHON:
                    self._add(reader, [node(path, CONTENT)])
                    if is_foreign or (language and language.has_scripts) or _IN_TESTS(path):
                        self._add(reader, [node(path, EVERYTHING)])
            for reader in self._readers.plainly_naming(path) if path in self._changed else ():
                is_data = is_fixture(path) or path.endswith(COMPONENTS)
                if language_of(split(reader)[0]) is not language or is_data:
                    self._add(reader, [node(path, CONTENT)])


def opaque_callers(tree: Snapshot) -> Iterator[tuple[Node, list[Node], str | None]]:
    """An observer for each package's opaque code, what it reaches, and the folder of its tests."""
    for suffixes in filter(None, (language.called_from for language in tree.languages)):
        callers = [path for path in tree.files if path.endswith(suffixes)]
        with_tests = {tree.package_of(path) for path in callers if _MAY_BE_A_TEST(path)}
        for package in set(map(tree.package_of, callers)):
            reached = [code_node(package), folder_node(package), member_node("*")]
            folder = package if package in with_tests else None
            yield node("", f"<opaque code in {package or '.'}>"), reached, folder
