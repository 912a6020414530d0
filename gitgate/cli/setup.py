"""The verbs that put gitgate in the way of commits and pushes: init, run."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import click

from gitgate.candidate.pins import pin
from gitgate.candidate.resolve import record_candidate
from gitgate.cli.git_hook import announce
from gitgate.cli.output import echo, here
from gitgate.commands.check import report_on
from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.integrations import githooks
from gitgate.integrations.agents.vendors import VENDORS
from gitgate.integrations.githooks import Ruling


@click.command()
@click.option(
    "--agent",
    "agents",
    type=click.Choice(list(VENDORS)),
    multiple=True,
    help="Add hooks to this agent's settings instead.",
)
@click.option("--user", "is_users", is_flag=True, help="For Gemini: your settings, for any folder.")
@click.option("--remove", is_flag=True, help="Undo it. Without --agent, for every agent too.")
def init(agents: tuple[str, ...], is_users: bool, remove: bool) -> None:
    """Write a first policy and install the git hooks, or an agent's."""
    echo(_set_up_for_user(agents, remove) if is_users else _set_up(here(), agents, remove))


def _set_up_for_user(agents: Sequence[str], remove: bool) -> Iterator[str]:
    from gitgate.integrations.agents import settings

    if set(agents) != {"gemini"}:
        raise UsageError("--user goes with --agent gemini", "the others find a project's settings")
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    return (
        settings.remove(home, "gemini")
        if remove
        else settings.install(home, "gemini", is_users=True)
    )


def _set_up(repo: Repo, agents: Sequence[str], remove: bool) -> Iterator[str]:
    from gitgate.integrations import install
    from gitgate.integrations.agents import settings

    if not agents:
        yield from (install.remove if remove else install.install)(repo)
        agents = settings.installed(repo.root) if remove and repo.root else ()
    elif repo.root is None:
        raise UsageError("a bare repository has no agent's settings", "run this in a worktree")
    elif not remove and not repo.config("gitgate.python"):
        yield "this sets up the agent only; gitgate init adds a policy and git's own hooks"
    for agent in agents:
        for root in settings.roots_for(repo, agent):
            yield from (settings.remove if remove else settings.install)(root, agent)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--strict", is_flag=True, help="Refuse to commit on replan.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run(strict: bool, command: tuple[str, ...]) -> int:
    """Wrap a commit command, or a whole agent: pin the base before, report drift after."""
    from gitgate.integrations.wrap import commit_gate, is_commit, makes_commits, run_wrapped

    repo, words = here(), list(command)
    if repo.root is None:
        raise UsageError("a bare repository has no workspace to watch", "run this in a worktree")
    try:
        before = githooks.commit_situation(repo, strict=strict)
    except GateError:
        if strict:  # Otherwise the command may put it right; if not, it is reported afterwards.
            raise
    else:
        record_candidate(before)
        os.environ.update(pin(repo, before.candidate.base.sha))
        if (
            (strict := before.policy.strict)
            and is_commit(words)
            and not (report := report_on(before)).allowed
        ):
            return announce([Ruling("commit", report, report.exit_code)])
    with commit_gate(repo, strict, makes_commits(words)) as env:
        code = run_wrapped(
            words, {**env, githooks.WRAPPED_VARIABLE: "1"} if is_commit(words) else env
        )
    announce(githooks.after_commit(repo, always=True))
    if code < 0:  # End as it did, so that the caller sees the same signal.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code
