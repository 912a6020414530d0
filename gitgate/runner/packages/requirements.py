"""What a tree's Python manifests and lockfiles ask an install for."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gitgate.claims.manifests import Read, inside, pyproject, table, text_of
from gitgate.runner.packages.installs import PYTHON_LOCKS, Install
from gitgate.trees import is_under

DEVELOPMENT_FILES = tuple(
    pattern.format(name)
    for name in ("dev", "development", "test", "tests", "testing")
    for pattern in ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt",
                    "{}_requirements.txt", "requirements/{}.txt")
)  # fmt: skip
_IS_REQUIREMENTS = re.compile(r"(?!.*(docs?|examples?|fixtures)\b).*requirements.*\.txt").fullmatch
_VALUED = re.compile(
    r"-[if]|--((extra-)?index-url|find-links|trusted-host|(no|only)-binary|python)"
)
_SHORT = {"--requirement": "-r", "--constraint": "-c", "--editable": "-e"}
_LOCAL = re.compile(r"(?:file:)?(\.[^\[]*|[\w.-]+/[\w./-]*)(?:\[(.*)\])?")
_LISTED = re.compile(r"""install_requires\s*=\s*\[((?:\s|,|"[^"]*"|'[^']*'|#.*)*)\]\s*[,)]""")


@dataclass
class Wanted:
    required: list[Requirement] = field(default_factory=list)
    optional: list[Requirement] = field(default_factory=list)  # binding where it is installed
    # From files of which the user may have installed any: an installed version must fit one.
    alternatives: dict[str, list[Requirement]] = field(default_factory=dict)
    constraints: list[Requirement] = field(default_factory=list)
    locked: dict[str, set[str]] | None = None  # each name's versions
    lockfile: str = ""  # its text
    python: str = ""
    projects: dict[str, str] = field(default_factory=dict)  # the tree's own, by name: the folder
    editable: set[str] = field(default_factory=set)  # those of them that the install installs
    unread: list[str] = field(default_factory=list)  # files that ask for more than is told here


def wanted_by(install: Install, read: Read, files: Iterable[str] = ()) -> Wanted:
    """Without a `setup` to say which requirements files apply, all those among `files` may."""
    reader, folder = _Reader(read), install.folder
    if install.manager != "pip":
        reader.locked(install)
    elif install.words:
        reader.arguments(folder, install.words, reader.wanted.required, folder)
    else:
        reader.project(folder, (), reader.wanted.required)
        reader.file(inside(folder, "requirements.txt"), reader.wanted.required, folder)
        reader.project(folder, ("dev", "test", "tests", "testing"), reader.wanted.optional)
        reader.groups(folder, ("dev", "test", "tests"), reader.wanted.optional)
        for name in DEVELOPMENT_FILES:
            reader.file(inside(folder, name), reader.wanted.optional, folder)
        others: list[Requirement] = []
        for path in (p for p in files if is_under(p, folder) and _IS_REQUIREMENTS(p)):
            _Reader(read).file(path, others, folder)
        for one in others:
            reader.wanted.alternatives.setdefault(canonicalize_name(one.name), []).append(one)
    return reader.wanted


def requirements_of(read: Read, folder: str, extras: Iterable[str]) -> list[Requirement]:
    """Those of one of the tree's own projects."""
    reader = _Reader(read)
    reader.project(folder, extras, reader.wanted.required)
    return reader.wanted.required


class _Reader:
    """Each method adds what it reads to the list `into`."""

    def __init__(self, read: Read) -> None:
        self._read, self.wanted = read, Wanted()
        self._seen: set[tuple[str, int]] = set()

    def _add(self, texts: Iterable[Any], source: str, into: list[Requirement]) -> None:
        for text in texts:
            try:
                into.append(Requirement(str(text)))
            except InvalidRequirement:
                self.wanted.unread.append(source)

    def _is_new(self, what: str, into: list[Requirement]) -> bool:
        is_new = (what, id(into)) not in self._seen
        self._seen.add((what, id(into)))
        return is_new

    def file(self, path: str, into: list[Requirement], start: str) -> None:
        """`start` is the folder that pip runs in."""
        text = (
            re.sub(r"\\\r?\n", " ", text_of(self._read, path)) if self._is_new(path, into) else ""
        )
        for line in text.splitlines():
            line = re.sub(r"(^|\s)#.*|\s--(hash|config-settings)\b.*", "", line).strip()
            words = line.split(None, 1) if line.startswith("-") else [line] if line else []
            self.arguments(posixpath.dirname(path), words, into, start, path)

    def arguments(
        self, folder: str, words: Sequence[str], into: list[Requirement], start: str, path: str = ""
    ) -> None:
        """Those of `pip install`, or one line of the file `path`."""
        parts = (re.fullmatch(r"(--[\w-]+)=(.*)|(-[rce])(.+)", word) or word for word in words)
        rest = (w for p in parts for w in ([p] if isinstance(p, str) else filter(None, p.groups())))
        for word in rest:
            word = _SHORT.get(word, word)
            if word in ("-r", "-c"):
                included = inside(folder, next(rest, ""))
                if self._read(included) is None:
                    self.wanted.unread.append(included)
                self.file(included, into if word == "-r" else self.wanted.constraints, start)
            elif word == "--group":
                self.groups(folder, [next(rest, "")], into)
            elif _VALUED.fullmatch(word):
                next(rest, "")
            elif local := _LOCAL.fullmatch(word):
                self.project(inside(start, local[1]), re.findall(r"[\w.-]+", local[2] or ""), into)
                self.wanted.editable.update(self.wanted.projects)
                if local[1].startswith("..") or local[1].endswith((".whl", ".gz", ".zip")):
                    self.wanted.unread.append(path or inside(start, local[1]))
            elif not word.startswith("-"):
                named = re.sub(r"^(\S+)#egg=([\w.-]+)$", r"\2 @ \1", word)
                self._add([named], path or "setup", into)

    def project(self, folder: str, extras: Iterable[str], into: list[Requirement]) -> None:
        document, source = pyproject(self._read, folder), inside(folder, "pyproject.toml")
        project, poetry = table(document, "project"), table(document, "tool", "poetry")
        if name := project.get("name") or poetry.get("name"):
            self.wanted.projects[canonicalize_name(str(name))] = folder
        self.wanted.python = self.wanted.python or str(project.get("requires-python", ""))
        self._add(project.get("dependencies", ()), source, into)
        self._poetry(table(poetry, "dependencies"), source, into)
        offered = {
            canonicalize_name(k): v for k, v in table(project, "optional-dependencies").items()
        }
        for extra in extras:
            self._add(offered.get(canonicalize_name(extra), ()), source, into)
        if "dependencies" in project.get("dynamic", ()):
            dynamic = table(document, "tool", "setuptools", "dynamic", "dependencies")
            named = dynamic.get("file", [])
            for file in [named] if isinstance(named, str) else named:
                self.file(inside(folder, file), into, folder)
            self.wanted.unread += [] if named else [source]
        if not project and not poetry:
            self._setuptools(folder, list(extras), into)

    def _setuptools(self, folder: str, extras: list[str], into: list[Requirement]) -> None:
        settings, script = (inside(folder, name) for name in ("setup.cfg", "setup.py"))
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(text_of(self._read, settings))
        except configparser.Error:
            self.wanted.unread.append(settings)
        keys = [("options", "install_requires"), *(("options.extras_require", e) for e in extras)]
        lines = "\n".join(parser.get(*key, fallback="") for key in keys).splitlines()
        self._add(filter(None, (line.partition("#")[0].strip() for line in lines)), settings, into)
        source = text_of(self._read, script)
        if listed := _LISTED.search(source):
            quoted = re.findall(r"""#.*|"([^"]*)"|'([^']*)'""", listed[1])
            self._add(filter(None, map("".join, quoted)), script, into)
        if ("install_requires" in source and not listed) or (extras and "extras_require" in source):
            self.wanted.unread.append(script)

    def groups(self, folder: str, names: Iterable[str], into: list[Requirement]) -> None:
        document, source = pyproject(self._read, folder), inside(folder, "pyproject.toml")
        for name in (name for name in names if self._is_new(f"{source}:{name}", into)):
            listed = table(document, "dependency-groups").get(name, [])
            self.groups(folder, (e.get("include-group", "") for e in listed if table(e)), into)
            self._add((entry for entry in listed if not table(entry)), source, into)
            of_poetry = table(document, "tool", "poetry", "group", name, "dependencies")
            self._poetry(of_poetry, source, into)
            if name == "dev":
                self._add(table(document, "tool", "uv").get("dev-dependencies", ()), source, into)
                older = table(document, "tool", "poetry", "dev-dependencies")
                self._poetry(older, source, into)

    def _poetry(self, dependencies: dict[str, Any], source: str, into: list[Requirement]) -> None:
        """Poetry has a notation of its own for versions, but those are in its lockfile."""
        for name, asked in dependencies.items():
            conditions = {"optional", "markers", "python", "platform"} & table(asked).keys()
            may_be_absent = conditions or isinstance(asked, list)
            named = f"{name}[{','.join(table(asked).get('extras', ()))}]"
            if name != "python":
                self._add([named], source, self.wanted.optional if may_be_absent else into)

    def locked(self, install: Install) -> None:
        folder, wanted, flags = install.folder, self.wanted, " ".join(install.words)
        document, path = (
            pyproject(self._read, folder),
            inside(folder, PYTHON_LOCKS[install.manager]),
        )

        def chosen(flag: str) -> list[str]:
            return re.findall(r"[\w.-]+", " ".join(re.findall(rf"(?:{flag})[= ](\S+)", flags)))

        extras = table(document, "project", "optional-dependencies")
        every = [*table(document, "dependency-groups"), *table(document, "tool", "poetry", "group")]
        groups = table(document, "tool", "uv").get("default-groups", ["dev"])
        if install.manager != "uv" or groups == "all" or "--all-groups" in flags:
            poetry = table(document, "tool", "poetry", "group")
            groups = ["dev", *(name for name in every if not table(poetry, name).get("optional"))]
        self.project(
            folder, extras if "--all-extras" in flags else chosen("--extras?|-E"), wanted.required
        )
        self.groups(folder, [*groups, *chosen("--group|--with|-G")], wanted.required)
        is_package = table(document, "tool", "poetry").get("package-mode", True)
        if install.manager == "poetry" and is_package and "--no-root" not in flags:
            wanted.editable.update(wanted.projects)
        wanted.lockfile = text_of(self._read, path)
        try:
            pins = list(_pins(wanted.lockfile, install.manager)) if wanted.lockfile else None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            wanted.unread.append(path)
            return
        wanted.locked = None if pins is None else {}
        for name, version, member in pins or ():
            assert wanted.locked is not None
            wanted.locked.setdefault(canonicalize_name(name), set()).add(version)
            if member:
                wanted.projects[canonicalize_name(name)] = inside(folder, member)
                is_editable = f'editable = "{member}"' in wanted.lockfile
                wanted.editable.update([canonicalize_name(name)] if is_editable else ())
            if install.manager == "pipenv" or (member and "--all-packages" in flags):
                self._add([name], path, wanted.required if member else wanted.optional)


def _pins(text: str, manager: str) -> Iterator[tuple[str, str, str]]:
    """Each package's name, its version and, for one of the tree's own, its folder."""
    if manager == "pipenv":
        document = json.loads(text)
        for name, pin in (*document["default"].items(), *document["develop"].items()):
            yield name, pin.get("version", "").removeprefix("=="), ""
        return
    for package in tomllib.loads(text).get("package", []):
        source = package.get("source", {})
        member = source.get("editable") or source.get("virtual") or ""
        yield package["name"], package.get("version", ""), member
