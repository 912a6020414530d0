import os
import signal
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import GITGATE, PATCH, RELATED, SHOP, UNRELATED, Clone, policy, states

from gitgate.runner.process import output_of

WRONG_SUM = {"shop/tax.py": SHOP["shop/tax.py"].replace("// 100", "// 50")}


def test_without_verifiers_any_passing_command_settles_reverify(team):
    team.agent.commit(PATCH)
    team.drift(RELATED)
    assert team.agent.gitgate("verify").returncode == 2
    assert team.agent.gitgate("verify", "--", "false").returncode == 1
    assert (states(team.agent.check()), team.agent.check()["exit"]) == ({"command": "failed"}, 10)
    assert team.agent.gitgate("verify", "--", "test", "-f", "shop/cart.py").returncode == 0
    assert (team.agent.check()["verdict"], team.agent.check()["exit"]) == ("reverify", 0)


def test_another_command_does_not_stand_in_for_a_verifier(make_team):
    agent = make_team(policy()).agent
    assert agent.gitgate("verify", "--", "true").returncode == 10
    assert agent.gitgate("verify", "test").returncode == 2


def test_each_scope_carries_what_it_should(make_team):
    team = make_team({".gitgate.toml": (
        "[verifiers.cone]\ncommand = 'true'\nscope = 'cone'\n"
        "[verifiers.inputs]\ncommand = 'true'\ninputs = ['shop/tax.py']\n"
        "[verifiers.tree]\ncommand = 'true'\n"
    )})  # fmt: skip
    team.agent.commit(PATCH)
    assert team.agent.check()["owed"] == ["cone", "inputs", "tree"]
    first = team.agent.json("verify")
    assert set(states(first).values()) == {"valid"} and first["exit"] == 0
    team.drift({"README.md": "# Prose\n"})
    carried = team.agent.check()
    assert set(states(carried).values()) == {"carried"}
    assert [e["observed_at"] for e in carried["evidence"]] == [
        e["observed_at"] for e in first["evidence"]
    ]
    team.drift(UNRELATED)
    answer = team.agent.check()
    assert states(answer) == {"cone": "carried", "inputs": "carried", "tree": "stale"}
    assert (answer["verdict"], answer["exit"]) == ("irrelevant", 10)
    assert answer["evidence"][2]["reason"] == "shop/text.py changed"
    team.drift(RELATED)
    assert set(states(team.agent.check()).values()) == {"stale"}


def test_only_the_owed_tests_run_again(make_team):
    team = make_team(policy(scope="cone"))
    team.agent.commit(PATCH)
    assert "3 passed" in team.agent.gitgate("verify").stdout
    assert "no run is owed" in team.agent.gitgate("verify").stderr
    team.drift(RELATED)
    done = team.agent.gitgate("verify")
    assert done.returncode == 0 and "1 passed" in done.stdout
    assert f"reran 1 of 3; 2 carried from {team.base[:7]}" in done.stderr
    team.agent.write(UNRELATED)
    assert "test_text.py" in team.agent.check()["evidence"][0]["reason"]


def test_a_failed_test_stays_owed_until_it_passes(make_team):
    team = make_team(policy(scope="cone"))
    team.agent.commit({**PATCH, "shop/text.py": "def slug(title):\n    return title\n"})
    assert team.agent.gitgate("verify").returncode == 1
    team.agent.commit(
        {"shop/cart.py": PATCH["shop/cart.py"].replace("cents + vat(cents)", "vat(cents) + cents")}
    )
    assert team.agent.gitgate("verify").returncode == 1
    team.agent.commit(UNRELATED)
    done = team.agent.gitgate("verify")
    assert done.returncode == 0 and "reran 1 of 3" in done.stderr


def test_a_changed_command_makes_evidence_stale(make_team):
    team = make_team(policy("true", scope="cone"))
    team.agent.commit(PATCH)
    team.agent.gitgate("verify")
    team.drift(policy("true again", scope="cone"))
    assert "command" in team.agent.check()["evidence"][0]["reason"]
    assert team.agent.check()["exit"] == 10


def test_evidence_survives_rebase_gc_and_another_worktree_but_is_not_lent(make_team):
    team = make_team(policy("true", scope="cone"))
    team.agent.write(PATCH)
    team.agent.gitgate("verify")
    team.agent.commit({"README.md": "# Carts\n"})
    team.drift(UNRELATED)
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    team.agent.git("reflog", "expire", "--expire=now", "--all")
    team.agent.git("gc", "--quiet", "--prune=now")
    team.agent.git("worktree", "add", "--quiet", "-b", "other", "../linked", team.base)
    linked = Clone(team.folder / "linked")
    assert states(linked.check("--head", "work")) == {"tests": "carried"}
    linked.write({"other.py": ""})
    assert linked.check()["evidence"] == []
    team.agent.git("fsck", "--strict")


def test_concurrent_runs_all_reach_the_ledger(make_team):
    names = [f"v{n}" for n in range(6)]
    agent = make_team(
        {".gitgate.toml": "".join(f"[verifiers.{n}]\ncommand = 'true'\n" for n in names)}
    ).agent
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: agent.gitgate("verify", name), names))
    assert states(agent.check()) == dict.fromkeys(names, "valid")


def test_a_run_tests_the_merge_and_leaves_the_workspace_alone(make_team):
    team = make_team(policy())
    team.agent.write(PATCH)
    team.drift(WRONG_SUM)
    before = team.agent.state()
    done = team.agent.gitgate("check", "--verify")
    assert done.returncode == 1 and "140 == 120" in done.stdout
    assert team.agent.state() == before


FINDER = """
import importlib.util, sys
class EditableFinder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {init!r}) if name == "lib" else None
sys.meta_path.append(EditableFinder)
"""


@pytest.mark.parametrize("style", ["path", "finder", "own PYTHONPATH", "linked worktree"])
def test_an_editable_install_does_not_lead_back_to_the_original(make_team, style):
    prefix = "PYTHONPATH=tests " if style == "own PYTHONPATH" else ""
    probe = f"{prefix}.venv/bin/python -c 'import lib.part; print(\"saw\", lib.part.WHO)'"
    team = make_team({"src/lib/__init__.py": "", "src/lib/part.py": "WHO = 'old'\n"}, policy(probe))
    agent, venv = team.agent, team.agent.path / ".venv"
    agent.run(sys.executable, "-m", "venv", "--without-pip", venv)
    site = sysconfig.get_path("purelib", vars={"base": str(venv)})
    init = str(agent.path / "src/lib/__init__.py")
    by_finder = {"_editable_lib.py": FINDER.format(init=init), "lib.pth": "import _editable_lib\n"}
    Clone(venv / site).write(by_finder if style == "finder" else {"lib.pth": f"{agent.path}/src\n"})
    team.drift({"src/lib/part.py": "WHO = 'merged'\n"})
    if style == "linked worktree":
        agent.git("fetch", "--quiet")
        agent.git("worktree", "add", "--quiet", "../linked", "origin/main")
        agent = Clone(team.folder / "linked")
        (agent.path / ".venv").symlink_to(venv)
    assert "saw merged" in agent.gitgate("verify").stdout


def test_hook_variables_do_not_reach_the_command(make_team):
    agent = make_team(policy('test -z "$GIT_DIR$GIT_INDEX_FILE"')).agent
    hook = {"GIT_DIR": str(agent.path / ".git"), "GIT_INDEX_FILE": str(agent.path / ".git/index")}
    assert agent.gitgate("verify", env=hook).returncode == 0


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid_file):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True
    )
    return state.stdout.strip()[:1] in (b"", b"Z")


def test_a_time_out_ends_the_children_and_records_nothing(make_team, tmp_path):
    agent = make_team(policy(f"sleep 300 & echo $! > {tmp_path}/pid; wait", timeout=1)).agent
    done = agent.gitgate("verify")
    assert done.returncode == 1 and "timed out" in done.stderr
    wait_for(lambda: is_gone(tmp_path / "pid"))
    assert agent.check()["evidence"] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_output_streams_and_an_interrupt_records_nothing(make_team, tmp_path, number):
    team = make_team(policy(f"sleep 300 & echo $! > {tmp_path}/pid; pwd; wait"))
    team.drift(UNRELATED)
    with subprocess.Popen(
        [*GITGATE, "verify"], cwd=team.agent.path, stdout=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        assert os.path.isdir(process.stdout.readline().strip())
        process.send_signal(number)
    assert process.returncode == 128 + number
    wait_for(lambda: is_gone(tmp_path / "pid"))
    assert team.agent.check()["evidence"] == []


@pytest.mark.parametrize(
    "edit",
    ["echo '#' >> shop/tax.py", "rm tests/test_tax.py"],
)
def test_a_run_whose_inputs_changed_is_no_pass(make_team, edit):
    agent = make_team(policy(edit)).agent
    done = agent.gitgate("verify")
    assert done.returncode == 1 and "changed during the run" in done.stderr
    assert agent.check()["evidence"] == []


def test_litter_that_nobody_ignored_is_no_input(make_team):
    agent = make_team({".gitignore": ""}, policy("python -m pytest -q")).agent
    assert agent.gitgate("verify").returncode == 0
    agent.run("python", "-m", "pytest", env={"PYTHONDONTWRITEBYTECODE": ""})
    assert "__pycache__" in agent.git("status", "--short") and agent.check()["exit"] == 0


def test_a_pass_and_a_failure_on_identical_inputs_are_both_shown(make_team):
    agent = make_team(policy('test -z "$BREAK"')).agent
    failed = agent.json("verify", env={"BREAK": "1"})["evidence"][0]
    passed = agent.json("verify")["evidence"][0]
    assert (passed["state"], passed["flaky"], passed["contradicted_by"]) == (
        "valid",
        True,
        [failed["id"]],
    )
    assert "flaky" in agent.gitgate("check").stdout
    assert agent.gitgate("verify", "--again", env={"BREAK": "1"}).returncode == 1
    assert agent.check()["exit"] == 10


def test_a_command_that_cannot_start_leaves_the_caller_open_to_signals(tmp_path):
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    with pytest.raises(FileNotFoundError):
        output_of("true", tmp_path / "gone", os.environ, 5)
    assert signal.pthread_sigmask(signal.SIG_SETMASK, mask) == mask
