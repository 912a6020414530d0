"""Reports which tests ran under unittest's runner, which is Django's too."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_IN_TEST = "GITGATE_IN_TEST"  # A runner that a test starts is not the verifier.


def watch(runner: Any, folder: str, root: str) -> None:
    """`runner` is the class `TextTestRunner`."""
    run, make_result = runner.run, runner._makeResult
    started: list[Any] = []

    def noting_starts(self: Any) -> Any:
        result = make_result(self)
        if getattr(self, "_is_verifier", False):
            start = result.startTest

            def start_test(test: Any) -> None:
                started.append(_name(test, root))
                start(test)

            result.startTest = start_test
        return result

    def reporting(self: Any, tests: Any) -> Any:
        if _IN_TEST in os.environ or "GITGATE_TRACE_TO" in os.environ:
            return run(self, tests)
        os.environ[_IN_TEST], self._is_verifier = "1", True
        try:
            result = run(self, tests)
        finally:
            os.environ.pop(_IN_TEST, None)
        outcomes = dict.fromkeys(started, "passed")
        skips = (test for test, _ in result.skipped if not hasattr(test, "test_case"))
        outcomes.update((_name(test, root), "skipped") for test in skips)
        outcomes.update(
            (_name(test, root), "failed") for test, _ in result.failures + result.errors
        )
        with open(os.path.join(folder, f"outcomes-{os.urandom(8).hex()}.json"), "w") as file:
            json.dump(list(outcomes.items()), file)
        return result

    runner.run, runner._makeResult = reporting, noting_starts


def _name(test: Any, root: str) -> str:
    """As pytest would name it."""
    case = getattr(test, "test_case", test)  # of a subtest
    file = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
    path = os.path.relpath(os.path.realpath(file), root)
    if not file or path.startswith("..") or not hasattr(case, "_testMethodName"):
        return str(case.id())
    return f"{path}::{type(case).__qualname__}::{case._testMethodName}"
