"""Collisions and their harmless look-alikes, from two branches to a landing."""

import shutil

import pytest
import scenario
from conftest import BARE_PYTEST, policy
from proofs import choose, fault_of
from test_shared_runs import CONE, SPY, ran

from gitgate.claims.frozen_installs import installs_frozen
from gitgate.claims.policy import Verifier
from gitgate.languages.grammars import differ_only_in_form

FIRST = {"db/migrate/001_shops.sql": "create table shops;\n"}


def migration(name):
    return {f"db/migrate/{name}.sql": f"create table {name[4:]};\n"}


def manifest(version):
    return {"pyproject.toml": f'[project]\nname = "shop"\nversion = "{version}"\n'}


def test_a_number_taken_twice_stays_until_it_is_changed(make_team):
    team = make_team(policy(), FIRST)
    team.agent.commit(migration("002_carts"))
    team.drift(migration("002_taxes") | migration("003_rates"))
    (finding,) = (f for f in team.agent.check()["findings"] if f["level"] == "replan")
    assert finding["message"].endswith("has taken the number 002; the next free one is 004")
    team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
    team.agent.commit({"db/migrate/002_carts.sql": "create table baskets;\n"})
    assert team.agent.gitgate("land").returncode == 11
    team.agent.commit({"db/migrate/002_carts.sql": False} | migration("004_carts"))
    assert team.agent.gitgate("land").returncode == 0


def test_open_branches_show_their_collisions_and_stay_unblocked(make_team):
    team = make_team(FIRST)
    for name, files in (("a", "002_carts"), ("b", "002_taxes"), ("c", "003_rates")):
        team.agent.git("worktree", "add", "--quiet", "-b", f"open-{name}", f"../{name}")
        type(team.agent)(team.folder / name).commit(migration(files))
    answer = team.agent.check("--branches", "open-*")
    (collision,) = answer["collisions"]
    assert answer["exit"] == 0 and collision["branches"] == ["open-a", "open-b"]
    assert collision["findings"][0]["kind"] == "exclusive"
    shown = team.agent.gitgate("check", "--branches", "open-*").stdout
    assert "open-a and open-b will collide: db/migrate/002_carts.sql:1" in shown
    found = team.agent.json("status", "--all")["collisions"]
    assert [c["worktrees"] for c in found if c["level"] == "replan"] == [["open-a", "open-b"]]


@pytest.mark.parametrize(
    "reader, owed",
    [
        ("", []),
        ("from importlib import metadata\n", ["slug", "vat"]),
        ("SHOWN = '1.4.0'\n", ["slug", "vat"]),
        ("SOURCE = 'pyproject.toml'\n", ["slug", "vat"]),
    ],
)
def test_a_release_reruns_nothing_unless_code_may_read_its_version(make_team, reader, owed):
    team = make_team(CONE, SPY, manifest("1.4.0"), {"shop/about.py": reader})
    assert ran(team.agent) == ["slug", "vat"]
    team.agent.commit(manifest("1.5.0"))
    assert ran(team.agent) == owed


def sums(*modules):
    return {"go.sum": "".join(f"example.com/{name} v1.0.0 h1:x=\n" for name in modules)}


@pytest.mark.parametrize(
    "command, verdict", [(BARE_PYTEST, "replan"), ("go vet ./...", "reverify")]
)
def test_a_merged_lockfile_needs_no_ack_where_a_run_checks_it(make_team, command, verdict):
    team = make_team(policy(command), sums("b", "c", "d"))
    team.agent.commit(sums("a", "b", "c", "d"))
    team.drift(sums("b", "c", "d", "e"))
    answer = team.agent.check()
    assert answer["verdict"] == verdict and not answer["allowed"]


@pytest.mark.parametrize(
    "setup, lockfile, is_frozen",
    [
        ("cd web && npm ci", "web/package-lock.json", True),
        ("cd web && npm ci", "package-lock.json", False),
        ("npm install", "package-lock.json", False),
        ("npm ci || npm install", "package-lock.json", False),
        ("pnpm install --frozen-lockfile=false", "pnpm-lock.yaml", False),
        ("uv sync --locked", "uv.lock", True),
        ("uv sync --frozen", "uv.lock", False),
    ],
)
def test_only_an_install_that_checks_the_lockfile_is_frozen(setup, lockfile, is_frozen):
    assert installs_frozen(Verifier("true", setup=setup), lockfile) == is_frozen


@pytest.mark.parametrize(
    "name, old, new, is_inert",
    [
        ("a.c", "int a(){return 1;}", "/* One. */\nint a()\n{\n  return 1;\n}\n", True),
        ("a.c", 'char *a = "x y";', 'char *a = "x  y";', False),
        ("a.c", "#define A (1)\n", "#define A(1)\n", False),
        ("a.sh", "echo a\n", "#!/bin/zsh\necho a\n", False),
        ("a.sh", "echo a b\n", "echo a\nb\n", False),
        ("a.sh", "cat <<E\na\nE\n", "cat <<E\n# Text.\na\nE\n", False),
        ("a.rb", "a = 1\n", "# frozen_string_literal: true\na = 1\n", False),
        ("a.rb", 'a = "#{b} #{c}"\n', 'a = "#{b}#{c}"\n', False),
        ("a.php", "<?php\nclass A {}\n", "<?php\n/** @Entity */\nclass A {}\n", False),
        ("a.hs", "f = do\n  a\n  b\n", "f = do\n  a\n   b\n", False),
        ("a.kt", "fun a( = 1\n", "// Broken.\nfun a( = 1\n", False),
    ],
)
def test_comments_and_layout_are_inert_unless_they_mean_something(name, old, new, is_inert):
    assert differ_only_in_form(name, old.encode(), new.encode()) == is_inert


def test_a_proof_is_checked_on_each_side_and_on_the_merge(tmp_path):
    path = shutil.copy(scenario.REPOS / "collisions/yaml-same-key-twice.toml", tmp_path / "a.toml")
    text = path.read_text()
    assert fault_of(path) == ""
    path.write_text(text.replace("uniq -d", "true"))
    assert fault_of(path).startswith("passes on the merge")
    path.write_text(text.replace("uniq -d", "uniq"))
    assert fault_of(path).startswith("fails on the patch")
    with pytest.raises(SystemExit, match="no scenario with a proof is named missing"):
        choose(["missing"], None, 0)
