"""The examples in documentation, which rustdoc compiles and runs."""

import re
import textwrap
from collections.abc import Iterator

from gitgate.languages.core import syntax
from gitgate.languages.rust.references import References
from gitgate.languages.rust.spelling import tokens

_FENCE = re.compile(r"[\s>]*(?:[-*] )?(`{3,}|~{3,})([^`]*)")
_IS_RUST = re.compile(
    r"rust|no_run|should_panic|compile_fail|test_harness|standalone_crate|edition\d+|E\d+|ignore-.*"
).fullmatch


def read_examples(markdown: str, row: int) -> tuple[list[str], References]:
    """The meaning of all the examples in a text that starts on this row, and what they use."""
    meaning, uses = [], References()
    for start, tags, lines in _blocks(textwrap.dedent(markdown).split("\n")):
        if "ignore" in tags or not ("rust" in tags or all(map(_IS_RUST, tags))):
            continue
        code = "\n".join(re.sub(r"^\s*#( |$)", "", line) for line in lines).encode(errors="replace")
        uses.is_unsure = "compile_fail" in tags
        plain = re.sub(rb"(?m)^\s*extern crate \w+;$|\bextern crate \w+;", b"", code)
        if root := uses.parse(plain, row + start):
            meaning += ["```", *tags, *tokens(root)]
        else:
            meaning += ["```", *tags, *map(str.strip, lines)]
            uses.scan(syntax.parse("rust", code), row=row)
    return meaning, uses


def _blocks(lines: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each code block, fenced or indented: its first line's index, its tags and its lines."""
    index, in_list = 0, False
    while index < len(lines):
        line, start = lines[index], index
        index += 1
        if fence := _FENCE.fullmatch(line):
            while index < len(lines) and not lines[index].lstrip(" \t>").startswith(fence[1]):
                index += 1
            yield start + 1, re.findall(r"[\w+-]+", fence[2]), lines[start + 1 : index]
            index += 1
        elif line.startswith("    ") and not in_list and not (start and lines[start - 1].strip()):
            while index < len(lines) and not lines[index][:4].strip():
                index += 1
            yield start, [], lines[start:index]
        elif line[:2].strip():
            in_list = bool(re.match(r"\s*([-*+]|\d+[.)]) ", line))
