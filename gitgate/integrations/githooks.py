"""git's hooks, and what those around a commit do. Each yields what there is to say.

Most commits need no check, and loading it would be much of their cost.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from gitgate.candidate import commit_records
from gitgate.candidate.base import BASE_TRAILER
from gitgate.candidate.records import draft_record
from gitgate.candidate.resolve import (
    Request,
    Situation,
    find_silent_reverts,
    may_note_base,
    record_candidate,
    resolve,
)
from gitgate.commands.trailers import add_trailers
from gitgate.errors import GateError
from gitgate.git import history, workspace
from gitgate.git.repo import Repo

if TYPE_CHECKING:
    from gitgate.commands.report import Report

CLONE_HOOKS = ("pre-push", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")
SERVER_HOOKS = ("pre-receive",)
PROBE_VARIABLE = "GITGATE_PROBE"  # `doctor` only asks whether gitgate is reached
STRICT_VARIABLE = "GITGATE_STRICT"
WRAPPED_VARIABLE = "GITGATE_WRAPPED"  # `run` judges and records this commit itself


class Ruling(NamedTuple):
    about: str
    result: Report | GateError
    exit_code: int = 0
    runs_count: bool = True  # A server asks for none unless the policy names signers.


def commit_situation(repo: Repo, *, strict: bool = False) -> Situation:
    situation = resolve(repo, Request(action="commit"))
    if strict or os.environ.get(STRICT_VARIABLE) == os.fspath(repo.common_dir):
        return replace(situation, policy=msgspec.structs.replace(situation.policy, strict=True))
    return situation


def prepare_commit(
    repo: Repo, message: Path, may_refuse: bool, is_new: bool | None
) -> Iterator[Ruling]:
    """Adds the trailers, and refuses on `replan` if asked to. `--no-verify` does not skip this.

    `is_new` says that the commit is no copy of another, so it brings no base of its own. With None,
    that is as the last hook found it.
    """
    earlier = commit_records.take_draft(os.fspath(repo.git_dir))
    if workspace.is_rebasing(repo):
        return
    with suppress(GateError):  # The hook after the commit says what is wrong.
        situation, report = commit_situation(repo), None
        is_strict, candidate = may_refuse and situation.policy.strict, situation.candidate
        if is_strict or candidate.base.sha != candidate.work.merge_base:
            from gitgate.commands.audit import note_judgement
            from gitgate.commands.check import report_on, verdict_on

            report = report_on(situation) if is_strict else verdict_on(situation)
            if is_strict and not report.allowed:
                note_judgement(report, is_gate=True)
                yield Ruling("commit", report, report.exit_code)
                return
        add_trailers(situation, report.findings if report else (), message)
        if (earlier if is_new is None else is_new) and not _needs_a_check(situation):
            _draft(situation, message)


def _needs_a_check(situation: Situation) -> bool:
    return situation.candidate.base.sha != situation.target.sha or not may_note_base(situation)


def _draft(situation: Situation, message: Path) -> None:
    """Leaves the commit's record for the next hook, unless the commit would change the base."""
    candidate, base, work = situation.candidate, situation.candidate.base, situation.candidate.work
    named = history.values_of(BASE_TRAILER, os.fsdecode(message.read_bytes()))
    if not base.lost and set(named) <= {base.sha}:
        state = work.head, base.sha, work.tree
        draft_record(situation.repo, candidate.subject, *state, situation.target.ref)


def after_merge(repo: Repo) -> None:
    """Records the work, which an autostash may hold just now, with the base that it had."""
    with suppress(GateError):
        situation = commit_situation(repo)
        if stash := repo.find_commit("MERGE_AUTOSTASH"):
            stashed = resolve(repo, Request(head=f"{stash}^", target=situation.target))
            work = replace(stashed.candidate.work, tree=repo.tree(stash))
            candidate = replace(stashed.candidate, work=work, subject=situation.candidate.subject)
            undone = find_silent_reverts(repo, candidate)
            record_candidate(replace(stashed, candidate=candidate, undone=undone))
        elif situation.candidate.base.sha != situation.candidate.work.merge_base:
            record_candidate(situation)


def after_commit(repo: Repo, always: bool = False) -> Iterator[Ruling]:
    """Records the candidate, and speaks of drift that matters or, if `always`, of any."""
    if workspace.is_rebasing(repo) or not (always or repo.git("remote")):
        return
    try:
        situation = commit_situation(repo)
        record_candidate(situation)
        if _needs_a_check(situation):
            from gitgate.commands.audit import note_judgement
            from gitgate.commands.check import report_on

            note_judgement(report := report_on(situation), is_gate=True)
            if always or (report.findings and report.next):
                yield Ruling("commit", report)
    except GateError as error:
        yield Ruling("commit", error)
