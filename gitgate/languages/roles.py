"""What part a file plays in a repository, told from its path."""

import posixpath
import re
from enum import Enum, auto

from gitgate.languages.other_source import GRAMMARS

POLICY_FILE = ".gitgate.toml"


class Role(Enum):
    POLICY = auto()
    LOCKFILE = auto()
    REQUIREMENTS = auto()
    MANIFEST = auto()
    CONFIG = auto()  # of the build or the tests: observed by everything under its folder
    UNTESTED = auto()  # CI definitions and type stubs: they matter, but to no test
    INERT = auto()  # unless code names it
    SOURCE = auto()
    DATA = auto()


_LOCKFILE = r"""
    (uv|poetry|pdm|Pipfile|pixi|yarn|bun|deno|Cargo|Gemfile|composer|requirements(-dev)?)\.lock
    | pylock(\.[^.]+)?\.toml | package-lock\.json | npm-shrinkwrap\.json | pnpm-lock\.yaml
    | bun\.lockb
    | go(\.work)?\.sum | .*\.lockfile | gems\.locked
"""
_REQUIREMENTS = r"([\w.-]*[-_.])?(requirements|constraints)([-_.][\w.-]*)?\.(txt|in)"
_MANIFEST = r"""
    pyproject\.toml | setup\.(py|cfg) | Pipfile | package\.json | Cargo\.toml | go\.mod | pom\.xml
    | build\.gradle(\.kts)? | Gemfile | gems\.rb | .*\.gemspec | composer\.json
"""
_CONFIG = r"""
    \.?pytest\.(ini|toml) | tox\.(ini|toml) | \.coveragerc | MANIFEST\.in | \.python-version
    | \.tool-versions
    | \.env(\..*)? | (GNU)?[Mm]akefile | [Jj]ustfile | CMakeLists\.txt | meson\.build | Dockerfile.*
    | (docker-)?compose\.ya?ml | environment\.ya?ml | (uv|poetry|pdm|hatch)\.toml | alembic\.ini
    | [tj]sconfig.*\.json | (vite|vitest|jest|babel|webpack)\.config\..* | \.babelrc | \.npmrc
    | \.nvmrc
    | pnpm-workspace\.yaml | go\.work | rust-toolchain.* | settings\.gradle(\.kts)?
    | gradle(-wrapper)?\.properties | libs\.versions\.toml | (gradle|mvn)w | (maven|jvm)\.config
    | vitest\.workspace\..* | \.swcrc | \.yarnrc(\.yml)? | \.node-version
    | \.gitattributes | \.gitmodules | sitecustomize\.py
"""
_UNTESTED = r"""
    (\.github/(workflows|actions)|\.?binder|\.circleci|\.buildkite|\.gitlab|\.woodpecker|\.ci)/.*
    | (.*/)?Jenkinsfile
    | \.(gitlab-ci|travis|drone|cirrus|appveyor|pre-commit-\w+|readthedocs|codecov)\.ya?ml
    | (azure-pipelines|bitbucket-pipelines|appveyor|codecov|readthedocs)\.ya?ml | renovate\.json5?
    | (\.github|ci/.*|ci)/[^/]*\.ya?ml | (.*/)?asv\.conf\.json | .*\.pyi
    | (.*/)?(\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.pylintrc|\.prettier\w*|\.eslint[\w.]*
      |\.?(rustfmt|clippy)\.toml|\.golangci\.\w+|biome\.jsonc?)
"""
_SETTINGS = r"""
    (.*/)?(\.vscode|\.idea|\.devcontainer)/.* | \.github/(\w*TEMPLATE\w*/.*|FUNDING\.yml)
    | (.*/)?(\.editorconfig|\.gitignore|\.gitkeep|\.mailmap|\.git-blame-ignore-revs|CODEOWNERS)
    | \.nvim\.lua | \.(vim|ex)rc | \.dir-locals\.el | CITATION\.cff | mkdocs\.ya?ml
"""
_PROSE = r"""
    .*\.(md|mdx|markdown|rst|adoc)
    | (?i:README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CONTRIBUTORS|CHANGE(S|LOG)|HISTORY|NEWS|TODO)
      ([-.][A-Z\w]+)?(?<!\.py)
"""
_SOURCE = r".*\.(py|pyx|pxd|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|f|f9[05]|c|h|cpp|r)"
_BY_NAME = {
    Role.LOCKFILE: re.compile(_LOCKFILE, re.VERBOSE),
    Role.REQUIREMENTS: re.compile(_REQUIREMENTS, re.VERBOSE),
    Role.MANIFEST: re.compile(_MANIFEST, re.VERBOSE),
    Role.CONFIG: re.compile(_CONFIG, re.VERBOSE),
}
_IS_UNTESTED = re.compile(_UNTESTED, re.VERBOSE).fullmatch
_IS_SETTINGS = re.compile(_SETTINGS, re.VERBOSE).fullmatch
_IS_PROSE = re.compile(_PROSE, re.VERBOSE).fullmatch
_IS_SOURCE = re.compile(_SOURCE, re.VERBOSE | re.IGNORECASE).fullmatch
_IS_PICTURE = re.compile(
    r"((assets|artwork|\.github)/.*|[^/]*)\.(png|jpe?g|gif|svg|webp)"
).fullmatch
_IN_DOCS = re.compile(r"(^|/)(docs?|documentation|changelog\.d|newsfragments)/").search
_IN_FIXTURES = re.compile(r"(^|/)(testdata|_*fixtures_*)/").search
_IS_AMONG_TESTS = re.compile(
    r"(^|/)(([\w-]+[-_])?_*(tests?|specs?|e2e)_*/|tests?[_.]|conftest\.py)|([._-](test|spec)|Tests?)\.\w+$"
).search
_IN_TEST_DATA = re.compile(
    r"(^|/)(tests?|testdata|fixtures|data|templates|prompts|src/content|_*snapshots_*)/"
).search


def role_of(path: str) -> Role:
    folder, name = posixpath.split(path)
    if path == POLICY_FILE:
        return Role.POLICY
    if _IS_UNTESTED(path):
        return Role.UNTESTED
    if posixpath.basename(folder) == ".cargo":
        return Role.CONFIG
    for role, pattern in _BY_NAME.items():
        if pattern.fullmatch(name):
            return role
    if posixpath.basename(folder) == "requirements" and name.endswith((".txt", ".in")):
        return Role.REQUIREMENTS
    if _IS_SETTINGS(path):
        return Role.INERT
    if _IS_SOURCE(name) or name[name.rfind(".") :] in GRAMMARS:
        return Role.INERT if _IN_DOCS(path) and "/_static/" in path else Role.SOURCE
    is_prose = _IS_PROSE(name) and not name.endswith((".json", ".yaml", ".yml", ".toml", ".csv"))
    if is_prose and name.startswith("README"):
        return Role.INERT
    if (is_prose or _IN_DOCS(path) or _IS_PICTURE(path)) and not _IN_TEST_DATA(path):
        return Role.INERT
    return Role.DATA


def is_prose(path: str) -> bool:
    """Inert, and none of the hidden files that formatters and linters take their settings from."""
    return role_of(path) == Role.INERT and not posixpath.basename(path).startswith(".")


def pins_packages(path: str) -> bool:
    return role_of(path) in (Role.LOCKFILE, Role.REQUIREMENTS)


def is_manifest(path: str) -> bool:
    return bool(_BY_NAME[Role.MANIFEST].fullmatch(path.rpartition("/")[2]))


def is_fixture(path: str) -> bool:
    """Source there is often some test's input, in which comments and layout matter."""
    return bool(_IN_FIXTURES(path))


def is_test_code(path: str) -> bool:
    """Whether a file is a test, or lies among them, by the usual names of any language."""
    return bool(_IS_AMONG_TESTS(path))


def is_documentation(path: str) -> bool:
    return bool(_IN_DOCS(path))
