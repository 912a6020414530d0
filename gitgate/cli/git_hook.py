"""`gitgate hook GIT_HOOK`. Most commits have nothing to say, so what prints is loaded last."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.integrations import githooks
from gitgate.integrations.githooks import CLONE_HOOKS, PROBE_VARIABLE, SERVER_HOOKS, Ruling


def git_hook(name: str, arguments: tuple[str, ...]) -> int:
    if name not in (*CLONE_HOOKS, *SERVER_HOOKS):
        raise UsageError(f"there is no hook {name!r} with these arguments", "see gitgate hook -h")
    is_pre_commit = name == "pre-push" and not arguments and "PRE_COMMIT" in os.environ
    has_input = name in ("pre-push", "pre-receive") and not is_pre_commit
    updates = os.fsdecode(sys.stdin.buffer.read()) if has_input else ""
    if os.environ.get(PROBE_VARIABLE):
        from gitgate.integrations.probe import answer_probe

        print(
            f"gitgate: {PROBE_VARIABLE} is set, so {name} only answers gitgate doctor",
            file=sys.stderr,
        )
        return answer_probe(name, arguments, updates)
    repo = Repo.discover(Path())
    if name == "pre-push":
        from gitgate.integrations.pre_push import pre_push, pre_push_under_pre_commit

        os.environ["GIT_ASKPASS"] = ""  # Not even a dialog: nobody expects one from a hook.
        if is_pre_commit:
            return announce(pre_push_under_pre_commit(repo))
        if len(arguments) != 2:
            raise UsageError("pre-push takes a remote's name and its URL", "run gitgate doctor")
        return announce(pre_push(repo, arguments[0], arguments[1], updates))
    if name == "pre-receive":
        from gitgate.integrations.server import pre_receive

        return announce(pre_receive(repo, updates))
    is_wrapped = githooks.WRAPPED_VARIABLE in os.environ
    if name == "post-merge":
        githooks.after_merge(repo)
    elif name == "post-commit":
        return 0 if is_wrapped else announce(githooks.after_commit(repo))
    elif arguments and name == "commit-msg":
        return announce(githooks.prepare_commit(repo, Path(arguments[0]), False, None))
    elif arguments:
        # git names the message's source, and pre-commit keeps that to itself.
        is_new = arguments[1:2] != ("commit",) and "PRE_COMMIT" not in os.environ
        return announce(githooks.prepare_commit(repo, Path(arguments[0]), not is_wrapped, is_new))
    return 0


def announce(rulings: Iterable[Ruling]) -> int:
    """Prints the rulings, and returns the worst of their exit codes."""
    worst = 0
    for ruling in rulings:
        from gitgate.cli.output import echo
        from gitgate.views.lines import Labelled
        from gitgate.views.text import headline, report_lines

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
