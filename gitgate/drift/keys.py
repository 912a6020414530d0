"""One key, field number or enum value that each side added to the same scope."""

from collections import Counter
from collections.abc import Iterator

from gitgate.drift.findings import Definition, Finding, Sides
from gitgate.languages.core.interface import CONTENT, Node
from gitgate.languages.keys import repeated_keys


def keys_added_twice(sides: Sides) -> Iterator[Finding]:
    """Git merges them cleanly where they stand apart, and a lenient loader keeps the last."""
    for path in sorted(set(sides.patch.paths) & set(sides.drift.paths)):
        if not (repeats := repeated_keys(path, sides.merged.read(path))):
            continue
        known = Counter[str]()
        for tree in (sides.head, sides.target):
            known |= Counter(repeat.what for repeat in repeated_keys(path, tree.read(path)))
        lines = sides.merged.lines(path)
        for repeat in repeats:
            known[repeat.what] -= 1
            if known[repeat.what] < 0:
                old, new = (Definition(path, n, lines[n - 1].strip()) for n in repeat.lines)
                message = f"both sides add {repeat.what}, here and on line {new.line}"
                cause, versions = Node(path, CONTENT), (repeat.what,)
                yield Finding(
                    "duplicate-definition",
                    message,
                    path,
                    old.line,
                    cause,
                    (path,),
                    old,
                    new,
                    versions,
                )
