"""Leaves the settled tests out of unittest's runner, and Django's, and reports on the rest."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import gitgate_log
from gitgate_log import HERE, IN_TEST, SETTINGS


def watch_runner(runner: Any, recorder: Any) -> None:
    """`runner` is the class `TextTestRunner`."""
    run, make_result = runner.run, runner._makeResult
    started: list[Any] = []

    def noting_starts(self: Any) -> Any:
        result = make_result(self)
        if getattr(self, "_is_verifier", False):
            start = result.startTest

            def start_test(test: Any) -> None:
                started.append(_name(test))
                start(test)

            result.startTest = start_test
        return result

    def reporting(self: Any, tests: Any) -> Any:
        if IN_TEST in os.environ:
            return run(self, tests)
        self._is_verifier = True
        left_out: set[str] = set()
        _prune(tests, gitgate_log.settled(), set(SETTINGS["only"] or ()), left_out)
        if left_out or SETTINGS["only"]:
            vars(sys.modules["unittest.main"])["_NO_TESTS_EXITCODE"] = 0
        if recorder:
            recorder.log.write(is_runner=True)
        result = run(self, tests)
        skips = {_name(test) for test, _ in result.skipped if not hasattr(test, "test_case")}
        failed = [test for test, _ in result.failures + result.errors]
        failures = set(map(_name, failed))
        report = {
            "outcomes": {name: name not in failures for name in (*started, *skips, *failures)},
            "failures": list(failures),
            "failed_cases": [[_name(test), test.id()] for test in failed],
            "ran": list({*started, *failures} - skips),
            "skipped": {name: [""] for name in skips},
            "left_out": list(left_out),
            "complete": not result.shouldStop,
        }
        with open(f"{HERE}/report-{os.urandom(8).hex()}.json", "w", encoding="utf-8") as file:
            file.write(json.dumps(report))
        return result

    runner.run, runner._makeResult = reporting, noting_starts


def _prune(test: Any, settled: set[str], only: set[str], left_out: set[str]) -> bool:
    """Whether anything of a test or a suite is still to run."""
    if not (settled or only):
        return True
    if hasattr(test, "_tests"):
        # Django's parallel suite keeps its own list.
        lists = [test._tests, getattr(test, "subsuites", [])]
        for tests in lists:
            tests[:] = [one for one in tests if _prune(one, settled, only, left_out)]
        return any(lists)
    name = _name(test)
    left_out.update([name] if name in settled else ())
    return name not in settled and not (only and only.isdisjoint([name, name.partition("::")[0]]))


def watch_suites(suite: Any, recorder: Any) -> None:
    """`suite` is the class `TestSuite`, which calls these three before each test."""
    tear_down, set_up_module = suite._tearDownPreviousClass, suite._handleModuleFixture
    set_up_class = suite._handleClassSetUp
    running: list[Any] = []  # the result of the verifier's suite, and the process that runs it

    def switch(result: Any, **span: Any) -> bool:
        is_verifier = running == [id(result), os.getpid()]
        if is_verifier and recorder:
            recorder.switch(**span)
        return is_verifier and recorder

    def tearing_down(self: Any, test: Any, result: Any) -> None:
        if IN_TEST not in os.environ and not running:
            running[:], os.environ[IN_TEST] = [id(result), os.getpid()], "1"
        previous = getattr(result, "_previousTestClass", None)
        if previous is not type(test):
            switch(result, scope=_scope(previous or type(test)), ends_a_test=True)
        tear_down(self, test, result)
        if test is None and running == [id(result), os.getpid()]:
            switch(result)
            running.clear()
            os.environ.pop(IN_TEST, None)

    def setting_up_module(self: Any, test: Any, result: Any) -> None:
        if self._get_previous_module(result) != type(test).__module__:
            switch(result, scope=type(test).__module__)
        set_up_module(self, test, result)

    def setting_up_class(self: Any, test: Any, result: Any) -> None:
        scopes = [_scope(type(test)), type(test).__module__]
        if is_new := getattr(result, "_previousTestClass", None) is not type(test):
            switch(result, scope=scopes[0])
        set_up_class(self, test, result)
        if switch(result, test=_name(test), scopes=scopes, ends_a_test=not is_new):
            method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
            recorder.note_test(method, hasattr(test, "_dt_test"))

    suite._tearDownPreviousClass, suite._handleModuleFixture = tearing_down, setting_up_module
    suite._handleClassSetUp = setting_up_class


def _scope(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


_paths: dict[str, str] = {}


def _name(test: Any) -> str:
    """As pytest would name it."""
    case = getattr(test, "test_case", test)  # of a subtest
    file = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
    if file not in _paths:
        _paths[file] = os.path.relpath(os.path.realpath(file), SETTINGS["root"]) if file else ".."
    if _paths[file].startswith("..") or not hasattr(case, "_testMethodName"):
        return str(case.id() if hasattr(case, "id") else case)
    return f"{_paths[file]}::{type(case).__qualname__}::{case._testMethodName}"
