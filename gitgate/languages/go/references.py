"""The references and strings of one declaration, with its local names resolved."""

import re
from collections.abc import Callable

from tree_sitter import Node

from gitgate.languages.core.facts import Call, Ref, Use
from gitgate.languages.core.scopes import Scopes
from gitgate.languages.core.syntax import descendants, items, line_of, text
from gitgate.languages.go.vocabulary import (
    COLLECTION,
    ELEMENT,
    INSTANCE,
    KEY,
    MENDED_NEW,
    OWN_PROGRAM,
    PREDECLARED,
    RESULT,
    STARTS_PROGRAM,
    UNKNOWN,
    UNTYPED,
    Chain,
)

STRINGS = ("interpreted_string_literal", "raw_string_literal")
_NAMES = ("identifier", "type_identifier", "package_identifier")
_LISTS = ("slice_type", "array_type", "implicit_length_array_type", "map_type")
_CHANGES_ITS_ARGUMENT = (("delete",), ("clear",), ("copy",), ("close",))
_FORMAT_VERB = re.compile(r"%[\d.]*[sdvq]")
_LONGEST_CHAIN = 12
_ANY_NUMBER = 0  # of results


def child(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def names_of(node: Node) -> list[Node]:
    return [name for name in node.children_by_field_name("name") if name.is_named]


def result_count(function: Node) -> int:
    result = child(function, "result")
    if result is None or result.type != "parameter_list":
        return int(result is not None)
    return sum(len(names_of(one)) or 1 for one in items(result))


def _then(chain: Chain, step: str) -> Chain:
    if chain[0] == UNKNOWN or len(chain) >= _LONGEST_CHAIN:
        return (UNKNOWN, step) if step.isidentifier() else UNTYPED
    return (*chain, step)


def _collection(element: Chain) -> Chain:
    return UNTYPED if element[0] in PREDECLARED else _then(element, COLLECTION)


def _spelled(node: Node) -> str:
    """An expression as text, with `*` for what is computed."""
    return _FORMAT_VERB.sub("*", text(node)[1:-1]) if node.type in STRINGS else "*"


class References:
    def __init__(self) -> None:
        self.refs: list[Ref] = []
        self.strings: list[str] = []
        self.shapes: list[str] = []  # meaning that tokens lose with their semicolons
        self._locals = Scopes[Chain]()
        self._predeclared: set[str] = set()
        self._results = 0
        self._later = False

    def read(self, node: Node | None, use: Use = Use.READ, results: int = 1) -> Chain:
        """Notes all that a node refers to. Gives what it stands for."""
        if node is None:
            return UNTYPED
        kind = node.type
        if kind == "call_expression":
            return self._call(node, child(node, "function"), results)
        # To the grammar, `F[T](x)` is a conversion.
        callee = child(node, "type") if kind == "type_conversion_expression" else None
        if callee and callee.type == "generic_type":
            return self._call(node, callee, results)
        if kind == "unary_expression":
            return self._unary(node, use)
        if kind == "func_literal":
            outer, self._later = self._later, self._later or use == Use.READ
            self.function(node)
            self._later = outer
        elif handler := _HANDLERS.get(kind):
            return handler(self, node) or UNTYPED
        elif kind in _NAMES and text(node) in self._locals:
            return self._locals[text(node)]
        elif kind in _LINKS:
            return self._note(self._chain(node), node, use)
        else:
            self._children(node)
        return UNTYPED

    def instance(self, of_type: Node | None) -> Chain:
        return _then(self.read(of_type), INSTANCE)

    def function(self, node: Node) -> Chain:
        """Gives its first result."""
        outer, self._results = self._results, result_count(node)
        receiver, result = child(node, "receiver"), child(node, "result")
        with self._locals.nested():
            for arguments in descendants(receiver, ["type_arguments"]) if receiver else ():
                self._locals |= {text(name): UNTYPED for name in items(arguments)}
            self.type_parameters(node)
            taken = [*self._parameters(receiver), *self._parameters(child(node, "parameters"))]
            is_list = result and result.type == "parameter_list"
            given = self._parameters(result) if is_list else [("", self.instance(result))]
            self._locals.update([*taken, *given])
            self.read(child(node, "body"))
        self._results = outer
        return given[0][1] if given else UNTYPED

    def type_parameters(self, node: Node) -> None:
        declared = items(child(node, "type_parameters"))
        self._locals |= {text(name): UNTYPED for one in declared for name in names_of(one)}
        for one in declared:
            self.read(child(one, "type"))

    def values(self, spec: Node, use: Use) -> list[Chain]:
        """What each name of a `var` or `const` stands for."""
        count, declared = len(names_of(spec)), child(spec, "type")
        values = self._assigned(child(spec, "value"), count, use)
        return [self.instance(declared)] * count if declared else values

    def _parameters(self, listed: Node | None) -> list[tuple[str, Chain]]:
        found = []
        for one in items(listed):
            value = self.instance(child(one, "type"))
            value = value if one.type == "parameter_declaration" else _collection(value)
            found += [(name, value) for name in list(map(text, names_of(one))) or [""]]
        return found

    def _note(self, chain: Chain, node: Node, use: Use, call: Call | None = None) -> Chain:
        if len(chain) == 1 and chain[0] in PREDECLARED and not call:
            if chain[0] in self._predeclared:
                return chain
            self._predeclared.add(chain[0])
        if chain not in (UNTYPED, ("_",)):
            self.refs.append(Ref(chain, line_of(node), use, call, later=self._later))
        return chain

    def _chain(self, node: Node | None) -> Chain:
        """As `read`, but leaves it to the caller to note the chain itself."""
        if node is None or (kind := node.type) not in _LINKS:
            return self.read(node, Use.CALL)
        if kind in _NAMES:
            return self._locals.get(name := text(node), (name,))
        parts = items(node)
        chain, step = self._chain(parts[0] if parts else None), ELEMENT
        if kind in ("selector_expression", "qualified_type"):
            step = text(parts[-1]) if parts else UNKNOWN
        else:
            for other in parts[1:]:
                self.read(other)
            if kind != "index_expression":
                return chain
        if len(chain) >= _LONGEST_CHAIN or chain[0] == UNKNOWN:  # The next step starts a new one.
            self._note(chain, node, Use.READ)
        return _then(chain, step)

    def _children(self, node: Node) -> None:
        for inner in node.named_children:
            self.read(inner)

    def _scope(self, node: Node) -> None:
        with self._locals.nested():
            self._children(node)

    def _type_switch(self, node: Node) -> None:
        alias = child(node, "alias")
        with self._locals.nested():
            for inner in (one for one in node.named_children if one != alias):
                if alias and inner.type in ("type_case", "default_case"):
                    types = inner.children_by_field_name("type")
                    self._locals[text(alias)] = UNTYPED
                    if len(types) == 1:
                        self._locals[text(alias)] = self.instance(types[0])
                self.read(inner)

    def _call(self, node: Node, function: Node | None, results: int) -> Chain:
        operand = child(node, "operand")
        arguments = [operand] if operand else items(child(node, "arguments"))
        callee = self._chain(function)
        self.read(child(node, "type_arguments"))
        is_local = function and function.type == "identifier" and text(function) in self._locals
        use = Use.PASSED if callee[0] not in PREDECLARED else Use.READ
        use = Use.WRITE if callee in _CHANGES_ITS_ARGUMENT else use
        if callee in (("filepath", "Join"), ("path", "Join")):
            self._joined(arguments, "/")
            values = []
        else:
            values = [self.read(one, use, int(len(arguments) > 1)) for one in arguments]
        words: tuple[str, ...] = ()
        if (place := STARTS_PROGRAM.get(callee[-1], len(arguments))) < len(values):
            is_own = values[place][:2] in (("os", "Args"), ("os", "Executable"))
            words = (OWN_PROGRAM if is_own else _spelled(arguments[place]),)
        if callee != UNTYPED and not is_local:
            spread = [one.type for one in arguments] == ["call_expression"]
            call, line = Call(len(arguments), spread=spread), line_of(node)
            self.refs.append(
                Ref(callee, line, Use.CALL, call, later=self._later, words=words, results=results)
            )
        if callee in (("new",), (MENDED_NEW,), ("make",)) and values:
            return _then(values[0], INSTANCE)
        return _then(callee, RESULT)

    def _joined(self, pieces: list[Node], between: str) -> None:
        if any(piece.type in STRINGS for piece in pieces):
            self.strings.append(re.sub(r"\*+", "*", between.join(map(_spelled, pieces))))
        for piece in pieces:
            if piece.type not in STRINGS or not between:
                self.read(piece)

    def _binary(self, node: Node) -> None:
        pieces: list[Node] = []
        inner: Node | None = node
        operator = text(child(node, "operator"))
        while inner and text(child(inner, "operator")) == operator and child(inner, "left"):
            pieces += filter(None, [child(inner, "right")])
            inner = child(inner, "left")
        pieces = [*filter(None, [inner]), *reversed(pieces)]
        if operator == "+":
            self._joined(pieces, "")
        else:
            for piece in pieces:
                self.read(piece)

    def _unary(self, node: Node, use: Use) -> Chain:
        operator = text(child(node, "operator"))
        value = self.read(child(node, "operand"), Use.WRITE if operator == "&" else use)
        return value if operator in ("&", "*") else UNTYPED

    def _converted(self, node: Node) -> Chain:
        self.read(child(node, "operand"), Use.PASSED)
        use = Use.CALL if node.type == "type_conversion_expression" else Use.READ
        return _then(self.read(child(node, "type"), use), INSTANCE)

    def _list_type(self, node: Node) -> Chain:
        self.read(child(node, "key") or child(node, "length"))
        return _collection(self.instance(child(node, "value") or child(node, "element")))

    def _composite(self, node: Node) -> Chain:
        value = self.instance(of_type := child(node, "type"))
        self._elements(child(node, "body"), of_type, value)
        return value

    def _elements(self, body: Node | None, of_type: Node | None, value: Chain) -> None:
        kind, elements = of_type.type if of_type else "", items(body)
        if body and elements and elements[0].type != "keyed_element":
            self._note(value, body, Use.READ, Call(len(elements)))
        for element in elements:
            is_keyed = element.type == "keyed_element"
            wrapped = items(element) if is_keyed else [element]
            for place, part in enumerate(one for outer in wrapped for one in items(outer)):
                is_key = is_keyed and not place
                if part.type == "literal_value":  # Its type is left out.
                    inner = child(of_type, "key" if is_key else "value")
                    inner = inner or child(of_type, "element")
                    is_named = inner and inner.type in _LINKS
                    self._elements(part, inner, self.instance(inner) if is_named else UNTYPED)
                elif not is_key or part.type != "identifier" or kind in _LISTS:
                    self.read(part)
                elif kind != "struct_type":  # A field or a constant: only the type can tell.
                    self._note((*value, text(part)), part, Use.LOOKUP)

    def _assigned(self, right: Node | None, count: int, use: Use) -> list[Chain]:
        sources = items(right) if right and right.type == "expression_list" else [right]
        values = [self.read(one, use, count if len(sources) == 1 else 1) for one in sources]
        return [*values, *[UNTYPED] * count][:count]

    def _assignment(self, node: Node) -> None:
        targets = items(child(node, "left"))
        if node.type == "range_clause":
            source = self.read(child(node, "right"))
            values = [_then(source, ELEMENT if n else KEY) for n in range(len(targets))]
        else:
            values = self._assigned(child(node, "right"), len(targets), Use.PASSED)
        declares = any(token.type == ":=" for token in node.children)
        for target, value in zip(targets, values, strict=True):
            if not declares:
                self.read(target, Use.WRITE)
            elif len(targets) > 1 and self._locals.get(text(target), value) != value:
                self._locals[text(target)] = UNTYPED  # It may be the old variable, of its old type.
            else:
                self._locals[text(target)] = value

    def _changed(self, node: Node) -> None:
        for place, inner in enumerate(items(node)):
            self.read(inner, Use.PASSED if place else Use.WRITE)

    def _local_values(self, node: Node) -> None:
        values = self.values(node, Use.PASSED)
        self._locals.update(zip(map(text, names_of(node)), values, strict=True))

    def _local_type(self, node: Node) -> None:
        self._locals[text(child(node, "name"))] = UNTYPED
        self.type_parameters(node)
        self.read(child(node, "type"))

    def _return(self, node: Node) -> None:
        for listed in items(node):
            self._assigned(listed, self._results, Use.PASSED)

    def _statement(self, node: Node) -> None:
        for inner in items(node):
            self.read(inner, results=_ANY_NUMBER)

    def _for_clause(self, node: Node) -> None:
        self.shapes.append("from" if child(node, "initializer") else "")
        self._children(node)

    def _interface_method(self, node: Node) -> None:
        self._note((UNKNOWN, text(child(node, "name"))), node, Use.NAMED)
        self._children(node)

    def _type_only(self, node: Node) -> None:
        self.read(child(node, "type"))

    def _string(self, node: Node) -> None:
        self.strings.append(_spelled(node))


_LINKS = frozenset({
    *(*_NAMES, "selector_expression", "qualified_type", "index_expression", "slice_expression"),
    *("parenthesized_expression", "parenthesized_type", "pointer_type", "generic_type"),
    "type_instantiation_expression",
})  # fmt: skip
_KINDS: dict[Callable[[References, Node], Chain | None], tuple[str, ...]] = {
    References._scope: (
        *("block", "if_statement", "for_statement", "expression_switch_statement", "type_case"),
        *("expression_case", "default_case", "communication_case"),
    ),
    References._assignment: (
        *("short_var_declaration", "assignment_statement", "range_clause", "receive_statement"),
    ),
    References._type_switch: ("type_switch_statement",),
    References._list_type: _LISTS,
    References._binary: ("binary_expression",),
    References._converted: ("type_assertion_expression", "type_conversion_expression"),
    References._composite: ("composite_literal",),
    References._changed: ("inc_statement", "dec_statement", "send_statement"),
    References._local_values: ("var_spec", "const_spec"),
    References._local_type: ("type_spec", "type_alias"),
    References._return: ("return_statement",),
    References._statement: ("expression_statement", "go_statement", "defer_statement"),
    References._for_clause: ("for_clause",),
    References._interface_method: ("method_elem",),
    References._type_only: ("parameter_declaration", "variadic_parameter_declaration"),
    References._string: STRINGS,
}
_HANDLERS = {kind: handler for handler, kinds in _KINDS.items() for kind in kinds}
