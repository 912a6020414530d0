"""Reading Java's syntax tree: types as written, meaning less layout, and what the grammar lacks."""

import itertools
import re
from collections.abc import Iterable

from tree_sitter import Node

from gitgate.languages.core.syntax import descendants, items, text, tokeniser

Chain = tuple[str, ...]
Scope = dict[str, Chain]  # local variables; under TYPED + name, type variables and local classes

TYPED, UNKNOWN = ":", "?"
ANY_ARGUMENTS = "(*"  # those of a method reference
LAMBDA = "->"  # a chain by itself: the code makes one
TEXT = "="  # starts a chain of a reflective call's name, and the text that it is given
TYPE_DECLARATIONS = {
    f"{kind}_declaration": kind
    for kind in ("class", "interface", "enum", "record", "annotation_type")
}
ANNOTATIONS = ("annotation", "marker_annotation")
# `$` marks a rewritten name, which `references.py` reads back.
_MENDS = (
    (rb"(?<=\bimport module) ", lambda _: b"."),
    (rb"\b(?:instanceof|case) [\w.]{1,200}\(", lambda found: found[0].replace(b".", b"$")),
    (rb"(?<![\w.$])(?:super|this)\(", lambda found: b"$" + found[0][1:]),
    (rb"@[\w.]{1,200}(?= ?\.\.\.)", lambda found: b" " * len(found[0])),
    (rb"(?<=\bcase )final(?= )", lambda _: b"     "),
)


def _spell(node: Node) -> str:
    """A formatter may reorder modifiers, and indent a text block."""
    if node.type == "modifiers":
        words = sorted(text(one) for one in node.children if not one.is_named)
        return " ".join([*words, *(t for one in node.named_children for t in tokens(one))])
    first, *lines = text(node).split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return "\n".join([first, *(line[margin:].rstrip() for line in lines)])


tokens = tokeniser(
    directive=r"\\u+000[aAdD]|CHECKSTYLE|NOPMD",
    whole=("string_literal", "modifiers"),
    form=(",",),
    spell=_spell,
)


def meaning_of(nodes: Iterable[Node | None]) -> list[str]:
    return [token for node in nodes if node for token in tokens(node)]


def mend(source: bytes) -> bytes:
    for pattern, replacement in _MENDS:
        source = re.sub(pattern, replacement, source)
    return source


def child(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def of_kind(node: Node | None, *kinds: str) -> list[Node]:
    return [inner for inner in node.named_children if inner.type in kinds] if node else []


def dotted(node: Node | None) -> str:
    names = descendants(node, ("identifier", "type_identifier")) if node else ()
    return ".".join(map(text, names))


def type_name(node: Node | None, scope: Scope) -> str:
    """A type as written, less its arguments and annotations."""
    if node is None:
        return UNKNOWN
    inner = [part for part in items(node) if part.type not in ANNOTATIONS]
    if node.type == "array_type":
        return type_name(inner[0], scope) + "[]" * text(inner[-1]).count("[")
    if node.type in ("generic_type", "annotated_type") and inner:
        return type_name(inner[0], scope)
    if node.type == "scoped_type_identifier":
        outer = type_name(inner[0], scope)
        return outer if outer == UNKNOWN else f"{outer}.{text(inner[-1])}"
    name = text(node)
    return UNKNOWN if inner or name in ("var", "val") or TYPED + name in scope else name


def supertypes(declaration: Node) -> list[Node]:
    clauses = of_kind(declaration, "superclass", "super_interfaces", "extends_interfaces")
    listed = (item for clause in clauses for item in items(clause))
    return [one for item in listed for one in (items(item) if item.type == "type_list" else [item])]


def with_type_variables(declaration: Node, scope: Scope) -> Scope:
    variables = items(child(declaration, "type_parameters"))
    names = (text(name) for one in variables for name in of_kind(one, "type_identifier"))
    return scope | {TYPED + name: (UNKNOWN,) for name in names}


def members(body: Node | None) -> list[Node]:
    nested = (items(n) if n.type == "enum_body_declarations" else [n] for n in items(body))
    return list(itertools.chain.from_iterable(nested))


def modifiers_of(node: Node) -> list[str]:
    """The keywords, and each annotation as `@Name`."""
    return [
        f"@{dotted(child(one, 'name')).rpartition('.')[2]}" if one.is_named else one.type
        for modifiers in of_kind(node, "modifiers")
        for one in modifiers.children
        if not one.is_extra
    ]


def parameter_name(node: Node) -> str:
    return text(child(node, "name") or child(items(node)[-1], "name"))


def parameter_type(node: Node, scope: Scope) -> str:
    if node.type == "spread_parameter":
        return type_name(items(node)[-2], scope) + "..."
    return type_name(child(node, "type"), scope) + "[]" * text(child(node, "dimensions")).count("[")


def terms_of(node: Node) -> list[Node]:
    """The operands of a sum."""
    terms = []
    while node.type == "binary_expression" and text(child(node, "operator")) == "+":
        node, *right = items(node)
        terms += right
    return [node, *reversed(terms)]


def text_pattern(terms: list[Node]) -> str:
    """The text of a sum, with `*` for what is computed."""
    parts = (text(one).strip('"') if one.type == "string_literal" else "*" for one in terms)
    return re.sub(r"\*{3,}", "**", "".join(parts))
