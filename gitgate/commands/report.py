"""What a check found, and all that follows from it. Nothing here reads the repository."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gitgate.candidate.resolve import Situation
from gitgate.claims.evaluate import Status, is_allowed
from gitgate.claims.record import Claim
from gitgate.claims.runs import AD_HOC
from gitgate.evidence.status import Evidence
from gitgate.ledger.trust import CLONE, SERVER
from gitgate.shapes import Outcome, OwedApproval

if TYPE_CHECKING:
    from gitgate.candidate.landed import Landed
    from gitgate.drift.findings import Finding
    from gitgate.evidence.approvals import Approved
    from gitgate.evidence.assumptions import Assumed
    from gitgate.graph.selection import Selection

FAILED, OWED, REPLAN = 1, 10, 11
_FIXES = {
    "conflict": "resolve the conflict",
    "dangling-reference": "fix the reference",
    "signature": "fix the call",
    "duplicate-definition": "keep one definition",
}


@dataclass(frozen=True)
class Report:
    situation: Situation
    drift: int  # commits on the target since the base
    findings: tuple[Finding, ...]
    observers: Selection | None  # None where nothing has changed for them to observe
    evidence: dict[str, Evidence]
    assumptions: list[Assumed]
    approvals: list[Approved]
    owed_approvals: list[OwedApproval]
    catch_up: list[str]  # the commands that put the patch on top of the target, if it is not there
    restore: list[str]  # the command that brings back what the patch silently undoes, if any
    landed: Landed | None = None  # the part of the branch that the target has taken already
    runs: list[Outcome] | None = None  # None unless it comes from `verify`
    is_shard: bool = False  # The runs that it leaves owed are other jobs'.

    @property
    def has_landed(self) -> bool:
        return self.landed is not None and self.landed.is_whole

    @property
    def is_empty(self) -> bool:
        """Whether nothing is left to land."""
        return self.has_landed or self.situation.adds_nothing

    @property
    def selection(self) -> Selection:
        from gitgate.graph.selection import Selection

        return self.observers or Selection()

    @property
    def tests(self) -> tuple[str, ...]:
        return self.observers.tests if self.observers else ()

    @property
    def all_tests(self) -> bool:
        return self.observers.everything if self.observers else False

    @property
    def claims(self) -> list[tuple[Claim, Status]]:
        evaluated: list[Evidence | Approved | Assumed] = [*self.evidence.values(), *self.approvals]
        return [(one.claim, one.status) for one in (*evaluated, *self.assumptions)]

    @property
    def verdict(self) -> str:
        moved = self.situation.candidate.base.sha != self.situation.target.sha
        if not moved and not self.findings:
            return "fresh"
        from gitgate.drift.findings import verdict

        return verdict(self.findings, moved)

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open]

    @property
    def owed(self) -> list[str]:
        """The verifiers that have no pass for the merged tree."""
        if self.has_landed:
            return []
        names = list(self.situation.policy.verifiers) or ([AD_HOC] if self.findings else [])
        return [n for n in names if n not in self.evidence or not self.evidence[n].status.holds]

    @property
    def all_owed(self) -> list[str]:
        """The verifiers and the approvals, by name."""
        return [*self.owed, *(f"approval {owed.rule}" for owed in self.owed_approvals)]

    @property
    def failed_runs(self) -> list[Outcome]:
        return [run for run in self.runs or () if run.has_failed]

    @property
    def allowed(self) -> bool:
        return not self.failed_runs and is_allowed(
            self.situation.action,
            has_open_findings=bool(self.open_findings),
            is_owed=bool(self.all_owed),
            strict=self.situation.policy.strict,
        )

    @property
    def exit_code(self) -> int:
        if self.failed_runs:
            return FAILED
        if self.allowed or (self.is_shard and not (self.open_findings or self.owed_approvals)):
            return 0
        return REPLAN if self.open_findings else OWED

    @property
    def notes(self) -> list[str]:
        situation, notes = self.situation, list(self.situation.notes)
        if self.landed and not self.landed.is_whole:
            part = f"the commits up to {self.landed.up_to[:7]} have landed"
            notes.append(f"{part}, as {self.landed.commit[:7]}")
        is_enforced = self.owed_approvals and situation.place != CLONE
        if is_enforced and not situation.policy.trust.allowed_signers:
            notes.append("no approval counts here until the policy sets trust.allowed_signers")
        return notes

    @property
    def waive(self) -> list[str]:
        """The command that acknowledges the target's failures, where nothing else failed."""
        waivers = (evidence.shown_waiver for evidence in self.evidence.values())
        ids = " ".join(waiver.id for waiver in waivers if waiver and not waiver.acknowledged)
        return [f"gitgate ack {ids} --reason TEXT"] if ids else []

    @property
    def awaits_the_target(self) -> bool:
        """Whether no run can pass until the target is mended."""
        return any(evidence.awaits_the_target for evidence in self.evidence.values())

    @property
    def cure_for_the_target(self) -> str:
        """What to do where only failures of the target's are in the way; else ""."""
        wait = "wait for the target to be mended"
        return wait if self.awaits_the_target else "".join(f"{wait}, or {s}" for s in self.waive)

    @property
    def next(self) -> list[str]:
        """The commands to run, in order."""
        return _next_steps(self)[0]

    @property
    def advice(self) -> str:
        """The same in a sentence, with what is to be done by hand; "" if nothing is to be done."""
        return _next_steps(self)[1]


def _next_steps(report: Report) -> tuple[list[str], str]:
    situation, findings = report.situation, report.open_findings
    verify = "gitgate verify" if situation.policy.verifiers else "gitgate verify -- TEST_COMMAND"
    if report.landed and not report.has_landed and (report.landed.is_only_conflict or not findings):
        return [
            *report.catch_up,
            "gitgate check",
        ], f"{' && '.join(report.catch_up)}, then gitgate check"
    if not findings:
        share = " && gitgate sync" if situation.place == SERVER else ""
        runs = [verify + share] if report.owed and not report.awaits_the_target else []
        approve = f"gitgate approve --head {situation.candidate.work.head[:12]} && gitgate sync"
        review = [approve] if report.owed_approvals else []
        told = [*runs, *(f"have a reviewer run {step}" for step in review)]
        if report.cure_for_the_target:
            told = [report.cure_for_the_target, "gitgate verify"]
        return [*report.waive, *runs, *review], ", then ".join(told)
    if aborted := next((f.aborts for f in findings if f.aborts), None):
        revoke = f"gitgate revoke {aborted[:12]} --reason TEXT"
        return [revoke], f"give this work up; or, if it still stands, {revoke}"
    if report.owed and all(finding.kind == "debt" for finding in findings):
        return [verify], verify
    broken = {a.finding.id: a.key for a in report.assumptions if a.finding}
    if fixes := [_FIXES[f.kind] for f in findings if f.kind in _FIXES]:
        commands, step = [], fixes[0]
    elif all(finding.id in broken for finding in findings):
        again = " && ".join(shlex.join(["gitgate", "assume", broken[f.id]]) for f in findings)
        commands, step = [again], f"read it again, {again}"
    else:
        ack = f"gitgate ack {' '.join(finding.id for finding in findings)} --reason TEXT"
        adapt = f"restore it with {report.restore[0]}" if report.restore else "adapt the patch"
        commands, step = [*report.restore, ack], f"{adapt} or {ack}"
    catch_up = f"{' && '.join(report.catch_up)}, " if report.catch_up else ""
    return [*report.catch_up, *commands, verify], f"{catch_up}{step}, then {verify}"
