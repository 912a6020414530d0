"""A class's ancestors, and what they leave it to implement."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.limits import MOST_ANCESTORS

Class = TypeVar("Class", bound=Hashable)


def ancestors(
    start: Class, bases_of: Callable[[Class], Sequence[Class]]
) -> tuple[list[Class], bool]:
    """A class and its ancestors, each before its own bases; and whether that is all of them."""
    order, seen = [], set()

    def visit(one: Class) -> None:
        seen.add(one)
        if len(seen) <= MOST_ANCESTORS:
            for base in reversed(bases_of(one)):
                if base not in seen:
                    visit(base)
            order.append(one)

    visit(start)
    return order[::-1], len(order) == len(seen)


def unimplemented(
    classes: Sequence[tuple[Class, Mapping[str, Symbol]]],
) -> Iterator[tuple[Class, Symbol]]:
    """The abstract members that no earlier class defines. Each class comes with its members."""
    defined: set[str] = set()
    for owner, members in classes:
        for name, member in members.items():
            if "abstract" in member.traits and name not in defined:
                yield owner, member
        defined.update(members)
