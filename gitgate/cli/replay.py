"""`replay`: the alarms that a repository's past would have raised, and what each policy costs."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

import click

from gitgate.claims import durations
from gitgate.cli.options import json_option
from gitgate.cli.output import answer, here
from gitgate.commands.replay import replay as judge_the_past
from gitgate.errors import UsageError
from gitgate.shapes import Case, Replay, Score
from gitgate.views.lines import table
from gitgate.wording import count

_FINDINGS = 3  # shown for each alarm


@click.command()
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "--last",
    type=click.IntRange(min=1),
    default=20,
    metavar="N",
    help="How many overlaps to judge. [default: 20]",
)
@click.option(
    "--target", metavar="REV", help="Whose history. [default: the default branch, as last seen]"
)
@click.option(
    "--overlap",
    "span",
    type=click.IntRange(min=1),
    default=3,
    metavar="N",
    help="On linear history, the most commits of drift to simulate. [default: 3]",
)
@click.option(
    "--ttl",
    default="24h",
    metavar="TIME",
    help="How long the fixed-TTL policy trusts a pass, as in 30m or 2d. [default: 24h]",
)
@click.option("--run", is_flag=True, help="Run the verifiers, or COMMAND, to find real breaks.")
@json_option
def replay(
    command: tuple[str, ...], last: int, target: str | None, span: int, ttl: str, run: bool
) -> None:
    """Judge this repository's past merges, and compare four policies on them."""
    if command and not run:
        hint = "as in gitgate replay --last 10 --run -- pytest"
        raise UsageError(f"{command[0]!r} is taken for a command, which needs --run", hint)
    seconds = _duration(ttl)
    past = judge_the_past(here(), target, run, shlex.join(command) or None, last, span, seconds)
    details = [*_alarms(past.cases), "", *_table(past.policies, ttl, run)] if past.cases else []
    answer(past, [*_summary(past), *details])


def _duration(text: str) -> float:
    with suppress(ValueError):
        if text[-1:].isalpha():
            return durations.seconds(text)
    raise UsageError(f"--ttl {text!r} is not a length of time", "write it as 90s, 30m, 24h or 7d")


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {what}" for what, number in Counter(counts).most_common())


def _summary(past: Replay) -> Iterator[str]:
    ref, cases = past.target.ref, past.cases
    simulated = sum(case.simulated for case in cases)
    if cases:
        merges = count(len(cases) - simulated, "merge")
        yield f"replayed {merges} and {count(simulated, 'simulated overlap')} of {ref}"
        yield f"  verdicts: {_tally(Counter(case.verdict for case in cases))}"
    else:
        yield f"nothing to replay: no landing on {ref} overlaps with another"
    words = {"passes": "passed", "breaks": "broke", "inconclusive": "inconclusive"}
    if outcomes := Counter(words[case.run.outcome] for case in cases if case.run):
        yield f"  runs: {_tally(outcomes)}"
    if past.skipped:
        yield f"  skipped: {_tally(past.skipped)}"


def _alarms(cases: list[Case]) -> Iterator[str]:
    """Each replan, and each merge that failed."""
    alarms = [c for c in cases if c.verdict == "replan" or (c.run and c.run.detail)]
    yield ""
    yield "alarms:" if alarms else "alarms: none"
    for case in alarms:
        source = " (simulated)" if case.simulated else ""
        yield f'  {case.commit[:7]} "{case.subject[:60]}"{source}: {case.verdict}'
        findings = [finding for finding in case.findings if finding.level == "replan"]
        for finding in findings[:_FINDINGS]:
            place = f"{finding.path}:{finding.line}  " if finding.path else ""
            yield f"    {finding.kind}  {place}{finding.message}"
        if findings[_FINDINGS:]:
            yield f"    and {len(findings) - _FINDINGS} more"
        if case.run and not case.has_conflict:
            is_caught = bool(findings) or case.run.selection_fails
            yield {
                "passes": "    false alarm: the merge passes",
                "breaks": f"    break, {'caught' if is_caught else 'MISSED'}: {case.run.detail}",
                "inconclusive": f"    inconclusive: {case.run.detail}",
            }[case.run.outcome]


def _table(scores: list[Score], ttl: str, run: bool) -> Iterator[str]:
    names = {
        "no-revalidation": "no revalidation",
        "fixed-ttl": f"fixed TTL ({ttl})",
        "always-rerun": "always rerun",
    }
    rows = [["policy", "reruns", "tests rerun", "replans", "breaks missed", "false alarms"]]
    for s in scores:
        share = "-" if s.share_of_tests is None else f"{s.share_of_tests:.1%}"
        cells = (s.reruns, share, s.replans, s.breaks_missed, s.false_alarms)
        rows.append([names.get(s.policy, s.policy), *map(str, cells)])
    return table([row if run else row[:4] for row in rows], str.rjust)
