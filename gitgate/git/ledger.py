"""The ledger's storage: files in a commit under `refs/gitgate/`, added by compare-and-swap."""

import fcntl
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gitgate.errors import UnknownStateError
from gitgate.git.objects import read_batch, read_file, write_blob
from gitgate.git.repo import GitError, Repo, reason

CLAIMS = "refs/gitgate/ledger"
# Trees that claims rest on, kept from `git gc`. They hold untracked work, so they stay apart.
TREES = "refs/gitgate/trees"
_ATTEMPTS = 60
_FAULTS = 3
_ABANDONED_AFTER = 3.0  # seconds; `git pack-refs`, the only other writer, needs milliseconds


def read_folder(repo: Repo, folder: str, limit: int) -> dict[str, bytes]:
    """The last `limit` files, in order of name, of one folder of the ledger."""
    if not repo.ask("rev-parse", "-q", "--verify", CLAIMS):
        return {}
    rows = repo.git("ls-tree", "-z", "--full-tree", CLAIMS, f"{folder}/").split("\0")[
        -limit - 1 : -1
    ]
    names = {row.split()[2]: row.rpartition("/")[2] for row in rows if row.split()[1] == "blob"}
    return {names[oid]: content for oid, content in read_batch(repo, list(names))}


def read_one(repo: Repo, path: str) -> bytes | None:
    return read_file(repo, CLAIMS, path)


def add_files(repo: Repo, files: Mapping[str, bytes]) -> None:
    _add(repo, CLAIMS, lambda: {p: f"100644 blob {write_blob(repo, d)}" for p, d in files.items()})


def keep_trees(repo: Repo, *trees: str) -> None:
    if trees:
        _add(repo, TREES, lambda: {f"{tree[:2]}/{tree}": f"040000 tree {tree}" for tree in trees})


def _add(repo: Repo, ref: str, entries: Callable[[], Mapping[str, str]]) -> None:
    """Commits have no parent: the files are the whole record, and two ledgers merge by union."""
    lock, faults = repo.common_dir / f"{ref}.lock", 0
    for attempt in range(_ATTEMPTS):
        old = repo.ask("rev-parse", "-q", "--verify", ref) or ""
        try:
            new = repo.commit_tree(_with(repo, old, entries()), message="gitgate ledger")
        except GitError:  # `git gc --prune=now` takes objects that no ref holds yet.
            if (faults := faults + 1) == _FAULTS:
                raise
            continue
        if new == old:
            return
        with _writers(repo, fcntl.LOCK_SH):
            done = repo.attempt("-c", f"core.hooksPath={os.devnull}", "update-ref", ref, new, old)
        if not done.returncode:
            return
        _break_abandoned(repo, lock)
        time.sleep(random.uniform(0, 0.005 * (attempt + 1)))
    hint = f"if no gitgate is running, delete {lock}" if lock.exists() else "check the disk"
    raise UnknownStateError(f"cannot write the ledger: {reason(done.stderr)}", hint)


@contextmanager
def _writers(repo: Repo, mode: int) -> Iterator[bool]:
    """A lock that dies with its process, which git's lock files do not. Says if it was had."""
    folder, is_held = os.open(repo.common_dir, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(folder, mode)
            is_held = True
        yield is_held
    finally:
        os.close(folder)


def _break_abandoned(repo: Repo, lock: Path) -> None:
    """Removes the lock file of a writer that was killed."""
    with _writers(repo, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_alone, suppress(OSError):
        if is_alone and abs(time.time() - lock.stat().st_mtime) > _ABANDONED_AFTER:
            lock.unlink()


def _with(repo: Repo, tree: str, entries: Mapping[str, str]) -> str:
    """`tree` plus entries; only the folders on their paths are rewritten."""
    listed = repo.git("ls-tree", "-z", "--full-tree", tree) if tree else ""
    rows = {row.split("\t", 1)[1]: row.split("\t", 1)[0] for row in listed.split("\0")[:-1]}
    deeper: dict[str, dict[str, str]] = defaultdict(dict)
    for path, entry in entries.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = entry
        else:
            rows[name] = entry
    for name, inner in deeper.items():
        rows[name] = f"040000 tree {_with(repo, rows.get(name, '').rpartition(' ')[2], inner)}"
    text = "".join(f"{entry}\t{name}\0" for name, entry in rows.items())
    return repo.git("mktree", "-z", stdin=os.fsencode(text))
