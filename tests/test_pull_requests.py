"""A branch's way to a target that takes no direct push, and what is left of it afterwards."""

import pytest
from conftest import PATCH, UNRELATED, policy

CART = PATCH["shop/cart.py"]


def next_line(done):
    return (done.stdout + done.stderr).partition("next: ")[2].strip()


def follow(clone, commands):
    done = clone.run("sh", "-ec", "\n".join(commands))
    assert done.returncode == 0, done.stderr


def test_the_policy_sends_work_to_a_pull_request(make_team):
    team = make_team({".gitgate.toml": "pull_requests = true\n"})
    agent = team.agent
    agent.git("switch", "--quiet", "main")
    head = agent.commit(PATCH)
    refused = agent.json("land")
    assert (refused["exit"], team.remote.git("rev-parse", "main")) == (2, team.base)
    follow(agent, refused["next"])
    assert team.remote.git("rev-parse", f"work-{head[:7]}") == head
    assert next_line(agent.gitgate("status")) == "merge its pull request"
    agent.git("commit", "--quiet", "--amend", "--message", "A cart")
    follow(agent, [next_line(agent.gitgate("status")).partition(", then")[0]])
    assert team.remote.git("log", "-1", "--format=%s", f"work-{head[:7]}") == "A cart"


def test_a_servers_refusal_is_remembered_until_it_takes_a_push(team):
    agent, hook = team.agent, team.remote.path / "hooks/update"
    hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ]\n')
    hook.chmod(0o755)
    agent.commit(PATCH)
    assert next_line(agent.gitgate("status")) == "gitgate land"
    for verb in ("land", "status"):
        assert next_line(agent.gitgate(verb)) == "git push -u origin HEAD, then open a pull request"
    hook.unlink()
    assert agent.json("land")["outcome"] == "landed"
    agent.commit(UNRELATED)
    assert next_line(agent.gitgate("status")) == "gitgate land"


@pytest.fixture(params=["merge --squash FETCH_HEAD", "cherry-pick HEAD..FETCH_HEAD"])
def merged(make_team, request):
    """The service has taken the agent's two commits, and the target has moved before and since."""
    team = make_team(policy("false"))
    team.agent.commit(PATCH)
    team.agent.commit({"shop/cart.py": CART + "\n\nFEE = 1\n"})
    team.drift({"README.md": "# Store\n"})
    team.colleague.git("fetch", "--quiet", team.agent.path, "work")
    team.colleague.git(*request.param.split())
    team.colleague.git("commit", "--quiet", "--allow-empty", "--message", "A cart (#1)")
    team.drift(UNRELATED)
    return team


@pytest.mark.parametrize("fee", [1, 2])
def test_a_branch_that_was_taken_owes_nothing(merged, fee):
    agent = merged.agent
    tip = merged.drift({"shop/cart.py": CART + f"\n\nFEE = {fee}\n", "NEWS.md": ""})
    answer = agent.json("verify")
    assert (answer["exit"], answer["owed"], answer["findings"]) == (0, [], [])
    assert answer["landed"]["whole"] and agent.gitgate("check").stdout.startswith("landed: ")
    assert agent.json("land")["outcome"] == "nothing"
    agent.install_hooks()
    assert agent.run("git", "push", "--force", "origin", "HEAD:main").returncode
    assert merged.remote.git("rev-parse", "main") == tip


def test_work_that_the_target_has_undone_is_owed_again(merged):
    merged.drift(dict.fromkeys(PATCH, False))
    answer = merged.agent.check()
    assert answer["exit"] and "landed" not in answer


@pytest.mark.parametrize("is_committed", [True, False])
def test_further_work_gets_a_rebase_that_applies(merged, is_committed):
    agent, more = merged.agent, {"shop/cart.py": CART + "\n\nFEE = 3\n"}
    (agent.commit if is_committed else agent.write)(more)
    answer = agent.check()
    *commands, last = answer["next"]
    assert answer["exit"] and "--onto" in commands[-1] and last == "gitgate check"
    follow(agent, commands)
    assert agent.git("diff", "--name-only", "origin/main") == "shop/cart.py"
    after = agent.check()
    assert (after["exit"], after["next"]) == (10, ["gitgate verify"])


@pytest.mark.parametrize("first, second", [(1, 5), (5, 1)])
def test_work_that_was_reverted_has_not_landed_whatever_followed(make_team, first, second):
    def module(a, b):
        return {"shop/m.py": f"A = {a}\n" + "\n" * 8 + f"B = {b}\n"}

    team = make_team(policy("false"), module(1, 1))
    team.agent.commit(module(2, 1))
    for values in ((2, 1), (1, 1), (first, second)):
        team.drift(module(*values))
    assert "landed" not in team.agent.check()
    team.agent.commit(PATCH)
    assert "--onto" not in " ".join(team.agent.check()["next"])
