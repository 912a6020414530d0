"""`gitgate land` under injected faults.

A step is a git command that writes or talks to the remote. Each fault strikes at a sample of the
steps, and at all of them with EVERY_STEP=1.
"""

import os
import resource
import shutil
import signal

import pytest
from conftest import PATCH, UNRELATED, policy
from landing import claims, daemon, faulty_git, outcomes, script, steps_taken, subjects, tip


class ReplayRun:
    """A patch that owes a run and a replay, and can be put back to try again."""

    def __init__(self, make_team, folder):
        self.verified = folder / "verified"
        self.team = make_team(policy(f"git rev-parse HEAD^{{tree}} >>{self.verified}"))
        self.agent = self.team.agent
        self.agent.commit(PATCH, "Add a cart")
        self.drift = self.team.drift(UNRELATED, "Drift")
        self.agent.write({"notes.txt": "Untracked.\n"})
        self.team.colleague.commit({"shop/other.py": "x = 1\n"}, "Racer")
        self.before = self.agent.state()

    def steps(self, **sample):
        """Puts things back for each step. `push=[0]` asks for the first push, -1 for the last."""
        folder, names = self.team.folder, ("agent", "remote.git", "colleague")
        for name in names:
            shutil.copytree(folder / name, folder / "saved" / name)
        assert self.agent.json("land", env=faulty_git(self.team))["outcome"] == "landed"
        taken = steps_taken(self.team)
        chosen = {
            [step for step, word in enumerate(taken) if word == kind.replace("_", "-")][place]
            for kind, places in sample.items()
            for place in places
        }
        for step, word in enumerate(taken):
            if step in chosen or os.environ.get("EVERY_STEP"):
                for name in names:
                    shutil.rmtree(folder / name)
                    shutil.copytree(folder / "saved" / name, folder / name)
                self.agent.git("update-index", "--refresh")
                self.before = self.agent.state()
                self.verified.write_text("")
                print(f"step {step}: {word}")
                yield step

    def land(self, when, action):
        return self.agent.gitgate("land", env=faulty_git(self.team, when, action))

    def assert_untouched(self):
        assert self.agent.state() == self.before
        lease = ("push", "--force-with-lease", "origin", "HEAD:main")
        assert self.agent.run("git", *lease).returncode
        assert "Drift" in subjects(self.team)

    def assert_landed(self):
        team, agent = self.team, self.agent
        assert subjects(team).count("Add a cart") == 1
        commit = team.remote.git("log", "--format=%H %T", "--grep=Add a cart", "main").split()
        assert commit[1] in self.verified.read_text()
        assert agent.git("rev-parse", "work") == commit[0]
        assert agent.git("status", "--short") == "?? notes.txt"
        assert "Drift" in subjects(team) and outcomes(agent)[-1] == "landed"
        for clone in (agent, team.remote):
            clone.git("fsck", "--strict")

    def assert_recovers(self):
        known = claims(self.agent)
        done = self.agent.gitgate("land")
        assert done.returncode == 0, done.stderr
        assert claims(self.agent)[: len(known)] == known
        self.assert_landed()


@pytest.fixture
def trial(make_team, tmp_path):
    return ReplayRun(make_team, tmp_path)


@pytest.fixture
def served(trial):
    with daemon(trial.team, "--enable=receive-pack"):
        yield trial


def test_the_target_moves_at_each_step(served):
    served.agent.git("config", "protocol.version", "0")  # It cannot fetch what was a tip just now.
    there = f"real -C {served.team.colleague.path}"
    race = f"(unset GIT_INDEX_FILE; {there} pull -q --rebase && {there} push -q)"
    # Between two contacts with the remote, one moment is as good as another.
    for step in served.steps(fetch=[0], ls_remote=[1, 2], push=[0]):
        done = served.land(f"[ $step = {step} ]", race)
        assert done.returncode == 0, done.stderr
        assert "Racer" in subjects(served.team)
        served.assert_landed()


def test_the_process_is_killed_at_each_write(trial):
    for step in trial.steps(update_ref=[0, 3, 4, 5], push=[0]):
        done = trial.land(f"[ $step = {step} ]", 'real "$@"; kill -9 $PPID; exit')
        assert done.returncode == -signal.SIGKILL
        if tip(trial.team) == trial.drift:
            trial.assert_untouched()
        trial.assert_recovers()


def test_a_kill_between_the_files_and_the_branch_is_finished_later(trial):
    done = trial.land('[ "$word $7" = "update-ref HEAD" ]', "kill -9 $PPID; exit")
    assert done.returncode == -signal.SIGKILL and trial.agent.git("diff", "--cached")
    trial.assert_recovers()


def test_a_lock_that_a_killed_writer_left_is_broken(trial):
    folder = trial.agent.path / ".git/refs/gitgate"
    folder.mkdir()
    (folder / "ledger.lock").touch()
    trial.assert_recovers()
    assert list(folder.glob("*.lock")) == []


def test_gc_prunes_between_steps(trial):
    gc = f"(unset GIT_INDEX_FILE; real -C {trial.agent.path} gc -q --prune=now)"
    for step in trial.steps(merge_tree=[0], update_ref=[0], push=[0]):
        done = trial.land(f"[ $step = {step} ]", gc)
        assert done.returncode == 0, done.stderr
        assert len(trial.verified.read_text().split()) == 1
        trial.assert_landed()


def test_gc_during_a_run_does_not_waste_it(make_team, tmp_path):
    team = make_team(policy(f"git -C {tmp_path}/agent gc -q --prune=now"))
    team.agent.commit(PATCH)
    team.drift(UNRELATED)
    answer = team.agent.json("land")
    assert (answer["outcome"], len(answer["runs"])) == ("landed", 1)


def test_the_remote_vanishes(served):
    remote = served.team.remote.path
    for step in served.steps(fetch=[0], push=[0], ls_remote=[-1]):
        done = served.land(f"[ $step = {step} ]", f"mv {remote} {remote}.gone")
        remote.with_suffix(".git.gone").rename(remote)
        if steps_taken(served.team)[:step].count("ls-remote") < 3:  # Not yet read back.
            assert done.returncode == 3 and "unknown: " in done.stderr, done.stderr
            served.assert_untouched()
            if "push" in steps_taken(served.team):
                assert outcomes(served.agent) == ["attempt", "unknown"]
                served.assert_recovers()


def test_the_disk_fills(served):
    full = "trap '' XFSZ; ulimit -f 0"  # Every write to a file then fails, with EFBIG.
    for step in served.steps(update_ref=[0], read_tree=[-2]):
        done = served.land(f"[ $step -ge {step} ]", full)
        if tip(served.team) == served.drift:
            assert done.returncode in (2, 3), done.stderr
            served.assert_untouched()
        else:
            assert done.returncode == 0 and "landed" in done.stdout, done.stderr
            assert (served.agent.path / "shop/text.py").read_text(), "it was cut off"
        served.assert_recovers()


def test_no_file_can_grow(served):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    answer = served.agent.json("land", preexec_fn=limit)
    assert (answer["exit"], answer["outcome"]) == (3, "unknown")
    served.assert_untouched()
    served.assert_recovers()


def test_a_push_that_times_out_after_being_applied_is_recognised(trial):
    script(trial.team.remote.path / "hooks/post-receive", "exec sleep 600")
    answer = trial.agent.json("land", env={"GITGATE_TIMEOUT": "0.5"})
    assert (answer["outcome"], answer["attempts"], answer["already"]) == ("landed", 1, False)
    trial.assert_landed()


def test_a_landing_is_recognised_under_later_commits(trial):
    trial.land('[ "$word" = push ]', 'real "$@"; kill -9 $PPID; exit')
    trial.team.colleague.git("pull", "--quiet", "--rebase")
    trial.team.colleague.git("revert", "--no-edit", "origin/main")
    trial.team.colleague.git("push", "--quiet")
    reverted = tip(trial.team)
    answer = trial.agent.json("land")
    assert (answer["exit"], answer["already"], answer["runs"]) == (0, True, [])
    assert tip(trial.team) == reverted and answer["commit"] != reverted


def test_a_connection_lost_before_the_push_applies_is_unknown(trial):
    done = trial.land('[ "$word" = push ]', "echo 'fatal: the remote end hung up' >&2; exit 128")
    assert done.returncode == 3 and "hung up" in done.stderr
    assert outcomes(trial.agent) == ["attempt", "unknown"]
    trial.assert_untouched()
    trial.assert_recovers()
