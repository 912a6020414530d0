"""Follows a reference through packages, declared types, fields and embedding."""

from functools import cache
from typing import NamedTuple

from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import Node, member_node
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.languages.core.lookup import Lookup
from gitgate.languages.go.project import Definition, File, Import, Package, Project, Scope
from gitgate.languages.go.vocabulary import (
    COLLECTION,
    CONCRETE_PACKAGES,
    ELEMENT,
    INSTANCE,
    KEY,
    PREDECLARED,
    RESULT,
    UNKNOWN,
    Chain,
)


class Missing(NamedTuple):
    subject: str
    places: tuple[Node, ...]  # where it could have been defined


class Found(Lookup):
    named: Definition | None = None  # the one thing that it names
    instance_of: Definition | None = None
    element: "Found | None" = None  # what it is a collection of
    package: Import | None = None  # the one that it is
    library: Import | None = None  # the one that defines it
    variable: Definition | None = None  # the package-level one that it is, or is part of
    missing: Missing | None = None


def method_node(scope: Scope, name: str) -> Node:
    """A method of an unknown type. Only its own package can call one that is not exported."""
    return member_node(name if name[:1].isupper() else f"{name} in {scope.folder}")


def demand_node(scope: Scope, name: str) -> Node:
    """An interface asks for the method, which need not be called for that to matter."""
    return member_node(f"<asked for> {method_node(scope, name).name[1:]}")


class Names:
    """Serves one linked file: what it remembers, it gives again without the tree noting a read."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._found: dict[tuple[File, Chain], Found] = {}
        self._members: dict[tuple[Node, str, str | None], Found] = {}
        self._imported = cache(lambda file: {one.name: one for one in project.imports(file)})
        self.package = cache(project.package)
        self._depth = 0

    def resolve(self, file: File, chain: Chain) -> Found:
        if (found := self._found.get((file, chain))) is None:
            if len(chain) == 1:
                found = self._first(file, chain[0])
            elif self._is_library_method(file, chain):
                found = Found(self.resolve(file, chain[:1]).trail)
            else:
                found = self._next(file, self.resolve(file, chain[:-1]), chain[-1])
            self._found[file, chain] = found
        return found

    def origin(self, constant: Definition) -> Definition:
        """`const N = other.N` only passes a constant on, as after a move."""
        chain = constant.symbol.values[0]
        is_passed_on = chain[1:] == (constant.symbol.name,)
        return (is_passed_on and self.resolve(constant.file, chain).named) or constant

    def _is_library_method(self, file: File, chain: Chain) -> bool:
        """As `t.Run` is, which no `Run` of the repository's can answer."""
        if len(chain) != 4 or chain[2] not in (RESULT, INSTANCE) or chain[1] == "TB":
            return False
        package = self._imported(file).get(chain[0])
        return bool(package and package.path in CONCRETE_PACKAGES)

    def _first(self, file: File, name: str) -> Found:
        if name == UNKNOWN:
            return Found()
        if named := self._imported(file).get(name):
            return Found((Node(file.path, named.symbol.name),), package=named)
        found = self._in_scope(file, file.scope, name)
        if (
            name in PREDECLARED
            or found.named
            or (not found.missing and self._seen_by(file, file.scope).is_readable)
        ):
            return found
        # The name may come from a dot import, or be a package that is not named as its path is.
        for one in self._project.imports(file):
            trail = (*found.trail, Node(file.path, one.symbol.name))
            if one.name == "." and one.scope:
                other = self._in_scope(file, one.scope, name)
                found = other if other.named or not other.missing else found
                found = found.but(trail=(*trail, *other.trail))
            elif one.name == "." or self._is_misnamed(file, one):
                found = found.but(trail=trail, missing=None)
        return found

    def _is_misnamed(self, file: File, one: Import) -> bool:
        """Whether it is a third party's package whose usual name the file never uses."""
        is_guessed = one.is_third_party and not one.symbol.values[0][1]
        return is_guessed and one.name not in self._project.roots(file.path)

    def _seen_by(self, user: File, scope: Scope) -> Package:
        """Only tests see what tests define."""
        return self.package(scope, user.is_test and user.scope.folder == scope.folder)

    def _in_scope(self, user: File, scope: Scope, name: str) -> Found:
        trail, definitions = (scope.name(name),), self._seen_by(user, scope).definitions(name)
        if not definitions:
            return Found(
                trail, missing=None if name in PREDECLARED else self._missing(user, scope, name)
            )
        first = definitions[0]
        is_variable = first.symbol.kind in (Kind.VARIABLE, Kind.CONSTANT)
        variable = first if is_variable and "const" not in first.symbol.traits else None
        return Found(trail, _only(definitions), variable=variable)

    def _missing(self, user: File, scope: Scope, name: str) -> Missing | None:
        files = sorted(self.package(scope, True).files.values(), key=lambda file: file is user)
        if not files or not self._seen_by(user, scope).is_readable:
            return None
        return Missing(name, tuple(Node(file.path, name) for file in files))

    def _next(self, file: File, before: Found, step: str) -> Found:
        named, package = before.named, before.package
        rest = Found(before.trail, variable=before.variable, missing=before.missing)
        if package and package.scope:
            found = self._in_scope(file, package.scope, step)
            found = found.after(*before.trail)
            return found if package.is_sure else found.but(named=None, missing=None)
        if package:
            return rest.but(library=package)
        if step in (RESULT, INSTANCE) and named and named.symbol.kind == Kind.TYPE:
            return rest.but(instance_of=named)
        if step == RESULT and named and _is_callable(named):
            return _typed(rest, self._declared_type(named))
        if step == ELEMENT and named and _is_callable(named):  # type arguments
            return before
        if step == ELEMENT:
            return _typed(rest, self._type_of(before).element or Found())
        if step in (COLLECTION, INSTANCE):
            return rest.but(element=before if step == COLLECTION else before.element)
        if step in (RESULT, KEY):
            return rest
        unknown = method_node(file.scope, step)
        if (owner := self._type_of(before).instance_of) is None:
            return rest.but(trail=(*before.trail, unknown))
        found = self._member(file, owner, step)
        is_static = found.named and (
            found.named.symbol.kind == Kind.FUNCTION or not _is_callable(found.named)
        )
        trail = (*before.trail, *found.trail, *(() if is_static else [unknown]))
        return rest.but(trail=trail, named=found.named, missing=rest.missing or found.missing)

    def _type_of(self, found: Found) -> Found:
        named = found.named
        if named and named.symbol.kind != Kind.TYPE and not _is_callable(named):
            return self._declared_type(named)
        return found

    def _declared_type(self, definition: Definition) -> Found:
        """Of a variable, a field, or a function's first result."""
        if self._depth >= MOST_HOPS or not definition.symbol.values:
            return Found()
        self._depth += 1
        found = self._type_of(self.resolve(definition.file, definition.symbol.values[0]))
        self._depth -= 1
        return found

    def _member(self, user: File, owner: Definition, name: str) -> Found:
        key = owner.node, name, user.scope.folder if user.is_test else None
        if key not in self._members:
            self._members[key] = self._search(user, owner, name)
        return self._members[key]

    def _search(self, user: File, owner: Definition, name: str) -> Found:
        """A field or method, at the shallowest depth of embedding that has one."""
        trail: list[Node] = []
        places: list[tuple[Scope, str]] = []
        level, seen, is_sure = [owner], {owner.node}, True
        while level:
            hits, deeper, is_closed = [], [], True
            for holder in level:
                scope, member = holder.file.scope, f"{holder.symbol.name}.{name}"
                trail += scope.name(holder.symbol.name), scope.name(member)
                hits += self._seen_by(user, scope).definitions(member)
                places.append((scope, member))
                is_closed &= self._seen_by(user, scope).is_readable
                for chain in holder.symbol.values:
                    inner = self.resolve(holder.file, chain).named
                    if inner and inner.symbol.kind == Kind.TYPE:
                        deeper += [] if inner.node in seen else [inner]
                        seen.add(inner.node)
                        # `type B A` has the fields of A, but not all of its methods.
                        is_closed &= "defined" not in holder.symbol.traits
                    else:
                        is_closed &= chain[0] in PREDECLARED and chain[0] != "error"
            if hits:
                return Found(tuple(trail), _only(hits) if is_sure else None)
            level, is_sure = deeper, is_sure and is_closed
        if not is_sure:
            return Found(tuple(trail))
        nodes = (Node(p, member) for s, member in places for p in self.package(s, True).files)
        missing = Missing(f"{owner.symbol.name}.{name}", (owner.node, *nodes))
        return Found(tuple(trail), missing=missing)


def _typed(value: Found, like: Found) -> Found:
    return value.but(instance_of=like.instance_of, element=like.element)


def _only(definitions: list[Definition]) -> Definition | None:
    is_single = len(definitions) == 1 and definitions[0].symbol.definitions == 1
    return definitions[0] if is_single else None


def _is_callable(definition: Definition) -> bool:
    """A function, a method, or an interface's method."""
    return definition.symbol.kind != Kind.TYPE and definition.symbol.signature is not None
