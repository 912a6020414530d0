"""What a run in gitgate's checkout costs, beside the same command in the user's own folder.

    python bench/checkout.py WORKTREE [--rounds N]

The worktree has a policy, and whatever its commands need installed and activated. Each verifier
is run both ways in turn, after one run of each that warms the caches and is not counted.
"""

import argparse
import subprocess
import tomllib
from pathlib import Path
from statistics import median

from scratch import ENV, GITGATE, Cost, cost, middle

_ENV = {name: value for name, value in ENV.items() if name != "GITGATE_CACHE_DIR"}


def timed(command: list[str], folder: Path) -> Cost:
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    done: list[subprocess.CompletedProcess[bytes]] = []
    spent = cost(lambda: done.append(subprocess.run(command, cwd=folder, env=_ENV, **quiet)))
    if done[0].returncode not in (0, 10):  # With 10, another verifier is still owed.
        raise SystemExit(f"{command} failed:\n{(done[0].stdout + done[0].stderr).decode()[-2000:]}")
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worktree", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    policy = tomllib.loads((args.worktree / ".gitgate.toml").read_text(encoding="utf-8"))
    print("verifier  own folder, s (CPU)  gitgate, s (CPU)  more, s  ratio of CPU")
    for name, verifier in policy["verifiers"].items():
        line = " && ".join(f"({verifier[key]})" for key in ("build", "command") if key in verifier)
        ways = (["sh", "-c", line], [*GITGATE, "verify", "--again", name])
        pairs = [[timed(way, args.worktree) for way in ways] for _ in range(args.rounds + 1)][1:]
        own, ours = (middle(list(costs)) for costs in zip(*pairs, strict=True))
        more = median(second.wall - first.wall for first, second in pairs)
        print(
            f"{name:<9} {own.wall:10.2f} ({own.cpu:.2f}) {ours.wall:10.2f} ({ours.cpu:.2f}) "
            f"{more:+9.2f} {ours.cpu / own.cpu:9.2f}"
        )


if __name__ == "__main__":
    main()
