"""`affected`: the tests that one change can affect."""

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.git.workspace import tree_of
from gitgate.graph.changes import compare
from gitgate.graph.cones import Selection, affected


def affected_tests(repo: Repo, old: str, new: str | None) -> Selection:
    trees = Snapshots(repo)
    return affected(compare(trees[tree_of(repo, old)], trees[tree_of(repo, new)]))
