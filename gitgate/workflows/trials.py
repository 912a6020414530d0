"""Runs verifiers on past trees, always in a scratch checkout, and records nothing."""

import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from gitgate.claims.policy import Verifier
from gitgate.git import workspace
from gitgate.git.merge import Merge, replace_files
from gitgate.git.objects import changed_paths, list_tree
from gitgate.git.repo import Repo
from gitgate.graph.cones import Selection
from gitgate.languages.roles import pins_packages
from gitgate.workflows.candidate import Situation
from gitgate.workflows.guests import Guests
from gitgate.workflows.process import run_command
from gitgate.workflows.stage import staged


@dataclass(frozen=True)
class Trial:
    outcome: str  # passes, breaks, or inconclusive
    detail: str = ""
    selection_fails: bool = False  # of a break: the tests that gitgate chose show it


class Trials:
    def __init__(self, repo: Repo, verifiers: dict[str, Verifier]) -> None:
        self._repo = repo
        self._verifiers = verifiers
        self._checked_out = workspace.workspace_tree(repo) if repo.root else None
        self._known: dict[tuple[str, str, tuple[str, ...] | None], str] = {}

    def run(self, situation: Situation, selection: Selection) -> Trial:
        """The sides matter only where the merge fails, so only then are they run."""
        if situation.merge.conflicts:
            return Trial("inconclusive", "git cannot merge it")
        merged, trials = situation.merge.tree, []
        sides = {
            "target": self._repo.tree(situation.target.sha),
            "patch": situation.candidate.work.tree,
        }
        for name in self._verifiers:
            if not (failure := self._failure(situation, name, merged)):
                continue
            failing = (s for s, tree in sides.items() if self._failure(situation, name, tree))
            if side := next(failing, ""):
                trials.append(Trial("inconclusive", f"{failure}; it fails on the {side} alone too"))
                continue
            is_shown = selection.everything or bool(
                selection.tests and self._failure(situation, name, merged, selection.tests)
            )
            trials.append(Trial("breaks", failure, is_shown))
        return max(
            trials,
            key=lambda trial: (trial.outcome == "breaks", trial.selection_fails),
            default=Trial("passes"),
        )

    def _failure(
        self, situation: Situation, name: str, tree: str, tests: tuple[str, ...] | None = None
    ) -> str:
        """How a verifier fails on a tree; "" if it passes."""
        if (name, tree, tests) not in self._known:
            self._known[name, tree, tests] = self._attempt(situation, name, tree, tests)
        return self._known[name, tree, tests]

    def _attempt(
        self, situation: Situation, name: str, tree: str, tests: tuple[str, ...] | None
    ) -> str:
        verifier = self._verifiers[name]
        situation = replace(situation, merge=Merge(self._stageable(situation, verifier, tree)))
        with (
            staged(situation, name, verifier, in_place=False) as stage,
            tempfile.TemporaryDirectory(prefix="gitgate-") as folder,
        ):
            guests = Guests(Path(folder), stage, workspace.worktree_roots(self._repo), tests, False)
            log = Path(folder, "output.log")
            setup = [verifier.setup] if stage.needs_setup and verifier.setup else []
            for command in (*setup, verifier.command):
                quiet = f"exec >{shlex.quote(str(log))} 2>&1\n{guests.command(command)}"
                env = guests.environment()
                code = run_command(quiet, stage.root, env, verifier.timeout, to_stderr=True)
                if code is None:
                    return f"{name} timed out after {verifier.timeout:g} s"
                if code:
                    last = log.read_bytes().decode(errors="replace").strip().rpartition("\n")[2]
                    return f"{name} exits with {code}{f': {last[:120]}' if last else ''}"
        return ""

    def _stageable(self, situation: Situation, verifier: Verifier, tree: str) -> str:
        repo = self._repo
        if not verifier.setup:  # Today's packages are all that there is, so today's pins apply.
            today = self._checked_out or situation.candidate.work.tree
            if pins := list(filter(pins_packages, changed_paths(repo, today, tree))):
                files = list_tree(repo, today)
                tree = replace_files(repo, tree, {path: files.get(path) for path in pins})
        return tree
