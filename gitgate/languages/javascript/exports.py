"""What each file exports, through `export *` too. It is kept from one linked file to the next."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from gitgate.languages.core.facts import FileFacts, Symbol, Use
from gitgate.languages.core.interface import Node, shallow
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.javascript.modules import Modules
from gitgate.languages.javascript.vocabulary import COMMONJS, EXPORT, MODULE, TEST

Shape = Mapping[str, Any]
Way = tuple[Node, ...]  # the stars that lead from a barrel to a file


def shape_of(facts: FileFacts) -> Shape:
    """What other files ask of a file's names as a whole."""
    names = facts.symbols
    exported = [name for name in names if name.endswith(EXPORT)]
    return {
        "passed on": [name.removesuffix(EXPORT) for name in exported if _is_passed_on(name)],
        "has exports": bool(exported) or any(name.startswith((COMMONJS, "*")) for name in names),
        "has tests": any(name.endswith(TEST) for name in names),
        "is commonjs": any(name.partition(".")[0] == COMMONJS for name in names),
    }


def _is_passed_on(exported: str) -> bool:
    return "." not in exported and exported != f"default{EXPORT}"


def _written(facts: FileFacts) -> dict[str, None]:
    """The objects to which a file's code may add members."""
    refs = (ref for symbol in facts.symbols.values() for ref in symbol.refs)
    given = {ref.parts for ref in refs if ref.use in (Use.WRITE, Use.PASSED)}
    return {".".join(parts[:end]): None for parts in given for end in range(1, len(parts) + 1)}


class Exports:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree, self.modules = tree, Modules(tree)
        self.shape = tree.summary("javascript shape", shape_of)
        self.written = tree.summary("javascript written", _written)
        self.barrel = tree.memo(lambda path: Barrel(self._ways(path), tree))
        self.closure = tree.memo(self._closure)

    def is_commonjs(self, path: str) -> bool:
        return bool(self.shape(path).get("is commonjs"))

    def stars(self, path: str) -> Iterable[Symbol]:
        return self.tree.members(path, "*").values()

    def starred(self, path: str) -> dict[str, list[tuple[str, Way]]]:
        """For each name that comes by `export *`, the files that give it."""
        found = defaultdict(list)
        for file, way in self.barrel(path).ways.items():
            for name in self.shape(file).get("passed on", ()):
                found[name].append((file, way))
        return found

    def _star_files(self, path: str, star: Symbol) -> tuple[str, ...]:
        if not (root := star.values[0][0]).startswith(MODULE):
            return ()
        return self.modules.resolve(posixpath.dirname(path), root.removeprefix(MODULE)).paths

    def _ways(self, path: str) -> dict[str, Way]:
        ways: dict[str, Way] = {path: ()}
        for file in (files := [path]):  # This grows.
            for star in self.stars(file) if len(ways[file]) < MOST_HOPS else ():
                others = [p for p in self._star_files(file, star) if p not in ways]
                ways |= dict.fromkeys(others, (*ways[file], shallow(Node(file, star.name))))
                files += others
        del ways[path]
        return ways

    def _closure(self, path: str) -> tuple[list[str], list[tuple[str, Symbol]]]:
        """The files whose exports a file passes on, and the stars whose names cannot be listed."""
        files, unknown, near = [path], [], {path, *self.barrel(path).ways}
        for file in files:  # This grows.
            for star in self.stars(file):
                paths = self._star_files(file, star)
                known = [p for p in paths if p in near and self._can_list(p)]
                files += [p for p in known if p not in files]
                unknown += [] if paths and len(known) == len(paths) else [(file, star)]
        return files, unknown

    def _can_list(self, path: str) -> bool:
        facts = self.tree.facts(path)
        return bool(facts and not facts.unreadable and not self.is_commonjs(path))


class Barrel:
    """The files that one file's stars lead to."""

    def __init__(self, ways: dict[str, Way], tree: TrackedTree) -> None:
        self.ways, self._definers = ways, tree.definers(ways)

    def givers(self, exported: str) -> list[str]:
        return self._definers.get(exported, []) if self.ways and _is_passed_on(exported) else []
