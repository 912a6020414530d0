"""Every kind of repository gets the verdicts that a plain one gets."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, Clone, kinds, policy, states

from gitgate.git import diffs
from gitgate.git.repo import Repo

LATIN = os.fsdecode(b"caf\xe9")
only_with_any_bytes = pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8")
SETTINGS = """
[color]
ui = always
[column]
ui = always
[core]
quotePath = false
abbrev = 12
[diff]
noprefix = true
renames = false
algorithm = patience
submodule = log
[i18n]
logOutputEncoding = UTF-16
[log]
showSignature = true
decorate = full
[merge]
conflictStyle = zdiff3
directoryRenames = true
[status]
branch = true
[submodule]
recurse = true
"""
TABLE = "".join(f"row {number}\n" for number in range(9))


@cache
def recent_git(path):
    """The folder of a git that can make a reftable by `GIT_DEFAULT_REF_FORMAT`."""
    for git in filter(None, (shutil.which("git", path=f) for f in path.split(os.pathsep))):
        said = subprocess.run([git, "version"], capture_output=True, text=True).stdout
        if tuple(map(int, re.findall(r"\d+", said)[:2])) >= (2, 45):
            return Path(git).parent
    return None


class Setting:
    """Builds a team of some kind. Each public method is one kind, and returns its team."""

    def __init__(self, make_team, monkeypatch):
        self._make, self._monkeypatch = make_team, monkeypatch

    def configure(self, text):
        with open(os.environ["GIT_CONFIG_GLOBAL"], "a") as file:
            file.write(text)

    def use_recent_git(self):
        folder = recent_git(os.environ["PATH"]) or pytest.skip("needs git 2.45 on the PATH")
        self._monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def plain(self, *files):
        return self._make(policy("test -f shop/cart.py && git rev-parse HEAD"), *files)

    def cloned(self, *flags, files=None, name="special"):
        team = self.plain(files or {})
        team.remote.git("config", "uploadpack.allowFilter", "true")
        team.drift({"README.md": "# The shop\n"})
        team.agent = team.clone(name, *flags)
        team.agent.git("switch", "--quiet", "--create", "work")
        return team

    def reftable_and_sha256(self):
        self.use_recent_git()
        self._monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
        self._monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
        team = self.plain()
        assert len(team.base) == 64 and (team.agent.path / ".git/reftable").is_dir()
        return team

    def shallow_without_blobs(self):
        return self.cloned("--filter=blob:none", "--depth=2")

    def sparse_index_without_trees(self):
        team = self.cloned("--filter=tree:0", "--sparse")
        team.agent.git("sparse-checkout", "set", "--sparse-index", "tests")
        return team

    def submodule_and_links_with_personal_settings(self):
        self.configure(f'{SETTINGS}[protocol "file"]\nallow = always\n')
        self._monkeypatch.setenv("LANGUAGE", "de")
        self._monkeypatch.setenv("LC_ALL", "C.UTF-8")
        team = self.plain()
        Clone(team.folder).git("init", "--quiet", "library")
        Clone(team.folder / "library").commit({"library.py": "SIZE = 1\n"})
        team.colleague.git("submodule", "--quiet", "add", team.folder / "library", "library")
        for link, to in {"levy.py": "tax.py", "gone.py": "nowhere", "loop": "."}.items():
            (team.colleague.path / "shop" / link).symlink_to(to)
        team.drift({}, "Add a library")
        team.agent = team.clone("special", "--recurse-submodules")
        return team

    def converted_files(self):
        """Line ends, an encoding and a filter that only this clone is configured for."""
        rules = "*.bin filter=store\n*.ps1 text working-tree-encoding=UTF-16LE\n"
        files = {".gitattributes": rules, "a.bin": "cbvagre\n", "a.ps1": "ls\n".encode("utf-16-le")}
        filters = (f"filter.store.{way}=tr a-z n-za-m" for way in ("clean", "smudge"))
        settings = ("core.autocrlf=true", *filters)
        team = self.cloned(*(f"--config={setting}" for setting in settings), files=files)
        assert (team.agent.path / "a.bin").read_bytes().strip() == b"pointer"
        assert b"\r\n" in (team.agent.path / "shop/tax.py").read_bytes()
        return team

    def split_index_and_other_names_for_remote_and_branch(self):
        team = self.plain()
        team.remote.git("branch", "--move", "main", "stable")
        team.colleague.git("config", "remote.origin.push", "refs/heads/main:refs/heads/stable")
        team.colleague.git("config", "branch.main.merge", "refs/heads/stable")
        team.agent = team.clone("special", "--origin=company", "--config=core.splitIndex=true")
        team.agent.git("update-index", "--split-index")
        return team

    def sparse_fork_on_a_detached_head(self):
        team = self.plain()
        team.agent.git("remote", "rename", "origin", "upstream")
        team.agent.git("remote", "add", "origin", team.clone("fork.git", "--bare").path)
        team.agent.git("sparse-checkout", "set", "--cone", "shop")
        team.agent.git("switch", "--quiet", "--detach")
        return team

    def odd_names(self):
        user = "from shop.tax import RATE\n\n\ndef rate():\n    return RATE\n"
        files = {f"{LATIN} \n/é {LATIN}\n.py": user, 'shop/"a b".py': user}
        team = self.cloned(files=files, name=f"é\n{LATIN}")
        team.agent.git("branch", "--move", f"é/{LATIN}")
        return team


@pytest.fixture
def setting(make_team, monkeypatch):
    return Setting(make_team, monkeypatch)


def commit(clone, files):
    clone.write(files)
    clone.git("add", "--all", "--sparse")
    clone.git("commit", "--quiet", "--message", "Work")


@pytest.mark.parametrize(
    "kind",
    [
        Setting.reftable_and_sha256,
        Setting.shallow_without_blobs,
        Setting.sparse_index_without_trees,
        Setting.submodule_and_links_with_personal_settings,
        Setting.converted_files,
        Setting.split_index_and_other_names_for_remote_and_branch,
        Setting.sparse_fork_on_a_detached_head,
        pytest.param(Setting.odd_names, marks=only_with_any_bytes),
    ],
    ids=lambda kind: kind.__name__,
)
def test_the_verdicts_are_those_of_a_plain_clone(setting, kind):
    team = kind(setting)
    agent = team.agent

    def judged(drift, verdict):
        team.drift(drift)
        answer = agent.check()
        assert (answer["verdict"], answer["all_tests"]) == (verdict, False), answer
        return answer

    commit(agent, {"tests/test_cart.py": PATCH["tests/test_cart.py"]})
    agent.write({"shop/cart.py": PATCH["shop/cart.py"]})
    before = agent.state()
    judged(UNRELATED, "irrelevant")
    uncommitted = judged(RELATED, "reverify")
    assert uncommitted["tests"] == ["tests/test_cart.py"] and agent.state() == before
    commit(agent, {})
    assert uncommitted["candidate"]["tree"] == agent.git("rev-parse", "HEAD^{tree}")
    assert "signature" in kinds(judged(BREAKING, "replan"))


@pytest.mark.parametrize(
    "kind",
    [
        Setting.reftable_and_sha256,
        Setting.shallow_without_blobs,
        Setting.sparse_index_without_trees,
        Setting.converted_files,
    ],
    ids=lambda kind: kind.__name__,
)
def test_work_is_verified_in_a_scratch_checkout_and_landed(setting, kind):
    team = kind(setting)
    commit(team.agent, PATCH)
    team.drift(RELATED)
    answer = team.agent.json("land")
    assert (answer["exit"], answer.get("outcome")) == (0, "landed"), answer
    assert team.remote.git("rev-parse", "main") == team.agent.git("rev-parse", "HEAD")
    assert team.agent.git("status", "--porcelain") == ""


def test_a_cherry_pick_under_way_keeps_its_base_in_a_reftable(setting):
    team = setting.reftable_and_sha256()
    team.agent.commit({**PATCH, "README.md": "# Ours\n"})
    team.drift({**BREAKING, "README.md": "# Theirs\n"})
    team.agent.git("fetch", "--quiet")
    team.agent.git("switch", "--quiet", "--create", "new", "origin/main")
    assert team.agent.run("git", "cherry-pick", "work").returncode == 1
    team.agent.git("add", "README.md")
    assert team.agent.check()["candidate"]["base"] == team.base


def test_a_scratch_checkout_has_the_tags_and_nested_submodules(setting):
    team = setting.submodule_and_links_with_personal_settings()
    library, agent = Clone(team.folder / "library"), team.agent
    Clone(team.folder).git("init", "--quiet", "inner")
    Clone(team.folder / "inner").commit({"inner.py": ""})
    library.git("submodule", "--quiet", "add", team.folder / "inner", "inner")
    library.commit({}, "Nest")
    agent.git("submodule", "--quiet", "update", "--init", "--recursive", "--remote")
    agent.git("tag", "--annotate", "--message", "One", "v1")
    team.drift(policy("test -f library/inner/inner.py && git describe | grep ^v1-"))
    assert states(agent.json("verify")) == {"tests": "valid"}


def modules(version, count=6):
    code = {f"lib/m{n}.py": f"def f{n}():\n    return {version}\n" for n in range(count)}
    return code | {f"lib/t{n}.md": f"{n}\n{TABLE}{version}\n" for n in range(count)}


def fetches(clone, *args):
    """A command's outcome, and how often it ran `git fetch`, git's own lazy fetches included."""
    trace = clone.path.parent / "trace"
    trace.write_text("")
    done = clone.gitgate(*args, env={"GIT_TRACE2_EVENT": str(trace)})
    events = map(json.loads, trace.read_text().splitlines())
    return done, sum(event["event"] == "start" and "fetch" in event["argv"] for event in events)


@pytest.mark.parametrize(
    ("spec", "is_recent", "most"), [("blob:none", False, 2), ("tree:0", True, 5)]
)
def test_a_partial_clone_fetches_in_batches(setting, spec, is_recent, most):
    if is_recent:
        setting.use_recent_git()
    team = setting.plain()
    team.remote.git("config", "uploadpack.allowFilter", "true")
    for version in range(4):
        team.colleague.commit(modules(version))
    team.colleague.git("push", "--quiet")
    agent = team.clone("partial", f"--filter={spec}", "--sparse")
    agent.git("sparse-checkout", "set", "shop", "tests", "lib")
    both = {path: f"mine\n{text}" for path, text in modules(3).items() if path.endswith(".md")}
    commit(agent, {**PATCH, **both})
    for version in range(4, 8):
        team.colleague.commit(modules(version))
    team.drift(RELATED)
    done, count = fetches(agent, "check")
    assert done.stdout.startswith("reverify") and count <= most
    team.colleague.gitgate("note", "Rounds down", "--on", "shop/tax.py")
    team.colleague.gitgate("sync")
    done, count = fetches(agent, "sync", "--pull")
    assert ("received 1" in done.stdout, count) == (True, 1)


@pytest.mark.parametrize("spec", ["blob:none", "tree:0"])
def test_an_unreachable_promisor_is_unknown(setting, spec):
    team = setting.cloned(f"--filter={spec}")
    commit(team.agent, PATCH)
    target = team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    team.remote.path.rename(team.folder / "moved")
    answer = team.agent.check("--target", target)
    assert (answer["exit"], answer["verdict"]) == (3, "unknown")


def test_merge_attributes_are_the_commits_wherever_it_is_judged(setting):
    rules = {".gitattributes": "joined.md merge=union\n", "a/b/.gitattributes": "*.md -merge\n"}
    team = setting.plain(rules, {"joined.md": TABLE, "a/b/whole.md": TABLE})
    team.agent.commit({"joined.md": f"{TABLE}mine\n", "a/b/whole.md": f"mine\n{TABLE}"})
    team.agent.git("push", "--quiet", "origin", "work")
    team.drift({"joined.md": f"{TABLE}theirs\n", "a/b/whole.md": f"{TABLE}theirs\n"})
    sparse = team.clone("sparse", "--sparse", "--branch=work")
    team.colleague.write({".gitattributes": "", "a/b/.gitattributes": False})
    team.colleague.git("fetch", "--quiet")
    for answer in (
        team.agent.check(),
        sparse.check(),
        team.colleague.check("--head=origin/work"),
        team.remote.check("--head=work", "--target=main"),
    ):
        assert [(f["kind"], f["path"]) for f in answer["findings"]] == [
            ("conflict", "a/b/whole.md")
        ]


def test_a_merge_driver_that_is_named_from_the_root_is_run(setting):
    files = {".gitattributes": "*.md merge=theirs\n", "take.sh": 'cp "$2" "$1"\n'}
    team = setting.cloned("--config=core.autocrlf=input", files=files)
    team.agent.commit({"README.md": "# Mine\n"})
    team.drift({"README.md": "# Theirs\n"})
    assert kinds(team.agent.check()) == {"conflict"}
    team.agent.git("config", "merge.theirs.driver", "sh take.sh %A %B")
    assert team.agent.check()["verdict"] == "irrelevant"


def test_attributes_are_never_written_outside_the_temporary_folder(team, tmp_path):
    def tree(*rows):
        return team.agent.run("git", "mktree", input="".join(f"{r}\n" for r in rows)).stdout.strip()

    blob = team.agent.git("rev-parse", "HEAD:README.md")
    inner = tree(f"100644 blob {blob}\t.gitattributes")
    root = tree(*team.agent.git("ls-tree", "HEAD").splitlines(), f"040000 tree {inner}\t..")
    head = team.agent.git("commit-tree", "-p", "HEAD", "-m", "Odd", root)
    team.drift(UNRELATED)
    (folder := tmp_path / "temporary").mkdir()
    team.agent.gitgate("check", f"--head={head}", env={"TMPDIR": str(folder)}, input="")
    assert list(folder.iterdir()) == []


def test_a_file_added_to_a_renamed_folder_conflicts_whatever_the_settings(setting):
    setting.configure(SETTINGS)
    team = setting.plain({"guide/a.md": TABLE})
    team.agent.commit({"guide/b.md": "New.\n"})
    team.drift({"guide/a.md": False, "manual/a.md": TABLE})
    assert kinds(team.agent.check()) == {"conflict"}


def test_a_criss_cross_merges_over_both_bases(team):
    """Over either base alone, one of the two files would conflict."""
    agent, colleague = team.agent, team.colleague
    mine = agent.commit({"mine.md": "1\n"})
    agent.git("push", "--quiet", "origin", "work")
    team.drift({"theirs.md": "1\n"})
    agent.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    colleague.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", mine)
    agent.commit({**PATCH, "theirs.md": "2\n"})
    team.drift({**UNRELATED, "mine.md": "2\n"})
    answer = agent.check()
    assert answer["verdict"] == "irrelevant", answer
    assert len(agent.git("merge-base", "--all", "HEAD", answer["target"]["sha"]).split()) == 2


def test_changed_lines_do_not_depend_on_personal_settings(setting):
    """Approvals and stacked branches carry digests of them to other clones."""
    team = setting.plain({"é.txt": "a\nb\nb\nb\n"})
    team.agent.write({"é.txt": "b\nb\nb\na\n", "shop/tax.py": f"{SHOP['shop/tax.py']}MORE = 1\n"})
    team.agent.git("update-index", "--add", "--cacheinfo", f"160000,{team.base},library")
    (team.agent.path / "library").mkdir()
    head = team.agent.commit({}, "Change")
    repo = Repo.discover(team.agent.path)
    plain = diffs.changed_lines(repo, team.base, head)
    setting.configure(SETTINGS)
    assert diffs.changed_lines(repo, team.base, head) == plain
    assert diffs.lines_by_commit(repo, team.base, head, []) == {head: plain}


def test_a_partial_clone_fetches_unchanged_sources_at_once(setting):
    files = {f"far/m{n}.py": f"FAR = {n}\n" for n in range(12)}
    team = setting.cloned("--filter=blob:none", "--sparse", files=files)
    commit(team.agent, PATCH)
    team.drift(RELATED)
    done, count = fetches(team.agent, "check")
    assert done.stdout.startswith("reverify") and count <= 4
