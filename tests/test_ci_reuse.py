"""The shipped templates on simulated services: which tests each job runs, and which marks stand."""

import time

import pytest
from conftest import BARE_PYTEST, BREAKING, NO_PYTHON, PATCH, policy
from forges import FORK, GitHub, GitLab


@pytest.fixture
def counted(make_team, tmp_path):
    """A team with a module and a test for each letter, and which of those ran since last asked."""
    (log := tmp_path / "ran").touch()
    files = {}
    for name in "abcdef":
        files |= edit(name, 1)
        files[f"tests/test_{name}.py"] = (
            f"from post.{name} import {name}\n\n\ndef test_{name}():\n"
            f"    open({str(log)!r}, 'a').write({name!r})\n    assert {name}()\n"
        )
    toml = "pull_requests = true\n" + policy(BARE_PYTEST, scope="cone")[".gitgate.toml"]

    def ran():
        letters = "".join(sorted(log.read_text()))
        log.write_text("")
        return letters

    return make_team(NO_PYTHON, files, {"post/__init__.py": "", ".gitgate.toml": toml}), ran


def edit(name, value):
    return {f"post/{name}.py": f"def {name}():\n    return {value}\n"}


def branch(team, name, files):
    team.agent.git("fetch", "--quiet")
    team.agent.git("switch", "--quiet", "--force-create", name, "origin/main")
    team.agent.commit(files)
    return team.agent


def test_on_github_only_the_targets_run_is_whole(counted):
    team, ran = counted
    with GitHub(team) as hub:
        assert hub.on_push() and ran() == "abcdef", hub.log
        laptop = branch(team, "work", edit("a", 2))
        assert laptop.json("verify")["allowed"] and ran() == "a"
        hub.propose(1, laptop)
        assert hub.on_pull_request(1) and ran() == "a", hub.log
        assert hub.on_pull_request(1, again=True) and ran() == "", hub.log
        before = team.drift(edit("b", 2))
        assert hub.on_push(team.base) and ran() == "abcdef"
        assert hub.on_pull_request(1, again=True) and ran() == "", hub.log
        group, passed = hub.enqueue(1)
        assert passed and ran() == "", hub.log
        team.remote.git("update-ref", "refs/heads/main", group)
        assert hub.on_push(before) and ran() == "abcdef", hub.log


def test_a_pull_requests_runs_serve_no_other_and_a_forks_not_the_queue(counted):
    team, ran = counted
    with GitHub(team) as hub:
        assert hub.on_push() and ran() == "abcdef"
        hub.propose(1, branch(team, "one", edit("a", 2)))
        hub.propose(2, team.agent, repository=FORK)  # the same commit, and the same branch's name
        assert hub.on_pull_request(2) and ran() == "a"
        assert hub.enqueue(1)[1] and ran() == "a"
        group, passed = hub.enqueue(2)
        assert passed and ran() == "a"
        hub.propose(3, branch(team, "three", edit("c", 2)))
        assert hub.on_pull_request(3) and ran() == "c"
        assert hub.enqueue(3, onto=group)[1] and ran() == "a"
        hub.propose(4, branch(team, "four", {".github/workflows/gitgate.yml": "# Python 4\n"}))
        assert hub.on_pull_request(4) and ran() == "abcdef"


def test_marks_go_by_what_is_owed(counted):
    team, _ = counted
    calls_b = {"post/a.py": "from post.b import b\n\n\ndef a():\n    return b()\n"}
    with GitHub(team) as hub:
        assert hub.on_push()
        for number, files in enumerate([calls_b, edit("c", 2)], 1):
            hub.propose(number, branch(team, f"pull-{number}", files))
            assert hub.on_pull_request(number)
        hub.propose(3, team.agent, repository=FORK)
        hub.pulls[3]["head"]["sha"] = "1" * 40  # It cannot be judged.
        team.drift(edit("b", 2))  # No job hears of this, as of a merge by a workflow's token.
        reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()))}
        hub.refusals = [{"retry-after": "0"}, reset]
        assert hub.marks() == {1, 2, 3} and not hub.refusals
        assert hub.on_push() and hub.marks("workflow_run") == {1, 3}
        del hub.pulls[3]
        assert hub.on_pull_request(1, again=True)
        assert hub.marks("workflow_run") == set()
        team.drift({"README.md": "# Post\n"})
        writes = hub.writes
        assert hub.marks("push") == set() and hub.writes == writes
        team.colleague.git("switch", "--quiet", "--create", "next")
        team.colleague.commit(edit("c", 3))
        team.colleague.git("push", "--quiet", "origin", "next")
        hub.pulls[2]["base"]["ref"] = "next"
        assert hub.marks() == {2}


def test_shards_that_all_pass_leave_a_pass(counted):
    team, ran = counted
    with GitHub(team, "gitgate-matrix.yml") as hub:
        hub.propose(1, branch(team, "work", edit("a", 2)))
        assert hub.on_pull_request(1) and ran() == "abcdef", hub.log
        assert hub.marks() == set()
        assert hub.on_pull_request(1, again=True) and ran() == ""


def test_on_gitlab_only_the_targets_run_is_whole(counted):
    team, ran = counted
    with GitLab(team) as lab:
        assert not {"rules", "only", "except"} & lab.job.keys()  # It starts no pipeline of its own.
        assert lab.on_push() and ran() == "abcdef", lab.log
        branch(team, "work", edit("a", 2)).git("push", "--quiet", "origin", "work")
        assert lab.on_merge_request(1, "work")[1] and ran() == "a", lab.log
        assert lab.on_merge_request(1, "work")[1] and ran() == ""
        assert lab.on_merge_request(1, "work", is_train=True, source=FORK)[1] and ran() == "a"
        before = team.drift(edit("b", 2))
        assert lab.on_push(before=team.base) and ran() == "abcdef"
        assert lab.on_merge_request(1, "work")[1] and ran() == "", lab.log
        train, passed = lab.on_merge_request(1, "work", is_train=True)
        assert passed and ran() == "", lab.log
        team.remote.git("update-ref", "refs/heads/main", train)
        assert lab.on_push(before=before) and ran() == "abcdef"


def test_gitlabs_free_tier_needs_a_public_project_or_a_token(counted):
    team, ran = counted
    with GitLab(team, is_paid=False) as lab:
        assert lab.on_push() and ran() == "abcdef"
        branch(team, "work", edit("a", 2)).git("push", "--quiet", "origin", "work")
        assert lab.on_push("work") and ran() == "abcdef" and "GITLAB_TOKEN" in lab.log
        lab.variables = {"GITLAB_TOKEN": "secret"}
        assert lab.on_push("work") and ran() == ""
        lab.variables, lab.is_public = {}, True
        lab.artifacts["work"] = b"no archive"
        assert lab.on_push("work") and ran() == "a" and "cannot be read" in lab.log


def test_a_run_that_an_earlier_job_left_in_the_checkout_does_not_count(make_team):
    agent = make_team(policy("true")).agent
    agent.commit(PATCH)
    job = {"CI": "true", "CI_JOB_ID": "1"}
    assert agent.json("verify", env=job)["allowed"] and agent.check(env=job)["allowed"]
    assert not agent.check(env=job | {"CI_JOB_ID": "2"})["allowed"]


@pytest.mark.parametrize(
    "squashes, template", [(True, "gitgate-matrix.yml"), (False, "gitgate.yml")]
)
def test_each_queued_patch_is_judged_from_its_own_base(make_team, squashes, template):
    team = make_team(policy("true"), {"shop/limit.py": "LIMIT = 1\n"})
    with GitHub(team, template) as hub:
        team.agent.install_hooks()
        hub.propose(1, branch(team, "one", PATCH))
        hub.propose(3, branch(team, "three", BREAKING))
        team.drift({"shop/limit.py": "LIMIT = 2\n"})
        cap = {"shop/cap.py": "from shop.limit import LIMIT\n\n\ndef cap():\n    return LIMIT\n"}
        hub.propose(2, branch(team, "two", cap))
        first = hub.merged(hub.tip("one"), hub.tip(), "Work (#1)", squashes)
        second, passed = hub.enqueue(2, first, squashes)
        assert passed, hub.log
        assert not hub.enqueue(3, second, squashes)[1] and "gitgate signature" in hub.log


def test_squashed_patches_in_a_group_keep_their_word_on_the_targets_failure(counted):
    team, _ = counted
    with GitHub(team) as hub:
        team.drift(edit("f", 0))
        for number, name in enumerate("ac", 1):
            agent = branch(team, name, edit(name, 2))
            assert not agent.gitgate(*agent.json("verify")["next"][0].split()[1:]).returncode
            hub.propose(number, agent)
        first = hub.merged(hub.tip("a"), hub.tip(), "Work (#1)", True)
        assert hub.enqueue(2, first)[1], hub.log
