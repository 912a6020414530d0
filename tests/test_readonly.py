"""A `.git` that cannot be written, as in an agent's sandbox."""

import os
import shutil

import pytest
from claims import PASSES, TRUST, make_keys, sign_as, toml
from conftest import BREAKING, GITGATE, PATCH, RELATED, Clone, states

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
        for command in (["verify", "--", "touch", team.folder / "ran"], ["land"]):
            done = sandbox.gitgate(*command)
            assert done.returncode == 3 and ".git is read-only" in done.stdout + done.stderr
    assert not (team.folder / "ran").exists()
    assert team.remote.git("rev-parse", "main") == tip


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
