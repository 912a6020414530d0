"""`verify`: runs what is owed on the merged tree, and records it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from gitgate.candidate.resolve import Request, record_candidate, resolve
from gitgate.candidate.target import find_target
from gitgate.claims.policy import Verifier
from gitgate.claims.runs import AD_HOC
from gitgate.commands.attempt import Attempt, record_carried
from gitgate.commands.audit import note_judgement
from gitgate.commands.check import evaluate_again, report_on
from gitgate.commands.replay_runs import runner_for
from gitgate.commands.report import Report
from gitgate.errors import UnknownStateError, UnreachableError, UsageError
from gitgate.git.keeping import keep_trees
from gitgate.git.repo import Repo
from gitgate.ledger.retention import prune
from gitgate.runner import pool
from gitgate.runner.run import Output
from gitgate.runner.shards import Shard


def verify(
    report: Report,
    output: Output,
    name: str | None = None,
    command: str | None = None,
    *,
    again: bool = False,
    shard: Shard | None = None,
) -> Report:
    """Runs what a check found owed, and returns the report as it then stands, with the runs."""
    situation, is_whole, runs = report.situation, again or bool(command), []
    if situation.merge.conflicts:
        return replace(report, runs=[])
    chosen = _choose(report, name, command, again)
    record_candidate(situation)
    if shard:
        chosen = shard.share(chosen, situation.policy)
    elif record_carried(report, but=chosen) and not chosen:
        report = evaluate_again(report)
    if not chosen:
        return replace(report, runs=[], is_shard=bool(shard))
    # No ref holds the merge or the fetched target, and a run is long enough to meet a `git gc`.
    keep_trees(situation.repo, situation.merge.tree)
    task = " ".join([situation.merge.tree, *(verifier.version for verifier in chosen.values())])
    with nullcontext(False) if shard else pool.turn(situation.repo, task, output.say) as waited:
        if waited and not is_whole:
            report = evaluate_again(report)
            chosen = {name: verifier for name, verifier in chosen.items() if name in report.owed}
        if chosen:
            with runner_for(situation, situation.merge.tree, output) as runner:
                for name, verifier in chosen.items():
                    attempt = Attempt(runner, report, name, verifier, output.say, shard)
                    runs.append(attempt.run(is_whole))
                    output.say(str(runs[-1]))
    if not situation.repo.is_read_only:
        prune(situation.repo, situation.policy, situation.target.sha)
    note_judgement(report := evaluate_again(report))
    return replace(report, runs=runs, is_shard=bool(shard))


def verify_offline(
    repo: Repo, request: Request, cause: UnreachableError, run: Callable[[Report], Report]
) -> Report:
    """For a sandbox with no network: runs on the last known target, for a check outside to use.

    That target may have moved, so only a failure or a finding is a result.
    """
    named = request.target if isinstance(request.target, str) else None
    known = find_target(repo, named, request.head or "HEAD", online=False)
    report = run(report_on(resolve(repo, replace(request, target=replace(known, remote=None)))))
    if report.exit_code:
        return report
    message = (
        f"all has passed on {known.ref} as last known, at {known.sha[:7]}, but {cause.message}"
    )
    raise UnknownStateError(
        message, "the runs are recorded; the next check with a network uses them"
    )


def _choose(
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
