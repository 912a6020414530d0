"""What git's hooks call. An agent's event is answered before click is loaded."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from gitgate.cli.output import echo, here, say
from gitgate.errors import GateError, UsageError
from gitgate.integrations import githooks
from gitgate.integrations.githooks import CLONE_HOOKS, SERVER_HOOKS, Ruling
from gitgate.integrations.probe import PROBE_VARIABLE, answer_probe
from gitgate.views.lines import Labelled
from gitgate.views.text import headline, report_lines


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="AGENT|GIT_HOOK")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(name: str, arguments: tuple[str, ...]) -> int:
    """Read an agent's event on stdin, or do a git hook's work.

    AGENT is claude, codex, cursor, gemini or copilot. GIT_HOOK is what git's hooks and hook
    managers call, with git's arguments and input: pre-push, prepare-commit-msg, commit-msg,
    post-commit, post-merge or pre-receive.
    """
    if name not in (*CLONE_HOOKS, *SERVER_HOOKS):
        raise UsageError(f"there is no hook {name!r} with these arguments", "see gitgate hook -h")
    is_pre_commit = name == "pre-push" and not arguments and "PRE_COMMIT" in os.environ
    has_input = name in ("pre-push", "pre-receive") and not is_pre_commit
    updates = os.fsdecode(sys.stdin.buffer.read()) if has_input else ""
    if os.environ.get(PROBE_VARIABLE):
        say(f"gitgate: {PROBE_VARIABLE} is set, so {name} only answers gitgate doctor")
        return answer_probe(name, arguments, updates)
    repo = here()
    if name == "pre-push":
        os.environ["GIT_ASKPASS"] = ""  # Not even a dialog: nobody expects one from a hook.
        if is_pre_commit:
            return announce(githooks.pre_push_under_pre_commit(repo))
        if len(arguments) != 2:
            raise UsageError("pre-push takes a remote's name and its URL", "run gitgate doctor")
        return announce(githooks.pre_push(repo, arguments[0], arguments[1], updates))
    if name == "pre-receive":
        from gitgate.integrations.server import pre_receive

        return announce(pre_receive(repo, updates))
    is_wrapped = githooks.WRAPPED_VARIABLE in os.environ
    if name == "post-merge":
        githooks.after_merge(repo)
    elif name == "post-commit":
        return 0 if is_wrapped else announce(githooks.after_commit(repo))
    elif arguments:
        may_refuse = name == "prepare-commit-msg" and not is_wrapped
        return announce(githooks.prepare_commit(repo, Path(arguments[0]), may_refuse))
    return 0


def announce(rulings: Iterable[Ruling]) -> int:
    worst = 0
    for ruling in rulings:
        result, worst = ruling.result, max(worst, ruling.exit_code)
        is_clear = not isinstance(result, GateError) and not (result.next and ruling.runs_count)
        stance = "refused" if ruling.exit_code else "ok" if is_clear else "warning"
        if isinstance(result, GateError):
            lines = [result.message, Labelled("hint", result.hint)]
        else:
            is_brief = not ruling.runs_count and not ruling.exit_code
            lines = [headline(result)] if is_brief else report_lines(result)
        echo([Labelled(stance, lines[0], f"gitgate {ruling.about}, "), *lines[1:]], err=True)
    return worst
