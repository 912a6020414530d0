"""Whether an edit since an earlier run accounts for a test that no longer runs.

It goes by the text and its indentation, since reports come from runners of every language.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.runs import Results
from gitgate.languages.roles import Role, role_of

_SKIPS = re.compile(
    r"(?i)skip|todo|xfail|\bx(it|test|describe)\b|runIf|go:build|pytestmark|__test__"
    r"|^\s*(@|#\[)(?!.*(parametrize|patch|override_settings))"  # any other decorator may skip
).search
_OPENS_A_TEST = re.compile(
    r"\s*((async )?def test|func Test|class |x?(it|test|describe)[.(])"
).match
_DECLARES = re.compile(r"(import|from) |(?!pytestmark|__test__)\w+ *=").match
_CHOOSES = re.compile(
    r"(?i)skip|ignore|clude|select|test_?(paths|match|regex)|addopts|python_|\"test"
).search


class Excuses:
    """`own` are the paths that the patch changes."""

    def __init__(self, then: Snapshot, now: Snapshot, own: set[str]) -> None:
        self._then, self._now, self._own = then, now, own

    @cached_property
    def _changed(self) -> list[str]:
        return self._now.differing(self._then)

    def cover(self, test: str, before: Results, after: Results) -> bool:
        path, *names = test.split("::")
        if test not in after.tests and self._is_gone(path, names, before, after):
            return True
        homes = [path]
        if path not in self._then.files:  # Go's reports and JUnit's name no file.
            names = re.split(r"[/(\[]", test.rpartition("::")[2])[:1]
            homes = [p for p in self._changed if _spells(self._now.lines(p), names[0])]
        if any(_skips(lines, at, names) for home in homes for lines, at in self._edits(home)):
            return True
        # The runner's settings excuse the target's tests, but not those that the patch brings.
        settings = filter(_configures_tests, self._changed)
        excusing = (p for p in settings if path not in self._own or p in self._own)
        return any(_CHOOSES(lines[at]) for p in excusing for lines, at in self._edits(p))

    def _is_gone(self, path: str, names: list[str], before: Results, after: Results) -> bool:
        """Removed, renamed, moved to another class or suite, or named only as it runs."""
        lines = self._now.lines(path)
        if not names or not all(_spells(lines, name) for name in names):
            return True
        new = after.tests.keys() - before.tests.keys()
        return any(one.startswith(f"{path}::") and one.endswith(f"::{names[-1]}") for one in new)

    def _edits(self, path: str) -> Iterator[tuple[list[str], int]]:
        """Each line that was added or removed: the version that has it, and its index there."""
        if path in self._changed:
            old, new = self._then.lines(path), self._now.lines(path)
            for lines, other in ((new, old), (old, new)):
                extra = Counter(lines) - Counter(other)
                yield from ((lines, index) for index, line in enumerate(lines) if line in extra)


def _spells(lines: list[str], name: str) -> bool:
    code = "\n".join(line for line in lines if not line.lstrip().startswith(("#", "//")))
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code))


def _skips(lines: list[str], index: int, names: list[str]) -> bool:
    """Whether a line may skip the test that has these names: its own, its class's, its suite's."""
    line = lines[index]
    if ".only" in line:  # That skips all the others.
        return True
    if not _SKIPS(line) or _DECLARES(line):
        return False
    if line.lstrip().startswith(("@", "#[")):
        decorated = (text for text in lines[index:] if re.search(r"\b(def|class|fn|void) ", text))
        owner = next(decorated, "")
    else:
        owner = next(filter(_OPENS_A_TEST, _enclosing(lines, index)), "")
    return not owner or any(_spells([owner], name) for name in names)


def _enclosing(lines: list[str], index: int) -> Iterator[str]:
    """A line, and the first line of each block that it lies in, innermost first."""
    depth = len(lines[index]) + 1
    for line in filter(str.strip, reversed(lines[: index + 1])):
        if (indent := len(line) - len(line.lstrip())) < depth:
            depth = indent
            yield line


def _configures_tests(path: str) -> bool:
    is_settings = role_of(path) in (Role.CONFIG, Role.MANIFEST)
    return is_settings or posixpath.basename(path) == "conftest.py"
