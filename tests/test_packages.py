"""A run's packages are the merged tree's, with the real installers and no network."""

import json
import os
import shutil
import sys
import zipfile

import pytest
from conftest import GITGATE, NO_PYTHON, Clone, policy, states

SHOW = "python -c 'import zones; print(\"zones\", zones.VERSION)'"
PIP = "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def wheel(folder, name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version}\n\ndef main():\n    import w\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,{len(text)}\n" for path, text in files.items())
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of invented packages, which is all that the installers can reach."""
    (folder := tmp_path / "index").mkdir()
    for name, version in (("zones", 1), ("zones", 2), ("extra", 1)):
        wheel(folder, name, version)
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder), "UV_OFFLINE": "1"}
    settings |= {"npm_config_offline": "true", "npm_config_audit": "false"}
    settings |= {"npm_config_cache": str(tmp_path / "npm"), "XDG_DATA_HOME": str(tmp_path / "data")}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return folder


def sh(clone, line):
    done = clone.run("sh", "-c", line)
    assert done.returncode == 0, done.stdout + done.stderr


def install(clone, venv, *packages):
    """With uv, which is quicker than a new pip."""
    sh(clone, f"{sys.executable} -m venv --without-pip {venv}")
    options = f'--python {venv}/bin/python --link-mode copy --no-index -f "$PIP_FIND_LINKS"'
    sh(clone, f"uv pip install -q {options} {' '.join(packages)}")


def go_offline(tmp_path):
    for name in ("index", "npm", "data", "cache"):
        shutil.rmtree(tmp_path / name, ignore_errors=True)


def test_pip_installs_once_for_each_set_of_pins_and_never_into_the_users(make_team, index):
    team = make_team({"requirements.txt": "zones==1\n"}, policy(SHOW, setup=PIP))
    install(team.agent, ".venv", "zones==1")
    before = team.agent.state()[1]
    done = team.agent.gitgate("verify")
    assert "zones 1" in done.stdout and "installing" not in done.stderr
    team.drift({"requirements.txt": "zones==2\n"})
    done = team.agent.gitgate("verify")
    assert "zones 2" in done.stdout and "installing" in done.stderr
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    done = team.agent.gitgate("verify", "--again")
    assert "zones 2" in done.stdout and "installing" not in done.stderr
    assert all(file.read_bytes() == old for file, old in before.items() if ".venv" in file.parts)


def test_a_new_worktree_works_offline_with_a_copy_that_has_only_what_is_declared(
    make_team, index, tmp_path
):
    files = {"requirements.txt": "-r base.txt\n", "w.py": "print('tree')\n"}
    lacks_extra, spoil = "! python -c 'import extra' 2>&-", "rm .venv/lib/*/*/zones.py"
    command = f"{SHOW} && PYTHONPATH=. zones && {lacks_extra} && {spoil}"
    team = make_team(files, policy(command, setup=PIP))
    (team.agent.path / "base.txt").write_text("zones==1  # pinned\r\n", encoding="utf-16")
    team.agent.commit({}, "Pin zones")
    install(team.agent, ".venv", "zones==1", "extra")
    team.agent.git("worktree", "add", "--quiet", "../linked")
    go_offline(tmp_path)
    done = Clone(tmp_path / "linked").gitgate("verify")
    assert done.returncode == 0 and "zones 1\ntree\n" in done.stdout
    assert list(team.agent.path.glob(".venv/lib/*/*/zones.py"))


def test_a_package_that_was_edited_by_hand_is_installed_afresh(make_team, index, tmp_path):
    setup = f"uv venv -q && uv pip install -q --no-index -f {index} -r requirements.txt"
    agent = make_team({"requirements.txt": "zones==1\n"}, policy(SHOW, setup=setup)).agent
    install(agent, ".venv", "zones==1")
    assert "installing" not in agent.gitgate("verify").stderr
    shutil.rmtree(tmp_path / "cache/gitgate")
    next(agent.path.glob(".venv/lib/*/*/zones.py")).write_text("VERSION = 'hacked'\n")
    assert "zones 1" in agent.gitgate("verify", "--again").stdout


def test_an_outside_environment_is_compared_and_the_pass_is_bound_to_it(
    make_team, index, tmp_path, monkeypatch
):
    manifest = '[project]\nname = "shop"\nversion = "1"\ndependencies = [{}]\n'.format
    team = make_team({"pyproject.toml": manifest('"zones>=1"')}, policy(SHOW))
    agent, venv = team.agent, tmp_path / "venv"
    install(agent, venv, "zones==1")
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    assert "zones 1" in agent.gitgate("verify").stdout and agent.check()["exit"] == 0
    install(agent, venv, "zones==2")
    assert "zones-1, which it ran with" in agent.check()["evidence"][0]["reason"]
    assert "zones 2" in agent.gitgate("verify").stdout
    team.drift({"pyproject.toml": manifest('"zones<2"')})
    done = agent.gitgate("verify")
    assert done.returncode == 3 and "has zones 2, and the tree asks for <2" in done.stderr
    team.drift({"pyproject.toml": manifest("")})
    assert "No module named 'zones'" in agent.run(*GITGATE, "verify").stderr


def test_a_bare_pip_setup_gets_an_environment_of_its_own(make_team, index):
    setup = "pip install -q -r requirements.txt"
    agent = make_team({"requirements.txt": "zones==1\n"}, policy(SHOW, setup=setup)).agent
    assert "zones 1" in agent.gitgate("verify").stdout
    assert agent.run("python", "-c", "import zones").returncode == 1


def test_packages_are_installed_again_for_another_python(make_team, index):
    install = f"uv pip install -q --no-index -f {index} zones"
    setup = f"python3 -m venv --without-pip .venv && {install}"
    agent = make_team(policy(SHOW, setup=setup)).agent
    assert "installing" in agent.gitgate("verify").stderr
    sh(agent, f"{sys.executable} -m venv --without-pip --copies .venv")
    assert "installing" in agent.gitgate("verify", "--again").stderr


@pytest.mark.parametrize("key", ["setup", "build"])
def test_an_install_within_a_run_never_reaches_the_users_environment(
    make_team, index, tmp_path, monkeypatch, key
):
    pip = f"{sys.executable} -m pip --python $(command -v python) install -q zones==2"
    agent = make_team({"install.sh": pip}, policy(SHOW, **{key: "sh install.sh"})).agent
    install(agent, tmp_path / "venv", "zones==1")
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin:{os.environ['PATH']}")
    assert "zones 2" in agent.gitgate("verify").stdout
    assert "zones 1" in agent.run("sh", "-c", SHOW).stdout
    assert "zones 1" in agent.gitgate("verify", "--", "sh", "-c", SHOW).stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"requirements/base.txt": "zones==2\n"}, "has zones 1, and the tree asks for ==2"),
        ({".python-version": "3.99\n"}, ".python-version asks for 3.99"),
    ],
)
def test_other_pins_are_compared_too(make_team, index, change, cause):
    team = make_team({"requirements/base.txt": "zones==1\n"}, policy(SHOW))
    install(team.agent, ".venv", "zones==1")
    assert team.agent.gitgate("verify").returncode == 0
    team.drift(change)
    done = team.agent.gitgate("verify")
    assert done.returncode == 3 and cause in done.stderr


BACKEND = """
import os, tomllib, zipfile
def build_editable(folder, *_, **__):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    open(project["readme"]).close()
    info, name = f"lib-{project['version']}.dist-info", f"lib-{project['version']}-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("lib.pth", os.path.abspath("src"))
        metadata = f"Metadata-Version: 2.1\\nName: lib\\nVersion: {project['version']}\\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""
OWN = (
    '[project]\nname = "lib"\nversion = "{}"\nreadme = "README.md"\n'
    '[dependency-groups]\ndocs = ["extra"]\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    '[tool.uv]\nno-index = true\nfind-links = ["{}"]\n'
)


@needs("uv")
def test_the_projects_own_install_is_what_a_fresh_clone_would_make(make_team, index):
    show = "import lib, importlib.metadata as m; "
    show += "print(m.version('lib'), sum('gitgate' not in d.name for d in m.distributions()))"
    files = {"backend.py": BACKEND, "src/lib.py": "", "pyproject.toml": OWN.format(1, index)}
    team = make_team(files, policy(f'uv run python -c "{show}"', setup="uv sync"))
    sh(team.agent, "uv sync -q --all-groups")
    team.agent.commit({}, "Lock")
    done = team.agent.gitgate("verify")
    assert done.stdout.startswith("1 1\n") and "installing" not in done.stderr
    team.agent.commit({"pyproject.toml": OWN.format(2, index)})
    assert team.agent.gitgate("verify").stdout.startswith("2 1\n")
    team.agent.commit({"pyproject.toml": OWN.format(1, index), "README.md": False})
    assert team.agent.run(*GITGATE, "verify").returncode == 3


def test_build_output_is_never_taken_for_packages(make_team):
    build = "mkdir -p vendor/x && cp shop/*.rb vendor/x"
    files = NO_PYTHON | {"Gemfile": "", "shop/tax.rb": "", "shop/text.rb": ""}
    team = make_team(files, policy("test -e vendor/x/text.rb", setup="true", build=build))
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"shop/text.rb": False})
    assert team.agent.gitgate("verify").returncode == 1


def test_what_setup_makes_from_source_is_made_again(make_team):
    team = make_team(NO_PYTHON, {"a.txt": "one"}, policy("cat made.log", setup="cp a.txt made.log"))
    assert team.agent.gitgate("verify").stdout.startswith("one")
    team.drift({"a.txt": "two"})
    assert team.agent.gitgate("verify").stdout.startswith("two")


MANAGERS = {
    "uv": (
        '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'dependencies = ["zones=={0}"]\n[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n',
        "uv sync --locked",
    ),
    "poetry": (
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\n'
        'zones = {{ path = "wheels/zones-{0}-py3-none-any.whl" }}\n',
        "poetry install",
    ),
}


@pytest.mark.parametrize("manager", [pytest.param(name, marks=needs(name)) for name in MANAGERS])
def test_uv_and_poetry_follow_the_lockfile(make_team, index, manager):
    manifest, setup = MANAGERS[manager]
    wheels = {f"wheels/{file.name}": file.read_bytes() for file in index.iterdir()}
    team = make_team(wheels, policy(f"{manager} run {SHOW}", setup=setup))

    def pin(version):
        team.colleague.write({"pyproject.toml": manifest.format(version)})
        sh(team.colleague, f"{manager} lock")
        team.drift({}, f"Pin {version}")

    pin(1)
    team.agent.git("pull", "--quiet", "origin", "main")
    sh(team.agent, setup)  # Poetry keeps this environment outside the worktree.
    done = team.agent.gitgate("verify")
    assert "zones 1" in done.stdout and "installing" not in done.stderr
    team.drift({"pyproject.toml": manifest.format(1).replace("3.11", "3.10")})
    done = team.agent.gitgate("verify")
    assert done.returncode == 3 and f"out of date (run {manager} lock" in done.stderr
    pin(2)
    assert "zones 2" in team.agent.gitgate("verify").stdout
    assert "zones 1" in team.agent.run("sh", "-c", f"{manager} run {SHOW}").stdout
    team.drift({"pyproject.toml": manifest.format(1)})  # without locking again
    assert team.agent.gitgate("verify").returncode == 3


def tarball(folder, version):
    source = Clone(folder / f"rate{version}")
    manifest = {"name": "rate", "version": f"{version}.0.0", "bin": "cli.js"}
    files = {"index.js": f"exports.RATE = {version};", "cli.js": "#!/usr/bin/env node\n"}
    source.write({"package/package.json": json.dumps(manifest)})
    source.write({f"package/{name}": text for name, text in files.items()})
    sh(source, f"tar czf ../rate-{version}.tgz package")
    return {f"rate-{version}.tgz": (folder / f"rate-{version}.tgz").read_bytes()}


def workspace(version, link):
    test = "rate && node -p \"'saw ' + require('rate').RATE + require('tax')\""
    root = {
        "name": "r",
        "private": True,
        "workspaces": ["tax"],
        "scripts": {"test": test},
    }
    return {
        "package.json": json.dumps(
            root | {"dependencies": {"rate": f"file:rate-{version}.tgz", "tax": link}}
        ),
        "pnpm-workspace.yaml": "packages: [tax]\n",
        "tax/package.json": '{"name": "tax", "version": "1.0.0"}',
        "tax/index.js": "module.exports = 'old';",
    }


NODE = {
    "npm": ("*", "npm install", "npm ci"),
    "pnpm": ("workspace:*", "pnpm install --no-frozen-lockfile", "pnpm install --frozen-lockfile"),
}


@pytest.mark.parametrize("manager", [pytest.param(name, marks=needs(name)) for name in NODE])
def test_node_packages_are_copied_offline_or_installed(make_team, index, manager):
    link, resolve, setup = NODE[manager]
    team = make_team(policy(f"{manager} test", setup=setup))

    def pin(version):
        team.colleague.write({"package.json": workspace(version, link)["package.json"]})
        sh(team.colleague, resolve)
        team.drift({}, f"Pin {version}")

    team.colleague.write(workspace(1, link) | tarball(index, 1) | tarball(index, 2))
    pin(1)
    team.agent.git("pull", "--quiet", "origin", "main")
    sh(team.agent, setup)
    team.drift({"tax/index.js": "module.exports = 'merged';"})
    before = team.agent.state()
    done = team.agent.gitgate("verify")
    assert "saw 1merged" in done.stdout and "installing" not in done.stderr
    pin(2)
    assert "saw 2merged" in team.agent.gitgate("verify").stdout
    assert team.agent.state() == before
    team.drift({"package.json": workspace(1, link)["package.json"]})
    team.agent.git("pull", "--quiet", "origin", "main")
    assert team.agent.gitgate("verify").returncode == 3  # The lockfile no longer fits.


@needs("npm")
def test_an_install_script_builds_from_each_tree(make_team, index):
    scripts = {"prepare": "cp a.txt made.log", "test": "cat made.log"}
    files = {"package.json": json.dumps({"scripts": scripts}), "a.txt": "made-one"}
    team = make_team(files, policy("npm test", setup="npm install --no-package-lock"))
    assert "made-one" in team.agent.gitgate("verify").stdout
    team.drift({"a.txt": "made-two"})
    assert "made-two" in team.agent.gitgate("verify").stdout


@needs("tsc")
def test_tsc_stays_warm_and_loses_the_output_of_a_deleted_source(make_team):
    options = {"composite": True, "outDir": "dist", "rootDir": "src", "types": [], "lib": ["es5"]}
    files = {
        ".gitignore": "dist/\n*.tsbuildinfo\n",
        "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["src"]}),
        "src/a.ts": "export const a = 1;\n",
        "src/b.ts": "export const b = 1;\n",
    }
    team = make_team(files, policy("grep -r 'b = ' dist --include=b.js", build="tsc -b --verbose"))
    team.agent.write({"tsconfig.tsbuildinfo": "{}"})
    assert "b = 1" in team.agent.gitgate("verify").stdout
    assert "is up to date" in team.agent.gitgate("verify", "--again").stdout
    team.drift({"src/b.ts": "export const b = 2;\n"})
    assert "b = 2" in team.agent.gitgate("verify").stdout
    team.drift({"src/b.ts": False})
    assert team.agent.gitgate("verify").returncode == 1


@needs("cargo")
def test_cargo_stays_warm_and_sees_what_a_build_script_forgot_to_name(make_team, tmp_path):
    script = (
        'fn main() { println!("cargo:rerun-if-changed=build.rs");\n'
        'println!("cargo:rustc-env=N={}", std::fs::read_to_string("n.txt").unwrap()); }\n'
    )
    files = {
        "Cargo.toml": '[package]\nname = "n"\nversion = "0.1.0"\nedition = "2021"\n',
        "build.rs": script,
        "n.txt": "1",
        "src/lib.rs": '#[test]\nfn one() { assert_eq!(env!("N"), "1"); }\n',
    }
    team = make_team(files, policy("cargo test --offline --lib"))
    env = {"CARGO_TARGET_DIR": str(tmp_path / "mine")}
    assert "Compiling" in team.agent.gitgate("verify", env=env).stderr
    assert "Compiling" not in team.agent.gitgate("verify", "--again").stderr
    team.drift({"n.txt": "2"})
    assert team.agent.gitgate("verify").returncode == 1 and not (tmp_path / "mine").exists()
    team.drift({"Cargo.toml": files["Cargo.toml"] + '[dependencies]\nnot-downloaded = "1"\n'})
    assert team.agent.gitgate("verify", env={"CARGO_NET_OFFLINE": "true"}).returncode == 3


@needs("go")
def test_go_runs_its_tests_although_it_has_their_results_cached(make_team):
    test = (
        'package n\n\nimport (\n\t"os"\n\t"testing"\n)\n\nvar n, _ = os.ReadFile("n.txt")\n\n'
        'func TestN(t *testing.T) {\n\tif string(n) != "1" {\n\t\tt.Fatal("it is not 1")\n\t}\n}\n'
    )
    files = {"go.mod": "module n\n\ngo 1.21\n", "n.txt": "1", "n_test.go": test}
    team = make_team(files, policy("go test ./..."))
    assert team.agent.gitgate("verify").stdout.startswith("ok  \tn\t")
    team.drift({"n.txt": "2"})
    done = team.agent.gitgate("verify")
    assert done.returncode == 1 and "it is not 1" in done.stdout and '"Action"' not in done.stdout
    assert states(answer := team.agent.check()) == {"tests": "failed"}
    assert answer["evidence"][0]["failures"] == ["n::TestN"]
