"""A file's symbols.

A type is `Outer.Inner` and a field `Type.name`. A method is `Type.name()`, or `Type.name()@int`
where it is overloaded; a constructor is the method `new`. `values` holds the supertypes of a type,
the type of a field, and the result and the parameters of a method.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from gitgate.languages.core.facts import FileFacts, Kind, Ref, Symbol, Use, digest
from gitgate.languages.core.outline import Outline
from gitgate.languages.core.syntax import UnreadableError, descendants, items, line_of, text
from gitgate.languages.java.grammar import (
    ANNOTATIONS,
    TYPE_DECLARATIONS,
    TYPED,
    UNKNOWN,
    Scope,
    child,
    dotted,
    meaning_of,
    members,
    mend,
    modifiers_of,
    of_kind,
    parameter_name,
    parameter_type,
    supertypes,
    tokens,
    type_name,
    with_type_variables,
)
from gitgate.languages.java.references import References
from gitgate.languages.java.vocabulary import PRIMITIVES

PACKAGE, MODULE, STRAY = "<package>", "<module>", "<statement>"
SHAPE = "@shape"  # after a method's name: changes with the declarations, and not with the bodies
AS_LAMBDA = "@lambda"  # after an interface's name: what a lambda for it has to fit
_NAMES = ("identifier", "scoped_identifier")
_METHODS = (
    *("method_declaration", "annotation_type_element_declaration"),
    *("constructor_declaration", "compact_constructor_declaration"),
)
_COMPUTED = ("method_invocation", "object_creation_expression", "switch_expression")


def extract(source: bytes, suffix: str) -> FileFacts:
    file = _File()

    def split(root: Node) -> None:
        try:
            file.split(root)
        except (IndexError, ValueError) as error:  # Recovery left a node without its usual parts.
            raise UnreadableError("it does not parse") from error

    return file.outline.read("java", source, split, mend)


def import_name(name: str, is_static: bool = False) -> str:
    return f"<import {'static ' * is_static}{name}>"


@dataclass
class _Method:
    node: Node
    parameters: list[Node]
    result: str
    scope: Scope
    traits: list[str]
    head: list[Node]
    body: Node | None = None
    refs: list[Ref] = field(default_factory=list)  # those that are implied

    @property
    def key(self) -> str:
        return ",".join(parameter_type(one, {}) for one in self.parameters)


class _File:
    def __init__(self) -> None:
        self.outline = Outline()
        self._package = ""

    def split(self, root: Node) -> None:
        self._imports(of_kind(root, "import_declaration"))
        for node in root.named_children:
            if node.type == "package_declaration":
                self._package = "".join(map(dotted, of_kind(node, *_NAMES)))
                marks = of_kind(node, *ANNOTATIONS)
                kind = Kind.EFFECT if marks else Kind.ATTRIBUTE
                self._add(PACKAGE, kind, node, tokens(node), marks, {}, [(self._package,)])
            elif node.type in TYPE_DECLARATIONS:
                self._type(node, "", {})
            elif node.type == "module_declaration":
                provided = descendants(node, ["provides_module_directive"])
                services = [tuple(map(dotted, items(one))) for one in provided]
                self.outline.add(MODULE, Kind.EFFECT, node, tokens(node), values=services)
            elif node.type != "import_declaration" and (meaning := tokens(node)):
                self._add(STRAY, Kind.EFFECT, node, meaning, [node], {})

    def _add(
        self,
        name: str,
        kind: Kind,
        node: Node,
        meaning: list[str],
        code: Iterable[Node | None],
        scope: Scope,
        values: Iterable[tuple[str, ...]] = (),
        traits: Iterable[str] = (),
        refs: Iterable[Ref] = (),
        entries: Iterable[tuple[str, str]] = (),
    ) -> Symbol:
        used, before = References(code, scope), self.outline.symbols.get(name)
        if before and kind != Kind.EFFECT and before.digest == digest(meaning):
            traits = [*traits, "twice"]
        return self.outline.add(
            name,
            kind,
            node,
            meaning,
            [*used.refs, *refs],
            used.strings,
            values=values,
            traits=traits,
            entries=entries,
        )

    def _imports(self, nodes: list[Node]) -> None:
        """In a fixed order, and once each, as neither order nor repetition has any effect."""
        found = {(dotted(n), n.children[1].type, bool(of_kind(n, "asterisk"))): n for n in nodes}
        for (target, second_word, is_wildcard), node in sorted(found.items()):
            is_static = second_word == "static"
            is_wildcard |= target.startswith("module.")
            name = f"{target}.*" if is_wildcard else target.rpartition(".")[2]
            traits = ["static"] * is_static + ["wildcard"] * is_wildcard
            symbol = self.outline.add(
                import_name(name, is_static),
                Kind.IMPORT,
                node,
                [target],
                values=[(target,)],
                traits=traits,
            )
            if is_static:  # Methods of one name may come from several classes.
                symbol.definitions = 1

    def _type(self, node: Node, outer: str, scope: Scope, implied: Iterable[str] = ()) -> None:
        label, body = child(node, "name") or node, child(node, "body")
        name, kind = f"{outer}.{text(label)}".lstrip("."), TYPE_DECLARATIONS[node.type]
        scope, components = with_type_variables(node, scope), child(node, "parameters")
        bases, permitted = supertypes(node), items(next(iter(items(child(node, "permits"))), None))
        refs = [Ref((TYPED, type_name(one, {})), line_of(one), Use.IMPORT) for one in permitted]
        refs += [Ref((TYPED, type_name(one, {})), line_of(one), Use.IMPORT) for one in bases]
        arguments = [inner for base in bases for inner in of_kind(base, "type_arguments")]
        head = meaning_of(part for part in node.children if part not in (body, components))
        symbol = self._add(
            name,
            Kind.TYPE,
            label,
            [self._package, *head],
            [*of_kind(node, "modifiers", "type_parameters"), *arguments],
            scope,
            [(type_name(base, {}),) for base in bases],
            [kind, *implied, *modifiers_of(node), *["extends"] * bool(child(node, "superclass"))],
            refs,
        )
        symbol.line, symbol.end = line_of(node), node.end_point[0] + 1
        is_interface = kind in ("interface", "annotation_type")
        methods: dict[str, list[_Method]] = defaultdict(list)
        for member in members(body):
            if member.type in TYPE_DECLARATIONS:
                self._type(member, name, scope, ["static"] * is_interface)
            elif member.type in _METHODS:
                called = "new" if "constructor" in member.type else text(child(member, "name"))
                methods[called].append(_method(member, components, scope, is_interface))
            elif member.type in ("field_declaration", "constant_declaration"):
                self._fields(member, name, scope, ["static", "final"] * is_interface)
            elif member.type == "enum_constant":
                constant = f"{name}.{text(child(member, 'name'))}"
                details = ([member], scope, [(text(label),)], ["static", "enumerated"])
                self._add(constant, Kind.VARIABLE, member, tokens(member), *details)
            else:
                is_static = member.type == "static_initializer"
                block = f"{name}.<{'static ' * is_static}initialiser>"
                traits, keys = ["static"] * is_static, _keys(member)
                meaning = tokens(member)
                self._add(
                    block, Kind.EFFECT, member, meaning, [member], scope, (), traits, (), keys
                )
        if not is_interface:
            self._implied_members(label, name, items(components), scope, methods)
        for called, overloads in methods.items():
            self._overloads(f"{name}.{called}()", overloads)
        abstract = [one for group in methods.values() for one in group if "abstract" in one.traits]
        if kind == "interface" and len(abstract) == 1:
            self.outline.add(name + AS_LAMBDA, Kind.ATTRIBUTE, label, meaning_of(abstract[0].head))

    def _implied_members(
        self,
        label: Node,
        owner: str,
        components: list[Node],
        scope: Scope,
        methods: dict[str, list[_Method]],
    ) -> None:
        """The default constructor; or a record's fields, accessors and canonical constructor."""
        for one in components:
            name, held = parameter_name(one), parameter_type(one, scope).replace("...", "[]")
            read = [Ref((name,), line_of(one))]
            place = [Ref((UNKNOWN,), line_of(one))]
            details = ([one], scope, [(held,)], modifiers_of(one), place)
            self._add(f"{owner}.{name}", Kind.VARIABLE, one, tokens(one), *details)
            if all(method.parameters for method in methods[name]):
                methods[name].append(_Method(one, [], held, scope, ["implied"], [one], None, read))
        made = _Method(label, components, UNKNOWN, scope, ["implied"], components)
        made.refs.append(Ref(("super", "new", "("), line_of(label)))
        if all(components and method.key != made.key for method in methods["new"]):
            methods["new"].append(made)

    def _fields(self, node: Node, owner: str, scope: Scope, implied: list[str]) -> None:
        shared = [*of_kind(node, "modifiers"), child(node, "type")]
        traits, held = [*implied, *modifiers_of(node)], type_name(child(node, "type"), scope)
        for declarator in node.children_by_field_name("declarator"):
            value = child(declarator, "value")
            own = UNKNOWN if child(declarator, "dimensions") else held
            is_constant = value and "final" in traits and _is_scalar(own, value)
            # Having a reference makes a field's place count, as it does for a serialiser.
            place = [] if "static" in traits else [Ref((UNKNOWN,), line_of(node))]
            self._add(
                f"{owner}.{text(child(declarator, 'name'))}",
                Kind.CONSTANT if is_constant else Kind.VARIABLE,
                node,
                meaning_of([*shared, declarator]),
                [*shared, value],
                scope,
                [(own,)],
                traits,
                place,
                [("", digest(meaning_of([value])))] if is_constant else _keys(declarator),
            )

    def _overloads(self, name: str, overloads: list[_Method]) -> None:
        """A lone method keeps its name when its parameters change, so both sides' edits meet."""
        overloads.sort(key=lambda method: method.key)
        is_lone, symbols = overloads[0].key == overloads[-1].key, []
        for one in overloads:
            meaning = meaning_of([*one.head, one.body])
            types = tuple(parameter_type(parameter, one.scope) for parameter in one.parameters)
            symbol = self._add(
                name if is_lone else f"{name}@{one.key}",
                Kind.TYPE if "implied" in one.traits else Kind.FUNCTION,
                one.node,
                meaning,
                [*one.head, one.body],
                one.scope,
                [(one.result,), types],
                one.traits,
                one.refs,
                [(f" with the parameters ({one.key})", digest(meaning))],
            )
            symbols.append(symbol)
        heads = [token for one in overloads for token in (*meaning_of(one.head), *one.traits)]
        self.outline.add(name + SHAPE, Kind.ATTRIBUTE, overloads[0].node, heads)
        if not is_lone:  # Findings about any of the overloads are filed under the plain name.
            digests = [symbol.digest for symbol in symbols]
            entries = [entry for symbol in symbols for entry in symbol.entries]
            group = self.outline.add(name, Kind.ATTRIBUTE, one.node, digests, entries=entries)
            group.line, group.end = min(s.line for s in symbols), max(s.end for s in symbols)


def _method(node: Node, components: Node | None, scope: Scope, in_interface: bool) -> _Method:
    body, name, traits = child(node, "body"), child(node, "name"), modifiers_of(node)
    scope, is_compact = with_type_variables(node, scope), node.type.startswith("compact")
    listed = components if is_compact else child(node, "parameters")
    parameters = of_kind(listed, "formal_parameter", "spread_parameter")
    parameters = [one for one in parameters if parameter_name(one) != "this"]
    head = [part for part in items(node) if part not in (body, name)] + parameters * is_compact
    traits += ["public"] * (in_interface and "private" not in traits)
    traits += ["abstract"] * (in_interface and not body and not child(node, "value"))
    result = UNKNOWN if child(node, "dimensions") else type_name(child(node, "type"), scope)
    method = _Method(node, parameters, result, scope, traits, head, body)
    if "constructor" in node.type and not of_kind(body, "explicit_constructor_invocation"):
        is_mended = re.search(r"\$(uper|his)\(", text(body))
        method.refs += [] if is_mended else [Ref(("super", "new", "("), line_of(node))]
    return method


def _is_scalar(held: str, value: Node) -> bool:
    if held in PRIMITIVES or held == "String":
        return not any(descendants(value, _COMPUTED))
    return value.type.endswith("_literal") and value.type not in ("class_literal", "null_literal")


def _keys(node: Node) -> list[tuple[str, str]]:
    """The keys that a field's value or an initialiser puts in a map, with digests of the values."""
    keys: list[tuple[str, str]] = []
    for call in descendants(node, ["method_invocation"]):
        name, into = text(child(call, "name")), text(child(call, "object"))
        given = items(child(call, "arguments"))
        if name == "ofEntries":
            given = [part for entry in given for part in items(child(entry, "arguments"))]
        elif not (name == "put" or (name == "of" and into.endswith("Map"))):
            continue
        place = f" {into}" * (name == "put")
        pairs = zip(given[::2], given[1::2], strict=False)
        literal = ((key, value) for key, value in pairs if key.type.endswith("_literal"))
        keys += ((f"{place}[{text(key)}]", digest(tokens(value))) for key, value in literal)
    return keys
