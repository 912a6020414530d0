"""What is known of each test at one tree, and how that is stored.

A table has a part for each test file. Parts are stored by their content, so a run adds only those
of the files in which it ran something. A *unit* is what can be left out of a run: a test in Python,
and a test file in JavaScript.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
from msgspec import Struct

from gitgate.claims.runs import Results, TestResult, attachment_id
from gitgate.claims.statements import AttachmentId

Fetch = Callable[[Iterable[str]], Mapping[str, bytes]]  # attachments by id; only those that exist


class Unit(Struct, frozen=True, array_like=True):
    name: str
    runner: str  # whose start-up it shares
    seconds: float
    is_outdated: bool = False  # The target has changed what it used, so it serves no other work.


class Part(Struct, frozen=True):
    tests: dict[str, TestResult]
    units: list[Unit]
    uses: dict[str, str]  # each entry, and a hexadecimal mask of the units that used it

    @classmethod
    def of(cls, tests: dict[str, TestResult], uses: Mapping[Unit, Iterable[str]]) -> "Part":
        units = sorted(uses, key=lambda unit: unit.name)
        masks: dict[str, int] = defaultdict(int)
        for place, unit in enumerate(units):
            bit = 1 << place
            for entry in uses[unit]:
                masks[entry] |= bit
        return cls(tests, units, {entry: f"{mask:x}" for entry, mask in masks.items()})

    def among(self, mask: str) -> list[Unit]:
        bits = f"{int(mask, 16):b}"[::-1]
        return [unit for unit, bit in zip(self.units, bits, strict=False) if bit == "1"]

    def footprints(self) -> dict[Unit, list[str]]:
        by_mask: dict[str, list[str]] = defaultdict(list)
        for entry, mask in self.uses.items():
            by_mask[mask].append(entry)
        found: dict[Unit, list[str]] = {unit: [] for unit in self.units}
        for mask, entries in by_mask.items():
            for unit in self.among(mask):
                found[unit] += entries
        return found


def file_of(test: str) -> str:
    return test.partition("::")[0]


@dataclass
class Table:
    parts: dict[str, Part] = field(default_factory=dict)
    startup: dict[str, frozenset[str]] = field(
        default_factory=dict
    )  # what counts for all, by runner
    modules: frozenset[str] = frozenset()  # the Python files that load before any test
    left: frozenset[str] = frozenset()  # the names of what tests leave changed in memory
    missed: frozenset[str] = frozenset()  # units that once failed where they would have carried
    is_complete: bool = True  # The run reached its end.
    has_all: bool = False  # Each step of the command that runs tests was recorded.

    @cached_property
    def results(self) -> Results:
        tests = {name: one for part in self.parts.values() for name, one in part.tests.items()}
        return Results(tests, self.is_complete)

    @cached_property
    def units(self) -> dict[str, Unit]:
        return {unit.name: unit for part in self.parts.values() for unit in part.units}

    @cached_property
    def entries(self) -> set[str]:
        return set().union(*self.startup.values(), *(part.uses for part in self.parts.values()))

    def unit_of(self, test: str) -> str | None:
        return next((name for name in (test, test.partition("::")[0]) if name in self.units), None)

    @cached_property
    def failed(self) -> set[str]:
        failures = (test for test, result in self.results.tests.items() if not result.passed)
        return set(filter(None, map(self.unit_of, failures)))

    @cached_property
    def idle(self) -> set[str]:
        """The units of which nothing ran."""
        ran = (test for test, result in self.results.tests.items() if result.ran)
        return self.units.keys() - set(map(self.unit_of, ran))

    def users(self, entries: Iterable[str]) -> dict[str, str]:
        """The units whose footprints hold any of these entries, each with the first of them."""
        found: dict[str, str] = {}
        for entry in (entry for entry in entries if entry in self.entries):
            runners = {runner for runner, shared in self.startup.items() if entry in shared}
            units = (
                [unit for unit in self.units.values() if unit.runner in runners] if runners else []
            )
            for part in self.parts.values():
                units += part.among(part.uses[entry]) if entry in part.uses else ()
            for unit in units:
                found.setdefault(unit.name, entry)
            if len(found) == len(self.units):
                break
        return found


class _Index(Struct, frozen=True):
    parts: list[AttachmentId]
    startup: dict[str, AttachmentId]
    modules: AttachmentId
    left: list[str]
    missed: list[str]
    is_complete: bool
    has_all: bool

    @property
    def names(self) -> list[str]:
        return [*self.parts, *self.startup.values(), self.modules]


def pack(table: Table) -> list[bytes]:
    """The table's attachments; the first names the others."""
    pieces: list[bytes] = []

    def kept(value: object) -> str:
        pieces.append(msgspec.json.encode(value, order="sorted"))
        return attachment_id(pieces[-1])

    index = _Index(
        parts=[kept(table.parts[file]) for file in sorted(table.parts)],
        startup={runner: kept(shared) for runner, shared in table.startup.items()},
        modules=kept(table.modules),
        left=sorted(table.left),
        missed=sorted(table.missed),
        is_complete=table.is_complete,
        has_all=table.has_all,
    )
    return [msgspec.json.encode(index), *pieces]


def pieces_of(index: bytes) -> list[str]:
    """The attachments that a table's first one names; none for any other attachment."""
    try:
        return msgspec.json.decode(index, type=_Index).names
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []


class Tables:
    """Reads stored tables, which mostly share their parts."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._tables: dict[str, Table | None] = {}
        self._parts: dict[str, Part] = {}
        self._sets: dict[str, frozenset[str]] = {}

    def __getitem__(self, name: str | None) -> Table | None:
        """None for one that is gone, in whole or in part, or is malformed."""
        if name and name not in self._tables:
            try:
                self._tables[name] = self._read(self._fetch([name])[name])
            except (KeyError, ValueError, RecursionError, zlib.error):
                self._tables[name] = None
        return self._tables[name] if name else None

    def _read(self, data: bytes) -> Table:
        if not data.startswith(b"{"):  # Format 1 held outcomes, and traces that settle nothing.
            results = msgspec.json.decode(zlib.decompress(data), type=Results)
            return Table({"": Part(results.tests, [], {})}, is_complete=results.is_complete)
        index = msgspec.json.decode(data, type=_Index)
        new = self._fetch(set(index.names) - self._parts.keys() - self._sets.keys())
        for name in new.keys() & index.parts:
            self._parts[name] = part = msgspec.json.decode(new[name], type=Part)
            int("".join(set(part.uses.values())) or "0", 16)
        for name in new.keys() - index.parts:
            self._sets[name] = msgspec.json.decode(new[name], type=frozenset[str])
        parts = map(self._parts.__getitem__, index.parts)
        return Table(
            {file_of(next(iter(part.tests), "")): part for part in parts},
            {runner: self._sets[name] for runner, name in index.startup.items()},
            self._sets[index.modules],
            frozenset(index.left),
            frozenset(index.missed),
            index.is_complete,
            index.has_all,
        )
