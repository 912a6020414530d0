"""A failure that the target has too is named, is not the agent's to fix, and is never hidden."""

import shlex
import shutil

import pytest
from claims import IN_CI
from conftest import BARE_PYTEST, PATCH, RELATED, SHOP, policy, states

BROKEN = {"shop/text.py": "def slug(title):\n    return title\n"}
SLUG = "tests/test_text.py::test_slug"
REASON = "the slug is being mended"


def acknowledge(agent, answer):
    """As `next` says."""
    ack, _ = answer["next"]
    return agent.json(*shlex.split(ack.replace("TEXT", shlex.quote(REASON)))[1:])


@pytest.fixture
def red(make_team):
    team = make_team(policy(scope="cone"), BROKEN)
    team.agent.commit(PATCH)
    return team


def test_it_is_named_and_blocks_until_it_is_acknowledged_for_all_to_see(red, tmp_path):
    agent = red.agent
    done = agent.gitgate("land")
    assert done.returncode == 1 and "commit a fix" not in done.stdout + done.stderr
    assert "next: wait for the target to be mended, or gitgate ack" in done.stdout + done.stderr
    answer = agent.check()
    assert (answer["verdict"], answer["findings"], answer["exit"]) == ("fresh", [], 10)
    (evidence,) = answer["evidence"]
    assert evidence["failing_on_target"] == [SLUG] and not evidence["waiver"]["acknowledged"]
    assert f"{SLUG} fails on the target alone too" in agent.gitgate("status").stdout
    red.drift({"README.md": "# Meanwhile\n"})
    assert acknowledge(agent, answer)["next"] == ["gitgate verify"]
    assert f"failing-on-target: {REASON}" in agent.git("log", "-1", "--format=%(trailers)")
    (evidence,) = agent.json("verify")["evidence"]
    assert (evidence["state"], evidence["failing_on_target"]) == ("valid", [SLUG])
    assert evidence["waiver"]["acknowledged"]["reason"] == REASON and not evidence["flaky"]
    assert REASON in agent.gitgate("check", "--html", page := tmp_path / "page.html").stdout
    assert SLUG in page.read_text() and REASON in page.read_text()

    agent.git("push", "--quiet", "origin", "work")
    summary = tmp_path / "summary.md"
    job = IN_CI | {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    done = red.clone("ci", "--branch=work").gitgate("check", "--verify", env=job)
    assert done.returncode == 0 and REASON in summary.read_text()
    assert any(line.startswith("::notice") and REASON in line for line in done.stdout.splitlines())

    unacknowledged = agent.check("--head", "HEAD~")  # the very same tree
    assert (states(unacknowledged), unacknowledged["exit"]) == ({"tests": "failed"}, 10)
    assert agent.json("land")["outcome"] == "landed"
    assert states(agent.check()) == {"tests": "failed"}
    agent.commit({"README.md": "# The next patch\n"})
    landing = agent.json("land")
    assert landing["outcome"] == "failed" and landing["next"][0].startswith("gitgate ack")


def test_an_acknowledgement_covers_no_failure_of_the_patch(red):
    agent = red.agent
    acknowledge(agent, agent.json("verify"))
    agent.commit({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "21")})
    answer = agent.json("verify")
    (evidence,) = answer["evidence"]
    assert answer["exit"] == 1 and len(evidence["failures"]) == 3
    assert (evidence["failing_on_target"], evidence["waiver"]) == ([SLUG], None)
    assert f"{SLUG} fails on the target alone too" in agent.gitgate("check").stdout
    agent.commit(RELATED)
    red.drift({"shop/text.py": SHOP["shop/text.py"]})
    answer = agent.json("verify")
    assert answer["exit"] == 0 and answer["evidence"][0]["failing_on_target"] == []


def test_a_case_that_only_the_patch_breaks_is_the_patchs(make_team):
    test = "import pytest\nfrom shop.tax import vat\n\n\n"
    test += "@pytest.mark.parametrize('n', [0, 100])\ndef test_vat(n):\n    assert vat(n) == 20\n"
    agent = make_team(policy(scope="cone"), {"tests/test_tax.py": test}).agent
    agent.commit({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "21")})
    assert agent.json("verify")["evidence"][0]["failing_on_target"] == []


def test_a_failure_is_the_patchs_where_the_target_cannot_run(make_team):
    agent = make_team(policy(scope="cone", setup="test -f mended.txt"), BROKEN).agent
    agent.commit({"mended.txt": ""})
    answer = agent.json("verify")
    assert answer["exit"] == 1 and answer["evidence"][0]["failing_on_target"] == []
    assert "the failures count as the patch's: on the target, " in answer["stderr"]


def test_a_failure_of_the_machine_needs_only_another_try(make_team):
    test = "import os\n\n\ndef test_db():\n    assert os.environ.get('DB')\n"
    agent = make_team(policy(scope="cone"), {"tests/test_db.py": test}).agent
    agent.commit(PATCH)
    assert agent.json("land")["evidence"][0]["failing_on_target"]
    assert agent.json("land", env={"DB": "1"})["outcome"] == "landed"


def test_a_test_that_needs_an_earlier_one_is_not_blamed_on_the_target(make_team):
    test = "import os\nfrom shop.tax import vat\n\n\ndef test_first():\n    os.umask(0o77)\n\n\n"
    test += "def test_second():\n    assert vat(100) and os.umask(0o77) == 0o77\n"
    agent = make_team(
        policy(f"set -e; {BARE_PYTEST}", scope="cone"), {"tests/test_z.py": test}
    ).agent
    assert agent.json("verify", umask=0o22)["exit"] == 0
    agent.commit(RELATED)
    answer = agent.json("verify", umask=0o22)
    assert answer["exit"] == 0 and "fails unless other tests run before it" in answer["stderr"]


GO = 'package shop\n\nimport "testing"\n\nfunc TestGood(t *testing.T) {}\n\n'
NODE = "const test = require('node:test');\ntest('good', () => {});\n"
RUNNERS = {
    "pytest": (policy(), BROKEN),
    "node": (
        policy("node --test", scope="cone"),
        {"a.test.js": NODE + "test('bad', () => { throw 1; });\n", "b.test.js": NODE},
    ),
    "go": (
        policy("go test ./...", scope="cone"),
        {"go.mod": "module shop\n", "a_test.go": GO + "func TestBad(t *testing.T) { t.Fail() }\n"},
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_other_scopes_and_runners_leave_it_out_too(make_team, runner):
    if not shutil.which(runner):
        pytest.skip(f"{runner} is not installed")
    agent = make_team(*RUNNERS[runner]).agent
    agent.commit({"NOTES.md": "Prose.\n"})
    acknowledge(agent, agent.json("verify"))
    assert agent.json("land")["outcome"] == "landed"


def test_a_runner_that_cannot_leave_it_out_is_not_run_round_and_round(make_team):
    report = '<testsuite><testcase name="bad"><failure/></testcase></testsuite>'
    team = make_team({"red.xml": report}, policy('cp red.xml "$GITGATE_JUNIT"'))
    team.agent.commit(PATCH)
    acknowledge(team.agent, team.agent.json("verify"))
    assert team.agent.json("land")["next"] == team.agent.check()["next"] == []
    assert "next: wait for the target to be mended, then" in team.agent.gitgate("check").stdout
    team.drift({"red.xml": report.replace("<failure/>", "")})
    assert team.agent.check()["next"] == ["gitgate verify"]
