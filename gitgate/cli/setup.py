"""The verbs that put gitgate in the way of commits and pushes: init, run, and the hooks' entry."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from gitgate.cli.output import here, say
from gitgate.cli.text import headline, plain, render
from gitgate.errors import GateError, UsageError
from gitgate.integrations import githooks
from gitgate.integrations.githooks import CLONE_HOOKS, SERVER_HOOKS, Ruling
from gitgate.workflows.candidate import record_candidate
from gitgate.workflows.check import check
from gitgate.workflows.earlier import pin


@click.command()
@click.option("--remove", is_flag=True, help="Undo it.")
def init(remove: bool) -> int:
    """Write a first policy and install the git hooks."""
    from gitgate.integrations import install

    for line in (install.remove if remove else install.install)(here()):
        click.echo(plain(line))
    return 0


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--strict", is_flag=True, help="Refuse to commit on replan.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run(strict: bool, command: tuple[str, ...]) -> int:
    """Wrap a commit command, or a whole agent: pin the base before, report drift after."""
    from gitgate.integrations.wrap import commit_gate, is_commit, run_wrapped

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
            and not (report := check(before)).allowed
        ):
            return _announce([Ruling("commit", report, report.exit_code)])
    with commit_gate(repo, strict, is_commit(words)) as env:
        code = run_wrapped(
            words, {**env, githooks.WRAPPED_VARIABLE: "1"} if is_commit(words) else env
        )
    _announce(githooks.after_commit(repo, always=True))
    if code < 0:  # End as it did, so that the caller sees the same signal.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code


@click.command(hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("name", type=click.Choice([*CLONE_HOOKS, *SERVER_HOOKS]))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(name: str, arguments: tuple[str, ...]) -> int:
    """What the installed git hooks call."""
    repo = here()
    if name == "pre-push":
        if len(arguments) != 2:
            raise UsageError("pre-push takes a remote's name and its URL", "run gitgate init")
        os.environ["GIT_ASKPASS"] = ""  # Not even a dialog: nobody expects one from a hook.
        updates = os.fsdecode(sys.stdin.buffer.read())
        return _announce(githooks.pre_push(repo, arguments[0], arguments[1], updates))
    if name == "pre-receive":
        from gitgate.integrations.server import pre_receive

        return _announce(pre_receive(repo, os.fsdecode(sys.stdin.buffer.read())))
    is_wrapped = githooks.WRAPPED_VARIABLE in os.environ
    if name == "post-merge":
        githooks.after_merge(repo)
    elif name == "post-commit":
        return 0 if is_wrapped else _announce(githooks.after_commit(repo))
    elif arguments:
        may_refuse = name == "prepare-commit-msg" and not is_wrapped
        return _announce(githooks.prepare_commit(repo, Path(arguments[0]), may_refuse))
    return 0


def _announce(rulings: Iterable[Ruling]) -> int:
    worst = 0
    for ruling in rulings:
        result, worst = ruling.result, max(worst, ruling.exit_code)
        is_clear = not isinstance(result, GateError) and not (result.next and ruling.runs_count)
        stance = "refused" if ruling.exit_code else "ok" if is_clear else "warning"
        prefix = plain(f"gitgate {ruling.about}, {stance}: ")
        if isinstance(result, GateError):
            say(prefix + result.message)
            say(f"hint: {result.hint}")
        else:
            is_brief = not ruling.runs_count and not ruling.exit_code
            click.echo(prefix + (headline if is_brief else render)(result), err=True)
    return worst
