"""What a Python project's configuration files say about its tests and entry points."""

import configparser
import posixpath
import re
import shlex
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from gitgate.languages.core.tracking import TrackedTree
from gitgate.trees import folders_above, is_under

# In pytest's order of precedence, each with the section that holds its options.
_PYTEST_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
# pytest's own two, and the other names that Django's runner commonly finds.
_TEST_FILES = ["test_*.py", "*_test.py", "tests.py", "tests_*.py"]
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_COMMAND_FILES = (".gitgate.toml", "tox.ini", "noxfile.py", "Makefile")
_ENTRY_POINT = re.compile(
    r"""([\w.-]+)["']?\s*=\s*["']?([A-Za-z_][\w.]*)(?::([\w.]+))?["']?,?\s*$"""
)
_SECTION = re.compile(r"""scripts|entry.points|plugins|pytest11""")


@dataclass(frozen=True)
class PytestOptions:
    folder: str = ""
    options: dict[str, list[str]] = field(default_factory=dict)

    def is_test_file(self, path: str) -> bool:
        patterns = self.options.get("python_files", _TEST_FILES)
        name = posixpath.basename(path)
        return any(
            fnmatchcase(path, f"*{p}") if "/" in p else fnmatchcase(name, p) for p in patterns
        )

    def names_test(self, name: str, option: str, default: str) -> bool:
        patterns = self.options.get(option, [default])
        return any(name.startswith(p) or fnmatchcase(name, p) for p in patterns)

    def flag_values(self, flag: str) -> list[str]:
        words = [part for word in self.options.get("addopts", []) for part in word.split("=", 1)]
        return [value for name, value in zip(words, [*words[1:], ""], strict=False) if name == flag]

    def is_collected(self, path: str) -> bool:
        """Whether a bare `pytest` looks where this file is."""
        roots = [
            posixpath.normpath(posixpath.join(self.folder, p))
            for p in self.options.get("testpaths", [])
        ]
        return not roots or any(r == "." or fnmatchcase(f"{path}/", f"{r}/*") for r in roots)


class EntryPoint(NamedTuple):
    manifest: str
    group: str
    name: str
    target: str  # dotted


class Project:
    def __init__(self, tree: TrackedTree) -> None:
        self._tree = tree.plain
        self._nearest = tree.memo(self._nearest_options)
        files = [path for path in self._tree.files if path.endswith((*_PYTEST_FILES, "setup.py"))]
        options = (
            (folder, self._read_options(folder)) for folder in {*map(posixpath.dirname, files)}
        )
        self._options = tree.table(
            "pytest", {f: found for f, found in options if found is not None}
        )
        manifests = (path for path in files if posixpath.basename(path) in _MANIFESTS)
        commands = map(self._text, _COMMAND_FILES)
        settings: dict[str, Any] = {
            "entry points": [entry for path in manifests for entry in self._entry_points(path)],
            "doctests": any("--doctest-modules" in text for text in commands),
        }
        self._settings = tree.table("project", settings)
        plugins = [entry for entry in settings["entry points"] if "pytest11" in entry[1]]
        settings["plugins"] = [(manifest, target) for manifest, _, _, target in plugins]

    @property
    def entry_points(self) -> list[EntryPoint]:
        return list(map(EntryPoint._make, self._settings["entry points"]))

    def _text(self, path: str) -> str:
        return self._tree.read(path).decode("utf-8-sig", errors="replace")

    def pytest(self, path: str) -> PytestOptions:
        return self._nearest(path.rpartition("/")[0])

    def _nearest_options(self, folder: str) -> PytestOptions:
        places = (place for place in (folder, *folders_above(folder)) if place in self._options)
        return next((PytestOptions(p, self._options[p]) for p in places), PytestOptions())

    def runs_doctests(self, path: str) -> bool:
        options = self.pytest(path)
        wanted = self._settings["doctests"] or options.flag_values("--doctest-modules")
        return bool(wanted) and options.is_collected(path)

    def plugins(self, path: str) -> list[str]:
        """Modules that pytest loads for every test, whatever the conftest files say."""
        declared = self._settings["plugins"]
        own = (
            target for manifest, target in declared if is_under(path, posixpath.dirname(manifest))
        )
        return [*self.pytest(path).flag_values("-p"), *own]

    def _read_options(self, folder: str) -> dict[str, list[str]] | None:
        for name, section in _PYTEST_FILES.items():
            if (path := posixpath.join(folder, name)) in self._tree.files:
                # pytest refuses a malformed file itself, and changing one already reruns all.
                with suppress(ValueError, KeyError, TypeError, AttributeError, configparser.Error):
                    return _words(_section(self._text(path), name, section))
        return None

    def _entry_points(self, path: str) -> list[tuple[str, ...]]:
        """`name = "module:object"` lines, which the three manifests write much alike."""
        found, section, group = list[tuple[str, ...]](), "", ""
        for line in self._text(path).splitlines():
            if line.startswith("["):
                section, group = line, ""
            elif line.rstrip().endswith(("=", "[")):
                group = line
            elif (match := _ENTRY_POINT.search(line.rstrip("]}, "))) and (
                match[3] or _SECTION.search(section + group)
            ):
                target = ".".join(filter(None, match.groups()[1:]))
                found.append((path, section + group + line, match[1], target))
        return found


def _section(text: str, name: str, section: str) -> dict[str, Any]:
    if name.endswith(".toml"):
        table = tomllib.loads(text)
        for key in section.split("."):
            table = table[key]
        return dict(table.get("ini_options", table))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return dict(parser[section])


def _words(options: dict[str, Any]) -> dict[str, list[str]]:
    wanted = (
        "python_files",
        "python_classes",
        "python_functions",
        "addopts",
        "testpaths",
        "usefixtures",
    )
    values = {key: options[key] for key in wanted if key in options}
    return {
        k: shlex.split(v) if isinstance(v, str) else list(map(str, v)) for k, v in values.items()
    }
