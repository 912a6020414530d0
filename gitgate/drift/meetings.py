"""The `reverify` findings: where the two reverse cones meet."""

from collections import Counter
from collections.abc import Iterator, Mapping

from gitgate.drift.findings import Finding, Sides, label, shown_chain
from gitgate.graph.changes import Change, Delta
from gitgate.graph.cones import Cones
from gitgate.languages.interface import Node, split

_SHOWN_PER_KIND = 10  # The verdict and the tests depend on neither of these.
_NEAR = 3  # sure edges


def meetings(sides: Sides, cones: Cones) -> Iterator[Finding]:
    if not cones.observers:
        return
    direct = [
        *_reached(sides, cones, sides.patch, sides.drift, "dependency", "the target"),
        *_reached(sides, cones, sides.drift, sides.patch, "dependent", "this patch"),
    ]
    yield from direct or [_shared(sides, cones)]


def _reached(
    sides: Sides, cones: Cones, users: Delta, used: Delta, kind: str, who: str
) -> Iterator[Finding]:
    """A finding for each change of one side that the other side's changes reach, nearest first."""
    own = cones.mask(n for n, change in users.changes.items() if not change.is_passive)
    counts, told = Counter[str](), set()
    # Product code explains more than the test that calls it.
    starts = sorted(cones.roots(own), key=lambda n: ("test" in n, "@" in n))
    near, far = _near(cones.graph.edges, starts), (_NEAR + 1, "")
    for change in sorted(
        used.changes.values(), key=lambda c: (c.is_passive, near.get(c.node, far)[0], c.node)
    ):
        raised = kind if change.kind == "symbol" else change.kind
        name = change.node.partition("@")[0]
        if (
            counts[raised] == _SHOWN_PER_KIND
            or name in told
            or (kind == "dependent" and change.node in users.changes)
        ):
            continue
        if observers := set(cones.roots(own & cones.reaching([change.node]))):
            nearest = near.get(change.node, far)[1]
            start = next(n for n in (nearest, *starts) if n in observers)
            chain = cones.chain(start, [change.node]) or [start, change.node]
            chain = chain[max(i for i, step in enumerate(chain) if step in observers) :]
            if any(step.partition("@")[0] in told for step in chain[1:-1]):
                continue
            counts[raised] += 1
            told.add(name)
            message = f"{label(chain[0])} depends on {_described(change, who)}"
            if len(chain) == 1:
                message = f"both sides changed {label(change.node)}"
            cause = change.node if used is sides.drift else chain[0]
            yield _finding(sides, raised, message, chain, cause)


def _near(edges: Mapping[Node, list[Node]], starts: list[Node]) -> dict[Node, tuple[int, Node]]:
    """For each node within a few steps, their number and the first start that is so close."""
    found, level = {start: (0, start) for start in starts}, starts
    for steps in range(1, _NEAR + 1):
        known = len(found)
        for source in level:
            for target in edges.get(source, ()):
                found.setdefault(target, (steps, found[source][1]))
        level = list(found)[known:]
    return found


def _shared(sides: Sides, cones: Cones) -> Finding:
    """A third symbol that reaches both: the last one that the two paths have in common."""
    for observer in sorted(
        cones.observers, key=lambda n: (not sides.merged.symbol(n), n not in cones.graph.tests)
    ):
        ours, theirs = (cones.chain(observer, side.changes) for side in (sides.patch, sides.drift))
        if ours and theirs:
            break
    shared = [a for a, b in zip(ours, theirs, strict=False) if a == b and sides.merged.symbol(a)]
    meeting = shared[-1] if shared else observer
    changes = sides.patch.changes[ours[-1]], sides.drift.changes[theirs[-1]]
    kind = next(
        (change.kind for change in reversed(changes) if change.kind != "symbol"), "shared-observer"
    )
    both = _described(changes[0], "this patch"), _described(changes[1], "the target")
    message = f"{label(meeting)} depends on {both[0]}, and on {both[1]}"
    chain = theirs[theirs.index(meeting) :]
    return _finding(
        sides, kind, message, chain if split(meeting)[0] else [ours[-1], theirs[-1]], theirs[-1]
    )


def _described(change: Change, who: str) -> str:
    verb = (
        "added"
        if change.new and not change.old
        else "removed"
        if change.old and not change.new
        else "changed"
    )
    reason = f" (it {change.reason})" if change.reason else ""
    return f"{label(change.node)}, which {who} {verb}{reason}"


def _finding(sides: Sides, kind: str, message: str, chain: list[Node], cause: Node) -> Finding:
    trees = (sides.merged, sides.head, sides.target)
    symbol = next(filter(None, (tree.symbol(chain[0]) for tree in trees)), None)
    return Finding(
        kind,
        message,
        split(chain[0])[0],
        symbol.line if symbol else 1,
        cause,
        shown_chain(chain, trees),
    )
