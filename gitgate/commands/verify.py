"""`verify`: runs what is owed on the merged tree, and records it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from gitgate.candidate.resolve import record_candidate
from gitgate.claims.policy import Verifier
from gitgate.claims.runs import AD_HOC
from gitgate.commands.attempt import Attempt, Outcome, record_carried
from gitgate.commands.audit import note_judgement
from gitgate.commands.check import Report, evaluate_again
from gitgate.commands.replay_runs import runner_for
from gitgate.errors import UsageError
from gitgate.git.keeping import keep_trees
from gitgate.ledger.retention import prune
from gitgate.runner import pool
from gitgate.runner.run import Output
from gitgate.runner.shards import Shard

__all__ = ["Console", "Outcome", "choose", "settle"]
_STDERR = 2


@dataclass(frozen=True)
class Console:
    say: Callable[[str], None]
    to_stderr: bool = False  # stdout is kept for JSON
    shard: Shard | None = None  # this job's share, whose result is no evidence for the whole


def choose(
    report: Report, name: str | None, command: str | None, again: bool
) -> dict[str, Verifier]:
    """The verifiers to run."""
    verifiers = report.situation.policy.verifiers
    if command:
        same = {known: v for known, v in verifiers.items() if v.command.split() == command.split()}
        return same or {AD_HOC: Verifier(command)}
    if name and name not in verifiers:
        hint = f"it has {', '.join(verifiers) or 'none'}; to run a command, put -- before it"
        raise UsageError(f"the policy has no verifier {name!r}", hint)
    if not verifiers and report.owed:
        hint = "run gitgate verify -- TEST_COMMAND, or add one with gitgate init"
        raise UsageError("a run is owed, and the policy names no verifier", hint)
    return {n: v for n, v in verifiers.items() if name in (None, n) and (again or n in report.owed)}


def settle(
    report: Report, chosen: dict[str, Verifier], console: Console, *, whole: bool = False
) -> tuple[Report, list[Outcome]]:
    """Runs the chosen verifiers, narrowed to what is owed unless `whole`, and weighs the result."""
    situation, shard = report.situation, console.shard
    record_candidate(situation)
    chosen = shard.share(chosen, situation.policy) if shard else chosen
    is_recorded = not shard and record_carried(report, but=chosen)
    if not chosen:
        return evaluate_again(report) if is_recorded else report, []
    # No ref holds the merge or the fetched target, and a run is long enough to meet a `git gc`.
    keep_trees(situation.repo, situation.merge.tree)
    task = " ".join([situation.merge.tree, *(verifier.version for verifier in chosen.values())])
    with nullcontext(False) if shard else pool.turn(situation.repo, task, console.say) as waited:
        if waited and not whole:
            report = evaluate_again(report)
            chosen = {name: verifier for name, verifier in chosen.items() if name in report.owed}
        outcomes = _run(report, chosen, console, whole) if chosen else []
    prune(situation.repo, situation.policy, situation.target.sha)
    note_judgement(report := evaluate_again(report))
    return report, outcomes


def _run(
    report: Report, chosen: dict[str, Verifier], console: Console, whole: bool
) -> list[Outcome]:
    situation, outcomes = report.situation, []
    output = Output(console.say, _STDERR if console.to_stderr else None)
    with runner_for(situation, situation.merge.tree, output) as runner:
        for name, verifier in chosen.items():
            attempt = Attempt(runner, report, name, verifier, console.say, console.shard)
            outcomes.append(attempt.run(whole))
            console.say(f"{name}: {outcomes[-1].summary}")
    return outcomes
