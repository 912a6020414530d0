"""The tests that JUnit and TestNG find, and what each of them runs."""

import posixpath
import re
from collections.abc import Iterator

from gitgate.languages.core.facts import Symbol, Use
from gitgate.languages.core.interface import EVERYTHING, Node
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.java.classes import is_marked
from gitgate.languages.java.project import File, Type, global_node
from gitgate.languages.java.vocabulary import TEST_MARKS

_IN_TESTS = re.compile(
    r"(^|/)src/(it|test\w*|\w+Tests?|\w+-tests?)/|^(?!(.*/)?src/main/)(.*/)?(java)?tests?/"
    r"|^(?!(.*/)?src/main/).*(Tests?|TestCase|IT)\.java$"
)
_SUITE_MARKS = {"@RunWith", "@Suite", "@Cucumber", "@AnalyzeClasses"}


def is_test_code(path: str) -> bool:
    return bool(_IN_TESTS.search(path))


def stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".java")


def all_test_code(module: str) -> Node:
    return global_node(f"<test code under {module}>")


def test_methods(own: Type) -> dict[str, list[tuple[Type, Symbol]]]:
    """By name, the methods that a runner calls as tests, inherited ones included."""
    is_junit3 = "TestCase" in own.foreign_bases or (
        bool(own.foreign_bases) and is_test_code(own.file.path)
    )
    is_all_tests = any("@Test" in one.traits for one in own.lineage)
    names = [
        name
        for one in own.lineage
        for name, overloads in one.methods.items()
        for method in overloads
        if _has_test_mark(one, method)
        or (
            "public" in method.traits
            and "static" not in method.traits
            and name != "new"
            and ((is_junit3 and name.startswith("test")) or (is_all_tests and not _is_hook(method)))
        )
    ]
    return {
        name: [(one, method) for one in own.lineage for method in one.methods.get(name, ())]
        for name in names
    }


def _is_hook(method: Symbol) -> bool:
    return any(trait.startswith(("@Before", "@After", "@DataProvider")) for trait in method.traits)


def _has_test_mark(owner: Type, method: Symbol) -> bool:
    """The mark may be on an annotation of the project's own."""
    if not is_marked(method):
        return False
    if TEST_MARKS.intersection(method.traits):
        return "@Test" in method.traits or is_test_code(owner.file.path)
    names = (ref.parts[1] for ref in method.refs if ref.use == Use.DECORATOR)
    marks = (owner.file.project.find(owner.file, owner, name).type for name in names)
    return any(mark and TEST_MARKS.intersection(mark.traits) for mark in marks)


def link_tests(out: FileLinks, own: Type, tests: dict[str, list[tuple[Type, Symbol]]]) -> None:
    if "abstract" in own.traits or "interface" in own.traits:
        return
    prefix = f"{own.name}.".removeprefix(f"{stem(out.path)}.")
    for name, methods in tests.items():
        out.test(prefix + name, [*_fixture(own), *_run(own, methods)])
    if not is_test_code(out.path):
        return
    whole = [step for base in own.lineage[1:] for step in _inherited_classes(base)]
    if "suite" in own.methods:
        whole += _run(own, [(own, method) for method in own.methods["suite"]])
        whole += _listed_classes(own.file, own)
    elif not tests and not own.outer:
        whole += (out.node(method.name) for method in own.methods.get("main", ()))
        if _SUITE_MARKS.intersection(own.traits) and not own.nested:
            whole.append(all_test_code(out.tree.package_of(out.path)))
            whole += _listed_classes(own.file, own)
        elif not whole and own.foreign_bases and re.search(r"(Tests?|IT)$", own.name):
            whole.append(out.node(EVERYTHING))  # Its tests may come from a library's class.
    if whole:
        out.test("", [*whole, *_fixture(own)])


def _fixture(own: Type) -> Iterator[Node]:
    """Fields, constructors and lifecycle methods, with those of the classes around it."""
    for scope in own.outwards():
        yield scope.held
        for one in scope.lineage:
            for name in ("new", "setUp", "tearDown", "runTest"):
                yield from (one.file.node(method.name) for method in one.methods.get(name, ()))


def _run(own: Type, methods: list[tuple[Type, Symbol]]) -> Iterator[Node]:
    """A test, and the members that it names as its data, its condition or its forerunner."""
    named = {text for one in own.lineage for text in one.symbol.strings}
    for one, method in methods:
        yield one.file.node(method.name)
        named.update(method.strings, [method.name.partition("(")[0].rpartition(".")[2]])
    for one in (one for scope in own.outwards() for one in scope.lineage):
        yield from map(one.node, named & one.fields.keys())
        for name, overloads in one.methods.items():
            for method in overloads:
                is_provider = "@DataProvider" in method.traits
                if name in named or (is_provider and not named.isdisjoint(method.strings)):
                    yield one.file.node(method.name)


def _inherited_classes(base: Type) -> Iterator[Node]:
    for inner in base.nested.values():
        if "@Nested" in inner.traits:
            yield from _fixture(inner)
            yield from (
                step for found in test_methods(inner).values() for step in _run(inner, found)
            )
            yield from _inherited_classes(inner)


def _listed_classes(file: File, suite: Type) -> Iterator[Node]:
    for symbol in (suite.symbol, *suite.methods.get("suite", ())):
        for ref in symbol.refs:
            if ref.parts[2:] == ("class",):
                listed = file.project.find(file, suite, ref.parts[1]).type
                yield from (one.file.node(EVERYTHING) for one in (listed.lineage if listed else ()))
