"""The verbs that look back: log, stats."""

import json
from dataclasses import asdict
from typing import Any

import click

from gitgate.candidate.target import clone_trust
from gitgate.cli.output import answer, here, json_option
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.ledger import attestations, events
from gitgate.ledger.events import Event
from gitgate.ledger.stats import Share
from gitgate.ledger.stats import stats as measure
from gitgate.ledger.store import Ledger
from gitgate.views.text import moment, plain


@click.command()
@click.argument("claim", required=False, metavar="[ID]")
@click.option(
    "--last",
    type=click.IntRange(1),
    metavar="N",
    help="Only so many events. [default: 50; with --json, all]",
)
@click.option("--in-toto", is_flag=True, help="Print runs as in-toto statements, one a line.")
@json_option
def log(claim: str | None, last: int | None, in_toto: bool, as_json: bool) -> int:
    """Show what was observed, what lapsed and what landed; or one claim's story."""
    repo = here()
    if in_toto:
        return _export(repo, claim)
    if claim is None:
        found = events.events(Ledger(repo))[-(last or (0 if as_json else 50)) :]
        lines = list(map(_line, found)) or ["nothing has happened yet"]
        return answer(as_json, {"events": list(map(asdict, found))}, lines)
    story = events.story(Ledger(repo), claim)
    document: dict[str, Any] = {
        "id": story.claim.id,
        "kind": story.claim.kind,
        "issuer": story.claim.issuer,
        "observed_at": story.claim.observed_at,
        "lapsed_at": story.lapsed and story.lapsed.at,
        "events": list(map(asdict, story.events)),
        "derived_from": list(story.claim.derived_from),
        "derived": [other.id for other in story.derived],
        "relied_on_by": [asdict(e) | {"after_lapse": story.is_late(e)} for e in story.relied_on_by],
    }
    lapse = (
        f"first seen to lapse {moment(story.lapsed.at)}" if story.lapsed else "never seen to lapse"
    )
    lines = [f"{story.claim.kind} {story.claim.id[:12]} by {story.claim.issuer}, {lapse}"]
    lines += (f"  {_line(event)}" for event in story.events)
    for title, is_late in (("relied on by:", False), ("still relied on afterwards by:", True)):
        users = [f"  {_line(e)}" for e in story.relied_on_by if story.is_late(e) == is_late]
        lines += [title, *users] if users else []
    return answer(as_json, document, lines)


def _line(event: Event) -> str:
    versions = " -> ".join(version[:7] for version in (event.old, event.new) if version)
    details = ", ".join(filter(None, (versions, event.policy and f"policy {event.policy[:7]}")))
    what = f"{event.kind} {(event.claim or '')[:12]}".strip()
    said = f"{event.reason} ({details})" if details else event.reason
    return f"{moment(event.at)}  {event.event:<11}  {what}  {said}"


def _export(repo: Repo, prefix: str | None) -> int:
    trust = clone_trust(repo)
    runs = trust.ledger.of_kind("run")
    found = list(attestations.statements(trust, [trust.ledger.find(prefix)] if prefix else runs))
    if prefix and not found:
        raise UsageError(f"{prefix} is no run that counts here", f"see gitgate log {prefix}")
    for statement in found:
        click.echo(json.dumps(statement))
    return 0


@click.command()
@json_option
def stats(as_json: bool) -> int:
    """Show how often each verdict came, how many alarms were false, and the test time saved."""
    found = measure(Ledger(here()))
    shares = {
        "commit_time_conflicts": (found.commit_time_conflicts, "commits, pushes and landings"),
        "lapsed_approvals": (found.lapsed_approvals, "approvals"),
        "false_alarms": (found.false_alarms, "reruns"),
    }
    document = {
        "verdicts": {verdict: _share(share) for verdict, share in found.verdicts.items()},
        **{name: _share(share) for name, (share, _) in shares.items()},
        "test_seconds_spent": found.test_seconds_spent,
        "test_seconds_saved": found.test_seconds_saved,
        "misses": found.misses,
    }
    rows = {verdict: (share, "judgements") for verdict, share in found.verdicts.items()} | shares
    lines = [_row(name, *row) for name, row in rows.items()]
    spent, saved = found.test_seconds_spent, found.test_seconds_saved
    lines.append(f"test time: {spent:,.1f} s spent, {saved:,.1f} s saved")
    lines += (f"missed: {plain(test)} failed, and would have been carried" for test in found.misses)
    return answer(as_json, document, lines)


def _row(name: str, share: Share, noun: str) -> str:
    rate = "-" if share.rate is None else f"{share.rate:.0%}"
    return f"{name.replace('_', ' '):<22}{rate:>5}  {share.count:,} of {share.of:,} {noun}"


def _share(share: Share) -> dict[str, float | None]:
    return {"count": share.count, "of": share.of, "rate": share.rate}
