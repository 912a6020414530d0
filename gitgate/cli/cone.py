"""`cone`, and its answer as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gitgate.cli.documents import SCHEMA, Document
from gitgate.cli.output import here, json_option, print_json
from gitgate.errors import UsageError

if TYPE_CHECKING:
    from gitgate.graph.explain import Link, Place
    from gitgate.workflows.cone import Chain, Cone


def _note_format(context: click.Context, _: click.Parameter, wanted: str | None) -> str | None:
    if wanted == "json":
        context.ensure_object(dict)["json"] = True  # so that an error is JSON too
    return wanted


@click.command()
@click.argument("subject", metavar="SYMBOL|PATH")
@click.option("--head", metavar="REV", help="The commit to look at. [default: the workspace]")
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "json", "dot", "mermaid"]),
    callback=_note_format,
    help="How to print it. [default: tree]",
)
@click.option(
    "--depth",
    type=click.IntRange(min=0),
    metavar="N",
    help="Draw all within N links; 0 for no limit. [default: 2, and long lists are cut]",
)
@json_option
def cone(subject: str, head: str | None, form: str | None, depth: int | None, as_json: bool) -> int:
    """Show what a symbol or file depends on, what depends on it, and why."""
    from gitgate.cli import drawing
    from gitgate.workflows.cone import cone as find_cone

    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} disagree", "give one of them")
    found = find_cone(here(), subject, head)
    if as_json or form == "json":
        print_json(_document(found))
    else:
        draw = {"tree": drawing.tree, "dot": drawing.dot, "mermaid": drawing.mermaid}
        click.echo("\n".join(draw[form or "tree"](found, depth)))
    return 0


def _document(found: Cone) -> Document:
    def entry(place: Place, chain: Chain) -> Document:
        return {
            "id": place.id,
            "kind": place.kind,
            "path": place.path or None,
            "line": place.line or None,
            "chain": list(map(_link, chain)),
        }

    return {
        "schema": SCHEMA,
        "subject": {
            "id": str(found.subject),
            "path": found.subject.path,
            "line": found.line or None,
        },
        "dependencies": [entry(*pair) for pair in found.dependencies.items()],
        "dependents": [
            entry(place, chain) | {"test": found.test_ids.get(place)}
            for place, chain in found.dependents.items()
        ],
        "tests": found.selection.tests,
        "all_tests": found.selection.everything,
    }


def _link(link: Link) -> Document:
    return {
        "user": link.user.id,
        "used": link.used.id,
        "kind": link.kind,
        "path": link.user.path or None,
        "line": link.line or None,
    }
