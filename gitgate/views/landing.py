"""What became of a landing, as text and JSON."""

import msgspec

from gitgate import shapes
from gitgate.commands.land import DONE, Landing
from gitgate.shapes import Document, document
from gitgate.views.documents import check_result, failure
from gitgate.views.lines import Labelled
from gitgate.views.text import next_line, report_lines
from gitgate.wording import count

_REPLY_LINES = 7


def _next(landing: Landing) -> list[str]:
    report = landing.report
    if landing.next or landing.error or landing.outcome in DONE or not report:
        return landing.next
    if report.awaits_the_target and not report.open_findings:
        return []
    if landing.outcome == "failed" and not report.waive:
        return [*report.catch_up, "gitgate land"]
    return [*(step for step in report.next if step != "gitgate verify"), "gitgate land"]


def landing_document(landing: Landing) -> Document:
    """The keys of the error and of the check, where there is one, with the landing's own on top."""
    failed = document(failure(landing.error)) if landing.error else {}
    checked = document(check_result(landing.report)) if landing.report else {}
    own = {
        "allowed": landing.exit_code == 0,
        "commit": landing.attempt.commit
        if landing.attempt and landing.outcome == "landed"
        else None,
        "notes": [*checked.get("notes", ()), *landing.notes],
        "next": _next(landing),
    }
    rest = (key for key in shapes.Landing.__struct_fields__ if hasattr(landing, key))
    return (
        failed | checked | {key: msgspec.to_builtins(getattr(landing, key)) for key in rest} | own
    )


def landing_lines(landing: Landing) -> list[str]:
    notes = [f"  note: {note}" for note in landing.notes]
    if error := landing.error:
        replies = [f"  {line}" for line in landing.replies[-_REPLY_LINES:]]
        return [
            Labelled(landing.outcome, error.message),
            *replies,
            *notes,
            Labelled("next", landing.advice) if landing.advice else Labelled("hint", error.hint),
        ]
    assert landing.report
    report, steps = landing.report, _next(landing)
    target, advice = report.situation.target.ref, ", then ".join(steps)
    judged = report_lines(report)
    body, room = judged[: len(judged) - len(next_line(report))], 8 - len(notes)
    if landing.outcome == "nothing":
        return [f"nothing to land: {target} has all that this branch has"]
    if landing.outcome == "landed" and landing.attempt:
        what, body = f"{landing.attempt.commit[:7]} on {target} by {landing.method}", []
        cost = f"{count(landing.attempts, 'attempt')}, {count(len(landing.runs), 'run')}"
        word, text = ("already landed", what) if landing.already else ("landed", f"{what} ({cost})")
        headline: str = Labelled(word, text)
    elif report.open_findings:
        return judged
    elif landing.outcome == "failed":
        headline = Labelled("not landed", str(report.failed_runs[0]))
        cure = report.cure_for_the_target or ", ".join([*steps[:-1], "commit a fix"])
        advice = f"{cure}, then gitgate land"
    elif landing.outcome == "owed":
        headline = Labelled("not landed", f"{'a run' if report.owed else 'an approval'} is owed")
        if short := next((run for run in landing.runs if run.owed), None):
            headline = Labelled("not landed", str(short))
            advice = f"do as the first line says, then {steps[-1]}"
    else:
        runs = f"run {', '.join(report.owed)}, then " if report.owed else ""
        headline = f"dry run: would {runs}land on {target} by {landing.method}"
    shown = body if not body[room:] else [*body[: room - 2], *body[-2:]]
    return [headline, *shown, *notes, *([Labelled("next", advice)] if advice else [])]
