"""The files that gitgate has no cones for: their grammars, and which edits to them are inert."""

import re

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.syntax import UnreadableError, text
from gitgate.languages.other_source import GRAMMARS

_GRAMMARS = GRAMMARS | {
    **{".json": "json", ".jsonc": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"},
    **{".py": "python", ".ts": "typescript", ".tsx": "tsx", ".go": "go", ".rs": "rust"},
    **{".java": "java", ".properties": "properties"},
}
_KEEPS_LAYOUT = re.compile(r"string|heredoc|nowdoc|literal|text|char|regex|template|preproc").search
# Prose starts with a word. What a tool reads starts with a sign, has a tag, or is a setting.
_IS_PROSE = re.compile(
    r"""(?://+|\#+|--+|;+|%+|!|/\*+|\(\*+|\{-|<\#|=begin)[\s*]*
    (?![\w.-]+(?::\s*\S+|\ *=.*)\s*$|swift-tools|shellcheck)(?!.*@\w)(?:\w|[*/)]*$)""",
    re.VERBOSE | re.DOTALL,
).match


def parsed(path: str, source: bytes) -> Node | None:
    """None for a file of no known grammar, and for one that does not parse.

    JSON may have trailing commas, as a tsconfig does.
    """
    if not (grammar := _GRAMMARS.get(path[path.rfind(".") :])):
        return None
    try:
        root = syntax.parse(grammar, syntax.normalised(source))
    except UnreadableError:
        return None
    return None if root.has_error and grammar != "json" else root


def differ_only_in_form(path: str, old: bytes, new: bytes) -> bool:
    """Whether two versions have one syntax tree, but for prose in comments."""
    before, after = parsed(path, old), parsed(path, new)
    return bool(before and after and _meaning(before) == _meaning(after))


def _meaning(root: Node) -> list[str]:
    """Where layout has a meaning, it shows in the tree's shape."""
    found: list[str] = []
    pending: list[Node | None] = [root]
    while pending:
        if (node := pending.pop()) is None:
            found.append("/")
        elif "comment" in node.type:
            found += [] if _IS_PROSE(text(node)) else [text(node)]
        elif not node.children or _KEEPS_LAYOUT(node.type):
            found += (node.type, text(node))
        else:
            found += (node.type, *_between_children(node))
            pending += (None, *reversed(node.children))
    return found


def _between_children(node: Node) -> list[str]:
    """A grammar may leave tokens out of its tree."""
    source, start, children = node.text or b"", node.start_byte, node.children
    ends = [start, *(child.end_byte for child in children)]
    starts = [*(child.start_byte for child in children), node.end_byte]
    gaps = (source[end - start : upto - start] for end, upto in zip(ends, starts, strict=True))
    return [gap.decode(errors="backslashreplace") for gap in gaps if gap.strip()]
