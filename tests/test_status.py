"""`status`, for one candidate and for every worktree."""

import contextlib
import os
import pty
import shutil
import subprocess

import pytest
from conftest import BREAKING, GITGATE, PATCH, RELATED, SHOP, UNRELATED, Clone, policy, states

LONG = (
    "def price(cents):\n" + "".join(f"    cents += {n}\n" for n in range(9)) + "    return cents\n"
)
PRICE = "shop/price.py"


def price(*edits):
    text = LONG
    for old, new in edits:
        text = text.replace(f"+= {old}\n", f"+= {new}\n")
    return {PRICE: text}


def worktree(clone, name, start="origin/main", *, detach=False):
    path = clone.path.parent / f"wt-{name}"
    clone.git(
        "worktree", "add", "--quiet", *(["--detach"] if detach else ["-b", name]), path, start
    )
    return Clone(path)


def everywhere(clone, *args):
    answer = clone.json("status", "--all", *args)
    assert answer["exit"] == 0, answer["stderr"]
    return answer


def rows(answer):
    return {row["name"]: row for row in answer["worktrees"]}


def collisions(answer):
    assert answer["uncompared"] == []
    return {
        " ".join(sorted(c["worktrees"])): (c["level"], c["findings"][0]["kind"], c["symbols"])
        for c in answer["collisions"]
    }


def test_the_document_holds_all_that_check_says(team):
    team.agent.commit(PATCH)
    team.agent.write({"notes.md": "to do\n"})
    team.drift(BREAKING)
    status, check = team.agent.json("status"), team.agent.check()
    assert (status.pop("exit"), check.pop("exit")) == (0, 11)
    assert {key: status[key] for key in check} == check
    assert [status[key] for key in ("branch", "commits", "uncommitted", "drift")] == [
        *("work", 1, ["notes.md"], 1)
    ]
    text = team.agent.gitgate("status").stdout
    assert f"{team.base[:7]}, the merge base" in text and "notes.md" in text
    assert f"signature {check['findings'][0]['id']}" in text
    assert text.splitlines()[-1] == team.agent.gitgate("check").stdout.splitlines()[-1]


def test_claims_and_what_is_owed(make_team):
    team = make_team(price(), policy("true"))
    team.agent.commit(price((0, 10)))
    assert "a run of tests" in team.agent.gitgate("status").stdout
    team.agent.gitgate("verify")
    text = team.agent.gitgate("status").stdout
    assert "tests: valid" in text and text.endswith("next: gitgate land\n")
    team.drift(price((8, 80)))
    finding = team.agent.check()["findings"][0]["id"]
    team.agent.gitgate("ack", finding, "--reason", "they add up")
    text = team.agent.gitgate("status").stdout
    assert f"same-symbol {finding}: acknowledged (Agent: they add up)" in text
    assert "tests: stale" in text and text.endswith("next: gitgate verify\n")
    assert states(team.agent.json("status")) == {"tests": "stale"}


def test_an_unreachable_remote_leaves_the_last_known_target(team):
    team.agent.commit(PATCH)
    seen = team.drift(UNRELATED)
    assert team.agent.json("status")["allowed"] is True
    shutil.rmtree(team.remote.path)
    for flags in ((), ("--all",)):
        answer = team.agent.json("status", *flags)
        assert (answer["exit"], answer["target"]["sha"]) == (0, seen)
        assert "cannot reach origin" in answer["unreachable"]
        text = team.agent.gitgate("status", *flags).stdout
        assert "(last known)" in text and "cannot reach origin" in text
    assert team.agent.json("status")["allowed"] is False
    never_seen = team.agent.json("status", "--target", "origin/release")
    assert never_seen["exit"] == 3 and "cannot reach" in never_seen["error"]


def test_a_bad_target_is_a_usage_error(team):
    assert team.agent.json("status", "--target", "nowhere")["exit"] == 2
    assert team.agent.json("status", "--all", "--target", "nowhere")["exit"] == 2


def test_collisions_by_level_with_uncommitted_work_and_nothing_touched(team, tmp_path):
    cart, zone, order, slug = (worktree(team.agent, n) for n in ("cart", "zone", "order", "slug"))
    cart.write(PATCH)  # untracked
    zone.write(BREAKING)
    zone.git("add", "shop")  # half staged
    order.commit(RELATED)
    slug.write(UNRELATED)
    clones = (team.agent, cart, zone, order, slug)
    before = [clone.state() for clone in clones], team.agent.git("for-each-ref")
    trace = tmp_path / "trace"
    answer = slug.json("status", "--all", env={"GIT_TRACE": str(trace)})
    assert collisions(answer) == {
        "cart zone": ("replan", "signature", ["shop/cart.py::total", "shop/tax.py::vat"]),
        "order zone": ("replan", "conflict", ["shop/tax.py::vat"]),
        "cart order": ("reverify", "dependency", ["shop/cart.py::total", "shop/tax.py::vat"]),
    }
    assert answer["collisions"][0]["findings"][0]["message"].startswith("zone changed vat")
    assert {row["verdict"] for row in answer["worktrees"]} == {"fresh"}
    assert trace.read_text().count("built-in: git ls-remote") == 1
    assert "cart + zone" in team.agent.gitgate("status", "--all").stdout
    assert ([clone.state() for clone in clones], team.agent.git("for-each-ref")) == before


def test_drift_that_only_one_side_has_is_no_collision(team):
    old = worktree(team.agent, "old")
    old.commit(PATCH)
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    worktree(team.agent, "new").commit(UNRELATED)
    answer = everywhere(team.agent)
    assert (rows(answer)["old"]["verdict"], rows(answer)["new"]["verdict"]) == ("replan", "fresh")
    assert collisions(answer) == {}


def test_patches_on_different_bases_collide_over_their_own_changes(make_team):
    team = make_team(price())
    worktree(team.agent, "old").write(price((0, 10)))
    team.drift(price((4, 40)))
    team.agent.git("fetch", "--quiet")
    worktree(team.agent, "new").write(price((4, 40), (8, 80)))
    assert collisions(everywhere(team.agent)) == {
        "new old": ("replan", "same-symbol", [f"{PRICE}::price"])
    }


def test_a_conflict_with_the_target_is_not_held_against_the_others(team):
    worktree(team.agent, "order").commit(RELATED)
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    worktree(team.agent, "slug").write(UNRELATED)
    cart = PATCH["shop/cart.py"].replace("vat(cents)", "vat(cents, zone=1)")
    worktree(team.agent, "cart").write({"shop/cart.py": cart})
    same = BREAKING["shop/tax.py"].replace("// 100", "// 1000")
    worktree(team.agent, "same").write({"shop/tax.py": same})
    found = collisions(everywhere(team.agent))
    assert found["cart order"][0] == "reverify"
    assert found["order same"][:2] == ("replan", "conflict")
    assert not any("slug" in pair for pair in found)


@pytest.mark.parametrize("rebased", [False, True])
def test_stacked_branches_do_not_collide_over_what_they_share(make_team, rebased):
    team = make_team(price())
    lower = worktree(team.agent, "lower")
    lower.commit(price((0, 10)), "Raise the price")
    upper = worktree(team.agent, "upper", "lower")
    upper.commit(price((0, 11)), "Raise it again")
    team.drift({"README.md": "# The shop\n"})
    if rebased:
        lower.git("pull", "--quiet", "--rebase", "origin", "main")
    assert collisions(everywhere(lower)) == {}
    lower.write(UNRELATED)
    assert collisions(everywhere(lower)) == {}
    lower.write(price((0, 10), (8, 80)))
    assert collisions(everywhere(lower))["lower upper"][:2] == ("replan", "same-symbol")


def test_the_same_edit_on_both_sides_is_no_collision(team):
    worktree(team.agent, "one").write(RELATED)
    worktree(team.agent, "two").write(RELATED | UNRELATED)
    assert collisions(everywhere(team.agent)) == {}


def test_the_policy_counts_whichever_side_changes_it(make_team):
    rules = {".gitgate.toml": '[exclusive]\nschema = ["schema/*"]\n'}
    team = make_team(rules)
    worktree(team.agent, "a").write({"schema/a.md": "a\n"})
    worktree(team.agent, "b").write({"schema/b.md": "b\n"})
    worktree(team.agent, "c").write(policy("true"))
    worktree(team.agent, "d").write(UNRELATED)
    found = collisions(everywhere(team.agent))
    assert found["a b"] == ("replan", "exclusive", ["schema/a.md", "schema/b.md"])
    assert found["c d"][:2] == ("reverify", "policy")


def test_worktrees_that_cannot_be_judged_spoil_nothing(team):
    made = {n: worktree(team.agent, n) for n in ("rebase", "merge", "gone", "unborn", "unlinked")}
    worktree(team.agent, "cart").write(PATCH)
    worktree(team.agent, "loose", detach=True).write(BREAKING)
    team.agent.commit(RELATED)
    for verb in ("rebase", "merge"):
        made[verb].commit({"shop/tax.py": SHOP["shop/tax.py"].replace("100", "10")})
        assert made[verb].run("git", verb, "work").returncode == 1
    shutil.rmtree(made["gone"].path)
    made["unborn"].git("switch", "--quiet", "--orphan", "nothing")
    (made["unlinked"].path / ".git").unlink()
    answer = everywhere(made["unborn"])
    assert {name: row["error"] for name, row in rows(answer).items() if row["error"]} == {
        "wt-rebase": "a rebase is in progress",
        "merge": "the workspace has unresolved conflicts",
        "gone": "its folder is missing",
        "nothing": "the branch has no commits yet",
        "unlinked": "its folder is not linked to this repository",
    }
    assert collisions(answer)["cart wt-loose"][:2] == ("replan", "signature")
    text = made["rebase"].gitgate("status", "--all").stdout
    assert "not judged: a rebase is in progress" in text
    assert made["rebase"].gitgate("status").returncode == 2


def test_from_a_bare_repository(team):
    bare = team.clone("bare.git", "--bare")
    assert "no worktrees" in bare.gitgate("status", "--all").stdout
    worktree(bare, "cart", "main").write(PATCH)
    worktree(bare, "zone", "main").write(BREAKING)
    for flags in ((), ("--target", "main")):
        answer = everywhere(bare, *flags)
        assert list(rows(answer)) == ["cart", "zone"]
        assert collisions(answer)["cart zone"][0] == "replan"


def test_a_checkout_whose_git_directory_is_elsewhere(team):
    clone = team.clone("apart", f"--separate-git-dir={team.folder / 'store'}")
    clone.write(PATCH)
    assert rows(everywhere(clone))["main"]["uncommitted"] == list(PATCH)


def test_names_stay_text(team):
    odd = worktree(team.agent, "a\x1b[2J\nb", detach=True)
    odd.write({"note\x1b[31m\n.md": "x\n"})
    team.agent.git("branch", "--move", "work\u202e")
    text = team.agent.gitgate("status", "--all").stdout
    assert "wt-a\\x1b[2J\\nb" in text and "work\\u202e" in text and "1 uncommitted" in text
    team.agent.write({"note\x1b[31m\n.md": "x\n"})
    assert "note\\x1b[31m\\n.md" in team.agent.gitgate("status").stdout


def test_progress_goes_only_to_a_terminal(team):
    worktree(team.agent, "cart").write(PATCH)
    team.agent.write(UNRELATED)
    assert everywhere(team.agent)["stderr"] == ""
    ours, theirs = pty.openpty()
    streams = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": theirs}
    done = team.agent.run(*GITGATE, "status", "--all", **streams)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"comparing pairs: 0/1" in shown and "no collisions" in done.stdout
