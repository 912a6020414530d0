"""Narrows `cargo test` and `cargo nextest run` by test name, so that all is still built."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gitgate.languages.core.facts import Kind, SourceTree
from gitgate.languages.core.interface import Invocation
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.rust.cargo import read_packages
from gitgate.languages.rust.catalogue import Catalogue
from gitgate.languages.rust.names import Item
from gitgate.languages.rust.resolver import Resolver
from gitgate.languages.rust.vocabulary import KEYWORDS, tagged

_BUILDS = ("build", "b", "check", "c", "clippy")
_TAKES_VALUE = re.compile(
    r"""-[pFjZP] | --(package|exclude|features|jobs|bin|example|test|bench|target|target-dir|color
    |profile|cargo-profile|manifest-path|message-format|config|test-threads|retries|format)""",
    re.VERBOSE,
).fullmatch
# These select tests themselves, or would mean something else beside `--exact`.
_SELECTS = re.compile(r"-E.*|--(filterset|filter-expr|partition|skip|exact|no-tests|list)(=.*)?")
_RAW = KEYWORDS | {
    *("abstract", "become", "box", "do", "final", "gen", "macro", "override", "priv", "try"),
    *("typeof", "unsized", "virtual", "yield"),
}
_ANY_DOCTEST = "(line"  # Each is named as `src/lib.rs - item (line 3)`.


class _Filter(NamedTuple):
    text: str
    is_exact: bool = False
    is_doctest: bool = False


def narrow(
    invocation: Invocation, tests: Sequence[str], tree: SourceTree
) -> list[tuple[str, ...]] | None:
    words = invocation.words
    if not words or posixpath.basename(words[0]) != "cargo":
        return None
    start = next((i for i, word in enumerate(words) if i and word[:1] not in "+-"), len(words))
    verb = words[start : start + 1]
    is_nextest = words[start : start + 2] in (("nextest", "run"), ("nextest", "r"))
    if not is_nextest and verb not in (("test",), ("t",)):
        return [words] if verb and verb[0] in _BUILDS else None
    end = words.index("--") if "--" in words else len(words)
    flags, passed = words[start + 1 + is_nextest : end], words[end + 1 :]
    if "--no-run" in flags or _selects(flags) or _selects(passed):
        return [words]
    resolver = Resolver(Catalogue(TrackedTree(tree)), {})
    filters = sorted({one for test in tests for one in _filters(resolver, test)})
    if any(not one.text for one in filters):
        return [words]
    if is_nextest:
        terms = [f"test({'=' if f.is_exact else '~'}{f.text})" for f in filters if not f.is_doctest]
        chosen = ("--no-tests=pass", "-E", " | ".join(terms)) if terms else ("--no-run",)
        return [(*words[:end], *chosen, *words[end:])]
    if not filters:
        return [words if "--doc" in flags else (*words[:end], "--no-run")]
    # A test program with a `main` of its own may make anything of the filters.
    has_benches = any(flag.startswith(("--all-targets", "--bench")) for flag in flags)
    packages = read_packages(tree, set(tree.sources))
    crates = (crate for package in packages.values() for crate in package.crates)
    if any(not c.has_harness and (c.kind != "bench" or has_benches) for c in crates):
        return [words]
    exact = ["--exact"] if all(one.is_exact for one in filters) else []
    return [(*words[:end], "--", *passed, *exact, *(one.text for one in filters))]


def _selects(arguments: Sequence[str]) -> bool:
    """Filters add up, so one more would run more than the user asks for, not less."""
    return any(
        _SELECTS.fullmatch(word) or not (word.startswith("-") or _TAKES_VALUE(before))
        for before, word in zip(("", *arguments), arguments, strict=False)
    )


def _filters(resolver: Resolver, test: str) -> Iterator[_Filter]:
    """An empty filter stands for tests whose names cannot be told."""
    path, _, wanted = test.partition("::")
    tree, seats = resolver.modules.tree, resolver.modules.seats(path)
    names = {name: resolver.test_name(Item(path, name)) for name in symbols_of(tree, path) if seats}
    chosen = [name for name, own in names.items() if own and wanted in ("", own)]
    if not chosen or is_unreadable(tree, path) or any(s.kind == "stray" for s in seats):
        yield _Filter("")
    for name in chosen:
        symbol = symbols_of(tree, path)[name]
        if symbol.kind == Kind.DOC:
            file = posixpath.basename(path)
            is_plain = re.fullmatch(r"\w+\.rs", file) and not tagged(symbol, "included")
            yield _Filter(file if is_plain else _ANY_DOCTEST, is_doctest=True)
            continue
        own = names[name].split("::")
        for seat in seats:
            # A name that is a keyword is listed with `r#`, or without, by the edition.
            parts = [*seat.names, *own]
            is_plain = _RAW.isdisjoint(parts) and len(seats) == 1
            if "!" in own[-1]:
                yield _Filter("::".join([*parts[:-1], ""]) if is_plain else "")
            elif is_plain and not {"rewritten", "invocation"}.intersection(symbol.traits):
                yield _Filter("::".join(parts), is_exact=True)
            else:  # A macro may put the test in a module, or make it one.
                yield _Filter(own[-1])
