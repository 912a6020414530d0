"""A Go file's symbols: its header, its imports, and what it declares at package level."""

import re
from typing import Any

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import FileFacts, Kind, Parameter, Signature, Use, digest
from gitgate.languages.core.outline import Outline
from gitgate.languages.core.syntax import descendants, items, text
from gitgate.languages.go.references import STRINGS, References, child, names_of, result_count
from gitgate.languages.go.vocabulary import HEADER, INSTANCE, MENDED_NEW, REPEATED, SIGNATURE, Chain

_DIRECTIVE = re.compile(r"^//(go:\w|export |extern |line | ?\+build )")
_OUTPUT = re.compile(r"(?i)(//|/\*)\s*(unordered )?output:")
_EMBED_PATTERN = re.compile(r'"([^"]*)"|`([^`]*)`|(\S+)')
_NUMBERS = ("int_literal", "float_literal", "imaginary_literal")
_SCALARS = (*STRINGS, *_NUMBERS, "rune_literal", "true", "false")
_TIME_UNIT = re.compile(r"time\.((Nano|Micro|Milli)second|Second|Minute|Hour)")
_NEW_OF_VALUE = re.compile(
    rb"\bnew(?=\()(?!\(\**((\[|map\[)([^(){}\n]|\{\})*\)|(<-)?(chan|struct|func|interface)\b))"
)
_GROUP_OF_ONE = re.compile(rb"(?m)^(var ?|const ?)\(([^=;/\n]*=[^;/\n]*)\)$")
_METHOD_TYPE_PARAMETERS = re.compile(rb"(?m)^(func \([^()\n]*\) \w+)(\[[^\n]*?\])(?=\()")


def _spelling(node: Node) -> str:
    """One for all the ways of writing a literal."""
    written = text(node)
    if node.type in _NUMBERS:
        return written.lower().replace("_", "")
    is_plain = node.type == "raw_string_literal" and "\\" not in written
    return f'"{written[1:-1]}"' if is_plain else written


_tokens = syntax.tokeniser(
    directive=_DIRECTIVE.pattern,
    whole=(*STRINGS, *_NUMBERS),
    transparent=("parenthesized_expression", "parenthesized_type"),
    spell=_spelling,
)
_less_tables = syntax.tokeniser(
    whole=(*STRINGS, "literal_value"),
    spell=lambda node: text(node) if node.type in STRINGS else "",
)


def extract(source: bytes, suffix: str) -> FileFacts:
    file = _File(uses_linkname=b"//go:linkname" in source)
    facts = file.outline.read("go", source + b"\n", file.split, _mend)
    return FileFacts(facts.symbols) if file.is_whole and facts.symbols else facts


def _mend(source: bytes) -> bytes:
    source = _METHOD_TYPE_PARAMETERS.sub(lambda found: found[1] + b" " * len(found[2]), source)
    source = _GROUP_OF_ONE.sub(rb"\1 \2 ", source)
    return _NEW_OF_VALUE.sub(MENDED_NEW.encode(), source)


def _parses(node: Node) -> bool:
    """The grammar wants a line break before the `)` of `const (A = 1; B)`. Go does not."""
    broken = [inner for inner in node.children if inner.has_error]
    if broken and not node.is_error:
        return all(map(_parses, broken))
    return not node.has_error or node.type in ("const_declaration", "var_spec_list")


def _signature(names: list[str], is_variadic: bool = False) -> Signature:
    shown = (name if name != "_" else f"argument {n}" for n, name in enumerate(names, 1))
    return Signature(tuple(Parameter(name, by_name=False) for name in shown), is_variadic)


def _parameters(function: Node) -> Signature:
    listed = items(child(function, "parameters"))
    fixed = [one for one in listed if one.type == "parameter_declaration"]
    names = [name for one in fixed for name in list(map(text, names_of(one))) or ["_"]]
    return _signature(names, len(fixed) < len(listed))


def _type_name(node: Node | None) -> str:
    return text(next(descendants(node, ["type_identifier"]), None)) if node else ""


def _expected_output(body: Node | None) -> list[str]:
    comments = [text(one).strip() for one in descendants(body, ["comment"])] if body else []
    start = next((n for n, one in enumerate(comments) if _OUTPUT.match(one)), len(comments))
    return comments[start:]


def _is_scalar(value: Node) -> bool:
    """A literal, or arithmetic on literals and units of time."""
    if value.type in ("binary_expression", "unary_expression", "parenthesized_expression"):
        return all(map(_is_scalar, items(value)))
    is_unit = value.type == "selector_expression" and _TIME_UNIT.fullmatch(text(value))
    return value.type in _SCALARS or bool(is_unit)


def _entries(value: Node) -> list[tuple[str, str]]:
    found = []
    for element in items(child(child(value, "operand") or value, "body")):
        key = f"[{text(items(element)[0])}]" if element.type == "keyed_element" else ""
        found.append((key, digest(_tokens(element))))
    return found


def _table_entries(test: Node) -> list[tuple[str, str]]:
    """A test's tables are collections: its rows can change apart from each other and the rest."""
    rows = (row for table in descendants(test, ["literal_value"]) for row in items(table))
    return [("", digest(tokens)) for tokens in (_less_tables(test), *map(_tokens, rows))]


class _File:
    def __init__(self, uses_linkname: bool) -> None:
        self.outline = Outline()
        self.is_whole = False
        self._uses_linkname = uses_linkname
        self._comments: list[str] = []  # since the last declaration

    def split(self, root: Node) -> None:
        self._declarations(root)
        if loose := self._directives():
            self.outline.add(HEADER, Kind.EFFECT, root, loose)
        symbols = self.outline.symbols
        if "init" in symbols and symbols["init"].definitions > 1:  # A file may have any number.
            symbols["init"].kind = Kind.EFFECT
        for name in sorted(name for name in symbols if symbols[name].kind == Kind.IMPORT):
            symbols[name] = symbols.pop(name)  # Their order means nothing.
        self.is_whole = _parses(root)

    def _declarations(self, parent: Node) -> None:
        for node in parent.named_children:
            kind = node.type
            if kind == "comment":
                self._comments.append(text(node))
            elif kind == "package_clause":
                self._header(node)
            elif kind == "import_spec":
                self._import(node)
            elif kind in ("function_declaration", "method_declaration"):
                self._function(node)
            elif kind in ("type_spec", "type_alias"):
                self._type(node)
            elif kind == "var_spec":
                self._values(node, node, None)
            elif kind == "const_declaration":
                self._constants(node)
            elif kind.endswith(("_declaration", "_spec_list")):
                self._declarations(node)

    def _add(
        self, name: str, kind: Kind, node: Node, meaning: list[str], found: References, **more: Any
    ) -> None:
        name = name if name != "_" else f"_ {digest(meaning)}"
        earlier = self.outline.symbols.get(name)
        if earlier and earlier.digest == digest(meaning):
            earlier.traits += (REPEATED,)
        self.outline.add(name, kind, node, meaning, found.refs, found.strings, **more)

    def _directives(self) -> list[str]:
        comments, self._comments = self._comments, []
        return [" ".join(one.split()) for one in comments if _DIRECTIVE.match(one)]

    def _header(self, node: Node) -> None:
        directives, name = self._directives(), "".join(map(text, items(node)))
        rules = [one.partition("build ")[2] for one in directives if re.match(r"\S* ?.build ", one)]
        traits = ["debug" for one in directives if one.startswith("//go:debug")]
        values = [(name, *rules[:1])]
        self.outline.add(
            HEADER, Kind.EFFECT, node, [name, *directives], values=values, traits=traits
        )

    def _import(self, node: Node) -> None:
        path, alias = text(child(node, "path"))[1:-1].replace(":", ""), text(child(node, "name"))
        preamble = []  # Before `import "C"`, comments are C code.
        if path == "C":
            preamble, self._comments = self._comments, []
        name = f"import {alias} {path}" if alias else f"import {path}"
        self.outline.add(name, Kind.IMPORT, node, [name, *preamble], values=[(path, alias)])

    def _function(self, node: Node) -> None:
        found, name, body = References(), text(child(node, "name")), child(node, "body")
        result, directives = found.function(node), self._directives()
        output = _expected_output(body) if name.startswith("Example") else []
        meaning = [*directives, *_tokens(node), *found.shapes, *output]
        traits = [f"returns {result_count(node)}", *["output"] * bool(output)]
        traits += ["export" for one in directives if re.match("//(go:wasm)?export ", one)]
        if body is None:
            traits.append("linked" if self._uses_linkname else "assembly")
        receiver = child(next(iter(items(child(node, "receiver"))), None), "type")
        if receiver and name != "_":
            name = f"{_type_name(receiver)}.{name}"
        self._add(
            *(name, Kind.FUNCTION, node, meaning, found),
            entries=_table_entries(node) if name.startswith(("Test", "Benchmark", "Fuzz")) else (),
            signature=_parameters(node),
            values=[result],
            traits=traits,
        )
        if receiver and name != "_":
            parts = filter(None, (receiver, child(node, "parameters"), child(node, "result")))
            head = [token for part in parts for token in _tokens(part)]
            self.outline.add(name + SIGNATURE, Kind.DOC, receiver, head)

    def _type(self, node: Node) -> None:
        found, name, body = References(), text(child(node, "name")), child(node, "type")
        found.type_parameters(node)
        underlying, form = found.read(body), body.type if body else ""
        embedded: list[Chain] = []
        members: list[tuple[str, Node, Chain]] = []
        if form == "struct_type":
            for field in (one for listed in items(body) for one in items(listed)):
                value = found.read(of_type := child(field, "type"))
                names = list(map(text, names_of(field)))
                embedded += [] if names else [value]
                members += [(n, field, (*value, INSTANCE)) for n in names or [_type_name(of_type)]]
        elif form == "interface_type":
            for element in items(body):
                if element.type == "method_elem":
                    members.append((text(child(element, "name")), element, found.function(element)))
                else:
                    embedded += map(found.read, items(element))
        elif not form.endswith(("slice_type", "map_type", "array_type", "function_type")):
            form, embedded = "alias" if node.type == "type_alias" else "defined", [underlying]
        meaning = [*self._directives(), *_tokens(node)]
        self._add(
            *(name, Kind.TYPE, node, meaning, found),
            signature=_signature([one[0] for one in members]) if form == "struct_type" else None,
            values=embedded,
            traits=[form],
        )
        for member, place, value in (one for one in members if "_" not in (name, one[0])):
            is_method = form == "interface_type"
            self._add(
                *(f"{name}.{member}", Kind.ATTRIBUTE, place, _tokens(place), References()),
                signature=_parameters(place) if is_method else None,
                values=[value],
                traits=[f"returns {result_count(place)}"] if is_method else [],
            )

    def _constants(self, group: Node) -> None:
        """A constant with no value repeats the one before it, with the next `iota`."""
        model = None
        for place, spec in enumerate(items(group)):
            model = spec if child(spec, "value") or not model else model
            self._values(spec, model, place)

    def _values(self, spec: Node, model: Node, iota: int | None) -> None:
        found, directives = References(), self._directives()
        chains, sources = found.values(model, Use.READ), items(child(model, "value"))
        declared = child(model, "type")
        embeds = [
            "".join(pattern).removeprefix("all:")
            for one in directives
            if one.startswith("//go:embed ")
            for pattern in _EMBED_PATTERN.findall(one)[1:]
        ]
        # A file that has left a folder or a glob is found by its name alone.
        strings = [one if "." in one else f"{one.rstrip('/*')}/*.*" for one in embeds]
        found.strings += (one for one in strings if "*" in one or "?" in one)
        traits = [f"embed {one}" for one in embeds] + ["typed"] * bool(declared)
        for place, (name, chain) in enumerate(zip(names_of(spec), chains, strict=False)):
            own = sources[place : place + 1] or sources
            value = [token for source in own for token in _tokens(source)]
            meaning = [*directives, *(_tokens(declared) if declared else ()), *value, *found.shapes]
            meaning.append("const" if iota is not None else f"var {place * (own is sources)}")
            is_scalar = iota is not None or (len(own) == 1 and _is_scalar(own[0]))
            if "iota" in value:  # Its number is incidental: the group is a collection.
                is_scalar, meaning = False, [*meaning, str(iota)]
            function = own[0] if own and own[0].type == "func_literal" and not declared else None
            self._add(
                *(text(name), Kind.CONSTANT if is_scalar else Kind.VARIABLE, spec, meaning, found),
                entries=[("", digest(value))] if is_scalar else _entries(own[0]) if own else [],
                signature=_parameters(function) if function else None,
                values=[chain],
                traits=[
                    *(traits if iota is None else ["const"]),
                    *([f"returns {result_count(function)}"] if function else []),
                ],
            )
