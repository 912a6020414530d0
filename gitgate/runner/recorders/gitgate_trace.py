"""Records all that one process uses, in spans: a test, a set-up that tests share, or neither."""

from __future__ import annotations

import _thread
import atexit
import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from gitgate_calls import Calls
from gitgate_children import is_gone, unfollowed
from gitgate_files import Files
from gitgate_log import PARENT, Log, digest
from gitgate_paths import Paths

# Memory is looked at after each test, until that has cost these seconds and this share of the time.
_FREE, _SHARE = 0.5, 0.03
_STARTS = ("subprocess.Popen", "os.exec", "os.posix_spawn")
_EVENTS = frozenset({
    *("open", "os.listdir", "os.scandir", "sqlite3.connect", "exec", "import", "ctypes.dlopen"),
    *("os.mkdir", "os.system", "os.fork", "os.forkpty", "os.kill", *_STARTS),
})  # fmt: skip


class Recorder:
    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock = [clock]  # Tests that freeze the time replace it wherever they find it.
        self.paths = Paths()
        self.files = Files(self.paths, self.note)
        self._busy: set[int] = set()  # the threads that are running the recorder's own code
        self._calls: Calls | None = None
        self._state: Any = None
        self._labels = {""}  # what was given to `compile` in place of a file's name
        self._born, self._spent_looking = clock(), 0.0
        self._begin_log(os.environ.get(PARENT, ""))
        if hasattr(sys, "monitoring"):  # The older hook costs time, so it waits for our code.
            self._watch_calls()
        self.files.watch_lookups(self._guarded)
        self.files.watch_imports(self._guarded)
        self._watch_events()
        os.register_at_fork(after_in_child=self._forked)
        atexit.register(self._end)
        os._exit = self._ending(os._exit)

    def _begin_log(self, parent: str) -> None:
        self.log = Log(parent)
        os.environ[PARENT] = self.log.name
        self._is_urgent = bool(parent)  # A child may be killed at any time.
        self._uses: set[int] = set()
        self._aside: set[int] = set()  # the uses of the span's other part; see `turn`
        self._is_in_body = False
        self._numbers: dict[int, tuple[int, Any]] = {}  # by a code object's id, which it keeps
        self._edges: set[tuple[int, int]] = set()
        self._new_edges: set[tuple[int, int]] = set()
        self._unfollowed: list[tuple[str, Any]] = []
        self._signalled: set[int] = set()  # These processes may not get to say that they end.
        self._span: dict[str, Any] = {}
        self._began, self.files.span = self._clock[0](), 0

    def _watch_calls(self) -> None:
        self._calls = Calls(self._is_ours, self._called if self._is_urgent else None)

    def _is_ours(self, file: str) -> str:
        thread = _thread.get_ident()
        was_busy = thread in self._busy
        self._busy.add(thread)
        try:
            return self.paths[file]
        finally:
            if not was_busy:
                self._busy.discard(thread)

    def _forked(self) -> None:
        self._busy = {_thread.get_ident()}
        self._begin_log(self.log.name)
        if self._calls:
            self._calls.take()
            self._calls.at_once = self._called
            self._calls.hook()
        self._busy.clear()

    def note(self, kind: str, path: str, detail: str = "") -> None:
        """Also notes for which function, since that may keep the result."""
        self._use(number := self.log.number((kind, path, detail, 0)))
        if self._span and self._calls and (caller := self._calls.caller(sys._getframe())):
            self._new_edges.add((self._number(caller), number))

    def _use(self, number: int) -> None:
        if number not in self._uses:
            self._uses.add(number)
            if self._is_urgent:
                self.log.write(uses=[number])

    def _called(self, code: Any) -> None:
        self._guarded(lambda: self._use(self._number(code)))

    def _number(self, code: Any) -> int:
        if id(code) not in self._numbers:
            entry = ("library", "", "", 0)
            if code is not ...:
                name = getattr(code, "co_qualname", code.co_name)
                entry = ("code", self.paths[code.co_filename], name, code.co_firstlineno)
            self._numbers[id(code)] = self.log.number(entry), code
        return self._numbers[id(code)][0]

    def _guarded(self, action: Callable[..., None], *arguments: Any) -> None:
        """A test must not fail on the recorder's account, nor carry on it."""
        thread = _thread.get_ident()
        if thread in self._busy:
            return
        self._busy.add(thread)
        try:
            action(*arguments)
        except Exception as error:
            self.note("unseen", "", f"its recorder met {type(error).__name__}")
        finally:
            self._busy.discard(thread)

    def _watch_events(self) -> None:
        """No Python code may run for any other event than ours.

        Python 3.11 fails a thread that sets its profiler or tracer while another thread is in a
        hook for the same event. So the hooks are built-ins: the first assigns an event's arguments
        to its name, which is a property only for ours, and the second drops all others again.
        """
        labels = self._labels

        def listener(event: str) -> property:
            def hear(_: Any, args: tuple[Any, ...]) -> None:
                # An interpreter may call `eval` for each row, so that has to cost next to nothing.
                if event != "exec" or getattr(args[0], "co_filename", "") not in labels:
                    self._guarded(self._audit, event, args, sys._getframe().f_back)

            return property(fset=hear)

        events = type("Events", (), {event: listener(event) for event in _EVENTS})()
        sys.addaudithook(functools.partial(setattr, events))
        sys.addaudithook(vars(events).pop)

    def _audit(self, event: str, args: tuple[Any, ...], frame: Any) -> None:
        if event == "exec":
            file = args[0].co_filename
            if (path := self.paths[file]) and self._calls is None:
                self._watch_calls()
            if path and path.endswith(".py"):
                self.files.loaded(path, frame)
                if self._span and self._calls:  # What runs on import then shows its caller anew.
                    self._take_calls()
                    self._calls.hook(self._calls.loading or args[0])
            if path:
                self.files.made(path, file)
            if not (file.endswith(".py") or os.path.exists(file)):
                self._labels.add(file)
        elif frame is None or frame.f_code is digest.__code__:  # That is no use by a test.
            return
        elif event == "open":
            self.files.opened(args[0], args[2], frame)
        elif event in ("os.listdir", "os.scandir"):
            self.files.listed(args[0], frame)
        elif event == "os.mkdir":
            self.files.making_folder(args[0])
        elif event == "sqlite3.connect":
            self.files.connected(args[0], frame)
        elif event in ("import", "ctypes.dlopen"):  # Only native code comes with its file.
            file = args[event == "import"]
            if file and (path := self.paths[os.fspath(file)]):
                self.note("read", path, "shared")
                self.files.made(path, os.fspath(file))
        elif event in ("os.fork", "os.forkpty"):
            self.note("child", "")
        elif event == "os.kill":
            self._signalled.add(args[0])
        elif event == "os.system":
            self.note("unseen", "", "it starts a shell")
        elif program := unfollowed(args[0], args[1], args[-1], frame):
            self.note("unseen", "", reason := f"it starts {program}")
            self._unfollowed.append((reason, frame.f_locals.get("self")))
        else:
            self.note("child", "")

    def sought_module(self, name: str, folders: Any) -> None:
        self._guarded(self.files.sought_module, name, folders)

    def note_test(self, function: Any, is_doctest: bool) -> None:
        """A test rests on its own definition, also where that is skipped or fails to start."""
        if is_doctest:
            self.note("docstrings", "")
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        if code and self._is_ours(code.co_filename):
            self._called(code)

    def watch(self, value: Any, name: str) -> None:
        """`value` outlives the test that it was made for."""
        if self._state:
            self._state.watch(value, name)
            self._guarded(self._state.catch_up)

    def switch(self, *, ends_a_test: bool = False, **span: Any) -> dict[str, Any]:
        """Ends a span, and begins one with these fields. Returns those of the one that ended."""
        ended, self._span = self._span, span
        self._guarded(self._write_span, ended, ends_a_test)
        if span and self._state is None:
            self._guarded(self._watch_state)
        if self._calls:
            self._calls.hook()
        self._began = self._clock[0]()
        return ended

    def turn(self, is_in_body: bool) -> None:
        """Keeps what a test's own body uses apart from what its fixtures use."""
        # A fixture may have started a profiler of its own, which the test must keep.
        if is_in_body != self._is_in_body and self._calls and self._calls.has_hook():
            self._guarded(self._take_calls)
            self._uses, self._aside, self._is_in_body = self._aside, self._uses, is_in_body
            self._calls.hook()

    def _watch_state(self) -> None:
        from gitgate_state import State

        self._state = State(self.paths.__getitem__)
        self._state.catch_up()

    def _take_calls(self) -> None:
        uses, edges, numbers, number = self._uses, self._new_edges, self._numbers, self._number
        for code, caller in self._calls.take() if self._calls else ():
            known = numbers.get(id(code))
            uses.add(called := known[0] if known else number(code))
            if caller is not None:
                known = numbers.get(id(caller))
                edges.add((known[0] if known else number(caller), called))

    def _changes(self) -> list[str] | None:
        """None where looking is put off, and the next answer speaks for this test too."""
        now = self._clock[0]()
        if self._span and self._spent_looking > _FREE + _SHARE * (now - self._born):
            return None
        changes: list[str] = self._state.changes()
        self._spent_looking += self._clock[0]() - now
        return changes

    def _write_span(self, span: dict[str, Any], ends_a_test: bool) -> None:
        seconds = self._clock[0]() - self._began
        self._is_urgent = self._is_urgent and not self._span
        self._take_calls()
        if calls := self._calls:
            calls.at_once = self._called if self._is_urgent else None
            if calls.is_blind:
                self.note("unseen", "", "something else took over Python's profiler")
                calls.is_blind = False
        is_last = bool(span) and not self._span
        left = self._changes() if self._state and (ends_a_test or is_last) else None
        uses, self._uses, edges, self._new_edges = self._uses, set(), self._new_edges, set()
        aside, self._aside = self._aside, set()
        uses, body = (aside, uses) if self._is_in_body and "test" in span else (uses, aside)
        after, self.files.after = self.files.after, set()
        self._signalled -= (gone := set(filter(is_gone, list(self._signalled))))
        self.log.write(
            gone=list(gone),
            uses=list(uses),
            body=list(body),
            calls=list(edges - self._edges),
            left=left,
            opaque=self._state.opaque() if self._state and is_last else [],
            after=list(after),
            seconds=round(seconds, 4),
            number=self.files.span,
            **span,
        )
        self._edges |= edges
        self.files.span += 1
        self._unfollowed = [one for one in self._unfollowed if _is_running(one[1])]
        for reason, _ in self._unfollowed if self._span else ():
            self.note("unseen", "", reason)

    def _end(self) -> None:
        self._is_urgent, ended, self._span = True, self._span, {}
        self._guarded(self._write_span, ended, False)
        self._guarded(self.log.end)
        if self._calls:  # Other handlers may yet run.
            self._calls.hook()

    def _ending(self, exit_now: Any) -> Any:
        def end_and_exit(status: int) -> None:
            self._end()
            exit_now(status)

        return end_and_exit


def _is_running(child: Any) -> bool:
    return getattr(child, "returncode", 0) is None


recorder: Recorder | None = None  # this process's, if the run is recorded
