"""Reads lockfiles and manifests: which packages changed, and whose imports that reaches."""

import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gitgate.languages.roles import Role, role_of

PYTHON_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:[\[(<>=!~;@].*|--hash.*)?")
_DECLARES = re.compile(
    r"(?i).*(dependenc|requires?\b|^(dev-)?packages$|^overrides$|^resolutions$).*"
)
_DESCRIBES = ("description", "readme", "authors", "maintainers", "keywords", "classifiers", "urls")
_RUNNER = re.compile(r"(pytest|nose|tox|nox|coverage|hypothesis|pluggy|setuptools|pip|anyio)\b.*")
# Distributions whose import name cannot be told from their own.
_IMPORTED_AS = {
    "attrs": ("attr", "attrs"),
    "beautifulsoup4": ("bs4",),
    "djangorestframework": ("rest_framework",),
    "opencv-python": ("cv2",),
    "pillow": ("PIL",),
    "pyjwt": ("jwt",),
    "python-dateutil": ("dateutil",),
    "python-dotenv": ("dotenv",),
    "pyyaml": ("yaml",),
    "scikit-image": ("skimage",),
    "scikit-learn": ("sklearn",),
}


@dataclass
class Pins:
    """One file's content, split into packages and the rest."""

    packages: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    rest: Any = None
    dependents: dict[str, set[str]] | None = None  # None where the file does not say


def read_pins(path: str, content: bytes) -> Pins:
    """A file in no known form is all `rest`, so that any change to it reaches everything."""
    name = posixpath.basename(path)
    try:
        text = content.decode("utf-8-sig")
        if role_of(path) == Role.REQUIREMENTS:
            return _requirements(text)
        if name in PYTHON_LOCKS:
            return _lock(tomllib.loads(text))
        if name == "pyproject.toml":
            return _pyproject(tomllib.loads(text))
        if name.endswith(".toml") or name == "Pipfile":
            return Pins(rest=tomllib.loads(text))
        return Pins(rest=json.loads(text) if name.endswith(".json") else text.splitlines())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return Pins(rest=content)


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
    changed: Iterable[str], lock: Iterable[Pins], imported: Collection[str]
) -> set[str] | None:
    """The import names that a change to these packages reaches; None if that cannot be told."""
    graphs = [pins.dependents for pins in lock if pins.dependents is not None]
    by_package = {_normal(name): name for name in imported}
    affected, reached = list(changed), set()
    for package in affected:  # This grows by those that depend on it.
        users = {user for graph in graphs for user in graph.get(package, ())}
        affected += sorted(users - {"", *affected})
        names = set(_IMPORTED_AS.get(package, ())).intersection(imported)
        names |= {by_package[package]} if package in by_package else set()
        # What the project installs and never imports is loaded some other way, as a driver is.
        if _RUNNER.fullmatch(package) or (not names and (not users or "" in users)):
            return None
        reached |= names
    # Without a graph, any other package may depend on the changed one.
    return reached if graphs else set(imported)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _lock(document: dict[str, Any]) -> Pins:
    dependents: dict[str, set[str]] = defaultdict(set)
    pins = Pins(dependents=dependents)
    for package in document.pop("package", []):
        is_own = {"editable", "virtual"} & package.get("source", {}).keys()
        name = "" if is_own else _normal(package["name"])
        for needed in _needs(package):
            dependents[_normal(needed)].add(name)
        if not is_own:
            pins.packages[name].append(package)
    for digest in ("content-hash", "content_hash"):
        document.get("metadata", {}).pop(digest, None)
    pins.rest = document
    return pins


def _needs(package: dict[str, Any]) -> Iterator[str]:
    groups = (
        package.get(key, {}).values() for key in ("optional-dependencies", "dev-dependencies")
    )
    for listed in (package.get("dependencies", ()), *(one for group in groups for one in group)):
        for entry in listed:  # uv lists tables, Poetry keys a table by name, PDM lists specifiers.
            yield entry["name"] if isinstance(entry, dict) else re.split(r"[^\w.-]", entry)[0]


def _requirements(text: str) -> Pins:
    dependents: dict[str, set[str]] = defaultdict(set)
    pins, name, in_via = Pins(rest=[]), "", False
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        written, *remark = re.split(r"(?:^|\s)#", line, maxsplit=1)
        if match := _REQUIREMENT.fullmatch(written.strip()):
            name, in_via = _normal(match[1]), False
            pins.packages[name].append(
                "".join(written[written.index(match[1]) + len(match[1]) :].split())
            )
        elif written.strip():
            pins.rest.append(written.split())
        words = "".join(remark).replace(",", " ").split()
        if words[:1] == ["via"]:
            words, in_via, pins.dependents = words[1:], True, dependents
        if in_via and words:  # `-r requirements.in` and `app (pyproject.toml)` mean the project.
            is_own = words[0].startswith("-") or words[-1].endswith(")")
            dependents[name].update([""] if is_own else map(_normal, words))
    return pins


def _pyproject(document: dict[str, Any]) -> Pins:
    pins, project = Pins(rest=document), document.get("project", {})
    poetry = document.get("tool", {}).get("poetry", {})
    groups = {**project.pop("optional-dependencies", {}), **document.pop("dependency-groups", {})}
    for group, listed in [("", project.pop("dependencies", [])), *groups.items()]:
        for entry in listed:
            match = _REQUIREMENT.fullmatch(entry.strip()) if isinstance(entry, str) else None
            pins.packages[_normal(match[1]) if match else "?"].append((group, entry))
    for table in (poetry, *poetry.get("group", {}).values()):
        for name, wanted in table.pop("dependencies", {}).items():
            pins.packages[_normal(name)].append(wanted)
    for key in _DESCRIBES:
        project.pop(key, None)
    for linter in ("ruff", "black", "isort", "mypy", "pyright", "pylint", "codespell"):
        document.get("tool", {}).pop(linter, None)
    if not document.get("tool"):
        document.pop("tool", None)
    return pins
