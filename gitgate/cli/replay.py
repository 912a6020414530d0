"""`replay`: the alarms that a repository's past would have raised, and what each policy costs."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gitgate.claims import durations
from gitgate.cli.output import here, json_option, print_json
from gitgate.errors import UsageError
from gitgate.progress import counted
from gitgate.views.documents import SCHEMA, Document
from gitgate.views.text import count, plain

if TYPE_CHECKING:
    from gitgate.commands.replay import Case, Score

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
    command: tuple[str, ...],
    last: int,
    target: str | None,
    span: int,
    ttl: str,
    run: bool,
    as_json: bool,
) -> int:
    """Judge this repository's past merges, and compare four policies on them."""
    from gitgate.commands.overlaps import find_overlaps
    from gitgate.commands.replay import POLICIES, Replay, score

    if command and not run:
        hint = "as in gitgate replay --last 10 --run -- pytest"
        raise UsageError(f"{command[0]!r} is taken for a command, which needs --run", hint)
    seconds, repo = _duration(ttl), here()
    past = Replay(repo, target, run, shlex.join(command) or None)
    overlaps, skipped = find_overlaps(repo, past.target.sha, last, span)
    cases = [past.judge(overlap) for overlap in counted(overlaps, "replaying", quiet=0)]
    scores = [score(policy, cases, seconds) for policy in POLICIES]
    if as_json:
        print_json(
            {
                "schema": SCHEMA,
                "target": {"ref": past.target.ref, "sha": past.target.sha},
                "ttl_seconds": seconds,
                "cases": list(map(_document, cases)),
                "skipped": skipped,
                "policies": list(map(asdict, scores)),
            }
        )
    else:
        lines = list(_summary(past.target.ref, cases, skipped))
        lines += [*_alarms(cases), "", *_table(scores, ttl, run)] if cases else []
        click.echo("\n".join(map(plain, lines)))
    return 0


def _duration(text: str) -> float:
    with suppress(ValueError):
        if text[-1:].isalpha():
            return durations.seconds(text)
    raise UsageError(f"--ttl {text!r} is not a length of time", "write it as 90s, 30m, 24h or 7d")


def _document(case: Case) -> Document:
    overlap, keys = case.overlap, ("id", "kind", "level", "message", "path", "line", "commit")
    return {
        "commit": overlap.commit,
        "subject": overlap.subject,
        "simulated": overlap.is_simulated,
        "base": overlap.base,
        "head": overlap.head,
        "target": overlap.target,
        "age_seconds": overlap.age,
        "verdict": case.verdict,
        "findings": [{key: getattr(f, key) for key in (*keys, "chain")} for f in case.findings],
        "tests": case.selection.tests,
        "all_tests": case.selection.everything,
        "tests_selected": case.selected,
        "tests_total": case.total,
        "run": asdict(case.trial) if case.trial else None,
    }


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{number:,} {what}" for what, number in counts.most_common())


def _summary(ref: str, cases: list[Case], skipped: Counter[str]) -> Iterator[str]:
    simulated = sum(case.overlap.is_simulated for case in cases)
    if cases:
        merges = count(len(cases) - simulated, "merge")
        yield f"replayed {merges} and {count(simulated, 'simulated overlap')} of {ref}"
        yield f"  verdicts: {_tally(Counter(case.verdict for case in cases))}"
    else:
        yield f"nothing to replay: no landing on {ref} overlaps with another"
    if outcomes := Counter(case.trial.outcome for case in cases if case.trial):
        words = {"passes": "passed", "breaks": "broke"}
        yield f"  runs: {_tally(Counter({words.get(o, o): n for o, n in outcomes.items()}))}"
    if skipped:
        yield f"  skipped: {_tally(skipped)}"


def _alarms(cases: list[Case]) -> Iterator[str]:
    """Each replan, and each merge that failed."""
    alarms = [c for c in cases if c.verdict == "replan" or (c.trial and c.trial.detail)]
    yield ""
    yield "alarms:" if alarms else "alarms: none"
    for case in alarms:
        overlap = case.overlap
        source = " (simulated)" if overlap.is_simulated else ""
        yield f'  {overlap.commit[:7]} "{overlap.subject[:60]}"{source}: {case.verdict}'
        findings = [finding for finding in case.findings if finding.level == "replan"]
        for finding in findings[:_FINDINGS]:
            place = f"{finding.path}:{finding.line}  " if finding.path else ""
            yield f"    {finding.kind}  {place}{finding.message}"
        if findings[_FINDINGS:]:
            yield f"    and {len(findings) - _FINDINGS} more"
        if case.trial and not overlap.merge.conflicts:
            is_caught = bool(findings) or case.trial.selection_fails
            yield {
                "passes": "    false alarm: the merge passes",
                "breaks": f"    break, {'caught' if is_caught else 'MISSED'}: {case.trial.detail}",
                "inconclusive": f"    inconclusive: {case.trial.detail}",
            }[case.trial.outcome]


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
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][: None if run else 4]
    for name, *figures in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
