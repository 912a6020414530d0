"""What holding a class reaches, and the weak edges to the rest of its members."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase

from gitgate.languages.core.facts import Kind, Symbol, Use
from gitgate.languages.core.interface import (
    UNNAMED_MEMBER,
    Links,
    Node,
    member_node,
    shallow,
)
from gitgate.languages.python import vocabulary
from gitgate.languages.python.fit import decorators, override_problems
from gitgate.languages.python.libraries import is_active
from gitgate.languages.python.names import Names, Value, dispatch_node
from gitgate.languages.python.vocabulary import DOC, LOAD, UNKNOWN
from gitgate.languages.python.widening import MEMBER_BY_NAME, class_name_node

ALL_FIELDS = "@fields"
_FIELDS = (Kind.VARIABLE, Kind.CONSTANT, Kind.TYPE, Kind.IMPORT, Kind.EFFECT)


def link_class(names: Names, itself: Value, links: Links, is_test_code: bool) -> None:
    classes, outside, ancestry = names.hierarchy(itself)
    edges, named = links.edges[itself.node], links.edges[shallow(itself.node)]
    named.update(map(shallow, ancestry))
    if is_driven(names, itself) or links.edges.get(itself.node.plus(LOAD)):
        links.edges[class_name_node(itself.name.rpartition(".")[2])].add(itself.node)
    links.problems += override_problems(names, itself)
    for ancestor in classes[1:]:
        links.edges[dispatch_node(ancestor, "__subclasses__")].add(itself.node)
    if is_driven(names, itself):
        edges.add(shallow(itself.node.plus(DOC)))
        edges.update(member for short, member in names.inherited(itself) if "@" not in short)
    for base in filter(vocabulary.CONTAINER_BASE.fullmatch, outside):
        is_mapping = re.search("Map|[Dd]ict|Counter", base)
        usual = vocabulary.MAPPING_METHODS if is_mapping else vocabulary.CONTAINER_METHODS
        edges.update(member for short, member in names.inherited(itself) if short in usual)
    if _has_its_fields_read(names, itself):
        edges.add(itself.node.plus(ALL_FIELDS))
    links.edges[itself.node.plus(ALL_FIELDS)].update(c.node.plus(ALL_FIELDS) for c in classes[1:])
    edges.add(shallow(itself.node))
    subclasses = dispatch_node(itself, "__subclasses__")
    links.add_conditional(member_node("__subclasses__"), itself.node, subclasses)
    is_protocol = any(base.endswith("Protocol") for base in outside)
    short_name = itself.name.rpartition(".")[2]
    if any(hook.name.endswith(".__new__") for hook in links.edges.get(itself.node.plus(LOAD), ())):
        edges.add(UNNAMED_MEMBER)  # A metaclass is handed every member.
    # A stand-in that a test derives from the product's class is there to be called, seen or not.
    is_stand_in = is_test_code and any(owner.path != itself.path for owner in classes)
    is_suite = any(short.startswith("test") for short in _members(names, itself))
    if (is_stand_in and not is_suite) or _is_searched_by_a_decorator(names, itself):
        edges.update(Node(itself.path, member.name) for member in _members(names, itself).values())
    for short, member in _members(names, itself).items():
        target = Node(itself.path, member.name)
        if short.startswith(("test", "Test")) and is_test_code:
            continue  # Each is a test of its own, and no part of its neighbours.
        is_implicit = vocabulary.IMPLICIT.fullmatch(short) or member.kind == Kind.EFFECT
        # An abstract method decides whether the class can be made, a protocol's what fits it.
        if is_implicit or member.kind in _FIELDS or is_protocol or "abstract" in member.traits:
            named.add(shallow(target))
        if member.kind in _FIELDS or "" in decorators(names, itself.path, member):  # or marked
            links.edges[itself.node.plus(ALL_FIELDS)].add(target)
        if is_implicit:
            edges.add(target)
        elif member.kind != Kind.ATTRIBUTE:
            triggers = [member_node(short)]
            if short.startswith("__"):
                triggers.append(member_node(f"_{short_name.lstrip('_')}{short}"))
            for trigger in triggers:
                links.add_conditional(trigger, itself.node, target)
        if any(base.startswith("enum.") for base in outside):
            links.add_conditional(MEMBER_BY_NAME, itself.node, member_node(short.lower()))
    _link_overrides(names, itself, classes, links)
    _link_lookups(names, itself, classes, links)


def is_driven(names: Names, itself: Value) -> bool:
    """A base from outside may call any method, its mixins' too, and read the docstring."""
    return any(
        not vocabulary.PASSIVE_BASE.fullmatch(base)
        and not vocabulary.CONTAINER_BASE.fullmatch(base)
        for base in names.hierarchy(itself).outside
    )


def is_registered(names: Names, itself: Value) -> bool:
    """A library may keep every class that derives from one of its own, as an ORM does."""
    return any(
        (base == UNKNOWN or is_active(base)) and not vocabulary.PASSIVE_BASE.fullmatch(base)
        for base in names.hierarchy(itself).outside
    )


def _is_searched_by_a_decorator(names: Names, itself: Value) -> bool:
    load = names.symbols(itself.path).get(itself.name + LOAD)
    applied = (ref for ref in (load.refs if load else ()) if ref.use == Use.DECORATOR)
    symbols = (
        names.symbol(v) for ref in applied for v in names.resolve(itself.path, ref.parts).values
    )
    refs = (ref for symbol in symbols if symbol for ref in symbol.refs)
    return any(
        ref.words == ("__dir__",) or "__dict__" in ref.parts or "getmembers" in ref.parts
        for ref in refs
    )


def _has_its_fields_read(names: Names, itself: Value) -> bool:
    """Whether a decorator, metaclass, base or test runner may use fields without naming them."""
    classes, outside, _ = names.hierarchy(itself)
    symbols = [symbol for symbol in map(names.symbol, classes) if symbol]
    has_keywords = any(sum(r.use == Use.BASE for r in s.refs) > len(s.values) for s in symbols)
    is_inert = (
        vocabulary.CONTAINER_BASE.fullmatch(b) or vocabulary.EMPTY_BASE.fullmatch(b)
        for b in outside
    )
    is_record = any(base.endswith(("NamedTuple", "TypedDict")) for base in outside)
    is_special = has_keywords or is_record or itself.name.startswith("Test")
    return is_special or any(symbol.traits for symbol in symbols) or not all(is_inert)


def _members(names: Names, owner: Value) -> dict[str, Symbol]:
    members = names.members(owner.path, owner.name)
    return {short: member for short, member in members.items() if "@" not in short}


def _link_overrides(names: Names, itself: Value, classes: tuple[Value, ...], links: Links) -> None:
    """`self.x` in an ancestor reaches whichever `x` this class puts in its place."""
    symbol = names.symbol(itself)
    has_mixins = symbol is not None and len(symbol.values) > 1
    definers: dict[str, list[Value]] = defaultdict(list)
    own = names.members(itself.path, itself.name)
    for owner in classes:
        members = names.members(owner.path, owner.name)
        for short in members if has_mixins else filter(members.__contains__, own):
            definers[short].append(owner)
    for short, owners in definers.items():
        for replacement in owners if has_mixins else owners[:1]:
            target = Node(replacement.path, f"{replacement.name}.{short}")
            others = (other for other in owners if other != replacement and "@" not in short)
            for other in others:
                links.add_conditional(dispatch_node(other, short), itself.node, target)


def _link_lookups(names: Names, itself: Value, classes: tuple[Value, ...], links: Links) -> None:
    """`getattr(self, f"visit_{kind}")` reaches the matching members of the class that is held."""
    for owner in classes:
        for looker, patterns in names.lookups(owner):
            if "__dir__" in patterns and not looker.name.endswith(".__dir__"):
                links.add_conditional(looker, itself.node, itself.node.plus(ALL_FIELDS))
            for short, member in names.inherited(itself):
                if "@" not in short and any(fnmatchcase(short, pattern) for pattern in patterns):
                    links.add_conditional(looker, itself.node, member)
