"""What a claim of kind `run` says."""

import hashlib

from msgspec import Struct

from gitgate.claims.record import ObjectId, Time
from gitgate.claims.statements import AttachmentId

AD_HOC = "command"  # the name of what `verify -- COMMAND` runs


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
    saved: float = 0  # the seconds that the tests which it left out had taken
    missed: tuple[str, ...] = ()  # They failed in a whole run, and would have been carried.
    failing_on_target: tuple[str, ...] = ()  # those of its failures that the target has too
    tried_on_target: str = ""  # a digest of the trial that showed that
    waived: tuple[str, ...] = ()  # Such tests were acknowledged, and it was to leave them out.


class TestResult(Struct, array_like=True):
    passed: bool
    trace: tuple[int, ...] | None = None  # Format 1 has this place, and nothing reads it.
    ran: bool = False  # False also in runs that did not tell a skip from a pass
    skipped: tuple[str, ...] = ()  # its parametrised cases that did not run; "" for itself


class Results(Struct):
    tests: dict[str, TestResult] = {}
    is_complete: bool = True  # the run reached its end, so no test is missing

    @property
    def has_failures(self) -> bool:
        return not all(result.passed for result in self.tests.values())


def attachment_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
