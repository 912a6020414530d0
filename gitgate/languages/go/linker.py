"""The edges, tests and problems of Go files."""

from collections.abc import Iterable, Iterator

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    Links,
    Node,
    code_node,
    member_node,
    shallow,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.core.signatures import call_misfit
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.go import assets, startup, vocabulary
from gitgate.languages.go.cycles import Cycles
from gitgate.languages.go.names import Found, Names, demand_node, method_node
from gitgate.languages.go.project import Import, Project, Scope
from gitgate.languages.go.runner import is_test
from gitgate.languages.go.vocabulary import (
    ANY_EXPORTED,
    HEADER,
    INSTANCE,
    REPEATED,
    SIGNATURE,
)
from gitgate.wording import count

_START = "start-up"
_TESTS_START = "test start-up"
_PROGRAM = "test program"
_CALLED_FROM_C = "C exports"


class GoLinker:
    def __init__(self, tree: TrackedTree) -> None:
        self._project = Project(tree)
        self._testdata, self._cycles = assets.Testdata(self._project), Cycles(self._project)

    def link(self, path: str) -> Links:
        return _FileLinker(self._project, path).link()

    def link_tree(self) -> Links:
        links = Links()
        self._cycles.link(links)
        self._testdata.link(links)
        return links


class _FileLinker:
    def __init__(self, project: Project, path: str) -> None:
        self._project, self._names = project, Names(project)
        self._file = project.file(path)
        self._scope = self._file.scope
        self._package = self._names.package(self._scope, True)
        self._folder = Scope(self._scope.folder)
        self._out = FileLinks(project.tree, path, self._file.is_test)
        self._out.link_layout()
        self._links = self._out.links
        self._is_built = self._scope.variant != "ignored" and "/testdata/" not in f"/{path}"
        self._used: set[Node] = set()
        self._reported: set[tuple[str, ...]] = set()

    def link(self) -> Links:
        self._join_package()
        for symbol in self._file.symbols.values():
            if symbol.name != HEADER:
                self._out.edges(symbol.name).add(self._out.node(HEADER))
            if symbol.name != HEADER and symbol.kind != Kind.IMPORT:
                self._define(symbol)
                self._refer_to_all(symbol)
        for one in self._project.imports(self._file):
            self._import(one)
        return self._links

    def _join_package(self) -> None:
        """A package starts up as a whole, and a folder's tests are one program."""
        file, out, edges = self._file, self._out, self._links.edges
        start = self._folder.part(_TESTS_START) if file.is_test else self._scope.part(_START)
        edges[start].add(out.node(IMPORTED))
        out.on_import |= {start, self._folder.part(_START)}
        edges[shallow(Node(self._scope.folder, EXISTS))].add(shallow(out.node(HEADER)))
        if HEADER in file.symbols and "debug" in file.symbols[HEADER].traits:
            out.on_import.add(out.node(HEADER))
        if file.is_test or file.package == "main":
            edges[self._folder.part(_PROGRAM)].add(out.node(EVERYTHING))
        for other in map(self._project.file, self._project.folders[file.scope.folder]):
            names = {one.package.removesuffix("_test") for one in (file, other)}
            if len(names) > 1 and "ignored" not in (file.scope.variant, other.scope.variant):
                self._fails_to_build([out.node(HEADER), Node(other.path, HEADER)])
        self._links.is_aside = file.is_test
        if owner := assets.owner_of_testdata(file.path):
            edges[owner.part(assets.TESTDATA)].add(out.node(CONTENT))
        if file.is_test and self._is_built and out.is_unreadable:
            out.test("", [out.node(EVERYTHING)])

    def _define(self, symbol: Symbol) -> None:
        out, scope, name = self._out, self._scope, symbol.name
        itself, edges = out.node(name), out.edges(name)
        owner, _, member = name.partition(".")
        if name.endswith(SIGNATURE):
            demand = demand_node(scope, member.removesuffix(SIGNATURE))
            holders = map(scope.name, self._package.spellings(owner))
            for holder in holders:
                self._links.add_conditional(demand, holder, itself)
            return
        if name == "init" or name.startswith("_ "):
            if name == "init" or (startup.runs_on_start(symbol) and "typed" not in symbol.traits):
                out.on_import.add(itself)
        else:
            self._links.edges[scope.name(name)].add(itself)
            self._check_unique(symbol)
        if startup.runs_on_start(symbol):
            self._links.loads[itself] = itself
        if symbol.kind == Kind.TYPE:
            edges.add(scope.name(name))
        elif symbol.kind == Kind.FUNCTION:
            self._links.calls.add((scope.name(name), itself))
            if member:
                self._method(owner, member, itself)
            elif self._file.is_test and self._is_built and is_test(symbol):
                self._test(symbol)
        for trait in symbol.traits:
            if trait.startswith("embed "):
                edges.update(map(out.file, assets.embedded(out.tree, scope.folder, trait[6:])))
            elif trait == "export":
                self._links.exported.add(itself)
                self._links.edges[scope.part(_CALLED_FROM_C)].add(itself)
            elif trait == "assembly":
                edges.add(code_node(scope.folder))
            elif trait == "linked":
                edges.add(code_node(self._project.modules.root_of(scope.folder)))

    def _method(self, owner: str, name: str, method: Node) -> None:
        trigger = method_node(self._scope, name)
        self._links.calls.add((trigger, method))
        for spelling in self._package.spellings(owner):
            holder = self._scope.name(spelling)
            self._links.edges[self._scope.name(f"{spelling}.{name}")].add(method)
            if vocabulary.IMPLICIT_METHOD.fullmatch(name):
                self._links.edges[holder].add(method)
            else:
                self._links.add_conditional(trigger, holder, method)

    def _test(self, symbol: Symbol) -> None:
        folder = self._folder
        mains = (scope.name("TestMain") for scope in (folder, folder._replace(variant="_test")))
        edges = self._out.edges(symbol.name)
        edges |= {*mains, folder.part(_TESTS_START), folder.part(assets.TESTDATA)}
        edges.add(folder.part(assets.corpus_of(symbol.name)))
        self._out.test(symbol.name, [self._out.node(symbol.name)])

    def _check_unique(self, symbol: Symbol) -> None:
        file, name = self._file, symbol.name
        if symbol.definitions > 1:
            if REPEATED in symbol.traits:  # Differing ones are a clash in any language.
                self._problem(
                    "duplicate-definition", symbol, symbol.line, name, [self._out.node(name)]
                )
            self._fails_to_build([self._out.node(name)])
        for other in self._package.rivals(file, name):
            self._out.edges(name).add(other.node)
            constraints = {file.constraint, other.file.constraint} - {()}
            if len(constraints) < 2 and file.package == other.file.package:
                self._problem("duplicate-definition", symbol, symbol.line, name, [other.node])

    def _refer_to_all(self, user: Symbol) -> None:
        edges, settled = self._out.edges(user.name), set()
        for ref in user.refs:
            if (
                key := (ref.parts, ref.use, ref.call, ref.words, ref.results, ref.later)
            ) not in settled:
                reads = len(self._links.constants)
                self._refer(user, ref, edges)
                if len(self._links.constants) == reads:  # Each line that reads one counts.
                    settled.add(key)
        self._used |= edges

    def _refer(self, user: Symbol, ref: Ref, edges: set[Node]) -> None:
        chain = ref.parts
        if ref.use == Use.NAMED:
            edges.add(demand_node(self._scope, chain[-1]))
            return
        if ref.use == Use.LOOKUP:
            literal = self._names.resolve(self._file, chain[:-1]).instance_of
            if not literal or "struct_type" not in literal.symbol.traits:
                key = self._names.resolve(self._file, chain[-1:])
                edges.update(() if key.package else key.trail)
                return
        found = self._names.resolve(self._file, chain)
        edges.update(found.trail)
        if found.missing:
            self._problem("dangling-reference", user, ref.line, *found.missing)
        if found.named and found.named.symbol.kind == Kind.CONSTANT:
            self._out.use(user, ref, (), self._names.origin(found.named).node)
        if ref.call:
            self._call(user, ref, found, edges)
        startup.track(self._out, self._scope, user, ref, found)

    def _call(self, user: Symbol, ref: Ref, found: Found, edges: set[Node]) -> None:
        library = found.library
        callee = found.instance_of if ref.parts[-1] == INSTANCE else found.named
        is_conversion = callee is found.named and callee and callee.symbol.kind == Kind.TYPE
        if callee and not is_conversion and (detail := _misfit(ref, callee.symbol)):
            self._problem("signature", user, ref.line, callee.symbol.name, [callee.node], detail)
        if ref.parts[-1] in vocabulary.REFLECTS_ON_METHODS and not found.named:
            edges.add(member_node(ANY_EXPORTED))
        if library and library.path in vocabulary.PROCESS_PACKAGES and ref.words:
            edges.update(self._run_by(ref.words[0]))

    def _run_by(self, program: str) -> Iterator[Node]:
        root = self._project.modules.root_of(self._scope.folder)
        if program == vocabulary.OWN_PROGRAM and self._file.is_test:
            yield self._folder.part(_PROGRAM)
        elif (
            program == vocabulary.OWN_PROGRAM
            or vocabulary.RUNS_OTHER_PROGRAMS.fullmatch(program)
            or program in self._project.folder_names
        ):
            yield from (code_node(root), member_node("*"))

    def _import(self, one: Import) -> None:
        out, symbol, file = self._out, one.symbol, self._file
        itself, edges = out.node(symbol.name), out.edges(symbol.name)
        if one.is_third_party:
            edges.add(out.package(one.path))
        if one.scope:
            self._import_own(one, one.scope)
        elif one.path == "C":
            edges.add(self._scope.part(_CALLED_FROM_C))
        else:
            edges.update(map(member_node, vocabulary.methods_called_by(one.path)))
        is_for_effect = one.name == "_" and one.path not in ("embed", "unsafe")
        if is_for_effect or vocabulary.REGISTERS_ON_IMPORT.fullmatch(one.path):
            out.on_import.add(itself)
        if one.name in ("_", "."):
            return
        self._links.edges[shallow(out.node(one.name))].add(shallow(itself))
        imports = self._project.imports(file)
        rivals = [out.node(o.symbol.name) for o in imports if o.name == one.name and o is not one]
        rivals += [other.node for other in self._package.rivals(file, one.name)]
        rivals += [itself] * (symbol.definitions > 1) + [out.node(one.name)] * (
            one.name in file.symbols
        )
        if rivals and (symbol.values[0][1] or not one.is_third_party or itself in rivals):
            self._problem("duplicate-definition", symbol, symbol.line, one.name, rivals[:1])
        edges.update(rivals)
        if one.path != "C" and itself not in self._used:
            self._fails_to_build([out.node(CONTENT)])  # Each side may have removed one use.

    def _import_own(self, one: Import, scope: Scope) -> None:
        itself, importers = self._out.node(one.symbol.name), scope.part(startup.IMPORTERS)
        exists = any(self._names.package(scope, with_tests).files for with_tests in (False, True))
        self._links.own_imports[one.path] = exists
        self._out.on_import.add(scope.part(_START))
        self._links.edges[importers].add(shallow(itself))
        if not self._file.is_test:
            self._links.edges[importers].add(self._scope.part(startup.IMPORTERS))
        if not exists and one.is_sure:
            trail = [Node(scope.folder, EXISTS)]
            self._problem("dangling-reference", one.symbol, one.symbol.line, one.path, trail)

    def _problem(
        self, kind: str, user: Symbol, line: int, subject: str, trail: Iterable[Node], why: str = ""
    ) -> None:
        if self._is_built and (kind, user.name, subject, why) not in self._reported:
            self._reported.add((kind, user.name, subject, why))
            self._out.problem(kind, user, line, subject, trail, why)
            self._fails_to_build([shallow(self._out.node(user.name)), *map(shallow, trail)])

    def _fails_to_build(self, causes: Iterable[Node]) -> None:
        """That fails every test of the package, and of those that import it."""
        self._out.on_import.update(causes)


def _misfit(ref: Ref, callee: Symbol) -> str:
    if not (ref.call and callee.signature):
        return ""
    if ref.results and f"returns {ref.results}" not in callee.traits:
        return f"needs {count(ref.results, 'result')} from it"
    return call_misfit(ref.call, callee.signature)
