"""The verbs that look back: log, stats."""

import json
from collections.abc import Iterator

import click

from gitgate.cli.options import json_option
from gitgate.cli.output import answer, here, wants_json
from gitgate.commands import log as logs
from gitgate.commands.attestations import statements
from gitgate.commands.stats import stats as measure
from gitgate.shapes import Event, Share, Story
from gitgate.views.lines import moment


@click.command()
@click.argument("claim", required=False, metavar="[ID]")
@click.option(
    "--last",
    type=click.IntRange(1),
    metavar="N",
    help="Only so many events. [default: 50; with --json, all]",
)
@click.option("--in-toto", is_flag=True, help="Print runs as in-toto statements, one a line.")
@json_option
def log(claim: str | None, last: int | None, in_toto: bool) -> None:
    """Show what was observed, what lapsed and what landed; or one claim's story."""
    if in_toto:
        for statement in list(statements(here(), claim)):
            click.echo(json.dumps(statement))
    elif claim is None:
        found = logs.log(here(), last or (0 if wants_json() else 50))
        answer(found, list(map(_line, found.events)) or ["nothing has happened yet"])
    else:
        story = logs.story(here(), claim)
        answer(story, _story_lines(story))


def _story_lines(story: Story) -> Iterator[str]:
    lapse = (
        f"first seen to lapse {moment(at)}" if (at := story.lapsed_at) else "never seen to lapse"
    )
    yield f"{story.kind} {story.id[:12]} by {story.issuer}, {lapse}"
    yield from (f"  {_line(event)}" for event in story.events)
    for title, is_late in (("relied on by:", False), ("still relied on afterwards by:", True)):
        if users := [f"  {_line(e)}" for e in story.relied_on_by if e.after_lapse == is_late]:
            yield from (title, *users)


def _line(event: Event) -> str:
    versions = " -> ".join(version[:7] for version in (event.old, event.new) if version)
    details = ", ".join(filter(None, (versions, event.policy and f"policy {event.policy[:7]}")))
    what = f"{event.kind} {(event.claim or '')[:12]}".strip()
    said = f"{event.reason} ({details})" if details else event.reason
    return f"{moment(event.at)}  {event.event:<11}  {what}  {said}"


@click.command()
@json_option
def stats() -> None:
    """Show how often each verdict came, how many alarms were false, and the test time saved."""
    found = measure(here())
    lines = [
        *(_row(verdict, share, "judgements") for verdict, share in found.verdicts.items()),
        _row("commit time conflicts", found.commit_time_conflicts, "commits, pushes and landings"),
        _row("lapsed approvals", found.lapsed_approvals, "approvals"),
        _row("false alarms", found.false_alarms, "reruns"),
    ]
    spent, saved = found.test_seconds_spent, found.test_seconds_saved
    lines.append(f"test time: {spent:,.1f} s spent, {saved:,.1f} s saved")
    lines += (f"missed: {test} failed, and would have been carried" for test in found.misses)
    answer(found, lines)


def _row(name: str, share: Share, noun: str) -> str:
    rate = "-" if share.rate is None else f"{share.rate:.0%}"
    return f"{name:<22}{rate:>5}  {share.count:,} of {share.of:,} {noun}"
