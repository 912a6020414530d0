"""The tree's own Python projects: whether the user's install of one is what a new one would be."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_version

from gitgate.claims.manifests import Read, inside, pyproject, table
from gitgate.git.repo import Repo
from gitgate.git.workspace import other_paths
from gitgate.runner.packages.venvs import Installed
from gitgate.trees import is_under

_BUILT_IN_PLACE = re.compile(r"\.(so|pyd)$|(^|/)_*version_*\.py$").search
_BACKENDS = ("hatch", "setuptools", "flit", "pdm", "maturin", "poetry", "uv")
_OF_THE_BUILD = ("name", "readme", "license", "license-files", "dynamic")


def needs_installing(read: Read, files: Collection[str], folder: str, start: str) -> bool:
    """False where Python finds the project by itself, in the folder `start` that it runs in."""
    has_src = any(is_under(path, inside(folder, "src")) for path in files)
    return has_src or folder != start or bool(_entry_points(read, folder))


def _entry_points(read: Read, folder: str) -> set[tuple[str, str, str]] | None:
    """None where the manifest does not list them."""
    project = table(pyproject(read, folder), "project")
    if not project or {"scripts", "entry-points"} & set(project.get("dynamic", ())):
        return None
    groups = {"console_scripts": table(project, "scripts"), **table(project, "entry-points")}
    groups["gui_scripts"] = table(project, "gui-scripts")
    return {(g, k, str(v).replace(" ", "")) for g in groups for k, v in table(groups, g).items()}


def differences(installed: Installed, read: Read, folder: str, *, is_exact: bool) -> Iterator[str]:
    """Without `is_exact`, only those that would have tests run other code than the tree's."""
    name, metadata = installed.metadata.name, installed.metadata
    if not installed.is_editable:
        yield f"has a copy of {name} itself, and not an editable install"
    points = {(p.group, p.name, p.value.replace(" ", "")) for p in metadata.entry_points}
    is_poetrys = "scripts" in table(pyproject(read, folder), "tool", "poetry")
    if not is_poetrys and _entry_points(read, folder) not in (None, points):
        yield f"has other entry points for {name} than the tree"
    version = str(table(pyproject(read, folder), "project").get("version", metadata.version))
    if is_exact and canonicalize_version(version) != canonicalize_version(metadata.version):
        yield f"has {name} {metadata.version}, and the tree is at {version}"


def built_in_place(source: Path) -> list[str]:
    """The extension modules and version files that an editable install has put by its source."""
    return (
        list(filter(_BUILT_IN_PLACE, other_paths(Repo.discover(source)))) if source.is_dir() else []
    )


def build_of(read: Read, files: Collection[str], folder: str) -> str:
    """What decides whether a project installs: its build's settings, and their files."""
    document = pyproject(read, folder)
    project = {key: table(document, "project").get(key) for key in _OF_THE_BUILD}
    tools = (table(document, "tool", name).items() for name in _BACKENDS)
    settings = [
        pair for pairs in tools for pair in pairs if not re.search("dep|group|version$", pair[0])
    ]
    text = repr([project, table(document, "build-system"), settings])
    package = re.sub(r"\W", "_", str(project["name"]))
    named = {*re.findall(r"'([\w./-]+)'", text), package, f"src/{package}"}
    paths = sorted(inside(folder, name) for name in named)
    return repr([text, [p for p in paths if p in files or any(is_under(f, p) for f in files)]])
