"""Nodes by number. Only the names of the files that are asked about are ever decoded."""

import copy
import marshal
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import compress, count, repeat
from typing import Any

import numpy as np

from gitgate.cache.packing import Buffer, Packed, pack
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


def _kind(path: str, name: str) -> int:
    if name.endswith(NAMED):
        return NodeKind.SHALLOW
    if not path and name.startswith("."):
        return NodeKind.MEMBER
    return _KINDS.get(name, NodeKind.OTHER)


def as_ids(numbers: Iterable[int]) -> Ids:
    return np.fromiter(numbers, np.int32)


def store_nodes(files: Iterable[tuple[str, Collection[str]]]) -> bytes:
    """A table of each path's names. Their ids follow in that order."""
    paths, counts, names, kinds = [], [], [], bytearray()
    for path, own in files:
        paths.append(path)
        counts.append(len(own))
        names.append(marshal.dumps(list(own)))
        kinds.extend(map(_kind, repeat(path), own))
    return b"".join(pack([*names, marshal.dumps((paths, counts)), kinds]))


class Nodes:
    """An immutable table. `files` holds each node's place in `paths`, and `kinds` its kind."""

    def __init__(self, stored: Buffer) -> None:
        self._stored = packed = Packed(stored)
        paths, counts = marshal.loads(packed[-2])
        self.paths: list[str] = paths
        self.files = np.repeat(np.arange(len(paths), dtype=np.int32), counts)
        self.kinds = np.frombuffer(packed[-1], np.uint8)
        self._file_of = dict(zip(paths, range(len(paths)), strict=True))
        starts = self._starts = np.cumsum([0, *counts]).tolist()
        names: Callable[[int], list[str]] = cache(lambda file: marshal.loads(packed[file]))

        @cache
        def ids_in(file: int) -> dict[str, int]:
            if file >= len(paths):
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
        more.kinds = np.concatenate(
            [self.kinds, np.fromiter((_kind(n.path, n.name) for n in new), np.uint8)]
        )
        ids[ids < 0] = as_ids(map(more._added_ids.__getitem__, lacking))
        return more, ids


def merged(tables: Sequence[tuple[Nodes, Flags]]) -> tuple[bytes, list[Ids]]:
    """One table of the flagged nodes of stored ones; and for each of those, the new ids.

    It goes file by file, since all the names at once would take far more memory.
    """
    new_ids = [np.zeros(len(nodes), np.int32) for nodes, _ in tables]
    holders = defaultdict(list)
    for place, (nodes, is_used) in enumerate(tables):
        for file in set(nodes.files[is_used].tolist()):
            holders[nodes.paths[file]].append((place, file))

    def files() -> Iterator[tuple[str, Collection[str]]]:
        next_id = count().__next__
        for path in sorted(holders):
            ids: dict[str, int] = defaultdict(next_id)
            for place, file in holders[path]:
                nodes, is_used = tables[place]
                span = slice(*nodes._starts[file : file + 2])
                names = compress(marshal.loads(nodes._stored[file]), is_used[span].tolist())
                new_ids[place][span][is_used[span]] = list(map(ids.__getitem__, names))
            yield path, ids

    return store_nodes(files()), new_ids
