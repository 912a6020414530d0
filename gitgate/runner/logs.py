"""Reads the logs that the recorders keep, one for each process.

A log is lines of JSON. The first says who started the process, and the last that it has ended; both
give the size of the parent's log at that moment, which serves as a clock. Each other line is a
span: a test, a set-up that tests share, or neither. It lists entries by their number in that log.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec


class Entry(NamedTuple):
    """One thing that was used. `gitgate.evidence.footprints` gives each kind its meaning."""

    kind: str
    path: str
    detail: str
    line: int


class Span(msgspec.Struct):
    new: list[Entry] = []  # the entries that are numbered from this line on
    uses: list[int] = []
    body: list[int] = []  # What a test's own body used. If any, `uses` are those of its fixtures.
    test: str = ""
    scope: str = ""  # the fixture, class or module that is being set up
    scopes: list[str] = []  # those that the test relies on
    calls: list[tuple[int, int]] = []  # caller and callee, where that pair is new
    left: list[str] | None = None  # what has been left changed in memory since the last such list
    opaque: list[str] = []  # the names of the objects whose changes `left` may miss
    number: int = -1
    after: list[int] = []  # the spans that wrote a file which it read
    seconds: float = 0
    is_runner: bool = False
    may_have_more: bool = False  # The runner may have run tests that nothing reports.
    language: str = ""
    folder: str = ""
    parent: str = ""
    began: int = 0
    ended: int | None = None
    offset: int = 0  # where its line starts
    pid: int = 0
    gone: list[int] = []  # the processes that it has killed, by id


@dataclass
class Log:
    name: str
    spans: list[Span]
    parent: "Log | None" = None
    children: list["Log"] = field(default_factory=list)

    @property
    def head(self) -> Span:
        return self.spans[0]

    @property
    def entries(self) -> list[Entry]:
        return [entry for span in self.spans for entry in span.new]

    @property
    def is_runner(self) -> bool:
        return any(span.is_runner or span.test for span in self.spans)

    def lifetime(self) -> list[Span]:
        """The parent's spans during which this process, or one that it started, may have lived."""
        spans = self.parent.spans if self.parent else ()
        later = [span for span in spans if span.offset >= self.head.began]
        return [span for span in later if span.offset <= self._end]

    @cached_property
    def _end(self) -> float:
        """By its parent's clock."""
        if any(child._end == math.inf for child in self.children):
            return math.inf
        own = (span.ended for span in self.spans if span.ended is not None)
        spans = self.parent.spans if self.parent else ()
        kills = (s.offset for s in spans if s.offset >= self.head.began and self.head.pid in s.gone)
        return next(chain(own, kills), math.inf)


def read_logs(folder: Path) -> list[Log]:
    found = (Log(file.name, list(_spans(file))) for file in sorted(folder.glob("log-*")))
    logs = {log.name: log for log in found if log.spans}
    for log in logs.values():
        if parent := logs.get(log.head.parent):
            log.parent = parent
            parent.children.append(log)
    return list(logs.values())


def _spans(file: Path) -> Iterator[Span]:
    decode, offset, count = msgspec.json.Decoder(Span).decode, 0, 0
    for line in file.read_bytes().splitlines(keepends=True):
        try:
            span = decode(line)
        except msgspec.DecodeError:  # The numbers of all later entries are lost with it.
            lost = Entry("unseen", "", "its recorder's log is damaged", 0)
            yield Span(new=[lost], uses=[count], offset=offset)
            return
        span.offset, offset, count = offset, offset + len(line), count + len(span.new)
        yield span
