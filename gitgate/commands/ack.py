"""`ack`: acknowledges findings in an empty commit. The index and the files stay as they are."""

from collections.abc import Sequence
from dataclasses import replace

from gitgate.candidate.base import catch_up_trailer
from gitgate.candidate.resolve import Request, Situation, resolve
from gitgate.commands.check import report_on
from gitgate.commands.redaction import redacted
from gitgate.commands.report import Report
from gitgate.drift.findings import NEEDS_A_FIX, Finding
from gitgate.errors import UsageError
from gitgate.evidence.acknowledgements import TRAILER, WAIVER, trailer
from gitgate.git.repo import Repo
from gitgate.git.workspace import require_no_merge


def ack(
    repo: Repo, request: Request, ids: Sequence[str], reason: str, force: bool
) -> tuple[str, Report]:
    """Returns the new commit, and the report with it."""
    situation = resolve(repo, request)
    if not situation.candidate.is_workspace:
        raise UsageError("ack adds a commit to the checked-out branch", "run it in a worktree")
    report = redacted(report_on(situation))  # The commit quotes it.
    repo.require_writable("commit an acknowledgement")
    if not reason.strip():
        raise UsageError("the reason is empty", "say why the patch is still right")
    require_no_merge(repo)
    found = (*report.findings, *(one.waiver for one in report.evidence.values() if one.waiver))
    commit = _commit(situation, [_find(found, name, force) for name in dict.fromkeys(ids)], reason)
    after = resolve(repo, replace(request, target=situation.target))
    return commit, report_on(after, situation.trees)


def _commit(situation: Situation, chosen: list[Finding], reason: str) -> str:
    repo, head = situation.repo, situation.candidate.work.head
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
    matches = [f for f in findings if len(prefix) >= 4 and f.id.startswith(prefix)]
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
