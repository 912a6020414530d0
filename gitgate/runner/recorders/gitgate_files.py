"""Notes the files that a process reads, lists or looks for, and the modules that it loads."""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
from collections.abc import Callable
from opcode import opmap
from types import MethodType
from typing import Any

from gitgate_log import HERE, digest
from gitgate_paths import Paths

# These hand what they read to their caller, and keep none of it.
_PASSES_ON = re.compile(
    r"(os|io|codecs|posixpath|genericpath|pathlib|glob|shutil|gzip|bz2|lzma|zipfile|tarfile|tokenize"
    r"|configparser|contextlib|functools|filecmp|pkgutil|sqlite3|xml|inspect|importlib\.(resources"
    r"|readers|_common|_legacy)|py|_pytest\._py|gitgate_\w+)(\.|$)"
).match
# These read source in order to run, measure or quote it, which is no use of it as data.
_READS_SOURCE = re.compile(
    r"(importlib\._bootstrap|_frozen_importlib|importlib[._]metadata|zipimport|linecache|runpy"
    r"|_pytest|coverage|hypothesis|typeguard|beartype|unittest\.loader|pkg_resources|site$|__main__$)"
).match
_READS_SETTINGS = ("_pytest", "coverage.config", "coverage.tomlconfig")
_IMPORTS = ("importlib._bootstrap", "_frozen_importlib")
_MEASURES = ("getsize", "stat", "lstat", "cmp")


def _file_of(module: Any) -> Any:
    return getattr(module, "__dict__", {}).get("__file__")


class Files:
    """`note` takes an entry's kind, its path and a detail."""

    def __init__(self, paths: Paths, note: Callable[..., None]) -> None:
        self._paths, self._note = paths, note
        self._versions: dict[str, str] = {}
        self._writers: dict[str, int] = {}
        self._folders: dict[str, int] = {}  # those that this process made, and in which span
        self.span = 0
        self.after: set[int] = set()  # the earlier spans that wrote what this one has read
        self.templates: list[str] = []  # those that are being loaded, by a loader that tells

    def watch_lookups(self, guarded: Callable[..., None]) -> None:
        """No audit event tells of these."""

        def watching(original: Any) -> Any:
            def look(original: Any, *args: Any, **keywords: Any) -> Any:
                guarded(self._looked_for, args[0] if args else None, sys._getframe(1))
                return original(*args, **keywords)

            # Like the original, a method is not bound anew when a class holds it.
            stand_in = MethodType(functools.update_wrapper(look, original), original)
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                able.update([stand_in] if original in able else ())
            return stand_in

        for name in ("stat", "lstat", "access"):
            setattr(os, name, watching(getattr(os, name)))

    def watch_imports(self, guarded: Callable[..., None]) -> None:
        """Nothing tells of an import by a computed name, once the module is loaded."""
        original = importlib.import_module

        @functools.wraps(original)
        def import_module(name: str, package: str | None = None) -> Any:
            guarded(self._held, module := original(name, package), sys._getframe(1))
            return module

        importlib.import_module = import_module

    def _held(self, module: Any, frame: Any) -> None:
        if self._paths[frame.f_code.co_filename] and (path := self._path(_file_of(module))):
            self._note("held", path)

    def _looked_for(self, name: Any, frame: Any) -> None:
        if path := self._path(name):
            reader, _ = self._reader(frame)
            if not self._paths[reader.f_code.co_filename]:
                self._note("sought", path)
                return
            while frame is not reader and frame.f_back is not reader:
                frame = frame.f_back
            is_measured = frame is reader or frame.f_code.co_name in _MEASURES
            self._used("read" if is_measured and os.path.isfile(name) else "sought", path, name)

    def _path(self, name: Any) -> str:
        return self._paths[os.fsdecode(name)] if isinstance(name, (str, bytes, os.PathLike)) else ""

    def _reader(self, frame: Any) -> tuple[Any, bool]:
        """The code that wants a file, and whether it asked `inspect` for source."""
        is_inspected = False
        while frame.f_back and not self._paths[frame.f_code.co_filename]:
            module = str(frame.f_globals.get("__name__"))
            is_inspected |= module == "inspect"
            asker = frame.f_back.f_globals.get("__name__")
            if not (
                _PASSES_ON(module)
                or (module == "linecache" and asker in ("inspect", module))
                or (frame.f_code.co_name == "get_data" and asker == "pkgutil")
            ):
                break
            frame = frame.f_back
        return frame, is_inspected

    def opened(self, name: Any, flags: int, frame: Any) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        name = os.fsdecode(name)
        if name.startswith(HERE) or name.endswith(".pyc") or ".pyc." in name:
            return
        whole, path = os.path.abspath(name), self._paths[name]
        if flags & os.O_ACCMODE != os.O_WRONLY:
            if whole in self._writers and self._writers[whole] != self.span:
                self.after.add(self._writers[whole])
            if path and (whole not in self._writers or path in self._paths.tracked):
                self._read("read", path, name, frame)
        if flags & os.O_ACCMODE != os.O_RDONLY and not whole.startswith("/dev/"):
            self._writers[whole] = self.span

    def listed(self, name: Any, frame: Any) -> None:
        if path := self._path("." if name is None else name):
            self._read("listed", path, os.fsdecode(name or "."), frame)

    def making_folder(self, name: Any) -> None:
        if (path := self._path(name)) and not os.path.lexists(name):
            self._folders[path] = self.span

    def connected(self, name: Any, frame: Any) -> None:
        """A database that the tree does not hold is the run's own."""
        path = self._path(re.sub(r"^file:|\?.*", "", name) if isinstance(name, str) else name)
        if path in self._paths.tracked:
            self._read("read", path, "", frame)

    def _read(self, kind: str, path: str, name: str, frame: Any) -> None:
        reader, is_inspected = self._reader(frame)
        if self._paths[reader.f_code.co_filename]:
            self._used(kind, path, name, is_shared=is_inspected)
        elif any(f"/{path}".endswith(f"/{template}") for template in self.templates):
            # The template's name stands for each of the tree's files that it may mean.
            if path not in self._paths.tracked and os.path.exists(name):
                self._used(kind, path, name, is_shared=True)
        elif is_inspected:
            pass  # A library quotes the source, in a message or a traceback.
        elif not _READS_SOURCE(module := str(reader.f_globals.get("__name__"))) or (
            kind == "read" and not path.endswith(".py") and module.startswith(_READS_SETTINGS)
        ):
            self._used(kind, path, name, is_shared=True)  # A library may keep what it has read.

    def _used(self, kind: str, path: str, name: str, is_shared: bool = False) -> None:
        detail = "shared" if is_shared else ""
        self._note(kind, path, detail)
        if kind != "sought" and os.path.abspath(name) not in self._writers:
            self.made(path, name)

    def made(self, path: str, name: str) -> None:
        """What the tree does not hold, a build has made, unless it is a temporary folder."""
        if path not in self._paths.tracked and self._folders.get(path) != self.span:
            if not self._versions.get(path):
                self._versions[path] = digest(name)
            if self._versions[path]:
                self._note("made", path, self._versions[path])

    def loaded(self, path: str, frame: Any) -> None:
        """A module that no import statement asked for is in the hands of a library."""
        while frame and str(frame.f_globals.get("__name__")).startswith(_IMPORTS):
            frame = frame.f_back
        is_plain = (
            frame
            and self._paths[frame.f_code.co_filename]
            and frame.f_code.co_code[frame.f_lasti] == opmap["IMPORT_NAME"]
        )
        self._note("module", path, "" if is_plain else "by a library")

    def sought_module(self, name: str, folders: Any) -> None:
        if folders is None or any(map(self._path, folders)):
            self._note("name", "", name)
