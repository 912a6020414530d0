"""A `.git` that cannot be written, as in an agent's sandbox."""

import os
import shutil

import pytest
from claims import PASSES, TRUST, make_keys, sign_as, toml
from conftest import BREAKING, GITGATE, PATCH, RELATED, Clone, policy, states

# Root ignores permissions until it gives up that right.
UNPRIVILEGED = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
pytestmark = pytest.mark.skipif(
    UNPRIVILEGED and not shutil.which("setpriv"), reason="root can write anywhere"
)


class Sandbox(Clone):
    def __enter__(self):
        self.run("chmod", "-R", "a-w", ".git")
        assert self.run(*UNPRIVILEGED, "touch", ".git/objects/probe").returncode
        return self

    def __exit__(self, *_):
        self.run("chmod", "-R", "u+w", ".git")

    def gitgate(self, *args, **options):
        return self.run(*UNPRIVILEGED, *GITGATE, *args, **options)


@pytest.fixture(autouse=True)
def caches(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    return tmp_path / "caches/gitgate"


def test_the_answers_are_those_of_a_writable_clone(team, caches):
    agent = Clone(team.agent.path.rename(team.folder / 'a:"b'))
    agent.write(PATCH)
    team.drift(BREAKING)
    questions = [("check",), ("check", "--for", "commit"), ("affected", "HEAD"), ("cone", "total")]
    with Sandbox(agent.path) as sandbox:
        answers = [sandbox.json(*question) for question in questions]
        assert sandbox.json("status")["verdict"] == "replan"
    assert [answer["exit"] for answer in answers] == [11, 0, 0, 0]
    assert answers == [agent.json(*question) for question in questions]
    (private,) = caches.iterdir()
    assert (private / "cache/facts.sqlite").exists()


def test_a_cache_that_others_can_write_is_passed_over(team, caches):
    caches.mkdir(parents=True)
    caches.chmod(0o777)
    team.agent.write(PATCH)
    with Sandbox(team.agent.path) as sandbox:
        assert sandbox.check(env={"TMPDIR": str(team.folder)})["verdict"] == "fresh"
    assert not list(caches.iterdir())
    assert list(team.folder.glob("gitgate-cache-*/*/objects"))


def test_what_must_be_recorded_is_refused_before_anything_is_done(team):
    team.agent.commit(PATCH)
    tip = team.drift(RELATED)
    with Sandbox(team.agent.path) as sandbox:
        for command in (["note", "vat rounds down"], ["land"]):
            done = sandbox.gitgate(*command)
            assert done.returncode == 3 and ".git is read-only" in done.stdout + done.stderr
    assert team.remote.git("rev-parse", "main") == tip


@pytest.mark.parametrize("has_network", [True, False])
def test_a_run_in_the_sandbox_counts_outside_it(make_team, tmp_path, caches, has_network):
    team = make_team(policy(f"echo >> {tmp_path}/ran && grep -q 'RATE . cents' shop/tax.py"))
    team.agent.write(PATCH)
    team.drift(RELATED)
    outside = {"TMPDIR": str(tmp_path)}
    assert team.agent.check(env=outside)["exit"] == 10  # as the agent's hook does
    inside = outside if has_network else outside | {"GIT_ALLOW_PROTOCOL": "none"}
    with Sandbox(team.agent.path) as sandbox:
        sandbox.run("chmod", "-R", "a-w", caches)
        codes = [sandbox.json("verify", env=inside)["exit"] for _ in range(2)]
        sandbox.run("chmod", "-R", "u+w", caches)
    assert codes == ([0, 0] if has_network else [3, 3])
    assert list(tmp_path.glob("gitgate-cache-*/*/spool/*.run"))
    assert (tmp_path / "ran").read_text() == "\n"
    assert team.agent.check(env=outside)["allowed"]
    assert not list(tmp_path.glob("gitgate-cache-*/*/spool/*.run"))
    assert team.agent.check()["allowed"]


def test_a_revocation_on_the_remote_still_counts(make_team, tmp_path):
    team = make_team(make_keys(tmp_path, "runner"), toml(TRUST, PASSES))
    sign_as(team.agent, "runner")
    team.agent.commit(PATCH)
    run = team.agent.json("verify")["id"]
    team.agent.json("sync")
    for command in (["sync"], ["revoke", run, "--reason", "a broken runner"], ["sync"]):
        assert team.colleague.json(*command)["exit"] == 0
    with Sandbox(team.agent.path) as sandbox:
        assert states(sandbox.check()) == {"tests": "revoked"}
