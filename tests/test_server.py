"""The pre-receive hook, on a bare remote."""

import shutil
from pathlib import Path

import pytest
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, policy


@pytest.fixture
def guarded(make_team):
    team = make_team(policy("false"))
    assert "installed pre-receive" in team.remote.gitgate("init").stdout
    team.agent.install_hooks()
    return team


def push(team, *refspecs):
    return team.agent.run("git", "push", "--no-verify", "origin", *(refspecs or ["HEAD:main"]))


def test_replan_is_refused_despite_no_verify_and_leaves_nothing(guarded):
    guarded.agent.commit(PATCH)
    tip = guarded.drift(BREAKING)
    guarded.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    done = push(guarded)
    assert done.returncode == 1 and "the target changed vat" in done.stderr
    assert guarded.remote.git("for-each-ref", "--format=%(objectname)") == tip
    guarded.remote.git("fsck", "--strict")
    assert push(guarded, "work").returncode == 0


def test_reverify_passes_and_runs_no_command(guarded):
    guarded.agent.commit(PATCH)
    guarded.drift(RELATED)
    guarded.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    done = push(guarded)
    assert done.returncode == 0 and "ok: reverify" in done.stderr


def test_a_silent_revert_needs_an_acknowledgement(guarded):
    guarded.drift(UNRELATED)
    clone = guarded.agent = guarded.clone("plain")
    clone.commit({"shop/text.py": SHOP["shop/text.py"]})
    assert "undoes work that has landed" in push(guarded).stderr
    clone.gitgate("ack", clone.check()["findings"][0]["id"], "--reason", "It was wrong")
    assert push(guarded).returncode == 0


@pytest.mark.parametrize("refspec", ["+HEAD:main", ":main"])
def test_the_target_cannot_be_rewritten_or_deleted(guarded, refspec):
    guarded.agent.commit(PATCH)
    tip = guarded.drift(UNRELATED)
    assert "gitgate push to main, refused" in push(guarded, refspec).stderr
    assert guarded.remote.git("rev-parse", "main") == tip


def test_the_policy_names_the_target(make_team):
    team = make_team({".gitgate.toml": 'target = "origin/next"\n'})
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "HEAD:next")
    team.remote.gitgate("init")
    assert push(team, "+main:next").returncode == 1


def test_the_shipped_hook_works_when_copied(team):
    shutil.copy(Path(__file__).parent.parent / "hooks/pre-receive", team.remote.path / "hooks")
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    team.agent.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    assert "the target changed vat" in push(team).stderr
    team.remote.git("config", "gitgate.python", "/nowhere/python")
    assert push(team, "work").returncode == 1
