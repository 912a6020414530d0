"""Turns a file's symbols into edges, tests and problems."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    IMPORTED,
    NAMED,
    Links,
    Node,
    code_node,
    folder_node,
    member_node,
    shallow,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.java import collection, vocabulary
from gitgate.languages.java.catalogue import Catalogue, owner_of
from gitgate.languages.java.chains import INJECTS, INSPECTS, Walk, assigners
from gitgate.languages.java.classes import MAKES_LAMBDA, MANAGED, link_type
from gitgate.languages.java.declarations import MODULE, PACKAGE, SHAPE, STRAY
from gitgate.languages.java.grammar import LAMBDA, TEXT
from gitgate.languages.java.project import WILDCARDS, File, Project, Type, global_node

_CLASS_NAME = re.compile(r"(?<![\w.])(?:[a-z]\w*\.)+[A-Z][\w$]*")
_SERVICES = "META-INF/services/"
_is_build_code = re.compile(r"(^|/)(buildSrc|build-logic)/(.*/)?src/main/").search
_is_wiring = re.compile(
    r"(^|/)(resources|webapp)/.*\.(xml|properties|ya?ml|factories|imports)$|(^|/)testng\w*\.xml$"
).search


def _by_name(name: str) -> Node:
    """Reaches the class that a text names, whenever there is one."""
    return global_node(f"<class {name.replace('$', '.')}>")


def _wired(name: str) -> Node:
    """The same for a resource. A suite that lists test classes does not tie them together."""
    return _by_name(name).plus("@wired")


def _plain(trail: list[Node]) -> list[Node]:
    """The symbols behind the nodes that were consulted."""
    return [step.less(SHAPE).less(NAMED) for step in trail]


class JavaLinker:
    def __init__(self, tree: TrackedTree) -> None:
        self._catalogue = Catalogue(tree)

    def link(self, path: str) -> Links:
        return _FileLinker(Project(self._catalogue).file(path)).out.links

    def link_tree(self) -> Links:
        """Resources name classes for a service loader or a framework to construct."""
        links, tree = Links(), self._catalogue.tree
        for path in tree.files:
            service = path.partition(_SERVICES)[2]
            if not service and not _is_wiring(path):
                continue
            names = _CLASS_NAME.findall(re.sub("#.*", "", tree.read(path).decode(errors="replace")))
            sources = path.partition("/resources/")[0]
            user = folder_node(sources if sources.endswith("src/test") else tree.package_of(path))
            if service in self._catalogue.declaring:
                user = global_node(f"<providers of {service}>")
                links.edges[user].add(Node(path, CONTENT))
                links.files.add(path)
            links.edges[user].update(map(_wired, names))
        return links


class _FileLinker:
    def __init__(self, file: File) -> None:
        self._file, self._project = file, file.project
        is_test_code = collection.is_test_code(file.path)
        self.out = out = FileLinks(file.project.tree, file.path, is_test_code)
        out.link_layout()
        self._edges, self._module = out.links.edges, out.tree.package_of(file.path)
        self._walks: dict[tuple[object, ...], Walk] = {}
        if is_test_code:
            self._edges[collection.all_test_code(self._module)].add(out.node(EVERYTHING))
        if file.is_unreadable:
            name = file.qualified(collection.stem(file.path))
            self._edges[global_node(name)].add(out.node(IMPORTED))
            if is_test_code:
                out.test("", [out.node(EVERYTHING)])
        for own in file.types.values():
            tests = collection.test_methods(own)
            self._declare(own, bool(tests))
            link_type(out, own, tests)
            collection.link_tests(out, own, tests)
        for symbol in file.symbols.values():
            self._link(symbol)

    def _declare(self, own: Type, has_tests: bool) -> None:
        name = self._file.qualified(own.name)
        self._edges[_by_name(name)].add(own.reflected)
        if not has_tests:
            self._edges[_wired(name)].add(own.reflected)
        if _is_build_code(own.file.path) or own.foreign_bases & vocabulary.BUILD_STEPS:
            self._edges[folder_node("")].update([own.reflected, self.out.node(EVERYTHING)])
        self._edges[own.reflected].add(global_node(f"<providers of {name}>"))
        if own.outer:
            return
        self._edges[global_node(name)].add(shallow(own.header))
        for other in self._project.declaring(name):
            if other is not self._file:
                rival = other.node(own.name)
                if posixpath.dirname(other.path) == posixpath.dirname(self._file.path):
                    line = own.symbol.line
                    self.out.problem("duplicate-definition", own.symbol, line, name, [rival])
                if self.out.tree.package_of(other.path) == self._module:
                    self._edges[own.header].add(shallow(rival))

    def _link(self, symbol: Symbol) -> None:
        out, name, types = self.out, symbol.name, self._file.types
        itself, owner = out.node(name), types.get(name) or types.get(owner_of(name))
        if symbol.kind == Kind.IMPORT:
            self._import(symbol)
        elif name == PACKAGE and symbol.refs:
            self._edges[global_node(f"<package {self._file.package}>")].add(itself)
        elif name == MODULE:
            self._edges[folder_node(posixpath.dirname(out.path))].add(itself)
            self._provide(symbol)
        elif name == STRAY:
            out.on_import.add(itself)
        if symbol.kind == Kind.ATTRIBUTE:
            return
        edges, user = self._edges[itself], out.symbols[name.partition("@")[0]]
        edges.update([owner.header] if owner else [])
        if "twice" in symbol.traits:
            out.problem("duplicate-definition", user, symbol.line, user.name, [out.node(user.name)])
        for ref in symbol.refs:
            self._use(symbol, user, owner, ref)
        for text in symbol.strings:
            if found := _CLASS_NAME.match(text):
                edges.add(_by_name(found[0]))
                edges.update(
                    [member_node(text.partition("#")[2].partition("(")[0])] * ("#" in text)
                )

    def _use(self, symbol: Symbol, user: Symbol, owner: Type | None, ref: Ref) -> None:
        links, itself = self.out.links, self.out.node(symbol.name)
        key = (owner, ref.parts, ref.use, ref.optional, ref.local_bases)
        walk = self._walks.get(key) or self._walks.setdefault(key, self._walk(owner, ref))
        self._edges[itself].update(walk.trail)
        for constant in walk.constants:
            links.constants.append((self.out.node(user.name), ref.line, constant))
        for callee in walk.callees:
            links.calls.add((itself, callee))
        for state in walk.written:
            links.writes.add((itself, state))
        runs_on_load = itself in links.loads and not ref.local_bases  # not in an anonymous class
        if owner and runs_on_load and any(".new()" not in callee.name for callee in walk.callees):
            # Any use of the class runs the repository's code that computes this value.
            self._edges[owner.header].add(itself)
        for field in walk.assigned if ".new()" in symbol.name else ():
            self._edges[assigners(field)].add(itself)
        if walk.problem and owner:
            kind, subject, detail = walk.problem
            self.out.problem(kind, user, ref.line, subject, _plain(walk.trail), detail)

    def _walk(self, owner: Type | None, ref: Ref) -> Walk:
        walk = Walk(self._file, owner, ref)
        walk.trail += self._widened(ref)
        for library in walk.libraries:
            walk.trail += [self.out.package(library), *self._called_back(f"{library}.", ref)]
        return walk

    def _called_back(self, library: str, ref: Ref) -> Iterator[Node]:
        """What a library may call. One that a test is marked with may start the application."""
        if vocabulary.is_incurious(library):
            return
        yield INSPECTS
        if vocabulary.is_passive(library):
            return
        yield INJECTS
        if ref.use != Use.DECORATOR:
            yield from [MANAGED] * (ref.use != Use.NAMED)
        elif collection.is_test_code(self.out.path):
            yield from (code_node(self._module), MANAGED, member_node("*"))

    def _widened(self, ref: Ref) -> Iterator[Node]:
        """What reflection, a framework or a subprocess may reach."""
        parts = ref.parts
        if parts[0] == LAMBDA:
            yield MAKES_LAMBDA
        elif parts[0] == TEXT and parts[1] in vocabulary.FINDS_MEMBER:
            yield member_node(parts[2])
        elif parts[0] == TEXT and "*" in parts[2]:
            yield from self._computed_class(parts[2])
        elif parts[0] == TEXT:
            yield _by_name(parts[2])
        if not vocabulary.RUNS_ANYTHING.isdisjoint(parts) or (
            "exec" in parts and "Runtime" in parts
        ):
            yield from (code_node(self._module), MANAGED, INJECTS, member_node("*"))
        if not vocabulary.LISTS_METHODS.isdisjoint(parts):
            yield member_node("*")
        if not vocabulary.INSPECTS.isdisjoint(parts):
            yield INSPECTS

    def _computed_class(self, pattern: str) -> Iterator[Node]:
        """Any implementation of a type that is held; or any class that fits the name."""
        yield INJECTS
        if pattern.startswith("*"):
            yield code_node(self._module)
            return
        package = pattern.partition("*")[0].rpartition(".")[0]
        for name, paths in self._project.catalogue.declaring.items():
            if fnmatchcase(name, pattern):
                yield _by_name(name)
            if name.rpartition(".")[0] == package:  # for the classes that have gone
                yield from (code_node(posixpath.dirname(path)) for path in paths)

    def _provide(self, module: Symbol) -> None:
        for names in module.values:
            service, *providers = (self._project.find(self._file, None, name) for name in names)
            user = service.type.reflected if service.type else self.out.node(MODULE)
            self._edges[user].update(found.type.reflected for found in providers if found.type)
            self.out.edges(MODULE).update(n for one in (service, *providers) for n in one.trail)

    def _import(self, symbol: Symbol) -> None:
        project, edges = self._project, self.out.edges(symbol.name)
        is_wildcard = "wildcard" in symbol.traits
        if is_wildcard:
            self.out.edges(WILDCARDS).add(self.out.node(symbol.name))
        for (target,) in symbol.values:
            if is_wildcard and (target in project.packages or target.startswith("module.")):
                self.out.links.own_imports |= (
                    {f"{target}.*": True} if "module." not in target else {}
                )
                continue
            is_member = "static" in symbol.traits and not is_wildcard
            holder, _, member = target.rpartition(".") if is_member else (target, "", "")
            found = project.qualified(self._file, holder)
            trail, is_missing, is_found = list(found.trail), found.is_missing, bool(found.type)
            if found.type and is_member:
                lineage = found.type.lineage
                trail += (shallow(one.node(member)) for one in lineage)
                trail += (one.node(f"{member}(){SHAPE}") for one in lineage)
                is_found = any(
                    member in g for t in lineage for g in (t.fields, t.methods, t.nested)
                )
                is_missing = not is_found and not found.type.may_have(member)
            # An import that nothing uses only has to name something.
            edges.update(step for step in trail if not step.name.endswith("@reflected"))
            if found.type or project.is_own(target):
                self.out.links.own_imports[target] = is_found
            if is_missing:
                self.out.problem("dangling-reference", symbol, symbol.line, target, _plain(trail))
