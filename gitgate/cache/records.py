"""One file's links as they are stored, and the keys by which others find them."""

import marshal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from sys import intern
from typing import NamedTuple

from gitgate.cache.mentions import Mention, mentions_in, words_of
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
    node,
    split,
)
from gitgate.languages.core.tracking import Key, key
from gitgate.languages.registry import LANGUAGES, language_of

_VALUES = (Kind.VARIABLE, Kind.CONSTANT, Kind.IMPORT)

Weak = tuple[Node, ...]  # a `Gate`, as marshal takes it


class Record(NamedTuple):
    """What the graph is made of. `Links` explains the fields that it has too."""

    edges: dict[Node, list[Node]]
    gates: list[Weak]
    calls: dict[Node, list[Node]]
    writes: set[tuple[Node, Node]]
    caches: set[Node]
    loads: dict[Node, Node]
    evaluated: set[Node]
    files: set[str]
    tests: dict[Node, str]
    told_by_file: set[str]
    modules: list[Node]  # each an ON_IMPORT
    values: dict[Node, int]  # the kind of each variable, constant and imported name


class Summary(NamedTuple):
    """What is asked of many files without their edges."""

    imports: list[str]
    runs: list[str]  # the files that importing this one loads, their packages too
    packages: set[str]
    is_aside: bool


class Spelling(NamedTuple):
    words: set[str]  # every part of every reference
    mentions: dict[str, list[Mention]]


class Faults(NamedTuple):
    """What is asked only of a file that changed."""

    problems: list[Problem]
    constants: list[tuple[Node, int, Node]]


def uses_key(source: Node) -> Key:
    """Finds the other files that say what a node reaches."""
    path, name = split(source)
    return key(path or name, f"\0uses {name}")


def users_key(target: Node) -> Key:
    """Finds the other files that reach a node."""
    path, name = split(target)
    return key(path or name, f"\0users {name}")


def word_key(word: str) -> Key:
    return key(word, "\0word")


def mention_key(last: str) -> Key:
    return key(last, "\0mention")


def encode(path: str, links: Links, symbols: dict[str, Symbol]) -> tuple[bytes, list[Key]]:
    """Each part is decoded only when it is needed."""
    record = _record(path, links, symbols)
    on_import = map(split, links.edges.get(node(path, ON_IMPORT), ()))
    runs = [other for other, name in on_import if name == IMPORTED]
    summary = Summary(list(links.imports), runs, links.packages, links.is_aside)
    spelling = Spelling(set().union(*map(words_of, symbols.values())), mentions_in(path, symbols))
    keys = [
        *_keys(path, record),
        *map(word_key, spelling.words),
        *map(mention_key, spelling.mentions),
    ]
    return marshal.dumps([marshal.dumps(tuple(part)) for part in (record, summary, spelling)]), keys


def decode_record(data: bytes) -> Record:
    return Record(*marshal.loads(marshal.loads(data)[0]))


def decode_summary(data: bytes) -> Summary:
    return Summary(*marshal.loads(marshal.loads(data)[1]))


def decode_spelling(data: bytes) -> Spelling:
    return Spelling(*marshal.loads(marshal.loads(data)[2]))


def encode_faults(links: Links) -> bytes:
    return marshal.dumps((list(map(tuple, links.all_problems)), links.constants))


def decode_faults(data: bytes) -> Faults:
    problems, constants = marshal.loads(data)
    return Faults(list(map(Problem._make, problems)), constants)


def _record(path: str, links: Links, symbols: dict[str, Symbol]) -> Record:
    # marshal writes an interned name once, and gives every file the same object for it.
    edges = {intern(source): list(map(intern, targets)) for source, targets in links.edges.items()}
    for source, targets in _native_edges(path, links):
        edges.setdefault(intern(source), []).extend(map(intern, targets))
    calls = defaultdict(list)
    for caller, callee in links.calls:
        calls[intern(caller)].append(intern(callee))
    # One test's write may serve the next.
    return Record(
        edges,
        [tuple(map(intern, gate)) for gate in set(links.conditional_edges)],
        dict(calls),
        links.writes,
        links.caches,
        {intern(load): intern(defined) for load, defined in links.loads.items()},
        links.evaluated,
        links.files,
        {intern(test): test_id for test, test_id in links.tests.items()},
        links.told_by_file,
        [source for source in edges if source.endswith(ON_IMPORT)],
        {intern(node(path, n)): int(s.kind) for n, s in symbols.items() if s.kind in _VALUES},
    )


def _native_edges(path: str, links: Links) -> Iterator[tuple[Node, Iterable[Node]]]:
    """Any file of another language may load what a native extension exports."""
    if own := language_of(path):
        others = (language for language in LANGUAGES if language.is_native and language is not own)
        yield node(path, ON_IMPORT), map(_exports_of, others)
        if links.exported:
            yield _exports_of(own), (*links.exported, member_node("*"))


def _exports_of(language: Language) -> Node:
    return node("", f"<what {language.name} exports>")


def _keys(path: str, record: Record) -> Iterator[Key]:
    """A node's own file is found without a key."""
    marked = {*record.loads, *record.evaluated, *record.caches, *record.tests, *record.modules}
    marked.update(*record.writes, record.loads.values(), (node(f, CONTENT) for f in record.files))
    sources = marked.union(record.edges, record.calls, (gate[1] for gate in record.gates))
    targets = marked.union(*record.edges.values(), *record.calls.values())
    targets.update(gate[2] for gate in record.gates)
    for nodes, key_of in ((sources, uses_key), (targets, users_key)):
        yield from (key_of(n) for n in nodes if not path or split(n)[0] != path)
