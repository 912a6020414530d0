"""One file's links as they are stored, and the keys by which they are found."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import astuple

from gitgate.cache.mentions import Mention, lists_files, mentions_in, words_of
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import (
    CONTENT,
    IMPORTED,
    ON_IMPORT,
    Language,
    Links,
    Node,
    Problem,
    member_node,
)
from gitgate.languages.core.tracking import Key, key
from gitgate.languages.registry import LANGUAGES, language_of

T = TypeVar("T")
_VALUES = (Kind.VARIABLE, Kind.CONSTANT, Kind.IMPORT)


class Tables(NamedTuple, Generic[T]):
    """What the graph is made of, each a table of nodes. `Links` explains those that it has too."""

    edges: T  # user, used
    conditional: T  # trigger, holder, target
    calls: T  # caller, callee
    writes: T  # writer, state
    loads: T  # what runs on import, what that defines
    modules: T  # a file's ON_IMPORT, its IMPORTED
    caches: T
    evaluated: T
    read_files: T  # each a CONTENT
    tests: T
    values: T  # variables, constants and imported names
    variables: T
    listers: T  # the symbols that list or search files


WIDTHS = Tables(2, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1)


class Record(NamedTuple):
    """A row of the index."""

    name: str
    tables: Tables[Iterable[Node]]  # each one line after line
    keys: list[Key]
    details: list[bytes]  # what is asked of a file without its edges; each is decoded by itself


class Summary(NamedTuple):
    imports: list[str]
    runs: list[str]  # the files that importing this one loads, their packages too
    packages: set[str]
    is_aside: bool


class Test(NamedTuple):
    id: str
    is_told_by_file: bool  # No runner takes its name.


class Faults(NamedTuple):
    """What is asked only of a file that changed."""

    problems: list[Problem]
    constants: list[tuple[Node, int, Node]]


def word_key(word: str) -> Key:
    return key(word, "\0word")


def mention_key(last: str) -> Key:
    return key(last, "\0mention")


def links_record(
    name: str, path: str, links: Links, symbols: dict[str, Symbol], reads: list[Key]
) -> Record:
    """`reads` are what the linker looked at, beyond the file itself."""
    runs = [n.path for n in links.edges.get(Node(path, ON_IMPORT), ()) if n.name == IMPORTED]
    summary = list(links.imports), runs, links.packages, links.is_aside
    tests = [(astuple(n), test, test in links.told_by_file) for n, test in links.tests.items()]
    words = {name: words_of(symbol) for name, symbol in symbols.items()}
    mentions = mentions_in(path, symbols, words)
    keys = [*reads, *map(word_key, set().union(*words.values())), *map(mention_key, mentions)]
    edges = [*links.edges.items(), *_native_edges(path, links)]
    flat = chain.from_iterable

    def own(is_wanted: Callable[[Symbol], bool]) -> list[Node]:
        return [Node(path, name) for name, symbol in symbols.items() if is_wanted(symbol)]

    tables = Tables[Iterable[Node]](
        flat(flat(zip(repeat(user), used)) for user, used in edges),
        flat(set(links.conditional_edges)),
        flat(links.calls),
        flat(links.writes),
        flat(links.loads.items()),
        flat({(n, Node(n.path, IMPORTED)) for n, _ in edges if n.name == ON_IMPORT}),
        links.caches,
        links.evaluated,
        [Node(file, CONTENT) for file in links.files],
        links.tests,
        own(lambda symbol: symbol.kind in _VALUES),
        own(lambda symbol: symbol.kind == Kind.VARIABLE),
        own(lambda symbol: lists_files(symbol, words[symbol.name])),
    )
    return Record(
        name, tables, keys, [marshal.dumps(summary), marshal.dumps(tests), marshal.dumps(mentions)]
    )


def _native_edges(path: str, links: Links) -> Iterator[tuple[Node, Iterable[Node]]]:
    """Any file of another language may load what a native extension exports."""
    if own := language_of(path):
        others = (language for language in LANGUAGES if language.is_native and language is not own)
        yield Node(path, ON_IMPORT), map(_exports_of, others)
        if links.exported:
            yield _exports_of(own), (*links.exported, member_node("*"))


def _exports_of(language: Language) -> Node:
    return Node("", f"<what {language.name} exports>")


def summary_in(details: list[bytes]) -> Summary:
    return Summary(*marshal.loads(details[0]))


def tests_in(details: list[bytes]) -> dict[Node, Test]:
    return {Node(*node): Test(*test) for node, *test in marshal.loads(details[1])}


def mentions_of(details: list[bytes]) -> dict[str, list[Mention]]:
    return dict(marshal.loads(details[2]))


def faults_record(name: str, faults: Faults, reads: list[Key]) -> Record:
    problems = [
        (p.kind, astuple(p.user), p.line, p.subject, list(map(astuple, p.trail)), p.detail)
        for p in faults.problems
    ]
    constants = [(astuple(user), line, astuple(read)) for user, line, read in faults.constants]
    return Record(
        name, Tables(*(() for _ in WIDTHS)), reads, [marshal.dumps((problems, constants))]
    )


def faults_in(details: list[bytes]) -> Faults:
    problems, constants = marshal.loads(details[0])
    return Faults(
        [
            Problem(kind, Node(*user), line, subject, tuple(Node(*n) for n in trail), detail)
            for kind, user, line, subject, trail, detail in problems
        ],
        [(Node(*user), line, Node(*read)) for user, line, read in constants],
    )
