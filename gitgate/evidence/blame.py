"""Whose failure it is: the patch's, or the target's."""

from dataclasses import dataclass

from gitgate.candidate.resolve import Situation
from gitgate.errors import UnknownStateError
from gitgate.evidence.status import Evidence
from gitgate.languages.core.facts import digest
from gitgate.runner.run import Ran, Runner


@dataclass(frozen=True)
class Blame:
    on_target: tuple[str, ...] = ()  # the failed tests that fail on the target alone too
    needs_others: str = ""  # a test that fails there only while other tests are left out
    trial: str = ""  # a digest of the target and of the failures that were tried on it
    obstacle: str = ""  # why the target could not run them


def blame(
    runner: Runner,
    situation: Situation,
    name: str,
    ran: Ran,
    is_partial: bool,
    last: Evidence | None,
) -> Blame:
    """Runs the failed tests on the target, unless the last run has already done so."""
    target = situation.trees[situation.repo.tree(situation.target.sha)]
    merged, verifier = situation.trees[situation.merge.tree], situation.policy.verifiers.get(name)
    failed = {test for test in ran.failures if ran.results and test in ran.results.tests}
    failed = {t for t in failed if ran.results and not ran.results.tests[t].passed}
    new_files = merged.files.keys() - target.files.keys()
    tests = sorted(test for test in failed if test.partition("::")[0] not in new_files)
    if not tests or not verifier:
        return Blame()
    trial = digest([target.tree, verifier.version, *tests, *sorted(map(str, ran.failed_cases))])
    if merged is target and not is_partial:
        return Blame(tuple(tests), trial=trial)
    if last and last.run.tried_on_target == trial:
        return Blame(tuple(t for t in last.run.failing_on_target if t in tests), trial=trial)

    def failing(only: list[str] | None) -> list[str]:
        there = runner.try_on(situation.target.sha, name, verifier, only)
        # A case that fails only with the patch makes its test the patch's.
        own = {test for test, _ in ran.failed_cases - there.failed_cases}
        return [test for test in tests if test in there.failures and test not in own]

    try:
        alone = failing(tests)
        among_all = failing(None) if alone and is_partial else alone
    except UnknownStateError as error:
        return Blame(trial=trial, obstacle=error.message)
    lonely = next((test for test in alone if test not in among_all), "")
    return Blame(tuple(among_all), lonely, trial)
