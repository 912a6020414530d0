"""The verbs for other programs: schema, completion, mcp."""

from importlib.util import find_spec

import click
from click.shell_completion import get_completion_class

from gitgate import progress
from gitgate.cli.output import print_json
from gitgate.errors import UsageError
from gitgate.shapes import BY_VERB, json_schema


@click.command()
@click.argument("verb", type=click.Choice(list(BY_VERB)), default="check", metavar="[VERB]")
def schema(verb: str) -> None:
    """Print the JSON Schema of a verb's --json output; by default, check's."""
    print_json(json_schema(verb))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes verbs, flags and branches."""
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "gitgate", "_GITGATE_COMPLETE").source())


@click.command()
def mcp() -> None:
    """Serve check, affected, cone, status, note and recall to an agent, over stdio."""
    if not find_spec("mcp"):
        hint = "install gitgate with that extra, as in pip install '.[mcp]' in its folder"
        raise UsageError("the MCP SDK is not installed", hint)
    from gitgate.integrations.mcp import server

    progress.is_wanted.set(False)
    server.run("stdio")
