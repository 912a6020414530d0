"""Gathers one file's symbols, for the languages with braces."""

from collections.abc import Callable, Iterable

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.chains import check_chains
from gitgate.languages.core.facts import FileFacts, Kind, Ref, Signature, Symbol, digest
from gitgate.languages.core.limits import TOO_DEEP
from gitgate.languages.core.syntax import UnreadableError


class Outline:
    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self._original = self._parsed = b""

    def read(
        self,
        grammar: str,
        source: bytes,
        split: Callable[[Node], None],
        mend: Callable[[bytes], bytes] | None = None,
    ) -> FileFacts:
        """Has `split` call `add` for each symbol. What parses of a broken file is kept.

        `mend` rewrites valid syntax that the grammar rejects, keeping every byte in its place.
        """
        try:
            self._original = self._parsed = syntax.normalised(source)
            root = syntax.parse(grammar, self._parsed)
            if root.has_error and mend:
                self._parsed = mend(self._original)
                root = syntax.parse(grammar, self._parsed)
            split(root)
            check_chains(self.symbols)
        except UnreadableError as error:
            return FileFacts({}, str(error))
        except RecursionError:
            return FileFacts({}, TOO_DEEP)
        return FileFacts(self.symbols, syntax.first_error(root))

    def add(
        self,
        name: str,
        kind: Kind,
        node: Node,
        meaning: list[str],
        refs: Iterable[Ref] = (),
        strings: Iterable[str] = (),
        *,
        signature: Signature | None = None,
        entries: Iterable[tuple[str, str]] = (),
        values: Iterable[tuple[str, ...]] = (),
        traits: Iterable[str] = (),
    ) -> Symbol:
        """A name that is defined more than once is one symbol, made of all its definitions.

        A constant's one entry is its value, by default all of its meaning.
        """
        span = slice(node.start_byte, node.end_byte)
        if self._original[span] != self._parsed[span]:
            meaning = [*meaning, *self._original[span].decode(errors="backslashreplace").split()]
        meant = digest(meaning)
        own = [("", meant)] if kind in (Kind.FUNCTION, Kind.CONSTANT) else []
        new = Symbol(
            name,
            kind,
            syntax.line_of(node),
            node.end_point[0] + 1,
            meant,
            tuple(dict.fromkeys(refs)),
            tuple(filter(syntax.is_worth_noting, dict.fromkeys(strings))),
            signature,
            tuple(entries) or tuple(own),
            tuple(values),
            tuple(traits),
        )
        old = self.symbols.setdefault(name, new)
        if old is not new:
            old.kind = min(old.kind, new.kind)
            old.absorb(new)
            old.signature = old.signature if old.signature == new.signature else None
        return old
