"""No verdict depends on the cache, or on the number of workers."""

import os
import random
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conftest import BREAKING, PATCH, Clone

from gitgate.cache import database, store, workers
from gitgate.cache import facts as cache
from gitgate.cache.facts import FactsCache
from gitgate.cache.snapshot import Snapshots
from gitgate.cache.store import Store
from gitgate.errors import UnknownStateError, UsageError
from gitgate.git.repo import Repo

# Enough source for several jobs, and quick to parse.
BULK = {f"shop/bulk{n}.py": f"def f{n}():\n    return '{'a' * 80_000}'\n" for n in range(6)}
ROWS = {f"key {n}": random.Random(n).randbytes(300 * n) for n in range(30)}


@pytest.fixture
def parsed(monkeypatch):
    """The keys that this process has parsed."""
    keys, extract = [], cache._extract
    monkeypatch.setattr(cache, "_extract", lambda job: keys.extend(job) or extract(job))
    return keys


def opened(clone):
    repo = Repo.discover(clone.path)
    tree = Snapshots(repo)["HEAD"]
    return FactsCache(repo), {path: tree.files[path].oid for path in tree.sources}


def test_one_worker_many_and_sixteen_checks_at_once_agree(make_team):
    team = make_team(BULK)
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    team.agent.git("fetch", "--quiet")
    target = team.agent.git("rev-parse", "origin/main")

    def check(count):
        return team.agent.check("--target", target, env={"GITGATE_WORKERS": str(count)})

    expected = check(1)
    assert expected["verdict"] == "replan"
    shutil.rmtree(Repo.discover(team.agent.path).cache_dir)
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(check, [1, 2, 3, 4] * 4)) == [expected] * 16
    shutil.rmtree(Repo.discover(team.agent.path).cache_dir)
    assert check(4) == check(1) == expected


def test_worktrees_and_a_restored_copy_parse_nothing(team, parsed):
    facts, oids = opened(team.agent)
    facts.ensure(oids)
    assert len(parsed) == len(oids)
    team.agent.git("worktree", "add", "--quiet", "../second")
    restored = team.clone("elsewhere")
    shutil.copytree(*(Repo.discover(clone.path).cache_dir for clone in (team.agent, restored)))
    for clone in (restored, Clone(team.folder / "second")):
        facts, oids = opened(clone)
        facts.ensure(oids)
        assert "vat" in facts.get("shop/tax.py", oids["shop/tax.py"]).symbols
    assert len(parsed) == len(oids)


def test_another_grammar_parses_again(team, parsed, monkeypatch):
    assert any("tree_sitter_language_pack-0" in name for name in cache._parsers())
    facts, oids = opened(team.agent)
    facts.ensure(oids)
    monkeypatch.setattr(cache, "_parsers", lambda: ["tree_sitter-99"])
    monkeypatch.setattr(cache, "version", cache.version.__wrapped__)
    opened(team.agent)[0].ensure(oids)
    assert len(parsed) == 2 * len(oids)


def test_where_nothing_can_be_stored_nothing_is_parsed_twice(team, parsed):
    Repo.discover(team.agent.path).cache_dir.write_text("a file in the folder's place")
    facts, oids = opened(team.agent)
    facts.ensure(oids)
    facts.load(oids)
    assert "vat" in facts.get("shop/tax.py", oids["shop/tax.py"]).symbols
    assert len(parsed) == len(oids)


def test_a_missing_blob_is_unknown(team):
    with pytest.raises(UnknownStateError, match="is missing"):
        opened(team.agent)[0].get("a.py", "1" * 40)


def test_a_damaged_file_gives_no_wrong_value_and_is_rebuilt(tmp_path):
    file, chance = tmp_path / "cache", random.Random(0)
    Store(file, 10**7).write(ROWS)
    whole = file.read_bytes()
    # The header, the schema and the index lie in the first pages.
    places = [*range(100), *(chance.randrange(n) for n in (12_288, len(whole)) * 100)]
    places += [whole.index(b"CREATE TABLE") + n for n in range(0, 90, 3)]
    flipped = (whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :] for at in places)
    renamed = whole.replace(b"key 1", b"key x").replace(b"key 2", b"key 1")
    for content in (b"junk" * 999, whole[:50], whole[: len(whole) // 2], renamed, *flipped):
        file.write_bytes(content)
        damaged = Store(file, 10**7)
        found = damaged.read(ROWS)
        assert found.items() <= ROWS.items()
        assert damaged.write({key: ROWS[key] for key in ROWS if key not in found})
        assert Store(file, 10**7).read(ROWS).items() <= ROWS.items()


@pytest.mark.parametrize("name", ["cache", "cache-journal"])
def test_a_folder_in_its_place_is_replaced(tmp_path, name):
    (tmp_path / name / "inner").mkdir(parents=True)
    assert Store(tmp_path / "cache", 10**7).write(ROWS)
    assert Store(tmp_path / "cache", 10**7).read(ROWS) == ROWS


def test_a_locked_file_is_done_without_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE", 0)
    file = tmp_path / "cache"
    Store(file, 10**7).write(ROWS)
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert Store(file, 10**7).read(ROWS) == {}
    assert Store(file, 10**7).read(ROWS) == ROWS


def test_the_least_recently_used_go_first_and_a_warm_read_writes_nothing(tmp_path, monkeypatch):
    file, value = tmp_path / "cache", bytes(10_000)
    bounded = Store(file, 200_000)
    for day in range(60):
        monkeypatch.setattr(store, "_today", lambda day=day: day)
        bounded.write({str(day): value})
        assert bounded.read(["0"]) == {"0": value}
    before = file.read_bytes()
    assert len(before) < 200_000 + 2 * len(value)
    assert bounded.read(["0", "59"]).keys() == bounded.present(["0", "1", "30", "59"])
    assert file.read_bytes() == before


def test_jobs_are_shared_out_and_drawn_only_as_needed(monkeypatch):
    monkeypatch.setenv("GITGATE_WORKERS", "3")
    jobs = iter(range(50))
    results = workers.in_parallel(lambda job: (job, os.getpid()), jobs)
    first, skipped = next(results), next(jobs)
    done, pids = zip(first, *results, strict=True)
    assert skipped == 4 and sorted([*done, skipped]) == list(range(50))
    assert len(set(pids) - {os.getpid()}) == 3


@pytest.mark.parametrize("count", [1, 2])
def test_a_worker_is_replaced_after_its_shift(monkeypatch, count):
    monkeypatch.setenv("GITGATE_WORKERS", str(count))
    results = workers.in_parallel(lambda job: (job, os.getpid()), range(30), shift=4)
    done, pids = zip(*results, strict=True)
    assert sorted(done) == list(range(30)) and os.getpid() not in pids
    assert max(map(pids.count, pids)) == 4


def test_a_worker_that_dies_is_unknown_and_one_that_raises_is_heard(monkeypatch):
    monkeypatch.setenv("GITGATE_WORKERS", "2")
    with pytest.raises(UnknownStateError, match=r"a worker process died \(Killed"):
        list(workers.in_parallel(lambda job: job or signal.raise_signal(signal.SIGKILL), [1, 0, 1]))
    with pytest.raises(ZeroDivisionError):
        list(workers.in_parallel(lambda job: 1 / job, [1, 0, 1]))


def test_a_crash_of_the_parser_names_the_file_and_is_not_remembered(team, monkeypatch):
    team.agent.commit({"shop/bulk.py": BULK["shop/bulk0.py"]})
    facts, oids = opened(team.agent)
    with monkeypatch.context() as patched:
        patched.setattr(cache, "_extract", lambda _: signal.raise_signal(signal.SIGKILL))
        with pytest.raises(UnknownStateError, match=r"died .* shop/bulk\.py"):
            facts.load(oids)
    assert "f0" in facts.get("shop/bulk.py", oids["shop/bulk.py"]).symbols


def test_where_no_process_may_start_the_work_is_done_here(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setenv("GITGATE_WORKERS", "2")
    monkeypatch.setattr(os, "fork", refuse)
    assert list(workers.in_parallel(abs, [-1, -2, -3])) == [1, 2, 3]
    monkeypatch.setenv("GITGATE_WORKERS", "many")
    with pytest.raises(UsageError, match="GITGATE_WORKERS"):
        workers.worker_count()
