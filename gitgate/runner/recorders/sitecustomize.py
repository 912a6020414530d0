"""Starts the recorders in a Python process, and keeps it on the tree under test.

A command may start a Python other than the one that gitgate provides. Whatever its editable
installs lead to in one of the user's worktrees is taken from the tree under test instead.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(_HERE, "settings.json"), encoding="utf-8") as _file:
    SETTINGS = json.load(_file)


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


class _AwaitUnittest:
    """Importing unittest here would slow down every process that has no use for it."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "unittest.main":  # `unittest` imports its runner just before or within this.
            runner = importlib.import_module("unittest.runner").TextTestRunner
            importlib.import_module("gitgate_unittest").watch(runner, _HERE, SETTINGS["root"])


def _run_the_users_own() -> None:
    """This file hides any other of its name, so that one is run from here."""
    here = [i for i, entry in enumerate(sys.path) if os.path.abspath(entry) == _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path[here[-1] + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_redirect()
sys.meta_path.insert(0, _AwaitUnittest)
_run_the_users_own()
if os.environ.get("GITGATE_TRACE_TO"):  # A test started this process.
    importlib.import_module("gitgate_trace").follow_this_process(SETTINGS["root"])
