"""Keeps TypeScript's incremental builds warm, for as long as no output can be stale.

`tsc` trusts a `.tsbuildinfo` without looking for the output, and leaves the output of a deleted
source. So the two are kept together, and go together when a setting changes, or which files
are compiled: that also decides where their output goes.
"""

import os
import re
from collections.abc import Iterator

from gitgate.claims.manifests import inside
from gitgate.languages.core.facts import digest
from gitgate.languages.roles import is_manifest, pins_packages
from gitgate.runner.checkout import Checkout
from gitgate.runner.shelf import Shelf

_INFO = ".tsbuildinfo"
_COMPILED = re.compile(r"(\.d)?\.([cm]?[jt]sx?|json)(\.map)?$")
_IMPORTED = re.compile(rb"""(?:from|import|path=)[ (]*["']([^"'\n]+)""")
_IS_SETTINGS = re.compile(r"(^|/)[tj]sconfig[^/]*\.json$|\.config\.[^/]*$").search


class IncrementalBuilds:
    def __init__(self, checkout: Checkout, key: str) -> None:
        self._checkout, self._key = checkout, key
        self._shelf = Shelf(checkout.slot.work / "built", checkout.root, str)

    def restore(self) -> None:
        if (built := self._shelf.label(self._key)) and built == self._layout():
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
            self._shelf.put(self._key, [*infos, *emitted], self._layout())

    def _files(self) -> Iterator[str]:
        root = self._checkout.root
        for path in self._checkout.outputs():
            if (root / path).is_symlink() or os.path.basename(path) in ("coverage", "node_modules"):
                continue
            if (root / path).is_file():
                yield path
            for folder, _, names in os.walk(root / path):
                yield from (os.path.relpath(f"{folder}/{name}", root) for name in names)

    def _layout(self) -> str:
        checkout, files = self._checkout, self._checkout.files
        settings = (p for p in files if _IS_SETTINGS(p) or is_manifest(p) or pins_packages(p))
        sources = list(filter(_COMPILED.search, files))
        imported = {
            inside(os.path.dirname(path), name) if name.startswith(".") else name
            for path in sources
            if path.endswith(("ts", "tsx"))
            for name in map(os.fsdecode, _IMPORTED.findall(checkout.read(path) or b""))
        }
        return digest([*(files[path].oid for path in settings), *sources, *sorted(imported)])


def _stem(path: str) -> str:
    return _COMPILED.sub("", os.path.basename(path))
