"""The Python recorder leaves the program under test undisturbed."""

from conftest import policy, states


def assert_passes(make_team, test):
    agent = make_team(policy(scope="cone"), {"tests/test_it.py": test}).agent
    done = agent.gitgate("verify", "--again")
    assert done.returncode == 0, done.stdout + done.stderr
    return agent


def test_the_recorder_imports_no_package_behind_the_programs_back(make_team):
    """One that it loaded amid the program's own import of it would lose its submodules."""
    child = "import sys, iniconfig.exceptions; sys.exit('urllib' in sys.modules)"
    start = f"subprocess.check_call([sys.executable, '-c', {child!r}])"
    test = f"import subprocess, sys\ndef test_child():\n    {start}\n"
    assert_passes(make_team, test)


EVALUATES = """
import os, sys
def test_rows(monkeypatch):
    asked = []
    paths = sys.modules["gitgate_paths"]
    monkeypatch.setattr(paths, "getcwd", lambda: asked.append(1) or os.getcwd())
    code = compile("row + 1", "SELECT row + 1", "eval")
    assert sum(eval(code, {"row": row}) for row in range(1000)) == 500_500
    assert 0 < len(asked) < 10
"""


def test_code_that_is_evaluated_often_is_looked_for_on_disk_once(make_team):
    assert_passes(make_team, EVALUATES)


def test_threads_that_start_at_once_all_run(make_team):
    """Python 3.11 ends a thread that sets its profiler while another thread is setting its own."""
    threads = """
import sys, threading

def test_threads():
    ran, setting = [], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    def start():
        for thread in [threading.Thread(target=ran.append, args=[1]) for _ in range(1000)]:
            thread.start()
    for _ in range(8):
        threading.Thread(target=start).start()
    while others := [t for t in threading.enumerate()[1:] if t.is_alive()]:
        others[0].join()
    sys.setswitchinterval(setting)
    assert len(ran) == 8000
"""
    agent = assert_passes(make_team, threads)
    agent.commit({"README.md": "# Store\n"})
    assert states(agent.check()) == {"tests": "carried"}


def test_a_fixtures_own_profiler_sees_the_test(make_team):
    test = """import sys, pytest
@pytest.fixture
def events():
    seen = []
    sys.setprofile(lambda frame, *_: seen.append(frame.f_code.co_name))
    yield seen
    sys.setprofile(None)
def test_profiled(events): assert "test_profiled" in events
"""
    assert_passes(make_team, test)
