"""What the 1st and the 500th commit of a branch cost through the hooks of `gitgate init`.

Each commit is timed in turn with the unit, `python -c "import click"`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scratch import ENV, GITGATE, cost, git, middle, unit

from gitgate.git import ledger
from gitgate.git.repo import Repo
from gitgate.ledger.store import FORMAT, Ledger, filed

MODULES, HISTORY, LONG = 200, 60, 500
AUTHOR = "Bench <bench@example.invalid>"
POLICY = '[verifiers.tests]\ncommand = "python -m pytest -q"\nscope = "cone"\n'


def module(number: int, version: int = 0) -> dict[str, str]:
    text = f"def rate{number}(cents):\n    return cents * {number} + {version}\n"
    return {f"shop/rate{number}.py": text}


def add_commits(folder: Path, ref: str, commits: list[tuple[str, dict[str, str]]]) -> None:
    """Each is a message and files. They are a second apart, and the last is from just now."""
    parent, stream = git(folder, "for-each-ref", "--format=from %(objectname)%0a", ref), []
    for age, (message, files) in zip(range(len(commits), 0, -1), commits, strict=True):
        stream += [f"commit {ref}", f"committer {AUTHOR} {int(time.time()) - age} +0000"]
        stream += [f"data {len(message)}", message, *filter(None, [parent])]
        for path, text in files.items():
            stream += [f"M 100644 inline {path}", f"data {len(text)}", text]
        parent = ""
    command = [
        "git",
        "-c",
        "fastimport.unpackLimit=100000",
        "fast-import",
        "--quiet",
    ]  # loose, as commits are
    subprocess.run(command, cwd=folder, input="\n".join(stream) + "\n", text=True, check=True)


def make_clone(folder: Path) -> Path:
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "origin")
    files = {path: text for number in range(MODULES) for path, text in module(number).items()}
    later = [(f"Change rate {number}", module(number, 1)) for number in range(HISTORY)]
    first = ("Start", files | {".gitgate.toml": POLICY})
    add_commits(folder / "origin", "refs/heads/main", [first, *later])
    git(folder, "clone", "--quiet", "origin", "clone")
    git(folder / "clone", "config", "user.name", "Bench")
    git(folder / "clone", "config", "user.email", "bench@example.invalid")
    subprocess.run([*GITGATE, "init"], cwd=folder / "clone", env=ENV, capture_output=True)
    return folder / "clone"


def new_branch(clone: Path, name: str, base: str) -> Path:
    git(clone, "worktree", "add", "--quiet", "-b", name, f"../{name}", base)
    return clone.with_name(name)


def step(number: int) -> tuple[str, dict[str, str]]:
    return f"Add step {number}", {"shop/cart.py": f"def total():\n    return {number}\n"}


def long_branch(clone: Path, name: str, base: str, *, has_drift: bool) -> Path:
    """All but the last commit, with what the hooks leave: trailers, reflogs and records."""
    folder, ref = new_branch(clone, name, base), f"refs/heads/{name}"
    git(folder, "update-ref", "refs/bench", base)
    steps = [(f"{text}\n\nGitgate-Base: {base}\n", files) for text, files in map(step, range(LONG))]
    add_commits(folder, "refs/bench", steps[: LONG - 21])
    rows = git(folder, "log", "--reverse", "--format=%H %T %s", f"{base}..refs/bench")
    git(folder, "update-ref", "-d", "refs/bench")
    repo, files = Repo.discover(folder), {FORMAT: b""}
    template = Ledger(repo).draft("candidate", {}, {"branch": ref, "target": "origin/main"})
    for order, (head, tree, subject) in enumerate(row.split(" ", 2) for row in rows.split("\n")):
        git(folder, "update-ref", "-m", f"commit: {subject}", "HEAD", head)
        template.statement.update(base=base, merge_base=base, head=head, tree=tree)
        vars(template).pop("id", None)
        files |= filed(template, [ref], order)
    if has_drift:  # Otherwise the hooks keep only the last 20, which the commits below leave.
        ledger.change(repo, ledger.OWN, lambda: ledger.blobs(repo, files))
    git(folder, "reset", "--quiet", "--hard")
    for number in range(LONG - 21, LONG - 1):
        staged(folder, number)()
    return folder


def staged(folder: Path, number: int) -> Callable[[], object]:
    """Stages a change, and returns the call that commits it."""
    message, files = step(number)
    for path, text in files.items():
        (folder / path).write_text(text)
    git(folder, "add", "--all")
    command = ["git", "commit", "--quiet", "--message", message]
    return partial(subprocess.run, command, cwd=folder, env=ENV, check=True)


def report(label: str, commits: Iterator[Callable[[], object]]) -> None:
    pairs = [(cost(commit), unit()) for commit in commits]
    spent, one = (middle(list(costs)) for costs in zip(*pairs, strict=True))
    print(
        f"{label:24} {spent.wall / one.wall:5.1f} units, {spent.wall:.3f} s;"
        f" CPU {spent.cpu / one.cpu:5.1f} units, {spent.cpu:.3f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = range(parser.parse_args().rounds)
    with tempfile.TemporaryDirectory() as name:
        ENV["XDG_CACHE_HOME"] = os.environ["XDG_CACHE_HOME"] = f"{name}/cache"
        del ENV["GITGATE_CACHE_DIR"]
        clone = make_clone(Path(name))
        base = git(clone, "rev-parse", "HEAD")
        for state in ("still", "moved"):
            if state == "moved":
                add_commits(Path(name, "origin"), "refs/heads/main", [("Drift", module(0, 2))])
                git(clone, "fetch", "--quiet")
            fresh = (new_branch(clone, f"{state}{number}", base) for number in rounds)
            report(f"1st, target {state}", (staged(folder, 0) for folder in fresh))
            folder = long_branch(clone, f"{state}-long", base, has_drift=state == "moved")
            report(f"{LONG}th, target {state}", (staged(folder, LONG + n) for n in rounds))


if __name__ == "__main__":
    main()
