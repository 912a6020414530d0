"""Seeded damage to all that gitgate reads itself: a clear error or the right result, no other."""

import json
import random
import tomllib

import msgspec
import pytest
from conftest import PATCH
from test_affected import COMPILED, POETRY, UV
from test_javascript import LOCKFILES, NAMES
from test_rust import LOCK

from gitgate.cache.snapshot import Snapshots
from gitgate.claims.policy import Policy, parse_policy
from gitgate.claims.record import Claim, encode
from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.integrations import pre_push, server
from gitgate.integrations.agents import gitline, shell, skips
from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.triage import needs_a_look
from gitgate.integrations.agents.vendors import BEFORE
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.packages import declarations, owner_of, reached_imports, read_pins
from gitgate.languages.registry import language_of
from gitgate.ledger import journal
from gitgate.ledger.store import claim_in, filed

SCRAPS = [*(bytes([byte]) for byte in b"\0\xff\n\r\t \"'\\[]{}(),.:=#*!@/-01"), b"<<<<<<< ours\n"]
VALUES = [None, True, 0, -1, 1.5, 1e300, "", " ", "\0", "é", "!", "[", "\\", [], [1], [[]], {}]
VALUES += [{"a": 1}, {"a": {}}, [{"name": 1}], ["a", "a"]]


def garbled(content, count=300, seed=None):
    """Cut short, or with a few bytes lost, added or repeated."""
    chance = random.Random(seed or content)
    for _ in range(count):
        data = content
        for _ in range(chance.randint(1, 3)):
            at, other = (chance.randrange(len(data) + 1) for _ in range(2))
            added = chance.choice([b"", chance.choice(SCRAPS), data[other : other + 20]])
            data = data[:at] + added + data[at + chance.choice([0, 0, 1, 1, 9, len(data)]) :]
        yield data


def reshaped(value):
    """Well formed, with each value in turn of each wrong type."""
    yield from VALUES
    if isinstance(value, dict):
        for key in value:
            yield {other: inner for other, inner in value.items() if other != key}
            yield from ({**value, key: new} for new in reshaped(value[key]))
    elif isinstance(value, list) and value:
        yield from ([new, *value[1:]] for new in reshaped(value[0]))


def as_toml(value, is_top=True):
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {as_toml(inner, False)}" for key, inner in value.items()]
        return "\n".join(pairs) if is_top else f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_toml(inner, False) for inner in value)}]"
    return "1979-05-27" if value is None else json.dumps(value)


def damaged(text):
    yield from garbled(text.encode())
    for load, dump in ((json.loads, json.dumps), (tomllib.loads, as_toml)):
        try:
            document = load(text)
        except ValueError:
            continue
        yield from (dump(new).encode() for new in reshaped(document))


def as_saved(text):
    """By other editors and systems."""
    windows = text.replace("\n", "\r\n")
    yield from (windows.encode(), text.encode("utf-8-sig"), windows.encode("utf-8-sig"))
    yield from (text.rstrip("\n").encode(), f"{text}\n\n".encode())


POLICY = """target = "origin/main"
retention = "90d"
[verifiers.tests]
command = '''
pytest -q
'''
inputs = ["**/*.py"]
max_age = { merge = "2h" }
timeout = 60
[exclusive]
schema = ["db/**"]
[probes.flag]
command = "cat flag"
max_age = 5
[approvals.pay]
paths = ["pay/**"]
signers = ["a@example.invalid"]
[trust]
allowed_signers = "signers"
"""


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], inner) for key, inner in part.items())
    return whole == part


def unabridged(value):
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: unabridged(inner) for key, inner in value.items()}
    return list(value) if isinstance(value, tuple) else value


def test_a_policy_is_refused_or_means_all_that_it_says():
    accepted = 0
    for content in damaged(POLICY):
        try:
            policy = parse_policy(content, "the policy")
        except UsageError as error:
            assert error.message.startswith("the policy ") and error.hint
        else:
            accepted += 1
            assert holds(unabridged(policy), tomllib.loads(content.decode())), content
            assert (policy.version == Policy().version) == (policy == Policy())
    assert accepted > 50
    assert {parse_policy(content, "").version for content in as_saved(POLICY)} == {
        parse_policy(POLICY.encode(), "").version
    }


def test_a_damaged_claim_is_no_claim():
    fields = {"scope": {"verifier": "tests"}, "depends": {"tree": "a" * 40}, "observed_at": 1.5}
    claim = Claim(kind="run", statement={"passed": False}, issuer="me", **fields)
    ((path, content),) = filed(claim, ["tests"], 1).items()
    assert claim_in(path, content) == claim
    for data in damaged(encode(claim).decode()):
        try:
            read = claim_in(path, data)
        except UsageError as error:
            assert "is of format" in error.message
        else:
            assert read is None or read.payload == claim.payload, data


def test_a_damaged_line_of_the_journal_spoils_only_itself(tmp_path):
    repo = Repo.at(tmp_path, tmp_path, None)
    entry = journal.Line("judged", 1.5, 1, claims=(journal.Seen("a", "run", "valid"),))
    journal.append(repo, entry)
    (file,) = repo.audit_dir.iterdir()
    for data in damaged(file.read_text()):
        file.write_bytes(data)
        journal.append(repo, entry)
        try:
            assert journal.read(repo)[-1] == entry
        except UsageError as error:
            assert "is of format" in error.message


@pytest.mark.parametrize(
    "fields",
    [
        {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "LINE"}},
        {"hook_event_name": "beforeShellExecution", "command": "LINE", "workspace_roots": ["/r"]},
        {"toolName": "bash", "toolArgs": '{"command": "LINE"}', "sessionId": "s"},
    ],
    ids=["claude", "cursor", "copilot"],
)
def test_an_agents_event_is_refused_or_read(fields):
    line = "cd 'a b' && A=$(ls) git -c a.b=c push origin HEAD:main 2>&1 | tail"
    text, intact = json.dumps({**fields, "cwd": "/r"}).replace("LINE", line), 0
    for data in (*as_saved(text), *damaged(text)):
        try:
            event = Event(data)
        except ValueError:
            continue
        if event.moment == BEFORE:
            steps = list(gitline.steps(shell.commands(event.command, event.folder)))
            is_gated = any(gitline.is_gated(step) or skips.objection(step) for step in steps)
            assert needs_a_look(event) or not is_gated, data
            assert is_gated or event.command != line, data
            intact += event.command == line
    assert intact > 20


@pytest.mark.parametrize("hook", ["pre-push", "pre-receive"])
def test_a_garbled_update_never_lets_an_unverified_push_through(make_team, hook):
    team = make_team({".gitgate.toml": "[verifiers.tests]\ncommand = 'true'\n"})
    head = team.agent.commit(PATCH)
    team.agent.git("push", "--quiet", "origin", "work")
    is_client = hook == "pre-push"
    repo = Repo.discover((team.agent if is_client else team.remote).path)
    line = f"HEAD {head} refs/heads/main {team.base}\n"
    line = line if is_client else f"{team.base} {head} refs/heads/main\n"
    refused = 0
    with_nul = [line.replace(field, f"{field[:-1]}\0").encode() for field in line.split()]
    for data in (*with_nul, *garbled(line.encode(), 40, seed=hook)):  # The ids differ by run.
        updates = data.decode(errors="surrogateescape")
        url = team.remote.path.as_uri()
        try:
            pushes = pre_push.pre_push(repo, "origin", url, updates)
            rulings = list(pushes if is_client else server.pre_receive(repo, updates))
        except GateError as error:
            refused += 1
            assert error.message and error.hint
        else:
            to_main = [ruling for ruling in rulings if ruling.about == "push to main"]
            assert all(ruling.exit_code or not ruling.runs_count for ruling in to_main), data
    assert refused
    assert repo.find_commit(f"{head}\0") is None


PACKAGE_FILES = [
    *((NAMES[form.split()[0]], text) for form, text in LOCKFILES.items()),
    *(("uv.lock", UV), ("poetry.lock", POETRY), ("requirements.txt", COMPILED)),
    ("Cargo.lock", LOCK),
    ("Gemfile.lock", "GEM\n  specs:\n    rake (13.0)\n"),
    ("Pipfile", '[packages]\nidna = "==3"\n'),
    ("go.sum", "a.org/x v1.0.0 h1:A=\na.org/x v1.0.0/go.mod h1:B=\n"),
    ("go.mod", "module m\nrequire (\n\ta.org/x v1.0.0 // indirect\n)\nreplace b.org/y => ./y\n"),
    ("package.json", '{"name": "a",\n"exports": {".": "./a.js"}, "dependencies": {"ms": "^2"}}\n'),
    (
        "Cargo.toml",
        '[package]\nname = "a"\n[dependencies]\njson = { package = "serde_json", version = "1" }\n'
        '[target.unix.dependencies]\nlibc = "0.2"\n[workspace]\nmembers = ["b"]\n',
    ),
    (
        "pyproject.toml",
        '[project]\ndependencies = ["idna>=3"]\noptional-dependencies.a = ["httpx"]\n'
        '[tool.poetry.group.dev.dependencies]\npytest = "^8"\n',
    ),
]
each_package_file = pytest.mark.parametrize(
    "path, text", PACKAGE_FILES, ids=[path for path, _ in PACKAGE_FILES]
)


def meaning(pins):
    return dict(pins.packages), pins.rest, pins.dependents


@each_package_file
def test_a_package_file_means_the_same_however_it_is_saved(path, text):
    clean = read_pins(path, text.encode())
    assert clean.rest != text.encode()
    for content in as_saved(text):
        assert meaning(read_pins(path, content)) == meaning(clean), content


@each_package_file
def test_a_damaged_package_file_is_read_or_changes_as_a_whole(path, text):
    clean, owner = read_pins(path, text.encode()), owner_of(path)
    for content in damaged(text):
        pins = read_pins(path, content)
        assert all(isinstance(name, str) for name in pins.packages), content
        declarations(pins.rest)
        if owner:
            reached_imports(owner.rules.ecosystem, pins.packages, [clean, pins], {"ms", "idna"})
        lost = [name for name in clean.packages if name.encode() not in content.lower()]
        assert not set(lost) & set(pins.packages), content


@pytest.mark.parametrize(
    "path, text",
    [
        ("pnpm-lock.yaml", "importers:\n  .: {dependencies: {1: a, b: c}}\n"),
        ("Cargo.lock", '[[package]]\nname = 1\nsource = "a"\n'),
        ("pyproject.toml", f"[{'.'.join('a' * 3000)}]\n"),
    ],
    ids=["number", "name", "deep"],
)
def test_what_no_tool_writes_changes_as_a_whole(path, text):
    assert read_pins(path, text.encode()).rest == text.encode()


def test_sorted_keys_and_old_line_ends_are_no_change():
    text = LOCKFILES["npm 3"].replace('"node_modules/dayjs"', '"node_modules/ms"')
    ordered = json.dumps(json.loads(text), sort_keys=True)
    for path, *forms in (
        ("package-lock.json", text, ordered),
        ("requirements.txt", COMPILED, COMPILED.replace("\n", "\r")),
    ):
        one, other = (meaning(read_pins(path, form.encode())) for form in forms)
        assert one == other


def test_the_order_of_export_conditions_is_meaning():
    one, other = (
        read_pins("package.json", json.dumps({"exports": dict(conditions)}).encode())
        for conditions in ([("node", "a"), ("default", "b")], [("default", "b"), ("node", "a")])
    )
    assert one.rest != other.rest


class Edited:
    """A tree in which one file has other content."""

    def __init__(self, tree, path, content):
        self._tree, self._edited = tree, {path: content}

    def __getattr__(self, name):
        return getattr(self._tree, name)

    def read(self, path):
        return self._edited[path] if path in self._edited else self._tree.read(path)


PYTEST_OPTIONS = '[tool.pytest.ini_options]\naddopts = "-p a"\npython_files = ["check_*.py"]\n'
PYTHON = {"a.py": "def main(): pass\n", "check_a.py": "import a\ndef test_a(): a.main()\n"}
SCRIPT = {"src/a.ts": "export let a = 1;\n", "b.test.ts": "import { a } from 'own'; it('b', a);\n"}
PROJECTS = {
    "pyproject.toml": (f'[project.scripts]\na = "a:main"\n{PYTEST_OPTIONS}', PYTHON),
    "setup.cfg": ("[tool:pytest]\naddopts = -p a\npython_files =\n  check_*.py\n", PYTHON),
    "package.json": ('{"name": "own",\n"exports": {".": {"import": "./src/a.ts"}}}\n', SCRIPT),
    "tsconfig.json": (
        '{"extends": "./b",\n"compilerOptions": {"baseUrl": ".", "paths": {"own": ["src/a"]}}}\n',
        SCRIPT,
    ),
    "go.mod": (
        "module m.org/m\n\nreplace b.org/y => ./y\n",
        {"y/y.go": "package y\nvar Y int\n", "a.go": 'package a\nimport "b.org/y"\nvar A = y.Y\n'},
    ),
    "Cargo.toml": (
        '[package]\nname = "a"\nedition = "2021"\n[lib]\npath = "own.rs"\n[[test]]\nname = "t"\n'
        '[dependencies]\nb = { path = "b" }\n',
        {"own.rs": "pub fn f() {}\n", "tests/t.rs": "#[test]\nfn t() { a::f() }\n"},
    ),
}


@pytest.mark.parametrize("manifest", PROJECTS)
def test_sources_are_linked_whatever_their_manifest_holds(team, manifest):
    text, sources = PROJECTS[manifest]
    commit = team.agent.commit({manifest: text, **sources})
    tree = Snapshots(Repo.discover(team.agent.path))[commit]

    def edges(content):
        rules, edited = language_of(next(iter(sources))).rules, Edited(tree, manifest, content)
        linker = rules.linker(TrackedTree(edited))
        return [linker.link_tree().edges, *(linker.link(path).edges for path in sources)]

    clean = edges(text.encode())
    assert clean != edges(b"")
    assert all(edges(content) == clean for content in as_saved(text))
    for content in damaged(text):
        edges(content)
