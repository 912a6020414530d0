"""What a language reports of one blob. Facts know nothing of the blob's path or its neighbours."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import Protocol

from msgspec import Struct

from gitgate.trees import Entry


class Kind(IntEnum):
    FUNCTION = 0
    TYPE = 1
    VARIABLE = 2  # also a field of a type
    CONSTANT = 3  # a variable whose value is a scalar
    ATTRIBUTE = 4  # a field that only methods assign
    IMPORT = 5
    EFFECT = 6  # a statement that runs on import and defines nothing
    LOAD = 7  # the part of a definition that runs on import, such as a decorator
    DOC = 8  # inert until something reads it


class Use(IntEnum):
    READ = 0
    CALL = 1
    WRITE = 2  # assigned into
    COMMAND = 3  # called, with the result thrown away
    PASSED = 4  # handed to a call, which may do anything with it
    NAMED = 5  # in an annotation, or otherwise mentioned but not used
    BASE = 6
    DECORATOR = 7
    IMPORT = 8
    PATCHED = 9  # named by a string that must resolve, as a mock's target
    LOOKUP = 10  # a member is looked up on it by a computed name


class Call(Struct, frozen=True, array_like=True, gc=False):
    positional: int
    keywords: tuple[str, ...] = ()
    spread: bool = False  # some arguments are unpacked, so more may be passed than is seen


class Ref(Struct, frozen=True, array_like=True, gc=False, omit_defaults=True):
    """A dotted name in use. Each language gives the first part its meaning."""

    parts: tuple[str, ...]
    line: int
    use: Use = Use.READ
    call: Call | None = None
    optional: bool = False  # the code is prepared for it not to resolve
    later: bool = False  # in a wrapper, which its maker hands back and does not run
    words: tuple[str, ...] = ()  # text arguments that name what a call looks up, loads or starts
    on_failure: bool = False  # in the message of an assertion
    results: int = 0  # how many a call must give, where the language fixes that
    local_bases: tuple[str, ...] = ()  # the supertypes of the nameless classes that it stands in


class Parameter(Struct, frozen=True, array_like=True, gc=False):
    name: str
    required: bool = True
    by_position: bool = True
    by_name: bool = True


class Signature(Struct, frozen=True, array_like=True, gc=False):
    parameters: tuple[Parameter, ...]
    any_positional: bool = False
    any_keyword: bool = False


class Symbol(Struct, array_like=True, gc=False):
    name: str  # qualified within the file, with dots
    kind: Kind
    line: int
    end: int
    digest: str  # of its meaning: comments and formatting do not count
    refs: tuple[Ref, ...] = ()
    strings: tuple[str, ...] = ()  # short literals; computed parts are `*`
    signature: Signature | None = None
    entries: tuple[tuple[str, str], ...] = ()  # key and digest of each item of a literal
    values: tuple[tuple[str, ...], ...] = ()  # the dotted names that it may be bound to
    traits: tuple[str, ...] = ()  # the language's own marks
    definitions: int = 1
    header: str = ""  # of a function: a digest of all but its body

    def absorb(self, other: "Symbol") -> None:
        """Takes in a further definition of the same name."""
        self.digest = digest([self.digest, other.digest])
        self.header += other.header
        self.refs += other.refs
        self.strings += other.strings
        self.entries += other.entries
        self.values += other.values
        self.traits += other.traits
        self.definitions += 1


class Migration(Struct, frozen=True, array_like=True, gc=False):
    name: str  # "" where the file's name is the migration's
    parents: tuple[str, ...]
    line: int


class FileFacts(Struct, array_like=True, gc=False):
    symbols: dict[str, Symbol]  # in source order
    unreadable: str = ""  # why the file cannot be seen into; `symbols` is then a best effort
    migration: Migration | None = None


class SourceTree(Protocol):
    @property
    def files(self) -> Mapping[str, Entry]: ...

    @property
    def sources(self) -> list[str]:
        """The files in any supported language."""

    @property
    def packages(self) -> Collection[str]:
        """The folders that have a manifest."""

    def facts(self, path: str) -> FileFacts | None: ...

    def prepare(self, paths: Iterable[str]) -> None:
        """Loads the facts of many files at once, which is faster."""

    def read(self, path: str) -> bytes: ...

    def package_of(self, path: str) -> str:
        """The nearest folder above `path` that has a manifest."""


def digest(tokens: Iterable[str]) -> str:
    text = "\0".join(tokens).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=10).hexdigest()
