"""The findings, by kind, each with what the patch did beside what the target did."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from gitgate.commands.report import Report
from gitgate.drift.findings import Finding, label
from gitgate.languages.core.interface import Node
from gitgate.views.excerpts import Compared, Excerpt, Row
from gitgate.views.page.markup import Content, Markup, tag
from gitgate.wording import count

MOST_FINDINGS = 2000
_MOST_CHARACTERS = 6_000_000  # of the findings that come with their diffs
_ROWS, _FEWEST_ROWS, _MOST_ROWS = 40_000, 20, 200  # of the page, and of one side of a finding
_MOST_EXCERPTS, _MOST_STEPS = 5, 12  # of one side; of a chain
_FEW = 12  # findings that are all in view
_UNFOLDED = 3  # of more than that, those in view of each kind
_SAMPLE = 10  # where the verdict stops naming the meetings of one kind
_MEANINGS = {
    "conflict": "git cannot merge",
    "dangling-reference": "a name no longer resolves",
    "signature": "a use no longer fits its definition",
    "duplicate-definition": "both sides added one name",
    "silent-revert": "the patch undoes landed work",
    "same-symbol": "both sides changed one symbol",
    "constant": "new code reads a value that changed",
    "exclusive": "only one side may change this",
    "history-rewritten": "the base left the target's history",
    "assumption": "a declared assumption is broken",
    "debt": "too many claims are stale",
    "dependency": "the patch reaches what the target changed",
    "dependent": "the target reaches what the patch changed",
    "shared-observer": "a third symbol reaches both",
    "lockfile": "packages changed",
    "opaque": "gitgate cannot see into a changed file",
    "policy": "the policy or a verifier changed",
}


def tone(finding: Finding) -> str:
    return "acknowledged" if finding.acknowledged else finding.level


def findings(report: Report, compared: list[Compared]) -> Content:
    if not compared:
        return None
    cards = _Cards(len(compared))
    totals = Counter(finding.kind for finding in report.findings)
    pressing = [one for one in compared if not one.finding.acknowledged]
    first = {one.finding.id for one in pressing[: _UNFOLDED if len(compared) <= _FEW else 1]}
    groups = []
    for kind, members in groupby(compared, lambda one: one.finding.kind):
        group = sorted(members, key=lambda one: bool(one.finding.acknowledged))
        summary = tag(
            "summary",
            tag(f"span.badge.{tone(group[0].finding)}", kind),
            tag("b", f" {totals[kind]:,} "),
            tag("span.quiet", _MEANINGS.get(kind)),
        )
        listed = [cards.card(one, one.finding.id in first) for one in group]
        body = listed if len(compared) <= _FEW else _folded(group, listed)
        is_sample = group[0].finding.level == "reverify" and len(group) >= _SAMPLE
        sample = tag("p.quiet", "There may be more of this kind: a run settles them all alike.")
        inside = tag("div", body, sample if is_sample else None, id=kind)
        groups.append(tag("details.kind", summary, inside, open=True))
    unlisted = len(report.findings) - len(compared)
    cuts = [f"{count(unlisted, 'more finding')} left out"] if unlisted else []
    cuts += [f"the diffs of {count(cards.bare, 'finding')} left out"] if cards.bare else []
    where = "To keep this page small: {}. gitgate check --verbose has every finding."
    cut = tag("p.cut", where.format("; ".join(cuts))) if cuts else None
    return tag("section", tag("h2", "Findings"), cut, groups, id="findings")


def _folded(group: list[Compared], cards: list[Markup]) -> Content:
    """The first few, and the rest behind one line, by file."""
    if len(cards) <= _UNFOLDED + 1:
        return cards
    by_file: dict[str, list[Markup]] = {}
    for one, card in zip(group[_UNFOLDED:], cards[_UNFOLDED:], strict=True):
        by_file.setdefault(one.finding.path, []).append(card)
    files = (
        tag("details.file", tag("summary", tag("code", path), f" {len(some):,} findings"), some)
        if len(some) > _UNFOLDED and len(by_file) > 1
        else some
        for path, some in by_file.items()
    )
    rest = f"{len(cards) - _UNFOLDED:,} more, in {count(len(by_file), 'file')}"
    return [cards[:_UNFOLDED], tag("details.rest", tag("summary", rest), files)]


class _Cards:
    def __init__(self, number: int) -> None:
        self._rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _ROWS // (2 * number)))
        self._room = _MOST_CHARACTERS
        self.bare = 0  # findings for whose diffs there was no room

    def card(self, compared: Compared, is_open: bool) -> Markup:
        finding = compared.finding
        body: Content = tag("p.cut", "Its diffs are left out, to keep this page small.")
        if self._room > 0:
            body = [_facts(finding), self._diffs(compared)]
        else:
            self.bare += 1
        mark = None
        if given := finding.acknowledged:
            mark = tag("span.badge.acknowledged", "waived" if given.forced else "acknowledged")
        summary = tag("summary", tag("code", finding.place), " ", finding.message, " ", mark)
        # A link to what is inside a closed `details` opens it.
        inside = tag("div.inside", body, id=f"finding-{finding.id}")
        card = tag(f"details.finding.{tone(finding)}", summary, inside, open=is_open)
        self._room -= len(card)
        return card

    def _diffs(self, compared: Compared) -> Content:
        finding = compared.finding
        if not (compared.patch or compared.drift):
            return tag("p.quiet", "No changed line of either side belongs to this finding.")
        ours = self._side(compared.patch, finding)
        theirs = self._side(compared.drift, finding)
        return tag(
            "div.pair",
            tag("div.patch", tag("h3", "What the patch did"), ours),
            tag("div.drift", tag("h3", "What the target did"), theirs),
        )

    def _side(self, excerpts: list[Excerpt], finding: Finding) -> Iterator[Markup]:
        if not excerpts:
            yield tag("p.quiet", "Nothing, at the places that this finding names.")
        shown = excerpts[:_MOST_EXCERPTS]
        for excerpt in shown:
            line = finding.line if excerpt.spot.path == finding.path else 0
            yield _excerpt(excerpt, self._rows // len(shown), line)
        if rest := len(excerpts) - len(shown):
            yield tag("p.cut", f"{count(rest, 'more place')} left out")


def _facts(finding: Finding) -> Markup:
    facts: dict[str, Content] = {}
    if (chain := finding.chain)[1:]:
        over = len(chain) - _MOST_STEPS
        steps = [*chain[: _MOST_STEPS - 1], f"{over} more", chain[-1]] if over > 0 else chain
        facts["via"] = [[" → " if i else "", tag("code", step)] for i, step in enumerate(steps)]
    if finding.commit:
        facts["commit"] = [tag("code", finding.commit[:7]), " ", finding.commit_subject]
    if given := finding.acknowledged:
        facts[given.word] = f"{given.by}: {given.reason}"
    facts["id"] = tag("code", finding.id)
    return tag("dl", ([tag("dt", key), tag("dd", value)] for key, value in facts.items()))


def _excerpt(excerpt: Excerpt, room: int, line: int) -> Markup:
    """A diff; if it does not all fit, the part around `line`."""
    (path, name), rows = excerpt.spot, excerpt.rows
    at = bisect_left(rows, line, key=lambda row: row.new)
    start = max(0, min(at - room // 2, len(rows) - room))
    shown = rows[start : start + room]
    rest = len(rows) - len(shown)
    return tag(
        "div.diff",
        tag(
            "p",
            tag("code", path, tag("b", " ", label(Node(path, name))) if name else None),
            tag("span.quiet", " ", excerpt.remark) if excerpt.remark else None,
        ),
        _lines(shown),
        tag("p.cut", f"{count(rest, 'more line')} left out") if rest else None,
    )


def _lines(rows: Sequence[Row]) -> Iterator[Markup]:
    for index, row in enumerate(rows):
        if index and row.old > rows[index - 1].old + 1 and row.new > rows[index - 1].new + 1:
            yield tag("div.gap", "⋯")
        name = {"+": "ins", "-": "del"}.get(row.sign, "div")
        yield tag(name, row.text.expandtabs(4), data_line=row.old if row.sign == "-" else row.new)
