"""Which installs a verifier needs, told from its `setup` or, without one, from its command."""

import posixpath
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from gitgate.claims.manifests import inside, read_json
from gitgate.claims.policy import Verifier, files_named
from gitgate.claims.steps import NODE_MANAGERS, Step, expanded, steps_of
from gitgate.languages.core.facts import digest
from gitgate.languages.packages import owner_of, read_pins
from gitgate.languages.roles import is_manifest, pins_packages
from gitgate.runner.checkout import Checkout
from gitgate.runner.packages.projects import build_of
from gitgate.trees import folders_above, is_under

PYTHON_LOCKS = {
    "uv": "uv.lock",
    "poetry": "poetry.lock",
    "pdm": "pdm.lock",
    "pipenv": "Pipfile.lock",
}
NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
_INSTALLS = re.compile(
    r"""(uv\ )?(?P<pip>pip)[\d.]*\ install | (?P<manager>uv|poetry|pdm|pipenv)\ (sync|install)
    | (?P<node>npm|pnpm|yarn|bun)(\ (ci|i|install)(?=(\ -\S+)*$)|(?=(\ -\S+)*$))""",
    re.VERBOSE,
).match
_MAKES_A_VENV = re.compile(r"(uv )?(venv|virtualenv) |(\.|source) \S*activate$").match
_STARTS_PYTHON = re.compile(
    r"(python|pip)[\d.]*|py\.?test|uv|poetry|pdm|pipenv|coverage|mypy|django-admin|.*\.py"
).fullmatch
_STARTS_NODE = re.compile(r"node|npx|npm|pnpm|yarn|bunx?|tsc|vitest|jest|mocha|eslint").fullmatch
_INSTALLS_ITS_OWN = ("go", "gotestsum", "cargo", "mvn", "mvnw", "gradle", "gradlew", "tox", "nox")
steers_an_install = re.compile(
    r"(^|/)(\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|\.pnpmfile\.\w+|bunfig\.toml"
    r"|\.(python|node)-version|\.nvmrc|(uv|poetry|pdm)\.toml|pip\.conf)$|\.(patch|prisma|tgz|whl)$"
).search
_DESCRIBES = ("scripts", "description", "keywords", "exports", "main", "module", "types", "files")


class Install(NamedTuple):
    folder: str
    manager: str
    words: tuple[str, ...] = ()  # of the steps that install; none where there is no `setup`
    is_sure: bool = True  # False where the command is unknown, and may not need it at all

    @property
    def is_node(self) -> bool:
        return self.manager in NODE_MANAGERS


def installs_in(setup: str) -> list[Install] | None:
    """None for a `setup` that does more than install, so that no copy can stand in for it."""
    found: dict[tuple[str, str], tuple[str, ...]] = {}
    for step in steps_of(setup):
        line = " ".join(step.tool)
        if match := _INSTALLS(line):
            key = step.folder, match["pip"] or match["manager"] or match["node"]
            found[key] = (*found.get(key, ()), *step.tool[match[0].count(" ") + 1 :])
        elif not _MAKES_A_VENV(line):
            return None
    return [Install(folder, manager, words) for (folder, manager), words in found.items()] or None


def installs_for(command: str, checkout: Checkout) -> list[Install]:
    """What a command takes to be installed."""
    typed = steps_of(command)
    found: dict[tuple[str, str], Install] = {}
    for step in [*typed, *expanded(typed, checkout.files, checkout.read)]:
        for install in _needed_by(step, checkout.files):
            if install.is_sure or install[:2] not in found:
                found[install[:2]] = install
    return list(found.values())


def _needed_by(step: Step, files: Collection[str]) -> list[Install]:
    if step.reads_nothing or step.tool[0] in _INSTALLS_ITS_OWN:
        return []
    launchers = step.words[: len(step.words) - len(step.tool) + 1]
    programs = [posixpath.basename(word) for word in launchers]
    is_python = any(map(_STARTS_PYTHON, programs))
    is_node = any(map(_STARTS_NODE, programs)) or "node_modules" in launchers[-1]
    above = list(folders_above(inside(step.folder, "x")))
    folder = next((f for f in above if _is_python_project(f, files)), "")
    manager = next((name for name in PYTHON_LOCKS if name in programs), "pip")
    installs = [] if is_node else [Install(folder, manager, is_sure=is_python)]
    if not is_python and (root := node_root(step.folder, files)) is not None:
        installs.append(Install(root, node_manager(root, files), is_sure=is_node))
    return installs


def _is_python_project(folder: str, files: Collection[str]) -> bool:
    names = ("pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "Pipfile")
    return any(inside(folder, name) in files for name in names)


def node_root(folder: str, files: Collection[str]) -> str | None:
    """Where a folder's packages are installed from: the nearest lockfile, else the top package."""
    packages = [f for f in folders_above(inside(folder, "x")) if inside(f, "package.json") in files]
    locked = (f for f in packages if any(inside(f, lock) in files for lock in NODE_LOCKS))
    return next(locked, packages[-1] if packages else None)


def node_manager(root: str, files: Collection[str]) -> str:
    return next((name for lock, name in NODE_LOCKS.items() if inside(root, lock) in files), "npm")


def inputs_digest(verifier: Verifier, installs: list[Install] | None, checkout: Checkout) -> str:
    """Changes with whatever could make the same `setup` install something else."""
    languages = {"javascript" if install.is_node else "python" for install in installs or ()}
    words = {posixpath.basename(word) for word in files_named(verifier.setup or "")}
    parts = [verifier.setup or "", *(f"{i.folder} {i.manager}" for i in installs or ())]
    for path, entry in checkout.files.items():
        if is_manifest(path) or pins_packages(path):
            owner = owner_of(path)
            if installs is None or owner is None or owner.name in languages:
                parts += [path, _meaning(checkout, path)]
        elif steers_an_install(path) or posixpath.basename(path) in words:
            parts += [path, entry.oid]
    return digest(parts)


def _meaning(checkout: Checkout, path: str) -> str:
    """A manifest's scripts and linter settings change often, and install nothing."""
    if path.endswith("pyproject.toml"):
        build = build_of(checkout.read, checkout.files, posixpath.dirname(path))
        return repr([read_pins(path, checkout.read(path) or b""), build])
    if not path.endswith("package.json") or not (manifest := read_json(checkout.read, path)):
        return checkout.files[path].oid
    folders = copied_folders(manifest, posixpath.dirname(path))
    copies = [e.oid for p, e in checkout.files.items() if any(is_under(p, f) for f in folders)]
    return repr([{k: v for k, v in manifest.items() if k not in _DESCRIBES}, copies])


def copied_folders(manifest: dict[str, Any], folder: str) -> list[str]:
    """The project's own folders that an install may copy into `node_modules`, and not link."""
    if "injected" in str(manifest.get("dependenciesMeta")):
        return [""]
    tables = (v for k, v in manifest.items() if k.endswith("ependencies") and isinstance(v, dict))
    wanted = (str(version) for table in tables for version in table.values())
    paths = (text.removeprefix("file:") for text in wanted if text.startswith("file:"))
    return [inside(folder, path) for path in paths if not path.endswith((".tgz", ".tar.gz"))]
