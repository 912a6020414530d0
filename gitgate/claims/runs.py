"""What a claim of kind `run` says."""

import zlib
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from gitgate.claims.evaluate import Status
from gitgate.claims.record import Claim


class Run(Struct, frozen=True, omit_defaults=True):
    verifier: str
    command: str
    passed: bool
    exit_code: int
    seconds: float
    tree: str  # the merged tree that it ran on
    workspace: str
    head: str
    target: str
    origin: str  # the target when the whole command last ran
    origin_at: float  # and when that was
    selected: int | None = None  # how many tests it ran, if it did not run them all
    results: str | None = None  # the attachment that holds them


class TestResult(Struct, array_like=True):
    __test__ = False

    passed: bool
    is_traced: bool = False
    used: tuple[int, ...] = ()  # indexes into `Results.used`


class Results(Struct):
    """What is known of each test at a run's tree, whether that run or an earlier one showed it."""

    tests: dict[str, TestResult] = {}
    used: list[str] = []  # functions as `path::name`, files as paths
    is_complete: bool = True  # the run reached its end, so no test is missing


def pack(results: Results) -> bytes:
    return zlib.compress(msgspec.json.encode(results))


def unpack(data: bytes | None) -> Results | None:
    try:
        return msgspec.json.decode(zlib.decompress(data or b""), type=Results)
    except (zlib.error, msgspec.DecodeError):
        return None


def run_of(claim: Claim) -> Run | None:
    try:
        return msgspec.convert(claim.statement, Run)
    except msgspec.ValidationError:
        return None


@dataclass(frozen=True)
class Evidence:
    """Where one verifier stands for the merged tree."""

    claim: Claim
    run: Run
    status: Status
    owed_tests: tuple[str, ...] | None = None  # None where the whole command is owed
    carried: Results | None = None  # the results that hold for the merged tree
    flaky: tuple[str, ...] = ()  # the runs that disagree with this one on identical inputs
