"""Runs jobs on every usable core.

Each worker has a pipe of its own, so that its death is an end of file. With the shared queue of
`concurrent.futures`, one that is killed in mid-answer can leave the rest waiting for ever.
"""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from gitgate.errors import UnknownStateError, UsageError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")
_MOST = 8  # Each takes memory, and a container may be shown far more cores than it gets.


class WorkerDiedError(UnknownStateError):
    def __init__(self, status: int, job: Any) -> None:
        cause = signal.strsignal(-status) if status < 0 else f"exit code {status}"
        hint = "it may have run out of memory; try again with GITGATE_WORKERS=1"
        super().__init__(f"a worker process died ({cause})", hint)
        self.job = job


def worker_count() -> int:
    if given := os.environ.get("GITGATE_WORKERS"):
        if not given.isdecimal() or not int(given):
            raise UsageError(f"GITGATE_WORKERS is {given!r}", "set it to 1 or more, or unset it")
        return int(given)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cores, _MOST)


def in_parallel(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    is_risky: Callable[[Job], bool] = lambda _: False,
    shift: int | None = None,
) -> Iterator[Result]:
    """The results in any order. Jobs are drawn as workers fall idle.

    Workers are forks, so `work` may be a closure. It must not use a pipe that it inherits. After
    `shift` jobs a worker is replaced, which frees whatever it has built up. With one job or one
    core there is no fork, unless the first job risks a crash or they outlast a shift.
    """
    pending = iter(jobs)
    first = list(islice(pending, (shift or 1) + 1))
    is_long = shift and len(first) > shift
    most = worker_count() if len(first) > 1 else 1
    if most == 1 and not is_long and not any(map(is_risky, first)):
        yield from map(work, chain(first, pending))
        return
    pool = _Pool(work, most, shift)
    try:
        for job in chain(first, pending):
            yield from pool.submit(job)
        while pool.pids:
            pipe, result = pool.receive()
            pool.dismiss(pipe)
            yield result
    finally:
        for pipe in list(pool.pids):
            pool.dismiss(pipe)


class _Pool(Generic[Job, Result]):
    """Every worker in it has exactly one job."""

    def __init__(self, work: Callable[[Job], Result], most: int, shift: int | None) -> None:
        self._work, self._most, self._shift = work, most, shift
        self.pids: dict[Connection, int] = {}
        self._jobs: dict[Connection, Job] = {}
        self._given: Counter[Connection] = Counter()

    def submit(self, job: Job) -> list[Result]:
        """Gives the result that had to be waited for, if any."""
        done = []
        if len(self.pids) >= self._most or not (pipe := self._start()):
            if not self.pids:
                return [self._work(job)]
            pipe, result = self.receive()
            done.append(result)
            if self._given[pipe] == self._shift:
                self.dismiss(pipe)
                del self._jobs[pipe]
                return done + self.submit(job)
        self._jobs[pipe] = job
        self._given[pipe] += 1
        try:
            pipe.send(job)
        except OSError:
            self._report_death(pipe)
        return done

    def receive(self) -> tuple["Connection", Result]:
        from multiprocessing.connection import wait

        ready = wait(list(self.pids))
        pipe = next(one for one in self.pids if one in ready)
        try:
            result, error = pipe.recv()
        except (EOFError, OSError):
            self._report_death(pipe)
        if error:
            raise error
        return pipe, result

    def dismiss(self, pipe: "Connection") -> int:
        pid = self.pids.pop(pipe)
        pipe.close()
        with suppress(ProcessLookupError, ChildProcessError):  # as where SIGCHLD is ignored
            os.kill(pid, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return 0

    def _report_death(self, pipe: "Connection") -> NoReturn:
        raise WorkerDiedError(self.dismiss(pipe), self._jobs[pipe]) from None

    def _start(self) -> "Connection | None":
        from multiprocessing.connection import Pipe

        try:
            ours, theirs = Pipe()
            pid = os.fork()
        except OSError:  # A sandbox may allow no more processes.
            self._most = len(self.pids)
            return None
        if not pid:
            try:
                for pipe in (ours, *self.pids):  # so that each worker ends when the parent does
                    pipe.close()
                self._serve(theirs)
            finally:
                os._exit(1)
        theirs.close()
        self.pids[ours] = pid
        return ours

    def _serve(self, pipe: "Connection") -> NoReturn:
        while True:
            job = pipe.recv()
            try:
                pipe.send((self._work(job), None))
            except Exception as error:
                pipe.send((None, error))
