"""What to say to an event. Before a command, anything that is said denies it."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from gitgate.errors import GateError, UsageError
from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.vendors import AFTER, BEFORE, START, TIMEOUT

if TYPE_CHECKING:
    from gitgate.git.repo import Repo
    from gitgate.integrations.githooks import Ruling

_LONGEST = 9_500  # characters


class OutOfTimeError(Exception):
    """Not a GateError, which a command would take for an answer and go on."""


def _give_up(*_: object) -> NoReturn:
    raise OutOfTimeError


class Answer(NamedTuple):
    words: str = ""  # for the agent
    remark: str = ""  # for its log
    command: str = ""  # to run in place of the one that it asked for


def respond(event: Event) -> Answer:
    os.environ["GIT_ASKPASS"] = ""  # Nobody expects a dialog from a hook.
    handler = signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(TIMEOUT - 20)
    try:
        if words := _before(event) if event.moment == BEFORE else _advise(event):
            return Answer(words[:_LONGEST])
        return _as_git_hooks(event) if event.lacks_git_hooks else Answer()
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
        return Answer(_refusal("gitgate refused this", message, hint))
    return Answer(remark=_refusal("gitgate", message, hint))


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

    return next((_denial(r) for r in rulings(steps, event.folder) if r.exit_code), "")


def _denial(ruling: "Ruling") -> str:
    from gitgate.views.lines import plain
    from gitgate.views.text import render

    prefix, result = f"gitgate refused this {ruling.about}", ruling.result
    if isinstance(result, GateError):
        return _refusal(prefix, result.message, result.hint)
    return f"{plain(prefix)}. {render(result)}"


def _as_git_hooks(event: Event) -> Answer:
    from gitgate.integrations.agents import hookless

    line, folder = event.command, Path(event.folder)
    has_push = hookless.pushes_in_a_script(line, folder)
    if not (has_push or "commit" in line) or not (repo := _worktree(event)):
        return Answer()
    if has_push:  # Only running it would tell where to, so the work must be fit to land.
        from gitgate.integrations.agents.pushes import merge_of_workspace

        if ruling := merge_of_workspace(repo):
            return Answer(_denial(ruling._replace(about="script, which pushes"))[:_LONGEST])
    if not hookless.stays_on_the_work(repo, line, event.folder):
        return Answer()
    if isinstance(changed := hookless.with_trailers(repo, line), str):
        return Answer(command=changed if changed != line else "")
    return Answer(_denial(changed)[:_LONGEST])


def _worktree(event: Event) -> "Repo | None":
    from gitgate.git.repo import Repo

    try:
        repo = Repo.discover(Path(event.folder))
    except UsageError:
        return None
    return repo if repo.root else None


def _advise(event: Event) -> str:
    if not (repo := _worktree(event)):
        return ""
    from gitgate.integrations.agents.session import Session

    session = Session(repo, event)
    return {START: session.start, AFTER: session.after_tool}.get(event.moment, session.stop)()
