"""Keeps a pending status on just those open pull requests that owe something.

Each call compares what is owed with the marks as they are, so it makes up for any that was missed.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.deepening import obtain
from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.errors import GateError
from gitgate.evidence.bundles import read_bundle
from gitgate.git import remote as remotes
from gitgate.git.repo import Repo
from gitgate.integrations.ci.github import GitHub, Pull
from gitgate.integrations.ci.reuse import downloads
from gitgate.ledger.trust import disavow, is_vouched, vouch

_STALE = "Stale: something is owed on the target as it is now. Run the gitgate workflow again."
_CLEAR = "Nothing is owed on the target as it is now."
_UNUSED = 86_400  # seconds after which a download is dropped


def mark(repo: Repo, artifact: str) -> Iterator[str]:
    """Yields a line for each pull request. A status is written only where it has to change."""
    service, trees = GitHub(waits=True), Snapshots(replace(repo))
    pulls, stale = list(service.open_pulls()), set[str]()
    with remotes.asking_once():
        for pull in pulls:
            owed = _owed_by(trees, service, pull, artifact)
            if owed and not pull.is_marked and pull.head not in stale:
                service.set_status(pull.head, "pending", _STALE)
            stale.update([pull.head] if owed else ())
            yield f"#{pull.number}: {f'stale: {owed}' if owed else 'nothing is owed'}"
    # Last, since a status is a commit's, and two pull requests can have one head.
    for head in {pull.head for pull in pulls if pull.is_marked} - stale:
        service.set_status(head, "success", _CLEAR)
    for file in downloads(repo).glob("*"):
        if file.stat().st_mtime < time.time() - _UNUSED:
            file.unlink()


def _owed_by(trees: Snapshots, service: GitHub, pull: Pull, artifact: str) -> str:
    """In words. The pull request's own runs count while it is judged, and for no other."""
    repo, own = trees.repo, set[str]()
    try:
        with suppress(GateError):  # Without them, it owes more.
            if bundle := service.bundle_of(pull, artifact, downloads(repo)):
                own = {run for run in read_bundle(repo, bundle) if not is_vouched(repo, run)}
        vouch(repo, own)
        obtain(repo, pull.head, f"refs/pull/{pull.number}/head")
        target = f"{remotes.default_remote(repo)}/{pull.base}"
        situation = resolve(repo, Request(head=pull.head, target=target, branch=pull.branch))
        report = report_on(situation, trees, looks_outside=False)
    except Exception as error:  # One pull request's content must not keep the others unmarked.
        return f"it cannot be judged: {error}"
    finally:
        disavow(repo, own)
    return ", ".join([*dict.fromkeys(f.kind for f in report.open_findings), *report.all_owed])
