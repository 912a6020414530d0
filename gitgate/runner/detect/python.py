"""A Python project's tests, type checker, linters and install."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import takewhile

from packaging.utils import canonicalize_name

from gitgate.claims.manifests import inside, pyproject, table
from gitgate.claims.policy import Verifier
from gitgate.claims.steps import steps_of
from gitgate.runner.detect.project import Project, Proposal, within
from gitgate.runner.packages.installs import PYTHON_LOCKS, Install
from gitgate.runner.packages.matching import Comparison
from gitgate.runner.packages.requirements import DEVELOPMENT_FILES, wanted_by
from gitgate.runner.packages.venvs import Environment, describe, python_on_path, venvs_in
from gitgate.trees import is_under

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "manage.py")
_REQUIREMENTS = (
    "requirements.txt",
    *(f"requirements/{n}.txt" for n in ("base", "common", "local")),
)
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml")
_SETUPS = {
    "uv": "uv sync --locked",
    "poetry": "poetry install",
    "pdm": "pdm install --frozen-lockfile",
    "pipenv": "pipenv install --dev --deploy",
}
_FOR_DEVELOPMENT = ("dev", "test", "tests", "testing", "lint", "typing")
# The purpose, the command, and the files or the section of shared settings that configure it.
_CHECKS = (
    ("types", "mypy .", ("mypy.ini", ".mypy.ini"), r"\[(tool\.)?mypy[].]"),
    ("types", "basedpyright", (), r"\[tool\.basedpyright]"),
    ("types", "pyright", ("pyrightconfig.json",), r"\[tool\.pyright]"),
    ("types", "ty check", ("ty.toml",), r"\[tool\.ty[].]"),
    ("lint", "ruff check .", ("ruff.toml", ".ruff.toml"), r"\[tool\.ruff[].]"),
    ("lint", "flake8 --extend-exclude=.venv,venv", (".flake8",), r"\[flake8]"),
    ("lint", "pylint --recursive=y .", (), r"(?!)"),
    ("format", "ruff format --check .", (), r"\[tool\.ruff\.format]"),
    ("format", "black --check .", (), r"\[tool\.black]"),
)
_TEST_FILE = r"(^|/)(test[^/]*|[^/]*_test)\.py$"
_IMPORT = re.compile(r"(?m)^\s*(?:from|import) +(\w+)")
_MAKES_FILES = re.compile(r"((touch|cp)( \.?\w[\w./-]*)+( && )?)+")
_PREPARES = re.compile(r"(touch|cp|make|(uv|poetry|pdm|pipenv) run|python3? (?!-m (pip|venv)))")


def proposals(project: Project) -> Iterator[Proposal]:
    listing = (
        path.rpartition("requirements/")[0].rstrip("/")
        for path in project.below("", r"^([\w-]+/)?requirements/base\.txt$")
    )
    declaring = [f for f in {*project.folders_with(*_MANIFESTS), *listing} if _declares(project, f)]
    # A root that holds only tools' settings is the project, unless there are real ones below it.
    folders = [f for f in declaring if not any(o != f and is_under(f, o) for o in declaring)]
    folders = folders or project.top_folders_with(
        "pyproject.toml", "setup.cfg", "manage.py", *_PYTEST_SETTINGS
    )
    locked = project.folders_with(*PYTHON_LOCKS.values())
    for folder in sorted({*folders, *locked} or {""}):
        if any(project.below(folder, r"\.py$")):
            yield from _Python(project, folder).proposals()


def _declares(project: Project, folder: str) -> bool:
    text = project.text(inside(folder, "pyproject.toml"), inside(folder, "setup.cfg"))
    names = (inside(folder, name) for name in ("setup.py", "requirements.txt", "Pipfile"))
    is_declared = re.search(r"(?m)^\[(project|tool\.poetry|options|dependency-groups)]", text)
    is_listed = any(project.below(folder, r"^requirements/.*\.txt$"))
    return bool(is_declared) or is_listed or any(name in project.files for name in names)


class _Python:
    def __init__(self, project: Project, folder: str) -> None:
        self._project, self._folder = project, folder
        self._document = pyproject(project.read, folder)
        self._settings = project.text(
            *(inside(f, name) for f in {folder, ""} for name in _SETTINGS)
        )
        self._manager = next(
            (name for name, lock in PYTHON_LOCKS.items() if self._has(lock)), "pip"
        )
        self._launcher = "" if self._manager == "pip" else f"{self._manager} run "
        self._arguments, self._ci_jobs = (
            self._install_arguments(),
            [] if folder else project.ci_jobs,
        )
        root = project.root / folder
        pythons = filter(
            None, [*(f"{venv}/bin/python" for venv in venvs_in(root)), python_on_path()]
        )
        environment = next(filter(None, (describe(p, root, os.environ) for p in pythons)), None)
        self._installed = environment.installed if environment else {}
        self._declared = self._declared_by_install(environment)

    def _has(self, *names: str) -> bool:
        return any(inside(self._folder, name) in self._project.files for name in names)

    def proposals(self) -> Iterator[Proposal]:
        tests, checks = self._tests(), dict(self._checks())
        tools = [steps_of(line)[0].tool[0] for line in (*checks, *filter(None, [tests]))]
        setup = self._setup(tools)

        def proposal(purpose: str, command: str, doubt: str = "") -> Proposal:
            first = self._ci_first(steps_of(command)[0].tool)
            # Anything else may reach beyond the checkout, as a migration does.
            is_harmless = _MAKES_FILES.fullmatch(first)
            verifier = Verifier(
                within(self._folder, command),
                "cone" if purpose == "tests" else None,
                setup=setup and within(self._folder, setup),
                build=first if is_harmless and purpose != "tests" else None,
            )
            suggested = "" if verifier.build else first
            return Proposal(purpose, "python", self._folder, verifier, doubt, suggested)

        if tests:
            yield proposal("tests", tests)
        for (command, purpose), tool in zip(checks.items(), tools, strict=False):
            is_there = tool in self._declared or tool in self._installed or shutil.which(tool)
            yield proposal(
                purpose, self._launcher + command, "" if is_there else f"{tool} is not installed"
            )

    def _tests(self) -> str | None:
        is_venv = self._manager != "pip" or any(venvs_in(self._project.root / self._folder))
        python = "python" if is_venv or shutil.which("python") else "python3"
        files = list(self._project.below(self._folder, _TEST_FILE))
        is_pytest = (
            "pytest" in self._settings
            or "pytest" in self._declared
            or self._has(*_PYTEST_SETTINGS)
            or any(self._project.below(self._folder, r"(^|/)conftest\.py$"))
        )
        sites = self._project.folders_with("manage.py")
        sites = [site for site in sites if is_under(f"{site}/", self._folder)]
        if sites and not is_pytest:  # Django looks for tests below the folder that it runs in.
            return within(
                sites[0][len(self._folder) :].lstrip("/"),
                f"{self._launcher}{python} manage.py test",
            )
        if not files and not is_pytest:
            return None
        is_unittest = all(re.search(r"TestCase|^$", self._project.text(path)) for path in files)
        if is_unittest and not is_pytest and "pytest" not in self._installed:
            top = files[0][len(self._folder) :].lstrip("/").rpartition("/")[0].partition("/")[0]
            start = (
                f" discover -s {shlex.quote(top)}"
                if top and not self._has(f"{top}/__init__.py")
                else ""
            )
            return f"{self._launcher}{python} -m unittest{start}"
        return f"{self._launcher}{python} -m pytest -q"

    def _checks(self) -> Iterator[tuple[str, str]]:
        """Each command with its purpose. CI's own line wins, as it has the project's arguments."""
        in_jobs = [step.tool for job in self._ci_jobs for line in job for step in steps_of(line)]
        for purpose, command, files, section in _CHECKS:
            start = tuple(takewhile(str.isalnum, command.split()))
            lines = (tool for tool in in_jobs if tool[: len(start)] == start)
            only_checks = (
                t for t in lines if "--fix" not in t and (purpose != "format" or "--check" in t)
            )
            if in_ci := next(only_checks, None):
                yield shlex.join(in_ci), purpose
            elif self._has(*files) or re.search(rf"(?m)^{section}", self._settings):
                lists_files = command == "mypy ." and re.search(
                    r"(?m)^(files|packages|modules) *=",
                    self._settings + self._project.text(*(inside(self._folder, f) for f in files)),
                )
                yield "mypy" if lists_files else command, purpose

    def _ci_first(self, tool: tuple[str, ...]) -> str:
        """What CI runs between its install and a tool."""
        for job in self._ci_jobs:
            tools = [step.tool[0] for line in job for step in steps_of(line)[:1]]
            if tool[0] in tools and len(tools) == len(job):
                known = {tool[0], *(check[1].split()[0] for check in _CHECKS)} - {"manage.py"}
                before = zip(job[: _last(tools, tool[0])], tools, strict=False)
                return " && ".join(
                    line for line, t in before if _PREPARES.match(line) and t not in known
                )
        return ""

    def _install_arguments(self) -> list[str]:
        """The arguments with which the installer takes all that is declared for development."""
        project, document = table(self._document, "project"), self._document
        extras = [e for e in _FOR_DEVELOPMENT if e in table(project, "optional-dependencies")]
        groups = [g for g in _FOR_DEVELOPMENT if g in table(document, "dependency-groups")]
        if self._manager == "uv":
            is_workspace = table(document, "tool", "uv", "workspace")
            flags = [f"--extra={e}" for e in extras] + [
                f"--group={g}" for g in groups if g != "dev"
            ]
            return [*(["--all-packages"] if is_workspace else []), *flags]
        if self._manager != "pip":
            is_poetry = self._manager == "poetry"
            return [f"--extras={extra}" for extra in extras if is_poetry]
        files = [name for name in (*_REQUIREMENTS, *DEVELOPMENT_FILES) if self._has(name)]
        is_package = "build-system" in document or self._has("setup.py")
        is_own = is_package or project.get("dependencies") or extras
        own = ["-e", f".[{','.join(extras)}]" if extras else "."] if is_own else []
        listed = [word for name in files for word in ("-r", name)]
        return [*listed, *own, *(word for group in groups for word in ("--group", group))]

    def _declared_by_install(self, environment: Environment | None) -> set[str]:
        """The distributions that the install brings, as far as can be told without making it."""
        install = Install(self._folder, self._manager, tuple(self._arguments))
        wanted = wanted_by(install, self._project.read)
        names = {*(canonicalize_name(r.name) for r in wanted.required), *wanted.projects}
        if environment:
            names.update(
                Comparison(environment, wanted, self._project.read, lambda _: None).reached
            )
        return {*names, *(wanted.locked or ())}

    def _setup(self, tools: list[str]) -> str | None:
        arguments = shlex.join(self._arguments)
        if self._manager != "pip":
            return f"{_SETUPS[self._manager]} {arguments}".strip()
        if not arguments:
            return None  # Nothing is declared, so the user's environment is all that there is.
        used = {
            *self._undeclared("pytest" in tools),
            *(t for t in tools if t in self._installed or t == "pytest"),
        }
        more = "".join(f" {name}" for name in sorted(used - self._declared))
        newer = ".venv/bin/pip install -q -U pip && " if "--group" in self._arguments else ""
        return f"python3 -m venv .venv && {newer}.venv/bin/pip install -q {arguments}{more}"

    def _undeclared(self, with_plugins: bool) -> Iterator[str]:
        """What the user has installed for the project, which only its imports or pytest tell of."""
        sources = self._project.below(self._folder, r"^(?!docs?/).*\.py$")
        imported = {name for path in sources for name in _IMPORT.findall(self._project.text(path))}
        own = {
            part.removesuffix(".py") for path in self._project.files for part in path.split("/")[:2]
        }
        for name, one in self._installed.items():
            modules = {entry.partition(".")[0] for entry in one.entries() if entry != one.info.name}
            is_plugin = with_plugins and "pytest11" in one.metadata.entry_points.groups
            if not one.source and (is_plugin or modules & imported - own):
                yield name


def _last(items: list[str], item: str) -> int:
    return len(items) - 1 - items[::-1].index(item)
