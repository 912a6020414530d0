"""The user's branch: whether it can be landed, and bringing it along afterwards."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git import workspace
from gitgate.git.objects import changed_paths, list_tree
from gitgate.git.repo import WHOLE_INDEX, GitError, Repo, reason
from gitgate.trees import Entry, folders_above


def require_committed(repo: Repo) -> None:
    workspace.require_no_merge(repo)
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
    rows = repo.git("status", *flags, "--ignore-submodules=untracked").split("\0")[:-1]
    if rows:
        more = f" and {len(rows) - 1} more" if rows[1:] else ""
        message = f"land takes commits, and there are uncommitted changes to {rows[0][3:]}{more}"
        raise UsageError(message, "git commit --all, or git stash, then gitgate land")


def is_checked_out(repo: Repo, ref: str) -> bool:
    """In any worktree, also one that has left it for the length of a rebase."""
    if any(worktree.branch == ref for worktree in workspace.worktrees(repo)):
        return True
    folders = (repo.common_dir, *repo.common_dir.glob("worktrees/*"))
    names = (file for folder in folders for file in folder.glob("rebase-*/head-name"))
    return any(os.fsdecode(file.read_bytes()).strip() == ref for file in names)


def advance(repo: Repo, ref: str, old: str, new: str) -> str:
    """Moves the checked-out `ref` and its files, keeping edits. Returns why not, or ""."""
    repo = repo.plain
    now = workspace.current_branch(repo), repo.find_commit("HEAD")
    if old == new or now == (ref, new):
        return ""
    if now != (ref, old):
        return "HEAD has moved meanwhile"
    files = list_tree(repo, new)
    arriving = {path: files[path] for path in changed_paths(repo, old, new) if path in files}
    if path := next(_in_the_way(repo, arriving), None):
        return f"the untracked {path} is in the way; move it aside"
    _rehearse(repo, new, arriving)
    repo.attempt("update-index", "-q", "--refresh")  # Else a touched file counts as edited.
    # Files first: if the second step is never reached, repeating both is harmless.
    done = repo.attempt("read-tree", "-m", "-u", "--no-recurse-submodules", old, new)
    if done.returncode:
        advice = "" if b".lock" in done.stderr else " (git stash sets edits aside)"
        return reason(done.stderr) + advice
    done = repo.attempt("update-ref", "-m", "gitgate land", "HEAD", new, old)
    return reason(done.stderr) if done.returncode else ""


def _rehearse(repo: Repo, commit: str, paths: Iterable[str]) -> None:
    """Writes the files elsewhere first: a full disk or a broken filter would leave them cut off."""
    with tempfile.TemporaryDirectory(prefix="tmp_gitgate_", dir=repo.common_dir) as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/i"}
        names = os.fsencode("".join(f"{path}\0" for path in paths))
        write = ("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin")
        for step in (("read-tree", "--no-recurse-submodules", commit), write):
            done = repo.attempt(*WHOLE_INDEX, *step, stdin=names, env=env)
            if done.returncode:
                raise GitError(step[0], done.stderr)


def _in_the_way(repo: Repo, arriving: Mapping[str, Entry]) -> Iterator[str]:
    """Untracked files where tracked ones arrive. Git would overwrite those that are ignored."""
    tracked = workspace.tracked_paths(repo)
    for path, entry in arriving.items():
        place = repo.folder / path
        found = [repo.folder / folder for folder in folders_above(path) if folder] + [place]
        if _is_folder(place) and not entry.is_submodule:
            found += place.rglob("*")
        names = (
            file.relative_to(repo.folder).as_posix()
            for file in found
            if os.path.lexists(file) and not _is_folder(file)
        )
        yield from (name for name in names if name not in tracked)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
