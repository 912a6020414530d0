"""What changed between two trees, as nodes of the graph."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache

from gitgate.cache.snapshot import Snapshot
from gitgate.graph.releases import is_unread_release
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import CONTENT, EVERYTHING, EXISTS, ON_IMPORT, Node, shallow
from gitgate.languages.packages import declarations, read_pins
from gitgate.languages.roles import Role, is_fixture, role_of

_RUN_ON_IMPORT = (Kind.EFFECT, Kind.LOAD, Kind.VARIABLE)
_UNREADABLE = "cannot be seen into: {}"
_WHY_OPAQUE = {
    Role.CONFIG: "is build or test configuration",
    Role.MANIFEST: "is build or test configuration",
    Role.UNTESTED: "is read by tools other than the tests",
    Role.INERT: "is named by code",
    Role.SOURCE: "is in a language that gitgate cannot see into",
    Role.DATA: "is data that gitgate cannot see into",
}


@dataclass(frozen=True)
class Change:
    node: Node
    kind: str = "symbol"  # or, for a whole file, the finding that it raises
    reason: str = ""
    old: Symbol | None = None
    new: Symbol | None = None
    is_passive: bool = False  # matters only if something else observes it

    @property
    def path(self) -> str:
        return self.node.path


@dataclass(frozen=True, eq=False)
class Delta:
    old: Snapshot
    new: Snapshot
    paths: list[str]
    changes: Mapping[Node, Change]

    def including(self, changes: Iterable[Change]) -> "Delta":
        """With these changes too, where it has none of the same node."""
        more = {change.node: change for change in changes if change.node not in self.changes}
        return replace(self, changes={**self.changes, **more})


@lru_cache(maxsize=8)  # The verdict and the evidence compare the same trees.
def compare(old: Snapshot, new: Snapshot) -> Delta:
    paths = new.differing(old)
    for tree in (old, new):
        tree.prepare(paths)
    changes = (change for path in paths for change in _changes(old, new, path))
    return Delta(old, new, paths, {change.node: change for change in changes})


def why_unseen(tree: Snapshot, path: str) -> str:
    """Why a source file is opaque; "" for one that is not, and for other files."""
    if facts := tree.facts(path):
        return facts.unreadable and _UNREADABLE.format(facts.unreadable)
    return _WHY_OPAQUE[Role.SOURCE] if role_of(path) == Role.SOURCE else ""


def _changes(old: Snapshot, new: Snapshot, path: str) -> Iterator[Change]:
    before, after = old.files.get(path), new.files.get(path)
    versions = [tree.facts(path) for tree in (old, new) if path in tree.files]
    if not before or not after:
        yield Change(Node(path, EXISTS), is_passive=True)
    if not all(versions):
        yield from _whole_file(old, new, path)
        return
    if reason := next((facts.unreadable for facts in versions if facts and facts.unreadable), ""):
        yield Change(Node(path, ON_IMPORT), "opaque", _UNREADABLE.format(reason))
        yield Change(Node(path, CONTENT), is_passive=True)
        return
    if before and after and before.mode != after.mode:
        yield Change(Node(path, EVERYTHING), is_passive=True)
    changes = list(_symbol_changes(path, old.symbols(path), new.symbols(path)))
    yield from changes
    if not before or not after or not all(change.is_passive for change in changes):
        if role_of(path) in (Role.MANIFEST, Role.CONFIG):  # such as setup.py
            yield Change(Node(path, CONTENT), "opaque", _WHY_OPAQUE[Role.CONFIG])
        else:
            yield Change(Node(path, CONTENT), is_passive=True)
    elif is_fixture(path):
        yield Change(Node(path, CONTENT), is_passive=True)


def _symbol_changes(path: str, old: dict[str, Symbol], new: dict[str, Symbol]) -> Iterator[Change]:
    reordered = moved(old, new)
    old_order, new_order = (
        [n for n, s in one.items() if s.kind == Kind.IMPORT] for one in (old, new)
    )
    if old_order != new_order:  # Whether that matters takes the graph to tell.
        yield Change(Node(path, "<order of imports>"), is_passive=True)
    for name in {**new, **old}:
        before, after = old.get(name), new.get(name)
        if before and after and before.digest == after.digest and name not in reordered:
            continue
        versions = [symbol for symbol in (before, after) if symbol]
        is_passive = all(s.kind in (Kind.DOC, Kind.ATTRIBUTE) and not s.refs for s in versions)
        yield Change(Node(path, name), old=before, new=after, is_passive=is_passive)
        yield Change(shallow(Node(path, name)), is_passive=True)


def moved(old: dict[str, Symbol], new: dict[str, Symbol]) -> set[str]:
    """What runs on import runs in order, so changing places with other such code is a change."""

    def ordered(symbols: dict[str, Symbol]) -> list[str]:
        common = (
            symbol for symbol in symbols.values() if symbol.name in old and symbol.name in new
        )
        return [s.name for s in common if (s.kind in _RUN_ON_IMPORT and s.refs) or s.name[0] == "*"]

    before, after = ordered(old), ordered(new)
    if before == after:
        return set()
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return set(before) - {name for a, _, size in blocks for name in before[a : a + size]}


def _is_only_reworded(old: Snapshot, new: Snapshot, path: str) -> bool:
    if role_of(path) != Role.SOURCE or is_fixture(path):
        return False
    from gitgate.languages.grammars import differ_only_in_form

    is_same_kind = old.files[path].mode == new.files[path].mode
    return is_same_kind and differ_only_in_form(path, old.read(path), new.read(path))


def _whole_file(old: Snapshot, new: Snapshot, path: str) -> Iterator[Change]:
    role, content = role_of(path), Node(path, CONTENT)
    is_edited = path in old.files and path in new.files
    if any(entry and entry.is_submodule for entry in (old.files.get(path), new.files.get(path))):
        yield Change(content, "opaque", "is a submodule")
    elif is_edited and is_unread_release(old, new, path):
        return
    elif is_edited and _is_only_reworded(old, new, path):
        yield Change(content, "opaque", _WHY_OPAQUE[Role.INERT], is_passive=True)
    elif role in (Role.LOCKFILE, Role.REQUIREMENTS, Role.MANIFEST, Role.POLICY):
        before, after = read_pins(path, old.read(path)), read_pins(path, new.read(path))
        names = sorted({*before.packages, *after.packages})
        differing = [n for n in names if before.packages.get(n) != after.packages.get(n)]
        if not differing and before.rest == after.rest and is_edited:
            if role != Role.POLICY:  # Code may read it as text, but no package changed.
                yield Change(content, "opaque", _WHY_OPAQUE[Role.INERT], is_passive=True)
        elif role == Role.POLICY:
            yield Change(content, "policy", "is the policy")
        elif (
            differing
            or role != Role.MANIFEST
            or declarations(before.rest) != declarations(after.rest)
        ):
            which = ", ".join(differing[:3]) + (" and more" if differing[3:] else "")
            verb = "declares" if role == Role.MANIFEST else "pins"
            reason = f"{verb} {which or 'packages'}"
            if isinstance(after.rest, bytes) and path in new.files:
                reason = "is malformed, binary or too large, so any package may differ"
            yield Change(content, "lockfile", reason)
        else:
            yield Change(content, "opaque", _WHY_OPAQUE[role])
    else:
        yield Change(content, "opaque", _WHY_OPAQUE[role], is_passive=role == Role.INERT)
