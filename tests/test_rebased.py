"""A patch that has caught up is judged from there too, since it may rely on what it adopted."""

import re
from typing import NamedTuple

import pytest
from conftest import PATCH, RELATED, SHOP, UNRELATED, kinds

REBASE = ("pull", "--quiet", "--rebase", "--autostash", "origin", "main")
MERGE = ("pull", "--quiet", "--no-rebase", "--no-edit", "--autostash", "origin", "main")
POLICY = {".gitgate.toml": ""}


def weigh(name, parameters="g"):
    return {"weigh.py": f"def {name}({parameters}):\n    return g\n"}


def sell(name, arguments="g"):
    return {"sell.py": f"import weigh\n\n\ndef price(g):\n    return weigh.{name}({arguments})\n"}


def alembic(name, parent):
    text = f"revision = {name!r}\ndown_revision = {parent!r}\n\n\ndef upgrade():\n    pass\n"
    return {f"db/versions/{name}.py": text}


def django(name, parent):
    needs = [("shop", parent)] if parent else []
    text = "from django.db import migrations\n\n\nclass Migration(migrations.Migration):\n"
    return {f"shop/migrations/{name}.py": f"{text}    dependencies = {needs}\n"}


def limit(value):
    return {"limits.py": f"LIMIT = {value}\n"}


def fee(a=1, d=4):
    lines = f"    a = {a}\n    b = 2\n    c = 3\n    d = {d}\n"
    return {"fee.py": f"def fee():\n{lines}    return a + b + c + d\n"}


def go(name):
    return {"weigh/weigh.go": f"package weigh\n\nfunc {name}(g int) int {{ return g }}\n"}


def go_user(name):
    head = 'package sell\n\nimport "example.invalid/shop/weigh"\n\n'
    return {"sell/sell.go": f"{head}func Price(g int) int {{ return weigh.{name}(g) }}\n"}


def ts(name):
    return {"weigh.ts": f"export function {name}(g: number) {{\n  return g;\n}}\n"}


def ts_user(name):
    return {"sell.ts": f'import {{ {name} }} from "./weigh";\n\nexport const price = {name}(1);\n'}


def module(name):
    return {f"shop/{name}.py": "def net(g):\n    return g\n"}


def module_user(name):
    return {"sell.py": f"from shop.{name} import net\n\n\ndef price(g):\n    return net(g)\n"}


READS_LIMIT = {"cap.py": "import limits\n\n\ndef cap(n):\n    return min(n, limits.LIMIT)\n"}


class Story(NamedTuple):
    kind: str
    base: dict
    patch: dict
    first: dict  # drift
    adapted: dict
    second: dict  # drift
    fixed: dict | None = None


def renames(define, use, names, base=None):
    a, b, c = names.split()
    steps = use(a), define(b), use(b), define(c), use(c)
    return Story("dangling-reference", define(a) | (base or {}), *steps)


STORIES = {
    "rename": renames(weigh, sell, "net weight mass"),
    "rename and back": renames(weigh, sell, "net weight net"),
    "go": renames(go, go_user, "Net Weight Mass", {"go.mod": "module example.invalid/shop\n"}),
    "typescript": renames(ts, ts_user, "net weight mass"),
    "module": Story(
        "dangling-reference",
        module("a"),
        module_user("a"),
        module("b") | {"shop/a.py": False},
        module_user("b"),
        module("c") | {"shop/b.py": False},
        module_user("c"),
    ),
    "signature": Story(
        "signature",
        weigh("net"),
        sell("net"),
        weigh("net", "g, tare"),
        sell("net", "g, 0"),
        weigh("net", "g, tare, unit"),
        sell("net", "g, 0, 'kg'"),
    ),
    "alembic": Story(
        "exclusive",
        alembic("a", None),
        alembic("mine", "a"),
        alembic("b", "a"),
        alembic("mine", "b"),
        alembic("c", "b"),
        alembic("mine", "c"),
    ),
    "django": Story(
        "exclusive",
        django("0001_a", None),
        django("0002_mine", "0001_a"),
        django("0002_b", "0001_a"),
        django("0003_mine", "0002_b") | {"shop/migrations/0002_mine.py": False},
        django("0003_c", "0002_b"),
        django("0004_mine", "0003_c") | {"shop/migrations/0003_mine.py": False},
    ),
    "new constant": Story("constant", {}, PATCH, limit(1), READS_LIMIT, limit(2)),
    "constant and back": Story("constant", limit(1), READS_LIMIT, limit(2), PATCH, limit(1)),
    "new function": Story("same-symbol", {}, PATCH, fee(), fee(a=5), fee(d=7)),
}


def start(make_team, story, hooks=False):
    team = make_team(story.base, POLICY)
    if hooks:
        team.agent.install_hooks()
    return team


def adapt(team, story, how=REBASE):
    team.agent.commit(story.patch, "Work")
    team.drift(story.first)
    team.agent.git(*how)
    team.agent.commit(story.adapted, "Adapt")


def replans(clone, *flags):
    findings = clone.check(*flags)["findings"]
    return [f for f in findings if f["level"] == "replan" and not f["acknowledged"]]


def causes(clone, *flags):
    return [(finding["kind"], finding["commit"]) for finding in replans(clone, *flags)]


def in_ci(team, name="ci"):
    team.agent.git("push", "--quiet", "--force", "--no-verify", "origin", "work")
    return team.clone(name, "--branch=work")


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_what_was_adopted_and_then_changed_is_one_finding_everywhere(make_team, story):
    team = start(make_team, story, hooks=True)
    adapt(team, story)
    second = team.drift(story.second)
    team.drift(UNRELATED)
    (before,) = replans(team.agent)
    assert (before["kind"], before["commit"]) == (story.kind, second)
    team.agent.git(*REBASE)
    (after,) = replans(team.agent)
    assert (after["id"], after["commit"]) == (before["id"], second)
    assert replans(in_ci(team)) == [after]
    if story.fixed:
        team.agent.commit(story.fixed)
        assert not replans(team.agent)


@pytest.mark.parametrize("name", ["rename", "alembic", "new constant", "new function"])
@pytest.mark.parametrize("how", [REBASE, MERGE], ids=["rebase", "merge"])
def test_it_is_found_without_hooks(make_team, name, how):
    story = STORIES[name]
    team = start(make_team, story)
    adapt(team, story, how)
    expected = [(story.kind, team.drift(story.second))]
    assert causes(team.agent) == causes(in_ci(team)) == expected
    team.agent.git(*how)
    assert causes(team.agent) == expected
    if how == MERGE:  # A rebase leaves nothing in the commits to go by.
        assert causes(in_ci(team, "later")) == expected


@pytest.mark.parametrize("name", ["rename", "alembic", "new constant"])
@pytest.mark.parametrize("hooks", [False, True], ids=["plain", "hooked"])
def test_it_is_found_in_uncommitted_work(make_team, name, hooks):
    story = STORIES[name]
    team = start(make_team, story, hooks)
    for own, drift in ((story.patch, story.first), (story.adapted, story.second)):
        team.agent.write(own)
        team.agent.git("add", "--all")
        last = team.drift(drift)
        team.agent.git(*REBASE)
    assert causes(team.agent) == [(story.kind, last)]
    if hooks:
        team.agent.commit({}, "Work")
        assert causes(in_ci(team)) == [(story.kind, last)]


@pytest.mark.parametrize("name", ["rename", "go", "module", "signature", "alembic", "django"])
def test_a_fault_needs_no_record_of_the_catch_up(make_team, name):
    story = STORIES[name]
    team = start(make_team, story)
    adapt(team, story)
    team.agent.git("commit", "--quiet", "--amend", "-m", f"Adapt\n\nGitgate-Base: {team.base}")
    expected = [(story.kind, team.drift(story.second))]
    team.agent.git(*REBASE)
    assert causes(in_ci(team)) == causes(team.agent, "--base", team.base) == expected


def test_a_fault_of_the_patch_is_not_blamed_on_the_target(make_team):
    story = STORIES["rename"]._replace(adapted=sell("wieght"))
    team = start(make_team, story)
    adapt(team, story)
    team.drift(story.second)
    team.agent.git(*REBASE)
    assert not replans(team.agent)


def test_a_removal_is_not_blamed_on_a_later_change_to_its_file(make_team):
    team = start(make_team, story := STORIES["rename"])
    adapt(team, story)
    second = team.drift(story.second)
    team.drift({"weigh.py": story.second["weigh.py"] + "\n\nUNIT = 'g'\n"})
    assert causes(team.agent) == [(story.kind, second)]


def test_editing_a_migration_does_not_excuse_two_heads(make_team):
    team = start(make_team, story := STORIES["alembic"])
    adapt(team, story)
    second = team.drift(story.second)
    team.agent.git(*REBASE)
    team.agent.commit({path: text + "    pass\n" for path, text in story.adapted.items()})
    assert causes(team.agent) == [("exclusive", second)]


def test_an_acknowledgement_holds_through_further_catch_ups(make_team):
    team = start(make_team, story := STORIES["new constant"], hooks=True)
    adapt(team, story)
    team.drift(limit(2))
    team.agent.git(*REBASE)
    team.drift(limit(3))
    (finding,) = replans(team.agent)
    team.agent.gitgate("ack", finding["id"], "--reason", "Still a count")
    for drift in (UNRELATED, {"limits.py": "LIMIT = 3\nOTHER = 1\n"}):
        team.drift(drift)
        team.agent.git(*REBASE)
        assert not replans(team.agent)
    assert not replans(in_ci(team))
    team.drift(limit(4))
    assert len(replans(team.agent)) == 1


def test_a_clone_that_missed_the_adaptation_infers_no_consent(make_team):
    team = start(make_team, story := STORIES["new constant"], hooks=True)
    team.agent.commit(story.patch)
    other = in_ci(team, "other")
    team.drift(story.first)
    team.agent.git(*REBASE)
    team.agent.commit(story.adapted)
    second = team.drift(story.second)
    team.agent.git(*REBASE)
    team.agent.git("push", "--quiet", "--force", "--no-verify", "origin", "work")
    other.git("pull", "--quiet", "--rebase")
    assert causes(other) == [("constant", second)]


def test_the_server_refuses_it_until_it_is_acknowledged(make_team):
    team = start(make_team, story := STORIES["new constant"], hooks=True)
    adapt(team, story)
    team.drift(story.second)
    team.agent.git(*REBASE)
    team.remote.install_hooks()
    push = ("git", "push", "--no-verify", "origin", "HEAD:main")
    done = team.agent.run(*push)
    assert done.returncode == 1 and "newly reads LIMIT" in done.stderr
    team.agent.gitgate("ack", replans(team.agent)[0]["id"], "--reason", "Still a count")
    assert team.agent.run(*push).returncode == 0


def test_a_lower_branch_that_lands_between_catch_ups_is_no_drift(make_team):
    team = start(make_team, STORIES["new constant"], hooks=True)
    team.agent.git("switch", "--quiet", "--create", "lower")
    team.agent.commit(limit(1))
    team.agent.git("switch", "--quiet", "--force-create", "work")
    team.agent.commit(READS_LIMIT)
    team.drift(UNRELATED)
    team.agent.git(*REBASE)
    team.agent.commit(weigh("net"))
    team.drift(limit(1), "Squashed")
    team.agent.git(*REBASE)
    assert team.agent.check()["verdict"] == "irrelevant"


def test_a_squash_keeps_the_catch_ups(make_team):
    team = start(make_team, story := STORIES["new constant"], hooks=True)
    adapt(team, story)
    second = team.drift(story.second)
    team.agent.git(*REBASE)
    team.agent.git("reset", "--quiet", "--soft", "origin/main")
    team.agent.commit({}, "Squashed")
    team.agent.git("commit", "--quiet", "--amend", "--message", "Reworded")
    assert causes(in_ci(team)) == [("constant", second)]


def test_passing_through_a_change_that_was_taken_back_is_nothing(make_team):
    team = make_team(limit(1))
    team.agent.commit(READS_LIMIT)
    for value in (2, 1):
        team.drift(limit(value))
        team.agent.git(*REBASE)
    assert team.agent.check()["verdict"] == "irrelevant"


def test_unrelated_drift_stays_irrelevant(team):
    team.agent.commit(PATCH)
    for number, drift in enumerate([UNRELATED, weigh("net"), weigh("mass"), SHOP]):
        team.drift(drift)
        team.agent.git(*REBASE)
        team.agent.commit({f"shop/own{number}.py": "def own():\n    return 1\n"})
    assert team.agent.check()["verdict"] == "irrelevant"


def test_the_tests_are_those_of_every_stage(team):
    shout = "from shop.text import slug\n\n\ndef test_shout():\n    assert slug('B')\n"
    team.agent.commit(PATCH)
    team.drift(UNRELATED)
    team.agent.git(*REBASE)
    team.agent.commit({"tests/test_shout.py": shout})
    back = team.drift({"shop/text.py": SHOP["shop/text.py"]})
    team.drift(RELATED)
    team.agent.git(*REBASE)
    answer = team.agent.check()
    assert answer["tests"] == ["tests/test_cart.py", "tests/test_shout.py"]
    assert back in [finding["commit"] for finding in answer["findings"]]


@pytest.mark.parametrize("later", [0, 4], ids=["lately", "long ago"])
def test_an_effect_that_came_and_went_is_drift(team, later):
    plain = "import os\n\nNAME = 'shop'\n"
    team.drift({"shop/start.py": plain})
    team.agent.git(*REBASE)
    team.agent.commit(PATCH)
    team.drift({"shop/start.py": plain + "os.environ.setdefault('ZONE', 'eu')\n"})
    team.agent.git(*REBASE)
    test = "import os\n\nimport shop.start\n\n\ndef test_zone():\n    assert os.environ['ZONE']\n"
    team.agent.commit({"tests/test_zone.py": test})
    for number, drift in enumerate([{"shop/start.py": plain}, *map(weigh, "abcde"[: later + 1])]):
        team.drift(drift)
        team.agent.git(*REBASE)
        team.agent.commit({"notes.md": f"Note {number}\n"})
    assert "tests/test_zone.py" in team.agent.check()["tests"]


def test_an_import_cycle_through_adopted_files_selects_their_importers(team):
    a, b = "def a():\n    return 1\n", "def b():\n    return 2\n"
    test = "from shop.a import a\n\n\ndef test_a():\n    assert a()\n"
    team.agent.commit(PATCH)
    team.drift({"shop/a.py": a, "shop/b.py": b, "tests/test_a.py": test})
    team.agent.git(*REBASE)
    team.agent.commit({"shop/a.py": f"from shop.b import b\n\n\n{a}"})
    team.drift({"shop/b.py": f"from shop.a import a\n\n\n{b}"})
    team.agent.git(*REBASE)
    assert "tests/test_a.py" in team.agent.check()["tests"]


@pytest.mark.parametrize("path", ["tests/test_new.py", "tests/test_text.py"])
def test_rewriting_a_test_that_the_drift_added_is_not_irrelevant(make_team, path):
    team = make_team(POLICY)
    team.agent.install_hooks()
    text = SHOP["tests/test_text.py"] + "\n\ndef test_space():\n    assert slug('a b') == 'a b'\n"
    team.agent.commit(PATCH)
    added = team.drift({path: text})
    team.agent.git(*REBASE)
    team.agent.commit({path: text.replace("== 'a b'", "!= ''")})
    for answer in (team.agent.check(), in_ci(team).check()):
        assert answer["verdict"] == "reverify" and answer["findings"][0]["commit"] == added
        assert answer["tests"] in ([path], [f"{path}::test_space"])


def test_a_fault_that_is_too_costly_to_trace_is_reported(make_team):
    team = start(make_team, story := STORIES["signature"])
    adapt(team, story)
    team.agent.git("commit", "--quiet", "--amend", "-m", f"Adapt\n\nGitgate-Base: {team.base}")
    for number in range(10):
        last = team.drift(weigh("net", f"g, tare, unit{number}"))
    team.agent.git(*REBASE)
    assert causes(in_ci(team)) == [("signature", last)]


def test_every_view_shows_it(make_team, tmp_path):
    team = start(make_team, story := STORIES["rename"])
    adapt(team, story)
    team.drift(story.second)
    team.agent.git(*REBASE)
    team.agent.gitgate("check", "--html", page := tmp_path / "page.html")
    assert re.search(r"<del[^>]*>def weight\(g\)", page.read_text())
    assert "replan" in team.agent.gitgate("status", "--all").stdout
    assert "replan" in team.agent.gitgate("check", "--branches", "work").stdout


def test_many_catch_ups_hide_nothing_and_need_few_merges(make_team):
    team = start(make_team, story := STORIES["rename"])
    adapted = story.adapted | READS_LIMIT | {"web.py": "import flask\n"}  # which is no fault
    adapt(team, story._replace(first=story.first | limit(0), adapted=adapted))
    for number in range(1, 15):
        team.drift(limit(number) | (story.second if number == 3 else {}))
        team.agent.git(*REBASE)
        team.agent.commit({"notes.md": f"Note {number}\n"})
    trace = team.folder / "trace"
    answer = team.agent.check(env={"GIT_TRACE": str(trace)})
    assert kinds(answer) >= {"dangling-reference", "constant"}
    assert len(replans(team.agent)) == 2 and trace.read_text().count("git merge-tree") <= 8
