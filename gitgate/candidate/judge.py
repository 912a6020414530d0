"""Classifies a situation's drift, and attributes each finding to a commit of the target."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.candidate.rebased import Rebased
from gitgate.candidate.resolve import Situation
from gitgate.claims.frozen_installs import installs_frozen
from gitgate.claims.policy import Policy, matcher
from gitgate.drift.classify import Rules, classify
from gitgate.drift.findings import Finding, Sides, ranked
from gitgate.git import history
from gitgate.git.merge import Merge, replace_files, transplant
from gitgate.git.repo import Repo
from gitgate.graph.changes import compare
from gitgate.graph.selection import Selection
from gitgate.languages.core.interface import NOWHERE, Node

_MOST_VERSIONS = 50  # of a file, that are searched for a symbol


def judge(
    situation: Situation, trees: Snapshots, lists_tests: bool = True
) -> tuple[tuple[Finding, ...], Selection]:
    """The findings, and the tests that observe both the patch and the drift."""
    repo, candidate, merge = situation.repo, situation.candidate, situation.merge
    of_history = [*situation.undone, *_rewritten(situation)]
    if candidate.base.sha == situation.target.sha:
        return ranked(of_history), Selection()
    base = trees[candidate.base.ground or repo.tree(candidate.base.sha)]
    target = trees[repo.tree(situation.target.sha)]
    work, rules = candidate.work, rules_of(situation.policy)
    has_caught_up = not repo.is_ancestor(work.merge_base, candidate.base.sha)
    if not has_caught_up:
        sides = sides_of(repo, (base, trees[work.tree], target), merge, trees.__getitem__)
        with_markers = trees[merge.tree]
        findings, selection = classify(sides, rules, merge.conflicts, with_markers, (), lists_tests)
        return ranked([*attributed(situation, target, findings), *of_history]), selection
    # The patch as it would be without the rebase that hides the drift.
    planned = trees[transplant(repo, repo.tree(work.merge_base), work.tree, base.tree)]
    sides = sides_of(repo, (base, planned, target), merge, trees.__getitem__)
    found, selection = Rebased(situation, trees, sides, rules).classify(lists_tests)
    told = _removals(situation, trees, attributed(situation, target, found))
    return ranked([*told, *of_history]), selection


def sides_of(
    repo: Repo, trees: tuple[Snapshot, ...], merge: Merge, snapshot: Callable[[str], Snapshot]
) -> Sides:
    """`trees` are the base, the head and the target."""
    base, head, target = trees
    # Markers do not parse. The target's version stands in, on both sides' behalf.
    stand_ins = {path: target.files.get(path) for path in merge.conflicts}
    merged = snapshot(replace_files(repo, merge.tree, stand_ins) if stand_ins else merge.tree)
    sides = Sides(base, compare(target, merged), compare(head, merged))
    if stand_ins:
        own = {n: c for n, c in compare(base, head).changes.items() if c.path in stand_ins}
        sides = replace(sides, patch=replace(sides.patch, changes={**sides.patch.changes, **own}))
    return sides


def _rewritten(situation: Situation) -> list[Finding]:
    base, target = situation.candidate.base.lost or situation.candidate.base.sha, situation.target
    if situation.repo.is_ancestor(base, target.sha):
        return []
    message = f"the base {base[:7]} is no longer in the history of {target.ref}"
    return [
        Finding("history-rewritten", message, "", 0, NOWHERE, versions=(base,), commit=target.sha)
    ]


def rules_of(policy: Policy) -> Rules:
    groups = {name: matcher(patterns) for name, patterns in policy.exclusive.items()}
    verifiers = policy.verifiers.values()
    files = {path for verifier in verifiers for path in verifier.files}
    return Rules(groups, files, lambda lock: any(installs_frozen(v, lock) for v in verifiers))


def attributed(
    situation: Situation, target: Snapshot, findings: Iterable[Finding]
) -> list[Finding]:
    def place(finding: Finding) -> history.Place:
        symbol = target.symbol(finding.cause)
        return finding.cause.path, range(symbol.line, symbol.end + 1) if symbol else range(0)

    placed = [(finding, place(finding)) for finding in findings]
    span = situation.candidate.base.sha, situation.target.sha
    found = history.last_changes(situation.repo, *span, (at for _, at in placed))
    return [replace(f, commit=found[at].sha, commit_subject=found[at].subject) for f, at in placed]


def _removals(situation: Situation, trees: Snapshots, findings: list[Finding]) -> Iterator[Finding]:
    """A symbol that is gone has no line to blame, and its file may have changed again since."""
    repo, span = situation.repo, f"{situation.candidate.base.sha}..{situation.target.sha}"
    target = trees[repo.tree(situation.target.sha)]

    @cache
    def changes(path: str) -> list[history.Commit]:
        flags = ("--no-merges", "--min-parents=1", f"-{_MOST_VERSIONS}")
        return history.commits(repo, *flags, span, "--", path)

    def had(commit: history.Commit, symbol: Node) -> bool:
        return bool(trees[repo.tree(f"{commit.sha}^")].symbol(symbol))

    for finding in findings:
        is_gone = finding.kind == "dangling-reference" and not target.symbol(finding.cause)
        path = finding.cause.path
        commits = changes(path) if is_gone and target.is_source(path) else []
        last = next((commit for commit in commits if had(commit, finding.cause)), None)
        yield replace(finding, commit=last.sha, commit_subject=last.subject) if last else finding
