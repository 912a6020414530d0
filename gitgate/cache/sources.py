"""One tree's files, with the facts of its source files worked out as they are asked for."""

from collections.abc import Iterable
from functools import cache

from gitgate.cache.facts import FactsCache
from gitgate.cache.listings import Listing
from gitgate.git.objects import read_blobs
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import FileFacts, Symbol
from gitgate.languages.core.interface import Language, Node
from gitgate.languages.core.limits import LARGEST_PARSED, LARGEST_READ
from gitgate.languages.registry import SUFFIXES
from gitgate.trees import folders_above


class Blobs:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._read: dict[str, bytes] = {}

    def read(self, oids: list[str]) -> list[bytes]:
        """A huge one is given as bytes that differ with it, do not decode, and are still many."""
        missing = set(oids) - self._read.keys()
        for oid, blob in zip(missing, read_blobs(self.repo, missing, LARGEST_READ), strict=True):
            self._read[oid] = oid.encode().rjust(LARGEST_PARSED, b"\xff") if blob is None else blob
        return [self._read[oid] for oid in oids]


class Sources:
    def __init__(self, tree: str, listing: Listing, blobs: Blobs, facts: FactsCache) -> None:
        self.tree, self.files, self.repo, self.cache = tree, listing.files, blobs.repo, facts
        self._listing, self._blobs = listing, blobs
        self.facts = cache(self._facts)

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

    def differing(self, other: "Sources") -> list[str]:
        paths = self._listing.apart | other._listing.apart
        return sorted(path for path in paths if self.files.get(path) != other.files.get(path))

    def read(self, path: str) -> bytes:
        """A file's content; nothing, if there is no such file."""
        return self.read_all([path]).get(path, b"")

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        blobs = [path for path in paths if path in self.files and not self.files[path].is_submodule]
        return dict(zip(blobs, self._blobs.read([self.files[p].oid for p in blobs]), strict=True))

    def lines(self, path: str) -> list[str]:
        """For showing and comparing; numbered as the facts are."""
        return [line.decode(errors="replace") for line in self.read(path).splitlines()]

    def prepare(self, paths: Iterable[str]) -> None:
        wanted = filter(self.is_source, paths)
        self.cache.load({path: self.files[path].oid for path in wanted})

    def forget_facts(self) -> None:
        self.facts.cache_clear()
        self.cache.forget()

    def _facts(self, path: str) -> FileFacts | None:
        return self.cache.get(path, self.files[path].oid) if self.is_source(path) else None

    def symbols(self, path: str) -> dict[str, Symbol]:
        facts = self.facts(path)
        return facts.symbols if facts else {}

    def symbol(self, symbol: Node) -> Symbol | None:
        return self.symbols(symbol.path).get(symbol.name)
