"""What can be told from the form of a value, a parameter list or a migration."""

import itertools
import re
from collections.abc import Iterator

from tree_sitter import Node

from gitgate.languages.core.facts import Migration, Parameter, Signature, Symbol, digest
from gitgate.languages.core.syntax import field, items, text
from gitgate.languages.python.references import parameter_name, parameters
from gitgate.languages.python.syntax import STRINGS, arguments, bare, chain, pattern, tokens

_COLLECTIONS = ("dictionary", "list", "set")
_COLLECTION_TYPES = ("dict", "list", "set", "defaultdict", "OrderedDict", "deque")
_FIELD_MAKERS = ("field", "ib", "attrib", "Field")


def is_scalar(node: Node) -> bool:
    node = bare(node)
    if node.type in ("unary_operator", "binary_operator", "concatenated_string"):
        return all(map(is_scalar, items(node)))
    if node.type == "string":
        return all(part.type != "interpolation" for part in node.children)
    return node.type in ("integer", "float", "true", "false")


def collection_type(node: Node) -> str:
    """The type of a mutable collection that the expression plainly makes, or ""."""
    if node.type == "call" and (callee := chain(node)[-2:][0]) in _COLLECTION_TYPES:
        return callee
    return node.type if node.type in _COLLECTIONS else ""


def entries(node: Node, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The keys of a dict literal and of those nested in it, each with its value's digest."""
    for pair in items(node) if node.type == "dictionary" else ():
        if pair.type == "pair":
            key, value = field(pair, "key"), bare(field(pair, "value"))
            name = f"{prefix}[{repr(pattern(key)) if is_text(key) else text(key)}]"
            yield name, digest(tokens(value, []))
            yield from entries(value, name)


def is_text(node: Node) -> bool:
    return node.type in STRINGS and is_scalar(node)


def field_traits(annotation: Node | None, value: Node | None) -> list[str]:
    """How an annotated class variable takes part in a generated constructor."""
    if annotation is None or "ClassVar" in text(annotation):
        return []
    if text(annotation).endswith("KW_ONLY"):
        return ["keywords-follow"]
    if value is None or value.type != "call" or chain(value)[-2:][0] not in _FIELD_MAKERS:
        return ["field", *(["default"] if value else [])]
    options = {name: text(given) for name, given in arguments(value)[1].items()}
    if options.get("init") == "False":
        return []
    default = {"default", "default_factory", "factory"} & set(options)
    keyword = options.get("kw_only") == "True"
    return ["field", *(["default"] if default else []), *(["keyword"] if keyword else [])]


def signature(function: Node) -> Signature:
    listed: list[Parameter] = []
    by_position, any_positional, any_keyword = True, False, False
    for node in parameters(function):
        written = text(node)
        if written == "/":
            listed = [Parameter(p.name, p.required, by_name=False) for p in listed]
        elif written.startswith("**"):
            any_keyword = True
        elif written.startswith("*"):
            by_position, any_positional = False, written != "*"
        else:
            required = node.child_by_field_name("value") is None
            listed.append(Parameter(parameter_name(node), required, by_position))
    return Signature(tuple(listed), any_positional, any_keyword)


def migration(symbols: dict[str, Symbol]) -> Migration | None:
    """The place of an Alembic revision or a Django migration in its history."""
    if (down := symbols.get("down_revision")) and (revision := symbols.get("revision")):
        return Migration("".join(_literals(revision)), _literals(down), down.line)
    if "Migration" not in symbols:
        return None
    declared = [symbols.get(f"Migration.{name}") for name in ("dependencies", "replaces")]
    words = [word for symbol in declared if symbol for word in _literals(symbol)]
    # (app, name) pairs; a lone word, as in `swappable_dependency("auth.User")`, is no parent.
    parents = [f"{app}/{name}" for app, name in itertools.pairwise(words) if re.match(r"\d", name)]
    return Migration("", tuple(parents), (declared[0] or symbols["Migration"]).line)


def _literals(symbol: Symbol) -> tuple[str, ...]:
    return tuple(trait[1:] for trait in symbol.traits if trait.startswith("="))


def literal_traits(node: Node) -> Iterator[str]:
    """Every string of a literal, in order and whatever it holds, marked with `=`."""
    if node.type in STRINGS:
        yield f"={pattern(node)}"
    elif node.type in ("list", "tuple", "expression_list", "parenthesized_expression"):
        for item in items(node):
            yield from literal_traits(item)
    elif node.type != "none":
        yield "computed"
