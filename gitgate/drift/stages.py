"""The drift of a patch that has caught up, taken in stages: from each catch-up to the next.

Comparing the base with the target misses what was added and then removed, what was changed and
then changed back, and what the patch itself has since overwritten. The patch may rely on any of it.
"""

import posixpath
import re
from collections.abc import Sequence

from gitgate.drift.findings import Finding, Sides
from gitgate.graph.changes import Change, Delta
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import EXISTS, ON_IMPORT, Node

_MOST_LINKED = 3  # stages whose old tree joins the graph


def hidden_drift(sides: Sides, stages: Sequence[Delta]) -> list[Delta]:
    """The changes that `sides.drift` lacks, each under the last stage that made it."""
    seen, hidden = set(sides.drift.changes), list[Delta]()
    for stage in reversed(stages):
        changes = {
            n: change
            for n, change in stage.changes.items()
            if n not in seen or _is_import_of_new_file(change, stage, sides)
        }
        if changes:
            seen.update(changes)
            paths = sorted({change.path for change in changes.values()})
            if len(hidden) < _MOST_LINKED:
                hidden.append(Delta(stage.old, sides.merged, paths, changes))
            else:
                # Without the old edges, whoever imports these files may have relied on them.
                code = (c.path for c in changes.values() if c.old or c.new)
                changes |= {n: Change(n) for n in [Node(path, ON_IMPORT) for path in code]}
                hidden.append(Delta(sides.merged, sides.merged, paths, changes))
    return hidden


def _is_import_of_new_file(change: Change, stage: Delta, sides: Sides) -> bool:
    """What such a change loads, or which cycle it closes, shows only beside the file's old self."""
    is_new = change.path in stage.old.files and change.path not in sides.head.files
    return is_new and change.new is not None and change.new.kind == Kind.IMPORT


def telling_stages(sides: Sides, stages: Sequence[Delta]) -> list[int]:
    """The stages from whose start a clash may show that does not from the base.

    That takes something which the patch changes, or a constant which it reads, in a version that
    came after the base and did not last. Of many such versions, the last shows the clash if any
    does, and the first gives the finding the id that it had at the time.
    """
    reads = sides.merged.index().faults(sides.patch.paths).values()
    subjects = {*sides.patch.changes, *(read[-1] for own in reads for read in own.constants)}
    versions: dict[Node, list[int]] = {}
    for index, stage in enumerate(stages):
        for subject in subjects.intersection(stage.changes):
            versions.setdefault(subject, []).append(index + 1)
    passing = (starts[:-1] for starts in versions.values() if starts[1:])
    return sorted({index for starts in passing for index in (starts[0], starts[-1])})


def may_have_caused(stage: Delta, fault: Finding) -> bool:
    """Whether it changed what the fault's trail leads through, or removed a namesake of its end."""
    if not stage.changes.keys().isdisjoint(fault.trail):
        return True
    return any(
        fault.kind == "exclusive"
        or (change.node.name == EXISTS and change.path not in stage.new.files)
        or (change.old and _word(change.node) in map(_word, fault.trail[-1:]))
        for change in stage.changes.values()
        if is_near(change.path, fault)
    )


def is_near(path: str, fault: Finding) -> bool:
    """Whether a file lies beside one on the fault's trail, or bears the name of its end."""
    files = filter(None, (step.path for step in fault.trail))
    return posixpath.dirname(path) in map(posixpath.dirname, files) or any(
        _word(end) in re.split("[/.]", path) for end in fault.trail[-1:]
    )


def _word(symbol: Node) -> str:
    """The last word of a node's name, as `b` of `A.b` and of `<module a.b>`."""
    return "".join(re.findall(r"[\w$-]+", symbol.name.partition("@")[0])[-1:])
