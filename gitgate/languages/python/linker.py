"""Turns one Python file's facts into edges."""

import itertools
import os
import posixpath
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from gitgate.languages.facts import Kind, Parameter, Ref, Symbol, Use
from gitgate.languages.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    ON_IMPORT,
    OUTSIDE,
    UNNAMED_MEMBER,
    Gate,
    Links,
    Node,
    Problem,
    SourceTree,
    code_node,
    folder_node,
    member_node,
    node,
    package_node,
    shallow,
)
from gitgate.languages.python import fit, vocabulary
from gitgate.languages.python.classes import ALL_FIELDS, is_driven, link_class
from gitgate.languages.python.collection import Collection
from gitgate.languages.python.modules import is_package_file, stem_of, top_level_node
from gitgate.languages.python.names import STARS, Is, Names, Resolution, Value
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import (
    CLS,
    DOC,
    FUTURE,
    GIVEN,
    ITEM,
    LOAD,
    SELF,
    SHAPE,
    STEPS,
)
from gitgate.languages.python.widening import (
    IN_DOCTEST,
    MEMBER_BY_NAME,
    MODULE_OBJECT,
    RUNS_DOCTESTS,
    SET_APART,
    Widening,
)
from gitgate.trees import folders_above

_MODULE_PATTERN = re.compile(r"([\w.]+)\.\w*\*\w*")
_CALLS = (Use.CALL, Use.COMMAND, Use.DECORATOR)
# These pass on the name that their caller used, and that use is a reference already.
_FORWARDERS = (".__getattr__", ".__getattribute__", ".__dir__")
_RUN_BY_A_CALL: tuple[str, ...] = ("__new__", "__init__", "__post_init__")


class PythonLinker:
    def __init__(self, tree: SourceTree) -> None:
        self.names = Names(tree)
        self.project = Project(tree)
        self.widening = Widening(self.names, self.project)
        self.collection = Collection(self.names, self.project, self.widening)

    def link(self, path: str) -> Links:
        links = _FileLinker(self, path).link()
        self.collection.link(path, links)
        return links

    def link_tree(self) -> Links:
        """Modules that are symbolic links, and text files that pytest runs as doctests."""
        links = Links(gates=list(self.widening.gates()))
        for path, entry in self.names.tree.files.items():
            if path.endswith(".py") and not entry.is_file and not entry.is_submodule:
                named = os.fsdecode(self.names.tree.read(path))
                real = posixpath.normpath(posixpath.join(posixpath.dirname(path), named))
                links.edges[node(path, EVERYTHING)] |= {node(real, EVERYTHING), node(path, CONTENT)}
                links.edges[node(path, ON_IMPORT)].add(node(real, IMPORTED))
            elif path.endswith((".txt", ".rst", ".md")):
                options = self.project.pytest(path)
                patterns = options.flag_values("--doctest-glob") or ["test*.txt"]
                matches = any(fnmatchcase(posixpath.basename(path), p) for p in patterns)
                if matches and options.is_collected(path) and b">>>" in self.names.tree.read(path):
                    test = node(path, "<doctest>")
                    links.tests[test] = path
                    links.edges[test] |= {
                        node(path, CONTENT),
                        member_node("*"),
                        *self.widening.whole_package(path),
                    }
        return links


class _FileLinker:
    def __init__(self, linker: PythonLinker, path: str) -> None:
        self._names = linker.names
        self._widening = linker.widening
        self._path = path
        self._symbols = self._names.symbols(path)
        self._is_test_code = linker.collection.is_test_file(path) or path.endswith("conftest.py")
        self._is_apart = bool(SET_APART.search(f"/{path}"))
        self._links = Links()
        self._on_import = self._links.edges[node(path, ON_IMPORT)]

    def link(self) -> Links:
        self._link_module()
        for symbol in self._symbols.values():
            if symbol.kind == Kind.IMPORT:
                self._link_import(symbol)
            elif symbol.kind == Kind.LOAD:
                self._link_load(symbol)
            elif symbol.kind != Kind.ATTRIBUTE:
                self._link_symbol(symbol)
        return self._links

    def _link_module(self) -> None:
        path, edges, stem = self._path, self._links.edges, stem_of(self._path)
        self._on_import.update(
            self._widening.loaded(stem)[1:], [folder_node(posixpath.dirname(path))]
        )
        for part in (stem, *folders_above(stem)):
            if part == stem or not self._names.modules.files.get(part):
                edges[top_level_node(posixpath.basename(part))].add(node(path, EXISTS))
        edges[node(path, STARS)].update(node(path, star) for star in self._names.members(path)["*"])
        everything, itself = edges[node(path, EVERYTHING)], node(path, MODULE_OBJECT)
        everything |= {node(path, IMPORTED), node(path, EXISTS)}
        for name, symbol in self._names.members(path)[""].items():
            if symbol.kind not in (Kind.DOC, Kind.LOAD):
                attribute = node(path, name)
                everything.add(attribute)
                if symbol.kind == Kind.IMPORT:
                    found = self._names.global_name(path, name)
                    attribute = node(path, f"<imported {name}>")
                    stems = (value.path for value in found.values if value.what == Is.MODULE)
                    edges[attribute].update(found.trail, map(self._widening.module_object, stems))
                    everything.update(self._as_whole(found))
                self._links.gates.append(Gate(member_node(name), itself, attribute))
        for star in self._names.members(path)["*"].values():
            for reader in (everything, edges[itself]):
                reader.update(
                    self._as_value(self._names.resolve(path, star.values[0])),
                    [node(path, star.name)],
                )
        if not self._is_test_code:
            folders = list(folders_above(path))
            edges[code_node(folders[0])].add(node(path, EVERYTHING))
            for inner, outer in itertools.pairwise(folders):
                if not SET_APART.search(f"/{posixpath.basename(inner)}/"):
                    edges[code_node(outer)].add(code_node(inner))
        for source, target in self._widening.django_edges(path):
            edges[source].add(target)
        facts = self._names.tree.facts(path)
        if facts and facts.unreadable:
            everything |= {node(path, CONTENT), member_node("*")}
            edges[itself].add(node(path, EVERYTHING))
            self._on_import.add(node(path, EVERYTHING))

    def _as_whole(self, found: Resolution) -> list[Node]:
        """An imported name as part of the whole module. A package's submodules belong to it."""
        facts = self._names.tree.facts(self._path)
        opens_modules = is_package_file(self._path) or (facts and facts.unreadable)
        return self._as_value(found) if opens_modules else found.trail

    def _as_value(self, found: Resolution) -> list[Node]:
        """Whoever is handed a module can reach all of it."""
        stems = (value.path for value in found.values if value.what == Is.MODULE)
        return [*found.trail, *(n for stem in stems for n in self._widening.whole_module(stem))]

    def _link_import(self, symbol: Symbol) -> None:
        """A binding does not reach what it names: each user is linked through it instead."""
        self._links.edges[node(self._path, symbol.name)].add(node(self._path, IMPORTED))
        for ref in symbol.refs:
            if ref.parts[0].startswith(":"):
                self._import(symbol, ref, self._on_import if ref.use == Use.IMPORT else set())
            else:  # the condition that it stands under
                self._links.edges[node(self._path, symbol.name)].update(
                    self._resolve(symbol, ref).trail
                )

    def _import(self, user: Symbol, ref: Ref, edges: set[Node]) -> None:
        module, found = self._names.resolve(self._path, ref.parts[:1]), self._resolve(user, ref)
        stems = [value.path for value in module.values if value.what == Is.MODULE]
        # `from package import name` loads a submodule only if that is what the name is.
        inner = [posixpath.join(stem, ref.parts[-1]) for stem in stems if len(ref.parts) > 1]
        stems = [stem for stem in inner if Value(Is.MODULE, stem) in found.values] or stems
        for stem in stems:
            edges.update(self._widening.loaded(stem))
        if edges is self._on_import:
            self._links.imports.update(filter(None, map(self._names.modules.files.get, stems)))
        top = ref.parts[0][1:].partition(".")[0]
        outside = any(value.what == Is.EXTERNAL for value in module.values)
        if top and top not in sys.stdlib_module_names:
            edges.add(package_node(top))
            self._links.packages.update([top] if outside else [])
        if outside or not found.values:
            edges.update(found.trail)
        if not found.values:
            edges.add(node(self._path, user.name))
        # An outside module counts too: if a side still has it, the other side removed it.
        if not found.values or (outside and not stems and top not in sys.stdlib_module_names):
            self._report_missing(user, ref, found)

    def _resolve(self, user: Symbol, ref: Ref) -> Resolution:
        return self._names.resolve(self._path, ref.parts, user.name.rpartition(".")[0])

    def _report_missing(self, user: Symbol, ref: Ref, found: Resolution) -> None:
        if not ref.optional:
            words = (part.strip(":<>") for part in ref.parts if part not in STEPS)
            subject = ".".join(words).replace("..", ".", ref.parts[0].endswith("."))
            where = node(self._path, user.name)
            self._links.problems.append(
                Problem("dangling-reference", where, ref.line, subject, tuple(found.trail))
            )

    def _link_symbol(self, symbol: Symbol) -> None:
        path, itself = self._path, node(self._path, symbol.name)
        edges, owner = self._links.edges[itself], symbol.name.rpartition(".")[0]
        if symbol.kind == Kind.DOC:
            holder = itself.removesuffix(DOC) if symbol.name != DOC else node(path, IMPORTED)
            self._links.gates.append(Gate(member_node("__doc__"), holder, shallow(itself)))
            if not symbol.refs:
                return
            self._links.gates.append(Gate(RUNS_DOCTESTS, holder, itself))
            edges.add(IN_DOCTEST)
        edges.add(node(path, IMPORTED))
        if owner and symbol.kind == Kind.FUNCTION:
            edges.add(node(path, owner))
        if symbol.name + LOAD in self._symbols or symbol.name.rpartition(".")[2].startswith("test"):
            edges.add(itself + LOAD)
        for ref in symbol.refs:
            self._link_ref(symbol, ref, edges)
        folder = posixpath.dirname(path)
        for text in symbol.strings:
            edges.update(self._widening.of_string(folder, text))
            self._links.gates += self._widening.if_given(path, itself, text, self._is_test_code)
            if (match := _MODULE_PATTERN.fullmatch(text)) and self._calls_an_importer(symbol):
                edges.update(self._widening.modules_under(path, match[1]))
        if symbol.kind == Kind.VARIABLE:  # As an alias of types, it names what its value does.
            trails = (self._resolve(symbol, ref).trail for ref in symbol.refs)
            self._links.edges[shallow(itself)].update(shallow(step) for t in trails for step in t)
        words = (part for ref in symbol.refs if ref.call for part in ref.parts[-1:])
        if "remembers" in symbol.traits or (
            symbol.kind == Kind.VARIABLE and any(map(vocabulary.WRAPS_UNSEEN.search, words))
        ):
            self._links.unseen.add(itself)
        if symbol.kind == Kind.TYPE:
            link_class(
                self._names, Value(Is.SYMBOL, path, symbol.name), self._links, self._is_test_code
            )
        elif symbol.kind == Kind.EFFECT:
            self._links.loads[itself] = shallow(itself) if self._is_apart else itself
            self._link_effect(symbol)

    def _link_effect(self, effect: Symbol) -> None:
        itself = node(self._path, effect.name)
        active = [ref for ref in effect.refs if ref.use in (Use.WRITE, Use.COMMAND)]
        # Filling a table matters to the table's readers, not to all who import the module.
        others = [ref for ref in active if not self._table_filled(effect, ref)]
        if "condition" in effect.traits or (active and not others):
            return
        if all(self._stays_inside(effect, ref) for ref in others):
            self._links.evaluated.add(itself)
        else:  # The outside may keep what it is handed, and call it at any time.
            self._on_import.add(itself)

    def _stays_inside(self, user: Symbol, ref: Ref) -> bool:
        """Whether a write or a command goes to something that the repository made."""
        found = self._resolve(user, ref)
        if ref.use == Use.COMMAND and all(v.what in (Is.SYMBOL, Is.BOUND) for v in found.values):
            return not found.holds_outside
        is_builtin = all(name.startswith("builtins.") for name in found.externals)
        return not found.holds_outside and (
            bool(found.state) or (bool(found.externals) and is_builtin)
        )

    def _table_filled(self, user: Symbol, ref: Ref) -> Value | None:
        """The plain list, set or dict that a reference adds to without reading it."""
        fills = ref.parts[-1] in ("append", "add", "extend", "update") and ref.use == Use.COMMAND
        if len(ref.parts) > 1 and (fills or (ref.parts[-1] == ITEM and ref.use == Use.WRITE)):
            table = self._names.resolve(self._path, ref.parts[:-1], user.name.rpartition(".")[0])
            last = table.state[-1] if table.state else None
            if last and table.trail[-1] == last.node and ref.parts[-2] not in STEPS:
                return last if last.name + SHAPE in self._names.symbols(last.path) else None
        return None

    def _link_ref(self, user: Symbol, ref: Ref, edges: set[Node]) -> None:
        if ref.use == Use.IMPORT:
            self._import(user, ref, edges)
            return
        itself, found = node(self._path, user.name), self._resolve(user, ref)
        if ref.use in (Use.WRITE, Use.COMMAND) and (table := self._table_filled(user, ref)):
            trail = self._names.resolve(
                self._path, ref.parts[:-1], user.name.rpartition(".")[0]
            ).trail
            edges.update(step + SHAPE if step == table.node else step for step in trail)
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
        else:
            edges.update(found.trail)
            for stem in (value.path for value in found.values if value.what == Is.MODULE):
                if ref.use == Use.PASSED:  # A library may go through all of it.
                    edges.update(self._widening.whole_module(stem))
                elif user.signature and Parameter("doctest_namespace") in user.signature.parameters:
                    gate = Gate(IN_DOCTEST, itself, self._widening.module_object(stem))
                    self._links.gates.append(gate)
                elif ref.use not in (Use.PATCHED, Use.NAMED):
                    edges.add(self._widening.module_object(stem))
        if "__dict__" in ref.parts[1:]:
            owner = self._names.resolve(self._path, ref.parts[: ref.parts.index("__dict__")])
            edges.update(v.node + ALL_FIELDS for v in owner.values if self._names.is_class(v))
        if ref.use == Use.NAMED:
            edges.add(node(self._path, FUTURE))
        if len(ref.parts) > 2 and f"{ref.parts[0]}/{ref.parts[1]}" in self._symbols:
            edges.add(node(self._path, f"{ref.parts[0]}/{ref.parts[1]}"))
        for name in found.externals:
            edges.update(self._widening.of_external(self._path, ref, name))
        if (
            ref.parts == ("__name__",)
            and ref.use == Use.PASSED
            and self._calls_own_code(user, ref.line)
        ):
            edges.add(node(self._path, EVERYTHING))
        if not found.values and ref.use != Use.WRITE:
            self._report_missing(user, ref, found)
            if (
                user.kind not in (Kind.FUNCTION, Kind.DOC)
                and ref.use != Use.NAMED
                and not ref.optional
            ):
                self._on_import.add(itself)
        self._link_state(user, ref, found)
        for value in found.values:
            symbol = self._names.symbol(value) if value.what in (Is.SYMBOL, Is.BOUND) else None
            if symbol and symbol.kind == Kind.CONSTANT and ref.use not in (Use.WRITE, Use.PATCHED):
                self._links.constants.append((itself, ref.line, value.node))
            if symbol and ref.call and len(found.values) == 1 and not ref.optional:
                self._links.checks.append(
                    partial(fit.call_problems, self._names, itself, ref, value)
                )

        for value in found.state:  # `TIMEOUT.bit_length()` reads the constant too
            symbol = self._names.symbol(value)
            if symbol and symbol.kind == Kind.CONSTANT and value not in found.values:
                self._links.constants.append((itself, ref.line, value.node))

    def _builds_from_annotations(self, user: Symbol) -> bool:
        """Whether objects of the types named may be made unseen, as for a model or an endpoint."""
        owner = Value(Is.SYMBOL, self._path, user.name.rpartition(".")[0])
        if self._is_test_code:  # It expects such an object, if only from a library's hands.
            return True
        if user.kind == Kind.FUNCTION:
            applied = fit.decorators(self._names, self._path, user)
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

    def _looked_up(self, user: Symbol, ref: Ref, found: Resolution) -> Iterator[Node]:
        (word,) = ref.words
        for value in found.values:
            is_class = self._names.is_class(value)
            if value.what == Is.MODULE:
                yield from self._widening.whole_module(value.path)
            elif value.what == Is.EXTERNAL or (user.name.endswith(_FORWARDERS) and "*" not in word):
                continue
            elif is_class and word in ("*", "__dir__"):
                members = self._names.hierarchy(value).classes
                yield from (
                    node(c.path, m.name)
                    for c in members
                    for m in self._names.members(c.path)[c.name].values()
                )
            elif word in (GIVEN, "*", "__dir__"):
                yield from (MEMBER_BY_NAME, *([UNNAMED_MEMBER] if word != GIVEN else []))
            elif ref.parts not in ((SELF,), (CLS,)):
                yield member_node(word)

    def _link_state(self, user: Symbol, ref: Ref, found: Resolution) -> None:
        """Records what a reference calls and what shared state it may write."""
        itself, links, last = node(self._path, user.name), self._links, ref.parts[-1]
        if (ref.use in _CALLS and not ref.later) or (
            user.kind == Kind.VARIABLE and ref.use != Use.NAMED
        ):
            links.calls.update(
                (itself, callee) for callee in self._callees(found, ref.use == Use.DECORATOR)
            )
        on_import = user.kind in (Kind.EFFECT, Kind.LOAD)
        is_method = len(ref.parts) > 1 or bool(found.externals)
        mutates = ref.use in _CALLS and is_method and bool(vocabulary.MUTATOR.fullmatch(last))
        commands = ref.use == Use.COMMAND and not vocabulary.HARMLESS_COMMAND.fullmatch(f".{last}")
        for name in found.externals if not found.state else ():
            is_harmless = vocabulary.HARMLESS_COMMAND.fullmatch(name) and ref.use != Use.WRITE
            if (ref.use == Use.WRITE or mutates) and not is_harmless and not ref.later:
                links.writes.add((itself, OUTSIDE))
        if self._is_test_code and not (
            on_import and (ref.use != Use.DECORATOR or len(ref.parts) > 1)
        ):
            return  # What a test sets up is not what the product's code reads.
        if ref.use == Use.WRITE and ref.parts[0] == SELF and len(ref.parts) == 2:
            return
        for value in found.state:
            symbol = self._names.symbol(value)
            if symbol is None:
                continue
            is_variable = symbol.kind == Kind.VARIABLE
            through = value not in found.values and (is_variable or symbol.kind == Kind.FUNCTION)
            if ref.use == Use.WRITE or (mutates and (is_variable or on_import) and through):
                # Whoever calls a writer reaches the rest of it anyway.
                if on_import or symbol.kind != Kind.FUNCTION:
                    links.edges[value.node].add(
                        itself.removesuffix(LOAD)
                        if on_import and not self._is_test_code
                        else shallow(itself)
                    )
                if user.kind == Kind.FUNCTION and _reads_back(user, ref):
                    links.caches.add(itself)
                links.writes.add((itself, value.node))
            elif (
                (
                    through
                    and (commands or ref.use == Use.DECORATOR)
                    and last not in ("setter", "deleter")
                )
                or (
                    is_variable
                    and ref.use == Use.PASSED
                    and ("empty" in symbol.traits or user.kind == Kind.EFFECT)
                )
                or (
                    symbol.kind == Kind.TYPE
                    and ref.use == Use.PASSED
                    and user.kind == Kind.EFFECT
                    and not self._is_test_code
                )
            ):
                links.writes.add((itself, value.node))

    def _callees(self, found: Resolution, decorates: bool) -> list[Node]:
        callees = [
            value.node
            for value in found.state
            if self._names.symbol(value) and not self._names.is_class(value)
        ]
        for value in found.values:
            if self._names.is_class(value) or value.what == Is.INSTANCE:
                for owner in self._names.hierarchy(value).classes:
                    members = self._names.members(owner.path)[owner.name]
                    run = _RUN_BY_A_CALL if value.what != Is.INSTANCE else ("__call__",)
                    run += ("__call__",) if decorates else ()
                    callees += (node(owner.path, members[m].name) for m in run if m in members)
            elif value.what in (Is.SYMBOL, Is.BOUND):
                callees.append(value.node)
        return callees

    def _link_load(self, load: Symbol) -> None:
        """A load reaches the code that runs when its definition does, not what that defines."""
        itself = node(self._path, load.name)
        defined, edges, reads = itself.removesuffix(LOAD), set[Node](), set[Node]()
        for ref in load.refs:
            found = self._resolve(load, ref)
            self._link_state(load, ref, found)
            own = [value for value in found.values if value.what != Is.EXTERNAL]
            if ref.use == Use.BASE:
                hooks = [hook for value in own for hook in self._class_hooks(value)]
                edges.update(hooks)
                self._links.calls.update((itself, hook) for hook in hooks)
            elif ref.use in _CALLS and own and not found.externals:
                edges.update(found.trail)
            elif ref.use != Use.NAMED and (
                variables := [v.node for v in found.state if self._is_variable(v)]
            ):
                (edges if ITEM in ref.parts else reads).update(variables)
            if ref.use == Use.DECORATOR:
                self._link_decorator(defined, found)
            if not found.values and not ref.optional and ref.use != Use.NAMED:
                self._on_import.add(defined)
        # In a test file, only a decorator's or a class's own registration outlasts the import.
        registers = any(ref.use in (Use.DECORATOR, Use.BASE) for ref in load.refs)
        is_kept = not self._is_test_code or (
            registers and not load.name.rpartition(".")[2].startswith("test")
        )
        self._links.loads[itself] = defined if is_kept and not self._is_apart else shallow(defined)
        if edges:
            self._links.edges[itself] |= edges | reads

    def _is_variable(self, value: Value) -> bool:
        symbol = self._names.symbol(value)
        return symbol is not None and symbol.kind in (Kind.VARIABLE, Kind.CONSTANT)

    def _link_decorator(self, defined: Node, found: Resolution) -> None:
        if not found.externals or not all(map(vocabulary.ALWAYS_CALLS.fullmatch, found.externals)):
            self._links.unseen.add(defined)
        for name in found.externals:
            if not vocabulary.SELF_CONTAINED.fullmatch(name):
                self._on_import.add(defined)  # A library may call it with nobody naming it.
            if not vocabulary.IGNORES_DOCSTRING.fullmatch(name):
                self._links.edges[defined].add(shallow(defined + DOC))
        if (
            not found.externals
            and any(map(self._is_variable, found.state))
            and not self._is_test_code
        ):
            self._links.edges[defined].add(
                shallow(defined + DOC)
            )  # as `@app.get` does, for its schema

    def _class_hooks(self, base: Value) -> list[Node]:
        """What deriving from `base`, or naming it as the metaclass, runs."""
        hooks: list[Node] = []
        if not self._names.is_class(base):
            return hooks
        classes, outside, _ = self._names.hierarchy(base)
        is_metaclass = any(name.endswith((".type", "Meta", "EnumType")) for name in outside)
        for owner in classes:
            members = self._names.members(owner.path)[owner.name]
            wanted = (
                ("__new__", "__init__", "__prepare__") if is_metaclass else ("__init_subclass__",)
            )
            hooks += (node(owner.path, members[name].name) for name in wanted if name in members)
            symbol = self._names.symbol(owner)
            for ref in symbol.refs if symbol and not is_metaclass else ():
                if ref.use == Use.BASE and ref.parts not in symbol.values and ITEM not in ref.parts:  # type: ignore[union-attr]
                    named = self._names.resolve(owner.path, ref.parts).values
                    hooks += (
                        hook
                        for value in named
                        if value not in classes
                        for hook in self._class_hooks(value)
                    )
        return hooks


def _reads_back(function: Symbol, write: Ref) -> bool:
    """Whether a function also takes out what it stores, as one that remembers its results does."""
    place = write.parts[:-1] if len(write.parts) > 1 else write.parts
    taken = (write.parts, (*place, ITEM), (*place, "get"), (*place, "setdefault"))
    return any(
        ref.parts in taken and ref.use not in (Use.WRITE, Use.COMMAND) for ref in function.refs
    )
