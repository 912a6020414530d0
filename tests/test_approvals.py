"""Approvals last as long as the patch, and what it depends on, stay the same."""

import sys

from claims import IN_CI, TRUST, approvals, make_keys, sign_as, skewed, toml
from conftest import PATCH, RELATED, SHOP, UNRELATED

RULE = '[approvals.cart]\npaths = ["shop/cart.py"]'
CART = PATCH["shop/cart.py"]


def approval(clone, *args, **options):
    (entry,) = approvals(clone.check(*args, **options))
    return entry


def rebase(clone):
    clone.git("pull", "--quiet", "--rebase", "origin", "main")


def test_it_carries_through_a_rebase_until_a_dependency_changes(team):
    team.agent.commit(PATCH)
    made = team.agent.json("approve")
    assert (approval(team.agent)["id"], made["state"]) == (made["id"], "valid")
    team.drift(UNRELATED)
    rebase(team.agent)
    carried = approval(team.agent)
    assert (carried["state"], carried["observed_at"]) == ("carried", made["observed_at"])
    team.drift(RELATED)
    stale = approval(team.agent)
    assert (stale["state"], stale["second_look"]) == ("stale", ["shop/tax.py::vat"])


def test_an_edit_shows_only_what_was_edited(team):
    both = CART + "\n\ndef empty():\n    return 0\n"
    team.agent.commit(PATCH | {"shop/cart.py": both})
    team.agent.json("approve")
    team.agent.commit({"shop/cart.py": both.replace("return 0", "return 1")})
    stale = approval(team.agent)
    assert (stale["state"], stale["second_look"]) == ("stale", ["shop/cart.py::empty"])
    team.agent.commit({"shop/cart.py": both, "notes.txt": "new\n"})
    assert approval(team.agent)["second_look"] == ["notes.txt"]


def test_drift_in_the_same_file_carries_and_undoing_it_does_not(make_team):
    text = "def one():\n    return 1\n" + "\n" * 8 + "def two():\n    return 2\n"
    team = make_team({"shop/pair.py": text})
    mine = text.replace("return 1", "return 10")
    team.agent.commit({"shop/pair.py": mine})
    team.agent.json("approve")
    team.drift({"shop/pair.py": text.replace("return 2", "return 20")})
    rebase(team.agent)
    assert approval(team.agent)["state"] == "carried"
    team.agent.commit({"shop/pair.py": mine})
    assert approval(team.agent)["state"] == "stale"


def test_a_scoped_approval_minds_only_its_part_and_what_that_uses(team):
    team.agent.commit(PATCH)
    team.agent.json("approve", "--scope", "shop/cart.py")
    team.agent.commit(UNRELATED)
    assert approval(team.agent)["state"] == "carried"
    team.agent.commit(RELATED)
    assert approval(team.agent)["second_look"] == ["shop/tax.py::vat"]
    assert team.agent.json("approve", "--scope", "nothing/**")["exit"] == 2


def test_expiry_and_the_policy_bind_it(make_team):
    team = make_team(toml(RULE))
    team.agent.commit(PATCH)
    owed = team.agent.check()
    assert (owed["exit"], owed["owed_approvals"][0]["paths"]) == (10, ["shop/cart.py"])
    assert team.agent.json("land")["outcome"] == "owed"
    team.agent.json("approve", "--expires", "1h")
    assert team.agent.check()["exit"] == 0
    late = skewed(team.agent, 4000, "check")
    assert (late["exit"], approvals(late)[0]["state"]) == (10, "expired")
    assert team.agent.check(env=IN_CI)["exit"] == 10
    team.drift(toml("strict = true", RULE))
    assert approval(team.agent)["reason"] == "the policy has changed since"


def test_only_a_named_signer_satisfies_a_rule(make_team, tmp_path):
    keys = make_keys(tmp_path, "owner", "other")
    make_keys(tmp_path, "stranger")
    team = make_team(keys, toml(TRUST, RULE, 'signers = ["owner"]'))
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    reviewer = team.clone("reviewer")
    assert reviewer.json("approve", "--head", "origin/work")["exit"] == 2
    sign_as(reviewer, "stranger")
    assert reviewer.json("approve", "--head", "origin/work")["exit"] == 2
    for name, code in (("other", 10), ("owner", 0)):
        sign_as(reviewer, name)
        made = reviewer.json("approve", "--head", "origin/work", "--reviewer", "owner")
        reviewer.json("sync")
        assert (made["reviewer"], team.agent.check(env=IN_CI)["exit"]) == (name, code)
    # With no trailer, a fresh clone takes another base, and has none of the approved commits.
    team.drift(UNRELATED)
    rebase(team.agent)
    team.agent.git("push", "--quiet", "--force", "origin", "work")
    assert team.clone("ci").check("--head", "origin/work", env=IN_CI)["exit"] == 0
    reviewer.json("revoke", made["id"], "--reason", "too hasty")
    reviewer.json("sync")
    assert team.agent.check()["exit"] == 10


def test_a_patch_of_only_the_policy_cannot_drop_its_own_rule(make_team):
    team = make_team(toml('[approvals.gate]\npaths = [".gitgate.toml"]'))
    team.agent.commit(toml("strict = false"))
    assert team.agent.check()["exit"] == 10


def test_another_branch_does_not_get_it(team):
    team.agent.commit(PATCH)
    team.agent.json("approve")
    team.agent.git("switch", "--quiet", "--create", "other", "origin/main")
    team.agent.commit({"shop/text.py": SHOP["shop/text.py"] + "X = 1\n"})
    answer = team.agent.check()
    assert answer["evidence"] == [] and not {"assumptions", "owed_approvals"} & set(answer)


def test_opaque_code_depends_on_its_package(make_team):
    team = make_team({"shop/lib.sh": "x=1\n"})
    team.agent.commit({"shop/run.sh": ". shop/lib.sh\n"})
    team.agent.json("approve")
    team.drift({"shop/lib.sh": "x=2\n"})
    assert approval(team.agent)["second_look"] == ["shop/lib.sh"]


def test_the_claims_of_other_work_cost_no_loading_of_the_graph(team):
    def loads_graph():
        done = team.agent.run(sys.executable, "-X", "importtime", "-m", "gitgate", "check")
        assert done.stdout.startswith("fresh")
        return "gitgate.graph" in done.stderr

    team.agent.commit(PATCH)
    team.agent.json("approve")
    team.agent.json("assume", "shop/text.py::slug")
    assert loads_graph()
    team.agent.git("switch", "--create", "other", "origin/main")
    team.agent.commit(UNRELATED)
    assert not loads_graph()
