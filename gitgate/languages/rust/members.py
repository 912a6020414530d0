"""The members of types and traits, wherever their `impl` blocks are."""

from functools import cache

from gitgate.closure import closure
from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.interface import Node, member_node
from gitgate.languages.core.linking import symbols_of
from gitgate.languages.rust.modules import Module
from gitgate.languages.rust.names import UNKNOWN, Found, Item, Names, Space
from gitgate.languages.rust.vocabulary import (
    FREE_METHODS,
    PLAIN_TRAITS,
    RESULT,
    STEPS,
    Path,
    member_name,
    prefix_of,
    tagged,
)

SCOPE = "<traits in scope>"
_LONGEST_ALIAS = 8


def associated_node(name: str) -> Node:
    """A member that is asked of a type from outside, which only a trait can add to."""
    return Node("", f"<associated {name}>")


class Members:
    def __init__(self, names: Names) -> None:
        self._names, self._tree, self._catalogue = names, names.tree, names.modules.catalogue
        self.follow = cache(self._follow)
        self.types = cache(self._types)
        self.named = cache(self._named)
        self._implemented = cache(self._find_implemented)

    def _types(self, item: Item, tag: str, depth: int = 0) -> Found:
        """What a symbol's paths with this tag name, seen through aliases."""
        found = Found()
        for path in tagged(self._names.symbol(item), tag):
            named = self._names.resolve(self._names.home(item), path, Space.CONTAINER)
            found.take(Found(named.trail) if named.rest else self._unaliased(named, depth))
        return found if found else Found(found.trail, outside=[UNKNOWN])

    def _unaliased(self, named: Found, depth: int = 0) -> Found:
        found = Found([*named.trail], outside=[*named.outside])
        for item in named.items:
            if "alias" in self._names.symbol(item).traits and depth < _LONGEST_ALIAS:
                found.take(self.types(item, "alias", depth + 1))
            else:
                found.take(Found(items=[item]))
        return found

    def _named(self, owner: Item, name: str) -> list[Item]:
        """The members of this name that are written in a type's `impl` blocks, or in a trait."""
        aliases, own = self._catalogue.aliases, member_name(self._names.symbol(owner))
        spellings = closure([own], lambda word: sorted(aliases.get(word, ())))
        places = (p for w in spellings for p in self._catalogue.members.get(f"{w} {name}", ()))
        members = []
        for member in map(Item._make, dict.fromkeys(places)):
            tag = "declared" if tagged(self._names.symbol(member), "declared") else "self"
            members += [member] * (owner in self.types(member, tag).items)
        return members

    def _find_implemented(self, owner: Item) -> Found:
        traits = Found()
        for header in self.named(owner, ""):
            traits.take(self.types(header, "for"))
        return traits

    def of_trait(self, trait: Item) -> list[Symbol]:
        inside = self._names.own(Module(trait.path, f"{trait.name}."))
        return [symbol for symbol in inside if tagged(symbol, "declared")]

    def _follow(self, module: Module, parts: Path, space: Space) -> Found:
        step = parts[-1]
        if step.startswith(STEPS):
            before = self.follow(module, parts[:-1], Space.ITEM) if parts[1:] else Found()
            if step == RESULT:
                return self._result(before)
            if step[0] == "#":
                return self._field(self._unaliased(before), step)
            return self._member(module, self._unaliased(before), step[1:], is_method=True)
        found = self._names.resolve(module, parts, space)
        if found.rest:
            owner = self._unaliased(found)
            for name in found.rest:
                owner = self._member(module, owner, name)
            return owner
        if found.outside and parts[1:] and space == Space.ITEM:
            trigger = (member_node if UNKNOWN in found.outside else associated_node)(step)
            trail = [trigger, module.node(SCOPE), *found.trail]
            return Found(trail, found.items, found.modules, found.outside)
        return found

    def _result(self, callee: Found) -> Found:
        if callee.sole and "struct_item" in self._names.symbol(callee.sole).traits:
            return callee
        if callee.sole and self._names.symbol(callee.sole).signature:
            return self.types(callee.sole, "gives")
        return Found(outside=[UNKNOWN])

    def _field(self, owner: Found, step: str) -> Found:
        if owner.sole and "struct_item" in (symbol := self._names.symbol(owner.sole)).traits:
            if tagged(symbol, step):  # Its type is only reached through the owner.
                typed = self.types(owner.sole, step)
                return Found([owner.sole.node], typed.items, outside=typed.outside)
            if not self._may_have_more(owner.sole):
                return Found([owner.sole.node])
        return Found(outside=[UNKNOWN])

    def _member(self, module: Module, owner: Found, name: str, is_method: bool = False) -> Found:
        found = Found([*owner.trail])
        for item in owner.items:
            variant = symbols_of(self._tree, item.path).get(f"{item.name}.{name}")
            if variant and "enum_variant" in variant.traits:
                found.items.append(Item(item.path, variant.name))
            written = self.named(item, name)
            inherent = [member for member in written if "@" not in member.name]
            traits = self._implemented(item).items
            provided = [member for trait in traits for member in self.named(trait, name)]
            found.items += inherent or written or provided
        symbols = list(map(self._names.symbol, found.items))
        is_inherent = all(s.values[-1:] and s.values[-1][0] == "owner" for s in symbols)
        # A call of a method whose `impl` has bounds may fall through to another type's.
        is_direct = is_inherent and not any(
            "@" in s.name or (is_method and "generic" in s.traits) for s in symbols
        )
        if not (owner.sole and symbols and is_direct):
            found.trail += [member_node(name), module.node(SCOPE)]
        found.trail += [item.node for item in found.items]
        if not owner.sole or (not symbols and self._may_inherit(owner.sole, name)):
            found.outside.append(UNKNOWN)
        elif not symbols:
            found.trail.append(owner.sole.node.plus(f".{name}"))
        return found

    def _may_inherit(self, owner: Item, name: str) -> bool:
        """Whether a trait may give the type this member, as by a blanket `impl`."""
        is_declared = name in FREE_METHODS or name in self._catalogue.in_traits
        return is_declared or self._may_have_more(owner)

    def _may_have_more(self, owner: Item) -> bool:
        symbol = self._names.symbol(owner)
        foreign = self._implemented(owner).outside
        return (
            not {"struct_item", "enum_item", "trait"}.intersection(symbol.traits)
            or bool({"rewritten", "extends"}.intersection(symbol.traits))
            or any(trait[-1] not in PLAIN_TRAITS and trait[-1] != "Display" for trait in foreign)
            or owner.name.removeprefix(prefix_of(symbol)) in self._catalogue.in_macros
            or self._names.modules.package(owner.path).folder in self._catalogue.unreadable_packages
        )
