"""The recorded states of a branch's work, from which its base is found after any rewriting."""

import hashlib
import os
import time
from contextlib import suppress
from typing import NamedTuple

from gitgate.candidate import commit_records
from gitgate.claims.record import storable
from gitgate.git import ledger
from gitgate.git.keeping import keep_trees
from gitgate.git.repo import Repo, is_object_id
from gitgate.ledger.store import Ledger


class Record(NamedTuple):
    head: str
    base: str
    merge_base: str
    tree: str
    time: float
    target: str  # its name


def records_of(repo: Repo, subject: str) -> list[Record]:
    """The last ones in the ledger and the last ones of the commit hooks, newest first."""
    found = []
    for claim in Ledger(repo, shared=False).about("candidate", subject, newest=commit_records.KEPT):
        head, base, merge_base, tree = (str(claim.statement.get(key)) for key in Record._fields[:4])
        target = claim.scope.get("target", "")
        found.append(Record(head, base, merge_base, tree, claim.observed_at, target))
    for line in commit_records.read(_file(repo, subject)):
        with suppress(ValueError):
            head, base, tree, at, target = line.split(" ", 4)
            if all(map(is_object_id, (head, base, tree))):
                found.append(Record(head, base, base, tree, float(at), target))
    return sorted(found, key=lambda record: -record.time)


def draft_record(repo: Repo, subject: str, parent: str, base: str, tree: str, target: str) -> None:
    """Prepares the record of a commit in the making, whose base is also its merge base."""
    if not repo.resolve(ledger.OWN):  # The first record starts it, and so states the format.
        return
    keep_trees(repo, tree)
    fields = [base, tree, f"{time.time():.3f}", storable(target)]
    commit_records.draft(os.fspath(repo.git_dir), _file(repo, subject), parent, fields)


def _file(repo: Repo, subject: str) -> str:
    name = hashlib.sha256(os.fsencode(subject)).hexdigest()[:16]
    return os.fspath(repo.audit_dir / "commits" / name)
