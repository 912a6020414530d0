"""Java's runners, and what its extractor makes of awkward input."""

import random
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import Clone, policy, states
from linked import stored_links

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.languages.core.interface import Invocation
from gitgate.languages.java import RULES
from gitgate.languages.java.linker import JavaLinker

DEBIAN_REPOSITORY = Path("/usr/share/maven-repo")
LENIENT = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
SUREFIRE = "<plugin><artifactId>maven-surefire-plugin</artifactId>{}</plugin>"
TAX, CART = "src/test/java/shop/TaxTest.java", "cart/src/test/java/shop/CartIT.java"
ROWS, MAIN = "src/test/java/shop/RowsTest.java", "src/test/java/shop/MainTest.java"
NESTED = "src/test/java/shop/OuterTest.java"
TESTS = {
    TAX: "package shop; class TaxTest { @Test void low() {} @Test void a$b() {} }",
    CART: "package shop; class CartIT { @Test void pays() {} }",
    ROWS: "package shop; @RunWith(Parameterized.class) class RowsTest { @Test void row() {} }",
    MAIN: "package shop; class MainTest { public static void main(String[] args) {} }",
    NESTED: "package shop; class OuterTest { @Nested class Inner { @Test void deep() {} } }",
    "pom.xml": SUREFIRE.format("<version>3.2.5</version>"),
    "settings.gradle": "rootProject.name = 'shop'\ninclude 'cart'\n",
}
SAMPLE = """\
package shop;

import static java.util.Map.entry;
import java.util.*;

@Deprecated(since = "1")
public sealed interface Item<T extends Comparable<T>> permits Item.Book {
    Map<String, Integer> SIZES = Map.ofEntries(entry("s", 1));
    enum Kind { NEW(1) { int rank() { return 2; } }; Kind(int n) {} int rank() { return 0; } }
    record Book(String title, int... pages) implements Item<String> { Book { pages[0]++; } }
    default int evaluate(Object other) throws Exception {
        try (var in = Item.class.getResourceAsStream("/a" + other + ".txt")) {
            for (var size : SIZES.values()) { new Thread(() -> size.toString()) {}.start(); }
        } catch (IllegalStateException | Error error) { throw error; }
        return other instanceof Book book ? book.pages()[0] : switch (Kind.NEW) { case NEW -> 1; };
    }
}
"""


def tree_of(folder, files):
    clone = Clone(folder)
    clone.git("init", "--quiet")
    clone.commit(files, "The files")
    repo = Repo.discover(folder)
    return Snapshots(repo)[repo.tree("HEAD")]


@pytest.fixture
def narrow(tmp_path):
    def narrowed(command, tests, files=()):
        tree = tree_of(tmp_path, {**TESTS, **dict(files)})
        commands = RULES.narrow(Invocation(tuple(command.split()), ""), tests, tree)
        return commands and " && ".join(" ".join(words) for words in commands)

    return narrowed


@pytest.mark.parametrize(
    ("command", "tests", "expected"),
    [
        ("pytest", [TAX], None),
        ("mvn test", [], "mvn test -DskipTests"),
        ("./mvnw -q test", [f"{TAX}::low"], f"./mvnw -q test -Dtest=shop.TaxTest#low {LENIENT}"),
        ("mvn test", [f"{TAX}::a$b"], f"mvn test -Dtest=shop.TaxTest {LENIENT}"),
        ("mvn verify", [f"{ROWS}::row"], f"mvn verify -Dtest=shop.RowsTest {LENIENT} -DskipITs"),
        (
            "mvn test",
            [f"{NESTED}::Inner.deep"],
            f"mvn test -Dtest=shop.OuterTest,shop.OuterTest$* {LENIENT}",
        ),
        (
            "mvn verify",
            [CART],
            f"mvn verify -Dtest=NoUnitTestIsOwed {LENIENT} -Dit.test=shop.CartIT"
            " -Dit.failIfNoSpecifiedTests=false -Dfailsafe.failIfNoSpecifiedTests=false",
        ),
        ("gradle test", [], "gradle testClasses"),
        (
            "sh gradlew --console plain test",
            [f"{TAX}::low", CART],
            "sh gradlew --console plain testClasses :test --tests shop.TaxTest.low"
            " :cart:test --tests shop.CartIT",
        ),
        (
            "gradle clean build -q",
            [TAX],
            "gradle clean build -q testClasses -x test && gradle -q :test --tests shop.TaxTest",
        ),
    ],
)
def test_a_command_is_narrowed(narrow, command, tests, expected):
    assert narrow(command, tests) == expected


@pytest.mark.parametrize(
    ("command", "test", "files"),
    [
        ("mvn compile", TAX, {}),
        ("mvn test -Dtest=Other", TAX, {}),
        ("mvn test", MAIN, {}),
        ("mvn test", TAX, {".mvn/maven.config": "-Dtest=Other"}),
        ("mvn test", TAX, {"pom.xml": SUREFIRE.format("<excludes></excludes>")}),
        ("mvn verify", TAX, {"pom.xml": "<plugin>jacoco<goal>check</goal></plugin>"}),
        ("gradle test --tests Other", TAX, {}),
        ("gradle integrationTest", TAX, {}),
        ("gradle test", CART, {"settings.gradle": "include(modules)"}),
        ("gradle test", TAX, {"build.gradle": "test { useJUnitPlatform { excludeTags 'a' } }"}),
    ],
)
def test_a_command_runs_whole_when_in_doubt(narrow, command, test, files):
    assert narrow(command, [test], files) == command


def test_a_surefire_of_unknown_age_is_asked_for_classes(narrow):
    narrowed = narrow("mvn test", [f"{TAX}::low"], {"pom.xml": "<project/>"})
    assert narrowed == f"mvn test -Dtest=shop.TaxTest {LENIENT}"


def digests(source):
    facts = RULES.extract(source.encode(), ".java")
    assert not facts.unreadable
    return {name: symbol.digest for name, symbol in facts.symbols.items()}


def test_layout_is_inert():
    assert digests("\ufeff" + SAMPLE.replace("{\n", "{ /* why */\r\n\r\n")) == digests(SAMPLE)


@pytest.mark.parametrize(
    "source",
    [
        "import module java.base; class A {}",
        "class A { A(int n) { if (n < 0) throw new Error(); this(); } A() {} }",
        "class A { boolean is(Object o) { return o instanceof B.C(int x); } }",
        "class A { void all(String @Nullable ... names) {} }",
        "class A { int n = " + " + ".join(["1"] * 450) + "; }",
        "class A { Object o = builder()" + "\n.add(1)" * 450 + "; }",
    ],
    ids=["module", "prologue", "record-pattern", "annotated-varargs", "long-sum", "long-chain"],
)
def test_valid_syntax_is_read(source):
    assert "A" in digests(source)


def test_mangled_files_are_linked_without_fault(tmp_path):
    chance, source = random.Random(0), SAMPLE.encode()
    files = {"Sample.java": SAMPLE, "Deep.java": "class A {\n" * 2000 + "}" * 2000}
    files["Wide.java"] = SAMPLE.encode("utf-16")
    files["Ring.java"] = "class B extends C.D {} class C extends B {} class E extends E {}"
    files["Own.java"] = "package a; import static a.Own.*; class Own extends Thread {}"
    for index in range(150):
        start = chance.randrange(len(source))
        rest = source[start + chance.choice([1, 5, 30, len(source)]) :]
        mangled = source[:start] + chance.choice([b"", b"\xff", b"(", b"."]) + rest
        files[f"m{index}/Item.java"] = mangled.replace(b"shop", b"shop%d" % index)
    tree = tree_of(tmp_path, files)
    assert all(tree.index().link(path).edges for path in files)
    assert tree.index().link("Sample.java").all_problems == []
    assert tree.facts("Deep.java").unreadable and tree.facts("Wide.java").unreadable


def test_a_change_relinks_only_the_files_that_read_it(tmp_path, monkeypatch):
    tax = "package shop; class Tax { static int vat() { return 1; } }"
    files = {
        "Tax.java": tax,
        "Cart.java": "package shop; class Cart { int sum() { return Tax.vat(); } }",
        "Till.java": "package shop; class Till { int sum() { return Tax.duty() + Tip.SOME; } }",
    }
    stored_links(tree_of(tmp_path, files))
    linked, link = [], JavaLinker.link
    monkeypatch.setattr(JavaLinker, "link", lambda own, p: linked.append(p) or link(own, p))
    for change, readers in [
        ({"Tax.java": "\n" + tax.replace("1", "duty()")}, []),
        ({"Tax.java": tax.replace("}", "} static int duty() { return 2; }", 1)}, ["Till.java"]),
        ({"Other.java": "package shop; class Tip { static int SOME; }"}, ["Till.java"]),
    ]:
        linked.clear()
        warm = stored_links(tree_of(tmp_path, change))
        assert set(linked) == {*change, *readers}
        (Repo.discover(tmp_path).cache_dir / "links.sqlite").unlink()
        assert stored_links(tree_of(tmp_path, {"README": str(change)})) == warm


def installed(artifact):
    """The newest version that Debian's repository holds."""
    versions = [path.name for path in (DEBIAN_REPOSITORY / artifact).glob("[0-9]*[0-9]")]
    if not versions or not shutil.which("mvn"):
        pytest.skip(f"needs mvn, and {artifact} in {DEBIAN_REPOSITORY}")
    return max(versions, key=lambda version: [int(part) for part in version.split(".")])


def reactor():
    """`till` depends on `tax`. Each has a test, and only that of `till` can see a patch to it."""
    plugins = "".join(
        f"<plugin><artifactId>{name}</artifactId>"
        f"<version>{installed(f'org/apache/maven/plugins/{name}')}</version></plugin>"
        for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin")
    )
    shop = "<groupId>shop</groupId><version>1</version>"

    def pom(name, rest):
        start = f"<project><modelVersion>4.0.0</modelVersion><artifactId>{name}</artifactId>"
        parent = f"<parent>{shop}<artifactId>all</artifactId></parent>"
        return f"{start}{shop if name == 'all' else parent}{rest}</project>"

    needs = "<dependencies><dependency>{}<artifactId>{}</artifactId></dependency></dependencies>"
    junit = f"<groupId>junit</groupId><version>{installed('junit/junit')}</version>"
    return {
        ".gitignore": "target/\n",
        "pom.xml": pom(
            "all",
            "<packaging>pom</packaging><modules><module>tax</module><module>till</module></modules>"
            "<properties><maven.compiler.source>11</maven.compiler.source>"
            "<maven.compiler.target>11</maven.compiler.target></properties>"
            f"{needs.format(junit, 'junit')}<build><plugins>{plugins}</plugins></build>",
        ),
        "tax/pom.xml": pom("tax", ""),
        "till/pom.xml": pom("till", needs.format(shop, "tax")),
        **rate("20"),
        "tax/src/test/java/tax/TaxTest.java": junit_class("tax.TaxTest", positive="Tax.rate() > 0"),
    }


def rate(value):
    source = f"package tax; public class Tax {{ public static int rate() {{ return {value}; }} }}"
    return {"tax/src/main/java/tax/Tax.java": source}


def junit_class(qualified, **checks):
    package, name = qualified.split(".")
    methods = "".join(
        f'@org.junit.Test public void {test}() {{ System.out.println("ran {test}");'
        f" assert {check}; }}"
        for test, check in checks.items()
    )
    return f"package {package}; public class {name} {{ {methods} }}"


def test_maven_reruns_only_the_owed_test_and_sees_the_break(make_team, tmp_path):
    files, local = reactor(), tmp_path / "m2"
    shutil.copytree(DEBIAN_REPOSITORY, local, copy_function=lambda a, b: Path(b).symlink_to(a))
    command = shlex.join(["mvn", "-o", "-q", "-B", f"-Dmaven.repo.local={local}", "test"])
    team = make_team(files, policy(command, scope="cone"))
    checks = junit_class("till.TillTest", taxed="tax.Tax.rate() == 20", apart="true")
    team.agent.commit({"till/src/test/java/till/TillTest.java": checks})
    quick = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}

    def verify():
        done = team.agent.gitgate("verify", env=quick)
        output = done.stdout + done.stderr
        return done.returncode, [n for n in ("positive", "taxed", "apart") if f"ran {n}" in output]

    assert verify() == (0, ["positive", "taxed", "apart"])
    team.drift(rate("21"))
    assert states(team.agent.check()) == {"tests": "stale"}
    assert verify() == (1, ["taxed"])
