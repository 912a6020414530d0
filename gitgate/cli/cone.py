"""`cone`."""

import click

from gitgate.cli.output import here, json_option, print_json
from gitgate.commands.cone import cone as find_cone
from gitgate.errors import UsageError
from gitgate.views import drawing
from gitgate.views.cone import cone_document


def _note_format(context: click.Context, _: click.Parameter, wanted: str | None) -> str | None:
    if wanted == "json":
        context.ensure_object(dict)["json"] = True  # so that an error is JSON too
    return wanted


@click.command()
@click.argument("subject", metavar="SYMBOL|PATH")
@click.option("--head", metavar="REV", help="The commit to look at. [default: the workspace]")
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "json", "dot", "mermaid"]),
    callback=_note_format,
    help="How to print it. [default: tree]",
)
@click.option(
    "--depth",
    type=click.IntRange(min=0),
    metavar="N",
    help="Draw all within N links; 0 for no limit. [default: 2, and long lists are cut]",
)
@json_option
def cone(subject: str, head: str | None, form: str | None, depth: int | None, as_json: bool) -> int:
    """Show what a symbol or file depends on, what depends on it, and why."""
    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} disagree", "give one of them")
    found = find_cone(here(), subject, head)
    if as_json or form == "json":
        print_json(cone_document(found))
    else:
        draw = {"tree": drawing.tree, "dot": drawing.dot, "mermaid": drawing.mermaid}
        click.echo("\n".join(draw[form or "tree"](found, depth)))
    return 0
