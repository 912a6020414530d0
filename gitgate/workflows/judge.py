"""Classifies a situation's drift, and attributes each finding to a commit of the target."""

import posixpath
import re
from dataclasses import replace

from gitgate.claims.policy import Policy, Verifier, matcher
from gitgate.drift.classify import Rules, classify
from gitgate.drift.findings import Finding, Sides, ranked
from gitgate.git import history
from gitgate.git.merge import replace_files, transplant
from gitgate.graph.changes import compare
from gitgate.graph.cones import Selection
from gitgate.graph.snapshot import Snapshot, Snapshots
from gitgate.languages.interface import split
from gitgate.workflows.candidate import Situation


def judge(situation: Situation, trees: Snapshots) -> tuple[tuple[Finding, ...], Selection]:
    repo, candidate, merge = situation.repo, situation.candidate, situation.merge
    if candidate.base.sha == situation.target.sha:
        return (), Selection()
    base, target = (trees[repo.tree(sha)] for sha in (candidate.base.sha, situation.target.sha))
    head = trees[planned_tree(situation)]
    merged = marked = trees[merge.tree]
    if (
        merge.conflicts
    ):  # Markers do not parse. The target's version stands in, on both sides' behalf.
        merged = trees[
            replace_files(repo, merge.tree, {p: target.files.get(p) for p in merge.conflicts})
        ]
    sides = Sides(base, compare(target, merged), compare(head, merged))
    if merge.conflicts:
        own = compare(base, head).changes.items()
        sides.patch.changes |= {n: change for n, change in own if change.path in merge.conflicts}
    findings, selection = classify(sides, _rules(situation.policy), merge.conflicts, marked)
    attributed = (_attributed(situation, target, finding) for finding in findings)
    return ranked([*attributed, *_rewritten(situation)]), selection


def _rewritten(situation: Situation) -> list[Finding]:
    base, target = situation.candidate.base.sha, situation.target
    if situation.repo.is_ancestor(base, target.sha):
        return []
    message = f"the base {base[:7]} is no longer in the history of {target.ref}"
    return [Finding("history-rewritten", message, "", 0, "", versions=(base,), commit=target.sha)]


def planned_tree(situation: Situation) -> str:
    """The patch on its base: as it would be without the rebase that hides the drift."""
    repo, base, work = situation.repo, situation.candidate.base.sha, situation.candidate.work
    if repo.is_ancestor(work.merge_base, base):
        return work.tree
    return transplant(repo, repo.tree(work.merge_base), work.tree, repo.tree(base))


def files_named(verifier: Verifier) -> set[str]:
    """What a verifier's commands may name as files, such as the script that it runs."""
    words = re.split(r"""[\s'"=;&|()]+""", f"{verifier.command} {verifier.setup or ''}")
    return {posixpath.normpath(word) for word in words if word and "test_" not in word}


def _rules(policy: Policy) -> Rules:
    groups = {name: matcher(patterns) for name, patterns in policy.exclusive.items()}
    return Rules(groups, {path for v in policy.verifiers.values() for path in files_named(v)})


def _attributed(situation: Situation, target: Snapshot, finding: Finding) -> Finding:
    symbol = target.symbol(finding.cause)
    lines = range(symbol.line, symbol.end + 1) if symbol else range(0)
    span = situation.candidate.base.sha, situation.target.sha
    commit = history.last_change(situation.repo, *span, split(finding.cause)[0], lines)
    return replace(finding, commit=commit.sha, commit_subject=commit.subject) if commit else finding
