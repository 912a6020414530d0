"""What code reaches without a path that resolves: through macros, files and processes."""

import posixpath
from fnmatch import fnmatchcase

from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    IMPORTED,
    Node,
    code_node,
    member_node,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.rust.cargo import joined
from gitgate.languages.rust.layout import Home
from gitgate.languages.rust.members import SCOPE
from gitgate.languages.rust.modules import Module
from gitgate.languages.rust.names import (
    GENERATED,
    GENERATED_TYPES,
    Item,
    Names,
    Space,
    macro_node,
)
from gitgate.languages.rust.vocabulary import may_generate, prefix_of, tagged
from gitgate.trees import is_under

_RUNS_BINARY = frozenset(
    {"cargo_bin", "cargo_bin_cmd", "get_cargo_bin", "current_exe", "TestCases"}
)
_EMBEDS = ("include_str", "include_bytes")
_BINARY_VARIABLE = "CARGO_BIN_EXE_"


class Widening:
    def __init__(self, file: FileLinks, names: Names) -> None:
        self._file, self._path, self._edges = file, file.path, file.links.edges
        self._names, self._modules, self._catalogue = names, names.modules, names.modules.catalogue
        self._package = self._modules.package(file.path)
        # A macro may have made this file a module, of a crate that is not known.
        refs = ((symbol, ref) for symbol in file.symbols.values() for ref in symbol.refs)
        if self._modules.is_stray(file.path) and any(
            ref.parts[0] == "crate" or (ref.parts[0] == "super" and not prefix_of(symbol))
            for symbol, ref in refs
        ):
            file.on_import.update((code_node(self._package.folder), member_node("*")))

    def link_generated(
        self, module: Module, symbol: Symbol, macros: list[Item], is_test: bool
    ) -> None:
        """A macro may define any name, and implement anything for the types that it is given."""
        item = Item(self._path, symbol.name)
        if symbol.name.endswith("<attributes>") or tagged(symbol, "owner"):
            return
        if may_generate(symbol):
            is_derived = symbol.kind == Kind.TYPE and "wrapped" not in symbol.traits
            self._edges[module.node(GENERATED_TYPES if is_derived else GENERATED)].add(item.node)
            self._edges[module.node(GENERATED_TYPES)].add(module.node(GENERATED))
        if symbol.kind != Kind.EFFECT:
            return
        symbols = [symbol, *map(self._names.symbol, macros)]
        is_opaque = "invocation" in symbol.traits and not macros and not is_test
        may_implement = is_opaque or any({"impl", "procedural"} & set(s.traits) for s in symbols)
        sources = [(module, symbol), *((module, other) for other in symbols[1:])]
        sources += [(self._names.home(macro), self._names.symbol(macro)) for macro in macros]
        for scope, source in sources if may_implement else ():
            for ref in source.refs:
                for other in self._names.resolve(scope, ref.parts, Space.CONTAINER).items:
                    if "trait" in self._names.symbol(other).traits:
                        self._edges[module.node(SCOPE)].add(item.node)
                    self._edges[other.node].add(item.node)
        if is_opaque and tagged(symbol, "macro")[0][-1] in ("include", "include_proto"):
            self._edges[module.node(SCOPE)].add(item.node)
        words = {ref.parts[0] for one in symbols for ref in one.refs}
        for root in self._modules.roots(self._path) if "macro_rules" in words else ():
            for word in words:
                self._edges[macro_node(root, word)].add(item.node)
        for path in self._catalogue.strays:  # It may declare them as modules.
            stem = posixpath.basename(path.removesuffix("/mod.rs")).removesuffix(".rs")
            if {stem, "automod"} & words and is_under(path, posixpath.dirname(self._path)):
                self._edges[item.node].add(Node(path, EVERYTHING))

    def link_files(self, symbol: Symbol) -> None:
        """Embedded files, and sources that are named by a pattern, as trybuild's cases are."""
        edges, package = self._file.edges(symbol.name), self._package
        if symbol.strings and any(ref.parts[-1] in _EMBEDS for ref in symbol.refs):
            for path in (joined(posixpath.dirname(self._path), s) for s in symbol.strings):
                is_there = path in self._file.tree.files
                edges.add(self._file.file(path) if is_there else Node(path, CONTENT))
        for pattern in (s for s in symbol.strings if s.endswith(".rs") and "*" in s):
            wanted = joined(package.folder, pattern.replace("**/", ""))
            lists = any(ref.parts[-1].strip(".") in ("glob", "read_dir") for ref in symbol.refs)
            sources = self._catalogue.sources if lists else self._catalogue.strays
            for path in (path for path in sources if fnmatchcase(path, wanted)):
                edges |= {Node(path, EVERYTHING), Node(path, CONTENT)}

    def link_programs(self, symbol: Symbol) -> None:
        """Code that starts a process may run the repository's own binaries."""
        edges, package = self._file.edges(symbol.name), self._package
        words = {part for ref in symbol.refs for part in ref.parts}
        named = {s.rpartition("/")[2].removeprefix(_BINARY_VARIABLE) for s in symbol.strings}
        starts = any(ref.parts[-2:] == ("Command", "new") for ref in symbol.refs)
        is_own = words & _RUNS_BINARY or any(_BINARY_VARIABLE in s for s in symbol.strings)
        if not (starts or is_own):
            return
        everywhere = [
            p for home in self._catalogue.homes.values() for p in Home._make(home).programs
        ]
        roots = [root for name, root in everywhere if name in named]
        if not roots and (is_own or self._modules.is_test_code(self._path)):
            roots = [root for _, root in package.programs or everywhere]
        edges.update(Node(root, name) for root in roots for name in ("main", IMPORTED))
        if starts and named & {"cargo", "CARGO"}:
            edges |= {code_node(package.folder), member_node("*")}
