"""What a claim of kind `run` says."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from gitgate.claims.evaluate import Status
from gitgate.claims.record import Claim, ObjectId, Time
from gitgate.claims.statements import AttachmentId

AD_HOC = "command"  # the name of what `verify -- COMMAND` runs
ANYTHING = "*"  # used by a test whose child process could not be followed


class Run(Struct, frozen=True, omit_defaults=True):
    verifier: str
    command: str
    passed: bool
    exit_code: int
    seconds: float
    tree: ObjectId  # the merged tree that it ran on
    workspace: ObjectId
    head: ObjectId
    target: ObjectId
    origin: ObjectId  # the target when the whole command last ran
    origin_at: Time  # and when that was
    origin_seconds: float = 0  # and how long it took
    replaces: str | None = None  # the pass that drift had made stale
    selected: int | None = None  # how many tests it ran, if it did not run them all
    failures: tuple[str, ...] = ()  # the first tests that failed, if only on a first try
    results: AttachmentId | None = None  # the attachment that holds them
    shortfall: str = ""  # why it is no pass although nothing failed, such as a newly skipped test


class TestResult(Struct, array_like=True):
    passed: bool
    used: tuple[int, ...] | None = None  # indexes into `Results.used`; None if not traced
    ran: bool = False  # False also in runs that did not tell a skip from a pass
    skipped: tuple[str, ...] = ()  # its parametrised cases that did not run; "" for itself


class Results(Struct):
    """What is known of each test at a run's tree, whether that run or an earlier one showed it."""

    tests: dict[str, TestResult] = {}
    used: list[str] = []  # symbols as `path::name`, files and folders as paths, or ANYTHING
    on_import: list[str] | None = None  # the symbols that ran during an import, if that is known
    is_complete: bool = True  # the run reached its end, so no test is missing

    @property
    def has_failures(self) -> bool:
        return not all(result.passed for result in self.tests.values())

    def uses(self, test: str) -> set[str] | None:
        used = self.tests[test].used if test in self.tests else None
        return None if used is None else {self.used[index] for index in used}


def results_from(
    outcomes: Mapping[str, TestResult], uses: Mapping[str, Collection[str] | None]
) -> Results:
    table = sorted(set().union(*filter(None, uses.values())))
    index = {name: number for number, name in enumerate(table)}
    numbered = {
        test: tuple(sorted(map(index.__getitem__, used)))
        for test, used in uses.items()
        if used is not None
    }
    replace = msgspec.structs.replace
    return Results({t: replace(one, used=numbered.get(t)) for t, one in outcomes.items()}, table)


def pack(results: Results) -> bytes:
    return zlib.compress(msgspec.json.encode(results))


def unpack(data: bytes | None) -> Results | None:
    try:
        return msgspec.json.decode(zlib.decompress(data or b""), type=Results)
    except (zlib.error, msgspec.DecodeError):
        return None


@dataclass(frozen=True)
class Evidence:
    """Where one verifier stands for the merged tree."""

    claim: Claim
    run: Run
    status: Status
    owed_tests: tuple[str, ...] | None = None  # None where the whole command is owed
    owed_command: str | None = None  # runs just those, where the command itself cannot be told
    carried: Results | None = None  # the results that hold for the merged tree
    flaky: tuple[str, ...] = ()  # the runs that disagree with this one on identical inputs
    flaky_tests: tuple[str, ...] = ()
