"""What every verb shares: the repository, the flags that name a candidate, and printing."""

import json
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gitgate.claims.durations import seconds
from gitgate.errors import GateError
from gitgate.git.repo import Repo
from gitgate.views.documents import SCHEMA, Document, report_document
from gitgate.views.text import plain, render

if TYPE_CHECKING:
    from gitgate.commands.check import Report

_COLOURS = {
    **dict.fromkeys(("fresh", "irrelevant", "ok", "landed", "already landed"), "green"),
    **dict.fromkeys(("reverify", "warning", "not landed"), "yellow"),
    **dict.fromkeys(("replan", "refused", "error", "unknown"), "red"),
    **dict.fromkeys(("next", "hint"), "cyan"),
}


def here() -> Repo:
    return Repo.discover(Path())


def _note_json(context: click.Context, _: click.Parameter, wanted: bool) -> bool:
    context.ensure_object(dict)["json"] = wanted  # so that an error is JSON too
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, callback=_note_json, help="Print JSON."
)


def _revisions(_: click.Context, __: click.Parameter, begun: str) -> list[str]:
    try:
        names = here().git(
            "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"
        )
    except GateError:
        return []
    # A shell puts a completion on the command line unquoted.
    return [n for n in names.split() if n.startswith(begun) and re.fullmatch(r"\w[\w./+@-]*", n)]


_revision_option = partial(click.option, metavar="REV", shell_complete=_revisions)
base_option = _revision_option("--base", help="The commit that the work was planned against.")
head_option = _revision_option("--head", help="The patch. [default: the workspace]")
target_option = _revision_option(
    "--target", help="Where it lands. [default: the remote's default branch]"
)


def _lifetime(text: str) -> float:
    if not (length := seconds(text)):
        raise ValueError(f"after {text!r} it would expire at once; give a longer time, such as 7d")
    return length


expires_option = click.option(
    "--expires", "lifetime", type=_lifetime, metavar="TIME", help="After how long, as in 7d."
)


def echo(lines: Iterable[str], *, err: bool = False) -> None:
    """click drops the colour unless this goes to a terminal."""
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    shown = (_coloured(plain(line)) if is_wanted else plain(line) for line in lines)
    click.echo("\n".join(shown), err=err)


def _coloured(line: str) -> str:
    """Only a line's opening word, which is never other people's text."""
    match = re.match(r"(gitgate [^:]*, )?([a-z ]+):", line)
    if not match or match[2] not in _COLOURS:
        return line
    return click.style(match[0], fg=_COLOURS[match[2]], bold=True) + line[match.end() :]


def say(line: str) -> None:
    """Progress and warnings, which stay out of the result."""
    echo([line], err=True)


def print_json(document: Document) -> None:
    click.echo(json.dumps(document, indent=2))


def answer(as_json: bool, document: Document, lines: Iterable[str]) -> int:
    if as_json:
        print_json({"schema": SCHEMA, **document})
    else:
        echo(lines)
    return 0


def show(report: "Report", as_json: bool, *, verbose: bool = False, **extra: object) -> None:
    if as_json:
        print_json(report_document(report) | extra)
    else:
        echo(render(report, verbose=verbose).split("\n"))
