"""Resolves a path to the items that it names, through modules, imports and globs."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from msgspec import field

from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import IMPORTED, Node
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.lookup import Lookup
from gitgate.languages.rust.cargo import likely_name
from gitgate.languages.rust.catalogue import Catalogue, Only
from gitgate.languages.rust.modules import Module, Modules
from gitgate.languages.rust.vocabulary import (
    PRELUDE,
    STANDARD_CRATES,
    STANDARD_MACROS,
    Path,
    prefix_of,
    tagged,
)

UNKNOWN: Path = ("",)
EXAMPLE = "<example>."  # the prefix of a doctest's module, which is a crate of its own
GENERATED = "<generated>"  # reaches whatever may give a module names that are not written in it
GENERATED_TYPES = "<generated types>"  # and the types too, whose derives may add more
FOREIGN = "<foreign globs>"
_RELATIVE = ("crate", "$crate", "self", "super")


# By module, what each glob opens: its name and its path, then `Found`'s modules and outside.
Globs = Mapping[str, list[tuple[str, Path, list[tuple[str, str]], list[Path]]]]


class Space(Enum):
    """Modules, functions and macros of one name do not clash."""

    CONTAINER = auto()
    ITEM = auto()
    MACRO = auto()
    ANY = auto()


_SUFFIXES = {
    Space.CONTAINER: ("@mod", ""),
    Space.ITEM: ("",),
    Space.MACRO: ("!", ""),
    Space.ANY: ("@mod", "!", ""),
}


class Item(NamedTuple):
    path: str
    name: str

    @property
    def node(self) -> Node:
        return Node(self.path, self.name)


class Found(Lookup):
    trail: list[Node] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    outside: list[Path] = field(default_factory=list)  # a package and a path in it, or UNKNOWN
    rest: Path = ()  # members of `items` that are still to be looked up

    def __bool__(self) -> bool:
        return bool(self.items or self.modules or self.outside)

    def take(self, other: "Found") -> None:
        self.trail += other.trail
        self.items += [item for item in other.items if item not in self.items]
        self.modules += [module for module in other.modules if module not in self.modules]
        self.outside += [path for path in other.outside if path not in self.outside]

    @property
    def sole(self) -> Item | None:
        return self.items[0] if len(self.items) == 1 and not self.outside else None


def macro_node(root: str, name: str) -> Node:
    """Every `macro_rules!` of this name in a crate."""
    return Node(root, f"<macro {name}>")


def _fits(symbol: Symbol, space: Space) -> bool:
    if space == Space.CONTAINER:
        return symbol.kind == Kind.TYPE
    return space == Space.ANY or symbol.name.endswith("!") == (space == Space.MACRO)


class Names:
    def __init__(self, modules: Modules, settled: Globs) -> None:
        self.modules, self.tree, self._settled = modules, modules.tree, settled
        self._resolved: dict[tuple[Module, Path, Space], Found] = {}
        self._globs: dict[Module, dict[tuple[str, Path], Found]] = {}
        self._surrounding: dict[Module, tuple[list[Module], Found]] = {}
        self._active: list[object] = []  # the imports that are being followed
        self._symbols = cache(partial(symbols_of, self.tree))

    def symbol(self, item: Item) -> Symbol:
        return self._symbols(item.path)[item.name]

    def home(self, item: Item) -> Module:
        return Module(item.path, prefix_of(self.symbol(item)))

    def own(self, module: Module, only: Only | None = None) -> list[Symbol]:
        """What is declared in a module itself, as the members of its types are not."""
        names = self.modules.catalogue.contents(module.path).get(module.prefix + (only or ""), ())
        return [self._symbols(module.path)[name] for name in names]

    def resolve(self, module: Module, path: Path, space: Space) -> Found:
        """The result is shared, and must not be changed."""
        if (found := self._resolved.get((module, path, space))) is None:
            found = self._walk(module, path, space)
            if not self._active:  # Inside a cycle of imports, an answer may be partial.
                self._resolved[module, path, space] = found
        return found

    def _walk(self, module: Module, path: Path, space: Space) -> Found:
        is_global = path[0] == "" and len(path) > 1
        first, *rest = path[is_global:]
        is_rooted = is_global or (space == Space.ANY and module.prefix != EXAMPLE)
        found = Found()
        if is_rooted and first not in _RELATIVE and self.modules.package(module.path).is_2015:
            for root in self.modules.roots(module.path):
                found.take(self.inside(Module(root), first, Space.CONTAINER if rest else space))
        if not found:
            found.take(self._start(module, first, Space.CONTAINER if rest else space, is_global))
        for index, name in enumerate(rest):
            inner = Space.CONTAINER if rest[index + 1 :] else space
            variants = [Item(item.path, f"{item.name}.{name}") for item in found.items]
            variants = [item for item in variants if self._is_variant(item)]
            if found.items and not variants:
                found.rest = tuple(rest[index:])
                break
            outside = [one if one == UNKNOWN else (*one, name) for one in found.outside]
            step = Found([*found.trail, *(v.node for v in variants)], variants, [], outside)
            for outer in found.modules:
                if name == "super":
                    step.take(self._start(outer, name, inner, False))
                    continue
                step.take(here := self.inside(outer, name, inner))
                if not here:
                    step.take(self._generated(outer, name, inner))
            found = step
        return found

    def _is_variant(self, item: Item) -> bool:
        symbol = self._symbols(item.path).get(item.name)
        return symbol is not None and "enum_variant" in symbol.traits

    def _start(self, module: Module, name: str, space: Space, is_global: bool) -> Found:
        roots = self.modules.roots(module.path)
        if name in _RELATIVE:
            near = {"self": [module], "super": self.modules.parents(module)}
            modules = near.get(name, [Module(root) for root in roots])
            is_stray = self.modules.is_stray(module.path)
            return Found(modules=modules, outside=[UNKNOWN] if is_stray and name != "self" else [])
        externs = self.modules.package(module.path).externs
        is_crate = space in (Space.CONTAINER, Space.ANY)
        found = Found() if is_global else self.inside(module, name, space)
        if not found and space in (Space.MACRO, Space.ANY) and not (is_crate and name in externs):
            found.take(self._textual(module, name))
        if found:
            return found
        extern = externs.get(name) if is_crate else None
        if isinstance(extern, tuple):
            return Found(found.trail, modules=[Module(*extern)])
        if extern or (is_crate and name in STANDARD_CRATES):
            return Found(found.trail, outside=[(extern or "std",)])
        if name in (STANDARD_MACROS if space == Space.MACRO else PRELUDE):
            return Found(found.trail, outside=[("std", name)])
        for root in roots if is_crate and not is_global else ():
            declared = self._symbols(root).get(name)
            if declared and "crate" in declared.traits:
                found.take(self.inside(Module(root), name, space))
        if (
            not found
            and is_crate
            and name.islower()
            and (like := f"~{likely_name(name)}") in externs
        ):
            found.outside.append((str(externs[like]),))
        if not found:
            found.take(self._generated(module, name, space))
        return found

    def _generated(self, module: Module, name: str, space: Space) -> Found:
        """Where a name may come from that is written nowhere."""
        visited, doubts = self._surroundings(module)
        hub = GENERATED if space == Space.ITEM and not name[:1].isupper() else GENERATED_TYPES
        trail = [Node(outer.path, IMPORTED) for outer in visited]
        makers = [
            item.node
            for item in doubts.items
            if space != Space.MACRO and item.name.endswith(f"!({name})") and self._defines(item)
        ]
        trail += makers or [outer.node(hub) for outer in visited if space != Space.MACRO]
        trail += [outer.node(FOREIGN) for outer in visited]
        return Found(trail, outside=[UNKNOWN] if doubts else [])

    def _defines(self, invocation: Item) -> bool:
        """Whether a macro plainly defines the name that it is given first."""
        path = tagged(self.symbol(invocation), "macro")[0]
        macro = self.resolve(self.home(invocation), path, Space.MACRO).sole
        return macro is not None and "defines" in self.symbol(macro).traits

    def _surroundings(self, module: Module) -> tuple[list[Module], Found]:
        """The modules that a module has all names of, and what may give them unwritten ones."""
        if module in self._surrounding:
            return self._surrounding[module]
        visited, doubts = [module], Found()
        is_open = self.modules.is_stray(module.path)
        for outer in visited:  # This grows.
            globs = self.globs(outer).values()
            doubts.items += (Item(outer.path, s.name) for s in self.own(outer, Only.GENERATORS))
            is_open |= is_unreadable(self.tree, outer.path) or any(glob.outside for glob in globs)
            others = (*(m for glob in globs for m in glob.modules), *self.modules.includers(outer))
            visited += [other for other in dict.fromkeys(others) if other not in visited]
        doubts.outside += [UNKNOWN] if is_open else []
        if not self._active:
            self._surrounding[module] = visited, doubts
        return visited, doubts

    def _textual(self, module: Module, name: str) -> Found:
        """A macro is in scope by its place in the text: taken as its module's, else its crate's."""
        found, roots = Found(), self.modules.roots(module.path)
        for outer in self.modules.ancestors(module) if module.prefix != EXAMPLE else ():
            found.trail.append(outer.node(f"{name}!"))
            if (own := f"{outer.prefix}{name}!") in self._symbols(outer.path):
                return Found(found.trail, [Item(outer.path, own)])
        for root in roots:
            found.take(Found([macro_node(root, name)], self._macros(root, name)))
        for root in () if found else roots:
            for symbol in self.own(Module(root), Only.MACRO_CRATES):
                crate = self._start(Module(root), symbol.values[0][-1], Space.CONTAINER, True)
                for other in crate.modules:
                    found.take(self.inside(other, name, Space.MACRO))
                if name not in STANDARD_MACROS and name not in PRELUDE and name[0] != "_":
                    found.trail.append(Node(root, symbol.name))
        found.trail += [item.node for item in found.items]
        return found

    def _macros(self, root: str, name: str) -> list[Item]:
        return list(map(Item._make, self.modules.catalogue.macros.get(f"{root} {name}!", ())))

    def inside(self, module: Module, name: str, space: Space) -> Found:
        """A name that a module declares, or else gets from a glob import."""
        found = Found()
        pending: list[tuple[Module, Module | None, list[Node]]] = [(module, None, [])]
        seen = {module}
        for outer, importer, way in pending:  # This grows.
            sees_all = importer is None or outer in self.modules.ancestors(importer)
            here = self._declared(outer, name, space, sees_all)
            found.take(here)
            if here:
                found.trail += way
                continue
            onward = [(other, way) for other in self.modules.includers(outer)]
            for (glob, _), target in self.globs(outer).items():
                if sees_all or "pub" in self._symbols(outer.path)[glob].traits:
                    onward += [(other, [*way, Node(outer.path, glob)]) for other in target.modules]
            pending += [(other, outer, longer) for other, longer in onward if other not in seen]
            seen.update(other for other, _ in onward)
        return found

    def _declared(self, module: Module, name: str, space: Space, sees_all: bool) -> Found:
        found, symbols = Found(), self._symbols(module.path)
        for suffix in _SUFFIXES[space]:
            item = Item(module.path, module.prefix + name + suffix)
            symbol = symbols.get(item.name)
            is_import = symbol is not None and bool(tagged(symbol, "use"))
            is_other_space = symbol and not (suffix or is_import or _fits(symbol, space))
            if is_other_space or (found and space != Space.ANY):
                continue
            found.trail.append(item.node)
            if symbol is None or not (sees_all or "pub" in symbol.traits):
                continue
            if suffix == "@mod":
                found.modules += self.modules.children(module.path, symbol)
                found.outside += [] if found.modules else [UNKNOWN]
            elif symbol.kind != Kind.IMPORT:
                found.items.append(item)
            for path in tagged(symbol, "use"):
                found.take(self._imported(item, module, path, space))
        if space in (Space.MACRO, Space.ANY) and not module.prefix and not found:
            macros = self._macros(module.path, name)
            found.items += [m for m in macros if "macro_export" in self.symbol(m).traits]
            if module.path in self.modules.roots(module.path):
                found.trail += [macro_node(module.path, name), *(m.node for m in found.items)]
        return found

    def _imported(self, item: Item, module: Module, path: Path, space: Space) -> Found:
        if (item, path) in self._active:
            return Found()
        if len(self._active) > MOST_HOPS:
            return Found(outside=[UNKNOWN])
        self._active.append((item, path))
        found = self.resolve(module, path, Space.ANY)
        self._active.pop()
        if not found or found.rest:  # The import itself is what is broken.
            return Found(found.trail, outside=[UNKNOWN])
        items = [i for i in found.items if _fits(self.symbol(i), space)]
        modules = found.modules if space in (Space.CONTAINER, Space.ANY) else []
        return Found(found.trail, items, modules, found.outside)

    def globs(self, module: Module) -> dict[tuple[str, Path], Found]:
        """What each glob import of a module opens. An enum is opened as a module is."""
        if module not in self._globs and (known := self._settled.get(str(module.node("")))):
            self._globs[module] = {
                (name, path): Found([], [], list(map(Module._make, opened)), outside)
                for name, path, opened, outside in known
            }
        if module not in self._globs:
            globs = self._globs[module] = {}
            symbols = self.own(module, Only.GLOBS)
            wanted = [(s.name, path) for s in symbols for path in tagged(s, "glob")]
            self._active.append(module)
            for name, path in wanted * min(len(wanted), 2):  # One may need another.
                found = self.resolve(module, path, Space.ANY)
                enums = [i for i in found.items if "enum_item" in self.symbol(i).traits]
                opened = [*found.modules, *(Module(i.path, f"{i.name}.") for i in enums)]
                outside = found.outside if opened or found.outside else [UNKNOWN]
                globs[name, path] = Found([], [], opened, outside)
            self._active.pop()
        return self._globs[module]

    def offered(self, target: Found) -> Iterator[tuple[Module, Symbol]]:
        """All that a glob import may bring."""
        visited = [*target.modules]
        for module in visited:  # This grows.
            yield from ((module, symbol) for symbol in self.own(module))
            others = (other for glob in self.globs(module).values() for other in glob.modules)
            visited += [other for other in dict.fromkeys(others) if other not in visited]


def settle_globs(catalogue: Catalogue) -> Globs:
    """Once for the tree: one glob may need all others, and their cycles a fixed order."""
    names = Names(Modules(catalogue), {})
    return {
        str(module.node("")): [
            (name, path, [(m.path, m.prefix) for m in found.modules], found.outside)
            for (name, path), found in names.globs(module).items()
        ]
        for module in map(Module._make, catalogue.globbing)
    }
