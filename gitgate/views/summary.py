"""A result as Markdown, for a job's summary."""

from collections.abc import Iterable, Sequence

from gitgate.commands.report import Report
from gitgate.errors import GateError
from gitgate.views.lines import plain
from gitgate.views.text import headline, next_line, targets_failures

_ROWS, _CELL = 100, 300  # Even all in entities, that is under the 1 MiB that GitHub takes.
# Inside a line, nothing else can start a tag, link, image, emphasis, formula or cell.
_ENTITIES = {ord(sign): f"&#{ord(sign)};" for sign in "\\`*[]|~$!@"} | {
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
}


def literal(text: str) -> str:
    """Other people's text on one line. As code, it is not searched for addresses to link."""
    text = plain(text)
    shown = (text if len(text) <= _CELL else f"{text[:_CELL]}...").translate(_ENTITIES)
    # An underscore between two letters is never emphasis, and names stay searchable.
    padded = f" {shown} "
    kept = (
        "&#95;" if sign == "_" and not (before + after).isalnum() else sign
        for before, sign, after in zip(padded, shown, padded[2:], strict=False)
    )
    return f"<code>{''.join(kept)}</code>" if text else ""


def table(titles: Sequence[str], rows: Sequence[Iterable[str]]) -> list[str]:
    cells = [titles, ["---"] * len(titles), *(map(literal, row) for row in rows[:_ROWS])]
    more = ["", f"And {len(rows) - _ROWS:,} more, which `--json` lists."] if rows[_ROWS:] else []
    return [*(f"| {' | '.join(row)} |" for row in cells), *more, ""] if rows else []


def page(title: str, lines: Iterable[str]) -> str:
    return "\n".join(["", f"## gitgate: {title}", "", *lines, ""])


def report_summary(report: Report) -> str:
    situation = report.situation
    findings = [
        (
            f"{f.kind}{', acknowledged' if f.acknowledged else ''}",
            f.place,
            f.message,
            f"{f.commit[:7]} {f.commit_subject}".strip(),
        )
        for f in report.findings
    ]
    evidence = [(name, e.status.state, e.status.reason) for name, e in report.evidence.items()]
    unrun = (name for name in situation.policy.verifiers if name not in report.evidence)
    evidence += [(name, "has not run", "") for name in unrun]
    evidence += [(f"approval {w.rule}", "owed", ", ".join(w.paths)) for w in report.owed_approvals]
    tests = ["all"] if report.all_tests else report.tests
    remarks = [*map(str, report.runs or ()), *targets_failures(report), *report.notes]
    remarks += next_line(report) if report.exit_code else []
    return page(
        f"{report.verdict}, {'blocked' if report.exit_code else 'passed'}",
        [
            literal(headline(report)),
            "",
            f"Head {situation.candidate.work.head[:12]}, target {situation.target.sha[:12]}.",
            "",
            *table(("Finding", "Where", "What", "Commit"), findings),
            *table(("Evidence", "State", "Why"), evidence),
            *table(("Tests that can observe both changes",), [(test,) for test in tests]),
            *(f"- {literal(remark)}" for remark in remarks),
        ],
    )


def error_summary(error: GateError) -> str:
    return page(error.word, [literal(error.message), "", f"Hint: {literal(error.hint)}"])
