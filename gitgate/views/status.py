"""Where a candidate stands, or every worktree and their collisions, as text and JSON."""

from collections.abc import Iterator, Sequence

from gitgate.candidate.collisions import Clash, Collision
from gitgate.claims.evaluate import Status
from gitgate.commands.check import Report
from gitgate.commands.status import Overview, Row, Sighting, WorkStatus
from gitgate.errors import GateError
from gitgate.views.documents import SCHEMA, Document, report_document
from gitgate.views.text import count, plain, render, targets_failures

_SHOWN = 3  # of any list in text; JSON has them all
_SOURCES = {
    "merge-base": "the merge base",
    "record": "from gitgate's record",
    "run": "pinned by gitgate run",
}


def status_document(own: WorkStatus, seen: Sighting) -> Document:
    return report_document(own.report) | {
        # As for `check`, nothing is allowed on a target that may have moved unseen.
        "allowed": own.report.allowed and not seen.unreachable,
        "unreachable": seen.unreachable or None,
        "branch": _short_branch(own.branch) or None,
        "commits": own.commits,
        "uncommitted": own.uncommitted,
        "drift": own.report.drift,
    }


def overview_document(found: Overview, seen: Sighting) -> Document:
    return {
        "schema": SCHEMA,
        "target": {"ref": seen.target.ref, "sha": seen.target.sha},
        "unreachable": seen.unreachable or None,
        "worktrees": [_row_document(row, seen) for row in found.rows],
        "collisions": list(map(_collision_document, found.collisions)),
        "uncompared": [{"worktrees": names, "error": why} for *names, why in found.uncompared],
    }


def _row_document(row: Row, seen: Sighting) -> Document:
    identity = {
        "name": row.name,
        "path": str(row.worktree.root),
        "branch": _short_branch(row.worktree.branch) or None,
        "head": row.worktree.head or None,
    }
    if isinstance(row.status, GateError):
        error = {"error": row.status.message, "hint": row.status.hint}
        return identity | {"verdict": "unknown", "allowed": False} | error
    return identity | {"error": None} | status_document(row.status, seen)


def _collision_document(collision: Collision) -> Document:
    return {
        "worktrees": [patch.name for patch in collision.patches],
        "level": collision.level,
        "symbols": collision.symbols,
        "findings": list(map(clash_document, collision.clashes)),
    }


def clash_document(clash: Clash) -> Document:
    keys = ("kind", "level", "message", "path", "chain")
    return {key: getattr(clash.finding, key) for key in keys} | {"symbols": clash.symbols}


def status_lines(own: WorkStatus, seen: Sighting) -> Iterator[str]:
    report, situation = own.report, own.report.situation
    base = situation.candidate.base
    drift = f"{count(report.drift, 'commit')} since the base" if report.drift else "not moved"
    sections = {
        "branch": [_short_branch(own.branch) or "none (detached head)"],
        "base": [f"{base.sha[:7]}, {_SOURCES.get(base.source, f'from the {base.source}')}"],
        "head": [f"{situation.candidate.work.head[:7]}, {count(own.commits, 'commit')} to land"],
        "uncommitted": [_listed(own.uncommitted) or "nothing"],
        "target": [f"{_target(seen)}, {drift}"],
        "note": [*_staleness(seen), *situation.notes],
        "verdict": [report.verdict, *_findings(report)],
        "claims": list(_claims(report)) or ["none"],
        "owed": [_owed(report)],
    }
    yield from _table(
        [["" if i else title, line] for title, s in sections.items() for i, line in enumerate(s)]
    )
    yield _next(own, seen)


def _findings(report: Report) -> Iterator[str]:
    findings = report.open_findings or [f for f in report.findings if not f.acknowledged]
    for finding in findings[:_SHOWN]:
        place = f"{finding.path}:{finding.line}  " if finding.path else ""
        yield f"{finding.kind} {finding.id}  {place}{finding.message}"
    if findings[_SHOWN:]:
        yield f"and {len(findings) - _SHOWN} more: gitgate check --verbose"


def _claims(report: Report) -> Iterator[str]:
    for name, evidence in report.evidence.items():
        run, state = evidence.run, evidence.status
        past = f"{'passed' if run.passed else 'failed'} on {run.target[:7]}"
        reason = "" if state.state in ("valid", "failed") else f"; {state.reason}"
        flaky = "; flaky" if evidence.flaky or evidence.flaky_tests else ""
        yield f"{name}: {state.state} ({past}{reason}{flaky})"
    yield from targets_failures(report)
    for approval in report.approvals:
        yield f"approval by {approval.reviewer}: {_standing(approval.status)}"
    for assumed in report.assumptions:
        yield f"assumes {assumed.key}: {_standing(assumed.status)}"
    for finding in report.findings:
        if given := finding.acknowledged:
            how = "waived by force" if given.forced else "acknowledged"
            yield f"{finding.kind} {finding.id}: {how} ({given.by}: {given.reason})"


def _standing(status: Status) -> str:
    return status.state if status.holds else f"{status.state} ({status.reason})"


def _owed(report: Report) -> str:
    findings = [count(len(report.open_findings), "finding")] if report.open_findings else []
    runs = ", ".join(report.owed) if report.situation.policy.verifiers else "the tests"
    owed = [*findings, *([f"a run of {runs}"] if report.owed else [])]
    return " and ".join([*owed, *(["an approval"] if report.wanted_approvals else [])]) or "nothing"


def _next(own: WorkStatus, seen: Sighting) -> str:
    if seen.unreachable:
        return "next: gitgate check, once the remote answers"
    if own.report.next or own.report.awaits_the_target:
        return render(own.report).rpartition("\n")[2]  # so that it is worded as `check` has it
    if own.is_empty:
        return "nothing to land"
    return f"next: {'commit the work, then ' if own.uncommitted else ''}gitgate land"


def overview_lines(found: Overview, seen: Sighting) -> Iterator[str]:
    yield f"target: {_target(seen)}"
    yield from (f"note: {note}" for note in _staleness(seen))
    yield ""
    if not found.rows:
        yield "this repository has no worktrees"
        return
    header = ["name", "folder", "work", "drift", "verdict", "owed"]
    yield from _table([header, *map(_cells, found.rows)])
    for level, title in (("replan", "will collide"), ("reverify", "will need a rerun")):
        pairs = [
            [" + ".join(p.name for p in c.patches), ", ".join(c.kinds), _listed(c.symbols)]
            for c in found.collisions
            if c.level == level
        ]
        if pairs:
            yield from ("", f"{title} ({level}):", *(f"  {line}" for line in _table(pairs)))
    if not found.collisions:
        is_partial = found.uncompared or any(isinstance(r.status, GateError) for r in found.rows)
        yield ""
        yield "no collisions among those that could be compared" if is_partial else "no collisions"
    for one, other, why in found.uncompared:
        yield f"{one} + {other} could not be compared: {why}"


def _cells(row: Row) -> list[str]:
    start, own = [row.name, row.worktree.root.name], row.status
    if isinstance(own, GateError):
        return [*start, "-", "-", "unknown", f"not judged: {own.message}"]
    work = [count(own.commits, "commit")] if own.commits else []
    work += [f"{len(own.uncommitted):,} uncommitted"] if own.uncommitted else []
    report = own.report
    return [*start, ", ".join(work) or "none", f"{report.drift:,}", report.verdict, _owed(report)]


def _target(seen: Sighting) -> str:
    ref, sha = seen.target.ref, seen.target.sha
    place = sha[:7] if sha.startswith(ref) else f"{ref} at {sha[:7]}"
    return f"{place} (last known)" if seen.unreachable else place


def _staleness(seen: Sighting) -> list[str]:
    return [f"the target may have moved since; {seen.unreachable}"] if seen.unreachable else []


def _short_branch(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" if items[_SHOWN:] else ""
    return ", ".join(items[:_SHOWN]) + more


def _table(rows: list[list[str]]) -> Iterator[str]:
    rows = [list(map(plain, row)) for row in rows]  # first, as escapes take room
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
