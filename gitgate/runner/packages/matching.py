"""Compares a Python environment with what a tree asks for."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from gitgate.claims.manifests import Read, table
from gitgate.runner.packages.requirements import Wanted, requirements_of
from gitgate.runner.packages.venvs import Environment, Installed

Locate = Callable[[Path], str | None]  # a folder of the user's worktrees as a path of the tree


class Comparison:
    """Follows the requirements, through the installed packages' own, as an installer would."""

    def __init__(self, environment: Environment, wanted: Wanted, read: Read, locate: Locate):
        self._environment, self._wanted, self._read = environment, wanted, read
        self._installed = environment.installed
        sources = ((name, one.source) for name, one in self._installed.items())
        located = ((name, locate(source)) for name, source in sources if source)
        self.own = {name: folder for name, folder in located if folder is not None}
        self.reached: dict[str, set[str]] = {}  # with the extras that were asked for
        self.missing: list[str] = []
        self.differing: list[str] = []
        self._check_python()
        self.follow(wanted.required)
        self.follow(filter(self._is_installed, wanted.optional))
        for constraint in filter(self._applies, wanted.constraints):
            if canonicalize_name(constraint.name) in self.reached:
                self.follow([constraint])
        for name, choices in wanted.alternatives.items():
            version = self._installed[name].metadata.version if name in self._installed else None
            if version and not any(one.specifier.contains(version, True) for one in choices):
                self._check(choices[0], self._installed[name], is_direct=True)

    def _is_installed(self, requirement: Requirement) -> bool:
        return canonicalize_name(requirement.name) in self._installed

    def _applies(self, requirement: Requirement, extras: Iterable[str] = ("",)) -> bool:
        markers = self._environment.markers
        marker = requirement.marker
        return not marker or any(marker.evaluate({**markers, "extra": e}) for e in extras)

    def _check_python(self) -> None:
        version, wanted = self._environment.markers["python_full_version"], self._wanted.python
        try:
            if not SpecifierSet(wanted).contains(version, prereleases=True):
                self.differing.append(f"has Python {version}, and the tree asks for {wanted}")
        except InvalidSpecifier:
            self.differing.append(f"cannot be compared with requires-python {wanted}")

    def follow(self, requirements: Iterable[Requirement]) -> None:
        pending = [(one, True) for one in requirements if self._applies(one)]
        for requirement, is_direct in pending:  # This grows by what each one needs.
            name = canonicalize_name(requirement.name)
            extras = {"", *requirement.extras} - self.reached.get(name, set())
            self.reached.setdefault(name, set()).update(extras)
            folder = self._wanted.projects.get(name, self.own.get(name))
            if folder is not None:  # What it needs now, and not when it was installed.
                needs = requirements_of(self._read, folder, extras) if extras else []
                pending += ((one, True) for one in needs if self._applies(one))
            elif installed := self._installed.get(name):
                self._check(requirement, installed, is_direct)
                pending += ((n, False) for n in _needs(installed) if self._applies(n, extras))
            elif is_direct or self._wanted.locked is None or name in self._wanted.locked:
                self.missing.append(f"lacks {requirement.name}{requirement.specifier}")

    def _check(self, requirement: Requirement, installed: Installed, is_direct: bool) -> None:
        version, wanted = installed.metadata.version or "0", self._wanted
        locked = (wanted.locked or {}).get(canonicalize_name(requirement.name), set()) - {""}
        commit = table(installed.origin, "vcs_info")
        asked = ""
        if locked and canonicalize_version(version) not in map(canonicalize_version, locked):
            asked = min(locked)
        elif locked and commit.get("commit_id", "") not in wanted.lockfile:
            asked = "another commit of it"
        elif requirement.url and wanted.locked is None:
            revision = commit.get("requested_revision")
            origin = f"{installed.origin.get('url')}{f'@{revision}' if revision else ''}"
            asked = "" if requirement.url.partition("#")[0].endswith(origin) else "another source"
        elif (is_direct or not locked) and not requirement.specifier.contains(version, True):
            asked = str(requirement.specifier)  # A lockfile may override what a package asks for.
        if asked:
            self.differing.append(
                f"has {requirement.name} {version}, and the tree asks for {asked}"
            )


def _needs(installed: Installed) -> Iterator[Requirement]:
    for text in installed.metadata.requires or ():
        try:
            yield Requirement(text)
        except InvalidRequirement:  # Installers have stopped reading such metadata too.
            continue


def hand_edited(installed: Installed) -> str | None:
    """A file that was changed after its install, which a fresh install would not have."""
    site, recorded = installed.info.parent, installed.info / "RECORD"
    for path, size in installed.files().items():
        if size.isdigit() and path.endswith(".py") and os.path.exists(site / path):
            found = os.stat(site / path)
            if found.st_size != int(size) and found.st_mtime > recorded.stat().st_mtime:
                return path
    return None
