"""The user's Python environments: finding them, and what each has installed."""

import csv
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.utils import canonicalize_name

from gitgate.runner.process import output_of

VENV_NAMES = (".venv", "venv", "env", ".env", ".virtualenv")
_DESCRIBE = os.fspath(Path(__file__).with_name("describe.py"))
_WAIT = 60.0


@dataclass(frozen=True)
class Installed:
    """One distribution."""

    info: Path  # its `.dist-info` or `.egg-info`

    @cached_property
    def metadata(self) -> PathDistribution:
        return PathDistribution(self.info)

    @cached_property
    def origin(self) -> dict[str, object]:
        """Where it came from, if not from an index."""
        try:
            return dict(json.loads(self.metadata.read_text("direct_url.json") or "{}"))
        except (ValueError, TypeError):
            return {}

    @property
    def source(self) -> Path | None:
        """The folder that it was built from."""
        is_folder = "dir_info" in self.origin
        return Path(unquote(urlsplit(str(self.origin["url"])).path)) if is_folder else None

    @property
    def is_editable(self) -> bool:
        info = self.origin.get("dir_info")
        return isinstance(info, dict) and bool(info.get("editable"))

    @cached_property
    def files(self) -> dict[str, str]:
        """Each one's size, by its path from the site folder."""
        rows = csv.reader((self.metadata.read_text("RECORD") or "").splitlines())
        return {row[0]: row[-1] for row in rows if row}

    @cached_property
    def entries(self) -> set[str]:
        """The names that it takes up in the site folder."""
        names = {path.partition("/")[0] for path in self.files} - {"..", "__pycache__"}
        modules = (self.metadata.read_text("top_level.txt") or "").split()
        guessed = modules or [self.info.name.partition("-")[0]]
        return {self.info.name, *(names or (n + end for n in guessed for end in ("", ".py")))}


class Environment(msgspec.Struct, frozen=True, dict=True):
    python: str
    base: str  # the interpreter behind a virtual environment
    prefix: str
    sites: list[str]
    markers: dict[str, str]

    @cached_property
    def installed(self) -> dict[str, Installed]:
        """By normalised name. The first on the path hides the others."""
        return installed_in(list(map(Path, self.sites)))

    @cached_property
    def listing(self) -> list[str]:
        """Changes whenever something is installed or removed."""
        names = (name for site in self.sites for name in sorted(os.listdir(site)))
        return [self.base, *(name for name in names if name != "__pycache__")]


def installed_in(sites: list[Path]) -> dict[str, Installed]:
    found: dict[str, Installed] = {}
    for info in (info for site in sites for info in sorted(site.glob("*.*-info"))):
        found.setdefault(canonicalize_name(info.stem.partition("-")[0]), Installed(info))
    return found


def describe(python: str, folder: Path, env: Mapping[str, str]) -> Environment | None:
    """None for a Python that does not start. `folder` is where version managers look."""
    plain = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    code, output = output_of([python, _DESCRIBE], folder, plain, _WAIT)
    try:
        described = msgspec.json.decode(output.strip().rpartition(b"\n")[2], type=Environment)
    except msgspec.DecodeError:
        return None
    return None if code else described


def is_version(version: str, pinned: str) -> bool:
    """Whether a Python is of a pinned minor version. Another patch release will do."""
    return not pinned or version.split(".")[:2] == pinned.split(".")[:2]


def venvs_in(folder: Path) -> Iterator[Path]:
    """Activated or not."""
    return (folder / name for name in VENV_NAMES if (folder / name / "pyvenv.cfg").is_file())


def python_on_path() -> str | None:
    return shutil.which("python") or shutil.which("python3")
