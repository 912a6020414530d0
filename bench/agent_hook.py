"""What an agent's hook costs for a command, as a multiple of a bare start of Python."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

EVENTS = (
    ("PreToolUse", "pytest -q"),
    ("PreToolUse", "git status && git commit -m 'Add a cart'"),
    ("PostToolUse", "pytest -q"),
    ("PreToolUse", 'cd x && echo "git push"'),
)


def cpu_seconds(command: list[str], stdin: str) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = spent()
    subprocess.run(command, input=stdin.encode(), capture_output=True, check=True)
    return spent() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    hook = [str(Path(sys.executable).with_name("gitgate")), "hook", "claude"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        for name, line in EVENTS:
            fields = {"hook_event_name": name, "cwd": folder, "tool_name": "Bash"}
            event = json.dumps({**fields, "tool_input": {"command": line}})
            ratios = [
                cpu_seconds(hook, event) / cpu_seconds([sys.executable, "-c", "pass"], event)
                for _ in range(rounds)
            ]
            print(f"{statistics.median(ratios):5.2f}x  {name}  {line}")


if __name__ == "__main__":
    main()
