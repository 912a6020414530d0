"""Claims between clones: sync, signatures, clocks, retention and formats."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from claims import (
    IN_CI,
    PASSES,
    SHARED,
    TRUST,
    all_objects,
    files_of,
    make_keys,
    rewrite,
    sign_as,
    skewed,
    texts,
    toml,
)
from conftest import PATCH, RELATED, SHOP, UNRELATED, kinds, policy, states

from gitgate.claims.record import decode

OWN = "refs/gitgate/ledger"


@pytest.fixture
def trusting(make_team, tmp_path):
    keys = make_keys(tmp_path, "runner", "reviewer")
    trust = TRUST + 'runners = ["runner"]\nacknowledgers = ["reviewer"]'
    team = make_team(keys, toml(trust, policy(scope="cone")[".gitgate.toml"]))
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    return team


def in_ci(team, name):
    return team.clone(name, "--branch", "work").check(env=IN_CI)


def test_concurrent_writers_lose_nothing(team):
    def write(clone):
        clone.json("note", clone.path.name)
        return clone.json("sync")["exit"]

    clones = [team.clone(f"clone{number}") for number in range(5)]
    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(write, clones)) == {0}
    before = team.agent.state()
    assert team.agent.json("sync")["received"] == 5 and team.agent.state() == before
    assert texts(team.agent.json("recall")) == {clone.path.name for clone in clones}
    team.remote.git("update-ref", "-d", SHARED)
    assert team.agent.json("sync")["sent"] == 5


def test_ci_reuses_only_a_trusted_runners_pass(trusting):
    team, agent = trusting, trusting.agent
    for signer, reason in ((None, "not signed"), ("reviewer", "does not trust reviewer")):
        if signer:
            sign_as(agent, signer)
        assert agent.json("verify", "--again")["exit"] == 0
        agent.json("sync")
        answer = in_ci(team, f"ci-{signer}")
        assert answer["exit"] == 10 and reason in answer["evidence"][0]["reason"]
    assert agent.check(env=IN_CI)["exit"] == 10
    sign_as(agent, "runner")
    agent.json("verify", "--again")
    agent.json("sync")
    team.drift(UNRELATED)
    assert states(in_ci(team, "carries")) == {"tests": "carried"}
    team.drift({"allowed_signers": "\n"})
    assert in_ci(team, "key-removed")["exit"] == 10


def test_an_altered_or_malformed_claim_satisfies_nothing_and_crashes_nothing(trusting):
    team = trusting
    team.agent.commit({"shop/cart.py": "def total(cents):\n    return 0\n"})
    team.agent.git("push", "--quiet", "origin", "work")
    sign_as(team.agent, "runner")
    assert team.agent.json("verify")["exit"] == 1
    team.agent.json("sync")
    files = {}
    for path, data in files_of(team.remote).items():
        files[path] = forged = data.replace(b'"passed":false', b'"passed":true')
        if path.endswith(".json"):
            folder = path.rpartition("/")[0]
            variants = [
                forged,
                forged.replace(b'"tree":"', b'"tree":"--x'),
                forged.replace(b"SSH", b"S"),
            ]
            files |= {f"{folder}/{n:014}-{decode(v).id}.json": v for n, v in enumerate(variants)}
            junk = (b"", b"\xff", b"[" * 100_000, b'{"schema":1}')
            files |= {f"{folder}/{n:014}-{'0' * 32}.json": text for n, text in enumerate(junk)}
    rewrite(team.remote, files | {"note": b"not a folder", "approval/x": b"?"})
    ci = team.clone("ci", "--branch", "work")
    assert ci.check(env=IN_CI)["exit"] == 10
    assert [ci.json(verb)["exit"] for verb in ("log", "stats", "recall", "sync")] == [0] * 4


def test_ci_counts_its_own_run(make_team):
    team = make_team(toml(PASSES))
    team.agent.commit(PATCH)
    team.agent.json("verify")
    assert team.agent.check(env=IN_CI)["exit"] == 10
    assert team.agent.check("--verify", env=IN_CI)["exit"] == 0
    assert team.agent.check(env=IN_CI)["exit"] == 0


def test_a_server_that_knows_signers_asks_for_a_signed_pass(trusting):
    team = trusting
    team.remote.install_hooks()
    refused = team.agent.run("git", "push", "origin", "HEAD:main")
    assert refused.returncode and "gitgate verify && gitgate sync" in refused.stderr
    sign_as(team.agent, "runner")
    assert team.agent.json("land")["outcome"] == "landed"


def test_the_policy_can_ask_for_signed_acknowledgements(trusting):
    team = trusting
    team.agent.commit(
        {"shop/cart.py": "from shop.tax import RATE\n\n\ndef rate():\n    return RATE\n"}
    )
    team.drift({"shop/tax.py": SHOP["shop/tax.py"].replace("20", "21")})
    finding = team.agent.check()["findings"][0]["id"]
    for signer, is_taken in (("runner", False), ("reviewer", True)):
        sign_as(team.agent, signer)
        answer = team.agent.json("ack", finding, "--reason", "any rate will do")
        assert bool(answer["findings"][0]["acknowledged"]) == is_taken


def test_a_claim_keeps_its_time_and_a_fast_clock_gains_nothing(make_team):
    team = make_team(toml(PASSES, 'max_age = { merge = "1h" }'))
    team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    made = skewed(team.agent, -7200, "verify")["evidence"][0]
    team.agent.json("sync")
    other = team.clone("other", "--branch", "work")
    other.json("sync")
    restored = other.check()["evidence"][0]
    assert (restored["state"], restored["observed_at"]) == ("expired", made["observed_at"])
    assert states(other.check("--for", "push")) == {"tests": "valid"}
    skewed(team.agent, 86_400, "verify")
    team.agent.json("sync")
    assert other.json("sync")["misdated"] == 1
    assert states(other.check()) == states(skewed(other, 86_500, "check")) == {"tests": "expired"}


def test_output_and_typed_commands_are_not_shared(make_team):
    team = make_team(toml('[verifiers.tests]\ncommand = "echo $TOKEN"'))
    team.agent.commit(PATCH)
    team.agent.json("verify", env={"TOKEN": "hunter2"})
    team.agent.json("verify", "--", "echo", "hunter2")
    assert team.agent.json("sync")["sent"] == 1
    assert "hunter2" not in all_objects(team.remote)


def test_retention_keeps_tombstones_sources_and_open_work(make_team):
    agent = (team := make_team(toml('retention = "30d"'))).agent

    def long_ago(*args):
        return skewed(agent, -40 * 86_400, *args)["id"]

    source, old = long_ago("note", "source"), long_ago("note", "old")
    long_ago("revoke", old, "--reason", "wrong")
    long_ago("assume", "shop/tax.py")
    agent.json("note", "recent", "--from", source)
    assert skewed(agent, 60 * 86_400, "sync")["pruned"] == 1
    assert texts(agent.json("recall", "--all")) == {"source", "recent"}
    assert (
        sum(path.startswith(("revocation", "attachments")) for path in files_of(team.remote)) == 3
    )
    team.drift(RELATED)
    assert kinds(agent.check()) == {"assumption"}


def test_a_ledger_of_a_later_format_is_refused_and_left_alone(team):
    agent = team.agent
    agent.json("note", "one")
    agent.json("sync")
    files = files_of(team.remote)
    later = {f"note/00/{'0' * 16}/{1:014}-{'0' * 32}.json": json.dumps({"schema": 2}).encode()}
    for extra in (later, {"format-2": b""}):
        rewrite(team.remote, files | extra)
        refs = [clone.git("for-each-ref") for clone in (agent, team.remote)]
        answer = agent.json("sync")
        assert answer["exit"] == 2 and "upgrade gitgate" in answer["hint"]
        assert [clone.git("for-each-ref") for clone in (agent, team.remote)] == refs
    rewrite(agent, files | {"format-2": b""}, OWN)
    before = agent.git("rev-parse", OWN)
    assert {agent.json(*args)["exit"] for args in (["check"], ["note", "two"], ["log"])} == {2}
    assert agent.git("rev-parse", OWN) == before


def test_a_key_that_is_on_two_lines_speaks_for_both(make_team, tmp_path):
    line = make_keys(tmp_path, "runner")["allowed_signers"]
    signers = {"allowed_signers": f"# Keys\n{line.replace('runner', 'person', 1)}{line}"}
    team = make_team(signers, toml(TRUST, 'runners = ["runner"]', PASSES))
    sign_as(team.agent, "runner")
    team.agent.commit(PATCH)
    assert team.agent.json("verify")["allowed"] and team.agent.check(env=IN_CI)["allowed"]
