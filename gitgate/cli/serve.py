"""`mcp`."""

from importlib.util import find_spec

import click

from gitgate import progress
from gitgate.errors import UsageError


@click.command()
def mcp() -> int:
    """Serve check, affected, cone, status, note and recall to an agent, over stdio."""
    if not find_spec("mcp"):
        hint = "install gitgate with that extra, as in pip install '.[mcp]' in its folder"
        raise UsageError("the MCP SDK is not installed", hint)
    from gitgate.integrations.mcp import server

    progress.is_wanted.set(False)
    server.run("stdio")
    return 0
