"""Files that only one side at a time may change."""

from collections.abc import Callable, Iterator, Mapping

from gitgate.drift.findings import Finding, Sides
from gitgate.languages.core.interface import CONTENT, Node
from gitgate.languages.packages import is_generated
from gitgate.languages.roles import pins_packages


def lockfiles(sides: Sides, is_proved: Callable[[str], bool]) -> Iterator[Finding]:
    """A lockfile `is_proved` if a verifier's install refuses one that does not fit."""
    for path in filter(pins_packages, set(sides.patch.paths) & set(sides.drift.paths)):
        both = (
            Node(path, CONTENT) in sides.patch.changes
            and Node(path, CONTENT) in sides.drift.changes
        )
        if both and not is_proved(path) and is_generated(path, sides.merged.read(path)):
            message = f"both sides changed {path}, which must be generated again, not merged"
            yield exclusive(sides, message, [path], [path])


def exclusive_groups(
    sides: Sides, groups: Mapping[str, Callable[[str], bool]]
) -> Iterator[Finding]:
    for name, holds in groups.items():
        ours, theirs = (list(filter(holds, side.paths)) for side in (sides.patch, sides.drift))
        if ours and theirs:
            message = f"both sides changed the exclusive group {name}: {ours[0]} and {theirs[0]}"
            yield exclusive(sides, message, ours, theirs)


def exclusive(
    sides: Sides, message: str, ours: list[str], theirs: list[str], line: int = 1
) -> Finding:
    entries = [sides.head.files.get(p) for p in ours] + [sides.target.files.get(p) for p in theirs]
    versions = tuple(entry.oid if entry else "" for entry in entries)
    chain = tuple(dict.fromkeys([ours[0], theirs[0]]))
    return Finding(
        "exclusive", message, ours[0], line, Node(theirs[0], CONTENT), chain, versions=versions
    )
