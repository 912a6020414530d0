"""Has a merge follow the attributes that are committed, whatever is checked out.

`git merge-tree` reads `.gitattributes` from the work tree alone. A bare repository has none, a
sparse checkout has some, and any checkout may hold another branch's.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gitgate.git.objects import changed_paths, entries, read_blob
from gitgate.git.partial import fetch_missing
from gitgate.git.repo import Repo
from gitgate.trees import Entry, folders_above

_NAME = ".gitattributes"


@contextmanager
def with_attributes_of(repo: Repo, ours: str, theirs: str) -> Iterator[Repo]:
    """The repository, with a work tree whose attributes for this merge are those of `ours`."""
    paths = changed_paths(repo, ours, theirs)
    folders = {folder for path in paths for folder in folders_above(path)}
    committed = _committed(repo, ours, folders)
    # In place where possible: a merge driver may be a script that is named from the root.
    if all(_checked_out(repo, f) == committed.get(f, b"").splitlines() for f in folders):
        yield repo
        return
    with tempfile.TemporaryDirectory(prefix="gitgate-") as root:
        for folder, content in committed.items():
            with suppress(OSError):  # Nor could git check out such a name here.
                Path(root, folder).mkdir(parents=True, exist_ok=True)
                Path(root, folder, _NAME).write_bytes(content)
        yield replace(repo, root=Path(root))


def _committed(repo: Repo, commit: str, folders: set[str]) -> dict[str, bytes]:
    """The content of the attributes file in each of these folders that has one."""
    listed: dict[str, dict[str, Entry]] = {"": entries(repo, commit)}
    for folder in sorted(folders - {""}):  # Each comes after the one that holds it.
        above, _, name = folder.rpartition("/")
        entry = listed.get(above, {}).get(name)
        # A tree that was made by hand can name a folder `..`, which would lead out of the root.
        if entry and entry.is_folder and name != ".." and not folder.startswith("/"):
            listed[folder] = entries(repo, entry.oid)
    oids = {f: e.oid for f, held in listed.items() if (e := held.get(_NAME)) and e.is_file}
    if len(oids) > 1:
        fetch_missing(repo, oids.values())
    return {folder: read_blob(repo, oid) for folder, oid in oids.items()}


def _checked_out(repo: Repo, folder: str) -> list[bytes]:
    """As lines, since the checkout may have other line ends than the commit."""
    with suppress(OSError):
        if repo.root and not (file := repo.root / folder / _NAME).is_symlink():
            return file.read_bytes().splitlines()
    return []
