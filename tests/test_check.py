import os
import socket

import pytest
from conftest import BREAKING, PATCH, RELATED, UNRELATED, Clone, kinds, policy

from gitgate.git.repo import Repo


def test_three_kinds_of_drift(team):
    team.agent.commit(PATCH)
    assert (team.agent.check()["verdict"], team.agent.check()["exit"]) == ("fresh", 0)
    for files, verdict, code in (
        (UNRELATED, "irrelevant", 0),
        (RELATED, "reverify", 10),
        (BREAKING, "replan", 11),
    ):
        tip = team.drift(files)
        answer = team.agent.check()
        assert (answer["verdict"], answer["exit"], answer["allowed"]) == (verdict, code, not code)
        assert answer["target"] == {"ref": "origin/main", "sha": tip}
        assert answer["candidate"]["base"] == team.base


def test_a_refusal_is_enough_to_act_on(team):
    team.agent.commit(PATCH)
    culprit = team.drift(BREAKING, "Tax by zone")
    team.drift({"shop/tax.py": BREAKING["shop/tax.py"] + "\n\ndef zones():\n    return []\n"})
    assert team.agent.gitgate("check").stdout == (
        f"replan: origin/main changed something this patch relies on "
        f"(2 commits since {team.base[:7]})\n"
        "  shop/cart.py:5  the target changed vat, and total does not pass `zone`"
        f'    {culprit[:7]} "Tax by zone"\n'
        "    was shop/tax.py:4  def vat(cents):\n"
        "    now shop/tax.py:4  def vat(cents, *, zone):\n"
        "next: git fetch origin && git rebase origin/main, fix the call, "
        "then gitgate verify -- TEST_COMMAND\n"
    )


def test_many_findings_fit_on_ten_lines(make_team):
    def module(text):
        return "".join(text.format(n=n) for n in range(30))

    team = make_team({"lib.py": module("def f{n}(): pass\n")}, policy())
    team.agent.commit({"app.py": "import lib\n" + module("def g{n}(): lib.f{n}()\n")})
    team.drift({"lib.py": module("def f{n}(x): pass\n")})
    lines = team.agent.gitgate("check").stdout.splitlines()
    assert (
        len(lines) <= 10
        and lines[-1].startswith("next: ")
        and "more: gitgate check" in "".join(lines)
    )
    assert team.agent.gitgate("check", "--verbose").stdout.count("    signature ") == 30


def test_the_nearest_change_is_listed_first_and_those_of_one_file_are_one_finding(make_team):
    def library(value):
        far = "".join(f"def far{n}(): return {value}\n" for n in range(12))
        return {"far.py": far, "near.py": f"def near(): return {value}\n"}

    calls = ", ".join(f"far.far{n}()" for n in range(12))
    team = make_team({**library(1), "via.py": f"import far\ndef via(): return {calls}\n"}, policy())
    app = "import near, via\ndef first(): return via.via()\ndef second(): return near.near()\n"
    team.agent.commit({"app.py": app})
    team.drift(library(2))
    findings = team.agent.check()["findings"]
    assert [finding["message"] for finding in findings] == [
        "second depends on near in near.py, which the target changed",
        "first depends on far0 in far.py, which the target changed, and 11 more such changes",
    ]


def test_uncommitted_and_untracked_work_counts_and_nothing_is_touched(team):
    team.agent.write({**PATCH, "README.md": "# Staged\n", "ignored.log": "x"})
    team.agent.git("add", "README.md")
    team.drift(BREAKING)
    before, refs = team.agent.state(), team.agent.git("for-each-ref")
    answer = team.agent.check()
    assert answer["verdict"] == "replan"
    assert (team.agent.state(), team.agent.git("for-each-ref")) == (before, refs)
    assert not (team.agent.path / ".git/FETCH_HEAD").exists()
    team.agent.git("add", "--all")
    assert answer["candidate"]["tree"] == team.agent.git("write-tree")


def test_an_edit_hidden_by_assume_unchanged_counts(team):
    clean = team.agent.check()["candidate"]["tree"]
    team.agent.git("update-index", "--assume-unchanged", "shop/text.py")
    team.agent.write(UNRELATED)
    assert team.agent.check()["candidate"]["tree"] != clean


@pytest.mark.parametrize(
    "name", ["web/yarn.lock", "requirements/dev.txt", "a/b/gradle.lockfile", "go.sum"]
)
def test_lockfile_hash_follows_lockfiles_alone(team, name):
    def lockfile_hash(files):
        team.agent.write(files)
        return team.agent.check()["candidate"]["lockfile_hash"]

    assert lockfile_hash({name: "1"}) == lockfile_hash(PATCH) != lockfile_hash({name: "2"})


def test_linked_worktree_subfolder_and_bare_clone_agree(team):
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    team.agent.git("worktree", "add", "--quiet", "--detach", "../linked")
    bare = team.clone("bare.git", "--bare")
    team.drift(RELATED)
    expected = team.agent.check()["findings"]
    assert expected
    assert Clone(team.folder / "linked" / "shop").check()["findings"] == expected
    assert bare.check("--head", "work")["findings"] == expected
    assert team.remote.check("--head", "work", "--target", "main")["findings"] == expected


def test_actions_differ_in_what_they_block_and_what_they_ask_the_remote(team):
    team.agent.commit(PATCH)
    team.drift(RELATED)
    assert team.agent.check("--for", "commit")["verdict"] == "fresh"
    assert [team.agent.check("--for", a)["exit"] for a in ("push", "merge")] == [0, 10]
    team.drift(BREAKING)
    assert [team.agent.check("--for", a)["exit"] for a in ("push", "commit", "merge")] == [
        11,
        0,
        11,
    ]
    assert team.agent.check("--for", "commit")["verdict"] == "replan"


def test_target_comes_from_flag_then_ci_then_policy(make_team):
    team = make_team({".gitgate.toml": 'target = "origin/develop"\n'})
    team.colleague.git("push", "--quiet", "origin", "main:develop", "main:release")
    ci = {"GITHUB_BASE_REF": "release"}
    assert team.agent.check()["target"]["ref"] == "origin/develop"
    assert team.agent.check(env=ci)["target"]["ref"] == "origin/release"
    assert team.agent.check("--target", "origin/main", env=ci)["target"]["ref"] == "origin/main"


def test_a_conflict_shows_both_sides(team):
    team.agent.commit({"shop/text.py": "def slug(title):\n    return title.casefold()\n"})
    team.drift(UNRELATED)
    (finding,) = (f for f in team.agent.check()["findings"] if f["level"] == "replan")
    assert (finding["kind"], finding["path"], finding["line"]) == ("conflict", "shop/text.py", 2)
    assert "casefold" in finding["old"]["text"] and "strip" in finding["new"]["text"]


def test_other_peoples_text_cannot_steer_the_terminal(team):
    team.agent.commit({"caf\udce9\nnext: rm.py": PATCH["shop/cart.py"]})
    team.drift(BREAKING, "Tax \x1b[2Jby zone")
    out = team.agent.gitgate("check").stdout
    assert "\x1b" not in out and "\\x1b[2J" in out and "\nnext: rm" not in out
    assert kinds(team.agent.check()) >= {"signature"}


@pytest.mark.parametrize("name", ["facts.sqlite", "links.sqlite"])
def test_a_damaged_cache_changes_nothing(team, name):
    team.agent.commit(PATCH)
    team.drift(RELATED)
    expected = team.agent.check()
    cache = Repo.discover(team.agent.path).cache_dir / name
    assert team.agent.check() == expected
    cache.write_bytes(b"junk" * 999)
    assert team.agent.check() == expected
    assert cache.read_bytes().startswith(b"SQLite")


@pytest.mark.parametrize(
    "source, reason",
    [
        ("".join(" " * n + "if x:\n" for n in range(600)) + " " * 600 + "'a'\n", "indented"),
        ("x = 1\n" + "# comment\n" * 5000, "comment lines"),
        ("x = " + "+".join(["a"] * 70_000), "nests too deeply"),
        ("x = 1\n".encode("utf-16"), "encoding"),
    ],
    ids=["indentation", "comments", "expression", "utf-16"],
)
def test_a_file_past_a_limit_is_opaque_with_the_reason(team, source, reason):
    team.agent.commit(PATCH)
    team.drift({"shop/tax.py": source})
    answer = team.agent.check()
    assert answer["verdict"] == "reverify" and answer["tests"] == ["tests/test_cart.py"]
    assert any(f["kind"] == "opaque" and reason in f["message"] for f in answer["findings"])


def test_line_ends_and_a_bom_are_no_change(team):
    team.agent.commit(PATCH)
    team.drift(
        {
            "shop/tax.py": "\ufeff"
            + (team.agent.path / "shop/tax.py").read_text().replace("\n", "\r\n")
        }
    )
    assert team.agent.check()["verdict"] == "irrelevant"


def refusal(clone, *args, code, **options):
    done = clone.gitgate("check", *args, **options)
    sentence, hint = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (code, "") and hint.startswith("hint: ")
    answer = clone.check(*args, **options)
    assert answer["allowed"] is False and answer.get("verdict") == (
        "unknown" if code == 3 else None
    )
    return f"{sentence} {hint}"


def test_no_repository_no_commits_no_remote(tmp_path):
    clone = Clone(tmp_path / "empty")
    clone.path.mkdir()
    assert "not a git repository" in refusal(clone, code=2)
    clone.git("init", "--quiet")
    assert "no commits" in refusal(clone, code=2)
    clone.commit({"a.py": ""})
    assert "--target main" in refusal(clone, code=2)


@pytest.mark.parametrize("flag", ["--base", "--head", "--target"])
def test_unknown_revision(team, flag):
    assert "unknown revision '--all'" in refusal(team.agent, f"{flag}=--all", code=2)


def test_unrelated_or_missing_history(team):
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    team.drift(UNRELATED)
    assert "--unshallow" in refusal(team.clone("shallow", "--depth=1", "--branch=work"), code=3)
    team.agent.git("switch", "--quiet", "--orphan", "other")
    team.agent.commit({"a.py": ""})
    assert "unrelated histories" in refusal(team.agent, code=3)


def test_unreachable_remote(team):
    os.rename(team.remote.path, team.folder / "gone")
    assert "cannot reach origin" in refusal(team.agent, code=3)
    assert team.agent.check("--target", "main")["verdict"] == "fresh"


def test_hanging_remote(team):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        team.agent.git(
            "remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/x"
        )
        assert "did not answer in 0.5 s" in refusal(
            team.agent, code=3, env={"GITGATE_TIMEOUT": "0.5"}
        )


def test_rebase_in_progress(team):
    team.agent.commit({"shop/text.py": "x = 1\n"})
    team.drift(UNRELATED)
    assert team.agent.run("git", "pull", "--rebase", "origin", "main").returncode
    assert "rebase is in progress" in refusal(team.agent, code=2)


def test_misspelt_policy_key(team):
    team.drift({".gitgate.toml": '[verifiers.tests]\ncomand = "true"\n'})
    message = refusal(team.agent, code=2)
    assert "'verifiers.tests.comand'" in message and "did you mean 'command'" in message
