"""`check`: the verdict, what is owed, and what to do next."""

import shlex
from dataclasses import dataclass, replace

from gitgate.claims.evaluate import is_allowed
from gitgate.claims.runs import Evidence
from gitgate.drift.findings import NEEDS_A_FIX, Finding, verdict
from gitgate.git import history
from gitgate.graph.cones import Selection
from gitgate.graph.snapshot import Snapshots
from gitgate.workflows.acknowledge import acknowledged
from gitgate.workflows.candidate import Situation
from gitgate.workflows.edits import with_edits
from gitgate.workflows.evidence import AD_HOC, gather
from gitgate.workflows.judge import judge

OWED, REPLAN = 10, 11


@dataclass(frozen=True)
class Report:
    situation: Situation
    drift: int  # commits on the target since the base
    findings: tuple[Finding, ...]
    selection: Selection
    evidence: dict[str, Evidence]

    @property
    def verdict(self) -> str:
        moved = self.situation.candidate.base.sha != self.situation.target.sha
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
            owes_a_run=bool(self.owed),
            strict=self.situation.policy.strict,
        )

    @property
    def exit_code(self) -> int:
        return 0 if self.allowed else REPLAN if self.open_findings else OWED

    @property
    def catch_up(self) -> list[str]:
        """The commands that put the patch on top of the target, if it is not there."""
        repo, candidate, target = (
            self.situation.repo,
            self.situation.candidate,
            self.situation.target,
        )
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
    def next(self) -> list[str]:
        verify = (
            "gitgate verify"
            if self.situation.policy.verifiers
            else "gitgate verify -- TEST_COMMAND"
        )
        if not self.open_findings:
            return [verify] if self.owed else []
        if any(finding.kind in NEEDS_A_FIX for finding in self.open_findings):
            return [*self.catch_up, verify]
        ids = " ".join(finding.id for finding in self.open_findings)
        return [*self.catch_up, *self.restore, f"gitgate ack {ids} --reason TEXT", verify]


def check(situation: Situation, trees: Snapshots | None = None) -> Report:
    repo, base = situation.repo, situation.candidate.base.sha
    trees = trees or Snapshots(repo)
    findings, selection = judge(situation, trees)
    drift = history.count(repo, base, situation.target.sha)
    findings = tuple(with_edits(situation, trees, f) for f in acknowledged(situation, findings))
    return Report(situation, drift, findings, selection, gather(situation, trees))


def with_new_evidence(report: Report, trees: Snapshots) -> Report:
    return replace(report, evidence=gather(report.situation, trees))
