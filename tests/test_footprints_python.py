"""Footprints in Python: which tests an edit makes pytest and unittest run again, and no others."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import BARE_PYTEST, PATCH, PYTEST, RELATED, SHOP, policy

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.evidence.cones import is_closed
from gitgate.git.repo import Repo

LIBRARY = """
import concurrent.futures, functools, importlib, json, multiprocessing, os, pathlib, queue
import pkgutil, sqlite3, subprocess, sys, threading
import jinja2
from app import levels, parts
from app.handlers import Handler

HERE = pathlib.Path(__file__).parent
LIMIT = 1
TWICE = LIMIT * 2
AT_IMPORT = parts.early()
HOOKS, MEMO, JOBS, ROWS = [], {}, queue.Queue(), sqlite3.connect(":memory:")
PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE))
ROWS.execute("create table rows (value)")

class Base:
    def size(self): return 1

class Unit:
    def __init__(self, size): self.size = size

class Hook(Unit):
    def __init__(self, size): HOOKS.append(size)

UNIT = Unit(1)
HOOKED = Hook(1)

class Child(Base):
    pass

class Shared:
    @functools.cached_property
    def weight(self): return parts.for_property()

SHARED = Shared()

@functools.cache
def cached(): return parts.for_cache()

def memo():
    if "key" not in MEMO:
        MEMO["key"] = parts.for_memo()
    return MEMO["key"]

def row():
    if not ROWS.execute("select * from rows").fetchall():
        ROWS.execute("insert into rows values (?)", [parts.for_row()])
    return ROWS.execute("select * from rows").fetchone()[0]

def thread():
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.submit(parts.in_thread).result()

def pool(method, function):
    with multiprocessing.get_context(method).Pool(1) as workers:
        return workers.apply(function)

def branch(way): return parts.body() if way else 1
def constant(): return TWICE // 2
def data(): return json.loads((HERE / "data.json").read_text())
def listing(): return len(os.listdir(HERE / "things"))
def sought(): return 1 + (HERE / "absent.txt").exists()
def lazy():
    from app import plugin
    return plugin.value()
def computed(name): return importlib.import_module(f"app.{name}").LEVEL
def named(): return pkgutil.resolve_name((HERE / "handler.txt").read_text())().run()
def page(): return int(PAGES.get_template("page.html").render())
def child(): return int(subprocess.check_output([sys.executable, "-m", "app.tool"]))
"""
CALLS = {
    "body": "lib.branch(True)",
    "nothing": "lib.branch(False)",
    "override": "parts.measure(lib.Child())",
    "constant": "lib.constant()",
    "object": "lib.UNIT.size",
    "thread": "lib.thread()",
    "fork": "lib.pool('fork', parts.in_fork)",
    "spawn": "lib.pool('spawn', parts.in_spawn)",
    "child": "lib.child()",
    "computed": "lib.computed('levels')",
    "named": "lib.named()",
    "data": "lib.data()",
    "listing": "lib.listing()",
    "sought": "lib.sought()",
    "source": "(lib.HERE / 'parts.py').read_text().count('import')",
}
# The first test of each pair does the work, and the second is served its result.
SERVED = {
    "cached": "lib.cached()",
    "memo": "lib.memo()",
    "row": "lib.row()",
    "property": "lib.SHARED.weight",
    "lazy": "lib.lazy()",
    "page": "lib.page()",
    "class": "self.shared",
}
CALLS |= {f"{kind}_{turn}": call for kind, call in SERVED.items() for turn in (1, 2)}
PARTS = "body early in_thread in_fork in_spawn for_cache for_memo for_row for_property for_class"
FILES = {
    "tests/test_tax.py": "",
    "tests/test_text.py": "",
    "tests/__init__.py": "",
    "app/__init__.py": "",
    "app/lib.py": LIBRARY,
    "app/parts.py": "import os\ndef measure(thing): return thing.size()\n"
    + "".join(f"def {name}(): return 1\n" for name in PARTS.split()),
    "app/plugin.py": "def value(): return 1\n",
    "app/tool.py": "def main(): print(1)\nmain()\n",
    "app/levels.py": "LEVEL = 1\n",
    "app/handlers.py": "class Handler:\n    level = 1\n    def run(self): return self.level\n",
    "app/handler.txt": "app.handlers:Handler",
    "app/data.json": "1",
    "app/page.html": "{% include 'inner.html' %}",
    "app/inner.html": "1",
    "app/things/one": "",
}


def suite():
    lines = ["import unittest", "from app import lib, parts", "class TestAll(unittest.TestCase):"]
    tests = {name: f"    def test_{name}(self): assert {c} == 1" for name, c in CALLS.items()}
    lines += (line for name, line in tests.items() if not name.startswith("class"))
    lines += ["class TestShared(unittest.TestCase):", "    @classmethod"]
    lines += ["    def setUpClass(cls): cls.shared = parts.for_class()"]
    return "\n".join([*lines, tests["class_1"], tests["class_2"], ""])


def edit(path, old, new):
    assert old in FILES[path]
    return {path: FILES[path].replace(old, new)}


def body_of(name):
    return edit("app/parts.py", f"{name}(): return 1", f"{name}(): return 2")


ALL = {name.partition("_")[0] for name in CALLS}
# Each edit, and the tests that it concerns. One test reads `parts.py` as text.
EDITS = {
    "a body": (body_of("body"), {"body", "source"}),
    "in a thread": (body_of("in_thread"), {"thread", "source"}),
    "in a forked worker": (body_of("in_fork"), {"fork", "source"}),
    "in a spawned worker": (body_of("in_spawn"), {"spawn", "source"}),
    "behind a cache": (body_of("for_cache"), {"cached", "source"}),
    "behind a memo": (body_of("for_memo"), {"memo", "source"}),
    "behind a row": (body_of("for_row"), {"row", "source"}),
    "behind a property": (body_of("for_property"), {"property", "source"}),
    "in class set-up": (body_of("for_class"), {"class", "source"}),
    "run on import": (body_of("early"), ALL),
    "a statement": (edit("app/lib.py", "class Base:", "HOOKS.append(1)\nclass Base:"), ALL),
    "a constant's source": (edit("app/lib.py", "LIMIT = 1", "LIMIT = 2"), {"constant"}),
    "a plain object": (edit("app/lib.py", "Unit(1)", "Unit(2)"), {"object"}),
    "one that registers itself": (edit("app/lib.py", "Hook(1)", "Hook(2)"), ALL),
    "a new override": (
        edit("app/lib.py", "    pass", "    def size(self): return 2"),
        {"override"},
    ),
    "a new function": (edit("app/lib.py", "def lazy", "def new(): pass\ndef lazy"), set()),
    "a comment": (edit("app/lib.py", "LIMIT = 1", "LIMIT = 1  # one"), set()),
    "a child process": (edit("app/tool.py", "1", "2"), {"child"}),
    "a lazy module": (edit("app/plugin.py", "1", "2"), {"lazy"}),
    "read by a computed name": (edit("app/levels.py", "1", "2"), {"computed"}),
    "a class that data names": (edit("app/handlers.py", "1", "2"), {"named"}),
    "data": ({"app/data.json": "2"}, {"data"}),
    "a listed folder": ({"app/things/two": ""}, {"listing"}),
    "a file that was looked for": ({"app/absent.txt": ""}, {"sought"}),
    "an included template": ({"app/inner.html": "2"}, {"page"}),
    "prose": ({"README.md": "# Store\n"}, set()),
}


def recorded(make_team, *files):
    """An agent whose target has been verified."""
    agent = make_team(*files).agent
    done = agent.gitgate("verify", "--again")
    assert done.returncode == 0, done.stdout + done.stderr
    return agent


def owed_after(agent, files):
    agent.git("reset", "--quiet", "--hard", "origin/main")
    agent.commit(files)
    evidence = report_on(resolve(Repo.discover(agent.path), Request())).evidence["tests"]
    return {test.rpartition("::test_")[2] for test in evidence.settlement.owed}


def python_of(version):
    """The command for a Python of that version, with the pure packages of this one."""
    python = shutil.which(f"python{version}")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs python{version}")
    site = os.path.dirname(os.path.dirname(pytest.__file__))
    return f"PYTHONPATH={site} {python}"


@pytest.mark.parametrize(
    ("version", "arguments"),
    [
        ("", "pytest -q --cov=app"),
        ("", "pytest -q -n 2"),
        ("3.12", "unittest"),
        ("3.13", "unittest"),
        ("3.14", "unittest"),
    ],
)
def test_an_edit_concerns_the_tests_that_used_it_or_were_served_it(make_team, version, arguments):
    command = f"{python_of(version) if version else 'python'} -m {arguments}"
    agent = recorded(
        make_team, FILES, {"tests/test_all.py": suite()}, policy(command, scope="cone")
    )
    found = {kind: owed_after(agent, files) for kind, (files, _) in EDITS.items()}
    assert found == {
        kind: {name for name in CALLS if name.partition("_")[0] in concerned}
        for kind, (_, concerned) in EDITS.items()
    }
    agent.commit(body_of("for_memo"))
    done = agent.run("gitgate", "verify", "--json")
    failures = json.loads(done.stdout)["evidence"][0]["failures"]
    assert failures == [f"tests/test_all.py::TestAll::test_memo_{turn}" for turn in (1, 2)]


def test_tests_that_both_sides_edit_run_together_whatever_their_files_are_called(make_team):
    files = {f"checks/check_{name}.py": f"def test_{name}(): pass\n" for name in "abc"}
    settings = {"pytest.ini": "[pytest]\npython_files = check_*.py\n"}
    team = make_team(files, settings, policy("python -m pytest -q", scope="cone"))
    team.agent.commit({"checks/check_a.py": "def test_a(): assert 1\n"})
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"checks/check_b.py": "def test_b(): assert 2\n"})
    owed = (
        report_on(resolve(Repo.discover(team.agent.path), Request())).evidence["tests"].owed_tests
    )
    assert list(owed) == ["checks/check_a.py::test_a", "checks/check_b.py::test_b"]


def test_a_file_named_like_a_library_does_not_close_the_cone_of_its_user(make_team):
    own = "from shop import subprocess as own\n"
    files = {"shop/subprocess.py": "", "plain.py": own, "runs.py": f"{own}import subprocess\n"}
    repo = Repo.discover(make_team(files).agent.path)
    tree = Snapshots(repo)[repo.tree("HEAD")]
    assert is_closed(tree, ["plain.py"]) and not is_closed(tree, ["runs.py"])


def test_a_shared_fixture_counts_for_each_test_that_uses_it(make_team):
    conftest = (
        "import pytest\nfrom shop.tax import vat\n"
        "@pytest.fixture(scope='session')\ndef shared(): return vat(100)\n"
        "@pytest.fixture\ndef own(shared): return shared\n"
    )
    tests = "def test_a(shared): pass\ndef test_b(own): pass\ndef test_c(): pass\n"
    files = {"tests/conftest.py": conftest, "tests/test_all.py": tests}
    agent = recorded(make_team, files, policy(scope="cone"))
    assert owed_after(agent, RELATED) == {"a", "b", "vat"}
    assert owed_after(agent, {"tests/conftest.py": conftest.replace("n shared", "n 1")}) == {"b"}


def test_what_a_shared_fixture_asks_for_by_name_counts_for_its_users(make_team):
    conftest = (
        "import pytest\nfrom shop.tax import vat\n"
        "@pytest.fixture(scope='session')\ndef rows(): return vat(100)\n"
        "@pytest.fixture(scope='session')\ndef database(rows): pass\n"
        "@pytest.fixture(scope='module')\ndef site(request): request.getfixturevalue('database')\n"
    )
    tests = "def test_{0}1(site): pass\ndef test_{0}2(site): pass\ndef test_{0}3(): pass\n"
    files = {f"tests/test_{name}.py": tests.format(name) for name in "ab"}
    agent = recorded(make_team, files, {"tests/conftest.py": conftest}, policy(scope="cone"))
    assert owed_after(agent, RELATED) == {"a1", "a2", "b1", "b2", "vat"}


# A name, its object, and how a value gets into it.
HOLDERS = {
    "user": ("collections.UserDict()", "user[0] = vat(100)"),
    "chain": ("collections.ChainMap()", "chain[0] = vat(100)"),
    "weak": ("weakref.WeakKeyDictionary()", "weak[vat] = vat(100)"),
    "members": ("weakref.WeakSet()", "if vat(100): members.add(vat)"),
    "jobs": ("queue.Queue()", "jobs.put(vat(100))"),
    "simple": ("queue.SimpleQueue()", "simple.put(vat(100))"),
    "future": ("concurrent.futures.Future()", "future.set_result(vat(100))"),
    "context": ("contextvars.ContextVar('')", "context.set(vat(100))"),
    "buffer": ("bytearray(1)", "buffer[0] = vat(100)"),
    "numbers": ("array.array('i')", "numbers.append(vat(100))"),
    "text": ("io.StringIO()", "text.write(str(vat(100)))"),
    "view": ("types.MappingProxyType({0: []})", "view[0].append(vat(100))"),
    "table": ("dict.fromkeys(range(100))", "table[90] = vat(100)"),
    "untouched": (
        "dict.fromkeys(range(100), datetime.date.min)",
        "untouched[vat(100)] = datetime.date.min",
    ),
}


def test_what_is_kept_out_of_plain_sight_counts_for_its_readers(make_team):
    library = ["import array, collections, concurrent.futures, contextvars, io, queue"]
    library += ["import datetime, types, weakref", "from shop.tax import vat"]
    tests = ["from shop import rates"]
    for name, (maker, statement) in HOLDERS.items():
        library += [f"{name} = {maker}", f"def fill_{name}():", f"    {statement}"]
        tests += [f"def test_fill_{name}(): rates.fill_{name}()"]
        tests += [f"def test_{name}(): assert rates.{name} is not None"]
    files = {"shop/rates.py": "\n".join(library), "tests/test_rates.py": "\n".join(tests)}
    owed = owed_after(recorded(make_team, files, policy(scope="cone")), RELATED)
    assert {name for name in HOLDERS if name not in owed} == {"untouched"}


@pytest.mark.parametrize("version", ["", "3.14"])
def test_what_a_fixture_leaves_behind_holds_nothing_of_the_tests_bodies(make_team, version):
    """`start` calls some `.get`, which by its name may be the one that only `test_a` runs."""
    library = """from shop.tax import vat
class Rates:
    def get(self): return vat(100)
def start(settings): return [settings.get("zone")]
def keep(holder, rates): holder.kept = rates.get()
"""
    tests = """import pytest
from shop.app import *
@pytest.fixture(autouse=True)
def started(request):
    request.cls.app = start({})
    yield
class TestAll:
    def test_a(self): assert self.app and Rates().get()
    def test_b(self): assert self.app
    @pytest.mark.parametrize("case", [1, 2])
    def test_c(self, case): keep(TestAll, Rates())
    def test_d(self): assert self.kept
"""
    command = BARE_PYTEST.replace("python", python_of(version) if version else "python", 1)
    files = {"shop/app.py": library, "tests/test_all.py": tests}
    agent = recorded(make_team, files, policy(command, scope="cone"))
    assert owed_after(agent, RELATED) == {"a", "c", "d", "vat"}
    assert owed_after(agent, {"shop/app.py": library.replace("zone", "area")}) == {*"abcd"}


def test_a_module_that_is_taken_from_the_loaded_ones_may_be_any(make_team):
    test = "import sys, shop.tax\ndef test_any(n='tax'): assert sys.modules[f'shop.{n}'].RATE\n"
    agent = recorded(make_team, {"tests/test_all.py": test}, policy(scope="cone"))
    assert owed_after(agent, {"shop/tax.py": SHOP["shop/tax.py"].replace("20", "0")}) == {
        "any",
        "vat",
    }


def test_what_a_recorder_cannot_follow_rests_on_the_whole_tree(make_team):
    test = "from subprocess import getoutput\ndef test_shell(): assert getoutput('cat *m') == '1'"
    agent = recorded(make_team, {"one.num": "1", "tests/test_all.py": test}, policy(scope="cone"))
    assert owed_after(agent, {"one.num": "2"}) == {"shell"}
    assert "it starts sh" in agent.gitgate("check").stdout


def test_a_test_that_takes_the_hook_from_the_recorder_is_never_spared_wrongly(make_team):
    test = (
        "import sys\nfrom shop.tax import vat\ndef test_borrows():\n"
        "    hook = sys.getprofile()\n    sys.setprofile(None), vat(1), sys.setprofile(hook)\n"
    )
    agent = recorded(make_team, {"tests/test_all.py": test}, policy(scope="cone"))
    assert owed_after(agent, RELATED) == {"borrows", "vat"}


def test_a_thread_that_outlives_a_test_counts_for_the_next(make_team):
    worker = (
        "import queue, threading\nJOBS, DONE = queue.Queue(), queue.Queue()\n"
        "def work():\n    while True: DONE.put(JOBS.get() + 1)\n"
        "def start(): threading.Thread(target=work, daemon=True).start()\n"
    )
    tests = (
        "from shop.worker import *\ndef test_a(): start(), JOBS.put(1), DONE.get()\n"
        "def test_b():\n    JOBS.put(1)\n    assert DONE.get(timeout=1) == 2\n"
    )
    files = {"shop/worker.py": worker, "tests/test_z.py": tests}
    agent = recorded(make_team, files, policy(scope="cone"))
    assert owed_after(agent, {"shop/worker.py": worker.replace("+ 1", "+ 2")}) >= {"a", "b"}


DJANGO = {
    "manage.py": (
        "import os, sys\nfrom django.core.management import execute_from_command_line\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'site_.settings'\n"
        "if __name__ == '__main__':\n    execute_from_command_line(sys.argv)\n"
    ),
    "site_/__init__.py": "",
    "site_/settings.py": (
        "SECRET_KEY, ROOT_URLCONF, INSTALLED_APPS = 'x', 'site_.urls', ['site_']\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n"
        "TEMPLATES = [{'BACKEND': 'django.template.backends.django.DjangoTemplates',"
        " 'APP_DIRS': True}]\n"
    ),
    "site_/urls.py": (
        "from django.urls import path\nfrom site_ import views\n"
        "urlpatterns = [path('home', views.home), path('ping', views.ping)]\n"
    ),
    "site_/views.py": (
        "from django.shortcuts import HttpResponse, render\n"
        "def home(request): return render(request, 'home.html')\n"
        "def ping(request): return HttpResponse('pong')\n"
    ),
    "site_/templates/home.html": "{% extends 'base.html' %}",
    "site_/templates/base.html": "Home",
    "site_/tests.py": (
        "from django.test import TestCase\nclass Pages(TestCase):\n"
        "    def test_a(self): self.assertContains(self.client.get('/home'), 'Home')\n"
        "    def test_b(self): self.assertContains(self.client.get('/home'), 'Home')\n"
        "class Pings(TestCase):\n"
        "    def test_c(self): self.assertContains(self.client.get('/ping'), 'pong')\n"
    ),
}


@pytest.mark.parametrize("flags", ["", "--parallel 2"])
def test_djangos_runner_is_recorded_and_narrowed(make_team, flags):
    agent = recorded(
        make_team, DJANGO, policy(f"python manage.py test site_ {flags}", scope="cone")
    )
    assert owed_after(agent, {"site_/templates/base.html": "Home!"}) == {"a", "b"}
    done = agent.gitgate("verify")
    assert done.returncode == 0 and "Ran 2 tests" in done.stderr
    views = DJANGO["site_/views.py"].replace("'pong'", "'pong!'")
    assert owed_after(agent, {"site_/views.py": views}) == {"c"}
    assert len(owed_after(agent, {"site_/settings.py": DJANGO["site_/settings.py"] + "A = 1"})) == 3


LAUNCHERS = {
    "make test": {"Makefile": f"test:\n\t{PYTEST}\n"},
    "python -m tox -q": {
        "tox.ini": (
            "[tox]\nenv_list = py\nno_package = true\n[testenv]\n"
            f"allowlist_externals = *\ncommands = {sys.executable} -m pytest -q\n"
        )
    },
}


@pytest.mark.parametrize("command", LAUNCHERS)
def test_a_runner_is_narrowed_behind_a_launcher(make_team, command):
    agent = recorded(make_team, LAUNCHERS[command], policy(command, scope="cone"))
    agent.commit(RELATED)
    done = agent.gitgate("verify")
    assert done.returncode == 0 and "1 passed, 1 deselected" in done.stdout


def test_tests_that_a_failed_command_never_reached_stay_owed(make_team):
    team = make_team(
        policy(f"{PYTEST} tests/test_cart.py && {PYTEST} tests/test_text.py", scope="cone")
    )
    team.agent.commit(
        {**PATCH, "shop/cart.py": "def total(cents): return 0\n", "shop/text.py": "slug = str\n"}
    )
    assert team.agent.gitgate("verify").returncode == 1
    team.agent.commit(PATCH)
    assert "test_slug" in team.agent.json("verify")["evidence"][0]["failures"][0]


def test_a_coverage_threshold_falls_back_to_the_whole_run(make_team):
    team = make_team(policy(f"{PYTEST} --cov=shop --cov-fail-under=100", scope="cone"))
    team.agent.commit(PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    team.drift(RELATED)
    done = team.agent.gitgate("verify")
    assert done.returncode == 0 and "running all" in done.stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_another_runner_reports_through_junit_and_a_flaky_test_is_named(make_team):
    script = "require('node:test')('moody', () => { if (process.env.MOOD) throw Error('no') })"
    command = 'node --test --test-reporter=junit --test-reporter-destination="$GITGATE_JUNIT" a.js'
    agent = make_team({"a.js": script}, policy(f"{command} || true")).agent
    failed = agent.json("verify", env={"MOOD": "bad"})
    assert failed["exit"] == 1 and failed["evidence"][0]["failures"] == ["test::moody"]
    passed = agent.json("verify")
    assert passed["exit"] == 0 and passed["evidence"][0]["flaky_tests"] == ["test::moody"]


@pytest.mark.parametrize("version", ["", "3.14"])
def test_work_for_a_fork_server_counts_for_each_test_that_may_have_sent_it(make_team, version):
    """It is Python 3.14's default, and no audit event tells of its workers."""
    lines = ["import unittest", "from app import lib, parts"]
    pooled = (f"lib.pool('forkserver', parts.{name})" for name in ("in_spawn", "in_fork"))
    for name, call in zip("abc", ["lib.constant()", *pooled], strict=True):
        lines += [f"class Test{name}(unittest.TestCase):"]
        lines += [f"    def test_{name}(self): assert {call} == 1"]
    command = f"{python_of(version) if version else 'python'} -m unittest"
    tests = {"tests/test_all.py": "\n".join(lines)}
    agent = recorded(make_team, FILES, tests, policy(command, scope="cone"))
    assert {"c"} <= owed_after(agent, body_of("in_fork")) <= {"b", "c"}


@pytest.mark.parametrize("version", ["", "3.14"])
def test_only_what_an_import_ran_counts_for_every_test(make_team, version):
    """The module and the test each have a library call a function of ours."""
    tests = """import copy, unittest
from app.hooks import Hook
class Tests(unittest.TestCase):
    def test_a(self):
        import app.late
        copy.copy(Hook())
    def test_b(self):
        import app.late
"""
    hooks = """class Hook:
    def __copy__(self):
        return 1
    def __deepcopy__(self, memo):
        return 2
"""
    files = {
        "app/__init__.py": "",
        "app/hooks.py": hooks,
        "app/late.py": "import copy\nfrom app.hooks import Hook\nKEPT = copy.deepcopy(Hook())\n",
        "tests/__init__.py": "",
        "tests/test_all.py": tests,
    }
    command = f"{python_of(version) if version else 'python'} -m unittest tests.test_all"
    agent = recorded(make_team, files, policy(command, scope="cone"))
    assert owed_after(agent, {"app/hooks.py": hooks.replace("1", "3")}) == {"a"}
    assert owed_after(agent, {"app/hooks.py": hooks.replace("2", "3")}) == {"a", "b"}
