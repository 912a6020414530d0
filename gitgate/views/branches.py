"""`check --branches` as text, JSON and Markdown."""

from typing import cast

from gitgate import shapes
from gitgate.commands.branches import Survey
from gitgate.commands.report import Report
from gitgate.errors import GateError
from gitgate.views import summary
from gitgate.views.documents import check_result, failure
from gitgate.views.lines import Labelled, plain
from gitgate.views.status import clashes
from gitgate.views.text import located
from gitgate.wording import count


def survey_result(survey: Survey) -> shapes.Branches:
    branches = []
    for name, one in survey.results.items():
        result = shapes.document(check_result(one) if isinstance(one, Report) else failure(one))
        branches.append(cast(shapes.Branch, {"branch": name} | result))
    pairs = [
        shapes.BranchCollision([p.name for p in c.patches], clashes(c)) for c in survey.collisions
    ]
    target = shapes.project(shapes.Target, survey.target)
    return shapes.Branches(not survey.exit_code, target, branches, pairs, survey.uncompared)


def survey_lines(survey: Survey) -> list[str]:
    rows = [(plain(name), verdict, why) for name, verdict, why in _rows(survey)]
    width = max((len(name) for name, _, _ in rows), default=0)
    lines = [f"  {verdict:<10}  {name:<{width}}  {why}".rstrip() for name, verdict, why in rows]
    step = Labelled("next", "gitgate check --head BRANCH, for one in full")
    return [
        _headline(survey),
        *lines,
        *_collision_lines(survey),
        *([step] if survey.exit_code else []),
    ]


def survey_summary(survey: Survey) -> str:
    rows = summary.table(("Branch", "Verdict", "Why"), _rows(survey))
    between = [f"- {summary.literal(line)}" for line in _collision_lines(survey)]
    return summary.page("branches", [summary.literal(_headline(survey)), "", *rows, *between])


def _collision_lines(survey: Survey) -> list[str]:
    lines = []
    for collision in survey.collisions:
        (one, other), finding = collision.patches, collision.clashes[0].finding
        lines.append(f"{one.name} and {other.name} will collide: {located(finding)}")
    if survey.uncompared:
        lines.append(f"{count(survey.uncompared, 'more pair')} not compared")
    return lines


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
        return result.word, f"{result.message}; {result.hint}"
    if result.has_landed:
        return "landed", ""
    if finding := next(iter(result.open_findings or result.findings), None):
        return result.verdict, located(finding)
    return result.verdict, f"owed: {', '.join(result.all_owed)}" if result.all_owed else ""
