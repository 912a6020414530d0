"""Version numbers: a release's own, and those that both sides raised alike."""

import posixpath
import re
from collections.abc import Iterator

from gitgate.cache.snapshot import Snapshot
from gitgate.drift.exclusive import exclusive
from gitgate.drift.findings import Finding, Sides
from gitgate.graph.changes import Delta
from gitgate.languages.core.limits import LARGEST_PARSED
from gitgate.languages.packages import own_version
from gitgate.languages.roles import Role, is_test_code, role_of

# As in `FORMAT = 7`, `pub const VERSION: &str = "1.2"`, `version: 3` and `#define ABI_VERSION 4`.
_SETS_A_NUMBER = re.compile(
    r"""(?P<words>[\w\s."'\#$]+?)(?:\s*:\s*[&\w' ]+?\s*=|\s*(?:[:=]|:=)|\s)
    \s*(?P<quote>["']?)v?(?P<number>\d+(?:\.\d+[\w.+-]*)?)[Luf]?(?P=quote)
    \s*(?:as\ const)?[;,]?\s*(?:(?:\#|//).*)?""",
    re.VERBOSE,
).fullmatch
_OF_A_RELEASE = re.compile(
    r"(?i)(.*\.)?_*((app|package|pkg|lib|release|sdk|cli|project)_?)?version(_?name)?_*"
).fullmatch
_COUNTS_CHANGES = re.compile(r"(?i)version|format|schema|revision|epoch|generation").search
_OF_ANOTHER_PROJECT = re.compile(r"(?i)min|max|sdk|java|node|python|php|ruby|postgres").search
_LONGEST_LINE = 200


def is_release_version(line: str) -> bool:
    """Whether a line gives the project's own version string, which every release changes."""
    name, number = _setting(line)
    return "." in number and bool(_OF_A_RELEASE(name)) and bool({"'", '"'} & set(line))


def _setting(line: str) -> tuple[str, str]:
    """The name and the number of the version that a line sets; both "" for any other line."""
    match = _SETS_A_NUMBER(line[:_LONGEST_LINE].strip()) if _COUNTS_CHANGES(line) else None
    names = filter(_COUNTS_CHANGES, re.findall(r"[\w.]+", match["words"]) if match else ())
    return (name, match["number"]) if match and (name := next(names, "")) else ("", "")


def raised_alike(sides: Sides) -> Iterator[Finding]:
    """Git takes two equal edits for one, so one number comes to stand for two changes."""
    if not (_changes_code(sides.patch) and _changes_code(sides.drift)):
        return
    trees = (sides.base, sides.head, sides.target)
    both = set(sides.head.differing(sides.base)).intersection(sides.target.differing(sides.base))
    for path in sorted(path for path in both if all(path in tree.files for tree in trees)):
        before, ours, theirs = (_numbers(tree, path) for tree in trees)
        for name, (number, line) in ours.items():
            old, other = (numbers.get(name, (number,))[0] for numbers in (before, theirs))
            if name in theirs and _parts(old) < _parts(number) and number == other:
                message = (
                    f"both sides raised {name} from {old} to {number}, for different changes;"
                    " raise it again"
                )
                yield exclusive(sides, message, [path], [path], line)


def _changes_code(delta: Delta) -> bool:
    return any(not change.is_passive for change in delta.changes.values())


def _parts(number: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,30}", number)]


def _numbers(tree: Snapshot, path: str) -> dict[str, tuple[str, int]]:
    """By name, each version that a file gives once, and its line."""
    role, content = role_of(path), tree.read(path)
    if role == Role.MANIFEST and (version := own_version(path, content)):
        places = (n for n, line in enumerate(tree.lines(path), 1) if version in line)
        return {"the version": (version, next(places, 1))}
    # Any other version in a manifest that is data is a dependency's.
    is_script = role == Role.MANIFEST and path.endswith((".py", ".gradle", ".kts", ".gemspec"))
    is_read = (is_script or role in (Role.SOURCE, Role.DATA)) and not is_test_code(path)
    lines = tree.lines(path) if is_read and len(content) <= LARGEST_PARSED else []
    if len(lines) == 1:  # The file's name says what its number is.
        lines = [*lines, f"{posixpath.basename(path).partition('.')[0]} = {lines[0]}"][::-1]
    found: dict[str, list[tuple[str, int]]] = {}
    for place, line in enumerate(lines, 1):
        name, number = _setting(line)
        if _OF_A_RELEASE(name) or (number.isdecimal() and not _OF_ANOTHER_PROJECT(name)):
            found.setdefault(name, []).append((number, place))
    return {name: places[0] for name, places in found.items() if len(places) == 1}
