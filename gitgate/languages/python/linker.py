"""Turns one Python file's facts into edges."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from gitgate.languages.core.facts import Kind, Parameter, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    LOADED,
    ON_IMPORT,
    UNNAMED_MEMBER,
    USES_A_LIBRARY,
    Links,
    Node,
    code_node,
    member_node,
    package_node,
    shallow,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.python import fit, vocabulary
from gitgate.languages.python.classes import ALL_FIELDS, is_driven, is_registered, link_class
from gitgate.languages.python.collection import Collection
from gitgate.languages.python.effects import Effects
from gitgate.languages.python.libraries import (
    BUILDS_FROM_ANNOTATIONS,
    LIBRARY,
    ROUTE_TABLE,
    ROUTES_REQUESTS,
    Libraries,
    is_for_a_tool,
)
from gitgate.languages.python.modules import is_package_file, stem_of, top_level_node
from gitgate.languages.python.names import STARS, Found, Is, Names, Value
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import (
    CLS,
    DOC,
    FUTURE,
    GIVEN,
    LOAD,
    SELF,
    SHAPE,
    STAND_IN,
    STEPS,
)
from gitgate.languages.python.widening import (
    IN_DOCTEST,
    IN_TESTS,
    MEMBER_BY_NAME,
    MODULE_OBJECT,
    RUNS_DOCTESTS,
    Widening,
)
from gitgate.trees import folders_above

_EXPECTS_FAILURE = Node("", "<an expected failure>")
_MODULE_PATTERN = re.compile(r"([\w.]+)\.\w*\*\w*")
# These pass on the name that their caller used, and that use is a reference already.
_FORWARDERS = (".__getattr__", ".__getattribute__", ".__dir__")


class PythonLinker:
    def __init__(self, tree: TrackedTree) -> None:
        self.names = Names(tree)
        self.project = Project(tree)
        self.widening = Widening(self.names, self.project)
        self.libraries = Libraries(self.names)
        self.collection = Collection(self.names, self.project, self.widening)

    def link(self, path: str) -> Links:
        links = _FileLinker(self, path).link()
        self.collection.link(path, links)
        return links

    def link_tree(self) -> Links:
        """Names in configuration, modules that are symbolic links, and doctests in text files."""
        links = Links(conditional_edges=list(self.widening.programs()))
        links.edges[LIBRARY].update(self.widening.configured(self.libraries.configurations))
        for path, entry in self.names.tree.files.items():
            if path.endswith(".py") and not entry.is_file and not entry.is_submodule:
                named = os.fsdecode(self.names.tree.read(path))
                real = posixpath.normpath(posixpath.join(posixpath.dirname(path), named))
                links.edges[Node(path, EVERYTHING)] |= {Node(real, EVERYTHING), Node(path, CONTENT)}
                links.edges[Node(path, ON_IMPORT)].add(Node(real, IMPORTED))
            elif path.endswith((".txt", ".rst", ".md")):
                options = self.project.pytest(path)
                patterns = options.flag_values("--doctest-glob") or ["test*.txt"]
                matches = any(fnmatchcase(posixpath.basename(path), p) for p in patterns)
                if matches and options.is_collected(path) and b">>>" in self.names.tree.read(path):
                    test = Node(path, "<doctest>")
                    links.tests[test] = path
                    links.edges[test] |= {
                        Node(path, CONTENT),
                        member_node("*"),
                        *self.widening.whole_package(path),
                    }
        return links


class _FileLinker(FileLinks):
    def __init__(self, linker: PythonLinker, path: str) -> None:
        is_test_code = linker.collection.is_test_file(path) or path.endswith("conftest.py")
        super().__init__(linker.names.tree, path, is_test_code)
        self._names, self._widening, self._libraries = (
            linker.names,
            linker.widening,
            linker.libraries,
        )
        self._is_apart = self._widening.is_apart(path)
        self._is_product = not (is_test_code or self._is_apart or is_for_a_tool(path))
        self.links.is_aside = (self._is_apart or bool(IN_TESTS.search(path))) and not is_test_code
        self._effects = Effects(self._names, self, self._is_apart)

    def link(self) -> Links:
        self._link_module()
        for symbol in self.symbols.values():
            if symbol.kind == Kind.IMPORT:
                self._link_import(symbol)
            elif symbol.kind == Kind.LOAD:
                self._effects.link_load(symbol)
            elif symbol.kind != Kind.ATTRIBUTE:
                self._link_symbol(symbol)
        return self.links

    def _link_module(self) -> None:
        path, edges, stem = self.path, self.links.edges, stem_of(self.path)
        self.on_import.update(self._widening.loaded(stem)[1:])
        for part in (stem, *folders_above(stem)):
            if part == stem or not self._names.modules.files.get(part):
                edges[top_level_node(posixpath.basename(part))].add(Node(path, EXISTS))
        edges[Node(path, STARS)].update(Node(path, star) for star in self._names.members(path, "*"))
        everything, itself = self.everything, self.node(MODULE_OBJECT)
        for name, symbol in self._names.members(path).items():
            if symbol.kind not in (Kind.DOC, Kind.LOAD):
                attribute = Node(path, name)
                if name == ROUTE_TABLE:
                    self.links.add_conditional(ROUTES_REQUESTS, Node(path, EVERYTHING), attribute)
                else:
                    everything.add(attribute)
                if symbol.kind == Kind.IMPORT:
                    found = self._names.global_name(path, name)
                    attribute = Node(path, f"<imported {name}>")
                    edges[attribute].update(
                        found.trail, map(self._widening.module_object, found.stems)
                    )
                    everything.update(self._as_whole(found))
                self.member(itself, name, attribute)
        for star in self._names.members(path, "*").values():
            starred = self._widening.as_value(self._names.resolve(path, star.values[0]))
            for reader in (everything, edges[itself]):
                reader.update(starred, [self.node(star.name)])
        for inner, outer in self._names.tree.folders_led_by(path):
            if self._widening.is_apart(f"{inner}/") == self._widening.is_apart(f"{outer}/"):
                edges[code_node(outer)].add(code_node(inner))
        if self._is_product:
            self._libraries.link_module(self.links, path)
        self.links.conditional_edges += self._widening.given_imports(path)
        if self.is_unreadable:
            everything.add(member_node("*"))
            edges[itself].add(Node(path, EVERYTHING))

    def _as_whole(self, found: Found) -> list[Node]:
        """An imported name as part of the whole module. A package's submodules belong to it."""
        opens_modules = is_package_file(self.path) or self.is_unreadable
        return self._widening.as_value(found) if opens_modules else found.trail

    def _link_import(self, symbol: Symbol) -> None:
        """A binding does not reach what it names: each user is linked through it instead."""
        self.edges(symbol.name).add(self.node(IMPORTED))
        for ref in symbol.refs:
            if ref.parts[0].startswith(":"):
                self._import(symbol, ref, self.on_import if ref.use == Use.IMPORT else set())
            else:  # the condition that it stands under
                self.edges(symbol.name).update(self._resolve(symbol, ref).trail)

    def _import(self, user: Symbol, ref: Ref, edges: set[Node]) -> None:
        module, found = self._names.resolve(self.path, ref.parts[:1]), self._resolve(user, ref)
        # `from package import name` loads a submodule only if that is what the name is.
        inner = [posixpath.join(stem, ref.parts[-1]) for stem in module.stems if len(ref.parts) > 1]
        stems = [stem for stem in inner if stem in found.stems] or module.stems
        for stem in stems:
            edges.update(self._widening.loaded(stem))
        if edges is self.on_import:
            self.links.imports |= dict.fromkeys(
                filter(None, map(self._names.modules.files.get, stems))
            )
        top = ref.parts[0][1:].partition(".")[0]
        outside = any(value.what == Is.EXTERNAL for value in module.values)
        if top and top not in sys.stdlib_module_names:
            edges.add(package_node(top))
            self.links.packages.update([top] if outside else [])
        if outside or not found.values:
            edges.update(found.trail)
        if not found.values:
            edges.add(self.node(user.name))
        # An outside module counts too: if a side still has it, the other side removed it.
        if not found.values or (outside and not stems and top not in sys.stdlib_module_names):
            self._report_missing(user, ref, found)

    def _resolve(self, user: Symbol, ref: Ref) -> Found:
        return self._names.resolve(self.path, ref.parts, user.name.rpartition(".")[0])

    def _report_missing(self, user: Symbol, ref: Ref, found: Found) -> None:
        if not ref.optional:
            words = (part.strip(":<>") for part in ref.parts if part not in STEPS)
            subject = ".".join(words).replace("..", ".", ref.parts[0].endswith("."))
            self.problem("dangling-reference", user, ref.line, subject, found.trail)

    def _link_symbol(self, symbol: Symbol) -> None:
        path, itself = self.path, self.node(symbol.name)
        edges, owner = self.links.edges[itself], symbol.name.rpartition(".")[0]
        if symbol.kind == Kind.DOC:
            holder = itself.less(DOC) if symbol.name != DOC else Node(path, IMPORTED)
            self.links.add_conditional(member_node("__doc__"), holder, shallow(itself))
            if not symbol.refs:
                return
            self.links.add_conditional(RUNS_DOCTESTS, holder, itself)
            edges.add(IN_DOCTEST)
        edges.add(Node(path, IMPORTED))
        if owner and symbol.kind == Kind.FUNCTION:
            edges.add(Node(path, owner))
        if symbol.name + LOAD in self.symbols or symbol.name.rpartition(".")[2].startswith("test"):
            edges.add(itself.plus(LOAD))
        for ref in symbol.refs:
            self._link_ref(symbol, ref, self._message_of(itself) if ref.on_failure else edges)
        if USES_A_LIBRARY in edges:  # It may call any method of a class that it is handed.
            passed = (
                r for r in symbol.refs if r.use == Use.PASSED and r.parts[0] not in (SELF, CLS)
            )
            handed = (self._resolve(symbol, ref) for ref in passed)
            members = [member for found in handed for member in self._widening.members_of(found)]
            edges.update(members, [BUILDS_FROM_ANNOTATIONS] * bool(members))
        folder = posixpath.dirname(path)
        for text in symbol.strings:
            edges.update(self._widening.of_string(folder, text))
            self.links.conditional_edges += self._widening.if_given(
                path, itself, text, self.is_test_code
            )
            if (match := _MODULE_PATTERN.fullmatch(text)) and self._calls_an_importer(symbol):
                edges.update(self._widening.modules_under(path, match[1]))
        if symbol.kind == Kind.VARIABLE:  # As an alias of types, it names what its value does.
            named = (self._resolve(symbol, ref) for ref in symbol.refs)
            trails = (found.trail for found in named if not found.externals)
            self.links.edges[shallow(itself)].update(shallow(step) for t in trails for step in t)
        if symbol.kind == Kind.TYPE:
            value = Value(Is.SYMBOL, path, symbol.name)
            link_class(self._names, value, self.links, self.is_test_code)
            if self._is_product and is_registered(self._names, value):
                self.links.edges[LIBRARY].add(itself)
        elif symbol.kind == Kind.EFFECT:
            self.links.loads[itself] = shallow(itself) if self._is_apart else itself
            self._effects.link_effect(symbol)

    def _message_of(self, user: Node) -> set[Node]:
        """A failed assertion fails a test whatever its message does, unless it is expected."""
        self.links.add_conditional(_EXPECTS_FAILURE, user, user.plus("@message"))
        return self.links.edges[user.plus("@message")]

    def _link_ref(self, user: Symbol, ref: Ref, edges: set[Node]) -> None:
        if ref.use == Use.IMPORT:
            self._import(user, ref, edges)
            return
        itself, found = self.node(user.name), self._resolve(user, ref)
        if ref.use in (Use.WRITE, Use.COMMAND) and (table := self._effects.table_filled(user, ref)):
            trail = self._names.resolve(
                self.path, ref.parts[:-1], user.name.rpartition(".")[0]
            ).trail
            edges.update(step.plus(SHAPE) if step == table.node else step for step in trail)
        elif ref.parts[-1] == "__doc__" and _sets_a_docstring(user, ref.line):
            # To pass a docstring on is not to read it.
            edges.update(step for step in found.trail if step != member_node("__doc__"))
        elif ref.use == Use.LOOKUP:
            edges.update(found.trail, self._looked_up(user, ref, found))
        elif ref.use == Use.NAMED and not self._builds_from_annotations(user):
            # A name that is looked up on an object is read, whatever is then done with it.
            is_read = ref.parts[0] in (SELF, CLS) or (
                Is.UNKNOWN in {v.what for v in found.values} and not found.state
            )
            edges.update(
                step if is_read or not self._names.is_defined(step) else shallow(step)
                for step in found.trail
            )
            if user.name.endswith(".__init__") or user.name + LOAD in self.symbols:
                classes = filter(self._names.is_class, found.values)
                for c in classes:
                    self.links.add_conditional(BUILDS_FROM_ANNOTATIONS, itself, c.node)
        else:
            edges.update(found.trail)
            for stem in found.stems:
                if ref.use == Use.PASSED:  # A library may go through all of it.
                    edges.add(self._widening.whole_module(stem))
                elif user.signature and Parameter("doctest_namespace") in user.signature.parameters:
                    self.links.add_conditional(
                        IN_DOCTEST, itself, self._widening.module_object(stem)
                    )
                elif ref.use not in (Use.PATCHED, Use.NAMED):
                    edges.add(self._widening.module_object(stem))
        if "__dict__" in ref.parts[1:]:
            owner = self._names.resolve(self.path, ref.parts[: ref.parts.index("__dict__")])
            edges.update(v.node.plus(ALL_FIELDS) for v in owner.values if self._names.is_class(v))
        if ref.use == Use.NAMED:
            edges.add(self.node(FUTURE))
        is_broad = self.is_test_code and ref.parts[-1] in ("Exception", "BaseException")
        if ref.use != Use.CALL and (
            is_broad or ref.parts[-1] in ("AssertionError", "failureException")
        ):
            edges.add(_EXPECTS_FAILURE)
        if len(ref.parts) > 2 and f"{ref.parts[0]}/{ref.parts[1]}" in self.symbols:
            edges.add(self.node(f"{ref.parts[0]}/{ref.parts[1]}"))
        elif len(ref.parts) > 2 and ref.parts[0] in self.symbols:  # Another module must load it.
            files = self._names.files_of(self._names.resolve(self.path, ref.parts[:2]))
            edges.update(Node(file, LOADED) for file in files)
        self._libraries.link_use(self.links, self.path, user, ref, found, self._is_product)
        for name in found.externals:
            edges.update(self._widening.of_external(self.path, ref, name))
        if (
            ref.parts == ("__name__",)
            and ref.use == Use.PASSED
            and self._calls_own_code(user, ref.line)
        ):
            edges.add(self.node(EVERYTHING))
        if not found.values and ref.use != Use.WRITE:
            self._report_missing(user, ref, found)
            if (
                user.kind not in (Kind.FUNCTION, Kind.DOC)
                and ref.use != Use.NAMED
                and not ref.optional
            ):
                self.on_import.add(itself)
        self._effects.link_state(user, ref, found)
        for value in found.values:
            symbol = self._names.symbol(value) if value.what in (Is.SYMBOL, Is.BOUND) else None
            if symbol and symbol.kind == Kind.CONSTANT and ref.use not in (Use.WRITE, Use.PATCHED):
                self.links.constants.append((itself, ref.line, value.node))
            if symbol and ref.call and len(found.values) == 1 and not ref.optional:
                self.links.checks.append(
                    partial(fit.call_problems, self._names, itself, ref, value)
                )

        for value in found.state:  # `TIMEOUT.bit_length()` reads the constant too
            if self._names.is_kind(value, Kind.CONSTANT) and value not in found.values:
                self.links.constants.append((itself, ref.line, value.node))

    def _builds_from_annotations(self, user: Symbol) -> bool:
        """Whether objects of the types named may be made unseen, as for a model or an endpoint."""
        owner = Value(Is.SYMBOL, self.path, user.name.rpartition(".")[0])
        if self.is_test_code:  # It expects such an object, if only from a library's hands.
            return True
        if user.kind == Kind.FUNCTION:
            applied = fit.decorators(self._names, self.path, user)
            return not all(map(vocabulary.IGNORES_DOCSTRING.fullmatch, applied)) and not owner.name
        holder = self._names.symbol(owner)
        return bool(holder and (holder.traits or is_driven(self._names, owner)))

    def _calls_an_importer(self, user: Symbol) -> bool:
        callees = (v for ref in user.refs if ref.call for v in self._resolve(user, ref).values)
        refs = (ref for symbol in map(self._names.symbol, callees) if symbol for ref in symbol.refs)
        return any(ref.parts[-1] in vocabulary.IMPORTERS for ref in refs)

    def _calls_own_code(self, user: Symbol, line: int) -> bool:
        """`getLogger(__name__)` only labels; the repository's code may search the module."""
        callees = (
            self._resolve(user, ref).values for ref in user.refs if ref.call and ref.line == line
        )
        return any(
            value.what == Is.SYMBOL and "log" not in value.name.lower()
            for values in callees
            for value in values
        )

    def _looked_up(self, user: Symbol, ref: Ref, found: Found) -> Iterator[Node]:
        (word,) = ref.words
        for value in found.values:
            words = ("*", "__dir__", STAND_IN) if self._names.is_class(value) else ()
            if value.what == Is.MODULE:
                yield self._widening.whole_module(value.path)
            elif value.what == Is.EXTERNAL or (user.name.endswith(_FORWARDERS) and "*" not in word):
                continue
            elif word in words or (value.what == Is.INSTANCE and word == STAND_IN):
                yield from (member for _, member in self._names.inherited(value))
            elif word in (GIVEN, "*", "__dir__"):
                yield from (MEMBER_BY_NAME, *([UNNAMED_MEMBER] if word != GIVEN else []))
            elif word != STAND_IN and ref.parts not in ((SELF,), (CLS,)):
                yield member_node(word)


def _sets_a_docstring(user: Symbol, line: int) -> bool:
    return any(r.use == Use.WRITE and r.parts[-1] == "__doc__" for r in user.refs if r.line == line)
