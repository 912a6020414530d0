"""Establishes what is being judged: the candidate, the target, their merge and the policy."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from gitgate.candidate import deepening
from gitgate.candidate.base import NOTED, Base, find_base
from gitgate.candidate.base_candidates import Work
from gitgate.candidate.revert_leads import find_leads
from gitgate.candidate.target import (
    Target,
    fetching_sparingly,
    find_target,
    load_policy,
    may_deepen,
)
from gitgate.claims.policy import Policy
from gitgate.errors import UnknownStateError
from gitgate.git import shallow, workspace
from gitgate.git.future import Future
from gitgate.git.merge import Merge, merge
from gitgate.git.repo import Repo
from gitgate.languages.roles import pins_packages
from gitgate.ledger.store import Ledger
from gitgate.ledger.trust import CLONE, place_here

if TYPE_CHECKING:
    from gitgate.cache.snapshot import Snapshots
    from gitgate.drift.findings import Finding

_MAY_PIN = ("lock", "requirements", "constraints", ".sum", "shrinkwrap")


@dataclass(frozen=True)
class Request:
    base: str | None = None
    head: str | None = None  # None for the workspace
    target: str | Target | None = None
    action: str = "merge"
    place: str | None = None  # None to tell a clone from CI by the environment
    branch: str = ""  # the head's, where no ref of this clone says so
    hashing: Future[str] | None = None  # the workspace's tree, if the caller has begun on it


@dataclass(frozen=True)
class Candidate:
    base: Base
    work: Work
    commit: str  # the head, with any uncommitted work on top
    subject: str  # what it is recorded under: its branch, or its worktree if detached
    ref: str  # whose reflog tells its story; "" for a bare commit id
    is_workspace: bool


@dataclass(frozen=True)
class Situation:
    repo: Repo
    action: str
    candidate: Candidate
    target: Target
    merge: Merge
    policy: Policy
    notes: tuple[str, ...]
    place: str = CLONE
    has_work: bool = True  # The patch changes something.
    adds_nothing: bool = False  # Merging it leaves the target's tree as it is.
    undone: tuple[Finding, ...] = ()  # the patch's silent reverts
    is_series: bool = False  # It holds several patches, which may not have been tested together.
    proposals: tuple[Work, ...] = ()  # those of them that were squashed, as they were proposed
    merged_as: str = ""  # the commit that a service has made of it, as in a merge queue

    @cached_property
    def trees(self) -> Snapshots:
        from gitgate.cache.snapshot import Snapshots

        return Snapshots(self.repo)


def resolve(repo: Repo, request: Request) -> Situation:
    if request.action == "commit" or not may_deepen(repo):
        return _as_fetched(repo, request)
    head, target = repo.commit(request.head or "HEAD"), request.target
    if not isinstance(target, Target):
        with fetching_sparingly(repo):
            target = find_target(repo, target, head, online=True)
    for deeper in chain([repo], deepening.ever_deeper(repo, target, [head])):
        may_yet_resolve = request.base and not deeper.find_commit(request.base)
        if deepening.joins(deeper, head, target) and not (
            may_yet_resolve and shallow.is_cut(deeper, head, target.sha)
        ):
            with suppress(shallow.TooShallowError):
                situation = _as_fetched(deeper, replace(request, target=target))
                if deepening.holds_base(deeper, situation.candidate.base.sha, target):
                    return situation
    raise shallow.TooShallowError("could not be deepened as far as the base")


def _as_fetched(repo: Repo, request: Request) -> Situation:
    is_workspace = request.head is None and repo.root is not None
    head = commit = repo.commit(request.head or "HEAD")
    flagged = repo.commit(request.base) if request.base else None
    committed, target = repo.tree(head), request.target
    names = Future(lambda: _names(repo, request.head or "HEAD", head))
    hashing = (request.hashing or workspace.begin_hashing(repo)) if is_workspace else None
    try:
        if not isinstance(target, Target):
            target = find_target(
                repo, target, hashing or committed, online=request.action != "commit"
            )
    finally:
        tree = hashing() if hashing else committed  # A fault in the workspace is told first.
    merging = list(filter(None, [repo.find_commit("MERGE_HEAD")] if is_workspace else []))
    if merging or tree != committed:
        commit = repo.commit_tree(tree, head, *merging)
    work = Work(_merge_base(repo, commit, target), head, tree)
    ref, subject = names()
    subject = f"refs/heads/{request.branch}" if request.branch else subject
    base = Base(flagged, "flag") if flagged else find_base(repo, work, commit, target, subject, ref)
    merged = Merge(tree) if work.merge_base == target.sha else merge(repo, commit, target.sha)
    policy, note = load_policy(repo, target, merged.tree, tree)
    candidate = Candidate(base, work, commit, subject, ref, is_workspace)
    notes, place = (note,) if note else (), request.place or place_here()
    return Situation(
        *(repo, request.action, candidate, target, merged, policy, notes, place),
        has_work=tree != repo.tree(work.merge_base),
        adds_nothing=merged == Merge(repo.tree(target.sha)),
        undone=find_silent_reverts(repo, candidate),
    )


def find_silent_reverts(repo: Repo, candidate: Candidate) -> tuple[Finding, ...]:
    if not (leads := find_leads(repo, candidate.base, candidate.work)):
        return ()
    from gitgate.candidate.silent_reverts import undone_steps

    return tuple(undone_steps(repo, candidate.work, candidate.is_workspace, leads))


def _merge_base(repo: Repo, commit: str, target: Target) -> str:
    if found := repo.merge_base(commit, target.sha):
        return found
    if shallow.is_cut(repo, commit, target.sha):
        raise shallow.TooShallowError(f"lacks the history that joins the patch to {target.ref}")
    message = f"the patch and {target.ref} have unrelated histories"
    raise UnknownStateError(message, "name the branch that the work is for with --target")


def _names(repo: Repo, revision: str, head: str) -> tuple[str, str]:
    ref = repo.full_ref(revision)
    if not ref and repo.root and repo.find_commit("HEAD") == head:
        ref = repo.full_ref("HEAD")
    elif not ref:
        listing = ("for-each-ref", "--count=1", "--format=%(refname)", f"--points-at={head}")
        ref = repo.git(*listing, "refs/heads")
    return ref, f"detached in {repo.git_dir.name}" if ref == "HEAD" else ref


def lockfile_hash(repo: Repo, tree: str) -> str:
    listed = repo.git("ls-tree", "-r", "-z", "--full-tree", tree)
    # Only rows with a likely word are parsed, since nearly all are something else.
    hits = (hit.start() for word in _MAY_PIN for hit in re.finditer(re.escape(word), listed))
    starts = sorted({listed.rfind("\0", 0, hit) + 1 for hit in hits})
    likely = (listed[start : listed.index("\0", start)].split("\t", 1) for start in starts)
    rows = (f"{path}\0{entry.split()[2]}\0" for entry, path in likely if pins_packages(path))
    return hashlib.sha256(os.fsencode("".join(rows))).hexdigest()


def may_note_base(situation: Situation) -> bool:
    """Whether the base may go on record, which would excuse the undoing of a commit before it."""
    repo, base = situation.repo, situation.candidate.base
    if base.source in NOTED:
        return True
    return not any(repo.is_ancestor(finding.commit, base.sha) for finding in situation.undone)


def record_candidate(situation: Situation) -> None:
    # Unrecorded, the base is still found from the reflog and the trailers.
    if situation.repo.is_read_only or not may_note_base(situation):
        return
    repo, candidate, work = situation.repo, situation.candidate, situation.candidate.work
    statement = {
        "base": candidate.base.lost or candidate.base.sha,
        "merge_base": work.merge_base,
        "head": work.head,
        "tree": work.tree,
        "lockfile_hash": lockfile_hash(repo, work.tree),
        "policy_hash": situation.policy.version,
    }
    subject, store = candidate.subject or work.head, Ledger(repo, shared=False)
    if [c.statement for c in store.about("candidate", subject, newest=1)] != [statement]:
        scope = {"branch": subject, "target": situation.target.ref}
        claim = store.draft("candidate", statement, scope, depends={"tree": work.tree})
        store.add(claim, subject, trees=[work.tree])
