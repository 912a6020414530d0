"""Verdicts on generated programs, checked against what the programs really do.

GITGATE_SEEDS=N tries N seeds. A failing seed's repository is left in pytest's temporary folder.
"""

import ast
import os
import sys
from dataclasses import dataclass
from functools import cache

import pytest
import scenario as scenarios
from conftest import Clone
from programs import RUNNER, generate

from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.git.repo import Repo
from gitgate.graph.selection import Selection

USUAL_SEEDS = 16
SEEDS = range(int(os.environ.get("GITGATE_SEEDS", USUAL_SEEDS)))


@dataclass(frozen=True)
class Trial:
    folder: str
    verdict: str
    swapped: str
    selection: Selection
    surprises: dict[str, str]  # the results on the merge that neither side had

    def selects(self, test):
        chosen = self.selection.tests
        return self.selection.everything or test in chosen or test.partition("::")[0] in chosen


def execute(clone):
    done = clone.run(sys.executable, "-S", "-B", "-c", RUNNER)
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout)


def run_trial(seed, clone):
    scenarios.build(generate(seed), clone.path)
    report, swapped = (
        report_on(resolve(Repo.discover(clone.path), Request(head=head, target=target)))
        for head, target in (("work", "main"), ("main", "work"))
    )
    head = execute(clone)
    clone.git("switch", "--quiet", "--detach", "main")
    target = execute(clone)
    failures = [r for r in (*head.values(), *target.values()) if r.startswith("failed")]
    assert failures == [], "the generator must make sides that work alone"
    conflicts = clone.run("git", "merge", "--quiet", "--no-edit", "work").returncode != 0
    assert conflicts == any(finding.kind == "conflict" for finding in report.findings)
    merged = {} if conflicts else execute(clone)
    surprises = {t: r for t, r in merged.items() if r not in (head.get(t), target.get(t))}
    return Trial(str(clone.path), report.verdict, swapped.verdict, report.selection, surprises)


@pytest.fixture(scope="module")
def trial_of(tmp_path_factory):
    return cache(lambda seed: run_trial(seed, Clone(tmp_path_factory.mktemp(f"seed-{seed}-"))))


@pytest.mark.parametrize("seed", SEEDS)
def test_verdict_holds_when_the_program_runs(seed, trial_of):
    trial = trial_of(seed)
    if trial.verdict == "irrelevant":
        assert trial.surprises == {}, trial.folder
    # A failure on import fails all importers alike, so gitgate selects only one of them.
    shown = {
        result
        for test, result in trial.surprises.items()
        if trial.selects(test) and result.startswith("failed on import")
    }
    missed = [t for t, r in trial.surprises.items() if not trial.selects(t) and r not in shown]
    assert missed == [], trial.folder
    assert trial.swapped == trial.verdict, trial.folder


@pytest.mark.skipif(len(SEEDS) < USUAL_SEEDS, reason="too few seeds to judge shares")
def test_the_seeds_hold_both_independent_and_interacting_edits(trial_of):
    trials = [trial_of(seed) for seed in SEEDS]
    assert sum(trial.verdict == "irrelevant" for trial in trials) >= len(trials) / 5
    assert sum(bool(trial.surprises) for trial in trials) >= len(trials) / 5
