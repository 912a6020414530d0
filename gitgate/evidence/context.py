"""What weighing any of a candidate's claims needs, worked out once."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from gitgate.candidate.resolve import Situation
from gitgate.claims.record import Claim, storable
from gitgate.git import history
from gitgate.git.objects import changed_paths
from gitgate.git.repo import branch_name
from gitgate.ledger.trust import SERVER, ClaimTrust

if TYPE_CHECKING:
    from gitgate.cache.snapshot import Snapshot, Snapshots


class Context:
    def __init__(
        self, situation: Situation, trees: Snapshots | None = None, looks_outside: bool = True
    ) -> None:
        """Without `looks_outside`, no command is run and no remote is asked."""
        self.situation, self.repo, self._trees = situation, situation.repo, trees
        # Whoever can land a policy must not get a shell on the server.
        self.looks_outside = looks_outside and situation.place != SERVER
        self.trust = ClaimTrust(self.repo, situation.policy, situation.target.sha, situation.place)

    @property
    def trees(self) -> Snapshots:
        return self._trees or self.situation.trees

    @cached_property
    def scope(self) -> dict[str, str]:
        """Of a claim that is made about this candidate."""
        candidate = self.situation.candidate
        return {
            "base": candidate.base.sha,
            "branch": storable(branch_name(candidate.subject) or candidate.work.head),
            "worktree": storable(self.repo.git_dir.name),
            "policy": self.situation.policy.version,
        }

    @cached_property
    def target_tree(self) -> Snapshot:
        return self.trees[self.repo.tree(self.situation.target.sha)]

    @property
    def base_tree(self) -> Snapshot:
        base = self.situation.candidate.base
        return self.trees[base.ground or self.repo.tree(base.sha)]

    @property
    def merged(self) -> Snapshot:
        return self.trees[self.situation.merge.tree]

    @cached_property
    def paths(self) -> list[str]:
        """Those that merging the patch changes on the target."""
        return changed_paths(self.repo, self.situation.target.sha, self.situation.merge.tree)

    def is_ours(self, claim: Claim, head: str) -> bool:
        """Other work can share the base, but not the branch or a commit."""
        branch = claim.scope.get("branch", "")
        is_local = branch.startswith("detached ") or branch == self.situation.target.branch
        if branch == self.scope["branch"] and (not is_local or self.trust.ledger.is_own(claim)):
            return True
        return head in self._past_heads and not self.repo.is_ancestor(
            head, self.situation.target.sha
        )

    @cached_property
    def _past_heads(self) -> set[str]:
        repo, candidate = self.repo, self.situation.candidate
        own = history.commits(repo, f"{candidate.work.merge_base}..{candidate.work.head}")
        is_branch = candidate.ref.startswith("refs/")
        return {
            c.sha for c in (*own, *(history.reflog(repo, candidate.ref, 100) if is_branch else ()))
        }
