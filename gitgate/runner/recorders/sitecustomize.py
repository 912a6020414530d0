"""Starts the recorders in a Python process, and keeps it on the tree under test.

A command may start a Python other than the one that gitgate provides. Whatever its editable
installs lead to in one of the user's worktrees is taken from the tree under test instead.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

from gitgate_log import HERE, SETTINGS


def _moved(path: str) -> str:
    real, root = os.path.realpath(path), SETTINGS["root"]
    for checkout in SETTINGS["checkouts"]:  # innermost first
        if real == checkout or real.startswith(checkout + os.sep):
            inner = real[len(checkout) :]
            is_installed = "site-packages" in inner or real.startswith(
                os.path.realpath(sys.base_prefix) + os.sep + "lib"
            )
            return path if checkout == root or is_installed else root + inner
    return path


class _Redirect:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        """Asks the finders that editable installs add, and corrects their answers."""
        for finder in sys.meta_path:
            origin = getattr(finder, "__module__", "")
            if "editabl" not in origin.lower():
                continue
            spec = finder.find_spec(name, path, target)
            if spec is None or not spec.origin or _moved(spec.origin) == spec.origin:
                continue
            if not os.path.exists(_moved(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return importlib.util.spec_from_file_location(name, _moved(spec.origin))
        return None


def _redirect() -> None:
    sys.path[:] = [_moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools keeps its paths in two tables
            for key, folder in getattr(module, "MAPPING", {}).items():
                module.MAPPING[key] = _moved(folder)
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(_moved, folders)
    sys.meta_path.append(_Redirect)
    sys.meta_path.insert(
        sys.meta_path.index(importlib.machinery.PathFinder) + 1, sys.meta_path.pop()
    )


class _Imports:
    """Hears of each module that is looked for, and joins the libraries that need it as they load.

    Importing those here would slow down every process that has no use for them.
    """

    def __init__(self) -> None:
        self.recorder: Any = None
        self.joins: dict[str, Any] = {"unittest.runner": self._join_unittest}

    def _join_unittest(self, module: Any) -> None:
        import gitgate_unittest

        gitgate_unittest.watch_runner(module.TextTestRunner, self.recorder)
        suite = importlib.import_module("unittest.suite").TestSuite
        gitgate_unittest.watch_suites(suite, self.recorder)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self.recorder:
            self.recorder.sought_module(name, path)
        spec: Any = name in self.joins and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_and_join(module: Any) -> None:
            execute(module)
            self.joins[name](module)

        spec.loader.exec_module = execute_and_join
        return spec


def _run_the_users_own() -> None:
    """This file hides any other of its name, so that one is run from here."""
    here = [i for i, entry in enumerate(sys.path) if os.path.abspath(entry) == HERE]
    others = [p for p in sys.path[here[-1] + 1 :] if not os.path.exists(f"{p}/gitgate_log.py")]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _start() -> None:
    _redirect()
    sys.meta_path.insert(0, imports := _Imports())
    if SETTINGS["trace"]:
        import gitgate_templates
        import gitgate_trace

        recorder = imports.recorder = gitgate_trace.recorder = gitgate_trace.Recorder()
        for name in gitgate_templates.LOADERS:
            imports.joins[name] = lambda module: gitgate_templates.watch(module, recorder)
    for name in imports.joins.keys() & sys.modules.keys():  # A `.pth` file has loaded it.
        imports.joins[name](sys.modules[name])
    _run_the_users_own()


_start()
