"""What scenarios cannot show of TypeScript and JavaScript: lockfiles, links and bad input."""

import pytest
from linked import stored_links

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.languages.javascript import RULES
from gitgate.languages.javascript.linker import Linker
from gitgate.languages.packages import reached_imports, read_pins

LOCKFILES = {
    "npm 1": """{"lockfileVersion": 1, "dependencies": {"dayjs": {"version": "1"},
        "@s/log": {"version": "4", "requires": {"ms": "^2"},
                   "dependencies": {"ms": {"version": "2.0.0"}}}}}""",
    "npm 3": """{"lockfileVersion": 3, "packages": {"": {"dependencies": {"@s/log": "^4"}},
        "node_modules/dayjs": {"version": "1"},
        "node_modules/@s/log": {"version": "4", "dependencies": {"ms": "^2"}},
        "node_modules/@s/log/node_modules/ms": {"version": "2.0.0"}}}""",
    "pnpm 6": """lockfileVersion: '6.0'
dependencies:
  '@s/log': {specifier: ^4, version: 4.0.1}
packages:
  /@s/log@4.0.1: {dependencies: {ms: 2.0.0}}
  /dayjs@1.0.1: {dev: false}
  /ms@2.0.0: {dev: false}
""",
    "pnpm 9": """lockfileVersion: '9.0'
importers:
  .: {dependencies: {'@s/log': {specifier: ^4, version: 4.0.1}}}
snapshots:
  '@s/log@4.0.1': {dependencies: {ms: 2.0.0}}
  dayjs@1.0.1: {}
  ms@2.0.0: {}
""",
    "yarn 1": """# yarn lockfile v1

"@s/log@^4", "@s/log@^4.0":
  version "4.0.1"
  dependencies:
    ms "^2"

dayjs@^1:
  version "1.0.1"

ms@^2:
  version "2.0.0"
""",
    "yarn berry": """__metadata: {version: 8}
"@s/log@npm:^4": {version: 4.0.1, dependencies: {ms: "npm:^2"}}
"app@workspace:.": {dependencies: {"@s/log": "npm:^4"}}
"dayjs@npm:^1": {version: 1.0.1}
"ms@npm:^2": {version: 2.0.0}
""",
}
NAMES = {"npm": "package-lock.json", "pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}


@pytest.mark.parametrize("form", LOCKFILES)
def test_a_bump_reaches_the_importers_of_what_needs_the_package(form):
    name, text = NAMES[form.split()[0]], LOCKFILES[form]
    bumped = "\ufeff" + text.replace("2.0.0", "2.1.0").replace("\n", "\r\n")
    old, new = read_pins(name, text.encode()), read_pins(name, bumped.encode())
    changed = [
        package for package in new.packages if old.packages[package] != new.packages[package]
    ]
    assert "ms" in changed and old.rest == new.rest
    assert reached_imports(RULES.ecosystem, changed, [old, new], {"@s/log", "dayjs"}) == {"@s/log"}


def test_types_belong_to_their_package_and_tools_to_everything():
    imported_as = RULES.ecosystem.imported_as
    assert imported_as("@types/s__log", {"@s/log", "ms"}) == {"@s/log"}
    assert imported_as("typescript", {"typescript"}) is None


@pytest.mark.parametrize("name", [*NAMES.values(), "package.json"])
@pytest.mark.parametrize(
    "content",
    [b"<<<<<<<\n{", b"[1]", b"\xff", b"[" * 100_000],
    ids=["marks", "list", "bytes", "deep"],
)
def test_a_malformed_lockfile_changes_as_a_whole(name, content):
    assert read_pins(name, content).rest == content


SOURCE = b"""import a, * as b from "x"; export { a as default }; export * as c from "y";
@tag export class K<T> extends b.B { static #n = 1; constructor(private p: T) { super(); } }
namespace A.B { export enum E { X = 1 } } module.exports = { a, [b]: () => <p {...a}>hi</p> };
describe("s", () => { it.each([1])("t", async ({ d = 1 }) => (await import(`./${d}`)).e?.()); });
"""


def test_a_file_cut_anywhere_is_read_or_opaque():
    assert not RULES.extract(SOURCE, ".tsx").unreadable
    for cut in range(1, len(SOURCE)):
        facts = RULES.extract(SOURCE[:cut] + b"\xff(", ".tsx")
        assert not any("::" in name for name in facts.symbols)
    assert RULES.extract(b"x = " + b"[" * 5000 + b"]" * 5000, ".js").unreadable


def test_generic_call_signatures_need_no_semicolons():
    source = b"""interface Get {
  <K extends Key>(key: K): Values[K]

  // two keys
  <
    K extends Key,
  >(key: K, other: K): Pair<
    K
  >
  <T>(): T
}
export const get =
  <T>(value: T) => value
"""
    facts = RULES.extract(source, ".ts")
    assert not facts.unreadable and "get" in facts.symbols


def test_a_hole_in_an_array_is_not_formatting():
    first, second = (RULES.extract(b"let [%ba] = f();" % hole, ".js") for hole in (b"", b", "))
    assert first.symbols["a"].digest != second.symbols["a"].digest


@pytest.mark.parametrize(
    ("change", "relinked"),
    [
        ({"lib/a.ts": "export function a() { return [2].length }\n"}, ["lib/a.ts"]),
        (
            {"lib/b.ts": "export function b() {}\nexport function c() {}\n"},
            ["lib/b.ts", "lib/index.ts", "use-c.ts"],
        ),
        ({"lib/other.ts": "export const other = 1\n"}, ["lib/other.ts"]),
        ({"package.json": '{"name": "app", "version": "2.0.0"}'}, []),
    ],
)
def test_a_change_relinks_only_the_files_that_read_it(make_team, monkeypatch, change, relinked):
    files = {
        "package.json": '{"name": "app", "version": "1.0.0"}',
        "lib/a.ts": "export function a() { return 1 }\n",
        "lib/b.ts": "export function b() {}\n",
        "lib/index.ts": "export * from './a'\nexport * from './b'\n",
        **{f"use-{name}.ts": f"import {{ {name} }} from './lib'\n{name}()\n" for name in "abc"},
    }
    clone = make_team(files).clone("linked")
    repo, linked, link = Repo.discover(clone.path), set(), Linker.link
    stored_links(Snapshots(repo)[repo.tree("HEAD")])
    tree = repo.tree(clone.commit(change))
    monkeypatch.setattr(Linker, "link", lambda self, path: linked.add(path) or link(self, path))
    Snapshots(repo)[tree].index().parts()
    assert sorted(linked) == relinked
    warm = stored_links(Snapshots(repo)[tree])
    (repo.cache_dir / "links.sqlite").unlink()
    assert warm == stored_links(Snapshots(repo)[tree])
