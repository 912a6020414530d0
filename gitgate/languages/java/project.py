"""The types of one tree: what each declares and inherits, and which one a name means."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import TypeVar

from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.hierarchy import ancestors
from gitgate.languages.core.interface import EVERYTHING, IMPORTED, Node, shallow
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.lookup import Lookup
from gitgate.languages.java.catalogue import Catalogue, owner_of
from gitgate.languages.java.declarations import PACKAGE, import_name
from gitgate.languages.java.vocabulary import (
    JAVA_LANG,
    OF_ENUM,
    OF_OBJECT,
    OF_SUPERTYPE,
    PRIMITIVES,
    generated_from,
    is_jdk,
)

T = TypeVar("T")

WILDCARDS = "<wildcard imports>"
_is_well_known = re.compile(
    r"(com|org|net|io|dev|edu|[a-z]{2}|javax?|jdk|sun|jakarta|junit|lombok|androidx?|kotlin|scala)\."
).match


def global_node(name: str) -> Node:
    """A node that no file owns, such as a qualified name. Chains do not show it."""
    return Node("<java>", name)


class Found(Lookup):
    type: "Type | None" = None
    outside: str = ""  # the qualified name, as far as it is known, of what is not in the tree
    is_missing: bool = False


class _Group(Mapping[str, T]):
    """A group of a file's contents. To ask for one name is not to depend on the others."""

    def __init__(self, file: "File", group: str, make: Callable[[list[str]], T]) -> None:
        self._contents, self._group, self._make = file.contents, group, make
        self._made: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._made:
            self._made[name] = self._make(self._contents[f"{self._group} {name}"])
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.get(self._group, ()))

    def __len__(self) -> int:
        return len(self._contents.get(self._group, ()))


class File:
    def __init__(self, project: "Project", path: str) -> None:
        self.project, self.path = project, path
        self.symbols = symbols_of(project.tree, path)
        self.contents = project.catalogue.contents(path)
        self.package = self.symbols[PACKAGE].values[0][0] if PACKAGE in self.symbols else ""
        self.is_unreadable = is_unreadable(project.tree, path)
        self.uses_lombok = "<lombok>" in self.contents
        self.types: Mapping[str, Type] = _Group(self, "<types>", lambda n: Type(self, n[0]))

    def node(self, name: str) -> Node:
        return Node(self.path, name)

    def qualified(self, name: str) -> str:
        return f"{self.package}.{name}" if self.package else name

    def named(self, names: Iterable[str]) -> list[Symbol]:
        return [self.symbols[name] for name in names]

    @cached_property
    def wildcards(self) -> list[Symbol]:
        return self.named(self.contents.get("<wildcards>", ()))


class Type:
    def __init__(self, file: File, name: str) -> None:
        self.file, self.name, self.symbol = file, name, file.symbols[name]
        self.outer, self.traits = file.types.get(owner_of(name)), self.symbol.traits
        self.nested = _Group(file, f"{name} nested", lambda names: file.types[names[-1]])
        # Initialisers are among the fields.
        self.fields = _Group(file, f"{name} fields", lambda names: file.symbols[names[-1]])
        self.methods = _Group(file, f"{name} methods", file.named)
        self.header = file.node(self.name)
        self.held = self.header.plus("@held")  # reached by whoever may have an instance
        self.reflected = self.header.plus("@reflected")  # and by whoever may make one unseen
        self._lineage: list[Type] = []
        self._is_pending = False
        self._bases: list[Found] | None = None

    def node(self, member: str) -> Node:
        return self.header.plus(f".{member}")

    def outwards(self) -> Iterator["Type"]:
        scope: Type | None = self
        while scope:
            yield scope
            scope = scope.outer

    @property
    def bases(self) -> list[Found]:
        if self._bases is None:
            # Finding them can lead back here, as through an import of this type's members.
            self._bases, self._is_pending = [Found()] * len(self.symbol.values), True
            find = self.file.project.find
            self._bases = [find(self.file, self.outer, base[0]) for base in self.symbol.values]
            self._is_pending = False
        return self._bases

    @property
    def lineage(self) -> list["Type"]:
        """Itself and its supertypes in the tree, classes before interfaces."""
        if self._lineage:
            return self._lineage
        lineage, _ = ancestors(self, lambda one: [base.type for base in one.bases if base.type])
        lineage[1:] = sorted(lineage[1:], key=lambda one: "interface" in one.traits)
        self._lineage = [] if any(one._is_pending for one in lineage) else lineage
        return lineage

    @property
    def foreign_bases(self) -> set[str]:
        """The simple names of its supertypes outside the tree, or too far up to be followed."""
        return {
            name[0].rpartition(".")[2]
            for one in self.lineage
            for name, base in zip(one.symbol.values, one.bases, strict=True)
            if base.type not in self.lineage
        }

    @property
    def is_generated_in_part(self) -> bool:
        return any(one.file.uses_lombok or one.file.is_unreadable for one in self.lineage)

    def may_have(self, member: str) -> bool:
        """Whether it can have a member that no type in the tree declares."""
        return (
            member in OF_OBJECT
            or self.is_generated_in_part
            or ("enum" in self.traits and member in OF_ENUM)
            or ("annotation_type" in self.traits and member == "annotationType")
            or any(member in OF_SUPERTYPE.get(base, [member]) for base in self.foreign_bases)
        )

    def member_type(self, name: str) -> Found:
        trail = []
        for one in self.lineage:
            trail.append(shallow(one.node(name)))
            if (inner := one.nested.get(name)) and (one is self or "private" not in inner.traits):
                return Found(trail, inner)
        return Found(trail, is_missing=not self.may_have(name))


class Project:
    """Serves one file's links, as it remembers answers without noting what they rest on."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.tree = catalogue, catalogue.tree
        self.packages, self.is_own = catalogue.packages, catalogue.is_own
        self.file = cache(partial(File, self))
        self.find = cache(self._find)
        self.qualified = cache(self._qualified)

    def declaring(self, name: str) -> list[File]:
        return list(map(self.file, self.catalogue.declaring.get(name, ())))

    def _absent(self, file: File, name: str, trail: list[Node], is_missing: bool) -> Found:
        """A type that is not in the tree may be generated, or in a file that cannot be read."""
        package, _, simple = name.rpartition(".")
        unseen = self.catalogue.unseen.get(simple, ())
        trail += [Node(path, IMPORTED) for path in unseen]
        if made := generated_from(simple):
            origin = (made[1] or made[2]).partition("_")[0]
            for one in self.declaring(f"{package or file.package}.{origin}".lstrip(".")):
                trail += (one.node(EVERYTHING), one.types[origin].reflected)
                is_missing &= not any(trait[0] == "@" for trait in one.types[origin].traits)
        module = self.tree.package_of(file.path)
        is_missing &= not unseen and module not in self.catalogue.unseen_modules
        return Found(trail, None, name, is_missing)

    def _top_level(self, file: File, name: str) -> Found:
        """Of several modules' types of one name, the nearest; the others cannot be ruled out."""
        trail, files = [global_node(name)], self.declaring(name)
        if not files:
            return Found(trail)
        near = max(files, key=lambda one: len(posixpath.commonpath([one.path, file.path])))
        module = self.tree.package_of
        if len(files) > 1 and near is not file:
            is_own = module(near.path) == module(file.path)
            rivals = (f for f in files if not is_own or module(f.path) == module(file.path))
            trail += [one.node(EVERYTHING) for one in rivals if one is not near]
        return Found(trail, near.types[name.rpartition(".")[2]])

    def _qualified(self, file: File, name: str) -> Found:
        parts, trail = name.split("."), []
        for end in range(2, len(parts) + 1):
            prefix = ".".join(parts[:end])
            if prefix in self.catalogue.declaring:
                return self._inner(self._top_level(file, prefix), parts[end:])
            if parts[end - 1][:1].isupper() or end == len(parts):
                name = prefix
                trail += [] if is_jdk(name) else [global_node(name)]
                break
        return self._absent(file, name, trail, self.is_own(name) or not _is_well_known(name))

    def _inner(self, found: Found, names: list[str]) -> Found:
        for name in names:
            if not found.type:
                break
            inner = found.type.member_type(name)
            unseen = () if inner.type else (found.type.reflected,)
            found = inner.but(trail=(*found.trail, *inner.trail, *unseen))
        return found

    def _find(self, file: File, scope: Type | None, name: str) -> Found:
        """A type's name, as it is written inside `scope`."""
        if name in PRIMITIVES or name.endswith("]"):
            return Found(outside="java.lang")
        first, *rest = name.split(".")
        if not first.isidentifier() and "$" not in first:
            return Found()
        found = self._simple(file, scope, first) if not rest else self.find(file, scope, first)
        if rest and not found.type and first[0].islower():
            return self.qualified(file, name)
        return self._inner(found, rest)

    def _simple(self, file: File, scope: Type | None, name: str) -> Found:
        trail: list[Node] = []
        is_missing = True

        def consult(found: Found) -> Found:
            trail.extend(found.trail)
            return found.but(trail=tuple(trail))

        for one in scope.outwards() if scope else ():
            if (found := consult(one.member_type(name))).type:
                return found
            is_missing &= found.is_missing
        for imported in (import_name(name), import_name(name, is_static=True)):
            trail.append(file.node(imported))
            if symbol := file.symbols.get(imported):  # If it is broken, the import says so.
                return consult(self.qualified(file, symbol.values[0][0])).but(is_missing=False)
        if (found := consult(self._top_level(file, file.qualified(name)))).type:
            return found
        matches = []
        for symbol in file.wildcards:
            source = symbol.values[0][0]
            for package in sorted(self.packages) if source.startswith("module.") else [source]:
                if package in self.packages:
                    matches.append(consult(self._top_level(file, f"{package}.{name}")))
                elif holder := self.qualified(file, package).type:
                    matches.append(consult(holder.member_type(name)))
                else:
                    trail += [] if is_jdk(package) else [global_node(f"{package}.{name}")]
                    is_missing &= "static" in symbol.traits or self.is_own(package)
            is_missing &= not source.startswith("module.")
        known = next((match.type for match in matches if match.type), None)
        if not known and name in JAVA_LANG:
            return Found(trail, None, f"java.lang.{name}")
        trail.append(file.node(WILDCARDS))
        return Found(trail, known) if known else self._absent(file, name, trail, is_missing)
