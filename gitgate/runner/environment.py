"""The variables of a run: the user's, less those that select tests or lead to their checkout."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from gitgate.git.repo import environment_without_git
from gitgate.runner.checkout import Checkout
from gitgate.trees import is_under

_DROPPED = re.compile(
    r"""# They choose tests, or switch off what a test checks.
    PYTEST_(ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD|CURRENT_TEST|XDIST_(WORKER.*|TESTRUNUID))
    | TOXENV | TOX_SKIP_ENV | NOXSESSION | PYTHONOPTIMIZE | NODE_TEST_CONTEXT | M(AKE)?FLAGS
    | TESTBRIDGE_TEST_ONLY | INSTA_(UPDATE|FORCE_PASS) | UPDATE_(SNAPSHOTS?|EXPECT)
    | (?i:p?npm_config_(workspaces?|filter|if_present|local_prefix|global))
    # They would have an installer or a compiler use the user's own folders.
    | VIRTUAL_ENV | UV_(PROJECT|PROJECT_ENVIRONMENT|WORKING_DIR.*|SYSTEM_PYTHON|NO_SYNC)
    | PIP_(TARGET|PREFIX|USER) | CARGO_(BUILD_)?(TARGET|BUILD)_DIR | NODE_PATH | OLDPWD
    # They are about the gitgate that started this one.
    | GITGATE_(PIN|TRACE_TO|SHARD|IN_TEST)""",
    re.VERBOSE,
).fullmatch
_SELECTING_FLAGS = {
    "NODE_OPTIONS": r"--test-(only|(name-pattern|skip-pattern|shard)[= ](\"[^\"]*\"|\S+))",
    "GOFLAGS": r"--?(test\.)?(run|skip|short|list|count)(=\S*)?",
    **dict.fromkeys(
        ("MAVEN_ARGS", "MAVEN_OPTS"),
        r"-D(test|groups|excludedGroups|skip\w*Tests|maven\.test\.[\w.]+)(=\S*)?",
    ),
}
# CI keeps toolchains and downloads inside the checkout, and they are no part of the project.
_OF_THE_MACHINE = re.compile(
    r"""(?ix) HOME | TMPDIR | (GIT|XDG|PIP|UV|POETRY|PDM|P?NPM|YARN|COREPACK|PLAYWRIGHT|CYPRESS)_.*
    | (CARGO|RUSTUP|JAVA|GRADLE_USER|MAVEN|ANDROID|VOLTA)_HOME | GO(PATH|ROOT|(MOD)?CACHE)
    | S?CCACHE_DIR | SSL_CERT_(FILE|DIR) | .*_CA_(BUNDLE|CERTS)"""
).fullmatch
_INSTALLERS = {
    # Poetry and Pipenv pick their environment by the project's path, outside the checkout.
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "POETRY_VIRTUALENVS_CREATE": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
    # A hard link to a package store is also one to the user's installed copy.
    "UV_LINK_MODE": "copy",
    "pnpm_config_package_import_method": "clone-or-copy",
    "pnpm_config_verify_deps_before_run": "false",
}


def relocation(checkout: Checkout) -> Callable[[str], str]:
    """Turns each path into one of the user's worktrees, in any text, into one in the checkout."""
    spellings = {os.fspath(r) for root in checkout.worktrees for r in (root, root.resolve())}
    roots = sorted(spellings - {os.fspath(Path.home())}, key=len, reverse=True)
    choices = "|".join(map(re.escape, roots)) or "(?!)"
    pattern = re.compile(rf"""(?<![\w.-])(?<!:/)(?:{choices})(?![^/:'"\s])""")
    return lambda text: pattern.sub(lambda _: os.fspath(checkout.root), text)


def environment(checkout: Checkout) -> dict[str, str]:
    relocated, root = relocation(checkout), checkout.root
    inherited = {k: v for k, v in environment_without_git().items() if not _DROPPED(k)}
    env = {k: v if _OF_THE_MACHINE(k) else relocated(v) for k, v in inherited.items()}
    for name, flags in _SELECTING_FLAGS.items():
        if name in env:
            env[name] = re.sub(rf"(?<!\S)(?:{flags})(?!\S)", "", env[name])
    env |= _INSTALLERS | {"PWD": os.fspath(root), "PATH": _path(checkout, relocated)}
    names = {os.path.basename(path) for path in checkout.files}
    if "pnpm-lock.yaml" in names:  # Before version 11. npm itself warns of these.
        env |= {k[1:]: v for k, v in _INSTALLERS.items() if k.startswith("pnpm_")}
    if "go.mod" in names:  # Go's cache of results misses what `TestMain` and subprocesses read.
        env["GOFLAGS"] = f"{env.get('GOFLAGS', '')} -count=1".strip()
    if "Cargo.toml" in checkout.files and not any(p.startswith(".cargo/") for p in checkout.files):
        env["CARGO_TARGET_DIR"] = os.fspath(root / "target")  # whatever the user's settings say
    return env


def _path(checkout: Checkout, relocated: Callable[[str], str]) -> str:
    """A folder of the project's own moves to the checkout. Tools that git ignores stay in reach."""
    folders = []
    for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
        folders.append(moved := relocated(folder))
        if moved != folder and "node_modules" not in folder:
            inner = os.path.relpath(moved, checkout.root)
            if inner != "." and not any(is_under(path, inner) for path in checkout.files):
                folders.append(folder)
    return os.pathsep.join(folders)
