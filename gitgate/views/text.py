"""A report as text: at most ten lines, which name the cause and end with a command."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gitgate.evidence.status import Evidence, fail_on_target
from gitgate.views.lines import Labelled, plain
from gitgate.wording import count, listed

if TYPE_CHECKING:
    from gitgate.commands.report import Report
    from gitgate.drift.findings import Acknowledgement, Definition, Finding
    from gitgate.evidence.approvals import Approved
    from gitgate.shapes import OwedApproval

_LINES = 10
_WIDTH = 160
_HEADLINES = {
    "irrelevant": "nothing can observe both this patch and what changed on {target}",
    "reverify": "{target} changed something that can affect this patch",
    "replan": "{target} changed something this patch relies on",
    "silent-revert": "this patch undoes work that has landed on {target}",
    "history-rewritten": "the history of {target} was rewritten under this patch",
    "assumption": "something that this work assumes has changed",
    "series": "one of these patches changes something that can affect another",
    "debt": "too much of what this work relies on is stale to patch up",
}


def report_lines(report: Report, verbose: bool = False) -> list[str]:
    if report.has_landed:
        return [headline(report)]
    closing = [*_status_lines(report, verbose), *next_line(report)]
    if not verbose and len(closing) > _LINES - 2:
        closing = [*closing[: _LINES - 3], closing[-1]]
    room = None if verbose else _LINES - 1 - len(closing)
    return [headline(report), *_finding_lines(report, room), *closing]


def render(report: Report) -> str:
    return "\n".join(map(plain, report_lines(report)))


def next_line(report: Report) -> list[str]:
    return [Labelled("next", report.advice)] if report.advice else []


def headline(report: Report) -> Labelled:
    base, target = report.situation.candidate.base, report.situation.target
    name = target.sha[:7] if target.ref == target.sha else plain(target.ref)
    is_plain = base.source == "flag" or base.sha == report.situation.candidate.work.merge_base
    source = "" if is_plain else f", the base by {base.source}"
    if report.landed and report.has_landed:
        where = f", since {report.landed.commit[:7]}" if report.landed.commit else ""
        return Labelled("landed", f"{name} has all of this work{where}, and nothing is owed")
    if report.landed and report.landed.is_only_conflict:
        return Labelled("replan", f"this branch conflicts with its own landed commits on {name}")
    if report.verdict == "fresh":
        return Labelled("fresh", f"{name} has not moved from {base.sha[:7]}{source}")
    kind = next((finding.kind for finding in report.open_findings or report.findings), "")
    what = _HEADLINES.get(kind, _HEADLINES[report.verdict]).format(target=name)
    if not report.drift and report.verdict == "reverify":
        what = _HEADLINES["series" if report.situation.is_series else "assumption"]
    since = f" ({count(report.drift, 'commit')} since {base.sha[:7]}{source})"
    return Labelled(report.verdict, what + since if report.drift else what)


def _finding_lines(report: Report, room: int | None) -> list[str]:
    if room is None:
        return [line for finding in report.findings for line in _detailed(finding)]
    findings = report.open_findings or list(report.findings)
    lines: list[str] = []
    for index, finding in enumerate(findings):
        block, left = _brief(finding), len(findings) - index
        if lines and len(lines) + len(block) + (left > 1) > room:
            return [*lines[: room - 1], f"  and {left} more: gitgate check --verbose"]
        lines += block
    return lines[:room]


def located(finding: Finding) -> str:
    return f"{finding.place}  {finding.message}" if finding.path else finding.message


def _commit(finding: Finding) -> str:
    subject = f' "{_short(finding.commit_subject, 50)}"' if finding.commit_subject else ""
    return finding.commit[:7] + subject


def _short(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _brief(finding: Finding) -> list[str]:
    if finding.acknowledged:
        return [f"  {located(finding)}  ({_given(finding.acknowledged)})"]
    lines = [f"  {located(finding)}    {_commit(finding)}".rstrip()]
    sides = zip(_words(finding), (finding.old, finding.new), _contrast(finding), strict=True)
    for word, definition, text in sides:
        if definition:
            lines.append(f"    {word} {definition.path}:{definition.line}  {_short(text)}")
    if len(finding.chain) > 2:
        names = (step.rpartition("::")[2] for step in finding.chain)
        lines.append(_short(f"    via {' -> '.join(names)}"))
    return lines


def _words(finding: Finding) -> tuple[str, str]:
    if finding.kind in ("conflict", "duplicate-definition"):
        return "patch: ", "target:"
    return "was", "now" if finding.kind != "dangling-reference" else "now, it seems,"


def _contrast(finding: Finding) -> list[str]:
    """Each definition on one line: its header, and then some lines that the other lacks."""
    old, new = (_content(definition) for definition in (finding.old, finding.new))
    # For a name or a signature, a header that differs is the whole story.
    is_told = finding.kind == "dangling-reference" or (
        finding.kind == "signature" and _header(old) != _header(new)
    )
    shown = []
    for lines, other in ((old, new), (new, old)):
        header = _header(lines)
        own = [line for line in lines[len(header) :] if line not in other and not is_told]
        shown.append(" ".join([*header, *own[:4]]))
    return shown


def _content(definition: Definition | None) -> list[str]:
    return list(filter(None, map(str.strip, definition.text.splitlines()))) if definition else []


def _header(lines: list[str]) -> list[str]:
    return lines[: next((i for i, line in enumerate(lines) if line.endswith((":", "{"))), 0) + 1]


def _detailed(finding: Finding) -> list[str]:
    lines = [f"  {located(finding)}", f"    {finding.kind} {finding.id}  {_commit(finding)}"]
    lines += [f"    via {' -> '.join(finding.chain)}"] if finding.chain[1:] else []
    lines += [f"    {_given(finding.acknowledged)}"] if finding.acknowledged else []
    return lines + definitions(finding)


def definitions(finding: Finding) -> list[str]:
    """The finding's two definitions, quoted in full."""
    lines = []
    for word, side in zip(_words(finding), (finding.old, finding.new), strict=True):
        if side:
            lines.append(f"    {word} {side.path}:{side.line}")
            lines += (f"      | {line.expandtabs(4)}" for line in side.text.splitlines())
    return lines


def _given(given: Acknowledgement) -> str:
    return f"{given.word}, {given.by}: {given.reason}"


def _status_lines(report: Report, verbose: bool) -> list[str]:
    lines = [f"  note: {note}" for note in report.notes]
    tests = report.tests
    if report.verdict == "reverify" or (verbose and report.findings):
        named = listed(tests, 3) or "no test covers this meeting point"
        lines.append(f"  tests: {'all' if report.all_tests else named}")
        lines += [f"    {test}" for test in tests[3:] if verbose and not report.all_tests]
    names = report.situation.policy.verifiers
    runs = [_run(name, evidence) for name, evidence in report.evidence.items()]
    runs += [f"{name} has not run" for name in names if name not in report.evidence]
    if len(runs) > 2 and not verbose:
        states = {name: e.status.state for name, e in report.evidence.items()}
        runs = [", ".join(f"{name} {states.get(name, 'has not run')}" for name in names)]
    lines += [f"  evidence: {line}" for line in runs]
    lines += [f"  {line}" for line in targets_failures(report)]
    return lines + _claim_lines(report, verbose)


def targets_failures(report: Report) -> list[str]:
    """A line for each verifier with tests that fail on the target too."""
    lines = []
    for evidence in (one for one in report.evidence.values() if one.failing_on_target):
        given = evidence.waiver and evidence.waiver.acknowledged
        lines.append(
            fail_on_target(evidence.failing_on_target) + (f"  ({_given(given)})" if given else "")
        )
    return lines


def _claim_lines(report: Report, verbose: bool) -> list[str]:
    """Of each sort, in brief, the one that most needs attention."""
    approvals = sorted(report.approvals, key=lambda approval: approval.status.holds)
    assumptions = [a for a in report.assumptions if verbose or not (a.status.holds or a.finding)]
    sorts = {
        "approval": list(map(_approval, approvals)),
        "owed": list(map(_owed, report.owed_approvals)),
        "assumption": [f"{a.name} is {a.status.state}: {a.status.reason}" for a in assumptions],
    }
    if verbose:
        return [f"  {sort}: {line}" for sort, lines in sorts.items() for line in lines]
    return [
        f"  {sort}: {lines[0]}{f' (1 of {len(lines)})' if lines[1:] else ''}"
        for sort, lines in sorts.items()
        if lines
    ]


def _approval(approval: Approved) -> str:
    past, status = f"{approval.reviewer} approved {approval.said.head[:7]}", approval.status
    return past if status.state == "valid" else f"{past}, now {status.state}: {status.reason}"


def _owed(owed: OwedApproval) -> str:
    who = f", from {' or '.join(owed.signers)}" if owed.signers else ""
    return f"{count(owed.count, 'approval')} of {listed(owed.paths, 2)}{who} (rule {owed.rule})"


def _run(name: str, evidence: Evidence) -> str:
    run, status = evidence.run, evidence.status
    has_failed = status.state == "failed" or not (run.passed or run.shortfall)
    did = "failed" if has_failed else "passed" if run.passed else "ran"
    past = f"{name} {did} on {run.target[:7]}"
    flaky = ""
    if evidence.flaky_tests:
        names = ", ".join(evidence.flaky_tests[:3])
        flaky = f"; flaky: {names} passed and failed on identical inputs"
    elif evidence.contradicted_by:
        flaky = f"; flaky: it also {'failed' if run.passed else 'passed'} on identical inputs"
    if status.state == "failed" and run.failures and not evidence.flaky_tests:
        past += f": {', '.join(run.failures[:3])}{' and more' if run.failures[3:] else ''}"
    if status.state in ("valid", "failed"):
        return past + flaky
    return f"{past}, now {status.state}: {status.reason}{flaky}"
