"""The pre-push hook: a ruling on each branch that is pushed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gitgate.candidate.resolve import (
    Request,
    record_candidate,
    resolve,
)
from gitgate.candidate.target import Target, find_target
from gitgate.commands.audit import note_judgement, noting_unknown
from gitgate.commands.check import report_on
from gitgate.commands.report import REPLAN
from gitgate.errors import GateError, UsageError
from gitgate.git import history
from gitgate.git.ledger import OWN
from gitgate.git.push import LANDING_VARIABLE
from gitgate.git.remote import contact, default_remote, fetch_commit
from gitgate.git.repo import HEADS, Repo
from gitgate.integrations.githooks import Ruling
from gitgate.ledger.privacy import Untracked
from gitgate.ledger.store import Ledger


def pre_push(repo: Repo, remote: str, url: str, updates: str) -> Iterator[Ruling]:
    """Judges every pushed branch. Tags and deletions carry no patch."""
    for update in filter(None, updates.split("\n")):
        fields = update.rsplit(" ", 3)  # From the right: a local ref may hold spaces.
        if len(fields) != 4 or "\0" in update:
            raise UsageError(
                f"git sent the hook a line that it cannot read: {update!r}", "run gitgate init"
            )
        source, sha, destination, current = fields
        if source == OWN and _rests_on_untracked_files(repo):
            message = "the ledger names what is in untracked files, and holds hashes of them"
            hint = "push --all and --tags in place of --mirror; gitgate sync shares the rest"
            yield Ruling(f"push of {OWN}", UsageError(message, hint), UsageError.exit_code)
        if destination.startswith(HEADS) and sha.strip("0"):
            if sha == os.environ.get(LANDING_VARIABLE):
                continue
            if not current.strip("0") and _is_first_push(repo, remote):
                continue
            head = source if repo.find_commit(source) == sha else sha
            yield judge_push(repo, remote, url, head, destination.removeprefix(HEADS), current)


def _rests_on_untracked_files(repo: Repo) -> bool:
    untracked = Untracked(repo)
    return any(
        map(untracked.is_under, Ledger(repo, shared=False).of_kind("run", "approval", "note"))
    )


def pre_push_under_pre_commit(repo: Repo) -> Iterator[Ruling]:
    """pre-commit keeps git's arguments and input, and tells of one ref in its variables."""
    source, sha, destination, remote, url = (
        os.environ.get(f"PRE_COMMIT_{name}", "")
        for name in ("LOCAL_BRANCH", "TO_REF", "REMOTE_BRANCH", "REMOTE_NAME", "REMOTE_URL")
    )
    sha = repo.commit(sha or source or "HEAD")  # It gives none for a push of a root commit.
    if destination:
        # Its FROM_REF is not always the remote's tip, so the remote is asked for that.
        yield from pre_push(repo, remote, url, f"{source} {sha} {destination} 0")
    else:  # `pre-commit run`, with no push under way
        report = report_on(resolve(repo, Request(head=sha, action="push")))
        yield Ruling("push", report, report.exit_code)


def _is_first_push(repo: Repo, remote: str) -> bool:
    """An empty remote has no target yet, and so no drift."""
    with suppress(GateError):
        if remote == default_remote(repo) and not repo.git(
            "for-each-ref", f"refs/remotes/{remote}"
        ):
            return not contact(repo, remote, "ls-remote", "--heads", "--", remote)
    return False


def judge_push(
    repo: Repo, remote: str, url: str, head: str | None, branch: str, current: str = ""
) -> Ruling:
    """A `head` of None is the workspace. With no `branch`, it is a merge into the target."""
    about, is_wip = f"push to {branch}" if branch else "merge", branch.startswith("wip/")
    is_target = not is_wip  # Until the target is known, any other branch may be it.
    with suppress(GateError):
        known = find_target(repo, None, head or "HEAD", online=False)
        is_target = _is_target(repo, known, remote, url, branch)
    try:
        with noting_unknown(repo, "push", is_gate=True):
            target = find_target(repo, None, head or "HEAD", online=True)
        is_target = _is_target(repo, target, remote, url, branch)
        if is_target and current.strip("0") and current != target.sha:
            fetch_commit(repo, url, current)  # Git pushes only onto the commit that it told us.
            target = replace(target, sha=current)
        action = "merge" if is_target else "push"
        situation = resolve(repo, Request(head=head, target=target, action=action))
        record_candidate(situation)
        with noting_unknown(repo, action, is_gate=True):
            note_judgement(report := report_on(situation), is_gate=True)
    except GateError as error:
        blocks = is_target or (isinstance(error, UsageError) and not is_wip)
        return Ruling(about, error, error.exit_code if blocks else 0)
    if is_target and report.allowed and report.catch_up:
        dropped = history.count(repo, situation.candidate.work.head, target.sha)
        message = f"{target.ref} has {dropped} commit(s) that this push lacks, and would discard"
        return Ruling(about, UsageError(message, " && ".join(report.catch_up)), REPLAN)
    return Ruling(about, report, 0 if is_wip and not is_target else report.exit_code)


def _is_target(repo: Repo, target: Target, remote: str, url: str, branch: str) -> bool:
    if branch != target.branch:
        return not branch
    if target.remote in (None, remote):
        return True
    urls = (
        repo.git("remote", "get-url", *flag, "--", target.remote or "")
        for flag in ((), ("--push",))
    )
    return _place(repo, url) in (_place(repo, own) for own in urls)


def _place(repo: Repo, url: str) -> str:
    """A URL less what differs between two spellings of one repository."""
    path = repo.folder / url.removeprefix("file://")
    where = (
        os.path.realpath(path)
        if path.exists()
        else url.rpartition("://")[2].rpartition("@")[2].replace(":", "/")
    )
    return where.rstrip("/").removesuffix(".git").rstrip("/")
