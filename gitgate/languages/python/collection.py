"""Which tests pytest collects from a file, and the fixtures and hooks that each one gets."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache

from gitgate.closure import closure
from gitgate.languages.core.facts import Kind, Symbol, Use
from gitgate.languages.core.interface import (
    EVERYTHING,
    IMPORTED,
    ON_IMPORT,
    Links,
    Node,
    Problem,
    member_node,
)
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.languages.core.linking import is_unreadable
from gitgate.languages.core.tracking import owner_of
from gitgate.languages.python.libraries import INTO_A_PLUGIN
from gitgate.languages.python.names import Is, Names, Value
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import DOC, LOAD
from gitgate.languages.python.widening import Widening
from gitgate.trees import folders_above

_AUTOMATIC = "<autouse fixtures and hooks>"
_MODULE_HOOKS = (
    "setup_module",
    "teardown_module",
    "setup_function",
    "teardown_function",
    "setUpModule",
    "tearDownModule",
    "pytestmark",
    "load_tests",
)
# Fixtures from outside the repository. Any that is not known to be passive enters a library.
_RUNS_ANYTHING = frozenset({"pytester", "testdir", "script_runner"})
_IS_PASSIVE = re.compile(
    r"""request|cache|pytestconfig|monkeypatch|recwarn|subtests|doctest_namespace|record_\w+
    | cap(sys|fd|log|teesys)(binary)? | tmp(_path|dir)(_factory)? | (\w+_)?mock(er)? | snapshot
    | benchmark | freezer | time_machine | faker | anyio_backend | event_loop | worker_id""",
    re.VERBOSE,
).fullmatch
_LISTS_NAMES, _NAMES = re.compile(r"\w+(\s*,\s*\w+)*,?").fullmatch, re.compile(r"\w+").findall
_ASKED_BY_PLUGINS = ("app", "application")

Scope = tuple[str, str]  # a file, and a class in it or ""


class Collection:
    def __init__(self, names: Names, project: Project, widening: Widening) -> None:
        self._names = names
        self._project = project
        self._widening = widening
        memo = names.tree.memo
        self._visible = memo(self._visible_in, is_brief=True)
        self._starred = memo(self._starred_in, is_brief=True)
        self._fixtures = memo(self._fixtures_of)
        self._scopes = memo(self._scopes_of, is_brief=True)
        self._automatic = memo(self._automatic_in)
        self._with_fixtures = memo(self._files_with_fixtures)

    def is_test_file(self, path: str) -> bool:
        return self._project.pytest(path).is_test_file(path)

    def link(self, path: str, links: Links) -> None:
        self._offer(path, links)
        symbols = self._names.symbols(path)
        if self._project.runs_doctests(path):
            for symbol in symbols.values():
                if symbol.kind == Kind.DOC and "doctest" in symbol.traits:
                    test = Node(path, f"<doctest {symbol.name.removesuffix(DOC)}>")
                    self._add(test, path, [Node(path, symbol.name)], self._scopes(path), [], links)
        if not self.is_test_file(path):
            return
        # What goes wrong on import fails the whole file, and tests may be generated there.
        links.tests[Node(path, ON_IMPORT)] = path
        if self._has_unseen_names(path):
            everything = self._widening.whole_package(path)
            self._add(Node(path, "<tests>"), path, everything, self._scopes(path), [], links)
        for name, value in self._visible(path).items():
            self._collect(path, name, value, [], links)

    def _visible_in(self, path: str) -> dict[str, Value]:
        """A module's functions, classes and variables, imported ones too."""
        names = [name for file in self._starred(path) for name in self._names.members(file)]
        visible = {}
        for name in filter(str.isidentifier, names):
            found = self._names.global_name(path, name)
            for value in (*found.state, *found.values):
                if value.what == Is.SYMBOL:
                    visible[name] = value
        return visible

    def _starred_in(self, path: str) -> dict[str, int]:
        """The files whose names a module has by star imports, each with the hops to it."""
        hops = {path: 0}

        def starred(file: str) -> Iterator[str]:
            for star in self._names.members(file, "*").values() if hops[file] < MOST_HOPS else ():
                for other in self._names.files_of(self._names.resolve(file, star.values[0])):
                    hops.setdefault(other, hops[file] + 1)
                    yield other

        closure([path], starred)
        return hops

    def _has_unseen_names(self, path: str) -> bool:
        return is_unreadable(self._names.tree, path) or MOST_HOPS in self._starred(path).values()

    def _collect(
        self, path: str, name: str, value: Value, within: list[Value], links: Links
    ) -> None:
        """`name` is the test's id within the file; `within` holds the classes around it."""
        options, short = self._project.pytest(path), name.rpartition("::")[2]
        symbol = self._names.symbol(value)
        assert symbol is not None
        if symbol.kind == Kind.TYPE:
            classes, outside, _ = self._names.hierarchy(value)
            is_case = any("TestCase" in base or base == "?" for base in outside)
            if (
                is_case or options.names_test(short, "python_classes", "Test")
            ) and value not in within:
                members = {
                    member: owner._replace(name=inner.name)
                    for owner in reversed(classes)
                    for member, inner in self._names.members(owner.path, owner.name).items()
                }
                for member in filter(str.isidentifier, members):
                    self._collect(
                        path, f"{name}::{member}", members[member], [value, *within], links
                    )
            return
        is_test = options.names_test(short, "python_functions", "test") or (
            within and short.startswith("test")
        )
        if symbol.kind == Kind.VARIABLE:  # made by a factory, if it is a test at all
            is_test = (
                is_test or short.startswith("Test")
            ) and symbol.name + LOAD in self._names.symbols(value.path)
        if (
            not is_test
            or symbol.kind not in (Kind.FUNCTION, Kind.VARIABLE)
            or "fixture" in symbol.traits
        ):
            return
        classes = tuple(
            owner for holder in within for owner in self._names.hierarchy(holder).classes
        )
        direct = [
            value.node,
            Node(path, name.partition("::")[0]),
            *(holder.node for holder in within),
        ]
        direct += [Node(owner.path, f"{owner.name}.{short}") for owner in classes]
        if symbol.kind == Kind.VARIABLE:
            direct.append(member_node("test*"))
        marked = [value, *classes, *(c._replace(name=f"{c.name}.pytestmark") for c in classes)]
        scopes = [*((owner.path, owner.name) for owner in classes), *self._scopes(path)]
        # A variable may be no test, and pytest refuses an id that names none.
        test_id = f"{path}::{name}" if symbol.kind == Kind.FUNCTION else path
        self._add(
            Node(path, f"<test {name.replace('::', '.')}>"), test_id, direct, scopes, marked, links
        )

    def _scopes_of(self, path: str) -> list[Scope]:
        """Where a test of this file looks for fixtures, nearest first."""
        files = [path, *(posixpath.join(folder, "conftest.py") for folder in folders_above(path))]
        plugins = [(path, name) for name in self._project.plugins(path)]
        for file in files:  # This grows as plugins name further plugins.
            listed = self._names.symbols(file).get("pytest_plugins")
            plugins += [(file, name) for name in listed.strings] if listed else []
            if listed and (
                listed.refs or "*" in "".join(listed.strings)
            ):  # Computed, so any module with fixtures may be meant.
                files += [other for other in self._with_fixtures() if other not in files]
            for source, name in plugins:
                named = self._names.files_of(self._names.module(source, name))
                files += [plugin for plugin in named if plugin not in files]
            plugins = []
        return [(file, "") for file in files]

    def _files_with_fixtures(self) -> list[str]:
        files = (f for f in self._names.modules.files.values() if f and not self.is_test_file(f))
        plugins = (file for file in files if posixpath.basename(file) != "conftest.py")
        return [f for f in plugins if any(map(_is_fixture, self._names.symbols(f).values()))]

    def _fixtures_of(self, scope: Scope) -> dict[str, Value]:
        path, owner = scope
        own = self._names.members(path, owner).items()
        visible = (
            {name: Value(Is.SYMBOL, path, symbol.name) for name, symbol in own}
            if owner
            else self._visible(path)
        )
        fixtures = {}
        for name, value in visible.items():
            symbol = self._names.symbol(value)
            if symbol and (_is_fixture(symbol) or self._made_as_fixture(symbol)):
                renamed = (
                    t.partition("=")[2] for t in symbol.traits if t.startswith("fixture:name=")
                )
                fixtures[next(renamed, name)] = value
        return fixtures

    def _made_as_fixture(self, symbol: Symbol) -> bool:
        return symbol.kind == Kind.VARIABLE and any(
            "fixture" in ref.parts[-1] for ref in symbol.refs
        )

    def _automatic_in(self, scope: Scope) -> list[str]:
        fixtures = ((name, self._names.symbol(v)) for name, v in self._fixtures(scope).items())
        return [name for name, symbol in fixtures if symbol and _is_autouse(symbol)]

    def _offer(self, path: str, links: Links) -> None:
        """Links what a file offers to tests, under names that outlast its removal."""
        for owner in {"", *map(owner_of, self._names.symbols(path))} - {"*"}:
            automatic = links.edges[_scope_node((path, owner), _AUTOMATIC)] if not owner else set()
            for name, value in self._fixtures((path, owner)).items():
                offered = _scope_node((path, owner), f"<fixture {name}>")
                links.edges[offered] |= (
                    {value.node, Node(path, name)} if not owner else {value.node}
                )
                if name in self._automatic((path, owner)):
                    links.edges[_scope_node((path, owner), _AUTOMATIC)].add(offered)
            if not owner:
                hooks = (
                    n
                    for n in self._visible(path)
                    if n.startswith("pytest_")
                    or n in _MODULE_HOOKS
                    or n.startswith("collect_ignore")
                )
                automatic |= {
                    step for name in hooks for step in self._names.global_name(path, name).trail
                }
                automatic.add(Node(path, IMPORTED))
                if self._has_unseen_names(path):
                    automatic.add(Node(path, EVERYTHING))

    def _add(
        self,
        test: Node,
        test_id: str,
        direct: Iterable[Node],
        scopes: list[Scope],
        marked: list[Value],
        links: Links,
    ) -> None:
        path = test_id.partition("::")[0]
        links.tests[test] = test_id
        edges = links.edges[test]
        edges.update(direct, (_scope_node(scope, _AUTOMATIC) for scope in scopes))
        wanted = [name for scope in scopes for name in self._automatic(scope)]
        wanted += self._project.pytest(path).options.get("usefixtures", [])
        for value in (*marked, Value(Is.SYMBOL, path, "pytestmark")):
            wanted += self._requests(value, scopes)
        required = _parameters(self._names.symbol(marked[0])) if marked else []
        seen, given = set(), cache(lambda: self._given(marked, path))
        for name in wanted:  # This grows as fixtures request others.
            if name in seen:
                continue
            seen.add(name)
            trail, providers = self._provide(name, scopes)
            edges.update(trail)
            for provider in providers:
                wanted += self._requests(provider, scopes)
            if not providers and name in _RUNS_ANYTHING:
                edges.update(self._widening.whole_package(path))
            elif not (providers or _IS_PASSIVE(name) or name in (*_ASKED_BY_PLUGINS, *given())):
                edges.update(INTO_A_PLUGIN)
                wanted += _ASKED_BY_PLUGINS
            if not providers and name in required and (symbol := self._names.symbol(marked[0])):
                problem = Problem(
                    "dangling-reference", marked[0].node, symbol.line, name, tuple(trail)
                )
                links.problems.append(problem)

    def _provide(self, name: str, scopes: list[Scope]) -> tuple[list[Node], list[Value]]:
        """The nearest fixture of a name, and those that it extends by requesting that name."""
        trail, providers = [], []
        for scope in scopes:
            trail.append(_scope_node(scope, f"<fixture {name}>"))
            if provider := self._fixtures(scope).get(name):
                providers.append(provider)
                if name not in _parameters(self._names.symbol(provider)):
                    break
        return trail, providers

    def _requests(self, value: Value, scopes: list[Scope]) -> Iterator[str]:
        symbol = self._names.symbol(value)
        if symbol is None:
            return
        yield from _parameters(symbol)
        # A mark may be kept in a variable.
        held = (
            v
            for r in symbol.refs
            if len(r.parts) == 1
            for v in self._names.resolve(value.path, r.parts).state
        )
        for mark in map(self._names.symbol, held):
            if (
                mark
                and mark.kind == Kind.VARIABLE
                and any("usefixtures" in r.parts for r in mark.refs)
            ):
                yield from filter(str.isidentifier, mark.strings)
        by_name = {ref.parts[-1] for ref in symbol.refs}
        if by_name & {"usefixtures", "getfixturevalue", "lazy_fixture", "lf"}:
            yield from filter(str.isidentifier, symbol.strings)
        if "getfixturevalue" in by_name:
            yield from (name for scope in scopes for name in self._fixtures(scope))

    def _given(self, marked: list[Value], path: str) -> set[str]:
        """The parameters that a mark or a decorator may fill, and that so name no fixture."""
        holders = (*marked, Value(Is.SYMBOL, path, "pytestmark"))
        symbols = [(v.path, symbol) for v in holders if (symbol := self._names.symbol(v))]
        marks = ((p, r) for p, s in symbols for r in s.refs if r.use == Use.DECORATOR)
        held = (
            self._names.symbol(v) for p, r in marks for v in self._names.resolve(p, r.parts).state
        )
        hooks = (self._names.symbols(p).get("pytest_generate_tests") for p, _ in self._scopes(path))
        givers = [*(symbol for _, symbol in symbols), *filter(None, (*held, *hooks))]
        keywords = (
            r.call.keywords for s in givers for r in s.refs if r.call and r.use == Use.DECORATOR
        )
        listed = (text for symbol in givers for text in symbol.strings if _LISTS_NAMES(text))
        return set(_filled(givers[0]) if givers else ()).union(*keywords, *map(_NAMES, listed))


def _filled(test: Symbol) -> list[str]:
    """By position: mocks take the first parameters, and hypothesis the last."""
    names, marks = _parameters(test), [r for r in test.refs if r.use == Use.DECORATOR]
    mocks = sum(trait in ("patch", "object") for trait in test.traits)
    drawn = sum(mark.call.positional for mark in marks if mark.call and mark.parts[-1] == "given")
    return names if "expand" in test.traits else [*names[:mocks], *names[::-1][:drawn]]


def _scope_node(scope: Scope, what: str) -> Node:
    return Node(scope[0], f"{scope[1]}.{what}" if scope[1] else what)


def _is_fixture(symbol: Symbol) -> bool:
    return symbol.kind == Kind.FUNCTION and any(t.endswith("fixture") for t in symbol.traits)


def _is_autouse(symbol: Symbol) -> bool:
    options = (t.partition("=")[2] for t in symbol.traits if t.startswith("fixture:autouse="))
    return next(options, "False") != "False"


def _parameters(symbol: Symbol | None) -> list[str]:
    parameters = symbol.signature.parameters if symbol and symbol.signature else ()
    return [p.name for p in parameters if p.required and p.name not in ("self", "cls")]
