"""`verify`: runs what is owed on the merged tree, and records it."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gitgate.claims.policy import Verifier
from gitgate.claims.runs import AD_HOC, Evidence, Results, Run, pack
from gitgate.errors import UsageError
from gitgate.git.keeping import keep_trees
from gitgate.git.remote import fetch_commit
from gitgate.git.workspace import worktree_roots
from gitgate.graph.readers import Readers
from gitgate.languages.roles import Role, role_of
from gitgate.workflows import probes
from gitgate.workflows.audit import note_judgement
from gitgate.workflows.candidate import Situation, record_candidate
from gitgate.workflows.carry import joined
from gitgate.workflows.check import Report, weigh_again
from gitgate.workflows.context import Context
from gitgate.workflows.evidence import versions, withdrawal
from gitgate.workflows.guests import Guests
from gitgate.workflows.junit import read_reports, report_times
from gitgate.workflows.ledger.retention import prune
from gitgate.workflows.ledger.store import attachment_id, storable
from gitgate.workflows.process import run_command
from gitgate.workflows.shards import SHARD_VARIABLE, Shard
from gitgate.workflows.stage import staged


@dataclass(frozen=True)
class Outcome:
    verifier: str
    passed: bool
    summary: str
    id: str | None = None  # of the claim, if one was recorded


@dataclass(frozen=True)
class Console:
    say: Callable[[str], None]
    to_stderr: bool = False  # stdout is kept for JSON
    in_place: bool = True  # whether a command may run in the user's own checkout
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
    situation, outcomes = report.situation, []
    record_candidate(situation)
    chosen = console.shard.share(chosen, situation.policy) if console.shard else chosen
    if not chosen:
        return report, []
    # No ref holds the merge or the fetched target, and a run is long enough to meet a `git gc`.
    keep_trees(situation.repo, situation.merge.tree)
    for name, verifier in chosen.items():
        earlier = None if whole else report.evidence.get(name)
        outcomes.append(run_verifier(report, name, verifier, earlier, console))
        console.say(f"{name}: {outcomes[-1].summary}")
        if (target := situation.target).remote:
            fetch_commit(situation.repo, target.remote, target.sha, f"refs/heads/{target.branch}")
    prune(situation.repo, situation.policy, situation.target.sha)
    note_judgement(report := weigh_again(report))
    return report, outcomes


def run_verifier(
    report: Report, name: str, verifier: Verifier, earlier: Evidence | None, console: Console
) -> Outcome:
    """`earlier` narrows the run to the tests that it leaves owed."""
    situation = report.situation
    depends = versions(situation, verifier, report.assumptions)
    if verifier.tool_version:
        depends["tool"] = probes.tool_version(situation, name, verifier)
    if version := withdrawal(verifier, depends):
        hint = "install another version of its tool, or correct the verifier on the target"
        raise UsageError(f"the policy has withdrawn version {version} of {name}", hint)
    tests, narrowed = (earlier.owed_tests, earlier.owed_command) if earlier else (None, None)
    with (
        staged(situation, name, verifier, in_place=console.in_place) as stage,
        tempfile.TemporaryDirectory(prefix="gitgate-") as folder,
    ):
        guests = Guests(
            Path(folder), stage, worktree_roots(situation.repo), tests, verifier.rests_on == "cone"
        )
        place = "a scratch checkout of the merged tree" if stage.is_scratch else "the workspace"
        shared = console.shard.announce(Path(folder), verifier.command) if console.shard else {}

        def run(command: str) -> int | None:
            console.say(f"{name}: running {command} in {place}")
            env = guests.environment()
            env.pop(SHARD_VARIABLE, None)  # Else a part could be recorded as the whole.
            env |= shared
            return run_command(
                guests.command(command),
                stage.root,
                env,
                verifier.timeout,
                to_stderr=console.to_stderr,
            )

        if stage.needs_setup and verifier.setup and (code := run(verifier.setup)) != 0:
            return Outcome(
                name, False, f"its setup {_ending(code, verifier)}; nothing was recorded"
            )
        times, started = stage.source_times(), time.monotonic()
        reports = report_times(stage.root, guests.junit, verifier.junit)
        code = run(narrowed or verifier.command)
        seconds = time.monotonic() - started
        if code is None:
            return Outcome(name, False, f"{_ending(code, verifier)}; nothing was recorded")
        results, failures = guests.results(situation.trees[stage.tree])
        saw_selection = results is not None  # A command that is not pytest has run everything.
        if results is None:
            results, failures = read_reports(
                reports, report_times(stage.root, guests.junit, verifier.junit)
            )
        changed = stage.disturbed(times)
    readers = Readers(situation.trees[situation.merge.tree])
    changed = [path for path in changed if role_of(path) != Role.INERT or readers.of(path)]
    if changed:
        advice = "run it again; if the command itself writes that file, have git ignore it"
        return Outcome(
            name, False, f"{changed[0]} changed during the run, so nothing was recorded: {advice}"
        )
    if console.shard:
        has_failures = results and results.has_failures
        ending = _ending(code, verifier) if code else "failed" if has_failures else "passed"
        summary = f"shard {console.shard} {ending} in {seconds:.1f} s; a shard is not recorded"
        return Outcome(name, not (code or has_failures), summary)
    partial = earlier if narrowed or (tests is not None and saw_selection) else None
    if results and code and not results.has_failures:
        if partial:  # A coverage threshold, say, which only a whole run can meet.
            console.say(f"{name}: the selected tests passed but the command failed; running all")
            return run_verifier(report, name, verifier, None, console)
        results.is_complete = False  # Something other than a test failed; no result excuses it.
    ran = _Ran(code, seconds, results, failures, depends)
    return _record(Context(situation), name, verifier, ran, report.evidence.get(name), partial)


@dataclass(frozen=True)
class _Ran:
    code: int
    seconds: float
    results: Results | None
    failures: list[str]
    depends: dict[str, str]


def _ending(code: int | None, verifier: Verifier) -> str:
    return (
        f"timed out after {verifier.timeout:g} s"
        if code is None
        else f"failed with exit code {code}"
    )


def _record(
    context: Context,
    name: str,
    verifier: Verifier,
    done: _Ran,
    last: Evidence | None,
    earlier: Evidence | None,
) -> Outcome:
    """`last` is where the verifier stood, and `earlier` the same if this run builds on it."""
    situation, store = context.situation, context.standing.ledger
    candidate, code, seconds, results = situation.candidate, done.code, done.seconds, done.results
    ran = len(results.tests) if results else 0
    passed = code == 0 and not (results and results.has_failures)
    ending = (
        _ending(code, verifier) if code else "passed" if passed else "exited 0, but tests failed"
    )
    summary = f"{ending} in {seconds:.1f} s"
    if earlier and earlier.owed_command:
        ran = len(earlier.owed_tests or ())
        what = f"{ran:,} owed test(s) or file(s)" if ran else "only the build"
        summary += f"; reran {what}; the rest carried from {earlier.run.origin[:7]}"
    elif earlier and results:
        results = joined(earlier.carried, results)
        total = len(results.tests)
        summary += (
            f"; reran {ran:,} of {total:,}; {total - ran:,} carried from {earlier.run.origin[:7]}"
        )
    packed = [pack(results)] if results else []
    run = Run(
        verifier=name,
        command=storable(verifier.command),
        passed=passed,
        exit_code=code,
        seconds=round(seconds, 2),
        tree=situation.merge.tree,
        workspace=candidate.work.tree,
        head=candidate.work.head,
        target=situation.target.sha,
        origin=earlier.run.origin if earlier else situation.target.sha,
        origin_at=earlier.run.origin_at if earlier else round(time.time(), 3),
        origin_seconds=earlier.run.origin_seconds if earlier else round(seconds, 2),
        replaces=last.claim.id if last and _lapsed_by_itself(last, situation) else None,
        selected=ran if earlier else None,
        failures=tuple(map(storable, done.failures[:50])),
        results=attachment_id(packed[0]) if packed else None,
    )
    scope = context.scope | {"rests_on": verifier.rests_on}
    sources = (earlier.claim.id,) if earlier else ()
    claim = store.draft("run", run, scope, depends=done.depends, derived_from=sources)
    try:
        claim = context.standing.sealed(claim)
    except UsageError as error:  # The run still counts in this clone.
        summary += f"; recorded unsigned: {error.message}"
    subjects = [candidate.base.sha, *([run.tree] if claim.signature else [])]
    store.add(claim, *subjects, trees=[run.tree], attachments=packed)
    return Outcome(name, run.passed, summary, claim.id)


def _lapsed_by_itself(evidence: Evidence, situation: Situation) -> bool:
    """A pass that no longer holds, and not just because its author went on editing."""
    is_edit = evidence.status.key == "tree" and evidence.run.target == situation.target.sha
    return evidence.run.passed and not evidence.status.holds and not is_edit
