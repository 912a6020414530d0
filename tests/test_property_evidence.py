"""Carried results on generated programs, checked against what the programs really do.

GITGATE_SEEDS=N tries N seeds. A failing seed's repository is left in pytest's temporary folder.
"""

import ast
import os
import random
import re
import sys

import pytest
from conftest import PYTEST, Team, policy
from programs import RUNNER, Program, generate

from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.git.repo import Repo

SEEDS = range(int(os.environ.get("GITGATE_SEEDS", 4)))
EDITS = 12  # for each seed


def execute(clone):
    """Each test's result in a whole run; None if the tests do not load."""
    done = clone.run(sys.executable, "-S", "-B", "-c", RUNNER, "--together")
    return None if done.returncode else ast.literal_eval(done.stdout)


def verify(clone, *flags):
    """Whether it passed, and the tests that it ran."""
    done = clone.gitgate("verify", *flags)
    ran = re.findall(r"(?m)^(?:PASSED|FAILED) (\S+::\w+)", done.stdout)
    assert done.returncode in (0, 1, 11), done.stdout + done.stderr
    return done.returncode == 0, set(ran)


def assert_sound(clone, earlier):
    """No test is left out whose result differs from all of its earlier ones."""
    now, (passed, ran) = execute(clone), verify(clone)
    if now is None or any(result.startswith("failed") for result in now.values()):
        assert not passed, clone.path
    elif passed:
        changed = {test for test in now if all(now[test] != one.get(test) for one in earlier)}
        assert changed <= ran, clone.path
    return now


def team_of(folder, files):
    team = Team(folder, files | policy(f"{PYTEST} -rA", scope="cone"))
    assert verify(team.agent, "--again")[0]
    return team, execute(team.agent)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_carried_past_one_edit_has_the_same_result(seed, tmp_path):
    program = Program(seed)
    team, before = team_of(tmp_path, program.files)
    agent, spared = team.agent, 0
    edits = [edit for edit in program.edits if edit.kind in ("value", "lines")]
    for edit in random.Random(seed).sample(edits, EDITS):
        agent.git("reset", "--quiet", "--hard", "origin/main")
        agent.commit(Program(seed, edit, "patch").files)
        now = execute(agent)
        report = report_on(resolve(Repo.discover(agent.path), Request()))
        carried = report.evidence["tests"].settlement.carried
        spared += len(carried)
        if any(now[test] != before[test] for test in carried):  # A run may yet show it to be owed.
            assert_sound(agent, [before])
    assert spared >= EDITS * len(before) / 5


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_carried_into_a_merge_has_a_result_that_one_side_had(seed, tmp_path):
    scenario = generate(seed)
    team, before = team_of(tmp_path, scenario["base"])
    agent = team.agent
    agent.commit(scenario["patch"])
    patch = assert_sound(agent, [before])
    team.drift(scenario["drift"])
    agent.git("fetch", "--quiet")
    agent.git("switch", "--quiet", "--create", "target", "origin/main")
    drift = assert_sound(agent, [before, patch])
    agent.git("switch", "--quiet", "work")
    if agent.run("git", "merge", "--quiet", "--no-edit", "origin/main").returncode == 0:
        assert_sound(agent, [before, patch, drift])
