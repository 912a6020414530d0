"""Reading trees and blobs."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gitgate.errors import UnknownStateError
from gitgate.git.repo import Repo
from gitgate.trees import Entry


def list_tree(repo: Repo, tree: str) -> dict[str, Entry]:
    """Every file, symbolic link and submodule of a tree, by path."""
    files = {}
    for row in repo.git("ls-tree", "-r", "-z", "--full-tree", tree).split("\0")[:-1]:
        details, path = row.split("\t", 1)
        mode, _, oid = details.split()
        files[path] = Entry(mode, oid)
    return files


def changed_paths(repo: Repo, old: str, new: str) -> list[str]:
    flags = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return repo.git("diff-tree", *flags, old, new).split("\0")[:-1]


def read_file(repo: Repo, tree: str, path: str) -> bytes | None:
    """One file of a tree, or None where the tree has no such path."""
    entry = repo.git("ls-tree", "--full-tree", tree, "--", path).split()
    return repo.output("cat-file", "blob", entry[2]) if entry else None


def read_blobs(repo: Repo, oids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Blobs in any order. git reads what libgit2 cannot: reftable, SHA-256, partial clones."""
    missing = set(oids)
    if not missing:
        return
    import pygit2  # 110 ms, which a check without drift never pays

    with suppress(pygit2.GitError, KeyError, ValueError, OSError):
        database = pygit2.Repository(os.fspath(repo.git_dir)).odb
        for oid in sorted(missing):
            yield oid, database.read(oid)[1]
            missing.remove(oid)
    yield from read_batch(repo, sorted(missing))


def read_batch(repo: Repo, oids: list[str]) -> Iterator[tuple[str, bytes]]:
    if not oids:
        return
    stream = io.BytesIO(repo.output("cat-file", "--batch", stdin="\n".join([*oids, ""]).encode()))
    for oid in oids:
        size = stream.readline().split()[-1]
        if not size.isdigit():
            raise UnknownStateError(f"object {oid} is missing", "run git fetch, then git fsck")
        yield oid, stream.read(int(size) + 1)[:-1]


def write_blob(repo: Repo, content: bytes) -> str:
    return repo.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
