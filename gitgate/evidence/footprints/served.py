"""What a Python test may have been served, instead of running it: the work of an earlier test.

There are four ways. A module is loaded once. A test leaves something changed in memory, which the
recorder sees or the code shows. A decorator answers from a cache. And a function looks something up
outside the process, as in a database, and stores there what it has computed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

from gitgate.cache.snapshot import Snapshot
from gitgate.closure import closure
from gitgate.evidence.footprints.entries import entry_of
from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import IMPORTED, Node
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

LIBRARY = entry_of(
    "", "<a library>"
)  # between a caller and a callee, where the recorder cannot tell
CHILD = entry_of(
    "", "<a child process>"
)  # between the function that starts one, and what that uses
_IN_MEMORY = (CONTAINER_METHODS | MAPPING_METHODS) - {"add"}
_STORES_AND_ANSWERS = re.compile(r"(\w+_)?(create|insert|save|set|put|store)\w*").fullmatch
_GETS_OR_STORES = re.compile(r"get_or_(?!(raise|fail|404|none|default)$)").search
_BINDS_ANY_NAME = ("setattr", ".setattr", ".start", "globals", ".__dict__")
_STATEMENT = 4  # lines over which a call's arguments are taken to run on


def words_of(symbol: Symbol) -> set[str]:
    """The names that code spells, in strings too."""
    spelled = (word for text in symbol.strings for word in re.split(r"[.:]", text))
    return {*(part for ref in symbol.refs for part in ref.parts), *spelled}


def short_name(entry: str) -> str:
    return Node.parse(entry).name.rpartition(".")[2]


def _called_as(entry: str) -> str:
    """A function's name, a method's after a dot, and a special method's class."""
    *owners, name = Node.parse(entry).name.split(".")
    return name if not owners else owners[-1] if name.startswith("__") else f".{name}"


class Used(NamedTuple):
    """What a test used. Where the recorder cannot tell the two apart, all of it is `around`."""

    around: set[str]  # in its set-up and tear-down
    body: set[str]

    def among(self, entries: set[str]) -> set[str]:
        return (entries & self.around) | (entries & self.body)

    def beside(self, functions: Iterable[str]) -> set[str]:
        """All that these may have called. What only fixtures ran has not called the body."""
        return self.around if self.body.isdisjoint(functions) else self.around | self.body


class _Store(NamedTuple):
    readers: set[str]  # A test that runs one of these functions...
    results: set[str]  # ...may be served what these have computed.


def _serve(stores: list[_Store], tests: list[set[str]]) -> None:
    """Earlier tests are served too, since another run may have another order."""

    def read_by(uses: set[str]) -> frozenset[int]:
        return frozenset(n for n, store in enumerate(stores) if not store.readers.isdisjoint(uses))

    behind = [read_by(store.results) for store in stores]

    @cache
    def results(first: frozenset[int]) -> set[str]:
        found = closure(first, behind.__getitem__)
        return set().union(*(stores[number].results for number in found))

    for uses in tests:
        uses |= results(read_by(uses))


class Kept:
    """Of one process. `calls` are those that were seen: a caller's entry, and its callee's.

    `opaque` names the objects that the recorder cannot see into.
    """

    def __init__(
        self, tree: Snapshot, calls: list[tuple[str, str]], tests: Collection[str], opaque: set[str]
    ) -> None:
        self._tree, self._tests, self._opaque = tree, tests, opaque
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._callers: dict[str, set[str]] = defaultdict(set)
        for caller, callee in calls:
            if caller != LIBRARY or not self._is_in_tests(callee):  # That library is the runner.
                self._callees[caller].add(callee)
                self._callers[callee].add(caller)
        self._symbol, self._words = cache(self._symbol_of), cache(self._words_in)
        self._callable = cache(self._callable_from)
        self._named: dict[str, set[str]] = defaultdict(set)  # the functions that tests ran

    def _symbol_of(self, entry: str) -> Symbol | None:
        place = Node.parse(entry)
        return None if place.name.startswith("<") else self._tree.symbol(place)

    def _is_in_tests(self, entry: str) -> bool:
        return Node.parse(entry).path in self._tests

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
            if (
                bound := self._symbol(entry_of(Node.parse(entry).path, first))
            ) and bound.kind == Kind.IMPORT:
                found.update(value[-1] for value in bound.values)
        return found

    def _may_call(self, caller: str) -> set[str]:
        """Only a function's first call in a test shows its caller, so names stand in for others."""
        called = {e for name in self._callable(caller) for e in self._named.get(name, ())}
        if not self._is_in_tests(caller):  # Its `.post` is not that of some test's helper.
            called = {e for e in called if not self._is_in_tests(e)}
        return called | self._seen_to_call(caller)

    def _seen_to_call(self, caller: str) -> set[str]:
        return self._callees.get(caller, set())

    def _under(
        self, roots: Iterable[str], ran: set[str], callees: Callable[[str], set[str]]
    ) -> set[str]:
        """What of some tests' code may have run under these functions."""
        among = ran | {LIBRARY, CHILD}
        return set(closure(roots, lambda caller: callees(caller) & among))

    def on_import(self, spans: Iterable[set[str]]) -> set[str]:
        """What ran while a test loaded a module, and so counts for every test."""

        def callees(caller: str) -> set[str]:  # Meanwhile, every recorder sees past libraries.
            return self._seen_to_call(caller) - {LIBRARY}

        loading = ((uses, [e for e in uses if e.endswith(IMPORTED)]) for uses in spans)
        return set().union(*(self._under(found, uses, callees) for uses, found in loading if found))

    def spread(
        self,
        tests: list[set[str]],
        left: list[tuple[Used, list[str]]],
        spans: list[Used],
        startup: set[str],
    ) -> set[str]:
        """Adds to each test's entries what it may have been served. Returns that state's names.

        `left` has each test with what it left changed: a name, after `=` if it was bound anew.
        `spans` are what ran in one go: a test without its shared set-up, or one such set-up.
        """
        functions = {e for e in set().union(*tests) if self._symbol(e)}
        naming: dict[str, set[str]] = defaultdict(set)
        for entry in functions:
            self._named[_called_as(entry)].add(entry)
            for word in (*self._words(entry), short_name(entry)):
                naming[word].add(entry)
        memos = {entry: words for entry in functions if (words := self._remembered(entry))}
        cached = {entry for entry in functions if self._is_cached(entry)}
        beside: dict[str, set[str]] = defaultdict(set)  # what ran in the same tests as each keeper
        writers: dict[str, set[str]] = defaultdict(set)
        altering = {entry: names for entry in functions if (names := self._altered_by(entry))}
        for used, changes in left:
            for entry in used.among(set(altering)):
                for name in altering[entry]:
                    writers[name].add(entry)
                    beside[name] |= used.beside([entry])
            for change in changes:
                name = change.removeprefix("=")
                namers = used.among(naming.get(name, set()))
                if found := {e for e in namers if name == change or self._binds(e, name)}:
                    writers[name] |= found
                    beside[name] |= used.beside(found)
        keepers = cached.union(memos)
        for used in spans:
            for entry in used.among(keepers):
                beside[entry] |= used.beside([entry])
        stores: list[_Store] = []
        under = partial(self._under, callees=cache(self._may_call))
        for name, found in writers.items():
            results = under(self._keepers(found, beside[name]), beside[name])
            stores.append(_Store(naming[name], results))
        for entry, words in memos.items():
            callees = self._callees.get(entry, set()) & beside[entry]
            roots = {e for word in words for e in self._named.get(word, ())} & beside[entry]
            roots |= {e for e in callees if "__" in e or not self._symbol(e)}
            stores.append(_Store({entry}, under(roots - {LIBRARY}, beside[entry])))
        for entry in cached:
            results = under([entry], beside[entry])
            if users := naming[short_name(entry)] - {entry}:
                stores.append(_Store(users, results))
            else:  # Only a library calls it.
                startup |= results
        _serve(stores, tests)
        return set(writers)

    def _altered_by(self, entry: str) -> set[str]:
        """The opaque objects that a function assigns into, or calls a method of for its effect."""
        refs = symbol.refs if (symbol := self._symbol(entry)) else ()
        alterations = (ref for ref in refs if ref.use in (Use.WRITE, Use.COMMAND))
        return self._opaque.intersection(part for ref in alterations for part in ref.parts[:-1])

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
            if _GETS_OR_STORES(ref.parts[-1]):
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
