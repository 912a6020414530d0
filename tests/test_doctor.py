"""`doctor` against real hooks: it passes where git would reach gitgate, and nowhere else."""

import shutil

import pytest
from conftest import PATCH, Clone, policy

from gitgate.git.repo import Repo
from gitgate.integrations import doctor, probe
from gitgate.integrations.hookproof import check_hooks
from gitgate.integrations.install import install

GATE = 'gitgate hook pre-push "$@"'


def init(clone):
    list(install(Repo.discover(clone.path)))


def script(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text + "\n")
    file.chmod(0o755)


def hooks(clone):
    return list(check_hooks(Repo.discover(clone.path)))


def failures(clone):
    return [c for c in doctor.examine(Repo.discover(clone.path)) if c.status == "failed"]


def test_it_fails_before_init_passes_after_and_changes_nothing(make_team):
    team = make_team(policy())
    agent = team.agent
    script(agent.path / ".git/hooks/pre-push", "#!/bin/sh\ntouch ran")
    agent.git("worktree", "add", "--quiet", "../linked")
    done = agent.gitgate("doctor")
    assert done.returncode == 2 and done.stdout.count("fix: gitgate init") == 2
    init(agent)
    team.drift(PATCH)
    before = agent.state(), team.remote.git("for-each-ref")
    answer = agent.json("doctor")
    assert (answer["exit"], answer["ok"]) == (0, True)
    assert {c["status"] for c in answer["checks"]} == {"ok"}
    proven = [c["worktree"] for c in answer["checks"] if c["name"] == "hook"]
    assert proven == [str(agent.path), str(team.folder / "linked")]
    assert (agent.state(), team.remote.git("for-each-ref")) == before
    assert not list(team.folder.glob("*/ran"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("chmod -x .git/hooks/pre-push", "not executable"),
        ("echo 'touch ran' > .git/hooks/pre-push", "does not call gitgate"),
        ("echo 'exit 0' > .git/hooks/prepare-commit-msg", "does not call gitgate"),
        ("sed -i '3a exit 0' .git/hooks/pre-push", "did not reach gitgate"),
        ("git config core.hooksPath elsewhere", "core.hooksPath is elsewhere"),
        ("git config core.hooksPath /dev/null", "turns hooks off"),
        ("git config --global core.hooksPath ''", "turns hooks off"),
        ("git config --unset gitgate.python", "gitgate.python is not set"),
        ("git config gitgate.python $(which false)", "did not reach gitgate"),
    ],
)
def test_a_broken_hook_is_named_and_its_fix_works(team, damage, cause):
    agent = team.agent
    init(agent)
    agent.run("sh", "-c", damage, check=True)
    (failed,) = [check for check in hooks(agent) if check.status == "failed"]
    assert cause in failed.message and not (agent.path / "ran").exists()
    if failed.fix == "gitgate init":
        init(agent)
    else:
        agent.run("sh", "-c", failed.fix, check=True)
    assert [check.status for check in hooks(agent)] == ["ok"]


def test_a_python_that_is_gone_warns_only_while_the_path_has_gitgate(team, monkeypatch):
    init(team.agent)
    team.agent.git("config", "gitgate.python", "/gone/python")
    assert [check.status for check in hooks(team.agent)] == ["ok", "warning"]
    tools = team.folder / "tools"
    tools.mkdir()
    for name in ("git", "cat", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    (check,) = hooks(team.agent)
    assert check.status == "failed" and "/gone/python, which is gone" in check.message


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ('exec "$(dirname "$0")/inner" "$@"', "ok", "through your own hook"),
        (f"#!/bin/sh\n{GATE} || true", "failed", "ignores gitgate's refusal"),
        (f"#!/bin/sh\ncat >/dev/null\n{GATE}", "failed", "list of refs"),
        ("#!/bin/sh\ngitgate hook pre-push", "failed", "arguments"),
        (f"#!/bin/sh\n# {GATE}\ntouch ran", "failed", "does not call gitgate"),
        (f"#!/gone/sh\n{GATE}", "failed", "not found"),
        (f"#!/bin/sh\ngit push --no-verify origin work\n{GATE}", "ok", "through your own hook"),
    ],
)
def test_a_hook_of_the_users_own_is_tried_for_real(team, text, status, message):
    script(team.agent.path / ".git/hooks/pre-push", text)
    script(team.agent.path / ".git/hooks/inner", f"#!/bin/sh\n{GATE}")
    first = hooks(team.agent)[0]
    assert first.status == status and message in first.message
    assert not (team.agent.path / "ran").exists() and not team.remote.git("branch", "-l", "work")


def test_a_hook_that_hangs_is_ended(team, monkeypatch):
    monkeypatch.setattr(probe, "WAIT", 0.1)
    script(team.agent.path / ".git/hooks/pre-push", f"#!/bin/sh\nsleep 600\n{GATE}")
    assert "did not reach gitgate in" in hooks(team.agent)[0].message


def test_the_probe_lets_no_push_through(team):
    init(team.agent)
    done = team.agent.run("git", "push", "origin", "work", env={"GITGATE_PROBE": str(team.folder)})
    assert done.returncode and "GITGATE_PROBE is set" in done.stderr


def test_each_worktree_is_tried_with_its_own_settings(team):
    agent, linked = team.agent, Clone(team.folder / "linked")
    for name in ("linked", "gone"):
        agent.git("worktree", "add", "--quiet", f"../{name}")
    shutil.rmtree(team.folder / "gone")
    init(agent)
    agent.git("config", "extensions.worktreeConfig", "true")
    linked.git("config", "--worktree", "core.hooksPath", "mine")
    checks = doctor.examine(Repo.discover(agent.path))
    found = {check.worktree.name: check.status for check in checks if check.worktree}
    assert found == {"agent": "ok", "linked": "failed", "gone": "warning"}
    init(agent)
    assert hooks(linked)[0].status == "ok"


def test_a_server_needs_its_pre_receive(team):
    (failed,) = failures(team.remote)
    assert "no pre-receive hook" in failed.message
    init(team.remote)
    assert not failures(team.remote)
    team.remote.git("symbolic-ref", "HEAD", "refs/heads/gone")
    assert [check.name for check in failures(team.remote)] == ["target"]


def test_the_target_and_both_policies_are_checked(team):
    def faults():
        return [check.message for check in failures(team.agent) if check.name != "hook"]

    assert not faults()
    team.drift({".gitgate.toml": '[trust]\nallowed_signers = "keys"\n'})
    team.agent.write({".gitgate.toml": "stritc = true\n"})
    theirs, ours = faults()
    assert "keys, which is missing or empty on origin/main" in theirs
    assert "in the workspace has an unknown key 'stritc'" in ours
    team.agent.git("remote", "set-url", "origin", team.folder / "gone.git")
    assert "cannot reach origin" in faults()[0]


def test_an_old_git_and_a_grammar_that_cannot_parse_fail(team, monkeypatch):
    monkeypatch.setattr(doctor, "_OLDEST_GIT", (99, 0))
    monkeypatch.setitem(doctor._SAMPLES, ".go", b"func (")
    found = {check.name: check.message for check in failures(team.agent)}
    assert "too old" in found["git"] and "the grammar for .go" in found["grammars"]


RULES = '  rules:\n    - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n'


@pytest.mark.parametrize(
    ("start", "ours", "theirs", "status"),
    [
        ("", "", "", None),
        ("", RULES, "", "failed"),
        ("", "", RULES, "failed"),
        ("", RULES, RULES, "ok"),
        (f"workflow:\n{RULES}", "", "", None),
    ],
)
def test_gitgate_must_be_in_the_gitlab_pipeline_that_blocks(team, start, ours, theirs, status):
    jobs = f"gitgate:\n  script: [a]\n{ours}\nlint:\n  script: [b]\n{theirs}"
    team.agent.write({".gitlab-ci.yml": start + jobs})
    checks = team.agent.json("doctor")["checks"]
    assert next((check["status"] for check in checks if check["name"] == "ci"), None) == status


def test_codex_needs_its_hooks_in_the_main_worktree_and_trusted(team, tmp_path):
    def diagnosis():
        checks = linked.json("doctor", env={"CODEX_HOME": str(tmp_path)})["checks"]
        return next((c["status"], c["fix"]) for c in checks if c["name"] == "agent")

    team.agent.git("worktree", "add", "--quiet", tmp_path / "linked")
    (linked := Clone(tmp_path / "linked")).gitgate("init", "--agent", "codex")
    assert diagnosis() == ("failed", "open /hooks in Codex")
    (team.agent.path / ".codex/hooks.json").unlink()
    assert diagnosis() == ("failed", "gitgate init --agent codex")
