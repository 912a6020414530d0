"""The packages of one tree: their files, their imports and the names that they define."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from gitgate.languages.facts import Kind, Symbol
from gitgate.languages.go.modules import Modules
from gitgate.languages.go.vocabulary import HEADER, PLATFORM_SUFFIX
from gitgate.languages.interface import Node, SourceTree, node
from gitgate.languages.linking import is_unreadable, symbols_of


class Scope(NamedTuple):
    """A package. Beside the one that can be imported, a folder may have two more."""

    folder: str
    variant: str = ""  # "_test" for external tests; "ignored" for what no build includes

    def name(self, name: str) -> Node:
        """Stands for a name, whichever files define it, if any."""
        return node(f"{self.folder}/{self.variant}/", name)

    def part(self, what: str) -> Node:
        """Something that a package has beside its names."""
        return node("", f"<{what} of {self.folder or '.'}{self.variant and ' '}{self.variant}>")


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
        return node(self.file.path, self.symbol.name)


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


def _aliased(definitions: list[Definition]) -> str:
    """The type of the same package that a name is an alias of, if any."""
    symbols = (one.symbol for one in definitions if "alias" in one.symbol.traits)
    return next((one.values[0][0] for one in symbols if len(one.values[0]) == 1), "")


class Project:
    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self.folders: dict[str, list[str]] = defaultdict(list)
        for path in tree.sources:
            if path.endswith(".go"):
                self.folders[posixpath.dirname(path)].append(path)
        self.modules = Modules(tree, self.folders)
        self.file = cache(self._file)
        self.files = cache(self._files)
        self.imports = cache(self._imports)
        self.is_readable = cache(self._is_readable)
        self.dependencies = cache(self._dependencies)
        self._imported = cache(self._find_imported)
        self._names = cache(self._find_names)
        self._locate = cache(self.modules.locate)

    def definitions(self, scope: Scope, name: str, user: File) -> list[Definition]:
        """More than one, where build constraints choose. Only tests see what tests define."""
        found = self._names(scope).get(name, ())
        sees_tests = user.is_test and user.scope.folder == scope.folder
        return [one for one in found if sees_tests or not one.file.is_test]

    def spellings(self, scope: Scope, name: str) -> set[str]:
        """A method declared on an alias is a method of the type behind it."""
        return {name, _aliased(self._names(scope).get(name, [])) or name}

    def rivals(self, file: File, name: str) -> list[Definition]:
        """A name's definitions in the other files of a file's package, tests included."""
        return [one for one in self._names(file.scope).get(name, ()) if one.file is not file]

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

    def _files(self, scope: Scope) -> list[File]:
        files = map(self.file, self.folders.get(scope.folder, ()))
        return [file for file in files if file.scope == scope]

    def _is_readable(self, scope: Scope) -> bool:
        paths = self.folders.get(scope.folder, ())
        return not any(is_unreadable(self.tree, path) for path in paths)

    def _find_names(self, scope: Scope) -> dict[str, list[Definition]]:
        names = defaultdict(list)
        for file in self.files(scope):
            for name, symbol in file.symbols.items():
                names[name].append(Definition(file, symbol))
        for name in [name for name in names if "." in name]:
            owner, _, member = name.partition(".")
            if (meant := _aliased(names.get(owner, []))) not in ("", owner):
                names[f"{meant}.{member}"] += names[name]
        return names

    def _imports(self, file: File) -> list[Import]:
        found = []
        for symbol in (one for one in file.symbols.values() if one.kind == Kind.IMPORT):
            path, alias = symbol.values[0]
            location = self._locate(file.scope.folder, path)
            scope = Scope(location.folder) if location else None
            declared = (
                (one.package for one in self.files(scope) if not one.is_test) if scope else ()
            )
            name = alias or next((n for n in declared if n not in ("", "main")), _usual_name(path))
            found.append(Import(symbol, path, name, scope, bool(location and location.is_sure)))
        return found

    def _find_imported(self, scope: Scope) -> set[Scope]:
        files = (file for file in self.files(scope) if not file.is_test)
        return {one.scope for file in files for one in self.imports(file) if one.scope}

    def _dependencies(self, scope: Scope) -> set[Scope]:
        """A package, and all of the repository's that it imports, however indirectly."""
        seen, pending = {scope}, [scope]
        while pending:
            new = self._imported(pending.pop()) - seen
            seen |= new
            pending += new
        return seen
