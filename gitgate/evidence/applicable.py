"""Which assumptions and approvals bind a candidate: those of its own work, until that lands."""

from functools import cached_property

from gitgate.candidate.base import lines_digest
from gitgate.claims.record import Claim, storable
from gitgate.claims.statements import Approval, Assumption
from gitgate.evidence.context import Context
from gitgate.git import diffs, history
from gitgate.git.repo import branch_name
from gitgate.languages.core.facts import digest

ASSUMPTION, APPROVAL = "assumption", "approval"


def assumptions_of(context: Context) -> list[tuple[Claim, Assumption]]:
    """This clone's first. Another clone's word does not replace one of them."""
    store, work = context.trust.ledger, _Work(context)
    if not store.holds(ASSUMPTION):
        return []
    claims = store.about(ASSUMPTION, context.scope["base"], *work.names, *work.starting_points)
    ours = [(c, said) for c in claims if (said := c.said(Assumption)) and work.made(c, said)]
    by_anyone = {claim.supersedes for claim, _ in ours}
    by_us = {claim.supersedes for claim, _ in ours if store.is_own(claim)}
    return [(c, said) for c, said in ours if c.id not in (by_us if store.is_own(c) else by_anyone)]


def approvals_of(context: Context) -> list[tuple[Claim, Approval]]:
    """Each reviewer's last word on each scope."""
    trust = context.trust
    if not trust.ledger.holds(APPROVAL):
        return []
    edits, found = edits_of(context), {}

    def is_same_patch(said: Approval) -> bool:
        return said.edits == edits and said.files.keys() == set(map(storable, context.paths))

    for claim in reversed(trust.ledger.about(APPROVAL, context.scope["base"], edits, newest=200)):
        said = claim.said(Approval)
        if said and (context.is_ours(claim, said.head) or is_same_patch(said)):
            found[said.reviewer, tuple(trust.signers(claim)), said.paths] = claim, said
    return [found[key] for key in sorted(found)]


def edits_of(context: Context) -> str:
    work = context.situation.candidate.work
    return lines_digest(diffs.changed_lines(context.repo, work.merge_base, work.tree))


class _Work:
    def __init__(self, context: Context) -> None:
        self._context, self._repo = context, context.repo
        self._candidate, self._target = context.situation.candidate, context.situation.target
        # Work often starts before its branch is made.
        self.starting_points = {
            storable(self._target.branch),
            f"detached in {context.scope['worktree']}",
        }

    @cached_property
    def _commits(self) -> list[history.Written]:
        return history.written(self._repo, f"{self._target.sha}..{self._candidate.work.head}")

    @cached_property
    def _moves(self) -> list[history.Move]:
        return history.reflog(self._repo, self._candidate.ref, 1000) if self._candidate.ref else []

    @cached_property
    def names(self) -> set[str]:
        """Its branch, what that was called before, and every branch whose work it holds."""
        listing = (
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
        )
        tips = (row.partition(" ") for row in self._repo.git(*listing).split("\n"))
        own = {commit.sha for commit in self._commits}
        renames = (
            m.subject.split()[2] for m in self._moves if m.subject.startswith("Branch: renamed ")
        )
        refs = [*(ref for sha, _, ref in tips if sha in own), *renames]
        return {self._context.scope["branch"], *(storable(branch_name(ref)) for ref in refs)}

    def made(self, claim: Claim, said: Assumption) -> bool:
        here, there = self._context.scope, claim.scope
        is_own, branch = self._context.trust.ledger.is_own(claim), there.get("branch")
        if any(digest([commit.identity]) == said.commit for commit in self._commits):
            return True
        is_early = branch in self.starting_points or (branch or "").startswith("detached ")
        if is_early and not (is_own and there.get("worktree") == here["worktree"]):
            return False
        if not is_early and branch not in self.names:
            return there.get("base") == here["base"] and self._context.is_ours(claim, said.head)
        if there.get("base") == here["base"]:
            return True
        # The base moves on when work lands, and also when a branch with no work yet is updated.
        moves = history.reflog(self._repo, "HEAD", 1000) if is_early else self._moves
        before = (
            i for i, m in enumerate(moves) if m.sha == said.head and m.time <= claim.observed_at
        )
        if not is_own or said.had_work or (count := next(before, None)) is None:
            return False
        base = self._candidate.base.sha
        commits = (move.sha for move in moves[:count] if move.subject.startswith("commit"))
        return all(sha != base and self._repo.is_ancestor(base, sha) for sha in commits)
