"""What the recorders see of real vitest, jest and `node --test`, and what is then run again.

The runners are those on the PATH, so putting another version first tries that one.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import Team, policy

from gitgate.candidate.resolve import Request
from gitgate.commands.check import check
from gitgate.git.repo import Repo

MATH = """export function add(a, b) {
  return same(a + b);
}
function same(value) {
  return value;
}
export const half = (a) => same(a / 2);
export class Sum {
  twice(a) {
    return a * 2;
  }
}
"""
SOURCES = {
    ".gitignore": "node_modules\ncoverage\n.turbo\n",
    "README.md": "# Sums\n",
    "src/math.js": MATH,
    "src/unused.js": "export const unused = 1;\n",
    "src/tool.cjs": "console.log(require('./word.cjs'));\n",
    "src/word.cjs": "module.exports = 'word';\n",
    "src/thread.cjs": "require('worker_threads').parentPort.postMessage('thread');\n",
    "data/rate.txt": "20",
    "data/pages/one.txt": "1",
}
BODIES = {
    "add": "assert.equal(math.add(1, 2), 3)",
    "half": "assert.equal(new math.Sum().twice(math.half(2)), 2)",
    "files": """assert.equal(fs.readFileSync('data/rate.txt'), 20);
        assert.equal(fs.readdirSync('data/pages').length, 1)""",
    "child": """assert.match(`${execFileSync(process.execPath, ['src/tool.cjs'])}`, /word/);
        await once(new Worker('./src/thread.cjs'), 'exit')""",
}
IMPORTS = """import assert from 'node:assert';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { Worker } from 'node:worker_threads';
"""
ALL = "all"
EDITS = [  # a file, a text in it and its replacement or None for a new file, and the tests owed
    ("README.md", "Sums", "Totals", ""),
    ("src/unused.js", "1", "2", ""),
    ("src/math.js", "a + b", "b + a", "add"),
    ("src/math.js", "a / 2", "a * 0.5", "half"),
    ("src/math.js", "a * 2", "a + a", "half"),
    ("src/math.js", "return value", "return +value", "add half"),
    ("src/math.js", "export class", "globalThis.loaded = 1;\nexport class", "add half"),
    ("data/rate.txt", "20", "21", "files"),
    ("data/pages/two.txt", None, "2", "files"),
    ("src/word.cjs", "word", "other", "child"),
    ("src/thread.cjs", "'thread'", "'other'", "child"),
]
SET_UP = {
    "setup.js": "globalThis.prepared = 1;\n",
    "support/start.mjs": "import { start } from './server.mjs';\nexport default () => start();\n",
    "support/server.mjs": "export function start() {\n  process.env.STARTED = 1;\n}\n",
    "support/options.cjs": "module.exports = { testTimeout: 60000 };\n",
}
SET_UP_EDITS = [
    ("setup.js", "1", "2", ALL),
    ("support/server.mjs", "1", "2", ALL),
    ("support/options.cjs", "60000", "1", ALL),
    ("__mocks__/left-pad.js", None, "", ALL),
    ("patches/left-pad.patch", None, "", ALL),
    ("support/base.json", None, '{"compilerOptions": {}}', ALL),
]
MOCKED = {
    "src/mail.js": "export const send = () => 'sent';\n",
    "src/__mocks__/mail.js": "export const send = () => 'faked';\n",
}
MOCKED_TEST = """import { send } from '../src/mail.js';
%s.mock('../src/mail.js');
test('mocked', () => expect(send()).toMatchSnapshot());
"""
SNAPSHOT = "test/__snapshots__/mocked.test.js.snap"
SAVED = '// %s\n\nexports[`mocked 1`] = `"faked"`;\n'
MOCKED_EDITS = [
    ("src/__mocks__/mail.js", "faked", "other", "mocked"),
    (SNAPSHOT, "faked", "other", "mocked"),
]


def suite(header="", names=BODIES, folder=""):
    return {
        f"{folder}test/{name}.test.js": header
        + IMPORTS
        + "import * as math from '../src/math.js';\n" * ("math." in BODIES[name])
        + f"test('{name}', async () => {{\n  {BODIES[name]};\n}});\n"
        for name in names
    }


def manifest(**keys):
    return json.dumps({"private": True, **keys})


def vitest_config(**options):
    config = {"test": {"globals": True, **options}}
    return {"vitest.config.mjs": f"export default {json.dumps(config)}"}


class Project:
    """A team whose target has a recorded pass."""

    def __init__(self, folder, command, files, needs):
        for program in ("node", *needs):
            if not shutil.which(program):
                pytest.skip(f"needs {program}")
        self.modules = Path(shutil.which(needs[0])).parent.parent if needs else folder
        setup = f"mkdir -p node_modules && ln -sf {shlex.quote(str(self.modules))}/* node_modules"
        keys = {"setup": setup} if self.modules.name == "node_modules" else {}
        self._folder, self._files = folder, SOURCES | files | policy(command, scope="cone", **keys)

    def needing(self, *packages):
        for package in packages:
            if not (self.modules / package).is_dir():
                pytest.skip(f"needs {package}")
        return self

    def recorded(self):
        self.team = Team(self._folder, self._files)
        self.agent = self.team.agent
        assert "cannot be narrowed" not in self.verify()
        return self

    def verify(self, code=0):
        done = self.agent.gitgate("verify")
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def edit(self, path, old, new):
        assert old is None or old in self._files[path]
        self.agent.write({path: new if old is None else self._files[path].replace(old, new)})

    def owed(self):
        evidence = check(Repo.discover(self.agent.path), Request()).evidence["tests"]
        names = sorted(Path(test).name.partition(".")[0] for test in evidence.owed_tests or ())
        return (
            ALL
            if len(names) == sum(".test." in p and ".snap" not in p for p in self._files)
            else " ".join(names)
        )

    def assert_owes(self, edits):
        found = []
        for path, old, new, _ in edits:
            self.edit(path, old, new)
            found.append((path, old, new, self.owed()))
            self.agent.write({path: self._files.get(path, False)})
        assert found == edits

    def assert_narrows(self, of, path="src/math.js"):
        """A harmless change reruns one file, and a break after it is still caught."""
        self.edit(path, "a + b", "b + a")
        assert f"reran 1 of {of}" in self.verify()
        self.edit(path, "a / 2", "a / 3")
        assert "half" in self.verify(1)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for jest's cache
    monkeypatch.setenv("TURBO_TELEMETRY_DISABLED", "1")
    monkeypatch.setenv("TURBO_NO_UPDATE_NOTIFIER", "1")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    return lambda command, files, *needs: Project(tmp_path, command, files, needs)


NODE_TEST = "import test from 'node:test';\n"


def test_node_test_behind_make(project):
    files = suite(NODE_TEST) | {
        "package.json": manifest(type="module"),
        "Makefile": ".PHONY: test\ntest:\n\tnode --test\n",
    }
    one = project("make test", files, "make").recorded()
    one.assert_owes(EDITS)
    one.assert_narrows(of=4)


def test_a_runner_that_no_recorder_saw_starts_again(project):
    files = suite(NODE_TEST, ["add", "half"]) | {
        "package.json": manifest(type="module"),
        "bin/mocha": "grep -q 1 src/unused.js\n",
    }
    one = project("node --test && sh bin/mocha", files).recorded()
    one.edit("src/unused.js", "1", "2")
    one.verify(1)


def test_vitest_with_set_up_mocks_and_snapshots(project):
    config = """import options from './support/options.cjs';
export default { test: {
  ...options, globals: true, setupFiles: 'setup.js', globalSetup: 'support/start.mjs',
  reporters: ['dot'],
} };
"""
    files = {
        "package.json": manifest(scripts={"test": "vitest run"}),
        "vitest.config.mjs": config,
        "test/mocked.test.js": "import '../data/prices.json';\n" + MOCKED_TEST % "vi",
        "data/prices.json": "[1]",
        SNAPSHOT: SAVED % "Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html",
    }
    one = project("npm test", suite() | SET_UP | MOCKED | files, "vitest", "npm").recorded()
    one.assert_owes(
        [*EDITS, *SET_UP_EDITS, *MOCKED_EDITS, ("data/prices.json", "1", "2", "mocked")]
    )
    one.assert_narrows(of=5)


def test_a_built_file_counts_only_for_the_tests_that_use_it(project):
    files = suite(names=["add", "half"]) | {
        "test/built.test.js": IMPORTS + "test('built', () => { fs.readFileSync('rate.out'); });\n"
    }
    one = project("cat data/r* > rate.out && vitest run", files | vitest_config(), "vitest")
    one.recorded().edit("src/math.js", "a + b", "b + a")
    assert "reran 1 of 3" in one.verify()
    one.edit("data/rate.txt", "20", "21")
    said = one.verify()
    assert "1 more ran, because rate.out was built differently" in said and "reran 1 of 3" in said


def test_vitest_in_threads_beside_coverage(project):
    one = project("vitest run --pool=threads --coverage", suite() | vitest_config(), "vitest")
    one.needing("@vitest/coverage-v8").recorded().assert_owes(EDITS[2:])


@pytest.mark.parametrize("options", [{"isolate": False}, {"pool": "vmThreads"}], ids=str)
def test_vitest_without_isolation_runs_its_files_together(project, options):
    files = suite(names=["add", "half"]) | vitest_config(**options, maxWorkers=1)
    one = project("vitest run --reporter=verbose", files, "vitest").recorded()
    one.edit("test/new.test.js", None, "test('new', () => {});\n")
    said = one.verify()
    assert "half.test.js" in said and "carried" not in said


def test_a_coverage_threshold_needs_all_tests(project):
    coverage = {"enabled": True, "thresholds": {"functions": 10}}
    files = suite(names=["add", "half"]) | vitest_config(coverage=coverage)
    one = project("vitest run", files, "vitest").needing("@vitest/coverage-v8")
    one.agent = Team(one._folder, one._files).agent
    assert "since outside any test it checks a coverage threshold" in one.verify()


BABEL = {"babel.config.json": '{"plugins": ["@babel/plugin-transform-modules-commonjs"]}'}


@pytest.mark.parametrize(
    "flags", ["--runInBand --coverage", "--maxWorkers=2 --coverage --coverageProvider=v8"]
)
def test_jest_with_set_up_mocks_and_snapshots(project, flags):
    config = """module.exports = {
  ...require('./support/options.cjs'), setupFiles: ['./setup.js'],
  globalSetup: './support/start.mjs',
};
"""
    link = "https://goo.gl/fbAQLP"
    one = project(f"jest {flags}", {}, "jest").needing("@babel/plugin-transform-modules-commonjs")
    if not (one.modules / "jest/package.json").read_text().count('"version": "29'):
        link = "https://jestjs.io/docs/snapshot-testing"
    one._files |= (
        suite()
        | SET_UP
        | MOCKED
        | BABEL
        | {
            "package.json": manifest(),
            "jest.config.js": config,
            "test/mocked.test.js": MOCKED_TEST % "jest",
            SNAPSHOT: SAVED % f"Jest Snapshot v1, {link}",
        }
    )
    one.recorded().assert_owes([*EDITS, *SET_UP_EDITS, *MOCKED_EDITS])
    one.assert_narrows(of=5)


def test_jest_on_es_modules_where_the_script_sets_node_options(project):
    scripts = {"test": "NODE_OPTIONS=--experimental-vm-modules jest --runInBand"}
    files = suite() | {"package.json": manifest(type="module", scripts=scripts)}
    project("npm test", files, "jest", "npm").recorded().assert_owes(EDITS)


def test_an_import_that_a_body_begins_to_use_runs_for_all_who_load_the_module(project):
    files = suite(names=["add", "half"]) | vitest_config()
    files["src/math.js"] = "export * from './typed';\n"
    files["src/typed.ts"] = f"import {{ unused }} from './unused';\n{MATH}"
    one = project("vitest run", files, "vitest").recorded()
    one.assert_owes(
        [("src/typed.ts", "a + b", "a * b", "add"), ("src/typed.ts", "+ b", "+ unused", ALL)]
    )


def test_ts_jest_checks_types_across_files_whatever_its_cache_holds(project):
    test = "import { %s } from './lib';\ndeclare const test: any;\ntest('t', () => { %s });\n"
    files = {
        "package.json": manifest(jest={"preset": "ts-jest"}),
        "tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es5"]}}',
        "shape.ts": "export interface Shape { size: number }\n",
        "far.ts": "export type { Shape } from './shape';\n",
        "near.ts": "export type { Shape } from './far';\n",
        "lib.ts": """export type { Shape } from './near';
            export function one(): number { return 1 }
            export function two() { return 2 }""",
        "a.test.ts": test % ("one", "one(); " * 9),  # The larger file runs first.
        "b.test.ts": test % ("Shape", "const s: Shape = { size: 1 };"),
    }
    one = project("jest --runInBand", files, "jest").needing("ts-jest").recorded()
    one.assert_owes([("lib.ts", "1", "3", "a"), ("lib.ts", "2", "'2'", ALL)])
    one.edit("shape.ts", "number", "string")
    assert "TS2322" in one.verify(1)


@pytest.mark.parametrize("command", ["pnpm -r test", "turbo run test"])
def test_a_workspace_is_narrowed_and_never_replayed(project, command):
    files = {
        "package.json": manifest(name="root", packageManager="npm@10.0.0", workspaces=["p/*"]),
        "turbo.json": '{"tasks": {"test": {"inputs": ["package.json"]}}}',
    }
    if "pnpm" in command:
        files = {"package.json": manifest(), "pnpm-workspace.yaml": "packages: [p/*]\n"}
    for name, script, header in (
        ("add", "node --test", NODE_TEST),
        ("half", "vitest run --globals", ""),
    ):
        files[f"p/{name}/package.json"] = manifest(
            name=name, type="module", scripts={"test": script}
        )
        tests = suite(header, [name], f"p/{name}/").items()
        files |= {path: text.replace("../src", "../../../src") for path, text in tests}
    files["src/package.json"] = manifest(type="module")
    project(command, files, "vitest", command.split()[0]).recorded().assert_narrows(of=2)
