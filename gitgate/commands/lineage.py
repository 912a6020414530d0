"""The runs that a piece of evidence builds on, back to the original."""

from dataclasses import dataclass

from gitgate.claims.record import Claim
from gitgate.commands.report import Report
from gitgate.evidence.context import Context
from gitgate.ledger.retention import RECENT
from gitgate.ledger.trust import ClaimTrust


@dataclass(frozen=True)
class Lineage:
    claims: list[Claim]  # the claim itself, then its sources
    revoked: dict[str, str]  # why, by id
    missing: list[str]  # sources that the ledger does not hold


def lineages(report: Report) -> dict[str, Lineage]:
    """For each of the report's claims, by id."""
    situation, claims = report.situation, [claim for claim, _ in report.claims]
    trust = Context(situation).trust
    trust.ledger.trace(claims, "run", RECENT)
    lines = {claim.id: trust.ledger.lineage(claim) for claim in claims}
    trust.load(claim for line in lines.values() for claim in line)
    return {name: _lineage(trust, line) for name, line in lines.items()}


def _lineage(trust: ClaimTrust, line: list[Claim]) -> Lineage:
    revoked = {claim.id: trust.revocation(claim) for claim in line}
    missing = [name for claim in line for name in claim.derived_from if name not in revoked]
    return Lineage(line, revoked, missing)
