"""A cone as a tree of text, as DOT and as Mermaid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gitgate.commands.cone import Chain, Cone
from gitgate.graph.explain import Link, Place
from gitgate.views.lines import plain

_DEPTH, _BRANCHES, _TWIGS, _TESTS = 2, 12, 4, 8  # what is shown unless a depth is asked for
_WORDS = {
    "uses": "uses",
    "reads": "names the file",
    "fixture": "fixture",
    "written": "written by",
    "member": "class and member",
    "names": "names only",
    "weak": "by name only (weak)",
    "widened": "may use any of it",
    "package": "in the same package",
    "import": "on import",
}


@dataclass
class _Branch:
    place: Place
    link: Link | None = None  # None for a part of the subject
    children: dict[Link, "_Branch"] = field(default_factory=dict)
    size: int = 0  # the members of the cone here and below
    is_member: bool = False  # or else it only leads to one


def _grow(chains: dict[Place, Chain], forward: bool) -> list[_Branch]:
    """One tree for each part of the subject."""
    roots: dict[Place, _Branch] = {}
    for chain in chains.values():
        start = chain[0].user if forward else chain[0].used
        branch = roots.setdefault(start, _Branch(start))
        for link in chain:
            branch.size += 1
            place = link.used if forward else link.user
            branch = branch.children.setdefault(link, _Branch(place, link))
        branch.size += 1
        branch.is_member = True
    return sorted(roots.values(), key=lambda root: (-root.size, root.place))


def _shown(branch: _Branch, level: int, depth: int | None) -> list[_Branch]:
    if depth != 0 and level >= (depth or _DEPTH):
        return []
    below = branch.children  # What leads to most comes first, so that a cut hides least.
    links = sorted(below, key=lambda link: (link.kind == "import", -below[link].size, link))
    room = None if depth is not None else _TWIGS if level else _BRANCHES
    return [branch.children[link] for link in links[:room]]


def tree(cone: Cone, depth: int | None) -> Iterator[str]:
    subject = cone.subject
    yield plain(f"{subject.name}  {subject.path}:{cone.line}" if subject.name else str(subject))
    opaque = list(cone.opaque.items())[: _TWIGS if depth is None else None]
    yield from (plain(f"opaque: {path} {why}") for path, why in opaque)
    if len(opaque) < len(cone.opaque):
        yield f"opaque: {len(cone.opaque) - len(opaque):,} more"
    nothing = "nothing known" if opaque else "nothing"
    hidden = 0
    for title, chains in (("depends on", cone.dependencies), ("depended on by", cone.dependents)):
        yield f"\n{title} {f'{len(chains):,}:' if chains else nothing}"
        text = _Text(cone, chains, depth)
        yield from map(plain, text.lines())
        hidden += len(chains) - text.members
    tests = cone.selection.tests
    listed = tests[: _TESTS if depth is None else None]
    if cone.selection.everything:
        yield "\ntests that observe it: any test may"
    else:
        yield f"\ntests that observe it:{'' if tests else ' none'}"
        yield from (plain(f"  {test}") for test in listed)
        if len(listed) < len(tests):
            yield f"  and {len(tests) - len(listed):,} more"
    if hidden:
        yield f"\n{hidden:,} not shown: --depth N shows more, --depth 0 or --json all"


class _Text:
    def __init__(self, cone: Cone, chains: dict[Place, Chain], depth: int | None) -> None:
        self._cone, self._chains, self._depth = cone, chains, depth
        self._forward = chains is cone.dependencies
        self.members = 0  # how many have been shown

    def lines(self) -> Iterator[str]:
        roots = _grow(self._chains, self._forward)
        if [root.place.id for root in roots] == [str(self._cone.subject)]:
            yield from self._below(roots[0], "", 0)
            return
        # Each part of a file or class takes a level, so fewer fit below it.
        level = 1 if self._depth is None and roots[3:] else 0
        shown = roots[: _BRANCHES if self._depth is None else None]
        yield from self._list(shown, sum(root.size for root in roots[len(shown) :]), "", level)

    def _below(self, branch: _Branch, indent: str, level: int) -> Iterator[str]:
        shown = _shown(branch, level, self._depth)
        rest = branch.size - branch.is_member - sum(child.size for child in shown)
        yield from self._list(shown, rest if shown else 0, indent, level + 1)

    def _list(self, shown: list[_Branch], rest: int, indent: str, level: int) -> Iterator[str]:
        for branch in shown:
            is_last = branch is shown[-1] and not rest
            self.members += branch.is_member
            below = branch.size - branch.is_member
            more = f"  (+{below:,})" if below and not _shown(branch, level, self._depth) else ""
            yield f"{indent}{'└─' if is_last else '├─'} {self._describe(branch)}{more}"
            yield from self._below(branch, indent + ("   " if is_last else "│  "), level)
        if rest:
            yield f"{indent}└─ and {rest:,} more"

    def _describe(self, branch: _Branch) -> str:
        place, link = branch.place, branch.link
        where, how = place.where, []
        if link:
            how = [_WORDS[link.kind]]
            if self._forward and link.line and link.line != link.user.line:
                how.append(f"at line {link.line}")
            elif not self._forward:
                where = f"{place.path}:{link.line}" if link.line else where
                how += ["test"] if place in self._cone.test_ids else []
                is_way = place.kind not in ("file", "folder") and place not in self._chains
                how += ["for those below only"] if is_way else []
        if place.kind in ("file", "import"):  # The name holds the path already.
            return f"{place.name}{where.removeprefix(place.path)}  {', '.join(how)}".rstrip()
        return "  ".join(filter(None, [place.name, where, ", ".join(how)]))


@dataclass
class _Diagram:
    ids: dict[Place, str]
    subject: set[Place]
    links: list[Link]
    title: str


def _diagram(cone: Cone, depth: int | None) -> _Diagram:
    subject, links, seen = set(), set(), set()
    for chains in (cone.dependencies, cone.dependents):
        pending = [(root, 0) for root in _grow(chains, chains is cone.dependencies)]
        for branch, level in pending:  # This grows.
            seen.add(branch.place)
            if branch.link:
                links.add(branch.link)
            else:
                subject.add(branch.place)
            pending += ((child, level + 1) for child in _shown(branch, level, depth))
    if not subject:
        subject.add(Place(cone.subject.path, cone.line, cone.subject.name or str(cone.subject), ""))
    hidden = len({*cone.dependencies, *cone.dependents} - seen)
    counts = {"not shown": hidden, "opaque": len(cone.opaque)}
    missing = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    title = f"{cone.subject} ({missing})" if missing else str(cone.subject)
    ids = {place: f"n{index}" for index, place in enumerate(sorted(seen | subject))}
    return _Diagram(ids, subject, sorted(links), title)


def _label(place: Place) -> list[str]:
    return [place.name, place.where] if place.line else [place.name]


def _link_label(link: Link) -> str:
    return _WORDS[link.kind] + (f", line {link.line}" if link.line else "")


def _dot_text(*lines: str) -> str:
    # Graphviz reads entities even in a quoted string.
    escaped = (re.sub(r'["\\]', r"\\\g<0>", plain(line)).replace("&", "&amp;") for line in lines)
    return '"' + r"\n".join(escaped) + '"'


def dot(cone: Cone, depth: int | None) -> Iterator[str]:
    diagram = _diagram(cone, depth)
    yield "digraph cone {"
    yield f"  graph [rankdir=LR, label={_dot_text(diagram.title)}];"
    for place, name in diagram.ids.items():
        shape = "ellipse" if place in cone.test_ids else "box"
        bold = ", style=bold" if place in diagram.subject else ""
        yield f"  {name} [label={_dot_text(*_label(place))}, shape={shape}{bold}];"
    for link in diagram.links:
        dashed = ", style=dashed" if link.kind == "weak" else ""
        ends = f"{diagram.ids[link.user]} -> {diagram.ids[link.used]}"
        yield f"  {ends} [label={_dot_text(_link_label(link))}{dashed}];"
    yield "}"


def _mermaid_text(*lines: str) -> str:
    # A label may hold HTML, Markdown and directives, so only what is plainly harmless stays.
    risky = re.compile(
        r"[^\w ./:,()-]|(?<![^\W_])_|_(?![^\W_])|:(?!\d+$)"
        r"|(?<=direction) "  # which is a statement even inside quotes
        r"|^[- ]|^\d(?=\d*[.)] )|(?<=www)\."  # Markdown's lists and links
    )
    escaped = (risky.sub(lambda match: f"#{ord(match[0])};", plain(line)) for line in lines)
    return '"' + "<br>".join(escaped) + '"'


def mermaid(cone: Cone, depth: int | None) -> Iterator[str]:
    diagram = _diagram(cone, depth)
    yield "flowchart LR"
    yield f"  subgraph cone[{_mermaid_text(diagram.title)}]"
    yield "    direction LR"  # Mermaid 11 turns a subgraph the other way.
    for place, name in diagram.ids.items():
        text = _mermaid_text(*_label(place))
        yield f"    {name}([{text}])" if place in cone.test_ids else f"    {name}[{text}]"
    for link in diagram.links:
        arrow = f"{'-.->' if link.kind == 'weak' else '-->'}|{_mermaid_text(_link_label(link))}|"
        yield f"    {diagram.ids[link.user]} {arrow} {diagram.ids[link.used]}"
    yield "  end"
    yield from (f"  style {diagram.ids[p]} stroke-width:3px" for p in sorted(diagram.subject))
