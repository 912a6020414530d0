"""A result as remarks on lines: GitHub's annotations, and GitLab's code quality report."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gitgate.commands.check import Report
from gitgate.drift.findings import Finding
from gitgate.errors import GateError, UnknownStateError
from gitgate.languages.roles import POLICY_FILE
from gitgate.views.documents import Document
from gitgate.views.text import plain, render

CHECK_PREFIX = "gitgate/"
_PER_LEVEL = 10  # GitHub drops a step's further annotations.
_SEVERITIES = {"error": "blocker", "warning": "minor", "notice": "info"}


@dataclass(frozen=True)
class Remark:
    level: str  # error, warning or notice
    kind: str
    lines: tuple[str, ...]
    path: str = ""
    line: int = 0
    id: str = ""


def error_word(error: GateError) -> str:
    return "unknown" if isinstance(error, UnknownStateError) else "error"


def error_remark(error: GateError) -> Remark:
    return Remark("error", error_word(error), (error.message, f"hint: {error.hint}"))


def remarks_on(report: Report, exit_code: int, failures: Sequence[str] = ()) -> list[Remark]:
    """A job that fails has an error that says why, and one that passes has none."""
    last = render(report).split("\n")[-1]
    steps = (last,) if exit_code and last.startswith("next: ") else ()
    waivers = (evidence.shown_waiver for evidence in report.evidence.values())
    findings = (*report.findings, *(one for one in waivers if one and one.acknowledged))
    remarks = [_remark(finding, bool(exit_code), steps) for finding in findings]
    if failures:
        return [Remark("error", "failed", (*failures, *steps)), *remarks]
    if exit_code and not report.open_findings:
        owed = [*report.owed, *(f"approval {wanted.rule}" for wanted in report.wanted_approvals)]
        return [Remark("error", "owed", (f"owed: {', '.join(owed)}", *steps)), *remarks]
    return remarks


def _remark(finding: Finding, is_refused: bool, steps: tuple[str, ...]) -> Remark:
    lines = [finding.message]
    lines += [f"{finding.commit[:7]} {finding.commit_subject}".strip()] if finding.commit else []
    if finding.acknowledged:
        level = "notice"
        lines.append(f"acknowledged by {finding.acknowledged.by}: {finding.acknowledged.reason}")
    elif finding.level == "replan":
        level = "error" if is_refused else "warning"
        lines += steps
    else:
        level = "warning" if is_refused else "notice"
    return Remark(level, finding.kind, tuple(lines), finding.path, finding.line, finding.id)


def defused(text: str) -> str:
    """The runner obeys `::` at a line's start and `##[` anywhere. JSON keeps its meaning."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1\\u003a:", text).replace("##[", "##\\u005b")


def workflow_commands(remarks: Sequence[Remark]) -> list[str]:
    commands, seen = [], Counter[str]()
    for remark in remarks:
        seen[remark.level] += 1
        place = {"file": remark.path, "line": str(max(remark.line, 1))} if remark.path else {}
        properties = {**place, "title": f"gitgate {remark.kind}"}
        listed = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
        if seen[remark.level] <= _PER_LEVEL:
            commands.append(f"::{remark.level} {listed}::{'%0A'.join(map(_data, remark.lines))}")
    return commands


def _data(text: str) -> str:
    return defused(plain(text)).replace("%", "%25")


def _property(text: str) -> str:
    encoded = text.translate({ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n:,"})
    return defused(plain(encoded))


def code_quality(remarks: Sequence[Remark]) -> list[Document]:
    """GitLab needs a place for each entry, so the policy file stands in where there is none."""
    return [
        {
            "description": "; ".join(map(plain, remark.lines)),
            "check_name": CHECK_PREFIX + remark.kind,
            "fingerprint": hashlib.sha256(ascii(remark.id or remark.lines).encode()).hexdigest(),
            "severity": _SEVERITIES[remark.level],
            "location": {
                "path": remark.path.encode(errors="replace").decode() or POLICY_FILE,
                "lines": {"begin": max(remark.line, 1)},
            },
        }
        for remark in remarks
    ]
