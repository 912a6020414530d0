"""What is particular to one agent. `tests/live` shows the same with the agents themselves."""

import json

import pytest
from conftest import BREAKING, PATCH, Clone, policy
from test_agents import SKIP, answer, edited, event

from gitgate.integrations.agents import settings
from gitgate.integrations.agents.hookless import pushes_in_a_script
from gitgate.integrations.agents.vendors import VENDORS


def reply(clone, agent, name, **fields):
    done = clone.gitgate("hook", agent, input=json.dumps(event(name, clone.path, **fields)))
    return json.loads(done.stdout or "{}")


@pytest.mark.parametrize("agent", sorted(VENDORS.keys() - {"opencode"}))
def test_without_gitgate_a_hook_does_nothing(tmp_path, agent):
    vendor = VENDORS[agent]
    list(settings.install(tmp_path, agent))
    for entries in settings.read(tmp_path / vendor.settings)[1]["hooks"].values():
        ((_, _, entry),) = settings.ours_in(entries, vendor)
        done = Clone(tmp_path).run(
            "/bin/sh", "-c", entry[vendor.command_key], env={"PATH": "/none"}
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_hooks_that_are_there_are_brought_up_to_date_and_stay_tuned(tmp_path):
    old = {"type": "command", "timeout": 9, "command": "gitgate hook claude"}
    (file := tmp_path / ".claude/settings.json").parent.mkdir()
    file.write_text(
        json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash|Mine", "hooks": [old]}]}})
    )
    assert not settings.is_current(tmp_path, "claude")
    list(settings.install(tmp_path, "claude"))
    (group,) = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert group["matcher"] == "Bash|Mine|PowerShell|Monitor"
    assert group["hooks"][0]["timeout"] == 9 and "exit 0" in group["hooks"][0]["command"]
    assert settings.is_current(tmp_path, "claude")


def test_opencodes_plugin_comes_and_goes_and_spares_a_namesake(team):
    agent, file = team.agent, team.agent.path / VENDORS["opencode"].settings
    agent.gitgate("init", "--agent", "opencode")
    assert "tool.execute.before" in file.read_text()
    agent.gitgate("init", "--remove")
    assert agent.git("status", "--short") == ""
    agent.write({VENDORS["opencode"].settings: "// mine\n"})
    assert agent.gitgate("init", "--agent", "opencode").returncode == 2
    agent.gitgate("init", "--agent", "opencode", "--remove")
    assert file.read_text() == "// mine\n"


@pytest.mark.parametrize(
    ("agent", "tool"),
    [("copilot", "run_in_terminal"), ("claude", "Monitor"), ("claude", "PowerShell")],
)
def test_every_tool_that_runs_a_command_is_gated(tmp_path, agent, tool):
    said = reply(Clone(tmp_path), agent, "PreToolUse", tool_name=tool, tool_input={"command": SKIP})
    assert said["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_a_monitor_may_have_no_command(tmp_path):
    assert answer(event("PreToolUse", tmp_path, tool_name="Monitor", tool_input={"ws": {}})) == ""


def test_a_failed_command_and_a_subagent_that_edited_are_answered(make_team):
    agent = (team := make_team(policy("true"))).agent
    agent.write(PATCH)
    team.drift(BREAKING)
    assert reply(agent, "claude", "SubagentStop", agent_id="reader") == {}
    edit = {"tool_name": "Bash", "tool_input": {"command": "sed -i s/a/b/ x && false"}}
    said = reply(agent, "claude", "PostToolUseFailure", agent_id="writer", **edit)
    assert said["hookSpecificOutput"]["hookEventName"] == "PostToolUseFailure"
    assert reply(agent, "claude", "SubagentStop", agent_id="writer")["decision"] == "block"
    assert reply(agent, "copilot", "Stop")["hookSpecificOutput"]["decision"] == "block"


def test_under_gemini_a_commit_gets_its_trailer(team):
    agent = team.agent
    agent.install_hooks()
    line = "cat > notes <<END\ngit commit\nEND\ngit add -A && git commit -qm 'é git commit'"
    said = reply(
        agent, "gemini", "BeforeTool", tool_name="run_shell_command", tool_input={"command": line}
    )
    off = {"GIT_CONFIG_PARAMETERS": "'core.hooksPath'=''"}
    agent.run("sh", "-c", said["hookSpecificOutput"]["tool_input"]["command"], env=off, check=True)
    assert agent.git("log", "-1", "--format=%B") == f"é git commit\n\nGitgate-Base: {team.base}"
    assert (agent.path / "notes").read_text() == "git commit\n"


SCRIPTS = {
    "ship.sh": "set -e\ngit push origin HEAD\n",
    "outer": "#!/bin/sh\nsh ship.sh\n",
    "quiet.sh": "# git push comes later\necho hi\n",
    "ship.py": 'run(["git", "push"])\n',
    "README.md": "Then git push.\n",
    "package.json": json.dumps({"scripts": {"ship": "git push", "test": "jest"}}),
    "Makefile": "test:\n\tpytest\nrelease: test ship\nship:\n\t@git push\n",
}


@pytest.mark.parametrize(
    ("line", "pushes"),
    [
        *((line, True) for line in ("./outer", "python ship.py", "npm run ship", "make release")),
        *((line, False) for line in ("sh quiet.sh", "cat ship.sh", "npm test", "make", "git push")),
        ("python -m lint README.md", False),
    ],
)
def test_a_push_is_found_in_a_script(tmp_path, line, pushes):
    Clone(tmp_path).write(SCRIPTS)
    assert pushes_in_a_script(line, tmp_path) == pushes


def test_a_collision_with_another_worktree_is_told_once(team):
    team.agent.git("worktree", "add", "--quiet", "-b", "zones", team.folder / "zones")
    team.agent.write(PATCH)
    assert edited(team.agent) == ""
    Clone(team.folder / "zones").write(BREAKING)
    said = edited(team.agent)
    assert "zones changed vat" in said and "shop/cart.py:5" in said
    assert edited(team.agent) == ""


@pytest.mark.parametrize("program", ["~/gitgate", '"$HOME"/gitgate'])
def test_a_hook_whose_path_the_shell_expands_still_runs(tmp_path, program):
    (tmp_path / "gitgate").symlink_to("/bin/echo")
    command = installed_over(tmp_path, f"{program} hook claude")
    done = Clone(tmp_path).run("/bin/sh", "-c", command, env={"HOME": str(tmp_path)})
    assert done.stdout == "hook claude\n"


def test_a_hook_that_names_a_deleted_python_is_mended(tmp_path):
    assert "/gone" not in installed_over(tmp_path, "/gone/python -P -m gitgate hook claude")


def installed_over(root, command):
    (file := root / ".claude/settings.json").parent.mkdir()
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}))
    list(settings.install(root, "claude"))
    return json.loads(file.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]


def test_under_gemini_other_work_does_not_get_this_works_base(team):
    team.agent.install_hooks()
    team.agent.git("worktree", "add", "--quiet", "-b", "old", "inner")
    for start, is_ours in {"cd inner": 0, "git switch main": 0, "git switch -c new": 1}.items():
        call = {"command": f"{start} && git commit -m x"}
        said = reply(
            team.agent, "gemini", "BeforeTool", tool_name="run_shell_command", tool_input=call
        )
        assert ("Gitgate-Base" in json.dumps(said)) == is_ours, start
