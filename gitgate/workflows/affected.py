"""`affected`: the tests that one change can affect."""

from gitgate.git import workspace
from gitgate.git.repo import Repo
from gitgate.graph.changes import compare
from gitgate.graph.cones import Selection, affected
from gitgate.graph.snapshot import Snapshots


def tree_of(repo: Repo, revision: str | None) -> str:
    """A revision's tree; for None, the workspace's."""
    if revision is None and repo.root:
        return workspace.workspace_tree(repo, must_be_settled=True)
    return repo.tree(repo.commit(revision or "HEAD"))


def affected_tests(repo: Repo, old: str, new: str | None) -> Selection:
    trees = Snapshots(repo)
    return affected(compare(trees[tree_of(repo, old)], trees[tree_of(repo, new)]))
