"""`gitgate land`, when nothing but other people's work gets in its way."""

import json
import shutil
import subprocess

import pytest
from conftest import BREAKING, GITGATE, PATCH, RELATED, SHOP, UNRELATED, Clone, kinds, policy
from landing import claims, daemon, faulty_git, outcomes, script, subjects, tip

NOTES = {"notes.md": "Mine.\n"}


def drifted(make_team, *extras, drift=UNRELATED):
    team = make_team(*(extras or [policy("true")]))
    team.agent.commit(PATCH, "Add a cart")
    team.drift(drift, "Drift")
    return team


def test_a_patch_on_the_target_is_fast_forwarded_once(make_team):
    team = make_team(policy("true"))
    assert team.agent.json("land")["outcome"] == "nothing"
    head = team.agent.commit(PATCH)
    done = team.agent.gitgate("land")
    assert done.stdout == f"landed: {head[:7]} on origin/main by fast-forward (1 attempt, 1 run)\n"
    again = team.agent.json("land")
    assert (again["exit"], again["outcome"], again["already"]) == (0, "landed", True)
    assert tip(team) == head and outcomes(team.agent) == ["attempt", "landed"]


def test_a_replay_keeps_authors_messages_and_empty_commits(make_team):
    team = make_team(policy("true"))
    agent, message = team.agent, "Add a $(cart)\n\n# not a comment\n---\nnor a patch"
    agent.write(PATCH)
    agent.git("add", "--all")
    author = ("--author=Zoë <zoe@example.invalid>", "--date=@1000000000 +0530")
    agent.git("commit", "--quiet", *author, "--cleanup=verbatim", "-m", message)
    agent.commit(UNRELATED, "What the target has too")
    agent.git("commit", "--quiet", "--allow-empty", "-m", "Empty")
    team.drift(UNRELATED, "Drift")
    agent.write({"scratch.py": "x = 1\n"})
    answer = agent.json("land")
    assert (answer["exit"], answer["outcome"], answer["method"]) == (0, "landed", "replay")
    assert subjects(team) == ["Empty", "Add a $(cart)", "Drift", "The base"]
    shown = team.remote.git("log", "-1", "--date=raw", "--format=%an %ad %cn%n%B", "main^")
    assert shown == f"Zoë 1000000000 +0530 Agent\n{message}"
    assert f"Gitgate-Base: {team.base}" in team.remote.git("log", "-1", "--format=%B", "main")
    assert team.remote.git("rev-parse", "main^{tree}") == answer["merged_tree"]
    assert agent.git("rev-parse", "work", "origin/main").split() == [answer["commit"]] * 2
    assert agent.git("status", "--short") == "?? scratch.py"
    assert answer["notes"] == ["untracked, and so left out: scratch.py"]
    again = agent.json("land")
    assert (again["already"], again["commit"]) == (True, answer["commit"])


@pytest.mark.parametrize("why", ["it holds a merge", "a step conflicts"])
def test_a_merge_commit_stands_in_where_a_replay_cannot(make_team, why):
    team = drifted(make_team)
    if why == "it holds a merge":
        team.agent.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
        team.drift(NOTES)
    else:
        team.agent.commit({"shop/text.py": "def slug(title):\n    return title\n"})
        team.agent.commit({"shop/text.py": SHOP["shop/text.py"]})
    parents = [tip(team), team.agent.git("rev-parse", "HEAD")]
    answer = team.agent.json("land")
    assert answer["method"] == "merge"
    shown = team.remote.git("log", "-1", "--format=%T %P", "main")
    assert shown.split() == [answer["merged_tree"], *parents]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_new_commits_are_signed_if_the_users_are(make_team, tmp_path):
    team = drifted(make_team)
    for key, value in (("gpg.format", "ssh"), ("user.signingkey", tmp_path / "key")):
        team.agent.git("config", key, value)
    team.agent.git("config", "commit.gpgsign", "true")
    assert team.agent.json("land")["exit"] == 2 and "Add a cart" not in subjects(team)
    team.agent.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    assert team.agent.json("land")["exit"] == 0
    assert "BEGIN SSH SIGNATURE" in team.remote.git("cat-file", "commit", "main")


@pytest.mark.parametrize(
    ("extra", "drift", "flags", "outcome", "code"),
    [
        (policy("true"), BREAKING, [], "conflict", 11),
        (policy("true"), {"shop/cart.py": "total = 1\n"}, [], "conflict", 11),
        (policy("echo spoilt >README.md; false"), UNRELATED, [], "failed", 1),
        ({}, RELATED, [], "owed", 10),
        (policy("true"), UNRELATED, ["--dry-run"], "dry-run", 10),
        ({}, UNRELATED, ["--dry-run"], "dry-run", 0),
        ({}, UNRELATED, ["--target", "HEAD~"], "refused", 2),
    ],
)
def test_what_does_not_land_changes_nothing(make_team, extra, drift, flags, outcome, code):
    team = drifted(make_team, extra, drift=drift)
    before = team.agent.state(), tip(team)
    answer = team.agent.json("land", *flags)
    assert (answer["outcome"], answer["exit"], answer["commit"]) == (outcome, code, None)
    assert len(answer["runs"]) == (outcome == "failed")
    done = team.agent.gitgate("land", *flags)
    lines = (done.stdout or done.stderr).splitlines()
    assert len(lines) <= 10 and lines[-1].startswith(("next: ", "hint: "))
    assert (team.agent.state(), tip(team)) == before
    if flags:
        assert team.agent.git("for-each-ref", "refs/gitgate") == ""


def test_uncommitted_changes_are_refused(team):
    team.agent.commit(PATCH)
    team.agent.write(UNRELATED)
    done = team.agent.gitgate("land")
    assert done.returncode == 2 and "uncommitted changes to shop/text.py" in done.stderr
    assert tip(team) == team.base


def test_an_untracked_file_cannot_make_the_tests_pass(make_team):
    team = make_team(policy("test -f helper.py"))
    team.agent.commit(PATCH)
    team.agent.write({"helper.py": ""})
    assert team.agent.gitgate("verify").returncode == 0
    assert team.agent.json("land")["outcome"] == "failed"


def test_an_acknowledgement_lands_with_the_patch(make_team):
    team = make_team(policy("true"))
    team.agent.commit({"shop/fee.py": "from shop.tax import RATE\n\nFEE = RATE + 1\n"})
    team.drift({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "21")})
    finding = team.agent.json("land")["findings"][0]["id"]
    team.agent.gitgate("ack", finding, "--reason", "It follows the rate")
    assert team.agent.json("land")["outcome"] == "landed"
    assert team.remote.git("log", "--format=%B", "main").count(f"Gitgate-Ack: {finding}") == 1


def test_a_lost_race_is_judged_again_and_reruns_nothing_that_carries(make_team):
    team = drifted(make_team, policy(scope="cone"))
    team.colleague.commit({"shop/other.py": "x = 1\n"}, "Racer")
    race = f"real -C {team.colleague.path} push -q"
    answer = team.agent.json("land", env=faulty_git(team, '[ "$word" = push ]', race))
    assert (answer["outcome"], answer["attempts"], len(answer["runs"])) == ("landed", 2, 1)
    assert subjects(team) == ["Add a cart", "Racer", "Drift", "The base"]


def test_a_break_that_wins_the_race_stops_the_patch(make_team):
    team = drifted(make_team)
    racer = team.colleague.commit(BREAKING)
    race = f"real -C {team.colleague.path} push -q"
    answer = team.agent.json("land", env=faulty_git(team, '[ "$word" = push ]', race))
    assert answer["exit"] == 11 and "signature" in kinds(answer)
    assert tip(team) == racer and outcomes(team.agent) == ["attempt", "conflict"]


def test_attempts_run_out(make_team):
    team = drifted(make_team)
    there = f"real -C {team.colleague.path}"
    race = f"{there} commit -q --allow-empty -m Racer; {there} push -q"
    before, env = team.agent.state(), faulty_git(team, '[ "$word" = push ]', race)
    answer = team.agent.json("land", "--attempts", "2", env=env)
    assert (answer["exit"], answer["outcome"], answer["attempts"]) == (3, "conflict", 2)
    assert "attempts ran out" in answer["stderr"] and team.agent.state() == before


def test_worktrees_that_race_all_land_and_lose_no_claim(make_team):
    team = make_team(policy("true", inputs=["README.md"]))
    agents = [Clone(team.folder / name) for name in "abc"]
    for agent in agents:
        team.agent.git("worktree", "add", "--quiet", agent.path)
        agent.commit({f"{agent.path.name}.md": "Text.\n"}, agent.path.name)
    command = [*GITGATE, "land", "--json"]
    racing = [subprocess.Popen(command, cwd=a.path, stdout=subprocess.PIPE) for a in agents]
    answers = [json.loads(process.communicate(timeout=120)[0]) for process in racing]
    assert [a["outcome"] for a in answers] == ["landed"] * 3
    runs = [len(a["runs"]) for a in answers]  # One's pass may serve another.
    assert max(runs) == 1 and len(claims(team.agent, "run")) == sum(runs)
    assert sorted(subjects(team)) == ["The base", *"abc"]
    assert outcomes(team.agent).count("landed") == 3


@pytest.mark.parametrize("who", ["server", "user's hook", "server's lock", "read-only daemon"])
def test_a_refusal_is_reported_and_is_no_race(make_team, who):
    team = drifted(make_team, {})
    refuse, text = r"printf 'ask \033[2Jfirst\n' >&2; exit 1", r"ask \x1b[2Jfirst"
    if who == "server":
        script(team.remote.path / "hooks/pre-receive", refuse)
    elif who == "user's hook":
        script(team.agent.path / ".git/hooks/pre-push", refuse)
    elif who == "server's lock":
        (team.remote.path / "refs/heads/main.lock").touch()
        text = "main.lock"
    before = team.agent.state()
    if who == "read-only daemon":
        with daemon(team):
            answer, text = team.agent.json("land"), "access denied"
    else:
        answer = team.agent.json("land")
    assert (answer["exit"], answer["outcome"]) == (2, "refused")
    assert answer["attempts"] == (3 if who == "server's lock" else 1)
    assert text in answer["stderr"] and team.agent.state() == before
    assert outcomes(team.agent)[-1] == "refused"


def test_the_users_pre_push_hook_runs_as_in_any_push(make_team):
    team = drifted(make_team)
    report = 'echo "$1" "$GITGATE_LANDING" $(git ls-files "*/cart.py") >../seen'
    script(team.agent.path / ".git/hooks/pre-push", report)
    team.agent.install_hooks()
    commit = team.agent.json("land")["commit"]
    assert (team.folder / "seen").read_text().split() == ["origin", commit, "shop/cart.py"]


def test_a_local_target_moves_unless_it_is_checked_out(team):
    team.agent.git("remote", "remove", "origin")
    team.agent.git("branch", "--move", "main", "$(x)")
    head = team.agent.commit(PATCH)
    team.agent.git("worktree", "add", "--quiet", "../other", "$(x)")
    refusal = team.agent.json("land", "--target", "$(x)")
    assert refusal["exit"] == 2 and "is checked out" in refusal["error"]
    team.agent.git("worktree", "remove", "../other")
    assert team.agent.json("land", "--target", "$(x)")["commit"] == head
    assert team.agent.git("rev-parse", "$(x)") == head


def test_a_branch_named_like_an_option_is_only_a_name(team):
    team.remote.git("update-ref", "refs/heads/--x", team.base)
    head = team.agent.commit(PATCH)
    assert team.agent.json("land", "--target", "origin/--x")["exit"] == 0
    assert team.remote.git("rev-parse", "refs/heads/--x", "main").split() == [head, team.base]


@pytest.mark.parametrize(
    ("theirs", "mine"), [("a.log", "a.log"), ("a.log/b", "a.log"), ("a.log", "a.log/b")]
)
def test_an_ignored_file_in_the_way_is_kept_and_so_is_the_lease(team, theirs, mine):
    team.agent.commit(NOTES, "Notes")
    team.drift({".gitignore": "", theirs: "theirs"})
    team.agent.write({mine: "mine"})
    before = team.agent.state()
    answer = team.agent.json("land")
    assert (answer["exit"], answer["outcome"], answer["branch_moved"]) == (0, "landed", False)
    assert f"{mine} is in the way" in answer["notes"][0] and team.agent.state() == before
    assert team.agent.run("git", "push", "--force-with-lease", "origin", "HEAD:main").returncode
    team.agent.git("clean", "-dfX")
    assert team.agent.json("land")["branch_moved"] and subjects(team).count("Notes") == 1


@pytest.mark.parametrize("then", [":", "real commit -qam Later"])
def test_work_done_while_land_runs_is_kept_and_not_landed(make_team, then):
    team = drifted(make_team)
    env = faulty_git(team, '[ "$word" = push ]', f"echo mine >shop/text.py; {then}")
    answer = team.agent.json("land", env=env)
    assert (answer["outcome"], answer["branch_moved"]) == ("landed", False)
    assert (team.agent.path / "shop/text.py").read_text() == "mine\n"
    assert subjects(team) == ["Add a cart", "Drift", "The base"]
