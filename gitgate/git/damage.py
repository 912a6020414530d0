"""Finding a damaged ref under `refs/gitgate/`, which git itself passes over or blames on others.

Such a ref is never taken for an empty ledger: it may have held a revocation or an assumption.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from gitgate.errors import UnknownStateError
from gitgate.git.repo import GitError, Repo

_FOLDER = "refs/gitgate/"
_ENV = {"LC_ALL": "C", "GIT_REF_PARANOIA": "1"}


class DamagedRefError(UnknownStateError):
    def __init__(self, damage: dict[str, str]) -> None:
        message = "; ".join(f"{ref} is damaged: {how}" for ref, how in damage.items())
        super().__init__(message, "run gitgate doctor --repair")


def damaged_refs(repo: Repo, *, reads_all: bool = True) -> dict[str, str]:
    """What is wrong with each. Without `reads_all`, only a ref's own commit is looked at."""
    listing = ("for-each-ref", "--format=%(refname) %(objectname)", _FOLDER)
    done = repo.attempt(*listing, env=_ENV)
    broken = re.findall(rf"(?m)^\w+: .* ({_FOLDER}\S+)$", os.fsdecode(done.stderr))
    if done.returncode and not broken:
        raise GitError(listing[0], done.stderr)
    damage = dict.fromkeys(broken, "git cannot read it")
    for ref, oid in map(str.split, os.fsdecode(done.stdout).splitlines()):
        if repo.find_commit(oid) != oid:
            damage[ref] = f"it points at {oid[:7]}, which is missing or is no commit"
        elif reads_all and not _is_readable(repo.plain, oid):
            damage[ref] = "some of its objects are missing or corrupt"
    return damage


def _is_readable(repo: Repo, commit: str) -> bool:
    listed = repo.attempt("rev-list", "--objects", "--no-object-names", commit, "--", env=_ENV)
    if listed.returncode:
        return False
    read = repo.attempt("cat-file", "--batch", "--buffer", stdin=listed.stdout, env=_ENV)
    return not read.returncode and not re.search(rb"(?m)^(error|fatal): ", read.stderr)


def require_sound(repo: Repo, *, reads_all: bool = True) -> None:
    if damage := damaged_refs(repo, reads_all=reads_all):
        raise DamagedRefError(damage)


@contextmanager
def naming_damage(repo: Repo) -> Iterator[None]:
    """Where a step fails and a ref is damaged, that is told as the cause."""
    try:
        yield
    except UnknownStateError as error:
        if not isinstance(error, DamagedRefError):
            require_sound(repo)
        raise
