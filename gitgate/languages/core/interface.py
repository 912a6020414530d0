"""What a language provides, and the graph vocabulary that it answers in."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct

from gitgate.languages.core.facts import FileFacts, SourceTree

if TYPE_CHECKING:
    from gitgate.languages.core.tracking import TrackedTree


class Node(Struct, frozen=True, order=True, array_like=True, gc=False, cache_hash=True):
    """A point of the graph: a symbol, or a mark such as `<import>`. Some marks have no path.

    A name that was looked up and not found is a node too, so that defining it later is a change
    to its readers.
    """

    path: str
    name: str

    def __str__(self) -> str:
        return f"{self.path}::{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Node":
        """From `path::name`, as people and stored claims write it."""
        path, _, name = text.rpartition("::")
        return cls(path, name)

    def plus(self, suffix: str) -> "Node":
        return Node(self.path, self.name + suffix)

    def bare(self) -> "Node":
        """The symbol that this is a part of, as `f` of `f@doc`."""
        return Node(self.path, self.name.partition("@")[0])

    def less(self, suffix: str) -> "Node":
        return Node(self.path, self.name.removesuffix(suffix))


NOWHERE = Node("", "")
ON_IMPORT = "<import>"  # all that happens when the file is loaded
IMPORTED = "<imported>"  # stands for ON_IMPORT, whose objects importers do not get hold of
EVERYTHING = "<everything>"  # every symbol of the file, and all that they reach
LOADED = "<loaded>"  # changes when some importer stops loading the file
IMPORT_CYCLE = "<import cycle>"  # changes when an import of the file closes one
EXISTS = "<exists>"  # changes when the file comes or goes
TEXT = "<text>"  # changes with any byte of the file, for those who read it as text
IF_UNNAMED = "<if unnamed>"  # reaches EVERYTHING if no other file imports this one
NAMED = "@named"  # the suffix of a `shallow` node
CONTENT = "<content>"  # changes with anything in the file that is not inert; reaches nothing


def shallow(symbol: Node) -> Node:
    """Changes with a symbol, but does not reach what the symbol does."""
    return Node(symbol.path, symbol.name + NAMED)


def package_node(name: str) -> Node:
    """A third-party package, by the name that code imports it under."""
    return Node("", f"<package {name}>")


def folder_node(folder: str) -> Node:
    """Observed by everything under the folder."""
    return Node("", f"<folder {folder}>")


def folder_of(observer: Node) -> str | None:
    """The folder, if this is a folder's node."""
    is_folder = not observer.path and observer.name.startswith("<folder ")
    return observer.name.removeprefix("<folder ").removesuffix(">") if is_folder else None


def code_node(folder: str) -> Node:
    """Reaches all code under the folder, tests aside: where a cone widens to."""
    return Node("", f"<code under {folder or '.'}>")


def library_node(package: str) -> Node:
    """Reaches all that a library may find and call by itself, for whoever enters one."""
    return Node("", f"<what a library may call{package and f' in {package}'}>")


def member_node(name: str) -> Node:
    """A member of some type, which one being unknown. The name may hold `*`."""
    return Node("", f".{name}")


class ConditionalEdge(NamedTuple):
    """A weak edge: whoever reaches both `trigger` and `holder` reaches `target`."""

    trigger: Node
    holder: Node
    target: Node


class Problem(NamedTuple):
    """A reference that cannot work in this tree."""

    kind: str  # a finding kind
    user: Node
    line: int
    subject: str  # the name, as written
    trail: tuple[Node, ...]  # what was consulted, ending at the definition or where it should be
    detail: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        return self.kind, self.user.name, self.subject, self.detail


@dataclass
class Links:
    """One file's references, resolved in one tree."""

    edges: dict[Node, set[Node]] = field(default_factory=lambda: defaultdict(set))
    conditional_edges: list[ConditionalEdge] = field(default_factory=list)
    calls: set[tuple[Node, Node]] = field(default_factory=set)  # caller, callee
    writes: set[tuple[Node, Node]] = field(default_factory=set)  # possible writer, state
    caches: set[Node] = field(default_factory=set)  # writers that read back what they store
    loads: dict[Node, Node] = field(default_factory=dict)  # runs on import: what it defines
    evaluated: set[Node] = field(default_factory=set)  # statements whose effect ends on import
    imports: dict[str, None] = field(default_factory=dict)  # the files that it loads, in order
    packages: set[str] = field(default_factory=set)  # third-party ones, by import name
    files: set[str] = field(default_factory=set)  # opaque ones that it is known to read
    exported: set[Node] = field(default_factory=set)  # what code in other languages can call
    own_imports: dict[str, bool] = field(default_factory=dict)  # of the repository: did it resolve
    constants: list[tuple[Node, int, Node]] = field(default_factory=list)  # reader, line, constant
    tests: dict[Node, str] = field(default_factory=dict)  # as the runner names them
    told_by_file: set[str] = field(default_factory=set)  # tests whose names no runner takes
    problems: list[Problem] = field(default_factory=list)
    is_aside: bool = False  # an example, or a file among the tests that no runner collects
    checks: list[Callable[[], Iterable[Problem]]] = field(default_factory=list)

    def add_conditional(self, trigger: Node, holder: Node, target: Node) -> None:
        self.conditional_edges.append(ConditionalEdge(trigger, holder, target))

    @cached_property
    def all_problems(self) -> list[Problem]:
        """`checks` are put off until now, as only the files that changed are ever asked."""
        return [*self.problems, *(problem for check in self.checks for problem in check())]


UNNAMED_MEMBER = member_node("<one that no code names>")  # so only a computed name can reach it
USES_A_LIBRARY = Node("", "<a library>")  # one that may load what it is told the name of
OUTSIDE = Node("", "<outside>")  # state that is not the repository's, such as the environment


class Linker(Protocol):
    def link(self, path: str) -> Links: ...

    def link_tree(self) -> Links:
        """Edges that come from the tree's layout and configuration, not from one source file."""


@dataclass
class Pins:
    """The content of a lockfile or a manifest, split into packages and the rest."""

    packages: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    rest: Any = None
    # Who needs each package, "" being the project itself; None where the file does not say.
    dependents: dict[str, set[str]] | None = None


@dataclass(frozen=True)
class Ecosystem:
    locks: tuple[str, ...]  # the names of the files that say what depends on what
    read: Callable[[str, str], Pins]  # from a path and its text; may raise on what is malformed
    # Of the names that the code imports, those of one package; None if it is part of the tooling.
    imported_as: Callable[[str, Collection[str]], set[str] | None]
    loads_unimported: bool = True  # a package can take effect with no import, as a driver does


class Invocation(NamedTuple):
    """A verifier's command, where that is a single one."""

    words: tuple[str, ...]
    folder: str


# The commands that run just these tests, each a path or `path::name`, and that build all the code
# which the whole command builds. None if this is no runner of the language; the command itself
# if it cannot be narrowed; no command if there is nothing to run or to build.
Narrow = Callable[[Invocation, Sequence[str], SourceTree], list[tuple[str, ...]] | None]


@dataclass(frozen=True)
class Rules:
    """What a language's package provides, as `RULES`."""

    extract: Callable[[bytes, str], FileFacts]  # from a blob and its file's suffix
    linker: Callable[["TrackedTree"], Linker]
    narrow: Narrow | None  # None where a recorder leaves tests out instead
    ecosystem: Ecosystem | None = None  # without one, a lockfile changes as a whole


@dataclass(frozen=True, eq=False)
class Language:
    name: str  # of its package, which is loaded only for a repository that needs it
    suffixes: tuple[str, ...]
    package_files: tuple[str, ...] = ()  # the names of those that its ecosystem reads
    called_from: tuple[str, ...] = ()  # the suffixes of opaque source that can use its code
    has_scripts: bool = False  # its own code runs a file by naming it
    is_native: bool = False  # it can export functions that other languages load
    is_compiled: bool = True  # or type-checked: two changes can clash where no test runs

    @cached_property
    def rules(self) -> Rules:
        rules: Rules = import_module(f"gitgate.languages.{self.name}").RULES
        return rules
