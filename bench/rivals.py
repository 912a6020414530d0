"""Times the choosing of tests: `gitgate affected` beside pytest-testmon, pytest-impacted and tach.

Each recent commit that changes the package is checked out in a scratch clone, and each tool picks
the tests for it, with the cache that it had after the commit before. No test is run while the clock
does. testmon and tach choose only inside pytest, so theirs includes collection; `collect` is pytest
collecting everything, for scale. testmon needs one whole run of the suite first.

GITGATE names the gitgate command.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from scratch import ENV, GITGATE, Cost, checkout, cost, git, middle, settle, unit

TOOLS = ("gitgate", "testmon", "impacted", "tach", "collect")
PLUGINS = {"testmon": "pytest-testmon", "impacted": "impacted", "tach": "tach"}
CACHES = (".git/gitgate", ".testmondata*", ".tach", ".pytest_cache")
FORCED = "--testmon-forceselect"  # Else a project's own -m or -k turns selection off.
QUIET = "--verbosity=-1"  # A project's own -v would cancel -q, and hide the paths.
NOTHING_SELECTED = 5  # pytest's exit code


class Project:
    def __init__(self, folder: Path, options: argparse.Namespace, start: str) -> None:
        self.root, self._saved, self._options = folder / "work", folder / "saved", options
        checkout(options.clone.absolute(), self.root, start)
        (self.root / ".git/info/exclude").write_text("\n".join([*CACHES, "tach.toml", ""]))
        source = options.package.parent
        (self.root / "tach.toml").write_text(f"source_roots = {sorted({'.', str(source)})}\n")
        self._env = ENV | {
            "PYTHONPATH": str(self.root / source),
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }

    def pytest(self, tool: str, *flags: str) -> list[str]:
        """With no plugin of the other tools loaded."""
        others = [f"-pno:{plugin}" for name, plugin in PLUGINS.items() if name != tool]
        python = str(self._options.python.absolute())
        return [python, "-m", "pytest", QUIET, *others, *flags, str(self._options.tests)]

    def command(self, tool: str) -> list[str]:
        options, parent = self._options, git(self.root, "rev-parse", "HEAD^")
        if tool == "gitgate":
            return [*GITGATE, "affected", parent, "HEAD"]
        if tool == "impacted":
            program = str(options.python.absolute().with_name("impacted-tests"))
            where = [f"--module={options.package}", f"--tests-dir={options.tests}"]
            return [program, "--git-mode=branch", f"--base-branch={parent}", *where]
        flags = {"testmon": ["--testmon-nocollect", FORCED], "tach": [f"--tach-base={parent}"]}
        return self.pytest(tool, "--collect-only", *flags.get(tool, []))

    def run(self, command: list[str], codes: tuple[int, ...] = (0, NOTHING_SELECTED)) -> str:
        env = ENV if command[0] == GITGATE[0] else self._env
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        if done.returncode not in codes:
            sys.exit(f"{' '.join(command)} broke:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def go_to(self, commit: str) -> None:
        git(self.root, "checkout", "-qB", "bench-patch", commit)
        settle(self.root)

    def warm_up(self, tools: list[str]) -> None:
        for tool in tools:
            if tool == "testmon":  # A failing test is no fault of the tool's.
                self.run(self.pytest(tool, "--testmon", FORCED), (0, 1, NOTHING_SELECTED))
            else:
                self.run(self.command(tool))
        copy_caches(self.root, self._saved)

    def select(self, tool: str) -> tuple[Cost, str]:
        """Its cost, and in how many files it chose tests."""
        copy_caches(self._saved, self.root)
        command, printed = self.command(tool), []
        spent = cost(lambda: printed.extend(self.run(command).splitlines()))
        paths = {line.partition("::")[0] for line in printed}
        files = [path for path in paths if path.endswith(".py") and (self.root / path).is_file()]
        return spent, "all" if "." in paths else str(len(files))


def copy_caches(source: Path, destination: Path) -> None:
    def caches(folder: Path) -> Iterator[Path]:
        return (path for pattern in CACHES for path in list(folder.glob(pattern)))

    for path in caches(destination):
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    for path in caches(source):
        copy = destination / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy2)(path, copy)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("python", type=Path, help="has the three tools and the test dependencies")
    parser.add_argument("package", type=Path, help="its folder in the clone, as src/click")
    parser.add_argument("--tests", type=Path, default=Path("tests"), help="their folder")
    parser.add_argument("--head", default="HEAD", help="the newest commit to consider")
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    options = parser.parse_args()
    newest = ("--first-parent", "--min-parents=1", f"-{options.commits}", options.head)
    sources = f"{options.package}/*.py"
    commits = git(options.clone, "rev-list", "--reverse", *newest, "--", sources).split()
    if not commits:
        parser.error(f"no commit changes {sources}")
    costs: dict[str, list[Cost]] = {tool: [] for tool in options.tools}
    units = []
    print("seconds (files with a chosen test)")
    print(f"{'commit':12}", *(f"{tool:>13}" for tool in costs))
    with tempfile.TemporaryDirectory(prefix="rivals-") as folder:
        project = Project(Path(folder), options, commits[0])
        for commit in commits:
            project.go_to(f"{commit}^")
            project.warm_up(options.tools)
            project.go_to(commit)
            # The tools take turns. The first round compiles what changed, and is not counted.
            rounds = [{t: project.select(t) for t in costs} for _ in range(1 + options.rounds)][1:]
            units += [unit() for _ in rounds]
            for tool in costs:
                costs[tool].append(middle([results[tool][0] for results in rounds]))
            cells = (f"{costs[t][-1].wall:7.2f} {f'({rounds[0][t][1]})':>5}" for t in costs)
            print(f"{commit[:12]}", *cells, flush=True)
    walls = [median(spent.wall for spent in column) for column in costs.values()]
    print(f"{'median':12}", *(f"{wall:7.2f}{'':6}" for wall in walls))
    print(f"{'in units':12}", *(f"{wall / middle(units).wall:7.1f}{'':6}" for wall in walls))


if __name__ == "__main__":
    main()
