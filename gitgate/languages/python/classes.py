"""What holding a class reaches, and the weak edges to the rest of its members."""

from collections import defaultdict
from fnmatch import fnmatchcase

from gitgate.languages.facts import Kind, Symbol
from gitgate.languages.interface import Gate, Links, member_node, node
from gitgate.languages.python import vocabulary
from gitgate.languages.python.fit import override_problems
from gitgate.languages.python.names import Names, Value, dispatch_node
from gitgate.languages.python.vocabulary import DOC
from gitgate.languages.python.widening import class_name_node

_FIELDS = (Kind.VARIABLE, Kind.CONSTANT, Kind.TYPE, Kind.IMPORT, Kind.EFFECT)


def link_class(names: Names, itself: Value, links: Links) -> None:
    classes, outside, _ = names.hierarchy(itself)
    edges = links.edges[itself.node]
    links.edges[class_name_node(itself.name.rpartition(".")[2])].add(itself.node)
    links.problems += override_problems(names, itself)
    for ancestor in classes[1:]:
        links.edges[dispatch_node(ancestor, "__subclasses__")].add(itself.node)
    # A base from outside may call any method, its mixins' too, and read the docstring.
    is_driven = not all(map(vocabulary.PASSIVE_BASE.fullmatch, outside))
    if is_driven:
        edges.add(itself.node + DOC)
        edges.update(node(c.path, m.name) for c in classes for m in _members(names, c).values())
    for short, member in _members(names, itself).items():
        target = node(itself.path, member.name)
        is_test = short.startswith(("test", "Test")) and itself.name.startswith("Test")
        if (member.kind in _FIELDS and not is_test) or vocabulary.IMPLICIT.fullmatch(short):
            edges.add(target)
        elif member.kind == Kind.FUNCTION:
            links.gates.append(Gate(member_node(short), itself.node, target))
    _link_overrides(names, itself, classes, links)
    _link_lookups(names, itself, classes, links)


def _members(names: Names, owner: Value) -> dict[str, Symbol]:
    members = names.members(owner.path)[owner.name]
    return {short: member for short, member in members.items() if "@" not in short}


def _link_overrides(names: Names, itself: Value, classes: tuple[Value, ...], links: Links) -> None:
    """`self.x` in an ancestor reaches whichever `x` this class puts in its place."""
    symbol = names.symbol(itself)
    has_mixins = symbol is not None and len(symbol.values) > 1
    definers: dict[str, list[Value]] = defaultdict(list)
    own = names.members(itself.path)[itself.name]
    for owner in classes:
        members = names.members(owner.path)[owner.name]
        for short in members if has_mixins else own.keys() & members.keys():
            definers[short].append(owner)
    for short, owners in definers.items():
        for replacement in owners if has_mixins else owners[:1]:
            target = node(replacement.path, f"{replacement.name}.{short}")
            others = (other for other in owners if other != replacement and "@" not in short)
            links.gates += (
                Gate(dispatch_node(other, short), itself.node, target) for other in others
            )


def _link_lookups(names: Names, itself: Value, classes: tuple[Value, ...], links: Links) -> None:
    """`getattr(self, f"visit_{kind}")` reaches the matching members of the class that is held."""
    for owner in classes:
        for looker, patterns in names.lookups(owner):
            for source in classes:
                for short, member in _members(names, source).items():
                    if any(fnmatchcase(short, pattern) for pattern in patterns):
                        links.gates.append(
                            Gate(looker, itself.node, node(source.path, member.name))
                        )
