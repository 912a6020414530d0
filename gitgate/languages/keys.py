"""Keys, field numbers and enum values that one scope of a file has twice."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from gitgate.languages.core.syntax import items, line_of, text
from gitgate.languages.grammars import parsed

_PAIRS = ("pair", "block_mapping_pair", "flow_pair", "property", "table")
_MAPPINGS = (".json", ".jsonc", ".yaml", ".yml", ".toml", ".properties")
_LITERAL = r"""(-?(?:0[xX][\da-fA-F]+|\d+)|"[^"\n]*"|'[^'\n]*')"""
_FIELD = re.compile(r"(\w+)\s*=\s*(\d+)\b").search
_MEMBER = re.compile(rf"(?:case\s+)?\w+(?:\s+(\w+))?\s*=\s*{_LITERAL}\s*(?:[,;\[(].*)?").fullmatch
_MOST_RESERVED = 1000
_DEFINES_AN_ENUM = re.compile(r"class [^:]*(Enum|Flag|Choices)\b").match


class Repeat(NamedTuple):
    what: str  # in words
    lines: tuple[int, int]


def repeated_keys(path: str, source: bytes) -> list[Repeat]:
    """None are found in a file that does not parse."""
    is_mapping = path.endswith(_MAPPINGS)
    may_have = (
        is_mapping or path.endswith((".proto", ".go")) or re.search(rb"(?i)enum|choices", source)
    )
    root = parsed(path, source) if may_have else None
    repeats, pending = [], [root] if root else []
    for scope in pending:  # This grows.
        pending += items(scope)
        first: dict[str, Node] = {}
        for what, entry in _keys(scope) if is_mapping else _values(scope):
            if (earlier := first.setdefault(what, entry)) is not entry:
                repeats.append(Repeat(what, (line_of(earlier), line_of(entry))))
    return repeats


def _keys(mapping: Node) -> Iterator[tuple[str, Node]]:
    for pair in (child for child in items(mapping) if child.type in _PAIRS and items(child)):
        if (key := text(items(pair)[0]).strip("\"'")) != "<<":  # YAML's merge key may repeat.
            yield f"the key {key}", pair


def _values(scope: Node) -> Iterator[tuple[str, Node]]:
    if scope.type == "message_body":
        entries = (
            e for one in items(scope) for e in (items(one) if one.type == "oneof" else [one])
        )
        for entry in entries:
            if entry.type == "reserved":
                for first, last in re.findall(r"\b(\d{1,9})(?: to (\d{1,9}))?\b", text(entry)):
                    numbers = range(int(first), int(last or first) + 1)[:_MOST_RESERVED]
                    yield from ((f"the field number {number}", entry) for number in numbers)
            elif entry.type.endswith("field") and (match := _FIELD(text(entry))):
                yield from (
                    (f"the field {match[1]}", entry),
                    (f"the field number {match[2]}", entry),
                )
    elif scope.type == "const_declaration" or _is_enum_body(scope):
        for entry in items(scope):
            match = _MEMBER(text(entry)[:200])
            # Go's enums are constants of one named type.
            if match and (scope.type != "const_declaration" or (match[1] or "").istitle()):
                value = match[2].replace("'", '"')
                yield f"the {match[1] or 'enum'} value {value}", entry


def _is_enum_body(scope: Node) -> bool:
    if scope.type == "block" and scope.parent and scope.parent.type == "class_definition":
        return bool(_DEFINES_AN_ENUM(text(scope.parent)[:300]))
    return "enum" in scope.type
