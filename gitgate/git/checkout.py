"""A throw-away repository at one commit, which the user's repository never hears of."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.objects import list_tree
from gitgate.git.repo import GitError, Repo, environment_without_git


def check_out(repo: Repo, commit: str, folder: Path) -> None:
    """Fills `folder` with a commit's files, and a `.git` for tests and builds that ask git."""
    _borrow(repo.common_dir, commit, folder)
    # The user's repository writes the files, as it has the filters (LFS, line ends) configured.
    writer = replace(repo, root=folder)
    env = {"GIT_INDEX_FILE": os.fspath(folder / ".git" / "index")}
    plain = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "core.bare")
    settings = [word for key in plain for word in ("-c", f"{key}=false")]
    writer.git(*settings, "read-tree", commit, env=env)
    writer.git(*settings, "checkout-index", "--all", "--index", env=env)
    for path, entry in list_tree(repo, commit).items():
        if entry.is_submodule and repo.root and (repo.root / path / ".git").exists():
            _check_out_submodule(repo.root / path, entry.oid, folder / path)


def _borrow(source: Path, commit: str, folder: Path) -> None:
    flags = ("--quiet", "--shared", "--no-checkout", "--template=")
    _git(folder, "clone", *flags, "--", os.fspath(source), ".")
    objects = _git(source, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    # Cloning a shallow repository copies instead of sharing, and leaves the merge behind.
    (folder / ".git/objects/info/alternates").write_bytes(objects)
    _git(folder, "remote", "remove", _git(folder, "remote").decode().strip())
    _git(folder, "-c", f"core.hooksPath={os.devnull}", "update-ref", "--no-deref", "HEAD", commit)


def _check_out_submodule(source: Path, commit: str, folder: Path) -> None:
    try:
        _borrow(source, commit, folder)
        _git(folder, "read-tree", "-u", "--reset", commit)
    except GitError:
        message = f"submodule {source.name} lacks commit {commit[:7]}, which the merged tree needs"
        raise UsageError(message, "run git submodule foreach git fetch") from None


def _git(folder: Path, *args: str) -> bytes:
    env = environment_without_git()
    done = subprocess.run(["git", *args], cwd=folder, env=env, capture_output=True)
    if done.returncode:
        raise GitError(args[0], done.stderr)
    return done.stdout
