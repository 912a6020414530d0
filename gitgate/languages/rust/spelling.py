"""Rust's syntax, apart from what its names refer to: meaning, paths, imports and attributes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.syntax import items, text
from gitgate.languages.rust.vocabulary import Path

STRINGS = ("string_literal", "raw_string_literal")
_NAMES = ("identifier", "type_identifier", "primitive_type", "self", "super", "crate")
_PATH_INSIDE = {
    "generic_type": "type",
    "generic_type_with_turbofish": "type",
    "generic_function": "function",
    "qualified_type": "alias",
    "dynamic_type": "trait",
}
_REJECTED = re.compile(
    rb"""(?P<blank>
      \bsafe(?=\s+(?:fn|static)\b) | (?<=:pat)_param | (?<=:expr)_2021 | (?<=dyn\ )'\w+\ \+
    | (?:(?<=[(|{])|(?<=[,{]\ )|(?<=\ {8}))\#\[(?:cfg|allow)\([^\[\]]{1,200}\]
    | \bwhere\b[^;{}]{0,200}(?=;) | (?<=\bwhere\ )\(\):\ \w+,?
    ) | \b(?:try|str)(?=!) | ~ | \$(?!\()""",
    re.VERBOSE,
)
_REFORMATTED = ("token_tree", "match_arm", "closure_expression", "expression_statement")
_JUMPS = ("return_expression", "break_expression", "continue_expression")


def _spell(node: Node) -> str:
    """The formatter moves last commas, the `;` of a jump, and braces around one expression."""
    if node.type in STRINGS:
        return re.sub(r"(?<!\\)\\\n\s*", "", text(node)) if node.type == STRINGS[0] else text(node)
    parts = [child for child in node.children if not child.is_extra]
    if node.type == "token_tree":
        spelt = ["," if part.type == "," else " ".join(tokens(part)) for part in parts]
        return " ".join(spelt[:-2] + spelt[-1:] if spelt[-2:-1] == [","] else spelt)
    if node.type in ("expression_statement", *_JUMPS):
        kept = parts[:1] if parts and parts[0].type in _JUMPS else parts
        return " ".join(token for part in kept for token in tokens(part))
    *head, body = [part for part in parts if part.type != ","] or parts
    while body.type == "block" and len(inner := items(body)) == 1:
        body = inner[0]
    return " ".join(token for part in (*head, body) for token in tokens(part))


tokens = syntax.tokeniser(
    whole=(*STRINGS, *_JUMPS, *_REFORMATTED),
    form=(",",),
    spell=_spell,
)


def mend(source: bytes) -> bytes:
    """Rewrites valid syntax that the grammar rejects, only next to where it does."""
    rows: set[int] = set()
    pending = [syntax.parse("rust", source)]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if node.is_error or not inner:
            rows.update(range(node.start_point[0] - 1, node.end_point[0] + 2))
        pending += inner

    def accepted(match: re.Match[bytes]) -> bytes:
        return (b" " if match["blank"] else b"-" if match[0] == b"~" else b"_") * len(match[0])

    lines = enumerate(source.split(b"\n"))
    return b"\n".join(_REJECTED.sub(accepted, line) if row in rows else line for row, line in lines)


def name_of(node: Node | None) -> str:
    return text(node).removeprefix("r#")


def content(literal: Node) -> str:
    return "".join(map(text, literal.named_children))


def path_of(node: Node | None) -> Path:
    """`::a::b` starts with "", and a path from a type that has no name with "?"."""
    if node is None:
        return ()
    if node.type in _NAMES:
        return (name_of(node),)
    part = node.child_by_field_name
    if node.type in ("scoped_identifier", "scoped_type_identifier"):
        start = (path_of(part("path")) or ("?",)) if part("path") else ("",)
        return (*start, name_of(part("name")))
    if node.type == "bracketed_type":
        return path_of(next(iter(items(node)), None))
    return path_of(part(_PATH_INSIDE[node.type])) if node.type in _PATH_INSIDE else ()


def type_path(node: Node | None) -> Path:
    """The type whose members a value of this type has."""
    while node and node.type == "reference_type":
        node = node.child_by_field_name("type")
    return path_of(node)


def imports(node: Node | None, start: Path = ()) -> Iterator[tuple[str, Path, Node]]:
    """Each name that a `use` binds, `*` for a glob, with its path and where it is written."""
    if node is None:
        return
    part = node.child_by_field_name
    if node.type == "scoped_use_list":
        yield from imports(part("list"), (*start, *path_of(part("path"))))
    elif node.type == "use_list":
        for inner in items(node):
            yield from imports(inner, start)
    elif node.type == "use_wildcard":
        yield "*", (*start, *path_of(next(iter(items(node)), None))), node
    elif own := path_of(part("path") if node.type == "use_as_clause" else node):
        path = start if start and own == ("self",) else (*start, *own)
        yield name_of(part("alias")) or path[-1], path, node


@dataclass
class Preamble:
    """The attributes and the doc comments of an item."""

    attributes: list[Node] = field(default_factory=list)
    docs: list[Node] = field(default_factory=list)  # comments, and `#[doc = ...]`

    def take(self, node: Node) -> None:
        if node.type.endswith("comment"):
            self.docs += [node] if node.child_by_field_name("doc") else []
        else:
            for attribute in items(node):
                is_doc = re.match(r"(cfg_attr\s*\(.*,\s*)?doc\s*=", text(attribute), re.DOTALL)
                (self.docs if is_doc else self.attributes).append(attribute)

    @property
    def names(self) -> set[str]:
        return {name for attribute in self.attributes for name in attribute_names(attribute)}

    @property
    def derives(self) -> set[str]:
        lists = (re.findall(r"\bderive\s*\(([^()]*)", text(one)) for one in self.attributes)
        return set(re.findall(r"\b(\w+)\s*,", "".join(f"{one}," for some in lists for one in some)))

    @property
    def conditions(self) -> list[str]:
        return [" ".join(tokens(a)) for a in self.attributes if "cfg" in attribute_names(a)]

    def matches(self, pattern: str) -> list[str]:
        return [found for one in self.attributes for found in re.findall(pattern, text(one))]


def attribute_names(attribute: Node) -> list[str]:
    """The last part of an attribute's path, or of those that `cfg_attr` or `unsafe` wraps."""
    name = re.split(r"[(\[{=]", text(attribute))[0].rpartition(":")[2].strip()
    arguments = attribute.child_by_field_name("arguments")
    if name not in ("cfg_attr", "unsafe") or not arguments:
        return [name]
    parts = "".join(text(p) for p in arguments.children if p.type in ("identifier", ",", "::"))
    return [p.rpartition(":")[2] for p in parts.split(",")[name == "cfg_attr" :] if p]


def is_inner(node: Node) -> bool:
    return node.type == "inner_attribute_item" or bool(node.child_by_field_name("inner"))


def declarations(body: Node | None) -> Iterator[tuple[Node, Preamble]]:
    """What a file, a module, a type or a list of arguments holds, each with its preamble."""
    preamble = Preamble()
    for node in body.named_children if body else ():
        if node.type.endswith(("comment", "attribute_item")):
            if not is_inner(node):
                preamble.take(node)
        elif node.type not in ("visibility_modifier", "empty_statement", "shebang"):
            yield node, preamble
            preamble = Preamble()
