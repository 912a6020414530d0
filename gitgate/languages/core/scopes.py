"""The local names that are in scope while a piece of code is read."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Scopes(ChainMap[str, T]):
    """What each name stands for. A name is assigned in the innermost scope."""

    @contextmanager
    def nested(self, names: Mapping[str, T] | None = None) -> Iterator[None]:
        self.maps.insert(0, dict(names or {}))
        yield
        del self.maps[0]
