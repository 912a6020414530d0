"""The verb that takes a candidate onto the target."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gitgate.cli.gate import FAILED
from gitgate.cli.output import base_option, here, json_option, print_json, say, target_option
from gitgate.views.documents import Document, error_document, report_document
from gitgate.views.text import count, plain, render
from gitgate.workflows.candidate import Request

if TYPE_CHECKING:
    from gitgate.workflows.land import Landing

_DONE = ("landed", "nothing")
_REPLY_LINES = 7


@click.command()
@base_option
@target_option
@click.option("--dry-run", is_flag=True, help="Say what would happen; run and change nothing.")
@click.option(
    "--attempts",
    type=click.IntRange(1, 1000),
    default=32,  # An attempt is lost only to another landing, so this many agents all get through.
    show_default=True,
    metavar="N",
    help="How often to try while the target keeps moving.",
)
@json_option
def land(base: str | None, target: str | None, dry_run: bool, attempts: int, as_json: bool) -> int:
    """Put this branch's commits on the target, having run only what is owed."""
    from gitgate.workflows import land as workflow
    from gitgate.workflows.verify import Console

    request = Request(base, target=target)
    landing = workflow.land(here(), request, Console(say, as_json), attempts, dry_run)
    if as_json:
        print_json(_document(landing))
    if landing.error or not as_json:
        click.echo("\n".join(map(plain, _lines(landing))), err=bool(landing.error))
    return _exit_code(landing)


def _exit_code(landing: "Landing") -> int:
    if landing.error:
        return landing.error.exit_code
    if landing.outcome in _DONE or not landing.report:
        return 0
    return FAILED if landing.outcome == "failed" else landing.report.exit_code


def _next(landing: "Landing") -> list[str]:
    report = landing.report
    if landing.next or landing.error or landing.outcome in _DONE or not report:
        return landing.next
    if landing.outcome == "failed":
        return [*report.catch_up, "gitgate land"]
    return [*(step for step in report.next if step != "gitgate verify"), "gitgate land"]


def _document(landing: "Landing") -> Document:
    document = report_document(landing.report) if landing.report else {}
    if landing.error:
        document = error_document(landing.error) | document
    return document | {
        "allowed": _exit_code(landing) == 0,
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


def _lines(landing: "Landing") -> list[str]:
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
        failed = next(run for run in landing.runs if not run.passed)
        headline = f"not landed: {failed.verifier}: {failed.summary}"
        closing = [f"next: {', '.join([*steps[:-1], 'commit a fix'])}, then {steps[-1]}"]
    elif landing.outcome == "owed":
        headline = f"not landed: {'a run' if report.owed else 'an approval'} is owed"
    else:
        runs = f"run {', '.join(report.owed)}, then " if report.owed else ""
        headline = f"dry run: would {runs}land on {target} by {landing.method}"
    body = [line for line in judged if not line.startswith("next: ")]
    room = 8 - len(notes)
    shown = body if len(body) <= room else [*body[: room - 2], *body[-2:]]
    return [headline, *shown, *notes, *closing]
