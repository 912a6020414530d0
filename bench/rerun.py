"""Reruns after drift on real history: gitgate against a full run and pytest-testmon.

Prints one JSON line for each recording and each drift, then a summary. GITGATE names the gitgate
command. docs/benchmarks.md gives the method.
"""

import argparse
import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any
from xml.etree import ElementTree

Row = dict[str, Any]
NOT_SOURCE = re.compile(r"(^|/)(tests?|docs?|examples?|benchmarks?)/|(^|/)(test_|conftest|setup)")
TOOLS = ("full", "testmon", "gitgate")
LEDGER = "refs/gitgate/ledger"


@dataclass(frozen=True)
class Run:
    passed: set[str]
    failed: set[str]  # test cases, and modules that could not be collected
    count: int
    wall: float
    pytest_wall: float
    output: str

    def broke(self, tests: set[str]) -> set[str]:
        modules = tuple(f"{name[2:]}." for name in self.failed if name.startswith("::"))
        return {t for t in tests if t in self.failed or t.replace("::", ".").startswith(modules)}


class Project:
    """A scratch clone, and the three ways of running its tests."""

    def __init__(self, clone: Path, root: Path, python: Path, arguments: list[str]) -> None:
        self.root, self._arguments = root, arguments
        self._junit, self._timing = root.with_suffix(".xml"), root.with_suffix(".time")
        subprocess.run(["git", "clone", "-q", "--shared", clone, root], check=True)
        self.git("config", "user.name", "bench")
        self.git("config", "user.email", "bench@example.invalid")
        (root / ".git/info/exclude").write_text(".testmondata*\n.pytest_cache\n")
        timed = f"TIMEFORMAT=%R; time {shlex.quote(str(python))} -m pytest >/dev/null 2>&1"
        self.command = f"bash -c {shlex.quote(timed)} 2>{shlex.quote(str(self._timing))}"

    def git(self, *args: str, stdin: bytes | None = None) -> str:
        done = subprocess.run(
            ["git", *args], cwd=self.root, input=stdin, capture_output=True, check=True
        )
        return done.stdout.decode(errors="replace").strip()

    def changed(self, commit: str) -> list[str]:
        return self.git("diff", "--name-only", f"{commit}^", commit, "--", "*.py").splitlines()

    def sources(self, commit: str) -> list[str]:
        return [path for path in self.changed(commit) if not NOT_SOURCE.search(path)]

    def transplant(self, commit: str, onto: str) -> str:
        """The commit's change on another parent, less the lists that every commit appends to."""
        self.git("checkout", "-qf", "--detach", onto)
        diff = ["git", "diff", "--binary", f"{commit}^", commit, "--", ":!CHANGE*", ":!AUTHORS*"]
        self.git("apply", "--3way", stdin=subprocess.check_output(diff, cwd=self.root))
        self.git("commit", "-qC", commit)
        return self.git("rev-parse", "HEAD")

    def run(self, tool: str, *extra: str, base: str = "", again: bool = False) -> Run:
        plugin = "--testmon" if tool == "testmon" else "-pno:pytest-testmon"
        options = [plugin, f"--junitxml={self._junit}", "--tb=no", *self._arguments, *extra]
        env = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        env["PYTEST_ADDOPTS"] = shlex.join(["--continue-on-collection-errors", *options])
        env["PYTHONPYCACHEPREFIX"] = str(self.root.parent / "bytecode")
        env["PYTHONPATH"] = str(self.root / "src" if (self.root / "src").is_dir() else self.root)
        command = self.command
        if tool == "gitgate":
            gitgate = os.environ.get("GITGATE", "gitgate")
            command = f"{gitgate} verify --json --target bench-target --base {base}"
            command += " --again" if again else ""
        self._junit.unlink(missing_ok=True)
        self._timing.write_text("0")
        started = time.monotonic()
        done = subprocess.run(command, shell=True, cwd=self.root, env=env, capture_output=True)
        wall = round(time.monotonic() - started, 3)
        if tool == "gitgate" and (done.returncode not in (0, 1, 10, 11) or not done.stdout):
            sys.exit(f"gitgate broke: {(done.stdout + done.stderr).decode()}")
        cases = (
            list(ElementTree.parse(self._junit).iter("testcase")) if self._junit.exists() else []
        )
        tags = [(f"{c.get('classname')}::{c.get('name')}", {e.tag for e in c}) for c in cases]
        passed = {name for name, has in tags if not has & {"failure", "error", "skipped"}}
        failed = {name for name, has in tags if has & {"failure", "error"}}
        seconds = float(self._timing.read_text())
        return Run(passed, failed, len(cases), wall, seconds, done.stdout.decode())

    def run_with_fault(self, path: str, function: str) -> Run:
        file = self.root / path
        source = file.read_bytes()
        first, lines = bodies(source)[function][0], source.splitlines(keepends=True)
        line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
        lines.insert(line - 1, b" " * first.col_offset + b"raise RuntimeError('planted')\n")
        file.write_bytes(b"".join(lines))
        run = self.run("full")
        file.write_bytes(source)
        return run


def bodies(source: str | bytes) -> dict[str, list[ast.stmt]]:
    """Each function's and method's statements, without its docstring."""
    found: dict[str, list[ast.stmt]] = {}
    scopes = [("", ast.parse(source).body)]
    for prefix, statements in scopes:
        for node in statements:
            if isinstance(node, ast.ClassDef):
                scopes.append((f"{prefix}{node.name}.", node.body))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                body = node.body[ast.get_docstring(node) is not None :]
                if body and body[0].lineno > node.lineno:
                    found[prefix + node.name] = body
    return found


def changed_function(project: Project, drift: str) -> tuple[str, str] | None:
    """The first function whose statements the drift changed, and that the merge still has."""
    for path in project.sources(drift):
        try:
            old, new, merged = (
                bodies(project.git("show", f"{rev}:{path}")) for rev in (f"{drift}^", drift, "HEAD")
            )
        except subprocess.CalledProcessError:  # The file was added or removed.
            continue
        for name in (name for name in new if name in old and name in merged):
            if list(map(ast.dump, old[name])) != list(map(ast.dump, new[name])):
                return path, name
    return None


def series(project: Project, length: int) -> Iterator[tuple[list[str], str, str, list[str]]]:
    """Newest first: real commits, and the base, patch and successive targets made from them."""
    history = project.git("rev-list", "--first-parent", "--min-parents=1", "HEAD").split()
    policy = f'[verifiers.tests]\ncommand = {json.dumps(project.command)}\nscope = "cone"\n'
    window: list[str] = []
    for commit in filter(project.sources, history):
        window = [commit, *window[:length]]
        if len(window) <= length:
            continue
        project.git("checkout", "-qf", "--detach", f"{commit}^")
        (project.root / ".gitgate.toml").write_text(policy)
        project.git("add", "-f", ".gitgate.toml")
        project.git("commit", "-qm", "Add the policy")
        targets = [project.git("rev-parse", "HEAD")]
        try:
            patch = project.transplant(window[-1], targets[0])
            for drift in window[:-1]:
                targets.append(project.transplant(drift, targets[-1]))
                project.git("merge-tree", "--write-tree", patch, targets[-1])
        except subprocess.CalledProcessError:  # A conflict: slide on by one commit.
            continue
        yield window, targets[0], patch, targets[1:]
        window = []


def record(project: Project, base: str, patch: str, repeats: int) -> tuple[Row, Run]:
    """Plain and recording runs take turns, so that a change of load falls on both of a pair."""
    project.git("checkout", "-qfb", f"patch-{patch}", patch)
    project.git("branch", "-f", "bench-target", base)
    project.run("full", "--collect-only")  # No timed run pays for compiling the tests.
    plain, first = project.run("full"), project.run("gitgate", base=base)
    ledger = project.git("rev-parse", LEDGER)
    pairs = [(plain, first)]
    for _ in range(repeats - 1):
        pairs.append((project.run("full"), project.run("gitgate", base=base, again=True)))
    project.git("update-ref", LEDGER, ledger)  # The drifts start from one recording.
    if not plain.passed:
        sys.exit(f"no test passes on {patch}: check the Python and pytest's arguments")
    for _, gate in pairs:
        if gate.count != plain.count:
            sys.exit(f"gitgate did not run the whole suite: {gate.output}")
    ratios = [round(gate.pytest_wall / full.pytest_wall, 3) for full, gate in pairs]
    row: Row = {"tests": plain.count, "failing": len(plain.failed)}
    row["failing_only_when_recorded"] = len(first.failed - plain.failed)
    row["plain"] = median(full.pytest_wall for full, _ in pairs)
    row["recorded"] = median(gate.pytest_wall for _, gate in pairs)
    return row | {"verify": first.wall, "ratio": median(ratios), "ratios": ratios}, plain


def drift(project: Project, alone: Project, base: str, target: str, before: Run) -> tuple[Row, Run]:
    """`alone` is a second clone, for runs on the target without the patch."""
    project.git("branch", "-f", "bench-target", target)
    project.git("merge", "-q", "--no-edit", target)
    if project.changed(target) != project.sources(target):
        project.run("full", "--collect-only")
    runs = {tool: project.run(tool, base=base) for tool in TOOLS}
    report, full = json.loads(runs["gitgate"].output), runs["full"]
    row: Row = {"verdict": report["verdict"], "runs": report.get("runs")}
    row["findings"] = sorted({f"{f['kind']} {f['path']}" for f in report["findings"]})
    for tool, run in runs.items():
        row |= {f"{tool}_tests": run.count, f"{tool}_seconds": run.wall}
    breaks = {"real": full.broke(before.passed)}
    if fault := changed_function(project, target):
        row["fault"] = "::".join(fault)
        faulty = project.run_with_fault(*fault)
        row["fault_stops_pytest"] = int(not faulty.count)  # in a conftest, say: no test to count
        breaks["planted"] = faulty.broke(full.passed)
    for kind, broken in breaks.items():
        row |= {f"{kind}_failures": len(broken), f"{kind}_cases": int(bool(broken))}
        missed = {t: broken - runs[t].passed - runs[t].failed for t in TOOLS[1:]}
        missed = {tool: tests - runs[tool].broke(tests) for tool, tests in missed.items()}
        on_target: set[str] = set()
        if any(missed.values()):
            alone.git("checkout", "-qf", "--detach", target)
            run = alone.run_with_fault(*fault) if fault and kind == "planted" else alone.run("full")
            on_target = run.broke(broken)
        for tool, tests in missed.items():
            row[f"{kind}_{tool}_missed"] = len(tests)
            row[f"{kind}_{tool}_missed_only_in_merge"] = len(tests - on_target)
            row[f"{kind}_{tool}_cases_unseen"] = int(bool(broken) and tests == broken)
            if tests:
                row[f"{kind}_{tool}_examples"] = sorted(tests - on_target or tests)[:3]
    return row, full


def measure(project: Project, alone: Project, options: argparse.Namespace) -> Iterator[Row]:
    for real, base, patch, targets in islice(series(project, options.drifts), options.patches):
        row, before = record(project, base, patch, options.repeats)
        yield {"patch": real[-1][:8]} | row
        if options.recording_only:
            continue
        for file in project.root.glob(".testmondata*"):
            file.unlink()
        project.run("testmon")
        for commit, target in zip(real[:-1], targets, strict=True):
            row, before = drift(project, alone, base, target, before)
            yield {"patch": real[-1][:8], "drift": commit[:8]} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=5)
    parser.add_argument("--drifts", type=int, default=4, help="commits that land under each patch")
    parser.add_argument("--repeats", type=int, default=3, help="pairs of runs for each ratio")
    parser.add_argument("--recording-only", action="store_true", help="measure no drift")
    parser.add_argument("clone", type=Path)
    parser.add_argument("python", type=Path, help="has pytest-testmon and the test dependencies")
    parser.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    columns: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory(prefix="rerun-") as folder:
        python, arguments = options.python.absolute(), options.pytest_arguments
        project = Project(options.clone, Path(folder, "work"), python, arguments)
        alone = Project(project.root, Path(folder, "alone"), python, arguments)
        for row in measure(project, alone, options):
            print(json.dumps(row), flush=True)
            for name, value in row.items():
                if isinstance(value, int | float):
                    columns.setdefault(name, []).append(value)
    for name, values in columns.items():
        print(
            f"{name:40} n {len(values):3}  median {median(values):8.2f}  total {sum(values):9.2f}"
        )


if __name__ == "__main__":
    main()
