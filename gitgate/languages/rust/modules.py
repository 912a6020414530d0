"""The module trees: the way from a module to those around it."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gitgate.closure import closure
from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.interface import Node
from gitgate.languages.core.linking import symbols_of
from gitgate.languages.rust.catalogue import Catalogue
from gitgate.languages.rust.layout import Home, Seat
from gitgate.languages.rust.vocabulary import tagged


class Module(NamedTuple):
    path: str
    prefix: str = ""

    def node(self, name: str) -> Node:
        return Node(self.path, self.prefix + name)


class Modules:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.tree = catalogue, catalogue.tree
        self.seats = cache(self._seats)
        self.package = cache(self._package)
        self.ancestors = cache(self._ancestors)
        self.includers = cache(self._includers)

    def _seats(self, path: str) -> list[Seat]:
        return list(map(Seat._make, self.catalogue.seats.get(path, ())))

    def _declarations(self, path: str) -> Iterator[tuple[Module, Symbol]]:
        for seat in self.seats(path):
            if seat.parent:
                yield Module(*seat.parent), symbols_of(self.tree, seat.parent[0])[seat.declaration]

    def children(self, path: str, declaration: Symbol) -> Iterator[Module]:
        if "inline" in declaration.traits:
            yield Module(path, f"{declaration.name.removesuffix('@mod')}.")
        files = dict.fromkeys(self.catalogue.candidates.get(f"{path}::{declaration.name}", ()))
        yield from (Module(file) for file in files if file in self.catalogue.sources)

    def parents(self, module: Module) -> list[Module]:
        if module.prefix:
            outer = module.prefix[:-1].rpartition(".")
            return [Module(module.path, outer[0] + outer[1])]
        return list(dict.fromkeys(Module(*s.parent) for s in self.seats(module.path) if s.parent))

    def _includers(self, module: Module) -> list[Module]:
        declarations = () if module.prefix else self._declarations(module.path)
        return [parent for parent, symbol in declarations if tagged(symbol, "include")]

    def _ancestors(self, module: Module) -> list[Module]:
        """The module itself, and all those that it lies in."""
        return closure([module], self.parents)

    def roots(self, path: str) -> list[str]:
        return list(dict.fromkeys(seat.root for seat in self.seats(path)))

    def _package(self, path: str) -> Home:
        return Home._make(self.catalogue.homes[self.seats(path)[0].package])

    def is_test_code(self, path: str) -> bool:
        return all(seat.kind in ("test", "bench") for seat in self.seats(path))

    def is_stray(self, path: str) -> bool:
        """Whether the file is in no known crate, so that little is sure of what it can name."""
        return self.seats(path)[0].is_stray

    def is_conditional(self, path: str) -> bool:
        above = (s for m in self.ancestors(Module(path)) for _, s in self._declarations(m.path))
        own = symbols_of(self.tree, path).get("<attributes>")
        return any(symbol and "cfg" in symbol.traits for symbol in (own, *above))
