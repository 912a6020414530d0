"""The packages of one tree: their files, their imports and the names that they define."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gitgate.languages.core.facts import FileFacts, Kind, Symbol
from gitgate.languages.core.interface import Node
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.go.modules import Modules
from gitgate.languages.go.vocabulary import HEADER, PLATFORM_SUFFIX


class Scope(NamedTuple):
    """A package. Beside the one that can be imported, a folder may have two more."""

    folder: str
    variant: str = ""  # "_test" for external tests; "ignored" for what no build includes

    def name(self, name: str) -> Node:
        """Stands for a name, whichever files define it, if any."""
        return Node(f"{self.folder}/{self.variant}/", name)

    def part(self, what: str) -> Node:
        """Something that a package has beside its names."""
        return Node("", f"<{what} of {self.folder or '.'}{self.variant and ' '}{self.variant}>")


@dataclass(frozen=True, eq=False)
class File:
    path: str
    scope: Scope
    package: str
    constraint: tuple[str, ...]  # empty if every build includes it
    is_test: bool
    symbols: dict[str, Symbol]


class Definition(NamedTuple):
    file: File
    symbol: Symbol

    @property
    def node(self) -> Node:
        return Node(self.file.path, self.symbol.name)


class Import(NamedTuple):
    symbol: Symbol
    path: str
    name: str  # in the importing file; a guess, for a third party's package
    scope: Scope | None  # None for a library
    is_sure: bool  # that the build uses that folder

    @property
    def is_third_party(self) -> bool:
        return not self.is_sure and "." in self.path.partition("/")[0]


def _usual_name(path: str) -> str:
    last = re.sub(r"[./]v\d+$", "", path).rpartition("/")[2]
    return re.sub(r"^go-|[-.]go$", "", last)


def _aliases(facts: FileFacts) -> dict[str, str]:
    """The names that are aliases of another type of the same package."""
    aliases = (one for one in facts.symbols.values() if "alias" in one.traits)
    return {one.name: one.values[0][0] for one in aliases if len(one.values[0]) == 1}


def _import_names(facts: FileFacts) -> dict[str, list[str]]:
    return {"": [name for name, one in facts.symbols.items() if one.kind == Kind.IMPORT]}


def _roots(facts: FileFacts) -> dict[str, None]:
    return {ref.parts[0]: None for symbol in facts.symbols.values() for ref in symbol.refs}


@dataclass(frozen=True)
class Package:
    """A scope's files, with its tests or without."""

    files: dict[str, File]
    is_readable: bool
    definers: Mapping[str, list[str]]
    aliases: dict[str, str]

    def definitions(self, name: str) -> list[Definition]:
        """More than one, where build constraints choose."""
        owner, dot, member = name.partition(".")
        others = (a for a, meant in self.aliases.items() if meant == owner != a) if dot else ()
        return [
            Definition(file, file.symbols[spelling])
            for spelling in (name, *(f"{alias}.{member}" for alias in others))
            for file in map(self.files.__getitem__, self.definers.get(spelling, ()))
        ]

    def spellings(self, name: str) -> set[str]:
        """A method declared on an alias is a method of the type behind it."""
        return {name, self.aliases.get(name) or name}

    def rivals(self, file: File, name: str) -> list[Definition]:
        """A name's definitions in the other files."""
        return [one for one in self.definitions(name) if one.file is not file]


class Project:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree, folders = tree, defaultdict(list)
        for path in tree.plain.sources:
            if path.endswith(".go"):
                folders[path.rpartition("/")[0]].append(path)
        imported = {f: [p for p in ps if not p.endswith("_test.go")] for f, ps in folders.items()}
        programs = dict.fromkeys(map(posixpath.basename, folders))
        self.folders = tree.table("go files", dict(folders))
        self._imported = tree.table("go files but tests", imported)
        self.folder_names = tree.table("go folder names", programs)
        self.modules = Modules(tree, folders)
        self.roots = tree.summary("go references", _roots, ".go")  # of a file's references
        self._aliases = tree.summary("go aliases", _aliases, ".go")
        self._import_names = tree.summary("go imports", _import_names, ".go")
        self.file = tree.memo(self._file)
        self.package = tree.memo(self._package)
        self.imports = tree.memo(self._imports)
        self.locate = tree.memo(self.modules.locate)
        self._name_of = tree.memo(self._find_name)

    def _file(self, path: str) -> File:
        folder, name = posixpath.split(path)
        symbols, is_test = symbols_of(self.tree, path), name.endswith("_test.go")
        header = symbols.get(HEADER)
        package, *constraint = header.values[0] if header and header.values else ("",)
        variant = "_test" if is_test and package.endswith("_test") else ""
        if name.startswith(("_", ".")) or constraint == ["ignore"]:
            variant = "ignored"
        if (platform := PLATFORM_SUFFIX.search(name)) and platform[0]:
            constraint.append(platform[0])
        return File(path, Scope(folder, variant), package, tuple(constraint), is_test, symbols)

    def _package(self, scope: Scope, with_tests: bool) -> Package:
        paths = (self.folders if with_tests else self._imported).get(scope.folder, [])
        files = {file.path: file for file in map(self.file, paths) if file.scope == scope}
        aliases = {a: meant for path in reversed(files) for a, meant in self._aliases(path).items()}
        is_readable = not any(is_unreadable(self.tree, path) for path in paths)
        return Package(files, is_readable, self.tree.definers(files), dict(sorted(aliases.items())))

    def _find_name(self, scope: Scope) -> str:
        files = map(self.file, self._imported.get(scope.folder, ()))
        declared = (file.package for file in files if file.scope == scope)
        return next((name for name in declared if name not in ("", "main")), "")

    def _imports(self, file: File) -> list[Import]:
        found = []
        for symbol in map(file.symbols.__getitem__, self._import_names(file.path)[""]):
            path, alias = symbol.values[0]
            location = self.locate(file.scope.folder, path)
            scope = Scope(location.folder) if location else None
            name = alias or (scope and self._name_of(scope)) or _usual_name(path)
            found.append(Import(symbol, path, name, scope, bool(location and location.is_sure)))
        return found
