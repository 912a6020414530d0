"""Notes which of the repository's functions run, and which of them called which."""

from __future__ import annotations

import _lsprof
import _thread
import gc
import sys
from collections.abc import Callable
from typing import Any

# Ids for `sys.monitoring`. Any function reports to the first only once. The repository's then
# report to the second once a test, so nothing else is ever slowed down again.
_FINDER, _WATCHER = 3, 4


class _Profiler(_lsprof.Profiler):
    """cProfile's core: the hook before 3.12. It is all C, and not the one that coverage needs."""

    def __call__(self, frame: Any, event: str, arg: Any) -> None:
        """A test borrowed the hook and put this back, as pytest-benchmark does. Calls were lost."""
        sys.setprofile(None)


class Calls:
    """A call is a pair of code objects, the caller second: None for none, `...` for any.

    While `at_once` is set, it hears of each first call as it happens.
    """

    def __init__(self, is_ours: Callable[[str], object], at_once: Callable[[Any], None] | None):
        self._is_ours, self.at_once = is_ours, at_once
        self._ours: dict[str, bool] = {}
        self._ran: list[tuple[Any, Any]] = []
        self._seen: dict[int, Any] = {}  # by id, since the code of two files can be equal
        self._profiler: Any = None
        self.loading: Any = None  # the code of a module, until that has run
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self.is_blind = False  # Something else took over the hook.
        monitoring = self._monitoring
        if monitoring and not any(map(monitoring.get_tool, (_FINDER, _WATCHER))):
            self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
            for tool in (_FINDER, _WATCHER):
                monitoring.use_tool_id(tool, "gitgate")
                for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
                    monitoring.register_callback(tool, event, self._started)
            monitoring.set_events(_FINDER, self._events)
        else:
            import threading

            self._monitoring = None
            threading.setprofile(self._profiled)
            self.hook()

    def hook(self, loading: Any = None) -> None:
        """Before 3.12, only the slower hook tells of a call at once, or sees past a library."""
        if self._monitoring:
            return
        self.loading = loading
        if self._profiler is not None:
            self._profiler.disable()
        self._profiler = None if self.at_once or loading else _Profiler(builtins=False)
        if self._profiler is None:
            sys.setprofile(self._profiled)
        else:
            self._profiler.enable()

    def has_hook(self) -> bool:
        own = self._profiled if self._profiler is None else self._profiler
        return bool(self._monitoring) or sys.getprofile() == own

    def _is_file_ours(self, file: str) -> bool:
        if file not in self._ours:
            self._ours[file] = False  # Finding out runs code too.
            self._ours[file] = bool(self._is_ours(file))
        return self._ours[file]

    def caller(self, frame: Any) -> Any:
        """The nearest of the repository's functions above a frame."""
        ours, frame = self._ours, frame.f_back
        while frame and not ours.get(frame.f_code.co_filename):
            frame = frame.f_back
        return frame and frame.f_code

    def _started(self, code: Any, offset: int) -> Any:
        if self._is_file_ours(code.co_filename):
            if self.at_once:
                self.at_once(code)
            # No call follows: a thread switch there could let `take` rearm it too soon.
            self._ran += ((code, self.caller(sys._getframe(1))),)
        return self._monitoring.DISABLE

    def _profiled(self, frame: Any, event: str, arg: Any) -> None:
        if event == "call" and id(code := frame.f_code) not in self._seen:
            self._seen[id(code)] = code
            if self._is_file_ours(code.co_filename):
                if self.at_once:
                    self.at_once(code)
                self._ran.append((code, self.caller(frame)))
        elif event == "return" and frame.f_code is self.loading:
            self.hook()

    def take(self) -> list[tuple[Any, Any]]:
        """The calls since it was last asked. Before 3.12 the hook stays off until `hook`."""
        ran = self._ran[:]
        del self._ran[: len(ran)]  # Other threads may be adding to it.
        self._seen = {}
        self.is_blind |= not self.has_hook()
        if self._monitoring:
            arm, events = self._monitoring.set_local_events, self._events
            for code, _ in ran:
                arm(_WATCHER, code, 0)  # Off and on again rearms it.
                arm(_WATCHER, code, events)
        elif self._profiler is not None:
            self._profiler.disable()
            ran += self._profiled_calls()
        self._ran += self._running_in_other_threads()
        return ran

    def _profiled_calls(self) -> list[tuple[Any, Any]]:
        """The profiler names direct callers only, so all libraries count as one function."""
        calls: list[tuple[Any, Any]] = []
        is_ours = self._is_file_ours
        entries = [one for one in self._profiler.getstats() if is_ours(one.code.co_filename)]
        for entry in entries:
            callees = (callee.code for callee in entry.calls or ())
            calls += ((code if is_ours(code.co_filename) else ..., entry.code) for code in callees)
        direct = {id(code) for code, _ in calls}
        return calls + [(e.code, None if id(e.code) in direct else ...) for e in entries]

    def _running_in_other_threads(self) -> list[tuple[Any, Any]]:
        """This code runs on, as a worker's loop does, and no hook will report it again."""
        if not _thread._count():
            return []
        own, running, collects = sys._getframe(), [], gc.isenabled()
        gc.disable()  # Python 3.11 deadlocks if it collects garbage while it lists the threads.
        tops = [top for top in sys._current_frames().values() if top is not own]
        if collects:
            gc.enable()
        frame: Any
        for frame in tops:
            while frame and frame is not own:
                if self._ours.get(frame.f_code.co_filename):
                    running.append((frame.f_code, None))
                frame = frame.f_back
        return running
