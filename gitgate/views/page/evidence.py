"""Runs, approvals and assumptions, each with the claims that it derives from."""

from collections.abc import Iterator
from itertools import islice

from gitgate.claims.evaluate import Status
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.commands.lineage import Lineage, lineages
from gitgate.commands.report import Report
from gitgate.evidence.status import Evidence
from gitgate.graph import state_keys
from gitgate.views.lines import moment
from gitgate.views.page.markup import Content, Markup, tag
from gitgate.wording import count

_MOST_CARDS, _MOST_SOURCES, _MOST_NAMES = 100, 12, 8


def evidence(report: Report) -> Markup:
    unrun = [name for name in report.owed if name not in report.evidence]
    total = len(unrun) + len(report.owed_approvals) + len(report.claims)
    cards = list(islice(_cards(report, unrun), _MOST_CARDS))
    rest = total - len(cards)
    return tag(
        "section",
        tag("h2", "Evidence"),
        cards or tag("p.quiet", "No run, approval or assumption is recorded for this work."),
        tag("p.cut", f"{rest:,} more left out: gitgate check --json") if rest else None,
        id="evidence",
    )


def _cards(report: Report, unrun: list[str]) -> Iterator[Markup]:
    lines, verifiers = lineages(report), report.situation.policy.verifiers
    for name in unrun:
        command = tag("code", verifiers[name].command) if name in verifiers else None
        what = f"{name} has not run" if command else "no test command has run on the merged tree"
        yield _card("owed", what, command and tag("p", command))
    for owed in report.owed_approvals:
        who = f", from {' or '.join(owed.signers)}" if owed.signers else ""
        what = f"{count(owed.count, 'approval')}{who} (rule {owed.rule})"
        yield _card("owed", what, _names("of", owed.paths))
    for name, ran in report.evidence.items():
        yield _claim(f"run of {name}", ran.status, lines[ran.claim.id], _run_facts(ran))
    for approval in report.approvals:
        signed = "signed" if approval.signers else "unsigned"
        what = f"approval of {approval.said.head[:7]} by {approval.reviewer}, {signed}"
        facts = [_names("of", approval.said.paths), _names("look again at", approval.second_look)]
        yield _claim(what, approval.status, lines[approval.claim.id], facts)
    for assumed in report.assumptions:
        terms = tag("p", f"{assumed.terms.freshness}; on a change: {assumed.terms.on_change}")
        what = f"assumption on {state_keys.named(assumed.key)}"
        yield _claim(what, assumed.status, lines[assumed.claim.id], terms)


def _card(state: str, title: str, *body: Content) -> Markup:
    heading = tag("h3", tag(f"span.badge.{state}", state), " ", title)
    return tag(f"article.{state}", heading, body)


def _claim(title: str, status: Status, lineage: Lineage, facts: Content) -> Markup:
    reason = tag("p", status.reason) if status.reason else None
    return _card(status.state, title, reason, facts, tag("ol.lineage", _steps(lineage)))


def _run_facts(ran: Evidence) -> Content:
    given = ran.shown_waiver.acknowledged if ran.shown_waiver else None
    return [
        tag("p", tag("code", ran.run.command)),
        _names("failed", ran.run.failures),
        _names("failing on the target alone", ran.failing_on_target),
        tag("p", tag("b", "acknowledged"), f" by {given.by}: {given.reason}") if given else None,
        _names("flaky", ran.flaky_tests),
        _names(
            "contradicted on identical inputs by", tuple(name[:12] for name in ran.contradicted_by)
        ),
        _names("owed", ran.owed_tests or ()),
    ]


def _names(word: str, names: list[str] | tuple[str, ...]) -> Content:
    shown = [[", " if i else "", tag("code", name)] for i, name in enumerate(names[:_MOST_NAMES])]
    rest = f" and {len(names) - len(shown):,} more" if names[_MOST_NAMES:] else None
    return tag("p", f"{word}: ", shown, rest) if names else None


def _steps(lineage: Lineage) -> Iterator[Markup]:
    """Newest first. A long line loses its middle, never the original."""
    claims = lineage.claims
    over = len(claims) - _MOST_SOURCES
    for index, claim in enumerate(claims):
        if index < _MOST_SOURCES - 1 or claim is claims[-1]:
            revoked = lineage.revoked[claim.id]
            yield tag(
                "li",
                "derived from " if index else None,
                tag("code", claim.id[:12], title=claim.id),
                " · ",
                _told(claim),
                tag("b.revoked", " ", revoked) if revoked else None,
            )
        elif index == _MOST_SOURCES - 1:
            yield tag("li.cut", f"{count(over, 'run')} left out: gitgate log")
    for name in lineage.missing[:_MOST_SOURCES]:
        yield tag("li.cut", "derived from ", tag("code", name[:12]), ", which is not in the ledger")


def _told(claim: Claim) -> Content:
    ends = f", expires {moment(claim.expires)}" if claim.expires else ""
    made = tag("span.quiet", f"{moment(claim.observed_at)}, {claim.issuer}{ends}")
    if not (run := claim.said(Run)):
        return made
    extent = "the whole command" if run.selected is None else count(run.selected, "owed test")
    result = "passed" if run.passed else f"failed (exit {run.exit_code})"
    is_original = not claim.derived_from
    return [
        tag("b", "original run: ") if is_original else None,
        f"{extent} {result} in {run.seconds:.1f} s, with the target at {run.target[:7]}",
        f", in place of {run.replaces[:12]}" if is_original and run.replaces else None,
        " · ",
        made,
    ]
