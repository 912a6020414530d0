"""A pytest plugin that runs only the tests that are owed, and reports on each."""

from __future__ import annotations

import json
import os
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_INSIDE = "GITGATE_TRACE_TO"  # set while a test runs: a pytest that it starts is not the verifier
_NOTHING_COLLECTED = 5


def pytest_configure(config: Any) -> None:
    if _INSIDE not in os.environ:
        with open(os.path.join(_HERE, "settings.json"), encoding="utf-8") as file:
            config.pluginmanager.register(_Session(config, json.load(file)), "gitgate-session")


class _Session:
    def __init__(self, config: Any, settings: dict[str, Any]) -> None:
        self._config = config
        self._root: str = settings["root"]
        self._owed = None if settings["tests"] is None else set(settings["tests"])
        self._outcomes: dict[str, bool] = {}

    def _name(self, nodeid: str) -> str:
        """A test's id from the repository's root. Its parametrised cases count as one."""
        path, separator, name = nodeid.partition("::")
        path = os.path.relpath(os.path.realpath(str(self._config.rootpath / path)), self._root)
        return path + separator + name.partition("[")[0]

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if self._owed is not None:
            owed = self._owed
            kept = [
                i for i in items if {(name := self._name(i.nodeid)), name.partition("::")[0]} & owed
            ]
            config.hook.pytest_deselected(items=list(set(items) - set(kept)))
            items[:] = kept

    def pytest_runtest_logstart(self) -> None:
        os.environ[_INSIDE] = ""

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self._name(report.nodeid)
        self._outcomes[name] = not report.failed and self._outcomes.get(name, True)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if self._owed is not None and exitstatus == _NOTHING_COLLECTED:
            session.exitstatus = 0  # What is owed lies outside what this command runs.
        stopped = session.shouldstop or session.shouldfail
        report = {"outcomes": self._outcomes, "complete": exitstatus in (0, 1, 5) and not stopped}
        with open(os.path.join(_HERE, f"report-{os.urandom(8).hex()}.json"), "w") as file:
            json.dump(report, file)
