"""Which claims stay in this clone."""

from functools import cache, cached_property

from gitgate.claims.record import Claim
from gitgate.claims.runs import AD_HOC
from gitgate.git import history
from gitgate.git.objects import list_tree
from gitgate.git.repo import HEADS, Repo, is_object_id
from gitgate.git.workspace import added_paths, tracked_paths
from gitgate.ledger.store import Ledger


def is_local(claim: Claim) -> bool:
    """A command that was typed may hold a secret, and a worktree means nothing elsewhere."""
    return claim.statement.get("verifier") == AD_HOC or claim.scope.get("audience") == "worktree"


class Untracked:
    """Tells the claims that rest on a file which git does not track, or not yet.

    Such a claim names what is in the file, or holds a hash by which a short secret can be guessed.
    """

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._tracked, self._is_in_tree = cache(self._tracked_on), cache(self._holds_untracked)

    def is_under(self, claim: Claim) -> bool:
        branch, said = claim.scope.get("branch", ""), claim.statement
        if isinstance(workspace := said.get("workspace"), str):
            return self._is_in_tree(workspace, str(said.get("head")), branch)
        # An assumption's versions are the merge base's.
        versions = claim.depends.items() if claim.kind == "note" else ()
        return any(self._is_in_key(key, version, branch) for key, version in versions)

    def is_under_lineage(self, store: Ledger, claim: Claim) -> bool:
        """A run holds the footprints that it carried, and counts for nobody without its sources.

        `store` must have read them. Those that have been shared are past keeping back.
        """
        runs = store.lineage(claim) if claim.kind == "run" else [claim]
        return any(not store.is_shared(one) and self.is_under(one) for one in runs)

    def _is_in_key(self, key: str, version: str, branch: str) -> bool:
        from gitgate.cache.snapshot import Snapshots
        from gitgate.graph import state_keys

        if key in ("tree", "path:."):
            return self._is_in_tree(version, self._tips(branch)[0], branch)
        if not (path := state_keys.path_of(key)) or path in self._tracked(branch):
            return False
        # A folder, or a file that is not tracked: only a commit can show what its version covers.
        trees = (Snapshots(self._repo)[self._repo.tree(tip)] for tip in self._tips(branch))
        return all(state_keys.version_of(tree, key) != version for tree in trees)

    def _holds_untracked(self, tree: str, head: str, branch: str) -> bool:
        """A tree that is gone counts as one that does."""
        repo = self._repo
        if not (is_object_id(tree) and repo.resolve(tree)):
            return True
        start = repo.find_commit(head) or self._tips(branch)[0]
        if repo.tree(start) == tree:
            return False
        if not history.existing(repo, [tree]):
            return True
        return not self._tracked(branch).issuperset(added_paths(repo, start, tree))

    def _tips(self, branch: str) -> list[str]:
        """The claim may have been made in another worktree."""
        return [*filter(None, [self._repo.find_commit(HEADS + branch)]), self._head]

    @cached_property
    def _head(self) -> str:
        return self._repo.head_or_empty()

    def _tracked_on(self, branch: str) -> set[str]:
        return {*tracked_paths(self._repo), *list_tree(self._repo, self._tips(branch)[0])}
