"""`log --in-toto`: runs as in-toto statements with the test-result predicate."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from gitgate.candidate.target import clone_trust
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.claims.tables import Tables
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.ledger.trust import ClaimTrust


def statements(repo: Repo, prefix: str | None) -> Iterator[dict[str, Any]]:
    """One run's, or every run's, oldest first. One that is revoked or not trusted has none."""
    trust = clone_trust(repo)
    claims = [trust.ledger.find(prefix)] if prefix else trust.ledger.of_kind("run")
    for claim in sorted(claims, key=lambda claim: claim.observed_at):
        run = claim.said(Run) if claim.kind == "run" else None
        if run and not ((marks := trust.marks(claim)).revoked or marks.distrusted):
            yield _statement(trust, claim, run)
        elif prefix:
            raise UsageError(f"{prefix} is no run that counts here", f"see gitgate log {prefix}")


def _statement(trust: ClaimTrust, claim: Claim, run: Run) -> dict[str, Any]:
    configuration = {
        "name": run.verifier,
        "content": b64encode(run.command.encode()).decode(),
        "annotations": {
            "claim": claim.id,
            "issuer": claim.issuer,
            "observedAt": claim.observed_at,
            "policy": claim.depends.get("policy"),
            "target": run.target,
            "selectedTests": run.selected,
            "derivedFrom": list(claim.derived_from),
        },
    }
    predicate: dict[str, Any] = {
        "result": "PASSED" if run.passed else "FAILED",
        "configuration": [configuration],
    }
    # A narrowed run's results include the carried ones, and carried is not passed.
    if run.selected is None and (table := Tables(trust.ledger.attachments)[run.results]):
        results = table.results
        tests = sorted(t for t, result in results.tests.items() if result.ran or not result.skipped)
        predicate["passedTests"] = [test for test in tests if results.tests[test].passed]
        predicate["failedTests"] = [test for test in tests if not results.tests[test].passed]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "merged tree", "digest": {"gitTree": run.tree}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": predicate,
    }
