"""The names and strings that a piece of code uses, less those that it declares itself."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace
from tree_sitter import Node

from gitgate.languages.core.facts import Call, Ref, Use
from gitgate.languages.core.scopes import Scopes
from gitgate.languages.core.syntax import items, line_of, text
from gitgate.languages.javascript.spelling import (
    MENDED_IMPORT,
    alternatives,
    bare,
    key_of,
    literal,
    pattern,
    type_named,
)
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    INSTANCE,
    LOADERS,
    MOCKERS,
    MODULE,
    TYPE,
    UNKNOWN,
)

Parts = tuple[str, ...]
FUNCTIONS = frozenset({
    *("arrow_function", "function_expression", "generator_function", "function_declaration"),
    *("generator_function_declaration", "function_signature", "method_definition"),
    *("method_signature", "abstract_method_signature"),
})  # fmt: skip
CLASSES = ("class", "class_declaration", "abstract_class_declaration")
DECLARATIONS = ("lexical_declaration", "variable_declaration")
_SIGNATURES = ("function_type", "constructor_type", "call_signature", "construct_signature")
_BLOCKS = ("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body")
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_MEMBERS = ("member_expression", "nested_identifier", "nested_type_identifier")
_CHAINS = frozenset({*_NAMES, *_MEMBERS, "subscript_expression", "this", "super"})
_OWN_TYPES = (
    *("type_parameter", "infer_type", "mapped_type_clause"),
    *("interface_declaration", "type_alias_declaration"),
)
_COMPUTED = (UNKNOWN, "*")


def bindings(target: Node | None, way: Parts | None = ()) -> Iterator[tuple[Node, Parts | None]]:
    """The names that a pattern binds, each with the keys that lead to it if they say it all."""
    if target is None:
        return
    kind, child = target.type, target.child_by_field_name
    if kind in _NAMES:
        yield target, way if kind == "identifier" or way is None else (*way, text(target))
    elif kind == "pair_pattern":
        key = key_of(child("key"))
        yield from bindings(child("value"), None if way is None or not key else (*way, key))
    elif kind.endswith(("assignment_pattern", "_parameter")):
        yield from bindings(child("left") or child("pattern"), None)
    elif kind.endswith("_pattern") or kind == "formal_parameters":
        for inner in items(target):
            yield from bindings(inner, way if kind == "object_pattern" else None)


class References:
    def __init__(self, source: bytes, this: Parts | None = None) -> None:
        self.refs: list[Ref] = []
        self.strings: list[str] = []
        self.runs = False  # it calls something outside any function
        self.is_unchecked = False  # the compiler is told to overlook some of it
        self._source = source
        self._depth = 0
        self._declared: set[str] = set()  # at any depth, types too
        # Each local name, with what it is known to stand for.
        self._locals = Scopes[Parts | None]({"this": this})

    def read(self, nodes: Iterable[Node | None], outer_types: Iterable[str] = ()) -> "References":
        self._declared.update(outer_types)
        for node in filter(None, nodes):
            self._visit(node)
        self.refs = [
            replace(r, optional=True) if r.parts[0] in self._declared else r for r in self.refs
        ]
        return self

    def dotted(self, node: Node) -> Parts | None:
        """The name that an expression is, if it is no more than that."""
        parts, others = self._chain(node)
        return None if others or parts[0] == UNKNOWN else parts

    def _visit(self, node: Node, use: Use = Use.READ) -> None:
        kind, child = node.type, node.child_by_field_name
        if kind == "type_identifier":
            self._add((text(node),), node, Use.NAMED)
        elif kind in _CHAINS:
            self._name(node, Use.NAMED if kind == "nested_type_identifier" else use)
        elif kind in ("call_expression", "new_expression"):
            self._call(node, use)
        elif kind in FUNCTIONS or kind in _SIGNATURES or kind in _BLOCKS or kind in CLASSES:
            self._scope(node)
        elif kind == "variable_declarator":
            self._declarator(node)
        elif kind.endswith(("assignment_expression", "update_expression")):
            if any(word.type == "using" for word in node.children):
                self._declared.add(text(child("left")))
            for index, inner in enumerate(items(node)):
                self._visit(inner, Use.READ if index else Use.WRITE)
        elif kind in ("jsx_opening_element", "jsx_self_closing_element"):
            for inner in items(node):
                if not (inner.type == "identifier" and text(inner)[:1].islower()):
                    self._visit(inner)
        elif kind == "binary_expression":
            self._operands(node)
        elif kind == "union_type":
            for member in alternatives(node):
                self._visit(member)
        elif kind == "try_statement":  # It is prepared for a module not to be there.
            start = len(self.refs)
            for inner in node.named_children:
                self._visit(inner)
            self.refs[start:] = (
                replace(ref, optional=True) if ref.parts[0].startswith(MODULE) else ref
                for ref in self.refs[start:]
            )
        elif kind == "comment":
            self.is_unchecked |= "@ts-" in text(node)
        elif kind not in ("jsx_closing_element", "regex"):
            inner_nodes = node.named_children
            if kind in ("string", "template_string"):
                self.strings.append(pattern(node))
            elif kind in _OWN_TYPES:
                self._declared.update(map(text, items(node)[:1]))
            elif kind == "object_pattern":
                self._destructure(node)
            elif kind == "property_signature":
                self._add((UNKNOWN, f"{key_of(child('name'))}{TYPE}"), node)
            elif kind == "index_signature" or kind.endswith("_parameter"):
                inner_nodes = [inner for inner in inner_nodes if inner != child("name")]
            if kind in ("expression_statement", "decorator"):
                use = Use.COMMAND
            elif kind != "await_expression" and not kind.endswith("pattern"):
                use = Use.READ
            for inner in inner_nodes:
                self._visit(inner, use)

    def _operands(self, node: Node) -> None:
        """With no recursion, as a long sum nests deeply."""
        operands, is_sum = [], True
        while node.type == "binary_expression" and len(inner := items(node)) == 2:
            is_sum = is_sum and text(node.child_by_field_name("operator")) == "+"
            node = inner[0]
            operands.append(inner[1])
        operands = [node, *reversed(operands)]
        if is_sum:
            self.strings.append(re.sub(r"\*+", "*", "".join(map(pattern, operands))))
        for operand in operands:
            for inner_node in items(operand) if operand.type == "binary_expression" else [operand]:
                self._visit(inner_node)

    def _destructure(self, node: Node) -> None:
        for entry in items(node):
            key = entry.child_by_field_name("key") or entry.child_by_field_name("left") or entry
            if entry.type != "rest_pattern":
                self._add((UNKNOWN, key_of(key) or "*"), entry)

    def _scope(self, node: Node) -> None:
        kind, child = node.type, node.child_by_field_name
        names: dict[str, Parts | None] = {}
        for own in (child("parameters"), child("parameter"), child("kind") and child("left")):
            names |= {text(name): None for name, _ in bindings(own)}
        for parameter in items(child("parameters")):
            name = text(parameter.child_by_field_name("pattern"))
            if name in names and (named := type_named(parameter.child_by_field_name("type"))):
                # Once narrowed, it has members that its declared type lacks.
                is_narrowed = self._source.find(f"{name} instanceof".encode(), *node.byte_range) > 0
                names[name] = None if is_narrowed else (named, INSTANCE)
        statements = items(node) if kind in _BLOCKS else []
        if kind == "switch_body":
            statements = [statement for case in statements for statement in items(case)]
        for statement in statements:
            if statement.type in DECLARATIONS:
                targets = (one.child_by_field_name("name") for one in items(statement))
                names |= {text(name): None for one in targets for name, _ in bindings(one)}
            elif statement.type.endswith("_declaration"):
                own_name = text(statement.child_by_field_name("name"))
                self._declared.add(own_name)
                if statement.type not in _OWN_TYPES:
                    names[own_name] = None
        is_function = kind in FUNCTIONS
        if kind in ("function_expression", "generator_function", "class") and child("name"):
            names[text(child("name"))] = None
        if kind in CLASSES or (is_function and kind != "arrow_function" and self._depth):
            names["this"] = None
        if kind == "method_signature":
            self._add((UNKNOWN, f"{key_of(child('name'))}{TYPE}"), node)
        self._depth += is_function
        own_name_node = child("name")
        with self._locals.nested(names):
            for inner in node.named_children:
                if inner != own_name_node or inner.type == "computed_property_name":
                    self._visit(inner)
        self._depth -= is_function

    def _declarator(self, node: Node) -> None:
        target, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        bound, keyword = list(bindings(target)), node.parent.children[0].type if node.parent else ""
        if keyword == "var":
            self._declared.update(text(name) for name, _ in bound)
        parts = self.dotted(value) if value and bare(value) == value else None
        is_plain = target is not None and target.type == "identifier"
        if parts and bound and all(way for _, way in bound):
            for name, way in bound:
                self._add((*parts, *(way or ())), name)
                if keyword == "const" and parts[0].startswith(MODULE):
                    self._locals[text(name)] = (*parts, *(way or ()))
            value = None
        elif value and is_plain and keyword == "const" and not node.child_by_field_name("type"):
            maker = value.child_by_field_name("constructor")
            if parts and parts[0].startswith(MODULE):
                self._locals[text(target)] = parts
                self._add(parts[:1], node, Use.IMPORT)
                return
            if maker and (made := self.dotted(maker)):
                self._locals[text(target)] = (*made, INSTANCE)
        if value and is_plain and bare(value).type == "subscript_expression":
            self._locals[text(target)] = _COMPUTED
        for inner in (None if is_plain else target, node.child_by_field_name("type"), value):
            if inner:
                self._visit(inner)

    def _call(self, node: Node, use: Use) -> None:
        child = node.child_by_field_name
        callee, arguments = child("function") or child("constructor"), child("arguments")
        if callee is None:
            return
        self.runs |= not self._depth
        passed = items(arguments) if arguments and arguments.type == "arguments" else []
        if (specifier := self._specifier(node)) is not None:
            self._add((MODULE + specifier,), node, Use.IMPORT if use == Use.COMMAND else Use.READ)
            self.strings += [specifier] if "*" in specifier else []
            passed = passed[1:]
        else:
            spread = any(argument.type == "spread_element" for argument in passed)
            is_tag = arguments is not None and arguments.type != "arguments"
            call = None if spread or is_tag else Call(len(passed))
            parts = self._name(callee, Use.COMMAND if use == Use.COMMAND else Use.CALL, call)
            first = literal(passed[0]) if passed else None
            if first and parts[0] in ("vi", "jest", UNKNOWN) and parts[-1] in MOCKERS:
                self._add((MODULE + first,), node, Use.IMPORT)
                passed = passed[1:]
            elif passed and re.fullmatch(r"import\.meta\.glob\w*|require\.context", text(callee)):
                for glob in items(passed[0]) if passed[0].type == "array" else passed[:1]:
                    self._add((f"{MODULE}{pattern(glob)}/*",), node)
            elif first and parts == ("require", "resolve"):
                self._add((MODULE + first,), node, optional=True)
            elif passed and re.fullmatch(r"(Object|Reflect)\.(assign|def|set)\w*", ".".join(parts)):
                self._visit(passed.pop(0), Use.WRITE)
            passed += [arguments] if arguments and is_tag else []
        for argument in (*passed, *items(child("type_arguments"))):
            if (word := literal(argument)) and word.isidentifier():  # as in `spyOn(cart, "add")`
                self._add((UNKNOWN, word), argument)
            is_given = use == Use.COMMAND and not self._depth and argument.type in _CHAINS
            self._visit(argument, Use.PASSED if is_given else Use.READ)

    def _specifier(self, node: Node) -> str | None:
        """What a call loads, if it is `require` or one of its kind."""
        callee = node.child_by_field_name("function")
        if callee is None or callee.end_byte - callee.start_byte > len("jest.requireActual"):
            return None
        if callee.type != "import" and re.sub(r"^(vi|jest)\.", "", text(callee)) not in LOADERS:
            return None
        passed = items(node.child_by_field_name("arguments"))
        return pattern(passed[0]) if passed else None

    def _chain(self, node: Node) -> tuple[Parts, list[Node]]:
        """An expression as a dotted name, and those of its parts that are not in the name."""
        names: list[str] = []
        others: list[Node] = []
        while True:
            if (inner := bare(node)) != node:
                others += items(node)[1:]
                node = items(node)[0]
            elif node.type in _MEMBERS and len(pair := items(node)) > 1:
                names.append(text(pair[-1]))
                node = pair[0]
            elif node.type == "subscript_expression" and len(pair := items(node)) > 1:
                names.append(key_of(pair[-1]) or "*" if pair[-1].type == "string" else "*")
                others += [] if pair[-1].type == "string" else [pair[-1]]
                node = pair[0]
            else:
                break
        root = self._root(inner, names[-1] if names else "")
        maker = inner.child_by_field_name("constructor") if names else None
        if maker and (made := self.dotted(maker)):
            root, others = (*made, INSTANCE), [*others, inner]
        parts = (*(root or (UNKNOWN,)), *reversed(names))
        if parts[:2] == ("module", "exports"):
            parts = (COMMONJS, *parts[2:])
        is_name = inner.type in _NAMES or inner.type in ("this", "super")
        return parts, others if root or is_name else [*others, inner]

    def _root(self, node: Node, member: str) -> Parts | None:
        if node.type == "super":
            this = self._locals["this"]
            return (this[0], INSTANCE, "super") if this else None
        if node.type == "this":
            return self._locals["this"] or ((UNKNOWN, f"this.{member}") if member else None)
        if node.type in _NAMES:
            if (name := text(node)).startswith(MENDED_IMPORT):
                written = self._source[node.start_byte : node.end_byte].decode(errors="replace")
                return (MODULE + written[len('import("') : -len('")')],)
            return self._locals.get(name, (name,))
        is_awaited = node.type == "await_expression" and bool(items(node))
        call = items(node)[0] if is_awaited else node
        specifier = self._specifier(call) if call.type == "call_expression" else None
        is_promise = not is_awaited and member in ("", "then", "catch", "finally")
        if specifier is None or "*" in specifier or (is_promise and b"import" in self._head(call)):
            return None
        return (MODULE + specifier,)

    def _head(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.start_byte + len("vi.import")]

    def _name(self, node: Node, use: Use, call: Call | None = None) -> Parts:
        parts, others = self._chain(node)
        is_called = use in (Use.CALL, Use.COMMAND)
        if not is_called or parts[-1] not in ("*", "call", "apply", "bind"):
            # An index is most often into data. It picks a method only if the result is called.
            parts = tuple("[]" if part == "*" and parts[-1] != "bind" else part for part in parts)
        if INSTANCE in parts:
            self._add((UNKNOWN, *parts[parts.index(INSTANCE) + 1 :]), node)
        is_cast = any(other.type.endswith(("_type", "type_identifier")) for other in others)
        is_guarded = self._source.startswith(b"?.", node.end_byte)
        self._add(parts, node, use, call, optional=is_cast or is_guarded)
        for other in others:
            self._visit(other)
        return parts

    def _add(
        self,
        parts: Parts,
        node: Node,
        use: Use = Use.READ,
        call: Call | None = None,
        optional: bool = False,
    ) -> None:
        if parts[0] == UNKNOWN:
            self.refs += (Ref((UNKNOWN, part), 0) for part in parts[1:] if part != "[]")
        elif parts[-1] != INSTANCE:
            self.refs.append(Ref(parts, line_of(node), use, call, optional))
