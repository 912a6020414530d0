"""The base outlives every rewriting of the work, and ends when the work lands."""

import pytest
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, kinds

NOTES = {"shop/notes.py": "def note():\n    return 'new work'\n"}
EDIT = {"shop/text.py": SHOP["shop/text.py"] + "\n\ndef shout(text):\n    return text.upper()\n"}
PULL = "git pull -q --rebase origin main"
REWRITES = {
    "rebase": PULL,
    "merge": "git pull -q --no-rebase --no-edit origin main",
    "amend": f"{PULL} && git commit -q --amend --reset-author -m Reworded",
    "squash": f"{PULL} && git reset -q --soft origin/main && git commit -qm Squashed",
    "cherry-pick": "git fetch -q && git switch -qc new origin/main && git cherry-pick work",
    "rename": f"{PULL} && git branch -m renamed",
    "branch off": f"{PULL} && git switch -qc new && git branch -qD work",
    "merge --squash": "git fetch -q && git switch -qc new origin/main"
    " && git merge -q --squash work && git commit -qm Squashed",
}


def sh(clone, script):
    done = clone.run("sh", "-ec", script)
    assert done.returncode == 0, done.stderr


def base_of(clone, *flags):
    candidate = clone.check(*flags)["candidate"]
    return candidate["base"], candidate["base_source"]


def in_ci(team):
    team.agent.git("push", "--quiet", "--force", "--no-verify", "origin", "HEAD:refs/heads/pr")
    return team.clone("ci", "--branch=pr")


def squash_into_main(team, branch):
    team.agent.git("push", "--quiet", "--no-verify", "origin", f"{branch}:refs/heads/lower")
    sh(team.colleague, "git pull -q && git merge -q --squash origin/lower && git commit -qm Squash")
    sh(team.colleague, "git push -q origin main :lower")
    return team.colleague.git("rev-parse", "HEAD")


@pytest.fixture
def hooked(make_team):
    team = make_team({".gitgate.toml": ""})
    team.agent.install_hooks()
    return team


def test_commits_on_a_still_target_record_their_base_without_growing_the_ledger(make_team):
    team = make_team({".gitgate.toml": "base_trailer = false\n"})
    agent = team.agent
    agent.install_hooks()
    agent.git("switch", "--quiet", "--create", "first")
    agent.commit(NOTES)
    ledger = agent.git("rev-parse", "refs/gitgate/ledger")
    agent.git("switch", "--quiet", "work")
    agent.commit(PATCH)
    assert agent.git("rev-parse", "refs/gitgate/ledger") == ledger
    team.drift(BREAKING)
    sh(agent, f"{PULL} && git reflog expire --expire=now --all")
    assert base_of(agent) == (team.base, "record")


@pytest.mark.parametrize("script", REWRITES.values(), ids=REWRITES)
def test_the_reflog_recovers_the_base(team, script):
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    sh(team.agent, script)
    answer = team.agent.check()
    assert (answer["candidate"]["base"], "signature" in kinds(answer)) == (team.base, True)


@pytest.mark.parametrize("script", REWRITES.values(), ids=REWRITES)
def test_the_trailer_carries_the_base_to_another_clone(hooked, script):
    hooked.agent.commit(PATCH)
    hooked.drift(BREAKING)
    sh(hooked.agent, script)
    ci = in_ci(hooked)
    assert base_of(ci) == (hooked.base, "trailer")
    assert "the base by trailer" in ci.gitgate("check").stdout


def test_an_amend_that_leaves_nothing_of_the_commit_keeps_its_base(team):
    team.agent.commit(PATCH)
    team.drift(RELATED)
    sh(team.agent, PULL)
    team.agent.write(dict.fromkeys(PATCH, False) | NOTES)
    sh(team.agent, "git add -A; git commit -q --amend -m Otherwise")
    assert base_of(team.agent) == (team.base, "reflog")


def test_a_merge_shows_its_base_to_any_clone(team):
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    sh(team.agent, REWRITES["merge"])
    assert base_of(in_ci(team)) == (team.base, "history")


@pytest.mark.parametrize(
    ("files", "script"),
    [
        (EDIT, "git pull -q --rebase --autostash origin main"),
        (EDIT, "git pull -q --ff-only origin main"),
        (PATCH, "git pull -q --rebase --autostash origin main"),
        (EDIT, "git stash -q; git switch -q main; git pull -q; git switch -qc b; git stash pop"),
    ],
)
def test_uncommitted_work_keeps_its_base(team, files, script):
    team.agent.write(files)
    team.drift(RELATED)
    sh(team.agent, script)
    assert base_of(team.agent) == (team.base, "reflog")
    team.agent.commit({}, "The work")
    assert base_of(team.agent)[0] == team.base


def test_a_hook_records_autostashed_work(hooked):
    hooked.agent.write(EDIT)
    hooked.drift(RELATED)
    sh(
        hooked.agent,
        f"{PULL} --autostash; git reflog expire --expire=now --all; git gc --prune=now",
    )
    assert base_of(hooked.agent) == (hooked.base, "record")


def test_work_begun_after_a_pull_is_fresh(team):
    team.agent.write({"scratch.txt": "lying around\n"})
    team.agent.install_hooks()
    team.drift(RELATED)
    sh(team.agent, PULL)
    team.agent.write(EDIT)
    team.agent.git("commit", "--quiet", "--all", "--message", "Shout")
    assert team.agent.check()["verdict"] == "fresh"


@pytest.mark.parametrize(
    "script",
    [
        PULL,
        "git pull -q --no-rebase --no-edit origin main",
        "git fetch; git reset --hard origin/main",
    ],
)
def test_a_reused_branch_starts_afresh_after_a_squash(hooked, script):
    hooked.agent.commit(PATCH)
    hooked.agent.commit({"shop/more.py": "MORE = 1\n"})
    squash_into_main(hooked, "work")
    tip = hooked.drift(RELATED)
    sh(hooked.agent, script.replace(PULL, "git fetch; git rebase --onto origin/main HEAD"))
    hooked.agent.commit(NOTES)
    assert base_of(hooked.agent)[0] == base_of(in_ci(hooked))[0] == tip


def test_work_on_the_target_branch_starts_afresh_with_each_push(hooked):
    hooked.agent.git("switch", "--quiet", "main")
    hooked.agent.commit(PATCH)
    hooked.agent.git("push", "--quiet")
    assert hooked.agent.check()["verdict"] == "fresh"
    tip = hooked.drift(UNRELATED)
    sh(hooked.agent, PULL)
    hooked.agent.commit(NOTES)
    hooked.drift(RELATED)
    sh(hooked.agent, PULL)
    assert base_of(hooked.agent)[0] == tip


@pytest.mark.parametrize("how", ["squash", "merge"])
def test_a_lower_branch_that_lands_is_no_drift_to_the_one_above(hooked, how):
    agent = hooked.agent
    agent.commit({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "21")})
    agent.commit(EDIT)
    agent.git("switch", "--quiet", "--create", "upper")
    agent.commit({"shop/label.py": "from shop.tax import RATE\n\nLABEL = f'{RATE}%'\n"})
    if how == "squash":
        squash_into_main(hooked, "work")
    else:
        agent.git("push", "--quiet", "origin", "work:main")
    hooked.drift(NOTES)
    sh(agent, "git fetch -q; git rebase -q --onto origin/main work")
    ci = in_ci(hooked)
    assert agent.check()["verdict"] == ci.check()["verdict"] == "irrelevant"
    hooked.drift({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "0.21")})
    sh(agent, PULL)
    assert "constant" in kinds(agent.check()) & kinds(ci.check())


def test_a_stacked_branch_can_be_judged_against_the_one_below(hooked):
    hooked.agent.commit(EDIT)
    hooked.agent.git("switch", "--quiet", "--create", "upper")
    hooked.agent.commit(NOTES)
    assert hooked.agent.check("--target", "work")["verdict"] == "fresh"


def test_the_policy_can_keep_the_trailer_out(make_team):
    team = make_team({".gitgate.toml": "base_trailer = false\n"})
    team.agent.install_hooks()
    team.agent.commit(PATCH, "Plain")
    assert team.agent.git("log", "-1", "--format=%B") == "Plain"


def test_a_message_from_an_editor_gets_one_trailer_and_an_empty_one_aborts(hooked):
    agent = hooked.agent
    agent.write(EDIT)
    assert agent.run("git", "commit", "-av", env={"GIT_EDITOR": "true"}).returncode == 1
    agent.run("git", "commit", "-av", env={"GIT_EDITOR": "sed -i.bak 1s/^/Shout/"})
    agent.git("commit", "--quiet", "--amend", "--no-edit", "--no-verify")
    assert agent.git("log", "-1", "--format=%B") == f"Shout\n\nGitgate-Base: {hooked.base}"


def test_run_adds_the_trailer_without_init(team):
    team.agent.write(EDIT)
    team.agent.gitgate("run", "--", "git", "commit", "-qam", "Shout")
    assert team.agent.git("log", "-1", "--format=%(trailers)") == f"Gitgate-Base: {team.base}"


def test_a_trailer_cannot_move_the_base_forward(team):
    tip = team.drift(BREAKING)
    team.agent.commit(PATCH, f"Work\n\nGitgate-Base: {tip}\nGitgate-Base: --all")
    assert base_of(team.agent)[0] == team.base


def test_a_forced_push_is_seen_without_a_record(team):
    dropped = team.drift(UNRELATED)
    sh(team.agent, PULL)
    team.agent.commit(PATCH)
    team.colleague.git("push", "--quiet", "--force", "origin", "main~:main")
    answer = team.agent.check()
    assert (answer["candidate"]["base"], kinds(answer)) == (dropped, {"history-rewritten"})
    sh(team.agent, " && ".join(answer["next"][:2]))
    assert team.agent.git("rev-list", "--count", "origin/main..") == "1"


def test_a_forced_push_is_seen_and_cleared_where_the_base_is_gone(hooked):
    hooked.drift(UNRELATED)
    sh(hooked.agent, PULL)
    hooked.agent.commit(PATCH)
    hooked.colleague.git("push", "--quiet", "--force", "origin", "main~:main")
    sh(hooked.agent, "git fetch -q; git rebase -q --onto origin/main HEAD~")
    ci = in_ci(hooked)
    (finding,) = ci.check()["findings"]
    assert finding["kind"] == "history-rewritten"
    hooked.agent.gitgate("ack", finding["id"], "--reason", "Nothing here needs it")
    hooked.agent.git("push", "--quiet", "origin", "HEAD:pr")
    ci.git("pull", "--quiet")
    assert ci.check("--for", "push")["exit"] == 0


def test_a_shallow_clone_that_lacks_the_base_is_unknown(hooked):
    hooked.agent.commit(PATCH)
    hooked.drift(BREAKING)
    sh(hooked.agent, f"{PULL}; git push -q --no-verify origin work")
    assert hooked.clone("ci", "--branch=work", "--depth=2").check()["exit"] == 3
