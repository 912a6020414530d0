"""The ledger's storage: files in commits under `refs/gitgate/`, replaced by compare-and-swap."""

import fcntl
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gitgate.errors import UnknownStateError
from gitgate.git.merge import replace_files
from gitgate.git.objects import write_blob
from gitgate.git.repo import GitError, Repo, reason
from gitgate.trees import Entry

OWN = "refs/gitgate/ledger"  # what was recorded in this clone
SHARED = "refs/gitgate/shared"  # what clones have exchanged; the remote has it by the same name
# Trees that claims rest on, kept from `git gc`. They hold untracked work, so they stay apart.
TREES = "refs/gitgate/trees"
Changes = Mapping[str, Entry | None]  # by path; None removes

_ATTEMPTS = 60
_FAULTS = 3
_ABANDONED_AFTER = 3.0  # seconds; `git pack-refs`, the only other writer, needs milliseconds
_FEW = 20  # changes for which rewriting single folders beats loading the whole tree
_LARGEST = 32_000_000  # bytes in a file that is still read


def tips(repo: Repo) -> dict[str, str]:
    rows = repo.git("for-each-ref", "--format=%(refname) %(objectname)", OWN, SHARED, TREES)
    return dict(row.split() for row in rows.splitlines())


def top_names(repo: Repo, commit: str) -> set[str]:
    return set(repo.git("ls-tree", "-z", "--name-only", "--full-tree", commit).split("\0")[:-1])


def list_files(repo: Repo, commit: str, *places: str) -> dict[str, Entry]:
    """The plain files at or under these places, in order of name."""
    listed = repo.git("ls-tree", "-r", "-l", "-z", "--full-tree", commit, "--", *places)
    rows = (row.split("\t", 1) for row in listed.split("\0")[:-1])
    return {
        path: Entry(fields[0], fields[2])
        for details, path in rows
        if (fields := details.split())[0] == "100644"
        and fields[3].isdigit()
        and int(fields[3]) <= _LARGEST
    }


def blobs(repo: Repo, files: Mapping[str, bytes]) -> dict[str, Entry]:
    return {path: Entry("100644", write_blob(repo, data)) for path, data in files.items()}


def keep_trees(repo: Repo, *trees: str) -> None:
    if trees:
        change(repo, TREES, lambda: {f"{t[:2]}/{t}": Entry("040000", t) for t in trees})


def drop_trees(repo: Repo, trees: list[str]) -> None:
    for start in range(0, len(trees), _FEW):
        change(repo, TREES, dict.fromkeys(f"{t[:2]}/{t}" for t in trees[start : start + _FEW]).copy)


def change(repo: Repo, ref: str, changes: Callable[[], Changes]) -> None:
    """The commit has no parent: the files are the whole record, and what is removed is gone."""
    update(repo, ref, lambda old: commit_of(repo, edited(repo, old, changes())))


def commit_of(repo: Repo, tree: str, *parents: str) -> str:
    return repo.commit_tree(tree, *parents, message="gitgate ledger")


def update(repo: Repo, ref: str, successor: Callable[[str], str]) -> str:
    """Moves a ref from where it is, or "", to the successor of that. Returns where it ends up."""
    lock, faults = repo.common_dir / f"{ref}.lock", 0
    for attempt in range(_ATTEMPTS):
        old = repo.ask("rev-parse", "-q", "--verify", ref) or ""
        try:
            new = successor(old)
        except GitError:  # `git gc --prune=now` takes objects that no ref holds yet.
            if (faults := faults + 1) == _FAULTS:
                raise
            continue
        if new == old:
            return new
        with _writers(repo, fcntl.LOCK_SH):
            done = repo.attempt("-c", f"core.hooksPath={os.devnull}", "update-ref", ref, new, old)
        if not done.returncode:
            return new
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


def edited(repo: Repo, tree: str, changes: Changes) -> str:
    """`tree`, or nothing for "", with these changes. Only a few at a time can be folders."""
    if len(changes) > _FEW:
        return replace_files(repo, tree or repo.git("mktree"), changes)
    return _rewritten(repo, tree, changes) or repo.git("mktree")


def _rewritten(repo: Repo, tree: str, changes: Changes) -> str:
    """Only the folders on the changes' paths are rewritten. "" if nothing is left."""
    listed = repo.git("ls-tree", "-z", "--full-tree", tree) if tree else ""
    rows = {row.split("\t", 1)[1]: row.split("\t", 1)[0] for row in listed.split("\0")[:-1]}
    deeper: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = entry
        else:
            kind = "blob" if entry and entry.is_file else "tree"
            rows[name] = f"{entry.mode} {kind} {entry.oid}" if entry else ""
    for name, inner in deeper.items():
        below = _rewritten(repo, rows.get(name, "").partition(" tree ")[2], inner)
        rows[name] = below and f"040000 tree {below}"
    text = "".join(f"{row}\t{name}\0" for name, row in rows.items() if row)
    return text and repo.git("mktree", "-z", stdin=os.fsencode(text))
