"""Acknowledgements: a finding's id and a reason, in a trailer, which travels with the work."""

from collections.abc import Iterable
from dataclasses import replace

from gitgate.candidate.edits import with_edits
from gitgate.drift.findings import NEEDS_A_FIX, Acknowledgement, Finding
from gitgate.evidence.context import Context
from gitgate.evidence.status import fail_on_target
from gitgate.git import history
from gitgate.git.signatures import commit_signers
from gitgate.languages.core.interface import NOWHERE

TRAILER = "Gitgate-Ack"
WAIVER = "failing-on-target"  # the kind of finding that leaves out the target's failures
_FORCED = "forced"


def acknowledged(context: Context, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    findings, situation = tuple(findings), context.situation
    if not any(finding.level == "replan" for finding in findings):
        return findings
    given = {}
    for value, author in _trailers(context):
        about, _, reason = value.partition(":")
        if about.split() and reason.strip():
            given[about.split()[0]] = Acknowledgement(
                reason.strip(), author, _FORCED in about.split()
            )
    said = (
        replace(finding, acknowledged=found)
        if (found := given.get(finding.id))
        and finding.kind != "conflict"
        and not finding.aborts
        and (found.forced or finding.kind not in NEEDS_A_FIX)
        else finding
        for finding in findings
    )
    if situation.policy.trust.acknowledgers is not None:  # An edit bears no signature.
        return tuple(said)
    return tuple(with_edits(situation, context.trees, finding) for finding in said)


def waiver_of(context: Context, name: str, tests: tuple[str, ...]) -> Finding:
    """The finding for tests that fail on the target too, with its acknowledgement if it has one."""
    finding = Finding(WAIVER, fail_on_target(tests), "", 0, NOWHERE, versions=(name, *tests))
    return acknowledged(context, [finding])[0]


def _trailers(context: Context) -> list[tuple[str, str]]:
    """Each with its author or, where the policy asks for one, its signer."""
    repo, situation = context.repo, context.situation
    named, found = situation.policy.trust.acknowledgers, []
    for work in (*situation.proposals, situation.candidate.work):
        if named is None:
            found += history.trailers(repo, work.merge_base, work.head, TRAILER)
            continue
        signed = commit_signers(repo, context.trust.allowed_signers, work.merge_base, work.head)
        for who, text in (one for one in signed if one[0] in named):
            found += ((value, who) for value in history.values_of(TRAILER, text))
    return found


def trailer(finding: Finding, reason: str) -> str:
    forced = f" {_FORCED}" if finding.kind in NEEDS_A_FIX else ""
    return f"{TRAILER}: {finding.id} {finding.kind}{forced}: {' '.join(reason.split())}"
