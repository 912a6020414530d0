"""The verbs that need no target: affected, cone."""

import os

import click

from gitgate.cli.options import json_option
from gitgate.cli.output import here, print_json, say, wants_json
from gitgate.commands.affected import affected as find_affected
from gitgate.commands.cone import cone as find_cone
from gitgate.errors import UsageError
from gitgate.views import drawing
from gitgate.views.cone import cone_result
from gitgate.views.lines import plain


@click.command()
@click.argument("old", metavar="[FROM]", default="HEAD")
@click.argument("new", metavar="[TO]", required=False)
@click.option("-z", "nul", is_flag=True, help="End each test with NUL, for xargs -0.")
@json_option
def affected(old: str, new: str | None, nul: bool) -> None:
    """List the tests that a change can affect. FROM defaults to HEAD, TO to the workspace."""
    repo = here()
    found = find_affected(repo, old, new)
    if wants_json():
        print_json(found)
        return
    if found.all_tests or not found.tests:
        say("any test can be affected" if found.all_tests else "no test can be affected")
    for test in ["."] if found.all_tests else found.tests:
        path, separator, name = test.partition("::")
        path = os.path.relpath(repo.root / path) if repo.root else path
        # A runner must not take a file for an option, or for a file of options.
        argument = f"{'./' * path.startswith(('-', '@'))}{path}{separator}{name}"
        click.echo(os.fsencode(f"{argument}\0") if nul else plain(argument), nl=not nul)


@click.command()
@click.argument("subject", metavar="SYMBOL|PATH")
@click.option("--head", metavar="REV", help="The commit to look at. [default: the workspace]")
@click.option(
    "--format",
    type=click.Choice(["tree", "json", "dot", "mermaid"]),
    help="How to print it. [default: tree]",
)
@click.option(
    "--depth",
    type=click.IntRange(min=0),
    metavar="N",
    help="Draw all within N links; 0 for no limit. [default: 2, and long lists are cut]",
)
@json_option
def cone(subject: str, head: str | None, format: str | None, depth: int | None) -> None:
    """Show what a symbol or file depends on, what depends on it, and why."""
    if format == "json":
        click.get_current_context().obj["json"] = True  # so that an error is JSON too
    elif format and wants_json():
        raise UsageError(f"--json and --format {format} disagree", "give one of them")
    found = find_cone(here(), subject, head)
    if wants_json():
        print_json(cone_result(found))
    else:
        draw = {"tree": drawing.tree, "dot": drawing.dot, "mermaid": drawing.mermaid}
        click.echo("\n".join(draw[format or "tree"](found, depth)))
