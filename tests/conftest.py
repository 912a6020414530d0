"""Real repositories, a bare remote on disk, and the real command."""

import compileall
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from launcher import launch, python_for_hooks
from scenario import write

GITGATE = [sys.executable, "-P", "-m", "gitgate"]
PYTEST = "python -m pytest -q -p no:cacheprovider"
# Loading the plugins that are installed here would take a third of each run.
_UNUSED = ("anyio", "platformdirs", "pytest_cov", "xdist", "xdist.looponfail")
BARE_PYTEST = " -p no:".join([PYTEST, *_UNUSED])
SHOP = {
    ".gitignore": "__pycache__/\n.venv/\nnode_modules/\n*.log\n",
    "README.md": "# Shop\n",
    "shop/__init__.py": "",
    "shop/tax.py": "RATE = 20\n\n\ndef vat(cents):\n    return cents * RATE // 100\n",
    "shop/text.py": "def slug(title):\n    return title.lower()\n",
    "tests/test_tax.py": (
        "from shop.tax import vat\n\n\ndef test_vat():\n    assert vat(100) == 20\n"
    ),
    "tests/test_text.py": (
        "from shop.text import slug\n\n\ndef test_slug():\n    assert slug('A') == 'a'\n"
    ),
}
PATCH = {
    "shop/cart.py": (
        "from shop.tax import vat\n\n\ndef total(cents):\n    return cents + vat(cents)\n"
    ),
    "tests/test_cart.py": (
        "from shop.cart import total\n\n\ndef test_total():\n    assert total(100) == 120\n"
    ),
}
NO_PYTHON = {path: False for path in SHOP if path.endswith(".py")}  # A `setup` then gets no pip.
UNRELATED = {"shop/text.py": "def slug(title):\n    return title.strip().lower()\n"}
RELATED = {"shop/tax.py": SHOP["shop/tax.py"].replace("cents * RATE", "RATE * cents")}
BREAKING = {
    "shop/tax.py": SHOP["shop/tax.py"].replace("vat(cents)", "vat(cents, *, zone)"),
    "tests/test_tax.py": SHOP["tests/test_tax.py"].replace("100)", "100, zone=1)"),
}


def policy(command=BARE_PYTEST, **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"command": command, **keys}.items()]
    return {".gitgate.toml": "\n".join(["[verifiers.tests]", *lines, ""])}


def pytest_configure(config):
    """The commands under test write no bytecode, and would each compile gitgate again."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "gitgate", quiet=1)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    for name in os.environ:
        if name.startswith(("GIT", "CI", "PYTEST_")) or name == "PYTHONPATH":
            monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text(
        "[user]\nname = Agent\nemail = agent@example.invalid\n[init]\ndefaultBranch = main\n"
        "[core]\nfsync = none\n[maintenance]\nauto = false\n[receive]\nautogc = false\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # A pytest that a test starts would otherwise spend minutes deleting earlier suites' folders.
    monkeypatch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path))
    # One for all tests: each would otherwise compile Go's standard library again.
    monkeypatch.setenv("GOCACHE", str(tmp_path_factory.getbasetemp().parent / "gitgate-go-cache"))
    monkeypatch.setenv("GOFLAGS", "-vet=off -gcflags=all=-N")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # Two edits within a second can be of one size, which bytecode caches cannot tell apart.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


class Clone:
    def __init__(self, path):
        self.path = path

    def run(self, *command, env=None, **options):
        environment = {**os.environ, **(env or {})}
        options = {
            "capture_output": True,
            "text": True,
            "errors": "replace",
            "timeout": 120,
            **options,
        }
        return subprocess.run(list(map(str, command)), cwd=self.path, env=environment, **options)

    def git(self, *args):
        done = self.run("git", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        write(self.path, files)

    def commit(self, files, message=None):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message or f"Change {' '.join(files)}")
        return self.git("rev-parse", "HEAD")

    def gitgate(self, *args, env=None, **options):
        if options or args[0] in ("run", "hook"):
            done = self.run(*GITGATE, *args, env=env, **options)
        else:
            done = launch(list(map(str, args)), self.path, {**os.environ, **(env or {})}, 120)
        assert "Traceback" not in done.stderr and "fault in gitgate" not in done.stderr, done.stderr
        return done

    def install_hooks(self):
        """With a quicker start than the real interpreter's."""
        assert self.gitgate("init").returncode == 0
        self.git("config", "gitgate.python", python_for_hooks())

    def json(self, verb, *args, **options):
        done = self.gitgate(verb, "--json", *args, **options)
        return {**json.loads(done.stdout), "exit": done.returncode, "stderr": done.stderr}

    def check(self, *args, **options):
        return self.json("check", *args, **options)

    def state(self):
        """All that gitgate must leave alone."""
        index = self.path / self.git("rev-parse", "--git-path", "index")
        files = {
            p: p.read_bytes() for p in self.path.rglob("*") if p.is_file() and ".git" not in p.parts
        }
        refs = self.git("for-each-ref", "refs/heads", "refs/remotes", "refs/tags", "refs/stash")
        return index.read_bytes(), files, refs, self.git("worktree", "list")


class Team:
    """A remote, a colleague who moves its main, and an agent on the branch `work`."""

    def __init__(self, folder, files):
        self.folder = folder
        self.remote = Clone(folder / "remote.git")
        Clone(folder).git("init", "--quiet", "--bare", "remote.git")
        self.colleague = self.clone("colleague")
        self.base = self.colleague.commit(files, "The base")
        self.colleague.git("push", "--quiet", "origin", "main")
        self.agent = self.clone("agent")
        self.agent.git("switch", "--quiet", "--create", "work")

    def clone(self, name, *flags):
        Clone(self.folder).git("clone", "--quiet", *flags, self.remote.path.as_uri(), name)
        return Clone(self.folder / name)

    def drift(self, files, message=None):
        self.colleague.git("pull", "--quiet", "--ff-only")
        commit = self.colleague.commit(files, message)
        self.colleague.git("push", "--quiet", "origin", "main")
        return commit


@pytest.fixture
def make_team(tmp_path):
    def make(*extras):
        files = SHOP | {path: text for extra in extras for path, text in extra.items()}
        return Team(tmp_path, {path: text for path, text in files.items() if text is not False})

    return make


@pytest.fixture
def team(make_team):
    return make_team()


def kinds(answer):
    return {finding["kind"] for finding in answer["findings"]}


def states(answer):
    return {entry["verifier"]: entry["state"] for entry in answer["evidence"]}
