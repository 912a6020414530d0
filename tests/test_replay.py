"""`gitgate replay`: past merges and simulated overlaps, under four policies."""

import os
import pty
import subprocess

import pytest
from conftest import BARE_PYTEST, BREAKING, PATCH, RELATED, SHOP, UNRELATED, Clone, kinds, policy

# Both pass alone. Together, `total(100)` is 125.
RAISED = {
    "shop/tax.py": SHOP["shop/tax.py"].replace("// 100", "// 80"),
    "tests/test_tax.py": SHOP["tests/test_tax.py"].replace("20", "25"),
}


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    clone = Clone(tmp_path / "repo")
    clone.git("init", "--quiet")
    clone.commit(SHOP, "The base")
    return clone


def land(repo, patch, drift):
    repo.git("switch", "--quiet", "--force-create", "work")
    repo.commit(patch)
    repo.git("switch", "--quiet", "main")
    repo.commit(drift)
    repo.git("merge", "--quiet", "--message", "Land \x1b[2J", "work")


def column(answer, key):
    return [score[key] for score in answer["policies"]]


def test_a_past_merge_raises_its_alarm(repo):
    land(repo, PATCH, BREAKING)
    text = repo.gitgate("replay", "--last", "1").stdout
    assert r'"Land \x1b[2J": replan' in text and "signature  shop/cart.py:5" in text
    assert text.splitlines()[-1].split() == ["dependency-aware", "1", "33.3%", "1"]


def test_linear_history_is_replayed_as_overlaps(repo):
    repo.commit(UNRELATED)
    repo.commit(RELATED)
    repo.commit(RAISED)  # It rewrites the line that its predecessor did.
    repo.write(PATCH)
    repo.git("add", "--all")
    repo.run("git", "commit", "-m", "Late", env={"GIT_COMMITTER_DATE": "2090-01-01T00:00:00Z"})
    answer = repo.json("replay", "--ttl", "1d")
    assert [(c["simulated"], c["verdict"]) for c in answer["cases"]] == [
        (True, "reverify"),
        (True, "irrelevant"),
    ]
    assert answer["skipped"]["built on the commit before"] == 1
    assert column(answer, "reruns") == [0, 1, 2, 1]
    assert column(answer, "tests_rerun") == [0, 3, 5, 1]
    assert column(answer, "breaks_missed") == [None] * 4


def test_running_finds_breaks_and_leaves_the_repository_alone(repo):
    repo.commit(policy(f"touch litter.log && {BARE_PYTEST}"))
    land(repo, PATCH, RAISED)
    before = repo.state(), repo.git("for-each-ref")
    answer = repo.json("replay", "--last", "1", "--run")
    assert answer["cases"][0]["run"]["outcome"] == "breaks"
    assert column(answer, "breaks_missed") == [1, 1, 0, 0]
    assert (repo.state(), repo.git("for-each-ref")) == before


def test_a_replan_that_passes_is_a_false_alarm_and_a_red_side_is_no_break(repo):
    body = "def f():\n    a = 1\n    b = 2\n    c = 3\n    return a + b + c\n"
    repo.commit({"f.py": body})
    land(repo, {"f.py": body.replace("1", "7")}, {"f.py": body.replace("3", "9")})
    answer = repo.json("replay", "--last", "1", "--run", "--", "true")
    assert "same-symbol" in kinds(answer["cases"][0])
    assert column(answer, "false_alarms") == [0, 0, 0, 1]
    answer = repo.json("replay", "--last", "1", "--run", "--", "false")
    assert answer["cases"][0]["run"]["outcome"] == "inconclusive"
    assert column(answer, "breaks_missed") == column(answer, "false_alarms") == [0] * 4


def test_a_break_that_gitgate_cannot_see_is_counted_against_it(repo):
    land(repo, PATCH, UNRELATED)
    both = "! (test -f shop/cart.py && grep -q strip shop/text.py)"
    text = repo.gitgate("replay", "--last", "1", "--run", "--", "sh", "-c", both).stdout
    assert "break, MISSED" in text
    assert text.splitlines()[-1].split()[-2:] == ["1", "0"]


def test_it_needs_no_remote_and_shows_progress_only_on_a_terminal(team):
    team.drift(UNRELATED)
    team.drift(RELATED)
    team.agent.git("fetch", "--quiet")
    team.remote.path.rename(team.folder / "gone")
    done = team.agent.gitgate("replay")
    assert "1 simulated overlap of origin/main" in done.stdout and not done.stderr
    screen, terminal = pty.openpty()
    streams = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
    team.agent.run("gitgate", "replay", **streams)
    os.close(terminal)
    assert b"replaying" in os.read(screen, 4096)
    os.close(screen)


@pytest.mark.parametrize("args", [["--run"], ["--ttl", "soon"], ["--", "pytest"]])
def test_bad_usage_is_refused_with_a_hint(repo, args):
    answer = repo.json("replay", *args)
    assert answer["exit"] == 2 and answer["hint"]
