"""Runs that were made where `.git` is read-only, as in an agent's sandbox.

They wait in the private folder. Every process reads them as part of the ledger, and the first one
that can write the ledger moves them there.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

import msgspec

from gitgate.git import ledger
from gitgate.git.keeping import pack_trees, unpack
from gitgate.git.private import SPOOL, existing_dirs
from gitgate.git.repo import Repo


class _Waiting(msgspec.Struct):
    files: dict[str, bytes]  # of the ledger, by path
    objects: bytes  # a git pack of the run's tree, as the next process may have another folder


def put(repo: Repo, name: str, files: dict[str, bytes], trees: Collection[str]) -> None:
    (folder := repo.private_objects.with_name(SPOOL)).mkdir(exist_ok=True)
    waiting = _Waiting(files, pack_trees(repo, trees, [repo.head_or_empty()]))
    (new := folder / f"{name}.new").write_bytes(msgspec.msgpack.encode(waiting))
    new.replace(folder / f"{name}.run")


def take(repo: Repo) -> None:
    folders = {repo.private_objects.parent, *existing_dirs(repo.common_dir)}
    for file in sorted(file for folder in folders for file in folder.glob(f"{SPOOL}/*.run")):
        # Another process may have taken it, and one that a power cut spoilt is only owed again.
        with suppress(FileNotFoundError, msgspec.DecodeError), ledger.even_if_read_only():
            if file not in repo.spooled:
                waiting = msgspec.msgpack.decode(file.read_bytes(), type=_Waiting)
                unpack(repo, waiting.objects)
                ledger.change(repo, ledger.OWN, partial(ledger.blobs, repo, waiting.files))
                repo.spooled.add(file)
        if not repo.is_read_only:
            file.unlink(missing_ok=True)
