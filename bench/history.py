"""gitgate's verdicts on pairs of real commits whose merge is known to break or to hold.

    python bench/history.py CLONES

CLONES holds a full clone of each repository in history.jsonl, with its pull requests' refs, as
OWNER+NAME. Each patch is a real commit, and its drift undoes an earlier one. A pair `breaks` if a
test of the patch passes on the patch and fails on the merge.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from scratch import ENV, GITGATE, git


def verdict_on(case: dict[str, Any], clone: Path) -> dict[str, Any]:
    git(clone, "checkout", "-qf", "--detach", case["base"])
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    undo = ["git", *identity, "revert", "--no-commit", "--mainline=1", case["revert"]]
    subprocess.run(undo, cwd=clone, capture_output=True)
    for path in case.get("keep", ()):  # Changelogs, in which undoing would conflict.
        git(clone, "add", "--all", "--", path)
        git(clone, "restore", "--source=HEAD", "--staged", "--worktree", "--", path)
    git(clone, *identity, "commit", "--quiet", "--allow-empty", "--message=Undo")
    flags = ["--base", case["base"], "--head", case["patch"], "--target", "HEAD", "--json"]
    done = subprocess.run([*GITGATE, "check", *flags], cwd=clone, env=ENV, capture_output=True)
    return json.loads(done.stdout)


def is_caught(case: dict[str, Any], answer: dict[str, Any]) -> bool:
    """The verdict asks for more, and names each failing test, its class or its file."""
    chosen = tuple(f"{test}::" for test in answer["tests"])
    failing = [f"{test.partition('[')[0]}::" for test in case["failing"]]
    is_named = (t.startswith(chosen) or any(c.startswith(t) for c in chosen) for t in failing)
    return answer["verdict"] in ("reverify", "replan") and (answer["all_tests"] or all(is_named))


def main() -> None:
    by_repo, verdicts, missed = defaultdict(list), defaultdict(Counter), 0
    for line in Path(__file__).with_suffix(".jsonl").read_text().splitlines():
        by_repo[(case := json.loads(line))["repo"]].append(case)
    for name, cases in by_repo.items():
        with tempfile.TemporaryDirectory(prefix="history-") as folder:
            source = Path(sys.argv[1], name.replace("/", "+")).absolute()
            git(Path(folder), "clone", "-q", "--shared", "--no-checkout", str(source), ".")
            for case in cases:
                answer = verdict_on(case, Path(folder))
                verdicts[case["label"]][answer["verdict"]] += 1
                missed += case["label"] == "breaks" and not is_caught(case, answer)
    for label, counts in sorted(verdicts.items()):
        print(f"{counts.total()} {label}: {dict(counts.most_common())}")
    print(f"{missed} breaks missed")


if __name__ == "__main__":
    main()
