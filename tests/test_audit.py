"""How evidence lapses when its verifier does, and what the log and the statistics say of it."""

import json

from claims import PASSES, toml
from conftest import BREAKING, PATCH, RELATED, UNRELATED, policy, states


def test_evidence_lapses_with_its_tool_and_when_a_version_is_withdrawn(make_team):
    verifier = PASSES + 'inputs = ["shop/**"]\ntool_version = "cat tool.log"'
    team = make_team(toml(verifier))
    agent = team.agent
    agent.commit(PATCH | {"tool.log": "lint 1.2\n"})
    agent.json("verify")
    agent.write({"tool.log": "lint 1.2.1\n"})
    assert agent.check()["evidence"][0]["reason"] == "its tool is now lint 1.2.1"
    agent.json("verify")
    team.drift(toml(verifier, 'withdrawn = ["1.2"]'))
    assert states(agent.check()) == {"tests": "carried"}
    team.drift(toml(verifier, 'withdrawn = ["1.2.1"]'))
    assert states(agent.check()) == {"tests": "revoked"}
    assert agent.json("verify")["exit"] == 2


def test_the_story_of_a_pass(make_team):
    team = make_team(policy(scope="cone"))
    agent = team.agent
    agent.commit(PATCH)
    first = agent.json("verify")["id"]
    team.drift(UNRELATED)
    agent.check()
    team.drift(RELATED)
    stale = agent.check()
    second = agent.json("verify")["id"]
    landed = agent.json("land")

    events = agent.json("log")["events"]
    named = {event["event"]: event for event in events}
    assert {"observed", "invalidated", "reverified", "rejected", "landed"} <= set(named)
    assert all(event["policy"] == stale["candidate"]["policy_hash"] for event in events)
    assert [e["claim"] for e in events if e["event"] == "invalidated"] == [first]
    assert named["invalidated"]["new"] == named["reverified"]["new"] == stale["merged_tree"]
    story = agent.json("log", first)
    assert story["lapsed_at"] == named["invalidated"]["at"] and second in story["derived"]
    late = [event["event"] for event in story["relied_on_by"] if event["after_lapse"]]
    assert "landed" in late and landed["outcome"] == "landed"
    assert "still relied on afterwards" in agent.gitgate("log", first).stdout

    stats = agent.json("stats")
    counts = {verdict: share["count"] for verdict, share in stats["verdicts"].items()}
    assert counts == {"fresh": 1, "irrelevant": 1, "reverify": 1, "replan": 0, "unknown": 0}
    assert stats["false_alarms"] == {"count": 1, "of": 1, "rate": 1.0}
    assert stats["test_seconds_spent"] > stats["test_seconds_saved"]

    whole, narrowed = map(json.loads, agent.gitgate("log", "--in-toto").stdout.splitlines())
    assert whole["predicateType"] == "https://in-toto.io/attestation/test-result/v0.1"
    assert "tests/test_cart.py::test_total" in whole["predicate"]["passedTests"]
    assert narrowed["subject"][0]["digest"] == {"gitTree": stale["merged_tree"]}
    assert "passedTests" not in narrowed["predicate"]


def test_revoking_a_run_reaches_the_run_that_built_on_it(make_team):
    team = make_team(policy(scope="cone"))
    team.agent.commit(PATCH)
    first = team.agent.json("verify")["id"]
    team.drift(RELATED)
    team.agent.json("verify")
    team.agent.json("revoke", first, "--reason", "a broken machine")
    answer = team.agent.check()
    assert (answer["exit"], states(answer)) == (10, {"tests": "revoked"})
    assert team.agent.gitgate("log", "--in-toto").stdout == ""
    again = team.agent.json("verify")
    assert (again["exit"], again["evidence"][0]["derived_from"]) == (0, [])


def test_conflicts_at_the_gate_and_lapsed_approvals_are_counted(team):
    team.agent.commit(PATCH)
    team.agent.json("approve")
    team.drift(BREAKING)
    assert team.agent.json("land")["exit"] == 11
    team.remote.path.rename(team.folder / "gone")
    assert team.agent.check()["exit"] == 3
    stats = team.agent.json("stats")
    assert stats["commit_time_conflicts"]["rate"] == stats["lapsed_approvals"]["rate"] == 1
    assert stats["verdicts"]["unknown"]["rate"] == 0.5


def test_a_claim_lapses_when_its_source_is_revoked(team):
    source, other = (team.agent.json("note", text)["id"] for text in ("a fifth", "unrelated"))
    derived = team.agent.json("note", "20 percent", "--from", source)["id"]
    team.agent.json("revoke", source, "--reason", "wrong")
    lapses = [team.agent.json("log", claim)["lapsed_at"] for claim in (source, derived, other)]
    assert lapses[0] and lapses == [lapses[0], lapses[0], None]
