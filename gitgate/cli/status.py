"""`status`."""

import click

from gitgate.cli.output import answer, here, json_option, target_option
from gitgate.commands.status import overview, sight, work_status
from gitgate.views.status import (
    overview_document,
    overview_lines,
    status_document,
    status_lines,
)


@click.command()
@click.option(
    "--all", "everywhere", is_flag=True, help="Every worktree, and which of them will collide."
)
@target_option
@json_option
def status(everywhere: bool, target: str | None, as_json: bool) -> int:
    """Show this candidate, its claims and what is owed."""
    repo = here()
    seen = sight(repo, target)
    if everywhere:
        found = overview(repo, seen.target)
        return answer(as_json, overview_document(found, seen), overview_lines(found, seen))
    own = work_status(repo, seen.target)
    return answer(as_json, status_document(own, seen), status_lines(own, seen))
