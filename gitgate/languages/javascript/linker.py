"""Turns one file's references into edges and problems."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from msgspec.structs import astuple

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    EXISTS,
    IMPORTED,
    NAMED,
    NOWHERE,
    OUTSIDE,
    TEXT,
    UNNAMED_MEMBER,
    Links,
    Node,
    Problem,
    code_node,
    folder_node,
    member_node,
    package_node,
    shallow,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.javascript import libraries, suites
from gitgate.languages.javascript.components import tag_name
from gitgate.languages.javascript.exports import Exports, Shape, shape_of
from gitgate.languages.javascript.members import link_member
from gitgate.languages.javascript.modules import is_declaration, join
from gitgate.languages.javascript.names import EXPORTS, Found, Names, global_node, module_node
from gitgate.languages.javascript.vocabulary import (
    CALL_NO_METHODS,
    COMMONJS,
    EXPORT,
    INSTANCE,
    KEYS,
    MODULE,
    MUTATORS,
    SUBPROCESSES,
    TYPE,
    UNKNOWN,
    is_builtin,
    marked,
)
from gitgate.languages.registry import COMPONENTS, language_of

_IS_TYPED = re.compile(r"\.[cm]?tsx?$").search
_IS_IMPORTED_IMPLICITLY = re.compile(r"(^|/)(composables|stores|utils)/[^/]+$").search
_STYLES = (".css", ".scss", ".sass", ".less", ".styl")
_IN_STYLES = re.compile(r"""(?:@(?:import|use|forward)\s+|url\(|from\s+)['"]?([\w./@-]+)""")
_JSX_RUNTIMES = ("react", "preact", "solid-js", "vue")
_CALLS = (Use.CALL, Use.COMMAND)


class Linker:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree, self.exports = tree, Exports(tree)
        self.globals = tree.memo(self._all_globals)

    def link(self, path: str) -> Links:
        return _File(self, path).link()

    def link_tree(self) -> Links:
        links, modules, names = Links(), self.exports.modules, Names(self.exports)
        for folder, paths in modules.settings.items():
            if any("sconfig" in posixpath.basename(path) for path in paths):
                configs = modules.configs(folder)
                links.edges[folder_node(folder)].update(Node(p, CONTENT) for p in configs)
            links.edges[suites.setup_node(folder)].update(suites.setup(names, folder))
        return links

    def _all_globals(self) -> set[str]:
        """The names that the repository declares for all of its files."""
        tree = self.tree.whole()
        own = [p for p in tree.sources if (of := language_of(p)) and of.name == "javascript"]
        tree.prepare(own)
        files = ((path, facts) for path in own if (facts := tree.facts(path)))
        return {name for p, f in files for name, _ in _globals(p, f.symbols, shape_of(f))}


def _globals(path: str, symbols: Mapping[str, Symbol], shape: Shape) -> Iterator[tuple[str, str]]:
    """Each global name that a file declares or assigns, with the symbol that does so."""
    is_script = not (
        shape["has exports"]
        or suites.is_test_file(path, shape)
        or any(value[0].startswith(MODULE) for s in symbols.values() for value in s.values)
    )
    for name, symbol in symbols.items():
        if symbol.kind == Kind.EFFECT:
            yield from ((declared, name) for declared in marked(symbol, "global"))
            for ref in symbol.refs:
                if ref.use == Use.WRITE and ref.parts[0] in ("globalThis", "window", "global"):
                    yield from ((declared, name) for declared in ref.parts[1:2])
        elif is_script and "." not in name and not is_builtin(plain := name.partition("@")[0]):
            yield plain, name
        elif is_script and is_declaration(path):
            yield re.split("[.@]", name)[0], name


class _File(FileLinks):
    def __init__(self, linker: Linker, path: str) -> None:
        self._linker, self._names = linker, Names(linker.exports)
        self._shape = linker.exports.shape(path)
        super().__init__(linker.tree, path, suites.is_test_file(path, self._shape))
        self.link_layout()
        self._free: list[Problem] = []

    def link(self) -> Links:
        is_program = not self._shape["has exports"]
        self.links.is_aside = self.is_test_code or is_program or bool(libraries.IS_ASIDE(self.path))
        if self.path.endswith((".jsx", ".tsx")):  # The compiler adds the import.
            folder, declared = posixpath.dirname(self.path), self._names.modules.declared
            self.on_import.update(self.package(n) for n in _JSX_RUNTIMES if declared(folder, n))
        self.links.edges[module_node(self.path)].add(self.node(EXISTS))
        for name, owner in _globals(self.path, self.symbols, self._shape):
            self.links.edges[global_node(name)].add(self.node(owner))
            if is_builtin(name) and is_declaration(self.path):
                self._augments(owner)
        for symbol in self.symbols.values():
            scopes = tuple(marked(symbol, "in"))
            if TYPE in symbol.name and symbol.kind != Kind.EFFECT:  # To name a type loads nothing.
                self.edges(symbol.name).discard(self.node(IMPORTED))
                self.edges(symbol.name).add(folder_node(posixpath.dirname(self.path)))
            if symbol.values:
                self._alias(symbol)
            for ref in symbol.refs:
                self._reference(symbol, scopes, ref)
            link_member(self, self._names, symbol)
        for symbol in self.symbols.values():
            self._runs(symbol)
        for name, givers in self._names.exports.starred(self.path).items():
            if name + EXPORT not in self.symbols:
                for file, stars in givers:
                    self.edges(name + EXPORT + NAMED).update(
                        stars, [shallow(Node(file, name + EXPORT))]
                    )
        if "__mocks__/" in self.path:  # A runner puts it in place of the module of that name.
            mocked = self.path.replace("__mocks__/", "")
            package = posixpath.splitext(self.path.rpartition("__mocks__/")[2])[0]
            for real in (module_node(mocked), package_node(package)):
                self.links.edges[real].add(self.node(EVERYTHING))
        if suites.is_config(self.path):
            suites.add_config(self)
        if self.is_test_code:
            suites.add_tests(self, self._names)
        self._link_implicit_imports()
        self._link_type_checks()
        libraries.link_module(self)
        if self._free and not self.is_unreadable:
            self.links.checks.append(
                lambda: (p for p in self._free if p.subject not in self._linker.globals())
            )
        self.links.checks.append(self._ambiguous_exports)
        return self.links

    def _link_implicit_imports(self) -> None:
        """A compiler may import a component or a composable wherever its name is used."""
        if self.path.endswith(COMPONENTS):
            self.edges(f"default{EXPORT}").add(self.node(EVERYTHING))
            self.edges("default").add(self.node(EVERYTHING))
            *folders, file = self.path.rpartition("components/")[2].split("/")
            name = tag_name(file.partition(".")[0])
            for tag in (name, "".join(map(tag_name, folders)) + name):
                self.links.edges[global_node(tag)].add(self.node(EVERYTHING))
        elif _IS_IMPORTED_IMPLICITLY(self.path):
            for name in self._shape["passed on"]:
                self.links.edges[global_node(name)].add(self.node(name + EXPORT))

    def _link_type_checks(self) -> None:
        """Under ts-jest, a type error in any symbol fails whoever imports the file."""
        folder = posixpath.dirname(self.path)
        if _IS_TYPED(self.path) and self._names.modules.declared(folder, "ts-jest"):
            for name, symbol in self.symbols.items():
                if symbol.refs:
                    checked = self.node(f"{name}@checked")
                    self.links.edges[checked].add(self.node(name))
                    self.links.loads[checked] = shallow(checked)

    def _ambiguous_exports(self) -> Iterator[Problem]:
        """TypeScript rejects the barrel, which need not have changed; JavaScript, the import."""
        imported = [
            (barrel, value[1])
            for symbol in self.symbols.values()
            for value in symbol.values
            if value[0].startswith(MODULE) and value[1:]
            for barrel in self._names.module(self.path, value[0]).paths
        ]
        near = filter(_IS_TYPED, (self.path, *self._names.module(self.path, "./index").paths))
        for barrel in sorted({*near, *dict(imported)}):
            for name, *files in self._names.ambiguous(barrel):
                is_party = _IS_TYPED(barrel) and self.path in (barrel, *files)
                if is_party or (barrel, name) in imported:
                    one, other = (Node(file, name + EXPORT) for file in files)
                    line = self._names.symbols(files[0])[name + EXPORT].line
                    yield Problem("duplicate-definition", one, line, name, (other,))

    def _augments(self, name: str) -> None:
        if not self.is_test_code:
            home = folder_node(self.tree.package_of(self.path))
            self.links.edges[home].add(shallow(self.node(name)))

    def _alias(self, symbol: Symbol) -> None:
        """An import, an export, another name for something, or a class's base."""
        name, edges = symbol.name, self.edges(symbol.name)
        for value in symbol.values:
            if value[0].startswith(MODULE):
                self._load(symbol, value[0], self.on_import)
        if symbol.kind == Kind.TYPE:
            return
        found, as_type = (self._names.aliased(self.path, symbol, (), t) for t in (False, True))
        is_passed_on = (
            "." in name or name.endswith(EXPORT) or name.startswith("*") or name == COMMONJS
        )
        # To import a namespace is not yet to use all that is in it.
        steps = (*found.trail, *as_type.trail, *map(member_node, found.rest))
        edges.update(s for s in steps if is_passed_on or not s.name.endswith((EXPORTS, KEYS)))
        if found.missing:
            is_import = symbol.values[0][0].startswith(MODULE)
            if is_import or found.missing != "member":
                self._missing(symbol, Ref(symbol.values[0], symbol.line), found)
            if is_import or not is_builtin(symbol.values[0][0]):
                self.on_import.update(found.trail, [self.node(name)])
        elif symbol.traits.count("imported") > 1 and len(set(symbol.values)) == 1:
            self.problem("duplicate-definition", symbol, symbol.line, name, [self.node(name)])

    def _load(self, user: Symbol, root: str, loader: set[Node]) -> None:
        module, specifier = self._names.module(self.path, root), root.removeprefix(MODULE)
        if module.is_own:
            self.links.own_imports[specifier] = bool(module.paths)
        is_erased = user.traits.count("erased") == user.definitions
        package = [self.package(module.package)] if module.package else []
        loader.update(package if not is_erased else ())
        if module.anywhere_in is not None and user.kind == Kind.EFFECT:
            loader.add(code_node(module.anywhere_in))
        for path in module.paths:
            if specifier.endswith("?raw"):
                for reader in (user.name, user.name + NAMED):
                    self.edges(reader).add(Node(path, TEXT))
            if self.tree.facts(path) is None:
                self._data(path)
            elif not is_erased and not is_declaration(path):
                loader.add(Node(path, IMPORTED))
                if loader is self.on_import:
                    self.links.imports[path] = None

    def _data(self, path: str) -> None:
        """A style sheet brings those that it imports."""
        files = [path]
        for file in files:  # This grows.
            content = self.file(file)
            sheet = self.tree.read(file).decode(errors="replace") if file.endswith(_STYLES) else ""
            for name in _IN_STYLES.findall(sheet):
                folder, last = posixpath.split(join(posixpath.dirname(file), name))
                options = (join(folder, f"{p}{last}{s}") for p in ("", "_") for s in ("", *_STYLES))
                for other in filter(self.tree.files.__contains__, options):
                    self.links.edges[content].add(self.file(other))
                    files += [other] if other not in files else []

    def _reference(self, user: Symbol, scopes: tuple[str, ...], ref: Ref) -> None:
        root, edges = ref.parts[0], self.edges(user.name)
        if root == UNKNOWN:
            edges.add(member_node(ref.parts[1]))
            return
        found = self._names.resolve(self.path, scopes, ref.parts, ref.use == Use.NAMED)
        target = self._names.symbol(found.target)
        if INSTANCE in ref.parts:
            if not self._is_member(found):
                return
        elif root.startswith(MODULE):
            is_static = user.name.startswith("<statement import ")
            self._load(user, root, self.on_import if is_static else edges)
            if ref.use == Use.IMPORT:
                found = self._only_loaded(root, found)
        edges.update(member_node(member) for member in found.rest if member != "[]")
        if target and target.kind == Kind.FUNCTION and "static" in target.traits:
            edges.add(member_node(target.name.rpartition(".")[2]))  # A subclass may override it.
        if target and ref.use in _CALLS and "class" in target.traits and not found.rest:
            made = self._names.resolve(*self._constructor(found))
            found = made.after(*found.trail) if made.target else found
        self._check(user, ref, found)
        if (typed := self._names.by_class(found)) and self._is_member(typed):
            self._check(user, ref, typed)
        if ref.use in _CALLS:
            self._called(user, ref, found)
        if ref.use != Use.NAMED and not found.target and libraries.is_active(found.package):
            libraries.link_entry(self, self._names.modules, user, ref)
        if found.package in SUBPROCESSES and not self._names_its_program(user):
            is_starter = re.match("exec|spawn|fork", ref.parts[-1])  # as in `promisify(exec)`
            if is_starter or ref.use in _CALLS:
                edges.add(code_node(self.tree.package_of(self.path)))
        if "pure" not in user.traits and self._may_write(user, ref, found):
            is_outside = found.missing == "name" and root != COMMONJS
            if state := found.state or (OUTSIDE if is_outside and ref.use == Use.WRITE else None):
                self.links.writes.add((self.node(user.name), state))

    def _is_member(self, found: Found) -> bool:
        """Whether a look-up on an object came to a member, or to where one should be."""
        target = self._names.symbol(found.target)
        return found.missing == "member" or bool(target and "." in target.name)

    def _check(self, user: Symbol, ref: Ref, found: Found) -> None:
        is_checked = not ref.optional and "unchecked" not in user.traits
        is_sure = is_checked and not found.rest
        checked = ref if _IS_TYPED(self.path) else Ref(ref.parts, ref.line, ref.use)
        self.use(user, checked, found.trail, found.target if is_sure else None)
        if found.missing and is_checked and ref.use != Use.WRITE:
            self._unresolved(user, ref, found)

    def _only_loaded(self, root: str, found: Found) -> Found:
        paths = self._names.module(self.path, root).paths
        if not paths or not all(map(self.tree.facts, paths)):
            return found
        return Found(tuple(step for step in found.trail if not step.path))

    def _constructor(self, found: Found) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        path, name = astuple(found.target or NOWHERE)
        return path, (), (name, INSTANCE, "constructor")

    def _unresolved(self, user: Symbol, ref: Ref, found: Found) -> None:
        """JavaScript may read a member that is not there."""
        is_typed = bool(_IS_TYPED(self.path))
        if found.missing == "member" and not (is_typed or (ref.call and len(found.rest) == 1)):
            return
        self._missing(user, ref, found)

    def _missing(self, user: Symbol, ref: Ref, found: Found) -> None:
        root = ref.parts[0]
        binding = self.symbols.get(root)
        if (
            binding
            and binding.kind == Kind.IMPORT
            and self._names.aliased(self.path, binding).missing
        ):
            return  # The import reports it.
        if found.missing != "name":
            subject = ".".join(part.removeprefix(MODULE) for part in ref.parts if part != INSTANCE)
            if root.startswith(MODULE) and ref.parts[1:]:
                subject = f"{'.'.join(ref.parts[1:])} from {root.removeprefix(MODULE)}"
            marks = (step.name for step in found.trail if not step.path)
            places = (mark[len("<module ") : -1] for mark in marks if mark.startswith("<module "))
            files = [Node(f"{p}{s}", EXISTS) for p in places for s in (".ts", ".tsx", ".js")]
            trail = [*files, *(step.less(NAMED) for step in found.trail)]
            told = ((problem.user, problem.subject) for problem in self.links.problems)
            if "unchecked" not in user.traits and (self.node(user.name), subject) not in told:
                self.problem("dangling-reference", user, ref.line, subject, trail)
        elif self.node(root) in found.trail and not is_builtin(root):
            trail = [step for step in found.trail if step.path]
            itself = self.node(user.name)
            self._free.append(Problem("dangling-reference", itself, ref.line, root, tuple(trail)))

    def _called(self, user: Symbol, ref: Ref, found: Found) -> None:
        edges = self.edges(user.name)
        if found.target and "pure" not in user.traits:
            self.links.calls.add((self.node(user.name), found.target))
        if found.package and found.package not in CALL_NO_METHODS:
            edges.add(UNNAMED_MEMBER)  # It may call the methods of what it is given.
        elif ref.parts == ("eval",):
            edges.add(self.node(EVERYTHING))

    def _names_its_program(self, user: Symbol) -> bool:
        """The graph links a file that is named; git runs none of the repository's code."""
        homes = posixpath.dirname(self.path), self.tree.package_of(self.path)
        words = [word for text in user.strings for word in text.split()]
        return words[:1] == ["git"] or any(
            self.tree.facts(join(home, word)) for word in words for home in homes
        )

    def _may_write(self, user: Symbol, ref: Ref, found: Found) -> bool:
        if ref.use == Use.WRITE:
            return True
        state = self._names.symbol(found.state)
        if not state or (state.kind != Kind.VARIABLE and "class" not in state.traits):
            return False
        if ref.use == Use.PASSED:
            return state.kind == Kind.VARIABLE
        is_doing = ref.use == Use.COMMAND or "runs" in user.traits or ref.parts[-1] in MUTATORS
        return ref.use in _CALLS and bool(found.rest) and is_doing

    def _runs(self, symbol: Symbol) -> None:
        """What runs on import concerns every importer, unless it just makes or stores a value."""
        itself, traits = self.node(symbol.name), symbol.traits
        if "ambient" in traits:
            self._augments(symbol.name)
        elif "hook" in traits or marked(symbol, "test"):
            self.on_import.update([] if self.is_test_code else [itself])
        elif symbol.kind == Kind.EFFECT:
            self.links.loads[itself] = itself
            if "acts" in traits or "stores" not in traits or not self._stores(symbol):
                self.on_import.add(itself)
        elif "runs" in traits and (
            symbol.kind != Kind.VARIABLE or "held" not in traits or "static" in traits
        ):
            self.links.loads[itself] = itself
            if "pure" not in traits and "." not in symbol.name and symbol.name not in self._used:
                self.on_import.add(itself)  # Unused, so it is there for its effect.

    def _stores(self, statement: Symbol) -> bool:
        """Whether it fills a variable of the repository, whose readers then reach it."""
        scopes = tuple(marked(statement, "in"))
        targets = [r for r in statement.refs if r.use in (Use.WRITE, Use.COMMAND)]
        states = (self._names.resolve(self.path, scopes, ref.parts).state for ref in targets[:1])
        is_written = any((self.node(statement.name), s) in self.links.writes for s in states)
        return is_written and statement.definitions == 1

    @cached_property
    def _used(self) -> set[str]:
        symbols = self.symbols.values()
        refs = {ref.parts[0] for symbol in symbols for ref in symbol.refs}
        return {COMMONJS, *refs, *(value[0] for symbol in symbols for value in symbol.values)}
