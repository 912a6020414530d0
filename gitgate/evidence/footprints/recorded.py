"""Turns the recorders' logs into footprints."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.record import storable
from gitgate.claims.runs import Results
from gitgate.claims.tables import Part, Table, Unit, file_of
from gitgate.evidence.footprints import javascript
from gitgate.evidence.footprints.entries import (
    BELOW,
    BY_A_LIBRARY,
    BYTES,
    DOCSTRINGS,
    HELD,
    LISTING,
    SOURCE,
    TESTS,
    TYPES,
    entry_of,
    mark,
    paths_with,
)
from gitgate.evidence.footprints.served import CHILD, LIBRARY, Kept, Used
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import EXISTS, IMPORTED
from gitgate.runner.logs import Entry, Log, Span

_HOLD_CODE = (Kind.FUNCTION, Kind.VARIABLE, Kind.EFFECT)
_OF_A_PATH = {"read": BYTES, "kept": BYTES, "sought": EXISTS, "source": SOURCE, "held": HELD}


def table_of(results: Results, logs: list[Log], tree: Snapshot, test_steps: int) -> Table:
    """What one run showed. `test_steps` is how many runners its command is known to start."""
    recorded = _Recorded(tree, logs)
    runners = [log for log in logs if log.is_runner]
    for log in runners:
        recorded.add_runner(log)
    tests: dict[str, Results] = defaultdict(Results)
    for name, result in results.tests.items():
        tests[file_of(name)].tests[name] = result
    units: dict[str, dict[Unit, set[str]]] = defaultdict(dict)
    for name, uses in recorded.uses.items():
        own = tests[file_of(name)].tests if file_of(name) in tests else {}
        if name in own or (own and name == file_of(name)):
            seconds = round(recorded.seconds[name], 3)
            units[file_of(name)][Unit(name, recorded.runners[name], seconds)] = uses
    table = Table(
        {file: Part.of(own.tests, units[file]) for file, own in tests.items()},
        {runner: frozenset(shared) for runner, shared in recorded.startup.items()},
        frozenset(recorded.modules),
        frozenset(recorded.left),
        is_complete=results.is_complete,
    )
    is_unsure = any(span.may_have_more for log in runners for span in log.spans)
    is_each_seen = all(map(table.unit_of, results.tests)) and _roots(runners) >= test_steps
    table.has_all = is_each_seen and not is_unsure
    return table


def _roots(runners: list[Log]) -> int:
    return sum(not (log.parent and log.parent.is_runner) for log in runners)


class _Recorded:
    def __init__(self, tree: Snapshot, logs: list[Log]) -> None:
        self._tree = tree
        self.uses: dict[str, set[str]] = defaultdict(set)
        self.seconds: dict[str, float] = defaultdict(float)
        self.runners: dict[str, str] = {}
        self.startup: dict[str, set[str]] = defaultdict(set)
        self.modules: set[str] = set()
        self.left: set[str] = set()
        self._meaning = cache(self._entries_of)
        self._of_children: dict[str, set[str]] = {}
        used = (entry for log in logs for entry in log.entries)
        tree.prepare({e.path for e in used if _needs_facts(e) and e.path in tree.files})

    def add_runner(self, log: Log) -> None:
        first = log
        while first.parent and first.parent.is_runner:  # A worker shares its runner's start-up.
            first = first.parent
        runner = storable(f"{first.head.language} {first.head.folder}")
        startup = self.startup[runner]
        startup.add(mark("language", log.head.language))
        startup |= self._of_launchers(first)
        entries = log.entries
        meanings = [self._meaning(entry, log.head.language) for entry in entries]
        used = {id(span): set().union(*map(meanings.__getitem__, span.uses)) for span in log.spans}
        bodies = {id(s): set().union(*map(meanings.__getitem__, s.body)) for s in log.spans}
        self._add_children(log, used, startup)
        for entry, meaning in zip(entries, meanings, strict=True):
            # Whoever comes later finds a module loaded, and may be served a library's cache.
            is_loaded = log.head.language == "python" and entry.kind in ("module", "name")
            if is_loaded or entry.detail == "shared" or entry.kind == "kept":
                startup.update(meaning)
        shared = {
            entry.path for entry in entries if entry.detail == "shared" or entry.kind == "kept"
        }
        for entry, meaning in zip(entries, meanings, strict=True):
            is_loaded = entry.path.endswith(".py") or entry.path in shared
            startup.update(meaning if entry.kind == "made" and is_loaded else ())
        for span in log.spans:
            if not (span.test or span.scope):
                startup |= used[id(span)]
                self.modules |= {
                    p for p in paths_with(used[id(span)], IMPORTED) if p.endswith(".py")
                }
        around = self._with_set_up(log, used, bodies)
        tests = [(span, uses | bodies[id(span)]) for span, uses in around]
        if log.head.language == "python" and tests:
            pairs = (pair for span in log.spans for pair in span.calls)
            calls = [(a, b) for x, y in pairs for a in meanings[x] for b in meanings[y]]
            of_children = (self._of_child(child) for child in log.children if not child.is_runner)
            calls += ((CHILD, entry) for entry in set().union(*of_children))
            opaque = {name for span in log.spans for name in span.opaque}
            kept = Kept(self._tree, calls, {file_of(span.test) for span, _ in tests}, opaque)
            spans = (span for span in log.spans if span.test or span.scope)
            startup |= kept.on_import(used[id(span)] | bodies[id(span)] for span in spans)
            left = _left_by_each(log)
            with_left = [(Used(uses, bodies[id(span)]), left[id(span)]) for span, uses in around]
            served = [uses for _, uses in tests]
            self.left |= kept.spread(served, with_left, _unbroken(log, used, bodies), startup)
        for span, uses in tests:
            name = storable(span.test)
            uses = _with_data(uses) if log.head.language == "javascript" else uses
            self.uses[name] |= (uses - startup - {LIBRARY, CHILD}) | set(_definitions(name))
            self.seconds[name] += span.seconds
            if self.runners.setdefault(name, runner) != runner:  # Two runners ran it.
                self.uses[name] |= startup
        startup -= {LIBRARY, CHILD}

    def _with_set_up(
        self, log: Log, used: dict[int, set[str]], bodies: dict[int, set[str]]
    ) -> list[tuple[Span, set[str]]]:
        """Each test's span, with what its set-up, shared too, and the writers of its files used."""
        scopes: dict[str, set[str]] = defaultdict(set)
        for span in log.spans:
            scopes[span.scope] |= used[id(span)] if span.scope else set()
        numbered: dict[int, set[str]] = {}
        for span in log.spans:
            uses = used[id(span)]
            uses.update(*(numbered[number] for number in span.after if number in numbered))
            numbered[span.number] = uses | bodies[id(span)] if span.body else uses
        return [
            (span, used[id(span)].union(*(scopes[name] for name in span.scopes if name in scopes)))
            for span in log.spans
            if span.test
        ]

    def _add_children(self, log: Log, used: dict[int, set[str]], startup: set[str]) -> None:
        for child in (child for child in log.children if not child.is_runner):
            spans, uses = child.lifetime(), self._of_child(child)
            if not spans or not (spans[0].test or spans[0].scope):
                startup |= uses
            for span in spans:
                used[id(span)] |= uses if span.test or span.scope else set()

    def _of_child(self, log: Log) -> set[str]:
        if log.name not in self._of_children:
            own = (self._meaning(entry, log.head.language) for entry in log.entries)
            self._of_children[log.name] = set().union(*own, *map(self._of_child, log.children))
        return self._of_children[log.name] - {LIBRARY, CHILD}

    def _of_launchers(self, log: Log) -> set[str]:
        """The repository's scripts that led to a runner, and may have chosen its options."""
        found: set[str] = set()
        while log.parent:
            log = log.parent
            found.update(entry_of(e.path, BYTES) for e in log.entries if e.kind == "module")
        return found

    def _entries_of(self, entry: Entry, language: str) -> tuple[str, ...]:
        kind, path, detail = entry.kind, storable(entry.path), storable(entry.detail)
        if kind == "code":
            return tuple(self._python_code(entry))
        if kind == "module" and language == "javascript":
            return javascript.used_of(self._tree, entry.path, detail.split())
        if kind == "module":
            return entry_of(path, IMPORTED), *([entry_of(path, BY_A_LIBRARY)] if detail else [])
        if kind == "listed":
            return (entry_of(path, BELOW if detail == "deep" else LISTING),)
        if kind in _OF_A_PATH:
            return (entry_of(path, _OF_A_PATH[kind]),)
        if kind == "template":
            return (mark(kind, path),)
        fixed = {"docstrings": DOCSTRINGS, "types": TYPES, "library": LIBRARY, "child": CHILD}
        return (fixed.get(kind) or mark(kind, detail, path),)

    def _python_code(self, entry: Entry) -> Iterator[str]:
        path, outer = storable(entry.path), entry.detail.partition(".<locals>")[0]
        facts = self._tree.facts(entry.path) if _needs_facts(entry) else None
        if outer == "<module>" and path.endswith(".py"):
            yield entry_of(path, IMPORTED)
        elif facts is None or facts.unreadable:  # such as a compiled template
            yield entry_of(path, BYTES)
        elif (named := facts.symbols.get(outer)) and named.kind != Kind.VARIABLE:
            yield entry_of(path, outer if named.kind == Kind.FUNCTION else IMPORTED)
        else:  # A lambda has no name, and before 3.11 a method does not know its class.
            around = (s for s in facts.symbols.values() if s.line <= entry.line <= s.end)
            names = [symbol.name for symbol in around if symbol.kind in _HOLD_CODE]
            names += (name for name in facts.symbols if not names and name.endswith(f".{outer}"))
            yield from (entry_of(path, name) for name in names or [IMPORTED])


def _needs_facts(entry: Entry) -> bool:
    is_python = entry.path.endswith(".py")
    if entry.kind == "code":
        return is_python and entry.detail != "<module>"
    return entry.kind == "module" and not is_python


def _unbroken(log: Log, used: dict[int, set[str]], bodies: dict[int, set[str]]) -> list[Used]:
    """What each test and each shared set-up ran by itself, though another broke its span up."""
    found: dict[tuple[str, str], Used] = defaultdict(lambda: Used(set(), set()))
    for span in (span for span in log.spans if span.test or span.scope):
        found[span.test, span.scope].around.update(used[id(span)])
        found[span.test, span.scope].body.update(bodies[id(span)])
    return list(found.values())


def _left_by_each(log: Log) -> dict[int, list[str]]:
    """What each span may have left changed in memory: all that the next look found."""
    found, left = {}, list[str]()
    for span in reversed(log.spans):
        found[id(span)] = left = left if span.left is None else span.left
    return found


def _with_data(uses: set[str]) -> set[str]:
    """What was read for a test file, and then not run, counts by its bytes."""
    read = paths_with(uses, SOURCE)
    data = (entry_of(path, BYTES) for path in read if entry_of(path, IMPORTED) not in uses)
    return uses.union(data) - {entry_of(path, SOURCE) for path in read} if read else uses


def _definitions(test: str) -> Iterator[str]:
    """What defines a test, beside the code that it runs."""
    path, *names = test.split("::")
    yield entry_of(path, TESTS)
    yield from (entry_of(path, ".".join(names[:depth])) for depth in range(1, len(names) + 1))
    yield from (mark("test", name) for name in names[-1:])
