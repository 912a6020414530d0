"""Acknowledgements: a finding's id and a reason, in a trailer, which travels with the work."""

from collections.abc import Iterable
from dataclasses import replace

from gitgate.candidate.base import catch_up_trailer
from gitgate.candidate.edits import with_edits
from gitgate.candidate.resolve import Situation
from gitgate.drift.findings import NEEDS_A_FIX, Acknowledgement, Finding
from gitgate.errors import UsageError
from gitgate.evidence.blame import KIND as WAIVER
from gitgate.evidence.context import Context
from gitgate.git import history
from gitgate.git.signatures import commit_signers
from gitgate.git.workspace import require_no_merge

TRAILER = "Gitgate-Ack"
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


def _trailers(context: Context) -> list[tuple[str, str]]:
    """Each with its author or, where the policy asks for one, its signer."""
    repo, work = context.repo, context.situation.candidate.work
    named = context.situation.policy.trust.acknowledgers
    if named is None:
        return history.trailers(repo, work.merge_base, work.head, TRAILER)
    signed = commit_signers(repo, context.trust.allowed_signers, work.merge_base, work.head)
    return [
        (v, who) for who, text in signed if who in named for v in history.values_of(TRAILER, text)
    ]


def trailer(finding: Finding, reason: str) -> str:
    forced = f" {_FORCED}" if finding.kind in NEEDS_A_FIX else ""
    return f"{TRAILER}: {finding.id} {finding.kind}{forced}: {' '.join(reason.split())}"


def acknowledge(
    situation: Situation, findings: tuple[Finding, ...], ids: list[str], reason: str, force: bool
) -> str:
    """Adds an empty commit to the branch; the index and the files stay as they are."""
    repo, head = situation.repo, situation.candidate.work.head
    repo.require_writable("commit an acknowledgement")
    if not reason.strip():
        raise UsageError("the reason is empty", "say why the patch is still right")
    require_no_merge(repo)
    chosen = [_find(findings, prefix, force) for prefix in dict.fromkeys(ids)]
    kinds = list(dict.fromkeys(finding.kind for finding in chosen))
    subject = f"Acknowledge {', '.join(kinds)}{'' if kinds == [WAIVER] else ' after drift'}"
    body = "\n".join(f"{f.path}: {f.message}".removeprefix(": ") for f in chosen).replace(
        f"{TRAILER}:", ""
    )
    lines = [trailer(f, reason) for f in chosen]
    if situation.policy.base_trailer:  # A finding's id depends on where the work has stood.
        lines += catch_up_trailer(repo, situation.candidate.base, situation.candidate.work)
    message = "\n\n".join([subject, body, "\n".join(lines)]) + "\n"
    must_sign = situation.policy.trust.acknowledgers is not None
    signing = ["-S"] if must_sign or repo.is_enabled("commit.gpgsign") else []
    stdin = message.encode(errors="surrogateescape")
    commit = repo.plain.git("commit-tree", *signing, "-p", head, repo.tree(head), stdin=stdin)
    repo.plain.git("update-ref", "-m", f"commit: {subject}", "HEAD", commit, head)
    return commit


def _find(findings: tuple[Finding, ...], prefix: str, force: bool) -> Finding:
    matches = [
        finding for finding in findings if len(prefix) >= 4 and finding.id.startswith(prefix)
    ]
    if len(matches) != 1:
        raise UsageError(f"there is no finding {prefix!r} now", "list them with gitgate check")
    finding = matches[0]
    if finding.level != "replan":
        raise UsageError(f"a {finding.kind} finding is settled by a run", "run gitgate verify")
    if finding.kind == "conflict":
        raise UsageError("a conflict cannot be waived", "rebase onto the target and resolve it")
    if finding.aborts:
        hint = f"give the work up, or gitgate revoke {finding.aborts[:12]} --reason TEXT"
        raise UsageError("an assumption that aborts the work cannot be acknowledged", hint)
    if finding.kind in NEEDS_A_FIX and not force:
        message = f"this {finding.kind} needs a fix at {finding.path}:{finding.line}"
        raise UsageError(message, "fix it; only if the finding is false, add --force")
    return finding
