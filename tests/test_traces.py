"""Per-test evidence: what a drift makes pytest run again, and that a break behind it is caught."""

import shutil

import pytest
from conftest import PATCH, PYTEST, RELATED, policy

LIBRARY = """
import functools, importlib, json, pathlib, subprocess, sys
from app import parts

LIMIT = 1
AT_IMPORT = parts.early()

class Base:
    def size(self): return 1

class Child(Base):
    pass

@functools.cache
def cached(): return parts.slow()

def get(way):
    if way == "body": return parts.body()
    if way == "override": return parts.measure(Child())
    if way == "thread":
        import concurrent.futures as futures
        with futures.ThreadPoolExecutor() as pool: return pool.submit(parts.threaded).result()
    return 1

def constant(): return LIMIT
def early(): return AT_IMPORT
def data(): return json.loads((pathlib.Path(__file__).parent / "data.json").read_text())
def dynamic(name): return importlib.import_module("app." + name).value()
def child(): return int(subprocess.check_output([sys.executable, "-m", "app.tool"]))
def shell(): return int(subprocess.check_output("cat app/*.num", shell=True))
"""
CALLS = {
    "body": "lib.get('body')",
    "override": "lib.get('override')",
    "thread": "lib.get('thread')",
    "constant": "lib.constant()",
    "early": "lib.early()",
    "data": "lib.data()",
    "dynamic": "lib.dynamic('plugin')",
    "child": "lib.child()",
    "cached_first": "lib.cached()",
    "cached_second": "lib.cached()",
    "fixture": "own",
    "shared_first": "shared",
    "shared_second": "shared",
    "nothing": "lib.get('')",
}
PARTS = ("body", "threaded", "early", "slow", "for_shared")
FILES = {
    "tests/test_tax.py": "",
    "tests/test_text.py": "",
    "app/__init__.py": "",
    "app/lib.py": LIBRARY,
    "app/parts.py": "def measure(thing): return thing.size()\n"
    + "".join(f"def {name}(): return 1\n" for name in PARTS),
    "app/plugin.py": "def value(): return 1\n",
    "app/tool.py": "def main(): print(1)\nmain()\n",
    "app/data.json": "1",
    "tests/conftest.py": (
        "import pytest\nfrom app import parts\n@pytest.fixture\ndef own(): return 1\n"
        "@pytest.fixture(scope='session')\ndef shared(): return parts.for_shared()\n"
    ),
}
TESTS = "from app import lib\n" + "".join(
    f"def test_{name}({call if call.isidentifier() else ''}): assert {call} == 1\n"
    for name, call in CALLS.items()
)
DRIFTS = {
    "body": ("app/parts.py", "body(): return 1", "body(): return 2"),
    "thread": ("app/parts.py", "threaded(): return 1", "threaded(): return 2"),
    "constant": ("app/lib.py", "LIMIT = 1", "LIMIT = 2"),
    "early": ("app/parts.py", "early(): return 1", "early(): return 2"),
    "data": ("app/data.json", "1", "2"),
    "dynamic": ("app/plugin.py", "1", "2"),
    "child": ("app/tool.py", "1", "2"),
    "cached": ("app/parts.py", "slow(): return 1", "slow(): return 2"),
    "fixture": ("tests/conftest.py", "own(): return 1", "own(): return 2"),
    "shared": ("app/parts.py", "for_shared(): return 1", "for_shared(): return 2"),
    "override": ("app/lib.py", "    pass", "    def size(self): return 2"),
}


def drift(team, kind):
    path, old, new = DRIFTS[kind]
    team.drift({path: FILES[path].replace(old, new)})


def verified(make_team, flags=""):
    team = make_team(FILES, policy(f"{PYTEST} -rA {flags}", scope="cone"))
    team.agent.commit({"tests/test_all.py": TESTS})
    assert team.agent.gitgate("verify").returncode == 0
    return team


def outcomes(done, word):
    rows = (line.split() for line in done.stdout.splitlines() if line.startswith(word))
    return {row[1].partition("::test_")[2] for row in rows}


@pytest.mark.parametrize("kind", DRIFTS)
def test_a_break_is_caught_and_unrelated_tests_carry(make_team, kind):
    team = verified(make_team)
    drift(team, kind)
    done = team.agent.gitgate("verify")
    assert done.returncode == 1
    assert outcomes(done, "FAILED") == {name for name in CALLS if name.partition("_")[0] == kind}
    assert not outcomes(done, "PASSED") & {"constant", "data", "fixture"}


@pytest.mark.parametrize("flags", ["", "-n 2", "--cov=app"])
def test_a_trace_spares_tests_that_only_might_call_the_change(make_team, flags):
    team = verified(make_team, flags)
    drift(team, "body")
    assert "tests/test_all.py::test_nothing" in team.agent.check()["tests"]
    done = team.agent.gitgate("verify")
    assert outcomes(done, "FAILED") == {"body"}
    assert not outcomes(done, "PASSED") & {"nothing", "thread", "override"}
    assert f"of {len(CALLS)};" in done.stderr


def test_a_child_that_is_not_python_widens_its_test(make_team):
    files = {**FILES, "app/one.num": "1", "app/other.py": "NAME = 'one.num'\n"}
    team = make_team(files, policy(scope="cone"))
    test = "import os\ndef test_shell():\n"
    test += "    assert getattr(os, 'po' + 'pen')('cat app/*um').read() == '1'\n"
    team.agent.commit({"tests/test_all.py": test})
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"tests/test_other.py": "def test_other(): pass\n"})
    assert team.agent.check()["exit"] == 0
    team.drift({"app/one.num": "2"})
    assert team.agent.gitgate("verify").returncode == 1


def test_a_file_that_no_code_names_is_caught_by_being_opened(make_team):
    team = make_team(policy(scope="cone"))
    team.agent.commit(
        {"tests/test_all.py": "def test_it(): assert 'Shop' in open('dm.EMDAER'[::-1]).read()\n"}
    )
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"README.md": "# Store\n"})
    assert (team.agent.check()["verdict"], team.agent.check()["exit"]) == ("irrelevant", 10)
    assert team.agent.gitgate("verify").returncode == 1


def test_tests_that_a_failed_command_never_reached_stay_owed(make_team):
    team = make_team(
        policy(f"{PYTEST} tests/test_cart.py && {PYTEST} tests/test_text.py", scope="cone")
    )
    team.agent.commit(
        {**PATCH, "shop/cart.py": "def total(cents): return 0\n", "shop/text.py": "slug = str\n"}
    )
    assert team.agent.gitgate("verify").returncode == 1
    team.agent.commit(PATCH)
    assert "test_slug" in team.agent.json("verify")["evidence"][0]["failures"][0]


def test_a_coverage_threshold_falls_back_to_the_whole_run(make_team):
    team = make_team(policy(f"{PYTEST} --cov=shop --cov-fail-under=100", scope="cone"))
    team.agent.commit(PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    team.drift(RELATED)
    done = team.agent.gitgate("verify")
    assert done.returncode == 0 and "running all" in done.stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_another_runner_reports_through_junit_and_a_flaky_test_is_named(make_team):
    script = "require('node:test')('moody', () => { if (process.env.MOOD) throw Error('no') })"
    command = 'node --test --test-reporter=junit --test-reporter-destination="$GITGATE_JUNIT" a.js'
    agent = make_team({"a.js": script}, policy(f"{command} || true")).agent
    failed = agent.json("verify", env={"MOOD": "bad"})
    assert failed["exit"] == 1 and failed["evidence"][0]["failures"] == ["test::moody"]
    passed = agent.json("verify")
    assert passed["exit"] == 0 and passed["evidence"][0]["flaky_tests"] == ["test::moody"]
