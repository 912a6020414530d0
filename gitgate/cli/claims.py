"""The verbs that make, end and share claims: approve, assume, note, recall, revoke, sync."""

from typing import Any, get_args

import click

from gitgate.candidate.resolve import Request
from gitgate.claims.durations import ACTIONS, seconds
from gitgate.claims.statements import AUDIENCES, TRUST, Author, Freshness, OnChange
from gitgate.cli.options import candidate_options, expires_option, json_option, workspace_options
from gitgate.cli.output import answer, here
from gitgate.commands import claims, notes
from gitgate.commands.revoke import revoke as revoke_claim
from gitgate.errors import UsageError
from gitgate.integrations.ci.job import add_upstream
from gitgate.views.documents import approval_result, assumption_result
from gitgate.views.lines import Labelled
from gitgate.views.notes import note_lines
from gitgate.wording import count


@click.command()
@click.option("--scope", "globs", multiple=True, metavar="GLOB", help="[default: the whole patch]")
@expires_option
@click.option("--reviewer", metavar="NAME", help="Unless it is signed. [default: user.email]")
@candidate_options
@json_option
def approve(
    globs: tuple[str, ...], lifetime: float | None, reviewer: str | None, **flags: Any
) -> None:
    """Approve a patch, for as long as it and what it depends on stay the same."""
    given, is_dirty = claims.approve(here(), Request(**flags), globs, reviewer, lifetime)
    what = f"{', '.join(globs) or 'all'} of {given.said.head[:7]}"
    what += " with uncommitted work" if is_dirty else ""
    signed = "signed by" if given.signers else "unsigned, as"
    line = f"approval {given.claim.id[:12]}: {what}, {signed} {given.reviewer}"
    answer(approval_result(given), [line])


@click.command()
@click.argument("key")
@click.option("--freshness", type=click.Choice(get_args(Freshness)), help="[default: current]")
@click.option("--max-age", type=seconds, metavar="TIME", help="How long a reading lasts.")
@click.option(
    "--for",
    "actions",
    type=click.Choice(ACTIONS),
    multiple=True,
    help="An action for which it is read again.",
)
@click.option("--on-change", type=click.Choice(get_args(OnChange)), help="[default: replan]")
@workspace_options
@json_option
def assume(
    key: str, actions: tuple[str, ...], base: str | None, target: str | None, **terms: Any
) -> None:
    """Add a precondition to this work: PATH, PATH::SYMBOL, package:NAME or probe:NAME."""
    if terms["max_age"] is not None and terms["freshness"] not in (None, "bounded"):
        raise UsageError("only a bounded assumption has an age", "leave out one of the two flags")
    request = Request(base, target=target)
    made = claims.assume(here(), request, key, refresh_for=actions or None, **terms)
    when = f"read again for {', '.join(made.terms.refresh_for) or 'no action'}"
    lines = [
        f"assumption {made.claim.id[:12]}: {made.name} "
        f"({made.terms.freshness}; {when}; a change means {made.terms.on_change})"
    ]
    if not made.status.holds:
        lines.append("  it has already changed on the target: rebase, read it, and assume it again")
    answer(assumption_result(made), lines)


@click.command()
@click.argument("claim", metavar="ID")
@click.option("--reason", required=True, metavar="TEXT", help="Why it is wrong.")
@click.option("--erase", is_flag=True, help="Also drop a note's text.")
@json_option
def revoke(claim: str, reason: str, erase: bool) -> None:
    """End a claim, and all that derives from it."""
    done, (revoked, *reached) = revoke_claim(here(), claim, reason, erase)
    lines = [f"revoked the {revoked.kind} {revoked.id[:12]}"]
    for other in reached:
        kept = "; its own text is kept" if erase and other.kind == "note" else ""
        effect = "relied on it" if other.kind == "landing" else f"derives from it{kept}"
        lines.append(f"  the {other.kind} {other.id[:12]} {effect}")
    answer(done, [*lines, *(f"  note: {n}" for n in done.notes), Labelled("next", "gitgate sync")])


@click.command()
@click.argument("remote", required=False)
@click.option("--pull", "only_pull", is_flag=True, help="Send nothing.")
@json_option
def sync(remote: str | None, only_pull: bool) -> None:
    """Exchange claims with the target's remote, and prune old ones."""
    add_upstream(repo := here())
    done = claims.sync(repo, remote, only_pull)
    parts = [f"received {count(done.received, 'claim')}, sent {done.sent:,}"]
    parts += [f"pruned {done.pruned:,}"] if done.pruned else []
    parts += [f"ignored {done.malformed:,} altered or malformed"] if done.malformed else []
    parts += [f"{done.misdated:,} dated in the future: check the clocks"] if done.misdated else []
    parts += [f"withheld {done.withheld:,} resting on untracked files"] if done.withheld else []
    answer(done, ["; ".join(parts)])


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
def note(**given: Any) -> None:
    """Keep something that was learnt, for as long as it holds."""
    made = notes.note(here(), draft := notes.Draft(**given))
    lines = [f"note {made.id[:12]}: {made.trust} trust, for this {made.scope}"]
    if draft.trust not in (None, made.trust) or draft.audience not in (None, made.scope):
        lines.append("  a note has no higher trust and no wider scope than its sources")
    answer(made, lines)


@click.command()
@click.argument("path", required=False)
@click.option("--all", "everything", is_flag=True, help="Also those that do not hold, and why.")
@json_option
def recall(path: str | None, everything: bool) -> None:
    """Show the notes that still hold for this workspace."""
    found = notes.recall(here(), path, everything)
    lines = [line for one in found.notes for line in note_lines(one)]
    answer(found, [found.notice, *lines] if lines else ["no notes hold here"])
