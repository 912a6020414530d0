"""One tree, with its facts and links worked out as they are asked for."""

import gc
from collections.abc import Iterable
from functools import cache, cached_property

from gitgate.cache.facts import FactsCache
from gitgate.cache.index import Index
from gitgate.cache.listings import Listing, Listings
from gitgate.cache.shelf import Shelf
from gitgate.git.objects import read_blobs
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import FileFacts, Symbol
from gitgate.languages.core.interface import Language, Linker, Links, Node, split
from gitgate.languages.core.limits import LARGEST_PARSED, LARGEST_READ
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.registry import SUFFIXES, language_of
from gitgate.trees import Entry, folders_above


class Snapshots:
    """The trees of one repository, which share facts and blobs."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.listings = Listings(repo)
        self.facts = FactsCache(repo)
        self.shelf = Shelf(repo)
        self._blobs: dict[str, bytes] = {}
        self._trees: dict[str, Snapshot] = {}

    def __getitem__(self, tree: str) -> "Snapshot":
        if tree not in self._trees:
            self._trees[tree] = Snapshot(self, tree)
        return self._trees[tree]

    def release(self) -> None:
        """Frees what linking and parsing left in memory, before something that needs much."""
        for tree in self._trees.values():
            tree.forget_facts()
            vars(tree).pop("_linking", None)
        gc.collect()  # A linker's parts refer to each other.

    def blobs(self, oids: list[str]) -> list[bytes]:
        """A huge one is given as bytes that differ with it, do not decode, and are still many."""
        missing = set(oids) - self._blobs.keys()
        for oid, blob in zip(missing, read_blobs(self.repo, missing, LARGEST_READ), strict=True):
            self._blobs[oid] = oid.encode().rjust(LARGEST_PARSED, b"\xff") if blob is None else blob
        return [self._blobs[oid] for oid in oids]


class Snapshot:
    def __init__(self, store: Snapshots, tree: str) -> None:
        self.tree = tree
        self.store = store
        self.facts = cache(self._facts)
        self.index = Index(self, store)

    @cached_property
    def _listing(self) -> Listing:
        return self.store.listings.of(self.tree)

    @cached_property
    def files(self) -> dict[str, Entry]:
        return self._listing.files

    @property
    def sources(self) -> list[str]:
        """The files in a supported language."""
        return self._listing.layout.sources

    def is_source(self, path: str) -> bool:
        entry = self.files.get(path)
        return bool(entry and entry.is_file and path.endswith(SUFFIXES))

    @property
    def languages(self) -> list[Language]:
        return self._listing.layout.languages

    @property
    def manifests(self) -> list[str]:
        return self._listing.layout.manifests

    @property
    def packages(self) -> set[str]:
        return self._listing.layout.packages

    def package_of(self, path: str) -> str:
        return next((folder for folder in folders_above(path) if folder in self.packages), "")

    def differing(self, other: "Snapshot") -> list[str]:
        paths = self._listing.apart | other._listing.apart
        return sorted(path for path in paths if self.files.get(path) != other.files.get(path))

    def read(self, path: str) -> bytes:
        """A file's content; nothing, if there is no such file."""
        return self.read_all([path]).get(path, b"")

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        blobs = [path for path in paths if path in self.files and not self.files[path].is_submodule]
        return dict(zip(blobs, self.store.blobs([self.files[p].oid for p in blobs]), strict=True))

    def lines(self, path: str) -> list[str]:
        """For showing and comparing; numbered as the facts are."""
        return [line.decode(errors="replace") for line in self.read(path).splitlines()]

    def prepare(self, paths: Iterable[str]) -> None:
        wanted = filter(self.is_source, paths)
        self.store.facts.load({path: self.files[path].oid for path in wanted})

    def forget_facts(self) -> None:
        self.facts.cache_clear()
        self.store.facts.forget()

    def _facts(self, path: str) -> FileFacts | None:
        return self.store.facts.get(path, self.files[path].oid) if self.is_source(path) else None

    def symbols(self, path: str) -> dict[str, Symbol]:
        facts = self.facts(path)
        return facts.symbols if facts else {}

    def symbol(self, symbol: Node) -> Symbol | None:
        path, name = split(symbol)
        return self.symbols(path).get(name)

    @cached_property
    def _linking(self) -> tuple[TrackedTree, dict[Language, Linker]]:
        view = TrackedTree(self)
        return view, {language: language.rules.linker(view) for language in self.languages}

    @property
    def tracked(self) -> TrackedTree:
        """With the tables of every linker."""
        return self._linking[0]

    def links(self, path: str) -> Links:
        """Of a source file, linked here and now. The index has what earlier runs linked."""
        return self.linker_for(path).link(path)

    def linker_for(self, name: str) -> Linker:
        """That of the name's suffix, with nothing read yet."""
        language = language_of(name)
        assert language is not None
        self.tracked.begin()
        return self._linking[1][language]
