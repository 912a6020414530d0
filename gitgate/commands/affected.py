"""`affected`: the tests that one change can affect."""

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.git.workspace import tree_of
from gitgate.graph import cones
from gitgate.graph.changes import compare
from gitgate.shapes import Affected


def affected(repo: Repo, old: str, new: str | None) -> Affected:
    """`new` is the workspace unless it is given."""
    trees = Snapshots(repo)
    found = cones.affected(compare(trees[tree_of(repo, old)], trees[tree_of(repo, new)]))
    return Affected(list(found.tests), found.everything)
