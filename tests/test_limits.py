"""Files that would hang or crash a parser, and sources as people save them."""

import random
import resource
import string

import pytest
from conftest import PATCH, UNRELATED

from gitgate.cache.snapshot import Snapshots
from gitgate.git.reader import Reader
from gitgate.git.repo import Repo
from gitgate.languages.core import limits
from gitgate.languages.core.chains import TOO_LONG
from gitgate.languages.registry import language_of

# A file around some statements, and a statement around an expression.
SCRIPT = ("function f() {\n%s\n}\n", "let x = %s;")
FORMS = {
    ".py": ("def f():\n    %s\n", "x = %s;"),
    **dict.fromkeys((".ts", ".tsx", ".jsx"), SCRIPT),
    ".go": ("package a\nfunc f() {\n%s\n}\n", "x := %s;"),
    ".rs": ("fn f() {\n%s\n}\n", "let x = %s;"),
    ".java": ("class A { void f() {\n%s\n}}\n", "var x = %s;"),
}
CHAINS = {
    "aliases.py": ("a0 = 1", "a{new} = a{last}"),
    "bases.py": ("class C0: ...", "class C{new}(C{last}): ..."),
    "bases.ts": ("class C0 {}", "class C{new} extends C{last} {{}}"),
    "Bases.java": ("class C0 {}", "class C{new} extends C{last} {{}}"),
    "aliases.go": ("package a\nvar a0 = 1", "var a{new} = a{last}"),
    "aliases.rs": ("fn a0() {}", "use a{last} as a{new};"),
}
HUGE_TEST = "from shop import huge\n\n\ndef test_huge():\n    assert huge.slug('A')\n"
DEEP, INTRICATE = limits.TOO_DEEP, limits.TOO_INTRICATE


def around(suffix, expression, times=1):
    file, statement = FORMS[suffix]
    return file % (statement % expression * times)


def extract(suffix, source):
    with limits.room_to_recurse():
        content = source.encode() if isinstance(source, str) else source
        return language_of(suffix).rules.extract(content, suffix)


def nested(indents, innermost):
    return "".join(f"{indent}if x:\n" for indent in indents[:-1]) + f"{indents[-1]}{innermost}\n"


def excessive():
    for suffix in FORMS:
        yield f"terms{suffix}", around(suffix, "+".join("a" * 5000)), DEEP
        yield f"brackets{suffix}", around(suffix, "(" * 5000 + "a" + ")" * 5000), DEEP
        yield f"minified{suffix}", around(suffix, "g(a)", 5000), "it is minified"
        yield f"literal{suffix}", around(suffix, f'"{"a" * 2_000_000}"'), limits.TOO_LARGE
        yield f"zeros{suffix}", "\0" * 1_000_000, "it is binary"
        yield f"nul{suffix}", around(suffix, "g(a \0 b)"), "does not parse"
    for name, (start, link) in CHAINS.items():
        links = [link.format(new=n + 1, last=n) for n in range(2000)]
        yield name, "\n".join([start, *links, ""]), TOO_LONG
        yield f"back{name}", "\n".join([start, *reversed(links), ""]), TOO_LONG
    yield "sum.py", around(".py", "+".join("a" * 70_000)), DEEP
    yield "indents.py", nested([" " * n for n in range(512)], "'a'"), "indented"
    tabs = ["\t" * (n // 8) + " " * (n % 8) for n in range(512)]
    yield "tabs.py", nested(tabs, "'a'"), "indented"
    continued = [" " * (n // 2) + "\\\n" + " " * (n - n // 2) for n in range(512)]
    yield "continued.py", nested(continued, "'a'"), "indented"
    strings = 'f"{' * 250 + "a" + '}"' * 250
    yield "strings.py", nested([" " * n for n in range(399)], strings), "indented"
    yield "comments.py", "x = 1\n" + "# comment\n" * 20_000, "comment lines"
    yield "runs.py", ("x = 1\n" + "# comment\n" * 1400) * 100, "comment lines"
    yield "backslashes.py", "x = a " + "\\\n" * 70_000 + "+ b\n", "comment lines"
    yield "chains.py", ("x = a" + ".b()" * 240 + "\n") * 200, INTRICATE
    yield "shared.py", "a = " * 400 + f"[{'b,' * 20_000}]\n", INTRICATE
    noise = random.Random(0).choices(string.printable, k=1_000_000)
    yield "noise.java", "".join(noise), "much of it does not parse"
    yield "unclosed.ts", "/* " * 70_000, INTRICATE
    yield "elements.tsx", around(".tsx", "<a>" * 5000 + "</a>" * 5000), DEEP
    yield "angles.java", around(".java", "a<" * 70_000), DEEP
    yield "macro.rs", around(".rs", f"vec![{'+'.join('a' * 5000)}]"), DEEP


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def test_files_past_a_limit_are_opaque_with_the_reason_under_a_cap(team):
    cases = {f"shop/{name}": (source, reason) for name, source, reason in excessive()}
    imports = "".join(f"import shop.{path[5:-3]}\n" for path in cases if path.endswith(".py"))
    team.agent.commit({**PATCH, "shop/cart.py": imports + PATCH["shop/cart.py"]})
    team.drift({path: source for path, (source, _) in cases.items()})
    answer = team.agent.check(preexec_fn=capped)
    assert answer["verdict"] == "reverify"
    assert any("cannot be seen into: it " in finding["message"] for finding in answer["findings"])
    tree = Snapshots(Repo.discover(team.agent.path))[answer["target"]["sha"]]
    for path, (_, reason) in cases.items():
        assert reason in tree.facts(path).unreadable, path


@pytest.mark.parametrize("suffix", FORMS)
def test_depth_is_limited_by_the_tree_and_not_by_the_stack(suffix):
    for shape in (lambda n: "+".join("a" * n), lambda n: "f(" * (n // 2) + ")" * (n // 2)):
        assert not extract(suffix, around(suffix, shape(limits.DEEPEST - 20))).unreadable
        assert extract(suffix, around(suffix, shape(limits.DEEPEST + 20))).unreadable == DEEP


def test_too_many_nodes_are_opaque(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 100)
    assert "100 syntax nodes" in extract(".go", around(".go", f"g({'1,' * 50})")).unreadable


def test_what_is_long_but_plain_is_read():
    union = "type A = " + "|".join(f'"a{n}"' for n in range(3000))
    assert not extract(".ts", union).unreadable
    assert "f" in extract(".py", "def f():\n a = 'x'\n" + " a = [a, a]\n" * 40).symbols
    assert not extract(".go", "// comment\n" * 20_000 + "package a\n").unreadable
    accents = extract(".py", "".join(f"é{n} = 'ü€{n}'\n" for n in range(2000))).symbols
    assert [symbol.strings for symbol in accents.values()] == [(f"ü€{n}",) for n in range(2000)]


def test_a_ring_of_names_and_many_short_chains_are_read():
    pairs = "".join(f"a{n} = b{n}\nb{n} = a{n}.next\n" for n in range(500))
    longest = "".join(f"c{n + 1} = c{n}\n" for n in range(limits.LONGEST_CHAIN))
    assert not extract(".py", pairs + longest).unreadable
    assert extract(".py", f"c0 = 1\n{longest}").unreadable == TOO_LONG


REEXPORT = "from hop{0} import Rate\n"
STAR = "from hop{0} import *\n"
SUBCLASS = "import hop{0}\n\n\nclass Rate(hop{0}.Rate):\n    pass\n"


@pytest.mark.parametrize(
    "hop", [REEXPORT, STAR, SUBCLASS], ids=["re-exports", "stars", "subclasses"]
)
def test_a_chain_of_files_past_the_limit_still_leads_to_its_end(make_team, hop):
    start = "class Rate:\n    def cents(self):\n        return {}\n"
    files = {f"hop{n + 1}.py": hop.format(n) for n in range(250)}
    test = "from hop250 import Rate\n\n\ndef test_rate():\n    assert Rate().cents()\n"
    agent = make_team({**files, "hop0.py": start.format(1), "tests/test_rate.py": test}).agent
    commit = agent.commit({"hop0.py": start.format(0)})
    assert agent.json("affected", "HEAD~", "HEAD")["tests"] == ["tests/test_rate.py"]
    # Links are as short, and the same, whatever was looked up before.
    first, later = (Snapshots(Repo.discover(agent.path))[commit].index() for _ in range(2))
    for number in range(0, 250, 10):
        later.link(f"hop{number}.py")
    edges = first.link("hop250.py").edges
    assert edges == later.link("hop250.py").edges
    assert "hop100.py" not in {used.path for own in edges.values() for used in own}


def test_a_chain_of_barrels_past_the_limit_still_leads_to_its_end(make_team):
    files = {f"hop{n + 1}.ts": f'export * from "./hop{n}"\n' for n in range(100)}
    test = 'import { rate } from "./hop100"\ntest("rate", () => rate())\n'
    start = "export function rate() {{ return {} }}\n"
    agent = make_team({**files, "hop0.ts": start.format(1), "rate.test.ts": test}).agent
    agent.commit({"hop0.ts": start.format(0)})
    assert agent.json("affected", "HEAD~", "HEAD")["tests"] == ["rate.test.ts"]


def test_a_huge_source_is_not_read_and_may_reach_anything(make_team, monkeypatch):
    huge = "from shop.text import slug\n" + " " * limits.LARGEST_READ
    team = make_team({"shop/huge.py": huge, "tests/test_huge.py": HUGE_TEST})
    team.agent.commit(UNRELATED)
    assert "tests/test_huge.py" in team.agent.json("affected", "HEAD~", "HEAD")["tests"]

    asked, ask = [], Reader.ask
    monkeypatch.setattr(Reader, "ask", lambda *args: asked.append(args[1:]) or ask(*args))
    (Repo.discover(team.agent.path).cache_dir / "facts.sqlite").unlink()
    tree = Snapshots(Repo.discover(team.agent.path))["HEAD"]
    assert tree.facts("shop/huge.py").unreadable == limits.TOO_LARGE
    assert [verb for verb, name in asked if name == tree.files["shop/huge.py"].oid] == ["info"] * 2


@pytest.mark.parametrize("line", ["from shop.text import slug", "import shop.text"])
def test_an_opaque_file_reaches_what_it_imports(make_team, line):
    team = make_team({"shop/huge.py": f"{line}\n)(\n", "tests/test_huge.py": HUGE_TEST})
    team.agent.commit(UNRELATED)
    assert "tests/test_huge.py" in team.agent.json("affected", "HEAD~", "HEAD")["tests"]


SOURCES = {
    ".py": '"""Café.\n\n>>> f()\n"""\nA = """é\nb"""\ndef f(a,\n      b):\n    return a + \\\n A\n',
    ".ts": "// @ts-nocheck\nconst A = `é\nb`;\nexport function f(a: string) {\n  return A\n}\n",
    ".tsx": "export const A = () => (\n  <p>\n    é\n    b\n  </p>\n)\n",
    ".jsx": "#!/usr/bin/env node\nconst A = <p a='é'>\n b\n</p>\nmodule.exports = A\n",
    ".go": "//go:build linux\n\npackage a\n\nconst A = `é\nb`\n\nvar B = A\n",
    ".rs": '/// ```\n/// f();\n/// ```\npub fn f() -> &str {\n    "é\nb"\n}\n// end\n',
    ".java": 'package a;\nclass A {\n  static final String B = """\n    é\n    b""";\n}\n',
}


@pytest.mark.parametrize("suffix", SOURCES)
def test_a_source_has_the_same_facts_however_it_is_saved(suffix):
    text = SOURCES[suffix]
    clean = extract(suffix, text)
    assert clean.symbols and not clean.unreadable
    for saved in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r\n", 2)):
        for encoding in ("utf-8", "utf-8-sig"):
            assert extract(suffix, saved.encode(encoding)) == clean
            assert extract(suffix, saved.rstrip().encode(encoding)) == clean


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "mac-roman"])
def test_python_is_read_in_the_encoding_that_it_declares(encoding):
    text = "# coding: {}\r\n" + SOURCES[".py"] + "café = 1\n"
    clean = extract(".py", text.format("utf-8"))
    assert "café" in clean.symbols
    assert extract(".py", text.format(encoding).encode(encoding)) == clean


def test_a_huge_lockfile_is_not_read_and_changes_as_a_whole(make_team):
    lock = '{"lockfileVersion": 3}' + " " * limits.LARGEST_READ
    team = make_team({"package-lock.json": lock})
    team.agent.commit(PATCH)
    team.drift({"package-lock.json": lock + " "})
    (finding,) = team.agent.check()["findings"]
    assert finding["kind"] == "lockfile" and "too large" in finding["message"]
