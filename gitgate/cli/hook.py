"""`hook`, as the help shows it. The usual calls are answered before click is loaded."""

import click

from gitgate.cli.git_hook import git_hook


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="AGENT|GIT_HOOK")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(name: str, arguments: tuple[str, ...]) -> int:
    """Read an agent's event on stdin, or do a git hook's work.

    AGENT is claude, codex, cursor, gemini, copilot or opencode. GIT_HOOK is what git's hooks and
    hook managers call, with git's arguments and input: pre-push, prepare-commit-msg, commit-msg,
    post-commit, post-merge or pre-receive.
    """
    return git_hook(name, arguments)
