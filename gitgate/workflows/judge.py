"""Classifies a situation's drift, and attributes each finding to a commit of the target."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from gitgate.claims.policy import Policy, matcher
from gitgate.drift.classify import Rules, classify
from gitgate.drift.findings import Finding, Sides, ranked
from gitgate.git import history
from gitgate.git.merge import Merge, replace_files, transplant
from gitgate.git.repo import Repo
from gitgate.graph.changes import compare
from gitgate.graph.cones import Selection
from gitgate.graph.snapshot import Snapshot, Snapshots
from gitgate.languages.interface import split
from gitgate.workflows.candidate import Situation


def judge(situation: Situation, trees: Snapshots) -> tuple[tuple[Finding, ...], Selection]:
    repo, candidate, merge = situation.repo, situation.candidate, situation.merge
    of_history = [*situation.undone, *_rewritten(situation)]
    if candidate.base.sha == situation.target.sha:
        return ranked(of_history), Selection()
    base = trees[candidate.base.ground or repo.tree(candidate.base.sha)]
    target = trees[repo.tree(situation.target.sha)]
    head = trees[planned_tree(situation)]
    sides = sides_of(repo, (base, head, target), merge, trees.__getitem__)
    rules = rules_of(situation.policy)
    findings, selection = classify(sides, rules, merge.conflicts, trees[merge.tree])
    return ranked([*attributed(situation, target, findings), *of_history]), selection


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
        own = compare(base, head).changes.items()
        sides.patch.changes |= {n: change for n, change in own if change.path in stand_ins}
    return sides


def _rewritten(situation: Situation) -> list[Finding]:
    base, target = situation.candidate.base.lost or situation.candidate.base.sha, situation.target
    if situation.repo.is_ancestor(base, target.sha):
        return []
    message = f"the base {base[:7]} is no longer in the history of {target.ref}"
    return [Finding("history-rewritten", message, "", 0, "", versions=(base,), commit=target.sha)]


def planned_tree(situation: Situation) -> str:
    """The patch on its base: as it would be without the rebase that hides the drift."""
    repo, base, work = situation.repo, situation.candidate.base, situation.candidate.work
    if repo.is_ancestor(work.merge_base, base.sha):
        return work.tree
    ground = base.ground or repo.tree(base.sha)
    return transplant(repo, repo.tree(work.merge_base), work.tree, ground)


def rules_of(policy: Policy) -> Rules:
    groups = {name: matcher(patterns) for name, patterns in policy.exclusive.items()}
    return Rules(groups, {path for v in policy.verifiers.values() for path in v.files})


def attributed(
    situation: Situation, target: Snapshot, findings: Iterable[Finding]
) -> list[Finding]:
    def place(finding: Finding) -> history.Place:
        symbol = target.symbol(finding.cause)
        return split(finding.cause)[0], range(symbol.line, symbol.end + 1) if symbol else range(0)

    placed = [(finding, place(finding)) for finding in findings]
    span = situation.candidate.base.sha, situation.target.sha
    found = history.last_changes(situation.repo, *span, (at for _, at in placed))
    return [replace(f, commit=found[at].sha, commit_subject=found[at].subject) for f, at in placed]
