"""go.mod, go.sum and go.work: which versions they pin, and which folder an import path means."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gitgate.languages.core.interface import Ecosystem, Pins
from gitgate.languages.core.tracking import TrackedTree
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
    def __init__(self, tree: TrackedTree, folders: Collection[str]) -> None:
        modules, workspaces = dict[str, _Manifest](), dict[str, _Manifest]()
        for path in tree.plain.files:
            if path.endswith(("go.mod", "go.work")):
                folder, name = posixpath.split(path)
                text = tree.plain.read(path).decode("utf-8-sig", "replace")
                kept = {"go.mod": modules, "go.work": workspaces}.get(name, {})
                kept[folder] = _manifest(folder, text)
        homes = {module.name: root for root, module in modules.items()}
        sure = {root: _sure_homes(root, modules, workspaces) for root in modules}
        required = (f"{root}\0{name}" for root, one in modules.items() for name in one.required)
        self._folders = tree.table("go packages", dict.fromkeys(folders))
        self._homes = tree.table("go modules", homes)
        self._sure = tree.table("go roots", sure)
        self._required = tree.table("go requirements", dict.fromkeys(required))
        # An import whose last part is none of these means no folder that holds code.
        named = {*folders, *homes, *(name for own in sure.values() for name in own)}
        self.import_ends = {*map(posixpath.basename, named), "", ".", ".."}

    def root_of(self, folder: str) -> str:
        return _nearest(folder, self._sure)

    def locate(self, importer: str, path: str) -> Location | None:
        """The folder that an import in the folder `importer` means; None for a library."""
        root = self.root_of(importer)
        if path.startswith("."):
            return Location(_joined(importer, path), True)
        if (vendored := _joined(root, f"vendor/{path}")) in self._folders:
            return Location(vendored, False)
        if (sure := self._sure.get(root)) is None:  # As in GOPATH, where any prefix may be ours.
            tails = (path.split("/", n)[-1] for n in range("." in path, path.count("/") + 1))
            return next((Location(tail, False) for tail in tails if tail in self._folders), None)
        for name in (path, *filter(None, folders_above(path))):
            if (home := sure[name] if name in sure else self._homes.get(name)) is not None:
                folder = _joined(home, f".{path.removeprefix(name)}")
                if name in sure and not folder.startswith(("..", "/")):
                    return Location(folder, True)
                return Location(folder, False) if folder in self._folders else None
            if f"{root}\0{name}" in self._required:
                break
        return None


def _sure_homes(
    root: str, modules: dict[str, _Manifest], workspaces: dict[str, _Manifest]
) -> dict[str, str]:
    """By name, the folders of the modules that this one is sure to get from the repository."""
    own, workspace = modules[root], workspaces.get(_nearest(root, workspaces), _Manifest())
    members = workspace.used if root in workspace.used else []
    sure = {modules[one].name: one for one in members if one in modules}
    return sure | {**own.replaced, **workspace.replaced, own.name: root}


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
