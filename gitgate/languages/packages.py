"""Reads lockfiles and manifests: which packages changed, and whose imports that reaches."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

from gitgate.languages.core.interface import Ecosystem, Language, Pins
from gitgate.languages.registry import LANGUAGES, PYTHON
from gitgate.languages.roles import Role, role_of

_DEEPEST = 100
_NESTS = (dict, list, tuple)
_OWN_VERSION = [
    (*table.split(), "version")
    for table in ("", "project", "tool poetry", "package", "workspace package")
]
_DECLARES = re.compile(
    r"(?i).*(dependenc|requires?\b|^(dev-)?packages$|^overrides$|^resolutions$).*"
)


def owner_of(path: str) -> Language | None:
    """The language whose packages a file lists."""
    name = posixpath.basename(path)
    owners = (language for language in LANGUAGES if name in language.package_files)
    return PYTHON if role_of(path) == Role.REQUIREMENTS else next(owners, None)


def read_pins(path: str, content: bytes) -> Pins:
    """A file in no known form is all `rest`, so that any change to it reaches everything."""
    try:
        pins = _read(path, content.decode("utf-8-sig"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Pins(rest=content)
    needs = pins.dependents or {}
    names = chain(pins.packages, needs, *needs.values())
    is_sound = all(isinstance(name, str) for name in names) and _is_shallow(pins)
    return pins if is_sound else Pins(rest=content)


def _read(path: str, text: str) -> Pins:
    name, owner = posixpath.basename(path), owner_of(path)
    if owner and owner.rules.ecosystem:
        return owner.rules.ecosystem.read(path, text)
    if name.endswith(".toml") or name == "Pipfile":
        return Pins(rest=tomllib.loads(text))
    return Pins(rest=json.loads(text) if name.endswith(".json") else text.rstrip().splitlines())


def _is_shallow(pins: Pins) -> bool:
    """Comparing recurses, and TOML's dotted keys nest without bound."""
    level: list[Any] = [pins.packages, [pins.rest]]
    for _ in range(_DEEPEST):
        inner = (one.values() if isinstance(one, dict) else one for one in level)
        level = [item for items in inner for item in items if isinstance(item, _NESTS)]
    return not level


def own_version(path: str, content: bytes) -> str:
    """The version that a manifest gives its own package; "" if it gives none as plain text."""
    if path.endswith("pom.xml"):
        own = re.sub(rb"(?s)<parent>.*?</parent>|<(dependenc\w+|build)>.*", b"", content)
        return b"".join(re.findall(rb"<version>([\w.-]+)<", own)[:1]).decode()
    if path.endswith((".gradle", ".kts", ".cfg")):
        return b"".join(
            re.findall(rb"""(?m)^version\s*=\s*["']?(\d[\w.-]*)""", content)[:1]
        ).decode()
    document = read_pins(path, content).rest
    for keys in _OWN_VERSION:
        found = document
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, str):
            return found
    return ""


def is_generated(path: str, content: bytes) -> bool:
    """Whether a tool resolved the file as a whole, so that two edits cannot just be merged."""
    compiled = re.search(rb"(?m)^\s*#\s*via\b|--hash=|^#.*(pip.compile|uv export)", content)
    return role_of(path) == Role.LOCKFILE or (role_of(path) == Role.REQUIREMENTS and bool(compiled))


def declarations(rest: Any) -> list[Any]:
    """The parts of a manifest that declare packages; all of it, if it is not a table."""
    if not isinstance(rest, dict):
        return [rest]
    inner = (declarations(value) for value in rest.values() if isinstance(value, dict))
    own = [(key, value) for key, value in rest.items() if _DECLARES.fullmatch(key)]
    return own + [item for found in inner for item in found]


def reached_imports(
    ecosystem: Ecosystem, changed: Iterable[str], lock: Iterable[Pins], imported: Collection[str]
) -> set[str] | None:
    """The import names that a change to these packages reaches; None if that cannot be told."""
    graphs = [pins.dependents for pins in lock if pins.dependents is not None]
    affected, reached = list(changed), set()
    for package in affected:  # This grows by those that depend on it.
        users = {user for graph in graphs for user in graph.get(package, ())}
        affected += sorted(users - {"", *affected})
        names = ecosystem.imported_as(package, imported)
        is_direct = not users or "" in users
        if names is None or (not names and is_direct and ecosystem.loads_unimported):
            return None
        reached |= names
    # Without a graph, any other package may depend on the changed one.
    return reached if graphs else set(imported)
