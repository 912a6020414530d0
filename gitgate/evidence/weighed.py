"""Where one verifier stands for the merged tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gitgate.claims.evaluate import Status
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run

if TYPE_CHECKING:
    from gitgate.evidence.settle import Settlement


@dataclass(frozen=True)
class Evidence:
    claim: Claim
    run: Run
    status: Status
    owed_tests: tuple[str, ...] | None = None  # None where the whole command is owed
    owed_command: str | None = None  # runs just those, where no recorder can leave the others out
    settlement: Settlement | None = None  # where there are footprints
    failing_on_target: tuple[str, ...] = ()  # They fail on the target alone too.
    flaky: tuple[str, ...] = ()  # the runs that disagree with this one on identical inputs
    flaky_tests: tuple[str, ...] = ()
