"""The ledger's record of landings, by which a run that was cut short is recognised."""

from dataclasses import asdict, dataclass

import msgspec

from gitgate.git.repo import Repo
from gitgate.workflows import ledger
from gitgate.workflows.check import Report

_KIND = "landing"


@dataclass(frozen=True)
class Attempt:
    commit: str  # what is pushed
    onto: str  # the judged commit of the target
    method: str


def record(report: Report, outcome: str, attempt: Attempt | None) -> None:
    situation, work = report.situation, report.situation.candidate.work
    ledger.record(
        situation.repo,
        _KIND,
        # Under the commit that the branch will be at when the next run looks.
        attempt.commit if attempt and outcome == "landed" else work.head,
        statement={"outcome": outcome, "head": work.head, **(asdict(attempt) if attempt else {})},
        scope={"branch": situation.candidate.subject, "target": situation.target.ref},
        depends={"tree": situation.merge.tree},
        trees=[],
        derived_from=tuple(evidence.claim.id for evidence in report.evidence.values()),
    )


def is_recorded(repo: Repo, landed: Attempt) -> bool:
    claims = ledger.claims_about(repo, _KIND, landed.commit)
    return any(claim.statement.get("outcome") == "landed" for claim in claims)


def arrived(repo: Repo, head: str, target: str) -> Attempt | None:
    """The attempt to land `head` that is in the target's history, whatever became of its run."""
    attempts = [
        msgspec.convert(claim.statement, Attempt)
        for claim in ledger.claims_about(repo, _KIND, head)
        if all(isinstance(claim.statement.get(key), str) for key in Attempt.__annotations__)
    ]
    if not attempts:
        return None
    held = set(repo.git("rev-list", f"{head}..{target}").split())
    held |= {head} if repo.is_ancestor(head, target) else set()
    return next((attempt for attempt in attempts if attempt.commit in held), None)
