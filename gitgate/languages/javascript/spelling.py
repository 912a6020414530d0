"""What code means apart from how a formatter spells it, and syntax that the grammar lacks."""

import re

from tree_sitter import Node

from gitgate.languages.core.syntax import items, text, tokeniser

DIRECTIVE = r"@ts-|@jsx|@(vitest|jest)-environment|^///\s*<|[@#]__PURE__|@vite-ignore|webpack[A-Z]"
MENDED_IMPORT = "import$"  # starts the identifier that stands for `import("...")` in a type
_WRAPPERS = frozenset({
    *("parenthesized_expression", "non_null_expression", "as_expression", "satisfies_expression"),
})  # fmt: skip
_BLANKED = re.compile(
    rb"""(?<=\bexport\ )type(?=\ \*) | (?<=\bimport\ )(?:defer(?=\ \*)|source(?=\ \w+\ from))
    | (?<=['"])\ with\ \{\ type:\ ['"]\w+['"]\ \}""",
    re.VERBOSE,
)
_VARIANCE = re.compile(
    rb"(?m)(?:[<,] ?|^[ \t]{1,16})((?:in out|in|out) )(?=[A-Z_$]\w*\s*(?:[,>=]|extends\b))"
)
_TYPE_IMPORT = re.compile(
    rb"""(?<=typeof\ )import\(['"][^'"\n]+['"]\) | \bimport\(['"][^'"\n]+['"]\)(?=\.[A-Z])""",
    re.VERBOSE,
)
# With no semicolon before it, a generic call signature reads as the last one's type arguments.
_CALL_SIGNATURE = re.compile(
    rb"""(?m)(^[ \t]*+[^/*\s].*[\w\])}>](?<!=>)\n | ^[ \t]*+[\])}>]\n)
    ((?:[ \t]*+(?:[/*].*)?\n){0,99}+)
    [ \t] (?=[ \t]*+<\s*+(?:const\ )?\w+(?:\ extends|\ =|,|>\())""",
    re.VERBOSE,
)


def mend(source: bytes) -> bytes:
    source = _CALL_SIGNATURE.sub(rb"\1\2;", source)
    source = _BLANKED.sub(lambda m: b" " * len(m[0]), source)
    source = _VARIANCE.sub(lambda m: m[0].removesuffix(m[1]).ljust(len(m[0])), source)
    return _TYPE_IMPORT.sub(lambda m: MENDED_IMPORT.encode().ljust(len(m[0]), b"_"), source)


def bare(node: Node) -> Node:
    """An expression less what only groups it or asserts its type."""
    while node.type in _WRAPPERS and (inner := items(node)):
        node = inner[0]
    return node


def alternatives(union: Node) -> list[Node]:
    """A union's members, last first. With no recursion, as a long one nests deeply."""
    members = []
    while union.type == "union_type" and (inner := items(union)):
        union = inner[0]
        members += inner[1:]
    return members if union.type == "union_type" else [*members, union]


def literal(node: Node | None) -> str | None:
    """The text of a string that has no computed part."""
    if node is None or node.type not in ("string", "template_string"):
        return None
    if any(part.type == "template_substitution" for part in node.named_children):
        return None
    return re.sub(r"""\\(['"`\\])""", lambda m: m[0] if m[1] == "\\" else m[1], text(node)[1:-1])


def pattern(node: Node) -> str:
    """A string expression, with `*` for each computed part."""
    if node.type == "template_string":
        parts = node.named_children
        return "".join("*" if p.type == "template_substitution" else text(p) for p in parts)
    if node.type == "binary_expression" and text(node.child_by_field_name("operator")) == "+":
        return re.sub(r"\*+", "*", "".join(map(pattern, items(node))))
    return "*" if (plain := literal(node)) is None else plain


def key_of(node: Node | None) -> str | None:
    """A property's name, unless it is computed."""
    if node is None or node.type == "computed_property_name":
        return None
    return (literal(node) or "" if node.type == "string" else text(node)).replace("::", ":")


def type_named(annotation: Node | None) -> str | None:
    """The one type that an annotation names, less its arguments."""
    named = next(iter(items(annotation)), None)
    if named and named.type == "generic_type":
        named = named.child_by_field_name("name")
    return text(named) if named and named.type == "type_identifier" else None


def _spell(node: Node) -> str:
    kind = node.type
    if kind == "string":
        is_key = node.next_sibling is not None and node.next_sibling.type == ":"
        is_key = is_key and node.parent is not None and node.parent.type == "pair"
        return f"{literal(node)}" if is_key else f'"{literal(node)}'
    if kind == "number":
        return re.sub(r"^\.", "0.", text(node).lower())
    if kind == "jsx_text":
        return " ".join(filter(None, re.split(r"[ \t]*\n\s*", text(node))))
    if kind == "jsx_expression" and not tokens(*node.named_children):  # only a comment
        return ""
    if kind == "formal_parameters" and (one := re.fullmatch(r"\(\s*([\w$]+),?\s*\)", text(node))):
        return one[1]
    if kind == "union_type":  # It may start with a bar.
        return "|".join(map(_spell_member, alternatives(node)))
    # In an array, a comma with nothing before it is a hole.
    children, spelt = node.children, [kind]
    for before, child in zip([node, *children], children, strict=False):
        is_hole = child.type == "," and before.type in (",", "[")
        spelt += [","] if is_hole else tokens(child)
    return "\0".join(spelt)


def _spell_member(member: Node) -> str:
    """A string here is no key. Asking for its sibling would descend the whole union again."""
    is_string = member.type == "literal_type" and member.children[0].type == "string"
    return f'"{literal(member.children[0])}' if is_string else "\0".join(tokens(member))


_tokens = tokeniser(
    directive=DIRECTIVE,
    whole={
        *("string", "number", "jsx_text", "formal_parameters", "union_type"),
        *("array", "array_pattern", "jsx_expression"),
    },
    transparent=("parenthesized_expression", "parenthesized_type"),
    spell=_spell,
)


def tokens(*nodes: Node | None) -> list[str]:
    return [token for node in nodes if node for token in _tokens(node) if token]
