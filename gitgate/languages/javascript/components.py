"""Vue, Svelte, Astro and MDX: scripts amid markup."""

import re
from collections.abc import Iterator

from gitgate.languages.core.facts import FileFacts, Kind, Ref, Symbol, Use, digest
from gitgate.languages.core.syntax import is_worth_noting
from gitgate.languages.javascript.vocabulary import EXPORT, MODULE, UNKNOWN

MARKUP = "<markup>"
_SCRIPT = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<script\b(?P<tag>(?:[^>"']|"[^"]*"|'[^']*'){0,500}+)(?<!/)>"""
    rb"(?P<code>.*?)(?:</script\s*>|\Z)",
    re.DOTALL,
)
_FRONT_MATTER = re.compile(rb"(?s)\A\s*---\n(?P<code>.*?)^---", re.MULTILINE)
_MDX_BLOCK = re.compile(
    rb"(?ms)^ *(```+|~~~+).*?(?:^ *\1|\Z)|^(?P<code>(?:import|export)[ {].*?)(?=\n\n(?![ \t}])|\Z)"
)
_IS_DATA = re.compile(rb"""type=["'][^"']*(json|template|html)""").search
_NAME = re.compile(r"(?<![\w$.-])[A-Za-z_$][\w$]*(?:\??\.[A-Za-z_$][\w$]*)*")
_TAG = re.compile(r"<([A-Z]\w*|[a-z]\w*(?:-\w+)+)")
_SOURCE = re.compile(r"""<(?:script|template|style)\b[^>]{0,200}?\bsrc=["'](\.[^"']+)""")


def take_apart(source: bytes, suffix: str) -> tuple[bytes, str]:
    """The scripts, and the markup around them, each with every line in its place."""
    if suffix == ".mdx":
        matches = list(_MDX_BLOCK.finditer(source))
    else:
        front = _FRONT_MATTER.match(source) if suffix == ".astro" else None
        scripts = _SCRIPT.finditer(source, front.end() if front else 0)
        matches = [*filter(None, [front]), *(m for m in scripts if not _IS_DATA(m["tag"] or b""))]
    code, markup, at = list[bytes](), list[bytes](), 0
    for start, end in (match.span("code") for match in matches if match["code"]):
        code += (b";" * bool(code), b"\n" * source.count(b"\n", at, start), source[start:end])
        markup += (source[at:start], b"\n" * source.count(b"\n", start, end))
        at = end
    return b"".join(code), b"".join([*markup, source[at:]]).decode(errors="backslashreplace")


def has_jsx(markup: str, suffix: str) -> bool:
    return suffix == ".mdx" or bool(re.search(r"""\blang=["'][jt]sx""", markup))


def with_markup(facts: FileFacts, markup: str, lines: int) -> FileFacts:
    """The component is the file's default export, whether or not a script says so."""
    symbols = facts.symbols
    texts = re.findall(r"""["'(]([^"'()\s<>]+)["')]""", markup)
    strings = tuple(filter(is_worth_noting, dict.fromkeys(texts)))
    refs = tuple(dict.fromkeys(_references(markup, symbols)))
    meaning = digest(filter(None, map(str.strip, markup.splitlines())))
    symbols[MARKUP] = Symbol(MARKUP, Kind.VARIABLE, 1, lines, meaning, refs, strings)
    if f"default{EXPORT}" not in symbols:
        symbols["default"] = Symbol("default", Kind.VARIABLE, 1, 1, "", traits=("open",))
        exported = Symbol(f"default{EXPORT}", Kind.IMPORT, 1, 1, "", values=(("default",),))
        symbols[exported.name] = exported
    return facts


def tag_name(written: str) -> str:
    """`price-tag` and `PriceTag` are one."""
    return "".join(word[:1].upper() + word[1:] for word in written.split("-"))


def _references(markup: str, symbols: dict[str, Symbol]) -> Iterator[Ref]:
    """Any word may be code. A tag or a call that no script defines may be imported unseen."""
    for line, written in enumerate(markup.split("\n"), 1):
        for name in _NAME.findall(written):
            root, *members = name.replace("?", "").split(".")
            if binding := symbols.get(root):
                is_sure = binding.kind == Kind.IMPORT and "?" not in name
                yield Ref((root, *members), line, optional=not is_sure)
            yield from (Ref((UNKNOWN, member), 1) for member in members)
    free = (*map(tag_name, _TAG.findall(markup)), *re.findall(r"(?<![\w$.])([\w$]+)\(", markup))
    yield from (Ref((name,), 1, optional=True) for name in free)
    yield from (
        Ref((MODULE + file,), 1, Use.READ, optional=True) for file in _SOURCE.findall(markup)
    )
