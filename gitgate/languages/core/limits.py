"""Limits on source files. They are on the input, never the clock, so that all machines agree."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

LARGEST_PARSED = 2_000_000  # bytes
LARGEST_READ = 16_000_000  # An extractor looks at nothing but the length of a larger blob.
TOO_LARGE = f"it has over {LARGEST_PARSED:,} bytes"
MOST_NULS = 100  # A string may hold a few.
MOST_SCANNED = 100_000_000  # bytes, counting each time that the parser goes back over them
MOST_LOST = 200  # reports of progress, one in a hundred steps, that find it amid an error
MOST_NODES = 750_000  # Each takes some hundreds of bytes while it is read.
MOST_LEVELS = 20_000_000  # summed over all nodes, as some walks start again at each level
TOO_INTRICATE = "it is too intricate"
DEEPEST = 500  # levels of a syntax tree
TOO_DEEP = "it nests too deeply"
LONGEST_CHAIN = 200  # aliases or subclasses in one file
MOST_HOPS = 40  # from one alias, re-export or declared type to the next
MOST_ANCESTORS = 50
_FRAMES_A_LEVEL = 12


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """For any tree within the limit, so that facts do not depend on how deep the caller is."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + DEEPEST * _FRAMES_A_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
