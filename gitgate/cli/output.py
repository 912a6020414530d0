"""What every verb shares: the repository, and printing."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct

from gitgate.git.repo import Repo
from gitgate.shapes import Document, document
from gitgate.views.lines import Labelled, plain

if TYPE_CHECKING:
    from gitgate.runner.run import Output


def here() -> Repo:
    return Repo.discover(Path())


def wants_json() -> bool:
    return bool(click.get_current_context().obj.get("json"))


def echo(lines: Iterable[str], *, err: bool = False) -> None:
    """Prints lines as text only. click drops the colour unless they go to a terminal."""
    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in lines:
        if has_colour and isinstance(line, Labelled):
            label = click.style(plain(line.label), fg=line.colour, bold=True)
            click.echo(f"{label} {plain(line.text)}", err=err)
        else:
            click.echo(plain(line), err=err)


def say(line: str) -> None:
    """Prints progress or a warning, which stays out of the result."""
    echo([line], err=True)


def run_output() -> Output:
    """Where verifiers write: to standard error, if standard output is kept for JSON."""
    from gitgate.runner.run import Output

    return Output(say, 2 if wants_json() else None)


def print_json(result: Struct | Document) -> None:
    click.echo(json.dumps(result if isinstance(result, dict) else document(result), indent=2))


def answer(result: Struct | Document, lines: Iterable[str]) -> None:
    if wants_json():
        print_json(result)
    else:
        echo(lines)
