"""The names and the strings that a piece of code uses, less its own local names."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import Call, Ref, Use
from gitgate.languages.core.scopes import Scopes
from gitgate.languages.core.syntax import items, text
from gitgate.languages.rust import spelling
from gitgate.languages.rust.spelling import STRINGS, name_of, path_of
from gitgate.languages.rust.vocabulary import (
    EXPRESSION_MACROS,
    KEYWORDS,
    RESULT,
    SETTINGS,
    STEPS,
    Path,
)

# A variable maps to its type. `name::` maps to the path that a local import or `Self` stands
# for. What is not known is the empty path.
Scope = Scopes[Path]

_LONGEST_CHAIN = 10
_DEEPEST_MACRO = 6  # each level parses the text again
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_CAPTURED = re.compile(r"^[^\W\d]\w*|[^\W\d]\w*(?=\$)")
_PATHS = frozenset({
    *("identifier", "type_identifier", "scoped_identifier", "scoped_type_identifier", "self"),
    *("generic_type", "generic_type_with_turbofish", "generic_function"),
})  # fmt: skip
_SCOPES = frozenset({
    *("block", "closure_expression", "match_arm", "for_expression", "while_expression"),
    *("function_item", "function_signature_item", "impl_item", "trait_item", "struct_item"),
    *("enum_item", "union_item", "type_item", "associated_type", "declaration_list"),
})  # fmt: skip
_BINDINGS = ("let_declaration", "let_condition", "for_expression", "parameter")
_SILENT = ("lifetime", "label", "visibility_modifier", "line_comment", "block_comment")


class References:
    def __init__(self, scope: Scope | None = None) -> None:
        self.refs: list[Ref] = []
        self.strings: list[str] = []
        self.scope: Scope = scope.new_child() if scope else Scopes()
        self.implemented: list[Path] = []  # the types that it has an `impl` block for
        self.is_unsure = False
        self._globs: tuple[Path, ...] = ()  # the local glob imports
        self._offset = self._depth = 0

    def add(self, path: Path, node: Node, use: Use = Use.READ, call: Call | None = None) -> Path:
        """Notes a path as it is written. Returns what it stands for outside the local scope."""
        if len(path) == 1 and use in (Use.READ, Use.CALL) and path[0] in self.scope:
            return self.scope[path[0]]
        full = self.expanded(path)
        for member in () if full else path[1:]:
            self._note((f".{member}",), node)
        for start in ((), *self._globs) if full else ():
            self._note((*start, *full), node, use, call, bool(self._globs))
        return () if self._globs else full

    def expanded(self, path: Path) -> Path:
        start = self.scope.get(f"{path[0]}::", path[:1]) if path and path[0] != "?" else ()
        return (*start, *path[1:]) if start else ()

    def _note(
        self,
        parts: Path,
        node: Node,
        use: Use = Use.READ,
        call: Call | None = None,
        is_unsure: bool = False,
    ) -> None:
        line = syntax.line_of(node) + self._offset
        self.refs.append(Ref(parts, line, use, call, is_unsure or self.is_unsure))

    def visit(self, node: Node | None) -> Path:
        """Returns the chain that gives an expression's type, where that is plain."""
        if node is None or (kind := node.type) in _SILENT:
            return ()
        if kind in _PATHS:
            return self._path(node, Use.NAMED if "type" in kind else Use.READ)
        read, globs = getattr(self, f"_on_{kind}", self._parts), self._globs
        if kind not in _SCOPES:
            return read(node) or ()
        with self.scope.nested():
            self.declare(node)
            result = read(node)
        self._globs = globs
        return result or ()

    def declare(self, node: Node) -> None:
        """Type parameters, and the items of a block, are in scope before they are written."""
        generics = items(node.child_by_field_name("type_parameters"))
        is_block = node.type in ("block", "declaration_list")
        for inner in items(node) if is_block else generics:
            if inner.type == "use_declaration":
                for name, path, _ in spelling.imports(inner.child_by_field_name("argument")):
                    if name == "*":
                        self._globs += (self.expanded(path),)
                    else:
                        self.scope[f"{name}::"] = self.expanded(path)
            elif inner.type.endswith(("_item", "_parameter", "macro_definition")):
                name = name_of(inner.child_by_field_name("name"))
                if inner.type == "function_item" and node.type == "block":
                    self.scope[name] = ()
                elif name and inner.type != "function_item":
                    self.scope[f"{name}::"] = ()
            elif is_block and text(inner)[:13] == "thread_local!":
                names = re.findall(r"static (\w+)", text(inner))
                self.scope.update({f"{name}::": () for name in names})
        if node.type in ("impl_item", "trait_item"):
            self.scope["Self::"] = self.expanded(path_of(node.child_by_field_name("type")))
            self.implemented.append(self.scope["Self::"])

    def _parts(self, node: Node) -> None:
        part = node.child_by_field_name
        pattern = part("pattern") if node.type in _BINDINGS else None
        last = part("body") if pattern else None
        skipped = (part("name"), pattern, last)
        value: Path = ()
        for child in node.named_children:
            if child not in skipped:
                found = self.visit(child)
                value = found if pattern and child == part("value") else value
        if pattern:
            declared = self.expanded(spelling.type_path(part("type")))
            is_same = node.type == "let_declaration" and not part("type")
            self._bind(pattern, value if is_same else declared)
            self.visit(last)

    def _bind(self, pattern: Node, value: Path = ()) -> None:
        kind, part = pattern.type, pattern.child_by_field_name
        name = name_of(pattern) if kind.endswith(("identifier", "self")) else ""
        if name and kind != "scoped_identifier" and not name[0].isupper():
            self.scope[name] = value
        elif kind in _PATHS or kind in ("macro_invocation", "parameter", "const_block", *STRINGS):
            self.visit(pattern)
        else:
            inner = [child for child in items(pattern) if child != part("type")]
            if owner := part("type"):
                names = (name_of(one.child_by_field_name("name")) for one in inner)
                rest = any(one.type == "remaining_field_pattern" for one in inner)
                call = Call(0, tuple(filter(None, names)), rest)
                self._path(owner, Use.NAMED, call if kind == "struct_pattern" else None)
            for child in inner:
                if child == part("condition"):
                    self.visit(child)
                elif child.type != "field_identifier":
                    self._bind(child)

    _on_match_pattern = _on_closure_parameters = _bind

    def _on_trait_bounds(self, node: Node) -> None:
        for bound in items(node):
            if bound.type in _PATHS:
                self._path(bound, Use.BASE)
            else:
                self.visit(bound)

    _on_abstract_type = _on_dynamic_type = _on_bounded_type = _on_trait_bounds
    _on_qualified_type = _on_higher_ranked_trait_bound = _on_trait_bounds

    def _on_self_parameter(self, _: Node) -> None:
        self.scope["self"] = self.scope.get("Self::", ())

    def _on_if_expression(self, node: Node) -> None:
        with self.scope.nested():
            self.visit(node.child_by_field_name("condition"))
            self.visit(node.child_by_field_name("consequence"))
        self.visit(node.child_by_field_name("alternative"))

    def _on_use_declaration(self, node: Node) -> None:
        for name, path, place in spelling.imports(node.child_by_field_name("argument")):
            if full := path if (name,) == path[:1] else self.expanded(path):
                self._note(full, place, Use.IMPORT, None, bool(self._globs))

    def _on_mod_item(self, node: Node) -> None:
        self.scan(node)

    _on_macro_definition = _on_extern_crate_declaration = _on_mod_item

    def _on_reference_expression(self, node: Node) -> Path:
        return self.visit(node.child_by_field_name("value"))

    def _path(self, node: Node, use: Use, call: Call | None = None) -> Path:
        path = path_of(node)
        inner: Node | None = node
        while inner and inner.named_child_count:
            part = inner.child_by_field_name
            self.visit(part("type_arguments"))
            if inner.type == "bracketed_type":
                self._parts(inner)
                break
            inner = part("path") or part("type") or part("function")
        return self.add(path, node, use, call) if path and path != ("_",) else ()

    def _step(self, node: Node, step: str, call: Call | None = None) -> Path:
        owner, member = self.visit(node.child_by_field_name("value")), syntax.field(node, "field")
        chain = (*(owner if len(owner) < _LONGEST_CHAIN else ()), step + name_of(member))
        is_typed = not chain[0].startswith(STEPS)
        if member.type == "field_identifier" and (is_typed or call):
            self._note(chain, member, Use.CALL if call else Use.READ, call)
        return chain if is_typed and member.type == "field_identifier" else ()

    def _on_field_expression(self, node: Node) -> Path:
        return self._step(node, "#")

    def _on_call_expression(self, node: Node) -> Path:
        function, arguments = syntax.field(node, "function"), syntax.field(node, "arguments")
        given = items(arguments)
        is_open = any(argument.type == "attribute_item" for argument in given)
        count = 0 if is_open else len(given)
        inner = syntax.field(function, "function") if function.type == "generic_function" else None
        callee: Path = ()
        if (inner or function).type == "field_expression":
            self.visit(function.child_by_field_name("type_arguments"))
            callee = self._step(inner or function, ".", Call(count + 1, (), is_open))
        elif function.type in _PATHS:
            callee = self._path(function, Use.CALL, Call(count, (), is_open))
        else:
            self.visit(function)
        self._parts(arguments)
        return (*callee, RESULT) if callee else ()

    def _on_struct_expression(self, node: Node) -> Path:
        body = syntax.field(node, "body")
        given = [one for one in items(body) if one.type != "base_field_initializer"]
        names = [name_of(one.child_by_field_name("field") or items(one)[-1]) for one in given]
        call = Call(0, tuple(names), len(given) < len(items(body)))
        self._parts(body)
        is_named = not any(map(str.isdigit, names))
        return self._path(syntax.field(node, "name"), Use.NAMED, call if is_named else None)

    def _on_string_literal(self, node: Node) -> None:
        value = spelling.content(node)
        self.strings.append(value)
        for placeholder in _PLACEHOLDER.findall(value) if self._depth else ():
            was_unsure, self.is_unsure = self.is_unsure, True
            for name in _CAPTURED.findall(placeholder):
                self.add((name,), node)
            self.is_unsure = was_unsure

    _on_raw_string_literal = _on_string_literal

    def _on_attribute(self, node: Node) -> None:
        if SETTINGS.issuperset(spelling.attribute_names(node)):
            return
        self.scan(node, is_attribute=True)
        was_unsure, self.is_unsure = self.is_unsure, True
        for literal in syntax.descendants(node, STRINGS):  # as in `#[serde(with = "a::b")]`
            for written in re.findall(r"^\w+(?:::\w+)*(?=$|\()", spelling.content(literal)):
                for last in ((), ("serialize",), ("deserialize",)):
                    self.add((*written.split("::"), *last), node, Use.NAMED)
        self.is_unsure = was_unsure

    def _on_macro_invocation(self, node: Node) -> None:
        path, tree = path_of(node.child_by_field_name("macro")), node.named_children[-1]
        self.add(path, node, Use.DECORATOR)
        if path[-1:] in (("write",), ("writeln",)):
            self._note((".write_fmt",), node)
        if path[-1:] == ("concat",):
            parts = (spelling.content(p) if p.type in STRINGS else "*" for p in items(tree))
            self.strings.append(re.sub(r"\*+", "*", "".join(parts)))
        # A named argument of a format string parses as an assignment, to no variable.
        arguments = re.sub(rb"(?<=,)(\s*)\w+ =(?= )", rb"\1", (tree.text or b"")[1:-1])
        is_plain = path and path[-1] in EXPRESSION_MACROS and self._depth < _DEEPEST_MACRO
        self._depth += 1
        if not (is_plain and self.parse(b"[%b\n];" % arguments, tree.start_point[0])):
            self.scan(tree)
        self._depth -= 1

    def parse(self, code: bytes, row: int) -> Node | None:
        """Visits statements that start on this row, if they parse."""
        root = syntax.parse("rust", b"{%b\n}" % code)
        if root.has_error:
            return None
        self._offset += row
        self.visit(root)
        self._offset -= row
        return root

    def scan(self, node: Node, is_attribute: bool = False, row: int = 0) -> None:
        """Tokens that only a macro can make sense of: any path among them may be a reference."""
        was_unsure, self.is_unsure = self.is_unsure, True
        self._depth += 1
        self._offset += row
        leaves = list(_leaves(node))
        words = [*map(name_of, leaves), "", ""]
        end = 0
        for start, leaf in enumerate(leaves):
            if leaf.type in STRINGS:
                self._on_string_literal(leaf)
            if start < end or not _is_name(words[start]) or words[start - 1] == "'":
                continue
            end = start + 1
            while words[end] == "::" and _is_name(words[end + 1]):
                end += 2
            path, before = tuple(words[start:end:2]), words[start - 1]
            if before == "." or (before == "::" and words[start - 2].endswith(">")):
                self.add(("?", *path), leaf)
            elif before == "::" and (words[start - 2][:1] == "$" or words[start - 3] == "#"):
                self.add(("?", *path), leaf)
                self.add(path, leaf)
            elif path != ("self",) and (words[end] != ":" or path[-1][0].isupper()):
                is_macro = words[end] == "!" and words[end + 1] != "="
                if is_macro or is_attribute or (before, words[start - 2]) == ("[", "#"):
                    self.add(path, leaf, Use.DECORATOR)
                if not is_macro and not (is_attribute and (start == 0 or words[0] == "derive")):
                    self.add(path, leaf)
                if path[0] in ("write", "writeln"):
                    self._note((".write_fmt",), leaf)
        self._offset -= row
        self._depth -= 1
        self.is_unsure = was_unsure


def _is_name(word: str) -> bool:
    return word == "$crate" or (word.isidentifier() and word not in KEYWORDS)


def _leaves(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        if (inner := pending.pop()).type in STRINGS or not inner.child_count:
            yield inner
        elif not inner.type.endswith(("comment", "token_tree_pattern")):
            pending += reversed(inner.children)
