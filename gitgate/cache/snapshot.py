"""The trees of one repository, which share what has been read, parsed and linked."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from gitgate.cache.facts import FactsCache, cache_folder
from gitgate.cache.listings import Listings
from gitgate.cache.sources import Blobs, Sources
from gitgate.git.repo import Repo

if TYPE_CHECKING:
    from gitgate.cache.index import Index
    from gitgate.cache.manifests import LinkCache


class Snapshot(Sources):
    """A tree whose links can be asked for too."""

    def __init__(self, trees: "Snapshots", tree: str) -> None:
        super().__init__(tree, trees.listings.of(tree), trees.blobs, trees.facts)
        self.index: Callable[[], Index] = cache(partial(trees.index_of, self))


class Snapshots:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.listings, self.blobs, self.facts = Listings(repo), Blobs(repo), FactsCache(repo)
        self._links: LinkCache | None = None
        self._trees: dict[str, Snapshot] = {}

    def __getitem__(self, tree: str) -> Snapshot:
        if tree not in self._trees:
            self._trees[tree] = Snapshot(self, tree)
        return self._trees[tree]

    def index_of(self, tree: Sources) -> "Index":
        # Links take numpy, which is slow to load, and most commands need none.
        from gitgate.cache.index import Index
        from gitgate.cache.manifests import LinkCache

        self._links = self._links or LinkCache(cache_folder(self.repo))
        return Index(tree, self._links)
