"""What the speed benchmarks share: a scratch clone, and timing beside a bare start of Python."""

import os
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

GITGATE = shlex.split(os.environ.get("GITGATE", "")) or [
    str(Path(sys.executable).with_name("gitgate"))
]
# Bytecode is cached, as it is for an installed package; and no run is taken for a CI job.
_UNSET = ("PYTHONDONTWRITEBYTECODE", "GITHUB_", "GITLAB_", "CI_")
ENV = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}
ENV["GITGATE_CACHE_DIR"] = ".git/gitgate"  # in the scratch clone, to be saved and restored


class Cost(NamedTuple):
    wall: float
    cpu: float  # of the process, and of every child that it waited for


def git(folder: Path, *args: str) -> str:
    return subprocess.check_output(["git", *args], cwd=folder, text=True).strip()


def commit_of(clone: Path, revision: str) -> str:
    return git(clone, "rev-parse", "--verify", f"{revision}^{{commit}}")


def checkout(clone: Path, folder: Path, commit: str) -> None:
    """A clone that borrows the objects, so the original is only read."""
    git(folder.parent, "clone", "-q", "--shared", "--no-checkout", str(clone), str(folder))
    git(folder, "checkout", "-qB", "bench-patch", commit)
    settle(folder)


def settle(folder: Path) -> None:
    """git rereads every file that is as new as the index, which no working checkout has."""
    time.sleep(1.1)
    git(folder, "update-index", "--refresh", "--force-write-index")


def cost(run: Callable[[], object]) -> Cost:
    def now() -> Cost:
        return Cost(time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    start = now()
    run()
    return Cost(*(after - before for after, before in zip(now(), start, strict=True)))


def middle(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def unit() -> Cost:
    command = [sys.executable, "-c", "import click"]
    return cost(lambda: subprocess.run(command, env=ENV, check=True))
