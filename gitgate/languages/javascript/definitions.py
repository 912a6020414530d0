"""Splits a file into symbols. `traits` carry what the linker needs to know of each."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tree_sitter import Node

from gitgate.languages import syntax
from gitgate.languages.facts import FileFacts, Kind, Parameter, Ref, Signature, Symbol, Use, digest
from gitgate.languages.javascript.references import (
    CLASSES,
    DECLARATIONS,
    FUNCTIONS,
    Parts,
    References,
    bindings,
)
from gitgate.languages.javascript.spelling import DIRECTIVE, bare, key_of, literal, mend, tokens
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    EXPORT,
    HOOKS,
    INSTANCE,
    KEYS,
    MODULE,
    MUTATORS,
    SUITES,
    TEST,
    TESTS,
    TYPE,
)
from gitgate.languages.outline import Outline
from gitgate.languages.syntax import descendants, items, line_of, text

_SCALARS = ("number", "true", "false", "null", "undefined", "regex")
_TYPES = ("interface_declaration", "type_alias_declaration")
_NAMESPACES = ("internal_module", "module")


def extract(source: bytes, suffix: str) -> FileFacts:
    # The TSX grammar reads JavaScript too, and so one set of node types serves.
    grammar = "typescript" if suffix in (".ts", ".mts", ".cts") else "tsx"
    file = _File(source, is_typed="ts" in suffix)
    return file.outline.read(grammar, source, file.split, mend)


class _File:
    def __init__(self, source: bytes, is_typed: bool) -> None:
        self.outline = Outline()
        self._source, self._is_typed = source, is_typed
        self._scopes: list[str] = []  # the prefix of each namespace or suite around
        self._directives: list[str] = []  # comments about the next symbol

    def split(self, root: Node) -> None:
        self._source = syntax.normalised(self._source)
        self._block(root)

    def _block(self, block: Node) -> None:
        for statement in block.named_children:
            if statement.type != "comment":
                self._statement(statement)
            elif re.search(r"@ts-(ignore|expect-error)", text(statement)):
                self._directives += tokens(statement)
            elif re.search(DIRECTIVE, text(statement)):
                self._add("<statement directive>", Kind.EFFECT, statement, [statement])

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
            self._add(name, Kind.FUNCTION, node, code, meaning=[keyword], signature=signature)
        elif is_exact and (parts := References(self._source).dotted(value)):
            self._alias(name, node, parts)
        elif keyword == "const" and _is_scalar(value) and name.count(".") <= self._dots(name):
            self._add(name, Kind.CONSTANT, node, code, entries=[("", digest(tokens(value)))])
        else:
            self._add(name, Kind.VARIABLE, node, code, meaning=[keyword], traits=["pure"] * is_pure)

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
                extras.append(entry)
                keys.append("...")
        traits = ["object"] if is_exact and "..." not in keys else ["object", "open"]
        self._add(name, Kind.VARIABLE, node, extras, meaning=[keyword], traits=traits)
        self._add(name + KEYS, Kind.VARIABLE, node, meaning=keys)
        for key, entry in keyed:
            self._value(f"{name}.{key}", entry, entry.child_by_field_name("value") or entry)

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
        traits += ["indexed"] * any(one and one.type == "index_signature" for one in extras)
        shared: dict[str, Any] = {"this": (name, INSTANCE), "outer_types": generics}
        own = list(filter(None, parents))
        self._add(name, Kind.TYPE, node, [*extras, *header], values=own, traits=traits, **shared)
        for key, member, code in members:
            self._member(name, key, member, code, generics)
        assigned = re.findall(r"\bthis\.(#?[\w$]+)\s*(?:\?\?|\|\|)?=(?!=)", text(body))
        for parameter in _within([body], "required_parameter", "optional_parameter"):
            if parameter.children[0].type in ("accessibility_modifier", "readonly", "decorator"):
                assigned.append(text(parameter.child_by_field_name("pattern")))
        for key in assigned:
            if f"{name}.{key}" not in self.outline.symbols:
                self._add(f"{name}.{key}", Kind.ATTRIBUTE, node.children[0])

    def _member(
        self, owner: str, key: str, node: Node, code: list[Node], generics: list[str]
    ) -> None:
        words, value = {one.type for one in node.children}, node.child_by_field_name("value")
        function = value or node
        is_method = function.type in FUNCTIONS
        is_plain = is_method and not words & {"get", "set", "type_annotation" if value else ""}
        is_constant = value is not None and words >= {"static", "readonly"} and _is_scalar(value)
        is_held = not is_method or "abstract" in words or "decorator" in {code[0].type, *words}
        self._add(
            f"{owner}.{key}",
            Kind.FUNCTION if is_method else Kind.CONSTANT if is_constant else Kind.VARIABLE,
            node,
            code,
            traits=["held" if is_held else "method", *words & {"static"}],
            this=(owner,) if "static" in words else (owner, INSTANCE),
            outer_types=generics,
            signature=self._signature(function) if is_plain else None,
        )
        if is_method and self._is_typed:
            body = function.child_by_field_name("body")
            declared = tokens(*(one for one in function.children if one != body))
            self._add(f"{owner}.{key}{TYPE}", Kind.DOC, node.children[0], meaning=declared)

    def _signature(self, function: Node) -> Signature | None:
        """JavaScript takes any number of arguments, so only TypeScript has signatures."""
        if not self._is_typed:
            return None
        parameters, has_rest = [], False
        lone = function.child_by_field_name("parameter")
        for one in [lone] if lone else items(function.child_by_field_name("parameters")):
            target = one.child_by_field_name("pattern") or one
            has_rest |= target.type == "rest_pattern"
            is_optional = one.type == "optional_parameter" or one.child_by_field_name("value")
            is_optional = is_optional or re.search(r"[:|] void$", text(one))
            if target.type not in ("this", "rest_pattern"):
                name = text(target) if target.type == "identifier" else f"#{len(parameters) + 1}"
                parameters.append(Parameter(name, not is_optional, by_name=False))
        return Signature(tuple(parameters), has_rest)

    def _type(self, name: str, node: Node) -> None:
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        fields = (one for one in items(body) if one.type == "property_signature")
        entries = [(f".{key_of(f.child_by_field_name('name'))}", digest(tokens(f))) for f in fields]
        self._add(name + TYPE, Kind.TYPE, node, [node], entries=entries)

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
        words = [token for token in tokens(node)[:60] if re.fullmatch(r'"?[\w$ -]+', token)]
        start = [w.lstrip('"') for w in words if not w.endswith(("_statement", "_expression"))]
        inner = items(node)[0] if node.type == "expression_statement" and items(node) else node
        method = text(inner.child_by_field_name("function")).rpartition(".")[2]
        stores = inner.type == "assignment_expression" or method in MUTATORS
        name = self._scoped(f"<statement {' '.join(start[:4])}>")
        self._add(name, Kind.EFFECT, node, [node], traits=["stores" if stores else "acts"])


def _declares(inner: list[Node]) -> bool:
    return bool(inner) and inner[0].type != "statement_block"


def _within(nodes: Iterable[Node | None], *kinds: str) -> list[Node]:
    return [found for node in nodes if node for found in descendants(node, kinds)]


def _erased(node: Node) -> list[str]:
    """The trait of an import or export that is of types only, and so loads nothing."""
    return ["erased"] * any(child.type == "type" for child in node.children)


def _is_scalar(value: Node) -> bool:
    if value.type in ("unary_expression", "binary_expression", "parenthesized_expression"):
        return all(map(_is_scalar, items(value)))
    return value.type in _SCALARS or literal(value) is not None
