"""Fetching what a partial clone lacks in batches. Left to itself, git fetches object by object."""

import re
from collections.abc import Iterable, Sequence

from gitgate.errors import UnknownStateError
from gitgate.git.raw import RAW, raw_changes
from gitgate.git.remote import fetch_objects, is_partial
from gitgate.git.repo import Repo, as_lines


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
    flags = ("--stdin", "--no-commit-id", *RAW)
    raw = repo.git("diff-tree", *flags, "--", *paths, stdin=as_lines(commits))
    entries = (entry for _, versions in raw_changes(raw) for entry in versions if entry)
    fetch_missing(repo, (entry.oid for entry in entries if not entry.is_submodule))


def _absent(repo: Repo, oids: set[str]) -> set[str]:
    if not oids:
        return oids
    # `--missing` keeps rev-list from fetching; cat-file has no such flag.
    flags = ("--missing=allow-any", "--ignore-missing", "--no-object-names", "--filter=tree:0")
    present = repo.git("rev-list", "--objects", *flags, "--stdin", stdin=as_lines(oids))
    return oids - set(present.split())


def _promisors(repo: Repo) -> list[str]:
    """In the order in which git tries them."""
    rows = repo.ask("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$") or ""
    names = re.findall(r"(?m)^remote\.(.*)\.promisor true$", rows)
    return list(dict.fromkeys(filter(None, [*names, repo.config("extensions.partialClone")])))
