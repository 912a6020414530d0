"""A report, its claims and an error, in the shapes of the JSON output."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import UNSET

from gitgate import shapes
from gitgate.errors import GateError, UnknownStateError
from gitgate.shapes import project

if TYPE_CHECKING:
    from gitgate.commands.report import Report
    from gitgate.evidence.approvals import Approved
    from gitgate.evidence.assumptions import Assumed
    from gitgate.evidence.status import Evidence


def check_result(report: Report) -> shapes.Check:
    from gitgate.candidate.resolve import lockfile_hash

    situation = report.situation
    base, work = situation.candidate.base, situation.candidate.work
    head = situation.merged_as or work.head
    made = next((run.id for run in reversed(report.runs or ()) if run.id), None)
    hashes = lockfile_hash(situation.repo, work.tree), situation.policy.version
    return project(
        shapes.Check,
        report,
        situation,
        candidate=shapes.Candidate(base.sha, base.source, head, work.tree, *hashes),
        merged_tree=None if situation.merge.conflicts else situation.merge.tree,
        evidence=[*map(_run, report.evidence.values()), *map(approval_result, report.approvals)],
        assumptions=list(map(assumption_result, report.assumptions)),
        id=UNSET if report.runs is None else made,
    )


def _run(evidence: Evidence) -> shapes.Run:
    return project(
        shapes.Run,
        *(evidence, evidence.status, evidence.run, evidence.claim),
        verifier_version=evidence.claim.depends.get("verifier"),
        observed_at=evidence.run.origin_at,
        waiver=evidence.shown_waiver,
        flaky=bool(evidence.contradicted_by or evidence.flaky_tests),
    )


def approval_result(approval: Approved) -> shapes.Approval:
    return project(
        shapes.Approval,
        *(approval, approval.status, approval.claim),
        signed=bool(approval.signers),
        scope=approval.said.paths,
        policy_hash=approval.claim.depends.get("policy"),
    )


def assumption_result(assumed: Assumed) -> shapes.Assumption:
    return project(shapes.Assumption, assumed, assumed.status, assumed.terms, assumed.claim)


def failure(error: GateError) -> shapes.Failure:
    shape = shapes.Unknown if isinstance(error, UnknownStateError) else shapes.Failure
    return shape(error.message, error.hint)
