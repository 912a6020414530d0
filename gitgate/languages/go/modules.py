"""go.mod, go.sum and go.work: which versions they pin, and which folder an import path means."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gitgate.languages.interface import Ecosystem, Pins, SourceTree
from gitgate.trees import folders_above

_WORD = re.compile(r'//.*|"[^"]*"|`[^`]*`|[()]|=>|(?:(?!//|=>)[^\s()])+')


def _directives(text: str) -> Iterator[list[str]]:
    """Each as its verb and arguments, whether it is written in a block or not."""
    block: list[str] = []
    for line in text.splitlines():
        words = [word.strip('"`') for word in _WORD.findall(line) if not word.startswith("//")]
        if words[-1:] == ["("]:
            block = words[:-1]
        elif words == [")"]:
            block = []
        elif words and words[1:] != ["(", ")"]:
            yield [*block, *words]


def _is_local(replacement: list[str]) -> bool:
    return "=>" in replacement and replacement[-1].startswith((".", "/"))


def _read(path: str, text: str) -> Pins:
    pins = Pins(rest=[])
    if path.endswith(".sum"):
        for module, version, checksum in sorted(filter(None, map(str.split, text.splitlines()))):
            pins.packages[module].append((version, checksum))
        return pins
    for verb, *words in sorted(_directives(text)):
        if verb in ("require", "exclude", "replace") and not _is_local(words):
            pins.packages[words[0]].append((verb, *words[1:]))
        elif verb != "retract":
            pins.rest.append([verb, *words])
    return pins


def _imported_as(module: str, imported: Collection[str]) -> set[str]:
    return {path for path in imported if f"{path}/".startswith(f"{module}/")}


ECOSYSTEM = Ecosystem(("go.sum",), _read, _imported_as, loads_unimported=False)


class Location(NamedTuple):
    folder: str
    is_sure: bool  # and not, perhaps, a released or vendored version of that code


@dataclass
class _Manifest:
    name: str = ""
    required: set[str] = field(default_factory=set)
    replaced: dict[str, str] = field(default_factory=dict)  # by folders of the repository
    used: list[str] = field(default_factory=list)


class Modules:
    def __init__(self, tree: SourceTree, folders: Collection[str]) -> None:
        self._folders = folders
        self._homes = cache(self._find_homes)
        self._modules: dict[str, _Manifest] = {}
        self._workspaces: dict[str, _Manifest] = {}
        for path in tree.files:
            if path.endswith(("go.mod", "go.work")):
                folder, name = posixpath.split(path)
                kept = {"go.mod": self._modules, "go.work": self._workspaces}.get(name, {})
                kept[folder] = _manifest(folder, tree.read(path).decode("utf-8-sig", "replace"))

    def root_of(self, folder: str) -> str:
        return _nearest(folder, self._modules)

    def locate(self, importer: str, path: str) -> Location | None:
        """The folder that an import in the folder `importer` means; None for a library."""
        root = self.root_of(importer)
        if path.startswith("."):
            return Location(_joined(importer, path), True)
        if (vendored := _joined(root, f"vendor/{path}")) in self._folders:
            return Location(vendored, False)
        if (own := self._modules.get(root)) is None:  # As in GOPATH, where any prefix may be ours.
            tails = (path.split("/", n)[-1] for n in range("." in path, path.count("/") + 1))
            return next((Location(tail, False) for tail in tails if tail in self._folders), None)
        homes, sure = self._homes(root)
        prefixes = (path, *filter(None, folders_above(path)))
        name = next((one for one in prefixes if one in homes or one in own.required), "")
        if not name or name not in homes:
            return None
        folder = _joined(homes[name], f".{path.removeprefix(name)}")
        if name in sure and not folder.startswith(("..", "/")):
            return Location(folder, True)
        return Location(folder, False) if folder in self._folders else None

    def _find_homes(self, root: str) -> tuple[dict[str, str], Collection[str]]:
        """The folders of modules by name, and the names that this module is sure to get there."""
        own = self._modules[root]
        workspace = self._workspaces.get(_nearest(root, self._workspaces), _Manifest())
        members = workspace.used if root in workspace.used else []
        sure = {self._modules[one].name: one for one in members if one in self._modules}
        sure |= {**own.replaced, **workspace.replaced, own.name: root}
        return {module.name: folder for folder, module in self._modules.items()} | sure, sure


def _manifest(folder: str, text: str) -> _Manifest:
    found = _Manifest()
    for verb, first, *rest in (words for words in _directives(text) if len(words) > 1):
        if verb == "module":
            found.name = first
        elif verb == "require":
            found.required.add(first)
        elif verb == "use":
            found.used.append(_joined(folder, first))
        elif verb == "replace" and _is_local(rest):
            found.replaced[first] = _joined(folder, rest[-1])
    return found


def _nearest(folder: str, among: Collection[str]) -> str:
    return next((one for one in (folder, *folders_above(folder)) if one in among), "")


def _joined(folder: str, relative: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, relative))
    return "" if joined == "." else joined
