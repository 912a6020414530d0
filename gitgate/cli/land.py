"""`land`."""

import click

from gitgate.candidate.resolve import Request
from gitgate.cli.output import base_option, echo, here, json_option, print_json, say, target_option
from gitgate.commands import land as workflow
from gitgate.commands.verify import Console
from gitgate.views.landing import exit_code, landing_document, landing_lines


@click.command()
@base_option
@target_option
@click.option("--dry-run", is_flag=True, help="Say what would happen; run and change nothing.")
@click.option(
    "--attempts",
    type=click.IntRange(1, 1000),
    default=workflow.ATTEMPTS,
    show_default=True,
    metavar="N",
    help="How often to try while the target keeps moving.",
)
@json_option
def land(base: str | None, target: str | None, dry_run: bool, attempts: int, as_json: bool) -> int:
    """Put this branch's commits on the target, having run only what is owed."""
    request = Request(base, target=target)
    landing = workflow.land(here(), request, Console(say, as_json), attempts, dry_run)
    if as_json:
        print_json(landing_document(landing))
    if landing.error or not as_json:
        echo(landing_lines(landing), err=bool(landing.error))
    return exit_code(landing)
