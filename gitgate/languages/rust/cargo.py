"""Cargo's files: which crates a package has, what they may import, and what is locked."""

import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from gitgate.languages.core.facts import SourceTree
from gitgate.languages.core.interface import Ecosystem, Pins
from gitgate.trees import folders_above

_TABLES = (
    *("dependencies", "dev-dependencies", "build-dependencies"),
    *("dev_dependencies", "build_dependencies"),
)
_FOLDERS = {"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}


class Crate(NamedTuple):
    kind: str  # lib, build, or a key of _FOLDERS
    name: str
    root: str
    has_harness: bool = True


class Dependency(NamedTuple):
    package: str
    folder: str | None  # where it is given by path
    is_renamed: bool


@dataclass(frozen=True, eq=False)
class Package:
    folder: str
    name: str
    crates: list[Crate]
    dependencies: dict[str, Dependency]
    is_2015: bool


def joined(*parts: str) -> str:
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def read_packages(tree: SourceTree, sources: Collection[str]) -> dict[str, Package]:
    paths = (path for path in tree.files if posixpath.basename(path) == "Cargo.toml")
    manifests = {posixpath.dirname(path): _parsed(tree.read(path)) for path in paths}
    found = defaultdict(list)
    for path in sources:
        found[posixpath.dirname(path)].append((posixpath.basename(path)[:-3], path))
        if path.endswith("/main.rs"):
            outer, name = posixpath.split(posixpath.dirname(path))
            found[outer].append((name, path))
    packages = {}
    for folder, manifest in manifests.items():
        if not (about := _table(manifest, "package")):
            continue
        above = (f for f in folders_above(f"{folder}/.") if "workspace" in manifests.get(f, ()))
        root = next(above, folder)
        workspace, edition = _table(manifests[root], "workspace"), about.get("edition", "2015")
        if isinstance(edition, dict):
            edition = _table(workspace, "package").get("edition")
        dependencies = {}
        for name, spec in _declared(manifest):
            is_inherited = _table({name: spec}, name).get("workspace")
            given = _table(
                _table(workspace, "dependencies") if is_inherited else {name: spec}, name
            )
            package = str(given.get("package", name))
            patches = (_table(one, package) for one in _table(manifests[root], "patch").values())
            places = [(root if is_inherited else folder, given), *((root, p) for p in patches)]
            local = (joined(base, str(one["path"])) for base, one in places if "path" in one)
            dependencies[name] = Dependency(package, next(local, None), "package" in given)
        crates = [c for c in _crates(folder, manifest, found) if c.root in sources]
        name = str(about.get("name", ""))
        packages[folder] = Package(folder, name, crates, dependencies, edition == "2015")
    return packages


@lru_cache(maxsize=1024)
def _parsed(content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {"package": {"edition": "unknown"}}


def _table(outer: Any, key: str) -> dict[str, Any]:
    inner = outer.get(key) if isinstance(outer, dict) else None
    return inner if isinstance(inner, dict) else {}


def _declared(manifest: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for section in (manifest, *_table(manifest, "target").values()):
        for table in _TABLES:
            yield from _table(section, table).items()


def _crates(
    folder: str, manifest: dict[str, Any], found: dict[str, list[tuple[str, str]]]
) -> Iterator[Crate]:
    about, library = _table(manifest, "package"), _table(manifest, "lib")
    name, build = str(about.get("name", "")), about.get("build")
    root = joined(folder, str(library.get("path", "src/lib.rs")))
    has_harness = library.get("harness") is not False
    yield Crate("lib", str(library.get("name", name)).replace("-", "_"), root, has_harness)
    if build is not False:
        yield Crate("build", "", joined(folder, build if isinstance(build, str) else "build.rs"))
    for kind, usual in _FOLDERS.items():
        roots = dict(found.get(joined(folder, usual), ()))
        roots |= (
            {name: joined(folder, "src/main.rs")} if kind == "bin" and name not in roots else {}
        )
        is_automatic = about.get("autobenches" if kind == "bench" else f"auto{kind}s") is not False
        crates = {root: Crate(kind, n, root) for n, root in roots.items() if is_automatic}
        for target in manifest[kind] if isinstance(manifest.get(kind), list) else ():
            if isinstance(target, dict):
                own = str(target.get("name", ""))
                usual = roots.get(own, joined(folder, "src/main.rs") if kind == "bin" else "")
                root = joined(folder, str(target["path"])) if "path" in target else usual
                crates[root] = Crate(kind, own, root, target.get("harness") is not False)
        yield from crates.values()


def _read_pins(path: str, text: str) -> Pins:
    document = tomllib.loads(text)
    return _locked(document) if path.endswith(".lock") else _required(document)


def _locked(lock: dict[str, Any]) -> Pins:
    """A package with no source is the repository's own, and its manifest speaks for it."""
    pins = Pins(rest=lock)
    pins.dependents = defaultdict(set)
    for package in lock.pop("package", []):
        if "source" in package:
            pins.packages[package["name"]].append(package)
        for needed in package.get("dependencies", []):
            name, _, version = needed.partition(" ")
            pins.dependents[name].add(package["name"] if "source" in package else "")
            if version and "source" not in package:
                pins.packages[name].append((package["name"], version))
    return pins


def _required(manifest: dict[str, Any]) -> Pins:
    """A dependency by path is code of the repository, so it stays with the rest."""
    pins = Pins(rest=manifest)
    targets = _table(manifest, "target")
    sections = {"": manifest, "workspace": _table(manifest, "workspace"), **targets}
    for where, section in sections.items():
        for table in _TABLES:
            for name, spec in section.pop(table, {}).items():
                if isinstance(spec, dict) and "path" in spec:
                    section.setdefault(table, {})[name] = spec
                else:
                    package = spec.get("package", name) if isinstance(spec, dict) else name
                    pins.packages[package].append((where, table, name, spec))
    manifest["target"] = {name: section for name, section in targets.items() if section}
    return pins


def likely_name(package: str) -> str:
    """A library may be named a little differently from its package, as `md5` is from `md-5`."""
    return re.sub(r"^(rust|lib)|(rs|rust)$", "", re.sub("[-_]", "", package.lower()))


def _imported_as(package: str, imported: Collection[str]) -> set[str]:
    return {package}.intersection(imported)


ECOSYSTEM = Ecosystem(("Cargo.lock",), _read_pins, _imported_as)
