"""A report as text: at most ten lines, which name the cause and end with a command."""

from __future__ import annotations

import json
import re
import time
from typing import TYPE_CHECKING

from gitgate.evidence.blame import told
from gitgate.views.documents import NOTES_ARE_DATA

if TYPE_CHECKING:
    from gitgate.commands.check import Report
    from gitgate.drift.findings import Definition, Finding
    from gitgate.evidence.approvals import Approved, Wanted
    from gitgate.evidence.notes import Recalled
    from gitgate.evidence.status import Evidence

_LINES = 10
_WIDTH = 160
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_HEADLINES = {
    "irrelevant": "nothing can observe both this patch and what changed on {target}",
    "reverify": "{target} changed something that can affect this patch",
    "replan": "{target} changed something this patch relies on",
    "silent-revert": "this patch undoes work that has landed on {target}",
    "history-rewritten": "the history of {target} was rewritten under this patch",
    "assumption": "something that this work assumes has changed",
    "debt": "too much of what this work relies on is stale to patch up",
}
_FIXES = {
    "conflict": "resolve the conflict",
    "dangling-reference": "fix the reference",
    "signature": "fix the call",
    "duplicate-definition": "keep one definition",
}


def plain(text: str) -> str:
    """Other people's text, unable to start a line or steer the terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def render(report: Report, *, verbose: bool = False) -> str:
    closing = [*_status_lines(report, verbose), *_next_line(report)]
    if not verbose and len(closing) > _LINES - 2:
        closing = [*closing[: _LINES - 3], closing[-1]]
    room = None if verbose else _LINES - 1 - len(closing)
    return "\n".join(map(plain, [headline(report), *_finding_lines(report, room), *closing]))


def headline(report: Report) -> str:
    base, target = report.situation.candidate.base, report.situation.target
    name = target.sha[:7] if target.ref == target.sha else plain(target.ref)
    source = "" if base.source in ("flag", "merge-base") else f", the base by {base.source}"
    if report.verdict == "fresh":
        return f"fresh: {name} has not moved from {base.sha[:7]}{source}"
    kind = next((finding.kind for finding in report.open_findings or report.findings), "")
    what = _HEADLINES.get(kind, _HEADLINES[report.verdict]).format(target=name)
    if not report.drift and report.verdict == "reverify":
        what = _HEADLINES["assumption"]
    if not report.drift:
        return f"{report.verdict}: {what}"
    return (
        f"{report.verdict}: {what} ({count(report.drift, 'commit')} since {base.sha[:7]}{source})"
    )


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


def _place(finding: Finding) -> str:
    return (
        f"  {finding.path}:{finding.line}  {finding.message}"
        if finding.path
        else f"  {finding.message}"
    )


def _commit(finding: Finding) -> str:
    subject = f' "{_short(finding.commit_subject, 50)}"' if finding.commit_subject else ""
    return finding.commit[:7] + subject


def _short(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _brief(finding: Finding) -> list[str]:
    if finding.acknowledged:
        return [f"{_place(finding)}  ({_acknowledged(finding)})"]
    lines = [f"{_place(finding)}    {_commit(finding)}".rstrip()]
    for word, definition, text in zip(
        _words(finding), (finding.old, finding.new), _contrast(finding), strict=True
    ):
        if definition:
            lines.append(f"    {word} {definition.path}:{definition.line}  {_short(text)}")
    if len(finding.chain) > 2:
        lines.append(
            _short("    via " + " -> ".join(step.rpartition("::")[2] for step in finding.chain))
        )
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


def _acknowledged(finding: Finding) -> str:
    given = finding.acknowledged
    return (
        f"{'waived by force' if given.forced else 'acknowledged'}, {given.by}: {given.reason}"
        if given
        else ""
    )


def _detailed(finding: Finding) -> list[str]:
    lines = [_place(finding), f"    {finding.kind} {finding.id}  {_commit(finding)}"]
    lines += [f"    via {' -> '.join(finding.chain)}"] if finding.chain[1:] else []
    lines += [f"    {_acknowledged(finding)}"] if finding.acknowledged else []
    for word, definition in zip(_words(finding), (finding.old, finding.new), strict=True):
        lines += _quoted(word, definition) if definition else []
    return lines


def _quoted(word: str, definition: Definition) -> list[str]:
    body = (f"      | {line.expandtabs(4)}" for line in definition.text.splitlines())
    return [f"    {word} {definition.path}:{definition.line}", *body]


def _status_lines(report: Report, verbose: bool) -> list[str]:
    lines = [f"  note: {note}" for note in report.remarks]
    tests = report.tests
    if report.verdict == "reverify" or (verbose and report.findings):
        listed = ", ".join(tests[:3]) + (f" and {len(tests) - 3:,} more" if tests[3:] else "")
        where = "no test covers this meeting point"
        lines.append(f"  tests: {'all' if report.all_tests else listed or where}")
        lines += [f"    {test}" for test in tests[3:] if verbose and not report.all_tests]
    standing = [_standing(name, evidence) for name, evidence in report.evidence.items()]
    standing += [
        f"{name} has not run"
        for name in report.situation.policy.verifiers
        if name not in report.evidence
    ]
    if len(standing) > 2 and not verbose:
        states = {name: e.status.state for name, e in report.evidence.items()}
        standing = [
            ", ".join(
                f"{n} {states.get(n, 'has not run')}" for n in report.situation.policy.verifiers
            )
        ]
    lines += [f"  evidence: {line}" for line in standing]
    lines += [f"  {line}" for line in targets_failures(report)]
    return lines + _claim_lines(report, verbose)


def targets_failures(report: Report) -> list[str]:
    """A line for each verifier that has any."""
    lines = []
    for evidence in (one for one in report.evidence.values() if one.failing_on_target):
        given = evidence.waiver and _acknowledged(evidence.waiver)
        lines.append(told(evidence.failing_on_target) + (f"  ({given})" if given else ""))
    return lines


def _claim_lines(report: Report, verbose: bool) -> list[str]:
    """Of each sort, in brief, the one that most needs attention."""
    approvals = sorted(report.approvals, key=lambda approval: approval.status.holds)
    assumptions = [a for a in report.assumptions if verbose or not (a.status.holds or a.finding)]
    sorts = {
        "approval": list(map(_approval, approvals)),
        "owed": list(map(_wanted, report.wanted_approvals)),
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


def _wanted(wanted: Wanted) -> str:
    more = f" and {len(wanted.paths) - 2} more" if wanted.paths[2:] else ""
    who = f", from {' or '.join(wanted.signers)}" if wanted.signers else ""
    paths = ", ".join(wanted.paths[:2]) + more
    return f"{count(wanted.count, 'approval')} of {paths}{who} (rule {wanted.rule})"


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(at))


def note_lines(notes: list[Recalled]) -> list[str]:
    """Each text is one quoted string, so it cannot pass for a line of gitgate's."""

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = [NOTES_ARE_DATA] if notes else []
    for note in notes:
        facts = [
            f"{note.note.author} {quoted(note.claim.issuer)}",
            note.origin,
            f"{note.trust} trust",
        ]
        facts += [f"on {', '.join(map(quoted, note.note.on))}"] if note.note.on else []
        facts += [f"from {quoted(note.words.source)}"] if note.words and note.words.source else []
        facts += [f"rests on {count(len(note.roots), 'source')}"] if note.claim.derived_from else []
        lines.append(f"note {note.claim.id[:12]} ({'; '.join(facts)})")
        lines.append(f"  text: {quoted(note.words.text)}" if note.words else "  its text is erased")
        if not note.status.holds:
            lines.append(f"  {note.status.state}: {note.status.reason}")
        if note.conflicts:
            others = ", ".join(other[:12] for other in note.conflicts)
            lines.append(f"  conflict: it disagrees with {others} on {quoted(note.note.key or '')}")
    return lines


def _standing(name: str, evidence: Evidence) -> str:
    run, status = evidence.run, evidence.status
    has_failed = status.state == "failed" or not (run.passed or run.shortfall)
    did = "failed" if has_failed else "passed" if run.passed else "ran"
    past = f"{name} {did} on {run.target[:7]}"
    flaky = (
        f"; flaky: it also {'failed' if run.passed else 'passed'} on identical inputs"
        if evidence.flaky
        else ""
    )
    if evidence.flaky_tests:
        flaky = (
            f"; flaky: {', '.join(evidence.flaky_tests[:3])} passed and failed on identical inputs"
        )
    elif status.state == "failed" and run.failures:
        past += f": {', '.join(run.failures[:3])}{' and more' if run.failures[3:] else ''}"
    if status.state in ("valid", "failed"):
        return past + flaky
    return f"{past}, now {status.state}: {status.reason}{flaky}"


def for_the_target(report: Report) -> str:
    """What to do where only failures of the target's are in the way; else ""."""
    wait = "wait for the target to be mended"
    return wait if report.awaits_the_target else "".join(f"{wait}, or {s}" for s in report.waive)


def _next_line(report: Report) -> list[str]:
    if not report.open_findings and (step := for_the_target(report)):
        return [f"next: {step}, then gitgate verify"]
    if not (steps := report.next):
        return []
    if not report.open_findings:
        review = [f"have a reviewer run {step}" for step in report.review]
        return [f"next: {', then '.join([*steps[: len(steps) - len(review)], *review])}"]
    if steps[0].startswith("gitgate verify") and report.open_findings[0].kind == "debt":
        return [f"next: {steps[0]}"]
    if any(finding.aborts for finding in report.open_findings):
        return [f"next: give this work up; or, if it still stands, {steps[-1]}"]
    catch_up = [" && ".join(report.catch_up)] if report.catch_up else []
    fixes = [_FIXES[f.kind] for f in report.open_findings if f.kind in _FIXES][:1]
    adapt = next((f"restore it with {step}" for step in report.restore), "adapt the patch")
    judged = [] if fixes else [f"{adapt} or {steps[-2]}"]
    if not fixes and steps[-2].startswith("gitgate assume "):
        judged = ["read it again", steps[-2]]
    return [f"next: {', '.join([*catch_up, *fixes, *judged])}, then {steps[-1]}"]
