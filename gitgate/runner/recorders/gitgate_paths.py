"""Tells the repository's files from all others."""

from __future__ import annotations

import glob
import os
import re
import sys
from posix import getcwd

from gitgate_log import SETTINGS

_ROOT = SETTINGS["root"] + os.sep
_SITE = "/site-packages/"
# What tools keep for themselves, and the version that an install takes from git's history.
_IS_NO_INPUT = re.compile(
    r"(^|/)(__pycache__|node_modules|\.git|\.tox|\.nox|\.\w+_cache|\.hypothesis|\.coverage[^/]*"
    r"|pytest-cache-files-\w+|[^/]*\.(egg|dist)-info|_*version_*\.py)(/|$)"
).search


class Paths:
    """A path of the repository is from its root, which is "."."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self.tracked = set(SETTINGS["files"])
        folders = {path.rpartition("/")[0] for path in self.tracked}
        while not folders <= self.tracked:
            self.tracked |= folders
            folders = {folder.rpartition("/")[0] for folder in folders}
        self.tracked.add(".")
        self._environment = os.path.realpath(sys.prefix) + os.sep
        self._own_installs: dict[str, set[str]] = {}

    def __getitem__(self, name: str) -> str:
        """Empty for a file that is not the repository's."""
        if name not in self._known:
            if name.startswith("<"):
                return ""
            if not name.startswith(os.sep):
                return self[f"{getcwd()}{os.sep}{name}"]
            self._known[name] = self._find(os.path.realpath(name))
        return self._known[name]

    def _find(self, real: str) -> str:
        if not (real + os.sep).startswith(_ROOT):
            return self._installed(real) if _SITE in real else ""
        path = real[len(_ROOT) :] or "."
        if path in self.tracked:
            return path
        if _SITE in real:
            return self._installed(real)
        is_tools = _IS_NO_INPUT(path) or real.startswith(self._environment)
        return "" if is_tools or path in SETTINGS["copies"] else path

    def _installed(self, real: str) -> str:
        """tox and `pip install .` run a copy of the source, which stands for its original."""
        site, _, inner = real.rpartition(_SITE)
        if site not in self._own_installs:
            self._own_installs[site] = _own_files(site + _SITE)
        if inner not in self._own_installs[site] or _IS_NO_INPUT(inner):
            return ""
        originals = (p for p in SETTINGS["files"] if p == inner or p.endswith(f"/{inner}"))
        same = (path for path in originals if _content(_ROOT + path) == _content(real))
        return next(same, os.path.relpath(real, _ROOT))


def _own_files(site: str) -> set[str]:
    """Those of the distributions that were built from the checkout."""
    # Not urllib's `quote`: this may run while urllib is being imported, and would load it twice.
    url = re.sub(rb"[^\w.~/-]", lambda m: b"%%%02X" % m[0][0], os.fsencode(SETTINGS["root"]))
    files: set[str] = set()
    for info in glob.glob(f"{glob.escape(site)}*.dist-info"):
        origin = _content(f"{info}/direct_url.json").decode()
        name = os.path.basename(info).partition("-")[0].lower()
        if url.decode() in origin or name in SETTINGS["projects"]:
            rows = _content(f"{info}/RECORD").decode().splitlines()
            files.update(row.rsplit(",", 2)[0] for row in rows if "editable" not in row)
    return {file for file in files if not file.endswith(".pth")}


def _content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
