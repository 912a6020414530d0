"""What a commit's message must carry, so that other clones judge the work as this one does."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from gitgate.candidate.base import (
    BASE_TRAILER,
    CATCH_UP_TRAILER,
    STACK_TRAILER,
    catch_up_trailer,
    stack_trailer,
)
from gitgate.candidate.resolve import Situation, may_note_base
from gitgate.git import history

if TYPE_CHECKING:
    from gitgate.commands.report import Report
    from gitgate.drift.findings import Finding


def missing_trailers(report: Report) -> list[str]:
    """The trailers that the patch's commits do not carry yet."""
    situation, work = report.situation, report.situation.candidate.work
    commits = history.written(situation.repo, f"{work.merge_base}..{work.head}")
    said = "\n".join(commit.message for commit in commits)
    lines = [*_base_trailers(situation), *_acknowledgements(report.findings)]
    return [line for line in lines if line not in said]


def add_trailers(situation: Situation, findings: tuple[Finding, ...], file: Path) -> None:
    """Adds them to the message of a commit in the making, unless an empty one is to abort it."""
    repo, text = situation.repo, file.read_bytes()
    above_scissors = re.split(rb"(?m)^\S+ -+ >8 -+$", text)[0]
    written = repo.output("stripspace", "--strip-comments", stdin=above_scissors)
    if not re.sub(rb"(?m)^Signed-off-by: .*", b"", written).strip():
        return
    picked = repo.find_commit("CHERRY_PICK_HEAD")
    if picked and repo.is_ancestor(picked, situation.target.sha):  # Landed work starts afresh.
        keys = f"{BASE_TRAILER}|{CATCH_UP_TRAILER}|{STACK_TRAILER}"
        text = re.sub(f"(?m)^({keys}): .*\n?".encode(), b"", text)
    lines = [*_base_trailers(situation), *_stack_trailer(situation), *_acknowledgements(findings)]
    if flags := [f"--trailer={line}" for line in lines if line.encode() not in text]:
        options = ("--no-divider", "--where=end", "--if-exists=add", "--if-missing=add")
        text = repo.output("interpret-trailers", *options, *flags, stdin=text.rstrip() + b"\n")
    file.write_bytes(text)


def _base_trailers(situation: Situation) -> list[str]:
    repo, base, work = situation.repo, situation.candidate.base, situation.candidate.work
    if not (situation.policy.base_trailer and may_note_base(situation)):
        return []
    return [f"{BASE_TRAILER}: {base.lost or base.sha}", *catch_up_trailer(repo, base, work)]


def _stack_trailer(situation: Situation) -> list[str]:
    """The trailer for the first commit on top of another branch."""
    repo, candidate, work = situation.repo, situation.candidate, situation.candidate.work
    if not situation.policy.base_trailer or work.head == work.merge_base:
        return []
    listing = ("for-each-ref", "--format=%(refname)", f"--contains={work.head}")
    own = "/" + candidate.ref.removeprefix("refs/heads/")
    holders = repo.git(*listing, "refs/heads", "refs/remotes").split("\n")
    is_stacked = any(ref and not ref.endswith(own) for ref in holders)
    is_stacked = is_stacked and not repo.is_ancestor(work.head, work.merge_base)
    return [stack_trailer(repo, work)] if is_stacked else []


def _acknowledgements(findings: tuple[Finding, ...]) -> list[str]:
    if not findings:
        return []
    from gitgate.evidence.acknowledgements import trailer

    given = ((finding, finding.acknowledged) for finding in findings)
    return [trailer(finding, how.reason) for finding, how in given if how and how.is_implied]
