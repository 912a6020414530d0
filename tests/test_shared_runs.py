"""Any trusted run serves any work, and what it saves is told truly."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest
from claims import IN_CI, TRUST, all_objects, files_of, make_keys, rewrite, sign_as, skewed, toml
from conftest import BARE_PYTEST, GITGATE, PATCH, RELATED, SHOP, UNRELATED, Clone, policy, states

from gitgate.api import Gate

OWN = "refs/gitgate/ledger"
CONE = policy(scope="cone")
DAY = 86_400
SPY = {
    "conftest.py": "def pytest_runtest_logreport(report):\n"
    "    if report.when == 'call':\n        print(f'<{report.head_line}>')\n"
}


def ran(clone, *args, code=0, **options):
    """The tests that a command runs."""
    done = clone.gitgate(*(args or ["verify"]), **options)
    assert done.returncode == code, done.stdout + done.stderr
    return sorted(re.findall(r"<test_(\w+)>", done.stdout + done.stderr))


def slug(number):
    return {"shop/text.py": f"def slug(title):\n    return title.lower()[:{number + 1}]\n"}


def worktree(team, name):
    team.agent.git("worktree", "add", "--quiet", "-b", name, f"../{name}", "origin/main")
    return Clone(team.folder / name)


@pytest.fixture
def recorded(make_team):
    """The agent's clone has a run of the target."""
    team = make_team(CONE, SPY)
    team.agent.git("switch", "--quiet", "main")
    assert ran(team.agent) == ["slug", "vat"]
    team.agent.git("switch", "--quiet", "work")
    return team


def test_the_targets_run_serves_a_new_branch_and_another_worktree(recorded, tmp_path):
    agent, other = recorded.agent, worktree(recorded, "other")
    agent.commit({"README.md": "# Prose\n"})
    assert states(agent.check()) == {"tests": "carried"} and ran(agent) == []
    agent.commit(PATCH)
    assert ran(agent) == ["total"]
    other.write(RELATED)
    assert other.check()["exit"] == 10 and ran(other) == ["vat"]
    other.write({"shop/text.py": "def slug(title):\n    return title\n"})
    assert ran(other, code=1) == ["slug"]
    assert agent.check()["exit"] == 0


def test_each_landing_is_the_record_of_the_next_target(recorded, tmp_path):
    first, second = recorded.agent, worktree(recorded, "second")
    first.commit(UNRELATED)
    second.commit(RELATED)
    assert (ran(first), ran(second)) == (["slug"], ["vat"])
    assert ran(first, "land") == ran(second, "land") == []  # No test touches both.
    third = worktree(recorded, "third")
    assert states(third.check()) == {"tests": "valid"}
    third.commit(PATCH)
    assert ran(third) == ["total"]
    third.gitgate("check", "--html", page := tmp_path / "page.html")
    assert "original run" in page.read_text() and "not in the ledger" not in page.read_text()
    original = next(e["claim"] for e in third.json("log")["events"] if e["event"] == "observed")
    third.gitgate("revoke", original, "--reason", "a broken machine")
    assert third.check()["exit"] == 10 and ran(third) == ["slug", "total", "vat"]


def test_a_run_counts_that_builds_on_a_siblings_which_builds_on_an_older_base(recorded):
    recorded.agent.commit(RELATED)
    assert ran(recorded.agent, "land") == ["vat"]
    for number in range(3):
        (sibling := worktree(recorded, f"sibling-{number}")).commit(slug(number))
        assert ran(sibling) == ["slug"]
        assert states(sibling.check()) == {"tests": "valid"}


def test_sync_carries_footprints_to_clones_that_trust_the_runner(make_team, tmp_path):
    keys = make_keys(tmp_path, "runner", "stranger")
    trust = TRUST + 'runners = ["runner"]'
    team = make_team(keys, SPY, toml(trust, CONE[".gitgate.toml"]))
    team.agent.commit(RELATED)
    team.agent.git("push", "--quiet", "origin", "work")
    for signer, owed in (("stranger", ["slug", "vat"]), ("runner", ["vat"])):
        sign_as(team.colleague, signer)
        team.colleague.gitgate("verify", "--again")
        team.colleague.gitgate("sync")
        assert ran(team.clone(f"laptop-{signer}", "--branch=work")) == owed
        assert ran(team.clone(f"ci-{signer}", "--branch=work"), env=IN_CI) == owed
    files = files_of(team.remote)
    parts = [path for path, data in files.items() if b"test_slug" in data]
    rewrite(team.remote, files | {path: files[path].replace(b"slug", b"gone") for path in parts})
    assert parts and ran(team.clone("altered", "--branch=work")) == ["slug", "vat"]


def test_without_signers_a_shared_run_serves_clones_but_not_ci(recorded):
    recorded.agent.gitgate("sync")
    for name, env, owed in (("laptop", {}, ["vat"]), ("ci", IN_CI, ["slug", "vat"])):
        (clone := recorded.clone(name)).commit(RELATED)
        clone.gitgate("sync", "--pull")
        assert ran(clone, env=env) == owed


def test_what_builds_on_a_run_with_untracked_files_is_withheld_too(make_team):
    agent = (team := make_team(CONE, SPY)).agent
    agent.write({"tests/test_merger_plan.py": "def test_plan():\n    pass\n"})
    assert ran(agent) == ["plan", "slug", "vat"]
    agent.commit({"tests/test_merger_plan.py": False, **RELATED})
    assert ran(agent) == ["vat"]
    assert agent.json("sync")["withheld"] == 2 and "merger" not in all_objects(team.remote)
    agent.gitgate("verify", "--again")
    assert agent.json("sync")["sent"] == 1 and "merger" not in all_objects(team.remote)


def test_two_runs_of_one_tree_wait_for_one(make_team, tmp_path):
    hold = f"echo started; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    team = make_team(SPY, policy(f"{hold}; {BARE_PYTEST}", scope="cone", timeout=100))

    def start(clone):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*GITGATE, "verify"], cwd=clone.path, text=True, **streams)

    with start(team.agent) as first:
        assert first.stdout.readline() == "started\n"
        with start(worktree(team, "other")) as second:
            said = second.stderr.readline()
            (tmp_path / "go").touch()
            assert said.startswith("waiting") and "<test_" not in second.communicate()[0]
        assert "<test_vat>" in first.communicate()[0]
    assert first.returncode == second.returncode == 0


def test_a_run_stores_only_what_changed(make_team):
    tests = "".join(f"def test_{n}():\n    assert vat({n}) >= 0\n" for n in range(25))
    files = {f"tests/test_{n}.py": f"from shop.tax import vat\n{tests}" for n in range(20)}
    agent = make_team(CONE, files).agent

    def stored():
        rows = agent.git("ls-tree", "-rl", OWN, "attachments").splitlines()
        return sum(int(row.split()[3]) for row in rows)

    agent.gitgate("verify")
    whole = stored()
    for number in range(3):
        agent.commit(slug(number))
        assert "reran 1 of 502" in agent.gitgate("verify").stderr
    assert stored() - whole < whole / 10


def test_old_results_go_by_default_and_their_runs_stay_of_use(make_team):
    agent = (team := make_team(CONE, SPY)).agent
    agent.git("switch", "--quiet", "main")
    old = skewed(agent, -20 * DAY, "verify")["id"]
    agent.git("switch", "--quiet", "work")
    before = {path for path in files_of(agent, OWN) if path.startswith("attachments")}
    agent.commit(RELATED | PATCH)  # With no new test, equal timings would give the same results.
    assert ran(agent, "land") == ["total", "vat"]  # It prunes the run that it has just built on.
    assert before - files_of(agent, OWN).keys()
    assert agent.json("log", old)["exit"] == 0
    assert len(agent.gitgate("log", "--in-toto").stdout.splitlines()) == 2
    agent.gitgate("sync")
    (other := team.clone("other")).commit(UNRELATED)
    other.gitgate("sync")
    assert ran(other) == ["slug"]


def test_what_the_first_release_stored_opens_whole(tmp_path):
    stored = json.loads((Path(__file__).parent.parent / "fixtures/first-release.json").read_text())
    Clone(tmp_path).git("init", "--quiet", "old")
    (old := Clone(tmp_path / "old")).run("git", "fast-import", "--quiet", input=stored["history"])
    old.git("switch", "--quiet", "--discard-changes", "work")
    ledger = {
        path: base64.b64decode(text) if path.startswith("attachments") else text.encode()
        for path, text in stored["ledger"].items()
    }
    rewrite(old, ledger, OWN)
    old.write({".git/gitgate-audit/journal.jsonl": stored["journal"]})
    old.write({"lib.py": "def a():\n    return 3\n\n\ndef b():\n    return 1\n"})
    answer = old.check("--target", "main")
    assert [(e["kind"], e["state"]) for e in answer["evidence"]] == [
        ("run", "valid"),
        ("approval", "valid"),
    ]
    assert len(answer["assumptions"]) == 1 and old.json("recall")["notes"][0]["text"]
    whole, narrowed = map(json.loads, old.gitgate("log", "--in-toto").stdout.splitlines())
    assert whole["predicate"]["passedTests"] == ["test_lib.py::test_a", "test_lib.py::test_b"]
    assert narrowed["predicate"]["result"] == "PASSED"
    assert old.json("stats")["test_seconds_spent"] > 0
    old.commit({"lib.py": "def a():\n    return 3\n\n\ndef b():\n    return 0\n"})
    failures = old.json("verify", "--target", "main")["evidence"][0]["failures"]
    assert failures == ["test_lib.py::test_b"]
    assert ledger.items() <= files_of(old, OWN).items()


@pytest.mark.parametrize("glob", ["tests/test_text.py", "**/*::test_slug"])
def test_a_test_that_always_runs_never_carries(make_team, glob):
    team = make_team(SPY, policy(scope="cone", always=[glob]))
    team.agent.commit(PATCH)
    assert ran(team.agent) == ["slug", "total", "vat"] and ran(team.agent) == []
    team.drift({"README.md": "# Prose\n"})
    assert "`always`" in team.agent.check()["evidence"][0]["reason"]
    assert ran(team.agent, "land") == ["slug"]


def test_always_binds_a_runner_that_has_no_recorder(make_team):
    team = make_team(policy("true", scope="cone", always=["tests/**"]))
    team.agent.commit(PATCH)
    team.agent.gitgate("verify")
    team.drift({"README.md": "# Prose\n"})
    assert team.agent.check()["exit"] == 10


def test_a_whole_run_audits_what_would_have_been_carried(make_team):
    test = "import os\n\n\ndef test_service():\n    assert not os.environ.get('DOWN')\n"
    agent = make_team(CONE, SPY, {"tests/test_service.py": test}).agent
    agent.gitgate("verify")
    agent.commit(RELATED)
    assert ran(agent) == ["vat"] and agent.json("stats")["misses"] == []
    done = agent.gitgate("verify", "--again", env={"DOWN": "1"})
    assert "test_service would have been carried" in done.stderr
    assert agent.json("stats")["misses"] == ["tests/test_service.py::test_service"]
    assert "missed: tests/test_service.py::test_service" in agent.gitgate("stats").stdout
    assert ran(agent) == ["service"]
    agent.commit(slug(1))
    assert ran(agent) == ["service", "slug"]
    agent.commit({"tests/test_service.py": test.replace("DOWN", "GONE")})
    assert ran(agent) == ["service"]
    agent.commit(slug(2))
    assert ran(agent) == ["slug"]


def test_a_long_line_of_narrowed_runs_ends_in_an_audit(recorded, monkeypatch):
    monkeypatch.setattr("gitgate.evidence.runs.LONGEST_LINEAGE", 2)
    gate, is_narrowed = Gate(recorded.agent.path), []
    for number in range(3):
        recorded.agent.commit(slug(number))
        is_narrowed.append(bool(gate.verify()["evidence"][0]["derived_from"]))
    assert is_narrowed == [True, False, True]


def test_stats_counts_only_the_tests_that_were_left_out(make_team):
    slow = "import time\n\n" + SHOP["tests/test_tax.py"] + "    time.sleep(0.2)\n"
    team = make_team(CONE, {"tests/test_tax.py": slow})
    team.agent.gitgate("verify")
    team.agent.commit(RELATED | UNRELATED)
    team.agent.gitgate("verify")
    team.drift({"tests/conftest.py": "import sys\n\nsys.path.append('lib')\n"})
    assert team.agent.json("land")["outcome"] == "landed"
    assert team.agent.json("stats")["test_seconds_saved"] == 0
    team.agent.commit(slug(1))
    team.agent.gitgate("verify")
    assert team.agent.json("stats")["test_seconds_saved"] >= 0.2


def test_it_says_why_most_of_a_suite_is_owed(recorded):
    recorded.agent.commit({"shop/__init__.py": "import sys\n\nsys.path.append('lib')\n"})
    said = recorded.agent.gitgate("verify").stderr
    assert re.search("most tests are owed, because of .*shop/__init__.py.* all tests share", said)
    assert "cannot be narrowed" not in said


def test_a_test_that_skips_itself_only_after_others_is_no_shortfall(make_team):
    shy = "def test_shy(request):\n    if len(request.session.items) > 2:\n        pytest.skip()\n"
    agent = make_team(CONE, SPY, {"tests/test_shy.py": f"import pytest\n{shy}"}).agent
    agent.gitgate("verify", "--again")
    agent.commit(RELATED)
    assert ran(agent) == ["shy", "vat"]
    agent.commit({"shop/__init__.py": "import sys\n\nsys.path.append('lib')\n"})
    assert ran(agent) == ["shy", "shy", "slug", "vat"]  # It is skipped, and then passes by itself.
    assert agent.check()["exit"] == 0


def test_a_temporary_folder_in_the_tree_is_no_output_of_a_build(make_team):
    scratch = "import tempfile\n\nwith tempfile.TemporaryDirectory(dir='.'):\n    pass\n"
    agent = make_team(CONE, {"conftest.py": scratch + SPY["conftest.py"]}).agent
    assert ran(agent, "verify", "--again") == ["slug", "vat"]
    agent.commit(RELATED)
    assert ran(agent) == ["vat"]


def test_it_says_when_a_build_that_differs_makes_tests_run(make_team):
    test = "def test_page():\n    assert open('page.out').read()\n"
    stamped = policy(scope="cone", build="grep -h RATE */ta* > page.out")
    agent = make_team(stamped, SPY, {"tests/test_page.py": test}).agent
    agent.gitgate("verify", "--again")
    agent.commit(slug(9))
    assert ran(agent) == ["slug"]
    agent.commit(RELATED)
    said = agent.gitgate("verify").stderr
    assert "1 more ran, because page.out was built differently" in said and "reran 2 of 3" in said


@pytest.mark.parametrize(
    ("files", "command", "why"),
    [
        ({}, "sh -c true", "no recorder saw its tests"),
        ({"conftest.py": "import os\n\nos.system('ls | sort')\n"}, BARE_PYTEST, "outside any test"),
    ],
    ids=["runner", "start-up"],
)
def test_it_says_why_a_verifier_can_never_be_narrowed(make_team, files, command, why):
    agent = make_team(files, policy(command, scope="cone")).agent
    assert f"it cannot be narrowed, since {why}" in agent.gitgate("verify").stderr
