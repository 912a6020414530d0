"""gitgate is never in git's way: not when it is uninstalled, nor when its refs are damaged."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from conftest import PATCH, RELATED, UNRELATED, kinds, policy, states
from landing import script

ROOT = Path(__file__).parent.parent
OWN, SHARED = "refs/gitgate/ledger", "refs/gitgate/shared"
REPAIR = "gitgate doctor --repair"


def hook_up(agent, manager):
    """The recipes are run as their managers run them."""
    if manager == "shim":
        agent.gitgate("init")
    elif manager == "pre-commit":
        hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
        local = {"repo": "local", "hooks": [hook | {"language": "system"} for hook in hooks]}
        agent.commit({".pre-commit-config.yaml": yaml.dump({"repos": [local]})})
        agent.run("pre-commit", "install", "-t", "pre-push", "-t", "prepare-commit-msg", check=True)
    else:
        for name in os.listdir(ROOT / "hooks/husky"):
            recipe = f"husky/{name}" if manager == "husky" else f"lefthook/.lefthook/{name}/gitgate"
            script(agent.path / ".git/hooks" / name, f'sh -e {ROOT}/hooks/{recipe} "$@"')


def uninstall(team, how):
    """The environment in which `gitgate` no longer starts."""
    folder, python = team.folder / "bin", sys.executable
    folder.mkdir()
    env = {"PATH": f"{folder}:{Path(shutil.which('git')).parent}:/bin"}
    if how == "no python":
        python = folder / "python"
    elif how == "no package":
        script(python := folder / "python", f'exec {sys.executable} -S "$@"')
    else:
        broken = {"own import": "gitgate", "dependency": "msgspec"}[how]
        (folder / f"{broken}.py").write_text("raise ImportError('half removed')\n")
        env["PYTHONPATH"] = str(folder)
    if how != "no python":
        script(folder / "gitgate", f'exec {python} -P -m gitgate "$@"')
    team.agent.git("config", "gitgate.python", python)
    return env


@pytest.mark.parametrize(
    ("manager", "how"),
    [
        *(("shim", how) for how in ("no package", "dependency")),
        *(
            (manager, how)
            for manager in ("shim", "husky", "lefthook", "pre-commit")
            for how in ("no python", "own import")
        ),
    ],
)
def test_without_gitgate_commits_go_on_and_pushes_do_not(team, manager, how):
    if manager == "pre-commit" and not shutil.which(manager):
        pytest.skip("pre-commit is not installed")
    hook_up(team.agent, manager)
    env = uninstall(team, how)
    for flags in ([], ["--no-verify"]):
        done = team.agent.run("git", "commit", "-q", "--allow-empty", "-m", "x", *flags, env=env)
        assert done.returncode == 0 and "gitgate: skipped" in done.stderr
        assert manager == "pre-commit" or done.stderr.count("\n") == 1
    done = team.agent.run("git", "push", "origin", "HEAD:main", env=env)
    assert done.returncode and "hint: " in done.stdout + done.stderr
    assert team.remote.git("rev-parse", "main") == team.base


def test_a_server_without_gitgate_refuses_and_gives_the_cure(team):
    shutil.copy(ROOT / "hooks/pre-receive", team.remote.path / "hooks")
    team.remote.git("config", "gitgate.python", team.folder / "gone")
    team.agent.commit(PATCH)
    done = team.agent.run("git", "push", "origin", "HEAD:main")
    assert done.returncode and "hint: install it there" in done.stderr


def damage(clone, ref, how):
    git_dir = clone.path / ".git"
    file, tip = git_dir / ref, clone.git("rev-parse", ref)
    if how in ("empty", "garbage", "unknown id"):
        file.write_text({"empty": "", "garbage": "\0\0junk", "unknown id": "1" * len(tip)}[how])
        return
    runs = clone.git("ls-tree", "-r", "--format=%(objectname)", ref, "run/").split()
    part = how.split()[-1]
    oid = runs[0] if part == "blob" else clone.git("rev-parse", f"{ref}:run")
    if part == "commit":
        oid = tip
        clone.git("pack-refs", "--all")
    (loose := git_dir / "objects" / oid[:2] / oid[2:]).unlink()
    if how.startswith("emptied"):
        loose.touch()


@pytest.mark.parametrize(
    ("ref", "how"),
    [
        *((OWN, how) for how in ("empty", "garbage", "unknown id", "lost commit", "lost tree")),
        *((OWN, how) for how in ("lost blob", "emptied blob", "emptied commit")),
        *((SHARED, how) for how in ("empty", "lost commit", "lost tree", "emptied blob")),
    ],
)
def test_a_damaged_ledger_is_named_and_its_repair_allows_nothing(make_team, ref, how):
    team = make_team(policy("true"))
    agent = team.agent
    agent.commit(PATCH)
    run = agent.json("verify")["id"]
    agent.json("sync")
    agent.json("revoke", run, "--reason", "a broken runner")
    agent.json("assume", "shop/text.py")
    agent.json("note", "unsynced")
    agent.json("note", "The last claim goes with the last commit.", "--on", "README.md")
    damage(agent, ref, how)
    for verb in ("check", "verify", "land", "sync", "doctor"):
        done = agent.gitgate(verb)
        said = done.stdout + done.stderr
        assert done.returncode in (2, 3) and f"{ref} is damaged" in said and REPAIR in said, said
        assert "cannot reach" not in said
        if verb == "check":
            team.drift(UNRELATED)  # From here on there is something to fetch.
    assert f"rebuilt {ref}" in agent.gitgate(*REPAIR.split()[1:]).stdout
    answer = agent.check()
    assert "assumption" in kinds(answer) and answer["exit"] == 11
    assert [note["text"] for note in agent.json("recall", "shop")["notes"]] == ["unsynced"]
    runs = {"evidence": [entry for entry in answer["evidence"] if entry["kind"] == "run"]}
    assert states(runs) == {"tests": "revoked"}
    assert agent.json("sync")["exit"] == 0
    agent.git("fetch", "--quiet")


@pytest.mark.parametrize("name", ["trees", "ledger"])
def test_a_damaged_ref_stops_a_push_but_no_commit(team, name):
    agent = team.agent
    agent.gitgate("init")
    (agent.path / ".gitgate.toml").unlink()
    agent.write({f".git/refs/gitgate/{name}": ""})
    agent.commit(PATCH)
    done = agent.run("git", "push", "origin", "HEAD:main")
    assert done.returncode and f"refs/gitgate/{name} is damaged" in done.stderr
    team.drift(RELATED)
    assert agent.gitgate("doctor", "--repair").returncode == 0
    assert agent.check()["verdict"] == "reverify"
