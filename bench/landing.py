"""Agents landing at once: `gitgate land` against rebasing and rerunning everything.

Prints a JSON line for each way, then a summary. Exits 1 if gitgate lands a break, turns away a
compatible patch or loses a claim.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitgate.commands.land import back_off

Files = dict[str, str]
Row = dict[str, Any]
GITGATE = [sys.executable, "-P", "-m", "gitgate"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
ATTEMPTS = 32
TESTS_PER_MODULE = 5
# The suite counts its own runs, so that neither way is taken at its word.
COUNTER = """import os


def pytest_sessionfinish(session):
    with open(os.environ["BENCH_RUNS"], "a") as log:
        log.write(f"{session.testscollected}\\n")
"""


@dataclass(frozen=True)
class Patch:
    name: str
    files: Files
    rival: str = ""  # a patch that merges cleanly with this one, and breaks


def tests_of(module: str, name: str, *checks: str) -> Files:
    cases = (f"\n\ndef test_{i}():\n    assert {check}\n" for i, check in enumerate(checks))
    return {f"tests/test_{module}.py": f"from shop.{module} import {name}\n{''.join(cases)}"}


def module(number: int, header: str = "price(n)", body: str = "n * 2") -> Files:
    return {f"shop/m{number}.py": f"def {header}:\n    return {body}\n"}


def priced(number: int, call: str = "price({})", factor: int = 2) -> Files:
    checks = (f"{call.format(n)} == {n * factor}" for n in range(TESTS_PER_MODULE))
    return tests_of(f"m{number}", call.partition("(")[0], *checks)


def caller(number: int) -> Files:
    source = f"from shop.m{number} import price\n\n\ndef offer(n):\n    return price(n) - 1\n"
    name = f"offer{number}"
    return {f"shop/{name}.py": source, **tests_of(name, "offer", "offer(5) == 9")}


def workload(agents: int) -> tuple[Files, list[Patch]]:
    """Three pairs that break, two that meet and hold, and the rest independent."""
    base = {".gitignore": "__pycache__/\n", "conftest.py": COUNTER, "shop/__init__.py": ""}
    base[".gitgate.toml"] = (
        f'[verifiers.tests]\ncommand = {json.dumps(shlex.join(PYTEST))}\nscope = "cone"\n'
    )
    for number in range(agents):
        base |= module(number) | priced(number)
    breaking = {
        "signature": module(0, "price(n, *, zone)") | priced(0, "price({}, zone=1)"),
        "rename": module(1, "cost(n)") | priced(1, "cost({})"),
        "behaviour": module(2, body="n * 3") | priced(2, factor=3),  # Only a test can tell.
    }
    patches = []
    for number, (name, files) in enumerate(breaking.items()):
        other = f"caller-{number}"
        patches += [Patch(name, files, other), Patch(other, caller(number), name)]
    for number in (3, 4):
        patches += [Patch(f"refactor-{number}", module(number, body="n + n"))]
        patches += [Patch(f"caller-{number}", caller(number))]
    for number in range(len(patches), agents):
        patches += [Patch(f"alone-{number}", module(number, body="2 * n") | caller(number))]
    return base, patches


def run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def git(folder: Path, *args: str) -> str:
    done = run(folder, "git", *args)
    if done.returncode:
        raise RuntimeError(f"git {' '.join(args)}: {done.stderr}")
    return done.stdout.strip()


def commit(folder: Path, files: Files, message: str) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)


def with_gitgate(folder: Path) -> Row:
    answer = json.loads(run(folder, *GITGATE, "land", "--json").stdout)
    return {key: answer[key] for key in ("outcome", "attempts", "runs")}


def with_rebase(folder: Path) -> Row:
    """With land's back-off, and no run unless the rebase changed something."""
    tested = ""
    for attempt in range(1, ATTEMPTS + 1):
        while run(folder, "git", "fetch").returncode:  # Worktrees contend for the tracking ref.
            back_off(1)
        git(folder, "rebase", "origin/main")
        head = git(folder, "rev-parse", "HEAD")
        if head != tested and run(folder, *PYTEST).returncode:
            return {"outcome": "failed", "attempts": attempt}
        tested = head
        if not run(folder, "git", "push", "origin", "HEAD:main").returncode:
            return {"outcome": "landed", "attempts": attempt}
        back_off(attempt)
    return {"outcome": "conflict", "attempts": ATTEMPTS}


def lost_claims(clone: Path, answers: dict[str, Row]) -> int:
    """Every run and every outcome that an agent reported must be in the ledger that they share."""
    paths = git(clone, "ls-tree", "-r", "--name-only", "refs/gitgate/ledger").split()
    stored = {Path(path).stem.rpartition("-")[2] for path in paths}  # A file's name ends in its id.
    blobs = (f"refs/gitgate/ledger:{path}" for path in paths if path.startswith("landing/"))
    landings = [json.loads(git(clone, "cat-file", "blob", blob)) for blob in blobs]
    outcomes = {(claim["scope"]["branch"], claim["statement"]["outcome"]) for claim in landings}
    lost = 0
    for name, answer in answers.items():
        lost += sum(one["id"] not in stored for one in answer["runs"])
        lost += (name, answer["outcome"]) not in outcomes
    return lost


def race(root: Path, way: Callable[[Path], Row], agents: int) -> Row:
    base, patches = workload(agents)
    clone, log = root / "clone", root / "runs"
    os.environ["BENCH_RUNS"] = str(log)
    git(root, "init", "--bare", "remote.git")
    git(root, "clone", (root / "remote.git").as_uri(), "clone")
    commit(clone, base, "base")
    git(clone, "push", "origin", "main")
    for patch in patches:
        git(clone, "worktree", "add", "-b", patch.name, str(root / patch.name))
        commit(root / patch.name, patch.files, patch.name)

    names, started = [patch.name for patch in patches], time.monotonic()
    with ThreadPoolExecutor(agents) as pool:
        answers = dict(zip(names, pool.map(way, (root / name for name in names)), strict=True))
    seconds, runs = time.monotonic() - started, list(map(int, log.read_text().split()))

    git(clone, "pull", "--ff-only")
    git(clone, "fsck", "--strict")
    landed, broken = git(clone, "log", "--format=%s").split(), 0
    for sha in git(clone, "rev-list", "HEAD").split():
        git(clone, "switch", "--detach", sha)
        broken += run(clone, *PYTEST).returncode != 0
    return {
        "way": way.__name__,
        "landed": len(landed) - 1,
        "turned_away": {n: a["outcome"] for n, a in answers.items() if n not in landed},
        "broken_commits": broken,
        "compatible_not_landed": sum({p.name, p.rival}.isdisjoint(landed) for p in patches),
        "landed_twice": len(landed) - len(set(landed)),
        "lost_claims": lost_claims(clone, answers) if way is with_gitgate else 0,
        "suite_runs": len(runs),
        "tests_run": sum(runs),
        "attempts": sum(answer["attempts"] for answer in answers.values()),
        "most_attempts": max(answer["attempts"] for answer in answers.values()),
        "seconds": round(seconds, 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=16, choices=range(10, 33), metavar="10..32")
    agents, rows = parser.parse_args().agents, []
    with tempfile.TemporaryDirectory(prefix="gitgate-bench-") as folder:
        config = Path(folder, "gitconfig")
        config.write_text("[user]\nname=a\nemail=a@example.invalid\n[init]\ndefaultBranch=main\n")
        os.environ.update(
            GIT_CONFIG_GLOBAL=str(config),
            GIT_CONFIG_NOSYSTEM="1",
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            PYTHONDONTWRITEBYTECODE="1",  # Bytecode cannot tell two edits in one second apart.
        )
        for way in (with_gitgate, with_rebase):
            (root := Path(folder, way.__name__)).mkdir()
            rows.append(race(root, way, agents))
            print(json.dumps(rows[-1]), flush=True)
    ours, theirs = rows
    ratios = {k: round(ours[k] / theirs[k], 2) for k in ("suite_runs", "tests_run", "seconds")}
    print(json.dumps({"gitgate_over_rebase": ratios, "load": round(os.getloadavg()[0], 1)}))
    faults = ("broken_commits", "compatible_not_landed", "landed_twice", "lost_claims")
    return int(any(ours[key] for key in faults))


if __name__ == "__main__":
    sys.exit(main())
