"""The symbols that definitions make. Their `traits` tell the linker what else it must know.

in PREFIX    the namespace or suite that it lies in       runs       it calls something on import
object       its members are symbols, as a class's are    pure       marked as having no effect
open         it may have members that are not seen        unchecked  the compiler overlooks it
held         whoever holds its owner reaches it           erased     an import of types only
of CLASS     its value is an object of that class         abstract   a class or a member that is so
typed DIGEST its type is written out, whatever its body
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tree_sitter import Node

from gitgate.languages.core.facts import Kind, Parameter, Signature, Symbol, digest
from gitgate.languages.core.outline import Outline
from gitgate.languages.core.syntax import descendants, items, text
from gitgate.languages.javascript.references import (
    CLASSES,
    FUNCTIONS,
    Parts,
    References,
    bindings,
)
from gitgate.languages.javascript.spelling import bare, key_of, literal, tokens, type_named
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    INSTANCE,
    KEYS,
    MODULE,
    TYPE,
    WRAPPERS,
)

_SCALARS = ("number", "true", "false", "null", "undefined", "regex")


class Definitions:
    def __init__(self, source: bytes, is_typed: bool) -> None:
        self.outline = Outline()
        self._source, self._is_typed = source, is_typed
        self._scopes: list[str] = []  # the prefix of each namespace or suite around
        self._directives: list[str] = []  # comments about the next symbol
        self._forms: dict[str, list[set[str]]] = {}  # of each member: static, getter, setter

    def _scoped(self, name: str) -> str:
        return "".join(self._scopes[-1:]) + name

    def _add(
        self,
        name: str,
        kind: Kind,
        node: Node,
        code: Sequence[Node | None] = (),
        *,
        meaning: Iterable[str] = (),
        traits: Iterable[str] = (),
        this: Parts | None = None,
        outer_types: Iterable[str] = (),
        **details: Any,
    ) -> Symbol:
        used = References(self._source, this).read(code, outer_types)
        marks = {"runs": used.runs, "unchecked": used.is_unchecked or self._directives}
        traits = [*traits, *(f"in {scope}" for scope in reversed(self._scopes))]
        traits += (mark for mark, holds in marks.items() if holds)
        meaning, self._directives = [*self._directives, *meaning, *tokens(*code)], []
        name = re.sub(":+", ":", name)
        return self.outline.add(
            name, kind, node, meaning, used.refs, used.strings, traits=traits, **details
        )

    def _alias(self, name: str, node: Node, parts: Parts, *traits: str) -> None:
        meaning = [*parts, *traits]
        self._add(name, Kind.IMPORT, node, meaning=meaning, values=[parts], traits=traits)

    def _variable(self, node: Node, keyword: str) -> list[str]:
        target, annotation, value = map(node.child_by_field_name, ("name", "type", "value"))
        bound = list(bindings(target))
        parts = References(self._source).dotted(value) if value and not annotation else None
        is_fixed = keyword == "const" or bool(parts and parts[0].startswith(MODULE))
        comments = [one for one in node.children if one.type == "comment"]
        for name_node, way in bound:
            name = self._scoped(text(name_node))
            if parts and is_fixed and all(keys is not None for _, keys in bound):
                self._alias(name, node, (*parts, *(way or ())))
            elif value and name_node == target and (is_fixed or bare(value).type != "identifier"):
                self._value(name, node, value, [annotation, *comments], keyword)
            else:
                code = [None if name_node == target else target, annotation, value]
                self._add(name, Kind.VARIABLE, node, code, meaning=[keyword])
        return [text(name) for name, _ in bound]

    def _value(
        self,
        name: str,
        node: Node,
        value: Node,
        extras: Sequence[Node | None] = (),
        keyword: str = "const",
    ) -> None:
        """`extras` are what else belongs to the definition, such as its annotation."""
        inner, extras = bare(value), list(extras)
        while value != inner:
            value, *asserted = items(value)
            extras += asserted
        is_pure = any(one and one.type == "comment" and "__PURE__" in text(one) for one in extras)
        is_exact = keyword == "const" and not any(one and one.type != "comment" for one in extras)
        code, callee = [*extras, value], value.child_by_field_name("function")
        if callee and text(callee) == "Object.freeze":
            frozen = items(value.child_by_field_name("arguments"))
            if len(frozen) == 1 and frozen[0].type == "object":
                value, keyword = frozen[0], "frozen"
        if value.type in CLASSES:
            self._class(name, value, extras)
        elif value.type == "object":
            self._object(name, node, value, extras, keyword, is_exact)
        elif value.type in FUNCTIONS:
            signature = self._signature(value) if is_exact else None
            typed = _typed(value, extras)
            self._add(
                name,
                Kind.FUNCTION,
                node,
                code,
                meaning=[keyword],
                traits=typed,
                signature=signature,
            )
        elif is_exact and (parts := References(self._source).dotted(value)):
            self._alias(name, node, parts)
        elif keyword == "const" and _is_scalar(value) and name.count(".") <= self._dots(name):
            self._add(name, Kind.CONSTANT, node, code, entries=[("", digest(tokens(value)))])
        elif _wraps_function(value):
            self._add(name, Kind.FUNCTION, node, code, meaning=[keyword], traits=["pure"] * is_pure)
        else:
            traits = ["pure"] * is_pure + (_class_of(None, value) if is_exact else [])
            entries = _entries(value)
            self._add(
                name, Kind.VARIABLE, node, code, meaning=[keyword], traits=traits, entries=entries
            )

    def _dots(self, name: str) -> int:
        """Those in the name of a variable here; a name with more is an entry of a collection."""
        return self._scoped("").count(".") + name.startswith(f"{COMMONJS}.")

    def _object(
        self,
        name: str,
        node: Node,
        value: Node,
        extras: list[Node | None],
        keyword: str,
        is_exact: bool,
    ) -> None:
        keys, keyed = [], []
        for entry in value.named_children:
            key = key_of(entry.child_by_field_name("key") or entry.child_by_field_name("name"))
            key = text(entry) if entry.type == "shorthand_property_identifier" else key
            if key and "." not in key and "@" not in key:
                keyed.append((key, entry))
                keys.append(key)
            elif tokens(entry):
                is_barrel = name == COMMONJS and entry.type == "spread_element" and items(entry)
                if is_barrel and (parts := References(self._source).dotted(items(entry)[0])):
                    self._alias(f"* from {'.'.join(parts).lstrip(MODULE)}", entry, parts)
                else:
                    extras.append(entry)
                keys.append("...")
        traits = ["object"] if is_exact and "..." not in keys else ["object", "open"]
        unnamed = (found for one in extras if one and one.type == "pair" for found in _entries(one))
        self._add(
            name, Kind.VARIABLE, node, extras, meaning=[keyword], traits=traits, entries=unnamed
        )
        # The list of a module's exports matters only to those who take the module whole.
        self._add(name + KEYS, Kind.DOC if name == COMMONJS else Kind.VARIABLE, node, meaning=keys)
        for key, entry in keyed:
            # Under an annotation, a member's callers go by that and not by its own parameters.
            member = entry.child_by_field_name("value") or entry
            self._value(f"{name}.{key}", entry, member, keyword="const" if is_exact else "entry")

    def _class(self, name: str, node: Node, extras: list[Node | None]) -> None:
        body, own_name = node.child_by_field_name("body"), node.child_by_field_name("name")
        header = [one for one in node.children if one not in (body, own_name)]
        bases = [one.child_by_field_name("value") for one in _within(header, "extends_clause")]
        parents = [References(self._source).dotted(base) for base in bases if base]
        generics = [text(items(one)[0]) for one in _within(header, "type_parameter")]
        members, decorators = [], []
        for member in body.named_children if body else ():
            if member.type in ("decorator", "comment"):
                decorators += [member] if tokens(member) else []
            elif key := key_of(member.child_by_field_name("name")):
                members.append((key, member, [*decorators, member]))
                decorators = []
            else:
                extras += [*decorators, member]
                decorators = []
        is_open = None in parents or any(_within([*header, *extras], "decorator"))
        traits = ["class", *["open"] * is_open]
        traits += ["abstract"] * (node.type == "abstract_class_declaration")
        traits += ["indexed"] * any(one and one.type == "index_signature" for one in extras)
        shared: dict[str, Any] = {"this": (name, INSTANCE), "outer_types": generics}
        own = list(filter(None, parents))
        self._add(name, Kind.TYPE, node, [*extras, *header], values=own, traits=traits, **shared)
        for key, member, code in members:
            self._member(name, key, member, code, generics)
        written = re.findall(r"\bthis\.(#?[\w$]+)\s*(?:\?\?|\|\|)?=(?!=)", text(body))
        assigned: dict[str, list[str]] = {key: [] for key in written}
        for parameter in _within([body], "required_parameter", "optional_parameter"):
            if parameter.children[0].type in ("accessibility_modifier", "readonly", "decorator"):
                target, annotation = map(parameter.child_by_field_name, ("pattern", "type"))
                assigned[text(target)] = _class_of(annotation, None)
        for key, marks in assigned.items():
            if f"{name}.{key}" not in self.outline.symbols:
                self._add(f"{name}.{key}", Kind.ATTRIBUTE, node.children[0], traits=marks)

    def _member(
        self, owner: str, key: str, node: Node, code: list[Node], generics: list[str]
    ) -> None:
        words, value = {one.type for one in node.children}, node.child_by_field_name("value")
        function = value or node
        is_method = function.type in FUNCTIONS
        is_plain = is_method and not words & {"get", "set", "type_annotation" if value else ""}
        is_constant = value is not None and words >= {"static", "readonly"} and _is_scalar(value)
        is_held = not is_method or "abstract" in words or "decorator" in {code[0].type, *words}
        traits = ["held" if is_held else "method", *sorted(words & {"static", "abstract"})]
        traits += _class_of(node.child_by_field_name("type"), value) if self._is_typed else []
        traits += _typed(function, [one for one in node.children if value and one != value])
        symbol = self._add(
            f"{owner}.{key}",
            Kind.FUNCTION if is_method else Kind.CONSTANT if is_constant else Kind.VARIABLE,
            node,
            code,
            traits=traits,
            this=(owner,) if "static" in words else (owner, INSTANCE),
            outer_types=generics,
            signature=self._signature(function) if is_plain else None,
        )
        forms = self._forms.setdefault(symbol.name, [])
        forms.append(words & {"static", "get", "set"})
        apart = forms[0] ^ forms[1] if len(forms) == 2 else set()
        if "static" in apart or apart == {"get", "set"}:
            symbol.definitions = 1  # They share a name, and do not clash.
        if is_method and self._is_typed:
            body = function.child_by_field_name("body")
            declared = tokens(*(one for one in function.children if one != body))
            self._add(f"{owner}.{key}{TYPE}", Kind.DOC, node.children[0], meaning=declared)

    def _signature(self, function: Node) -> Signature | None:
        """JavaScript takes any number of arguments, so only TypeScript has signatures."""
        if not self._is_typed:
            return None
        parameters: list[Parameter] = []
        has_rest = False
        lone = function.child_by_field_name("parameter")
        for one in [lone] if lone else items(function.child_by_field_name("parameters")):
            target = one.child_by_field_name("pattern") or one
            has_rest |= target.type == "rest_pattern"
            is_optional = one.type == "optional_parameter" or bool(
                one.child_by_field_name("value") or re.search(r"[:|] void$", text(one))
            )
            if target.type not in ("this", "rest_pattern"):
                name = text(target) if target.type == "identifier" else f"#{len(parameters) + 1}"
                parameters.append(Parameter(name, not is_optional, by_name=False))
        return Signature(tuple(parameters), has_rest)

    def _type(self, name: str, node: Node) -> None:
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        fields = (one for one in items(body) if one.type == "property_signature")
        entries = [(f".{key_of(f.child_by_field_name('name'))}", digest(tokens(f))) for f in fields]
        self._add(name + TYPE, Kind.TYPE, node, [node], entries=entries)
        for method in (one for one in items(body) if one.type == "method_signature"):
            member = f"{name}{TYPE}.{key_of(method.child_by_field_name('name'))}"
            self._add(member, Kind.DOC, method, signature=self._signature(method))

    def _enum(self, name: str, node: Node) -> None:
        body = items(node.child_by_field_name("body"))
        keys = [key_of(member.child_by_field_name("name") or member) for member in body]
        meaning = [node.children[0].type, *map(str, keys)]
        self._add(name, Kind.TYPE, node, meaning=meaning, traits=["enum"])
        self._scopes.append(f"{name}.")
        for key, member in zip(keys, body, strict=True):
            value = member.child_by_field_name("value")
            kind = Kind.CONSTANT if value and _is_scalar(value) else Kind.VARIABLE
            self._add(f"{name}.{key}", kind, member, [value], traits=["held"])
        self._scopes.pop()


def _within(nodes: Iterable[Node | None], *kinds: str) -> list[Node]:
    return [found for node in nodes if node for found in descendants(node, kinds)]


def _class_of(annotation: Node | None, value: Node | None) -> list[str]:
    maker = value.child_by_field_name("constructor") if value else None
    name = type_named(annotation) if annotation else text(maker)
    return [f"of {name}"] if name and name.isidentifier() else []


def _typed(function: Node, extras: Iterable[Node | None]) -> list[str]:
    if not function.child_by_field_name("return_type"):
        return []
    header = (one for one in function.children if one != function.child_by_field_name("body"))
    return [f"typed {digest(tokens(*extras, *header))}"]


def _wraps_function(value: Node) -> bool:
    """As `memo(() => ...)` does. Other calls that take a function may make a collection."""
    callee = text(value.child_by_field_name("function")).rpartition(".")[2]
    passed = items(value.child_by_field_name("arguments")) if callee in WRAPPERS else []
    return any(one.type in FUNCTIONS or _wraps_function(one) for one in passed[:1])


def _entries(node: Node, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The keys of literals that are not split into symbols, such as the one given to a call."""
    child = node.child_by_field_name
    passed = items(child("arguments"))[:1]
    if text(child("constructor")) == "Map":
        rows = items(passed[0]) if passed and passed[0].type == "array" else []
        for row in (row for row in rows if row.type == "array" and items(row)):
            yield f"{prefix}[{key_of(items(row)[0])}]", digest(tokens(row))
    elif node.type == "pair" and (value := child("value")):
        key = f"{prefix}.{key_of(child('key')) or text(child('key'))}"
        yield key, digest(tokens(value))
        yield from _entries(value, key)
    else:
        for inner in items(node) if node.type == "object" else passed:
            yield from _entries(inner, prefix)


def _is_scalar(value: Node) -> bool:
    if value.type in ("unary_expression", "binary_expression", "parenthesized_expression"):
        return all(map(_is_scalar, items(value)))
    return value.type in _SCALARS or literal(value) is not None
