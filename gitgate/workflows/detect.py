"""Guesses a project's test command from the files at its root."""

import re
import shutil
from pathlib import Path

from gitgate.claims.policy import Verifier

# The first row whose file exists wins: the file, the test command, and what installs packages.
_PYTHON_TOOLS = (
    ("uv.lock", "uv run", "uv sync --frozen"),
    ("poetry.lock", "poetry run", "poetry install"),
    ("pdm.lock", "pdm run", "pdm sync"),
    ("Pipfile.lock", "pipenv run", "pipenv sync --dev"),
)
_OTHERS = (
    ("pnpm-lock.yaml", "pnpm test", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn test", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun run test", "bun install --frozen-lockfile"),
    ("package.json", "npm test", "npm ci"),
    ("Cargo.toml", "cargo test", "cargo fetch --locked"),
    ("go.mod", "go test ./...", "go mod download"),
    ("gradlew", "./gradlew test", "./gradlew dependencies"),
    ("mvnw", "./mvnw test", "./mvnw dependency:resolve"),
    ("pom.xml", "mvn test", "mvn dependency:resolve"),
    ("Gemfile", "bundle exec rake test", "bundle install"),
    ("composer.json", "composer test", "composer install"),
)
_PYTEST_SIGNS = (
    "pytest.ini",
    "conftest.py",
    "test_*.py",
    "test*/**/test_*.py",
    "test*/**/*_test.py",
    "*/tests/test_*.py",
)


def detect_tests(root: Path) -> Verifier | None:
    configuration = b"".join(
        f.read_bytes()
        for name in ("pyproject.toml", "setup.cfg", "tox.ini")
        if (f := root / name).is_file()
    )
    is_django = (
        (root / "manage.py").exists()
        and b"pytest" not in configuration
        and not (root / "pytest.ini").exists()
    )
    if (
        is_django
        or b"pytest" in configuration
        or any(any(root.glob(sign)) for sign in _PYTEST_SIGNS)
    ):
        arguments = "manage.py test" if is_django else "-m pytest -q"
        for lockfile, runner, setup in _PYTHON_TOOLS:
            if (root / lockfile).exists() and shutil.which(runner.split()[0]):
                return Verifier(f"{runner} python {arguments}", "cone", setup=setup)
        python = "python" if shutil.which("python") else "python3"
        return Verifier(f"{python} {arguments}", "cone")
    for name, command, setup in _OTHERS:
        if (root / name).exists():
            is_seen_into = name not in ("Gemfile", "composer.json")
            return Verifier(command, "cone" if is_seen_into else None, setup=setup)
    makefile = root / "Makefile"
    has_rule = makefile.is_file() and re.search(rb"(?m)^test\s*:", makefile.read_bytes())
    return Verifier("make test") if has_rule else None
