"""The recorder alone, on each Python at hand: before 3.12 it uses another hook."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gitgate.runner import recorders

START = """
import json, os, sys
sys.path[:0] = [sys.argv[1], "."]
import gitgate_trace
recorder = gitgate_trace.Recorder(os.getcwd())
import lib
def take(): return sorted(entry[-1] for entry in recorder.take("."))
"""
STRETCHES = """
numbers, seen = lib.count(), []
def both(): lib.one(), lib.one(), next(numbers)
for action in (int, lib.one, lib.one, both, int, both, lib.read, both, lib.one):
    action()
    seen.append(take())
print(json.dumps(seen))
"""
WORKER = """
import queue, threading
jobs, seen = queue.Queue(), []
threading.Thread(target=lib.work, args=[jobs], daemon=True).start()
for job in (int, lib.one, int, lib.one):
    jobs.put(job), jobs.join()
    seen.append(take())
print(json.dumps(seen))
"""
BORROWER = """
take()
hook = sys.getprofile()
sys.setprofile(None), lib.one(), sys.setprofile(hook), lib.one()
print(json.dumps([take(), lib.one() or take()]))
"""
LIBRARY = """
def one(): pass
def count(): yield from range(9)
def read(): open('data').close()
def work(jobs):
    while True: jobs.get()(), jobs.task_done()
"""


@pytest.fixture(params=[sys.executable, "python3.8", "python3.12", "python3.13"])
def record(request, tmp_path):
    python = shutil.which(request.param)
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs {request.param}")
    (tmp_path / "lib.py").write_text(LIBRARY)
    (tmp_path / "data").touch()

    def run(program):
        command = [python, "-c", START + program, Path(recorders.__file__).parent]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=60))

    return run


def test_each_stretch_reports_what_ran_in_it_and_nothing_else(record):
    first, *rest = record(STRETCHES)
    both = ["count", "one"]
    assert "<module>" in first
    assert rest == [["one"], ["one"], both, [], both, ["data", "read"], both, ["one"]]


def test_a_thread_that_outlives_a_stretch_counts_for_the_next(record):
    assert record(WORKER)[1:] == [["one", "work"], ["work"], ["one", "work"]]


def test_a_test_may_borrow_the_profilers_hook_and_put_it_back(record):
    during, after = record(BORROWER)
    assert during in (["one"], ["?"])  # recorded in full, or known not to be
    assert after == ["one"]
