"""Tests that are chosen to run."""

from collections.abc import Collection
from dataclasses import dataclass

from gitgate.languages.core.interface import Language


@dataclass(frozen=True)
class Selection:
    tests: tuple[str, ...] = ()  # each a path or `path::name`
    everything: bool = False  # the tests cannot be narrowed
    unlisted: tuple[str, ...] = ()  # the folders where that is so, if it is not so everywhere
    languages: frozenset[Language] = frozenset()  # of all the code that may observe the changes
    exact: tuple[str, ...] = ()  # `tests`, with single ones where those give a file for them

    def holds(self, test: str) -> bool:
        """A test file is held if any of its tests is."""
        path = test.partition("::")[0]
        return self.everything or any(
            one in (test, path) or one.startswith(f"{test}::") for one in self.tests
        )


def shorten(chosen: set[str], every: Collection[str]) -> tuple[str, ...]:
    """The chosen tests, with a file's path in place of all the tests in it."""
    partial = {test.partition("::")[0] for test in every if "::" in test and test not in chosen}
    whole = {test.partition("::")[0] for test in chosen} - (partial - chosen)
    return tuple(sorted(whole | {test for test in chosen if test.partition("::")[0] not in whole}))
