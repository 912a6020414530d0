"""Migrations that each side added, and that cannot both come next."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gitgate.cache.snapshot import Snapshot
from gitgate.drift.exclusive import exclusive
from gitgate.drift.findings import Finding, Sides
from gitgate.languages.core.interface import CONTENT, Node
from gitgate.languages.roles import is_prose

# A file, or a folder of a few, whose name starts with a number.
_NUMBERED = re.compile(
    r"""(?P<folder>(.*/)?)(?P<prefix>[VvUuMm]?_?|Version|Migration|Script)
    (?P<number>\d+([._-]\d+)*)(?P<title>([._ -]|[A-Z])[^/]*)?(/[^/]+)?""",
    re.VERBOSE,
).fullmatch
_MAY_MIGRATE = re.compile(
    r"(?i:migrat|evolution|upgrade)|(^|/)(db|schema)/|(^|/)(V[\d._]+__|0\d\d|\d{8})[^/]*\.[sc]ql$"
).search
_IS_A_DATABASE = re.compile(
    r"(?i)postgres|pg|mysql|maria|sqlite|oracle|mssql|sqlserver|h2|db2"
).match


class _Slot(NamedTuple):
    folder: str
    prefix: str
    number: tuple[int, ...]  # 1.2, 1_2 and 01.2.0 are one


def same_number(sides: Sides) -> Iterator[Finding]:
    """Numbers that more migrations have in the merged tree than on either side."""
    added = (
        p for p in sides.patch.paths if p in sides.merged.files and p not in sides.target.files
    )
    taken = {
        slot: path for path in added if (slot := _slot(path)) and not _has_parents(sides, path)
    }
    for slot, path in taken.items():
        trees = (sides.merged, sides.head, sides.target)
        merged, *apart = (_history(tree, slot) for tree in trees)
        is_shared = any(len(titles) > 1 for titles in apart[-1].values())  # So this tool allows it.
        titles = merged[slot.number]
        other = next((p for p in titles.values() if p in sides.target.files), None)
        if other and not is_shared and len(titles) > max(len(side[slot.number]) for side in apart):
            written, free = _written(path), _next_free(path, max(merged))
            message = f"{other} has taken the number {written}; the next free one is {free}"
            trail = (Node(path, CONTENT), Node(other, CONTENT))
            yield replace(exclusive(sides, message, [path], [other]), trail=trail)


def history_of(path: str) -> str | None:
    """The folder that all the migrations of a file's history lie in, if it may be one of them."""
    slot = _slot(path)
    return slot.folder if slot else posixpath.dirname(path) if _MAY_MIGRATE(path) else None


def _slot(path: str) -> _Slot | None:
    if not (_MAY_MIGRATE(path) and (match := _NUMBERED(path))) or is_prose(path):
        return None
    number = [int(part[:30]) for part in re.findall(r"\d+", match["number"])]
    while number[1:] and not number[-1]:
        number.pop()
    folder = match["folder"]
    # Flyway takes in the folders below its own, but each database has a history to itself.
    nested = re.fullmatch(r"(.*/migrations?/)(.+)", folder) if match["prefix"] == "V" else None
    if nested and not any(map(_IS_A_DATABASE, nested[2].split("/"))):
        folder = nested[1]
    return _Slot(folder, match["prefix"], tuple(number))


def _has_parents(sides: Sides, path: str) -> bool:
    """Such a migration is ordered by what it follows, not by its number."""
    facts = sides.merged.facts(path)
    return bool(facts and facts.migration)


def _history(tree: Snapshot, beside: _Slot) -> dict[tuple[int, ...], dict[str, str]]:
    """By number and title, a file of each migration. Its way up and its way down are one."""
    found: dict[tuple[int, ...], dict[str, str]] = defaultdict(dict)
    for path in (path for path in tree.files if path.startswith(beside.folder)):
        if (slot := _slot(path)) and slot[:2] == beside[:2] and (match := _NUMBERED(path)):
            title = re.sub(r"^\.(un)?do|[._-](up|down|rollback)\b|\.\w+$", "", match["title"] or "")
            found[slot.number][title] = path
    return found


def _written(path: str) -> str:
    match = _NUMBERED(path)
    return match["number"] if match else ""


def _next_free(path: str, last: tuple[int, ...]) -> str:
    """Spelt with this file's padding and separator."""
    written = re.findall(r"(\d+)(\D?)", _written(path))
    parts = [*last, *[0] * (len(written) - len(last))]
    parts[-1] += 1
    forms = [*written[:-1], *[(written[-1][0], written[0][1] or ".")] * len(parts)]
    spelt = (f"{n:0{len(digits)}}{after}" for n, (digits, after) in zip(parts, forms, strict=False))
    return "".join(spelt)[:-1]


def two_heads(sides: Sides) -> Iterator[Finding]:
    """Histories that have more heads in the merged tree than on either side."""
    ours, theirs = (
        [p for p in side.paths if (f := sides.merged.facts(p)) and f.migration]
        for side in (sides.patch, sides.drift)
    )
    if not ours or not theirs:
        return
    merged, *apart = (_heads(tree) for tree in (sides.merged, sides.head, sides.target))
    for history, heads in merged.items():
        if len(heads) > max(len(side.get(history, ())) for side in apart):
            own = [path for path in heads if path in ours] or heads
            other = [path for path in heads if path in theirs and path != own[0]] or heads[-1:]
            facts = sides.merged.facts(own[0])
            message = f"this migration and {other[0]} leave two heads; make one follow the other"
            line = facts.migration.line if facts and facts.migration else 1
            trail = tuple(Node(path, CONTENT) for path in heads)
            yield replace(exclusive(sides, message, own, other, line), trail=trail)


def _heads(tree: Snapshot) -> dict[str, list[str]]:
    """The migrations that no other follows, by the folder of their history."""
    tree.prepare(tree.sources)
    found = {
        path: facts.migration
        for path in tree.sources
        if (facts := tree.facts(path)) and facts.migration
    }
    apps = {posixpath.basename(posixpath.dirname(posixpath.dirname(path))) for path in found}
    followed = set()
    for path, migration in found.items():
        folder = posixpath.dirname(path)
        for parent in migration.parents:
            app, _, name = parent.rpartition("/")
            # An app's label need not be its folder's name, so only other apps' labels are foreign.
            if migration.name:
                followed.add(parent)
            elif (
                app not in apps or f"/{folder}".endswith(f"/{app}/migrations")
            ) and f"{folder}/{name}.py" != path:
                followed.add(f"{folder}/{name}.py")
    heads = defaultdict(list)
    for path, migration in found.items():
        if (migration.name or path) not in followed:
            # Alembic's revisions may be spread over dated folders below `versions`.
            heads[
                path.partition("/versions/")[0] if "/versions/" in path else posixpath.dirname(path)
            ].append(path)
    return heads
