"""Parsing within limits, and reading a syntax tree for meaning rather than for form."""

import re

from tree_sitter import Node

from gitgate.languages import syntax
from gitgate.languages.python.vocabulary import CALLED, HERE, ITEM, SUPER, UNKNOWN
from gitgate.languages.syntax import UnreadableError, field, first_error, items, text

# Limits are on the input, never on the clock, so that every machine gives the same verdict.
_MAX_CHARACTERS = 2_000_000
_DEEP_INDENT = re.compile(r"^[ \t]{400}", re.MULTILINE)  # The grammar crashes at 511 levels.
_MAX_COMMENT_RUN = 1500  # Parsing them takes quadratic time.

STRINGS = ("string", "concatenated_string")
_FORM = frozenset({"comment", "line_continuation", "(", ")", ";", ",", "string_end"})
_TRANSPARENT = frozenset({"parenthesized_expression", "expression_statement"})
_SAME_AS = {"expression_list": "tuple", "pattern_list": "tuple_pattern"}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FIELD = re.compile(r"\{[^{}]*\}|%(\(\w+\))?[sd]")


def parse(source: str) -> Node:
    if len(source) > _MAX_CHARACTERS:
        raise UnreadableError(f"it has over {_MAX_CHARACTERS:,} characters")
    if _DEEP_INDENT.search(source):
        raise UnreadableError("it is indented too deeply")
    run = 0
    for line in source.split("\n"):
        run = run + 1 if line.lstrip().startswith("#") else run if not line.strip() else 0
        if run > _MAX_COMMENT_RUN:
            raise UnreadableError(f"it has over {_MAX_COMMENT_RUN:,} comment lines in a row")
    # The grammar takes `type(x).y = z` for a type alias.
    source = re.sub(r"(?m)^([ \t]*)type\(", r"\1(type)(", source)
    root = syntax.parse("python", source.encode())
    if reason := first_error(root):
        raise UnreadableError(reason)
    return root


def bare(node: Node) -> Node:
    """The node within any parentheses or wrapper that means nothing."""
    while (node.type in _TRANSPARENT or node.type == "type") and len(inner := items(node)) == 1:
        node = inner[0]
    return node


def tokens(node: Node, into: list[str]) -> list[str]:
    """Appends what a node means. Layout, comments, quotes and spare brackets leave no trace."""
    kind = node.type
    children = node.children
    if kind in _FORM:
        return into
    if kind == "string":
        _string_tokens(children, into)
    elif not children:
        into.append(text(node) if node.is_named else kind)
    elif kind in _TRANSPARENT:
        for child in children:
            tokens(child, into)
    else:
        into.append(_SAME_AS.get(kind, kind))
        for child in children:
            tokens(child, into)
        # `x[1,]` is not `x[1]`, and `(a,) = x` is not `(a) = x`.
        if kind in ("subscript", "tuple_pattern") and children[-2].type == ",":
            into.append(",")
        into.append("/")
    return into


def _string_tokens(parts: list[Node], into: list[str]) -> None:
    prefix = text(parts[0]).lower().strip("'\"u")
    into.append(f"string {prefix}")
    for part in parts[1:-1]:
        if part.type == "string_content":
            into.append(text(part) if "r" in prefix else _ESCAPE.sub(_unquote, text(part)))
        elif any(child.type in ("=", "format_specifier") for child in part.children):
            into.append(text(part))  # Its spaces are printed.
        else:
            tokens(part, into)
    into.append("/")


def _unquote(escape: re.Match[str]) -> str:
    return escape[1] if escape[1] in "'\"" else escape[0]


def pattern(node: Node) -> str:
    """The text that an expression makes, with `*` for whatever is computed."""
    node = bare(node)
    kind = node.type
    if kind == "string_content":
        return text(node)
    if kind in STRINGS:
        parts = node.children[1:-1] if kind == "string" else items(node)
        return "".join(map(pattern, parts))
    if kind == "interpolation":
        return pattern(field(node, "expression"))
    if kind == "identifier" and text(node) in ("__name__", "__package__"):
        return HERE
    if kind == "binary_operator":
        operator, left = field(node, "operator").type, pattern(field(node, "left"))
        if operator == "%":
            return _FIELD.sub("*", left)
        if operator in "+/":
            return left + operator.strip("+") + pattern(field(node, "right"))
    if kind == "call" and chain(callee := bare(field(node, "function")))[1:] == ("format",):
        return _FIELD.sub("*", pattern(field(callee, "object")))
    return "*"


def chain(node: Node) -> tuple[str, ...]:
    """An expression as a dotted name, such as `a.b().c`; it starts with UNKNOWN if it is none."""
    node = bare(node)
    kind = node.type
    if kind == "identifier":
        return (text(node),)
    if kind == "attribute":
        return (*chain(field(node, "object")), text(field(node, "attribute")))
    if kind == "subscript":
        return (*chain(field(node, "value")), ITEM)
    if kind == "call":
        callee = chain(field(node, "function"))
        if callee == ("type",) and len(given := arguments(node)[0]) == 1:
            return (*chain(given[0]), "__class__")
        return (SUPER,) if callee == ("super",) else (*callee, CALLED)
    return (UNKNOWN,)


def arguments(call: Node) -> tuple[list[Node], dict[str, Node]]:
    """A call's positional arguments, unpacked ones too, and its keyword arguments."""
    listed = field(call, "arguments")
    given = items(listed) if listed.type == "argument_list" else [listed]
    named = [node for node in given if node.type == "keyword_argument"]
    keywords = {text(field(node, "name")): field(node, "value") for node in named}
    return [node for node in given if node.type != "keyword_argument"], keywords


def imports(node: Node) -> list[tuple[str, tuple[str, ...], tuple[str, ...]]]:
    """For each name of an import statement: the name bound, its value, and what is loaded."""
    source = node.child_by_field_name("module_name")
    module: tuple[str, ...] = (":" + "".join(text(source).split()),) if source else ()
    if any(child.type == "wildcard_import" for child in node.children):
        return [(f"*{module[0]}", module, module)]
    found: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = []
    for entry in node.children_by_field_name("name"):
        alias = entry.child_by_field_name("alias")
        name = "".join(text(field(entry, "name") if alias else entry).split())
        loaded = (*module, name) if module else (f":{name}",)
        if alias or module:
            found.append((text(alias) if alias else name, loaded, loaded))
        else:
            top = name.partition(".")[0]
            found.append((top, (f":{top}",), loaded))
    return found
