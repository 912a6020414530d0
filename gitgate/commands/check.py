"""`check`: the verdict, what is owed, and what to do next.

Most checks meet no drift, no finding and few kinds of claim. Loading what deals with those would
be much of their cost, so each is imported where it is first met.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gitgate.candidate.resolve import Situation
from gitgate.claims.evaluate import Status, is_allowed
from gitgate.claims.record import Claim
from gitgate.claims.runs import AD_HOC
from gitgate.evidence.applicable import approvals_of, assumptions_of
from gitgate.evidence.context import Context
from gitgate.evidence.status import Evidence
from gitgate.git import history, ledger
from gitgate.ledger.trust import CLONE, SERVER

if TYPE_CHECKING:
    from gitgate.cache.snapshot import Snapshots
    from gitgate.drift.findings import Finding
    from gitgate.evidence.approvals import Approved, Wanted
    from gitgate.evidence.assumptions import Assumed
    from gitgate.graph.cones import Selection

FAILED, OWED, REPLAN = 1, 10, 11


@dataclass(frozen=True)
class Report:
    situation: Situation
    drift: int  # commits on the target since the base
    findings: tuple[Finding, ...]
    observers: Selection | None  # None where nothing has changed for them to observe
    evidence: dict[str, Evidence]
    assumptions: list[Assumed]
    approvals: list[Approved]
    wanted_approvals: list[Wanted]

    @property
    def selection(self) -> Selection:
        from gitgate.graph.cones import Selection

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
        return [f for f in self.findings if f.level == "replan" and not f.acknowledged]

    @property
    def owed(self) -> list[str]:
        """The verifiers that have no pass for the merged tree."""
        names = list(self.situation.policy.verifiers) or ([AD_HOC] if self.findings else [])
        return [n for n in names if n not in self.evidence or not self.evidence[n].status.holds]

    @property
    def allowed(self) -> bool:
        return is_allowed(
            self.situation.action,
            has_open_findings=bool(self.open_findings),
            is_owed=bool(self.owed or self.wanted_approvals),
            strict=self.situation.policy.strict,
        )

    @property
    def exit_code(self) -> int:
        return 0 if self.allowed else REPLAN if self.open_findings else OWED

    @property
    def catch_up(self) -> list[str]:
        """The commands that put the patch on top of the target, if it is not there."""
        situation = self.situation
        repo, candidate, target = situation.repo, situation.candidate, situation.target
        # A plain rebase would bring back the commits that a forced push removed.
        base = candidate.base.sha
        is_dropped = any(finding.kind == "history-rewritten" for finding in self.open_findings)
        is_built_on = (
            is_dropped and not candidate.base.lost and repo.is_ancestor(base, candidate.work.head)
        )
        if candidate.work.merge_base == target.sha and not is_built_on:
            return []
        is_behind = target.remote and repo.find_commit(target.ref) != target.sha
        fetch = [shlex.join(["git", "fetch", target.remote or ""])] if is_behind else []
        stash = ["--autostash"] if candidate.commit != candidate.work.head else []
        onto = ["--onto", target.ref, base[:12]] if is_built_on else [target.ref]
        return [*fetch, shlex.join(["git", "rebase", *stash, *onto])]

    @property
    def restore(self) -> list[str]:
        """The command that brings back what the patch silently undoes, if it undoes anything."""
        undone = {f.commit for f in self.open_findings if f.kind == "silent-revert"}
        if not undone:
            return []
        repo = self.situation.repo
        oldest_first = sorted(undone, key=lambda sha: int(repo.git("rev-list", "--count", sha)))
        return [f"git cherry-pick --no-commit -m1 {' '.join(sha[:12] for sha in oldest_first)}"]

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
    def next(self) -> list[str]:
        verify = (
            "gitgate verify"
            if self.situation.policy.verifiers
            else "gitgate verify -- TEST_COMMAND"
        )
        if not self.open_findings:
            share = " && gitgate sync" if self.situation.place == SERVER else ""
            runs = [verify + share] if self.owed and not self.awaits_the_target else []
            return [*self.waive, *runs, *self.review]
        from gitgate.drift.findings import NEEDS_A_FIX

        if aborted := next((f.aborts for f in self.open_findings if f.aborts), None):
            return [f"gitgate revoke {aborted[:12]} --reason TEXT"]
        if any(finding.kind in NEEDS_A_FIX for finding in self.open_findings):
            return [*self.catch_up, verify]
        if self.owed and all(finding.kind == "debt" for finding in self.open_findings):
            return [verify]
        broken = {a.finding.id: a.key for a in self.assumptions if a.finding}
        if all(finding.id in broken for finding in self.open_findings):
            again = (shlex.join(["gitgate", "assume", broken[f.id]]) for f in self.open_findings)
            return [*self.catch_up, " && ".join(again), verify]
        ids = " ".join(finding.id for finding in self.open_findings)
        return [*self.catch_up, *self.restore, f"gitgate ack {ids} --reason TEXT", verify]

    @property
    def review(self) -> list[str]:
        """What a reviewer runs, if the policy is waiting for one."""
        head = self.situation.candidate.work.head[:12]
        return [f"gitgate approve --head {head} && gitgate sync"] if self.wanted_approvals else []

    @property
    def remarks(self) -> tuple[str, ...]:
        situation = self.situation
        if (
            self.wanted_approvals
            and situation.place != CLONE
            and not situation.policy.trust.allowed_signers
        ):
            return (
                *situation.notes,
                "no approval counts here until the policy sets trust.allowed_signers",
            )
        return situation.notes


def check(
    situation: Situation, trees: Snapshots | None = None, *, looks_outside: bool = True
) -> Report:
    context, base = Context(situation, trees, looks_outside), situation.candidate.base
    if base.sha == situation.target.sha and not base.lost:
        return _with_claims(context, situation.undone, None)
    from gitgate.candidate.judge import judge

    return _with_claims(context, *judge(situation, context.trees))


def evaluate_again(report: Report) -> Report:
    """After a run, which is long enough for any claim to have lapsed meanwhile."""
    of_claims = {assumed.finding.id for assumed in report.assumptions if assumed.finding}
    findings = [f for f in report.findings if f.id not in of_claims and f.kind != "debt"]
    return _with_claims(Context(report.situation), findings, report.observers)


def _with_claims(
    context: Context, findings: Iterable[Finding], observers: Selection | None
) -> Report:
    situation = context.situation
    repo, policy, target = situation.repo, situation.policy, situation.target
    is_online = context.looks_outside and situation.action != "commit"
    if is_online and target.remote and (policy.trust.allowed_signers or policy.approvals):
        from gitgate.ledger.sync import Exchange, pull

        with ledger.even_if_read_only():
            pull(repo, target.remote, Exchange())  # A revocation must not wait for a sync.
    assumptions = _assumptions(context)
    report = Report(
        situation,
        history.count(repo, situation.candidate.base.sha, target.sha),
        (),
        observers,
        _evidence(context, assumptions, observers),
        assumptions,
        *_approvals(context),
    )
    broken = [assumed.finding for assumed in assumptions if assumed.finding]
    if not (others := [*findings, *_debt(report)]) and not broken:
        return report
    from gitgate.candidate.judge import attributed
    from gitgate.drift.findings import ranked
    from gitgate.evidence.acknowledgements import acknowledged

    if broken:
        report = replace(report, observers=replace(report.selection, everything=True))
        others += attributed(situation, context.target_tree, (f for f in broken if f.cause))
        others += (finding for finding in broken if not finding.cause)
    return replace(report, findings=acknowledged(context, ranked(others)))


def _assumptions(context: Context) -> list[Assumed]:
    if not (applicable := assumptions_of(context)):
        return []
    from gitgate.evidence.assumptions import evaluate_assumptions

    return evaluate_assumptions(context, applicable)


def _evidence(
    context: Context, assumptions: list[Assumed], observers: Selection | None
) -> dict[str, Evidence]:
    if not context.trust.ledger.holds("run"):
        return {}
    from gitgate.evidence.runs import Runs

    return Runs(context, assumptions, observers).gather()


def _approvals(context: Context) -> tuple[list[Approved], list[Wanted]]:
    if not (applicable := approvals_of(context)) and not context.situation.policy.approvals:
        return [], []
    from gitgate.evidence.approvals import evaluate_approvals

    return evaluate_approvals(context, applicable)


def _debt(report: Report) -> Iterator[Finding]:
    limit = report.situation.policy.max_stale
    stale = sorted(c.id for c, status in report.claims if status.state in ("stale", "expired"))
    if limit is not None and len(stale) > limit:
        from gitgate.drift.findings import Finding

        message = f"{len(stale)} of this work's claims are stale, and the policy allows {limit}"
        yield Finding("debt", message, "", 0, "", versions=tuple(stale))
