"""The edges and problems that mean the same in every language."""

import posixpath
import re
from collections.abc import Iterable

from gitgate.languages.core.facts import Kind, Ref, SourceTree, Symbol, Use
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    ON_IMPORT,
    Links,
    Node,
    Problem,
    code_node,
    folder_node,
    member_node,
    package_node,
)
from gitgate.languages.core.signatures import call_misfit
from gitgate.languages.core.tracking import TrackedTree


def symbols_of(tree: SourceTree, path: str) -> dict[str, Symbol]:
    facts = tree.facts(path)
    return facts.symbols if facts else {}


def is_unreadable(tree: SourceTree, path: str) -> bool:
    """Such a file may define any name: its users reach its IMPORTED, and miss nothing in it."""
    facts = tree.facts(path)
    return bool(facts and facts.unreadable)


class FileLinks:
    """Builds one file's `links`. Its import already reaches its folder."""

    def __init__(self, tree: TrackedTree, path: str, is_test_code: bool) -> None:
        self.tree, self.path, self.links = tree, path, Links()
        self.symbols, self.is_test_code = symbols_of(tree, path), is_test_code
        self.is_unreadable = is_unreadable(tree, path)
        self.on_import, self.everything = self.edges(ON_IMPORT), self.edges(EVERYTHING)
        self.on_import.add(folder_node(posixpath.dirname(path)))
        self.everything |= {self.node(IMPORTED), self.node(EXISTS)}
        if not is_test_code:
            self.links.edges[code_node(posixpath.dirname(path))].add(self.node(EVERYTHING))
        if self.is_unreadable:
            self.on_import.add(self.node(EVERYTHING))
            self.everything.add(self.node(CONTENT))

    def link_layout(self) -> None:
        """Each symbol is part of the file and needs its import, and a folder holds those in it."""
        self.everything.update(map(self.node, self.symbols))
        for name in self.symbols:
            self.edges(name).add(self.node(IMPORTED))
        for inner, outer in self.tree.folders_led_by(self.path):
            self.links.edges[code_node(outer)].add(code_node(inner))
        if self.is_unreadable and not self.symbols:
            self.everything |= {code_node(self.tree.package_of(self.path)), member_node("*")}

    def node(self, name: str) -> Node:
        return Node(self.path, name)

    def edges(self, name: str) -> set[Node]:
        return self.links.edges[self.node(name)]

    def use(self, user: Symbol, ref: Ref, trail: Iterable[Node], sure: Node | None = None) -> None:
        """`trail` is all that was consulted, found or not; `sure` the one thing that it names."""
        itself = self.node(user.name)
        self.links.edges[itself].update(trail)
        named = symbols_of(self.tree, sure.path).get(sure.name) if sure else None
        if not (sure and named):
            return
        if named.kind == Kind.CONSTANT and ref.use not in (Use.WRITE, Use.IMPORT):
            self.links.constants.append((itself, ref.line, sure))
        if ref.call and named.signature and (detail := call_misfit(ref.call, named.signature)):
            self.problem("signature", user, ref.line, named.name, [sure], detail)

    def problem(
        self,
        kind: str,
        user: Symbol,
        line: int,
        subject: str,
        trail: Iterable[Node],
        detail: str = "",
    ) -> None:
        """It is a finding only if the merged tree has it and neither side does."""
        if not self.is_unreadable:
            problem = Problem(kind, self.node(user.name), line, subject, tuple(trail), detail)
            self.links.problems.append(problem)

    def not_implemented(self, heir: Symbol, subject: str, abstract: Node) -> None:
        self.problem("signature", heir, heir.line, subject, [abstract], "does not implement it")

    def member(self, owner: Node, name: str, member: Node) -> None:
        """Whoever gets hold of `owner`, and uses `name` on something untyped, reaches `member`."""
        self.links.add_conditional(member_node(name), owner, member)

    def package(self, name: str) -> Node:
        """A third-party package that the file uses."""
        self.links.packages.add(name)
        return package_node(name)

    def file(self, path: str) -> Node:
        """A file that the code is known to read, and which so concerns nobody else by default."""
        self.links.files.add(path)
        return Node(path, CONTENT)

    def test(self, name: str, reaches: Iterable[Node]) -> None:
        """A test that a runner can be asked for by name; with no name, the file as one test."""
        test = self.node(f"<test {re.sub(':+', '.', name) or posixpath.basename(self.path)}>")
        self.links.tests[test] = f"{self.path}::{name}" if name else self.path
        self.links.edges[test].update(reaches, [self.node(IMPORTED)])
