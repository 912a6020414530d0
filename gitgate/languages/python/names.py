"""Resolves dotted names through imports, re-exports and class hierarchies."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from msgspec import field

from gitgate.languages.core.facts import FileFacts, Kind, Symbol, Use
from gitgate.languages.core.hierarchy import ancestors
from gitgate.languages.core.interface import EVERYTHING, Node, library_node, member_node, shallow
from gitgate.languages.core.linking import symbols_of
from gitgate.languages.core.lookup import Lookup
from gitgate.languages.core.tracking import TrackedTree, owner_of
from gitgate.languages.python import vocabulary
from gitgate.languages.python.modules import Modules, existence, top_level_node
from gitgate.languages.python.vocabulary import ANNOTATED, CALLED, CLS, SELF, STEPS, SUPER, UNKNOWN

STARS = "<star imports>"
_OWN_DICT = ((CLS, "__dict__"), (SELF, "__class__", "__dict__"))


class Is(IntEnum):
    MODULE = auto()  # `path` is its stem
    SYMBOL = auto()
    INSTANCE = auto()  # of the class that `path` and `name` give, or of a subclass
    DECLARED = auto()  # annotated as that class, which a test's fake need not honour
    BOUND = auto()  # a method, looked up on an instance
    EXTERNAL = auto()  # `name` is its dotted name
    UNKNOWN = auto()


class Value(NamedTuple):
    what: Is
    path: str = ""
    name: str = ""

    @property
    def node(self) -> Node:
        return Node(self.path, self.name)


ANYTHING = Value(Is.UNKNOWN)


class Found(Lookup):
    trail: list[Node] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)  # none: the name does not resolve
    state: list[Value] = field(default_factory=list)  # the last variable or class passed through
    externals: list[str] = field(default_factory=list)  # the last outside name passed through
    holds_outside: bool = False  # that variable holds an object from outside the repository

    @property
    def stems(self) -> list[str]:
        """Of the modules among the values."""
        return [value.path for value in self.values if value.what == Is.MODULE]


class Hierarchy(NamedTuple):
    classes: tuple[Value, ...]  # the class, then its ancestors in the repository
    outside: tuple[str, ...]  # the other bases; UNKNOWN for one that is computed
    trail: tuple[Node, ...]


def dispatch_node(owner: Value, member: str) -> Node:
    """A call of a method that a subclass may override."""
    return Node(owner.path, f"<override of {owner.name}.{member}>")


class Names:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree = tree
        self.modules = Modules(tree)
        self.members = tree.members
        self._lookups = tree.summary("lookups", _lookups)
        self._returned = tree.summary("tables returned", _tables_returned)
        self._resolved = tree.memo(self._resolve, is_brief=True)
        self.global_name = tree.memo(
            self._look_up, in_cycle=lambda path, name: Found(), too_far=_unseen
        )
        self._hierarchy = tree.memo(
            self._ancestry, in_cycle=lambda start: Hierarchy((start,), (), ())
        )

    def symbols(self, path: str) -> Mapping[str, Symbol]:
        return symbols_of(self.tree, path)

    def symbol(self, value: Value) -> Symbol | None:
        return self.symbols(value.path).get(value.name) if value.name and value.path else None

    def is_defined(self, step: Node) -> bool:
        return step.name in self.symbols(step.path)

    def is_kind(self, value: Value, *kinds: Kind) -> bool:
        symbol = self.symbol(value)
        return symbol is not None and symbol.kind in kinds

    def is_class(self, value: Value) -> bool:
        return value.what == Is.SYMBOL and self.is_kind(value, Kind.TYPE)

    def files_of(self, found: Found) -> list[str]:
        """Of the modules that were found. A namespace package has none."""
        return list(filter(None, map(self.modules.files.get, found.stems)))

    def inherited(self, value: Value) -> Iterator[tuple[str, Node]]:
        """The members of a class and of its ancestors, each by its own name."""
        for owner in self.hierarchy(value).classes:
            for short, member in self.members(owner.path, owner.name).items():
                yield short, Node(owner.path, member.name)

    def lookups(self, owner: Value) -> list[tuple[Node, set[str]]]:
        """The methods that look up members of `self` by computed names, with those names."""
        found = self._lookups(owner.path).get(owner.name, ())
        return [(Node(owner.path, method), patterns) for method, patterns in found]

    def resolve(self, path: str, parts: tuple[str, ...], owner: str = "") -> Found:
        """What a reference in `path`, within the class `owner`, may mean."""
        return self._resolved(path, parts, owner if parts[0] in (SELF, CLS, SUPER) else "")

    def _resolve(self, path: str, parts: tuple[str, ...], owner: str) -> Found:
        if len(parts) == 1:
            return self._root(path, parts[0], owner)
        if parts[0] == SUPER and len(parts) == 2 and owner:
            found = Found()
            self._member(Value(Is.INSTANCE, path, owner), parts[1], found, skip=1)
            return found
        return self.step(self._resolved(path, parts[:-1], owner), parts[-1])

    def _root(self, path: str, name: str, owner: str) -> Found:
        if name in (SELF, CLS) and owner:
            return Found([Node(path, owner)], [Value(Is.INSTANCE, path, owner)])
        if name in (UNKNOWN, SELF, CLS, SUPER):
            return Found(values=[ANYTHING])
        if name.startswith(":"):
            return self.module(path, name[1:])
        found = self.global_name(path, name)
        if not found.values and name in vocabulary.BUILTINS:
            builtin = f"builtins.{name}"
            trail = [step for step in found.trail if step.name not in (STARS, "__all__")]
            return Found(trail, [Value(Is.EXTERNAL, name=builtin)], externals=[builtin])
        return found

    def module(self, path: str, dotted: str) -> Found:
        """The module that an import in `path` names."""
        folder, names = posixpath.dirname(path), dotted.lstrip(".").split(".")
        trail: list[Node] = []
        if dots := len(dotted) - len(dotted.lstrip(".")):
            for _ in range(dots - 1):
                folder = posixpath.dirname(folder)
            stems: Iterable[str] = [folder]
        else:
            trail.append(top_level_node(top := names.pop(0)))
            stems = self.modules.top_level(top, folder)
            if not stems and (inside := self.modules.inside_package(top)):
                stems = inside if self._edits_search_path(path) else ()
        # Not found, or only as a bare folder, which an installed package of that name beats.
        maybe_outside = not dots and not any(self.modules.files[stem] for stem in stems)
        # A package's `celery.py` hides the library only from a file that is run as a script.
        is_beside = not dots and self.modules.is_package(folder) and bool(folder)
        is_beside &= list(stems) == [posixpath.join(folder, dotted.partition(".")[0])]
        for name in filter(None, names):
            stems = [posixpath.join(stem, name) for stem in stems]
            trail += [step for stem in stems for step in existence(stem)]
        values = [Value(Is.MODULE, stem) for stem in stems if stem in self.modules.files]
        if is_beside or (maybe_outside and not any(self.modules.files[v.path] for v in values)):
            return Found(trail, [*values, Value(Is.EXTERNAL, name=dotted)], externals=[dotted])
        return Found(trail, values)

    def _edits_search_path(self, path: str) -> bool:
        files = (path, posixpath.join(posixpath.dirname(path), "conftest.py"), "conftest.py")
        symbols = (symbol for file in files for symbol in self.members(file).values())
        effects = (symbol for symbol in symbols if symbol.kind == Kind.EFFECT)
        return any(ref.parts[:2] == ("sys", "path") for effect in effects for ref in effect.refs)

    def _look_up(self, path: str, name: str) -> Found:
        facts = self.tree.facts(path)
        if facts is None or facts.unreadable:
            return Found([Node(path, EVERYTHING)], [ANYTHING])
        found = Found(trail=[Node(path, name)])
        if symbol := facts.symbols.get(name):
            self._definition(path, symbol, found)
        stars = self.members(path, "*").values()
        for star in stars:
            self._through_star(path, star, name, found)
        if not found.values:
            found.trail.append(Node(path, STARS))
        found.values = list(dict.fromkeys(found.values))
        found.trail = list(dict.fromkeys(found.trail))
        return found

    def _definition(self, path: str, symbol: Symbol, found: Found) -> None:
        itself = Value(Is.SYMBOL, path, symbol.name)
        if symbol.kind != Kind.IMPORT:
            found.state = [itself]
        if symbol.kind not in (Kind.IMPORT, Kind.VARIABLE):
            found.values.append(itself)
        for parts in symbol.values if symbol.kind != Kind.TYPE or symbol.definitions > 1 else ():
            bound = self.resolve(path, parts)
            found.values += bound.values
            if symbol.kind == Kind.IMPORT or not STEPS.intersection(parts):
                found.trail += bound.trail
                found.state = [*found.state, *bound.state]
                found.externals += bound.externals
                found.holds_outside |= bound.holds_outside
            elif bound.externals:  # an outside object, such as a logger, held in a variable
                found.holds_outside = True
                found.values = [v if v.what != Is.EXTERNAL else ANYTHING for v in found.values]
            # A broken binding is reported where it stands, not again by each of its users.
            if not bound.values and (path, symbol.name) not in self.tree.cycles:
                found.values.append(ANYTHING)

    def _through_star(self, path: str, star: Symbol, name: str, found: Found) -> None:
        for source in self.resolve(path, star.values[0]).values:
            file = self.modules.files.get(source.path) if source.what == Is.MODULE else None
            if not file:
                if (
                    source.what == Is.EXTERNAL
                    and not found.values
                    and name not in vocabulary.BUILTINS
                ):
                    found.values.append(Value(Is.EXTERNAL, name=f"{source.name}.{name}"))
                    found.trail.append(Node(path, star.name))
                continue
            listed = self.symbols(file).get("__all__")
            if name.startswith("_") and not listed:
                continue
            offered = Found()
            self._module_attribute(source.path, name, offered, lenient=False)
            found.trail += offered.trail
            if listed and not self._exports(file, listed, name):
                found.trail += [Node(file, "__all__")] if offered.values else []
            elif offered.values:
                if found.values and listed:
                    found.trail.append(Node(file, "__all__"))
                found.trail.append(Node(path, star.name))
                found.values += offered.values
                found.state = [*found.state, *offered.state]
        if found.values:
            found.trail = [step for step in found.trail if step.name != STARS]

    def _exports(self, path: str, listed: Symbol, name: str) -> bool:
        if f"={name}" in listed.traits or "computed" in listed.traits:
            return True
        others = (s for s in self.symbols(path).values() if s.kind != Kind.IMPORT)
        return any(ref.parts[0] == "__all__" for other in others for ref in other.refs)

    def step(self, before: Found, part: str) -> Found:
        found = Found(trail=list(before.trail), state=before.state, externals=before.externals)
        if not before.values and part not in STEPS:  # It may be put there at run time.
            found.trail.insert(0, member_node(part))
        found.holds_outside = before.holds_outside
        for value in before.values:
            if value.what == Is.EXTERNAL and part not in STEPS:
                found.values.append(Value(Is.EXTERNAL, name=f"{value.name}.{part}"))
                found.externals = [found.values[-1].name]
            elif part in (CALLED, ANNOTATED) and self.is_class(value):
                what = Is.INSTANCE if part == CALLED else Is.DECLARED
                found.values.append(value._replace(what=what))
                found.state = []
            elif part in STEPS:
                found.values.append(ANYTHING)
                if part == ANNOTATED:
                    found.state, found.externals = [], []
                elif part == CALLED:
                    found.state = [v for v in found.state if self.is_kind(v, Kind.VARIABLE)]
                    tables = self._returned(value.path).get(value.name, ()) if value.name else ()
                    found.state += (Value(Is.SYMBOL, value.path, name) for name in tables)
            elif part == "__doc__" and value.what in (Is.SYMBOL, Is.BOUND):
                found.trail.append(shallow(value.node.plus(vocabulary.DOC)))
                found.values.append(ANYTHING)
            elif part == "__class__" and value.what == Is.INSTANCE:
                found.values.append(value)
            elif value.what == Is.MODULE:
                self._module_attribute(value.path, part, found)
            elif value.what in (Is.INSTANCE, Is.DECLARED) or self.is_class(value):
                self._member(value, part, found)
            else:
                found.trail += [] if self._is_scalar(before.values[0]) else [member_node(part)]
                found.values.append(ANYTHING)
        found.values = list(dict.fromkeys(found.values))
        # A bare folder might have been an installed package, but not if it has this very module.
        if before.stems and len(self.files_of(before)) < len(before.stems) and self.files_of(found):
            found.values = [value for value in found.values if value.what != Is.EXTERNAL]
            found.externals = []
        return found

    def _is_scalar(self, value: Value) -> bool:
        """A module's text or number, whose methods are no class's of the repository."""
        return self.is_kind(value, Kind.CONSTANT) and "." not in value.name

    def _module_attribute(self, stem: str, name: str, found: Found, lenient: bool = True) -> None:
        file = self.modules.files[stem]
        own = self.global_name(file, name) if file else Found()
        found.trail += own.trail
        found.values += own.values
        found.state, found.externals = own.state, own.externals
        found.holds_outside = own.holds_outside
        inner = posixpath.join(stem, name)
        if own.values and own.values != [ANYTHING]:
            return
        found.trail += existence(inner)
        if inner in self.modules.files:
            found.values.append(Value(Is.MODULE, inner))
        elif lenient and not own.values and file:
            found.trail.append(Node(file, "__getattr__"))
            if name.startswith("__") or "__getattr__" in self.symbols(file):
                found.values.append(ANYTHING)
            if name == "__dict__":
                found.trail.append(Node(file, EVERYTHING))
            if name == "__doc__":
                found.trail.append(shallow(Node(file, vocabulary.DOC)))

    def hierarchy(self, start: Value) -> Hierarchy:
        return self._hierarchy(Value(Is.SYMBOL, start.path, start.name))

    def _ancestry(self, start: Value) -> Hierarchy:
        outside, trail = list[str](), list[Node]()

        def bases_of(heir: Value) -> list[Value]:
            symbol = self.symbol(heir)
            found = [self.resolve(heir.path, parts) for parts in (symbol.values if symbol else ())]
            trail.extend([heir.node, *(step for one in found for step in one.trail)])
            bases = [base for one in found for base in one.values or [ANYTHING]]
            others = (base for base in bases if not self.is_class(base))
            outside.extend(base.name if base.what == Is.EXTERNAL else UNKNOWN for base in others)
            return list(filter(self.is_class, bases))

        classes, is_whole = ancestors(start, bases_of)
        outside += [] if is_whole else [UNKNOWN]
        return Hierarchy(tuple(classes), tuple(dict.fromkeys(outside)), tuple(dict.fromkeys(trail)))

    def _member(self, receiver: Value, name: str, found: Found, skip: int = 0) -> None:
        classes, outside, _ = self.hierarchy(receiver)
        found.trail.append(receiver.node)
        # An annotation may not be honoured, and a variable may be given another object.
        if receiver.what == Is.DECLARED or any(self.is_kind(v, Kind.VARIABLE) for v in found.state):
            found.trail.append(member_node(name))
        for owner in classes[skip:]:
            member = Value(Is.SYMBOL, owner.path, f"{owner.name}.{name}")
            found.trail.append(member.node)
            if symbol := self.symbol(member):
                if receiver.what != Is.SYMBOL:
                    found.trail.insert(-1, dispatch_node(owner, name))
                if symbol.kind == Kind.ATTRIBUTE and len(classes) > 1:
                    found.trail.insert(-1, member_node(name))  # It may go through a property.
                if symbol.kind != Kind.ATTRIBUTE and "unset" not in symbol.traits:
                    found.state = [member] if symbol.kind != Kind.FUNCTION else found.state
                is_bound = symbol.kind == Kind.FUNCTION and receiver.what != Is.SYMBOL
                found.values.append(member._replace(what=Is.BOUND) if is_bound else member)
                return
        found.trail.insert(-1, member_node(name))
        if name == "__subclasses__":
            found.trail.append(dispatch_node(receiver, name))
        if name.startswith("__") or skip or not self._is_closed(classes, outside):
            found.values.append(ANYTHING)

    def _is_closed(self, classes: Iterable[Value], outside: Iterable[str]) -> bool:
        """Whether the members that are written down are all that there are."""
        if not all(
            vocabulary.EMPTY_BASE.fullmatch(base) or base.startswith("enum.") for base in outside
        ):
            return False
        hooks = ("__getattr__", "__getattribute__")
        return not any(hook in self.members(c.path, c.name) for c in classes for hook in hooks)


def _unseen(path: str, name: str) -> Found:
    """A name that is not followed may be anything that its file has, or a library's."""
    return Found([Node(path, EVERYTHING), library_node("")], [ANYTHING])


def _lookups(facts: FileFacts) -> dict[str, list[tuple[str, set[str]]]]:
    found = defaultdict(list)
    for name, method in facts.symbols.items():
        patterns: set[str] = set()
        for ref in method.refs:
            if ref.use == Use.LOOKUP and ref.parts in ((SELF,), (CLS,), (SELF, "__class__")):
                patterns.update(ref.words)
            if "__dict__" in ref.parts and any(ref.parts[: len(own)] == own for own in _OWN_DICT):
                patterns.add("*")
        if patterns:
            found[owner_of(name)].append((name, patterns))
    return found


def _tables_returned(facts: FileFacts) -> dict[str, list[str]]:
    """For each small accessor, the module's own collections that it may hand out."""
    found = defaultdict(list)
    for name, symbol in facts.symbols.items():
        for ref in symbol.refs if symbol.kind == Kind.FUNCTION and len(symbol.refs) < 5 else ():
            is_bare = ref.use == Use.READ and len(ref.parts) == 1
            if is_bare and ref.parts[0] + vocabulary.SHAPE in facts.symbols:
                found[name].append(ref.parts[0])
    return found
