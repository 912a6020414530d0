"""Runs chosen tests through Maven or Gradle. Wherever that is in doubt, the command runs whole."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gitgate.languages.core.facts import Kind, SourceTree
from gitgate.languages.core.interface import Invocation
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.java.catalogue import Catalogue
from gitgate.languages.java.collection import stem, test_methods
from gitgate.languages.java.project import Project
from gitgate.languages.java.vocabulary import is_plain_mark

Command = tuple[str, ...]

_TEST_PHASES = {"test", "surefire:test", "prepare-package", "package"}
_LATER_PHASES = {"integration-test", "verify", "install", "failsafe:integration-test"}
_is_unit_test = re.compile(r"Test.*|.*(Tests?|TestCase)").fullmatch
_is_integration_test = re.compile(r"IT.*|.*(IT|ITCase)").fullmatch
_MAVEN_CHOOSES = re.compile(
    r"(?<![\w.-])(-D|--define=)?((it\.)?test|(surefire|failsafe)\.(includes|excludes|suiteXml)\w*)="
)
_POM_CHOOSES = re.compile(r"<(includes|excludes|suiteXmlFiles|test|dependenciesToScan|skip\w*)\w*>")
_TAKES_METHODS = re.compile(r"<version>\s*(2\.(19|2\d)|[3-9]\.)")
_GRADLE_CHOOSES = re.compile(
    r"(in|ex)clude(Tags|Categories|Groups|Engines|Test)|(in|ex)clude\W+\*|suite|CoverageVerification"
    r"|com\.android|projectDir\s*=|(?<!rootProject)\.name\s*=|include(Build|Flat)|onlyIf|srcDir"
)
_GRADLE_VALUE_FLAGS = {"--console", "--max-workers", "--warning-mode", "-g", "--gradle-user-home"}
_GRADLE_UNSAFE_FLAGS = re.compile(
    r"-[xpbcI]|--(tests|exclude-task|project-dir|build-file|settings-file|init-script|include-build"
    r"|fail-fast|debug-jvm|rerun$)"
)


class _Owed(NamedTuple):
    path: str
    name: str  # of the class, qualified
    methods: tuple[str, ...]  # none, for all of them
    has_nested: bool


def narrow(
    invocation: Invocation, tests: Sequence[str], tree: SourceTree
) -> list[tuple[str, ...]] | None:
    words = invocation.words
    program = words[words[0] in ("sh", "bash") and len(words) > 1]
    runner = posixpath.basename(program).removesuffix(".cmd").removesuffix(".bat")
    if runner not in ("mvn", "mvnw", "mvnd", "gradle", "gradlew"):
        return None
    owed = _classes(tests, tree)
    choose = _maven if runner.startswith("mvn") else _gradle
    start = words.index(program) + 1
    narrowed = None if owed is None else choose(words[start:], invocation.folder, owed, tree)
    return [words] if narrowed is None else [(*words[:start], *rest) for rest in narrowed]


def _classes(tests: Sequence[str], tree: SourceTree) -> list[_Owed] | None:
    """None if some test cannot be asked for by name, as one that is only a `main`."""
    project, names = Project(Catalogue(TrackedTree(tree))), defaultdict(list)
    for path, _, name in (test.partition("::") for test in tests):
        names[path].append(name)
    owed = []
    for path, methods in names.items():
        if not path.endswith(".java"):
            return None
        file = project.file(path)
        own = None if file.is_unreadable else file.types.get(stem(path))
        if not own or not re.fullmatch(r"[\w.]+", file.qualified(own.name), re.ASCII):
            return None
        others = [one for one in file.types.values() if one is not own and test_methods(one)]
        declared = test_methods(own)
        if any(not one.name.startswith(f"{own.name}.") for one in others) or (
            "main" in own.methods and not declared
        ):
            return None
        # A runner, parameters or an order can rename tests, or tie them together.
        marks = {trait for one in own.lineage for trait in one.traits}
        marks |= {t for name in methods for _, m in declared.get(name, ()) for t in m.traits}
        symbols = (symbol for one in own.lineage for symbol in one.file.symbols.values())
        is_plain = (
            all(name in own.methods and re.fullmatch(r"\w+", name, re.ASCII) for name in methods)
            and all(t[0] != "@" or t == "@Test" or is_plain_mark(t) for t in marks)
            and not own.foreign_bases
            and "@Ignore" not in own.traits
            and not any(s.kind == Kind.IMPORT and "testng" in s.values[0][0] for s in symbols)
        )
        has_nested = bool(others) or any(one.nested for one in own.lineage[1:])
        chosen = tuple(methods) if is_plain else ()
        owed.append(_Owed(path, file.qualified(own.name), chosen, has_nested and not chosen))
    return owed


def _read(tree: SourceTree, *endings: str) -> str:
    paths = (path for path in tree.files if path.endswith(endings))
    return "\n".join(tree.read(path).decode(errors="replace") for path in paths)


def _maven(
    words: Command, folder: str, owed: list[_Owed], tree: SourceTree
) -> list[Command] | None:
    poms = re.sub(r"(?s)<!--.*?-->", "", _read(tree, "pom.xml"))
    plugins = [part.partition("</plugin>")[0] for part in poms.split("<plugin>")[1:]]
    testing = [one for one in plugins if re.search(r"maven-(surefire|failsafe)-plugin", one)]
    if (
        not (_TEST_PHASES | _LATER_PHASES).intersection(words)
        or "--" in words
        or _MAVEN_CHOOSES.search(" ".join([*words, _read(tree, "maven.config")]))
        or any(map(_POM_CHOOSES.search, testing))  # `-Dtest` would override them.
        or any("jacoco" in one and "<goal>check<" in one for one in plugins)
        or not all(
            _is_unit_test(n) or _is_integration_test(n) for n in (stem(o.path) for o in owed)
        )
    ):
        return None
    if not owed:
        return [(*words, "-DskipTests")]
    versions = [one.partition("<dependencies>")[0] for one in testing if "<version>" in one]
    takes_methods = any("surefire" in one for one in versions) and all(
        map(_TAKES_METHODS.search, versions)
    )

    def patterns(one: _Owed, by_method: bool) -> list[str]:
        if one.methods and by_method:
            return [f"{one.name}#{'+'.join(one.methods)}"]
        return [one.name, *[f"{one.name}$*"] * one.has_nested]

    unit = [p for o in owed if _is_unit_test(stem(o.path)) for p in patterns(o, takes_methods)]
    later = [p for o in owed if _is_integration_test(stem(o.path)) for p in patterns(o, False)]
    # In a reactor, most modules have none of the tests.
    flags = [f"-Dtest={','.join(unit) or 'NoUnitTestIsOwed'}", "-DfailIfNoTests=false"]
    flags.append("-Dsurefire.failIfNoSpecifiedTests=false")
    if later:
        flags += [f"-Dit.test={','.join(later)}", "-Dit.failIfNoSpecifiedTests=false"]
        flags.append("-Dfailsafe.failIfNoSpecifiedTests=false")
    elif _LATER_PHASES.intersection(words):
        flags.append("-DskipITs")
    return [(*words, *flags)]


def _gradle(
    words: Command, folder: str, owed: list[_Owed], tree: SourceTree
) -> list[Command] | None:
    previous = dict(enumerate(("", *words)))
    tasks = {
        word
        for index, word in enumerate(words)
        if not word.startswith("-") and previous[index] not in _GRADLE_VALUE_FLAGS
    }
    settings = "".join(
        tree.read(posixpath.join(folder, name)).decode(errors="replace")
        for name in ("settings.gradle", "settings.gradle.kts")
    )
    if (
        not tasks - {"clean"}
        or not tasks <= {"clean", "test", "check", "build"}
        or (folder and not settings)
        or any(map(_GRADLE_UNSAFE_FLAGS.match, words))
        or _GRADLE_CHOOSES.search(_read(tree, ".gradle", ".gradle.kts"))
    ):
        return None
    # A task whose filter matches nothing fails, so each project gets only its own tests.
    filters: dict[str, list[str]] = defaultdict(list)
    for one in owed:
        if folder and not one.path.startswith(f"{folder}/"):
            continue
        place, is_usual, _ = f"/{one.path[len(folder) :].lstrip('/')}".partition("/src/test/java/")
        project = place.replace("/", ":")
        if not is_usual or (
            project and not re.search(rf"""["']:?{re.escape(project[1:])}["']""", settings)
        ):
            return None
        names = [f"{one.name}.{method}" for method in one.methods] or [one.name]
        for name in (*names, *[f"{one.name}$*"] * one.has_nested):
            filters[f"{project}:test"] += ("--tests", name)
    chosen = [word for task, options in filters.items() for word in (task, *options)]
    rest = [word for word in words if word != "test"]
    if tasks.isdisjoint({"check", "build"}):
        return [(*rest, "testClasses", *chosen)]
    flags = [word for word in words if word not in tasks]
    return [(*rest, "testClasses", "-x", "test"), *[(*flags, *chosen)] * bool(chosen)]
