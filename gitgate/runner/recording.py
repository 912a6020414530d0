"""Joins the recorders to a command through its environment, and reads what they report."""

import json
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gitgate.claims.record import storable
from gitgate.claims.runs import Results, TestResult, results_from
from gitgate.graph.snapshot import Snapshot
from gitgate.languages.facts import Kind
from gitgate.languages.interface import IMPORTED, node
from gitgate.runner import recorders
from gitgate.runner.checkout import Checkout
from gitgate.runner.pool import delete
from gitgate.runner.reports import Outcomes, junit_times, read_jest, read_junit

_UNTRACED = "?"  # as the recorder writes it
_HOLD_CODE = (Kind.FUNCTION, Kind.VARIABLE, Kind.EFFECT)


def offer_plugin(folder: Path, name: str, module: str) -> None:
    """Makes a module look installed, since pytest finds a plugin by its entry point."""
    (info := folder / f"{module}-1.dist-info").mkdir()
    package = module.replace("_", "-")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")


class Recording:
    """The folder that holds one command's recorders and their reports."""

    def __init__(
        self, checkout: Checkout, tests: tuple[str, ...] | None, trace: bool, junit: str | None
    ) -> None:
        self.folder, self._root = checkout.slot.work / "recording", checkout.root
        self._junit = (checkout.root, self.folder / "junit", junit)
        delete(self.folder)
        (self.folder / "junit").mkdir(parents=True)
        for file in Path(recorders.__file__).parent.glob("[!_]*.*"):
            shutil.copy(file, self.folder)
        offer_plugin(self.folder, "gitgate", "gitgate_pytest")
        roots = {os.path.realpath(root) for root in (*checkout.worktrees, checkout.root)}
        settings = {
            "root": os.fspath(checkout.root),
            "checkouts": sorted(roots, key=len, reverse=True),
            "tests": tests,
            "trace": trace,
        }
        (self.folder / "settings.json").write_text(json.dumps(settings))
        self._junit_before = junit_times(*self._junit)
        self.streamed: Outcomes = []  # those that were read from the command's output

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        preload = json.dumps(os.fspath(self.folder / "gitgate_node.cjs"), ensure_ascii=False)
        paths = filter(None, [os.fspath(self.folder), env.get("PYTHONPATH")])
        return {
            "PYTHONPATH": os.pathsep.join(paths),
            "NODE_OPTIONS": f"--require {preload} {env.get('NODE_OPTIONS', '')}".strip(),
            "GITGATE_JUNIT": os.fspath(self.folder / "junit/report.xml"),
        }

    def command(self, command: str) -> str:
        """The command, with this folder kept on any `PYTHONPATH` that it sets."""
        prefix = shlex.quote(os.fspath(self.folder)) + os.pathsep
        return re.sub(r"""(?<![\w'"])PYTHONPATH=""", lambda match: match[0] + prefix, command)

    def _pytest_reports(self) -> list[dict[str, Any]]:
        return [json.loads(f.read_bytes()) for f in sorted(self.folder.glob("report-*.json"))]

    @property
    def saw_selection(self) -> bool:
        """Whether a runner was told which tests are owed. Any other has run all of its own."""
        return any(self.folder.glob("report-*.json"))

    def results(self, tree: Snapshot, code: int) -> tuple[Results | None, list[str]]:
        """What the runners reported, if any did, and the tests that ever failed."""
        reports = self._pytest_reports()
        others = self._other_outcomes(code, with_junit=not reports)
        if not reports and others is None:
            return None, []
        tests: dict[str, TestResult] = defaultdict(lambda: TestResult(True))
        failures = {name for report in reports for name in report["failures"]}
        for name, outcome in others or ():
            result = tests[storable(name)]
            result.passed &= outcome != "failed"
            result.ran |= outcome != "skipped"
            result.skipped = () if result.ran else ("",)
            failures.update([name] if outcome == "failed" else ())
        uses: dict[str, set[str]] = defaultdict(set)
        on_import: set[str] = set()
        tree.prepare(entry[0] for report in reports for entry in report["used"] if entry[1:])
        for report in reports:
            for name, passed in report["outcomes"].items():
                tests[storable(name)].passed &= passed
            for name in report["ran"]:
                tests[storable(name)].ran = True
            for name, cases in report["skipped"].items():
                result = tests[storable(name)]
                result.skipped = tuple(sorted({*result.skipped, *map(storable, cases)}))
            named = [list(map(storable, _symbols(tree, *entry))) for entry in report["used"]]
            for name, numbers in report["tests"].items():
                uses[storable(name)].update(*map(named.__getitem__, numbers))
            on_import.update(*map(named.__getitem__, report["on_import"]))
        traces = {name: None if _UNTRACED in used else used for name, used in uses.items()}
        results = results_from(tests, traces)
        # Only pytest can be told which tests to run again.
        results.is_complete = others is None and all(report["complete"] for report in reports)
        results.on_import = sorted(on_import) if uses and _UNTRACED not in on_import else None
        return results, sorted(failures)

    def _other_outcomes(self, code: int, with_junit: bool) -> Outcomes | None:
        times = junit_times(*self._junit) if with_junit else {}
        if asked := [file for file, time in times.items() if self._junit_before.get(file) != time]:
            return [outcome for file in sorted(asked) for outcome in read_junit(file)]
        found = [*self.streamed]
        reports = [
            f for kind in ("outcomes", "jest", "started") for f in self.folder.glob(f"{kind}-*")
        ]
        for file in sorted(reports):
            if file.name.startswith("jest"):
                found += read_jest(file, self._root)
            elif file.name.startswith("outcomes"):
                found += map(tuple, json.loads(file.read_bytes()))
        # The command may have tried a test again. Nobody asked for these reports, so it decides.
        outcomes = [
            (name, "passed" if how == "failed" and not code else how) for name, how in found
        ]
        return outcomes if reports or found else None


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
