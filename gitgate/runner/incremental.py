"""Keeps TypeScript's incremental builds warm, for as long as no output can be stale.

`tsc` trusts a `.tsbuildinfo` without looking for the output, and leaves the output of a deleted
source. So the two are kept together, and go together when a source goes or a setting changes.
"""

import os
import re
from collections.abc import Iterator

from msgspec import Struct

from gitgate.languages.facts import digest
from gitgate.languages.roles import is_manifest, pins_packages
from gitgate.runner.checkout import Checkout
from gitgate.runner.shelf import Shelf

_INFO = ".tsbuildinfo"
_COMPILED = re.compile(r"(\.d)?\.([cm]?[jt]sx?|json)(\.map)?$")
_IS_SETTINGS = re.compile(r"(^|/)[tj]sconfig[^/]*\.json$|\.config\.[^/]*$").search


class _Built(Struct):
    settings: str
    sources: list[str]


class IncrementalBuilds:
    def __init__(self, checkout: Checkout, key: str) -> None:
        self._checkout, self._key = checkout, key
        self._shelf = Shelf(checkout.slot.work / "built", checkout.root, _Built)

    def restore(self) -> None:
        built, files = self._shelf.label(self._key), self._checkout.files
        if built and built.settings == self._settings() and files.keys() >= set(built.sources):
            self._shelf.take(self._key)

    def keep(self) -> None:
        checkout = self._checkout
        if not any("tsconfig" in path for path in checkout.files):
            return
        made = list(self._files())
        infos = [path for path in made if path.endswith(_INFO)]
        if not infos or any(b'"outFile"' in (checkout.root / i).read_bytes() for i in infos):
            return
        sources = [path for path in checkout.files if _COMPILED.search(path)]
        stems = set(map(_stem, sources))
        emitted = [path for path in made if _COMPILED.search(path)]
        if all(_stem(path) in stems for path in emitted):  # Otherwise more than tsc was at work.
            self._shelf.put(self._key, [*infos, *emitted], _Built(self._settings(), sources))

    def _files(self) -> Iterator[str]:
        root = self._checkout.root
        for path in self._checkout.outputs():
            if (root / path).is_symlink() or os.path.basename(path) in ("coverage", "node_modules"):
                continue
            if (root / path).is_file():
                yield path
            for folder, _, names in os.walk(root / path):
                yield from (os.path.relpath(f"{folder}/{name}", root) for name in names)

    def _settings(self) -> str:
        files = self._checkout.files
        chosen = (p for p in files if _IS_SETTINGS(p) or is_manifest(p) or pins_packages(p))
        return digest(files[path].oid for path in chosen)


def _stem(path: str) -> str:
    return _COMPILED.sub("", os.path.basename(path))
