"""The module trees: which file is which module of which crate."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from gitgate.languages.facts import Symbol
from gitgate.languages.interface import Node, SourceTree, node
from gitgate.languages.linking import symbols_of
from gitgate.languages.rust.cargo import Crate, Package, joined, likely_name, read_packages
from gitgate.languages.rust.vocabulary import Path, prefix_of, tagged
from gitgate.trees import folders_above

_NO_PACKAGE = Package("", "", [], {}, False)


class Module(NamedTuple):
    path: str
    prefix: str = ""

    def node(self, name: str) -> Node:
        return node(self.path, self.prefix + name)


class Seat(NamedTuple):
    """One place of a file in a crate. A file can have several."""

    package: Package
    crate: Crate
    names: Path = ()  # from the crate's root
    parent: Module | None = None
    declaration: Symbol | None = None


class Modules:
    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self.sources = dict.fromkeys(path for path in tree.sources if path.endswith(".rs"))
        self.packages = read_packages(tree, self.sources)
        self.seats: dict[str, list[Seat]] = defaultdict(list)
        self.candidates: dict[Node, list[str]] = defaultdict(list)  # for each `mod name;`
        self.files_of: dict[str, list[str]] = defaultdict(list)  # each crate's, by its root
        self.externs = cache(self._externs)
        for package in self.packages.values():
            for crate in package.crates:
                self._place(crate.root, Seat(package, crate))
        for path in sorted(self.sources, key=_roots_first):
            if path not in self.seats:
                above = (self.packages[f] for f in folders_above(path) if f in self.packages)
                self._place(path, Seat(next(above, _NO_PACKAGE), Crate("stray", "", path)))

    def _place(self, root: str, first: Seat) -> None:
        pending, seen = [(root, first, True)], set()
        for path, seat, owns_folder in pending:  # This grows.
            self.seats[path].append(seat)
            if path in seen:
                continue
            seen.add(path)
            self.files_of[root].append(path)
            beside = posixpath.dirname(path)
            folders = {"": beside if owns_folder else path.removesuffix(".rs")}
            for name, symbol in symbols_of(self.tree, path).items():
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
                self.candidates[node(path, name)] += files
                inside = (*seat.names, *(names[:-1] if tagged(symbol, "include") else names))
                child = Seat(seat.package, seat.crate, inside, Module(path, prefix), symbol)
                for file in filter(self.sources.__contains__, dict.fromkeys(files)):
                    pending.append((file, child, file in named or file.endswith("/mod.rs")))

    def children(self, path: str, declaration: Symbol) -> Iterator[Module]:
        if "inline" in declaration.traits:
            yield Module(path, f"{declaration.name.removesuffix('@mod')}.")
        files = dict.fromkeys(self.candidates.get(node(path, declaration.name), ()))
        yield from (Module(file) for file in files if file in self.sources)

    def parents(self, module: Module) -> list[Module]:
        if module.prefix:
            outer = module.prefix[:-1].rpartition(".")
            return [Module(module.path, outer[0] + outer[1])]
        return list(dict.fromkeys(s.parent for s in self.seats[module.path] if s.parent))

    def includers(self, module: Module) -> list[Module]:
        seats = () if module.prefix else self.seats[module.path]
        return [
            seat.parent
            for seat in seats
            if seat.parent and seat.declaration and tagged(seat.declaration, "include")
        ]

    def ancestors(self, module: Module) -> list[Module]:
        """The module itself, and all those that it lies in."""
        found = [module]
        for inner in found:  # This grows.
            found += [outer for outer in self.parents(inner) if outer not in found]
        return found

    def roots(self, path: str) -> list[str]:
        return list(dict.fromkeys(seat.crate.root for seat in self.seats[path]))

    def package(self, path: str) -> Package:
        return self.seats[path][0].package

    @cached_property
    def strays(self) -> list[str]:
        return list(filter(self.is_stray, self.sources))

    def is_test_code(self, path: str) -> bool:
        return all(seat.crate.kind in ("test", "bench") for seat in self.seats[path])

    def is_stray(self, path: str) -> bool:
        """Whether the file is in no known crate, so that little is sure of what it can name."""
        crate = self.seats[path][0].crate
        return crate.kind == "stray" and posixpath.basename(crate.root) not in ("lib.rs", "main.rs")

    def is_conditional(self, path: str) -> bool:
        seats = (seat for outer in self.ancestors(Module(path)) for seat in self.seats[outer.path])
        own = symbols_of(self.tree, path).get("<attributes>")
        return any(s and "cfg" in s.traits for s in (own, *(seat.declaration for seat in seats)))

    def _externs(self, package: Package) -> dict[str, Module | str]:
        """The crates that a package's code can name: a root here, or a third-party package."""
        externs: dict[str, Module | str] = {}
        for name, dependency in package.dependencies.items():
            local = None if dependency.folder is None else self.packages.get(dependency.folder)
            library = next((c for c in local.crates if c.kind == "lib"), None) if local else None
            if library:
                spelt = name.replace("-", "_") if dependency.is_renamed else library.name
                externs[spelt] = Module(library.root)
            else:
                externs[name.replace("-", "_")] = dependency.package
                externs.setdefault(f"~{likely_name(name)}", dependency.package)
        return {c.name: Module(c.root) for c in package.crates if c.kind == "lib"} | externs


def _roots_first(path: str) -> tuple[int, bool, str]:
    """Of files that no manifest leads to, those that may declare the others come first."""
    return path.count("/"), not path.endswith(("lib.rs", "main.rs", "mod.rs")), path
