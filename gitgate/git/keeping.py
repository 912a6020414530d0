"""Copying trees between the repository's objects and the private ones.

Git writes no object that it can already see, so a private tree rests on the repository's objects,
which `git gc` may take, and the repository lacks what a merge has made.
"""

import os
from collections.abc import Collection

from gitgate.git import private
from gitgate.git.remote import is_partial
from gitgate.git.repo import Repo, as_lines

_UNPUSHED = 100  # commits that are looked through for one that a remote has


def keep_trees(repo: Repo, *trees: str) -> None:
    """Keeps trees from `git gc`, in the private folder and for as long as that keeps anything."""
    if not trees:
        return
    lacking = []
    for oid in _objects(repo, trees, _lasting(repo), "--missing=allow-any"):
        try:
            os.utime(private.loose_file(repo.private_objects, oid))
        except FileNotFoundError:
            lacking.append(oid)
    unpack(repo, _pack(repo, lacking))


def _lasting(repo: Repo) -> list[str]:
    """The newest commit under HEAD that a remote has: no amend or rebase will drop its files."""
    selection = ("--first-parent", f"--max-count={_UNPUSHED}", "HEAD", "--not", "--remotes")
    unpushed = repo.ask("rev-list", "--count", *selection) or 0
    commit = repo.find_commit(f"HEAD~{unpushed}") or repo.find_commit("HEAD")
    return [commit] if commit else []


def adopt_tree(repo: Repo, tree: str, *commits: str) -> None:
    """Gives the repository all of a tree that was merged from these commits, to commit it."""
    unpack(repo.plain, pack_trees(repo, [tree], commits))


def pack_trees(repo: Repo, trees: Collection[str], commits: Collection[str]) -> bytes:
    """A pack of what these trees hold and the trees of those commits do not."""
    return _pack(repo, _objects(repo, trees, commits))


def whole_trees(repo: Repo, trees: Collection[str]) -> set[str]:
    """Those of which no part has been lost."""
    missing = "--missing=allow-promisor" if is_partial(repo) else "--missing=error"
    known = [f"^{tree}"] if (tree := repo.resolve("HEAD^{tree}")) else []
    command = ("rev-list", "--objects", "--quiet", missing, "--stdin")

    def are_whole(*some: str) -> bool:
        return not repo.attempt(*command, stdin=as_lines([*some, *known])).returncode

    return set(trees) if are_whole(*trees) else set(filter(are_whole, trees))


def _objects(repo: Repo, trees: Collection[str], but: Collection[str], *flags: str) -> list[str]:
    """All that is in these trees, less what is in the trees of the commits `but`."""
    names = as_lines([*trees, *(f"^{repo.tree(commit)}" for commit in but)])
    command = ("rev-list", "--objects", "--no-object-names", *flags, "--stdin")
    return repo.git(*command, stdin=names).split()


def _pack(repo: Repo, oids: list[str]) -> bytes:
    flags = ("--stdout", "-q", "--window=0", "--no-reuse-delta", "--compression=1")
    return repo.output("pack-objects", *flags, stdin=as_lines(oids)) if oids else b""


def unpack(repo: Repo, pack: bytes) -> None:
    """Writes all of a pack's objects, also those that git can see in another of its folders."""
    if pack:
        repo.git("unpack-objects", "-q", stdin=pack, env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": ""})
