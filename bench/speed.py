"""What `gitgate check` costs on any clone, in units of `python -c "import click"`.

The head is checked out in a scratch clone, whose remote, on disk, has the target as its default
branch. Each case is run once to sample memory, then timed, taking turns with the unit.

    none   no drift: the target is the merge base
    warm   the last check saw the target's first parent
    cold   the cache is deleted, and progress goes to a terminal

GITGATE names the gitgate command.
"""

import argparse
import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scratch import ENV, GITGATE, checkout, commit_of, cost, git, middle, unit

CASES = ("none", "warm", "cold")
VERDICT_CODES = (0, 10, 11)


class Bench:
    def __init__(self, clone: Path, folder: Path, head: str, flags: list[str]) -> None:
        self.work, self._remote = folder / "work", folder / "remote.git"
        self._cache, self._saved = self.work / ".git/gitgate", folder / "saved"
        self._output, self._command = folder / "output", [*GITGATE, "check", *flags]
        git(folder, "clone", "-q", "--shared", "--bare", str(clone), str(self._remote))
        git(self._remote, "symbolic-ref", "HEAD", "refs/heads/bench-target")
        self._head, self.showed_progress = head, False

    def start(self, base: str) -> None:
        self.move_target(base)
        checkout(self._remote, self.work, self._head)

    def move_target(self, commit: str) -> None:
        git(self._remote, "update-ref", "refs/heads/bench-target", commit)

    def forget(self) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)

    def save(self) -> None:
        shutil.rmtree(self._saved, ignore_errors=True)
        shutil.copytree(self._cache, self._saved)

    def restore(self) -> None:
        self.forget()
        shutil.copytree(self._saved, self._cache)
        os.sync()  # Else the check would pay for writing the copy out.

    def check(self, watch: Callable[["subprocess.Popen[bytes]"], None] | None = None) -> None:
        screen, terminal = pty.openpty()
        shown: list[bytes] = []
        reader = threading.Thread(target=drain, args=(screen, shown))
        reader.start()
        with self._output.open("wb") as output:
            process = subprocess.Popen(
                self._command, cwd=self.work, env=ENV, stdout=output, stderr=terminal
            )
        os.close(terminal)
        if watch:
            watch(process)
        process.wait()
        reader.join()
        self.showed_progress = b"\x1b[K" in b"".join(shown)
        if process.returncode not in VERDICT_CODES:
            sys.exit(f"gitgate broke: {b''.join(shown).decode()}")

    @property
    def verdict(self) -> str:
        text = self._output.read_text()
        return json.loads(text)["verdict"] if text.startswith("{") else text.partition(":")[0]

    def peak_megabytes(self) -> int:
        samples = []

        def watch(process: "subprocess.Popen[bytes]") -> None:
            while process.poll() is None:
                samples.append(resident_kilobytes(process.pid))
                time.sleep(0.02)

        self.check(watch)
        return max(samples, default=0) // 1024


def drain(screen: int, shown: list[bytes]) -> None:
    with suppress(OSError):  # how Linux says that the terminal was closed
        while chunk := os.read(screen, 4096):
            shown.append(chunk)
    os.close(screen)


def resident_kilobytes(root: int) -> int:
    """Of a process and all below it. A page that several share counts for each."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [tuple(map(int, row.split())) for row in listed.splitlines()]
    family = [root]
    for member in family:
        family += [pid for pid, parent, _ in rows if parent == member]
    return sum(size for pid, _, size in rows if pid in family)


def measure(bench: Bench, label: str, prepare: Callable[[], None], rounds: int) -> None:
    prepare()
    peak = bench.peak_megabytes()
    units, checks = [], []
    for _ in range(rounds):
        prepare()
        units += [unit() for _ in range(max(1, 9 // rounds))]
        checks.append(cost(bench.check))
    one, check = middle(units), middle(checks)
    print(
        f"{label:30} {check.wall / one.wall:7.1f} {check.cpu / one.cpu:9.1f} {check.wall:8.2f}"
        f" {one.wall * 1000:7.0f} {peak:7}  {bench.verdict}"
        f"{', progress shown' if bench.showed_progress else ''}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("head")
    parser.add_argument("targets", nargs="+", metavar="target")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--cold-rounds", type=int, default=1)
    parser.add_argument("--flags", type=shlex.split, default=[], help="as in --flags=--json")
    options = parser.parse_args()
    clone = options.clone.absolute()
    head = commit_of(clone, options.head)
    targets = {name: commit_of(clone, name) for name in options.targets}
    base = git(clone, "merge-base", head, targets[options.targets[0]])
    with tempfile.TemporaryDirectory(prefix="speed-") as folder:
        bench = Bench(clone, Path(folder), head, options.flags)
        bench.start(base)
        print(f"{git(bench.work, 'ls-files', '-z').count(chr(0)):,} files")
        print(f"{'case':30}   units cpu units  seconds unit ms peak MB  verdict")
        if "none" in options.cases:
            measure(bench, "no drift", lambda: None, options.rounds)
        for name, target in targets.items():
            steps = git(clone, "rev-list", "--count", "--first-parent", f"{base}..{target}")
            if "warm" in options.cases:
                bench.forget()
                bench.move_target(f"{target}^")
                bench.check()
                bench.save()
                bench.move_target(target)
                measure(bench, f"warm {name[:12]} (+{steps})", bench.restore, options.rounds)
            if "cold" in options.cases:
                bench.move_target(target)
                measure(bench, f"cold {name[:12]} (+{steps})", bench.forget, options.cold_rounds)


if __name__ == "__main__":
    main()
