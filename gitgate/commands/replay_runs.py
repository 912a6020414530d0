"""Gives a tree a checkout, and runs verifiers on past trees without recording them."""

import tempfile
from contextlib import AbstractContextManager

from gitgate.candidate.resolve import Situation
from gitgate.claims.policy import Verifier
from gitgate.errors import UnknownStateError
from gitgate.git import workspace
from gitgate.git.merge import replace_files
from gitgate.git.objects import changed_paths, list_tree
from gitgate.git.repo import Repo
from gitgate.graph.selection import Selection
from gitgate.languages.roles import pins_packages
from gitgate.runner.recording import Choice
from gitgate.runner.run import Output, Runner, runner_on
from gitgate.shapes import ReplayRun


def runner_for(situation: Situation, tree: str, output: Output) -> AbstractContextManager[Runner]:
    """A checkout of a tree, as a commit that joins the head and the target."""
    repo, candidate, target = situation.repo, situation.candidate, situation.target.sha
    parents = dict.fromkeys([candidate.work.head, target])
    commit = repo.commit_tree(tree, *parents, message="Merged tree under test")
    return runner_on(repo, commit, output, [candidate.base.sha, candidate.work.tree, target])


class ReplayRuns:
    def __init__(self, repo: Repo, verifiers: dict[str, Verifier]) -> None:
        self._repo = repo
        self._verifiers = verifiers
        self._checked_out = workspace.workspace_tree(repo) if repo.root else None
        self._known: dict[tuple[str, str, tuple[str, ...] | None], str] = {}

    def run(self, situation: Situation, selection: Selection) -> ReplayRun:
        """Runs the verifiers on the merge, and on each side only where that fails."""
        if situation.merge.conflicts:
            return ReplayRun("inconclusive", "git cannot merge it")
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
                trials.append(
                    ReplayRun("inconclusive", f"{failure}; it fails on the {side} alone too")
                )
                continue
            is_shown = selection.everything or bool(
                selection.tests and self._failure(situation, name, merged, selection.tests)
            )
            trials.append(ReplayRun("breaks", failure, is_shown))
        return max(
            trials,
            key=lambda trial: (trial.outcome == "breaks", trial.selection_fails),
            default=ReplayRun("passes"),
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
        tree = self._installable(situation, verifier, tree)
        with tempfile.TemporaryFile() as log:
            output = Output(lambda _: None, log.fileno(), log.fileno())
            try:
                with runner_for(situation, tree, output) as runner:
                    code = runner.run(name, verifier, choice=Choice(only=tests), traces=False).code
            except UnknownStateError as error:
                return error.message
            if code is None:
                return f"{name} timed out after {verifier.timeout:g} s"
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{name} exits with {code}{f': {last[:120]}' if last else ''}" if code else ""

    def _installable(self, situation: Situation, verifier: Verifier, tree: str) -> str:
        repo = self._repo
        if not verifier.setup:  # Today's packages are all that there is, so today's pins apply.
            today = self._checked_out or situation.candidate.work.tree
            if pins := list(filter(pins_packages, changed_paths(repo, today, tree))):
                files = list_tree(repo, today)
                tree = replace_files(repo, tree, {path: files.get(path) for path in pins})
        return tree
