"""Parsing within limits, and reading a syntax tree for meaning rather than for form."""

import re

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.syntax import UnreadableError, field, first_error, items, text
from gitgate.languages.python.vocabulary import CALLED, HERE, ITEM, SUPER, UNKNOWN

# The grammar crashes where open blocks and strings outgrow its state, at 384 levels or more.
_INDENT = re.compile(rb"\n[ \t\f\r]*+(?:\\\n[ \t\f\r]*+)*+")
_MOST_INDENTS = 300
# At each comment or lone backslash, it reads ahead to the next line of code.
_WITHOUT_CODE = re.compile(rb"\n[ \t\f]*+[#\\](?:.*+\n\s*+[#\\])++.*+")
_MOST_READ_AHEAD = 100_000_000  # lines times bytes, summed over the runs of such lines

STRINGS = ("string", "concatenated_string")
_FORM = frozenset({"comment", "line_continuation", "(", ")", ";", ",", "string_end"})
_TRANSPARENT = frozenset({"parenthesized_expression", "expression_statement"})
_WRAPPERS = _TRANSPARENT | {"type"}
_SAME_AS = {"expression_list": "tuple", "pattern_list": "tuple_pattern"}
_SPECIAL = frozenset({"string", "subscript", "tuple_pattern", *_TRANSPARENT, *_SAME_AS})
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FIELD = re.compile(r"\{[^{}]*\}|%(\(\w+\))?[sd]")


def parse(code: str) -> Node:
    # A pattern that starts with a literal is searched for much faster than one with `^`.
    lines = b"\n" + syntax.normalised(code.encode())
    if len(set(_INDENT.findall(lines))) > _MOST_INDENTS:
        raise UnreadableError("it is indented too deeply")
    if sum(run.count(b"\n") * len(run) for run in _WITHOUT_CODE.findall(lines)) > _MOST_READ_AHEAD:
        raise UnreadableError("it has too many comment lines in a row")
    # The grammar takes `type(x).y = z` for a type alias.
    root = syntax.parse("python", re.sub(rb"(\n[ \t]*+)type\(", rb"\1(type)(", lines)[1:])
    if reason := first_error(root):
        raise UnreadableError(reason)
    return root


def bare(node: Node) -> Node:
    """The node within any parentheses or wrapper that means nothing."""
    while node.type in _WRAPPERS and len(inner := items(node)) == 1:
        node = inner[0]
    return node


def tokens(node: Node, into: list[str]) -> list[str]:
    """Appends what a node means. Layout, comments, quotes and spare brackets leave no trace."""
    # Slicing costs a third of `Node.text`, and Latin-1 keeps each byte in its place.
    _tokens([node], into, (node.text or b"").decode("latin-1"), node.start_byte)
    return into


def _tokens(nodes: list[Node], into: list[str], source: str, start: int) -> None:
    for node in nodes:
        kind = node.type
        if kind == "identifier":
            into.append(source[node.start_byte - start : node.end_byte - start])
        elif kind in _FORM:
            pass
        elif not node.child_count:
            span = slice(node.start_byte - start, node.end_byte - start)
            into.append(source[span] if node.is_named else kind)
        elif kind not in _SPECIAL:
            into.append(kind)
            _tokens(node.children, into, source, start)
            into.append("/")
        elif kind == "string":
            _string_tokens(node.children, into)
        elif kind in _TRANSPARENT:
            _tokens(node.children, into, source, start)
        else:
            into.append(_SAME_AS.get(kind, kind))
            _tokens(node.children, into, source, start)
            # `x[1,]` is not `x[1]`, and `(a,) = x` is not `(a) = x`.
            if kind not in _SAME_AS and node.children[-2].type == ",":
                into.append(",")
            into.append("/")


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
    # An operand is its node's first child. `children` is kept, where a field makes a new node.
    kind = node.type
    if kind == "identifier":
        return (text(node),)
    if kind == "attribute":
        return (*chain(node.children[0]), text(node.children[-1]))
    if kind == "call":
        callee = chain(node.children[0])
        if callee == ("type",) and len(given := arguments(node)[0]) == 1:
            return (*chain(given[0]), "__class__")
        return (SUPER,) if callee == ("super",) else (*callee, CALLED)
    if kind == "subscript":
        return (*chain(node.children[0]), ITEM)
    if kind in _WRAPPERS and (inner := bare(node)) is not node:
        return chain(inner)
    return (UNKNOWN,)


def arguments(call: Node) -> tuple[list[Node], dict[str, Node]]:
    """A call's positional arguments, unpacked ones too, and its keyword arguments."""
    listed = call.children[-1]
    if listed.type != "argument_list":
        return [listed], {}
    positional, keywords = [], {}
    for node in listed.named_children:
        if node.type == "keyword_argument":
            keywords[text(node.children[0])] = node.children[-1]
        elif not node.is_extra:
            positional.append(node)
    return positional, keywords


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
