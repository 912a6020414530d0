"""The user's Python environments: finding them, and what each has installed."""

import csv
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gitgate.claims.manifests import Read, inside, parsed, table, text_of
from gitgate.runner.process import output_of
from gitgate.trees import folders_above

VENV_NAMES = (".venv", "venv", "env", ".env", ".virtualenv")
_DESCRIBE = os.fspath(Path(__file__).with_name("describe.py"))
_WAIT = 60.0


class Installed:
    """One distribution. `info` is its `.dist-info` or `.egg-info`."""

    def __init__(self, info: Path) -> None:
        self.info, self.metadata = info, PathDistribution(info)
        # Where it came from, if not from an index.
        self.origin = parsed(json.loads, self.metadata.read_text("direct_url.json") or "{}")
        self.is_editable = bool(table(self.origin, "dir_info").get("editable"))
        url = str(self.origin.get("url")) if "dir_info" in self.origin else None
        self.source = Path(unquote(urlsplit(url).path)) if url else None  # what it was built from

    def files(self) -> dict[str, str]:
        """The size of each of its files, by its path from the site folder."""
        rows = csv.reader((self.metadata.read_text("RECORD") or "").splitlines())
        return {row[0]: row[-1] for row in rows if row}

    def entries(self) -> set[str]:
        """The names that it takes up in the site folder."""
        names = {path.partition("/")[0] for path in self.files()} - {"..", "__pycache__"}
        modules = (self.metadata.read_text("top_level.txt") or "").split()
        guessed = modules or [self.info.name.partition("-")[0]]
        return {self.info.name, *(names or (n + end for n in guessed for end in ("", ".py")))}


class Environment(msgspec.Struct, frozen=True):
    python: str
    base: str  # the interpreter behind a virtual environment
    prefix: str
    sites: list[str]
    markers: dict[str, str]
    installed: dict[str, Installed] = {}

    def listing(self) -> list[str]:
        """Names that change whenever something is installed or removed."""
        names = (name for site in self.sites for name in sorted(os.listdir(site)))
        return [self.base, *(name for name in names if name != "__pycache__")]


def installed_in(sites: Iterable[Path]) -> dict[str, Installed]:
    """The distributions by normalised name. The first on the path hides the others."""
    found: dict[str, Installed] = {}
    for info in (info for site in sites for info in sorted(site.glob("*.*-info"))):
        found.setdefault(canonicalize_name(info.stem.partition("-")[0]), Installed(info))
    return found


def describe(python: str, folder: Path, env: Mapping[str, str]) -> Environment | None:
    """Asks a Python about itself; None if it does not start. Version managers look in `folder`."""
    plain = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    code, output = output_of([python, _DESCRIBE], folder, plain, _WAIT)
    try:
        described = msgspec.json.decode(output.strip().rpartition(b"\n")[2], type=Environment)
    except msgspec.DecodeError:
        return None
    return None if code else replace(described, installed=installed_in(map(Path, described.sites)))


def pinned_python(read: Read, folder: str) -> str:
    """The version in the nearest `.python-version`; "" if it names none."""
    texts = (text_of(read, inside(f, ".python-version")) for f in folders_above(f"{folder}/x"))
    found = re.search(r"(?m)^(?:cpython[-@])?(3\.[\d.]*\d)\s*$", next(filter(None, texts), ""))
    return found[1] if found else ""


def is_version(version: str, pinned: str) -> bool:
    """Whether a Python is of a pinned minor version. Another patch release will do."""
    return not pinned or version.split(".")[:2] == pinned.split(".")[:2]


def venvs_in(folder: Path) -> Iterator[Path]:
    """The virtual environments in a folder, activated or not."""
    return (folder / name for name in VENV_NAMES if (folder / name / "pyvenv.cfg").is_file())


def python_on_path() -> str | None:
    return shutil.which("python") or shutil.which("python3")
