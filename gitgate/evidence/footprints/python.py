"""Which entries a change to a Python module touches.

A changed body touches the tests that ran it. Any other change binds a name to something else. That
touches the functions that read the name, and changes in turn whatever is made from it on import.
Where that has an effect, or a library may read the name, it touches all who have the module loaded.
"""

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property

from gitgate.cache.snapshot import Snapshot
from gitgate.evidence.footprints.effects import Effects
from gitgate.evidence.footprints.entries import (
    BY_A_LIBRARY,
    DOCSTRINGS,
    HELD,
    TESTS,
    entry_of,
    mark,
    paths_with,
)
from gitgate.evidence.footprints.served import words_of
from gitgate.graph.changes import moved
from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import IMPORTED
from gitgate.languages.python.modules import stem_of
from gitgate.languages.python.vocabulary import DOC, FUTURE, ITEM, LOAD, MAIN, SHAPE, WRAPS_UNSEEN

_READS_DOCSTRINGS = ("__doc__", "getdoc")
_READS_OWN_MODULE = {"globals", "vars", "locals", "eval", "exec"}
_TAKES_A_MODULE = (("sys", "modules", ITEM), ("sys", "modules", "get"), ("__import__",))
_READ_BY_NAME = ("__all__", "__version__")


class PythonChanges:
    """`entries` are all those of a table that was made on `old`."""

    def __init__(self, old: Snapshot, new: Snapshot, entries: set[str]) -> None:
        self._old, self._new, self._entries = old, new, entries
        self.loaded = {path for path in paths_with(entries, IMPORTED) if path.endswith(".py")}
        self._test_files = paths_with(entries, TESTS)
        self._spelling, self._aliases = cache(self._files_spelling), cache(self._names_of_module)
        self.effects = Effects(self._definitions)
        self._done: set[tuple[str, str]] = set()
        self.changes_loading = False  # Only loading the modules can show that they still load.

    def of(self, path: str) -> Iterator[tuple[str, str]]:
        """Each entry that a changed file touches, and the cause."""
        versions = [tree.facts(path) for tree in (self._old, self._new) if path in tree.files]
        if any(facts is None or facts.unreadable for facts in versions):
            yield entry_of(path, IMPORTED), path
            return
        old, new = (
            tree.symbols(path) if path in tree.files else {} for tree in (self._old, self._new)
        )
        if _imports(old, new) != _imports(new, old):
            yield entry_of(path, IMPORTED), f"the order of imports in {path}"
        reordered = moved(old, new)
        for name in {**new, **old}:
            before, after = old.get(name), new.get(name)
            if before and after and _meaning(before) == _meaning(after) and name not in reordered:
                continue
            is_body = before and after and before.kind == after.kind == Kind.FUNCTION
            if before and after and is_body and before.header == after.header:
                touched = self._read_by(path, after)
            else:
                self.changes_loading = True
                touched = self._redefined(path, name)
            cause = name.partition("@")[0]
            cause = (
                entry_of(path, cause) if cause and "<" not in cause else f"a statement in {path}"
            )
            yield from ((entry, cause) for entry in touched)

    def naming(self, words: Iterable[str]) -> Iterator[str]:
        """The entries of the code that spells any of these names."""
        for word in words:
            for path in self._spelling(word):
                for symbol in self._symbols(path):
                    if symbol.kind == Kind.FUNCTION and word in words_of(symbol):
                        yield entry_of(path, symbol.name)

    def naming_file(self, file: str) -> Iterator[str]:
        """What may read a data file through native code, which no recorder sees."""
        name = posixpath.basename(file)
        suffix = posixpath.splitext(name)[1]
        for path in self._spelling(suffix or name):
            for symbol in self._symbols(path):
                texts = (text for text in symbol.strings if text.endswith(suffix or name))
                if any(fnmatchcase(f"/{file}", f"*/{text.lstrip('./')}") for text in texts):
                    yield from self._read_by(path, symbol)

    def _read_by(self, path: str, reader: Symbol) -> Iterator[str]:
        """What is touched when a symbol's body, or something that it reads, changes."""
        if reader.name == MAIN:
            yield from [entry_of(path, IMPORTED)] if self._is_a_librarys(path) else []
        elif reader.kind != Kind.FUNCTION:
            yield from self._redefined(path, reader.name)
        else:
            yield entry_of(path, reader.name)
            is_compiled = entry_of(path, reader.name) not in self._entries
            if is_compiled and any(map(WRAPS_UNSEEN.search, reader.traits)):
                yield from self._redefined(path, reader.name)

    def _redefined(self, path: str, name: str) -> Iterator[str]:
        pending = [(path, name)]
        for path, name in pending:  # This grows.
            if (path, name) not in self._done:
                self._done.add((path, name))
                for found in self._consequences(path, name):
                    if isinstance(found, str):
                        yield found
                    else:
                        pending.append(found)

    def _consequences(self, path: str, name: str) -> Iterator[str | tuple[str, str]]:
        """Entries that are touched, and further names that are redefined."""
        trees = (tree for tree in (self._old, self._new) if path in tree.files)
        versions = [(tree, found) for tree in trees if (found := tree.symbols(path).get(name))]
        kinds, (owner, _, short) = {symbol.kind for _, symbol in versions}, name.rpartition(".")
        yield entry_of(path, name)
        if any(self.effects.of(tree, path, symbol) for tree, symbol in versions) or name == FUTURE:
            yield entry_of(path, IMPORTED)
        elif name.endswith(DOC):
            yield from (DOCSTRINGS, *self.naming(_READS_DOCSTRINGS))
            yield from [(path, name.removesuffix(DOC))] if name != DOC else []
        elif name.endswith(LOAD):
            yield path, name.removesuffix(LOAD)
        elif name == MAIN:
            yield from [entry_of(path, IMPORTED)] if self._is_a_librarys(path) else []
        elif name.endswith(SHAPE) or kinds in ({Kind.ATTRIBUTE}, {Kind.EFFECT}):
            pass  # The code that makes it has changed too.
        elif name.startswith("*") or any(self._loads_a_new_library(s) for _, s in versions):
            yield entry_of(path, IMPORTED)
        elif (
            kinds == {Kind.FUNCTION}
            and short.startswith("test")
            and (owner or path in self._test_files)
        ):
            yield from [mark("test", short)] if len(versions) == 1 and owner else []
        elif owner:
            is_same_method = kinds == {Kind.FUNCTION} and len(versions) == 2
            yield from self.naming([short]) if is_same_method else [(path, owner)]
        else:
            yield from self._of_global(path, name, kinds)

    def _of_global(self, path: str, name: str, kinds: set[Kind]) -> Iterator[str | tuple[str, str]]:
        readers = list(self._readers(path, name))
        yield entry_of(path, HELD)
        if Kind.TYPE in kinds:
            # A library may make its objects, with no code naming it.
            members = (one for one in self._symbols(path) if one.name.startswith(f"{name}."))
            yield from (entry_of(path, one.name) for one in members if one.kind == Kind.FUNCTION)
            yield from self.naming(["__subclasses__"])
            yield from [entry_of(path, IMPORTED)] if self._finds_subclasses_on_import else []
        is_named = any(is_by_name for _, _, is_by_name in readers)
        if path in self._test_files:
            yield from [entry_of(path, TESTS)] if kinds != {Kind.TYPE} else []
        elif name.startswith("__") and name not in _READ_BY_NAME:
            yield entry_of(path, IMPORTED)
        elif self._is_a_librarys(path):
            is_value = not kinds <= {Kind.FUNCTION, Kind.TYPE, Kind.IMPORT} or name.isupper()
            yield from [entry_of(path, IMPORTED)] if is_value or not kinds or not is_named else []
        for file, reader, _ in readers:
            if reader.name.startswith("*"):
                yield (file, name) if name != "__all__" else entry_of(file, IMPORTED)
            elif reader.kind == Kind.FUNCTION and not any(map(WRAPS_UNSEEN.search, reader.traits)):
                yield from self._read_by(file, reader)
            else:
                yield file, reader.name

    def _readers(self, path: str, name: str) -> Iterator[tuple[str, Symbol, bool]]:
        """The symbols that may read a module's name, and whether each spells it."""
        for symbol in self._symbols(path):
            firsts = {ref.parts[0] for ref in symbol.refs if ref.use != Use.IMPORT}
            reflects = _READS_OWN_MODULE & (firsts | {r.parts[-1] for r in symbol.refs if r.words})
            if symbol.name != name and (name in firsts or reflects or _takes_a_module(symbol)):
                yield path, symbol, name in firsts
        yield from ((file, symbol, False) for file, symbol in self._take_any_module)
        aliases = self._aliases(path)
        dotted = stem_of(path).replace("/", ".")
        for file in self._files_near(path, aliases):
            for symbol in self._symbols(file):
                ways = {_way(ref, aliases, name) for ref in symbol.refs}
                if symbol.name.startswith("*") and _last(symbol.values[0][0]) in aliases:
                    ways.add("whole")
                for text in (text.replace(":", ".") for text in symbol.strings):
                    start, _, last = text.rpartition(".")
                    ways.add("named" if last == name and _last(start) in aliases else "")
                    ways.add("whole" if start and f".{dotted}".endswith(f".{text}") else "")
                if ways & {"named", "whole"}:
                    yield file, symbol, "named" in ways

    def _files_near(self, path: str, aliases: frozenset[str]) -> set[str]:
        """The loaded files that may name a module. `from . import x` spells no package."""
        inside = (p for p in self.loaded if "" in aliases and p.startswith(f"{stem_of(path)}/"))
        return set(inside).union(*(self._spelling(alias) for alias in aliases if alias))

    def _names_of_module(self, path: str) -> frozenset[str]:
        """All the names under which a module is imported, anywhere."""
        names = [posixpath.basename(stem_of(path))]
        for name in names:  # This grows.
            renames = re.compile(rb"\b%b\s+as\s+(\w+)" % re.escape(name.encode(errors="replace")))
            texts = (self._texts[file] for file in self._spelling(name))
            names += {new.decode() for text in texts for new in renames.findall(text)} - set(names)
        return frozenset(names + [""] * path.endswith("__init__.py"))

    def _definitions(self, dotted: str) -> Iterator[tuple[Snapshot, str, Symbol]]:
        """What a name may mean in the repository: a module's own names, and inner classes."""
        top, name = dotted.partition(".")[0], _last(dotted)
        if top in ("", name) or top in self._own_modules:
            for path in self._spelling(name):
                tree = self._new if path in self._new.files else self._old
                for one in tree.symbols(path).values():
                    is_reachable = one.kind == Kind.TYPE or "." not in one.name
                    if is_reachable and one.kind != Kind.IMPORT and _last(one.name) == name:
                        yield tree, path, one

    def _loads_a_new_library(self, symbol: Symbol) -> bool:
        loads = (ref.parts[0][1:] for ref in symbol.refs if ref.use == Use.IMPORT)
        tops = {name.partition(".")[0] for name in loads if symbol.kind == Kind.IMPORT} - {""}
        foreign = tops - sys.stdlib_module_names - self._own_modules
        return any(mark("name", top) not in self._entries for top in foreign)

    def _is_a_librarys(self, path: str) -> bool:
        return entry_of(path, BY_A_LIBRARY) in self._entries

    @cached_property
    def _take_any_module(self) -> list[tuple[str, Symbol]]:
        """The code that gets a module by a computed name, in a way that no recorder sees."""
        files = {*self._spelling("sys.modules"), *self._spelling("__import__")}
        symbols = ((file, symbol) for file in sorted(files) for symbol in self._symbols(file))
        return [(f, s) for f, s in symbols if _takes_a_module(s) and "__name__" not in words_of(s)]

    @cached_property
    def _finds_subclasses_on_import(self) -> bool:
        symbols = (s for path in self._spelling("__subclasses__") for s in self._symbols(path))
        return any(s.kind != Kind.FUNCTION and "__subclasses__" in words_of(s) for s in symbols)

    @cached_property
    def _own_modules(self) -> set[str]:
        paths = (path for path in self._new.sources if path.endswith(".py"))
        stems = {stem_of(path) for path in paths}
        return {
            part
            for stem in stems
            for depth, part in enumerate(stem.split("/"))
            if "/".join([*stem.split("/")[:depth], "__init__.py"]) not in self._new.files
        }

    def _symbols(self, path: str) -> list[Symbol]:
        tree = self._new if path in self._new.files else self._old
        return list(tree.symbols(path).values())

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        changed = (path for path in self._new.differing(self._old) if path.endswith(".py"))
        return self._new.read_all({*self.loaded, *changed})

    def _files_spelling(self, word: str) -> list[str]:
        spelled = word.encode(errors="replace")
        found = [path for path, text in self._texts.items() if spelled in text]
        self._new.prepare(found)
        return found


def _takes_a_module(symbol: Symbol) -> bool:
    is_computed = not any(ref.words and "*" not in ref.words[0] for ref in symbol.refs if ref.call)
    taken = (ref.parts[:3] for ref in symbol.refs if ref.use not in (Use.WRITE, Use.COMMAND))
    return is_computed and any(parts in _TAKES_A_MODULE for parts in taken)


def _meaning(symbol: Symbol) -> tuple[str, str]:
    return symbol.digest, symbol.header


def _imports(symbols: dict[str, Symbol], others: dict[str, Symbol]) -> list[str]:
    """The modules that both versions load, in this one's order."""
    common = (s for s in symbols.values() if s.kind == Kind.IMPORT and s.name in others)
    loads = (ref.parts[0] for symbol in common for ref in symbol.refs if ref.use == Use.IMPORT)
    return [
        m for m in dict.fromkeys(loads) if m[1:].partition(".")[0] not in sys.stdlib_module_names
    ]


def _last(dotted: str) -> str:
    return dotted.rpartition(".")[2].removeprefix(":")


def _way(ref: Ref, module: frozenset[str], name: str) -> str:
    """How a reference reaches a module's name: "named", by the "whole" module, or not at all."""
    parts = [_last(part) for part in ref.parts]
    for place, part in enumerate(parts):
        if part in module and (part or ref.parts[place].startswith(":.")):
            if parts[place + 1 : place + 2] == [name]:
                return "named"
            is_held = place == len(parts) - 1 and ref.use in (Use.READ, Use.PASSED, Use.LOOKUP)
            if (is_held and ref.parts[0].lstrip(":.")[:1].isalpha()) or "__dict__" in parts:
                return "whole"
    return ""
