import os
import signal
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from conftest import BREAKING, GITGATE, PATCH, RELATED, UNRELATED, Clone, policy


def push(clone, *args):
    done = clone.run("git", "push", "origin", *args)
    return done.returncode == 0, done.stderr


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_a_branch_push_is_let_through_warned_and_refused(make_team):
    team = make_team(policy("true", scope="cone"))
    team.agent.install_hooks()
    team.agent.commit(PATCH)
    team.agent.gitgate("verify")
    for number, (files, stance) in enumerate(
        ((UNRELATED, "ok"), (RELATED, "warning"), (BREAKING, "refused"))
    ):
        team.drift(files)
        went, said = push(team.agent, f"work:topic{number}")
        assert went == (stance != "refused") and f"topic{number}, {stance}: " in said
        assert "no-verify" not in said
    assert push(team.agent, "work:wip/mine")[0]
    assert team.agent.git("rev-parse", "origin/main") == team.base


def test_a_push_to_the_target_needs_all_that_is_owed(make_team):
    team = make_team(policy("true"))
    team.agent.install_hooks()
    team.agent.commit(PATCH)
    assert not push(team.agent, "HEAD:main")[0]
    assert team.agent.run("git", "push", team.remote.path, "HEAD:main").returncode != 0
    team.agent.gitgate("verify")
    team.drift({"README.md": "# Theirs\n"})
    went, said = push(team.agent, "--force", "HEAD:main")
    assert not went and "discard" in said
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    assert push(team.agent, "HEAD:main")[0]


def test_every_pushed_ref_is_judged_and_not_the_workspace(team):
    team.agent.install_hooks()
    (team.agent.path / ".gitgate.toml").unlink()
    team.agent.commit(PATCH)
    team.agent.git("switch", "--quiet", "--create", "a-harmless", "main")
    team.agent.commit(UNRELATED)
    team.agent.git("tag", "--annotate", "v1", "--message", "v1", "work")
    team.drift(BREAKING)
    assert not push(team.agent, "a-harmless", "work")[0]
    assert push(team.agent, "a-harmless", "v1")[0]
    assert push(team.agent, "--delete", "a-harmless")[0]


def test_unknown_blocks_the_target_alone(team):
    team.agent.install_hooks()
    team.agent.commit(PATCH)
    team.agent.git("config", "remote.origin.pushurl", str(team.remote.path))
    team.agent.git("config", "remote.origin.url", str(team.folder / "gone"))
    went, said = push(team.agent, "work")
    assert went and "warning: cannot reach origin" in said
    assert not push(team.agent, "work:main")[0]


def test_a_remote_that_wants_a_password_gets_no_prompt(team):
    class Guarded(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    team.agent.install_hooks()
    script(team.folder / "askpass", f"#!/bin/sh\ntouch {team.folder}/asked\n")
    team.agent.git("config", "core.askPass", team.folder / "askpass")
    team.agent.git("config", "remote.origin.pushurl", team.remote.path)
    with HTTPServer(("127.0.0.1", 0), Guarded) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        team.agent.git("config", "remote.origin.url", f"http://127.0.0.1:{server.server_port}/x")
        said = team.agent.run("git", "push", "origin", "work", env={"no_proxy": "*"}).stderr
        server.shutdown()
    assert "prompts disabled" in said and not (team.folder / "asked").exists()


def test_the_first_push_to_an_empty_remote_goes_through(tmp_path):
    Clone(tmp_path).git("init", "--quiet", "--bare", "remote.git")
    Clone(tmp_path).git("clone", "--quiet", "remote.git", "clone")
    clone = Clone(tmp_path / "clone")
    assert clone.gitgate("init").returncode == 0
    clone.commit(PATCH)
    assert push(clone, "main")[0]


def test_init_detects_tests_is_repeatable_and_can_be_undone(team):
    agent, hooks = team.agent, team.agent.path / ".git/hooks"
    script(hooks / "pre-push", '#!/bin/sh\necho "$(basename "$0") $1 $(cat)" > seen.log\n')
    script(hooks / "post-commit", "#!/usr/bin/env python3\nopen('commit.log', 'w').close()\n")

    def everything():
        return (
            {p.name: p.read_bytes() for p in hooks.iterdir()},
            agent.git("config", "--list"),
            agent.git("status", "--short"),
        )

    before = everything()
    agent.gitgate("init")
    installed = everything()
    agent.gitgate("init")
    assert everything() == installed
    assert "python -m pytest -q" in (agent.path / ".gitgate.toml").read_text()
    assert agent.gitgate("verify").returncode == 0
    agent.git("commit", "--quiet", "--allow-empty", "--message", "Empty")
    assert push(agent, "work")[0]
    assert (agent.path / "seen.log").read_text().startswith("pre-push origin refs/heads/work ")
    assert (agent.path / "commit.log").exists()
    agent.gitgate("init", "--remove")
    assert everything() == before


def test_a_kept_hook_can_still_refuse_and_an_edited_policy_stays(team):
    script(team.agent.path / ".git/hooks/pre-push", "#!/bin/bash -e\n[[ 1 == 2 ]]\nexit 0\n")
    team.agent.gitgate("init")
    assert not push(team.agent, "work")[0]
    team.agent.write(policy("true"))
    team.agent.gitgate("init", "--remove")
    assert (team.agent.path / ".gitgate.toml").exists()


@pytest.mark.parametrize("hooks_path", [None, ".husky/_", "absolute"])
def test_hooks_run_in_every_worktree(team, hooks_path):
    if hooks_path:
        place = team.folder / "hooks" if hooks_path == "absolute" else hooks_path
        team.agent.git("config", "core.hooksPath", place)
    team.agent.git("worktree", "add", "--quiet", "-b", "side", "../linked")
    team.agent.gitgate("init")
    linked = Clone(team.folder / "linked")
    linked.commit(PATCH)
    team.drift(BREAKING)
    went, said = push(linked, "side")
    assert not went and "replan" in said


def test_a_commit_warns_of_drift_that_is_already_known(team):
    team.agent.gitgate("init")
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    team.agent.write(PATCH)
    team.agent.git("add", "--all")
    done = team.agent.run("git", "commit", "--message", "Cart")
    assert done.returncode == 0 and "warning: replan" in done.stderr
    assert team.agent.git("for-each-ref", "refs/gitgate/ledger")


def test_run_passes_through_streams_and_exit_code(team):
    done = team.agent.gitgate("run", "--", "sh", "-c", "cat; echo err >&2; exit 7", input="in")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "err\n")
    assert team.agent.gitgate("run", "--", "no-such-program").returncode == 2


def test_run_hands_on_the_terminal(team):
    leader, follower = os.openpty()
    done = team.agent.gitgate("run", "--", "test", "-t", "0", stdin=follower)
    os.close(leader), os.close(follower)
    assert done.returncode == 0


@pytest.mark.parametrize("trap, code", [("trap 'exit 9' TERM;", 9), ("", -signal.SIGTERM)])
def test_run_relays_signals(team, trap, code):
    command = [
        *GITGATE,
        "run",
        "--",
        "sh",
        "-c",
        f"{trap} sleep 0.3; echo up; while :; do sleep 0.1; done",
    ]
    with subprocess.Popen(command, cwd=team.agent.path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == code


def test_run_pins_the_base_before_an_agent_pulls(team):
    team.drift(RELATED)
    Clone(team.folder / "plan").write(PATCH)
    agent = "git pull -q origin main && cp -r ../plan/. . && git add -A && git commit -qm Cart"
    assert "reverify" in team.agent.gitgate("run", "--", "sh", "-c", agent).stderr
    answer = team.agent.check()
    assert (answer["verdict"], answer["candidate"]["base"]) == ("reverify", team.base)


@pytest.mark.parametrize("how", ["flag", "policy", "whole agent", "lenient"])
def test_strict_run_refuses_to_commit_on_replan(make_team, how):
    team = make_team({".gitgate.toml": "strict = true\n"} if how == "policy" else {})
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    team.agent.write(PATCH)
    team.agent.git("add", "--all")
    command = ["git", "commit", "--no-verify", "-m", "Cart"]
    command = ["sh", "-c", " ".join(command)] if how == "whole agent" else command
    done = team.agent.gitgate(
        "run", *(["--strict"] if how in ("flag", "whole agent") else []), "--", *command
    )
    assert "replan" in done.stderr
    assert done.returncode == {"whole agent": 1, "lenient": 0}.get(how, 11)
    assert (team.agent.git("rev-parse", "HEAD") == team.base) == (how != "lenient")
