"""All that can be reached from somewhere, for relations too small to be worth arrays."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    found = set(pending := list(start))
    for item in pending:  # This grows.
        pending += (new := set(neighbours(item)) - found)
        found |= new
    return found
