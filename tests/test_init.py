"""The first policy covers what a project already checks, and works as it is written."""

import json
import tomllib

import pytest
from conftest import PATCH, Clone, policy

from gitgate.claims.policy import matcher
from gitgate.git.repo import Repo
from gitgate.runner.detect.verifiers import detect, project_of

TEST = "def test_it():\n    pass\n"


def package(**keys):
    return json.dumps(keys)


def detected(folder, files):
    clone = Clone(folder / "project")
    clone.write(files)
    clone.git("init", "--quiet")
    proposals = detect(project_of(Repo.discover(clone.path)))
    return {name: one.verifier for name, one in proposals.items()}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {
                "package.json": package(scripts={"test": "jest", "lint": "eslint --fix ."}),
                "api/go.mod": "module api\n",
                "api/main.go": "package main\n",
                "examples/one/go.mod": "module one\n",
                "examples/one/main.go": "package main\n",
                "core/Cargo.toml": "[workspace]\n",
                "core/Cargo.lock": "",
                "core/a/Cargo.toml": "[package]\n",
                "core/rustfmt.toml": "",
            },
            {
                "tests": "npm test",
                "tests-api": "cd api && go test -count=1 ./...",
                "tests-core": "cd core && cargo test --workspace --locked",
                "format": "cd core && cargo fmt --all --check",
            },
        ),
        (
            {
                "package.json": package(
                    scripts={
                        "test": "vitest",
                        "build": "vite build",
                        "format:check": "prettier -c .",
                    },
                    devDependencies={"typescript": "5"},
                ),
                "pnpm-lock.yaml": "",
                "tsconfig.json": "{}",
            },
            {
                "tests": "pnpm test",
                "types": "npx --no-install tsc --noEmit",
                "format": "pnpm run format:check",
                "build": "pnpm run build",
            },
        ),
        (
            {"pytest.ini": "[pytest]\n", "src/manage.py": "", "tests/test_a.py": ""},
            {"tests": "python -m pytest -q"},
        ),
        (
            {
                "manage.py": "",
                "mypy.ini": "[mypy]\n",
                ".github/workflows/ci.yml": "jobs: {a: {steps: [{run: mypy --strict app}]}}\n",
            },
            {"tests": "python manage.py test", "types": "mypy --strict app"},
        ),
        (
            {"api/uv.lock": "", "api/pyproject.toml": "[tool.ruff]\n", "api/test_a.py": TEST},
            {
                "tests": "cd api && uv run python -m pytest -q",
                "lint": "cd api && uv run ruff check .",
            },
        ),
        (
            {"pyproject.toml": "", "api/requirements/base.txt": "", "api/site/manage.py": ""},
            {"tests": "cd api && cd site && python manage.py test"},
        ),
        (
            {
                "package.json": package(workspaces=["*"]),
                "app/package.json": package(dependencies={"tax": "*"}, scripts={"build": "tsc"}),
                "tax/package.json": package(name="tax", scripts={"build": "tsc"}),
            },
            {"build": "npm run build --workspace=tax --workspace=app"},
        ),
        ({"Makefile": "test:\n\t./check\n", "package.json": "{ broken"}, {"tests": "make test"}),
        ({"README.md": "", ".github/workflows/ci.yml": "[ broken"}, {}),
    ],
)
def test_each_check_of_each_language_is_found(tmp_path, files, commands):
    assert {name: v.command for name, v in detected(tmp_path, files).items()} == commands


def test_tests_that_import_built_packages_get_a_build(tmp_path):
    files = {
        "package.json": package(workspaces=["a"], scripts={"test": "jest", "build": "tsc -b"}),
        "package-lock.json": "{}",
        "a/package.json": package(main="dist/index.js"),
    }
    (tests,) = detected(tmp_path, files).values()
    assert (tests.setup, tests.build) == ("npm ci", "npm run build")


def test_pips_setup_has_the_declared_files_and_what_only_imports_tell_of(tmp_path):
    files = {"requirements.txt": "click\n", "requirements-dev.txt": "", "app.py": "import yaml\n"}
    setup = detected(tmp_path, files | {"test_a.py": TEST})["tests"].setup.split()
    assert " -r requirements.txt -r requirements-dev.txt " in " ".join(setup)
    assert {"pytest", "pyyaml"} <= set(setup) and not {"click", "mypy"} & set(setup)


@pytest.mark.parametrize(
    ("path", "text"),
    [("web/package.json", '{"scripts": {"test": "jest",}}'), ("pyproject.toml", "[project\n")],
)
def test_a_malformed_manifest_is_named(make_team, path, text):
    said = (
        make_team({path: text, "examples/package.json": "{{ name }}"}).agent.gitgate("init").stdout
    )
    assert said.count("is not valid") == 1 and f"{path} is not valid: " in said and "line 1" in said


def test_a_linter_that_fails_already_is_left_as_a_comment_and_settings_are_listed(make_team):
    settings = {"ruff.toml": "[lint]\nselect = ['F']\n", "pyproject.toml": "[tool.ruff.format]\n"}
    team = make_team(settings, {".gitignore": "__pycache__/\n.env\n"})
    team.agent.write({".env": "TOKEN=canary"})
    said = team.agent.gitgate("init").stdout
    text = (team.agent.path / ".gitgate.toml").read_text()
    assert list(tomllib.loads(text)["verifiers"]) == ["tests", "lint"]
    assert "left format as a comment, since it fails on" in said and "runs do not see .env" in said
    assert '# copy = ["/.env"]' in text and "canary" not in text
    team.agent.write({".gitgate.toml": False})
    team.drift({".gitgate.toml": text})
    team.agent.commit(PATCH | {"shop/unused.py": "import os\n"})
    assert "not landed: lint" in team.agent.gitgate("land").stdout
    team.agent.commit({"shop/unused.py": False})
    assert team.agent.gitgate("land").returncode == 0


def test_doctor_says_that_the_gate_is_on_only_where_something_must_pass(make_team):
    team = make_team({"lib/a.rb": "", "lib/b.rb": "", "Main.hs": ""})
    team.agent.gitgate("init")
    done = team.agent.gitgate("doctor")
    assert done.returncode == 0 and "the gate is on" not in done.stdout
    assert "only a patch that adds one owes tests" in done.stdout
    assert "Ruby (2), Hs (1)" in done.stdout and "tests can start" in done.stdout
    team.drift(policy())
    team.agent.git("fetch", "--quiet")
    assert team.agent.gitgate("doctor").stdout.endswith("the gate is on\n")


def test_a_check_does_not_rest_on_the_source_of_a_language_that_it_does_not_call(tmp_path):
    scripts = {"build": "python schema.py && vite build", "lint": "eslint ."}
    found = detected(tmp_path, {"web/package.json": package(scripts=scripts), "test_a.py": TEST})
    reads = matcher(found["lint"].inputs)
    assert reads("web/a.js") and reads("shared/.eslintrc") and not reads("app/views.py")
    assert found["build"].rests_on == "tree"
