"""The `replan` findings: where one side broke an assumption of the other."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from gitgate.cache.snapshot import Snapshot
from gitgate.drift.additions import edits_clash
from gitgate.drift.findings import Definition, Finding, Sides, definition, label, shown_chain
from gitgate.drift.versions import is_release_version
from gitgate.graph.changes import Delta
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import CONTENT, EXISTS, Node, Problem


def conflict(path: str, marked: Snapshot, sides: Sides) -> Finding:
    """`marked` is git's own result, with its conflict markers."""
    lines = marked.lines(path)
    marks = [
        i for i, line in enumerate(lines) if line.startswith(("<<<<<<<", "=======", ">>>>>>>"))
    ]
    message = f"git cannot merge {path or 'the two trees'}"
    if len(marks) < 3:
        return Finding("conflict", message, path, 1, Node(path, CONTENT))
    start, middle, end = marks[:3]
    ours = Definition(path, start + 1, "\n".join(lines[start + 1 : middle]))
    theirs = Definition(path, start + 1, "\n".join(lines[middle + 1 : end]))
    inside = (name for name, s in sides.head.symbols(path).items() if s.line <= start + 1 <= s.end)
    cause = Node(path, next(inside, CONTENT))
    return Finding(
        "conflict",
        message,
        path,
        start + 1,
        cause,
        shown_chain([cause], [sides.head]),
        ours,
        theirs,
    )


def broken_references(sides: Sides, conflicts: tuple[str, ...]) -> Iterator[Finding]:
    """References that work on each side alone, or are not there, and fail in the merged tree."""
    paths = sorted({*sides.patch.paths, *sides.drift.paths})

    @cache
    def known(tree: Snapshot, path: str) -> set[tuple[str, ...]]:
        return {problem.key for problem in tree.index().faults([path])[path].problems}

    for path, faults in sides.merged.index().faults(paths).items():
        for problem in faults.problems:
            involved = {step.path for step in (problem.user, *problem.trail)}
            if (
                not involved.intersection(conflicts)
                and not _moved_down(sides, problem)
                and not any(
                    problem.key
                    in known(
                        tree,
                        path if path in tree.files else _in(tree, problem.user, sides).path,
                    )
                    for tree in (sides.target, sides.head)
                )
            ):
                yield replace(_broken(sides, problem), trail=problem.trail)


def _moved_down(sides: Sides, problem: Problem) -> bool:
    """`self.x` that a class lacks may be its subclasses', where a side has just put it."""
    receiver, _, name = problem.subject.partition(".")
    added = (
        c.node
        for side in (sides.patch, sides.drift)
        for c in side.changes.values()
        if c.new and not c.old
    )
    return receiver in ("self", "cls") and any(symbol.name.endswith(f".{name}") for symbol in added)


def _broken(sides: Sides, problem: Problem) -> Finding:
    path = problem.user.path
    # The side that has the reference in working order is not the one that broke it.
    written = sides.merged.lines(path)[problem.line - 1].strip()
    is_drifts = problem.user in sides.drift.changes and written not in map(
        str.strip, sides.head.lines(path)
    )
    culprit, who = (sides.patch, "this patch") if is_drifts else (sides.drift, "the target")
    changed = [step for step in problem.trail if step in culprit.changes]
    gone = [step for step in changed if not sides.merged.symbol(step)]
    subject = (gone or changed or problem.trail or [problem.user])[-1]
    if problem.kind == "signature":
        message = f"{who} changed {label(subject)}, and {label(problem.user)} {problem.detail}"
        new = definition(sides.merged, subject)
    elif problem.kind == "duplicate-definition":
        return _duplicate(sides, problem)
    else:
        message = (
            f"{label(problem.user)} uses {problem.subject}, which {who} removed, renamed or moved"
        )
        if (user := sides.merged.symbol(problem.user)) and user.kind == Kind.IMPORT:
            message = f"imports {problem.subject}, which {who} removed, renamed or moved"
        subject = _removed(culprit, subject, problem)
        new = _successor(culprit, subject)
    chain = shown_chain([problem.user, subject], [sides.merged, culprit.old])
    cause = problem.user if is_drifts else subject
    old = definition(culprit.old, subject)
    return Finding(
        problem.kind,
        message,
        path,
        problem.line,
        cause,
        chain,
        old,
        new,
        (problem.subject, problem.detail),
    )


def _duplicate(sides: Sides, problem: Problem) -> Finding:
    """One name in two files of one scope. Each of them reports it, and gives the same finding."""
    ours, theirs = sorted((problem.user, problem.trail[-1]), key=sides.drift.changes.__contains__)
    old, new = definition(sides.merged, ours), definition(sides.merged, theirs)
    message = f"both sides define {problem.subject}, here and in {theirs.path}"
    line = old.line if old else problem.line
    chain = str(ours), str(theirs)
    return Finding(problem.kind, message, ours.path, line, theirs, chain, old, new)


def _removed(culprit: Delta, missing: Node, problem: Problem) -> Node:
    """The symbol behind a missing module or fixture, where one can be named."""
    if culprit.old.symbol(missing):
        return missing
    name = problem.subject.rpartition(".")[2]
    removed = [
        c.node
        for c in culprit.changes.values()
        if c.old and not c.new and c.old.kind != Kind.IMPORT
    ]
    files = [
        step for step in culprit.changes if step.name == EXISTS and f"/{name}." in f"/{step.path}"
    ]
    return next((step for step in (*removed, *files) if step.name in (name, EXISTS)), missing)


def _successor(culprit: Delta, missing: Node) -> Definition | None:
    """The added symbol that is most like a removed one: its likely new name or home."""
    old, before = culprit.old.symbol(missing), definition(culprit.old, missing)
    if old is None or before is None:
        return None
    words = set(before.text.split())

    def likeness(added: Node) -> float:
        found = definition(culprit.new, added)
        others = set(found.text.split()) if found else set()
        return (added.name == old.name) + len(words & others) / len(words | others)

    added = [
        c.node for c in culprit.changes.values() if c.new and not c.old and c.new.kind == old.kind
    ]
    best = max(added, key=likeness, default=None)
    return definition(culprit.new, best) if best and likeness(best) >= 0.3 else None


def shared_symbols(sides: Sides) -> Iterator[Finding]:
    """Symbols that the merged tree holds in a form that neither side has seen."""
    for symbol in sides.patch.changes.keys() & sides.drift.changes.keys():
        path, merged = symbol.path, sides.merged.symbol(symbol)
        at_head, at_target = _in(sides.head, symbol, sides), _in(sides.target, symbol, sides)
        ours, theirs = sides.head.symbol(at_head), sides.target.symbol(at_target)
        if not (merged and ours and theirs) or merged.digest in (ours.digest, theirs.digest):
            continue
        old, new = definition(sides.head, at_head), definition(sides.target, at_target)
        kind = message = ""
        if merged.definitions > max(ours.definitions, theirs.definitions) and not sides.base.symbol(
            symbol
        ):
            if (
                _bodies(sides.head, at_head) != _bodies(sides.target, at_target)
                and merged.kind <= Kind.IMPORT
                and not _import_one_thing(ours, theirs)
            ):
                kind, message = (
                    "duplicate-definition",
                    f"both sides define {label(symbol)}, differently",
                )
        elif key := _duplicate_key(merged, ours, theirs):
            kind, message = (
                "duplicate-definition",
                f"both sides add {label(symbol)}{key}, differently",
            )
        elif merged.kind in (Kind.FUNCTION, Kind.CONSTANT) and _is_mixed(merged, ours, theirs):
            at_base = _in(sides.base, symbol, sides)
            places = (sides.base, at_base), (sides.head, at_head), (sides.target, at_target)
            if how := edits_clash(*(_code(*place) for place in places)):
                kind, message = "same-symbol", f"both sides changed {label(symbol)}{how}"
                old = definition(sides.base, at_base)
        if kind:
            yield Finding(
                kind,
                message,
                path,
                merged.line,
                at_target,
                (str(symbol),),
                old,
                new,
                (ours.digest, theirs.digest),
            )


def _code(tree: Snapshot, symbol: Node) -> list[str]:
    """The lines of a function, less its docstring; none for what is not one function."""
    found, doc = tree.symbol(symbol), tree.symbol(symbol.plus("@doc"))
    if not found or found.kind != Kind.FUNCTION or found.definitions > 1:
        return []
    skipped = range(doc.line, doc.end + 1) if doc else ()
    numbered = enumerate(tree.lines(symbol.path)[found.line - 1 : found.end], found.line)
    return [line for number, line in numbered if number not in skipped]


def _is_mixed(merged: Symbol, ours: Symbol, theirs: Symbol) -> bool:
    """Whether some one definition of the name holds edits of both sides."""
    return ours.digest != theirs.digest and not {*ours.entries, *theirs.entries} >= set(
        merged.entries
    )


def _import_one_thing(ours: Symbol, theirs: Symbol) -> bool:
    """Whether two imports differ only as relative and absolute, or by a re-export."""
    if not (ours.kind == theirs.kind == Kind.IMPORT and ours.values and theirs.values):
        return False
    if ours.values[0][1:] != theirs.values[0][1:]:
        return False
    short, long = sorted((f".{s.values[0][0].lstrip(':.')}." for s in (ours, theirs)), key=len)
    return short.replace("..", ".") in long


def _in(tree: Snapshot, symbol: Node, sides: Sides) -> Node:
    """Where a symbol of the merged tree is in another, whose file may have had another name."""
    path, name = symbol.path, symbol.name
    if path in tree.files:
        return symbol
    gone = (
        other
        for other in tree.files.keys() - sides.merged.files.keys()
        if name in tree.symbols(other)
    )
    return Node(min(gone, default=path), name)


def _bodies(tree: Snapshot, symbol: Node) -> list[str]:
    path, name = symbol.path, symbol.name
    return [
        s.digest
        for s in tree.symbols(path).values()
        if f"{s.name}.".startswith(f"{name}.") and s.kind != Kind.DOC
    ]


def _duplicate_key(merged: Symbol, ours: Symbol, theirs: Symbol) -> str:
    counts, *apart = (
        Counter(key for key, _ in symbol.entries) for symbol in (merged, ours, theirs)
    )
    twice = (
        key for key, count in counts.items() if key and count > max(side[key] for side in apart)
    )
    return next(
        (key for key in twice if dict(ours.entries).get(key) != dict(theirs.entries).get(key)), ""
    )


def constants(sides: Sides) -> Iterator[Finding]:
    yield from _constants_read(sides, sides.patch, sides.drift, "the target")
    yield from _constants_read(sides, sides.drift, sides.patch, "this patch")


def _constants_read(sides: Sides, reading: Delta, changing: Delta, who: str) -> Iterator[Finding]:
    values = {
        constant: repr((c.old.entries, c.new.entries))
        for constant, c in changing.changes.items()
        if c.old and c.new and c.old.kind == Kind.CONSTANT and c.old.entries != c.new.entries
        if not _is_release_version(sides, constant)
    }
    faults = sides.merged.index().faults(reading.paths if values else ()).values()
    reads = (read for own in faults for read in own.constants)
    for reader, line, constant in reads:
        if (
            constant in values
            and reader in reading.changes
            and _is_new(reading, reader, line, sides)
        ):
            path = reader.path
            old, new = definition(changing.old, constant), definition(sides.merged, constant)
            message = f"{label(reader)} newly reads {label(constant)}, whose value {who} changed"
            cause = constant if changing is sides.drift else reader
            chain = shown_chain([reader, constant], [sides.merged])
            yield Finding(
                "constant", message, path, line, cause, chain, old, new, (values[constant],)
            )


def _is_release_version(sides: Sides, constant: Node) -> bool:
    found = definition(sides.merged, constant)
    return found is not None and is_release_version(found.text)


def _is_new(side: Delta, reader: Node, line: int, sides: Sides) -> bool:
    """Whether a line of the merged tree is this side's own."""
    before = definition(side.old, _in(side.old, reader, sides), whole=True)
    code = re.split(r" (?:#|//)", sides.merged.lines(reader.path)[line - 1])[0]
    written = "".join(code.split())
    return before is None or written not in "".join(before.text.split())
