"""The agents' hooks: shell lines and settings in tables, and whole sessions for real."""

import json
import sys

import pytest
from conftest import BREAKING, PATCH, RELATED, UNRELATED, Clone, policy

from gitgate.errors import UsageError
from gitgate.integrations.agents import gitline, settings, shell, skips
from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.respond import respond
from gitgate.integrations.agents.triage import needs_a_look
from gitgate.integrations.agents.vendors import VENDORS


def event(name, folder, **fields):
    return {"hook_event_name": name, "session_id": "s", "cwd": str(folder), **fields}


def before(line, folder):
    return event("PreToolUse", folder, tool_name="Bash", tool_input={"command": line})


def answer(fields):
    """What `gitgate hook` would say, without the cost of a process."""
    read = Event(json.dumps(fields).encode())
    words, remark, _ = respond(read) if needs_a_look(read) else ("", "", "")
    assert "fault in gitgate" not in words + remark
    return words


def edited(clone):
    return answer(event("PostToolUse", clone.path, tool_name="Edit", tool_input={}))


def steps(line):
    return list(gitline.steps(shell.commands(line, "/r")))


@pytest.fixture
def broken(team):
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    return team


PUSHES = {
    "git push": "/r",
    "cd x && git -C y push": "/r/x/y",
    "(cd x; ls); git push 2>&1 | tail -3": "/r",
    "cd x && git push 2>&1 | tail": "/r/x",
    "cd x | cat; git push": "/r",
    "pushd x; pushd y; popd; git push": "/r/x",
    "cd x; cd -; git push": "/r",
    'D="a b"; cd "$D/c" && git push': "/r/a b/c",
    'cd "$(mktemp -d)" && git push': shell.UNKNOWN,
    "git --git-dir x/.git -c a.b=c --no-pager push": "/r/x",
    "GIT_DIR=/s/.git git push": "/s",
    "env -C x A=1 sudo -u me timeout -k 1 5 nice -n 1 command /usr/bin/git push": "/r/x",
    "time git \\\n push": "/r",
    "echo a | xargs -n 1 git push origin": "/r",
    "bash -lc 'cd x; git push'": "/r/x",
    'eval "cd x"; sh -c "git push"': "/r/x",
    'echo "$(git push)"': "/r",
    "A=`git push` true": "/r",
    "bash <<'E'\ngit push\nE": "/r",
    "cat <<'E' | sh\ngit push\nE": "/r",
    "cat <<E >f && git push\nwords\nE": "/r",
    "cat <<E >f; git push\nwords\nE": "/r",
    "sh <<< 'git push'": "/r",
    "echo 'git push' | sh": "/r",
    "if true; then 'git' pu\\sh; fi": "/r",
    "git >/dev/null push": "/r",
    "git -c alias.p=push p": "/r",
    "git -c 'alias.p=!cd x; git push' p": "/r/x",
    "gitgate run -- git push": "/r",
    "direnv exec . git.exe push": "/r",
    '"$GIT" push': "/r",
    "git $(echo push)": "/r",
    "git config alias.p push && git p": "/r",
    "bash -c -e 'git push'": "/r",
    "trap 'git push' EXIT": "/r",
    "git submodule foreach --recursive 'git push'": shell.UNKNOWN,
    "gh pr merge --squash": "/r",
    "gh -R a/b pr merge 7": "/r",
    "gh api -X PUT repos/a/b/pulls/7/merge": "/r",
}


@pytest.mark.parametrize("line", PUSHES)
def test_a_push_is_found_with_its_folder(line):
    assert needs_a_look(Event(json.dumps(before(line, "/r")).encode()))
    assert [step.folder for step in steps(line) if gitline.is_gated(step)] == [PUSHES[line]]


@pytest.mark.parametrize(
    "line",
    [
        'echo "git push"',
        "echo git push --no-verify",
        "ls # git push",
        "grep -r 'gh pr merge' .",
        "cat <<'E' >notes\ngit push --no-verify\n$(git push)\nE",
        "git commit -m \"$(cat <<'E'\nIt's done\n\ngit push --no-verify (later)\nE\n)\"",
        'git commit -m "--no-verify"',
        "git commit -am -n",
        "git commit -mnew -uno -- -n",
        "git merge -n --no-verify-signatures x",
        "git stash push",
        "cat <<'EOF' > a.sh; chmod +x a.sh\ngit push --no-verify\nEOF",
        "export SKIP=1 GITGATE_SHARD=1/2",
        "rm .git/hooks/*.sample; sed -n 1p .git/hooks/pre-push",
        "git log -n 3 --grep push",
        "git config core.hooksPath",
        "git config --get core.hooksPath x",
        "HUSKY=0 npm ci && git commit -m x",
        "command -v git push",
        "gh pr merge --disable-auto",
        "gh pr view --json merge",
        "chmod +x .git/hooks/pre-push; cat .git/hooks/pre-push",
        "gitgate approve --help",
    ],
)
def test_other_lines_pass(line):
    assert not any(gitline.is_gated(s) or skips.objection(s) for s in steps(line))


@pytest.mark.parametrize(
    "line",
    [
        "git push --no-verify",
        "git push origin >log work --no-veri",
        "git commit -anm x",
        "git commit -m x -n",
        "F=--no-verify; git commit $F",
        "git merge --no-verify x",
        "git -c core.hookspath=/dev/null commit",
        "git --config-env=core.hooksPath=X push",
        "git config --local core.hooksPath /dev/null",
        "git config set core.hooksPath x",
        "git config --unset gitgate.python",
        "git config --remove-section gitgate",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=x git push",
        "GIT_CONFIG_PARAMETERS=\"'core.hooksPath'='x'\" git push",
        "HUSKY=0 git commit",
        "export LEFTHOOK=0; git push",
        "export HUSKY=0",
        "env SKIP=gitgate sh -c 'git push'",
        "git send-pack origin main",
        "rm -f .git/hooks/pre-push",
        "cd .git/hooks && chmod -x pre-push",
        "echo > .git/hooks/pre-push",
        "pre-commit uninstall",
        "rm .git/hooks/pre-*",
        "rm $(git rev-parse --git-path hooks)/pre-push",
        "cd .git && sed -i '2i exit 0' hooks/pre-push",
        "find .git/hooks -type f -delete",
        "export HUSKY=0; echo ok",
        "git config alias.ci 'commit --no-verify'",
        "gitgate init --agent claude --remove",
        "python -m gitgate approve",
    ],
)
def test_skipping_is_denied(line):
    said = answer(before(line, "/r"))
    assert "hooks" in said or "reviewer" in said
    assert "--no-verify" not in said


def test_what_is_pushed_is_what_is_judged(broken):
    agent = broken.agent
    agent.git("tag", "v1")
    agent.git("branch", "clean", broken.base)
    agent.git("config", "alias.up", "push origin")
    for line in ("git up work", "git push --all", 'git push origin "$(git branch --show-current)"'):
        assert "replan" in answer(before(line, agent.path)), line
    for rest in ("-n", "origin :work", "-d origin work", "origin v1", "--tags", "origin clean"):
        assert answer(before(f"git push {rest}", agent.path)) == "", rest
    assert answer(before("git push origin HEAD:wip/cart", agent.path)) == ""
    assert "cannot tell" in answer(before("git push origin $(cat name)", agent.path))
    agent.git("switch", "--quiet", "main")
    for move in (
        "merge work",
        "pull . work",
        "rebase work",
        "reset work",
        "cherry-pick main..work",
    ):
        assert "replan" in answer(before(f"git {move} && git push", agent.path)), move
    for move in ("branch -f clean work", "fetch . work:clean", "update-ref refs/heads/clean work"):
        assert "replan" in answer(before(f"git {move} && git push origin clean", agent.path)), move
    assert "replan" in answer(before("git switch - && git push origin HEAD", agent.path))
    assert "cannot tell" in answer(before("false && cd ..; git push origin work", agent.path))
    assert "cannot find" in answer(before("gh pr merge 7", agent.path))
    assert "cannot tell" in answer(before("gh pr checkout 7 && gh pr merge", agent.path))
    agent.git("push", "--quiet", "origin", "work:refs/pull/7/head")
    assert "replan" in answer(before("gh pr merge 7", agent.path))


def test_a_commit_earlier_in_the_line_is_judged(team):
    team.agent.write(PATCH)
    team.drift(BREAKING)
    line = "git switch -c new && git add -A && git commit -m Cart && git push -u origin new"
    assert "replan" in answer(before(line, team.agent.path))


def test_a_merge_needs_what_a_branch_does_not(make_team):
    team = make_team(policy("true"))
    agent = team.agent
    agent.commit(PATCH)
    team.drift(UNRELATED)
    assert answer(before("git push origin work", agent.path)) == ""
    for line in ("gh pr merge", "git push origin HEAD:main"):
        assert "gitgate verify" in answer(before(line, agent.path))
    assert agent.gitgate("verify").returncode == 0
    assert answer(before("gh pr merge", agent.path)) == ""
    assert "discard" in answer(before("git push origin +HEAD:main", agent.path))
    team.remote.path.rename(team.folder / "gone")
    assert "cannot reach" in answer(before("gh pr merge", agent.path))


def test_an_event_without_a_name_is_known_by_its_keys():
    shell_tool = {"tool_name": "run_shell_command", "tool_input": {"command": SKIP}}
    assert "refused" in answer({"command": SKIP, "cwd": "", "workspace_roots": ["/"]})
    assert "refused" in answer({"cwd": "/", **shell_tool})
    assert answer({"cwd": "/", "tool_response": {}, **shell_tool}) == ""
    assert answer({"cwd": "/", "toolName": "view", "toolArgs": "{bad"}) == ""


def test_a_fault_denies(team, monkeypatch):
    monkeypatch.setattr("gitgate.integrations.agents.pushes.rulings", None)
    words, *_ = respond(Event(json.dumps(before("git push", team.agent.path)).encode()))
    assert words.startswith("gitgate refused")


SKIP = "git commit --no-verify"
DENIALS = {
    "claude": (before(SKIP, "/"), ["hookSpecificOutput", "permissionDecision"]),
    "codex": (before(["bash", "-lc", SKIP], "/"), ["hookSpecificOutput", "permissionDecision"]),
    "cursor": (event("beforeShellExecution", "", command=SKIP), ["permission"]),
    "gemini": (
        event("BeforeTool", "/", tool_name="run_shell_command", tool_input={"command": SKIP}),
        ["decision"],
    ),
    "copilot": (
        {"cwd": "/", "toolName": "bash", "toolArgs": json.dumps({"command": SKIP})},
        ["permissionDecision"],
    ),
    "opencode": (before(SKIP, "/"), ["hookSpecificOutput", "permissionDecision"]),
}


@pytest.mark.parametrize("agent", VENDORS)
def test_each_agent_is_denied_in_its_own_form(tmp_path, agent):
    fields, keys = DENIALS[agent]
    done = Clone(tmp_path).gitgate("hook", agent, input=json.dumps(fields))
    reply = json.loads(done.stdout)
    for key in keys:
        reply = reply[key]
    assert (reply, done.returncode) == ("deny", 0)


@pytest.mark.parametrize("text", ["", "{", "[]", "{} x", json.dumps(before(7, "/"))])
def test_a_malformed_event_is_reported(tmp_path, text):
    done = Clone(tmp_path).gitgate("hook", "claude", input=text)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot read claude's event" in done.stderr


@pytest.mark.parametrize("line", ["pytest -q", "git -C x status && git commit -m 'Add a cart'"])
def test_an_unrelated_command_imports_next_to_nothing(tmp_path, line):
    def imported(*args):
        sent = json.dumps(before(line, tmp_path))
        done = Clone(tmp_path).run(sys.executable, "-X", "importtime", *args, input=sent)
        assert (done.returncode, done.stdout) == (0, "")
        return {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}

    extra = imported("-c", "import gitgate.__main__ as m; m.main()", "hook", "claude")
    assert all(name.startswith("gitgate") for name in extra - imported("-c", "import json"))


def test_drift_is_told_once_with_both_definitions(team):
    agent = team.agent
    agent.write(PATCH)
    team.drift(UNRELATED)
    assert edited(agent) == ""
    team.drift(BREAKING, "Zones \x1b[2J")
    state, said = agent.state(), edited(agent)
    assert "| def vat(cents):" in said and "| def vat(cents, *, zone):" in said
    assert "\x1b" not in said and agent.state() == state
    agent.write({"shop/cart.py": PATCH["shop/cart.py"].replace("cents", "amount")})
    assert edited(agent) == ""


def test_after_a_command_only_fetched_drift_is_told(team):
    after = event("PostToolUse", team.agent.path, tool_name="Bash", tool_input={"command": "ls"})
    team.agent.write(PATCH)
    team.drift(RELATED)
    assert answer(after) == ""
    assert not needs_a_look(Event(json.dumps(after).encode()))
    team.agent.git("fetch", "--quiet")
    said = answer(after)
    assert "cents * RATE" in said and "RATE * cents" in said


def test_the_start_pins_the_base_and_a_new_session_pins_anew(team):
    agent, start = team.agent, event("SessionStart", team.agent.path, source="startup")
    answer(start)
    first = team.drift(UNRELATED)
    agent.git("pull", "--quiet", "origin", "main")
    assert first[:7] in answer({**start, "session_id": "next"})
    team.drift(RELATED)
    agent.git("pull", "--quiet", "origin", "main")
    answer({**start, "session_id": "next", "source": "compact"})
    agent.commit(PATCH)
    assert agent.check()["candidate"]["base"] == first


def test_the_start_offers_the_notes_that_hold_and_fit(team):
    agent = team.agent
    agent.gitgate("note", "vat rounds\ndown", "--on", "shop/tax.py::vat")
    agent.gitgate("note", "slug keeps spaces", "--on", "shop/text.py::slug")
    agent.gitgate("note", "long " * 1990)
    agent.write(UNRELATED)
    said = answer(event("SessionStart", agent.path))
    assert '"vat rounds\\ndown"' in said and "slug keeps" not in said
    assert said.endswith("1 more note: gitgate recall")


def test_the_end_reports_what_is_owed_without_looping(make_team):
    agent = make_team(policy("true")).agent
    stop = event("Stop", agent.path)
    assert answer(stop) == ""
    agent.write(PATCH)
    assert answer({**stop, "stop_hook_active": True}) == ""
    assert "gitgate verify" in answer(stop)
    assert answer(stop) == ""


@pytest.mark.parametrize("agent", sorted(VENDORS.keys() - {"opencode"}))
def test_settings_keep_what_is_there(tmp_path, agent):
    vendor = VENDORS[agent]
    name, file = list(vendor.events)[1], tmp_path / vendor.settings
    theirs = {"command": "lint && gitgate hook mine"}
    own = {"version": 1, "é": [1.5], "hooks": {name: [{"hooks": [theirs]}, theirs], "Other": []}}
    original = ("\ufeff" + json.dumps(own, indent="\t", ensure_ascii=False)).replace("\n", "\r\n")
    file.parent.mkdir(parents=True)
    file.write_bytes(original.encode())
    for _ in range(2):
        list(settings.install(tmp_path, agent))
    assert file.read_text().count(f'; gitgate hook {agent}"') == len(vendor.events)
    list(settings.remove(tmp_path, agent))
    assert file.read_bytes() == original.encode()


@pytest.mark.parametrize(
    "text", [b"{ // why\n}", b"[]", b'{"hooks": {"Stop": 1}}', b'{"a": 1, "a": 2}', b"\xff"]
)
@pytest.mark.parametrize("change", [settings.install, settings.remove])
def test_unreadable_settings_are_left_alone(tmp_path, text, change):
    (file := tmp_path / ".claude/settings.json").parent.mkdir()
    file.write_bytes(text)
    with pytest.raises(UsageError, match="left alone"):
        list(change(tmp_path, "claude"))
    assert file.read_bytes() == text


def test_the_installed_command_gates_a_push_and_comes_out_again(broken):
    agent = broken.agent
    agent.gitgate("init", "--agent", "claude", "--agent", "copilot")
    hooks = json.loads((agent.path / ".claude/settings.json").read_text())["hooks"]
    command = hooks["PreToolUse"][0]["hooks"][0]["command"]
    sent = json.dumps(before("cd agent && git push origin work", broken.folder))
    reply = json.loads(agent.run("sh", "-c", command, input=sent).stdout)["hookSpecificOutput"]
    assert "replan" in reply["permissionDecisionReason"]
    agent.gitgate("init", "--agent", "claude", "--remove")
    assert agent.git("status", "--short") == "?? .github/"
    agent.gitgate("init", "--remove")
    assert not (agent.path / ".github").exists()


def test_run_gates_aider_though_it_skips_hooks(team):
    aider = team.folder / "aider"
    aider.write_text('#!/bin/sh\ngit add -A && git commit -qm "$2" --no-verify --allow-empty\n')
    aider.chmod(0o755)
    team.agent.write(PATCH)
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    assert team.agent.gitgate("run", "--strict", "--", aider, "-m", "Cart").returncode == 1
    assert team.agent.git("rev-parse", "HEAD") == team.base
    assert "replan" in team.agent.gitgate("run", "--", aider, "-m", "Cart").stderr
    assert f"Gitgate-Base: {team.base[:7]}" in team.agent.git("log", "-1", "--format=%B")
