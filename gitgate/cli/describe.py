"""The verbs that describe gitgate to other programs: schema, completion."""

import click
from click.shell_completion import get_completion_class

from gitgate.cli.output import print_json
from gitgate.views.shapes import BY_VERB, json_schema


@click.command()
@click.argument("verb", type=click.Choice(list(BY_VERB)), default="check", metavar="[VERB]")
def schema(verb: str) -> int:
    """Print the JSON Schema of a verb's --json output; by default, check's."""
    print_json(json_schema(verb))
    return 0


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> int:
    """Print the script that completes verbs, flags and branches."""
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "gitgate", "_GITGATE_COMPLETE").source())
    return 0
