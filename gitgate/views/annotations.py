"""A result as remarks on lines: GitHub's annotations, and GitLab's code quality report."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gitgate.commands.report import Report
from gitgate.drift.findings import Finding
from gitgate.languages.roles import POLICY_FILE
from gitgate.shapes import Document
from gitgate.views.lines import plain
from gitgate.views.text import next_line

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


def remarks_on(report: Report) -> list[Remark]:
    """A job that fails gets an error that says why, and one that passes gets none."""
    is_refused = bool(report.exit_code)
    steps = tuple(next_line(report)) if is_refused else ()
    waivers = (evidence.shown_waiver for evidence in report.evidence.values())
    findings = (*report.findings, *(one for one in waivers if one and one.acknowledged))
    remarks = [_remark(finding, is_refused, steps) for finding in findings]
    if failures := [str(run) for run in report.runs or () if not run.passed]:
        return [Remark("error", "failed", (*failures, *steps)), *remarks]
    if is_refused and not report.open_findings:
        owed = ", ".join(report.all_owed)
        return [Remark("error", "owed", (f"owed: {owed}", *steps)), *remarks]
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
    """Text that is no command: the runner obeys `::` at a line's start and `##[` anywhere.

    JSON keeps its meaning.
    """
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
    """GitLab's entries. Each needs a place, so the policy file stands in where there is none."""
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
