"""What a Python file runs on import, whom its code calls, and what shared state that writes."""

import re
from itertools import pairwise

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import OUTSIDE, Node, shallow
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.python import vocabulary
from gitgate.languages.python.names import Found, Is, Names, Value
from gitgate.languages.python.vocabulary import CALLED, DOC, ITEM, LOAD, SELF, SHAPE, STEPS

_CALLS = (Use.CALL, Use.COMMAND, Use.DECORATOR)
_COMPARES = re.compile(r"__(lt|le|gt|ge|eq|ne|hash|repr|str|bool)__")
_RUN_BY_A_CALL: tuple[str, ...] = ("__new__", "__init__", "__post_init__")


class Effects:
    def __init__(self, names: Names, file: FileLinks, is_apart: bool) -> None:
        self._names, self._is_apart = names, is_apart
        self._path, self._links, self._on_import = file.path, file.links, file.on_import
        self._is_test_code = file.is_test_code

    def _resolve(self, user: Symbol, ref: Ref) -> Found:
        return self._names.resolve(self._path, ref.parts, user.name.rpartition(".")[0])

    def link_state(self, user: Symbol, ref: Ref, found: Found) -> None:
        itself, links = Node(self._path, user.name), self._links
        if (ref.use in _CALLS and not ref.later) or (
            user.kind == Kind.VARIABLE and ref.use != Use.NAMED
        ):
            links.calls.update((itself, c) for c in self._callees(found, ref.use == Use.DECORATOR))
        if ref.use in (Use.READ, Use.NAMED):
            return
        is_method = len(ref.parts) > 1 or bool(found.externals)
        mutates = (
            ref.use in _CALLS and is_method and bool(vocabulary.MUTATOR.fullmatch(ref.parts[-1]))
        )
        # What a call makes is the caller's own, unless it only gets something, as `getLogger` does.
        is_own = any(b == CALLED and not a.startswith("get") for a, b in pairwise(ref.parts))
        for name in found.externals if not (found.state or ref.later or is_own) else ():
            if ref.use == Use.WRITE or (
                mutates and not vocabulary.HARMLESS_COMMAND.fullmatch(name)
            ):
                links.writes.add((itself, OUTSIDE))
        on_import = user.kind in (Kind.EFFECT, Kind.LOAD)
        if self._is_test_code and not (on_import and (ref.use != Use.DECORATOR or is_method)):
            return  # What a test sets up is not what the product's code reads.
        if ref.use == Use.WRITE and ref.parts[:-1] == (SELF,):
            return
        for state in found.state:
            if (symbol := self._names.symbol(state)) is None:
                continue
            is_receiver = state not in found.values and symbol.kind in (
                Kind.VARIABLE,
                Kind.FUNCTION,
            )
            if ref.use == Use.WRITE or (
                mutates and is_receiver and (on_import or symbol.kind == Kind.VARIABLE)
            ):
                links.writes.add((itself, state.node))
                if on_import and not self._is_test_code:
                    links.edges[state.node].add(itself.less(LOAD))
                elif on_import or symbol.kind != Kind.FUNCTION:
                    links.edges[state.node].add(shallow(itself))  # Its callers reach the rest.
                if user.kind == Kind.FUNCTION and _reads_back(user, ref):
                    links.caches.add(itself)
            elif self._may_write(user, ref, found, state, symbol):
                links.writes.add((itself, state.node))

    def _may_write(
        self, user: Symbol, ref: Ref, found: Found, state: Value, symbol: Symbol
    ) -> bool:
        """Whether a call on some state, or one that is handed it, may register something there."""
        if ref.use == Use.PASSED and symbol.kind == Kind.TYPE:
            return user.kind == Kind.EFFECT and not self._is_test_code
        if ref.use == Use.PASSED:
            made = (value for value in symbol.values if value[-1] == CALLED)
            is_object = symbol.entries or not all(self._is_a_marker(state, v) for v in made)
            on_import = user.kind == Kind.EFFECT or (
                user.kind == Kind.LOAD and not self._is_test_code
            )
            return symbol.kind == Kind.VARIABLE and (
                "empty" in symbol.traits or bool(on_import and is_object)
            )
        if (
            ref.use not in _CALLS
            or state in found.values
            or symbol.kind not in (Kind.VARIABLE, Kind.FUNCTION)
        ):
            return False
        if ref.use == Use.CALL:
            return any(
                self._fills_its_object(value) for value in found.values if value.what == Is.BOUND
            )
        last = ref.parts[-1]
        return last not in ("setter", "deleter") and not vocabulary.HARMLESS_COMMAND.fullmatch(
            f".{last}"
        )

    def _is_a_marker(self, state: Value, made: tuple[str, ...]) -> bool:
        """Whether an object's class only compares and prints, and so keeps nothing."""
        kinds = self._names.resolve(state.path, made[:-1]).values
        if len(kinds) != 1 or not self._names.is_class(kind := next(iter(kinds))):
            return False
        classes, outside, _ = self._names.hierarchy(kind)
        members = self._names.members(kind.path, kind.name)
        own = [(short, member) for short, member in members.items() if "@" not in short]
        is_plain = all(m.kind == Kind.FUNCTION and _COMPARES.fullmatch(short) for short, m in own)
        return bool(own) and is_plain and len(classes) == 1 and not outside

    def _fills_its_object(self, method: Value) -> bool:
        """Whether a method, or one that it calls on `self`, adds to a collection on `self`."""
        owner, pending = method.name.rpartition(".")[0], [method]
        for current in pending:  # This grows.
            symbol = self._names.symbol(current)
            for ref in (r for r in (symbol.refs if symbol else ()) if r.parts[0] == SELF):
                if len(ref.parts) > 2 and (
                    ref.use == Use.WRITE or vocabulary.MUTATOR.fullmatch(ref.parts[-1])
                ):
                    return True
                called = (
                    self._names.resolve(method.path, ref.parts, owner).values if ref.call else ()
                )
                pending += [
                    value for value in called if value.what == Is.BOUND and value not in pending
                ]
        return False

    def link_effect(self, effect: Symbol) -> None:
        itself = Node(self._path, effect.name)
        active = [ref for ref in effect.refs if ref.use in (Use.WRITE, Use.COMMAND)]
        # Filling a table matters to the table's readers, not to all who import the module.
        others = [ref for ref in active if not self.table_filled(effect, ref)]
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

    def table_filled(self, user: Symbol, ref: Ref) -> Value | None:
        """The plain list, set or dict that a reference adds to without reading it."""
        fills = ref.parts[-1] in ("append", "add", "extend", "update") and ref.use == Use.COMMAND
        if len(ref.parts) > 1 and (fills or (ref.parts[-1] == ITEM and ref.use == Use.WRITE)):
            table = self._names.resolve(self._path, ref.parts[:-1], user.name.rpartition(".")[0])
            last = table.state[-1] if table.state else None
            if last and table.trail[-1] == last.node and ref.parts[-2] not in STEPS:
                return last if last.name + SHAPE in self._names.symbols(last.path) else None
        return None

    def _callees(self, found: Found, decorates: bool) -> list[Node]:
        callees = [
            value.node
            for value in found.state
            if self._names.symbol(value) and not self._names.is_class(value)
        ]
        for value in found.values:
            if self._names.is_class(value) or value.what == Is.INSTANCE:
                for owner in self._names.hierarchy(value).classes:
                    members = self._names.members(owner.path, owner.name)
                    run = _RUN_BY_A_CALL if value.what != Is.INSTANCE else ("__call__",)
                    run += ("__call__",) if decorates else ()
                    callees += (Node(owner.path, members[m].name) for m in run if m in members)
            elif value.what in (Is.SYMBOL, Is.BOUND):
                callees.append(value.node)
        return callees

    def link_load(self, load: Symbol) -> None:
        """A load reaches the code that runs when its definition does, not what that defines."""
        itself = Node(self._path, load.name)
        defined, edges, reads = itself.less(LOAD), set[Node](), set[Node]()
        for ref in load.refs:
            found = self._resolve(load, ref)
            self.link_state(load, ref, found)
            own = [value for value in found.values if value.what != Is.EXTERNAL]
            if ref.use == Use.BASE:
                hooks = [hook for value in own for hook in self._class_hooks(value)]
                edges.update(hooks)
                # A decorator that builds on the fields, as `dataclass` does, reads the bases' too.
                is_decorated = any(other.use == Use.DECORATOR for other in load.refs)
                fields = [shallow(v.node) for v in own if is_decorated and self._names.is_class(v)]
                edges.update(fields)
                self._links.calls.update((itself, hook) for hook in (*hooks, *fields))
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
        self._links.loads[itself] = defined if is_kept and not self._is_apart else shallow(itself)
        if edges:
            self._links.edges[itself] |= edges | reads

    def _is_variable(self, value: Value) -> bool:
        return self._names.is_kind(value, Kind.VARIABLE, Kind.CONSTANT)

    def _link_decorator(self, defined: Node, found: Found) -> None:
        for name in found.externals:
            if not vocabulary.SELF_CONTAINED.fullmatch(name):
                self._on_import.add(defined)  # A library may call it with nobody naming it.
            if not vocabulary.IGNORES_DOCSTRING.fullmatch(name):
                self._links.edges[defined].add(shallow(defined.plus(DOC)))
        if (
            not found.externals
            and any(map(self._is_variable, found.state))
            and not self._is_test_code
        ):
            # as `@app.get` does, for its schema
            self._links.edges[defined].add(shallow(defined.plus(DOC)))

    def _class_hooks(self, base: Value) -> list[Node]:
        """What deriving from `base`, or naming it as the metaclass, runs."""
        hooks: list[Node] = []
        if not self._names.is_class(base):
            return hooks
        classes, outside, _ = self._names.hierarchy(base)
        is_metaclass = any(name.endswith((".type", "Meta", "EnumType")) for name in outside)
        for owner in classes:
            members = self._names.members(owner.path, owner.name)
            wanted = (
                ("__new__", "__init__", "__prepare__") if is_metaclass else ("__init_subclass__",)
            )
            hooks += (Node(owner.path, members[name].name) for name in wanted if name in members)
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
