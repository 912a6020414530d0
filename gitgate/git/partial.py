"""Fetching what a partial clone lacks in batches. Left to itself, git fetches object by object."""

import re
from collections.abc import Iterable, Sequence

from gitgate.errors import UnknownStateError
from gitgate.git.remote import fetch_objects, is_partial
from gitgate.git.repo import Repo

_CHANGE = re.compile(r":(\d+) (\d+) (\w+) (\w+) \w+\0[^\0]+")
_NO_BLOB = ("000000", "160000")  # the modes of an absent file and of a submodule


def fetch_missing(repo: Repo, oids: Iterable[str]) -> None:
    """Makes these blobs and trees present. A tree brings its folders, but not their files."""
    missing = sorted(_absent(repo, set(oids))) if is_partial(repo) else []
    remotes = _promisors(repo) if missing else []
    for remote in remotes:
        try:
            fetch_objects(repo, remote, missing)
            break
        except UnknownStateError:
            if remote == remotes[-1]:
                raise


def fetch_trees(repo: Repo, *selection: str) -> None:
    """The trees of the commits that `git rev-list` selects, and of their parents."""
    if is_partial(repo):
        flags = ("--boundary", "--no-commit-header", "--format=%T")
        fetch_missing(repo, repo.git("rev-list", *flags, *selection).split())


def fetch_versions(repo: Repo, old: str, new: str, paths: Sequence[str]) -> None:
    """Every version in old..new of these files, or of all that change if none is named."""
    if is_partial(repo):
        fetch_trees(repo, f"{old}..{new}")
        _fetch_changes(repo, repo.git("rev-list", f"{old}..{new}").split(), paths)


def fetch_sides(repo: Repo, ours: str, theirs: str) -> None:
    """The files that either commit has changed since they parted, before and after."""
    if is_partial(repo):
        fetch_trees(repo, f"{ours}...{theirs}")
        bases = (repo.ask("merge-base", "--all", ours, theirs) or "").split()
        sides = map(repo.commit, (ours, theirs))
        _fetch_changes(repo, [f"{side} {base}" for side in sides for base in bases], ())


def _fetch_changes(repo: Repo, commits: list[str], paths: Sequence[str]) -> None:
    """Each is compared with its parent, or with the commit that is named after it."""
    flags = ("--stdin", "-r", "-z", "--no-commit-id", "--no-renames")
    asked = "".join(f"{line}\n" for line in commits).encode()
    rows = _CHANGE.findall(repo.git("diff-tree", *flags, "--", *paths, stdin=asked))
    versions = (pair for row in rows for pair in zip(row[:2], row[2:], strict=True))
    fetch_missing(repo, (oid for mode, oid in versions if mode not in _NO_BLOB))


def _absent(repo: Repo, oids: set[str]) -> set[str]:
    if not oids:
        return oids
    # `--missing` keeps rev-list from fetching; cat-file has no such flag.
    flags = ("--missing=allow-any", "--ignore-missing", "--no-object-names", "--filter=tree:0")
    asked = "".join(f"{oid}\n" for oid in oids).encode()
    return oids - set(repo.git("rev-list", "--objects", *flags, "--stdin", stdin=asked).split())


def _promisors(repo: Repo) -> list[str]:
    """In the order in which git tries them."""
    rows = repo.ask("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$") or ""
    names = re.findall(r"(?m)^remote\.(.*)\.promisor true$", rows)
    return list(dict.fromkeys(filter(None, [*names, repo.config("extensions.partialClone")])))
