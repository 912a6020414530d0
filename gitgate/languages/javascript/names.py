"""What a dotted name stands for, through imports, re-exports, namespaces, objects and classes."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import astuple

from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.hierarchy import ancestors
from gitgate.languages.core.interface import (
    CONTENT,
    EVERYTHING,
    IMPORTED,
    NOWHERE,
    Node,
    code_node,
    member_node,
    package_node,
    shallow,
)
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.lookup import Lookup
from gitgate.languages.javascript.exports import Exports
from gitgate.languages.javascript.modules import Module, is_declaration, stem_of
from gitgate.languages.javascript.references import Parts
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    EXPORT,
    IMPLICIT,
    INSTANCE,
    KEYS,
    MODULE,
    TYPE,
    marked,
)
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, role_of

EXPORTS = "<exports>"  # all that a file exports


class Found(Lookup):
    target: Node | None = None  # the definition, where there is just one
    rest: Parts = ()  # the members of the target that could not be followed
    state: Node | None = None  # what an assignment to the name changes
    missing: str = ""  # "name", "export" or "member", where it is sure not to be there
    package: str = ""


def module_node(place: str) -> Node:
    """Reaches the coming and going of each file that a specifier for `place` could name."""
    return Node("", f"<module {re.sub(':+', ':', stem_of(place))}>")


def global_node(name: str) -> Node:
    return Node("", f"<global {name}>")


def _either(options: list[Found]) -> Found:
    if len(options) == 1:
        return options[0]
    best = min(options, key=lambda found: (bool(found.missing), not found.target))
    return best.but(trail=tuple(step for found in options for step in found.trail))


class Names:
    """Serves one linked file: what it remembers, it gives again without the tree noting a read."""

    def __init__(self, exports: Exports) -> None:
        self.tree, self.modules, self.exports = exports.tree, exports.modules, exports
        self.symbols = cache(lambda path: symbols_of(self.tree, path))
        self.module = cache(self._module)
        self._barrel = cache(exports.barrel)
        self._is_commonjs, self._written = exports.is_commonjs, exports.written
        self._known: dict[tuple[str, Parts, Parts, bool], Found] = {}
        self._depth = 0

    def symbol(self, target: Node | None) -> Symbol | None:
        path, name = astuple(target or NOWHERE)
        return self.symbols(path).get(name)

    def _module(self, path: str, root: str) -> Module:
        return self.modules.resolve(posixpath.dirname(path), root.removeprefix(MODULE))

    def resolve(self, path: str, scopes: Parts, parts: Parts, is_type: bool = False) -> Found:
        key = path, scopes, parts, is_type
        if (found := self._known.get(key)) is not None:
            return found
        if self._depth > MOST_HOPS:
            return Found((Node(path, EVERYTHING),))
        self._known[key] = Found()  # for an alias of itself
        self._depth += 1
        found = self._known[key] = self._resolve(path, scopes, parts, is_type)
        self._depth -= 1
        return found

    def aliased(self, path: str, symbol: Symbol, rest: Parts = (), is_type: bool = False) -> Found:
        scopes, values = tuple(marked(symbol, "in")), dict.fromkeys(symbol.values)
        return _either([self.resolve(path, scopes, (*value, *rest), is_type) for value in values])

    def _resolve(self, path: str, scopes: Parts, parts: Parts, is_type: bool) -> Found:
        root, rest = parts[0], parts[1:]
        if root.startswith(MODULE):
            return self._imported(path, root, rest, is_type)
        if root == COMMONJS and self._is_commonjs(path):
            return self._commonjs(path, rest, is_type)
        tried: list[Node] = []
        for scope in (*scopes, ""):
            if found := self._declared(path, scope + root, rest, is_type):
                return found.after(*tried) if tried else found
            tried.append(Node(path, scope + root + TYPE * is_type))
        if root in ("globalThis", "window", "global", "self") and rest:
            tried.append(global_node(rest[0]))
        return Found((*tried, Node(path, root), global_node(root)), rest=rest, missing="name")

    def _declared(self, path: str, name: str, rest: Parts, is_type: bool) -> Found | None:
        symbols = self.symbols(path)
        symbol, itself = symbols.get(name), Node(path, name)
        if name + TYPE in symbols and (not symbol or (is_type and not rest)):
            if len(rest) == 2 and rest[0] == INSTANCE and f"{name}{TYPE}.{rest[1]}" in symbols:
                method = itself.plus(f"{TYPE}.{rest[1]}")
                return Found((itself.plus(TYPE), method), method)
            is_merged = symbol is not None and "class" in symbol.traits
            return Found((itself.plus(TYPE), *[itself] * is_merged), itself.plus(TYPE), rest)
        if symbol is None:
            return None
        if symbol.kind == Kind.IMPORT:
            return self.aliased(path, symbol, rest, is_type).after(shallow(itself))
        if "class" in symbol.traits and rest:
            return self._inherited(path, symbol, rest)
        if INSTANCE in rest[:1]:
            return Found()
        if rest and (inner := self._declared(path, f"{name}.{rest[0]}", rest[1:], is_type)):
            is_alias = shallow(itself.plus(f".{rest[0]}")) in inner.trail
            is_own = symbol.kind == Kind.VARIABLE and not is_alias
            door = [shallow(itself.plus(f".{rest[0]}{EXPORT}"))] if symbol.kind == Kind.TYPE else []
            return (inner.but(state=itself) if is_own else inner).after(itself, *door)
        trail = [itself, *([itself.plus(KEYS)] if name + KEYS in symbols else [])]
        missing = ""
        if rest and {"object", "enum"}.intersection(symbol.traits):
            trail.append(itself.plus(f".{rest[0]}"))
            is_closed = "open" not in symbol.traits and name not in self._written(path)
            missing = "member" if is_closed and _is_plain(rest[0]) else ""
        return Found(tuple(trail), itself, rest, itself, missing)

    def by_class(self, found: Found) -> Found | None:
        """The members that could not be followed, where the class of their holder is known."""
        holder = self.symbol(found.target)
        if not (holder and found.rest and (classes := marked(holder, "of"))):
            return None
        path, scopes = (found.target or NOWHERE).path, tuple(marked(holder, "in"))
        return self.resolve(path, scopes, (classes[0], INSTANCE, *found.rest))

    def lineage(self, path: str, symbol: Symbol) -> tuple[list[Node], bool]:
        """A class and its ancestors, and whether that is all of them."""
        unseen = []

        def bases_of(heir: Node) -> list[Node]:
            own = self.symbols(heir.path)[heir.name]
            base = self.aliased(heir.path, own) if own.values else Found()
            parent = None if base.rest else self.symbol(base.target)
            bases = [base.target] if base.target and parent and "class" in parent.traits else []
            unseen.append("open" in own.traits or bool(own.values and not bases))
            return bases

        classes, is_whole = ancestors(Node(path, symbol.name), bases_of)
        return classes, is_whole and not any(unseen)

    def _inherited(self, path: str, symbol: Symbol, rest: Parts) -> Found:
        classes, is_whole = self.lineage(path, symbol)
        itself, is_static = classes[0], rest[0] != INSTANCE
        rest = rest[rest[0] in (INSTANCE, "prototype") :]
        if rest[:1] == ("super",):
            classes, rest = classes[1:], rest[1:] or ("constructor",)
        trail, state = [itself], itself if is_static else None
        for owner in classes if rest else ():
            trail.append(member := owner.plus(f".{rest[0]}"))
            if found := self._declared(member.path, member.name, rest[1:], False):
                return found.but(state=state).after(*trail)
            own = self.symbol(owner)
            is_whole &= not self.symbol(owner.plus(TYPE)) and bool(
                own and "indexed" not in own.traits
            )
            is_whole &= owner.name not in self._written(owner.path)
        is_missing = is_whole and rest and _is_plain(rest[0])
        return Found(tuple(trail), None, rest, state, "member" if is_missing else "")

    def _imported(self, path: str, root: str, rest: Parts, is_type: bool) -> Found:
        module = self.module(path, root)
        trail = [*map(module_node, module.places)]
        trail += [package_node(module.package)] if module.package else []
        if module.anywhere_in is not None:
            return Found((*trail, code_node(module.anywhere_in)), rest=rest)
        if not module.paths:
            missing = "export" if module.is_own else ""
            files = (Node(place, CONTENT) for place in module.places)
            return Found((*trail, *files), None, rest, None, missing, module.package)
        if "?" in root:  # A bundler makes something else of it: its text, a URL, a worker.
            return Found(tuple(Node(p, n) for p in module.paths for n in (CONTENT, EVERYTHING)))
        found = _either([self._exported(file, rest, is_type) for file in module.paths])
        return found.after(*trail)

    def _exported(self, path: str, rest: Parts, is_type: bool) -> Found:
        if self.tree.facts(path) is None:
            is_code = role_of(path) == Role.SOURCE and not language_of(path)
            unseen = (code_node(self.tree.package_of(path)), member_node("*")) if is_code else ()
            return Found((Node(path, CONTENT), *unseen), rest=rest)
        whole = Found((Node(path, EXPORTS),), rest=rest)
        if is_unreadable(self.tree, path):
            return whole.after(Node(path, IMPORTED), Node(path, EVERYTHING))
        if rest and (found := self._by_name(path, rest, is_type)):
            return found
        consulted = [shallow(Node(path, rest[0] + EXPORT))] if rest else []
        if self._is_commonjs(path):
            is_interop = rest[:1] == ("default",) and f"{COMMONJS}.default" not in self.symbols(
                path
            )
            return self._with_spreads(path, rest[is_interop:], is_type).after(*consulted)
        if not rest or not _is_plain(rest[0]):
            return whole
        files, unknown = self.exports.closure(path)
        consulted += (shallow(Node(file, rest[0] + EXPORT)) for file in files)
        consulted += (Node(file, f"{COMMONJS}.{rest[0]}") for file in files)
        if unknown and rest[0] != "default":
            options = [self.aliased(file, star, rest, is_type) for file, star in unknown]
            stars = (shallow(Node(file, star.name)) for file, star in unknown)
            return _either(options).but(missing="").after(*consulted, *stars)
        if is_declaration(path):  # It exports what it declares, with or without the word.
            return (self._declared(path, rest[0], rest[1:], is_type) or whole).after(*consulted)
        if COMMONJS in self._written(path):  # in a branch or a wrapper
            return Found((*consulted, Node(path, EVERYTHING)), rest=rest)
        return Found(tuple(consulted), missing="export")

    def _by_name(self, path: str, rest: Parts, is_type: bool) -> Found | None:
        if found := self._declared(path, rest[0] + EXPORT, rest[1:], is_type):
            return found
        givers = self._barrel(path).givers(rest[0] + EXPORT)
        options = [self._declared(file, rest[0] + EXPORT, rest[1:], is_type) for file in givers]
        if not options:
            return None
        return _either(list(filter(None, options))).after(shallow(Node(path, rest[0] + EXPORT)))

    def _with_spreads(self, path: str, rest: Parts, is_type: bool) -> Found:
        """`module.exports = { ...require("./a") }` is a barrel too."""
        found = self._commonjs(path, rest, is_type)
        stars = list(self.exports.stars(path)) if rest and _is_plain(rest[0]) else []
        if not stars:
            return found
        options = [found, *(self.aliased(path, star, rest, is_type) for star in stars)]
        for index, option in enumerate(options):
            if option.missing or (index == 0 and option.rest == rest):
                trail = tuple(
                    step for step in option.trail if not step.name.endswith((EXPORTS, KEYS))
                )
                options[index] = Found(trail, missing="member", rest=rest)
        best = _either(options).after(*(shallow(Node(path, star.name)) for star in stars))
        return best.but(missing="").after(*found.trail) if best.missing else best

    def _commonjs(self, path: str, rest: Parts, is_type: bool) -> Found:
        name, shell = ".".join((COMMONJS, *rest[:1])), Node(path, COMMONJS)
        if rest and (found := self._declared(path, name, rest[1:], is_type)):
            return found.after(shallow(shell), *[shell] * (COMMONJS + KEYS in self.symbols(path)))
        if found := self._declared(path, COMMONJS, rest, is_type):
            if not rest:
                return found.after(Node(path, EXPORTS))
            return found.after(Node(path, name))
        is_missing = rest and _is_plain(rest[0]) and COMMONJS not in self._written(path)
        trail = Node(path, EXPORTS), shell, Node(path, name)
        return Found(trail, None, rest, shell, "member" if is_missing else "")

    def ambiguous(self, barrel: str) -> Iterator[tuple[str, str, str]]:
        """Each name that two `export *` give for different things, with the two files."""
        for name, givers in self.exports.starred(barrel).items():
            exported = name + EXPORT
            meanings = {
                found.target: file
                for file, stars in (givers if givers[1:] else ())
                if not any(exported in self.symbols(star.path) for star in stars)
                and (found := self._declared(file, exported, (), False))
                and found.target
                and not is_declaration(file)
            }
            files = sorted(meanings.values())
            if len(set(map(stem_of, files))) > 1:
                yield name, files[0], files[-1]


def _is_plain(member: str) -> bool:
    """Whether it is a name that only a definition can provide."""
    return member not in IMPLICIT and member not in ("*", "[]", INSTANCE, "prototype", "name")
