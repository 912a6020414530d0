"""`approve`, `assume` and `sync`."""

from dataclasses import replace
from typing import Any

from gitgate.candidate.resolve import Request, resolve
from gitgate.candidate.target import known_policy
from gitgate.claims.statements import Assumption
from gitgate.errors import UsageError
from gitgate.evidence import approvals, assumptions
from gitgate.evidence.context import Context
from gitgate.git.damage import require_sound
from gitgate.git.remote import default_remote
from gitgate.git.repo import Repo
from gitgate.ledger import retention
from gitgate.ledger import sync as sharing
from gitgate.shapes import Exchange


def approve(
    repo: Repo, request: Request, globs: tuple[str, ...], reviewer: str | None, life: float | None
) -> tuple[approvals.Approved, bool]:
    """Returns the approval, and whether it takes in uncommitted work."""
    situation = resolve(repo, request)
    given = approvals.approve(Context(situation), globs, reviewer, life)
    return given, situation.candidate.commit != given.said.head


def assume(repo: Repo, request: Request, key: str, **terms: Any) -> assumptions.Assumed:
    """`terms` are fields of an `Assumption`."""
    situation = resolve(repo, replace(request, action="commit"))
    wanted = Assumption(key, situation.candidate.work.head, **terms)
    return assumptions.assume(Context(situation), wanted)


def sync(repo: Repo, remote: str | None, only_pull: bool) -> Exchange:
    require_sound(repo)
    policy, target = known_policy(repo, online=True)
    if not (remote := remote or (target and target.remote) or default_remote(repo)):
        raise UsageError("this repository has no remote", "run git remote add origin URL")
    tip = target.sha if target else ""
    if not only_pull:
        return sharing.sync(repo, remote, policy, tip)
    sharing.pull(repo, remote, done := Exchange())
    done.pruned = retention.prune(repo, policy, tip)
    return done
