"""What a Python test may have been served, instead of running it: the work of an earlier test.

There are four ways. A module is loaded once. A test leaves something changed in memory, which the
recorder sees. A decorator answers from a cache. And a function looks something up outside the
process, as in a database, and stores there what it has computed.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import takewhile

from gitgate.graph.snapshot import Snapshot
from gitgate.languages.facts import Kind, Ref, Symbol, Use
from gitgate.languages.interface import IMPORTED, node, split
from gitgate.languages.python.vocabulary import (
    CALLED,
    CLS,
    CONTAINER_METHODS,
    HARMLESS_COMMAND,
    MAPPING_METHODS,
    SELF,
    SUPER,
    UNKNOWN,
    WRAPS_UNSEEN,
)

LIBRARY = node("", "<a library>")  # between a caller and a callee, where the recorder cannot tell
CHILD = node("", "<a child process>")  # between the function that starts one, and what that uses
_IN_MEMORY = (CONTAINER_METHODS | MAPPING_METHODS) - {"add"}
_STORES_AND_ANSWERS = re.compile(r"(\w+_)?(create|insert|save|set|put|store)\w*").fullmatch
_BINDS_ANY_NAME = ("setattr", ".setattr", ".start", "globals", ".__dict__")
_STATEMENT = 4  # lines over which a call's arguments are taken to run on


def words_of(symbol: Symbol) -> set[str]:
    """The names that code spells, in strings too."""
    spelled = (word for text in symbol.strings for word in re.split(r"[.:]", text))
    return {*(part for ref in symbol.refs for part in ref.parts), *spelled}


def short_name(entry: str) -> str:
    return split(entry)[1].rpartition(".")[2]


def _called_as(entry: str) -> str:
    """A function's name, a method's after a dot, and a special method's class."""
    *owners, name = split(entry)[1].split(".")
    return name if not owners else owners[-1] if name.startswith("__") else f".{name}"


class Kept:
    """Of one process. `calls` are those that were seen: a caller's entry, and its callee's."""

    def __init__(
        self, tree: Snapshot, calls: list[tuple[str, str]], tests: Collection[str]
    ) -> None:
        self._tree, self._tests = tree, tests
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._callers: dict[str, set[str]] = defaultdict(set)
        for caller, callee in calls:
            if caller != LIBRARY or not self._is_in_tests(callee):  # That library is the runner.
                self._callees[caller].add(callee)
                self._callers[callee].add(caller)
        self._symbol, self._words = cache(self._symbol_of), cache(self._words_in)
        self._callable = cache(self._callable_from)

    def _symbol_of(self, entry: str) -> Symbol | None:
        path, name = split(entry)
        return self._tree.symbol(entry) if path in self._tree.files and name[:1] != "<" else None

    def _is_in_tests(self, entry: str) -> bool:
        return split(entry)[0] in self._tests

    def _words_in(self, entry: str) -> set[str]:
        return words_of(symbol) if (symbol := self._symbol(entry)) else set()

    def _callable_from(self, entry: str, lines: Collection[int] | None = None) -> set[str]:
        """The names of the functions that one may call, as `_called_as` gives them."""
        if not (symbol := self._symbol(entry)):
            return set()
        found = {re.split(r"[.:]", text)[-1] for text in symbol.strings if "." in text}
        for ref in (ref for ref in symbol.refs if lines is None or ref.line in lines):
            first, *rest = ref.parts
            found.update(f".{part}" for part in rest)
            if first not in (SELF, CLS, SUPER, UNKNOWN):
                found.update([first, *takewhile(str.isidentifier, rest)])
            if (bound := self._symbol(node(split(entry)[0], first))) and bound.kind == Kind.IMPORT:
                found.update(value[-1] for value in bound.values)
        return found

    def _under(self, roots: Iterable[str], ran: set[str], by_name: bool = True) -> set[str]:
        """What of one test's code may have run under these functions.

        Only a function's first call in a test shows its caller, so names stand in for later calls.
        """
        named: dict[str, list[str]] = defaultdict(list)
        for entry in filter(self._symbol, ran) if by_name else ():
            named[_called_as(entry)].append(entry)
        found = set(pending := list(roots))
        for caller in pending:  # This grows.
            called = {e for name in self._callable(caller) & named.keys() for e in named[name]}
            if not self._is_in_tests(caller):  # Its `.post` is not that of some test's helper.
                called = {e for e in called if not self._is_in_tests(e)}
            called |= {
                e for e in self._callees.get(caller, ()) if e in ran or e in (LIBRARY, CHILD)
            }
            pending += called - found
            found |= called
        return found

    def on_import(self, spans: Iterable[set[str]]) -> set[str]:
        """What ran while a test loaded a module, and so counts for every test."""
        loading = ((uses, [e for e in uses if e.endswith(IMPORTED)]) for uses in spans)
        return set().union(*(self._under(found, uses, False) for uses, found in loading if found))

    def spread(self, tests: list[tuple[set[str], list[str]]], startup: set[str]) -> set[str]:
        """Adds to each test's entries what it may have been served. Returns that state's names.

        Each test comes with what it left changed: a name, after `=` if it was bound anew.
        """
        functions = {e for e in set().union(*(uses for uses, _ in tests)) if self._symbol(e)}
        naming: dict[str, set[str]] = defaultdict(set)
        for entry in functions:
            for word in (*self._words(entry), short_name(entry)):
                naming[word].add(entry)
        memos = {entry: words for entry in functions if (words := self._remembered(entry))}
        cached = {entry for entry in functions if self._is_cached(entry)}
        beside: dict[str, set[str]] = defaultdict(set)  # what ran in the same tests as each keeper
        writers: dict[str, set[str]] = defaultdict(set)
        for uses, changes in tests:
            for change in changes:
                name = change.removeprefix("=")
                namers = naming.get(name, set()) & uses
                if found := {e for e in namers if name == change or self._binds(e, name)}:
                    writers[name] |= found
                    beside[name] |= uses
            for entry in (memos.keys() & uses) | (cached & uses):
                beside[entry] |= uses
        served: dict[str, set[str]] = defaultdict(set)  # by the function that a test must have run
        for name, found in writers.items():
            results = self._under(self._keepers(found, beside[name]), beside[name])
            for entry in naming[name]:
                served[entry] |= results
        for entry, words in memos.items():
            callees = self._callees.get(entry, set()) & beside[entry]
            roots = {e for e in beside[entry] if _called_as(e) in words}
            roots |= {e for e in callees if "__" in e or not self._symbol(e)}
            served[entry] |= self._under(roots - {LIBRARY}, beside[entry])
        for entry in cached:
            results, users = (
                self._under([entry], beside[entry]),
                naming[short_name(entry)] - {entry},
            )
            startup |= set() if users else results  # Only a library calls it.
            for user in users:
                served[user] |= results
        for uses, _ in tests:  # Earlier ones too, since another run may have another order.
            taken: set[str] = set()
            while more := (served.keys() & uses) - taken:
                uses.update(*map(served.__getitem__, more))
                taken |= more
        return set(writers)

    def _binds(self, entry: str, name: str) -> bool:
        """Or else a library bound the name, as Django does each test's `client`."""
        symbol = self._symbol(entry)
        return symbol is not None and (
            short_name(entry) == name
            or not self._callable(entry).isdisjoint(_BINDS_ANY_NAME)
            or any(ref.use == Use.WRITE and ref.parts[-1] == name for ref in symbol.refs)
        )

    def _keepers(self, functions: set[str], uses: set[str]) -> set[str]:
        """These, and whoever calls them for their effect, who may have computed what they keep."""
        found = set(pending := list(functions))
        for callee in pending:  # This grows.
            for caller in (self._callers.get(callee, set()) & uses) - found:
                refs = symbol.refs if (symbol := self._symbol(caller)) else ()
                name = short_name(callee)
                if any(
                    r.parts[-1] == name and (r.use == Use.COMMAND or _is_fed(r, name)) for r in refs
                ):
                    found.add(caller)
                    pending.append(caller)
        return found

    def _is_cached(self, entry: str) -> bool:
        symbol = self._symbol(entry)
        return symbol is not None and any(map(WRAPS_UNSEEN.search, symbol.traits))

    def _remembered(self, entry: str) -> set[str]:
        """The names that a function uses between looking something up and storing it there."""
        symbol = self._symbol(entry)
        is_test = short_name(entry).startswith("test")
        refs = sorted(symbol.refs, key=lambda ref: ref.line) if symbol and not is_test else []
        lookups: dict[tuple[str, ...], Ref] = {}
        stretches = []
        for ref in refs:
            if not (owner := _owner(ref)):
                continue
            first = lookups.get(owner)
            if "get_or_" in ref.parts[-1]:
                stretches.append(range(ref.line, ref.line + _STATEMENT))
            elif first and not _is_on_the_result(ref, first) and self._stores_outside(entry, ref):
                stretches.append(range(first.line, ref.line + _STATEMENT))
            elif ref.use in (Use.CALL, Use.READ):
                lookups.setdefault(owner, ref)
        return self._callable_from(entry, set().union(*stretches)) if stretches else set()

    def _stores_outside(self, entry: str, ref: Ref, depth: int = 2) -> bool:
        name = ref.parts[-1]
        if ref.use == Use.WRITE:
            return ref.parts[0] not in (SELF, CLS, UNKNOWN) and CALLED not in ref.parts
        if not (ref.use == Use.COMMAND or (ref.call and _STORES_AND_ANSWERS(name))):
            return False
        if own := [e for e in self._callees.get(entry, ()) if short_name(e) == name]:
            return depth > 0 and any(
                self._stores_outside(callee, inner, depth - 1)
                for callee, inner in self._calls_in(own)
            )
        is_plain = name in _IN_MEMORY or HARMLESS_COMMAND.fullmatch(f".{name}")
        return len(ref.parts) > 1 and not is_plain

    def _calls_in(self, entries: list[str]) -> Iterator[tuple[str, Ref]]:
        for entry in entries:
            refs = symbol.refs if (symbol := self._symbol(entry)) else ()
            yield from ((entry, ref) for ref in refs if ref.call and ref.parts[0] != SUPER)


def _is_on_the_result(store: Ref, lookup: Ref) -> bool:
    """Then it updates what was found, and fills in nothing that was missing."""
    return store.parts[: len(lookup.parts) + 1] == (*lookup.parts, CALLED)


def _is_fed(ref: Ref, name: str) -> bool:
    return ref.call is not None and bool(_STORES_AND_ANSWERS(name))


def _owner(ref: Ref) -> tuple[str, ...]:
    """The object that a name is looked up in; nothing for a function's own object."""
    length = 2 if ref.parts[0] in (SELF, CLS) else 1
    is_member = len(ref.parts) > length or ref.use == Use.READ
    return ref.parts[:length] if is_member and ref.parts[0] != SUPER else ()
