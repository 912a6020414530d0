"""Moves out of `.git` what earlier releases kept there of the workspace."""

import os
from contextlib import suppress

from gitgate.errors import GateError
from gitgate.git import private, refs
from gitgate.git.keeping import keep_trees
from gitgate.git.repo import Repo

_TREES = "refs/gitgate/trees"  # a commit with a folder for each recorded tree


def migrate(repo: Repo) -> None:
    """Each step can be repeated, so whatever stops one is left to the next command."""
    cache = repo.common_dir / "gitgate"
    is_chosen = os.path.abspath(os.environ.get("GITGATE_CACHE_DIR", "")) == os.fspath(cache)
    for file in () if is_chosen else cache.glob("*.sqlite*"):
        with suppress(OSError):
            file.unlink()
    if (commit := repo.resolve(_TREES)) and not repo.is_read_only:
        with suppress(GateError, OSError):
            keep_trees(repo, commit)
            refs.swap(repo, _TREES, commit, None)  # Its reflog goes with it.


def forget_workspaces(repo: Repo) -> None:
    """Deletes all that gitgate has kept of the workspace's files."""
    migrate(repo)
    private.clear(repo.common_dir)
