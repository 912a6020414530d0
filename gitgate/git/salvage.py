"""Reading what is left of a damaged ledger, and replacing its ref."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gitgate.errors import UnknownStateError
from gitgate.git import ledger, private, refs
from gitgate.git.objects import entries
from gitgate.git.repo import Repo
from gitgate.trees import Entry

_LARGEST_COMMIT = 400  # bytes; one of the ledger has a fixed author and at most one parent


def ledger_commits(repo: Repo) -> list[str]:
    """Every version of either ledger that `git gc` has yet to take."""
    listing = repo.plain.attempt("cat-file", "--batch-all-objects", "--batch-check", "--unordered")
    rows = re.findall(r"(?m)^(\w+) commit (\d+)$", listing.stdout.decode())
    small = (oid for oid, size in rows if int(size) <= _LARGEST_COMMIT)
    ending = f"\n\n{ledger.MESSAGE}\n".encode()
    return [oid for oid in small if (_content(repo, oid) or b"").endswith(ending)]


def readable_files(repo: Repo, commits: Iterable[str]) -> dict[str, Entry]:
    """Those of any of the commits. A corrupt object is deleted, so that a fetch can replace it."""
    seen: set[tuple[str, Entry]] = set()

    def walk(tree: str, above: str) -> Iterator[tuple[str, Entry]]:
        for name, entry in readable_entries(repo, tree).items():
            if (path := above + name, entry) not in seen:
                seen.add((path, entry))
                if entry.is_folder:
                    yield from walk(entry.oid, f"{path}/")
                elif _content(repo, entry.oid) is not None:
                    yield path, entry

    return dict(file for commit in commits for file in walk(commit, ""))


def readable_entries(repo: Repo, tree: str) -> dict[str, Entry]:
    """`tree` may be a commit."""
    if (content := _content(repo, tree)) is None:
        return {}
    if root := re.match(rb"tree (\w+)\n", content):
        return readable_entries(repo, root[1].decode())
    with suppress(UnknownStateError):
        return entries(repo, tree)
    return {}


def _content(repo: Repo, oid: str) -> bytes | None:
    with suppress(UnknownStateError):
        if found := repo.plain.read(oid):
            return found.content
    private.discard_if_corrupt(private.loose_file(repo.plain.object_dirs[0], oid))
    return None


def force(repo: Repo, ref: str, commit: str, *, deletes: bool = False) -> None:
    """Sets a ref to a commit, or deletes it, whatever it holds now."""
    named = ("rev-parse", "-q", "--verify", ref)
    if not repo.ask(*named) and (file := repo.common_dir / ref).is_file():
        file.write_text(f"{commit}\n")  # Git neither moves nor deletes a ref that it cannot read.
    for _ in range(2):  # The first try clears away an abandoned lock.
        if not (why := refs.swap(repo, ref, repo.ask(*named) or "", None if deletes else commit)):
            return
    raise UnknownStateError(f"cannot repair {ref}: {why}", "run gitgate doctor --repair again")
