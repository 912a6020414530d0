"""Patch and drift as two cones, with the findings where they overlap."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from unicodedata import east_asian_width

from gitgate.commands.report import Report
from gitgate.drift.findings import label
from gitgate.languages.core.interface import Node
from gitgate.views.excerpts import Compared, Comparison, Excerpt, Side, Spot
from gitgate.views.lines import plain
from gitgate.views.page.findings import tone
from gitgate.views.page.markup import Markup, tag
from gitgate.wording import count

_BOXES = 7  # in one column
_TOP, _PITCH, _HEIGHT = 44, 52, 40
_WIDTHS = {"wide": (1100, 270), "narrow": (380, 112)}  # of the picture, and of a box
_LETTER = 7.3  # the width of one, in the style sheet's font


@dataclass
class _Box:
    title: str
    detail: str
    tone: str
    findings: set[int] = field(default_factory=set)  # those that it has a part in
    link: str = ""


def picture(report: Report, comparison: Comparison, compared: list[Compared]) -> Markup:
    columns = (
        _changes(comparison.patch, [one.patch for one in compared], "patch"),
        _overlap(report, compared),
        _changes(comparison.drift, [one.drift for one in compared], "drift"),
    )
    caption = "Each cone is all that can observe one side's changes. "
    if compared:
        caption += "A box where they overlap leads to its diffs; a grey one is in no finding."
    else:
        caption += "The target has not moved." if report.verdict == "fresh" else "They do not meet."
    drawn = (_Drawing(columns, size).svg(caption) for size in _WIDTHS)
    return tag("figure", drawn, tag("figcaption.quiet", caption))


def _changes(side: Side, excerpts: list[list[Excerpt]], name: str) -> list[_Box]:
    """What has a part in a finding, by symbol or else by file, and then the other files."""
    spots: dict[Spot, set[int]] = {}
    by_symbol = len({excerpt.spot for some in excerpts for excerpt in some}) < _BOXES
    for index, some in enumerate(excerpts):
        for excerpt in some:
            spot = excerpt.spot if by_symbol else Spot(excerpt.spot.path)
            spots.setdefault(spot, set()).add(index)
    ranked = spots if by_symbol else sorted(spots, key=lambda spot: -len(spots[spot]))
    involved = {spot.path for spot in spots}
    every = [*ranked, *(Spot(path) for path in side.paths if path not in involved)]
    shown = every if len(every) <= _BOXES else every[: _BOXES - 1]
    boxes = [_change(spot, name if spot in spots or not excerpts else "idle") for spot in shown]
    for box, spot in zip(boxes, shown, strict=True):
        box.findings = spots.get(spot, set())
        if not by_symbol and len(box.findings) > 1:
            box.title, box.detail = spot.path, count(len(box.findings), "finding")
    if rest := every[len(shown) :]:
        parts = {index for spot in rest for index in spots.get(spot, ())}
        detail = count(len(parts), "finding") if parts else "no finding"
        boxes.append(_Box(count(len(rest), "more file"), detail, name if parts else "idle", parts))
    return boxes


def _change(spot: Spot, style: str) -> _Box:
    if spot.name:
        return _Box(label(Node(*spot)), spot.path, style)
    folder, _, name = spot.path.rpartition("/")
    return _Box(name, folder and f"{folder}/", style)


def _overlap(report: Report, compared: list[Compared]) -> list[_Box]:
    """One box for each finding, or else for each kind."""
    found = [one.finding for one in compared]
    if len(found) <= _BOXES:
        return [
            _Box(f.kind, _observer(f.chain) or f.place, tone(f), {i}, f"#finding-{f.id}")
            for i, f in enumerate(found)
        ]
    totals, boxes = Counter(f.kind for f in report.findings), dict[str, _Box]()
    for index, finding in enumerate(found):
        kind = finding.kind
        box = _Box(kind, count(totals[kind], "finding"), tone(finding), link=f"#{kind}")
        box = boxes.setdefault(kind, box)
        box.findings.add(index)
        box.tone = box.tone if finding.acknowledged else finding.level
    return list(boxes.values())


def _observer(chain: tuple[str, ...]) -> str:
    return f"in {label(Node.parse(chain[0]))}" if chain and "::" in chain[0] else ""


class _Drawing:
    def __init__(self, columns: tuple[list[_Box], ...], size: str) -> None:
        self._columns, self._size = columns, size
        self._width, self._box = _WIDTHS[size]
        self._lefts = (1, (self._width - self._box) // 2, self._width - self._box - 1)
        self._height = _TOP + max(2, *map(len, columns)) * _PITCH + 8
        self._middle = (_TOP + self._height - 12) // 2

    def svg(self, description: str) -> Markup:
        headings = ("Patch", "Where they meet" if self._columns[1] else "No meeting", "Drift")
        return tag(
            f"svg.{self._size}",
            self._cones(),
            self._edges(),
            (
                tag(f"text.heading.{name}", heading, x=left + self._box // 2, y=16)
                for name, heading, left in zip(
                    ("patch", "", "drift"), headings, self._lefts, strict=True
                )
            ),
            self._boxes(),
            viewBox=f"0 0 {self._width} {self._height}",
            role="group",
            aria_label=description,
        )

    def _y(self, column: int, row: int) -> int:
        return self._middle + (2 * row + 1 - len(self._columns[column])) * _PITCH // 2

    def _cones(self) -> Iterator[Markup]:
        """The two outlines, which widen inwards and overlap only if there is a finding."""
        gap = (self._lefts[1] - self._box) // 6
        near, far = self._lefts[1] - gap, self._lefts[1] + self._box + gap
        if not self._columns[1]:
            near = far = self._width // 2 - self._width // 30
        top, bottom = _TOP - 16, self._height - 1
        for column, name in ((0, "patch"), (2, "drift")):
            if self._columns[column]:
                tip, wide, end = (self._width - x if column else x for x in (self._box, near, far))
                outline = f"M{tip} {self._middle}L{wide} {top}H{end}V{bottom}H{wide}Z"
                yield tag(f"path.cone.{name}", d=outline)
            else:
                x = self._lefts[column] + self._box // 2
                yield tag("text.empty", "no changes", x=x, y=self._middle + 4)

    def _edges(self) -> Iterator[Markup]:
        for column, name in ((0, "patch"), (2, "drift")):
            start = self._lefts[column] + (0 if column else self._box)
            end = self._lefts[1] + (self._box if column else 0)
            bend = (start + end) // 2
            for row, change in enumerate(self._columns[column]):
                for other, meeting in enumerate(self._columns[1]):
                    if shared := len(change.findings & meeting.findings):
                        y, to = self._y(column, row), self._y(1, other)
                        curve = f"M{start} {y}C{bend} {y} {bend} {to} {end} {to}"
                        weight = round(1.5 * shared**0.2, 1)
                        yield tag(f"path.edge.{name}", d=curve, stroke_width=weight)

    def _boxes(self) -> Iterator[Markup]:
        room = int((self._box - 12) / _LETTER)
        for column, boxes in enumerate(self._columns):
            for row, box in enumerate(boxes):
                x, y = self._lefts[column], self._y(column, row) - _HEIGHT // 2
                centre, line = x + self._box // 2, y + (17 if box.detail else 24)
                drawn = tag(
                    f"g.box.{box.tone}",
                    tag("title", f"{box.title} {box.detail}"),
                    tag("rect", x=x, y=y, width=self._box, height=_HEIGHT, rx=6),
                    tag("text.name", _fitted(box.title, room), x=centre, y=line),
                    tag("text", _fitted(box.detail, room), x=centre, y=y + 32),
                )
                yield tag("a", drawn, href=box.link) if box.link else drawn


def _fitted(text: str, room: int) -> str:
    """Text cut to fit, as SVG does not wrap. Names differ at their ends, so the middle goes."""
    text = plain(text)
    if any(east_asian_width(letter) in "WF" for letter in text[:room] + text[-room:]):
        room //= 2
    return text if len(text) <= room else f"{text[: (room - 1) // 2]}…{text[-(room // 2) :]}"
