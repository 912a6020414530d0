"""The recorder alone, on each Python at hand: before 3.12 it uses another hook."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gitgate.workflows import guest

PROGRAM = """
import json, os, sys
sys.path[:0] = [sys.argv[1], "."]
import gitgate_trace
recorder = gitgate_trace.Recorder(os.getcwd())
import lib
numbers, seen = lib.count(), []
def both(): lib.one(), lib.one(), next(numbers)
for action in (int, lib.one, lib.one, both, int, both, lib.read, both, lib.one):
    action()
    seen.append(sorted(entry[-1] for entry in recorder.take(".")))
print(json.dumps(seen))
"""
LIBRARY = "def one(): pass\ndef count(): yield from range(9)\ndef read(): open('data').close()\n"


@pytest.mark.parametrize("name", [sys.executable, "python3.8", "python3.12", "python3.13"])
def test_each_stretch_reports_what_ran_in_it_and_nothing_else(tmp_path, name):
    python = shutil.which(name)
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs {name}")
    (tmp_path / "lib.py").write_text(LIBRARY)
    (tmp_path / "data").touch()
    command = [python, "-c", PROGRAM, Path(guest.__file__).parent]
    first, *rest = json.loads(subprocess.check_output(command, cwd=tmp_path))
    both = ["count", "one"]
    assert "<module>" in first
    assert rest == [["one"], ["one"], both, [], both, ["data", "read"], both, ["one"]]
