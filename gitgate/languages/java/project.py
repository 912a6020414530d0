"""The types of one tree: what each declares and inherits, and which one a name means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from gitgate.languages.facts import Kind, Symbol
from gitgate.languages.interface import EVERYTHING, IMPORTED, Node, SourceTree, node, shallow
from gitgate.languages.java.declarations import PACKAGE, import_name
from gitgate.languages.java.vocabulary import (
    JAVA_LANG,
    OF_ENUM,
    OF_OBJECT,
    OF_SUPERTYPE,
    OTHER_DEFINITIONS,
    PRIMITIVES,
    generated_from,
    is_jdk,
)
from gitgate.languages.linking import is_unreadable, symbols_of

WILDCARDS = "<wildcard imports>"
# The part of a package's name that says whose it is.
_OWNER = re.compile(
    r"(com\.google|org\.(apache|eclipse)|(io|com)\.github|com|org|net|io|dev|edu|[a-z]{2})\.\w+|\w*"
)
_is_well_known = re.compile(
    r"(com|org|net|io|dev|edu|[a-z]{2}|javax?|jdk|sun|jakarta|junit|lombok|androidx?|kotlin|scala)\."
).match


def global_node(name: str) -> Node:
    """A node that no file owns, such as a qualified name. Chains do not show it."""
    return node("<java>", name)


def owner_of(symbol: str) -> str:
    return symbol.partition("(")[0].rpartition(".")[0]


class Found(NamedTuple):
    type: "Type | None"
    trail: tuple[Node, ...]
    outside: str = ""  # the qualified name, as far as it is known, of what is not in the tree
    is_missing: bool = False


class File:
    def __init__(self, project: "Project", path: str) -> None:
        self.project, self.path = project, path
        self.symbols = symbols_of(project.tree, path)
        self.package = self.symbols[PACKAGE].values[0][0] if PACKAGE in self.symbols else ""
        self.is_unreadable = is_unreadable(project.tree, path)

    def node(self, name: str) -> Node:
        return node(self.path, name)

    def qualified(self, name: str) -> str:
        return f"{self.package}.{name}" if self.package else name

    @cached_property
    def imports(self) -> list[Symbol]:
        return [symbol for symbol in self.symbols.values() if symbol.kind == Kind.IMPORT]

    @cached_property
    def wildcards(self) -> list[Symbol]:
        return [symbol for symbol in self.imports if "wildcard" in symbol.traits]

    @cached_property
    def uses_lombok(self) -> bool:
        imported = (symbol.values[0][0] for symbol in self.imports)
        marks = (ref.parts[-1] for symbol in self.symbols.values() for ref in symbol.refs)
        return any(name.startswith("lombok") for names in (imported, marks) for name in names)

    @cached_property
    def types(self) -> dict[str, "Type"]:
        types: dict[str, Type] = {}
        for name, symbol in self.symbols.items():
            owner, own = types.get(owner_of(name)), name.partition("(")[0].rpartition(".")[2]
            if symbol.kind == Kind.TYPE and "(" not in name:
                types[name] = Type(self, symbol, owner)
                if owner:
                    owner.nested[own] = types[name]
            elif owner and symbol.kind != Kind.ATTRIBUTE:
                if "(" in name:
                    owner.methods.setdefault(own, []).append(symbol)
                else:
                    owner.fields[own] = symbol
        return types


class Type:
    def __init__(self, file: File, symbol: Symbol, outer: "Type | None") -> None:
        self.file, self.symbol, self.outer = file, symbol, outer
        self.name, self.traits = symbol.name, symbol.traits
        self.nested: dict[str, Type] = {}
        self.fields: dict[str, Symbol] = {}  # and initialisers
        self.methods: dict[str, list[Symbol]] = {}
        self.header = file.node(self.name)
        self.held = f"{self.header}@held"  # reached by whoever may have an instance
        self.reflected = f"{self.header}@reflected"  # and by whoever may make one unseen
        self._lineage: list[Type] = []
        self._is_pending = False
        self._bases: list[Found] | None = None

    def node(self, member: str) -> Node:
        return f"{self.header}.{member}"

    def outwards(self) -> Iterator["Type"]:
        scope: Type | None = self
        while scope:
            yield scope
            scope = scope.outer

    @property
    def bases(self) -> list[Found]:
        if self._bases is None:
            # Finding them can lead back here, as through an import of this type's members.
            self._bases, self._is_pending = [Found(None, ())] * len(self.symbol.values), True
            find = self.file.project.find
            self._bases = [find(self.file, self.outer, base[0]) for base in self.symbol.values]
            self._is_pending = False
        return self._bases

    @property
    def lineage(self) -> list["Type"]:
        """Itself and its supertypes in the tree, classes before interfaces."""
        if self._lineage:
            return self._lineage
        lineage = [self]
        for one in lineage:  # This grows.
            lineage += [b.type for b in one.bases if b.type and b.type not in lineage]
        lineage[1:] = sorted(lineage[1:], key=lambda one: "interface" in one.traits)
        self._lineage = [] if any(one._is_pending for one in lineage) else lineage
        return lineage

    @property
    def foreign_bases(self) -> set[str]:
        """The simple names of its supertypes outside the tree."""
        return {
            name[0].rpartition(".")[2]
            for one in self.lineage
            for name, base in zip(one.symbol.values, one.bases, strict=True)
            if not base.type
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
                return Found(inner, tuple(trail))
        return Found(None, tuple(trail), is_missing=not self.may_have(name))


class Project:
    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self.files = {path: File(self, path) for path in tree.sources if path.endswith(".java")}
        self.packages = {file.package for file in self.files.values()}
        self.find = cache(self._find)
        self.qualified = cache(self._qualified)
        self._owners = set(map(_package_owner, self.packages))
        self.declaring: dict[str, list[File]] = defaultdict(list)
        for file in self.files.values():
            for name, symbol in file.symbols.items():
                if symbol.kind == Kind.TYPE and "." not in name:
                    self.declaring[file.qualified(name)].append(file)

    def is_own(self, name: str) -> bool:
        """Whether a qualified name is in one of the repository's namespaces."""
        return _package_owner(name) in self._owners

    @cached_property
    def _unseen(self) -> dict[str, list[str]]:
        """By stem, the files that may define a type which gitgate cannot see."""
        paths = [path for path in self.tree.files if path.endswith(OTHER_DEFINITIONS)]
        stems = defaultdict(list)
        for path in (*paths, *(path for path, file in self.files.items() if file.is_unreadable)):
            stems[posixpath.basename(path).partition(".")[0]].append(path)
        return stems

    @cached_property
    def _unseen_modules(self) -> set[str]:
        paths = (path for paths in self._unseen.values() for path in paths)
        return {self.tree.package_of(path) for path in paths if path not in self.files}

    def _absent(self, file: File, name: str, trail: list[Node], is_missing: bool) -> Found:
        """A type that is not in the tree may be generated, or in a file that cannot be read."""
        package, _, simple = name.rpartition(".")
        unseen = self._unseen.get(simple, ())
        trail += [node(path, IMPORTED) for path in unseen]
        if made := generated_from(simple):
            origin = (made[1] or made[2]).partition("_")[0]
            for one in self.declaring.get(f"{package or file.package}.{origin}".lstrip("."), ()):
                trail += (one.node(EVERYTHING), one.types[origin].reflected)
                is_missing &= not any(trait[0] == "@" for trait in one.types[origin].traits)
        is_missing &= not unseen and self.tree.package_of(file.path) not in self._unseen_modules
        return Found(None, tuple(trail), name, is_missing)

    def _top_level(self, file: File, name: str) -> Found:
        """Of several modules' types of one name, the nearest; the others cannot be ruled out."""
        trail, files = [global_node(name)], self.declaring.get(name)
        if not files:
            return Found(None, tuple(trail))
        near = max(files, key=lambda one: len(posixpath.commonpath([one.path, file.path])))
        module = self.tree.package_of
        if len(files) > 1 and near is not file:
            is_own = module(near.path) == module(file.path)
            rivals = (f for f in files if not is_own or module(f.path) == module(file.path))
            trail += [one.node(EVERYTHING) for one in rivals if one is not near]
        return Found(near.types[name.rpartition(".")[2]], tuple(trail))

    def _qualified(self, file: File, name: str) -> Found:
        parts, trail = name.split("."), []
        for end in range(2, len(parts) + 1):
            prefix = ".".join(parts[:end])
            if prefix in self.declaring:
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
            found = inner._replace(trail=(*found.trail, *inner.trail, *unseen))
        return found

    def _find(self, file: File, scope: Type | None, name: str) -> Found:
        """A type's name, as it is written inside `scope`."""
        if name in PRIMITIVES or name.endswith("]"):
            return Found(None, (), "java.lang")
        first, *rest = name.split(".")
        if not first.isidentifier() and "$" not in first:
            return Found(None, ())
        found = self._simple(file, scope, first) if not rest else self.find(file, scope, first)
        if rest and not found.type and first[0].islower():
            return self.qualified(file, name)
        return self._inner(found, rest)

    def _simple(self, file: File, scope: Type | None, name: str) -> Found:
        trail: list[Node] = []
        is_missing = True

        def consult(found: Found) -> Found:
            trail.extend(found.trail)
            return found._replace(trail=tuple(trail))

        for one in scope.outwards() if scope else ():
            if (found := consult(one.member_type(name))).type:
                return found
            is_missing &= found.is_missing
        for imported in (import_name(name), import_name(name, is_static=True)):
            trail.append(file.node(imported))
            if symbol := file.symbols.get(imported):  # If it is broken, the import says so.
                return consult(self.qualified(file, symbol.values[0][0]))._replace(is_missing=False)
        if (found := consult(self._top_level(file, file.qualified(name)))).type:
            return found
        matches = []
        for symbol in file.wildcards:
            source = symbol.values[0][0]
            for package in self.packages if source.startswith("module.") else [source]:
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
            return Found(None, tuple(trail), f"java.lang.{name}")
        trail.append(file.node(WILDCARDS))
        return Found(known, tuple(trail)) if known else self._absent(file, name, trail, is_missing)


def _package_owner(name: str) -> str:
    found = _OWNER.match(f"{name}.")
    return found[0] if found else name
