"""A tree's files. One tree is listed whole, and the others as what differs from it."""

import os
import posixpath
from functools import cached_property
from typing import NamedTuple

from gitgate.git.objects import changed_entries, list_tree
from gitgate.git.repo import Repo
from gitgate.languages.core.interface import Language
from gitgate.languages.registry import LANGUAGES, SUFFIXES
from gitgate.languages.roles import is_manifest
from gitgate.trees import Entry


class Layout:
    """What follows from paths and modes alone, so that trees which differ in content share it."""

    def __init__(self, files: dict[str, Entry]) -> None:
        self._files = files

    @cached_property
    def sources(self) -> list[str]:
        return [p for p, entry in self._files.items() if p.endswith(SUFFIXES) and entry.is_file]

    @cached_property
    def languages(self) -> list[Language]:
        present = {"." + path.rpartition(".")[2] for path in self.sources}
        return [language for language in LANGUAGES if present.intersection(language.suffixes)]

    @cached_property
    def manifests(self) -> list[str]:
        return list(filter(is_manifest, self._files))

    @cached_property
    def packages(self) -> set[str]:
        return set(map(posixpath.dirname, self.manifests))


class Listing(NamedTuple):
    files: dict[str, Entry]  # in git's order
    apart: frozenset[str]  # the paths where it differs from the tree that was listed whole
    layout: Layout


class Listings:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._first: tuple[str, dict[str, Entry]] | None = None
        self._layouts: dict[frozenset[tuple[str, str | None]], Layout] = {}

    def of(self, tree: str) -> Listing:
        self._first = self._first or (tree, list_tree(self._repo, tree))
        first, known = self._first
        changed = {} if tree == first else changed_entries(self._repo, first, tree)
        files = known | {path: entry for path, entry in changed.items() if entry}
        if len(files) > len(known):
            files = {path: files[path] for path in sorted(files, key=os.fsencode)}
        for path, entry in changed.items():
            if not entry:
                del files[path]
        modes = ((path, entry and entry.mode) for path, entry in changed.items())
        shape = frozenset(m for m in modes if m[0] not in known or m[1] != known[m[0]].mode)
        return Listing(files, frozenset(changed), self._layouts.setdefault(shape, Layout(files)))
