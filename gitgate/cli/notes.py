"""The verbs of an agent's memory: note, recall."""

from typing import Any, get_args

import click

from gitgate.claims.statements import AUDIENCES, TRUST, Author
from gitgate.cli.output import answer, expires_option, here, json_option
from gitgate.evidence.notes import Draft, Notebook
from gitgate.views.documents import noted_document, notes_document
from gitgate.views.text import note_lines


@click.command()
@click.argument("text")
@click.option("--on", multiple=True, metavar="PATH[::SYMBOL]", help="It lapses when this changes.")
@click.option(
    "--from", "sources", multiple=True, metavar="ID", help="A claim that it derives from."
)
@click.option("--key", metavar="SUBJECT", help="Notes that disagree on one are a conflict.")
@click.option("--supersedes", metavar="ID", help="The note that it replaces.")
@click.option("--source", metavar="TEXT", help="Where it was learnt, such as a URL.")
@click.option("--author", type=click.Choice(get_args(Author)), default="agent", show_default=True)
@click.option("--trust", type=click.Choice(TRUST), help="[default: its sources', else medium]")
@click.option("--scope", "audience", type=click.Choice(AUDIENCES), help="[default: repo]")
@expires_option
@json_option
def note(as_json: bool, **given: Any) -> int:
    """Keep something that was learnt, for as long as it holds."""
    claim = Notebook(here()).add(draft := Draft(**given))
    scope = claim.scope["audience"]
    lines = [f"note {claim.id[:12]}: {claim.trust} trust, for this {scope}"]
    if draft.trust not in (None, claim.trust) or draft.audience not in (None, scope):
        lines.append("  a note has no higher trust and no wider scope than its sources")
    return answer(as_json, noted_document(claim), lines)


@click.command()
@click.argument("path", required=False)
@click.option("--all", "everything", is_flag=True, help="Also those that do not hold, and why.")
@json_option
def recall(path: str | None, everything: bool, as_json: bool) -> int:
    """Show the notes that still hold for this workspace."""
    notes = Notebook(here()).recall(path, everything)
    return answer(as_json, notes_document(notes), note_lines(notes) or ["no notes hold here"])
