"""The verbs that make, end and share claims: approve, assume, revoke, sync."""

from dataclasses import asdict
from typing import Any, get_args

import click

from gitgate.candidate.resolve import Request, resolve
from gitgate.candidate.target import known_policy
from gitgate.claims.durations import ACTIONS, seconds
from gitgate.claims.statements import Assumption, Freshness, OnChange
from gitgate.cli.output import (
    answer,
    base_option,
    expires_option,
    head_option,
    here,
    json_option,
    target_option,
)
from gitgate.errors import UsageError
from gitgate.evidence import approvals, assumptions
from gitgate.evidence.context import Context
from gitgate.git.damage import require_sound
from gitgate.git.remote import default_remote
from gitgate.graph import state_keys
from gitgate.integrations.ci.job import add_upstream
from gitgate.ledger import retention
from gitgate.ledger import revoke as revoking
from gitgate.ledger import sync as syncing
from gitgate.ledger.store import Ledger
from gitgate.views.documents import approval_document, assumption_document
from gitgate.views.text import count

_ERASURE = (
    "the text is out of the ledger here; gitgate sync takes it out of the remote's, and other "
    "clones drop it when they sync",
    "git keeps it as an unreachable object until git gc --prune=now runs in each clone and on "
    "the server; backups, forks and whoever has read it still have it, so replace any secret",
)


def _context(request: Request) -> Context:
    return Context(resolve(here(), request))


@click.command()
@click.option("--scope", "globs", multiple=True, metavar="GLOB", help="[default: the whole patch]")
@expires_option
@click.option("--reviewer", metavar="NAME", help="Unless it is signed. [default: user.email]")
@base_option
@head_option
@target_option
@json_option
def approve(
    globs: tuple[str, ...],
    lifetime: float | None,
    reviewer: str | None,
    base: str | None,
    head: str | None,
    target: str | None,
    as_json: bool,
) -> int:
    """Approve a patch, for as long as it and what it depends on stay the same."""
    context = _context(Request(base, head, target))
    given = approvals.approve(context, globs, reviewer, lifetime)
    is_dirty = context.situation.candidate.commit != given.said.head
    what = (
        f"{', '.join(globs) or 'all'} of {given.said.head[:7]}{' with uncommitted work' * is_dirty}"
    )
    signed = "signed by" if given.signers else "unsigned, as"
    line = f"approval {given.claim.id[:12]}: {what}, {signed} {given.reviewer}"
    return answer(as_json, approval_document(given), [line])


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
@base_option
@target_option
@json_option
def assume(
    key: str,
    actions: tuple[Any, ...],
    base: str | None,
    target: str | None,
    as_json: bool,
    **terms: Any,
) -> int:
    """Add a precondition to this work: PATH, PATH::SYMBOL, package:NAME or probe:NAME."""
    if terms["max_age"] is not None and terms["freshness"] not in (None, "bounded"):
        raise UsageError("only a bounded assumption has an age", "leave out one of the two flags")
    context = _context(Request(base, target=target, action="commit"))
    head = context.situation.candidate.work.head
    made = assumptions.assume(context, Assumption(key, head, refresh_for=actions or None, **terms))
    when = f"read again for {', '.join(made.terms.refresh_for) or 'no action'}"
    lines = [
        f"assumption {made.claim.id[:12]}: {state_keys.named(made.key)} "
        f"({made.terms.freshness}; {when}; a change means {made.terms.on_change})"
    ]
    if not made.status.holds:
        lines.append("  it has already changed on the target: rebase, read it, and assume it again")
    return answer(as_json, assumption_document(made), lines)


@click.command()
@click.argument("claim", metavar="ID")
@click.option("--reason", required=True, metavar="TEXT", help="Why it is wrong.")
@click.option("--erase", is_flag=True, help="Also drop a note's text.")
@json_option
def revoke(claim: str, reason: str, erase: bool, as_json: bool) -> int:
    """End a claim, and all that derives from it."""
    repo = here()
    done = revoking.revoke(Ledger(repo), claim, reason, erase, known_policy(repo)[0].version)
    lines = [f"revoked the {done.claim.kind} {done.claim.id[:12]}"]
    for other in done.reached:
        kept = "; its own text is kept" if erase and other.kind == "note" else ""
        effect = "relied on it" if other.kind == "landing" else f"derives from it{kept}"
        lines.append(f"  the {other.kind} {other.id[:12]} {effect}")
    notes = [f"{other.id[:12]} has replaced it, and is not revoked" for other in done.successors]
    notes += _ERASURE if erase else ()
    document = {
        "id": done.tombstone.id,
        "revoked": done.claim.id,
        "derived": [other.id for other in done.reached],
        "erased": erase,
        "notes": notes,
    }
    return answer(
        as_json, document, [*lines, *(f"  note: {n}" for n in notes), "next: gitgate sync"]
    )


@click.command()
@click.argument("remote", required=False)
@click.option("--pull", "only_pull", is_flag=True, help="Send nothing.")
@json_option
def sync(remote: str | None, only_pull: bool, as_json: bool) -> int:
    """Exchange claims with the target's remote, and prune old ones."""
    add_upstream(repo := here())
    require_sound(repo)
    policy, target = known_policy(repo, online=True)
    if not (remote := remote or (target and target.remote) or default_remote(repo)):
        raise UsageError("this repository has no remote", "run git remote add origin URL")
    tip = target.sha if target else ""
    if only_pull:
        syncing.pull(repo, remote, done := syncing.Exchange())
        done.pruned = retention.prune(repo, policy, tip)
    else:
        done = syncing.sync(repo, remote, policy, tip)
    parts = [f"received {count(done.received, 'claim')}, sent {done.sent:,}"]
    parts += [f"pruned {done.pruned:,}"] if done.pruned else []
    parts += [f"ignored {done.malformed:,} altered or malformed"] if done.malformed else []
    parts += [f"{done.misdated:,} dated in the future: check the clocks"] if done.misdated else []
    parts += [f"withheld {done.withheld:,} resting on untracked files"] if done.withheld else []
    return answer(as_json, asdict(done), ["; ".join(parts)])
