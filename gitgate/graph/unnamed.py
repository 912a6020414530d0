"""Edges to what code reaches without spelling it: by a pattern, or by a library's convention."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import translate

import numpy as np

from gitgate.cache.nodes import NodeKind, as_ids
from gitgate.cache.records import word_key
from gitgate.graph.graph import Graph
from gitgate.graph.relation import Relation, packed
from gitgate.languages.core.interface import UNNAMED_MEMBER, member_node

_NOT_BY_PATTERN = (member_node("__doc__").name, member_node("__subclasses__").name)
_WILDCARDS = re.compile(r"[*?]|\[.*")


def with_unnamed_modules(graph: Graph) -> Graph:
    """Links a file's IF_UNNAMED to all of it, if no other file imports it."""
    nodes, users = graph.nodes, graph.edges.inverse()
    unnamed = np.flatnonzero(nodes.kinds == NodeKind.IF_UNNAMED)
    unnamed = unnamed[users.degrees(unnamed) > 0]
    unnamed = unnamed[nodes.beside(unnamed, NodeKind.EVERYTHING) >= 0]
    files, whole = nodes.files[unnamed], nodes.beside(unnamed, NodeKind.EVERYTHING)
    which, importers = users.expand(nodes.beside(unnamed, NodeKind.IMPORTED))
    is_foreign = nodes.has_path(importers) & (nodes.files[importers] != files[which])
    which, importers = which[is_foreign], importers[is_foreign]
    # Whoever takes it whole may only be spelling its name for a library.
    is_named = np.zeros(len(unnamed), bool)
    is_named[which[~np.isin(packed(which, importers), packed(*users.expand(whole)))]] = True
    return replace(graph, edges=graph.edges + Relation.of(unnamed[~is_named], whole[~is_named]))


def with_member_patterns(graph: Graph) -> Graph:
    """Links each pattern to the members that fit it. Only a trigger is worth reaching."""
    nodes, conditional = graph.nodes, graph.tables.conditional
    triggers = np.flatnonzero((nodes.kinds == NodeKind.MEMBER) & nodes.flags(conditional[:, 0]))
    ids = {n.name: i for n, i in zip(nodes.at(triggers), triggers.tolist(), strict=True)}
    members = sorted(name for name in ids if name not in _NOT_BY_PATTERN)
    every = np.flatnonzero(nodes.kinds == NodeKind.MEMBER)
    used = every[(graph.edges.inverse().degrees(every) > 0) | nodes.flags(conditional[:, 2])[every]]
    patterns, fitting = list[int](), list[int]()
    for number, node in zip(used.tolist(), nodes.at(used), strict=True):
        if node == UNNAMED_MEMBER or "*" in node.name:
            found = (
                _unspelled(graph, members) if node == UNNAMED_MEMBER else _fit(members, node.name)
            )
            fitting += map(ids.__getitem__, found)
            patterns += [number] * (len(fitting) - len(patterns))
    return replace(graph, edges=graph.edges + Relation.of(as_ids(patterns), as_ids(fitting)))


def _fit(members: list[str], pattern: str) -> Iterator[str]:
    start, *rest = _WILDCARDS.split(pattern)
    near = members[bisect_left(members, start) : bisect_left(members, f"{start}\U0010ffff")]
    longest = max(rest, key=len)
    if near := [member for member in near if longest in member]:
        yield from filter(re.compile(translate(pattern)).match, near)


def _unspelled(graph: Graph, members: list[str]) -> Iterator[str]:
    usual = [member for member in members if "__" not in member]
    spelled = graph.tree.index().has_keys([word_key(member[1:]) for member in usual])
    return (member for member, is_spelled in zip(usual, spelled, strict=True) if not is_spelled)
