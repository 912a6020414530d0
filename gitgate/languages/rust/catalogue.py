"""All that files' links share: the layout, and where things are written. Nothing is resolved."""

from collections import defaultdict
from enum import StrEnum

from gitgate.languages.core.facts import FileFacts, Kind, Symbol, Use
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.rust.layout import Layout
from gitgate.languages.rust.vocabulary import Path, may_generate, member_name, prefix_of, tagged

_Places = dict[str, list[tuple[str, str]]]  # each an `Item`


class Only(StrEnum):
    """A part of what a module declares."""

    GLOBS = "*"
    GENERATORS = "!"
    MACRO_CRATES = "#"  # `#[macro_use] extern crate`


class Catalogue:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree, table = tree, tree.table
        layout = Layout(tree.plain)
        seats = {path: list(map(tuple, own)) for path, own in layout.seats.items()}
        self.sources = table("rust sources", layout.sources)
        self.homes = table("rust homes", {key: tuple(home) for key, home in layout.homes.items()})
        self.seats = table("rust seats", seats)
        self.strays = table("rust strays", {p: 1 for p in seats if layout.seats[p][0].is_stray})
        self.candidates = table(
            "rust candidates", {str(n): f for n, f in layout.candidates.items()}
        )
        self.files_of = table("rust crates", dict(layout.files_of))
        written, unreadable = _Written(), {}
        for path in layout.sources:
            roots = dict.fromkeys(seat.root for seat in layout.seats[path])
            for name, symbol in symbols_of(tree.plain, path).items():
                written.take(path, symbol)
                for root in roots if name[-1] == "!" else ():
                    written.macros[f"{root} {name.rpartition('.')[2]}"].append((path, name))
            if is_unreadable(tree.plain, path):
                unreadable[layout.homes[layout.seats[path][0].package].folder] = True
        self.unreadable_packages = table("rust unreadable", unreadable)
        self.macros = table("rust macros", dict(written.macros))
        self.members = table("rust members", dict(written.members))
        self.aliases = table("rust aliases", dict(written.aliases))
        self.in_traits = table("rust in traits", written.in_traits)
        self.in_macros = table("rust in macros", written.in_macros)
        self.globbing = list(written.globbing)  # for a further table; reading it is not noted
        self.contents = tree.summary("rust contents", _contents, ".rs")
        self.quoted = tree.summary("rust quoted", _quoted, ".rs")


class _Written:
    def __init__(self) -> None:
        self.macros: _Places = defaultdict(list)  # by `root name!`
        # By `Owner member`, the owner as it is spelt. A trait's `impl` is the member "".
        self.members: _Places = defaultdict(list)
        self.aliases: dict[str, set[str]] = defaultdict(set)  # a name's other spellings
        self.in_traits: dict[str, bool] = {}  # the names of traits' members
        self.in_macros: dict[str, bool] = {}  # the words in code that may hide an `impl`
        self.globbing: dict[tuple[str, str], bool] = {}  # modules whose globs take a look-up

    def take(self, path: str, symbol: Symbol) -> None:
        name, values = symbol.name, symbol.values
        for value in values:
            if value[0] == "glob" and value[1:] != ("super",):
                self.globbing[path, prefix_of(symbol)] = True
            elif (
                value[0] in ("use", "alias")
                and "@" not in name
                and value[-1] != member_name(symbol)
            ):
                self.aliases[value[-1]].add(member_name(symbol))
        if symbol.kind == Kind.EFFECT or "impl" in symbol.traits:
            self.in_macros |= {part: True for ref in symbol.refs for part in ref.parts}
        elif "header" in symbol.traits:
            for owner in tagged(symbol, "self"):
                self.members[f"{owner[-1]} "].append((path, name))
        elif values and values[-1][0] in ("owner", "declared"):
            traits, member = tagged(symbol, "declared"), member_name(symbol)
            for owner in traits or tagged(symbol, "self"):
                self.members[f"{owner[-1]} {member}"].append((path, name))
            if traits:
                self.in_traits[member] = True


def _contents(facts: FileFacts) -> dict[str, list[str]]:
    """The symbols of each module or type, by its prefix; and by that with an `Only`."""
    contents = defaultdict(list)
    for name, symbol in facts.symbols.items():
        if symbol.kind != Kind.DOC and "header" not in symbol.traits:
            head, dot, _ = name.partition("@")[0].rpartition(".")
            contents[head + dot].append(name)
            if tagged(symbol, "glob"):
                contents[head + dot + Only.GLOBS].append(name)
            if may_generate(symbol):
                contents[head + dot + Only.GENERATORS].append(name)
            if "macro_use" in symbol.traits and "crate" in symbol.traits:
                contents[head + dot + Only.MACRO_CRATES].append(name)
    return dict(contents)


def _quoted(facts: FileFacts) -> dict[str, list[tuple[Path, Use]]]:
    """The names that a file may put in a procedural macro's output."""
    refs = (ref for symbol in facts.symbols.values() for ref in symbol.refs if ref.optional)
    return {"": list(dict.fromkeys((ref.parts, ref.use) for ref in refs))}
