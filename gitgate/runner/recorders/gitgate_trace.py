"""Records which of the repository's functions run, and which of its files are opened."""

from __future__ import annotations

import _lsprof
import atexit
import contextlib
import json
import os
import shutil
import sys
import threading
from typing import Any

TRACE_TO = "GITGATE_TRACE_TO"  # the folder in which child processes leave their records
ANYTHING = ("*",)  # a child process could not be followed
UNTRACED = ("?",)  # something else took over the interpreter's hook
# Ids for `sys.monitoring`. Any function reports to the first only once. The repository's then
# report to the second once a test, so nothing else is ever slowed down again.
_FINDER, _WATCHER = 3, 4
_FILE_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect"})
_BLIND_EVENTS = frozenset({"os.system", "os.fork", "os.forkpty", "os.exec", "os.spawn"})
_EVENTS = _FILE_EVENTS | _BLIND_EVENTS | {"subprocess.Popen"}
# These read source in order to import or to quote it, which is no use of it as data.
_READS_SOURCE = ("importlib", "_frozen_importlib", "zipimport", "linecache", "tokenize", "_pytest")


class _Profiler(_lsprof.Profiler):
    """cProfile's core: the hook before 3.12. It is all C, and not the one that coverage needs."""

    def __call__(self, frame: Any, event: str, arg: Any) -> None:
        """A test borrowed the hook and put this back, as pytest-benchmark does. Calls were lost."""
        sys.setprofile(None)


class Recorder:
    """An entry is `(path,)` for a file, or `(path, line, name)` for code."""

    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._paths: dict[Any, str] = {}
        self._ran: list[Any] = []  # code objects; no set, since those of two files can be equal
        self._in_threads: dict[int, Any] = {}  # the same by id, where each call reports
        self._entries: set[tuple[Any, ...]] = set()
        self._spawned = 0
        self._profiler: Any = None
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._is_paused = False
        self._start()
        sys.addaudithook(self._auditor())
        loaded = (
            getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
        )
        if any(isinstance(file, str) and self._path(file) for file in loaded):
            self._entries.add(UNTRACED)

    def _start(self) -> None:
        monitoring = self._monitoring
        if monitoring and not any(map(monitoring.get_tool, (_FINDER, _WATCHER))):
            self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
            for tool in (_FINDER, _WATCHER):
                monitoring.use_tool_id(tool, "gitgate")
                for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
                    monitoring.register_callback(tool, event, self._started)
            monitoring.set_events(_FINDER, self._events)
            return
        self._profiler = _Profiler(subcalls=False, builtins=False)
        threading.setprofile(self._profiled)
        self._profiler.enable()

    def _started(self, code: Any, offset: int) -> Any:
        self._ran += (code,)  # No call: a thread switch here could let `take` rearm it too soon.
        return self._monitoring.DISABLE

    def _profiled(self, frame: Any, event: str, arg: Any) -> None:
        if event == "call":
            code = frame.f_code
            self._in_threads[id(code)] = code

    def _path(self, name: Any) -> str:
        """A file's path in the repository, or "" if it is not the repository's."""
        if name in self._paths:
            return self._paths[name]
        real = os.path.realpath(os.fsdecode(name)) + os.sep
        is_ours = (
            real.startswith(self._root)
            and "site-packages" not in real
            and "__pycache__" not in real
        )
        path = (
            (real[len(self._root) : -1] or ".") if is_ours and not str(name).startswith("<") else ""
        )
        if os.path.isabs(name) or str(name).startswith("<"):  # Others depend on the current folder.
            self._paths[name] = path
        return path

    def _auditor(self) -> Any:
        def hook(event: str, args: tuple[Any, ...]) -> None:  # A method is slower as a hook.
            if event in _EVENTS:
                self._audit(event, args)

        return hook

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _FILE_EVENTS:
            name = "." if args[0] is None else args[0]
            if not self._is_paused and isinstance(name, (str, bytes, os.PathLike)):
                with contextlib.suppress(Exception):  # The test must not fail on our account.
                    self._opened(os.fspath(name), sys._getframe(2))
        elif event == "subprocess.Popen":
            self._spawned += 1
            if not _is_python(args[0]):
                self._entries.add(ANYTHING)
        else:
            self._entries.add(ANYTHING)

    def _opened(self, name: Any, frame: Any) -> None:
        if path := self._path(name):
            while frame.f_back and frame.f_globals.get("__name__", "").startswith("pathlib"):
                frame = frame.f_back
            reader = frame.f_globals.get("__name__", "")
            is_source = path.endswith(".py") or os.path.isdir(name)
            if not (is_source and reader.startswith(_READS_SOURCE)):
                self._entries.add((path,))

    def take(self, children: str) -> set[tuple[Any, ...]]:
        """All that was used since the last call, by this process and by its Python children."""
        codes: list[Any] = []
        if self._profiler is not None:
            if sys.getprofile() is not self._profiler:
                self._entries.add(UNTRACED)
            self._profiler.disable()
            codes = [entry.code for entry in self._profiler.getstats()]
            self._profiler.clear()
        self._is_paused = True
        entries, self._entries = self._entries, set()
        ran = self._ran[:]
        del self._ran[: len(ran)]  # Other threads may be adding to it.
        in_threads, self._in_threads = self._in_threads, {}
        known = self._paths
        for code in (*codes, *ran, *list(in_threads.values())):
            file = code.co_filename
            if path := known[file] if file in known else self._path(file):
                entries.add(
                    (path, code.co_firstlineno or 1, getattr(code, "co_qualname", code.co_name))
                )
                if self._profiler is None:
                    for events in (0, self._events):  # Off and on again rearms it.
                        self._monitoring.set_local_events(_WATCHER, code, events)
        self._ran += _running_in_other_threads()
        entries |= self._of_children(children)
        self._is_paused = False
        if self._profiler is not None:
            self._profiler.enable()
        return entries

    def _of_children(self, folder: str) -> set[tuple[Any, ...]]:
        spawned, self._spawned = self._spawned, 0
        pool: Any = sys.modules.get("multiprocessing.process")
        entries: set[tuple[Any, ...]] = set()
        records = os.listdir(folder) if spawned or pool else []
        for name in (record for record in records if record.endswith(".json")):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                entries.update(map(tuple, json.load(file)))
            os.unlink(os.path.join(folder, name))
            spawned -= 1
        # One that is still running, was killed, or never loaded this file has left no record.
        if spawned > 0 or (pool and getattr(pool, "_children", ())):
            entries.add(ANYTHING)
        return entries


def _running_in_other_threads() -> list[Any]:
    """This code runs on, as a worker's loop does, and no hook will report it again."""
    frames: dict[int, Any] = sys._current_frames()
    frames.pop(threading.get_ident(), None)  # With gevent, that is no thread's id.
    codes = []
    for frame in frames.values():
        while frame:
            codes.append(frame.f_code)
            frame = frame.f_back
    return codes


def _is_python(program: Any) -> bool:
    with contextlib.suppress(Exception):
        if os.path.basename(os.fsdecode(program)).startswith("python"):
            return True
        with open(shutil.which(program) or program, "rb") as script:
            first = script.readline(200)
        return first.startswith(b"#!") and b"python" in first
    return False


def follow_this_process(root: str) -> None:
    """In a test's child process: leaves a record for the parent on the way out."""
    parent, name = os.environ[TRACE_TO], os.urandom(8).hex()
    own = os.path.join(parent, name)
    try:
        os.mkdir(own)
    except OSError:
        return
    os.environ[TRACE_TO] = own
    recorder = Recorder(root)

    def leave_record() -> None:
        with contextlib.suppress(OSError):
            entries = list(recorder.take(own))
            with open(own + ".part", "w", encoding="utf-8") as file:
                json.dump(entries, file)
            os.replace(own + ".part", own + ".json")

    atexit.register(leave_record)
