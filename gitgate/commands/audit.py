"""Putting judgements in the journal, for `log` and `stats`."""

from collections.abc import Iterator
from contextlib import contextmanager

from gitgate.claims.record import storable
from gitgate.commands.report import Report
from gitgate.errors import UnknownStateError
from gitgate.git.repo import Repo, branch_name
from gitgate.ledger import journal


def note_judgement(report: Report, *, is_gate: bool = False, what: str = "judged") -> None:
    situation = report.situation
    causes = [finding.kind for finding in report.open_findings]
    causes += [f"{name} owed" for name in report.all_owed]
    entry = journal.line(
        what,
        policy=situation.policy.version,
        branch=storable(branch_name(situation.candidate.subject)),
        action=situation.action,
        is_gate=is_gate,
        verdict=report.verdict,
        allowed=report.allowed,
        reason="another push came first" if what == "raced" else ", ".join(dict.fromkeys(causes)),
        base=situation.candidate.base.sha,
        target=situation.target.sha,
        tree=situation.merge.tree,
        claims=tuple(journal.seen(claim.id, claim.kind, status) for claim, status in report.claims),
    )
    journal.append(situation.repo, entry)


@contextmanager
def noting_unknown(repo: Repo, action: str, *, is_gate: bool = False) -> Iterator[None]:
    try:
        yield
    except UnknownStateError as error:
        facts = {"action": action, "is_gate": is_gate, "reason": storable(error.message)}
        journal.append(repo, journal.line("judged", verdict="unknown", **facts))
        raise
