"""Which tests of the merged tree are settled by earlier runs, and which are owed."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import msgspec

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run, TestResult
from gitgate.claims.tables import Part, Table, Unit, file_of
from gitgate.evidence.cones import Overlap, is_closed
from gitgate.evidence.footprints.entries import (
    BYTES,
    SOURCE,
    TESTS,
    entry_of,
    mark,
    marked,
    paths_with,
)
from gitgate.evidence.footprints.touched import Command, Touched
from gitgate.graph.changes import Delta, compare
from gitgate.graph.selection import Selection
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import IMPORTED, ON_IMPORT, Node
from gitgate.languages.roles import is_prose

_HAS_A_USUAL_NAME = re.compile(
    r"(^|/)(tests?\.py|test_[^/]*\.py)$|_test\.py$|\.(test|spec)\.\w+$"
).search


@dataclass(frozen=True, eq=False)
class Source:
    """A trusted run whose tree is at hand."""

    claim: Claim
    run: Run
    table: Table
    tree: Snapshot
    is_own: bool  # It is this work's.
    vouches: bool  # Its passes count. Those of a command that stopped half-way may not.


@dataclass(frozen=True)
class Question:
    merged: Snapshot
    target: Snapshot
    workspace: Snapshot
    base: Snapshot
    caught_up: Snapshot  # the target as this work's last pass had it, or else its base
    observers: Selection  # of both the patch and the drift, by their cones
    command: Command
    always: Callable[[str], bool]
    is_series: bool = False  # The patch is several, as in a merge queue.


@dataclass(frozen=True)
class Settlement:
    carried: dict[str, Source] = field(default_factory=dict)  # by unit
    left_to_target: frozenset[str] = frozenset()  # those of them that only the target has touched
    owed: dict[str, str] = field(default_factory=dict)  # the other known units, and why
    roster: Source | None = None  # a pass that had just the tests of the merged tree
    start: str = ""  # why the command must start even so
    missed: frozenset[str] = frozenset()
    touched: dict[Source, Touched] = field(default_factory=dict)

    @property
    def holds(self) -> bool:
        return self.roster is not None and not (self.owed or self.start)

    @property
    def is_seen(self) -> bool:
        """Whether footprints alone settle it, so that it holds for any work."""
        roster = self.roster
        is_whole = roster and roster.table.has_all and not self.touched[roster].changes_collection
        return bool(is_whole) and not self.left_to_target

    @property
    def reason(self) -> str:
        if not self.owed:
            return self.start
        (cause, _), *rest = self.causes
        first, more = next(iter(self.owed)), len(self.owed) - 1
        others = f" and {len(rest)} more change{'s' * (len(rest) > 1)}" if rest else ""
        return (
            f"{first}{f' and {more:,} more' if more else ''} must run, because of {cause}{others}"
        )

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys([*filter(None, [self.roster]), *self.carried.values()]))

    @property
    def causes(self) -> list[tuple[str, int]]:
        """The changes that the most units are owed for."""
        return Counter(self.owed.values()).most_common()

    @property
    def skippable(self) -> list[str]:
        """A test that was skipped may run here, so the runner is left to decide again."""
        return [unit for unit, source in self.carried.items() if unit not in source.table.idle]

    @property
    def made(self) -> list[tuple[str, str, list[str]]]:
        """The output of builds that the carried units used: a path, its digest, and those units."""
        found = []
        for source in self.sources:
            for entry, path, version in marked(source.table.entries, "made"):
                users = source.table.users([entry])
                found.append((path, version, [u for u in users if self.carried.get(u) is source]))
        return [one for one in found if one[2]]

    def rebuilt(self, ran: Table) -> dict[str, str]:
        """The carried units that ran after all, each with a file that was built differently."""
        extra = ran.units.keys() & self.skippable
        return {
            unit: path
            for path, version, users in (self.made if extra else ())
            if mark("made", version, path) not in ran.entries
            for unit in extra.intersection(users)
        }

    def without(self, owed: dict[str, str]) -> "Settlement":
        carried = {unit: source for unit, source in self.carried.items() if unit not in owed}
        return replace(self, carried=carried, owed=owed | self.owed)

    def after(self, ran: Table) -> dict[str, str]:
        """The carried units that a run has shown not to be settled after all, and why."""
        found: dict[str, str] = {}
        for source in self.sources:
            if source.table.modules and source in self.touched:
                touched = self.touched[source]
                words = sorted(ran.left - source.table.left)
                users = source.table.users(touched.python.naming(words))
                owed = dict.fromkeys(users, f"{', '.join(words[:2])}, which a test leaves changed")
                owed |= _loaded_differently(source, touched, ran)
                found |= {
                    unit: why for unit, why in owed.items() if self.carried.get(unit) is source
                }
        return found

    def joined(self, ran: Table, units: Iterable[str]) -> Table:
        """A run's table, with these carried units in it too."""
        by_file: dict[str, dict[Source, set[str]]] = defaultdict(lambda: defaultdict(set))
        for unit in units:
            if unit in self.carried and unit not in ran.units:
                by_file[file_of(unit)][self.carried[unit]].add(unit)
        parts, startup, left = dict(ran.parts), dict(ran.startup), ran.left
        for file, taken in by_file.items():
            parts[file] = self._part(file, ran.parts.get(file), taken)
        for source in {source for taken in by_file.values() for source in taken}:
            left |= source.table.left
            for runner, shared in source.table.startup.items():
                startup[runner] = startup.get(runner, frozenset()) | shared
        table = replace(ran, parts=parts, startup=startup, left=left, missed=self.missed)
        return _with_sources_resolved(table)

    def _part(self, file: str, own: Part | None, taken: dict[Source, set[str]]) -> Part:
        wholes = [(source.table.parts[file], units) for source, units in taken.items()]
        if own is None and len(wholes) == 1:
            part, units = wholes[0]
            if len(units) == len(part.units) and self.left_to_target.isdisjoint(units):
                return part
        tests: dict[str, TestResult] = {}
        uses: dict[Unit, list[str]] = {}
        for part, units in wholes:
            tests |= {t: result for t, result in part.tests.items() if t in units or file in units}
            for unit, entries in part.footprints().items():
                if unit.name in units:
                    is_outdated = unit.name in self.left_to_target
                    uses[msgspec.structs.replace(unit, is_outdated=is_outdated)] = entries
        if own:
            tests, uses = tests | own.tests, uses | own.footprints()
        return Part.of(tests, uses)


def _with_sources_resolved(table: Table) -> Table:
    """What a JavaScript runner read counts by its bytes, unless it was read to be run by a test."""
    if mark("language", "javascript") not in table.entries:
        return table
    read = paths_with(table.entries, SOURCE)
    run = paths_with(table.entries, IMPORTED)
    claimed = {p for part in table.parts.values() for p in paths_with(part.uses, BYTES)} | run

    def resolved(shared: frozenset[str]) -> frozenset[str]:
        data = paths_with(shared, SOURCE) - claimed
        own = {entry_of(path, BYTES) for path in table.units}  # It looks for settings in each.
        return frozenset(
            {*shared, *(entry_of(p, BYTES) for p in data)}
            - own
            - {entry_of(p, SOURCE) for p in read}
        )

    return replace(table, startup={runner: resolved(s) for runner, s in table.startup.items()})


def _loaded_differently(source: Source, touched: Touched, now: Table) -> dict[str, str]:
    """All of a run's Python tests, if a module with effects has begun or ceased to be loaded."""
    python = touched.python
    loaded = {p for shared in now.startup.values() for p in paths_with(shared, IMPORTED)}
    came = sorted(path for path in loaded - python.loaded if path.endswith(".py"))
    went = sorted(source.table.modules - now.modules - loaded) if now.modules else []
    for path in (*came, *went):
        if touched.has_effects(path):
            units = source.table.users([mark("language", "python")])
            return dict.fromkeys(units, f"importing {path}, which all tests share")
    return {}


def settle(question: Question, sources: list[Source]) -> Settlement:
    """`sources` are newest first, and the newest to have a unit's footprint decides."""
    return _Settler(question, sources).settle()


class _Settler:
    def __init__(self, question: Question, sources: list[Source]) -> None:
        self._question, self._sources, self._merged = question, sources, question.merged
        self._touched = {
            s: Touched(s.tree, self._merged, s.table, question.command) for s in sources
        }
        self._carried: dict[str, Source] = {}
        self._owed: dict[str, str] = {}
        self._own = own = next((s for s in sources if s.is_own and s.run.passed), None)
        self._patch = compare(question.target, self._merged)
        self._overlap = Overlap(question.base, self._patch, own.tree) if own else None
        self._closed_overlap = cache(self._find_closed_overlap)

    def settle(self) -> Settlement:
        passes = [source for source in self._sources if source.run.passed]
        roster = next((s for s in passes if not self._touched[s].changes_collection), None)
        barred = self._barred()
        stale, failures = self._by_footprints(roster, barred)
        # The run that knows the merged tree's tests best.
        closest = roster or min(self._sources, key=lambda source: len(self._touched[source].units))
        known = set(filter(self._is_there, (*closest.table.units, *failures)))
        left_to_target = self._targets_business(known.difference(self._carried, barred, failures))
        if roster is None and self._is_drift_apart():
            roster = self._own
        nearest = min(self._sources, key=lambda source: len(self._touched[source].paths))
        reasons = barred | stale[closest] | stale[nearest] | failures
        owed = {u: reasons.get(u, "has no pass") for u in sorted(known) if u not in self._carried}
        start = self._why_start(roster, closest)
        if start and not owed:
            owed = self._loaders(passes)
        settlement = Settlement(
            self._carried, left_to_target, {}, roster, start, self._missed, self._touched
        )
        return settlement.without(owed)

    def _by_footprints(
        self, roster: Source | None, barred: Collection[str]
    ) -> tuple[dict[Source, dict[str, str]], dict[str, str]]:
        """Carries what it can. Returns why each source's others are stale, and the failures."""
        causes, failures = {}, dict[str, str]()
        for source in self._sources:
            touched, table = self._touched[source], source.table
            stale = causes[source] = dict(touched.units)
            if roster and roster is not source and table.modules:
                stale |= _loaded_differently(source, touched, roster.table)
            for name, unit in table.units.items():
                if unit.is_outdated:
                    stale.setdefault(name, "what the target changed earlier")
                if name in stale or name in self._carried or name in failures or name in barred:
                    continue
                if name in table.failed:
                    failures[name] = "an earlier failure"
                elif source.vouches:
                    self._carried[name] = source
        return causes, failures

    def _is_there(self, unit: str) -> bool:
        path, *names = unit.split("::")
        if (
            any(path in source.tree.files for source in self._sources)
            and path not in self._merged.files
        ):
            return False
        name = ".".join(names)
        had = any(
            path in self._touched[s].paths and s.tree.symbol(Node(path, name))
            for s in self._sources
        )
        return not (names and had) or bool(self._merged.symbol(Node(path, name)))

    @cached_property
    def _missed(self) -> frozenset[str]:
        """Those that an audit caught, and that have not been edited since."""
        found: set[str] = set()
        for source in (source for source in self._sources if source.table.missed):
            edited = self._edited_tests(compare(source.tree, self._merged))
            found |= source.table.missed - source.table.users(edited).keys()
        return frozenset(found)

    def _barred(self) -> dict[str, str]:
        """The units that no footprint can settle."""
        question = self._question
        units = {unit for source in self._sources for unit in source.table.units}
        barred = {u: "the verifier's `always`" for u in units if question.always(u)}
        barred |= dict.fromkeys(self._missed, "a failure that its footprint did not foresee")
        if question.caught_up is question.target and not question.is_series:
            return barred
        ours = self._edited_tests(self._patch)
        theirs = self._edited_tests(compare(question.caught_up, question.target))
        theirs |= ours if question.is_series else set()
        for unit in {u for source in self._sources for u in source.table.users(ours | theirs)}:
            if ours and theirs:
                barred.setdefault(
                    unit, "tests that both sides changed, which have not run together"
                )
            elif question.observers.holds(unit) and self._observers_since().holds(unit):
                barred.setdefault(unit, "a changed test whose cone holds both changes")
        return barred

    def _edited_tests(self, delta: Delta) -> set[str]:
        """The entries of the tests that a change adds or edits."""
        files, found = set(filter(self._is_test_file, delta.paths)), set()
        for change in delta.changes.values():
            symbol = change.new or change.old
            if symbol and not change.is_passive and change.path in files:
                if not change.path.endswith(".py"):
                    found.add(entry_of(change.path, TESTS))
                elif symbol.kind in (Kind.FUNCTION, Kind.LOAD):
                    found.add(str(change.node.bare()))
        return found

    def _is_test_file(self, path: str) -> bool:
        """By its name, by having run as one, or by pytest's settings."""
        if _HAS_A_USUAL_NAME(path) or any(path in source.table.units for source in self._sources):
            return True
        return path.endswith(".py") and Node(path, ON_IMPORT) in self._merged.index().tests([path])

    def _observers_since(self) -> Selection:
        """Drift that this work's pass has met is no cause for another run."""
        return self._overlap.observers() if self._overlap else self._question.observers

    def _find_closed_overlap(self) -> Overlap | None:
        """Of the patch and all since this work's pass, if the graph can know what that reaches."""
        if not self._own or self._question.command.has_other_steps:
            return None
        paths = (p for p in self._touched[self._own].paths if p not in self._patch.paths)
        return self._overlap if is_closed(self._merged, paths) else None

    def _targets_business(self, units: set[str]) -> frozenset[str]:
        """Carries those of this work's pass that only the target has touched since."""
        own, question = self._own, self._question
        if not own or not (units := units & own.table.units.keys() - own.table.failed):
            return frozenset()
        if not (overlap := self._closed_overlap()):
            return frozenset()
        files = {file for file in map(file_of, units) if file in self._merged.files}
        closed = {file for file in files if is_closed(self._merged, [file, *self._conftests(file)])}
        if not (units := {unit for unit in units if file_of(unit) in closed}):
            return frozenset()
        by_patch = Touched(question.target, self._merged, own.table, question.command, has_run=True)
        found = overlap.beyond_the_patch(units - by_patch.units.keys())
        self._carried |= dict.fromkeys(found, own)
        return frozenset(found)

    def _conftests(self, file: str) -> list[str]:
        parts = file.split("/")[:-1]
        return [posixpath.join(*parts[:depth], "conftest.py") for depth in range(len(parts) + 1)]

    def _is_drift_apart(self) -> bool:
        """Whether the tests and modules that the target has added can only be its own business."""
        if not self._own or not set(self._touched[self._own].paths).isdisjoint(self._patch.paths):
            return False
        question = self._question
        drift = compare(question.caught_up, question.target)
        if self._edited_tests(drift) and self._edited_tests(self._patch):
            return False
        overlap = self._closed_overlap()
        return overlap is not None and overlap.observers() == Selection()

    def _why_start(self, roster: Source | None, closest: Source) -> str:
        changed = self._touched[roster or closest].paths
        if roster is None:
            return f"{listed(changed)}, and the runner must load and collect the tests"
        if next((s for s in self._sources if s.is_own), roster).run.passed is False:
            return "its last run did not pass"
        is_built = any(marked(roster.table.entries, "made"))
        if self._question.command.has_other_steps or is_built or not roster.table.has_all:
            read = [path for path in changed if path in self._patch.paths or not is_prose(path)]
            if read:
                return f"{listed(read)}, and a step of its command may read any file"
        unloaded = self._unloaded([source for source in self._sources if source.run.passed])
        return f"no run has loaded {unloaded[0]} as it is now" if unloaded else ""

    def _unloaded(self, passes: list[Source]) -> list[str]:
        """The patch's modules that may not even compile."""

        def is_known(path: str, source: Source) -> bool:
            versions = (self._merged.files.get(path), self._question.workspace.files.get(path))
            return source.tree.files.get(path) in versions

        loaded = (
            path
            for path in self._patch.paths
            if any(entry_of(path, IMPORTED) in source.table.entries for source in self._sources)
        )
        return [path for path in loaded if not any(is_known(path, source) for source in passes)]

    def _loaders(self, passes: list[Source]) -> dict[str, str]:
        """One unit for each such module that starting the runner would not load."""
        owed: dict[str, str] = {}
        for path in self._unloaded(passes):
            source = next(s for s in self._sources if entry_of(path, IMPORTED) in s.table.entries)
            if path not in source.table.modules:
                users = source.table.users([entry_of(path, IMPORTED)]).keys() - source.table.idle
                if path.endswith(".py"):  # Any test may have been the one to import it.
                    own = (
                        entry for entry in source.table.entries if Node.parse(entry).path == path
                    )
                    users = (
                        source.table.users(e for e in own if "<" not in e).keys() & users or users
                    )
                quickest = sorted(users, key=lambda unit: source.table.units[unit].seconds)[:1]
                owed |= dict.fromkeys(quickest, path)
        return owed


def listed(paths: list[str]) -> str:
    more = f" and {len(paths) - 2} more" if paths[2:] else ""
    return f"{', '.join(paths[:2])}{more} changed" if paths else ""
