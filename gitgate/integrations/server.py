"""The pre-receive hook: the verdict, enforced where `--no-verify` cannot skip it.

It writes no ref, and keeps git's environment, in which alone the pushed objects can be seen.
"""

from collections.abc import Iterator
from dataclasses import replace

from gitgate.candidate.resolve import Request, resolve
from gitgate.candidate.target import Target, policy_target
from gitgate.commands.audit import note_judgement
from gitgate.commands.check import report_on
from gitgate.commands.report import REPLAN
from gitgate.errors import GateError, UsageError
from gitgate.git import history
from gitgate.git.repo import HEADS, Repo
from gitgate.git.workspace import current_branch
from gitgate.integrations.githooks import Ruling
from gitgate.ledger.trust import SERVER


def pre_receive(repo: Repo, updates: str) -> Iterator[Ruling]:
    """Judges pushes to the target. Other branches are work in progress."""
    rows = [update.split(" ") for update in updates.split("\n") if update]
    if "\0" in updates or any(len(row) != 3 for row in rows):
        raise UsageError("git sent the hook a line that it cannot read", "run gitgate init")
    target = target_branch(repo)
    for old, new, ref in rows:
        if ref == HEADS + target and old.strip("0"):
            yield _judge(repo, Target(target, old, branch=target), new)


def target_branch(repo: Repo) -> str:
    """The policy names it as clones see it, as in `origin/main`."""
    default = current_branch(repo).removeprefix(HEADS)
    tip = repo.find_commit("HEAD")
    if not tip:
        if branches := repo.git("for-each-ref", "--count=1", "--format=%(refname)", HEADS):
            hint = f"on the server, name the target: git symbolic-ref HEAD {branches}"
            raise UsageError(f"the default branch, {default}, does not exist", hint)
        return default
    named = policy_target(repo, tip) or default
    return named if repo.find_commit(HEADS + named) else named.partition("/")[2] or named


def _judge(repo: Repo, target: Target, new: str) -> Ruling:
    about = f"push to {target.branch}"
    if not new.strip("0"):
        hint = "to land on another branch, change the target first"
        return Ruling(about, UsageError(f"{target.branch} is the target", hint), REPLAN)
    try:
        if dropped := history.count(repo, new, target.sha):
            message = f"{target.branch} has {dropped} commit(s) that this push would discard"
            hint = f"git pull --rebase origin {target.branch}"
            return Ruling(about, UsageError(message, hint), REPLAN)
        situation = resolve(repo, Request(head=new, target=target, action="push", place=SERVER))
        has_signers = bool(situation.policy.trust.allowed_signers)
        report = report_on(replace(situation, action="merge") if has_signers else situation)
    except GateError as error:
        return Ruling(about, error, error.exit_code)
    note_judgement(report, is_gate=True)
    return Ruling(about, report, report.exit_code, runs_count=has_signers)
