import pytest
from conftest import BREAKING, PATCH, SHOP, UNRELATED, kinds, policy

READS_RATE = {
    "shop/label.py": "from shop.tax import RATE\n\n\ndef label():\n    return f'{RATE}%'\n"
}


def rate(value):
    return {"shop/tax.py": SHOP["shop/tax.py"].replace("= 20", f"= {value}")}


def replan_id(clone):
    return next(f["id"] for f in clone.check()["findings"] if f["level"] == "replan")


def test_passing_tests_do_not_clear_a_judgement_but_a_reason_does(make_team):
    team = make_team(policy("true", scope="cone"))
    team.agent.commit(READS_RATE)
    team.drift(rate(21))
    assert team.agent.gitgate("verify").returncode == 11
    team.agent.write({"README.md": "# Staged\n"})
    team.agent.git("add", "README.md")
    assert (
        team.agent.gitgate("ack", replan_id(team.agent), "--reason", "Still percent").returncode
        == 0
    )
    assert team.agent.git("status", "--short") == "M  README.md"
    assert team.agent.git("diff", "HEAD~", "HEAD") == ""
    assert (team.agent.check()["verdict"], team.agent.check()["exit"]) == ("replan", 0)


def test_an_acknowledgement_travels_and_lapses_only_with_its_subject(make_team):
    team = make_team(policy("true"))
    team.agent.commit(READS_RATE)
    team.drift(rate(21))
    team.agent.gitgate("ack", replan_id(team.agent), "--reason", "Still percent")
    team.agent.git("push", "--quiet", "origin", "work")
    team.drift(UNRELATED)
    ci = team.clone("ci", "--branch=work")
    done = ci.gitgate("check", "--verify")
    assert done.returncode == 0 and "acknowledged, Agent: Still percent" in done.stdout
    team.drift(rate(0.21))
    assert ci.check()["exit"] == 11


def test_what_needs_a_fix_is_sent_back_unless_forced(team):
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    done = team.agent.gitgate("ack", replan_id(team.agent), "--reason", "Fine")
    assert done.returncode == 2 and "needs a fix at shop/cart.py:5" in done.stderr
    done = team.agent.gitgate("ack", replan_id(team.agent), "--reason", "Dead code", "--force")
    assert "waived by force" in done.stdout and team.agent.check()["exit"] == 10


def test_a_rebase_hides_nothing_and_a_fix_ends_the_finding(team):
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    assert "signature" in kinds(team.agent.check())
    team.agent.write(
        {"shop/cart.py": PATCH["shop/cart.py"].replace("vat(cents)", "vat(cents, zone=1)")}
    )
    assert team.agent.check()["verdict"] == "reverify"


def test_a_force_pushed_target_is_a_finding(team):
    team.drift(UNRELATED)
    team.agent.git("pull", "--quiet", "origin", "main")
    team.agent.commit(PATCH)
    team.agent.gitgate("verify", "--", "true")
    team.colleague.git("push", "--quiet", "--force", "origin", "main~:main")
    assert kinds(team.agent.check()) == {"history-rewritten"}


LONG = "def fee(cents):\n    a = 1\n    b = 2\n    c = 3\n    d = 4\n    return a + b + c + d\n"


def fee(**values):
    text = LONG
    for name, value in values.items():
        text = text.replace(f"{name} = ", f"{name} = {value} * ")
    return {"shop/fee.py": text}


def is_open(clone):
    return clone.check("--for", "push")["exit"] == 11


def in_ci(team, name="ci"):
    team.agent.git("push", "--quiet", "--force", "--no-verify", "origin", "work")
    return team.clone(name, "--branch=work")


@pytest.fixture
def both_edit(make_team):
    team = make_team(fee(), {".gitgate.toml": ""})
    team.agent.install_hooks()
    team.agent.commit(fee(a=5))
    return team


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_editing_a_symbol_after_taking_the_drift_acknowledges_it(both_edit, how):
    team = both_edit
    team.drift(fee(d=7))
    team.agent.git("pull", "--quiet", "--no-edit", how, "origin", "main")
    team.agent.commit(UNRELATED)
    assert is_open(team.agent) and is_open(in_ci(team, "before"))
    team.agent.commit(fee(a=6, d=7))
    assert not is_open(team.agent) and not is_open(in_ci(team))
    team.drift(fee(d=8))
    team.agent.git("pull", "--quiet", "--no-edit", how, "origin", "main")
    assert is_open(team.agent) and is_open(in_ci(team, "after"))


def test_resolving_a_conflict_in_a_symbol_acknowledges_it(both_edit):
    team = both_edit
    team.drift(fee(a=9, d=7))
    assert team.agent.run("git", "pull", "--rebase", "origin", "main").returncode == 1
    team.agent.write(fee(a=45, d=7))
    team.agent.git("add", "--all")
    team.agent.run("git", "rebase", "--continue", env={"GIT_EDITOR": "true"})
    for clone in (team.agent, in_ci(team)):
        found = {f["kind"]: f["acknowledged"] for f in clone.check()["findings"]}
        assert found["same-symbol"]["implied"]


def test_an_edit_from_before_an_autostash_acknowledges_nothing(both_edit):
    both_edit.agent.write(fee(a=6))
    both_edit.drift(fee(d=7))
    both_edit.agent.git("pull", "--quiet", "--rebase", "--autostash", "origin", "main")
    assert is_open(both_edit.agent)
