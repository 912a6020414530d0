"""The user's checkout, read without changing it."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitgate.errors import UsageError
from gitgate.git.future import Future
from gitgate.git.repo import Repo

# What running tests leaves behind. Untracked, it is nobody's work, even where nobody ignored it.
_LITTER = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".coverage.*", "*.egg-info/", ".venv", "node_modules", ".DS_Store"),
)
_EXCLUDES = ("--exclude-standard", *(f"--exclude={pattern}" for pattern in _LITTER))
_QUIET = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


class Worktree(NamedTuple):
    root: Path
    branch: str  # its full name; "" on a detached head
    head: str  # "" on a branch with no commits


def is_rebasing(repo: Repo) -> bool:
    return any((repo.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply"))


def require_no_merge(repo: Repo) -> None:
    if repo.find_commit("MERGE_HEAD"):
        raise UsageError("a merge is in progress", "finish it with git commit")


def require_settled(repo: Repo) -> None:
    """Refuses a workspace that is half way through an operation, and so is nobody's patch."""
    _require_settled(repo, repo.output("ls-files", "-z", "-v"))


def _require_settled(repo: Repo, flagged: bytes) -> None:
    if is_rebasing(repo):
        hint = "finish it with git rebase --continue, or git rebase --abort"
        raise UsageError("a rebase is in progress", hint)
    if _flagged(flagged, b"[Mm]"):
        raise UsageError("the workspace has unresolved conflicts", "resolve them, then git add")


def _flagged(listing: bytes, flag: bytes) -> list[bytes]:
    """The paths that `git ls-files -z -v` marks in this way."""
    return re.findall(rb"\0%s ([^\0]+)" % flag, b"\0" + listing)


def workspace_tree(repo: Repo, *, must_be_settled: bool = False) -> str:
    """The tree of all work in the checkout: committed, staged, unstaged and untracked."""
    with tempfile.TemporaryDirectory(prefix="gitgate-") as folder:
        index = f"{folder}/index"
        if (repo.git_dir / "index").exists():
            # With its mtime: git compares it with each entry's to spot same-second edits.
            shutil.copy2(repo.git_dir / "index", index)
            shutil.copy2(index, f"{index}-as-found")

        def git(*args: str, paths: Sequence[bytes] = ()) -> str:
            stdin = b"".join(path + b"\0" for path in paths)
            return repo.git(*_QUIET, *args, stdin=stdin, env={"GIT_INDEX_FILE": index})

        # Each of these two visits every file, so they run side by side.
        listing = ("ls-files", "-z", "-v", "--cached", "--others", *_EXCLUDES)
        env = {"GIT_INDEX_FILE": f"{index}-as-found"}
        with Future(lambda: git("add", "--update", "--sparse")) as updated:
            listed = repo.output(*listing, env=env)
            if must_be_settled:
                _require_settled(repo, listed)
            updated()
        if assumed := _flagged(listed, b"h"):
            git("update-index", "--no-assume-unchanged", "-z", "--stdin", paths=assumed)
            git("add", "--update", "--sparse")
        # A trailing slash marks another repository, such as a worktree kept inside this one.
        if new := [path for path in _flagged(listed, rb"\?") if not path.endswith(b"/")]:
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=new)
        return git("write-tree")


def tree_of(repo: Repo, revision: str | None) -> str:
    """A revision's tree; for None, the workspace's."""
    if revision is None and repo.root:
        return workspace_tree(repo, must_be_settled=True)
    return repo.tree(repo.commit(revision or "HEAD"))


def begin_hashing(repo: Repo) -> Future[str]:
    """The tree of a settled workspace. In a large one, other work fits into the time that takes."""
    return Future(lambda: workspace_tree(repo, must_be_settled=True))


def untracked_paths(repo: Repo) -> list[str]:
    return repo.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]


def tracked_paths(repo: Repo) -> set[str]:
    return set(repo.git("ls-files", "-z").split("\0")[:-1]) if repo.root else set()


def added_paths(repo: Repo, old: str, new: str) -> set[str]:
    flags = ("-r", "-z", "--name-only", "--no-renames", "--diff-filter=A")
    return set(repo.git("diff-tree", *flags, old, new).split("\0")[:-1])


def other_paths(repo: Repo) -> list[str]:
    """What git does not track, ignored or not; a folder stands for everything in it."""
    listed = repo.git("ls-files", "-z", "--others", "--directory")
    return [path.removesuffix("/") for path in listed.split("\0")[:-1]]


def current_branch(repo: Repo) -> str:
    """The full name of the branch that is checked out, or "" on a detached head."""
    return repo.ask("symbolic-ref", "-q", "HEAD") or ""


def worktrees(repo: Repo) -> list[Worktree]:
    """Every checkout that git knows of, also those whose folder is gone; the main one first."""
    found = []
    for record in repo.git("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        fields = dict(row.partition(" ")[::2] for row in record.split("\0"))
        if "bare" not in fields:
            root, head = Path(fields["worktree"]), fields.get("HEAD", "")
            # For a submodule, git lists its git directory in place of its folder.
            root = repo.folder if root == repo.git_dir else root
            found.append(Worktree(root, fields.get("branch", ""), head if head.strip("0") else ""))
    return found


def worktree_roots(repo: Repo) -> list[Path]:
    return [worktree.root for worktree in worktrees(repo) if worktree.root.is_dir()]


def is_server(repo: Repo) -> bool:
    """Whether it is bare, and has no worktrees either."""
    return repo.root is None and not worktree_roots(repo)


def open_worktree(repo: Repo, worktree: Worktree) -> Repo:
    """The repository as seen from another of its checkouts."""
    if not worktree.root.is_dir():
        raise UsageError("its folder is missing", "restore it, or run git worktree prune")
    # Not by discovery, which would take the enclosing checkout for one that has lost its link.
    link = repo.ask("rev-parse", "--resolve-git-dir", os.fspath(worktree.root / ".git"))
    git_dir = (worktree.root / link).resolve() if link else None
    common = repo.common_dir.resolve()
    if git_dir is None or common not in (git_dir, git_dir.parent.parent):
        raise UsageError("its folder is not linked to this repository", "run git worktree repair")
    return Repo.at(git_dir, repo.common_dir, worktree.root)
