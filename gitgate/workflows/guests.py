"""The environment of a verifier's command, and what its pytest reports back."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from gitgate.claims.runs import Results, TestResult
from gitgate.git.repo import environment_without_git
from gitgate.workflows import guest
from gitgate.workflows.base import PIN_VARIABLE
from gitgate.workflows.stage import Stage

_PLUGIN = "gitgate_pytest"


class Guests:
    """A folder on the command's `PYTHONPATH`. pytest finds the plugin there by its entry point."""

    def __init__(
        self,
        folder: Path,
        stage: Stage,
        checkouts: Iterable[Path],
        tests: tuple[str, ...] | None,
        trace: bool,
    ) -> None:
        self._folder, self._stage = folder, stage
        for file in Path(guest.__file__).parent.glob("[!_]*.py"):
            shutil.copy(file, folder)
        (info := folder / f"{_PLUGIN}-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: gitgate-pytest\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[pytest11]\ngitgate = {_PLUGIN}\n")
        roots = {os.path.realpath(root) for root in (*checkouts, stage.root)}
        settings = {
            "root": os.path.realpath(stage.root),
            "checkouts": sorted(roots, key=len, reverse=True),
            "tests": tests,
            "trace": trace,
        }
        (folder / "settings.json").write_text(json.dumps(settings))

    def environment(self) -> dict[str, str]:
        env = environment_without_git()
        for inherited in (PIN_VARIABLE, "GITGATE_TRACE_TO"):
            env.pop(inherited, None)
        env["PYTHONPATH"] = os.pathsep.join(
            filter(None, [os.fspath(self._folder), env.get("PYTHONPATH")])
        )
        env["PWD"] = os.fspath(self._stage.root)
        if self._stage.needs_setup:  # Its packages go into the scratch checkout, not the user's.
            env.pop("VIRTUAL_ENV", None)
            env["PATH"] = f"{self._stage.root}/.venv/bin{os.pathsep}{env.get('PATH', os.defpath)}"
        elif self._stage.is_scratch:  # Else uv would point the user's environment at the scratch.
            env["UV_NO_SYNC"] = "1"
        return env

    def command(self, command: str) -> str:
        """The command, with this folder kept on any `PYTHONPATH` that it sets."""
        prefix = shlex.quote(os.fspath(self._folder)) + os.pathsep
        return re.sub(r"""(?<![\w'"])PYTHONPATH=""", lambda match: match[0] + prefix, command)

    def results(self) -> Results | None:
        """What every pytest session of the command reported; None if there was none."""
        reports = [
            json.loads(file.read_bytes()) for file in sorted(self._folder.glob("report-*.json"))
        ]
        if not reports:
            return None
        passed: dict[str, bool] = {}
        for report in reports:
            for name, outcome in report["outcomes"].items():
                passed[name] = outcome and passed.get(name, True)
        tests = {name: TestResult(outcome) for name, outcome in passed.items()}
        return Results(tests, is_complete=all(report["complete"] for report in reports))
