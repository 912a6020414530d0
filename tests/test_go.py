import shutil
from types import SimpleNamespace

import pytest
from conftest import Team, policy
from linked import stored_links

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.languages.core.interface import Invocation
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.go import RULES
from gitgate.languages.go.linker import GoLinker
from gitgate.languages.go.modules import ECOSYSTEM, Modules
from gitgate.languages.packages import read_pins

TESTS = b"""package a
func TestMain(m *testing.M) {}
func TestOne(t *testing.T) {}
func Testify() {}
func FuzzTwo(f *testing.F) {}
func BenchmarkThree(b *testing.B) {}
func ExampleSilent() {}
func Example() {
    // Output: 1
}
"""
GO_MOD = """module example.com/m // ours

go 1.21

require (
\texample.org/a v1.0.0
\t"example.org/b" v1.0.0 // indirect
)
"""


def extract(source):
    return RULES.extract(source, ".go")


def digests(source):
    facts = extract(source)
    assert not facts.unreadable
    return {name: symbol.digest for name, symbol in facts.symbols.items()}


def narrowed(command, *tests):
    files = {"a_test.go": extract(TESTS), "broken_test.go": extract(TESTS + b"func (")}
    invocation = Invocation(tuple(command.split()), "")
    commands = RULES.narrow(invocation, tests, SimpleNamespace(facts=files.get))
    return commands and [" ".join(words) for words in commands]


@pytest.mark.parametrize(
    ("command", "tests", "expected"),
    [
        (
            "go test -race ./...",
            ["a_test.go::TestOne"],
            "go test -run=^(TestOne)$ -count=1 -race ./...",
        ),
        ("go test", ["a_test.go"], "go test -run=^(Example|FuzzTwo|TestOne)$ -count=1"),
        ("go test ./... -args -x", [], "go test -run=^$ ./... -args -x"),
        ("go test -C sub ./...", [], "go test -C sub -run=^$ ./..."),
        ("/opt/go -C=sub test .", [], "/opt/go -C=sub test -run=^$ ."),
        ("gotestsum -f dots -- ./...", [], "gotestsum -f dots -- -run=^$ ./..."),
    ],
)
def test_narrowing_keeps_flags_and_packages(command, tests, expected):
    assert narrowed(command, *tests) == [expected]


@pytest.mark.parametrize(
    ("command", "test"),
    [
        ("go test -run Fast ./...", "a_test.go"),
        ("go test ./... -args --test.run=Fast", "a_test.go"),
        ("go test -bench=. ./...", "a_test.go"),
        ("go vet ./...", "a_test.go"),
        ("go build ./...", "a_test.go"),
        ("gotestsum", "a_test.go"),
        ("go test ./...", "broken_test.go"),
        ("go test ./...", "smoke.sh"),
        ("go test ./...", "a_test.go::Test.*"),
    ],
)
def test_what_cannot_be_narrowed_runs_whole(command, test):
    assert narrowed(command, test) == [command]


@pytest.mark.parametrize("command", ["go", "go run ./check", "cargo test"])
def test_other_commands_are_no_go_runner(command):
    assert narrowed(command, "a_test.go") is None


def test_go_mod_is_read_by_module_whatever_its_layout():
    pins = read_pins("go.mod", GO_MOD.encode())
    flat = "require example.org/b v1.0.0\r\nrequire example.org/a v1.0.0\r\ngo 1.21\r\n"
    assert read_pins("go.mod", f"\ufeff{flat}module example.com/m".encode()) == pins
    forked = read_pins("go.mod", f"{GO_MOD}replace example.org/a => fork.org/a v1.1.0".encode())
    assert [n for n in pins.packages if pins.packages[n] != forked.packages[n]] == ["example.org/a"]
    assert forked.rest == pins.rest
    local = read_pins("go.mod", f"{GO_MOD}replace example.org/a => ../a".encode())
    assert local.rest != pins.rest


def test_go_sum_is_read_by_module():
    pins = read_pins("go.sum", b"a.org/x v1.0.0 h1:A=\r\n\r\na.org/x v1.0.0/go.mod h1:B=\r\n")
    assert list(pins.packages) == ["a.org/x"]
    assert ECOSYSTEM.imported_as("a.org/x", ["a.org/x/sub", "a.org/xy"]) == {"a.org/x/sub"}


@pytest.mark.parametrize(("name", "content"), [("go.sum", b"<<<<<<< a"), ("go.mod", b"require")])
def test_a_malformed_file_changes_as_a_whole(name, content):
    assert read_pins(name, content).rest == content


@pytest.mark.parametrize(
    ("importer", "path", "location"),
    [
        ("", "example.com/m/gone", ("gone", True)),
        ("", "example.com/m/v2", None),
        ("", "example.org/fork/x", ("third/x", True)),
        ("", "example.org/a", ("vendor/example.org/a", False)),
        ("tools", "example.com/m/lib", ("lib", False)),
        ("", "fmt", None),
    ],
)
def test_import_paths_lead_to_folders(importer, path, location):
    root = f"{GO_MOD}require example.com/m/v2 v2.0.0\nreplace example.org/fork => ./third\n"
    files = {"go.mod": root.encode(), "tools/go.mod": b"module tools"}
    tree = TrackedTree(SimpleNamespace(files=files, read=files.get, packages=(), sources=[]))
    assert Modules(tree, {"lib", "fmt", "vendor/example.org/a"}).locate(importer, path) == location


@pytest.mark.parametrize(
    "valid",
    [
        "var a, b = new(1 + 2), new([]int)",
        "const (A = iota; B)",
        "func (l List) Map[T any](f func() T) {}",
        "type Last int",
    ],
)
def test_valid_syntax_that_the_grammar_rejects_is_read(valid):
    assert len(digests(f"package a\n{valid}".encode())) > 1


def test_directives_count_and_other_comments_do_not():
    plain = digests(b"package a\nfunc f() {}\n")
    assert digests(b"\xef\xbb\xbf// Doc.\r\npackage a\r\nfunc f() { /* no */ }\r\n") == plain
    assert digests(b"package a\n//go:noinline\nfunc f() {}\n") != plain
    cgo = b'package a\n// #define N %d\nimport "C"\n'
    assert digests(cgo % 1) != digests(cgo % 2)


@pytest.mark.parametrize(
    "source", [TESTS[:-9], b"\xff\x00(", b"var a = " + b"f(" * 3000 + b")" * 3000]
)
def test_broken_source_is_opaque(source):
    assert extract(source).unreadable


def go_test(name, condition):
    body = f"func Test{name}(t *testing.T) {{\n\tif {condition} {{\n\t\tt.Fail()\n\t}}\n}}\n"
    return f'package shop\n\nimport "testing"\n\n{body}'


@pytest.mark.skipif(not shutil.which("go"), reason="the Go toolchain is not installed")
def test_go_test_runs_only_what_is_owed_and_builds_the_rest(tmp_path, monkeypatch):
    # Without this, each temporary checkout would be compiled from nothing.
    monkeypatch.setenv("GOFLAGS", "-trimpath")
    monkeypatch.setenv("GOTOOLCHAIN", "local")
    tax = "package shop\n\nfunc Tax(cents int) int { return cents / 5 }\n"
    base = {"go.mod": "module example.com/shop\n\ngo 1.18\n", "tax.go": tax}
    team = Team(tmp_path, {**base, **policy("go test -v -vet=off ./...", scope="cone")})
    team.agent.commit(
        {
            "cart.go": "package shop\n\nfunc Total(cents int) int { return cents + Tax(cents) }\n",
            "cart_test.go": go_test("Total", "Total(100) != 120"),
            "other_test.go": go_test("Other", "false"),
        }
    )

    def verify():
        done = team.agent.gitgate("verify")
        return done.returncode, done.stdout + done.stderr

    assert verify()[0] == 0
    team.drift({"tax.go": tax.replace("/ 5", "/ 4")})
    code, output = verify()
    assert code == 1
    assert "FAIL: TestTotal" in output
    assert "TestOther" not in output
    team.drift({"tax.go": tax.replace("/ 5", "* 2 / 10")})
    assert verify()[0] == 0
    team.drift(
        {"bill/bill.go": 'package bill\n\nimport "example.com/shop"\n\nvar Due = shop.Tax(1)\n'}
    )
    team.agent.commit({"cart.go": "package shop\n\nfunc Total(n int) int { return n + Tax(n) }\n"})
    code, output = verify()
    assert code == 0
    assert "example.com/shop/bill" in output


@pytest.mark.parametrize(
    ("change", "relinked"),
    [
        ({"low/a.go": "package low\nfunc A() int { return len(`edited`) }\n"}, ["low/a.go"]),
        ({"low/b.go": "package low\nfunc B() {}\nfunc C() {}\n"}, ["low/b.go", "mid/c.go"]),
        ({"other/a.go": "package other\n"}, ["other/a.go"]),
        ({"low/b.go": 'package low\nimport _ "example.com/m/mid"\nfunc B() {}\n'}, ["low/b.go"]),
        ({"go.mod": f"{GO_MOD}require example.org/c v1.0.0\n"}, []),
    ],
)
def test_a_change_relinks_only_the_files_that_read_it(make_team, monkeypatch, change, relinked):
    user = 'package mid\nimport "example.com/m/low"\nfunc Use{0}() {{ low.{0}() }}\n'
    files = {
        "go.mod": GO_MOD,
        "low/a.go": "package low\nfunc A() int { return 1 }\n",
        "low/b.go": "package low\nfunc B() {}\n",
        **{f"mid/{name.lower()}.go": user.format(name) for name in "ABC"},
    }
    clone = make_team(files).clone("linked")
    repo, linked, link = Repo.discover(clone.path), set(), GoLinker.link
    stored_links(Snapshots(repo)[repo.tree("HEAD")])
    tree = repo.tree(clone.commit(change))
    monkeypatch.setattr(GoLinker, "link", lambda self, path: linked.add(path) or link(self, path))
    Snapshots(repo)[tree].index().parts()
    assert sorted(linked) == relinked
    warm = stored_links(Snapshots(repo)[tree])
    (repo.cache_dir / "links.sqlite").unlink()
    assert warm == stored_links(Snapshots(repo)[tree])
