"""The verbs that land a patch, and show where it stands: land, status."""

from typing import Any

import click

from gitgate.candidate.resolve import Request
from gitgate.cli.options import json_option, target_option, workspace_options
from gitgate.cli.output import answer, echo, here, print_json, run_output, wants_json
from gitgate.commands import land as landing
from gitgate.commands import status as statuses
from gitgate.views.landing import landing_document, landing_lines
from gitgate.views.status import overview_lines, overview_result, status_lines, status_result


@click.command()
@workspace_options
@click.option("--dry-run", is_flag=True, help="Say what would happen; run and change nothing.")
@click.option(
    "--attempts",
    type=click.IntRange(1, 1000),
    default=landing.ATTEMPTS,
    show_default=True,
    metavar="N",
    help="How often to try while the target keeps moving.",
)
@json_option
def land(dry_run: bool, attempts: int, **flags: Any) -> int:
    """Put this branch's commits on the target, having run only what is owed."""
    done = landing.land(here(), Request(**flags), run_output(), attempts, dry_run)
    if wants_json():
        print_json(landing_document(done))
    if done.error or not wants_json():
        echo(landing_lines(done), err=bool(done.error))
    return done.exit_code


@click.command()
@click.option(
    "--all", "everywhere", is_flag=True, help="Every worktree, and which of them will collide."
)
@target_option
@json_option
def status(everywhere: bool, target: str | None) -> None:
    """Show this candidate, its claims and what is owed."""
    if everywhere:
        found = statuses.status_of_all(here(), target)
        answer(overview_result(found), overview_lines(found))
    else:
        own = statuses.status(here(), target)
        answer(status_result(own), status_lines(own))
