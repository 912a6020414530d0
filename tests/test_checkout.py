"""gitgate's own checkout: what is in it, what stays warm, and what a kill leaves."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import GITGATE, PATCH, RELATED, UNRELATED, Clone, policy
from test_verify import is_gone, wait_for

from gitgate.git.repo import Repo
from gitgate.runner import pool

IGNORED = {".gitignore": "__pycache__/\n.env\ninstance/\nlib/\nout/\n"}


def holding(folder, text):
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return [file for file in files if text.encode() in file.read_bytes()]


def test_ignored_files_are_neither_seen_nor_harmed(make_team):
    agent = make_team(IGNORED, policy("mkdir -p instance; rm -f instance/*; test ! -e lib")).agent
    agent.write({"instance/dev.db": "orders", "lib/zones.py": ""})
    before = agent.state()
    assert agent.gitgate("verify").returncode == 0
    assert agent.state() == before


def test_copy_brings_copies_and_takes_them_away_again(make_team, tmp_path):
    command = "cat .env instance/a.cfg && test ! -e instance/dev.db && echo spoilt > .env"
    team = make_team(IGNORED, policy(command, copy=["/.env", "instance/*.cfg"]))
    team.agent.write({"../elsewhere": "canary-", "instance/a.cfg": "1", "instance/dev.db": ""})
    (team.agent.path / ".env").symlink_to(tmp_path / "elsewhere")
    assert "canary-1" in team.agent.gitgate("verify").stdout
    team.agent.git("worktree", "add", "--quiet", "../linked")
    linked = Clone(tmp_path / "linked")
    linked.write({"instance/a.cfg": "2"})
    assert "canary-2" in linked.gitgate("verify", "--again").stdout
    assert (tmp_path / "elsewhere").read_text() == "canary-"
    assert not holding(tmp_path / "cache", "canary")


def test_untracked_work_is_tested_and_not_left_in_the_checkout(make_team, tmp_path):
    agent = make_team(policy("python -c 'import keys; print(keys.KEY)'")).agent
    agent.write({"keys.py": "KEY = 'canary'\n"})
    assert "canary" in agent.gitgate("verify", env={"PYTHONDONTWRITEBYTECODE": ""}).stdout
    assert not holding(next(tmp_path.glob("cache/gitgate/*/checkouts")), "canary")


def test_links_and_variables_that_name_the_worktree_lead_to_the_checkout(make_team):
    command = 'rm -f data/* "$APP_HOME"/*; test "$URL" = "sqlite:///$PWD/x" && hello'
    team = make_team(IGNORED, policy(command), {"bin/hello": "#!/bin/sh\necho old\n"})
    agent = team.agent
    agent.write({"instance/dev.db": "orders", "bin/hello": "#!/bin/sh\necho merged\n"})
    (agent.path / "bin/hello").chmod(0o755)
    (agent.path / "data").symlink_to(agent.path / "instance")
    agent.commit({}, "Link the data")
    agent.write({"bin/hello": "#!/bin/sh\necho uncommitted\n"})
    env = {"APP_HOME": f"{agent.path}/instance", "URL": f"sqlite:///{agent.path}/x"}
    env["PATH"] = f"{agent.path}/bin:{os.environ['PATH']}"
    assert "merged\n" in agent.gitgate("verify", "--head", "HEAD", env=env).stdout
    assert (agent.path / "instance/dev.db").exists()


def test_the_checkout_is_reused_and_no_output_outlives_its_source(make_team):
    build = "mkdir -p out && cp shop/*.py out"
    team = make_team(IGNORED, policy("pwd; ls out; stat -c %y shop/tax.py", build=build))
    first = team.agent.gitgate("verify").stdout.splitlines()
    team.drift({"shop/text.py": False})
    second = team.agent.gitgate("verify").stdout.splitlines()
    assert first[1:4] == ["__init__.py", "tax.py", "text.py"]
    assert second[:4] == [*first[:3], first[4]]
    assert not Path(first[0]).is_relative_to(team.agent.path)


def test_a_failed_build_is_a_failure_and_a_build_sees_every_change(make_team):
    team = make_team(policy(scope="cone", build="! grep -q strip shop/text.py"))
    team.agent.commit(PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    team.drift(UNRELATED)
    done = team.agent.gitgate("land")
    assert done.returncode == 1 and "its build failed with exit code 1" in done.stdout


def test_what_one_verifier_does_to_the_checkout_does_not_reach_the_next(make_team):
    spoil = "touch made; git config a.b c; echo x >> README.md; mkdir -p ro/x; chmod 500 ro"
    look = "test ! -e made -a ! -e ro && ! git config a.b && git diff --exit-code"
    text = f"[verifiers.a]\ncommand = '{spoil}'\n[verifiers.b]\ncommand = '{look}'\n"
    assert make_team({".gitgate.toml": text}).agent.gitgate("verify").returncode == 0


def test_bytecode_never_hides_an_edit_or_a_removal(make_team):
    show = "python -c 'import lib.n; print(\"is\", lib.n.N)'"
    agent = make_team({"lib/n.py": "N = 1\n"}, policy(show)).agent
    env = {"PYTHONDONTWRITEBYTECODE": ""}
    for number in (2, 3, 4):
        agent.write({"lib/n.py": f"N = {number}\n"})
        assert f"is {number}" in agent.gitgate("verify", env=env).stdout
    agent.write({"lib/n.py": False})
    assert (
        agent.gitgate("verify", "--", "sh", "-c", "python -c 'import lib' 2>&-", env=env).returncode
        == 1
    )


def test_the_checkout_is_never_inside_a_worktree(make_team, tmp_path):
    agent = make_team({".gitignore": ".cache/\n"}, policy("pwd")).agent
    (tmp_path / "tmp").mkdir()
    env = {"XDG_CACHE_HOME": str(agent.path / ".cache"), "TMPDIR": str(tmp_path / "tmp")}
    assert agent.gitgate("verify", env=env, text=True).stdout.startswith(str(tmp_path / "tmp"))
    env = {"GITGATE_CHECKOUTS": str(agent.path / ".cache/mine")}
    done = agent.gitgate("verify", "--again", env=env)
    assert done.returncode == 3 and "GITGATE_CHECKOUTS" in done.stderr


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_kill_leaves_no_process_and_no_copy(make_team, tmp_path, whole_group):
    server = f"(setsid sh -c 'echo $$ > {tmp_path}/server; trap \"\" HUP; exec sleep 300' &)"
    command = (
        f"test -e {tmp_path}/pid && exit; {server}; sleep 300 & echo $! > {tmp_path}/pid; wait"
    )
    agent = make_team(IGNORED, policy(command, copy=[".env"])).agent
    agent.write({".env": "canary"})
    process = subprocess.Popen([*GITGATE, "verify"], cwd=agent.path, start_new_session=True)
    pids = [tmp_path / "pid", tmp_path / "server"]
    wait_for(lambda: all(file.exists() and file.read_text() for file in pids))
    (secret,) = holding(tmp_path / "cache", "canary")
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    process.wait()
    wait_for(lambda: all(map(is_gone, pids)) and not secret.exists())
    assert agent.gitgate("verify").returncode == 0


def test_a_server_that_a_passing_test_leaves_behind_is_ended(make_team, tmp_path):
    server = f"(setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 300' &)"
    agent = make_team(policy(f"{server}; until test -s {tmp_path}/pid; do :; done")).agent
    assert agent.gitgate("verify").returncode == 0 and is_gone(tmp_path / "pid")


def test_runs_at_once_get_a_checkout_each_and_the_pool_is_bounded(team):
    repo, said = Repo.discover(team.agent.path), []

    def one_more():
        with pool.lease(repo, said.append) as slot:
            return slot.work

    with ThreadPoolExecutor(1) as threads:
        leases = [pool.lease(repo, said.append) for _ in range(pool.SIZE)]
        places = [lease.__enter__().work for lease in leases]
        waiting = threads.submit(one_more)
        wait_for(lambda: said)
        leases[1].__exit__(None, None, None)
        assert waiting.result() == places[1] and len(set(places)) == pool.SIZE
        for lease in (leases[0], *leases[2:]):
            lease.__exit__(None, None, None)


def test_checkouts_go_when_they_are_too_large_unused_or_orphaned(make_team, monkeypatch):
    team = make_team()
    ours, theirs = (Repo.discover(clone.path) for clone in (team.agent, team.colleague))

    def used(repo):
        with pool.lease(repo, print) as slot:
            (file := slot.work / os.urandom(4).hex()).write_bytes(bytes(10_000))
            return file

    file = used(theirs)
    assert used(ours) and file.exists()
    os.utime(file.parent.parent.with_suffix(".lock"), (0, 0))
    assert used(ours) and not file.exists()
    file = used(theirs)
    pool.delete(team.colleague.path)
    large = used(ours)
    assert not file.exists()
    os.utime(large.parent.with_name("measured"), (0, 0))
    monkeypatch.setattr(pool, "LARGEST", 5000)
    assert used(ours) and not large.exists()


def test_removing_gitgate_clears_the_checkouts(make_team, tmp_path):
    team = make_team(policy("true"))
    team.drift(RELATED)
    team.agent.gitgate("verify")
    assert list(tmp_path.glob("cache/**/shop"))
    assert "removed the checkouts" in team.agent.gitgate("init", "--remove").stdout
    assert not list(tmp_path.glob("cache/**/checkouts"))


def test_a_child_with_no_variables_imports_the_merged_tree(make_team, tmp_path):
    child = "import subprocess, sys; subprocess.run([sys.executable, '-Ic', 'import w'], env={})"
    team = make_team({"src/w.py": "print('old')\n"}, policy(f'python -c "{child}"'))
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "w.pth").write_text(f"{team.agent.path}/src\n")
    team.drift({"src/w.py": "print('merged')\n"})
    done = team.agent.gitgate("verify", env={"PATH": f"{venv}/bin:{os.environ['PATH']}"})
    assert done.stdout.startswith("merged\n")
