"""Notices what a test leaves behind in memory, where a later test may be served it.

It watches what the repository's modules hold, and answers with the names that code reaches it by.
No method of a watched object is called, since a lazy one would wake.
"""

from __future__ import annotations

import os
import sys
import types
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator
from ctypes import string_at
from gc import get_referents
from itertools import islice
from operator import is_not
from typing import Any, NamedTuple

_DEEPEST = 5  # steps from a module's or a class's own names
_SMALL = 64  # Of a larger collection, only the size and the first items are watched.
_OFTEN = 4  # A library's object under a name that is bound this often is made anew for each test.
_BLOCK = 128  # holders that are compared at once
_NATIVE = 1 << 8  # `Py_TPFLAGS_IMMUTABLETYPE`, which no class that is written in Python has
_COLLECTIONS = (dict, list, set, deque)
_FIXED: tuple[type, ...] = (
    *(str, bytes, int, float, type(None), types.ModuleType, types.CodeType, types.FrameType),
    *weakref.ProxyTypes,
    *(types.BuiltinFunctionType, types.GetSetDescriptorType, types.MemberDescriptorType),
)
# What these hold changes with each test, and is put back or serves none.
_RESTORED = ("logging", "unittest.mock", "django.conf")
_KEEPS = ("__setitem__", "cache_info", "get_or_set", "set", "discard", "put_nowait", "set_result")
_WRAPPERS = (
    *(tuple, frozenset, types.MappingProxyType),
    *(types.MethodType, classmethod, staticmethod, property),
)


def _addresses(items: tuple[Any, ...]) -> bytes:
    """Tuples of the same objects have the same bytes, and comparing those calls no `__eq__`."""
    return string_at(id(items) + tuple.__basicsize__, len(items) * tuple.__itemsize__)


class _Holder:
    """`is_own` is None for a collection, and says if a namespace is the repository's."""

    __slots__ = ("content", "depth", "is_own", "items", "lazy", "names", "subject")

    def __init__(self, subject: Any, names: tuple[str, ...], depth: int, is_own: bool | None):
        self.subject, self.names, self.depth, self.is_own = subject, names, depth, is_own
        self.items: Any = None
        self.content: dict[Any, Any] = {}
        self.lazy: Collection[str] = ()  # the attributes that a library fills in by itself

    def differs(self) -> bool:
        items = get_referents(self.subject)
        return len(items) != len(self.items) or any(map(is_not, items, self.items))

    def news(self) -> Iterator[tuple[str, tuple[str, ...], Any]]:
        """What has come or gone since it was last asked: the name bound, others, and the value."""
        if self.items is not None and not self.differs():
            return
        items, self.items = self.items, get_referents(self.subject)
        if self.is_own is None:
            yield "", self.names, None
            known = set(map(id, items or ()))
            new_items = (value for value in self.items if id(value) not in known)
            yield from (("", self.names, value) for value in islice(new_items, _SMALL))
            return
        old, new = self.content, dict.copy(self.subject)
        self.content = new
        for key in {**old, **new}:
            if old.get(key, self) is not new.get(key, self) and isinstance(key, str):
                if key.startswith("__") and key.endswith("__") and key != "__wrapped__":
                    continue
                if key in self.lazy and key not in old:
                    yield "", (), new[key]
                elif self.is_own or not key.startswith("_"):
                    yield key, self.names, new.get(key)
                elif self.names:
                    yield "", self.names, new.get(key)


class _Block:
    def __init__(self, holders: list[_Holder]) -> None:
        self.holders = holders
        subjects = [(holder.subject, holder.is_own is None) for holder in holders]
        large = [s for s, is_plain in subjects if is_plain and len(get_referents(s)) > _SMALL]
        self._large = [one for one in large if type(one) in _COLLECTIONS]
        skipped = set(map(id, self._large))
        self._small = [subject for subject, _ in subjects if id(subject) not in skipped]
        self.large = [holder for holder in holders if id(holder.subject) in skipped]
        self._room = 2 * len(get_referents(*self._small)) + _SMALL
        self.refresh()

    def refresh(self) -> bool:
        """False once its collections have grown enough to be sorted anew."""
        self._items = tuple(get_referents(*self._small))  # held, so that no address is reused
        self._state = _addresses(self._items), list(map(len, self._large))
        return len(self._items) <= self._room

    def has_changed(self) -> bool:
        items = tuple(get_referents(*self._small))
        return self._state != (_addresses(items), list(map(len, self._large)))


class State:
    def __init__(self, is_ours: Callable[[str], object]) -> None:
        self._is_ours = is_ours
        self._seen: dict[int, Any] = {}
        self._modules: dict[str, bool] = {}
        self._module_count = 0
        self._bindings: dict[str, int] = {}
        self._blocks: list[_Block] = []
        self._opaque: set[str] = set()
        self._fresh: list[_Holder] = []
        self._pending: deque[tuple[Any, tuple[str, ...], int]] = deque()
        self.watch(vars(os.environ).get("_data"), "environ", "getenv")

    def watch(self, value: Any, *names: str) -> None:
        self._pending.append((value, names, 0))

    def opaque(self) -> list[str]:
        """The names of native objects, and of large collections that changed at some time."""
        for block in self._blocks:
            self._note_large(block)
        return list(self._opaque - {""})

    def _note_large(self, block: _Block) -> None:
        self._opaque.update(*(holder.names for holder in block.large if holder.differs()))

    def changes(self) -> list[str]:
        """The names of what has changed since it was last asked; after `=`, of what was bound."""
        changed: set[str] = set()
        for index, block in enumerate(self._blocks):
            if block.has_changed():
                self._note_large(block)
                for holder in block.holders:
                    for bound, names, value in holder.news():
                        if type(value) is not types.ModuleType:
                            changed.update(names, [f"={bound}"] if bound else ())
                        self._bindings[bound] = times = self._bindings.get(bound, 0) + 1
                        if not bound or times < _OFTEN or self._is_own(type(value)):
                            self._pending.append((value, (bound, *names), holder.depth + 1))
                self._blocks[index] = block if block.refresh() else _Block(block.holders)
        self.catch_up()
        return sorted(changed - {""})

    def catch_up(self) -> None:
        """Starts to watch what has been loaded or stored."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            new = [
                (n, _namespace(m)) for n, m in list(sys.modules.items()) if n not in self._modules
            ]
            for name, namespace in new:
                file = namespace and namespace.get("__file__")
                self._modules[name] = isinstance(file, str) and bool(self._is_ours(file))
            for name, namespace in new:
                if self._modules[name]:
                    self._hold(namespace, (), 0, True)
        while self._pending:
            value, names, depth = self._pending.popleft()
            if not issubclass(type(value), _FIXED) and depth <= _DEEPEST:
                self._explore(value, names, depth)
        if fresh := self._fresh:
            if self._blocks and len(self._blocks[-1].holders) < _BLOCK:
                fresh = self._blocks.pop().holders + fresh
            self._blocks += (_Block(fresh[at : at + _BLOCK]) for at in range(0, len(fresh), _BLOCK))
            self._fresh = []

    def _hold(self, subject: Any, names: tuple[str, ...], depth: int, is_own: bool | None) -> None:
        self._fresh.append(holder := _Holder(subject, names, depth, is_own))
        self._pending += ((value, (key, *inner), depth + 1) for key, inner, value in holder.news())

    def _is_own(self, kind: type) -> bool:
        return self._modules.get(_namespace(kind).get("__module__", ""), False)

    def _explore(self, value: Any, names: tuple[str, ...], depth: int) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)], kind = value, type(value)
        if issubclass(kind, type):
            if self._is_own(value):
                self._hold(_namespace(value), (), 0, True)
        elif kind is types.FunctionType:
            self._explore_function(value, names, depth)
        elif issubclass(kind, _WRAPPERS):
            self._pending += ((inner, names, depth) for inner in get_referents(value)[:_SMALL])
        elif issubclass(kind, _COLLECTIONS) or kind is types.CellType:
            self._hold(value, names, depth, None)
        elif kind.__module__ not in _RESTORED:
            is_own, namespace, described = self._is_own(kind), _namespace(value), _described(kind)
            members = described.members
            # A library's private state is its own affair, unless it is a cache or a collection.
            keeps = not members.isdisjoint(_KEEPS)
            if is_own and described.fields:
                self._hold(value, (*names, *described.fields), depth, None)
            elif kind.__name__ == "_local" or "cache_info" in members:
                if not self._modules.get(
                    namespace.get("__module__", ""), kind.__name__ == "_local"
                ):
                    return  # a library's own function
                self._hold(value, names, depth, None)
            if namespace or is_own:
                self._hold(namespace, names if keeps else (), depth, is_own)
                self._fresh[-1].lazy = () if is_own else described.lazy
            elif _is_native_and_mutable(kind):
                self._opaque.update(names)

    def _explore_function(self, function: Any, names: tuple[str, ...], depth: int) -> None:
        code = function.__code__
        is_own = bool(self._is_ours(code.co_filename))
        if is_own or "__wrapped__" in function.__dict__:
            maker = getattr(code, "co_qualname", code.co_name).partition(".<locals>")[0]
            names = (*names, maker.rpartition(".")[2]) if is_own else names
            inner = (function.__closure__, function.__defaults__, function.__kwdefaults__)
            self._pending += ((value, names, depth) for value in inner)
            self._hold(function.__dict__, (), depth, is_own)


def _is_native_and_mutable(kind: Any) -> bool:
    """What is hashed and compared by value, as a date or a pattern is, does not change."""
    return bool(kind.__flags__ & _NATIVE) and (kind.__eq__ is object.__eq__ or not kind.__hash__)


def _namespace(subject: Any) -> dict[str, Any]:
    """The dictionary itself that holds an object's attributes."""
    kind = type(subject)
    if issubclass(kind, type):
        found = get_referents(type.__dict__["__dict__"].__get__(subject))[0]
    else:
        slot = _described(kind).slot
        found = slot.__get__(subject) if slot else None
    return found if isinstance(found, dict) else {}


class _Kind(NamedTuple):
    slot: Any  # the descriptor of its objects' `__dict__`
    members: set[str]
    fields: set[str]  # its `__slots__`
    lazy: set[str]  # its cached properties
    kind: type


_kinds: dict[int, _Kind] = {}  # by id, as a metaclass may hash in its own way


def _described(kind: type) -> _Kind:
    if id(kind) not in _kinds:
        bases = [_namespace(base) for base in kind.__mro__[:-1]]
        slots = (base.get("__dict__") for base in bases)
        slot = next((one for one in slots if issubclass(type(one), _FIXED[-2:])), None)
        members = [pair for base in bases for pair in base.items()]
        fields = {name for name, value in members if type(value) is types.MemberDescriptorType}
        lazy = {name for name, value in members if "cached" in type(value).__name__.lower()}
        _kinds[id(kind)] = _Kind(slot, set().union(*bases), fields, lazy, kind)
    return _kinds[id(kind)]
