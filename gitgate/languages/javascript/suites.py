"""Which files are tests, and what each test runs with: hooks, set-up files and snapshots."""

import posixpath
import re
from collections.abc import Iterator

from gitgate.languages.core.facts import Kind, Symbol, Use
from gitgate.languages.core.interface import EVERYTHING, IMPORTED, ON_IMPORT, Node
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.javascript.exports import Shape
from gitgate.languages.javascript.modules import RUNNER_CONFIG, is_declaration, table, texts
from gitgate.languages.javascript.names import EXPORTS, Names
from gitgate.languages.javascript.vocabulary import MUTATORS, marked
from gitgate.trees import folders_above

_IS_NAMED_TEST = re.compile(r"([._-]test|\.spec|\.test-d|(^|/)test)\.\w+$").search
_IS_AMONG_TESTS = re.compile(r"(^|/)(__tests__/|test/|test-[^/]*$)").search
_IS_FIXTURE = re.compile(r"(^|/)_*(fixtures?|mocks)_*/").search
_SETS_UP = re.compile(r"(?i)(set-?up|teardown|polyfill|bootstrap|preload)[^/]*$").search
_IS_ENTRY = re.compile(r"(^|/)src/(.*/)?(index|main)\.\w+$").search
_PRELOADED = re.compile(r"(?:--import|--require|--loader|-r)[= ]['\"]?([^\s'\"]+)")


def is_test_file(path: str, shape: Shape) -> bool:
    if is_declaration(path):
        return False
    if _IS_NAMED_TEST(path) or shape.get("has tests"):
        return True
    # Jest and Node run every file in their folders; one that exports something is a helper.
    is_helper = shape.get("has exports") or _IS_FIXTURE(path) or _SETS_UP(path)
    return bool(_IS_AMONG_TESTS(path)) and not is_helper


def setup_node(folder: str) -> Node:
    return Node("", f"<test set-up of {folder or '.'}>")


def is_config(path: str) -> bool:
    return bool(RUNNER_CONFIG.fullmatch(posixpath.basename(path)))


def setup(names: Names, folder: str) -> Iterator[Node]:
    """What the runner loads before the tests under a folder, by the configuration there."""
    manifest = names.modules.json(posixpath.join(folder, "package.json"))
    named = list(texts(manifest.get("jest")))
    named += _PRELOADED.findall(" ".join(texts(table(manifest.get("scripts")))))
    for path in filter(is_config, names.modules.settings[folder]):
        named += texts(names.modules.json(path)) if path.endswith(".json") else ()
        named += (text for symbol in names.symbols(path).values() for text in symbol.strings)
    for text in (text.removeprefix("<rootDir>/") for text in named if re.search("[./]", text)):
        for file in names.modules.resolve(folder, f"./{text}").paths:
            has_tests = _IS_NAMED_TEST(file) or names.exports.shape(file).get("has tests")
            if not is_config(file) and not has_tests:
                yield from (Node(file, IMPORTED), Node(file, ON_IMPORT))
                # The runner calls what a hook or a transformer exports, but not an entry point.
                yield from () if _IS_ENTRY(file) else [Node(file, EXPORTS)]


def add_config(file: FileLinks) -> None:
    """The tests run with whatever code their configuration uses, such as a plugin."""
    used = {step for name in (ON_IMPORT, *file.symbols) for step in file.edges(name)}
    file.links.edges[setup_node(posixpath.dirname(file.path))].update(
        setup_node(posixpath.dirname(path)) if is_config(path := step.path) else step
        for step in used
    )


def add_tests(file: FileLinks, names: Names) -> None:
    """A test with no name that a runner would know is its file, as are those made by other code."""
    folder, name = posixpath.split(file.path)
    shared = [setup_node(f) for f in folders_above(file.path) if f in names.modules.settings]
    for snapshot in (
        posixpath.join(folder, "__snapshots__", f"{name}.snap"),
        f"{file.path}.snapshot",
    ):
        shared.append(file.file(snapshot))
    statements = [s for s in file.symbols.values() if s.kind == Kind.EFFECT]
    around = [(s, "".join(marked(s, "in")[:1])) for s in statements if "ambient" not in s.traits]
    prepared = {state for s, _ in around for state in _changed_by(file, names, s)}

    def add(title: str, symbol: Symbol) -> None:
        scopes = {"", *marked(symbol, "in")}
        before = (file.node(s.name) for s, scope in around if scope in scopes)
        file.test(title, [file.node(symbol.name), *before, *shared])
        if any(scopes):  # Runners differ in how they name a test within a suite.
            file.links.told_by_file.add(f"{file.path}::{title}")

    for symbol in file.symbols.values():
        # What a test leaves in a variable that no hook resets, a later test may need.
        left = _changed_by(file, names, symbol) - prepared if marked(symbol, "test") else set()
        for title in marked(symbol, "test"):
            add("" if left else title, symbol)
        for state in left:
            file.links.edges[state].add(file.node(symbol.name))
        if "acts" in symbol.traits:
            add("", symbol)
    included = [
        path for path in file.links.imports if is_test_file(path, names.exports.shape(path))
    ]
    if included:
        file.test("", [*(Node(path, EVERYTHING) for path in included), *shared])
    if not file.links.tests or ((facts := file.tree.facts(file.path)) and facts.unreadable):
        file.test("", [file.node(EVERYTHING), *shared])


def _changed_by(file: FileLinks, names: Names, symbol: Symbol) -> set[Node]:
    """The file's own variables that a symbol assigns or fills."""
    scopes = tuple(marked(symbol, "in"))
    refs = (
        r for r in symbol.refs if r.use == Use.WRITE or (r.parts[0] and r.parts[-1] in MUTATORS)
    )
    states = (names.resolve(file.path, scopes, ref.parts).state for ref in refs)
    return {state for state in states if state and state.path == file.path}
