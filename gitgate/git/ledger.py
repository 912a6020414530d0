"""The ledger's storage: files in a commit under `refs/gitgate/`, added by compare-and-swap."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Mapping

from gitgate.errors import UnknownStateError
from gitgate.git.objects import read_batch, read_file, write_blob
from gitgate.git.repo import Repo, reason

CLAIMS = "refs/gitgate/ledger"
# Trees that claims rest on, kept from `git gc`. They hold untracked work, so they stay apart.
TREES = "refs/gitgate/trees"
_ATTEMPTS = 60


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
    entries = {path: f"100644 blob {write_blob(repo, data)}" for path, data in files.items()}
    _add(repo, CLAIMS, entries)


def keep_trees(repo: Repo, *trees: str) -> None:
    _add(repo, TREES, {f"{tree[:2]}/{tree}": f"040000 tree {tree}" for tree in trees})


def _add(repo: Repo, ref: str, entries: Mapping[str, str]) -> None:
    """Commits have no parent: the files are the whole record, and two ledgers merge by union."""
    for attempt in range(_ATTEMPTS):
        old = repo.ask("rev-parse", "-q", "--verify", ref) or ""
        new = repo.commit_tree(_with(repo, old, entries), message="gitgate ledger")
        if new == old:
            return
        no_hooks = ("-c", f"core.hooksPath={os.devnull}")
        done = repo.attempt(*no_hooks, "update-ref", ref, new, old)
        if not done.returncode:
            return
        time.sleep(random.uniform(0, 0.005 * (attempt + 1)))
    message = f"cannot write the ledger: {reason(done.stderr)}"
    raise UnknownStateError(
        message, f"if no gitgate is running, delete {repo.common_dir}/{ref}.lock"
    )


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
