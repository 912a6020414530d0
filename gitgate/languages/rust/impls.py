"""Who reaches an `impl` or a trait's members, and whether the two fit."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from gitgate.languages.core.facts import Kind, Symbol, Use
from gitgate.languages.core.interface import Node, shallow
from gitgate.languages.core.linking import FileLinks, is_unreadable
from gitgate.languages.rust.members import SCOPE, Members, associated_node
from gitgate.languages.rust.modules import Module
from gitgate.languages.rust.names import UNKNOWN, Found, Item, Names, Space
from gitgate.languages.rust.vocabulary import STANDARD_TRAITS, Path, member_name, prefix_of, tagged

_IS_CONSTRUCTOR = re.compile(r"new|[A-Z][a-z]\w*").fullmatch


def _members_node(trait: Item) -> Node:
    """Held by whoever can call a trait's methods, with or without naming it."""
    return trait.node.plus("@members")


def _duties_node(trait: Item) -> Node:
    """Changes with what an `impl` of the trait must define."""
    return trait.node.plus("@required")


class Impls:
    def __init__(self, file: FileLinks, names: Names, members: Members) -> None:
        self._file, self._names, self._members = file, names, members
        self._edges = file.links.edges

    def link(self, symbol: Symbol) -> None:
        item = Item(self._file.path, symbol.name)
        if "trait" in symbol.traits:
            self._edges[item.node].add(_members_node(item))
            self._edges[Module(item.path, prefix_of(symbol)).node(SCOPE)].add(_members_node(item))
        for (name,) in tagged(symbol, "declared"):
            trait = Item(item.path, prefix_of(symbol) + name)
            self._gate(_members_node(trait), symbol, is_open_to_outside=True)
            if "required" in symbol.traits or symbol.kind not in (Kind.FUNCTION, Kind.CONSTANT):
                self._edges[_duties_node(trait)].add(shallow(item.node))
        for owner in self._members.types(item, "implements").items:
            self._edges[owner.node].add(item.node)
        if tagged(symbol, "owner"):
            self._link_impl(item, symbol)

    def _gate(self, holder: Node, member: Symbol, is_open_to_outside: bool = False) -> None:
        name, target = member_name(member), self._file.node(member.name)
        self._file.member(holder, name, target)
        if is_open_to_outside:
            self._file.links.add_conditional(associated_node(name), holder, target)
        if member.kind == Kind.EFFECT or {"rewritten", "exported"}.intersection(member.traits):
            self._edges[holder].add(target)  # A macro decides what it is called, and by whom.

    def _holders(self, item: Item, symbol: Symbol) -> list[Node]:
        owners = self._members.types(item, "self")
        holders = [
            _members_node(owner) if "trait" in self._names.symbol(owner).traits else owner.node
            for owner in owners.items
        ]
        if UNKNOWN in owners.outside:  # A macro makes the type, and its users ask for this name.
            names = {name for (name,) in tagged(symbol, "owner")}
            holders += [n for n in owners.trail if n.name.rpartition(".")[2] in names]
        return holders

    def _link_impl(self, item: Item, symbol: Symbol) -> None:
        holders = self._holders(item, symbol)
        if "header" not in symbol.traits:
            self._check_duplicates(item, symbol)
        if not tagged(symbol, "for"):
            for holder in holders:
                self._gate(holder, symbol)
            return
        traits = self._members.types(item, "for")
        if "header" not in symbol.traits:
            owner, suffix = tagged(symbol, "owner")[0][0], symbol.name.partition("@")[2]
            header = self._file.node(f"{prefix_of(symbol)}{owner}@{suffix}")
            self._edges[item.node].add(header)
            # A library calls the methods of its traits unseen; types are used without a name.
            if traits.outside or symbol.kind in (Kind.TYPE, Kind.EFFECT):
                self._edges[header].add(item.node)
            for trait in traits.items:
                self._edges[item.node].add(shallow(trait.node.plus(f".{member_name(symbol)}")))
                for holder in holders or [_members_node(trait)]:
                    self._gate(holder, symbol, is_open_to_outside=True)
            return
        for trait in traits.items:
            self._edges[item.node].add(_duties_node(trait))
            for holder in holders:
                self._edges[holder].add(_members_node(trait))
                self._file.links.add_conditional(trait.node, holder, item.node)
            if not holders:
                self._edges[trait.node].add(item.node)
        if traits.outside:
            self._link_foreign_trait(item, symbol, holders, traits)
        elif traits.sole:
            self._check_fit(symbol, traits.sole)

    def _link_foreign_trait(
        self, item: Item, header: Symbol, holders: list[Node], traits: Found
    ) -> None:
        home = self._names.home(item)
        named = (
            self._names.resolve(home, r.parts, Space.ITEM) for r in header.refs if not r.optional
        )
        others = {other.node for found in named for other in found.items} - set(holders)
        # Converting takes a value of the other type, which one who has none cannot do.
        source = header.name.partition("@")[2].partition(" for ")[0].partition("<")[2][:-1]
        sources = [n for n in others if n.name == source and not header.name.endswith(">")]
        if holders and sources and traits.outside[0][-1] in ("From", "TryFrom"):
            for one, holder in product(sources, holders):
                self._file.links.add_conditional(one, holder, item.node)
            return
        for holder in holders or others:
            self._edges[holder].add(item.node)
        if not (holders or others):
            self._file.on_import.add(item.node)

    def _check_fit(self, header: Symbol, trait: Item) -> None:
        suffix = "@" + header.name.partition("@")[2]
        start = header.name.partition("@")[0] + "."
        inside = self._names.own(Module(self._file.path, start))
        given = {member_name(s): s for s in inside if s.name.endswith(suffix)}
        declared = {member_name(s): s for s in self._members.of_trait(trait)}
        involved = (header, self._names.symbol(trait), *given.values(), *declared.values())
        if is_unreadable(self._file.tree, trait.path) or any(
            s.kind == Kind.EFFECT or "rewritten" in s.traits for s in involved
        ):
            return
        for name in {**declared, **given}:
            own, duty, trail = given.get(name), declared.get(name), [trait.node.plus(f".{name}")]
            subject = f"{trait.name}::{name}"
            counts = {len(s.signature.parameters) for s in (own, duty) if s and s.signature}
            if own and not duty:
                self._file.problem("dangling-reference", own, own.line, subject, trail)
            elif duty and not own and "required" in duty.traits and "cfg" not in duty.traits:
                self._file.not_implemented(header, subject, *trail)
            elif own and len(counts) > 1:
                detail = "takes another number of parameters"
                self._file.problem("signature", own, own.line, subject, trail, detail)

    def _check_duplicates(self, item: Item, symbol: Symbol) -> None:
        def is_always_there(member: Item) -> bool:
            marks = {"cfg", "generic"}.intersection(self._names.symbol(member).traits)
            return not marks and not self._names.modules.is_conditional(member.path)

        owner, roots = self._members.types(item, "self").sole, self._names.modules.roots
        for other in self._members.named(owner, member_name(symbol)) if owner else ():
            if (
                other.path != item.path
                and other.name.partition("@")[2] == item.name.partition("@")[2]
                and roots(other.path) == roots(item.path)
                and self._members.types(other, "for").items
                == self._members.types(item, "for").items
                and all(map(is_always_there, (item, other)))
            ):
                subject = symbol.name.partition("@")[0].removeprefix(prefix_of(symbol))
                self._file.problem(
                    "duplicate-definition", symbol, symbol.line, subject, [other.node]
                )

    def bring_into_scope(self, module: Module, importer: Symbol, name: str, found: Found) -> None:
        """A method call needs its trait imported, though it does not name it."""
        scope, target = module.node(SCOPE), Node(module.path, importer.name)
        for method in self._methods(found):
            self._file.member(scope, method, target)
            self._file.links.add_conditional(associated_node(method), scope, target)
        for trait in found.items:
            if "trait" in self._names.symbol(trait).traits:
                self._edges[scope].add(_members_node(trait))
        if any(self._may_be_trait(name, path) for path in found.outside):
            self._edges[scope].add(target)

    def _methods(self, found: Found) -> Iterator[str]:
        for item in found.items:
            if "trait" in self._names.symbol(item).traits:
                yield from map(member_name, self._members.of_trait(item))
        for path in found.outside:
            yield from STANDARD_TRAITS.get(path[-1], ())

    def _may_be_trait(self, name: str, path: Path) -> bool:
        """A third party's name is taken for a trait, unless the file plainly uses it as a type."""
        if path[0] == "std":
            return path[-1].endswith("Ext")
        if path[0] in ("serde", "thiserror") and path[-1] in STANDARD_TRAITS:
            return False
        is_capitalised = name[0].isupper() and not name.isupper()
        return name[0] == "_" or (is_capitalised and name not in self._plain_types)

    @cached_property
    def _plain_types(self) -> set[str]:
        symbols = self._file.symbols.values()
        refs = [ref for symbol in symbols for ref in symbol.refs if not ref.optional]
        types = {
            ref.parts[0]
            for ref in refs
            if (ref.use in (Use.NAMED, Use.CALL) and not ref.parts[1:])
            or (ref.use in (Use.READ, Use.CALL) and _IS_CONSTRUCTOR("".join(ref.parts[1:2])))
        }
        return types - {path[0] for symbol in symbols for path in tagged(symbol, "for")}
