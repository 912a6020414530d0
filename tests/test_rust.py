import shutil

import pytest
from conftest import Clone, Team, policy
from linked import stored_links

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.languages.core.interface import Invocation, Node
from gitgate.languages.packages import reached_imports, read_pins
from gitgate.languages.rust import RULES
from gitgate.languages.rust.linker import RustLinker

MANIFEST = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
TAX = """\
/// ```
/// assert_eq!(shop::tax::vat(100), 20);
/// ```
pub fn vat(cents: u32) -> u32 { cents * 20 / 100 }

#[cfg(test)]
mod tests {
    #[test]
    fn total() { assert_eq!(super::vat(0), 0); }
}
"""
SHOP = {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": MANIFEST,
    "src/lib.rs": "pub mod tax;\n",
    "src/tax.rs": TAX,
    "tests/other.rs": "#[test]\nfn total_of_nothing() {}\n",
}
CART = {
    "tests/cart.rs": "#[test]\nfn total() { assert_eq!(shop::tax::vat(9), 1); }\n",
}
GENERATED = """\
macro_rules! case { ($name:ident) => { #[test] fn $name() {} }; }
case!(first);
proptest! { #[test] fn any(n in 0..9) {} }
mod inner { proptest! { #[test] fn any(n in 0..9) {} } }
mod r#type { #[test] fn raw() {} }
#[rstest]
fn cases() {}
"""
LOCK = """\
version = 4

[[package]]
name = "shop"
version = "0.1.0"
dependencies = ["hex", "serde_json"]
""" + "".join(
    f'\n[[package]]\nname = "{name}"\nversion = "1.0.0"\nsource = "registry+x"\n{needs}'
    for name, needs in (("hex", ""), ("itoa", ""), ("serde_json", 'dependencies = ["itoa"]\n'))
)


def snapshot(folder, files):
    clone = Clone(folder)
    clone.git("init", "--quiet")
    clone.commit(files)
    repo = Repo.discover(folder)
    return Snapshots(repo)[repo.tree("HEAD")]


def narrowed(command, tests, tree):
    commands = RULES.narrow(Invocation(tuple(command.split()), ""), tests, tree)
    return commands and " && ".join(" ".join(words) for words in commands)


def test_commands_are_narrowed_by_test_name(tmp_path):
    tree = snapshot(tmp_path, {**SHOP, "tests/made.rs": GENERATED})
    unit = ["src/tax.rs::tests::total"]
    cases = [
        ("cargo test", unit, " -- --exact tax::tests::total"),
        ("cargo +stable t -p shop --features a", unit, " -- --exact tax::tests::total"),
        ("cargo test -- --test-threads 1", unit, " --exact tax::tests::total"),
        ("cargo test", ["tests/other.rs"], " -- --exact total_of_nothing"),
        ("cargo test", ["src/tax.rs"], " -- tax.rs tax::tests::total"),
        ("cargo test", ["tests/made.rs::first", "tests/made.rs::cases"], " -- cases first"),
        ("cargo test", ["tests/made.rs::inner::proptest!(any)"], " -- inner::"),
        ("cargo test", ["tests/made.rs::type::raw"], " -- raw"),
        ("cargo test --workspace", [], " --no-run"),
        ("cargo nextest run", ["src/tax.rs"], " --no-tests=pass -E test(=tax::tests::total)"),
        ("cargo nextest run", [], " --no-run"),
    ]
    assert [narrowed(command, tests, tree) for command, tests, _ in cases] == [
        command + added for command, _, added in cases
    ]
    whole = [
        *((f"cargo {rest}", unit) for rest in ("build", "check", "clippy -- -D warnings")),
        *((f"cargo test {rest}", unit) for rest in ("tax", "-- --skip slow", "--no-run")),
        ("cargo nextest run -E all()", unit),
        ("cargo test --doc", []),
        ("cargo test", ["tests/made.rs::proptest!(any)"]),
        ("cargo test", ["tests/other.rs::--list"]),
        ("cargo test", ["tests/gone.rs"]),
    ]
    assert [narrowed(*case, tree) for case in whole] == [command for command, _ in whole]
    assert [narrowed(command, unit, tree) for command in ("cargo fmt", "make test")] == [None] * 2


def test_a_test_program_with_its_own_main_is_given_no_filter(tmp_path):
    manifest = MANIFEST + '[[test]]\nname = "own"\nharness = false\n'
    tree = snapshot(tmp_path, {**SHOP, "Cargo.toml": manifest, "tests/own.rs": "fn main() {}\n"})
    assert list(tree.index().link("tests/own.rs").tests.values()) == ["tests/own.rs"]
    assert narrowed("cargo test", ["tests/other.rs"], tree) == "cargo test"


def test_a_change_relinks_only_the_files_that_read_it(tmp_path, monkeypatch):
    tax = "pub struct Tax; impl Tax { pub fn vat() -> u32 { 1 } }"
    files = {
        "Cargo.toml": MANIFEST,
        "src/lib.rs": "mod cart; mod more; mod tax; mod till; pub use tax::*;",
        "src/tax.rs": tax,
        "src/more.rs": "use crate::Tax as Levy; type Toll = Levy;",
        "src/cart.rs": "use super::*; fn sum() -> u32 { Tax::vat() }",
        "src/till.rs": "fn sum() -> u32 { crate::Tax::duty() }",
    }
    stored_links(snapshot(tmp_path, files))
    linked, link = [], RustLinker.link
    monkeypatch.setattr(RustLinker, "link", lambda own, p: linked.append(p) or link(own, p))
    for change, readers in [
        ({"src/tax.rs": "\n" + tax.replace("1", "Tax::duty()")}, []),
        ({"tests/new.rs": "#[test] fn new() {}"}, []),
        ({"src/more.rs": files["src/more.rs"] + "impl Toll { fn duty() {} }"}, ["tax", "till"]),
    ]:
        linked.clear()
        warm = stored_links(snapshot(tmp_path, change))
        assert set(linked) == {*change, *(f"src/{name}.rs" for name in readers)}
        (Repo.discover(tmp_path).cache_dir / "links.sqlite").unlink()
        assert stored_links(snapshot(tmp_path, {"README": str(change)})) == warm


@pytest.mark.parametrize(
    "holder",
    ["impl Till { wrap! { %s } }", "impl Default for Till { %s }", "trait Sum { %s }"],
)
def test_a_glob_among_members_opens_the_module_around_them(tmp_path, holder):
    source = "mod tax; struct Till;" + holder % "use tax::*; fn sum() -> u32 { vat(1) }"
    tree = snapshot(tmp_path, {"Cargo.toml": MANIFEST, "src/lib.rs": source, "src/tax.rs": TAX})
    assert any(
        Node("src/tax.rs", "vat") in reached
        for reached in tree.index().link("src/lib.rs").edges.values()
    )


def test_a_locked_package_reaches_those_that_need_it():
    pins = read_pins("Cargo.lock", LOCK.encode())
    assert sorted(pins.packages) == ["hex", "itoa", "serde_json"]
    assert reached_imports(RULES.ecosystem, ["itoa"], [pins], {"hex", "serde_json"}) == {
        "serde_json"
    }
    assert read_pins("Cargo.lock", b"\xef\xbb\xbf" + LOCK.replace("\n", "\r\n").encode()) == pins


def test_a_manifest_is_split_into_packages_and_the_rest():
    tables = """
    [dependencies]
    json = { package = "serde_json", version = "1" }
    core = { path = "core" }
    [target.'cfg(unix)'.dev-dependencies]
    libc = "0.2"
    """
    old = read_pins("Cargo.toml", (MANIFEST + tables).encode())
    assert sorted(old.packages) == ["libc", "serde_json"]
    for edit, is_same in ((('"0.2"', '"0.3"'), True), (('"core"', '"lib"'), False)):
        new = read_pins("Cargo.toml", (MANIFEST + tables.replace(*edit)).encode())
        assert (new.rest == old.rest) == is_same


@pytest.mark.parametrize("name", ["Cargo.lock", "Cargo.toml"])
@pytest.mark.parametrize("content", [b"[[package", b"\xff", b"package = 1\ndependencies = 1"])
def test_a_malformed_file_changes_as_a_whole(name, content):
    pins = read_pins(name, content)
    assert (pins.packages, pins.rest) == ({}, content)


def meanings(source):
    facts = RULES.extract(source.encode(), ".rs")
    assert not facts.unreadable
    return {name: symbol.digest for name, symbol in facts.symbols.items()}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("let A(a) = b else { return };", "let A(a) = b else {\r\n return;\r\n};", True),
        ("match a { _ => return, }", "match a { _ => { return; } }", True),
        ("[1; 2]", "[1, 2]", False),
        ("vec![a, -b]", "vec![a -b]", False),
        ("(1,)", "(1)", False),
        ("g(|| { h() })", "g(|| { h(); })", False),
        ("try!(m!(~a))", "try!(m!(-a))", False),
        ("let S { #[cfg(a)] b } = c;", "let S { #[cfg(z)] b } = c;", False),
    ],
)
def test_only_meaning_counts(one, other, is_same):
    assert (meanings(f"fn f() {{ {one} }}") == meanings(f"\ufefffn f() {{ {other} }}")) == is_same


@pytest.mark.parametrize(
    "source", [b"fn f() {", b"fn \xff() {}", b"mod a {" * 2000 + b"}" * 2000], ids=range(3)
)
def test_a_broken_file_is_unreadable(source):
    assert RULES.extract(source, ".rs").unreadable


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargo_runs_only_the_owed_test_and_catches_a_break(tmp_path):
    team = Team(tmp_path, {**SHOP, **policy("cargo test --offline", scope="cone")})
    team.agent.commit(CART)
    first = team.agent.gitgate("verify")
    assert first.returncode == 0 and first.stdout.count("... ok") == 4
    team.drift({"src/tax.rs": TAX.replace("cents * 20", "20 * cents")})
    second = team.agent.gitgate("verify")
    assert second.returncode == 0 and second.stdout.count("... ok") == 1
    assert "test total ... ok" in second.stdout
    team.drift({"src/tax.rs": TAX.replace("cents * 20", "(cents + 1) * 20")})
    third = team.agent.gitgate("verify")
    assert third.returncode == 1 and "test total ... FAILED" in third.stdout


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_a_build_that_denies_unused_code_runs_on_irrelevant_drift(tmp_path):
    user, idle = "pub fn f() -> u32 { crate::one() }\n", "pub fn f() -> u32 { 1 }\n"
    root = (
        "#![deny(dead_code)]\npub mod a;\npub mod b;\nfn one() -> u32 { 1 }\n#[test]\nfn t() {}\n"
    )
    files = {"Cargo.toml": MANIFEST, ".gitignore": SHOP[".gitignore"], "src/lib.rs": root}
    files |= {"src/a.rs": user, "src/b.rs": user} | policy("cargo test --offline", scope="cone")
    team = Team(tmp_path, files)
    team.agent.commit({"src/a.rs": idle})
    assert team.agent.gitgate("verify").returncode == 0
    team.drift({"src/b.rs": idle})
    done = team.agent.gitgate("verify")
    assert done.returncode == 1 and "never used" in done.stdout + done.stderr
