"""Names that code holds as text: what the text can be, and what `getattr` and mocks make of it."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from tree_sitter import Node

from gitgate.languages.core.facts import Ref, Use
from gitgate.languages.core.syntax import items, line_of, text
from gitgate.languages.python import syntax, vocabulary
from gitgate.languages.python.syntax import bare, chain, pattern
from gitgate.languages.python.vocabulary import CALLED, GIVEN, ITEM, STAND_IN, STEPS, UNKNOWN

SEQUENCES = ("list", "tuple", "set", "expression_list")
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")
_SPLITS_A_NAME = re.compile(r"""(split|partition)\(["'][.:]["']""")  # as "module:name" is
_BUILTINS = (("getattr",), ("hasattr",), ("setattr",), ("delattr",), ("object", "__setattr__"))
_LAST_NAMES = {"patch", "object", "dict", "spy", "dir", "vars", *(name[-1] for name in _BUILTINS)}

Locals = Mapping[str, list[str]]  # what each local's text can be


def texts_of(node: Node, known: Locals) -> list[str]:
    """What an expression's text can be; for a list, the text of each item."""
    node = bare(node)
    kind = node.type
    if kind in SEQUENCES:
        return [word for item in items(node) for word in texts_of(item, known)]
    if kind == "lambda":
        return []
    if kind == "call" and chain(node)[-2:] == ("split", CALLED):  # a command line, as one text
        parts = syntax.arguments(node)[0] if chain(node)[0] == "shlex" else items(node.children[0])
        if parts and bare(parts[0]).type in syntax.STRINGS:
            return pattern(bare(parts[0])).split()
    if kind == "identifier" and (name := text(node)) in known:
        return list(known[name])
    if kind == "attribute" and chain(node) == ("sys", "executable"):
        return ["python"]
    return [written if (written := pattern(node)) != "*" else origin_of(node, known)]


def origin_of(node: Node, known: Locals) -> str:
    """GIVEN where an expression only passes text on; `*` where it may make new text."""
    node = bare(node)
    if node.type == "conditional_expression" or node.type in SEQUENCES:
        parts = items(node)[:: 2 if node.type == "conditional_expression" else 1]
        return GIVEN if all("*" not in word for p in parts for word in texts_of(p, known)) else "*"
    names = chain(node)
    if names[0] == UNKNOWN or "__name__" in names:
        return "*"
    calls = {name for name, after in pairwise(names) if after == CALLED}
    if calls and _SPLITS_A_NAME.search(text(node)):
        calls -= {"split", "rsplit", "partition", "rpartition"}
    if not calls <= vocabulary.PASSES_TEXT_ON:
        return "*"
    inherited = known.get(names[0], ()) if not set(names[1:]) - STEPS else ()
    handed = syntax.arguments(node)[0] if node.type == "call" and len(names) == 2 else ()
    is_made = any("*" in word for word in inherited)
    return "*" if is_made or any(origin_of(one, known) == "*" for one in handed) else GIVEN


def may_reflect(callee: tuple[str, ...]) -> bool:
    """False for nearly every call, which the functions below then need not be asked about."""
    return callee[-1] in _LAST_NAMES


def _patches(callee: tuple[str, ...]) -> bool:
    is_mock = callee[-1] == "patch" or callee[-2:] in (("patch", "object"), ("patch", "dict"))
    return is_mock or (callee[-1] in ("setattr", "delattr", "spy") and len(callee) > 1)


def _patches_by_path(callee: tuple[str, ...], given: list[Node]) -> bool:
    return _patches(callee) and bool(_DOTTED.fullmatch(pattern(given[0])))


def takes_its_subject(callee: tuple[str, ...], given: list[Node]) -> bool:
    """Whether a call only looks a member up on its first argument, or by it."""
    by_name = callee in _BUILTINS or (_patches(callee) and callee[-1] not in ("patch", "dict"))
    return _patches_by_path(callee, given) or (by_name and len(given) > 1)


def reflected(
    callee: tuple[str, ...], given: list[Node], keywords: dict[str, Node], known: Locals
) -> Iterator[Ref]:
    """Reads `getattr` and mocks as the references they are."""
    if not given:
        return
    name, line = callee[-1].strip("_"), line_of(given[0])
    lenient, builtin = "create" in keywords or "raising" in keywords, callee in _BUILTINS
    for stand_in in (*given[1:], *keywords.values()) if _patches(callee) else ():
        yield Ref(chain(stand_in), line, Use.LOOKUP, words=(STAND_IN,))
    if _patches_by_path(callee, given):
        top, *rest = pattern(given[0]).split(".")
        yield Ref((f":{top}", *rest), line, Use.PATCHED, optional=lenient)
    elif callee in (("dir",), ("vars",)):
        yield Ref(chain(given[0]), line, Use.LOOKUP, words=("__dir__",))
    elif takes_its_subject(callee, given):
        owner, writes = chain(given[0]), builtin and name in ("setattr", "delattr")
        for word in texts_of(given[1], known):
            if word.isidentifier():
                use = Use.WRITE if writes else Use.READ if builtin else Use.PATCHED
                optional = lenient or name == "hasattr" or (builtin and len(given) > 2)
                yield Ref((*owner, word), line, use, optional=optional)
            elif writes:
                yield Ref((*owner, ITEM), line, Use.WRITE)
            else:
                yield Ref(owner, line, Use.LOOKUP, words=(word,))
