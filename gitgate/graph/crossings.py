"""Edges between languages, which no one language's linker can see."""

import re
from collections.abc import Iterable, Iterator

from gitgate.graph.changes import Delta
from gitgate.graph.readers import Readers
from gitgate.graph.snapshot import Snapshot
from gitgate.languages.interface import (
    CONTENT,
    EVERYTHING,
    ON_IMPORT,
    Node,
    code_node,
    folder_node,
    member_node,
    node,
    split,
)
from gitgate.languages.registry import PYTHON, language_of
from gitgate.languages.roles import is_fixture

_IN_TESTS = re.compile(r"(^|/)(tests?|testdata)/").search  # where tests keep programs to build
_MAY_BE_A_TEST = re.compile(r"(?i)(test|spec).*(?<!\.vue)(?<!\.svelte)(?<!\.astro)$").search
Edge = tuple[Node, Node]


def crossings(
    tree: Snapshot, readers: Readers, deltas: Iterable[Delta], unseen: dict[Node, str | None]
) -> Iterator[Edge]:
    """Adds to `unseen` the observers that stand for opaque code, with its tests' folder."""
    changed = {path for delta in deltas for path in delta.paths if language_of(path)}
    is_plain = all(language_of(path) is PYTHON and not is_fixture(path) for path in changed)
    if tree.languages == [PYTHON] and is_plain:
        return
    yield from _named_sources(tree, readers, changed)
    yield from _exports(tree)
    for language in tree.languages:
        callers = [path for path in tree.files if path.endswith(language.called_from)]
        with_tests = {tree.package_of(path) for path in callers if _MAY_BE_A_TEST(path)}
        for package in set(map(tree.package_of, callers)):
            opaque = node("", f"<opaque code in {package or '.'}>")
            unseen[opaque] = package if package in with_tests else None
            yield from (
                (opaque, n) for n in (code_node(package), folder_node(package), member_node("*"))
            )


def _named_sources(tree: Snapshot, readers: Readers, changed: set[str]) -> Iterator[Edge]:
    """Code that names a source file may run it; code that names its folder may read it."""
    for path in {*tree.sources, *changed}:
        language = language_of(path)
        for reader in readers.by_name(path):
            is_foreign = language_of(split(reader)[0]) is not language
            if is_foreign or language is not PYTHON:  # Python's linker follows its own scripts.
                yield reader, node(path, CONTENT)
                if is_foreign or (language and language.has_scripts) or _IN_TESTS(path):
                    yield reader, node(path, EVERYTHING)
        for reader in readers.plainly_naming(path) if path in changed else ():
            if language_of(split(reader)[0]) is not language or is_fixture(path):
                yield reader, node(path, CONTENT)


def _exports(tree: Snapshot) -> Iterator[Edge]:
    """Any file of another language may load what a native extension exports."""
    for language in tree.languages:
        own = [path for path in tree.sources if language_of(path) is language]
        hub = node("", f"<what {language.name} exports>")
        if exported := [symbol for path in own for symbol in tree.links(path).exported]:
            yield from ((hub, symbol) for symbol in (*exported, member_node("*")))
            yield from ((node(path, ON_IMPORT), hub) for path in set(tree.sources) - set(own))
