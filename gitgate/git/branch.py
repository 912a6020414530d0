"""The user's branch: whether it can be landed, and bringing it along afterwards."""

import os
from collections.abc import Iterator
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git import workspace
from gitgate.git.objects import changed_paths, list_tree
from gitgate.git.repo import Repo, reason
from gitgate.trees import folders_above


def require_committed(repo: Repo) -> None:
    if repo.find_commit("MERGE_HEAD"):
        raise UsageError("a merge is in progress", "finish it with git commit")
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
    rows = repo.git("status", *flags, "--ignore-submodules=untracked").split("\0")[:-1]
    if rows:
        more = f" and {len(rows) - 1} more" if rows[1:] else ""
        message = f"land takes commits, and there are uncommitted changes to {rows[0][3:]}{more}"
        raise UsageError(message, "git commit --all, or git stash, then gitgate land")


def untracked_paths(repo: Repo) -> list[str]:
    return repo.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]


def is_checked_out(repo: Repo, ref: str) -> bool:
    """In any worktree, also one that has left it for the length of a rebase."""
    if f"branch {ref}" in repo.git("worktree", "list", "--porcelain", "-z").split("\0"):
        return True
    folders = (repo.common_dir, *repo.common_dir.glob("worktrees/*"))
    names = (file for folder in folders for file in folder.glob("rebase-*/head-name"))
    return any(os.fsdecode(file.read_bytes()).strip() == ref for file in names)


def advance(repo: Repo, ref: str, old: str, new: str) -> str:
    """Moves the checked-out `ref` and its files, keeping edits. Returns why not, or ""."""
    now = workspace.current_branch(repo), repo.find_commit("HEAD")
    if old == new or now == (ref, new):
        return ""
    if now != (ref, old):
        return "HEAD has moved meanwhile"
    if path := next(_in_the_way(repo, old, new), None):
        return f"the untracked {path} is in the way"
    repo.attempt("update-index", "-q", "--refresh")  # Else a touched file counts as edited.
    # Files first: if the second step is never reached, repeating both is harmless.
    for step in (
        ("read-tree", "-m", "-u", "--no-recurse-submodules", old, new),
        ("update-ref", "-m", "gitgate land", "HEAD", new, old),
    ):
        if (done := repo.attempt(*step)).returncode:
            return reason(done.stderr)
    return ""


def _in_the_way(repo: Repo, old: str, new: str) -> Iterator[str]:
    """Untracked files where `new` has its own. Git would overwrite those that are ignored."""
    tracked, files = set(repo.git("ls-files", "-z").split("\0")), list_tree(repo, new)
    for path in filter(files.__contains__, changed_paths(repo, old, new)):
        place = repo.folder / path
        found = [repo.folder / folder for folder in folders_above(path) if folder] + [place]
        if _is_folder(place) and not files[path].is_submodule:
            found += place.rglob("*")
        names = (
            file.relative_to(repo.folder).as_posix()
            for file in found
            if os.path.lexists(file) and not _is_folder(file)
        )
        yield from (name for name in names if name not in tracked)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
