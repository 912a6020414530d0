"""The names that a piece of code uses, with local variables replaced by their types.

A reference is a chain. It starts with a name, `this`, `super`, UNKNOWN, or TYPED and a type's name.
Members follow. A call's name is followed by "(" and the types of its arguments, and a constructor
is called `new`.
"""

from collections.abc import Callable, Iterable

from tree_sitter import Node

from gitgate.languages.core.facts import Ref, Use
from gitgate.languages.core.syntax import descendants, items, line_of, text
from gitgate.languages.java.grammar import (
    ANNOTATIONS,
    ANY_ARGUMENTS,
    LAMBDA,
    TEXT,
    TYPE_DECLARATIONS,
    TYPED,
    UNKNOWN,
    Chain,
    Scope,
    child,
    dotted,
    members,
    of_kind,
    supertypes,
    terms_of,
    text_pattern,
    type_name,
    with_type_variables,
)
from gitgate.languages.java.vocabulary import FINDS_MEMBER, LOADS_CLASS, PRIMITIVES, TAKES

_BASES = "<bases>"  # in a scope: the supertypes of the anonymous and local classes around it
_LONGEST_ALIAS = 12
_CHAINS = {
    *("identifier", "this", "field_access", "method_invocation", "method_reference"),
    *("object_creation_expression", "class_literal"),
}
_SCOPES = {
    *("block", "constructor_body", "for_statement", "catch_clause", "switch_block", "switch_rule"),
    *("method_declaration", "constructor_declaration", "compact_constructor_declaration"),
}
_NAMELESS = ("break_statement", "continue_statement", "line_comment", "block_comment")
_LITERALS = {
    "string_literal": "String",
    "character_literal": "char",
    "true": "boolean",
    "false": "boolean",
}
_MENDED_CALLS = {"$uper": "super", "$his": "this"}


class References:
    """Walks without recursion, as expressions can be thousands of terms deep."""

    def __init__(self, nodes: Iterable[Node | None], scope: Scope) -> None:
        self.refs: list[Ref] = []
        self.strings: list[str] = []
        self._pending: list[tuple[Node, Scope]] = []
        self._push(nodes, dict(scope))
        while self._pending:
            node, scope = self._pending.pop()
            if (kind := node.type) in _CHAINS:
                self._use(node, scope)
            elif visit := _VISITORS.get(kind):
                visit(self, node, scope)
            elif kind in _SCOPES:
                name = child(node, "name")
                inner = (part for part in node.named_children if part != name)
                self._push(inner, with_type_variables(node, scope))
            elif kind not in _NAMELESS:
                self._push(node.named_children, scope)

    def _push(self, nodes: Iterable[Node | None], scope: Scope) -> None:
        self._pending += reversed([(node, scope) for node in nodes if node])

    def _add(
        self, chain: Chain, node: Node, scope: Scope, use: Use = Use.READ, optional: bool = False
    ) -> None:
        if chain != (UNKNOWN,) and chain != (TYPED, UNKNOWN):
            bases = scope.get(_BASES, ())
            self.refs.append(Ref(chain, line_of(node), use, optional=optional, local_bases=bases))

    def _use(self, node: Node, scope: Scope, use: Use = Use.READ) -> Chain:
        chain = self._chain(node, scope)
        if node.type != "identifier" or text(node) not in scope:
            self._add(chain, node, scope, use)
        return chain

    def _chain(self, node: Node | None, scope: Scope) -> Chain:
        """What an expression names. The expressions inside it are left to be walked."""
        tail: list[str] = []  # backwards
        while node:
            kind, inner = node.type, items(node)
            if kind == "field_access":
                tail.append(text(child(node, "field")))
                tail += ["super" for one in inner[1:] if one.type == "super"]
                node = child(node, "object")
            elif kind == "method_invocation":
                name, receiver = text(child(node, "name")), child(node, "object")
                self._reflection(name, node, scope)
                self._push([child(node, "type_arguments")], scope)
                tail.append(self._arguments(node, scope))
                tail += ["new", _MENDED_CALLS[name]] if name in _MENDED_CALLS else [name]
                tail += ["super" for one in inner[1:] if one.type == "super"]
                node = receiver
            elif kind == "method_reference" and inner:
                self._add((LAMBDA,), node, scope)
                self._push(of_kind(node, "type_arguments"), scope)
                self._reflection(name := text(node.children[-1]), node, scope)
                tail += (ANY_ARGUMENTS, name)
                node = inner[0]
            elif kind == "parenthesized_expression" and inner:
                node = inner[0]
            else:
                return (*self._head(node, scope), *reversed(tail))
        return tuple(reversed(tail)) or (UNKNOWN,)

    def _head(self, node: Node, scope: Scope) -> Chain:
        if (kind := node.type) in ("identifier", "this", "super"):
            name = text(node)
            return scope.get(name) or scope.get(TYPED + name) or (name,)
        if kind == "object_creation_expression":
            return self._creation(node, scope)
        if kind == "class_literal":
            return TYPED, type_name(node.children[0], scope).rstrip("[]"), "class"
        self._push([node], scope)
        if kind == "cast_expression" and len(node.children_by_field_name("type")) == 1:
            return TYPED, type_name(child(node, "type"), scope)
        if kind.endswith(("_type", "type_identifier")):
            return TYPED, type_name(node, scope)
        return (TYPED, "String") if kind == "string_literal" else (UNKNOWN,)

    def _creation(self, node: Node, scope: Scope) -> Chain:
        made, arguments = child(node, "type"), self._arguments(node, scope)
        name, bodies = type_name(made, scope), of_kind(node, "class_body")
        is_inner = node.children[0].type != "new"  # as in `outer.new Inner()`
        done = (child(node, "arguments"), *bodies, made if is_inner else None)
        self._push((part for part in node.named_children if part not in done), scope)
        for body in bodies:
            self._class_body(body, [name], scope)
        if bodies and not is_inner:
            self._add((TYPED, name, "new", arguments), node, scope, optional=True)
            return (UNKNOWN,)
        return (UNKNOWN, name) if is_inner else (TYPED, name, "new", arguments)

    def _arguments(self, call: Node, scope: Scope) -> str:
        arguments = items(child(call, "arguments"))
        self._push(arguments, scope)
        return "(" + ",".join(_scalar_type(argument, scope) for argument in arguments)

    def _reflection(self, name: str, call: Node, scope: Scope) -> None:
        if name in LOADS_CLASS or name in FINDS_MEMBER or name == "getBundle":
            given = items(child(call, "arguments"))[name.startswith("find") :]
            pattern = text_pattern(terms_of(given[0])) if given else "*"
            if name == "getBundle":
                self.strings.append(f"{pattern.replace('.', '/')}*.properties")
            elif "Charset" not in text(child(call, "object"))[-7:]:
                self._add((TEXT, name, pattern), call, scope)

    def _class_body(self, body: Node | None, bases: list[str], scope: Scope) -> None:
        """An anonymous or local class is part of the symbol that it is written in."""
        if body is None:
            return
        inside = members(body)
        methods = [text(child(one, "name")) for one in inside if one.type == "method_declaration"]
        for base in bases:
            self._add((TYPED, base, *methods), body, scope, Use.BASE)
        scope = scope | {_BASES: (*(bases or [UNKNOWN]), *scope.get(_BASES, ()))}
        for one in inside:
            if one.type in TYPE_DECLARATIONS:
                scope[TYPED + text(child(one, "name"))] = (UNKNOWN,)
            for declarator in one.children_by_field_name("declarator"):
                scope[text(child(declarator, "name"))] = (UNKNOWN,)
        self._push(inside, scope)

    def _local_class(self, node: Node, scope: Scope) -> None:
        name, body = child(node, "name"), child(node, "body")
        scope[TYPED + text(name)] = (UNKNOWN,)
        scope = with_type_variables(node, scope)
        for component in items(child(node, "parameters")):
            scope[text(child(component, "name"))] = (UNKNOWN,)
        self._class_body(body, [type_name(base, scope) for base in supertypes(node)], scope)
        self._push((part for part in node.named_children if part not in (name, body)), scope)

    def _enum_constant(self, node: Node, scope: Scope) -> None:
        self._add(("this", "new", self._arguments(node, scope)), node, scope)
        self._push(of_kind(node, "modifiers"), scope)
        self._class_body(child(node, "body"), ["this"], scope)

    def _constructor_call(self, node: Node, scope: Scope) -> None:
        self._push([child(node, "object")], scope)
        called = text(child(node, "constructor"))
        self._add((called, "new", self._arguments(node, scope)), node, scope)

    def _type(self, node: Node, scope: Scope) -> None:
        if (name := type_name(node, scope)) not in PRIMITIVES:
            self._add((TYPED, name), node, scope, Use.NAMED)
        if node.type == "scoped_type_identifier":
            self._push(descendants(node, ("type_arguments", *ANNOTATIONS)), scope)

    def _annotation(self, node: Node, scope: Scope) -> None:
        name = dotted(child(node, "name"))
        self._add((TYPED, name), node, scope, Use.DECORATOR)
        for argument in items(child(node, "arguments")):
            if argument.type == "element_value_pair":
                self._add((TYPED, name, text(child(argument, "key")), "("), argument, scope)
            self._push([child(argument, "value") or argument], scope)

    def _variables(self, node: Node, scope: Scope) -> None:
        declared = type_name(child(node, "type"), scope)
        declarators = node.children_by_field_name("declarator") or [node]
        for declarator in declarators:
            name, value = text(child(declarator, "name")), child(declarator, "value")
            scope[name] = (TYPED, UNKNOWN if child(declarator, "dimensions") else declared)
            if value and value.type in _CHAINS and declared == UNKNOWN:
                alias = self._use(value, scope)
                is_inferred = text(child(node, "type")) in ("var", "val")
                scope[name] = alias if is_inferred and len(alias) < _LONGEST_ALIAS else (UNKNOWN,)
            else:
                self._push([value], scope)
        self._push([*of_kind(node, "modifiers"), child(node, "type")], scope)
        if node.type == "resource" and not child(node, "name"):
            self._push(node.named_children, scope)

    def _untyped_variable(self, node: Node, scope: Scope) -> None:
        """A caught exception, the rest of the arguments, or a lambda's parameters."""
        for part in items(node):
            if part.type in ("identifier", "variable_declarator"):
                scope[text(child(part, "name") or part)] = (UNKNOWN,)
            else:
                self._push([part], scope)

    def _pattern_variable(self, node: Node, scope: Scope) -> None:
        inner = items(node)
        if len(inner) > 1 + (node.type == "instanceof_expression") and (
            inner[-1].type == "identifier"
        ):
            name = text(inner.pop())
            # Its scope follows the flow of control, so a field of that name may be meant later.
            self._add((name,), node, scope, optional=True)
            scope[name] = (UNKNOWN,)
        self._push(inner, scope)

    def _record_pattern(self, node: Node, scope: Scope) -> None:
        record, *rest = items(node)
        name = type_name(record, scope).replace("$", ".")
        self._add((TYPED, name, "new", ANY_ARGUMENTS), node, scope)
        self._push(rest, scope)

    def _for_each(self, node: Node, scope: Scope) -> None:
        inner = scope | {text(child(node, "name")): (TYPED, type_name(child(node, "type"), scope))}
        self._push([child(node, "body")], inner)
        self._push([*of_kind(node, "modifiers"), child(node, "type"), child(node, "value")], scope)

    def _try(self, node: Node, scope: Scope) -> None:
        self._push(of_kind(node, "catch_clause", "finally_clause"), scope)
        self._push([child(node, "resources"), child(node, "body")], dict(scope))

    def _lambda(self, node: Node, scope: Scope) -> None:
        self._add((LAMBDA,), node, scope)
        parameters, scope = child(node, "parameters"), dict(scope)
        if parameters and parameters.type == "identifier":
            scope[text(parameters)], parameters = (UNKNOWN,), None
        self._push([parameters, child(node, "body")], scope)

    def _switch(self, node: Node, scope: Scope) -> None:
        self._push([body := child(node, "body")], scope)
        chosen = self._chain(child(node, "condition"), scope)
        self._add(chosen, node, scope)
        for label in (label for case in items(body) for label in of_kind(case, "switch_label")):
            for name in of_kind(label, "identifier"):
                self._add((*chosen[: 4 * _LONGEST_ALIAS], text(name)), name, scope, Use.PATCHED)

    def _case(self, node: Node, scope: Scope) -> None:
        for name in of_kind(node, "identifier"):
            self._add((text(name),), name, scope, optional=True)
        self._push((part for part in node.named_children if part.type != "identifier"), scope)

    def _assignment(self, node: Node, scope: Scope) -> None:
        target, *values = items(node)
        while target.type == "array_access":
            target, *indices = items(target)
            values += indices
        self._push(values, scope)
        self._use(target, scope, Use.WRITE)

    def _labelled(self, node: Node, scope: Scope) -> None:
        self._push(items(node)[1:], scope)

    def _text(self, node: Node, scope: Scope) -> None:
        terms = terms_of(node)
        self.strings.append(text_pattern(terms))
        for term in terms:
            if term.type != "string_literal":
                self._push(term.named_children if term == node else [term], scope)


def _scalar_type(node: Node, scope: Scope) -> str:
    if node.type == "identifier":
        bound = scope.get(text(node), ())
        return bound[1] if len(bound) == 2 and bound[0] == TYPED and bound[1] in TAKES else UNKNOWN
    if node.type.endswith("integer_literal"):
        return "long" if text(node).endswith(("l", "L")) else "int"
    if node.type == "decimal_floating_point_literal":
        return "float" if text(node).endswith(("f", "F")) else "double"
    return _LITERALS.get(node.type, UNKNOWN)


_VISITORS: dict[str, Callable[[References, Node, Scope], None]] = {
    kind: visit
    for kinds, visit in (
        (" ".join(TYPE_DECLARATIONS), References._local_class),
        (" ".join(ANNOTATIONS), References._annotation),
        ("enum_constant", References._enum_constant),
        ("explicit_constructor_invocation", References._constructor_call),
        ("type_identifier scoped_type_identifier", References._type),
        (
            "local_variable_declaration field_declaration constant_declaration",
            References._variables,
        ),
        ("formal_parameter resource", References._variables),
        ("catch_formal_parameter spread_parameter", References._untyped_variable),
        ("inferred_parameters", References._untyped_variable),
        ("instanceof_expression type_pattern", References._pattern_variable),
        ("record_pattern_component", References._pattern_variable),
        ("record_pattern", References._record_pattern),
        ("enhanced_for_statement", References._for_each),
        ("try_with_resources_statement", References._try),
        ("lambda_expression", References._lambda),
        ("switch_expression", References._switch),
        ("switch_label", References._case),
        ("assignment_expression update_expression", References._assignment),
        ("labeled_statement", References._labelled),
        ("string_literal binary_expression", References._text),
    )
    for kind in kinds.split()
}
