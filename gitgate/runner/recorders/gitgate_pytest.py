"""A pytest plugin that leaves out the settled tests, and reports on the others."""

from __future__ import annotations

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import gitgate_log
import pytest
from gitgate_log import HERE, IN_TEST, SETTINGS

_NOTHING_COLLECTED = 5


def pytest_configure(config: Any) -> None:
    if IN_TEST not in os.environ and not config.option.collectonly:
        config.pluginmanager.register(_Session(config), "gitgate-session")
        if recorder := getattr(sys.modules.get("gitgate_trace"), "recorder", None):
            config.pluginmanager.register(_Spans(config, recorder), "gitgate-spans")


def _is_pytests_own(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("_pytest")


class _Plugin:
    def __init__(self, config: Any) -> None:
        self._root = str(config.rootpath)
        self._files: dict[str, str] = {}

    def _name(self, nodeid: str) -> str:
        """A test's id from the repository's root. Its parametrised cases count as one."""
        path, separator, name = nodeid.partition("::")
        if path not in self._files:
            real = os.path.realpath(os.path.join(self._root, path))
            self._files[path] = os.path.relpath(real, SETTINGS["root"])
        return self._files[path] + separator + name.partition("[")[0].partition("@")[0]


class _Session(_Plugin):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self._outcomes: dict[str, bool] = {}
        self._failures: set[str] = set()
        self._failed_cases: set[tuple[str, str]] = set()
        self._ran: set[str] = set()
        self._skipped: dict[str, set[str]] = defaultdict(set)  # each test's cases
        self._left_out: set[str] = set()

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.pytest_runtest_logreport(report)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        settled, only = gitgate_log.settled(), SETTINGS["only"] and set(SETTINGS["only"])
        kept: list[Any] = []
        dropped: list[Any] = []
        for item in items:
            name = self._name(item.nodeid)
            is_unwanted = only and only.isdisjoint([name, name.partition("::")[0]])
            (dropped if name in settled or is_unwanted else kept).append(item)
            self._left_out.update([name] if name in settled else ())
        if dropped:
            config.hook.pytest_deselected(items=dropped)
            items[:] = kept

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        if not session.config.pluginmanager.has_plugin("dsession"):  # That restarts its workers.
            os.environ[IN_TEST] = "1"

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self._name(report.nodeid)
        self._outcomes[name] = not report.failed and self._outcomes.get(name, True)
        if report.failed or report.outcome == "rerun":
            self._failures.add(name)
            case = report.nodeid.partition("[")[2].partition("]@")[0].rstrip("]")
            self._failed_cases.add((name, f"{case}{getattr(report, 'context', '')}"))
        is_skipped = report.skipped and not (report.when == "call" and hasattr(report, "wasxfail"))
        if is_skipped and not hasattr(report, "context"):  # That is a subtest.
            self._skipped[name].add(report.nodeid.partition("[")[2].partition("]@")[0].rstrip("]"))
        elif report.when == "call":
            self._ran.add(name)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        os.environ.pop(IN_TEST, None)
        if (SETTINGS["settled"] or SETTINGS["only"]) and exitstatus == _NOTHING_COLLECTED:
            session.exitstatus = 0  # All that this command runs is settled.
        stopped = session.shouldstop or session.shouldfail
        report = {
            "outcomes": self._outcomes,
            "failures": list(self._failures),
            "failed_cases": list(self._failed_cases),
            "ran": list(self._ran),
            "skipped": {name: sorted(cases) for name, cases in self._skipped.items()},
            "left_out": list(self._left_out),
            "complete": exitstatus in (0, 1, _NOTHING_COLLECTED) and not stopped,
        }
        with open(f"{HERE}/report-{os.urandom(8).hex()}.json", "w", encoding="utf-8") as file:
            file.write(json.dumps(report))  # `json.dump` would encode in Python.


class _Spans(_Plugin):
    def __init__(self, config: Any, recorder: Any) -> None:
        super().__init__(config)
        self._recorder = recorder
        self._span: dict[str, Any] = {}
        self._asked: dict[str, set[str]] = defaultdict(set)  # the fixtures that a shared one uses
        self._has_fixtures = False  # Without any, it saves time to take the test as one.
        recorder.log.write(is_runner=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Iterator[None]:
        name = self._name(item.nodeid)
        if self._span.get("test") != name:  # The cases of one test need no break between them.
            self._span = {"test": name, "scopes": []}
            self._recorder.switch(ends_a_test=True, **self._span)
            self._recorder.note_test(getattr(item, "function", None), hasattr(item, "dtest"))
        request, self._has_fixtures = getattr(item, "_request", None), False
        yield
        names = [*getattr(item, "fixturenames", ()), *getattr(request, "_fixture_defs", ())]
        for name in names:  # This grows.
            names += self._asked[name].difference(names)
        self._span["scopes"] += set(names).difference(self._span["scopes"])
        if nextitem is None:  # What follows, such as a coverage report, is no part of it.
            self._span = {}
            self._recorder.switch(ends_a_test=True)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        self._recorder.turn(is_in_body=self._has_fixtures)
        yield
        self._recorder.turn(is_in_body=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            self._has_fixtures |= not _is_pytests_own(fixturedef.func)
            yield
            return
        # pytest tells only the first test what a fixture has asked for by name.
        ask, asked = request.getfixturevalue, self._asked[fixturedef.argname]
        asked.update(fixturedef.argnames)

        def getfixturevalue(argname: str) -> Any:
            asked.add(argname)
            return ask(argname)

        request.getfixturevalue = getfixturevalue
        if self._span:
            self._span["scopes"].append(fixturedef.argname)
        outer = self._recorder.switch(scope=fixturedef.argname)
        yield
        self._recorder.switch(**outer)
        self._recorder.watch((fixturedef.cached_result or [None])[0], fixturedef.argname)
