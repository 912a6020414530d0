"""The ledger's record of landings, by which a run that was cut short is recognised."""

from dataclasses import asdict, dataclass

import msgspec

from gitgate.commands.report import Report
from gitgate.git.repo import Repo, branch_name
from gitgate.ledger.store import Ledger

_KIND = "landing"


@dataclass(frozen=True)
class Attempt:
    commit: str  # what is pushed
    onto: str  # the judged commit of the target
    method: str


def record(report: Report, outcome: str, attempt: Attempt | None) -> None:
    situation, work = report.situation, report.situation.candidate.work
    store = Ledger(situation.repo, shared=False)
    claim = store.draft(
        _KIND,
        {"outcome": outcome, "head": work.head, **(asdict(attempt) if attempt else {})},
        {"branch": branch_name(situation.candidate.subject), "target": situation.target.ref},
        depends={"tree": situation.merge.tree, "policy": situation.policy.version},
        derived_from=tuple(claim.id for claim, status in report.claims if status.holds),
    )
    # Under the commit that the branch will be at when the next run looks.
    store.add(claim, attempt.commit if attempt and outcome == "landed" else work.head)


def is_recorded(repo: Repo, landed: Attempt) -> bool:
    claims = Ledger(repo, shared=False).about(_KIND, landed.commit)
    return any(claim.statement.get("outcome") == "landed" for claim in claims)


def arrived(repo: Repo, head: str, target: str) -> Attempt | None:
    """The attempt to land `head` that is in the target's history, whatever became of its run."""
    attempts = [
        msgspec.convert(claim.statement, Attempt)
        for claim in Ledger(repo, shared=False).about(_KIND, head)
        if all(isinstance(claim.statement.get(key), str) for key in Attempt.__annotations__)
    ]
    if not attempts:
        return None
    held = set(repo.git("rev-list", f"{head}..{target}").split())
    held |= {head} if repo.is_ancestor(head, target) else set()
    return next((attempt for attempt in attempts if attempt.commit in held), None)
