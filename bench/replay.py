"""What it costs to test and land a project's last commits as overlapping patches.

    python bench/replay.py CLONE COMMAND [--rival NAME=COMMAND] [--prepare COMMAND] [--last N]

COMMAND runs all the tests. gitgate, rebase-and-rerun and each rival take turns on the same trees.
In a rival's command, `{base}` is the target's commit that the patch lies on.
docs/benchmarks.md gives the method.
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from collections import defaultdict, deque
from pathlib import Path

from scratch import ENV, GITGATE, cost, git

AGENTS = 3
BASELINE = "rebase and rerun"
_REPLAN = 11
_ENV = {name: value for name, value in ENV.items() if name != "GITGATE_CACHE_DIR"}


class Replay:
    def __init__(self, root: Path, clone: Path, others: dict[str, str], prepare: str) -> None:
        self._root, self._clone, self._others, self._prepare = root, clone, others, prepare
        self._main = root / "main"
        self._idle = [root / f"agent-{number}" for number in range(AGENTS)]
        self._waiting: deque[Path] = deque()
        self.seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def _shell(self, folder: Path, command: str, allowed: int = 0) -> tuple[float, int]:
        """Its CPU seconds, and its exit code."""
        env = _ENV | {"XDG_CACHE_HOME": str(self._root / "cache")}
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done: list[subprocess.CompletedProcess[str]] = []
        spent = cost(
            lambda: done.append(subprocess.run(command, shell=True, cwd=folder, env=env, **quiet))
        )
        if done[0].returncode not in (0, allowed):
            raise SystemExit(f"{command} failed:\n{(done[0].stdout + done[0].stderr)[-2000:]}")
        return spent.cpu, done[0].returncode

    def _gitgate(self, folder: Path, *args: str, allowed: int = 0) -> tuple[float, int]:
        return self._shell(folder, shlex.join([*GITGATE, *args]), allowed)

    def _run_others(self, folder: Path, base: str, step: str) -> None:
        self._shell(folder, self._prepare)
        for name, command in self._others.items():
            self.seconds[name][step] += self._shell(folder, command.replace("{base}", base))[0]

    def start(self, commit: str, policy: str) -> None:
        """Publishes the first target. Every tool then runs on it, untimed, to fill its caches."""
        git(self._root, "init", "-q", "--bare", "-b", "main", "remote.git")
        git(self._root, "clone", "-q", "--shared", "--no-checkout", str(self._clone), "main")
        main = self._main
        git(main, "config", "user.name", "bench")
        git(main, "config", "user.email", "bench@example.invalid")
        git(main, "remote", "set-url", "origin", str(self._root / "remote.git"))
        git(main, "checkout", "-q", "--orphan", "replay", commit)
        (main / ".gitgate.toml").write_text(policy, encoding="utf-8")
        git(main, "add", "-f", ".gitgate.toml")
        git(main, "commit", "-qm", "Start")
        git(main, "push", "-q", "origin", "HEAD:main")
        git(main, "fetch", "-q", "--prune")
        git(main, "remote", "set-head", "origin", "main")
        for folder in self._idle:
            git(main, "worktree", "add", "-q", "--detach", str(folder))
            self._run_others(folder, "HEAD", "start")
        self._gitgate(self._idle[0], "verify", "--again")

    def plan(self, commit: str) -> None:
        """On the target as it is, after any waiting patch that this one cannot do without."""
        folder = self._idle.pop()
        apply = f"git diff --binary {commit}^ {commit} | git apply --index && git commit -qm Patch"
        while True:
            git(folder, "checkout", "-qfb", f"{commit[:8]}-{len(self._waiting)}", "origin/main")
            may_fail = int(bool(self._waiting))
            if self._shell(folder, apply, may_fail)[1] == 0:
                seconds, code = self._gitgate(folder, "verify", allowed=may_fail)
                if code == 0:
                    break
            self.land_all()
        self.seconds["gitgate"]["first"] += seconds
        self._run_others(folder, git(folder, "rev-parse", "origin/main"), "first")
        self._waiting.append(folder)
        if not self._idle:
            self._land()

    def land_all(self) -> None:
        while self._waiting:
            self._land()

    def _land(self) -> None:
        folder = self._waiting.popleft()
        base, target = (git(folder, "rev-parse", name) for name in ("HEAD^", "origin/main"))
        seconds, code = self._gitgate(folder, "land", allowed=_REPLAN)
        if code:
            told = subprocess.run([*GITGATE, "check", "--json"], cwd=folder, capture_output=True)
            ids = (f["id"] for f in json.loads(told.stdout)["findings"] if f["level"] == "replan")
            seconds += self._gitgate(folder, "ack", *ids, "--reason", "It really landed.")[0]
            seconds += self._gitgate(folder, "land")[0]
        self.seconds["gitgate"]["land"] += seconds
        git(folder, "checkout", "-qf", "--detach", "origin/main")
        if base != target:  # Otherwise nobody would run the tests again.
            self._run_others(folder, target, "land")
        self._idle.append(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="It is only read.")
    parser.add_argument("command")
    parser.add_argument("--rival", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument(
        "--prepare", default="true", help="installs the packages in a worktree; untimed"
    )
    parser.add_argument("--build", help="runs before the tests, for every tool")
    parser.add_argument("--rev", default="HEAD")
    parser.add_argument("--last", type=int, default=20)
    args = parser.parse_args()
    clone = args.clone.resolve()
    commits = git(
        clone, "rev-list", "--first-parent", "--reverse", f"-{args.last}", args.rev
    ).split()
    others = {BASELINE: args.command, **dict(rival.split("=", 1) for rival in args.rival)}
    verifier = {"command": args.command, "scope": "cone"}
    if args.build:
        verifier["build"] = args.build
        others = {name: f"{args.build} && {command}" for name, command in others.items()}
    policy = "".join(f"{key} = {json.dumps(value)}\n" for key, value in verifier.items())
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        replay = Replay(Path(folder), clone, others, args.prepare)
        replay.start(f"{commits[0]}^", f"[verifiers.tests]\n{policy}")
        for commit in commits:
            replay.plan(commit)
        replay.land_all()
    totals = {name: steps["first"] + steps["land"] for name, steps in replay.seconds.items()}
    print(f"{f'CPU seconds, {len(commits)} patches':<26} first run  landing    total  ratio")
    for name, steps in replay.seconds.items():
        times = f"{steps['first']:9.1f} {steps['land']:8.1f} {totals[name]:8.1f}"
        print(f"{name:<26} {times} {totals[name] / totals[BASELINE]:6.2f}")


if __name__ == "__main__":
    main()
