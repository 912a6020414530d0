"""Splits a file into symbols, statement by statement."""

import re
from itertools import islice

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import FileFacts, Kind, Ref, Use
from gitgate.languages.core.syntax import descendants, items, line_of, text
from gitgate.languages.javascript import components
from gitgate.languages.javascript.definitions import Definitions
from gitgate.languages.javascript.references import (
    CLASSES,
    DECLARATIONS,
    FUNCTIONS,
    References,
)
from gitgate.languages.javascript.spelling import DIRECTIVE, key_of, literal, mend, tokens
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    EXPORT,
    HOOKS,
    KEYS,
    MODULE,
    MUTATORS,
    SUITES,
    TEST,
    TESTS,
)
from gitgate.languages.registry import COMPONENTS

_TYPES = ("interface_declaration", "type_alias_declaration")
_NAMESPACES = ("internal_module", "module")


def extract(source: bytes, suffix: str) -> FileFacts:
    if suffix in COMPONENTS:
        return _component(source, suffix)
    # The TSX grammar reads JavaScript too, and so one set of node types serves.
    grammar = "typescript" if suffix in (".ts", ".mts", ".cts") else "tsx"
    file = _File(source, is_typed="ts" in suffix)
    return file.outline.read(grammar, source, file.split, mend)


def _component(source: bytes, suffix: str) -> FileFacts:
    try:
        code, markup = components.take_apart(source := syntax.normalised(source), suffix)
    except syntax.UnreadableError as error:
        return FileFacts({}, str(error))
    facts = extract(code, ".tsx" if components.has_jsx(markup, suffix) else ".ts")
    return components.with_markup(facts, markup, source.count(b"\n") + 1)


class _File(Definitions):
    def split(self, root: Node) -> None:
        self._source = syntax.normalised(self._source)
        self._functions = set(re.findall(r"\bfunction ([\w$]+)", text(root)))
        self._block(root)

    def _block(self, block: Node) -> None:
        for statement in block.named_children:
            if statement.type != "comment":
                self._statement(statement)
            elif re.search(r"@ts-(ignore|expect-error)", text(statement)):
                self._directives += tokens(statement)
            elif re.search(DIRECTIVE, text(statement)):
                self._add("<statement directive>", Kind.EFFECT, statement, [statement])

    def _statement(self, node: Node) -> list[str]:
        """Gives the names that it declares."""
        kind, inner = node.type, items(node)
        name = text(node.child_by_field_name("name"))
        if kind == "import_statement":
            self._import(node)
        elif kind == "export_statement":
            self._export(node)
        elif kind in DECLARATIONS:
            return [name for one in inner for name in self._variable(one, node.children[0].type)]
        elif kind in FUNCTIONS or kind in CLASSES:
            self._value(self._scoped(name), node, node)
        elif kind in _TYPES:
            self._type(self._scoped(name), node)
        elif kind == "enum_declaration":
            self._enum(self._scoped(name), node)
        elif kind in _NAMESPACES and name[:1] not in "'\"":
            return [self._namespace(name, node)]
        elif kind == "import_alias":
            self._alias(self._scoped(text(inner[0])), node, tuple(text(inner[-1]).split(".")))
            return [text(inner[0])]
        elif kind in _NAMESPACES or (kind == "ambient_declaration" and not _declares(inner)):
            self._ambient(node)
        elif inner and (kind == "ambient_declaration" or inner[0].type in _NAMESPACES):
            return self._statement(inner[0])
        elif kind != "empty_statement" and not (self._commonjs(node) or self._test(node)):
            self._effect(node)
        return [name] if name else []

    def _import(self, node: Node) -> None:
        source = node.child_by_field_name("source") or next(descendants(node, ["string"]), None)
        module = MODULE + (literal(source) or "")
        clause = next((one for one in items(node) if one.type.endswith("_clause")), None)
        entries = list(descendants(clause, ["identifier", "import_specifier"])) if clause else []
        if not entries:
            name = re.sub(":+", ":", f"<statement import {module[1:]}>")
            ref = Ref((module,), line_of(node), Use.IMPORT)
            self.outline.add(name, Kind.EFFECT, node, [module], [ref])
        for entry in entries:
            names = [key_of(name) or "" for name in items(entry)] or [text(entry)]
            is_default = entry.parent is not None and entry.parent.type == "import_clause"
            way = names[:1] if entry.type == "import_specifier" else ["default"] * is_default
            self._alias(names[-1], entry, (module, *way), "imported", *_erased(node))

    def _export(self, node: Node) -> None:
        child, words = node.child_by_field_name, {one.type for one in node.children}
        source = literal(child("source"))
        module = () if source is None else (MODULE + source,)
        if declaration := child("declaration"):
            names = self._statement(declaration)
            if decorators := [one for one in items(node) if one.type == "decorator"]:
                self._add(self._scoped(names[0]), Kind.TYPE, node, decorators, traits=["open"])
            for name in names:
                exported = self._scoped("default" if "default" in words else name) + EXPORT
                known = self.outline.symbols.get(exported)
                if not known or (name,) not in known.values:  # as overloads are
                    self._alias(exported, declaration.children[0], (name,))
        elif value := child("value"):
            self._value("default", node, value, [d for d in items(node) if d.type == "decorator"])
            self._alias(f"default{EXPORT}", node.children[0], ("default",))
        elif "=" in words and items(node):
            self._value(COMMONJS, node, items(node)[0])
        elif "export_clause" in words:
            for entry in descendants(node, ["export_specifier"]):
                names = [key_of(name) or "" for name in items(entry)] or ["default"]
                exported = self._scoped(names[-1]) + EXPORT
                self._alias(exported, entry, (*module, names[0]), *_erased(node))
        elif module and "namespace_export" in words:
            name = key_of(items(node)[0].children[-1]) or ""
            self._alias(name + EXPORT, node, module, *_erased(node))
        elif module:
            self._alias(f"* from {source}", node, module, *_erased(node))

    def _namespace(self, dotted: str, node: Node) -> str:
        outer, names = list(self._scopes), dotted.split(".")
        for name in map(self._scoped, names):  # Each is inside the one before.
            for part in (name, name + KEYS):
                if part not in self.outline.symbols:
                    self._add(part, Kind.TYPE, node.children[0], traits=["object"])
            self._scopes.append(f"{name}.")
        if body := node.child_by_field_name("body"):
            self._block(body)
        self._scopes = outer
        return names[0]

    def _ambient(self, node: Node) -> None:
        """`declare global` and `declare module`, which speak of code that is elsewhere."""
        declared = re.findall(
            r"\b(?:var|let|const|function|class|interface|type|namespace|enum) ([\w$]+)", text(node)
        )
        is_global = "global" in {one.type for one in node.children}
        traits = ["ambient", "unchecked", *(f"global {name}" for name in declared if is_global)]
        self._add("<statement declare>", Kind.EFFECT, node, [node], traits=traits)

    def _commonjs(self, node: Node) -> bool:
        inner = items(node)[0] if node.type == "expression_statement" and items(node) else node
        left, right = inner.child_by_field_name("left"), inner.child_by_field_name("right")
        if inner.type != "assignment_expression" or not left or not right or self._scopes:
            return False
        parts = References(self._source).dotted(left) or ("",)
        if parts[0] != COMMONJS or len(parts) > 2:
            return False
        self._value(".".join(parts), node, right)
        return True

    def _test(self, node: Node) -> bool:
        """A test, a suite or a hook, with any modifiers: `it.skip(...)`, `test.each(rows)(...)`."""
        if text(node.child_by_field_name("condition")) == "(import.meta.vitest)":
            self._add(TEST, Kind.LOAD, node, [node], traits=["test "])
            return True
        call = items(node)[0] if node.type == "expression_statement" and items(node) else node
        call = items(call)[0] if call.type == "await_expression" and items(call) else call
        callee = call.child_by_field_name("function")
        passed = items(call.child_by_field_name("arguments"))
        words = re.findall(r"[\w$]+", text(callee).partition("(")[0].partition("`")[0])
        if call.type != "call_expression" or not words or not passed:
            return False
        if words[0] in self._functions:
            return False
        if words[-1] in HOOKS:
            name = self._scoped(f"<statement {words[-1]}>")
            self._add(name, Kind.EFFECT, node, [node], traits=["hook"])
            return True
        is_suite = bool(SUITES.intersection(words[:2]))
        if not (is_suite or words[0] in TESTS) or len(passed) < 2:
            return False
        title, function = literal(passed[0]), next((p for p in passed if p.type in FUNCTIONS), None)
        label = self._scoped(re.sub(r"[.@:]", "_", title or text(passed[0])[:80]))
        # Only a title that every runner and report gives as it is written can select a test.
        if {"each", "for"}.intersection(words) or re.search(
            r"::|[\[\\]|^\s|\s$|\s\s|\n", title or ""
        ):
            title = None
        body = function.child_by_field_name("body") if function else None
        own = function and (
            function.child_by_field_name("parameter")
            or items(function.child_by_field_name("parameters"))
        )
        if is_suite and body and body.type == "statement_block" and not own:
            self._scopes.append(f"{label}{TEST}.")
            rest = [callee, *(p for p in passed[1:] if p != function)]
            rest += passed[:1] if title is None else []
            name = self._scoped("<statement suite>")
            self._add(name, Kind.EFFECT, call.children[0], rest, traits=["hook"])
            self._block(body)
            self._scopes.pop()
            return True
        traits = [f"test {title if title and not is_suite else ''}"]
        traits += ["alone"] if function and not own and not self._scopes else []
        code = [callee, *passed[title is not None :]]
        self._add(label + TEST, Kind.LOAD, node, code, traits=traits)
        return True

    def _effect(self, node: Node) -> None:
        """It is named after how it starts, so that an edit further on leaves it the same symbol."""
        start = islice(descendants(node, ("identifier", "property_identifier", "string")), 4)
        name = f"<statement {' '.join((key_of(word) or '')[:40] for word in start)}>"
        traits = ["stores" if _only_stores(node) else "acts"]
        self._add(self._scoped(name.replace(".", " ")), Kind.EFFECT, node, [node], traits=traits)


def _only_stores(statement: Node) -> bool:
    """Whether it is one assignment, or one entry put into a collection, perhaps on a condition."""
    inner = items(statement)
    if statement.type == "if_statement":
        has_call = any(descendants(inner[0], ["call_expression"]))
        return len(inner) == 2 and not has_call and _only_stores(inner[1])
    if statement.type in ("statement_block", "expression_statement"):
        return len(inner) == 1 and _only_stores(inner[0])
    method = text(statement.child_by_field_name("function")).rpartition(".")[2]
    return statement.type == "assignment_expression" or method in MUTATORS


def _declares(inner: list[Node]) -> bool:
    return bool(inner) and inner[0].type != "statement_block"


def _erased(node: Node) -> list[str]:
    """The trait of an import or export that is of types only, and so loads nothing."""
    return ["erased"] * any(child.type == "type" for child in node.children)
