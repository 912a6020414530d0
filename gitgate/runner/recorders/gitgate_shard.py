"""A pytest plugin that keeps one job's share of the test files.

A file's job depends on its name alone, so jobs that collect differently still leave no gap.
"""

from __future__ import annotations

import hashlib
import os
from typing import Any

_NOTHING_COLLECTED = 5
with open(os.path.join(os.path.dirname(__file__), "shard"), encoding="utf-8") as _file:
    _INDEX, _TOTAL = map(int, _file.read().split("/"))


def pytest_configure(config: Any) -> None:
    if "GITGATE_IN_TEST" not in os.environ:  # A pytest that a test starts runs whole.
        config.pluginmanager.register(_Share(), "gitgate-share")


def _is_ours(item: Any) -> bool:
    digest = hashlib.sha256(os.fsencode(item.nodeid.partition("::")[0])).hexdigest()
    return int(digest, 16) % _TOTAL == _INDEX - 1


class _Share:
    def __init__(self) -> None:
        self._found_nothing = False

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        self._found_nothing = not items
        config.hook.pytest_deselected(items=[item for item in items if not _is_ours(item)])
        items[:] = filter(_is_ours, items)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if exitstatus == _NOTHING_COLLECTED and not self._found_nothing:
            session.exitstatus = 0  # All the tests fell to other jobs.
