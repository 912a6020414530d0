"""Turns one Python file's facts into edges."""

import itertools
import os
import posixpath
import sys
from fnmatch import fnmatchcase

from gitgate.languages.facts import Kind, Ref, Symbol, Use
from gitgate.languages.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    ON_IMPORT,
    OUTSIDE,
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
)
from gitgate.languages.python import fit, vocabulary
from gitgate.languages.python.classes import link_class
from gitgate.languages.python.collection import Collection
from gitgate.languages.python.modules import is_package_file, stem_of, top_level_node
from gitgate.languages.python.names import STARS, Is, Names, Resolution, Value
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import CLS, DOC, ITEM, LOAD, SELF, SHAPE, STEPS
from gitgate.languages.python.widening import Widening
from gitgate.trees import folders_above

_CALLS = (Use.CALL, Use.COMMAND, Use.DECORATOR)
_RUN_BY_A_CALL = ("__new__", "__init__", "__post_init__", "__call__")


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
        links = Links()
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
        everything = edges[node(path, EVERYTHING)]
        everything |= {node(path, IMPORTED), node(path, EXISTS)}
        for name, symbol in self._names.members(path)[""].items():
            if symbol.kind == Kind.IMPORT:
                everything.update(self._as_whole(self._names.global_name(path, name)))
            elif symbol.kind not in (Kind.DOC, Kind.LOAD):
                everything.add(node(path, name))
        for star in self._names.members(path)["*"].values():
            everything.add(node(path, star.name))
            everything.update(self._as_value(self._names.resolve(path, star.values[0])))
        if not self._is_test_code:
            folders = list(folders_above(path))
            edges[code_node(folders[0])].add(node(path, EVERYTHING))
            for inner, outer in itertools.pairwise(folders):
                edges[code_node(outer)].add(code_node(inner))
        for source, target in self._widening.django_edges(path):
            edges[source].add(target)
        facts = self._names.tree.facts(path)
        if facts and facts.unreadable:
            everything |= {node(path, CONTENT), member_node("*")}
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
        stems += [stem for stem in inner if Value(Is.MODULE, stem) in found.values]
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
            self._links.gates.append(Gate(member_node("__doc__"), holder, itself))
            if not symbol.refs:
                return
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
        if symbol.kind == Kind.TYPE:
            link_class(self._names, Value(Is.SYMBOL, path, symbol.name), self._links)
        elif symbol.kind == Kind.EFFECT:
            self._links.loads[itself] = itself
            if not self._only_fills_a_table(symbol):
                self._on_import.add(itself)

    def _only_fills_a_table(self, effect: Symbol) -> bool:
        """Such a statement matters to the table's readers, not to all who import the module."""
        active = [ref for ref in effect.refs if ref.use in (Use.WRITE, Use.COMMAND)]
        return bool(active) and all(self._table_filled(effect, ref) for ref in active)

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
            edges.update(found.trail, self._looked_up(ref, found))
        else:
            edges.update(
                found.trail if ref.use in (Use.PATCHED, Use.NAMED) else self._as_value(found)
            )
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
                self._links.problems += fit.call_problems(self._names, itself, ref, value)
        for value in found.state:  # `TIMEOUT.bit_length()` reads the constant too
            symbol = self._names.symbol(value)
            if symbol and symbol.kind == Kind.CONSTANT and value not in found.values:
                self._links.constants.append((itself, ref.line, value.node))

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

    def _looked_up(self, ref: Ref, found: Resolution) -> list[Node]:
        reached: list[Node] = []
        for value in found.values:
            if value.what == Is.MODULE:
                reached += self._widening.whole_module(value.path)
            elif value.what != Is.EXTERNAL and ref.parts not in ((SELF,), (CLS,)):
                reached += map(member_node, ref.words)
        return reached

    def _link_state(self, user: Symbol, ref: Ref, found: Resolution) -> None:
        """Records what a reference calls and what shared state it may write."""
        itself, links, last = node(self._path, user.name), self._links, ref.parts[-1]
        if ref.use in _CALLS or (user.kind == Kind.VARIABLE and ref.use != Use.NAMED):
            links.calls.update((itself, callee) for callee in self._callees(found))
        on_import = user.kind in (Kind.EFFECT, Kind.LOAD)
        mutates = (
            ref.use in _CALLS and len(ref.parts) > 1 and bool(vocabulary.MUTATOR.fullmatch(last))
        )
        commands = ref.use == Use.COMMAND and not vocabulary.HARMLESS_COMMAND.fullmatch(f".{last}")
        for name in found.externals if not found.state else ():
            if ref.use == Use.WRITE or (
                (commands or mutates) and not vocabulary.HARMLESS_COMMAND.fullmatch(name)
            ):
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
                links.edges[value.node].add(itself.removesuffix(LOAD))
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
                or (symbol.kind == Kind.TYPE and ref.use == Use.PASSED and user.kind == Kind.EFFECT)
            ):
                links.writes.add((itself, value.node))

    def _callees(self, found: Resolution) -> list[Node]:
        callees = [
            value.node
            for value in found.state
            if self._names.symbol(value) and not self._names.is_class(value)
        ]
        for value in found.values:
            if self._names.is_class(value) or value.what == Is.INSTANCE:
                for owner in self._names.hierarchy(value).classes:
                    members = self._names.members(owner.path)[owner.name]
                    callees += (
                        node(owner.path, members[m].name) for m in _RUN_BY_A_CALL if m in members
                    )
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
        self._links.loads[itself] = defined
        if edges:
            self._links.edges[itself] |= edges | reads

    def _is_variable(self, value: Value) -> bool:
        symbol = self._names.symbol(value)
        return symbol is not None and symbol.kind in (Kind.VARIABLE, Kind.CONSTANT)

    def _link_decorator(self, defined: Node, found: Resolution) -> None:
        for name in found.externals:
            if not vocabulary.SELF_CONTAINED.fullmatch(name):
                self._on_import.add(defined)  # A library may call it with nobody naming it.
            if not vocabulary.IGNORES_DOCSTRING.fullmatch(name):
                self._links.edges[defined].add(defined + DOC)
        if (
            not found.externals
            and any(map(self._is_variable, found.state))
            and not self._is_test_code
        ):
            self._links.edges[defined].add(defined + DOC)  # as `@app.get` does, for its schema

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
