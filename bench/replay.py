"""What it costs to test and land a project's last commits as overlapping patches.

    python bench/replay.py CLONE COMMAND [--rival NAME=COMMAND] [--setup COMMAND] [--last N]

COMMAND runs all the tests. gitgate, rebase-and-rerun and each rival take turns on the same trees.
In a rival's command, `{base}` is the target's commit that the patch lies on.
docs/benchmarks.md gives the method.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from pathlib import Path

from scratch import ENV, GITGATE, Cost, cost, git

AGENTS = 3
BASELINE = "rebase and rerun"
_REPLAN = 11
_ENV = {name: value for name, value in ENV.items() if name != "GITGATE_CACHE_DIR"}


class Replay:
    def __init__(self, root: Path, clone: Path, others: dict[str, str], setup: str) -> None:
        self._root, self._clone, self._others, self._setup = root, clone, others, setup
        self._main = root / "main"
        self._env = _ENV | {"GITGATE_CHECKOUTS": str(root / "checkouts")}
        self._idle = [root / f"agent-{number}" for number in range(AGENTS)]
        self._waiting: deque[Path] = deque()
        self.costs: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))

    def _shell(self, folder: Path, command: str, *allowed: int) -> tuple[Cost, int]:
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done: list[subprocess.CompletedProcess[str]] = []
        spent = cost(
            lambda: done.append(
                subprocess.run(command, shell=True, cwd=folder, env=self._env, **quiet)
            )
        )
        if done[0].returncode not in (0, *allowed):
            raise SystemExit(f"{command} failed:\n{(done[0].stdout + done[0].stderr)[-2000:]}")
        return spent, done[0].returncode

    def _gitgate(self, folder: Path, verb: str, *allowed: int) -> tuple[Cost, int]:
        """A `replan` is acknowledged, since the commit really landed. All of that is timed."""
        gitgate, codes = shlex.join(GITGATE), []

        def run() -> None:
            codes.append(self._shell(folder, f"{gitgate} {verb}", _REPLAN, *allowed)[1])
            if codes[0] == _REPLAN:
                check = [*GITGATE, "check", "--json"]
                told = subprocess.run(check, cwd=folder, env=self._env, capture_output=True)
                findings = json.loads(told.stdout)["findings"]
                ids = " ".join(f["id"] for f in findings if f["level"] == "replan")
                again = f"{gitgate} ack {ids} --reason landed && {gitgate} {verb}"
                codes.append(self._shell(folder, again, *allowed)[1])

        return cost(run), codes[-1]

    def _run_others(self, folder: Path, base: str, step: str) -> None:
        """In a twin of the agent's worktree, so that their caches are no part of the patch."""
        commit, folder = git(folder, "rev-parse", "HEAD"), folder.with_suffix(".twin")
        git(folder, "checkout", "-qf", "--detach", commit)
        self._shell(folder, self._setup)
        for name, command in self._others.items():
            self._note(name, step, self._shell(folder, command.replace("{base}", base))[0])

    def _note(self, name: str, step: str, spent: Cost) -> None:
        self.costs[name][step].append(spent)
        print(f"{step:<6}{name:<20}{spent.cpu:7.1f} CPU s{spent.wall:7.1f} s", file=sys.stderr)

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
            for worktree in (folder, folder.with_suffix(".twin")):
                git(main, "worktree", "add", "-q", "--detach", str(worktree))
            self._run_others(folder, "HEAD", "start")
        self._gitgate(self._idle[0], "verify --again")

    def plan(self, commit: str) -> None:
        """On the target as it is, after any waiting patch that this one cannot do without."""
        folder = self._idle.pop()
        apply = f"git diff --binary {commit}^ {commit} | git apply --index && git commit -qm Patch"
        while True:
            git(folder, "checkout", "-qfb", f"{commit[:8]}-{len(self._waiting)}", "origin/main")
            may_fail = int(bool(self._waiting))
            if self._shell(folder, apply, may_fail)[1] == 0:
                spent, code = self._gitgate(folder, "verify", may_fail)
                if code == 0:
                    break
            self.land_all()
        self._note("gitgate", "first", spent)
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
        self._note("gitgate", "land", self._gitgate(folder, "land")[0])
        git(folder, "checkout", "-qf", "--detach", "origin/main")
        if base != target:  # Otherwise nobody would run the tests again.
            self._run_others(folder, target, "land")
        else:
            for name in self._others:
                self._note(name, "land", Cost(0, 0))
        self._idle.append(folder)


def report(costs: dict[str, dict[str, list[Cost]]]) -> None:
    """CPU seconds; and in wall seconds, the most that any one step took over the baseline's."""
    print(f"{'CPU seconds':<20} first runs  landings    total  ratio  worst step, wall")
    baseline = costs[BASELINE]["first"] + costs[BASELINE]["land"]
    for name, steps in costs.items():
        first, land = (sum(one.cpu for one in steps[step]) for step in ("first", "land"))
        ratio = (first + land) / sum(one.cpu for one in baseline)
        pairs = zip(steps["first"] + steps["land"], baseline, strict=True)
        worst = max(ours.wall - theirs.wall for ours, theirs in pairs)
        times = f"{first:10.1f} {land:9.1f} {first + land:8.1f}"
        print(f"{name:<20} {times} {ratio:6.2f} {worst:+17.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="It is only read.")
    parser.add_argument("command")
    parser.add_argument("--rival", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--setup", help="installs the packages; timed only for gitgate")
    parser.add_argument("--rev", default="HEAD")
    parser.add_argument("--last", type=int, default=20)
    args = parser.parse_args()
    clone = args.clone.resolve()
    commits = git(
        clone, "rev-list", "--first-parent", "--reverse", f"-{args.last}", args.rev
    ).split()
    others = {BASELINE: args.command, **dict(rival.split("=", 1) for rival in args.rival)}
    verifier = {"command": args.command, "scope": "cone"}
    verifier |= {"setup": args.setup} if args.setup else {}
    policy = "".join(f"{key} = {json.dumps(value)}\n" for key, value in verifier.items())
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        replay = Replay(Path(folder), clone, others, args.setup or "true")
        replay.start(f"{commits[0]}^", f"[verifiers.tests]\n{policy}")
        for commit in commits:
            replay.plan(commit)
        replay.land_all()
    report(replay.costs)


if __name__ == "__main__":
    main()
