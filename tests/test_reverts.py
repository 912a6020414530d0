"""`silent-revert`: merged work that a patch deletes as a clean fast-forward."""

import pytest
from conftest import PATCH, SHOP, UNRELATED, kinds

TAX = SHOP["shop/tax.py"]
NET = "\n\ndef net(cents):\n    return cents - vat(cents)\n"
LANDED = {"shop/tax.py": TAX + NET, "docs/net.md": "# Net prices\n"}
STEPS = "".join(f"step {number}\n" for number in range(20))


def squash_over(clone):
    clone.git("fetch", "--quiet")
    clone.git("reset", "--quiet", "--soft", "origin/main")
    clone.git("commit", "--quiet", "--message", "Squashed")


def undone(answer):
    return {f["commit"]: f["chain"] for f in answer["findings"] if f["kind"] == "silent-revert"}


@pytest.mark.parametrize("hooks", [False, True])
@pytest.mark.parametrize("committed", [False, True])
def test_a_soft_reset_over_new_work_is_named_everywhere(make_team, hooks, committed):
    team = make_team({".gitgate.toml": ""})
    if hooks:
        team.agent.install_hooks()
    team.agent.write(PATCH)
    team.agent.git("add", "--all")
    if committed:
        team.agent.commit({}, "Work")
    first, second = team.drift(LANDED), team.drift(UNRELATED)
    squash_over(team.agent)
    expected = {first: ["docs/net.md", "shop/tax.py"], second: ["shop/text.py"]}
    assert undone(team.agent.check()) == expected
    team.agent.git("push", "--quiet", "--no-verify", "origin", "work")
    assert undone(team.clone("ci", "--branch=work").check()) == expected


def test_the_refusal_says_how_to_restore_it(team):
    team.agent.commit(PATCH)
    commit = team.drift(LANDED, "Add net prices")
    team.drift({"docs/net.md": "# Net\n"})
    squash_over(team.agent)
    done = team.agent.gitgate("check")
    assert done.returncode == 11 and f'{commit[:7]} "Add net prices"' in done.stdout
    assert team.agent.run("sh", "-c", team.agent.check()["next"][0]).returncode == 0
    assert team.agent.check()["verdict"] == "irrelevant"


def test_symbols_are_named_in_a_file_that_the_patch_also_edits(make_team):
    team = make_team({"steps.txt": STEPS})
    team.agent.commit({"shop/tax.py": "ZONE = 1\n" + TAX, "steps.txt": "first\n" + STEPS})
    commit = team.drift({"shop/tax.py": TAX + NET, "steps.txt": STEPS + "last\n"})
    squash_over(team.agent)
    team.agent.git("push", "--quiet", "origin", "work")
    for clone in (team.agent, team.clone("ci", "--branch=work")):
        assert undone(clone.check()) == {commit: ["shop/tax.py::net", "steps.txt"]}


def test_recording_does_not_excuse_it(team):
    team.drift(LANDED)
    clone = team.clone("other")
    clone.install_hooks()
    clone.commit({"shop/tax.py": TAX, "docs/net.md": False})
    clone.gitgate("verify", "--", "true")
    (finding,) = clone.check()["findings"]
    assert clone.run("git", "push", "origin", "main").returncode == 1
    clone.gitgate("ack", finding["id"], "--reason", "Net prices are not wanted")
    assert clone.check("--for", "push")["exit"] == 0


@pytest.mark.parametrize("flag", ["--no-edit", "--no-commit", "--reference"])
def test_git_revert_is_deliberate(team, flag):
    team.agent.commit(PATCH)
    team.drift(LANDED)
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    team.agent.git("revert", "--no-edit", flag, "origin/main")
    assert "silent-revert" not in kinds(team.agent.check())


@pytest.mark.parametrize(
    "edit",
    [
        {"shop/tax.py": TAX + NET.replace("cents - vat(cents)", "max(0, cents - vat(cents))")},
        {"shop/tax.py": TAX, "shop/net.py": "from shop.tax import vat\n" + NET},
        {"docs/net.md": False, "docs/prices.md": "# Net prices\n"},
    ],
    ids=["changed", "moved", "renamed"],
)
def test_building_on_new_work_is_no_revert(team, edit):
    team.agent.commit(PATCH)
    team.drift(LANDED)
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    team.agent.commit(edit)
    assert "silent-revert" not in kinds(team.agent.check())


def test_what_lies_before_a_known_base_may_be_removed(team):
    tip = team.drift(LANDED)
    clone = team.clone("other")
    clone.commit({"docs/net.md": False})
    assert clone.check()["verdict"] == "fresh"  # a part of a commit
    clone.commit({"shop/tax.py": TAX})
    assert (clone.check()["verdict"], clone.check("--base", tip)["verdict"]) == ("replan", "fresh")
