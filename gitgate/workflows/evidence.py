"""Finds a candidate's runs, and works out what each still says about the merged tree."""

import time
from dataclasses import replace
from functools import cached_property

from gitgate.claims.evaluate import Current, Status, evaluate
from gitgate.claims.policy import Verifier, matcher
from gitgate.claims.record import Claim
from gitgate.claims.runs import Evidence, Results, Run, run_of, unpack
from gitgate.git import history
from gitgate.graph.changes import compare
from gitgate.graph.readers import Readers
from gitgate.graph.snapshot import Snapshots
from gitgate.languages.roles import Role, role_of
from gitgate.workflows import ledger
from gitgate.workflows.candidate import Situation, lockfile_hash
from gitgate.workflows.carry import carry
from gitgate.workflows.judge import files_named
from gitgate.workflows.runners import own_part

AD_HOC = "command"  # the name of what `verify -- COMMAND` runs


def versions(situation: Situation, verifier: Verifier) -> dict[str, str]:
    """The state that a run on the merged tree is bound to."""
    return {
        "verifier": verifier.version,
        "lockfile": lockfile_hash(situation.repo, situation.merge.tree),
        "tree": situation.merge.tree,
        "policy": situation.policy.version,
    }


def gather(situation: Situation, trees: Snapshots) -> dict[str, Evidence]:
    """One entry for each verifier that has run for this candidate."""
    claims = ledger.claims_about(situation.repo, "run", situation.candidate.base.sha)
    return _Gatherer(situation, trees).gather(claims)


class _Gatherer:
    def __init__(self, situation: Situation, trees: Snapshots) -> None:
        self._situation = situation
        self._repo = situation.repo
        self._trees = trees
        self._merged = trees[situation.merge.tree]

    def gather(self, claims: list[Claim]) -> dict[str, Evidence]:
        by_name: dict[str, list[tuple[Claim, Run]]] = {}
        for claim in claims:
            if (run := run_of(claim)) and self._is_ours(claim, run):
                by_name.setdefault(run.verifier, []).append((claim, run))
        found = {}
        for name, runs in sorted(by_name.items()):
            verifier = self._situation.policy.verifiers.get(name)
            if verifier or name == AD_HOC:
                found[name] = self._standing(verifier or Verifier(runs[0][1].command), runs)
        return found

    def _is_ours(self, claim: Claim, run: Run) -> bool:
        """Other work can share the base, but not the branch, a tree or a commit."""
        candidate = self._situation.candidate
        return (
            claim.scope.get("branch") == ledger.storable(candidate.subject or "?")
            or run.tree == self._merged.tree
            or run.workspace == candidate.work.tree
            or (
                run.head in self._past_heads
                and not self._repo.is_ancestor(run.head, self._situation.target.sha)
            )
        )

    @cached_property
    def _past_heads(self) -> set[str]:
        candidate = self._situation.candidate
        own = history.commits(self._repo, f"{candidate.work.merge_base}..{candidate.work.head}")
        logged = (
            history.reflog(self._repo, candidate.ref, 100)
            if candidate.ref.startswith("refs/")
            else []
        )
        return {commit.sha for commit in (*own, *logged)}

    def _standing(self, verifier: Verifier, runs: list[tuple[Claim, Run]]) -> Evidence:
        now = versions(self._situation, verifier)
        comparable = [pair for pair in runs if pair[0].depends.get("verifier") == verifier.version]
        exact = [pair for pair in comparable if pair[1].tree == self._merged.tree]
        claim, run = (exact or comparable or runs)[0]
        flaky = tuple(c.id for c, r in comparable if r.tree == run.tree and r.passed != run.passed)
        alike = [r for _, r in comparable if r.tree == run.tree]
        # A test that failed on a tree on which the verifier, at some time, passed.
        unsteady = {test for r in alike for test in r.failures if any(r.passed for r in alike)}
        evidence = Evidence(
            claim, run, Status("stale", ""), flaky=flaky, flaky_tests=tuple(sorted(unsteady))
        )
        breaks = ""
        if self._situation.merge.conflicts:
            breaks = "git cannot merge the patch, so there is no tree for it to hold on"
        elif not history.existing(self._repo, [run.tree]):
            breaks = "the tree that it ran on is gone"
        elif comparable:
            evidence, breaks = self._since(verifier, evidence)
        current = {
            "verifier": Current(now["verifier"], "its command or scope has changed"),
            # Both are files, so what their changes mean to this verifier is part of `tree`.
            "lockfile": Current(now["lockfile"]),
            "policy": Current(now["policy"]),
            "tree": Current(now["tree"], breaks),
        }
        return replace(evidence, status=evaluate(claim, current, time.time()))

    def _since(self, verifier: Verifier, evidence: Evidence) -> tuple[Evidence, str]:
        """What has changed under a run, in words; "" if nothing that it rests on has."""
        run = evidence.run
        if run.tree == self._merged.tree and run.passed:
            return evidence, ""
        then = self._trees[run.tree]
        changed = self._merged.differing(then)
        declared = matcher(verifier.inputs) if verifier.inputs else lambda _: False
        touched = [path for path in changed if declared(path) or path in files_named(verifier)]
        if verifier.rests_on == "inputs":  # The tool's own version is pinned there.
            touched += [p for p in changed if role_of(p) in (Role.LOCKFILE, Role.REQUIREMENTS)]
        elif verifier.rests_on == "tree":
            touched += [path for path in changed if role_of(path) != Role.INERT]
            readers = Readers(self._merged)
            touched = touched or [path for path in changed if readers.of(path)]
        if touched or verifier.rests_on != "cone":
            return evidence, _listed(list(dict.fromkeys(touched)))
        results: Results | None = (
            unpack(ledger.attachment(self._repo, run.results)) if run.results else None
        )
        results = results if results and results.is_complete else None
        if not run.passed and not results:
            return evidence, _listed(changed)
        patch = compare(self._trees[self._repo.tree(self._situation.target.sha)], self._merged)
        owed, carried = carry(patch, compare(then, self._merged), results, run.passed)
        part = own_part(verifier.command, owed, self._merged)
        if not part.is_owed and run.passed:
            return evidence, ""
        if owed.everything and not (part.tests or part.command):
            return evidence, f"{_listed(changed)}, and any test may observe that"
        narrowed = replace(
            evidence, owed_tests=part.tests or None, owed_command=part.command, carried=carried
        )
        tests, rest = part.tests, "the build" if part.command else "it"
        observers = f"{tests[0]}{' and more' if tests[1:] else ''}" if tests else rest
        return narrowed, (changed and f"{_listed(changed)}, and {observers} must run again") or ""


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - 2} more" if paths[2:] else ""
    return f"{', '.join(paths[:2])}{more} changed" if paths else ""
