"""gitgate for programs. Each method returns what the verb of its name prints with `--json`.

Bad input raises `UsageError`. `UnknownStateError` stands for the verdict `unknown`.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar, cast

from gitgate.candidate.resolve import Request
from gitgate.claims.durations import ACTIONS, Action
from gitgate.claims.statements import AUDIENCES, TRUST, Audience, Trust
from gitgate.commands import land, status
from gitgate.commands.affected import affected_tests
from gitgate.commands.audit import judged
from gitgate.commands.cone import cone
from gitgate.commands.verify import Console, choose, settle
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.evidence.notes import Draft, Notebook
from gitgate.git.repo import Repo
from gitgate.views import documents, shapes
from gitgate.views.cone import cone_document
from gitgate.views.landing import landing_document
from gitgate.views.status import overview_document, status_document

__all__ = ["Gate", "GateError", "UnknownStateError", "UsageError", "shapes"]

_Shape = TypeVar("_Shape")
_CONSOLE = Console(lambda line: print(line, file=sys.stderr), to_stderr=True)


class Gate:
    """The worktree or bare repository that holds `folder`. Paths are from its root."""

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self._folder = Path(folder).absolute()
        if not self._folder.is_dir():
            raise UsageError(f"there is no folder {self._folder}", "name a worktree")

    def _repo(self) -> Repo:
        return Repo.discover(self._folder)

    def check(
        self,
        *,
        base: str | None = None,
        head: str | None = None,
        target: str | None = None,
        action: Action = "merge",
    ) -> shapes.Check:
        _require("action", action, ACTIONS)
        report = judged(self._repo(), Request(base, head, target, action))
        return _as(shapes.Check, documents.report_document(report))

    def verify(
        self, *, base: str | None = None, head: str | None = None, target: str | None = None
    ) -> shapes.Check:
        """Runs the verifiers that are owed. Their output goes to standard error."""
        report = judged(self._repo(), Request(base, head, target))
        chosen = {} if report.situation.merge.conflicts else choose(report, None, None, False)
        report, outcomes = settle(report, chosen, _CONSOLE)
        runs = {"runs": list(map(asdict, outcomes))}
        return _as(shapes.Check, documents.report_document(report) | runs)

    def land(self, *, target: str | None = None, dry_run: bool = False) -> shapes.Landing:
        request = Request(target=target)
        landing = land.land(self._repo(), request, _CONSOLE, land.ATTEMPTS, dry_run)
        if landing.error:
            raise landing.error
        return _as(shapes.Landing, landing_document(landing))

    def status(self, *, target: str | None = None) -> shapes.Status:
        seen = status.sight(repo := self._repo(), target)
        own = status.work_status(repo, seen.target)
        return _as(shapes.Status, status_document(own, seen))

    def status_of_all(self, *, target: str | None = None) -> shapes.Overview:
        seen = status.sight(repo := self._repo(), target)
        return _as(shapes.Overview, overview_document(status.overview(repo, seen.target), seen))

    def affected(self, old: str, new: str | None = None) -> shapes.Affected:
        """`new` is the workspace unless it is given."""
        found = affected_tests(self._repo(), old, new)
        return {
            "schema": documents.SCHEMA,
            "tests": list(found.tests),
            "all_tests": found.everything,
        }

    def cone(self, subject: str, *, head: str | None = None) -> shapes.Cone:
        return _as(shapes.Cone, cone_document(cone(self._repo(), subject, head)))

    def note(
        self,
        text: str,
        *,
        on: Sequence[str] = (),
        derived_from: Sequence[str] = (),
        key: str | None = None,
        supersedes: str | None = None,
        source: str | None = None,
        trust: Trust | None = None,
        scope: Audience | None = None,
    ) -> shapes.Noted:
        _require("trust", trust, (None, *TRUST))
        _require("scope", scope, (None, *AUDIENCES))
        sources = tuple(derived_from)
        draft = Draft(text, tuple(on), sources, key, supersedes, source, "agent", trust, scope)
        return _as(shapes.Noted, documents.noted_document(Notebook(self._repo()).add(draft)))

    def recall(self, path: str | None = None, *, everything: bool = False) -> shapes.Recall:
        notes = Notebook(self._repo()).recall(path, everything)
        return _as(shapes.Recall, documents.notes_document(notes))


def _require(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices if choice)
        raise UsageError(f"{name} cannot be {value!r}", f"it is one of {listed}")


def _as(_: type[_Shape], document: documents.Document) -> _Shape:
    return cast(_Shape, json.loads(json.dumps({"schema": documents.SCHEMA, **document})))
