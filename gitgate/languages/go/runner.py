"""Narrows `go test` to some tests. Its packages stay as they are, so all are still built."""

import posixpath
import re
from collections.abc import Sequence

from gitgate.languages.core.facts import Kind, SourceTree, Symbol
from gitgate.languages.core.interface import Invocation

# These choose what runs, or run nothing, in ways that a second `-run` would upset.
_CHOOSES = re.compile(r"--?(test\.)?(run|bench|fuzz|list|c|raw-command|rerun-fails.*)(=.*)?")
_TEST = re.compile(r"(Test|Fuzz|Example)(?![a-z])\w*")


def is_test(symbol: Symbol) -> bool:
    """Whether `go test` runs it. It only builds benchmarks, and examples that expect no output."""
    if symbol.kind != Kind.FUNCTION or not _TEST.fullmatch(symbol.name):
        return False
    if symbol.name == "TestMain":  # That is an ordinary test if it takes a `*testing.T`.
        return all(ref.parts[-1] != "M" for ref in symbol.refs)
    return "output" in symbol.traits or not symbol.name.startswith("Example")


def narrow(
    invocation: Invocation, tests: Sequence[str], tree: SourceTree
) -> list[tuple[str, ...]] | None:
    words = invocation.words
    program = posixpath.basename(words[0]) if words else ""
    verb = _after_folder_flag(words, 1)
    if program == "go" and words[verb : verb + 1] == ("test",):
        place = _after_folder_flag(words, verb + 1)
    elif program == "gotestsum" and "--" in words[:-1]:
        place = words.index("--") + 1
    elif program == "gotestsum" or (program == "go" and {"build", "vet"} & {*words[verb:][:1]}):
        return [words]
    else:
        return None
    names = sorted({name for test in tests for name in _names(test, tree)})
    if any(map(_CHOOSES.fullmatch, words)) or not all(map(str.isidentifier, names)):
        return [words]
    # Go's cache of results misses what a subprocess reads. The user's own `-count` comes later.
    flags = (f"-run=^({'|'.join(names)})$", "-count=1") if names else ("-run=^$",)
    return [(*words[:place], *flags, *words[place:])]


def _after_folder_flag(words: tuple[str, ...], place: int) -> int:
    """`-C` has to come before any other flag."""
    flag = words[place] if place < len(words) else ""
    return place + (2 if flag in ("-C", "--C") else flag.startswith(("-C=", "--C=")))


def _names(test: str, tree: SourceTree) -> list[str]:
    """The functions to run for a test or a file; "" where they cannot be listed."""
    path, _, name = test.partition("::")
    if name:
        return [name]
    facts = tree.facts(path)
    if not facts or facts.unreadable:
        return [""]
    return [symbol.name for symbol in facts.symbols.values() if is_test(symbol)] or [""]
