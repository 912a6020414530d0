"""What a check costs, counted in modules and git processes, since a clock is no fit judge."""

import re

from conftest import PATCH, SHOP, policy


def git_calls(clone, *args):
    trace = clone.path.parent / "trace"
    trace.write_text("")
    answer = clone.check(*args, env={"GIT_TRACE": str(trace)})
    return answer, re.findall(r"built-in: git ([\w-]+)", trace.read_text())


def test_without_drift_nothing_that_judges_drift_is_loaded(make_team):
    agent = make_team(policy("true")).agent
    agent.commit(PATCH)
    agent.gitgate("verify")
    done = agent.gitgate("check", "--json", env={"PYTHONVERBOSE": "1"}, input="")
    loaded = set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr))
    assert done.returncode == 0 and "gitgate.evidence.runs" in loaded
    heavy = r"gitgate\.(graph|cache|drift|languages\.registry)|numpy|sqlite3|pygit2|tree_sitter"
    assert not list(filter(re.compile(heavy).match, loaded))


def test_without_drift_git_is_run_sparingly(team):
    team.agent.commit(PATCH)
    answer, calls = git_calls(team.agent)
    assert answer["verdict"] == "fresh" and 10 < len(calls) <= 20


def test_findings_are_attributed_by_one_walk_and_one_blame(make_team):
    def rates(changed):
        return "".join(f"RATE{n} = {n + (n < changed)}\n\n\n" for n in range(5))

    team = make_team({"shop/rates.py": rates(0)})
    users = "".join(f"def use{n}():\n    return rates.RATE{n}\n\n\n" for n in range(5))
    team.agent.commit({"shop/text.py": f"from shop import rates\n{users}{SHOP['shop/text.py']}"})
    commits = [team.drift({"shop/rates.py": rates(1)})]
    _, for_one = git_calls(team.agent)
    commits += [team.drift({"shop/rates.py": rates(n)}) for n in range(2, 6)]
    answer, for_five = git_calls(team.agent)
    assert [f["commit"] for f in answer["findings"] if f["kind"] == "constant"] == commits
    assert for_five.count("log") == for_one.count("log") and for_five.count("blame") == 1
