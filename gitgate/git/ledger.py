"""The ledger's storage: files in commits under `refs/gitgate/`, replaced by compare-and-swap."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from gitgate.errors import UnknownStateError
from gitgate.git import refs
from gitgate.git.damage import naming_damage, require_sound
from gitgate.git.merge import replace_files
from gitgate.git.migration import migrate
from gitgate.git.objects import entries, list_tree, write_blobs
from gitgate.git.repo import Repo
from gitgate.trees import Entry

OWN = "refs/gitgate/ledger"  # what was recorded in this clone
SHARED = "refs/gitgate/shared"  # what clones have exchanged; the remote has it by the same name
MESSAGE = "gitgate ledger"  # of each of their commits
Changes = Mapping[str, Entry | None]  # by path; None removes

_ATTEMPTS = 60
_FAULTS = 3
_FEW = 20  # changes for which rewriting single folders beats loading the whole tree
_LARGEST = 32_000_000  # bytes in a file that is still read
_may_go_unsaved = ContextVar("may_go_unsaved", default=False)


def tips(repo: Repo) -> dict[str, str]:
    """Of the refs that exist. Every use of the ledger starts here."""
    found = {ref: tip for ref in (OWN, SHARED) if (tip := _tip(repo, ref))}
    if repo.checked_refs != [set(found)]:
        require_sound(repo, reads_all=False)
        migrate(repo)
        repo.checked_refs[:] = [set(found)]
    return found


def _tip(repo: Repo, ref: str) -> str | None:
    return repo.unsaved_refs.get(ref) or repo.resolve(ref)


@contextmanager
def even_if_read_only() -> Iterator[None]:
    """Within this, a change that cannot be saved still holds for as long as its `Repo` does."""
    token = _may_go_unsaved.set(True)
    try:
        yield
    finally:
        _may_go_unsaved.reset(token)


def top_level(repo: Repo, commit: str) -> set[str]:
    with naming_damage(repo):
        return set(entries(repo, commit))


def list_files(repo: Repo, commit: str, *folders: str) -> dict[str, Entry]:
    """The plain files under these folders, or all."""
    with naming_damage(repo):
        if folders and all("/" in f for f in folders):  # the innermost ones, which are small
            listed = {f: entries(repo, commit, f) for f in folders}
            files = {f"{f}/{name}": entry for f in folders for name, entry in listed[f].items()}
        else:
            files = list_tree(repo, commit, *folders)
    return {path: entry for path, entry in files.items() if entry.mode == "100644"}


def read_all(repo: Repo, oids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Leaves out a file that is too large. One that is lost is an error."""
    with naming_damage(repo):
        for oid in oids:
            if found := repo.read(oid, _LARGEST):
                yield oid, found.content
            elif not repo.resolve(oid):
                raise UnknownStateError(f"the ledger's object {oid} is missing", "run git fsck")


def blobs(repo: Repo, files: Mapping[str, bytes]) -> dict[str, Entry]:
    contents = list(dict.fromkeys(files.values()))
    oids = dict(zip(contents, write_blobs(repo.plain, contents), strict=True))
    return {path: Entry("100644", oids[data]) for path, data in files.items()}


def change(repo: Repo, ref: str, changes: Callable[[], Changes]) -> None:
    """The commit has no parent: the files are the whole record, and what is removed is gone."""
    update(repo, ref, lambda old: commit_of(repo, edited(repo, old, changes())))


def commit_of(repo: Repo, tree: str, *parents: str) -> str:
    return repo.plain.commit_tree(tree, *parents, message=MESSAGE)


def update(repo: Repo, ref: str, successor: Callable[[str], str]) -> str:
    """Moves a ref from where it is, or "", to the successor of that. Returns where it ends up."""
    if repo.is_read_only and _may_go_unsaved.get():
        repo.unsaved_refs[ref] = successor(_tip(repo, ref) or "")
        return repo.unsaved_refs[ref]
    repo.require_writable("write the ledger")
    faults = 0
    for attempt in range(_ATTEMPTS):
        old = repo.ask("rev-parse", "-q", "--verify", ref) or ""
        try:
            with naming_damage(repo):
                new = successor(old)
        except UnknownStateError:  # `git gc --prune=now` takes objects that no ref holds yet.
            if (faults := faults + 1) == _FAULTS:
                raise
            continue
        if new == old or not (obstacle := refs.swap(repo, ref, old, new)):
            return new
        time.sleep(random.uniform(0, 0.005 * (attempt + 1)))
    require_sound(repo)
    lock = refs.lock_file(repo, ref)
    hint = f"if no gitgate is running, delete {lock}" if lock.exists() else "check the disk"
    raise UnknownStateError(f"cannot write the ledger: {obstacle}", hint)


def edited(repo: Repo, tree: str, changes: Changes) -> str:
    """`tree`, or nothing for "", with these changes."""
    repo = repo.plain
    if len(changes) > _FEW:
        return replace_files(repo, tree or repo.git("mktree"), changes)
    return _rewritten(repo, tree, changes) or repo.git("mktree")


def _rewritten(repo: Repo, tree: str, changes: Changes) -> str:
    """Only the folders on the changes' paths are rewritten. "" if nothing is left."""
    rows: dict[str, Entry | None] = {**entries(repo, tree)} if tree else {}
    deeper: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = entry
        else:
            rows[name] = entry
    for name, inner in deeper.items():
        old = rows.get(name)
        below = _rewritten(repo, old.oid if old and old.is_folder else "", inner)
        rows[name] = Entry("040000", below) if below else None
    text = "".join(
        f"{entry.mode} {'tree' if entry.is_folder else 'blob'} {entry.oid}\t{name}\0"
        for name, entry in rows.items()
        if entry and not entry.is_submodule
    )
    return text and repo.git("mktree", "-z", stdin=os.fsencode(text))
