"""`replay`: judges past overlaps, and scores four ways of dealing with drift on them."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

from gitgate import shapes
from gitgate.cache.snapshot import Snapshot
from gitgate.candidate.base import Base
from gitgate.candidate.base_candidates import Work
from gitgate.candidate.judge import judge
from gitgate.candidate.resolve import Candidate, Situation, find_silent_reverts
from gitgate.candidate.target import Target, find_target, load_policy
from gitgate.claims.policy import Policy, Verifier
from gitgate.claims.runs import AD_HOC
from gitgate.commands.overlaps import Overlap, find_overlaps
from gitgate.commands.replay_runs import ReplayRuns
from gitgate.drift.findings import verdict
from gitgate.errors import UsageError
from gitgate.git import workspace
from gitgate.git.remote import default_remote
from gitgate.git.repo import Repo
from gitgate.progress import counted
from gitgate.shapes import Case, Score

POLICIES = ("no-revalidation", "fixed-ttl", "always-rerun", "dependency-aware")


@dataclass(frozen=True)
class Response:
    """What one policy does about one case."""

    replans: bool = False
    reruns: bool = False
    tests: int = 0
    sees_break: bool = False


def replay(
    repo: Repo, named: str | None, run: bool, command: str | None, last: int, span: int, ttl: float
) -> shapes.Replay:
    """Applies today's policy to the past of the target as it was last seen."""
    head = repo.commit("HEAD") if repo.root or not named else repo.commit(named)
    today = workspace.workspace_tree(repo) if repo.root else repo.tree(head)
    target = Target("HEAD", head)
    if named or default_remote(repo):
        target = find_target(repo, named, today, online=False)
    policy = load_policy(repo, target, today, today)[0]
    verifiers = {AD_HOC: Verifier(command)} if command else policy.verifiers
    if run and not verifiers:
        hint = "run gitgate replay --run -- TEST_COMMAND, or add one with gitgate init"
        raise UsageError("there is nothing to run: the policy names no verifier", hint)
    runs = ReplayRuns(repo, verifiers) if run else None
    overlaps, skipped = find_overlaps(repo, target.sha, last, span)
    steps = counted(overlaps, "replaying", quiet=0)
    cases = [_case(repo, target.ref, policy, overlap, runs) for overlap in steps]
    scores = [_score(name, cases, ttl) for name in POLICIES]
    return shapes.Replay(shapes.project(shapes.Target, target), ttl, cases, dict(skipped), scores)


def _case(repo: Repo, ref: str, policy: Policy, overlap: Overlap, runs: ReplayRuns | None) -> Case:
    gc.collect()  # The last case's trees and linkers refer to each other.
    work = Work(overlap.base, overlap.head, repo.tree(overlap.head))
    base, target = Base(overlap.base, "merge-base"), Target(ref, overlap.target)
    candidate = Candidate(base, work, overlap.head, "", "", is_workspace=False)
    undone = find_silent_reverts(repo, candidate)
    situation = Situation(
        repo, "merge", candidate, target, overlap.merge, policy, (), undone=undone
    )
    trees = situation.trees  # Not shared between cases, which would hold all of history.
    findings, selection = judge(situation, trees)
    tests, chosen = _tests(trees[repo.tree(overlap.commit)]), set(selection.tests)
    selected = [test for test in tests if test in chosen or test.partition("::")[0] in chosen]
    return shapes.project(
        Case,
        overlap,
        verdict=verdict(findings, target_moved=True),
        findings=findings,
        tests=selection.tests,
        all_tests=selection.everything,
        tests_selected=len(tests if selection.everything else selected),
        tests_total=len(tests),
        run=runs and runs.run(situation, selection),
    )


def _tests(tree: Snapshot) -> set[str]:
    """The tests of a tree. A file counts as one only if none can be listed in it."""
    ids = {test.id for test in tree.index().tests(tree.sources).values()}
    return ids - {test.partition("::")[0] for test in ids if "::" in test}


def _respond(policy: str, case: Case, ttl: float) -> Response:
    # A conflict stops the patch under any policy.
    conflicts = case.has_conflict
    if policy == "dependency-aware":
        replans = case.verdict == "replan"
        reruns = case.all_tests or bool(case.tests)
        is_shown = bool(case.run and case.run.selection_fails)
        return Response(replans, reruns, case.tests_selected, replans or is_shown)
    if policy == "always-rerun" or (policy == "fixed-ttl" and case.age_seconds > ttl):
        return Response(conflicts, True, case.tests_total, True)
    return Response(conflicts)


def _score(policy: str, cases: Sequence[Case], ttl: float) -> Score:
    responses = [_respond(policy, case, ttl) for case in cases]
    tried = [(c.run.outcome, r) for c, r in zip(cases, responses, strict=True) if c.run]
    rerun, total = sum(r.tests for r in responses), sum(case.tests_total for case in cases)
    return Score(
        policy,
        reruns=sum(r.reruns for r in responses),
        tests_rerun=rerun,
        share_of_tests=round(rerun / total, 4) if total else None,
        replans=sum(r.replans for r in responses),
        breaks_missed=sum(o == "breaks" and not r.sees_break for o, r in tried) if tried else None,
        false_alarms=sum(o == "passes" and r.replans for o, r in tried) if tried else None,
    )
