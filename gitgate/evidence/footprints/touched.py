"""Which entries of a table's footprints differ between its tree and another."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gitgate.cache.snapshot import Snapshot
from gitgate.claims.record import storable
from gitgate.claims.tables import Table
from gitgate.evidence.footprints.entries import BELOW, BYTES, LISTING, entry_of, mark, marked
from gitgate.graph.releases import is_unread_release
from gitgate.languages.core.interface import EXISTS, IMPORTED, Node
from gitgate.languages.packages import owner_of
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, is_documentation, role_of
from gitgate.trees import folders_above, is_under

if TYPE_CHECKING:
    from gitgate.evidence.footprints.javascript import JavaScriptChanges
    from gitgate.evidence.footprints.python import PythonChanges

_LANGUAGES = ("python", "javascript")
_SETS_UP = (Role.LOCKFILE, Role.REQUIREMENTS, Role.MANIFEST, Role.CONFIG)
_FOR_OTHER_TOOLS = re.compile(
    r"Dockerfile.*|(docker-)?compose\.ya?ml|\.env\.(example|sample|template|dist)"
).fullmatch
_STARTS_PROGRAMS = re.compile(
    r"(GNU)?[Mm]akefile|[Jj]ustfile|.*\.(mk|sh|bash)|(turbo|nx)\.json"
).fullmatch
_OF_JAVASCRIPT = re.compile(
    r"[tj]sconfig.*|.*\.[cm]?[jt]s|\.(babel|npm|nvm|swc|yarn)rc.*|pnpm-.*"
).fullmatch


@dataclass(frozen=True)
class Command:
    """What the tests rest on that no recorder sees."""

    files: frozenset[str]  # those that the command names, and the verifier's `inputs`
    has_other_steps: bool  # a build, or a step that is no test runner


class Touched:
    def __init__(
        self, old: Snapshot, new: Snapshot, table: Table, command: Command, has_run: bool = False
    ) -> None:
        """If the table `has_run` the change, a module that it adds counts only by what it does."""
        self._old, self._new, self._table, self._command = old, new, table, command
        self._has_run = has_run
        self.paths = new.differing(old)
        self.causes: dict[str, str] = {}  # by entry
        self.changes_collection = False  # Only the runner can tell which tests there are now.
        for tree in (old, new):
            tree.prepare(p for p in self.paths if p in tree.files and self._is_loaded(p))
        for path in self.paths:
            for entry, cause in self._of(path):
                self.causes.setdefault(storable(entry), cause)
        for entry, _, why in marked(table.entries, "unseen") if self.paths else ():
            self.causes.setdefault(entry, f"any change, since {why}")
        if "python" in vars(self):  # It is made only once a Python file has changed.
            self.changes_collection |= self.python.changes_loading

    @cached_property
    def units(self) -> dict[str, str]:
        """Each unit that is touched, and the cause."""
        shared = set().union(*self._table.startup.values())
        entries = sorted(self.causes, key=lambda entry: entry not in shared)
        told = {entry: self.causes[entry] for entry in entries}
        for entry in shared.intersection(told):
            told[entry] += "" if "<unseen" in entry else ", which all tests share"
        return {unit: told[entry] for unit, entry in self._table.users(entries).items()}

    def has_effects(self, module: str) -> bool:
        tree = self._new if module in self._new.files else self._old
        return self.python.effects.of_module(tree, module)

    @cached_property
    def python(self) -> "PythonChanges":
        from gitgate.evidence.footprints.python import PythonChanges

        return PythonChanges(self._old, self._new, self._table.entries)

    @cached_property
    def _javascript(self) -> "JavaScriptChanges":
        from gitgate.evidence.footprints.javascript import JavaScriptChanges

        return JavaScriptChanges(self._old, self._new, self._table.entries)

    def _is_loaded(self, path: str) -> bool:
        return entry_of(storable(path), IMPORTED) in self._table.entries

    def _has(self, language: str) -> bool:
        return mark("language", language) in self._table.entries

    def _of(self, path: str) -> Iterator[tuple[str, str]]:
        before, after, role = self._old.files.get(path), self._new.files.get(path), role_of(path)
        if path not in self._command.files and is_unread_release(self._old, self._new, path):
            return
        plain = [entry_of(path, BYTES), *(entry_of(f or ".", BELOW) for f in folders_above(path))]
        parts = path.split("/")
        plain += (mark("template", "/".join(parts[start:])) for start in range(len(parts)))
        if not (before and after and before.mode == after.mode):
            is_known = self._has_run and not before and self._is_loaded(path)
            plain += () if is_known else self._came_or_went(path)
            suffix = posixpath.splitext(path)[1]
            is_like_a_test = any(file.endswith(suffix) for file in self._table.parts if suffix)
            self.changes_collection |= role in (Role.SOURCE, Role.DATA) or is_like_a_test
        if any(entry and not entry.is_file for entry in (before, after)):
            plain += self._behind_a_link(path, before is not None and before.is_submodule)
        plain += self._set_up_by(path, role)
        yield from ((entry, path) for entry in plain)
        is_data = role == Role.DATA or (role == Role.SOURCE and not language_of(path))
        if self._has("python") and path.endswith(".py") and self._is_loaded(path):
            yield from self.python.of(path)
        elif self._has("python") and is_data and self._table.entries.isdisjoint(plain):
            yield from ((entry, path) for entry in self.python.naming_file(path))
        if self._has("javascript") and role != Role.INERT:
            yield from self._javascript.of(path)

    def _came_or_went(self, path: str) -> Iterator[str]:
        """A file, and each folder that came or went with it."""
        for place in (path, *filter(None, folders_above(path))):
            if place != path and all(_holds(tree, place) for tree in (self._old, self._new)):
                return
            yield from (entry_of(place, EXISTS), entry_of(posixpath.dirname(place) or ".", LISTING))
            if path.endswith(".py"):
                yield from self._module_names(place.removesuffix(".py").removesuffix("/__init__"))

    def _module_names(self, stem: str) -> Iterator[str]:
        """The names that a module may be imported under: from any folder that is no package."""
        parts = stem.split("/")
        for start in range(len(parts)):
            if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in self._new.files:
                yield mark("name", ".".join(parts[start:]))

    def _behind_a_link(self, path: str, is_submodule: bool) -> Iterator[str]:
        """Footprints hold the paths that links lead to, and nothing tells who went through one."""
        if is_submodule:
            yield from (
                entry for entry in self._table.entries if is_under(Node.parse(entry).path, path)
            )
        else:
            yield from (mark("language", language) for language in _LANGUAGES)

    def _set_up_by(self, path: str, role: Role) -> Iterator[str]:
        """Installers, compilers and launchers read these, out of any recorder's sight."""
        name, command = posixpath.basename(path), self._command
        if _STARTS_PROGRAMS(name):
            matters = command.has_other_steps
        else:
            matters = role in _SETS_UP and not (_FOR_OTHER_TOOLS(name) or is_documentation(path))
        if path in command.files:
            yield from (mark("language", language) for language in _LANGUAGES)
        elif matters:
            self.changes_collection = True
            owner = "javascript" if _OF_JAVASCRIPT(name) else getattr(owner_of(path), "name", "")
            package = self._new.package_of(path)
            if owner == "javascript" and package and role != Role.LOCKFILE:
                yield from (e for e in self._table.entries if is_under(Node.parse(e).path, package))
            else:
                yield from (mark("language", one) for one in _LANGUAGES if owner in (one, ""))


def _holds(tree: Snapshot, folder: str) -> bool:
    return any(path.startswith(f"{folder}/") for path in tree.files)
