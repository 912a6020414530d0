"""`affected`, which needs no target."""

import os

import click

from gitgate.cli.output import here, json_option, print_json, say
from gitgate.commands.affected import affected_tests
from gitgate.views.documents import SCHEMA
from gitgate.views.text import plain


@click.command()
@click.argument("old", metavar="FROM")
@click.argument("new", metavar="[TO]", required=False)
@click.option("-z", "nul", is_flag=True, help="End each test with NUL, for xargs -0.")
@json_option
def affected(old: str, new: str | None, nul: bool, as_json: bool) -> int:
    """List the tests that a change can affect. TO defaults to the workspace."""
    repo = here()
    selection = affected_tests(repo, old, new)
    if as_json:
        print_json({"schema": SCHEMA, "tests": selection.tests, "all_tests": selection.everything})
        return 0
    if selection.everything or not selection.tests:
        say("any test can be affected" if selection.everything else "no test can be affected")
    for test in ["."] if selection.everything else selection.tests:
        path, separator, name = test.partition("::")
        path = os.path.relpath(repo.root / path) if repo.root else path
        # A runner must not take a file for an option, or for a file of options.
        argument = f"{'./' * path.startswith(('-', '@'))}{path}{separator}{name}"
        click.echo(os.fsencode(f"{argument}\0") if nul else plain(argument), nl=not nul)
    return 0
