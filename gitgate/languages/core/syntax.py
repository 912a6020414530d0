"""Parsing within limits, for the languages with braces, and reading a tree for its meaning."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache

from tree_sitter import Node, Parser

from gitgate.languages.core import limits

_MINIFIED = 20_000  # bytes of a line
_MINIFIED_STATEMENTS = 200  # on such a line; a long literal has none
# Each may open type arguments, and Java's grammar keeps every reading: gigabytes, then a crash.
_OPEN_ANGLES = re.compile(rb"<(?:[\w\s.,?]++<){%d}" % limits.DEEPEST)
_MAX_STRING = 200
_CHUNK = 1024
_SMALL = 100  # nodes

Tokens = Callable[[Node], list[str]]


class UnreadableError(Exception):
    """The file cannot be seen into."""


@cache
def parser(grammar: str) -> Parser:
    from tree_sitter_language_pack import get_parser

    return get_parser(grammar)  # type: ignore[arg-type]


def normalised(source: bytes) -> bytes:
    """A file's bytes, less a BOM and carriage returns, if it is within the limits."""
    if len(source) <= limits.LARGEST_READ:
        source = source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    if len(source) > limits.LARGEST_PARSED:
        raise UnreadableError(limits.TOO_LARGE)
    if source.count(0) > limits.MOST_NULS:
        raise UnreadableError("it is binary")
    if _OPEN_ANGLES.search(source):
        raise UnreadableError(limits.TOO_DEEP)
    starts = (line[:_MINIFIED] for line in source.split(b"\n") if len(line) >= _MINIFIED)
    if any(start.count(b";") > _MINIFIED_STATEMENTS for start in starts):
        raise UnreadableError("it is minified")
    return source


class _Meter:
    """Feeds the parser, and ends its input once it has worked too hard."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._scanned = self._lost = 0
        self.complaint = ""

    def read(self, offset: int, _: object) -> bytes:
        """Some input, as comments that never end, has the parser read on from every token."""
        self._scanned += _CHUNK
        if self._scanned > limits.MOST_SCANNED:
            self.complaint = limits.TOO_INTRICATE
        return b"" if self.complaint else self._source[offset : offset + _CHUNK]

    def progress(self, _: int, has_error: bool) -> bool:
        """Recovering from errors can be a hundred times as slow as parsing."""
        self._lost += has_error
        if self._lost > limits.MOST_LOST:
            self.complaint = "much of it does not parse"
        return False


def parse(grammar: str, source: bytes) -> Node:
    if len(source) ** 2 <= limits.MOST_SCANNED:
        return within_limits(parser(grammar).parse(source).root_node)
    meter = _Meter(source)
    tree = parser(grammar).parse(meter.read, progress_callback=meter.progress)
    if meter.complaint:
        raise UnreadableError(meter.complaint)
    within_limits(tree.root_node)
    # This only takes the tree over, so that its nodes get their text from the bytes.
    return parser(grammar).parse(source, tree).root_node


def within_limits(root: Node) -> Node:
    """A tree that can be walked by recursion, in little time and memory."""
    if root.descendant_count > limits.MOST_NODES:
        raise UnreadableError(f"it has over {limits.MOST_NODES:,} syntax nodes")
    pending, levels = [(root, limits.DEEPEST)], 0
    while pending:
        node, left = pending.pop()
        if not left:
            raise UnreadableError(limits.TOO_DEEP)
        if node.type != "union_type":  # which is read as a flat list
            left, levels = left - 1, levels + node.descendant_count
        small = min(left, _SMALL)  # A subtree is no deeper than it has nodes.
        pending += [(child, left) for child in node.children if child.descendant_count > small]
    if levels > limits.MOST_LEVELS:
        raise UnreadableError(limits.TOO_INTRICATE)
    return root


def first_error(root: Node) -> str:
    """Where a file does not parse, in words; "" if all of it does."""
    if not root.has_error:
        return ""
    while inner := next((child for child in root.children if child.has_error), None):
        root = inner
    return f"line {line_of(root)} does not parse"


def text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "backslashreplace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node, name: str) -> Node:
    """A child that the grammar requires."""
    child = node.child_by_field_name(name)
    if child is None:
        raise UnreadableError(f"line {line_of(node)} does not parse")
    return child


def items(node: Node | None) -> list[Node]:
    """The named children, less comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def descendants(node: Node, kinds: Collection[str]) -> Iterator[Node]:
    """The outermost nodes of these kinds, in source order."""
    pending = [node]
    while pending:
        if (inner := pending.pop()).type in kinds:
            yield inner
        else:
            pending += reversed(inner.named_children)


def tokeniser(
    *,
    directive: str = r"(?!)",
    whole: Collection[str] = (),
    form: Collection[str] = (",", ";"),
    transparent: Collection[str] = ("parenthesized_expression",),
    spell: Callable[[Node], str] = text,
) -> Tokens:
    """What a node means, with no trace of layout, of `form`, or of comments but directives.

    Nodes of the `whole` kinds, such as strings, are one token each, as `spell` gives it.
    """
    is_directive = re.compile(directive).search

    def tokens(node: Node) -> list[str]:
        found: list[str] = []
        pending: list[Node | None] = [node]
        while pending:
            if (inner := pending.pop()) is None:
                found.append("/")
            elif (kind := inner.type) in whole:
                found.append(spell(inner))
            elif kind.endswith("comment"):
                found += [" ".join(text(inner).split())] if is_directive(text(inner)) else []
            elif kind in transparent:
                pending += reversed(inner.named_children)
            elif children := inner.children:
                found.append(kind)
                pending += (None, *reversed(children))
            elif kind not in form:
                found.append(text(inner) if inner.is_named else kind)
        return found

    return tokens


def is_worth_noting(literal: str) -> bool:
    """Whether a string could name a file, a member or a program."""
    return len(literal) <= _MAX_STRING and "\n" not in literal and any(map(str.isalpha, literal))
