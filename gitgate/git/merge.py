"""Merges on objects alone: no ref, index or file of the user's is touched."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gitgate.git import partial
from gitgate.git.attributes import with_attributes_of
from gitgate.git.objects import list_tree, read_blob, write_blob
from gitgate.git.repo import WHOLE_INDEX, GitError, Repo
from gitgate.trees import Entry

# Git's own defaults. One person's settings must not give them another verdict than CI gets.
_DEFAULTS = (
    *("renames=true", "renameLimit=7000", "directoryRenames=conflict"),
    *("renormalize=false", "conflictStyle=merge"),
)


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: tuple[str, ...] = ()


def merge(repo: Repo, ours: str, theirs: str) -> Merge:
    """What `git merge` would make of two commits. Conflicted files hold markers."""
    command = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    settings = (word for setting in _DEFAULTS for word in ("-c", f"merge.{setting}"))
    partial.fetch_sides(repo, ours, theirs)
    with with_attributes_of(repo, ours, theirs) as merger:
        done = merger.attempt(*settings, *command)
    tree, *paths = os.fsdecode(done.stdout).split("\0")
    if not tree or done.returncode > 1:  # A bad revision exits 1 too, but prints no tree.
        raise GitError("merge-tree", done.stderr)
    conflicts = tuple(filter(None, paths))
    # Git can refuse a merge, as for a folder renamed two ways, without blaming any file.
    return Merge(tree, conflicts or (("",) if done.returncode else ()))


def merge_trees(repo: Repo, base: str, ours: str, theirs: str) -> Merge:
    """Merges two trees over a chosen base, which git 2.39 has no flag for."""
    root = repo.commit_tree(base)
    return merge(repo, repo.commit_tree(ours, root), repo.commit_tree(theirs, root))


def transplant(repo: Repo, old: str, new: str, onto: str) -> str:
    """The tree `onto` with the change from `old` to `new`; where they clash, `new` wins."""
    merged = merge_trees(repo, old, onto, new)
    if not merged.conflicts:
        return merged.tree
    sides = [list_tree(repo, tree) for tree in (onto, old, new)]
    settled = {path: _favour_last(repo, [s.get(path) for s in sides]) for path in merged.conflicts}
    return replace_files(repo, merged.tree, settled)


def _favour_last(repo: Repo, versions: list[Entry | None]) -> Entry | None:
    files = [entry for entry in versions if entry and entry.is_file]
    if len(files) < len(versions):
        return versions[-1]
    with tempfile.TemporaryDirectory(prefix="gitgate-") as folder:
        names = [f"{folder}/{number}" for number in range(len(files))]
        for name, file in zip(names, files, strict=True):
            Path(name).write_bytes(read_blob(repo, file.oid))
        done = repo.attempt("merge-file", "--stdout", "--theirs", *names)
    if done.returncode:  # binary
        return files[-1]
    return Entry(files[-1].mode, write_blob(repo, done.stdout))


def replace_files(repo: Repo, tree: str, files: Mapping[str, Entry | None]) -> str:
    """`tree` with these paths set or, for None, removed."""
    removed = Entry("0", "0" * len(tree))
    rows = "".join(f"{' '.join(e or removed)}\t{path}\0" for path, e in files.items() if path)
    with tempfile.TemporaryDirectory(prefix="gitgate-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        repo.git(*WHOLE_INDEX, "read-tree", tree, env=env)
        repo.git(
            *WHOLE_INDEX, "update-index", "-z", "--index-info", stdin=os.fsencode(rows), env=env
        )
        return repo.git(*WHOLE_INDEX, "write-tree", "--missing-ok", env=env)
