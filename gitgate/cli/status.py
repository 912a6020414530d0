"""`status`."""

import click

from gitgate.cli.output import answer, here, json_option, target_option
from gitgate.views.status import (
    overview_document,
    overview_lines,
    standing_document,
    standing_lines,
)
from gitgate.workflows.status import overview, sight, standing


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
    own = standing(repo, seen.target)
    return answer(as_json, standing_document(own, seen), standing_lines(own, seen))
