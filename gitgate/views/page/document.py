"""The page as a whole: the verdict first, then what explains it."""

import base64
import hashlib
import time
from importlib.resources import files

from gitgate.commands.redaction import redacted
from gitgate.commands.report import Report
from gitgate.git import history
from gitgate.git.repo import branch_name
from gitgate.views.excerpts import Comparison, Side
from gitgate.views.lines import moment
from gitgate.views.page.evidence import evidence
from gitgate.views.page.findings import MOST_FINDINGS, findings
from gitgate.views.page.markup import Content, Markup, listing, tag, whole
from gitgate.views.page.picture import picture
from gitgate.views.text import headline
from gitgate.wording import count

_MOST_COMMITS, _MOST_FILES, _MOST_TESTS = 50, 200, 200


def render_page(report: Report) -> str:
    report = redacted(report)
    comparison = Comparison(report.situation)
    compared = [comparison.of(finding) for finding in report.findings[:MOST_FINDINGS]]
    body = tag(
        "main",
        _verdict(report),
        picture(report, comparison, compared),
        _changes(report, comparison),
        findings(report, compared),
        evidence(report),
        _tests(report),
        _footer(report),
    )
    title = f"{report.verdict}: {_branch(report)} against {report.situation.target.ref}"
    return f"<!DOCTYPE html>\n{tag('html', _head(title), tag('body', body), lang='en')}\n"


def _head(title: str) -> Markup:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(style)),
    )


def _branch(report: Report) -> str:
    candidate = report.situation.candidate
    return branch_name(candidate.subject) or candidate.work.head[:7]


def _verdict(report: Report) -> Markup:
    situation, outcome = report.situation, "allowed" if report.allowed else "blocked"
    step = report.advice
    return tag(
        f"header.{report.verdict}",
        tag(
            "p.quiet", tag("code", _branch(report)), " against ", tag("code", situation.target.ref)
        ),
        tag(
            "h1", report.verdict, " ", tag(f"span.badge.{outcome}", f"{situation.action} {outcome}")
        ),
        tag("p.headline", headline(report).text),
        (tag("p.quiet", f"Note: {remark}") for remark in report.notes),
        tag("p.next", tag("b", "Next"), tag("code", whole(step)) if step else "Nothing is owed."),
        _contents(report),
    )


def _contents(report: Report) -> Markup:
    found, holding = count(len(report.findings), "finding"), sum(s.holds for _, s in report.claims)
    if report.open_findings:
        found += f", {len(report.open_findings):,} to resolve"
    state = f"{holding:,} of {len(report.claims):,} in force" if report.claims else "none"
    if owed := len(report.owed) + len(report.owed_approvals):
        state += f", {owed:,} owed"
    return tag(
        "nav",
        tag("a", found, href="#findings") if report.findings else None,
        tag("a", f"evidence: {state}", href="#evidence"),
    )


def _changes(report: Report, comparison: Comparison) -> Markup:
    candidate, target = report.situation.candidate, report.situation.target
    work = candidate.work
    loose = ", with uncommitted work" if candidate.commit != work.head else ""
    return tag(
        "div.pair",
        _side(report, "patch", comparison.patch, (work.merge_base, work.head), loose),
        _side(report, "drift", comparison.drift, (candidate.base.sha, target.sha)),
    )


def _side(report: Report, name: str, side: Side, span: tuple[str, str], more: str = "") -> Markup:
    repo, short = report.situation.repo, f"{span[0][:12]}..{span[1][:12]}"
    total = history.count(repo, *span)
    commits: list[Content] = [
        [tag("code.quiet", commit.sha[:7]), " ", commit.subject]
        for commit in history.commits(repo, f"-{_MOST_COMMITS}", "..".join(span))
    ]
    paths: list[Content] = [tag("code", path) for path in list(side.paths)[:_MOST_FILES]]
    diff = f"git diff {span[0][:12]}" if more else f"git diff {short}"
    sizes = f": {count(total, 'commit')}, {count(len(side.paths), 'file')}{more}"
    return tag(
        f"details.{name}",
        tag("summary", tag("b", name.capitalize()), sizes),
        listing("ul", commits, total, f"git log {short}"),
        listing("ul", paths, len(side.paths), "the command below has all"),
        tag("p.quiet", "In full: ", tag("code", diff)),
    )


def _tests(report: Report) -> Content:
    tests = report.tests
    if not (tests or report.all_tests or report.verdict == "reverify"):
        return None
    body: Content = tag("p.quiet", "No test covers this meeting point.")
    if report.all_tests:
        body = tag("p.quiet", "Any test may: they cannot be narrowed.")
    elif tests:
        shown: list[Content] = [tag("code", test) for test in tests[:_MOST_TESTS]]
        listed = listing("ul", shown, len(tests), "gitgate check --json")
        body = tag("details", tag("summary", count(len(tests), "test")), listed, open=not tests[8:])
    return tag("section", tag("h2", "Tests that can observe both changes"), body)


def _footer(report: Report) -> Markup:
    situation, candidate = report.situation, report.situation.candidate
    facts = {
        "base": f"{candidate.base.sha} (by {candidate.base.source})",
        "head": candidate.work.head,
        "target": situation.target.sha,
        "merged tree": "none: a conflict" if situation.merge.conflicts else situation.merge.tree,
    }
    return tag(
        "footer",
        tag("p", f"Written by gitgate check at {moment(time.time())}. It holds only for:"),
        tag("dl", ([tag("dt", key), tag("dd", tag("code", v))] for key, v in facts.items())),
    )
