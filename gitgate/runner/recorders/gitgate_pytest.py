"""A pytest plugin that runs only the tests that are owed, and reports what each one used."""

from __future__ import annotations

import importlib
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import pytest

_HERE = os.path.dirname(os.path.abspath(__file__))
_NOTHING_COLLECTED = 5
_trace = importlib.import_module("gitgate_trace")
with open(os.path.join(_HERE, "settings.json"), encoding="utf-8") as _file:
    _SETTINGS = json.load(_file)
# A pytest that a test starts is not the verifier. Recording starts before any conftest is imported.
_is_verifier = not {_trace.TRACE_TO, "GITGATE_IN_TEST"} & set(os.environ)
_recorder = _trace.Recorder(_SETTINGS["root"]) if _is_verifier and _SETTINGS["trace"] else None


def pytest_configure(config: Any) -> None:
    if _is_verifier and _trace.TRACE_TO not in os.environ and not config.option.collectonly:
        config.pluginmanager.register(_Session(config), "gitgate-session")


class _Session:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._folder = os.path.join(_HERE, f"report-{os.urandom(8).hex()}")
        os.mkdir(self._folder)
        self._owed = None if _SETTINGS["tests"] is None else set(_SETTINGS["tests"])
        self._owed_files = {test.partition("::")[0] for test in self._owed or ()}
        self._files: dict[str, str] = {}
        self._outcomes: dict[str, bool] = {}
        self._failures: set[str] = set()
        self._ran: set[str] = set()
        self._skipped: dict[str, set[str]] = defaultdict(set)  # each test's cases
        self._numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._tests: dict[str, set[int]] = {}
        self._shared: dict[str, set[int]] = {}  # by fixtures that outlive the test that made them
        self._on_import: set[int] = set()
        self._current = self._on_import

    def _name(self, nodeid: str) -> str:
        """A test's id from the repository's root. Its parametrised cases count as one."""
        path, separator, name = nodeid.partition("::")
        if path not in self._files:
            real = os.path.realpath(os.path.join(str(self._config.rootpath), path))
            self._files[path] = os.path.relpath(real, _SETTINGS["root"])
        return self._files[path] + separator + name.partition("[")[0].partition("@")[0]

    def _switch(self, to: set[int]) -> set[int]:
        """Credits what was used so far to whatever was running, and returns that."""
        entries = _recorder.take(self._folder) if _recorder else ()
        numbers = set(map(self._numbers.__getitem__, entries))  # The profiler slows Python loops.
        if "<module>" in map(itemgetter(-1), entries):
            self._on_import |= numbers
        before, self._current = self._current, to
        before |= numbers
        return before

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        """A file with nothing owed is not even imported."""
        is_file = isinstance(collector, pytest.Module) and self._owed is not None
        if is_file and self._name(collector.nodeid) not in self._owed_files:
            collector.collect = list
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.pytest_runtest_logreport(report)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if (owed := self._owed) is not None:
            names = (self._name(item.nodeid) for item in items)
            wanted = [name in owed or name.partition("::")[0] in owed for name in names]
            config.hook.pytest_deselected(items=[items[i] for i, w in enumerate(wanted) if not w])
            items[:] = [items[i] for i, w in enumerate(wanted) if w]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Iterator[None]:
        os.environ[_trace.TRACE_TO] = self._folder if _recorder else ""
        used = self._tests.setdefault(self._name(item.nodeid), set()) if _recorder else set()
        if used is not self._current:  # The cases of one test need no break between them.
            self._switch(used)
        request = getattr(item, "_request", None)
        yield
        if nextitem is None:  # What follows, such as a coverage report, is no part of it.
            self._switch(set())
        names = {*getattr(item, "fixturenames", ()), *getattr(request, "_fixture_defs", ())}
        used.update(*(self._shared[name] for name in names if name in self._shared))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            yield
            return
        test = self._switch(self._shared.setdefault(fixturedef.argname, set()))
        yield
        test |= self._switch(test)

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self._name(report.nodeid)
        self._outcomes[name] = not report.failed and self._outcomes.get(name, True)
        if report.failed or report.outcome == "rerun":
            self._failures.add(name)
        is_skipped = report.skipped and not (report.when == "call" and hasattr(report, "wasxfail"))
        if is_skipped and not hasattr(report, "context"):  # That is a subtest.
            self._skipped[name].add(report.nodeid.partition("[")[2].partition("]@")[0].rstrip("]"))
        elif report.when == "call":
            self._ran.add(name)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self._switch(set())
        os.environ.pop(_trace.TRACE_TO, None)
        if self._owed is not None and exitstatus == _NOTHING_COLLECTED:
            session.exitstatus = 0  # What is owed lies outside what this command runs.
        stopped = session.shouldstop or session.shouldfail
        report = {
            "outcomes": self._outcomes,
            "failures": list(self._failures),
            "ran": list(self._ran),
            "skipped": {name: sorted(cases) for name, cases in self._skipped.items()},
            "complete": exitstatus in (0, 1, _NOTHING_COLLECTED) and not stopped,
            "used": list(self._numbers),
            "tests": {name: list(used) for name, used in self._tests.items()},
            "on_import": list(self._on_import),
        }
        with open(self._folder + ".json", "w", encoding="utf-8") as file:
            file.write(json.dumps(report))  # `json.dump` would encode in Python.
