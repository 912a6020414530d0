"""All that can be reached from somewhere, for relations too small to be worth arrays."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """The start and all that it leads to, each once and the nearest first."""
    seen = set(found := list(dict.fromkeys(start)))
    for item in found:  # This grows.
        for other in neighbours(item):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
