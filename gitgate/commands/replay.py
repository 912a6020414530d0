"""`replay`: judges past overlaps, and scores four ways of dealing with drift on them."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gitgate.cache.snapshot import Snapshot
from gitgate.candidate.base import Base
from gitgate.candidate.base_candidates import Work
from gitgate.candidate.judge import judge
from gitgate.candidate.resolve import Candidate, Situation, find_silent_reverts
from gitgate.candidate.target import Target, find_target, load_policy
from gitgate.claims.policy import Verifier
from gitgate.claims.runs import AD_HOC
from gitgate.commands.overlaps import Overlap
from gitgate.commands.replay_runs import ReplayRun, ReplayRuns
from gitgate.drift.findings import Finding, verdict
from gitgate.errors import UsageError
from gitgate.git import workspace
from gitgate.git.remote import default_remote
from gitgate.git.repo import Repo
from gitgate.graph.cones import Selection

POLICIES = ("no-revalidation", "fixed-ttl", "always-rerun", "dependency-aware")


@dataclass(frozen=True)
class Case:
    overlap: Overlap
    findings: tuple[Finding, ...]
    selection: Selection
    selected: int  # tests
    total: int
    trial: ReplayRun | None

    @property
    def verdict(self) -> str:
        return verdict(self.findings, target_moved=True)


@dataclass(frozen=True)
class Response:
    """What one policy does about one case."""

    replans: bool = False
    reruns: bool = False
    tests: int = 0
    sees_break: bool = False


@dataclass(frozen=True)
class Score:
    policy: str
    reruns: int
    tests_rerun: int
    share_of_tests: float | None  # of rerunning all of them each time; None if none can be seen
    replans: int
    breaks_missed: int | None  # these two are None where nothing was run
    false_alarms: int | None


class Replay:
    """Today's policy, applied to the past of the target as it was last seen."""

    def __init__(self, repo: Repo, target: str | None, run: bool, command: str | None) -> None:
        self._repo = repo
        head = repo.commit("HEAD") if repo.root or not target else repo.commit(target)
        today = workspace.workspace_tree(repo) if repo.root else repo.tree(head)
        if target or default_remote(repo):
            self.target = find_target(repo, target, today, online=False)
        else:
            self.target = Target("HEAD", head)
        self._policy = load_policy(repo, self.target, today, today)[0]
        verifiers = {AD_HOC: Verifier(command)} if command else self._policy.verifiers
        if run and not verifiers:
            hint = "run gitgate replay --run -- TEST_COMMAND, or add one with gitgate init"
            raise UsageError("there is nothing to run: the policy names no verifier", hint)
        self._trials = ReplayRuns(repo, verifiers) if run else None

    def judge(self, overlap: Overlap) -> Case:
        gc.collect()  # The last case's trees and linkers refer to each other.
        repo = self._repo
        work = Work(overlap.base, overlap.head, repo.tree(overlap.head))
        base = Base(overlap.base, "merge-base")
        candidate = Candidate(base, work, overlap.head, "", "", is_workspace=False)
        target = Target(self.target.ref, overlap.target)
        situation = Situation(repo, "merge", candidate, target, overlap.merge, self._policy, ())
        situation = replace(situation, undone=find_silent_reverts(repo, candidate))
        trees = situation.trees  # Not shared between cases, which would hold all of history.
        findings, selection = judge(situation, trees)
        tests = _tests(trees[repo.tree(overlap.commit)])
        chosen = set(selection.tests)
        selected = sum(
            selection.everything or test in chosen or test.partition("::")[0] in chosen
            for test in tests
        )
        trial = self._trials.run(situation, selection) if self._trials else None
        return Case(overlap, findings, selection, selected, len(tests), trial)


def _tests(tree: Snapshot) -> set[str]:
    """A file counts as a test only if none can be listed in it."""
    records = tree.index.records([*tree.sources, *tree.index.whole_rows])
    ids = {test for record in records for test in record.tests.values()}
    return ids - {test.partition("::")[0] for test in ids if "::" in test}


def respond(policy: str, case: Case, ttl: float) -> Response:
    # A conflict stops the patch under any policy.
    conflicts = bool(case.overlap.merge.conflicts)
    if policy == "dependency-aware":
        replans = case.verdict == "replan"
        reruns = case.selection.everything or bool(case.selection.tests)
        is_shown = bool(case.trial and case.trial.selection_fails)
        return Response(replans, reruns, case.selected, replans or is_shown)
    if policy == "always-rerun" or (policy == "fixed-ttl" and case.overlap.age > ttl):
        return Response(conflicts, True, case.total, True)
    return Response(conflicts)


def score(policy: str, cases: Sequence[Case], ttl: float) -> Score:
    responses = [respond(policy, case, ttl) for case in cases]
    tried = [(c.trial.outcome, r) for c, r in zip(cases, responses, strict=True) if c.trial]
    rerun, total = sum(r.tests for r in responses), sum(case.total for case in cases)
    return Score(
        policy,
        reruns=sum(r.reruns for r in responses),
        tests_rerun=rerun,
        share_of_tests=round(rerun / total, 4) if total else None,
        replans=sum(r.replans for r in responses),
        breaks_missed=sum(o == "breaks" and not r.sees_break for o, r in tried) if tried else None,
        false_alarms=sum(o == "passes" and r.replans for o, r in tried) if tried else None,
    )
