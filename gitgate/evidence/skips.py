"""Finds what keeps a run without failures from being a pass: tests that did not run.

A test that was always skipped is the project's choice. One that ran before, and now does not,
stays owed unless an edit says that it is not to run.
"""

from collections.abc import Iterator
from itertools import islice

from gitgate.claims.policy import Verifier
from gitgate.claims.record import Claim
from gitgate.claims.runs import Results, Run
from gitgate.claims.tables import Table, Tables, file_of
from gitgate.evidence.context import Context
from gitgate.evidence.excuses import Excuses
from gitgate.git import history
from gitgate.languages.registry import language_of

_BASELINES = 5  # earlier runs that a run is compared with
_NEWEST = 200


def shortfall(
    context: Context,
    name: str,
    verifier: Verifier,
    table: Table,
    asked: tuple[str, ...] | None,
    waived: tuple[str, ...],
) -> str:
    """Says what did not run. Where the command itself was narrowed, only `asked` were to."""
    results = table.results
    lost: dict[str, None] = {}
    witnesses: dict[str, None] = {}
    for claim, before, excuses in _baselines(context, name, verifier):
        for test, then in before.tests.items():
            is_asked = (asked is None or _is_among(test, asked)) and not (
                waived and _is_waived(test, waived)
            )
            now = results.tests.get(test)
            has_run = now and now.ran and set(now.skipped) <= set(then.skipped)
            if then.ran and is_asked and not has_run and not excuses.cover(test, before, results):
                lost[test] = witnesses[claim.id[:12]] = None
    if lost:
        tests = f"{next(iter(lost))}{f' and {len(lost) - 1:,} more' if len(lost) > 1 else ''}"
        waiver = " && ".join(f"gitgate revoke {id} --reason TEXT" for id in witnesses)
        return (
            f"{tests} ran before, and did not now; provide the service, variable or package "
            f"that it needs, or give up the earlier result with {waiver}"
        )
    if asked is None and not waived and not any(result.ran for result in results.tests.values()):
        return "no test ran; add one, or correct the verifier's command"
    return ""


def _is_waived(test: str, waived: tuple[str, ...]) -> bool:
    """Go names no file, and leaves a test out by its first name, in every package."""
    if language_of(file_of(test)):
        return test in waived or file_of(test) in waived
    names = {one.rpartition("::")[2].partition("/")[0] for one in waived}
    return test.rpartition("::")[2].partition("/")[0] in names


def _is_among(test: str, owed: tuple[str, ...]) -> bool:
    path, title = test.partition("::")[0], test.rpartition("::")[2].partition("/")[0]
    return any(one == path or one.endswith((f"::{title}", f" {title}")) for one in owed)


def _baselines(
    context: Context, name: str, verifier: Verifier
) -> Iterator[tuple[Claim, Results, Excuses]]:
    """This clone's latest runs of the same work, of its base and of the target."""
    situation, repo, store = context.situation, context.repo, context.trust.ledger
    base = situation.candidate.base.sha
    grounds = {repo.tree(base), repo.tree(situation.target.sha)}
    claims = store.about("run", base, *grounds, newest=_NEWEST)
    runs = (
        (claim, run)
        for claim in filter(store.is_own, claims)
        if (run := claim.said(Run))
        and (run.verifier, claim.depends.get("verifier")) == (name, verifier.version)
        and run.results
        and not run.shortfall
        and (run.tree in grounds or context.is_ours(claim, run.head))
    )
    tables = Tables(store.attachments)
    for claim, run in islice(runs, _BASELINES):
        if run.passed and run.tree == situation.merge.tree:  # That run has settled them.
            return
        if not context.trust.revocation(claim) and (table := tables[run.results]):
            then = (
                context.trees[run.tree]
                if history.existing(repo, [run.tree])
                else context.target_tree
            )
            yield claim, table.results, Excuses(then, context.merged, set(context.paths))
