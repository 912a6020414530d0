"""Findings and verdicts: the words of the contract."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.changes import Delta
from gitgate.languages.core.facts import Kind, digest
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORT_CYCLE,
    NAMED,
    NOWHERE,
    ON_IMPORT,
    TEXT,
    Node,
    folder_of,
)

# Judged on the merged tree, so a fix ends them. The other `replan` findings call for judgement.
NEEDS_A_FIX = ("conflict", "dangling-reference", "signature", "duplicate-definition")
_NEEDS_JUDGEMENT = ("silent-revert", "same-symbol", "constant", "exclusive", "history-rewritten")
_OF_CLAIMS = ("assumption", "debt")
_REVERIFY = ("dependency", "dependent", "shared-observer", "lockfile", "opaque", "policy")
_ORDER = (*NEEDS_A_FIX, *_NEEDS_JUDGEMENT, *_OF_CLAIMS, *_REVERIFY)
_EXCERPT_LINES = 30


@dataclass(frozen=True)
class Sides:
    """The four trees. Each change is taken as the merge applies it, so shared edits cancel."""

    base: Snapshot
    patch: Delta  # from the target to the merged tree
    drift: Delta  # from the head to the merged tree

    @property
    def head(self) -> Snapshot:
        return self.drift.old

    @property
    def target(self) -> Snapshot:
        return self.patch.old

    @property
    def merged(self) -> Snapshot:
        return self.patch.new


@dataclass(frozen=True)
class Definition:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Acknowledgement:
    reason: str
    by: str
    forced: bool = False
    is_implied: bool = False  # by an edit, not said in a trailer

    @property
    def word(self) -> str:
        return "waived by force" if self.forced else "acknowledged"


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    path: str
    line: int
    cause: Node  # what the target changed, to find the commit by
    chain: tuple[str, ...] = ()
    old: Definition | None = None
    new: Definition | None = None
    versions: tuple[str, ...] = ()  # of what each side did; the id changes with them
    commit: str = ""
    commit_subject: str = ""
    acknowledged: Acknowledgement | None = None
    aborts: str = ""  # the assumption that ends the work, unless it is revoked
    since: str = ""  # the tree that the drift is taken from, where that is not the base's
    trail: tuple[Node, ...] = ()  # for a fault that the merged tree shows, what was consulted
    is_guess: bool = False  # No reference shows it, and gitgate cannot rule it out.

    @property
    def level(self) -> str:
        return "reverify" if self.kind in _REVERIFY else "replan"

    @property
    def is_open(self) -> bool:
        """Whether it stops the patch."""
        return self.level == "replan" and not self.acknowledged

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path else ""

    @property
    def id(self) -> str:
        cause = "" if self.cause == NOWHERE else str(self.cause)
        return digest([self.kind, self.path, cause, *self.chain, *self.versions])[:10]

    @property
    def subject(self) -> tuple[object, ...]:
        """What it is about. Unlike the id, this is the same wherever the drift is taken from."""
        is_reference = self.kind in ("dangling-reference", "signature")
        what = self.versions if is_reference else () if self.kind == "exclusive" else self.chain
        return self.kind, self.path, self.line, bool(self.trail), what


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    def rank(finding: Finding) -> tuple[bool, int, int, str, int, str]:
        distance = len(finding.chain) if finding.level == "reverify" else 0
        order = _ORDER.index(finding.kind)
        return finding.is_guess, order, distance, finding.path, finding.line, finding.id

    return tuple(sorted({finding.id: finding for finding in findings}.values(), key=rank))


def verdict(findings: Iterable[Finding], target_moved: bool) -> str:
    levels = {finding.level for finding in findings}
    raised = (level for level in ("replan", "reverify") if level in levels)
    return next(raised, "irrelevant" if target_moved else "fresh")


def definition(tree: Snapshot, symbol: Node, whole: bool = False) -> Definition | None:
    path, found = symbol.path, tree.symbol(symbol)
    if found is None:
        return None
    lines = tree.lines(path)[found.line - 1 : found.end][: None if whole else _EXCERPT_LINES]
    indent = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    return Definition(
        path,
        found.line,
        "\n".join(line[indent:] if line[:indent].isspace() else line for line in lines),
    )


def label(symbol: Node) -> str:
    """A node as people would name it."""
    path, name = symbol.path, symbol.name
    if (folder := folder_of(symbol)) is not None:
        return f"the code in {folder or 'the repository'}"
    if name == TEXT:
        return f"the text of {path}"
    if name in (CONTENT, EVERYTHING):
        return path
    if name == IMPORT_CYCLE:
        return f"the import cycle through {path}"
    if name == ON_IMPORT:
        return f"importing {path}"
    if name.startswith("<statement") or ".<statement" in name:
        return f"a statement in {path}"
    if name.endswith("@doc"):
        return f"the docstring of {name.removesuffix('@doc') or path}"
    if "@test" in name:  # in JavaScript, within its suites
        titles = " > ".join(part.lstrip(".") for part in name.split("@test")[:-1])
        return f'the test "{titles}"' if titles else f"the tests in {path}"
    own = re.sub(r"(?<=\w)<\w+>", "", name.partition("@")[0])
    if path and (own in ("", "default") or (own.startswith("<") and not own.startswith("<test "))):
        return path
    return own.strip("<>").removeprefix("test ")


def shown_chain(chain: Iterable[Node], trees: Iterable[Snapshot]) -> tuple[str, ...]:
    """A path through the graph, less the nodes that only hold it together."""
    trees, shown = list(trees), []
    for step in chain:
        path, name = step.path, step.name
        symbols = [symbol for tree in trees if (symbol := tree.symbol(step.less(NAMED)))]
        is_statement = any(symbol.kind == Kind.EFFECT for symbol in symbols)
        if name in (CONTENT, TEXT, EVERYTHING, EXISTS, ON_IMPORT, IMPORT_CYCLE) or is_statement:
            shown.append(path)
        elif symbols:
            shown.append(f"{path}::{name.partition('@')[0]}".removesuffix("::"))
        elif name.startswith("<package "):
            shown.append(name.strip("<>"))
    return tuple(dict.fromkeys(shown))
