"""Edges between languages, which no one language's linker can see."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import compress

from gitgate.cache.records import mention_key
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.readers import Readers
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    Node,
    code_node,
    folder_node,
    member_node,
)
from gitgate.languages.registry import COMPONENTS, PYTHON, language_of
from gitgate.languages.roles import is_fixture

_IN_TESTS = re.compile(r"(^|/)(tests?|testdata)/").search  # where tests keep programs to build
_MAY_BE_A_TEST = re.compile(r"(?i)test|spec").search


def named_sources(
    tree: Snapshot, readers: Readers, paths: Iterable[str]
) -> Iterator[tuple[Node, Node]]:
    """Code that names a source file may run it; code that names its folder may read it."""
    changed = set(filter(language_of, paths))
    if tree.languages == [PYTHON] and all(
        language_of(path) is PYTHON and not is_fixture(path) for path in changed
    ):
        return  # Python's linker follows its own scripts.
    every = [*changed, *tree.sources]
    is_named = tree.index().has_keys([mention_key(posixpath.basename(path)) for path in every])
    for path in set(compress(every, is_named)):
        language = language_of(path)
        for reader in readers.by_name(path):
            is_foreign = language_of(reader.path) is not language
            if is_foreign or language is not PYTHON:
                yield reader, Node(path, CONTENT)
                if is_foreign or (language and language.has_scripts) or _IN_TESTS(path):
                    yield reader, Node(path, EVERYTHING)
    for path in changed:
        is_data = is_fixture(path) or path.endswith(COMPONENTS)
        for reader in readers.plainly_naming(path):
            if is_data or language_of(reader.path) is not language_of(path):
                yield reader, Node(path, CONTENT)


def opaque_callers(tree: Snapshot) -> Iterator[tuple[Node, list[Node], str | None]]:
    """An observer for each package's opaque code, what it reaches, and the folder of its tests."""
    for suffixes in filter(None, (language.called_from for language in tree.languages)):
        callers = [path for path in tree.files if path.endswith(suffixes)]
        with_tests = {tree.package_of(path) for path in callers if _MAY_BE_A_TEST(path)}
        for package in set(map(tree.package_of, callers)):
            reached = [code_node(package), folder_node(package), member_node("*")]
            folder = package if package in with_tests else None
            yield Node("", f"<opaque code in {package or '.'}>"), reached, folder
