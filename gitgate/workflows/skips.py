"""Finds what keeps a run without failures from being a pass: tests that did not run.

A test that was always skipped is the project's choice. One that ran before, and now does not,
stays owed unless an edit says that it is not to run.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from gitgate.claims.policy import Verifier
from gitgate.claims.record import Claim
from gitgate.claims.runs import Evidence, Results, Run, TestResult, unpack
from gitgate.git import history
from gitgate.graph.snapshot import Snapshot
from gitgate.languages.roles import Role, role_of
from gitgate.workflows.context import Context

_BASELINES = 5  # earlier runs that a run is compared with
_NEWEST = 200
_SKIPS = re.compile(
    r"(?i)skip|ignore|todo|\.only|mark|disable|\bx(it|test|describe)\b|runIf|go:build"
)
_CHOOSES = re.compile(
    r"(?i)skip|ignore|clude|select|test_?(paths|match|regex)|addopts|python_|\"test"
)


def tested(tree: str) -> str:
    """What a run's results are also filed under, for the work that starts from its tree."""
    return f"tested {tree}"


def shortfall(
    context: Context,
    name: str,
    verifier: Verifier,
    results: Results | None,
    earlier: Evidence | None,
) -> str:
    """Says what did not run, and marks it as owed in `results`. `earlier` narrowed the run."""
    if results is None:
        return ""
    # Where the command itself was narrowed, its runner knows of the owed tests alone.
    asked = (
        earlier.owed_tests or ()
        if earlier and (earlier.owed_command or not earlier.carried)
        else None
    )
    lost: dict[str, None] = {}
    witnesses: dict[str, None] = {}
    for claim, before, edits in _baselines(context, name, verifier):
        for test, then in before.tests.items():
            is_asked = asked is None or _is_among(test, asked)
            if then.ran and is_asked and edits.has_lost(test, then, results.tests.get(test)):
                lost[test] = witnesses[claim.id[:12]] = None
    for test in lost:
        results.tests[test] = TestResult(False, skipped=("",))
    if lost:
        tests = f"{next(iter(lost))}{f' and {len(lost) - 1:,} more' if len(lost) > 1 else ''}"
        waiver = " && ".join(f"gitgate revoke {id} --reason TEXT" for id in witnesses)
        return (
            f"{tests} ran before, and did not now; provide the service, variable or package "
            f"that it needs, or give up the earlier result with {waiver}"
        )
    if not earlier and not any(result.ran for result in results.tests.values()):
        return "no test ran; add one, or correct the verifier's command"
    return ""


def _is_among(test: str, owed: tuple[str, ...]) -> bool:
    path, title = test.partition("::")[0], test.rpartition("::")[2].partition("/")[0]
    return any(one == path or one.endswith((f"::{title}", f" {title}")) for one in owed)


def _baselines(
    context: Context, name: str, verifier: Verifier
) -> Iterator[tuple[Claim, Results, "_Edits"]]:
    """This clone's latest runs of the same work, of its base and of the target."""
    situation, repo, store = context.situation, context.repo, context.standing.ledger
    base = situation.candidate.base.sha
    grounds = {repo.tree(base), repo.tree(situation.target.sha)}
    claims = store.about("run", base, *map(tested, grounds), newest=_NEWEST)
    runs = (
        (claim, run)
        for claim in filter(store.is_own, claims)
        if (run := claim.said(Run))
        and (run.verifier, claim.depends.get("verifier")) == (name, verifier.version)
        and run.results
        and not run.shortfall
        and (run.tree in grounds or context.is_ours(claim, run.head))
    )
    for claim, run in islice(runs, _BASELINES):
        is_settled = run.passed and run.tree == situation.merge.tree
        if is_settled:
            return
        if not context.standing.revocation(claim) and (
            results := unpack(store.attachment(run.results))
        ):
            then = (
                context.trees[run.tree]
                if history.existing(repo, [run.tree])
                else context.target_tree
            )
            yield claim, results, _Edits(then, context)


class _Edits:
    """What has been edited, by either side, since an earlier run."""

    def __init__(self, then: Snapshot, context: Context) -> None:
        self._then, self._now, self._context = then, context.merged, context

    @cached_property
    def _changed(self) -> list[str]:
        return self._now.differing(self._then)

    def has_lost(self, test: str, then: TestResult, now: TestResult | None) -> bool:
        if now and now.ran and set(now.skipped) <= set(then.skipped):
            return False
        path, title = test.partition("::")[0], test.rpartition("::")[2]
        if path in self._then.files:
            homes = [path]
        else:  # Go's reports and JUnit's name no file.
            title = re.split(r"[/(\[]", title)[0]
            homes = [p for p in self._changed if title.encode() in self._then.read(p)]
        if now is None and not (path in self._now.files and self._spells(path, title)):
            return False  # It is gone, or its name is made up as it runs.
        if any(
            _SKIPS.search(line) or title in line for p in homes for line in self._edited_lines(p)
        ):
            return False
        # The runner's settings excuse the target's tests, but not those that the patch brings.
        settings = filter(_configures_tests, self._changed)
        own = set(self._context.paths)
        excusing = (p for p in settings if path not in own or p in own)
        return not any(_CHOOSES.search(line) for p in excusing for line in self._edited_lines(p))

    def _spells(self, path: str, title: str) -> bool:
        return bool(
            re.search(rf"(?<!\w){re.escape(title)}(?!\w)", "\n".join(self._now.lines(path)))
        )

    def _edited_lines(self, path: str) -> set[str]:
        if self._then.files.get(path) == self._now.files.get(path):
            return set()
        before, after = (Counter(tree.lines(path)) for tree in (self._then, self._now))
        return {*(before - after), *(after - before)}


def _configures_tests(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py" or role_of(path) in (
        Role.CONFIG,
        Role.MANIFEST,
    )
