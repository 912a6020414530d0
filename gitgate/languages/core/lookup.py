"""The result of looking a name up. Each language adds what it can find."""

from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct, structs

from gitgate.languages.core.interface import Node


class Lookup(Struct):
    # All that was consulted, found or not. Whoever uses the name depends on each of these.
    trail: Sequence[Node] = ()

    def but(self, **fields: Any) -> Self:
        return structs.replace(self, **fields)

    def after(self, *earlier: Node) -> Self:
        """The same, where these were consulted first."""
        return self.but(trail=(*earlier, *self.trail))
