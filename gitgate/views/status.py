"""Where a candidate stands, or every worktree and their collisions, as text and JSON."""

from collections.abc import Iterator
from typing import cast

from gitgate import shapes
from gitgate.candidate.collisions import Collision
from gitgate.claims.evaluate import Status
from gitgate.commands import proposals
from gitgate.commands.report import Report
from gitgate.commands.status import Overview, Row, Sighting, WorkStatus
from gitgate.errors import GateError
from gitgate.shapes import project
from gitgate.views.documents import check_result
from gitgate.views.lines import Labelled, table
from gitgate.views.text import located, targets_failures
from gitgate.wording import count, listed

_SHOWN = 3  # of any list in text; JSON has them all
_SOURCES = {
    "merge-base": "the merge base",
    "record": "from gitgate's record",
    "run": "pinned by gitgate run",
}


def status_result(own: WorkStatus) -> shapes.Status:
    return project(
        shapes.Status,
        *(check_result(own.report), own, own.report),
        # As for `check`, nothing is allowed on a target that may have moved unseen.
        allowed=own.report.allowed and not own.seen.unreachable,
        unreachable=own.seen.unreachable or None,
        branch=_short_branch(own.branch) or None,
    )


def overview_result(found: Overview) -> shapes.Overview:
    collisions = [
        shapes.Collision(
            [p.name for p in c.patches], cast(shapes.Level, c.level), c.symbols, clashes(c)
        )
        for c in found.collisions
    ]
    target, rows = project(shapes.Target, found.seen.target), list(map(_worktree, found.rows))
    return shapes.Overview(
        target, found.seen.unreachable or None, rows, collisions, found.uncompared
    )


def _worktree(row: Row) -> shapes.Worktree:
    root, branch, head = row.worktree
    names = {
        "name": row.name,
        "path": str(root),
        "branch": _short_branch(branch) or None,
        "head": head or None,
    }
    if isinstance(own := row.status, GateError):
        said = {"verdict": "unknown", "allowed": False, "error": own.message, "hint": own.hint}
    else:
        said = {"error": None} | shapes.document(status_result(own))
    return cast(shapes.Worktree, names | said)


def clashes(collision: Collision) -> list[shapes.Clash]:
    return [project(shapes.Clash, clash, clash.finding) for clash in collision.clashes]


def status_lines(own: WorkStatus) -> Iterator[str]:
    report, situation, seen = own.report, own.report.situation, own.seen
    base = situation.candidate.base
    drift = f"{count(report.drift, 'commit')} since the base" if report.drift else "not moved"
    to_land = count(0 if report.has_landed else own.commits, "commit")
    sections = {
        "branch": [_short_branch(own.branch) or "none (detached head)"],
        "base": [f"{base.sha[:7]}, {_SOURCES.get(base.source, f'from the {base.source}')}"],
        "head": [f"{situation.candidate.work.head[:7]}, {to_land} to land"],
        "uncommitted": [listed(own.uncommitted, _SHOWN) or "nothing"],
        "target": [f"{_target(seen)}, {drift}"],
        "note": [*_staleness(seen), *situation.notes],
        "verdict": [_verdict(report), *_findings(report)],
        "claims": list(_claims(report)) or ["none"],
        "owed": [_owed(report)],
    }
    yield from table(
        [["" if i else title, line] for title, s in sections.items() for i, line in enumerate(s)]
    )
    yield _next(own)


def _verdict(report: Report) -> str:
    return "landed" if report.has_landed else report.verdict


def _findings(report: Report) -> Iterator[str]:
    findings = report.open_findings or [f for f in report.findings if not f.acknowledged]
    for finding in findings[:_SHOWN]:
        yield f"{finding.kind} {finding.id}  {located(finding)}"
    if findings[_SHOWN:]:
        yield f"and {len(findings) - _SHOWN} more: gitgate check --verbose"


def _claims(report: Report) -> Iterator[str]:
    for name, evidence in report.evidence.items():
        run, state = evidence.run, evidence.status
        past = f"{'passed' if run.passed else 'failed'} on {run.target[:7]}"
        reason = "" if state.state in ("valid", "failed") else f"; {state.reason}"
        flaky = "; flaky" if evidence.contradicted_by or evidence.flaky_tests else ""
        yield f"{name}: {state.state} ({past}{reason}{flaky})"
    yield from targets_failures(report)
    for approval in report.approvals:
        yield f"approval by {approval.reviewer}: {_state(approval.status)}"
    for assumed in report.assumptions:
        yield f"assumes {assumed.key}: {_state(assumed.status)}"
    for finding in report.findings:
        if given := finding.acknowledged:
            yield f"{finding.kind} {finding.id}: {given.word} ({given.by}: {given.reason})"


def _state(status: Status) -> str:
    return status.state if status.holds else f"{status.state} ({status.reason})"


def _owed(report: Report) -> str:
    findings = [count(len(report.open_findings), "finding")] if report.open_findings else []
    runs = ", ".join(report.owed) if report.situation.policy.verifiers else "the tests"
    owed = [*findings, *([f"a run of {runs}"] if report.owed else [])]
    return " and ".join([*owed, *(["an approval"] if report.owed_approvals else [])]) or "nothing"


def _next(own: WorkStatus) -> str:
    if own.seen.unreachable:
        return Labelled("next", "gitgate check, once the remote answers")
    if own.report.is_empty and not own.report.advice:
        return "nothing to land"
    last = "gitgate land" if own.push is None else proposals.advice(own.push)
    land = f"{'commit the work, then ' if own.uncommitted else ''}{last}"
    return Labelled("next", own.report.advice or land)


def overview_lines(found: Overview) -> Iterator[str]:
    yield f"target: {_target(found.seen)}"
    yield from (f"note: {note}" for note in _staleness(found.seen))
    yield ""
    if not found.rows:
        yield "this repository has no worktrees"
        return
    header = ["name", "folder", "work", "drift", "verdict", "owed"]
    yield from table([header, *map(_cells, found.rows)])
    for level, title in (("replan", "will collide"), ("reverify", "will need a rerun")):
        pairs = [
            [" + ".join(p.name for p in c.patches), ", ".join(c.kinds), listed(c.symbols, _SHOWN)]
            for c in found.collisions
            if c.level == level
        ]
        if pairs:
            yield from ("", f"{title} ({level}):", *(f"  {line}" for line in table(pairs)))
    if not found.collisions:
        is_partial = found.uncompared or any(isinstance(r.status, GateError) for r in found.rows)
        yield ""
        yield "no collisions among those that could be compared" if is_partial else "no collisions"
    for pair in found.uncompared:
        yield f"{' + '.join(pair.worktrees)} could not be compared: {pair.error}"


def _cells(row: Row) -> list[str]:
    start, own = [row.name, row.worktree.root.name], row.status
    if isinstance(own, GateError):
        return [*start, "-", "-", "unknown", f"not judged: {own.message}"]
    work = [count(own.commits, "commit")] if own.commits else []
    work += [f"{len(own.uncommitted):,} uncommitted"] if own.uncommitted else []
    report = own.report
    return [*start, ", ".join(work) or "none", f"{report.drift:,}", _verdict(report), _owed(report)]


def _target(seen: Sighting) -> str:
    ref, sha = seen.target.ref, seen.target.sha
    place = sha[:7] if sha.startswith(ref) else f"{ref} at {sha[:7]}"
    return f"{place} (last known)" if seen.unreachable else place


def _staleness(seen: Sighting) -> list[str]:
    return [f"the target may have moved since; {seen.unreachable}"] if seen.unreachable else []


def _short_branch(ref: str) -> str:
    return ref.removeprefix("refs/heads/")
