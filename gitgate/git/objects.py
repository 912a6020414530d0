"""Reading trees and blobs."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gitgate.errors import UnknownStateError
from gitgate.git.partial import fetch_missing
from gitgate.git.reader import Found
from gitgate.git.repo import Repo
from gitgate.trees import Entry

_FEW = 500  # blobs, which git hands over in less time than importing pygit2 takes


def list_tree(repo: Repo, tree: str, *folders: str) -> dict[str, Entry]:
    """Every file, symbolic link and submodule of a tree, or of these folders in it, by path."""
    files = {}
    for row in repo.git("ls-tree", "-r", "-z", "--full-tree", tree, "--", *folders).split("\0")[
        :-1
    ]:
        details, path = row.split("\t", 1)
        mode, _, oid = details.split()
        files[path] = Entry(mode, oid)
    return files


def changed_paths(repo: Repo, old: str, new: str) -> list[str]:
    flags = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return repo.git("diff-tree", *flags, old, new).split("\0")[:-1]


def entries(repo: Repo, tree: str, folder: str = "") -> dict[str, Entry]:
    """What one folder holds, by name; nothing, if there is no such folder."""
    name = f"{tree}^{{tree}}"
    for part in filter(None, folder.split("/")):
        entry = entries(repo, name).get(part)
        if not entry or not entry.is_folder:
            return {}
        name = entry.oid
    found = _object(repo, name)
    rows = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(found.oid) // 2), found.content)
    return {os.fsdecode(own): Entry(mode.decode().zfill(6), oid.hex()) for mode, own, oid in rows}


def read_file(repo: Repo, tree: str, path: str) -> bytes | None:
    """One file of a tree, or None where the tree has no such file."""
    folder, _, name = path.rpartition("/")
    entry = entries(repo, tree, folder).get(name)
    is_blob = entry and not entry.is_folder and not entry.is_submodule
    return _object(repo, entry.oid).content if entry and is_blob else None


def _object(repo: Repo, name: str) -> Found:
    if not (found := repo.read(name)):
        raise UnknownStateError(f"object {name} is missing", "run git fetch, then git fsck")
    return found


def read_blobs(repo: Repo, oids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Blobs in any order. git reads what libgit2 cannot: reftable, SHA-256, partial clones."""
    missing = set(oids)
    if len(missing) > 1:
        fetch_missing(repo, missing)
    if len(missing) <= _FEW:
        yield from ((oid, _object(repo, oid).content) for oid in missing)
        return
    import pygit2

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
