"""Links that are kept between checks are those of a fresh start, and cost what the change does."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from zlib import crc32

import pytest
from conftest import BREAKING, PATCH, RELATED, UNRELATED, Clone
from linked import stored_links
from programs import generate

from gitgate.cache import index, manifests, mapped
from gitgate.cache.index import Index
from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.judge import judge
from gitgate.candidate.resolve import Request, resolve
from gitgate.git.repo import Repo

BASE_CLASS = "class Base:\n    def size(self):\n        return 1\n"
PART = "from shop.base import Base\n\n\nclass Part{0}(Base):\n    size = lambda self: {0}\n"
USER = "from shop.base import Base\n\n\ndef fresh():\n    return Base()\n"


def parts(count):
    files = {f"shop/more{n // 10}/part{n}.py": PART.format(n) for n in range(count)}
    return {"shop/base.py": BASE_CLASS, **files}


def judged(clone):
    repo = Repo.discover(clone.path)
    return judge(resolve(repo, Request()), Snapshots(repo))


@pytest.fixture
def counts(monkeypatch):
    """Of the rows that this process has linked."""
    counted, link = {"linked": 0}, Index._link

    def linking(self, rows):
        counted["linked"] += len(rows)
        return link(self, rows)

    monkeypatch.setenv("GITGATE_WORKERS", "1")
    monkeypatch.setattr(Index, "_link", linking)
    return counted


@pytest.mark.parametrize("seed", range(3))
def test_links_taken_over_through_a_history_are_those_of_a_fresh_start(tmp_path, monkeypatch, seed):
    clone, chance = Clone(tmp_path), random.Random(seed)
    clone.git("init", "--quiet", "repo")
    clone = Clone(tmp_path / "repo")
    one, other = generate(seed), generate(seed + 100)
    steps = [one["base"], one["patch"], one["drift"]]
    # Files of another program come in one by one, and others go, so that references break.
    steps += [{path: other["base"][path]} for path in chance.sample(sorted(other["base"]), 4)]
    steps += [{path: False} for path in chance.sample(sorted(one["base"]), 3)]
    repo = Repo.discover(clone.path)
    for number, step in enumerate([*steps, one["base"]]):
        clone.write(step)
        clone.git("add", "--all")
        tree = clone.git("write-tree")
        kept = stored_links(Snapshots(repo)[tree])
        with monkeypatch.context() as patched:
            patched.setenv("GITGATE_CACHE_DIR", str(tmp_path / f"fresh{number}"))
            assert kept == stored_links(Snapshots(repo)[tree]), step


def test_a_change_is_seen_by_a_file_whose_path_has_the_same_checksum(make_team):
    assert crc32(b"plumless.py") == crc32(b"buckeroo.py")
    user = "from plumless import f\n\nf(1)\n"
    clone = make_team({"plumless.py": "def f(a): pass\n", "buckeroo.py": user}).agent
    repo = Repo.discover(clone.path)
    stored_links(Snapshots(repo)["HEAD"])
    tree = Snapshots(repo)[clone.commit({"plumless.py": "def f(): pass\n"})]
    problems = tree.index().faults(["buckeroo.py"])["buckeroo.py"].problems
    assert [problem.kind for problem in problems] == ["signature"]


def test_a_warm_check_links_as_many_files_in_a_larger_repository(make_team, counts):
    team, seen = make_team(parts(120)), []
    team.agent.commit({**PATCH, "shop/cart.py": USER + PATCH["shop/cart.py"] + "    fresh()\n"})
    for size, drift in ((120, RELATED), (240, {"shop/tax.py": RELATED["shop/tax.py"] + "    0\n"})):
        team.drift({**parts(size), **UNRELATED})
        team.agent.git("pull", "--quiet", "--rebase", "origin", "main")
        team.agent.git("reflog", "expire", "--expire=now", "--all")
        stored_links(Snapshots(Repo.discover(team.agent.path))[team.agent.git("rev-parse", "HEAD")])
        team.drift(drift)
        counts.update(linked=0)
        assert judged(team.agent)[1].tests == ("tests/test_cart.py",)
        seen.append(dict(counts))
    assert seen[0] == seen[1] and seen[0]["linked"] < 30


def test_any_one_lost_part_of_the_links_changes_nothing(team):
    team.agent.commit(PATCH)
    team.drift(RELATED)
    judged(team.agent)
    file = Repo.discover(team.agent.path).cache_dir / "links.sqlite"
    saved = file.read_bytes()
    team.drift(BREAKING)
    repo = Repo.discover(team.agent.path)
    situation = resolve(repo, Request())
    file.unlink()
    expected = judge(situation, Snapshots(repo))
    file.write_bytes(saved)
    with closing(sqlite3.connect(file)) as database:
        keys = [key for (key,) in database.execute("SELECT key FROM entries")]
    assert len(keys) > 2
    for key in keys:
        file.write_bytes(saved)
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("DELETE FROM entries WHERE key = ?", [key])
        assert judge(situation, Snapshots(repo)) == expected, key


@pytest.mark.parametrize("large", [0, 2**20], ids=["large", "small"])
@pytest.mark.parametrize("damage", ["gone", "empty", "cut short", "zeroed"])
def test_a_damaged_segment_changes_nothing(team, monkeypatch, large, damage):
    monkeypatch.setattr(mapped, "_LARGE", large)
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    expected = judged(team.agent)
    files = list(Repo.discover(team.agent.path).cache_dir.glob("segments/*"))
    assert files and expected[0]
    for file in files:
        data, times = file.read_bytes(), (0, file.stat().st_mtime)
        file.unlink()
        if damage == "zeroed":
            file.write_bytes(data[:200].ljust(len(data), b"\0"))
        elif damage != "gone":
            file.write_bytes(data[: len(data) // 2 if damage == "cut short" else 0])
            os.utime(file, times)  # as an archiver does
        assert judged(team.agent) == expected


def test_links_do_not_depend_on_the_number_of_workers(make_team, monkeypatch, tmp_path):
    repo, found = Repo.discover(make_team(generate(0)["base"]).agent.path), []
    monkeypatch.setattr(index, "_LARGEST_JOB", 2)
    monkeypatch.setattr(index, "_IN_MEMORY", 2)
    for count in "13":
        monkeypatch.setenv("GITGATE_WORKERS", count)
        monkeypatch.setenv("GITGATE_CACHE_DIR", str(tmp_path / count))
        found.append(stored_links(Snapshots(repo)["HEAD"]))
    assert found[0] == found[1]


def test_a_cache_restored_in_another_clone_spares_the_linking(make_team, monkeypatch, counts):
    team = make_team(parts(60))
    monkeypatch.setenv("GITGATE_CACHE_DIR", str(team.folder / "cache"))
    team.agent.commit(PATCH)
    team.drift(RELATED)
    judged(team.agent)
    assert not list((team.agent.path / ".git").rglob("*.sqlite"))
    team.drift(UNRELATED)
    other = team.clone("runner")  # It has none of the first one's trees.
    other.git("switch", "--quiet", "--create", "pr", team.base)
    other.commit({"shop/cart.py": PATCH["shop/cart.py"] + "    0\n"})
    counts.update(linked=0)
    restored = judged(other)
    assert restored[0] and 0 < counts["linked"] < 30
    shutil.rmtree(team.folder / "cache")
    assert judged(other) == restored


def test_the_links_of_old_trees_are_swept_away(team, monkeypatch):
    monkeypatch.setattr(manifests, "_TREES", 2)
    monkeypatch.setattr(manifests, "_SWEEP_AFTER", 0)
    repo, sizes = Repo.discover(team.agent.path), []
    for number in range(8):
        tree = team.agent.commit({"shop/text.py": f"def slug(title):\n    return {number}\n"})
        assert stored_links(Snapshots(repo)[tree])
        with closing(sqlite3.connect(repo.cache_dir / "links.sqlite")) as database:
            (entries,) = database.execute("SELECT count(*) FROM entries").fetchone()
        sizes.append(entries + len(list(repo.cache_dir.glob("segments/*"))))
    assert max(sizes[3:]) <= sizes[2]
