"""Reading trees and blobs."""

import os
import re
from collections.abc import Collection, Iterator

from gitgate.errors import UnknownStateError
from gitgate.git.partial import fetch_missing
from gitgate.git.raw import RAW, raw_changes
from gitgate.git.reader import Found
from gitgate.git.repo import Repo
from gitgate.trees import Entry

_ROW = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")


def list_tree(repo: Repo, tree: str, *folders: str) -> dict[str, Entry]:
    """Every file, symbolic link and submodule of a tree, or of these folders in it, by path."""
    rows = repo.git("ls-tree", "-r", "-z", "--full-tree", tree, "--", *folders)
    return {path: Entry(mode, oid) for mode, oid, path in _ROW.findall(rows)}


def changed_entries(repo: Repo, old: str, new: str) -> dict[str, Entry | None]:
    """What `new` has wherever it differs from `old`; None where that is nothing."""
    return {path: now for path, (_, now) in raw_changes(repo.git("diff-tree", *RAW, old, new))}


def changed_paths(repo: Repo, old: str, new: str) -> list[str]:
    return list(changed_entries(repo, old, new))


def entries(repo: Repo, tree: str, folder: str = "") -> dict[str, Entry]:
    """What one folder holds, by name; nothing, if there is no such folder."""
    entry = _entry(repo, tree, folder)
    rows = _rows(repo, entry.oid) if entry and entry.is_folder else []
    return {os.fsdecode(own): _decoded(mode, oid) for mode, own, oid in rows}


def _entry(repo: Repo, tree: str, path: str) -> Entry | None:
    entry = Entry("040000", f"{tree}^{{tree}}")
    for part in filter(None, os.fsencode(path).split(b"/")):
        rows = _rows(repo, entry.oid) if entry.is_folder else []
        if not (found := [_decoded(mode, oid) for mode, own, oid in rows if own == part]):
            return None
        entry = found[-1]
    return entry


def _rows(repo: Repo, tree: str) -> list[tuple[bytes, bytes, bytes]]:
    found = _object(repo, tree)
    return re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(found.oid) // 2), found.content)


def _decoded(mode: bytes, oid: bytes) -> Entry:
    return Entry(mode.decode().zfill(6), oid.hex())


def read_file(repo: Repo, tree: str, path: str) -> bytes | None:
    """One file of a tree, or None where the tree has no such file."""
    entry = None if path.endswith("/") else _entry(repo, tree, path)
    is_blob = entry and not entry.is_folder and not entry.is_submodule
    return _object(repo, entry.oid).content if entry and is_blob else None


def _object(repo: Repo, name: str) -> Found:
    if not (found := repo.read(name)):
        raise _missing(name)
    return found


def read_blob(repo: Repo, oid: str) -> bytes:
    return _object(repo, oid).content


def read_blobs(repo: Repo, oids: Collection[str], limit: int) -> Iterator[bytes | None]:
    """In order, and one at a time. None for a blob of more than `limit` bytes."""
    if len(oids) > 1:
        fetch_missing(repo, oids)
    for oid in oids:
        found = repo.read(oid, limit)
        if not found and not repo.resolve(oid):
            raise _missing(oid)
        yield found.content if found else None


def _missing(name: str) -> UnknownStateError:
    return UnknownStateError(f"object {name} is missing", "run git fetch, then git fsck")


def write_blobs(repo: Repo, contents: list[bytes]) -> list[str]:
    if len(contents) < 2:
        return [write_blob(repo, content) for content in contents]
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            with open(path, "wb") as file:
                file.write(content)
        flags = ("-w", "--no-filters", "--stdin-paths")
        return repo.git("hash-object", *flags, stdin=os.fsencode("\n".join(paths))).split()


def write_blob(repo: Repo, content: bytes) -> str:
    return repo.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)


def read_small_blobs(repo: Repo, oids: Collection[str], limit: int) -> Iterator[bytes | None]:
    """For searching files that did not change. None also for one that a mirror has left out."""
    fetch_missing(repo, oids)
    found = (repo.read(oid, limit) for oid in oids)
    return (one.content if one else None for one in found)
