"""What to say to an event. Before a command, anything that is said denies it."""

import os
import signal
from pathlib import Path
from typing import NoReturn

from gitgate.errors import GateError, UsageError
from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.vendors import AFTER, BEFORE, START, TIMEOUT

_LONGEST = 9_500  # characters


class OutOfTimeError(Exception):
    """Not a GateError, which a command would take for an answer and go on."""


def _give_up(*_: object) -> NoReturn:
    raise OutOfTimeError


def respond(event: Event) -> tuple[str, str]:
    """The words for the agent, and those for its log."""
    os.environ["GIT_ASKPASS"] = ""  # Nobody expects a dialog from a hook.
    handler = signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(TIMEOUT - 20)
    try:
        return (_before(event) if event.moment == BEFORE else _advise(event))[:_LONGEST], ""
    except GateError as error:
        message, hint = error.message, error.hint
    except OutOfTimeError:
        message, hint = "judging took too long", "run gitgate check, then try again"
    except Exception as error:
        message, hint = f"unexpected {error!r}", "this is a fault in gitgate; run gitgate check"
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
    if event.moment == BEFORE:
        return _refusal("gitgate refused this", message, hint), ""
    return "", _refusal("gitgate", message, hint)


def _refusal(prefix: str, message: str, hint: str) -> str:
    lines = (f"{prefix}: {message[:1000]}", f"next: {hint[:1000]}")
    # Without `views.lines.plain`, whose imports may be the very thing that has failed.
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in x) for x in lines)


def _before(event: Event) -> str:
    # Imported here, so that a broken installation denies, and does not merely crash.
    from gitgate.integrations.agents import gitline, shell, skips

    steps = list(gitline.steps(shell.commands(event.command, event.folder)))
    for step in steps:
        if objection := skips.objection(step):
            return _refusal("gitgate refused this", *objection)
    if not any(map(gitline.is_gated, steps)):
        return ""
    from gitgate.integrations.agents.pushes import rulings
    from gitgate.views.lines import plain
    from gitgate.views.text import render

    for ruling in rulings(steps, event.folder):
        if ruling.exit_code:
            prefix, result = f"gitgate refused this {ruling.about}", ruling.result
            if isinstance(result, GateError):
                return _refusal(prefix, result.message, result.hint)
            return f"{plain(prefix)}. {render(result)}"
    return ""


def _advise(event: Event) -> str:
    from gitgate.git.repo import Repo

    try:
        repo = Repo.discover(Path(event.folder))
    except UsageError:
        return ""
    if repo.root is None:
        return ""
    from gitgate.integrations.agents.session import Session

    session = Session(repo, event)
    return {START: session.start, AFTER: session.after_tool}.get(event.moment, session.stop)()
