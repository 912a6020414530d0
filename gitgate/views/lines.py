"""Lines for a terminal: other people's text made harmless, and gitgate's own words in colour."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from gitgate.errors import GateError

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(("fresh", "irrelevant", "ok", "landed", "already landed"), "green"),
    **dict.fromkeys(("reverify", "warning", "not landed"), "yellow"),
    **dict.fromkeys(("replan", "refused", "conflict", "error", "unknown"), "red"),
    **dict.fromkeys(("next", "hint"), "cyan"),
}


class Labelled(str):
    """A line that reads `word: text`. On a terminal, all up to the colon has the word's colour."""

    label: str
    colour: str
    text: str

    def __new__(cls, word: str, text: str, prefix: str = "") -> Self:
        line = super().__new__(cls, f"{prefix}{word}: {text}")
        line.label, line.colour, line.text = f"{prefix}{word}:", _COLOURS[word], text
        return line


def plain(text: str) -> str:
    """Other people's text, unable to start a line or steer the terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def error_lines(error: GateError) -> list[str]:
    return [Labelled(error.word, error.message), Labelled("hint", error.hint)]


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(at))


def table(
    rows: Sequence[Sequence[str]], pad: Callable[[str, int], str] = str.ljust
) -> Iterator[str]:
    """Rows in columns. `pad` aligns all but the first."""
    cells = [list(map(plain, row)) for row in rows]  # first, as escapes take room
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        yield "  ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:])]).rstrip()
