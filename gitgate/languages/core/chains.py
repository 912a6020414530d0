"""Whoever uses the last of a chain of aliases or subclasses depends on all of it, at great cost."""

from collections.abc import Mapping

from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.limits import LONGEST_CHAIN
from gitgate.languages.core.syntax import UnreadableError

TOO_LONG = f"it has a chain of over {LONGEST_CHAIN} definitions, each made from the last"


def check_chains(symbols: Mapping[str, Symbol]) -> None:
    lengths: dict[str, int] = {}

    def length(name: str, above: int) -> int:
        if name not in lengths and above < LONGEST_CHAIN:
            lengths[name] = 0  # A ring is followed once.
            sources = (part for parts in symbols[name].values for part in parts if part in symbols)
            lengths[name] = 1 + max((length(source, above + 1) for source in sources), default=0)
        if above + lengths.get(name, 1) > LONGEST_CHAIN:
            raise UnreadableError(TOO_LONG)
        return lengths[name]

    for name in symbols if len(symbols) > LONGEST_CHAIN else ():
        length(name, 0)
