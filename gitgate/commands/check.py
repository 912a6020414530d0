"""`check`: resolve the candidate, judge the drift, settle the evidence, report.

Most checks meet no drift, no finding and few kinds of claim. Loading what deals with those would
be much of their cost, so each is imported where it is first met.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from gitgate.candidate.landed import Landed, find_landed
from gitgate.candidate.resolve import Request, Situation, resolve
from gitgate.commands.audit import note_judgement, noting_unknown
from gitgate.commands.report import Report
from gitgate.evidence.applicable import approvals_of, assumptions_of
from gitgate.evidence.context import Context
from gitgate.evidence.status import Evidence
from gitgate.git import history, ledger
from gitgate.git.repo import Repo
from gitgate.shapes import Exchange, OwedApproval

if TYPE_CHECKING:
    from gitgate.cache.snapshot import Snapshots
    from gitgate.drift.findings import Finding
    from gitgate.evidence.approvals import Approved
    from gitgate.evidence.assumptions import Assumed
    from gitgate.graph.selection import Selection


def check(repo: Repo, request: Request, trees: Snapshots | None = None) -> Report:
    """Judges a patch, and puts the judgement in the journal."""
    with noting_unknown(repo, request.action):
        report = report_on(resolve(repo, request), trees)
    note_judgement(report)
    return report


def report_on_series(repo: Repo, request: Request, ends: Mapping[str, str]) -> Report:
    """Judges each patch of a merge group or a push from its own base, and the evidence for all."""
    from gitgate.candidate.series import patches_of

    whole = resolve(repo, request)
    patches = list(patches_of(whole, request, ends))
    if not patches[1:]:
        return report_on(replace(patches[0], is_series=patches[0] is whole))
    # The policy of a patch that is ahead has not landed, so it binds nobody yet.
    verdicts = (verdict_on(replace(patch, policy=whole.policy)) for patch in patches)
    findings = tuple(finding for verdict in verdicts for finding in verdict.findings)
    proposals = tuple(patch.candidate.work for patch in patches if patch.merged_as)
    context = Context(replace(whole, is_series=True, proposals=proposals))
    return _settle_evidence(context, findings, _judge_drift(context)[1])


def report_on(
    situation: Situation, trees: Snapshots | None = None, *, looks_outside: bool = True
) -> Report:
    """Judges a candidate that is already resolved, and records nothing."""
    context, landed = Context(situation, trees, looks_outside), find_landed(situation)
    if landed and landed.is_whole:
        catch_up = _catch_up(situation, (), landed)
        return Report(situation, _drift(situation), (), None, {}, [], [], [], catch_up, [], landed)
    findings, observers = _judge_drift(context)
    return _settle_evidence(context, findings, observers, landed=landed)


def verdict_on(situation: Situation) -> Report:
    """Only the findings, for a hook that no run satisfies. It lists no tests and weighs no runs."""
    context = Context(situation)
    findings, _ = _judge_drift(context, lists_tests=False)
    return _settle_evidence(context, findings, None, weighs_runs=False)


def evaluate_again(report: Report) -> Report:
    """Settles the evidence anew, as after a run, which is long enough for any claim to lapse."""
    if report.has_landed:
        return report
    of_claims = {assumed.finding.id for assumed in report.assumptions if assumed.finding}
    findings = [f for f in report.findings if f.id not in of_claims and f.kind != "debt"]
    return _settle_evidence(
        Context(report.situation), findings, report.observers, landed=report.landed
    )


def _judge_drift(
    context: Context, lists_tests: bool = True
) -> tuple[Iterable[Finding], Selection | None]:
    situation, base = context.situation, context.situation.candidate.base
    if base.sha == situation.target.sha and not base.lost:
        return situation.undone, None
    from gitgate.candidate.judge import judge

    return judge(situation, context.trees, lists_tests)


def _settle_evidence(
    context: Context,
    of_drift: Iterable[Finding],
    observers: Selection | None,
    weighs_runs: bool = True,
    landed: Landed | None = None,
) -> Report:
    situation = context.situation
    _pull_claims(context)
    assumptions = _assumptions(context)
    evidence = _runs(context, assumptions, observers) if weighs_runs else {}
    approvals, owed_approvals = _approvals(context)
    debt = _debt(situation, [*evidence.values(), *approvals, *assumptions])
    broken = [assumed.finding for assumed in assumptions if assumed.finding]
    findings = _ranked(context, [*of_drift, *debt], broken)
    if broken:
        from gitgate.graph.selection import Selection

        observers = replace(observers or Selection(), everything=True)
    return Report(
        situation,
        _drift(situation),
        findings,
        observers,
        evidence,
        assumptions,
        approvals,
        owed_approvals,
        _catch_up(situation, findings, landed),
        _restore(context.repo, findings),
        landed,
    )


def _drift(situation: Situation) -> int:
    return history.count(situation.repo, situation.candidate.base.sha, situation.target.sha)


def _pull_claims(context: Context) -> None:
    """Fetches the shared claims where they count: CI's runs, and revocations, which cannot wait."""
    policy, remote = context.situation.policy, context.situation.target.remote
    is_online = context.looks_outside and context.situation.action != "commit"
    is_shared = policy.trust.allowed_signers or policy.approvals or policy.pull_requests
    if is_online and remote and is_shared:
        from gitgate.ledger.sync import pull

        with ledger.even_if_read_only():
            pull(context.repo, remote, Exchange())


def _assumptions(context: Context) -> list[Assumed]:
    if not (applicable := assumptions_of(context)):
        return []
    from gitgate.evidence.assumptions import evaluate_assumption

    by_key = sorted(applicable, key=lambda pair: pair[1].key)
    return [evaluate_assumption(context, *pair) for pair in by_key]


def _runs(
    context: Context, assumptions: list[Assumed], observers: Selection | None
) -> dict[str, Evidence]:
    if not context.trust.ledger.holds("run"):
        return {}
    from gitgate.evidence.runs import Runs

    return Runs(context, assumptions, observers).gather()


def _approvals(context: Context) -> tuple[list[Approved], list[OwedApproval]]:
    if not (applicable := approvals_of(context)) and not context.situation.policy.approvals:
        return [], []
    from gitgate.evidence.approvals import evaluate_approval, owed_approvals

    approvals = [evaluate_approval(context, *pair) for pair in applicable]
    return approvals, list(owed_approvals(context, approvals))


def _debt(situation: Situation, claims: list[Evidence | Approved | Assumed]) -> Iterator[Finding]:
    limit = situation.policy.max_stale
    stale = sorted(one.claim.id for one in claims if one.status.state in ("stale", "expired"))
    if limit is not None and len(stale) > limit:
        from gitgate.drift.findings import Finding
        from gitgate.languages.core.interface import NOWHERE

        message = f"{len(stale)} of this work's claims are stale, and the policy allows {limit}"
        yield Finding("debt", message, "", 0, NOWHERE, versions=tuple(stale))


def _ranked(context: Context, found: list[Finding], broken: list[Finding]) -> tuple[Finding, ...]:
    """All findings in order, with their acknowledgements. `broken` are those of assumptions."""
    if not (found or broken):
        return ()
    from gitgate.candidate.judge import attributed
    from gitgate.drift.findings import ranked
    from gitgate.evidence.acknowledgements import acknowledged

    if caused := [finding for finding in broken if finding.cause.path]:
        caused = attributed(context.situation, context.target_tree, caused)
    return acknowledged(
        context, ranked([*found, *caused, *(f for f in broken if not f.cause.path)])
    )


def _catch_up(
    situation: Situation, findings: Iterable[Finding], landed: Landed | None
) -> list[str]:
    repo, candidate, target = situation.repo, situation.candidate, situation.target
    # A plain rebase would bring back the commits that a forced push removed.
    base = candidate.base.sha
    is_dropped = any(f.is_open and f.kind == "history-rewritten" for f in findings)
    is_built_on = (
        is_dropped and not candidate.base.lost and repo.is_ancestor(base, candidate.work.head)
    )
    if candidate.work.merge_base == target.sha and not is_built_on:
        return []
    is_behind = target.remote and repo.find_commit(target.ref) != target.sha
    fetch = [shlex.join(["git", "fetch", target.remote or ""])] if is_behind else []
    stash = ["--autostash"] if candidate.commit != candidate.work.head else []
    dropped = landed.up_to if landed else base if is_built_on else ""
    onto = ["--onto", target.ref, dropped[:12]] if dropped else [target.ref]
    return [*fetch, shlex.join(["git", "rebase", *stash, *onto])]


def _restore(repo: Repo, findings: Iterable[Finding]) -> list[str]:
    undone = {f.commit for f in findings if f.is_open and f.kind == "silent-revert"}
    oldest_first = sorted(undone, key=lambda sha: int(repo.git("rev-list", "--count", sha)))
    commits = " ".join(sha[:12] for sha in oldest_first)
    return [f"git cherry-pick --no-commit -m1 {commits}"] if undone else []
