"""The `reverify` findings: where the two reverse cones meet."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gitgate.drift.findings import Finding, Sides, label, shown_chain
from gitgate.graph.changes import Change, Delta
from gitgate.graph.cones import Cones
from gitgate.graph.graph import Graph
from gitgate.graph.relation import distinct
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import NOWHERE, Node

# The verdict and the tests depend on none of these.
_SHOWN_PER_KIND = 10
_EXPLAINED = 30  # changes of one side whose chains are worked out
_NEAR = 3  # sure edges
# Steps that stand for a doubt, not for a reference, and what to call each.
_GUESSES = {
    re.compile(r"<(.*library|a framework|a request|injection by)"): "a library or framework",
    re.compile(r"\..*[*<]|<(code under|a member looked|a module imported)"): "a computed name",
}


@dataclass
class _Group:
    """Changes that one finding tells: the first, and the number of the others."""

    kind: str
    change: Change
    chain: list[Node]
    guess: str
    more: int = 0


def impacts(sides: Sides, cones: Cones) -> Iterator[Finding]:
    """What each side's changes reach of the other's or, failing that, what reaches both."""
    if not cones.observing:
        return
    ours = _groups(cones, sides.patch, sides.drift, "dependency")
    theirs = _groups(cones, sides.drift, sides.patch, "dependent")
    if any(group.kind == "dependency" and group.guess for group in ours):
        theirs = [g for g in theirs if not (g.kind == "dependent" and g.guess)]  # the same doubt
    for group in ours:
        yield _told(sides, group, "the target", group.change.node)
    for group in theirs:
        yield _told(sides, group, "this patch", group.chain[0])
    if not (ours or theirs):
        yield _shared(sides, cones)


def _groups(cones: Cones, users: Delta, used: Delta, kind: str) -> list[_Group]:
    """The changes of one side that the other side's reach, nearest first."""
    own = cones.mask(n for n, change in users.changes.items() if not change.is_passive)
    # Product code explains more than the test that calls it.
    starts = cones.roots(own)
    starts.sort(key=lambda n: (_is_import(users, n), "test" in str(n), "@" in n.name))
    near, far = _near(cones.graph, starts, used.changes), (_NEAR + 1, NOWHERE)
    groups: dict[tuple[str, str], _Group] = {}
    told, explained = set[Node | str](), Counter[str]()
    for change in sorted(
        used.changes.values(), key=lambda c: (c.is_passive, near.get(c.node, far)[0], c.node)
    ):
        raised = kind if change.kind == "symbol" else change.kind
        name = change.node.bare()
        is_told = name in told or (change.is_passive and change.path in told)
        if is_told or (kind == "dependent" and change.node in users.changes):
            continue
        if not (reached := own & cones.reaching([change.node])):
            continue
        told |= {name, change.path}
        place = change.path if change.kind == "symbol" else posixpath.splitext(change.path)[1]
        if group := groups.get((raised, place)):
            group.more += 1
        elif explained[raised] < _EXPLAINED:
            explained[raised] += 1
            observers = set(cones.roots(reached))
            start = next(n for n in (near.get(change.node, far)[1], *starts) if n in observers)
            chain = cones.chain(start, [change.node]) or [start, change.node]
            chain = chain[max(i for i, step in enumerate(chain) if step in observers) :]
            guess = _guess_in(chain)
            first = _Group(raised, change, chain, guess)
            group = groups.setdefault((raised, "\0" if guess else place), first)
            group.more += group is not first
    by_kind = ([g for g in groups.values() if g.kind == raised] for raised in explained)
    return [group for alike in by_kind for group in alike[:_SHOWN_PER_KIND]]


def _is_import(side: Delta, symbol: Node) -> bool:
    change = side.changes.get(symbol)
    return bool(change and (one := change.new or change.old) and one.kind == Kind.IMPORT)


def _guess_in(chain: list[Node]) -> str:
    marks = [step.name for step in chain if not step.path]
    return next((what for sign, what in _GUESSES.items() if any(map(sign.match, marks))), "")


def _told(sides: Sides, group: _Group, who: str, cause: Node) -> Finding:
    side = sides.drift if who == "the target" else sides.patch
    chain, user = group.chain, label(group.chain[0])
    if any(_is_import(one, chain[0]) for one in (sides.patch, sides.drift)) and chain[1:]:
        user = f"importing {chain[0].path}"
    what = _described(group.change, side, who, chain[0])
    more = f", and {group.more} more such change{'s' * (group.more > 1)}" * bool(group.more)
    if len(chain) == 1:
        message = f"both sides changed {user}{more}"
    elif group.guess:
        message = f"through {group.guess}, {user} may reach {what}{more}"
    else:
        message = f"{user} depends on {what}{more}"
    return replace(_finding(sides, group.kind, message, chain, cause), is_guess=bool(group.guess))


def _near(graph: Graph, starts: list[Node], ends: Iterable[Node]) -> dict[Node, tuple[int, Node]]:
    """For each end within a few steps, their number and the first start that is so close."""
    nodes, none = graph.nodes, len(starts)
    first, steps = np.full(len(nodes), none, np.int32), np.zeros(len(nodes), np.int8)
    level = nodes.ids(starts)
    first[level] = np.arange(len(starts))
    for step in range(1, _NEAR + 1):
        level = level[nodes.has_path(level)]
        which, targets = graph.edges.expand(level)
        is_new = first[targets] == none
        np.minimum.at(first, targets[is_new], first[level[which[is_new]]])
        steps[level := distinct(targets[is_new])] = step
    found = ((end, nodes.id_of(end)) for end in ends)
    return {end: (int(steps[i]), starts[first[i]]) for end, i in found if first[i] != none}


def _shared(sides: Sides, cones: Cones) -> Finding:
    """A third symbol that reaches both: the last one that the two paths have in common."""
    tests = cones.observing & cones.tests
    observers = [*cones.roots(tests), *cones.roots(cones.observing & ~tests)]
    for observer in itertools.chain(filter(sides.merged.symbol, observers), observers):
        ours, theirs = (cones.chain(observer, side.changes) for side in (sides.patch, sides.drift))
        if ours and theirs:
            break
    shared = [a for a, b in zip(ours, theirs, strict=False) if a == b and sides.merged.symbol(a)]
    meeting = shared[-1] if shared else observer
    changes = sides.patch.changes[ours[-1]], sides.drift.changes[theirs[-1]]
    kind = next(
        (change.kind for change in reversed(changes) if change.kind != "symbol"), "shared-observer"
    )
    both = (
        _described(changes[0], sides.patch, "this patch", meeting),
        _described(changes[1], sides.drift, "the target", meeting),
    )
    message = f"{label(meeting)} depends on {both[0]}, and on {both[1]}"
    if guess := _guess_in([*ours, *theirs]):
        message += f", at least through {guess}"
    route = theirs[theirs.index(meeting) :]
    return _finding(
        sides, kind, message, route if meeting.path else [ours[-1], theirs[-1]], theirs[-1]
    )


def _described(change: Change, side: Delta, who: str, user: Node) -> str:
    was, remains = bool(change.old), bool(change.new)
    if not (was or remains):
        was, remains = change.path in side.old.files, change.path in side.new.files
    verb = "changed" if was == remains else "added" if remains else "removed"
    reason = f" (it {change.reason})" if change.reason else ""
    name, symbol = label(change.node), change.new or change.old
    if symbol and symbol.kind == Kind.IMPORT and symbol.name.isidentifier():
        name = f"the import of {name}"
    is_elsewhere = change.path != user.path and change.path not in name
    return f"{name}{f' in {change.path}' * is_elsewhere}, which {who} {verb}{reason}"


def _finding(sides: Sides, kind: str, message: str, chain: list[Node], cause: Node) -> Finding:
    trees = (sides.merged, sides.head, sides.target)
    symbol = next(filter(None, (tree.symbol(chain[0]) for tree in trees)), None)
    return Finding(
        kind,
        message,
        chain[0].path,
        symbol.line if symbol else 1,
        cause,
        shown_chain(chain, trees),
    )
