"""gitgate for programs. Each method returns what the verb of its name prints with `--json`.

Bad input raises `UsageError`. `UnknownStateError` stands for the verdict `unknown`.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gitgate import shapes
from gitgate.candidate.resolve import Request
from gitgate.claims.durations import ACTIONS, Action
from gitgate.claims.statements import AUDIENCES, TRUST, Audience, Trust
from gitgate.commands.affected import affected
from gitgate.commands.check import check
from gitgate.commands.cone import cone
from gitgate.commands.land import ATTEMPTS, land
from gitgate.commands.notes import Draft, note, recall
from gitgate.commands.status import status, status_of_all
from gitgate.commands.verify import verify
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git.repo import Repo
from gitgate.runner.run import Output
from gitgate.shapes import Document
from gitgate.views.cone import cone_result
from gitgate.views.documents import check_result
from gitgate.views.landing import landing_document
from gitgate.views.lines import plain
from gitgate.views.status import overview_result, status_result

__all__ = ["Gate", "GateError", "UnknownStateError", "UsageError", "shapes"]

_OUTPUT = Output(lambda line: print(plain(line), file=sys.stderr), stdout=2)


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
    ) -> Document:
        _require("action", action, ACTIONS)
        return _data(check_result(check(self._repo(), Request(base, head, target, action))))

    def verify(
        self, *, base: str | None = None, head: str | None = None, target: str | None = None
    ) -> Document:
        """Runs the verifiers that are owed. Their output goes to standard error."""
        report = check(self._repo(), Request(base, head, target))
        return _data(check_result(verify(report, _OUTPUT)))

    def land(self, *, target: str | None = None, dry_run: bool = False) -> Document:
        landing = land(self._repo(), Request(target=target), _OUTPUT, ATTEMPTS, dry_run)
        if landing.error:
            raise landing.error
        return _data(landing_document(landing))

    def status(self, *, target: str | None = None) -> Document:
        return _data(status_result(status(self._repo(), target)))

    def status_of_all(self, *, target: str | None = None) -> Document:
        return _data(overview_result(status_of_all(self._repo(), target)))

    def affected(self, old: str, new: str | None = None) -> Document:
        """`new` is the workspace unless it is given."""
        return _data(affected(self._repo(), old, new))

    def cone(self, subject: str, *, head: str | None = None) -> Document:
        return _data(cone_result(cone(self._repo(), subject, head)))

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
    ) -> Document:
        _require("trust", trust, (None, *TRUST))
        _require("scope", scope, (None, *AUDIENCES))
        sources = tuple(derived_from)
        draft = Draft(text, tuple(on), sources, key, supersedes, source, "agent", trust, scope)
        return _data(note(self._repo(), draft))

    def recall(self, path: str | None = None, *, everything: bool = False) -> Document:
        return _data(recall(self._repo(), path, everything))


def _require(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices if choice)
        raise UsageError(f"{name} cannot be {value!r}", f"it is one of {listed}")


def _data(result: Struct | Document) -> Document:
    """The result just as a reader of the JSON would have it, with lists for tuples."""
    return dict(
        json.loads(json.dumps(result if isinstance(result, dict) else shapes.document(result)))
    )
