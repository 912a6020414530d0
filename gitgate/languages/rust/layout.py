"""Which file is which module of which crate, as plain data that two trees can be compared by."""

import posixpath
from collections import defaultdict
from typing import NamedTuple

from gitgate.languages.core.facts import SourceTree
from gitgate.languages.core.interface import Node
from gitgate.languages.core.linking import symbols_of
from gitgate.languages.rust.cargo import Package, joined, likely_name, read_packages
from gitgate.languages.rust.vocabulary import Path, prefix_of, tagged
from gitgate.trees import folders_above

_NO_PACKAGE = "/"  # in place of a package's folder


class Home(NamedTuple):
    """A package, less its tests and examples, which come and go without concerning the rest."""

    folder: str
    is_2015: bool
    has_crates: bool
    scripts: list[str]  # the roots of its build scripts
    programs: list[tuple[str, str]]  # the name and the root of each binary
    externs: dict[str, tuple[str] | str]  # the crates that it can name: a root here, or a package


class Seat(NamedTuple):
    """One place of a file in a crate. A file can have several."""

    package: str  # a key of `homes`
    kind: str  # of the crate
    root: str
    has_harness: bool = True
    names: Path = ()  # from the crate's root
    parent: tuple[str, str] | None = None  # a `Module`
    declaration: str = ""  # a symbol of the parent's file

    @property
    def is_stray(self) -> bool:
        return self.kind == "stray" and posixpath.basename(self.root) not in ("lib.rs", "main.rs")


class Layout:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self.sources = dict.fromkeys((path for path in tree.sources if path.endswith(".rs")), True)
        tree.prepare(self.sources)
        self._packages = read_packages(tree, self.sources)
        self.homes = {folder: self._home(package) for folder, package in self._packages.items()}
        self.homes[_NO_PACKAGE] = Home("", False, False, [], [], {})
        self.seats: dict[str, list[Seat]] = defaultdict(list)
        self.candidates: dict[Node, list[str]] = defaultdict(list)  # for each `mod name;`
        self.files_of: dict[str, list[str]] = defaultdict(list)  # each crate's, by its root
        for folder, package in self._packages.items():
            for crate in package.crates:
                self._place(Seat(folder, crate.kind, crate.root, crate.has_harness))
        for path in sorted(self.sources, key=_roots_first):
            if path not in self.seats:
                above = filter(self._packages.__contains__, folders_above(path))
                self._place(Seat(next(above, _NO_PACKAGE), "stray", path))

    def _place(self, first: Seat) -> None:
        pending, seen = [(first.root, first, True)], set()
        for path, seat, owns_folder in pending:  # This grows.
            self.seats[path].append(seat)
            if path in seen:
                continue
            seen.add(path)
            self.files_of[first.root].append(path)
            beside = posixpath.dirname(path)
            folders = {"": beside if owns_folder else path.removesuffix(".rs")}
            for name, symbol in symbols_of(self._tree, path).items():
                if "mod" not in symbol.traits or "@doc" in name:
                    continue
                prefix, names = prefix_of(symbol), name.removesuffix("@mod").split(".")
                folder = folders.get(prefix, beside)
                files = [joined(folder if prefix else beside, p) for (p,) in tagged(symbol, "path")]
                if "inline" in symbol.traits:
                    folders[f"{prefix}{names[-1]}."] = (*files, joined(folder, names[-1]))[0]
                    files = []
                files += [joined(beside, file) for (file,) in tagged(symbol, "include")]
                named = set(files)
                for (own,) in tagged(symbol, "file"):
                    files += [joined(folder, f"{own}.rs"), joined(folder, own, "mod.rs")]
                self.candidates[Node(path, name)] += files
                inside = (*seat.names, *(names[:-1] if tagged(symbol, "include") else names))
                child = seat._replace(names=inside, parent=(path, prefix), declaration=name)
                for file in filter(self.sources.__contains__, dict.fromkeys(files)):
                    pending.append((file, child, file in named or file.endswith("/mod.rs")))

    def _home(self, package: Package) -> Home:
        crates = package.crates
        externs: dict[str, tuple[str] | str] = {}
        for name, dependency in package.dependencies.items():
            local = None if dependency.folder is None else self._packages.get(dependency.folder)
            library = next((c for c in local.crates if c.kind == "lib"), None) if local else None
            if library:
                spelt = name.replace("-", "_") if dependency.is_renamed else library.name
                externs[spelt] = (library.root,)
            else:
                externs[name.replace("-", "_")] = dependency.package
                externs.setdefault(f"~{likely_name(name)}", dependency.package)
        externs = {c.name: (c.root,) for c in crates if c.kind == "lib"} | externs
        scripts = [crate.root for crate in crates if crate.kind == "build"]
        programs = [(crate.name, crate.root) for crate in crates if crate.kind == "bin"]
        return Home(package.folder, package.is_2015, bool(crates), scripts, programs, externs)


def _roots_first(path: str) -> tuple[int, bool, str]:
    """Of files that no manifest leads to, those that may declare the others come first."""
    return path.count("/"), not path.endswith(("lib.rs", "main.rs", "mod.rs")), path
