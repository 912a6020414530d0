"""Finds a candidate's runs, and works out what each still says about the merged tree."""

from __future__ import annotations

import posixpath
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from gitgate.claims.evaluate import Current, Marks, Status, evaluate
from gitgate.claims.policy import Verifier, matcher
from gitgate.claims.record import Claim
from gitgate.claims.runs import AD_HOC, Evidence, Run, unpack
from gitgate.errors import UnknownStateError
from gitgate.git import history
from gitgate.git.merge import merge
from gitgate.languages.roles import Role, role_of
from gitgate.workflows import installed, probes
from gitgate.workflows.candidate import Situation, lockfile_hash
from gitgate.workflows.context import Context
from gitgate.workflows.ledger.standing import CLONE

if TYPE_CHECKING:
    from gitgate.workflows.assumptions import Assumed

_ANY_POLICY = {"policy": ""}
_NEWEST = 200  # runs that are read of one base


def versions(
    situation: Situation, verifier: Verifier, assumed: Sequence[Assumed]
) -> dict[str, str]:
    """The state that a run on the merged tree is bound to, but for its tool's version."""
    return {
        "verifier": verifier.version,
        "lockfile": lockfile_hash(situation.repo, situation.merge.tree),
        "tree": situation.merge.tree,
        "policy": situation.policy.version,
        **{a.key: a.version for a in assumed if a.terms.on_change != "ignore"},
    }


def gather(context: Context, assumed: Sequence[Assumed]) -> dict[str, Evidence]:
    """One entry for each verifier that has run for this candidate."""
    situation = context.situation
    # Another clone may have had another base, and still have tested this very tree.
    is_trusting = situation.place != CLONE or situation.policy.trust.allowed_signers
    subjects = [situation.candidate.base.sha, *([situation.merge.tree] if is_trusting else [])]
    claims = context.standing.ledger.about("run", *subjects, newest=_NEWEST)
    return _Gatherer(context, assumed).gather(claims)


def withdrawal(verifier: Verifier, depends: Mapping[str, str]) -> str:
    """The entry of `withdrawn` that names this version of the verifier or of its tool."""
    versions = f"{depends.get('verifier', '')} {depends.get('tool', '')}"
    whole = r"(?<![0-9.]){}(?!\.?\w)"
    return next(
        (w for w in verifier.withdrawn if re.search(whole.format(re.escape(w)), versions)), ""
    )


class _Gatherer:
    def __init__(self, context: Context, assumed: Sequence[Assumed]) -> None:
        self._context, self._situation = context, context.situation
        self._repo, self._tree, self._assumed = context.repo, context.situation.merge.tree, assumed

    def gather(self, claims: list[Claim]) -> dict[str, Evidence]:
        by_name: dict[str, list[tuple[Claim, Run]]] = {}
        for claim in claims:
            if (run := claim.said(Run)) and self._is_ours(claim, run):
                by_name.setdefault(run.verifier, []).append((claim, run))
        self._context.standing.load(claim for runs in by_name.values() for claim, _ in runs)
        found = {}
        for name, runs in sorted(by_name.items()):
            verifier = self._situation.policy.verifiers.get(name)
            if verifier or name == AD_HOC:
                found[name] = self._standing(verifier or Verifier(runs[0][1].command), runs)
        return found

    def _is_ours(self, claim: Claim, run: Run) -> bool:
        return (
            run.tree == self._tree
            or run.workspace == self._situation.candidate.work.tree
            or self._context.is_ours(claim, run.head)
        )

    def _marks(self, claim: Claim) -> Marks:
        return self._context.standing.marks(claim, self._situation.policy.trust.runners)

    def _withdrawn(self, verifier: Verifier, claim: Claim) -> str:
        lineage = self._context.standing.ledger.lineage(claim)
        version = next(filter(None, (withdrawal(verifier, run.depends) for run in lineage)), "")
        return version and f"the policy has withdrawn version {version}"

    def _standing(self, verifier: Verifier, runs: list[tuple[Claim, Run]]) -> Evidence:
        marks = {claim.id: self._marks(claim) for claim, _ in runs}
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
            (c, r) for c, r in comparable if c.depends | _ANY_POLICY == claim.depends | _ANY_POLICY
        ]
        flaky = tuple(
            c.id for c, r in alike if r.passed != run.passed and not (r.shortfall or run.shortfall)
        )
        # A test that failed on a tree on which the verifier, at some time, passed.
        unsteady = {
            test for _, r in alike for test in r.failures if any(r.passed for _, r in alike)
        }
        evidence = Evidence(
            claim, run, Status("stale", ""), flaky=flaky, flaky_tests=tuple(sorted(unsteady))
        )
        now = versions(self._situation, verifier, ())
        current = {
            "verifier": Current(now["verifier"], "its command or scope has changed"),
            **self._outside(verifier, claim, run),
            # All three are files, so what their changes mean to this verifier is part of `tree`.
            "tree": Current(now["tree"]),
            "lockfile": Current(now["lockfile"]),
            "policy": Current(now["policy"]),
        }
        # A narrowed run is as old as the whole one that it builds on.
        assumed = {a.key: a.earlier_version for a in self._assumed if a.key in current}
        bound = msgspec.structs.replace(
            claim, observed_at=run.origin_at, depends=assumed | claim.depends
        )

        held = marks[claim.id]
        held = replace(held, revoked=held.revoked or self._withdrawn(verifier, claim))

        def status() -> Status:
            action = self._situation.action
            return evaluate(bound, current, action, time.time(), held, verifier.max_age)

        if status().state in ("valid", "carried", "failed"):  # Otherwise nothing of it carries.
            if self._situation.merge.conflicts:
                breaks = "git cannot merge the patch, so there is no tree for it to hold on"
            elif not self._has_tree(run):
                breaks = "the tree that it ran on is gone"
            else:
                evidence, breaks = self._since(verifier, evidence)
            current["tree"] = Current(now["tree"], breaks)
        is_short = run.shortfall and status().state == "failed"
        return replace(evidence, status=Status("stale", run.shortfall) if is_short else status())

    def _outside(self, verifier: Verifier, claim: Claim, run: Run) -> dict[str, Current]:
        """The tool's version, the packages that the run used, and what the candidate assumes."""
        current = {
            key: Current(v) for key, v in claim.depends.items() if ":" in key or key == "tool"
        }
        if gone := installed.first_gone(self._repo, claim.depends):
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
            try:
                tool = probes.tool_version(self._situation, run.verifier, verifier)
                current["tool"] = Current(tool, f"its tool is now {tool.splitlines()[0]}")
            except UnknownStateError as error:
                current["tool"] = Current("?", error.message)
        return current

    def _has_tree(self, run: Run) -> bool:
        """Trees are not shared, but one that came of two commits can be made again."""
        present = history.existing(self._repo, [run.tree, run.head, run.target])
        return run.tree in present or (
            all(map(self._repo.find_commit, (run.head, run.target)))
            and self._repo.merge_base(run.head, run.target) is not None
            and merge(self._repo, run.head, run.target).tree == run.tree
        )

    def _since(self, verifier: Verifier, evidence: Evidence) -> tuple[Evidence, str]:
        """What has changed under a run, in words; "" if nothing that it rests on has."""
        run = evidence.run
        if run.tree == self._tree and run.passed:
            return evidence, ""
        from gitgate.graph.changes import compare
        from gitgate.graph.readers import Readers
        from gitgate.runner.steps import runs_only_tests
        from gitgate.workflows.carry import carry
        from gitgate.workflows.runners import own_part

        merged, then = self._context.merged, self._context.trees[run.tree]
        changed = merged.differing(then)
        declared = matcher(verifier.inputs) if verifier.inputs else lambda _: False
        touched = [path for path in changed if declared(path) or path in verifier.files]
        if verifier.rests_on == "inputs":  # The tool's own version is pinned there.
            touched += [p for p in changed if role_of(p) in (Role.LOCKFILE, Role.REQUIREMENTS)]
        # A build, or a step that is no test runner, may read any file, and its layout too.
        is_cone = verifier.rests_on == "cone" and not verifier.build
        read: list[str] = []
        if verifier.rests_on != "inputs" and not (
            is_cone and runs_only_tests(verifier.command, merged.files, merged.read)
        ):
            readers, own = Readers(merged), set(self._context.paths)
            read = [path for path in changed if path in own or not _is_prose(path)]
            read = read or [path for path in changed if readers.of(path)]
        if touched or not is_cone:
            return evidence, _listed(list(dict.fromkeys([*touched, *read])))
        results = unpack(self._context.standing.ledger.attachment(run.results))
        if run.results and not results:
            return evidence, f"{_listed(changed)}, and what its tests used is not on record"
        results = results if results and results.is_complete else None
        if not run.passed and not results:
            return evidence, _listed(changed)
        patch = compare(self._context.target_tree, merged)
        owed, carried = carry(patch, compare(then, merged), results, run.passed)
        part = own_part(verifier.command, owed, merged)
        if read and not (part.tests or (owed.everything and part.is_owed)):
            # Only pytest can be told to leave its tests out while the other steps run.
            evidence = replace(evidence, owed_tests=(), carried=carried) if carried else evidence
            return evidence, f"{_listed(read)}, and a step of its command may read any file"
        if not part.is_owed and run.passed:
            return evidence, ""
        if owed.everything and not (part.tests or part.command):
            return evidence, f"{_listed(changed)}, and any test may observe that"
        narrowed = replace(
            evidence,
            owed_tests=part.tests or None,
            owed_command=None if read else part.command,
            carried=carried,
        )
        tests, rest = part.tests, "the build" if part.command else "it"
        observers = f"{tests[0]}{' and more' if tests[1:] else ''}" if tests else rest
        return narrowed, (changed and f"{_listed(changed)}, and {observers} must run again") or ""


def _is_prose(path: str) -> bool:
    """Inert, and none of the hidden files that formatters and linters take their settings from."""
    return role_of(path) == Role.INERT and not posixpath.basename(path).startswith(".")


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - 2} more" if paths[2:] else ""
    return f"{', '.join(paths[:2])}{more} changed" if paths else ""
