"""Untracked content stays out of the repository and all that is shared, and no ref rests on it."""

import json
import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from claims import PASSES, TRUST, all_objects, files_of, make_keys, sign_as, toml
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, Clone, Team, policy, states
from landing import faulty_git

from gitgate.git import private
from gitgate.git.repo import Repo

CANARY = "invented_canary_123"
SECRET = {".env": f"TOKEN={CANARY}\n"}
SECRET_SOURCE = {
    "shop/local.py": f"from shop.tax import vat\n\n\ndef {CANARY}():\n    return vat('{CANARY}')\n",
    "tests/test_local.py": f"from shop.tax import vat\n\n\ndef test_{CANARY}():\n    vat(1)\n",
}
TREES = "refs/gitgate/trees"


def store(clone):
    return Repo.discover(clone.path).private_objects


def is_in_git(clone):
    """But for the journal, whose reasons name symbols as `check` does."""
    files = (f for f in (clone.path / ".git").rglob("*") if f.is_file() and f.suffix != ".jsonl")
    return CANARY in all_objects(clone) or any(CANARY.encode() in f.read_bytes() for f in files)


def assert_sound_alone(*clones):
    for clone in clones:
        shutil.rmtree(store(clone).parent)
    for clone in clones:
        done = clone.run("git", "fsck", "--full", env={"GIT_NO_LAZY_FETCH": "1"})
        assert done.returncode == 0, done.stdout + done.stderr


def collect_garbage(clone):
    clone.git("reflog", "expire", "--expire=now", "--all")
    clone.git("gc", "--quiet", "--prune=now")


def test_nothing_untracked_enters_the_git_directory(make_team):
    team = make_team(policy("true"))
    agent = team.agent
    agent.gitgate("init")
    agent.write(PATCH | SECRET | SECRET_SOURCE)
    agent.git("add", *PATCH)
    agent.git("commit", "--quiet", "--message", "Work")
    team.drift(RELATED)
    for command in (["verify"], ["approve"], ["note", "seen", "--on", ".env"], ["sync"], ["land"]):
        assert agent.gitgate(*command).returncode == 0
    assert not is_in_git(agent)
    folder = store(agent).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    agent.gitgate("init", "--remove")
    assert not folder.exists()


def test_a_cache_folder_inside_the_work_tree_is_passed_over(team):
    team.agent.write(SECRET)
    env = {"XDG_CACHE_HOME": str(team.agent.path / ".cache"), "TMPDIR": str(team.folder)}
    assert team.agent.check(env=env)["verdict"] == "fresh"
    assert not (team.agent.path / ".cache").exists()


def test_a_pass_with_untracked_files_outlasts_edits_commits_and_gc(make_team):
    team = make_team(policy(scope="cone"))
    agent = team.agent
    agent.write(PATCH | {"notes.md": "draft\n", "shop/staged.py": "A = 1\n"})
    agent.git("add", "shop/staged.py")
    team.drift(UNRELATED)
    assert agent.gitgate("verify").returncode == 0
    agent.commit({"notes.md": "final\n", "shop/staged.py": "A = 1  # one\n"})
    collect_garbage(agent)
    assert states(agent.check()) == {"tests": "carried"}
    agent.write({"shop/cart.py": PATCH["shop/cart.py"].replace("cents + ", "0 + cents + ")})
    assert "reran 1 of 3" in agent.gitgate("verify").stderr


@pytest.mark.parametrize("loss", ["all", "blobs", "emptied"])
def test_losing_private_objects_costs_a_rerun(make_team, loss):
    agent = make_team(policy(scope="cone")).agent
    agent.write(PATCH)
    blob = agent.git("hash-object", "shop/cart.py")
    assert agent.gitgate("verify").returncode == 0
    file = private.loose_file(store(agent), blob)
    shutil.rmtree(store(agent).parent) if loss == "all" else file.unlink()
    agent.write({"shop/cart.py": PATCH["shop/cart.py"].replace("cents + ", "0 + cents + ")})
    if loss == "emptied":
        file.touch()
        assert agent.check()["exit"] in (3, 10)
    assert states(agent.check()) == {"tests": "stale"}
    assert agent.gitgate("verify").returncode == 0


def test_old_and_surplus_objects_go_and_so_do_those_of_a_deleted_clone(team, monkeypatch):
    team.agent.write({f"{n}.bin": f"{n}\n" for n in range(3)})
    gone = team.clone("gone")
    abandoned = store(gone).parent
    (abandoned / "checkouts").mkdir()
    shutil.rmtree(gone.path)
    team.agent.check()
    objects = store(team.agent)
    files = [private.loose_file(objects, team.agent.git("hash-object", f"{n}.bin")) for n in "012"]

    def sweep_after(days):
        for file, age in days.items():
            os.utime(file, (time.time() - age * 86_400,) * 2)
        (objects.parent / "swept").unlink()
        store(team.agent)
        return [file.exists() for file in files]

    assert sweep_after({files[0]: 31, files[1]: 2, abandoned / "swept": 1}) == [False, True, True]
    assert [path.name for path in abandoned.iterdir()] == ["checkouts"]
    monkeypatch.setattr(private, "MAX_BYTES", 0)
    assert sweep_after({}) == [False, False, True]


def test_no_ref_is_moved_with_private_objects_in_view(team):
    repo = Repo.discover(team.agent.path)
    move = ("-c", "a.b=c", "update-ref", "refs/heads/new", repo.commit_tree(repo.tree("HEAD")))
    with pytest.raises(ValueError, match="plain"):
        repo.attempt(*move)
    assert repo.plain.attempt(*move).returncode
    assert repo.object_dirs == (repo.private_objects, repo.common_dir / "objects")


LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        *((method, "plain") for method in ("fast-forward", "replay", "merge")),
        *(("replay", kind) for kind in ("--filter=blob:none", "--depth=1", "linked", "sha256")),
    ],
)
def test_a_landing_rests_on_no_private_object(tmp_path, monkeypatch, method, kind):
    if kind == "sha256":
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    team = Team(tmp_path, {**SHOP, **policy("true"), "docs/both.md": LINES})
    team.remote.git("config", "uploadpack.allowFilter", "true")
    team.remote.git("config", "uploadpack.allowAnySHA1InWant", "true")
    agent = team.agent
    if kind.startswith("--"):
        (agent := team.clone("thin", kind)).git("switch", "--quiet", "--create", "work")
    elif kind == "linked":
        agent.git("worktree", "add", "--quiet", "../linked")
        agent = Clone(tmp_path / "linked")
    # Private first: the very objects that commits, the fetch and the merge will need.
    agent.write(PATCH | UNRELATED)
    agent.check()
    agent.git("restore", ".")
    agent.commit(PATCH)
    if method == "merge":
        agent.git("switch", "--quiet", "--create", "side", "HEAD^")
        agent.commit({"side.md": "side\n"})
        agent.git("switch", "--quiet", "work")
        agent.git("merge", "--quiet", "--no-edit", "side")
    agent.commit({"docs/both.md": f"first\n{LINES}"})
    if method != "fast-forward":
        team.drift(UNRELATED | {"docs/both.md": f"{LINES}last\n"})
    agent.check()
    landed = agent.json("land")
    assert (landed["exit"], landed["method"]) == (0, method), landed
    assert agent.git("rev-parse", "HEAD") == team.remote.git("rev-parse", "main")
    assert agent.json("sync")["exit"] == 0
    assert_sound_alone(agent, team.remote)
    agent.git("commit", "--quiet", "--allow-empty", "--message", "From the index's cached trees")
    assert_sound_alone(agent)


def test_the_ledger_an_ack_and_a_server_rest_on_no_private_object(make_team):
    team = make_team()
    agent = team.agent
    team.remote.install_hooks()
    agent.commit({"shop/text.py": "def slug(title):\n    a = 1\n    b = 2\n    return title\n"})
    agent.git("push", "--quiet", "origin", "work:main")
    team.colleague.git("pull", "--quiet")
    team.colleague.json("note", "seen")
    team.colleague.json("sync")
    copies = files_of(team.colleague).values()
    agent.write({f"copies/{n}": data.decode() for n, data in enumerate(copies)})
    agent.check()
    shutil.rmtree(agent.path / "copies")
    text = (agent.path / "shop/text.py").read_text()
    agent.commit({"shop/text.py": text.replace("return title", "return title * 2")})
    team.drift({"shop/text.py": text.replace("a = 1", "a = 3")})
    ids = [finding["id"] for finding in agent.check()["findings"] if finding["level"] == "replan"]
    for command in (["ack", *ids, "--reason", "fine"], ["note", "more"], ["sync"]):
        assert agent.gitgate(*command).returncode == 0
    agent.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    agent.git("push", "--quiet", "origin", "work:main")
    assert_sound_alone(agent, team.remote)


@pytest.fixture
def old_clone(make_team):
    """A pass whose tree is where earlier releases kept it: in `.git`, under a ref."""
    team = make_team(policy("true", scope="inputs", inputs=["shop/**"]))
    agent = team.agent
    agent.git("config", "core.logAllRefUpdates", "always")
    agent.write(PATCH | SECRET)
    agent.gitgate("verify")
    shutil.rmtree(store(agent).parent)
    agent.git("add", "--all")
    tree = agent.git("write-tree")
    agent.git("reset", "--quiet")
    folder = tree
    for name in (tree, tree[:2]):
        folder = agent.run("git", "mktree", input=f"040000 tree {folder}\t{name}\n").stdout.strip()
    agent.git("update-ref", TREES, agent.git("commit-tree", "-m", "gitgate ledger", folder))
    agent.write({".git/gitgate/facts.sqlite": CANARY, "README.md": "# Edited\n"})
    return team


def assert_migrated(agent):
    assert not agent.git("for-each-ref", TREES)
    agent.git("gc", "--quiet", "--prune=now")
    assert not is_in_git(agent)
    assert states(agent.check()) == {"tests": "carried"}


def test_trees_under_the_old_ref_are_migrated_by_commands_at_once(old_clone):
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda _: old_clone.agent.check(input=""), range(3)))
    assert [states(answer) for answer in answers] == [{"tests": "carried"}] * 3
    assert_migrated(old_clone.agent)


@pytest.mark.parametrize("step", ["unpack-objects", "update-ref"])
def test_a_migration_that_is_killed_is_finished_later(old_clone, monkeypatch, step):
    monkeypatch.setattr("landing.STEPS", step)
    env = faulty_git(old_clone, "true", "kill -9 $PPID; exit 1")
    assert old_clone.agent.gitgate("check", env=env).returncode == -9
    assert old_clone.agent.git("for-each-ref", TREES)
    old_clone.agent.check()
    assert_migrated(old_clone.agent)


def test_removal_takes_the_old_ref_too(old_clone):
    old_clone.agent.gitgate("init", "--remove")
    assert CANARY not in old_clone.agent.git("log", "--all", "--reflog", "--patch")


@pytest.mark.parametrize(
    "drift",
    [
        UNRELATED,
        RELATED,
        BREAKING,
        {".env": "TOKEN=example\n", "shop/local.py": "A = 1\n"},
        {"shop/tax.py": "RATE = 20\n", "tests/test_tax.py": ""},
    ],
)
def test_reviewers_are_shown_nothing_of_an_untracked_file(make_team, tmp_path, drift):
    team = make_team(policy(scope="cone"))
    agent = team.agent
    agent.commit(PATCH)
    agent.write(SECRET | SECRET_SOURCE)
    agent.gitgate("verify")
    team.drift(drift)
    page, summary = tmp_path / "page.html", tmp_path / "summary.md"
    own = agent.check("--html", page)
    job = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    done = agent.gitgate("check", "--verbose", env=job)
    assert CANARY not in page.read_text() + summary.read_text() + done.stdout + done.stderr
    assert all(finding["id"] in page.read_text() for finding in own["findings"])
    assert drift is not BREAKING or CANARY in json.dumps(own)  # The author is told all.


def test_an_acknowledgement_quotes_nothing_untracked(team):
    team.agent.write(SECRET_SOURCE)
    team.drift(BREAKING)
    ids = [f["id"] for f in team.agent.check()["findings"] if f["level"] == "replan"]
    acked = team.agent.json("ack", *ids, "--force", "--reason", "local only")
    assert all(f["acknowledged"] for f in acked["findings"] if f["id"] in ids)
    assert not is_in_git(team.agent)


def test_claims_on_untracked_files_are_shared_once_those_are_tracked(make_team):
    team = make_team(policy("true"))
    agent = team.agent
    agent.write(PATCH)
    agent.json("verify")
    agent.json("note", "a draft", "--on", "shop/cart.py")
    assert [agent.json("sync")[key] for key in ("sent", "withheld")] == [0, 2]
    agent.commit({"shop/cart.py": PATCH["shop/cart.py"] + "# done\n"})
    agent.write({"shop/.env": SECRET[".env"]})
    agent.json("approve")
    run = agent.json("verify", "--again")["id"]
    for source in (["--on", "shop/.env"], ["--on", "shop"], ["--on", "."], ["--from", run]):
        agent.json("note", "secret", *source)
    agent.json("note", "tracked", "--on", "tests")
    assert [agent.json("sync")[key] for key in ("sent", "withheld")] == [3, 6]
    assert agent.git("hash-object", "shop/.env") not in all_objects(team.remote)


def test_land_gives_a_server_a_run_that_it_may_have(make_team, tmp_path):
    team = make_team(make_keys(tmp_path, "runner"), toml(TRUST, PASSES))
    team.remote.install_hooks()
    sign_as(team.agent, "runner")
    team.agent.commit(PATCH)
    team.agent.write({"scratch.md": CANARY})
    team.agent.json("verify")
    assert team.agent.json("land")["exit"] == 0


def test_a_mirror_push_does_not_take_a_ledger_that_rests_on_untracked_files(make_team):
    agent = (team := make_team(policy("true"))).agent
    agent.install_hooks()
    Clone(team.folder).git("init", "--quiet", "--bare", mirror := team.folder / "mirror.git")
    agent.gitgate("verify")
    agent.git("push", "--quiet", "--mirror", mirror)
    agent.write(SECRET)
    agent.gitgate("verify")
    done = agent.run("git", "push", "--mirror", mirror)
    assert done.returncode and "untracked files" in done.stderr
