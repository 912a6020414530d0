"""Assumptions about the repository, an HTTP server and a SQLite database."""

import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from claims import PASSES, all_objects, skewed, toml
from conftest import PATCH, SHOP, UNRELATED, kinds, states

ETAG = """import sys, urllib.request
print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).headers["ETag"])
"""
SCHEMA = """import sqlite3
print(sqlite3.connect("file:app.log?mode=ro", uri=True).execute("PRAGMA user_version").fetchone())
"""


@pytest.fixture
def ticket():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked += 1
            server.answers.wait()
            self.send_response(server.status)
            self.send_header("ETag", server.etag)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.status, server.etag = 0, 200, "secret-revision-1"
    server.answers = threading.Event()
    server.answers.set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.answers.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def probing(make_team, ticket):
    def make(*keys, before=""):
        command = f'command = "python -S etag.py http://127.0.0.1:{ticket.server_port}/"'
        team = make_team({"etag.py": ETAG}, toml(before, "[probes.ticket]", command, *keys))
        team.agent.commit(PATCH)
        team.made = team.agent.json("assume", "probe:ticket")
        return team

    return make


def test_a_symbol_that_was_only_read(team):
    team.agent.json("assume", "shop/text.py::slug")
    team.agent.commit(PATCH)
    team.drift({"shop/text.py": "# Slugs.\n" + SHOP["shop/text.py"] + "OTHER = 1\n"})
    assert team.agent.check()["verdict"] == "irrelevant"
    commit = team.drift(UNRELATED)
    answer = team.agent.check()
    assert (answer["exit"], kinds(answer)) == (11, {"assumption"})
    assert answer["findings"][0]["commit"] == commit
    assert team.agent.json("assume", "shop/text.py::slug")["state"] == "stale"
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    assert team.agent.check()["exit"] == 11
    team.agent.json("assume", "slug")
    assert team.agent.check()["exit"] == 0


def test_it_follows_the_work_from_before_its_branch_until_it_lands(team):
    agent = team.agent
    agent.git("switch", "--quiet", "main")
    agent.json("assume", "README.md")
    agent.git("switch", "--quiet", "--create", "first")
    assert agent.check()["assumptions"][0]["key"] == "path:README.md"
    agent.json("assume", "shop/text.py")
    team.drift(UNRELATED)
    agent.git("pull", "--quiet", "--rebase", "origin", "main")
    agent.commit(PATCH)
    answer = agent.check()
    assert kinds(answer) == {"assumption"}
    agent.json("ack", answer["findings"][0]["id"], "--reason", "only spaces differ")
    agent.git("push", "--quiet", "origin", "HEAD:main")
    agent.commit({"shop/next.py": "X = 1\n"})
    assert "assumptions" not in agent.check()


def test_a_package(make_team):
    team = make_team({"requirements.txt": "Flask==3.0\nrich==13\n"})
    assert team.agent.json("assume", "package:numpy")["exit"] == 2
    team.agent.json("assume", "package:flask")
    team.agent.commit(PATCH)
    team.drift({"requirements.txt": "Flask==3.0\nrich==14\n"})
    assert "assumption" not in kinds(team.agent.check())
    team.drift({"requirements.txt": "Flask==3.1\nrich==14\n"})
    assert "assumption" in kinds(team.agent.check())


def test_only_what_the_action_needs_is_probed(probing, ticket):
    team = probing('refresh_for = ["merge"]')
    assert (team.agent.check("--for", "push")["exit"], ticket.asked) == (0, 1)
    ticket.etag = "secret-revision-2"
    answer = team.agent.check()
    assert (answer["exit"], kinds(answer), ticket.asked) == (11, {"assumption"}, 2)
    assert (team.agent.check("--for", "push")["exit"], ticket.asked) == (11, 2)
    team.agent.json("sync")
    assert "secret-revision" not in all_objects(team.agent) + str(answer)


@pytest.mark.parametrize("freshness", ["immutable", "snapshot"])
def test_what_is_read_once(probing, ticket, freshness):
    team = probing(f'freshness = "{freshness}"')
    ticket.etag = "2"
    assert (team.agent.check()["exit"], ticket.asked) == (0, 1)


def test_a_bounded_reading_lasts_for_its_age(probing, ticket):
    team = probing('max_age = "1h"')
    ticket.etag = "2"
    assert (team.agent.check()["exit"], ticket.asked) == (0, 1)
    assert (skewed(team.agent, 4000, "check")["exit"], ticket.asked) == (11, 2)


def test_a_change_can_be_ignored_or_taken_over(probing, ticket):
    team = probing('on_change = "ignore"')
    ticket.etag = "2"
    assert team.agent.check()["assumptions"][0]["state"] == "carried"
    team.agent.json("assume", "ticket", "--on-change", "refresh")
    ticket.etag = "3"
    answer = team.agent.check()
    assert (answer["exit"], answer["assumptions"][0]["state"]) == (0, "valid")
    last = [e for e in team.agent.json("log")["events"] if e["event"] == "refreshed"][-1]
    assert last["claim"] == answer["assumptions"][0]["id"] and last["old"] != last["new"]


def test_an_abort_ends_only_by_revocation(probing, ticket):
    team = probing('on_change = "abort"')
    ticket.etag = "2"
    finding = team.agent.check()["findings"][0]["id"]
    assert team.agent.json("ack", finding, "--force", "--reason", "fine")["exit"] == 2
    assert team.agent.json("assume", "probe:ticket")["exit"] == 2
    assert "give this work up" in team.agent.gitgate("check").stdout
    team.agent.json("revoke", team.made["id"], "--reason", "the ticket was only retitled")
    assert team.agent.check()["exit"] == 0


def test_a_critical_probe_that_fails_or_hangs_gives_unknown(probing, ticket):
    team = probing("timeout = 3")
    ticket.status = 500
    answer = team.agent.check()
    assert (answer["exit"], answer["verdict"]) == (3, "unknown")
    ticket.answers.clear()
    assert "did not answer in 3 s" in team.agent.check()["error"]


def test_stale_claims_past_the_threshold_are_debt(probing, ticket):
    team = probing("critical = false", before="max_stale = 1")
    team.agent.json("approve")
    ticket.status = 500
    answer = team.agent.check()
    assert (answer["exit"], answer["assumptions"][0]["state"]) == (0, "stale")
    team.agent.commit(UNRELATED)
    answer = team.agent.check()
    assert (answer["exit"], kinds(answer)) == (11, {"debt"})


def test_a_new_schema_version_makes_the_tests_run_again(make_team):
    probe = '[probes.schema]\ncommand = "python -S schema.py"\non_change = "reverify"'
    team = make_team({"schema.py": SCHEMA}, toml(PASSES, probe))

    def migrate(version):
        with closing(sqlite3.connect(team.agent.path / "app.log")) as database:
            database.execute(f"PRAGMA user_version = {version}")

    migrate(1)
    team.agent.commit(PATCH)
    team.agent.json("verify")
    team.agent.json("assume", "probe:schema")
    assert team.agent.check()["exit"] == 0
    migrate(2)
    answer = team.agent.check()
    assert (answer["exit"], answer["verdict"], states(answer)) == (
        10,
        "reverify",
        {"tests": "stale"},
    )
    assert team.agent.json("verify")["exit"] == 0


def test_check_runs_no_command_of_a_patch(probing):
    team = probing()
    team.agent.commit({"etag.py": "open('ran.log', 'w')\n"})
    assert team.agent.check()["exit"] == 3
    team.agent.git("reset", "--quiet", "--hard", "origin/main")
    team.agent.commit(toml('[probes.own]\ncommand = "touch ran.log"'))
    assert team.agent.json("assume", "probe:own")["exit"] == 2
    assert not (team.agent.path / "ran.log").exists()


def test_what_changes_during_the_run_stops_the_landing(make_team):
    probe = '[probes.state]\ncommand = "cat $STATE"'
    team = make_team(toml('[verifiers.tests]\ncommand = "echo 2 > $STATE"', probe))
    env = {"STATE": str(team.folder / "state")}
    (team.folder / "state").write_text("1")
    team.agent.commit(PATCH)
    team.agent.json("assume", "probe:state", env=env)
    assert team.agent.json("land", env=env)["exit"] == 11


def test_assuming_again_loosens_nothing(team):
    team.agent.json("assume", "shop/text.py", "--on-change", "abort", "--for", "push")
    assert team.agent.json("assume", "shop/text.py", "--on-change", "ignore")["exit"] == 2
    assert team.agent.json("assume", "shop/text.py")["on_change"] == "abort"
    team.drift(UNRELATED)
    assert team.agent.check()["exit"] == 11


def test_other_clones_find_it(team):
    agent = team.agent
    agent.json("assume", "shop/text.py")
    agent.commit(PATCH)
    agent.json("assume", "README.md")
    agent.git("push", "--quiet", "origin", "work")
    agent.json("sync")
    ci = team.clone("ci")
    ci.git("switch", "--quiet", "--detach", "origin/work")
    ci.json("sync", "--pull")
    assert len(ci.check()["assumptions"]) == 2
    team.drift({"README.md": "# Another shop\n"})
    agent.git("pull", "--quiet", "--rebase", "origin", "main")
    agent.git("push", "--quiet", "--force", "origin", "work")
    fresh = team.clone("fresh", "--branch", "work")
    fresh.json("sync", "--pull")
    assert kinds(fresh.check()) == {"assumption"}


def test_one_made_on_the_target_outlasts_a_pull(team):
    team.agent.git("switch", "--quiet", "main")
    team.agent.json("assume", "shop/text.py")
    team.drift(UNRELATED)
    team.agent.git("pull", "--quiet")
    team.agent.git("switch", "--quiet", "--create", "late")
    team.agent.commit(PATCH)
    assert kinds(team.agent.check()) == {"assumption"}
