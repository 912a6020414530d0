"""Overlapping git calls: most of a short check is spent waiting for one process or another."""

from collections.abc import Callable
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Future(Generic[T]):
    """Work that starts now, in a thread. Calling this waits for its result, or raises its error.

    Only for work that ends by itself: a signal reaches the main thread alone.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._thread = Thread(target=self._run, args=(work,))
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except BaseException as error:
            self._error = error

    def __call__(self) -> T:
        self._thread.join()
        if self._error:
            raise self._error
        return self._result

    def __enter__(self) -> "Future[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.join()
