"""Routes through the graph as people would tell them: places in the code, and links between."""

import posixpath
import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from gitgate.graph.graph import Graph
from gitgate.graph.routes import Route, Routes
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    NAMED,
    ON_IMPORT,
    Node,
    folder_of,
    package_node,
)

_TEST = re.compile(r"<test (.+)>")
_CODE = re.compile(r"<(code under .+)>")
_TWIN = re.compile(r"<\w+>")  # tells apart definitions that share a name
_KINDS = {Kind.FUNCTION: "function", Kind.TYPE: "class", Kind.CONSTANT: "constant"}


@dataclass(frozen=True, order=True)
class Place:
    path: str  # "" for a package or a folder's code
    line: int  # 0 for a whole file
    name: str
    kind: str

    @property
    def id(self) -> str:
        if self.kind in ("file", "import", "package", "folder"):
            return self.name
        is_named = self.kind not in ("statement", "docstring", "test")
        return f"{self.path}::{self.name}" if is_named else f"{self.name} at {self.where}"

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True, order=True)
class Link:
    user: Place
    used: Place
    kind: str
    line: int  # of the reference in the user's file, else of the user


class Explainer:
    def __init__(self, graph: Graph, routes: Routes) -> None:
        self._tree, self._routes, at = graph.tree, routes, graph.nodes.at
        summaries = map(self._tree.index().summary, self._tree.sources)
        self._packages = {package_node(name): name for own in summaries for name in own.packages}
        self._states = set(at(graph.tables.writes[:, 1]))
        self._tests = set(at(graph.tables.tests.ravel()))
        self._lines = cache(self._tree.lines)
        self._link = cache(self._link_of)
        self.place = cache(self._place)

    def chain(self, route: Route) -> tuple[Link, ...]:
        """The links of a route that runs from user to used, less what only holds it together."""
        stops = [(index, place) for index, step in enumerate(route) if (place := self.place(step))]
        links, start = [], 0
        for (_, user), (end, used) in pairwise(stops):
            if user != used:
                links.append(self._link(user, used, route[start : end + 1]))
                start = end
        return tuple(links)

    def _place(self, step: Node) -> Place | None:
        path, name = step.path, step.name
        if not path:
            if step in self._packages:
                return Place("", 0, f"package {self._packages[step]}", "package")
            return Place("", 0, code[1], "folder") if (code := _CODE.fullmatch(name)) else None
        if path not in self._tree.files:
            return None
        if name in (CONTENT, EVERYTHING):
            return Place(path, 0, path, "file")
        if name == ON_IMPORT:
            return Place(path, 0, f"importing {path}", "import")
        if test := _TEST.fullmatch(name):  # An inherited test has no definition in this file.
            return self.place(Node(path, test[1])) or Place(path, 0, test[1], "function")
        if step in self._tests:
            return Place(path, 0, name.strip("<> "), "test")
        symbols, (bare, *_) = self._tree.symbols(path), name.split("@")
        if (doc := symbols.get(name.removesuffix(NAMED))) and doc.kind == Kind.DOC:
            return Place(path, doc.line, f"the docstring of {bare or 'the module'}", "docstring")
        symbol = symbols.get(bare)
        if symbol is None or symbol.kind == Kind.IMPORT:
            return None
        if bare.startswith("<") and not symbol.refs and symbol.kind != Kind.EFFECT:
            return None  # a setting of the language, such as a future import
        if symbol.kind == Kind.EFFECT or bare.startswith("<"):
            return Place(path, symbol.line, "a statement", "statement")
        return Place(path, symbol.line, _TWIN.sub("", bare), _KINDS.get(symbol.kind, "variable"))

    def _link_of(self, user: Place, used: Place, hop: Route) -> Link:
        line = self._mention(user, used)
        return Link(user, used, self._kind(user, used, hop, bool(line)), line or user.line)

    def _kind(self, user: Place, used: Place, hop: Route, is_mentioned: bool) -> str:
        names = [step.name for step in hop]
        if not all(self._routes.is_sure(*step) for step in pairwise(hop)):
            return "weak"
        if any("<fixture " in name or "<autouse " in name for name in names):
            return "fixture"
        if any(folder_of(step) is not None for step in hop):
            return "package"
        if "import" in (user.kind, used.kind) or IMPORTED in names or EXISTS in names:
            return "import"
        if user.kind in ("file", "folder") or used.kind == "folder" or names[-1] == EVERYTHING:
            return "widened"
        if used.kind == "file":
            return "reads"
        if user.path == used.path and (
            user.name.startswith(f"{used.name}.") or used.name.startswith(f"{user.name}.")
        ):
            return "member"
        if hop[0] in self._states and not is_mentioned:
            return "written"
        return "names" if names[-1].endswith(NAMED) else "uses"

    def _mention(self, user: Place, used: Place) -> int:
        """The first line on which the user spells what it uses; 0 if it does not."""
        word = re.split(r"[. ]", used.name)[-1]
        if used.kind in ("file", "import"):
            stem = posixpath.splitext(used.path)[0].removesuffix("/__init__")
            word = posixpath.basename(stem)
        own = self._symbols_at(user)
        refs = (r for s in own for r in s.refs if word in re.split("[.:]", ".".join(r.parts)))
        if lines := [ref.line for ref in refs]:
            return min(lines)
        # Strings and parameters have no line of their own in the facts.
        spelt, text = re.compile(rf"\b{re.escape(word)}\b").search, self._lines(user.path)
        for symbol in own:
            parameters = symbol.signature.parameters if symbol.signature else ()
            if any(map(spelt, (*symbol.strings, *(p.name for p in parameters)))):
                rows = enumerate(text[symbol.line - 1 : symbol.end], symbol.line)
                return next((number for number, row in rows if spelt(row)), symbol.line)
        return 0

    def _symbols_at(self, place: Place) -> list[Symbol]:
        symbols = self._tree.symbols(place.path)
        if place.kind == "import":
            return [s for s in symbols.values() if s.kind in (Kind.IMPORT, Kind.EFFECT, Kind.LOAD)]
        if (named := symbols.get(place.name)) and named.line == place.line:
            return [named]
        return [symbol for symbol in symbols.values() if symbol.line == place.line]
