"""Where one verifier stands for the merged tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gitgate.claims.evaluate import Status
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.wording import listed

if TYPE_CHECKING:
    from gitgate.drift.findings import Finding
    from gitgate.evidence.settle import Settlement


@dataclass(frozen=True)
class Evidence:
    claim: Claim
    run: Run
    status: Status
    owed_tests: tuple[str, ...] | None = None  # None unless only some are owed
    owed_command: str | None = None  # runs just those, where no recorder can leave the others out
    settlement: Settlement | None = None  # where there are footprints
    failing_on_target: tuple[str, ...] = ()  # They fail on the target alone too.
    # What `ack` takes, where nothing else failed. It rests on a run, so no verdict counts it.
    waiver: Finding | None = None
    is_audit_due: bool = False  # So many runs build on each other that the next is to be whole.
    contradicted_by: tuple[
        str, ...
    ] = ()  # the runs that disagree with this one on identical inputs
    flaky_tests: tuple[str, ...] = ()

    @property
    def shown_waiver(self) -> Finding | None:
        """One of an earlier tree can still be acknowledged, but may no longer be needed."""
        return self.waiver if self.failing_on_target else None

    @property
    def awaits_the_target(self) -> bool:
        """The target's failures were acknowledged, but the runner cannot leave them out."""
        is_stuck = not self.run.passed and not set(self.run.waived).isdisjoint(self.run.failures)
        return is_stuck and self.shown_waiver is not None


def fail_on_target(tests: tuple[str, ...]) -> str:
    return f"{listed(tests, 1)} {'fail' if tests[1:] else 'fails'} on the target alone too"
