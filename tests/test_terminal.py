"""What people see: colour, progress, help and completion."""

import io
import os
import subprocess
import sys

import pytest
from conftest import BREAKING, GITGATE, PATCH, Clone

from gitgate import progress


def on_a_terminal(clone, **env):
    leader, follower = os.openpty()
    with os.fdopen(leader, "rb", buffering=0) as screen:
        env = {"TERM": "xterm", "NO_COLOR": "", **env}
        clone.run(*GITGATE, "check", env=env, capture_output=False, stdout=follower)
        os.close(follower)
        return screen.read(10_000).decode()


def test_colour_is_for_a_terminal_that_wants_it(team):
    team.agent.commit(PATCH)
    team.drift(BREAKING, "Paint it \x1b[35mpink")
    shown = on_a_terminal(team.agent)
    assert shown.startswith("\x1b[31m\x1b[1mreplan:") and "\x1b[35m" not in shown
    piped = team.agent.gitgate("check").stdout
    assert "\x1b" not in piped and "Paint it" in piped
    assert on_a_terminal(team.agent, NO_COLOR="1").replace("\r", "") == piped


def test_progress_shows_on_a_terminal_and_then_goes(monkeypatch):
    token = progress.is_wanted.set(True)
    for is_terminal, shown in ((False, ""), (True, "\rparsing: 0/1\x1b[K\r\x1b[K")):
        monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
        stream.isatty = lambda answer=is_terminal: answer
        assert (list(progress.counted(["a"], "parsing", quiet=0)), stream.getvalue()) == (
            ["a"],
            shown,
        )
    progress.is_wanted.reset(token)


def test_help_is_grouped_and_has_examples(team):
    assert "\nClaims:\n  approve" in team.agent.gitgate("--help").stdout
    assert "Example:\n    gitgate check --for push" in team.agent.gitgate("check", "-h").stdout


def test_bash_completes_verbs_and_harmless_branch_names(team):
    for name in ("wish", "w$(x)"):
        team.agent.git("branch", name)
    script = """eval "$(gitgate completion bash)"
    ask() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=(); _gitgate_completion gitgate; }
    ask gitgate ver; echo "${COMPREPLY[*]}"; ask gitgate check --head w; echo "${COMPREPLY[*]}"
    """
    printed = subprocess.check_output(["bash", "-c", script], cwd=team.agent.path, text=True)
    assert printed == "verify\nwish work\n"


@pytest.mark.parametrize("words", [["approve"], ["note", "vat rounds down"]])
def test_a_claim_that_would_expire_at_once_is_refused(team, words):
    team.agent.write(PATCH)
    done = team.agent.gitgate(*words, "--expires", "0")
    assert done.returncode == 2 and "expire at once" in done.stderr
    assert team.agent.git("for-each-ref", "refs/gitgate") == ""


def test_a_bad_flag_is_json_where_json_was_asked_for(tmp_path):
    nowhere = Clone(tmp_path)
    for flags in (["--for", "deploy"], ["--deploy"]):
        answer = nowhere.json("check", *flags)
        assert (answer["exit"], answer["allowed"]) == (2, False) and "deploy" in answer["error"]
    assert nowhere.gitgate("verify", "--deploy", "--", "jest", "--json").stdout == ""
