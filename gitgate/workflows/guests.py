"""The environment of a verifier's command, and what its pytest reports back."""

import json
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from gitgate.claims.runs import Results, results_from
from gitgate.git.repo import environment_without_git
from gitgate.graph.snapshot import Snapshot
from gitgate.languages.facts import Kind
from gitgate.languages.interface import IMPORTED, node
from gitgate.workflows import guest
from gitgate.workflows.ledger.store import storable
from gitgate.workflows.pins import PIN_VARIABLE
from gitgate.workflows.stage import Stage

_UNTRACED = "?"  # as the recorder writes it
_HOLD_CODE = (Kind.FUNCTION, Kind.VARIABLE, Kind.EFFECT)


def offer_plugin(folder: Path, name: str, module: str) -> None:
    """Makes a module look installed, since pytest finds a plugin by its entry point."""
    (info := folder / f"{module}-1.dist-info").mkdir()
    package = module.replace("_", "-")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")


class Guests:
    """A folder on the command's `PYTHONPATH`, with the code that runs inside its Python."""

    def __init__(
        self,
        folder: Path,
        stage: Stage,
        checkouts: Iterable[Path],
        tests: tuple[str, ...] | None,
        trace: bool,
    ) -> None:
        self._folder, self._stage = folder, stage
        self.junit = folder / "junit"
        self.junit.mkdir()
        for file in Path(guest.__file__).parent.glob("[!_]*.py"):
            shutil.copy(file, folder)
        offer_plugin(folder, "gitgate", "gitgate_pytest")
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
        env["GITGATE_JUNIT"] = os.fspath(self.junit / "report.xml")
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

    def results(self, tree: Snapshot) -> tuple[Results | None, list[str]]:
        """What the command's pytest sessions reported, if any, and the tests that ever failed."""
        files = sorted(self._folder.glob("report-*.json"))
        reports = [json.loads(file.read_bytes()) for file in files]
        if not reports:
            return None, []
        outcomes: dict[str, bool] = {}
        uses: dict[str, set[str]] = defaultdict(set)
        on_import: set[str] = set()
        tree.prepare(entry[0] for report in reports for entry in report["used"] if entry[1:])
        for report in reports:
            for name, passed in report["outcomes"].items():
                outcomes[storable(name)] = passed and outcomes.get(storable(name), True)
            named = [list(map(storable, _symbols(tree, *entry))) for entry in report["used"]]
            for name, numbers in report["tests"].items():
                uses[storable(name)].update(*map(named.__getitem__, numbers))
            on_import.update(*map(named.__getitem__, report["on_import"]))
        traces = {name: None if _UNTRACED in used else used for name, used in uses.items()}
        results = results_from(outcomes, traces)
        results.is_complete = all(report["complete"] for report in reports)
        results.on_import = sorted(on_import) if uses and _UNTRACED not in on_import else None
        return results, sorted({name for report in reports for name in report["failures"]})


def _symbols(tree: Snapshot, path: str, line: int = 0, qualified: str = "") -> list[str]:
    """What a trace's entry means: a file or a mark as it is, and code as its symbols."""
    if not line:
        return [path]
    symbols, outer = tree.symbols(path), qualified.partition(".<locals>")[0]
    if outer == "<module>":
        return [node(path, IMPORTED)]
    around = [s.name for s in symbols.values() if s.line <= line <= s.end and s.kind in _HOLD_CODE]
    if outer in symbols:
        around.append(outer)
    # Before 3.11, code knows only its own name; a setter is not at its property's lines.
    found = around or [name for name in symbols if name.rpartition(".")[2] == outer]
    return [node(path, name) for name in found] or [path]
