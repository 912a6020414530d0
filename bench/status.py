"""What `gitgate status --all` costs when each worktree holds one of a clone's last commits.

Every patch is put on the same older commit, which is the target. One that does not apply there is
passed over.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from scratch import ENV, GITGATE, cost, git

SEARCHED = 10  # commits for each worktree


def add_worktrees(work: Path, commits: list[str], wanted: int) -> None:
    for commit in commits:
        if not wanted:
            return
        folder = work.with_name(f"patch-{commit[:8]}")
        git(work, "worktree", "add", "--quiet", "-b", folder.name, str(folder))
        pick = ["git", "cherry-pick", "--no-commit", commit]
        if subprocess.run(pick, cwd=folder, capture_output=True).returncode:
            git(work, "worktree", "remove", "--force", str(folder))
        else:
            wanted -= 1
    raise SystemExit("too few of the commits apply")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("source", help="the folder that a commit must change, such as src")
    parser.add_argument("--worktrees", type=int, default=16)
    options = parser.parse_args()
    clone, back = options.clone.absolute(), options.worktrees * SEARCHED
    base = git(clone, "rev-list", "--first-parent", f"--skip={back}", "-1", "HEAD")
    later = git(clone, "rev-list", "--reverse", "--no-merges", f"{base}..", "--", options.source)
    with tempfile.TemporaryDirectory() as name:
        git(Path(name), "clone", "--quiet", "--shared", "--bare", str(clone), "remote.git")
        git(Path(name, "remote.git"), "update-ref", "HEAD", base)
        git(Path(name), "clone", "--quiet", "--shared", "remote.git", "work")
        add_worktrees(work := Path(name, "work"), later.split(), options.worktrees)
        printed: list[bytes] = []
        command = [*GITGATE, "status", "--all", "--json"]
        for label in ("cold", "warm"):
            spent = cost(
                lambda: printed.append(subprocess.check_output(command, cwd=work, env=ENV))
            )
            collisions = len(json.loads(printed[-1])["collisions"])
            print(f"{label}: {spent.cpu:.1f} CPU s, {collisions} pairs meet")


if __name__ == "__main__":
    main()
