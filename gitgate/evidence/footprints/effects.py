"""Whether what Python runs on import may have an effect beyond binding a name.

Only what is known to be passive has none, so an unknown library makes the answer wider.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from gitgate.cache.snapshot import Snapshot
from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.python.vocabulary import (
    BUILTINS,
    CALLED,
    CONTAINER_METHODS,
    ITEM,
    LOAD,
    MAPPING_METHODS,
    MUTATOR,
    SELF,
    SUPER,
    UNKNOWN,
)

# They keep no register of what is made with them, decorated by them or derived from them.
_IS_PASSIVE = re.compile(
    r"""(abc|argparse|ast|collections|contextlib|contextvars|copy|dataclasses|datetime|decimal|enum
    |fractions|functools|io|ipaddress|itertools|json|math|operator|pathlib|re|string|struct|textwrap
    |threading|time|types|typing|typing_extensions|mypy_extensions|uuid|zoneinfo|urllib\.parse
    |os\.(path|getenv|environ\.get)|logging\.getLogger|unittest|mock|pytest|pytest_asyncio|hypothesis
    |freezegun|time_machine|attrs?|pydantic|wtforms|django\.(forms|test|utils)
    |django\.core\.(exceptions|validators)|rest_framework\.(serializers|test))(\.|$)
    |builtins\.(?!(exec|eval|setattr|delattr|globals|locals|vars|next|__import__)$)""",
    re.VERBOSE,
).match
_CALLS = (Use.CALL, Use.COMMAND, Use.DECORATOR)
_ON_PLAIN_VALUES = CONTAINER_METHODS | MAPPING_METHODS | {"resolve", "absolute", "joinpath"}
_MAKES_AN_OBJECT = ("__new__", "__init__", "__post_init__", "__setattr__")
_OF_A_PROPERTY = ("setter", "deleter", "getter")
_DEEPEST = 12  # base classes and calls


class Effects:
    """`find` gives what the repository defines under a name, each with its file."""

    def __init__(self, find: Callable[[str], Iterator[tuple[Snapshot, str, Symbol]]]) -> None:
        self._find = cache(lambda name: list(find(name)))

    def of_module(self, tree: Snapshot, path: str) -> bool:
        facts = tree.facts(path) if path in tree.files else None
        if facts is None or facts.unreadable:
            return True
        return any(self.of(tree, path, symbol) for symbol in facts.symbols.values())

    def of(self, tree: Snapshot, path: str, symbol: Symbol, depth: int = 0) -> bool:
        if symbol.kind == Kind.EFFECT and "condition" not in symbol.traits:
            return True
        if symbol.kind == Kind.TYPE:
            load = tree.symbols(path).get(symbol.name + LOAD)
            return load is not None and self.of(tree, path, load, depth)
        if symbol.kind not in (Kind.LOAD, Kind.EFFECT):
            return False
        # What a test's decorators are given is for that test alone.
        is_test = symbol.name.rpartition(".")[2].startswith("test")
        uses = (Use.DECORATOR,) if is_test else (*_CALLS, Use.BASE)
        refs = (ref for ref in symbol.refs if ref.use in uses)
        return any(self._acts(tree, path, symbol, ref, depth) for ref in refs)

    def _acts(self, tree: Snapshot, path: str, user: Symbol, ref: Ref, depth: int) -> bool:
        parts = tuple(part for part in ref.parts if part != ITEM)
        first = tree.symbols(path).get(parts[0])
        if first and first.kind == Kind.IMPORT:
            names = [".".join([*value, *parts[1:]]).removeprefix(":") for value in first.values]
        else:
            names = [f"builtins.{parts[0]}"] if not first and parts[0] in BUILTINS else []
        if names and all(map(_IS_PASSIVE, names)):
            return False
        if ref.use == Use.BASE:
            return self._registers_subclasses(names[0] if names else parts[-1], depth)
        is_own = first and (first.kind == Kind.IMPORT or len(parts) == 1)
        # Facts do not tell all that a function does to its arguments.
        is_given_nothing = all(other.use != Use.PASSED for other in user.refs)
        if ref.use == Use.CALL and is_own and is_given_nothing and CALLED not in parts:
            found = [one for name in names or parts for one in self._find(name)]
            if found and depth < _DEEPEST and not any(self._runs(*one, depth) for one in found):
                return False
        is_value = parts[0] == UNKNOWN or (first is not None and len(parts) > 1)
        is_plain = parts[-1] in _ON_PLAIN_VALUES and not MUTATOR.fullmatch(parts[-1])
        is_on_a_value = is_value and is_plain and not (first and first.kind == Kind.IMPORT)
        return not (is_on_a_value or parts[-1] in _OF_A_PROPERTY)

    def _runs(self, tree: Snapshot, path: str, callee: Symbol, depth: int) -> bool:
        """Whether a call of the repository's own function or class may have an effect."""
        symbols = tree.symbols(path)
        load = symbols.get(callee.name + LOAD)
        if load and self.of(tree, path, load, depth + 1):
            return True
        if callee.kind == Kind.TYPE:
            makers = (symbols.get(f"{callee.name}.{name}") for name in _MAKES_AN_OBJECT)
            bases = (replace(ref, use=Use.CALL) for ref in callee.refs if ref.use == Use.BASE)
            return any(self._runs(tree, path, one, depth) for one in makers if one) or any(
                self._acts(tree, path, callee, ref, depth + 1) for ref in bases
            )
        refs = (ref for ref in callee.refs if not _is_on_a_new_object(ref))
        return callee.kind != Kind.FUNCTION or any(
            ref.use in (Use.WRITE, Use.IMPORT)
            or (ref.use in _CALLS and self._acts(tree, path, callee, ref, depth + 1))
            for ref in refs
        )

    def _registers_subclasses(self, name: str, depth: int) -> bool:
        bases = [found for found in self._find(name) if found[2].kind == Kind.TYPE]
        return (
            not bases
            or depth > _DEEPEST
            or any(
                f"{base.name}.__init_subclass__" in tree.symbols(path)
                or any(
                    value[-1] in ("type", "ABCMeta", "EnumMeta", "EnumType")
                    for value in base.values
                )
                or self.of(tree, path, base, depth + 1)
                for tree, path, base in bases
            )
        )


def _is_on_a_new_object(ref: Ref) -> bool:
    is_a_field = ref.use == Use.WRITE and ref.parts[0] == SELF and len(ref.parts) == 2
    return is_a_field or ref.parts == (SUPER, "__init__")
