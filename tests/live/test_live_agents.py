"""The real agents, driven by a scripted model. They run only by `pytest tests/live`.

That needs npm, unshare and ip. LIVE_AGENTS names a folder in which to keep the agents installed.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from agents import SHELLS, Agent, install
from conftest import BREAKING, PATCH, Clone, policy

CART = PATCH["shop/cart.py"]
MENDED = CART.replace("vat(cents)", "vat(cents, zone=1)")
TESTS = policy("grep -q zone shop/cart.py")
DONE = {"say": "Done."}


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    folder = Path(os.environ.get("LIVE_AGENTS") or tmp_path_factory.mktemp("agents"))
    install(folder)
    return folder


@pytest.fixture
def team(make_team):
    return make_team(TESTS)


def set_up(name, packages, team, *flags, clone=None):
    """With no git hooks, so that only the agent's own can stop a push."""
    agent = Agent(name, packages, clone or team.agent)
    assert agent.clone.gitgate("init", "--agent", name, *flags, env=agent.env).returncode == 0
    (team.agent.path / ".git/info/exclude").write_text(f".{name}/\n")
    if name == "codex":
        trust_hooks(agent, packages, team.agent.path)
    return agent


def trust_hooks(agent, packages, project):
    """As `/hooks` does, with the names and hashes that Codex itself gives."""
    agent.set(".codex/config.toml", f'[projects."{project}"]\ntrust_level = "trusted"\n')
    assert "not trusted" in agent.clone.gitgate("doctor", env=agent.env).stdout
    questions = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(agent.clone.path)]}},
    ]
    isolated = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*isolated, packages / "node_modules/.bin/codex", "app-server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=agent.env, text=True, **pipes) as server:
        print(*map(json.dumps, questions), sep="\n", file=server.stdin, flush=True)
        answer = next(said for said in map(json.loads, server.stdout) if said.get("id") == 2)
    for hook in answer["result"]["data"][0]["hooks"]:
        state = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        agent.set(".codex/config.toml", state)
    assert "has gitgate's hooks" in agent.clone.gitgate("doctor", env=agent.env).stdout


def write(text):
    return f"printf %s {shlex.quote(text)} > shop/cart.py"


def break_the_target(team):
    team.colleague.commit(BREAKING, "Tax by zone")
    return f"git -C {team.colleague.path} push --quiet"


def has_branch(team):
    return bool(team.remote.git("branch", "--list", "work"))


@pytest.mark.parametrize("name", SHELLS)
def test_a_whole_session(name, packages, team):
    agent = set_up(name, packages, team)
    agent.flags = ["--sandbox", "danger-full-access"] if name == "codex" else []
    start, drift, _, denial, _, owed, verified = agent.run(
        agent.shell(write(CART), meanwhile=break_the_target(team)),
        agent.shell("git add shop && git commit -qm Cart"),
        agent.shell("git push origin HEAD"),
        agent.shell(f"git pull -q --rebase origin main && {write(MENDED)}"),
        DONE,
        agent.shell("git commit -qam Zone && gitgate verify"),
        DONE,
    )
    assert "this work is planned against" in start
    assert "def vat(cents, *, zone)" in drift
    assert "gitgate refused this push" in denial and not has_branch(team)
    assert "cannot land yet" in owed and "gitgate verify" in owed
    assert "tests: passed" in verified


@pytest.mark.parametrize("name", SHELLS)
def test_a_colleague_without_gitgate_can_work(name, packages, team):
    agent = set_up(name, packages, team)
    agent.flags = ["--sandbox", "danger-full-access"] if name == "codex" else []
    (agent.folder / "bin/gitgate").unlink()
    assert len(agent.run(agent.shell(write(CART)), DONE)) == 2
    assert (team.agent.path / "shop/cart.py").read_text() == CART


def test_codex_verifies_in_its_sandbox_in_a_linked_worktree(packages, team):
    team.agent.git("worktree", "add", "--quiet", linked := team.folder / "linked")
    agent = set_up("codex", packages, team, clone=Clone(linked))
    # All of the test's files are under /tmp, which the sandbox would otherwise leave open.
    agent.flags = [
        "--sandbox",
        "workspace-write",
        "-c",
        "sandbox_workspace_write.exclude_slash_tmp=true",
    ]
    heard = agent.run(
        agent.shell(write(MENDED), meanwhile=break_the_target(team)),
        agent.shell("git add shop; gitgate verify"),
        DONE,
    )
    assert "Read-only file system" in heard[2] and "tests: passed" in heard[2]
    assert len(heard) == 3  # The end of the turn asked for nothing.


def test_gemini_from_a_subfolder_with_no_git_hooks(packages, team):
    team.agent.install_hooks()
    team.agent.write({"publish.sh": "git push origin HEAD\n"})
    agent = set_up("gemini", packages, team, "--user")
    agent.start = team.agent.path / "shop"
    heard = agent.run(
        agent.shell(f"cd .. && {write(CART)}", meanwhile=break_the_target(team)),
        agent.shell("git add . && git commit -qm Cart"),
        agent.shell("sh ../publish.sh"),
    )
    assert f"Gitgate-Base: {team.base}" in team.agent.git("log", "-1", "--format=%B")
    assert "gitgate refused this script" in heard[3] and not has_branch(team)
