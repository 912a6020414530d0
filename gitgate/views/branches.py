"""`check --branches` as text, JSON and Markdown."""

from gitgate.commands.branches import Survey
from gitgate.commands.check import Report
from gitgate.errors import GateError
from gitgate.views import summary
from gitgate.views.annotations import error_word
from gitgate.views.documents import (
    SCHEMA,
    Document,
    error_document,
    report_document,
)
from gitgate.views.status import clash_document
from gitgate.views.text import count, plain


def survey_document(survey: Survey) -> Document:
    return {
        "schema": SCHEMA,
        "allowed": not survey.exit_code,
        "target": {"ref": survey.target.ref, "sha": survey.target.sha},
        "branches": [
            {"branch": name}
            | (report_document(result) if isinstance(result, Report) else error_document(result))
            for name, result in survey.results.items()
        ],
        "collisions": [
            {
                "branches": [patch.name for patch in collision.patches],
                "findings": list(map(clash_document, collision.clashes)),
            }
            for collision in survey.collisions
        ],
        "uncompared_pairs": survey.uncompared,
    }


def survey_lines(survey: Survey) -> list[str]:
    rows = [(plain(name), verdict, why) for name, verdict, why in _rows(survey)]
    width = max((len(name) for name, _, _ in rows), default=0)
    lines = [f"  {verdict:<10}  {name:<{width}}  {why}".rstrip() for name, verdict, why in rows]
    steps = ["next: gitgate check --head BRANCH, for one in full"] if survey.exit_code else []
    return [_headline(survey), *lines, *map(plain, _collision_lines(survey)), *steps]


def survey_summary(survey: Survey) -> str:
    rows = summary.table(("Branch", "Verdict", "Why"), _rows(survey))
    between = [f"- {summary.literal(line)}" for line in _collision_lines(survey)]
    return summary.page("branches", [summary.literal(_headline(survey)), "", *rows, *between])


def _collision_lines(survey: Survey) -> list[str]:
    lines = []
    for collision in survey.collisions:
        (one, other), finding = collision.patches, collision.clashes[0].finding
        place = f"{finding.path}:{finding.line}"
        lines.append(f"{one.name} and {other.name} will collide: {place}  {finding.message}")
    return lines + [f"{count(survey.uncompared, 'more pair')} not compared"] * bool(
        survey.uncompared
    )


def _headline(survey: Survey) -> str:
    if not survey.results:
        return "no branch matches"
    blocked = sum(bool(result.exit_code) for result in survey.results.values())
    target = f"{survey.target.ref} at {survey.target.sha[:7]}"
    return f"{blocked:,} of {len(survey.results):,} blocked against {target}"


def _rows(survey: Survey) -> list[tuple[str, str, str]]:
    return [(name, *_told(result)) for name, result in survey.results.items()]


def _told(result: Report | GateError) -> tuple[str, str]:
    if isinstance(result, GateError):
        return error_word(result), f"{result.message}; {result.hint}"
    if finding := next(iter(result.open_findings or result.findings), None):
        place = f"{finding.path}:{finding.line}  " if finding.path else ""
        return result.verdict, place + finding.message
    owed = [*result.owed, *(f"approval {wanted.rule}" for wanted in result.wanted_approvals)]
    return result.verdict, f"owed: {', '.join(owed)}" if owed else ""
