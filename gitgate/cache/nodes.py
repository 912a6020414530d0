"""Nodes by number. Only the names of the files that are asked about are ever decoded."""

import copy
import marshal
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from gitgate.languages.core.interface import (
    EVERYTHING,
    IF_UNNAMED,
    IMPORTED,
    NAMED,
    ON_IMPORT,
    Node,
)

Ids = np.ndarray[Any, Any]  # of nodes
Flags = np.ndarray[Any, Any]  # a truth value for each node, or for each row
# Each file's path, its names and their count; and each node's kind.
StoredNodes = tuple[list[str], list[bytes], list[int], bytes]


class NodeKind(IntEnum):
    OTHER = 0
    SHALLOW = 1
    MEMBER = 2
    ON_IMPORT = 3
    IMPORTED = 4
    EVERYTHING = 5
    IF_UNNAMED = 6


_KINDS = {
    ON_IMPORT: NodeKind.ON_IMPORT,
    IMPORTED: NodeKind.IMPORTED,
    EVERYTHING: NodeKind.EVERYTHING,
    IF_UNNAMED: NodeKind.IF_UNNAMED,
}


def _kind(node: Node) -> int:
    if node.name.endswith(NAMED):
        return NodeKind.SHALLOW
    if not node.path and node.name.startswith("."):
        return NodeKind.MEMBER
    return _KINDS.get(node.name, 0)


def as_ids(numbers: Iterable[int]) -> Ids:
    return np.fromiter(numbers, np.int32)


def store_nodes(nodes: Sequence[Node]) -> tuple[StoredNodes, Ids]:
    """Groups nodes by file. Also gives the id that each of them then has."""
    paths = list(map(attrgetter("path"), nodes))
    order = sorted(range(len(nodes)), key=paths.__getitem__)
    ordered = list(map(nodes.__getitem__, order))
    names = {path: [n.name for n in own] for path, own in groupby(ordered, attrgetter("path"))}
    ids = np.empty(len(nodes), np.int32)
    ids[as_ids(order)] = np.arange(len(nodes))
    encoded, counts = list(map(marshal.dumps, names.values())), list(map(len, names.values()))
    return (list(names), encoded, counts, bytes(map(_kind, ordered))), ids


class Nodes:
    """An immutable table. `files` holds each node's place in `paths`, and `kinds` its kind."""

    def __init__(self, stored: StoredNodes) -> None:
        paths, encoded, counts, kinds = stored
        self.paths = paths
        self.files = np.repeat(np.arange(len(paths), dtype=np.int32), counts)
        self.kinds = np.frombuffer(kinds, np.uint8)
        self._file_of = dict(zip(paths, range(len(paths)), strict=True))
        starts = self._starts = np.cumsum([0, *counts]).tolist()
        names: Callable[[int], list[str]] = cache(lambda file: marshal.loads(encoded[file]))

        @cache
        def ids_in(file: int) -> dict[str, int]:
            if file >= len(encoded):
                return {}
            return dict(zip(names(file), range(starts[file], starts[file + 1]), strict=True))

        self._names, self._ids_in = names, ids_in
        self._added: list[Node] = []
        self._added_ids: dict[Node, int] = {}

    def __len__(self) -> int:
        return len(self.files)

    def at(self, ids: Ids) -> list[Node]:
        paths, names, starts = self.paths, self._names, self._starts
        return [
            Node(paths[file], names(file)[number - starts[file]])
            if number < starts[-1]
            else self._added[number - starts[-1]]
            for number, file in zip(ids.tolist(), self.files[ids].tolist(), strict=True)
        ]

    def id_of(self, node: Node) -> int:
        """-1 for a node that the table lacks."""
        file = self._file_of.get(node.path)
        found = None if file is None else self._ids_in(file).get(node.name)
        return self._added_ids.get(node, -1) if found is None else found

    def ids(self, nodes: Iterable[Node]) -> Ids:
        """Of those that the table has."""
        found = as_ids(map(self.id_of, nodes))
        return found[found >= 0]

    def flags(self, ids: Ids) -> Flags:
        flags = np.zeros(len(self), bool)
        flags[ids] = True
        return flags

    def has_path(self, ids: Ids) -> Flags:
        return np.asarray(self.files[ids] != self._file_of.get("", -1))

    def beside(self, ids: Ids, kind: NodeKind) -> Ids:
        """For each node, the one of that kind in its file; -1 where there is none."""
        every, by_file = np.flatnonzero(self.kinds == kind), np.full(len(self.paths), -1)
        by_file[self.files[every]] = every
        return by_file[self.files[ids]]

    def paths_of(self, ids: Ids) -> list[str]:
        return [self.paths[file] for file in set(self.files[ids].tolist())]

    def including(self, nodes: Sequence[Node]) -> tuple["Nodes", Ids]:
        """A table that has these nodes too, and their ids. Those of the others stay."""
        ids = as_ids(map(self.id_of, nodes))
        lacking = [nodes[place] for place in np.flatnonzero(ids < 0).tolist()]
        if not (new := list(dict.fromkeys(lacking))):
            return self, ids
        more = copy.copy(self)
        more._added = self._added + new
        more._added_ids = self._added_ids | {n: i for i, n in enumerate(new, len(self))}
        paths = list({n.path for n in new if n.path not in self._file_of})
        more.paths = self.paths + paths
        more._file_of = self._file_of | {p: i for i, p in enumerate(paths, len(self.paths))}
        more.files = np.concatenate([self.files, as_ids(more._file_of[n.path] for n in new)])
        more.kinds = np.concatenate([self.kinds, np.fromiter(map(_kind, new), np.uint8)])
        ids[ids < 0] = as_ids(map(more._added_ids.__getitem__, lacking))
        return more, ids
