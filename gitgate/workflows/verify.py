"""`verify`: runs what is owed on the merged tree, and records it."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from gitgate.claims.policy import Verifier
from gitgate.claims.record import storable
from gitgate.claims.runs import AD_HOC, Evidence, Run, pack
from gitgate.errors import UsageError
from gitgate.git.keeping import keep_trees
from gitgate.git.remote import fetch_commit
from gitgate.graph.readers import Readers
from gitgate.languages.roles import Role, role_of
from gitgate.runner.run import Output, Ran, Runner, runner_on
from gitgate.runner.shards import Shard
from gitgate.workflows import installed, probes
from gitgate.workflows.audit import note_judgement
from gitgate.workflows.candidate import Situation, record_candidate
from gitgate.workflows.carry import joined
from gitgate.workflows.check import Report, weigh_again
from gitgate.workflows.context import Context
from gitgate.workflows.evidence import versions, withdrawal
from gitgate.workflows.ledger.retention import prune
from gitgate.workflows.ledger.store import attachment_id
from gitgate.workflows.skips import shortfall, tested

_STDERR = 2


@dataclass(frozen=True)
class Outcome:
    verifier: str
    passed: bool
    summary: str
    id: str | None = None  # of the claim, if one was recorded
    owed: bool = False  # Nothing failed, but some test did not run.

    @property
    def has_failed(self) -> bool:
        return not (self.passed or self.owed)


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
    situation, outcomes = report.situation, []
    record_candidate(situation)
    chosen = console.shard.share(chosen, situation.policy) if console.shard else chosen
    if not chosen:
        return report, []
    # No ref holds the merge or the fetched target, and a run is long enough to meet a `git gc`.
    keep_trees(situation.repo, situation.merge.tree)
    output = Output(console.say, _STDERR if console.to_stderr else None)
    with runner_for(situation, situation.merge.tree, output) as runner:
        for name, verifier in chosen.items():
            earlier = None if whole else report.evidence.get(name)
            outcomes.append(_run(runner, report, name, verifier, earlier, console))
            console.say(f"{name}: {outcomes[-1].summary}")
            if (target := situation.target).remote:
                ref = f"refs/heads/{target.branch}"
                fetch_commit(situation.repo, target.remote, target.sha, ref)
    prune(situation.repo, situation.policy, situation.target.sha)
    note_judgement(report := weigh_again(report))
    return report, outcomes


def runner_for(situation: Situation, tree: str, output: Output) -> AbstractContextManager[Runner]:
    """A checkout of a tree, as a commit that joins the head and the target."""
    repo, candidate, target = situation.repo, situation.candidate, situation.target.sha
    parents = dict.fromkeys([candidate.work.head, target])
    commit = repo.commit_tree(tree, *parents, message="Merged tree under test")
    return runner_on(repo, commit, output, [candidate.base.sha, candidate.work.tree, target])


def _run(
    runner: Runner,
    report: Report,
    name: str,
    verifier: Verifier,
    earlier: Evidence | None,
    console: Console,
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
    merged = situation.trees[situation.merge.tree]
    ran = runner.run(name, verifier, merged, command=narrowed, tests=tests, shard=console.shard)
    if ran.code is None:
        return Outcome(name, False, f"{_ending(ran, verifier)}; nothing was recorded")
    readers = Readers(merged)
    if edited := [path for path in ran.edited if role_of(path) != Role.INERT or readers.of(path)]:
        advice = "have the command only check it, or move that step to the verifier's build"
        return Outcome(
            name, False, f"{edited[0]} changed during the run, so nothing was recorded: {advice}"
        )
    if console.shard:
        summary = f"shard {console.shard} {_ending(ran, verifier)} in {ran.seconds:.1f} s"
        return Outcome(name, ran.is_clean, f"{summary}; a shard is not recorded")
    is_partial = ran.step == "command" and (narrowed or (tests is not None and ran.saw_selection))
    if ran.results and ran.code and not ran.results.has_failures:
        if is_partial:  # A coverage threshold, say, which only a whole run can meet.
            console.say(f"{name}: the selected tests passed but the command failed; running all")
            return _run(runner, report, name, verifier, None, console)
        ran.results.is_complete = False  # Something other than a test failed; no result excuses it.
    depends |= installed.note(situation.repo, ran.rests_on)
    last, partial = report.evidence.get(name), earlier if is_partial else None
    return _record(Context(situation), name, verifier, ran, depends, last, partial)


def _ending(ran: Ran, verifier: Verifier) -> str:
    step = "its build " if ran.step == "build" else ""
    if ran.code is None:
        return f"{step}timed out after {verifier.timeout:g} s"
    if ran.code:
        return f"{step}failed with exit code {ran.code}"
    return "passed" if ran.is_clean else "exited 0, but tests failed"


def _record(
    context: Context,
    name: str,
    verifier: Verifier,
    ran: Ran,
    depends: dict[str, str],
    last: Evidence | None,
    earlier: Evidence | None,
) -> Outcome:
    """Files a run as a claim. `earlier` is set if the run only adds to the `last` evidence."""
    situation, store = context.situation, context.standing.ledger
    candidate, seconds, results = situation.candidate, ran.seconds, ran.results
    selected, narrowing = len(results.tests) if results else 0, ""
    if earlier and earlier.owed_command:
        selected = len(earlier.owed_tests or ())
        what = f"{selected:,} owed test(s) or file(s)" if selected else "only the build"
        narrowing = f"; reran {what}; the rest carried from {earlier.run.origin[:7]}"
    elif earlier and results:
        results = joined(earlier.carried, results)
        total, origin = len(results.tests), earlier.run.origin[:7]
        narrowing = f"; reran {selected:,} of {total:,}; {total - selected:,} carried from {origin}"
    lacking = shortfall(context, name, verifier, results, earlier) if ran.is_clean else ""
    summary = f"{_ending(ran, verifier)} in {seconds:.1f} s{narrowing}"
    summary = f"no pass: {lacking}" if lacking else summary
    packed = [pack(results)] if results else []
    run = Run(
        verifier=name,
        command=storable(verifier.command),
        passed=ran.is_clean and not lacking,
        exit_code=ran.code or 0,
        seconds=round(seconds, 2),
        tree=situation.merge.tree,
        workspace=candidate.work.tree,
        head=candidate.work.head,
        target=situation.target.sha,
        origin=earlier.run.origin if earlier else situation.target.sha,
        origin_at=earlier.run.origin_at if earlier else round(time.time(), 3),
        origin_seconds=earlier.run.origin_seconds if earlier else round(seconds, 2),
        replaces=last.claim.id if last and _lapsed_by_itself(last, situation) else None,
        selected=selected if earlier else None,
        failures=tuple(map(storable, ran.failures[:50])),
        results=attachment_id(packed[0]) if packed else None,
        shortfall=storable(lacking),
    )
    scope = context.scope | {"rests_on": verifier.rests_on}
    sources = (earlier.claim.id,) if earlier else ()
    claim = store.draft("run", run, scope, depends=depends, derived_from=sources)
    try:
        claim = context.standing.sealed(claim)
    except UsageError as error:  # The run still counts in this clone.
        summary += f"; recorded unsigned: {error.message}"
    subjects = [candidate.base.sha, *([run.tree] if claim.signature else [])]
    subjects += [tested(run.tree)] if results else []
    store.add(claim, *subjects, trees=[run.tree], attachments=packed)
    return Outcome(name, run.passed, summary, claim.id, owed=bool(lacking))


def _lapsed_by_itself(evidence: Evidence, situation: Situation) -> bool:
    """A pass that no longer holds, and not just because its author went on editing."""
    is_edit = evidence.status.key == "tree" and evidence.run.target == situation.target.sha
    return evidence.run.passed and not evidence.status.holds and not is_edit
