"""Python's lockfiles, requirements and `pyproject.toml`."""

import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from gitgate.languages.core.interface import Ecosystem, Pins

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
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


def _read(path: str, text: str) -> Pins:
    name = posixpath.basename(path)
    if name in _LOCKS:
        return _lock(tomllib.loads(text))
    return _pyproject(tomllib.loads(text)) if name == "pyproject.toml" else _requirements(text)


def _imported_as(package: str, imported: Collection[str]) -> set[str] | None:
    known = _IMPORTED_AS.get(package, ())
    names = {name for name in imported if name in known or _normal(name) == package}
    return None if _RUNNER.fullmatch(package) else names


def _normal(name: str) -> str:
    from packaging.utils import canonicalize_name  # Most checks meet no change of packages.

    return canonicalize_name(name)


def _parsed(requirement: str) -> tuple[str, str]:
    """A requirement's package, and what it asks of it. The package is "?" if it is not valid."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        found = Requirement(requirement)
    except InvalidRequirement:
        return "?", requirement
    return _normal(found.name), str(found).removeprefix(found.name)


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
            yield entry["name"] if isinstance(entry, dict) else _parsed(entry)[0]


def _requirements(text: str) -> Pins:
    dependents: dict[str, set[str]] = defaultdict(set)
    pins, name, in_via = Pins(rest=[]), "", False
    for line in re.sub(r"\\(\r\n?|\n)", " ", text).splitlines():
        written, *remark = re.split(r"(?:^|\s)#", line, maxsplit=1)
        requirement, *hashes = re.split(r"\s--hash", written)
        package, asked = _parsed(requirement.strip())
        if package != "?":
            name, in_via = package, False
            pins.packages[name].append("".join([asked, *map(str.strip, hashes)]))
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
            pins.packages[_parsed(str(entry))[0]].append((group, entry))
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


ECOSYSTEM = Ecosystem(_LOCKS, _read, _imported_as)
