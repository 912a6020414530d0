"""Finds the runs that may speak for a candidate, and works out what they say of the merged tree."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from gitgate.candidate.resolve import Situation, lockfile_hash
from gitgate.claims.evaluate import Current, Marks, Status, evaluate
from gitgate.claims.policy import Verifier
from gitgate.claims.record import Claim
from gitgate.claims.runs import AD_HOC, Run
from gitgate.errors import UnknownStateError
from gitgate.evidence import installed, probes
from gitgate.evidence.context import Context
from gitgate.evidence.status import Evidence
from gitgate.git import history
from gitgate.git.merge import merge
from gitgate.languages.core.facts import digest
from gitgate.ledger.retention import RECENT
from gitgate.ledger.store import filing_order
from gitgate.ledger.trust import CI

if TYPE_CHECKING:
    from gitgate.evidence.assumptions import Assumed
    from gitgate.evidence.carrying import Carrying
    from gitgate.evidence.settle import Settlement
    from gitgate.graph.selection import Selection
    from gitgate.ledger.privacy import Untracked

Pair = tuple[Claim, Run]
_ANY_POLICY = {"policy": ""}
_PIPELINE = "ci:pipeline"
_PIPELINE_PATHS = (".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci")
_NEWEST = 200  # runs that are read of one base
_OF_OTHERS = 40  # recent runs that are read of all other work
_OWN_SOURCES, _OTHER_SOURCES, _BESIDE_THE_TARGETS = 3, 8, 2
# Past this many runs that build on each other, the next is whole. It audits them, and frees them.
LONGEST_LINEAGE = 200


def versions(
    situation: Situation, verifier: Verifier, assumed: Sequence[Assumed]
) -> dict[str, str]:
    """The state that a run on the merged tree is bound to, but for its tool's version."""
    return {
        "verifier": verifier.version,
        "lockfile": lockfile_hash(situation.repo, situation.merge.tree),
        "tree": situation.merge.tree,
        "policy": situation.policy.version,
        **({_PIPELINE: _pipeline(situation)} if situation.place == CI else {}),
        **{a.key: a.version for a in assumed if a.terms.on_change != "ignore"},
    }


def _pipeline(situation: Situation) -> str:
    """The version of the files that choose a job's machine, tools and services."""
    names = (f"{situation.merge.tree}:{path}" for path in _PIPELINE_PATHS)
    return digest(situation.repo.resolve(name) or "" for name in names)


def withdrawal(verifier: Verifier, depends: Mapping[str, str]) -> str:
    """The entry of `withdrawn` that names this version of the verifier or of its tool."""
    versions = f"{depends.get('verifier', '')} {depends.get('tool', '')}"
    whole = r"(?<![0-9.]){}(?!\.?\w)"
    return next(
        (w for w in verifier.withdrawn if re.search(whole.format(re.escape(w)), versions)), ""
    )


class Runs:
    """`observers` are the tests whose cones hold both the patch and the drift."""

    def __init__(
        self, context: Context, assumed: Sequence[Assumed], observers: Selection | None
    ) -> None:
        self._context, self._situation, self._observers = context, context.situation, observers
        self._repo, self._tree, self._assumed = context.repo, context.situation.merge.tree, assumed
        self._store = context.trust.ledger
        self._marks, self._tool = cache(self._marks_of), cache(self._tool_of)

    def gather(self) -> dict[str, Evidence]:
        """One entry for each verifier of which some run says something."""
        verifiers = dict(self._situation.policy.verifiers)
        if typed := self._own.get(AD_HOC):
            verifiers.setdefault(AD_HOC, Verifier(typed[0][1].command))
        found = {name: self._evaluate(name, verifiers[name]) for name in sorted(verifiers)}
        return {name: self._with_waiver(one) for name, one in found.items() if one}

    def settlement(self, name: str, verifier: Verifier) -> Settlement | None:
        """What footprints settle, whether or not a run is owed."""
        return self._carrying.settlement(verifier, *self._usable(name, verifier))

    @cached_property
    def _carrying(self) -> Carrying:
        from gitgate.evidence.carrying import Carrying

        return Carrying(self._context, self._observers)

    @cached_property
    def _own(self) -> dict[str, list[Pair]]:
        """By verifier. A run of this very tree is this work's, whoever made it."""
        situation = self._situation
        claims = self._store.about("run", situation.candidate.base.sha, self._tree, newest=_NEWEST)
        by_name: dict[str, list[Pair]] = {}
        for claim in claims:
            if (run := claim.said(Run)) and (
                run.tree == self._tree
                or run.workspace == situation.candidate.work.tree
                or self._context.is_ours(claim, run.head)
            ):
                by_name.setdefault(run.verifier, []).append((claim, run))
        self._load([claim for runs in by_name.values() for claim, _ in runs])
        return by_name

    @cached_property
    def _others(self) -> list[Pair]:
        """The target's first. A commit waits for no run, so its hooks do not look."""
        if self._situation.action == "commit":
            return []
        claims = self._store.about("run", self._target_tree, newest=_OF_OTHERS)
        claims += self._store.about("run", RECENT, newest=_OF_OTHERS)
        own = {claim.id for runs in self._own.values() for claim, _ in runs}
        others = [claim for claim in {c.id: c for c in claims}.values() if claim.id not in own]
        self._load(others)
        return [(claim, run) for claim in others if (run := claim.said(Run))]

    @cached_property
    def _target_tree(self) -> str:
        return self._repo.tree(self._situation.target.sha)

    def _load(self, claims: list[Claim]) -> None:
        self._store.trace(claims, "run", RECENT)
        self._context.trust.load(claims)

    def _marks_of(self, name: str) -> Marks:
        runners = self._situation.policy.trust.runners
        return self._context.trust.marks(self._store.known[name], runners)

    def _evaluate(self, name: str, verifier: Verifier) -> Evidence | None:
        """By the first of these that applies: this work's pass on the merged tree; footprints;
        this work's last run, by the files that have changed since; other work's pass."""
        last = self._last(verifier, self._own[name]) if name in self._own else None
        if last and last.run.tree == self._tree and last.status.holds:
            return last
        if self._situation.merge.conflicts:
            why = "git cannot merge the patch, so there is no tree for it to hold on"
            return last and self._weighed(verifier, last, why)
        own, others = self._usable(name, verifier) if name != AD_HOC else ([], [])
        if (
            settlement := self._carrying.settlement(verifier, own, others)
            if own or others
            else None
        ):
            return self._by_footprints(verifier, last, settlement)
        if last and last.status.state in ("valid", "carried", "failed"):
            if not self._has_tree(last.run):
                last = self._weighed(verifier, last, "the tree that it ran on is gone")
            elif last.run.tree != self._tree:
                last = self._weighed(verifier, *self._carrying.since(verifier, last))
            if last.status.holds or not last.run.passed:
                return last
        for claim, run in (pair for pair in others if pair[1].passed and not pair[1].waived):
            if self._carrying.holds_for_others(verifier, run):
                return Evidence(claim, run, self._status(verifier, claim, run))
        return last

    def _with_waiver(self, evidence: Evidence) -> Evidence:
        """A pass that left out the target's failures holds only for work that acknowledges them."""
        run = evidence.run
        if not (tests := run.waived if run.passed else run.failing_on_target):
            return evidence
        if evidence.settlement and evidence.settlement.holds:  # They have passed since.
            return replace(evidence, failing_on_target=())
        from gitgate.evidence.acknowledgements import waiver_of

        waiver = waiver_of(self._context, run.verifier, tests)
        if evidence.status.holds:
            failed = Status("failed", f"{waiver.message}, and this work has not acknowledged that")
            status = evidence.status if waiver.acknowledged else failed
            evidence = replace(evidence, status=status, failing_on_target=tests)
        has_patch = self._tree != self._target_tree  # Without one, the failure is all there is.
        return replace(
            evidence, waiver=waiver if has_patch and set(run.failures) <= set(tests) else None
        )

    def _last(self, verifier: Verifier, runs: list[Pair]) -> Evidence:
        """This work's latest run, judged on all but the files."""
        marks = {claim.id: self._marks(claim.id) for claim, _ in runs}
        # Revoking a failure does not bring back the pass before it.
        counted = [
            (c, r)
            for c, r in runs
            if not (marks[c.id].distrusted or (marks[c.id].revoked and r.passed))
        ]
        comparable = [
            pair for pair in counted if pair[0].depends.get("verifier") == verifier.version
        ]
        exact = [pair for pair in comparable if pair[1].tree == self._tree]
        claim, run = (exact or comparable or counted or runs)[0]
        alike = [
            (c, r)
            for c, r in comparable
            if c.depends | _ANY_POLICY == claim.depends | _ANY_POLICY and not r.waived
        ]
        flaky = tuple(
            c.id
            for c, r in alike
            if r.passed != run.passed and not (r.shortfall or run.shortfall or run.waived)
        )
        # A test that failed on a tree on which the verifier, at some time, passed.
        unsteady = {
            test for _, r in alike for test in r.failures if any(r.passed for _, r in alike)
        }
        is_current = (run.tree, run.target) == (self._tree, self._situation.target.sha)
        return Evidence(
            claim,
            run,
            self._status(verifier, claim, run),
            failing_on_target=run.failing_on_target if is_current else (),
            contradicted_by=flaky,
            flaky_tests=tuple(sorted(unsteady)),
        )

    def _usable(self, name: str, verifier: Verifier) -> tuple[list[Pair], list[Pair]]:
        """The runs that count but for their files: this work's and others', each newest first."""

        def counts(pair: Pair) -> bool:
            state = self._status(verifier, *pair, heeds_shortfall=False).state
            return state in ("valid", "carried", "failed") and self._has_tree(pair[1])

        def first(pairs: Iterable[Pair], most: int) -> list[Pair]:
            same = (p for p in pairs if p[0].depends.get("verifier") == verifier.version)
            return list(islice(filter(counts, same), most))

        own = self._own.get(name, [])
        if own and not own[0][1].passed and self._marks(own[0][0].id).revoked:
            return [], []
        others = [pair for pair in self._others if pair[1].verifier == name]
        targets = first([p for p in others if p[1].tree == self._target_tree], 1)
        rest = [p for p in others if p[1].tree != self._target_tree]
        rest = first(
            (p for p in rest if not self._is_private(p[0])),
            _BESIDE_THE_TARGETS if targets else _OTHER_SOURCES,
        )
        return first(own, _OWN_SOURCES), sorted([*targets, *rest], key=lambda p: filing_order(p[0]))

    def _is_private(self, claim: Claim) -> bool:
        """Whatever built on a run with untracked files could not be shared either."""
        return self._untracked.is_under_lineage(self._store, claim)

    @cached_property
    def _untracked(self) -> Untracked:
        from gitgate.ledger.privacy import Untracked

        return Untracked(self._repo)

    def _by_footprints(
        self, verifier: Verifier, last: Evidence | None, settlement: Settlement
    ) -> Evidence:
        first = settlement.roster or next(iter(settlement.touched))
        if settlement.holds or last is None:
            status = self._status(verifier, first.claim, first.run)
            is_last = last and last.claim.id == first.claim.id
            last = last if last and is_last else Evidence(first.claim, first.run, status)
        lineage = {c.id for source in settlement.sources for c in self._store.lineage(source.claim)}
        last = replace(
            last,
            settlement=settlement,
            owed_tests=tuple(settlement.owed) or None,
            is_audit_due=len(lineage) >= LONGEST_LINEAGE,
        )
        if settlement.holds or last.run.tree == self._tree:
            return last
        return self._weighed(verifier, last, settlement.reason)

    def _weighed(self, verifier: Verifier, evidence: Evidence, why: str) -> Evidence:
        """With its status for the merged tree. `why` says what breaks it there, if anything."""
        return replace(evidence, status=self._status(verifier, evidence.claim, evidence.run, why))

    def _status(
        self,
        verifier: Verifier,
        claim: Claim,
        run: Run,
        breaks: str = "",
        heeds_shortfall: bool = True,
    ) -> Status:
        """`breaks` is why the run does not hold for the merged tree's files, if it does not."""
        current = {
            "verifier": Current(verifier.version, "its command or scope has changed"),
            **self._outside(verifier, claim, run),
            # All three are files, so what their changes mean to this verifier is part of `tree`.
            "tree": Current(self._tree, breaks),
            "lockfile": Current(self._lockfile),
            "policy": Current(self._situation.policy.version),
        }
        is_own = any(claim is own for own, _ in self._own.get(run.verifier, ()))
        assumed = {a.key: a.earlier_version for a in self._assumed if a.key in current and is_own}
        # A narrowed run is as old as the oldest whole one that it builds on.
        bound = msgspec.structs.replace(
            claim, observed_at=run.origin_at, depends=assumed | claim.depends
        )
        held = self._marks(claim.id)
        held = replace(held, revoked=held.revoked or self._withdrawn(verifier, claim))
        status = evaluate(
            bound, current, self._situation.action, time.time(), held, verifier.max_age
        )
        is_short = heeds_shortfall and run.shortfall and status.state == "failed"
        return Status("stale", run.shortfall) if is_short else status

    @cached_property
    def _lockfile(self) -> str:
        return lockfile_hash(self._repo, self._tree)

    def _withdrawn(self, verifier: Verifier, claim: Claim) -> str:
        lineage = self._store.lineage(claim) if verifier.withdrawn else []
        version = next(filter(None, (withdrawal(verifier, run.depends) for run in lineage)), "")
        return version and f"the policy has withdrawn version {version}"

    def _outside(self, verifier: Verifier, claim: Claim, run: Run) -> dict[str, Current]:
        """The tool's version, the packages that the run used, and what the candidate assumes."""
        current = {
            key: Current(v) for key, v in claim.depends.items() if ":" in key or key == "tool"
        }
        is_in_ci = self._situation.place == CI
        if is_in_ci and _PIPELINE in claim.depends:
            current[_PIPELINE] = Current(_pipeline(self._situation), "CI's settings have changed")
        # A job that only looks at the record has installed nothing.
        is_where_tests_run = self._context.looks_outside or not is_in_ci
        if is_where_tests_run and (gone := installed.first_gone(self._repo, claim.depends)):
            current[installed.KEY] = Current(
                "?", f"{gone}, which it ran with, is no longer installed"
            )
        for assumed in self._assumed:
            if (
                assumed.terms.on_change in ("reverify", "replan")
                and assumed.status.state != "revoked"
            ):
                reason = f"{assumed.name}, which this work assumes, has changed"
                current[assumed.key] = Current(assumed.version, reason)
        if verifier.tool_version and self._context.looks_outside:
            current["tool"] = self._tool(run.verifier, verifier)
        return current

    def _tool_of(self, name: str, verifier: Verifier) -> Current:
        try:
            tool = probes.tool_version(self._situation, name, verifier)
        except UnknownStateError as error:
            return Current("?", error.message)
        return Current(tool, f"its tool is now {tool.splitlines()[0]}")

    def _has_tree(self, run: Run) -> bool:
        """Trees are not shared, but one that came of two commits can be made again."""
        return run.tree in history.existing(self._repo, [run.tree]) or (
            all(map(self._repo.find_commit, (run.head, run.target)))
            and self._repo.merge_base(run.head, run.target) is not None
            and merge(self._repo, run.head, run.target).tree == run.tree
        )
