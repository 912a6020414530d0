"""Joins the recorders to a command through its environment, and reads what they report."""

import json
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from gitgate.claims.record import storable
from gitgate.claims.runs import Results, TestResult
from gitgate.runner.checkout import Checkout
from gitgate.runner.pool import delete
from gitgate.runner.reports import Outcomes, junit_times, read_jest, read_junit

# They run in the user's Python, from 3.8 on, or Node.js, and use only its standard library.
RECORDERS = Path(__file__).with_name("recorders")
_PROJECT_NAME = re.compile(rb"""(?m)^\s*name\s*=\s*["']?([\w.-]+)""").findall
_NODE = """#!/bin/sh
case $GITGATE_IN_TEST:$NODE_OPTIONS in
    : | ?*:* | *gitgate_node.cjs*) ;;
    *) NODE_OPTIONS={option}" $NODE_OPTIONS" ;;
esac
exec {node} "$@"
"""
_PASSED_BY_TOX = "PYTHONPATH,NODE_OPTIONS,GITGATE_*"


@dataclass(frozen=True)
class Choice:
    """Which tests a runner is to run."""

    settled: Sequence[str] = ()  # It leaves these out,
    made: Sequence[tuple[str, str, list[str]]] = ()  # unless such a file has another digest now.
    only: Sequence[str] | None = None  # tests or files; None for all
    waived: Sequence[str] = ()  # for a runner that has no recorder


class Reported(NamedTuple):
    results: Results | None  # None if no runner reported
    failures: list[str]  # the tests that failed, if only at first
    failed_cases: set[tuple[str, str]]  # each a test, and its parameters
    left_out: set[str]  # the settled tests that a runner came upon


def offer_plugin(folder: Path, name: str, module: str) -> None:
    """Makes a module look installed, since pytest finds a plugin by its entry point."""
    (info := folder / f"{module}-1.dist-info").mkdir()
    package = module.replace("_", "-")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")


class Recording:
    """The folder that holds one command's recorders and their reports."""

    def __init__(self, checkout: Checkout, choice: Choice, trace: bool, junit: str | None) -> None:
        self.folder, self._root = checkout.slot.work / "recording", checkout.root
        self._junit = (checkout.root, self.folder / "junit", junit)
        delete(self.folder)
        (self.folder / "junit").mkdir(parents=True)
        for file in RECORDERS.glob("[!_]*.*"):
            shutil.copy(file, self.folder)
        offer_plugin(self.folder, "gitgate", "gitgate_pytest")
        roots = {os.path.realpath(root) for root in (*checkout.worktrees, checkout.root)}
        settings = {
            "root": os.fspath(checkout.root),
            "checkouts": sorted(roots, key=len, reverse=True),
            "settled": choice.settled,
            "made": choice.made,
            "only": choice.only,
            "trace": trace,
            "files": list(checkout.files),
            "copies": sorted(checkout.held),
            "projects": _python_projects(checkout),
        }
        (self.folder / "settings.json").write_text(json.dumps(settings))
        self._choice, self._trace, self._files = choice, trace, checkout.files
        self._read_file = checkout.read
        self._junit_before = junit_times(*self._junit)
        self.streamed: Outcomes = []  # those that were read from the command's output

    def variables(self, env: Mapping[str, str], command: str) -> dict[str, str]:
        preload = json.dumps(os.fspath(self.folder / "gitgate_node.cjs"), ensure_ascii=False)
        paths = filter(None, [os.fspath(self.folder), env.get("PYTHONPATH")])
        restored = self._for_scripts(env, command, f"--require {preload}")
        return (
            self._for_launchers(env)
            | restored
            | {
                "PYTHONPATH": os.pathsep.join(paths),
                "NODE_OPTIONS": f"--require {preload} {env.get('NODE_OPTIONS', '')}".strip(),
                "GITGATE_JUNIT": os.fspath(self.folder / "junit/report.xml"),
            }
        )

    def _for_scripts(self, env: Mapping[str, str], command: str, option: str) -> dict[str, str]:
        """Where a script sets `NODE_OPTIONS` anew, a `node` on the path puts the recorder back."""
        scripts = (path for path in self._files if path.endswith(("package.json", "Makefile")))
        texts = (os.fsencode(command), *map(self._read_file, scripts))
        node = shutil.which("node", path=env.get("PATH"))
        if not (node and any(b"NODE_OPTIONS" in (text or b"") for text in texts)):
            return {}
        (folder := self.folder / "bin").mkdir(exist_ok=True)
        script = _NODE.format(option=shlex.quote(option), node=shlex.quote(node))
        (folder / "node").write_bytes(os.fsencode(script))
        (folder / "node").chmod(0o755)
        return {"PATH": f"{folder}{os.pathsep}{env.get('PATH', os.defpath)}"}

    def _for_launchers(self, env: Mapping[str, str]) -> dict[str, str]:
        """Has tox pass the recorders on, and keeps a narrowed run out of a task runner's cache."""
        passed = (f"{table}.pass_env+={_PASSED_BY_TOX}" for table in ("testenv", "env_run_base"))
        found = {"TOX_OVERRIDE": ";".join(filter(None, [env.get("TOX_OVERRIDE"), *passed]))}
        if self._trace or self._choice.only:
            found |= {"TURBO_CACHE": "local:,remote:", "NX_SKIP_NX_CACHE": "true"}
        names = {test.rpartition("::")[2].partition("/")[0] for test in self._choice.waived}
        if skipped := "|".join(sorted(filter(str.isidentifier, names))):
            found["GOFLAGS"] = f"{env.get('GOFLAGS', '')} -skip=^({skipped})$".strip()
        return found

    def command(self, command: str) -> str:
        """The command, with this folder kept on any `PYTHONPATH` that it sets."""
        prefix = shlex.quote(os.fspath(self.folder)) + os.pathsep
        return re.sub(r"""(?<![\w'"])PYTHONPATH=""", lambda match: match[0] + prefix, command)

    def _read(self, kind: str) -> list[Any]:
        return [
            json.loads(file.read_bytes()) for file in sorted(self.folder.glob(f"{kind}-*.json"))
        ]

    def reported(self, code: int) -> Reported:
        reports = self._read("report")
        others = self._other_outcomes(code, with_junit=not reports)
        left_out = {storable(name) for names in self._read("left") for name in names}
        if not (reports or left_out) and others is None:
            return Reported(None, [], set(), set())
        tests: dict[str, TestResult] = defaultdict(lambda: TestResult(True))
        failures = {storable(name) for report in reports for name in report["failures"]}
        for name, outcome in others or ():
            result = tests[storable(name)]
            result.passed &= outcome != "failed"
            result.ran |= outcome != "skipped"
            result.skipped = () if result.ran else ("",)
            failures.update([storable(name)] if outcome == "failed" else ())
        for report in reports:
            left_out.update(map(storable, report["left_out"]))
            for name, passed in report["outcomes"].items():
                tests[storable(name)].passed &= passed
            for name in report["ran"]:
                tests[storable(name)].ran = True
            for name, cases in report["skipped"].items():
                result = tests[storable(name)]
                result.skipped = tuple(sorted({*result.skipped, *map(storable, cases)}))
        cases = {(storable(t), case) for report in reports for t, case in report["failed_cases"]}
        results = Results(dict(tests), all(report["complete"] for report in reports))
        return Reported(results, sorted(failures), cases, left_out)

    def _other_outcomes(self, code: int, with_junit: bool) -> Outcomes | None:
        times = junit_times(*self._junit) if with_junit else {}
        files = sorted(file for file, time in times.items() if self._junit_before.get(file) != time)
        asked = [outcome for file in files for outcome in read_junit(file)]
        reports = self._read("outcomes")
        recorded = [(name, how) for report in reports for name, how in report]
        jests = sorted(self.folder.glob("jest-*"))
        recorded += (outcome for file in jests for outcome in read_jest(file, self._root))
        if files and not (self._trace and (recorded or self._read("left"))):
            return asked
        # The command may have tried a test again. Nobody asked for these reports, so it decides.
        found = [
            (name, "passed" if how == "failed" and not (code or files) else how)
            for name, how in (*self.streamed, *recorded)
        ]
        if all(how != "failed" for _, how in found):  # Footprints go by the recorder's names.
            found += ((name, how) for name, how in asked if how == "failed")
        return found if reports or jests or found else None


def _python_projects(checkout: Checkout) -> list[str]:
    """The names that the tree's own distributions are installed under."""
    manifests = (
        p for p in checkout.files if p.endswith(("pyproject.toml", "setup.cfg", "setup.py"))
    )
    names = (name for path in manifests for name in _PROJECT_NAME(checkout.read(path) or b"")[:1])
    return [canonicalize_name(name.decode()).replace("-", "_") for name in names]
