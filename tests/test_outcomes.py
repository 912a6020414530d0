"""A test passed only if it ran, and a command that could not start has not failed."""

import re
import shutil

import pytest
from conftest import BARE_PYTEST, NO_PYTHON, PATCH, RELATED, UNRELATED, policy, states

from gitgate.claims.steps import runs_only_tests

NEEDS_DB = {
    "pytest": (
        BARE_PYTEST,
        "tests/test_db.py",
        "import os, pytest\nfrom shop.tax import vat\n\n"
        "@pytest.mark.skipif(not os.environ.get('DB'), reason='')\ndef test_db():\n    vat(1)\n",
    ),
    "one case": (
        BARE_PYTEST,
        "tests/test_db.py",
        "import os, pytest\nfrom shop.tax import vat\n\n@pytest.mark.parametrize('db', 'ab')\n"
        "def test_db(db):\n    vat(1)\n    if db == 'b' and not os.environ.get('DB'):\n"
        "        pytest.skip()\n",
    ),
    "never collected": (
        BARE_PYTEST,
        "tests/test_db.py",
        "import os\nfrom shop.tax import vat\n\nif os.environ.get('DB'):\n"
        "    def test_db():\n        vat(1)\n",
    ),
    "unittest": (
        "python -m unittest",
        "test_db.py",
        "import os, unittest\nfrom shop.tax import vat\n\nclass Case(unittest.TestCase):\n"
        "    def test_other(self):\n        pass\n"
        "    @unittest.skipUnless(os.environ.get('DB'), '')\n"
        "    def test_db(self):\n        vat(1)\n",
    ),
    "node": (
        "node --test",
        "db.test.js",
        "const test = require('node:test');\ntest('other', () => {});\n"
        "test('test_db', { skip: !process.env.DB }, () => {});\n",
    ),
    "go": (
        "go test ./...",
        "db_test.go",
        'package shop\n\nimport (\n\t"os"\n\t"testing"\n)\n\nfunc TestOther(t *testing.T) {}\n\n'
        'func Test_test_db(t *testing.T) {\n\tif os.Getenv("DB") == "" {\n\t\tt.Skip()\n\t}\n}\n',
    ),
}


@pytest.mark.parametrize("runner", NEEDS_DB)
def test_a_newly_skipped_test_stays_owed_until_it_runs(make_team, runner):
    command, path, text = NEEDS_DB[runner]
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{runner} is not installed")
    scope = "tree" if runner in ("node", "go") else "cone"
    team = make_team({"go.mod": "module shop\n\ngo 1.21\n"}, policy(command, scope=scope))
    team.agent.commit({path: text})
    assert team.agent.gitgate("verify", env={"DB": "1"}).returncode == 0
    team.drift(RELATED)
    for _ in range(2 if runner == "pytest" else 1):  # A second try gains nothing.
        landing = team.agent.json("land")
        assert (landing["exit"], landing["outcome"]) == (10, "owed")
        assert states(landing) == {"tests": "stale"} and not landing["evidence"][0]["flaky"]
        assert "test_db ran before" in landing["evidence"][0]["reason"]
    assert team.agent.gitgate("land", env={"DB": "1"}).returncode == 0


CLASS = "import os, pytest\n\n{}class Test{}:\n    def test_db(self):\n{}\n{}"
SKIP = "        if not os.environ.get('DB'):\n            pytest.skip()\n"
OTHER = "@pytest.mark.skipif(False, reason='')\ndef test_other():\n    pass\n"


@pytest.mark.parametrize(
    ("edited", "code"),
    [
        (CLASS.format("", "Old", SKIP, OTHER), 10),
        (CLASS.format("", "Old", SKIP + "        assert True\n", ""), 10),
        (CLASS.format("@pytest.mark.skip\n", "Old", SKIP, ""), 0),
        (CLASS.format("", "New", "        pass\n", ""), 0),
    ],
)
def test_only_an_edit_about_that_very_test_excuses_it(make_team, edited, code):
    agent = make_team({"tests/test_db.py": CLASS.format("", "Old", SKIP, "")}, policy()).agent
    agent.gitgate("verify", env={"DB": "1"})
    agent.commit({"tests/test_db.py": edited})
    assert agent.gitgate("verify").returncode == code


def test_an_earlier_result_can_be_given_up_as_the_message_says(make_team):
    _, path, text = NEEDS_DB["pytest"]
    team = make_team({path: text}, policy(scope="cone"))
    team.agent.gitgate("verify", env={"DB": "1"})  # on the target itself
    team.drift(UNRELATED)
    team.agent.commit(RELATED)
    done = team.agent.gitgate("verify")
    assert done.returncode == 10
    team.agent.gitgate(*re.search(r"gitgate (revoke \w+ --reason TEXT)", done.stderr)[1].split())
    assert team.agent.gitgate("verify").returncode == 0


@pytest.mark.parametrize(
    ("side", "edit", "code"),
    [
        ("patch", {"tests/test_cart.py": False}, 0),
        ("patch", {"tests/test_cart.py": "import pytest\npytest.skip(allow_module_level=True)"}, 0),
        ("drift", {"conftest.py": "collect_ignore = ['tests/test_text.py']\n"}, 0),
        ("drift", {"conftest.py": "collect_ignore = ['tests/test_cart.py']\n"}, 10),
        ("drift", {"pytest.ini": "[pytest]\naddopts = -k 'not total'\n"}, 10),
    ],
)
def test_an_edit_excuses_a_skip_but_the_target_cannot_drop_the_patchs_tests(
    make_team, side, edit, code
):
    team = make_team(policy())
    team.agent.commit(PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    team.drift(edit) if side == "drift" else team.agent.commit(edit)
    assert team.agent.gitgate("verify").returncode == code


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest",
        "node --test",
        f"{BARE_PYTEST} skipped.py",
        f"{BARE_PYTEST} -k none || :",
    ],
)
def test_a_run_of_no_tests_is_no_pass(make_team, command):
    skipped = {"skipped.py": "import pytest\n\ndef test_it():\n    pytest.skip()\n"}
    agent = make_team(skipped, policy(command)).agent
    assert agent.gitgate("verify").returncode in (1, 10) and agent.check()["exit"] == 10


@pytest.mark.parametrize(
    "env", [{"PYTEST_ADDOPTS": "-k slug"}, {"PYTHONOPTIMIZE": "1", "PYTEST_ADDOPTS": "--co"}]
)
def test_variables_that_select_tests_do_not_leak_in(make_team, env):
    agent = make_team(policy(scope="cone")).agent
    agent.commit({"shop/tax.py": "def vat(cents):\n    return 0\n"})
    assert agent.gitgate("verify", env=env).returncode == 1


def test_a_step_that_checks_layout_sees_layout_and_the_settled_tests_are_left_out(make_team):
    team = make_team(policy(f"! grep -rn ' $' shop README.md && {BARE_PYTEST}", scope="cone"))
    team.agent.commit(PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"NOTES.md": "Prose.\n"})
    assert states(team.agent.check()) == {"tests": "carried"}
    team.agent.commit({"shop/cart.py": PATCH["shop/cart.py"] + "# A remark.\n"})
    assert "reran 0 of 3" in team.agent.gitgate("verify").stderr
    team.agent.commit({"README.md": "# Shop \n"})
    assert team.agent.gitgate("land").returncode == 1


@pytest.mark.parametrize(
    ("command", "is_plain"),
    [
        ("cd web && TZ=UTC uv run --frozen python -X dev -m pytest -q 2>&1 | tee log", True),
        ("python manage.py test --parallel", True),
        ("pnpm -r test", True),
        ("npm run unit", True),
        ("npm test", False),  # by its `pretest`
        ("make test", False),
        ("pytest $(cat list.txt)", False),
        ("pytest\nruff check", False),
        ("pytest 'unclosed", False),
    ],
)
def test_a_command_is_only_tests_if_every_step_is_known_to_be(command, is_plain):
    files = {
        "package.json": b'{"scripts": {"pretest": "eslint .", "test": "jest", "unit": "jest"}}',
        "a/package.json": b'{"scripts": {"test": "vitest run"}}',
    }
    assert runs_only_tests(command, files, files.get) == is_plain


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": "no-such-runner -q"}, "no-such-runner is not installed"),
        ({"command": "python -m no_such_runner"}, "module no_such_runner is not installed"),
        ({"command": "make test"}, "module no_such_runner is not installed"),
        ({"command": "npm test"}, "no-such-runner is not installed"),
        ({"command": "true", "build": "no-such-compiler"}, "no-such-compiler is not installed"),
        ({"command": "true", "setup": "exit 7"}, "its setup failed with exit code 7"),
    ],
)
def test_could_not_run_is_no_failure_and_doctor_sees_it_coming(make_team, keys, cause):
    scripts = {"package.json": '{"scripts": {"test": "no-such-runner"}}'}
    scripts["Makefile"] = "test:\n\tpython -m no_such_runner\n"
    agent = make_team(scripts, NO_PYTHON if "setup" in keys else {}, policy(**keys)).agent
    agent.commit({"NOTES.md": "Prose.\n"})
    landing = agent.json("land")
    assert (landing["exit"], landing["outcome"]) == (3, "unknown") and cause in landing["error"]
    assert agent.check()["evidence"] == []
    (check,) = [c for c in agent.json("doctor")["checks"] if c["name"] == "verifier"]
    assert check["status"] == "failed" and cause in check["message"]


def test_a_script_that_the_patch_deleted_is_a_failure(make_team):
    agent = make_team(policy("./run-tests.sh")).agent
    assert agent.gitgate("verify").returncode == 1
