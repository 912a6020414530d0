"""Links a Rust file's references, tests and crates."""

import posixpath
from collections.abc import Iterator
from functools import cache

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    EVERYTHING,
    EXISTS,
    IMPORTED,
    ON_IMPORT,
    Links,
    Node,
    code_node,
    folder_node,
)
from gitgate.languages.core.limits import room_to_recurse
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.core.syntax import UnreadableError
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.rust.cargo import joined
from gitgate.languages.rust.catalogue import Catalogue, Only
from gitgate.languages.rust.doctests import read_examples
from gitgate.languages.rust.impls import Impls
from gitgate.languages.rust.layout import Home
from gitgate.languages.rust.members import SCOPE
from gitgate.languages.rust.modules import Module
from gitgate.languages.rust.names import (
    EXAMPLE,
    FOREIGN,
    UNKNOWN,
    Found,
    Item,
    Space,
    macro_node,
    settle_globs,
)
from gitgate.languages.rust.resolver import Resolver
from gitgate.languages.rust.vocabulary import Path, may_generate, member_name, prefix_of, tagged
from gitgate.languages.rust.widening import Widening

_SPACES = {Use.IMPORT: Space.ANY, Use.DECORATOR: Space.MACRO}


class RustLinker:
    def __init__(self, tree: TrackedTree) -> None:
        self._catalogue = Catalogue(tree)
        with room_to_recurse():
            self._globs = tree.table("rust globs", settle_globs(self._catalogue))

    def link(self, path: str) -> Links:
        return _File(Resolver(self._catalogue, self._globs), path).link()

    def link_tree(self) -> Links:
        return Links()


class _File:
    def __init__(self, resolver: Resolver, path: str) -> None:
        self._resolver, self._path = resolver, path
        self._modules, self._names = resolver.modules, resolver.names
        self._members, self._seats = resolver.members, self._modules.seats(path)
        self._file = FileLinks(self._modules.tree, path, self._modules.is_test_code(path))
        self._file.link_layout()
        self._edges = self._file.links.edges
        self._impls = Impls(self._file, self._names, self._members)
        self._widening = Widening(self._file, self._names)
        self._expanded: set[Node] = set()
        self._reached = cache(self._reach)

    def link(self) -> Links:
        self._link_seats()
        for symbol in self._file.symbols.values():
            module = Module(self._path, EXAMPLE if symbol.kind == Kind.DOC else prefix_of(symbol))
            for ref in (*symbol.refs, *self._included_examples(symbol)):
                if not ref.later:
                    self._use(module, symbol, ref)
            self._link_marks(module, symbol)
            self._widening.link_files(symbol)
            self._widening.link_programs(symbol)
            self._impls.link(symbol)
            self._link_imports(module, symbol)
            if name := self._resolver.test_name(Item(self._path, symbol.name)):
                self._link_test(name, symbol)
            if (not name or "!" in name) and (may_generate(symbol) or symbol.kind == Kind.EFFECT):
                macros = self._resolver.macros_used(Item(self._path, symbol.name))
                self._widening.link_generated(module, symbol, macros, is_test=bool(name))
        return self._file.links

    def _link_seats(self) -> None:
        """A file rests on the declarations that lead to it, and on its package's build script."""
        on_import = self._file.on_import
        for seat in self._seats:
            if seat.parent:
                on_import |= {Node(seat.parent[0], name) for name in (seat.declaration, IMPORTED)}
                continue
            package = Home._make(self._modules.catalogue.homes[seat.package])
            on_import.add(folder_node(package.folder))
            if seat.kind != "build":
                for script in package.scripts or [joined(package.folder, "build.rs")]:
                    on_import |= {Node(script, name) for name in ("main", IMPORTED)}
            if seat.kind == "test" and not seat.has_harness:
                self._file.test("", [self._file.node("main")])
        for includer in self._modules.includers(Module(self._path)):
            self._file.edges(SCOPE).add(includer.node(SCOPE))
        if self._file.is_unreadable and b"test" in self._file.tree.read(self._path):
            self._file.test("", [self._file.node(EVERYTHING)])

    def _reach(self, module: Module, parts: Path, use: Use) -> tuple[Found, set[Node], Node | None]:
        """What a reference finds, all that it so reaches, and the one thing that it names."""
        found = self._members.follow(module, parts, _SPACES.get(use, Space.ITEM))
        nodes = {self._file.package(p[0]) for p in found.outside if p[0] not in ("", "std")}
        if use == Use.DECORATOR:
            nodes.update(self._expansion(module, macro) for macro in found.items)
        # A field is found as its type, which the code does not name.
        sure = found.sole.node if found.sole and not parts[-1].startswith("#") else None
        return found, nodes.union(found.trail), sure

    def _use(self, module: Module, user: Symbol, ref: Ref) -> None:
        found, nodes, sure = self._reached(module, ref.parts, ref.use)
        self._file.use(user, ref, nodes, sure)
        if ref.optional or (ref.use != Use.IMPORT and found):
            return
        is_own = all(path == UNKNOWN for path in found.outside)
        written = "::".join(ref.parts)
        if ref.use == Use.IMPORT and is_own:
            self._file.links.own_imports[written] = bool(found.items or found.modules)
        if not (found or self._may_be_unseen(ref)):
            subject = written.replace("::#", ".").replace("::.", ".").replace("::(", "(")
            self._file.problem("dangling-reference", user, ref.line, subject, found.trail)

    def _may_be_unseen(self, ref: Ref) -> bool:
        """`#[macro_use]` brings a whole crate's macros, and a supertrait its associated types."""
        if ref.use == Use.DECORATOR and not ref.parts[1:]:
            roots = map(Module, self._modules.roots(self._path))
            return any(self._names.own(root, Only.MACRO_CRATES) for root in roots) or any(
                "macro_use" in s.traits
                for s in self._file.symbols.values()
                if s.kind == Kind.IMPORT
            )
        return not self._modules.package(self._path).has_crates

    def _expansion(self, module: Module, macro: Item) -> Node:
        expansion = module.node(f"<{macro.name} of {macro.path}>")
        if expansion not in self._expanded:
            self._expanded.add(expansion)
            for parts, use in self._resolver.template(macro):
                self._edges[expansion] |= self._reached(module, parts, use)[1]
        return expansion

    def _link_marks(self, module: Module, symbol: Symbol) -> None:
        itself, marks = self._file.node(symbol.name), symbol.traits
        if prefix := prefix_of(symbol):
            self._edges[itself].add(self._file.node(f"{prefix[:-1]}@mod"))
        if symbol.name == "<attributes>":
            self._file.on_import.add(itself)
        elif symbol.name.endswith("<attributes>"):
            self._file.edges(f"{prefix[:-1]}@mod").add(itself)
        for root in self._modules.roots(self._path):
            if "global" in marks:
                self._edges[Node(root, ON_IMPORT)].add(itself)
            if symbol.name.endswith("!"):
                self._edges[macro_node(root, member_name(symbol)[:-1])].add(itself)
        if "exported" in marks:
            self._file.links.exported.add(itself)
        if "no_mangle" in marks:
            self._edges[Node("", f"<linked as {member_name(symbol)}>")].add(itself)
        # Two definitions of one name in a program, a crate or a module would clash.
        if "macro_export" in marks:
            roots = self._modules.roots(self._path)
            self._edges[itself].update(macro_node(root, member_name(symbol)[:-1]) for root in roots)
        if symbol.kind in (Kind.IMPORT, Kind.TYPE) and "mod" not in marks:
            self._edges[itself].add(itself.plus("@mod"))
        if "ffi" in marks or "no_mangle" in marks:
            self._edges[itself].add(Node("", f"<linked as {member_name(symbol)}>"))
        if "twice" in marks and symbol.kind < Kind.EFFECT and member_name(symbol)[0] not in "*_":
            self._file.problem("duplicate-definition", symbol, symbol.line, symbol.name, [itself])
        if any(ref.parts[-1] == "distributed_slice" for ref in symbol.refs):
            for ref in (ref for ref in symbol.refs if ref.optional):
                for registry in self._reached(module, ref.parts, ref.use)[0].items:
                    self._edges[registry.node].add(itself)
        if files := self._modules.catalogue.candidates.get(str(itself)):
            trail = [Node(file, EXISTS) for file in files]
            self._edges[itself].update(trail)
            is_there = any(file in self._file.tree.files for file in files)
            self._file.links.own_imports[f"mod {symbol.name[:-4]}"] = is_there
            if not is_there and "cfg" not in marks and tagged(symbol, "file"):
                self._file.problem(
                    "dangling-reference", symbol, symbol.line, symbol.name[:-4], trail
                )

    def _link_imports(self, module: Module, symbol: Symbol) -> None:
        itself = self._file.node(symbol.name)
        for path in tagged(symbol, "use"):
            found = self._names.resolve(module, path, Space.ANY)
            self._impls.bring_into_scope(module, symbol, member_name(symbol), found)
            if "crate" in symbol.traits and "macro_use" not in symbol.traits and found.modules:
                self._file.on_import.update(Node(m.path, IMPORTED) for m in found.modules)
        for path in tagged(symbol, "glob"):
            target = self._names.globs(module)[symbol.name, path]
            self._edges[module.node(SCOPE)].update(other.node(SCOPE) for other in target.modules)
            if target.outside:
                self._edges[module.node(FOREIGN)].add(itself)
                if any(other[0] != "std" or "prelude" in other for other in target.outside):
                    self._edges[module.node(SCOPE)].add(itself)
            # A file that did not change asks for these names here, also once the glob is gone.
            for home, offered in self._names.offered(target):
                name = offered.name.removeprefix(home.prefix)
                if name[0] not in "*<" and module.prefix + name not in self._file.symbols:
                    self._edges[module.node(name)].add(itself)
                if "trait" in offered.traits or (name[0].isupper() and offered.kind == Kind.IMPORT):
                    found = self._names.resolve(home, (name,), Space.CONTAINER)
                    known = Found(
                        items=found.items, outside=[p for p in found.outside if p[0] == "std"]
                    )
                    self._impls.bring_into_scope(module, symbol, name, known)

    def _included_examples(self, symbol: Symbol) -> Iterator[Ref]:
        for (written,) in tagged(symbol, "included"):
            folder = self._modules.package(self._path).folder
            is_from_package = written.startswith("/")  # after `env!("CARGO_MANIFEST_DIR")`
            start = folder if is_from_package else posixpath.dirname(self._path)
            path = joined(start, written.lstrip("/"))
            self._file.edges(symbol.name).add(self._file.file(path))
            markdown = "\n".join(self._file.tree.read(path).decode(errors="replace").splitlines())
            try:
                refs = read_examples(markdown, 0)[1].refs
            except (RecursionError, UnreadableError):
                self._file.edges(symbol.name).add(code_node(folder))
            else:
                yield from (Ref(ref.parts, symbol.line, ref.use, None, True) for ref in refs)

    def _link_test(self, name: str, symbol: Symbol) -> None:
        kinds = {seat.kind for seat in self._seats}
        if symbol.kind != Kind.DOC or "lib" in kinds:
            self._file.test(name, [self._file.node(symbol.name)])
