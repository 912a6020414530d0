"""What became of a landing, as text and JSON."""

from dataclasses import asdict

from gitgate.commands.check import FAILED
from gitgate.commands.land import Landing
from gitgate.views.documents import Document, error_document, report_document
from gitgate.views.text import count, for_the_target, render

_DONE = ("landed", "nothing")
_REPLY_LINES = 7


def exit_code(landing: Landing) -> int:
    if landing.error:
        return landing.error.exit_code
    if landing.outcome in _DONE or not landing.report:
        return 0
    return FAILED if landing.outcome == "failed" else landing.report.exit_code


def _next(landing: Landing) -> list[str]:
    report = landing.report
    if landing.next or landing.error or landing.outcome in _DONE or not report:
        return landing.next
    if report.awaits_the_target and not report.open_findings:
        return []
    if landing.outcome == "failed" and not report.waive:
        return [*report.catch_up, "gitgate land"]
    return [*(step for step in report.next if step != "gitgate verify"), "gitgate land"]


def landing_document(landing: Landing) -> Document:
    document = report_document(landing.report) if landing.report else {}
    if landing.error:
        document = error_document(landing.error) | document
    return document | {
        "allowed": exit_code(landing) == 0,
        "outcome": landing.outcome,
        "commit": landing.attempt.commit
        if landing.attempt and landing.outcome == "landed"
        else None,
        "method": landing.method,
        "already": landing.already,
        "branch_moved": landing.moved,
        "attempts": landing.attempts,
        "runs": [asdict(run) for run in landing.runs],
        "replies": list(landing.replies),
        "notes": [*document.get("notes", ()), *landing.notes],
        "next": _next(landing),
    }


def landing_lines(landing: Landing) -> list[str]:
    notes = [f"  note: {note}" for note in landing.notes]
    if error := landing.error:
        replies = [f"  {line}" for line in landing.replies[-_REPLY_LINES:]]
        return [f"{landing.outcome}: {error.message}", *replies, *notes, f"hint: {error.hint}"]
    assert landing.report
    report, steps = landing.report, _next(landing)
    target = report.situation.target.ref
    closing = [f"next: {', then '.join(steps)}"] if steps else []
    if landing.outcome == "nothing":
        return [f"nothing to land: {target} has all that this branch has"]
    if landing.outcome == "landed" and landing.attempt:
        what = f"{landing.attempt.commit[:7]} on {target} by {landing.method}"
        cost = f"{count(landing.attempts, 'attempt')}, {count(len(landing.runs), 'run')}"
        headline = f"already landed: {what}" if landing.already else f"landed: {what} ({cost})"
        return [headline, *notes, *closing]
    judged = render(report).split("\n")
    if report.open_findings:
        return judged
    if landing.outcome == "failed":
        failed = next(run for run in landing.runs if run.has_failed)
        headline = f"not landed: {failed.verifier}: {failed.summary}"
        cure = for_the_target(report) or ", ".join([*steps[:-1], "commit a fix"])
        closing = [f"next: {cure}, then gitgate land"]
    elif landing.outcome == "owed":
        headline = f"not landed: {'a run' if report.owed else 'an approval'} is owed"
        if short := next((run for run in landing.runs if run.owed), None):
            headline = f"not landed: {short.verifier}: {short.summary}"
            closing = [f"next: do as the first line says, then {steps[-1]}"]
    else:
        runs = f"run {', '.join(report.owed)}, then " if report.owed else ""
        headline = f"dry run: would {runs}land on {target} by {landing.method}"
    body = [line for line in judged if not line.startswith("next: ")]
    room = 8 - len(notes)
    shown = body if len(body) <= room else [*body[: room - 2], *body[-2:]]
    return [headline, *shown, *notes, *closing]
