"""What every verb shares: the repository, the flags that name a candidate, and printing."""

import json
from collections.abc import Iterable
from pathlib import Path

import click

from gitgate.git.repo import Repo
from gitgate.views.documents import SCHEMA, Document, report_document
from gitgate.views.text import plain, render
from gitgate.workflows.check import Report


def here() -> Repo:
    return Repo.discover(Path())


def _note_json(context: click.Context, _: click.Parameter, wanted: bool) -> bool:
    context.ensure_object(dict)["json"] = wanted  # so that an error is JSON too
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, callback=_note_json, help="Print JSON."
)
base_option = click.option(
    "--base", metavar="REV", help="The commit that the work was planned against."
)
head_option = click.option("--head", metavar="REV", help="The patch. [default: the workspace]")
target_option = click.option(
    "--target", metavar="REV", help="Where it lands. [default: the remote's default branch]"
)


def say(line: str) -> None:
    """Progress and warnings, which stay out of the result."""
    click.echo(plain(line), err=True)


def print_json(document: Document) -> None:
    click.echo(json.dumps(document, indent=2))


def answer(as_json: bool, document: Document, lines: Iterable[str]) -> int:
    if as_json:
        print_json({"schema": SCHEMA, **document})
    else:
        click.echo("\n".join(map(plain, lines)))
    return 0


def show(report: Report, as_json: bool, *, verbose: bool = False, **extra: object) -> None:
    if as_json:
        print_json(report_document(report) | extra)
    else:
        click.echo(render(report, verbose=verbose))
