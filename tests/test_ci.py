"""CI, on clones made as the runners make them."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, Clone, kinds, policy

from gitgate.errors import UsageError
from gitgate.integrations.ci.job import gitlab_job
from gitgate.runner.shards import Shard
from gitgate.views.annotations import Remark, defused, workflow_commands
from gitgate.views.summary import literal

ROOT = Path(__file__).parent.parent
WORKFLOWS = ROOT / "hooks/github"
MERGE = "refs/pull/7/merge"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


def pad(team, count):
    """Empty commits on the remote's main."""
    commit = (
        "commit refs/heads/main\ncommitter A <a@example.invalid> 1700000000 +0000\ndata 3\nPad\n"
    )
    stream = f"{commit}from refs/heads/main^0\n{commit * (count - 1)}"
    team.remote.run("git", "fast-import", "--quiet", input=stream, check=True)
    return team.remote.git("rev-parse", "main")


def propose(team, files=PATCH, message=None, head_ref="refs/pull/7/head"):
    """A fork's pull request: no branch holds its head. Returns that, and the trial merge."""
    team.agent.git("pull", "--quiet", "--ff-only", "origin", "main")
    head = team.agent.commit(files, message)
    team.agent.git("push", "--quiet", "origin", f"HEAD:{head_ref}")
    return head, trial_merge(team, head, head_ref.replace("/head", "/merge"))


def trial_merge(team, head, ref):
    tree = team.remote.git("merge-tree", "--write-tree", "main", head)
    merge = team.remote.git("commit-tree", "-p", "main", "-p", head, "-m", "Merge", tree)
    team.remote.git("update-ref", ref, merge)
    return merge


def checkout(team, ref, depth=1, remote=None):
    runner = Clone(team.folder / f"runner-{len(list(team.folder.glob('runner-*')))}")
    Clone(team.folder).git("init", "--quiet", runner.path.name)
    runner.git("remote", "add", "origin", (remote or team.remote).path.as_uri())
    runner.git("config", "remote.origin.receivepack", "false")  # a read-only token
    runner.git("fetch", "--quiet", f"--depth={depth}", "origin", f"+{ref}:refs/remotes/job/ref")
    runner.git("checkout", "--quiet", "--detach", "refs/remotes/job/ref")
    return runner


def github(team, event, payload):
    (team.folder / "event.json").write_text(json.dumps(payload))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": event,
        "GITHUB_EVENT_PATH": str(team.folder / "event.json"),
        "GITHUB_STEP_SUMMARY": str(team.folder / "summary.md"),
    }


def pull_request(team, head, event="pull_request"):
    sides = {"head": {"sha": head, "ref": "work"}, "base": {"sha": team.base, "ref": "main"}}
    return github(team, event, {"pull_request": {"number": 7, **sides}})


def commands(log):
    """The lines that the runner would obey."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_a_pull_request_is_its_real_head_against_the_target_as_it_is_now(team):
    base = pad(team, 200)
    head, _ = propose(team)
    runner, env = checkout(team, MERGE), pull_request(team, head)
    now = team.drift(BREAKING, "<img src=x> ##[error]a | b")
    before = runner.state()
    assert runner.gitgate("sync", "--pull", env=env).returncode == 0
    answer = runner.check(env=env)
    assert (answer["exit"], kinds(answer) & {"signature"}) == (11, {"signature"})
    assert (answer["candidate"]["head"], answer["candidate"]["base"]) == (head, base)
    assert answer["target"] == {"ref": "origin/main", "sha": now}
    assert int(runner.git("rev-list", "--count", now)) < 100
    assert runner.state() == before
    printed = commands(answer["stderr"])
    assert printed[0].startswith("::error file=shop/cart.py,line=5,title=gitgate signature::")
    assert "##[" not in "".join(printed)
    summary = (team.folder / "summary.md").read_text()
    assert "replan" in summary and "shop/cart.py:5" in summary and "<img" not in summary
    flagged = runner.check("--head", base, "--target", base, env=env)
    assert (flagged["candidate"]["head"], flagged["target"]["sha"]) == (base, base)


def test_deepening_reaches_a_base_that_a_rebase_hid(team):
    team.drift(RELATED)
    pad(team, 150)
    head, _ = propose(team, message=f"Cart\n\nGitgate-Base: {team.base}")
    answer = checkout(team, MERGE).check(env=pull_request(team, head))
    assert (answer["verdict"], answer["candidate"]["base"]) == ("reverify", team.base)


def test_deepening_sees_a_silent_revert_and_a_lost_base(team):
    team.drift(UNRELATED)
    pad(team, 30)
    undone = {"shop/text.py": SHOP["shop/text.py"]}
    head, _ = propose(team, undone, f"Tidy\n\nGitgate-Base: {'1' * 40}")
    answer = checkout(team, MERGE).check(env=pull_request(team, head))
    assert kinds(answer) == {"silent-revert", "history-rewritten"}


def test_verifiers_run_on_the_merge_with_the_current_target(make_team):
    team = make_team(policy("test -f shop/cart.py && grep -q strip shop/text.py && git log -1"))
    head, _ = propose(team)
    runner, env = checkout(team, MERGE), pull_request(team, head)
    failed = runner.check("--verify", env=env)
    assert failed["exit"] == 1 and "title=gitgate failed" in failed["stderr"]
    team.drift(UNRELATED)
    passed = runner.json("verify", env=env)
    assert passed["exit"] == 0 and "::error" not in passed["stderr"]
    refused = runner.check("--verify", env=pull_request(team, head, "pull_request_target"))
    assert refused["exit"] == 2 and "write token" in refused["error"]


def test_a_detached_head_keeps_its_branchs_assumptions(team):
    assert team.agent.gitgate("assume", "shop/text.py").returncode == 0
    assert team.agent.gitgate("sync").returncode == 0
    head, _ = propose(team)
    team.drift(UNRELATED)
    runner, env = checkout(team, MERGE), pull_request(team, head)
    runner.gitgate("sync", "--pull", env=env)
    assert "assumption" in kinds(runner.check(env=env))


def test_an_event_without_a_head_is_unknown(team):
    propose(team)
    answer = checkout(team, MERGE).check(env=github(team, "pull_request", []))
    assert answer["exit"] == 3 and commands(answer["stderr"])[0].startswith("::error ")


def test_a_merge_group_is_judged_with_what_landed_since_its_pull_request(team):
    head, _ = propose(team)
    parent = team.drift(BREAKING)
    group = trial_merge(team, head, ref := "refs/heads/gh-readonly-queue/main/pr-7")
    said = {"head_sha": group, "head_ref": ref, "base_sha": parent, "base_ref": "refs/heads/main"}
    answer = checkout(team, ref).check(env=github(team, "merge_group", {"merge_group": said}))
    assert (answer["candidate"]["head"], answer["verdict"]) == (group, "replan")


def test_pushes(team):
    def pushed(ref, before, after):
        event = github(team, "push", {"ref": ref, "before": before, "after": after})
        return checkout(team, ref).check(env=event)

    head = team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    tip = team.drift(BREAKING)
    assert pushed("refs/heads/work", "0" * 40, head)["verdict"] == "replan"
    landed = pushed("refs/heads/main", team.base, tip)
    assert (landed["verdict"], landed["target"]["sha"]) == ("fresh", tip)
    undoing = team.drift({path: SHOP[path] for path in BREAKING})
    assert kinds(pushed("refs/heads/main", tip, undoing)) == {"silent-revert"}


@pytest.mark.parametrize("pipeline", ["merged_result", "fork"])
def test_gitlab(team, pipeline):
    pad(team, 80)
    head, merge = propose(team, head_ref="refs/merge-requests/7/head")
    origin, is_merged = team.remote, pipeline == "merged_result"
    if pipeline == "fork":  # whose own main does not move
        origin = team.clone("fork.git", "--mirror")
    runner = checkout(team, merge if is_merged else head, 20, origin)
    pad(team, 80)
    now = team.drift(BREAKING)
    report = runner.path / "gl-code-quality-report.json"
    report.write_text('[{"check_name": "lint"}, {"check_name": "gitgate/old"}]')
    env = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": merge if is_merged else head,
        "CI_PROJECT_URL": origin.path.as_uri().removesuffix(".git"),
        "CI_MERGE_REQUEST_PROJECT_URL": team.remote.path.as_uri().removesuffix(".git"),
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_EVENT_TYPE": "merged_result" if is_merged else "detached",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head if is_merged else "",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    }
    answer = runner.check(env=env)
    assert (answer["exit"], answer["candidate"]["head"], answer["target"]["sha"]) == (11, head, now)
    theirs, first, *rest = json.loads(report.read_text())
    assert theirs == {"check_name": "lint"} and len(rest) == len(answer["findings"]) - 1
    assert (first["check_name"], first["severity"]) == ("gitgate/signature", "blocker")
    assert first["location"] == {"path": "shop/cart.py", "lines": {"begin": 5}}
    assert runner.git("remote") == "origin"


def test_a_merge_train_is_judged_with_the_cars_ahead():
    said = {"TARGET_BRANCH_NAME": "main", "SOURCE_BRANCH_SHA": "own", "EVENT_TYPE": "merge_train"}
    env = {f"CI_MERGE_REQUEST_{key}": value for key, value in said.items()}
    assert gitlab_job(env | {"CI_COMMIT_SHA": "train"}).head == "train"


def test_branches_are_judged_together(team):
    viewer = team.clone("viewer")
    cart = team.agent.commit(PATCH)
    team.agent.git("switch", "--quiet", "--detach", "main")
    text = team.agent.commit(UNRELATED)
    orphan = team.agent.git("commit-tree", "-m", "Apart", "HEAD^{tree}")
    tips = {"heads/f/cart": cart, "heads/f/$(x)": text, "heads/f/apart": orphan, "heads/--x": text}
    pushes = (f"{sha}:refs/{ref}" for ref, sha in {**tips, "pull/7/head": cart}.items())
    team.agent.git("push", "--quiet", "origin", *pushes)
    viewer.git("branch", "f/local")
    team.drift(BREAKING)
    before, trace = viewer.state(), team.folder / "trace"
    answer = viewer.check("--branches", "*", env={"GIT_TRACE": str(trace)})
    assert {entry["branch"]: entry["verdict"] for entry in answer["branches"]} == {
        "--x": "irrelevant",
        "f/$(x)": "irrelevant",
        "f/apart": "unknown",
        "f/cart": "replan",
        "f/local": "irrelevant",
    }
    assert answer["exit"] == 11 and viewer.state() == before
    assert trace.read_text().count("built-in: git ls-remote") == 1
    done = viewer.gitgate("check", "--branches", "refs/pull/*/head", "--branches", "origin/-*")
    rows = [line.split()[:2] for line in done.stdout.splitlines()[1:-1]]
    assert rows == [["irrelevant", "origin/--x"], ["replan", "refs/pull/7/head"]]


def test_shards_cover_every_test_once_and_are_no_evidence(make_team, tmp_path):
    log = tmp_path / "ran"
    test = f"def test_it():\n    open({str(log)!r}, 'a').write(__name__ + ' ')\n"
    files = {f"tests/test_{letter}.py": test for letter in "abcdef"}
    verifiers = policy()[".gitgate.toml"] + f'[verifiers.lint]\ncommand = "echo lint >> {log}"\n'
    team = make_team(files, {".gitgate.toml": verifiers})
    team.agent.commit({"tests/test_g.py": test + "    assert False\n"})
    quick = {"PYTEST_ADDOPTS": "-p no:pytest_cov -p no:xdist -p no:anyio --assert=plain"}
    first = team.agent.json("verify", "--shard", "1/2", env=quick)
    share = log.read_text().split()
    second = team.agent.json("verify", "--shard", "2/2", env=quick)
    assert sorted(log.read_text().split()) == ["lint", *(f"test_{letter}" for letter in "abcdefg")]
    assert 0 < len(share) < 7
    assert (first["exit"], second["exit"]) == ((1, 0) if "test_g" in share else (0, 1))
    assert not first["allowed"] and (second["evidence"], second["owed"]) == ([], ["tests", "lint"])


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "", "a/b"])
def test_a_shard_must_be_one_of_the_jobs(text):
    with pytest.raises(UsageError):
        Shard.parse(text)


def test_a_path_cannot_act_as_a_workflow_command(team):
    path = "::stop-commands::##[group],x.txt"
    head, _ = propose(team, {path: "ours\n"})
    runner = checkout(team, MERGE)
    team.drift({path: "theirs\n"})
    done = runner.gitgate("check", env=pull_request(team, head))
    assert done.returncode == 11 and commands(done.stdout)
    for line in commands(done.stdout + done.stderr):
        assert re.match(r"::(error|warning) file=%3A%3Astop", line) and "##[" not in line


def test_other_peoples_text_stays_text():
    remark = Remark("error", "conflict", ("50%0A\n::add-mask::x",), "a,b:c\n.py", 0)
    assert workflow_commands([remark] * 11) == 10 * [
        "::error file=a%2Cb%3Ac%0A.py,line=1,title=gitgate conflict::50%250A\\n::add-mask::x"
    ]
    text = json.dumps({"subject": "##[error] \\##[x]"})
    assert json.loads(defused(text)) == json.loads(text) and not commands(defused(text))
    assert not commands(defused("a\n \u00a0:::error::x"))
    inner = literal("![a](b) <b> `c` | _d_ *e*\n# f").removeprefix("<code>").removesuffix("</code>")
    assert set(inner).isdisjoint("[]<>`|_*\n")


def steps_of(file):
    document = yaml.safe_load(file.read_text())
    jobs = document.get("jobs") or {"action": document["runs"]}
    return {name: job["steps"] for name, job in jobs.items()}


@needs("actionlint")
def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    """actionlint reads only workflows, so it gets the action as a local one, and as a job."""
    Clone(tmp_path).git("init", "--quiet")
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for file in WORKFLOWS.glob("*.yml"):
        (folder / file.name).write_text(file.read_text().replace("OWNER/gitgate@REF", "./"))
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    as_job = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (folder / "action.yml").write_text(yaml.safe_dump(as_job))
    done = Clone(tmp_path).run("actionlint")
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_script_holds_an_expression():
    for file in (ROOT / "action.yml", *WORKFLOWS.glob("*.yml")):
        scripts = [step.get("run", "") for steps in steps_of(file).values() for step in steps]
        assert "${{" not in "".join(scripts)


@pytest.mark.parametrize(
    ("message", "is_deliberate"),
    [
        ('Revert "Strip titles" (#2)', True),
        ("Go back (#2)\n\nReverts shop/shop#1", True),
        ("Go back (#7)", True),  # That pull request's own commit says so.
        ("Go back (#2)\n\nReverts shop/shop#11", False),
    ],
)
def test_a_squashed_revert_is_deliberate(team, message, is_deliberate):
    before, undone = (
        team.drift(UNRELATED, "Strip titles (#1)"),
        {"shop/text.py": SHOP["shop/text.py"]},
    )
    propose(team, undone, f"Undo\n\nThis reverts commit {before}.")
    payload = {"ref": "refs/heads/main", "before": before, "after": team.drift(undone, message)}
    answer = checkout(team, "refs/heads/main").check(env=github(team, "push", payload))
    assert kinds(answer) == (set() if is_deliberate else {"silent-revert"})
