"""The packages in package.json and in the lockfiles of npm, pnpm and Yarn."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from gitgate.languages.core.interface import Ecosystem, Pins
from gitgate.languages.javascript.modules import DEPENDENCIES

_TOOLING = re.compile(
    r"typescript|tsx|ts-node|ts-jest|vite|vitest|jest(-.*)?|babel-.*|@types/(node|jest)"
    r"|@(babel|swc|vitest|jest)/.*"
)
_DEEPEST = 100  # The C loader recurses, and would overflow the stack.

_PROSE = ("description", "keywords", "author", "contributors", "license", "homepage", "bugs")


class _Lock(Pins):
    def __init__(self) -> None:
        self.users: dict[str, set[str]] = defaultdict(set)
        super().__init__(dependents=self.users)

    def pin(self, name: str, key: str, entry: dict[str, Any]) -> None:
        self.packages[name].append((key, entry))
        self.need(name, (other for group in DEPENDENCIES for other in entry.get(group) or ()))

    def need(self, user: str, names: Iterable[str]) -> None:
        for name in names:
            self.users[name].add(user)

    def project(self, where: str, entry: dict[str, Any]) -> dict[str, Any]:
        """Takes the dependencies of one of the repository's own packages; gives the rest."""
        for group in DEPENDENCIES:
            for name, version in (entry.get(group) or {}).items():
                self.packages[name].append((where, group, version))
                self.need("", [name])
        return {key: value for key, value in entry.items() if key not in DEPENDENCIES}


@lru_cache(maxsize=16)
def _read(path: str, text: str) -> Pins:
    name, lock = posixpath.basename(path), _Lock()
    if name == "package.json":
        rest = lock.project("", json.loads(text))
        for key in rest.keys() & {"exports", "imports"}:  # The first condition that fits wins.
            rest[key] = json.dumps(rest[key])
        return Pins(lock.packages, {key: rest[key] for key in rest if key not in _PROSE})
    if name == "pnpm-lock.yaml":
        lock.rest = [_pnpm(lock, document) for document in _yaml(text)]
    elif name != "yarn.lock":
        _npm(lock, json.loads(text))
    else:
        _yarn(lock, _yaml(text)[0] if re.search(r"(?m)^__metadata:", text) else _classic(text))
    for pins in lock.packages.values():  # The order of a table's keys is no change.
        pins.sort(key=lambda pin: str(pin[:-1]))
    return lock


def _npm(lock: _Lock, document: dict[str, Any]) -> None:
    lock.rest = document["lockfileVersion"]
    for key, entry in document.get("packages", {}).items():
        if "node_modules/" in key:
            lock.pin(key.rpartition("node_modules/")[2], key, entry)
        else:
            lock.project(key, entry)
    nested = [] if "packages" in document else [("", document)]  # as in version 1
    for where, parent in nested:  # This grows.
        for name, entry in parent.get("dependencies", {}).items():
            lock.pin(name, where, {**entry, "dependencies": entry.get("requires")})
            nested.append((f"{where}/{name}", entry))


def _pnpm(lock: _Lock, document: dict[str, Any]) -> dict[str, Any]:
    rest = lock.project(".", document)
    for where, entry in rest.pop("importers", {}).items():
        lock.project(where, entry)
    for catalog in rest.pop("catalogs", {}).values():
        lock.project("catalog", {"dependencies": catalog})
    lock.project("specifiers", {"dependencies": rest.pop("specifiers", {})})
    for section in ("packages", "snapshots"):
        for key, entry in (rest.pop(section, None) or {}).items():
            lock.pin(_name_in(key), key, entry)
    return rest


def _yarn(lock: _Lock, document: dict[str, Any]) -> None:
    lock.rest = document.pop("__metadata", None)
    for key, entry in document.items():
        if "@workspace:" in key:
            lock.project(key, entry)
        else:
            lock.pin(_name_in(key), key, entry)


def _name_in(key: str) -> str:
    """Of `a@1`, `@s/a@npm:^1`, and pnpm's older `/a@1` and `/@s/a/1`."""
    return str(re.findall(r"^/?((?:@[^/]+/)?[^@/]+)", key)[0])


def _classic(text: str) -> dict[str, Any]:
    """Yarn 1's own format, in which a line is `key:` or `key value`."""
    tables: list[dict[str, Any]] = [{}]
    for line in text.splitlines():
        if (content := line.strip().replace('"', "")) and not content.startswith("#"):
            depth = (len(line) - len(line.lstrip())) // 2
            if content.endswith(":"):
                tables[depth + 1 :] = [tables[depth].setdefault(content[:-1], {})]
            else:
                key, value = content.split(" ", 1)
                tables[depth][key] = value
    return tables[0]


def _yaml(text: str) -> list[Any]:
    import yaml

    loader, depth = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
                raise ValueError("no tool writes such a lockfile")
        return list(yaml.load_all(text, loader))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _imported_as(package: str, imported: Collection[str]) -> set[str] | None:
    if _TOOLING.fullmatch(package):
        return None
    typed = package.removeprefix("@types/")
    names = {package, typed, "@" + typed.replace("__", "/")}
    return {name for name in names if name in imported}


ECOSYSTEM = Ecosystem(
    ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"), _read, _imported_as
)
