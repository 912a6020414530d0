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
