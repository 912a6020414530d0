"""What a JavaScript test file uses of a module, and which entries a change to one touches.

Each test file loads its modules anew, so any change but to a body touches all who load the module.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.manifests import read_json
from gitgate.claims.record import storable
from gitgate.evidence.footprints.entries import BYTES, TYPES, entry_of, mark, paths_with
from gitgate.languages.core.facts import Kind, Symbol, Use
from gitgate.languages.core.interface import IMPORTED
from gitgate.languages.javascript.vocabulary import COMMONJS, EXPORT, TYPE, marked
from gitgate.languages.registry import COMPONENTS, language_of
from gitgate.runner.packages.installs import (
    copied_folders,
    node_manager,
    node_root,
    steers_an_install,
)
from gitgate.trees import is_under

_RELATIVE = re.compile(rb"""["'`](\.\.?/[^"'`\n$*{]*)([$*{])?""").findall
_FINDS_MODULES = re.compile(rb"import\.meta\.glob|require\.context").search


def is_javascript(path: str) -> bool:
    """A component is compiled beyond recognition, so it counts by its bytes."""
    language = language_of(path)
    return language is not None and language.name == "javascript" and not path.endswith(COMPONENTS)


def _is_plain_function(symbol: Symbol) -> bool:
    return symbol.kind == Kind.FUNCTION and not {"runs", "held", "pure"}.intersection(symbol.traits)


def used_of(tree: Snapshot, path: str, idle: Collection[str]) -> tuple[str, ...]:
    """`idle` are the names under which V8 has seen no function run."""
    facts = tree.facts(path) if path in tree.files and is_javascript(path) else None
    if facts is None or facts.unreadable:
        return (entry_of(storable(path), BYTES),)
    functions = (name for name, symbol in facts.symbols.items() if _is_plain_function(symbol))
    ran = (name for name in functions if name.rpartition(".")[2] not in idle)
    return tuple(entry_of(storable(path), storable(name)) for name in (IMPORTED, *ran))


def _stem(path: str) -> str:
    """What an import may call a file."""
    stem = posixpath.splitext(path.replace("/__mocks__/", "/"))[0]
    return re.sub(r"(/index|\.(web|native|ios|android|browser|node))$", "", stem)


class JavaScriptChanges:
    """`entries` are all those of a table that was made on `old`."""

    def __init__(self, old: Snapshot, new: Snapshot, entries: set[str]) -> None:
        self._old, self._new, self._entries = old, new, entries

    @cached_property
    def _loaded(self) -> dict[str, str]:
        """Each module, and the entry of all who load it."""
        kinds = (BYTES, IMPORTED)
        return {
            p: entry_of(p, k)
            for k in kinds
            for p in paths_with(self._entries, k)
            if is_javascript(p)
        }

    def of(self, path: str) -> Iterator[tuple[str, str]]:
        """Each entry that a changed file touches, and the cause."""
        if (path in self._old.files) != (path in self._new.files):
            yield from ((entry, path) for entry in self._resolving(path))
        if self._is_read_unseen(path):
            yield mark("language", "javascript"), path
        if not is_javascript(path):
            return
        versions = [tree.facts(path) for tree in (self._old, self._new) if path in tree.files]
        if len(versions) < 2 or any(facts is None or facts.unreadable for facts in versions):
            yield from ((entry, path) for entry in (entry_of(path, IMPORTED), TYPES))
            return
        old, new = self._old.symbols(path), self._new.symbols(path)
        if _order(old, new) != _order(new, old) or _imported(old) != _imported(new):
            yield entry_of(path, IMPORTED), path
        # A module's types can matter to others only through what it exports or declares.
        is_sealed = any(s.kind == Kind.IMPORT for s in new.values()) and not any(
            name.endswith(EXPORT) or name.startswith(("* from", COMMONJS, "<statement declare"))
            for name in (*old, *new)
        )
        types = entry_of(path, IMPORTED) if is_sealed and TYPES in self._entries else TYPES
        for name in {**new, **old}:
            before, after = old.get(name), new.get(name)
            if before and after and before.digest == after.digest:
                continue
            symbols = [symbol for symbol in (before, after) if symbol]
            if before and after and all(map(_is_plain_function, symbols)):
                yield entry_of(path, name), entry_of(path, name)
                if before.signature != after.signature:  # Its `length` can be read without a call.
                    yield entry_of(path, IMPORTED), entry_of(path, name)
                is_alone = before.definitions == after.definitions == 1  # with no overloads
                if is_alone and marked(before, "typed") and before.traits == after.traits:
                    continue
            elif TYPE not in name and not all("erased" in symbol.traits for symbol in symbols):
                yield entry_of(path, IMPORTED), path
            yield types, path

    def _is_read_unseen(self, path: str) -> bool:
        """By an installer, into `node_modules`; or by a native compiler, for a tsconfig."""
        if steers_an_install(path):
            return True
        texts = (tree.read(path) for tree in (self._old, self._new) if path in tree.files)
        if path.endswith(".json") and any(b'"compilerOptions"' in text for text in texts):
            return True
        return any(is_under(path, folder) for folder in self._copied)

    @cached_property
    def _copied(self) -> list[str]:
        files, read = self._new.files, self._new.read
        manifests = [path for path in files if posixpath.basename(path) == "package.json"]
        folders = ((path, posixpath.dirname(path)) for path in manifests)
        return [
            copied
            for path, folder in folders
            for copied in copied_folders(read_json(read, path), folder)
            if node_manager(node_root(folder, files) or "", files) != "npm"  # npm links them.
        ]

    def _resolving(self, path: str) -> Iterator[str]:
        """The modules that a file which came or went may stand in for, or that may look for it."""
        stem = _stem(path)
        if posixpath.basename(posixpath.dirname(path)) == "__mocks__":
            yield mark("language", "javascript")
        yield from (entry for module, entry in self._loaded.items() if _stem(module) == stem)
        for module, (targets, finds_modules) in self._imports.items():
            is_named = any(
                path.startswith(t) if is_open else _stem(t) == stem or t == stem
                for t, is_open in targets
            )
            if is_named or finds_modules:
                yield self._loaded[module]

    @cached_property
    def _imports(self) -> dict[str, tuple[list[tuple[str, bool]], bool]]:
        texts = self._old.read_all(self._loaded).items()
        return {
            path: (list(_named(path, text)), bool(_FINDS_MODULES(text))) for path, text in texts
        }


def _named(path: str, text: bytes) -> Iterator[tuple[str, bool]]:
    """The relative paths in a module's strings, and whether each goes on in a computed part."""
    for name, rest in _RELATIVE(text):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name.decode("latin-1")))
        yield ("" if target == "." else target), bool(rest)


def _imported(symbols: dict[str, Symbol]) -> set[str]:
    """The modules that values are taken from. TypeScript drops any other import."""
    refs = (ref for symbol in symbols.values() for ref in symbol.refs if ref.use != Use.NAMED)
    used = (symbols[ref.parts[0]] for ref in refs if ref.parts[0] in symbols)
    return {symbol.values[0][0] for symbol in used if "imported" in symbol.traits}


def _order(symbols: dict[str, Symbol], others: dict[str, Symbol]) -> list[str]:
    return [name for name, s in symbols.items() if name in others and not _is_plain_function(s)]
