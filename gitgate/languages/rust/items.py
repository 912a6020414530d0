"""Splits a Rust file into symbols."""

import re
from dataclasses import replace

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import FileFacts, Kind, Parameter, Signature, Use, digest
from gitgate.languages.core.syntax import items, text
from gitgate.languages.rust import spelling, vocabulary
from gitgate.languages.rust.definitions import Place
from gitgate.languages.rust.macros import Macros
from gitgate.languages.rust.references import References
from gitgate.languages.rust.spelling import Preamble, declarations, name_of, tokens, type_path
from gitgate.languages.rust.vocabulary import Path

_NOT_SCALAR = (
    *("array_expression", "call_expression", "struct_expression", "tuple_expression", "block"),
    *("macro_invocation", "closure_expression"),
)


def extract(source: bytes, _suffix: str) -> FileFacts:
    return _Items().facts(source)


class _Items(Macros):
    def _on_use_declaration(self, _: str, node: Node, preamble: Preamble, place: Place) -> None:
        visibility = [text(one) for one in items(node) if one.type == "visibility_modifier"]
        # Among members, where a macro may take it, a glob is taken as the module's.
        module = replace(place, owner="", suffix="", values=())
        for name, path, written in spelling.imports(node.child_by_field_name("argument")):
            uses = References()
            uses.add(path, written, Use.IMPORT)
            self._define(
                name + "/".join(path) if name in ("*", "_") else name,
                Kind.IMPORT,
                written,
                preamble,
                module if name == "*" else place,
                meaning=[*visibility, *path],
                uses=uses,
                values=[("glob" if name == "*" else "use", *path)],
                marks=["pub"] if visibility else [],
            )

    def _on_extern_crate_declaration(
        self, name: str, node: Node, preamble: Preamble, place: Place
    ) -> None:
        uses, path = References(), ("crate",) if name == "self" else ("", name)
        uses.add(path, node, Use.IMPORT)
        alias, values = name_of(node.child_by_field_name("alias")) or name, [("use", *path)]
        self._define(
            alias, Kind.IMPORT, node, preamble, place, uses=uses, values=values, marks=["crate"]
        )

    def _on_mod_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        body = node.child_by_field_name("body")
        values = [("path", path) for path in preamble.matches(r'\bpath\s*=\s*"([^"]*)"')]
        if not values or preamble.matches(r"(?s)^cfg_attr.*\bpath\s*="):
            values.append(("inline" if body else "file", name))
        self._define(
            f"{name}@mod",
            Kind.TYPE,
            node,
            preamble,
            place,
            meaning=[token for part in node.children if part != body for token in tokens(part)],
            uses=References(),
            values=values,
            marks=["mod", "inline"] if body else ["mod"],
        )
        outer = self._within(place, preamble)
        marks = tuple(mark for mark in outer.marks if mark in ("cfg", "exported"))
        self._body(body, Place(f"{place.prefix}{name}.", marks=marks, conditions=outer.conditions))

    def _on_foreign_mod_item(self, _: str, node: Node, preamble: Preamble, place: Place) -> None:
        inside = self._header(node, preamble, place)
        self._body(node.child_by_field_name("body"), replace(inside, marks=(*inside.marks, "ffi")))

    def _on_function_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        uses, part = References(place.uses.scope), node.child_by_field_name
        uses.declare(node)
        parameters = items(part("parameters"))
        names = [text(one.child_by_field_name("pattern")) or "self" for one in parameters]
        for fixture in names if preamble.names & {"rstest", "fixture"} else ():
            uses.is_unsure = True
            uses.add((fixture,), node)
        uses.is_unsure = False
        uses.visit(node)
        values = [("implements", *path) for path in uses.implemented]
        marks = [] if part("body") else ["required"]
        if any(attribute.startswith("proc_macro") for attribute in preamble.names):
            name = next(iter(preamble.matches(r"proc_macro_derive\s*\(\s*(\w+)")), name) + "!"
            marks.append("procedural")
        is_plain = all(one.type in ("parameter", "self_parameter") for one in parameters)
        is_async = any("async" in text(c) for c in node.children if c.type == "function_modifiers")
        if not is_async:
            values.append(("gives", *uses.expanded(type_path(part("return_type")))))
        self._define(
            name,
            Kind.FUNCTION,
            node,
            preamble,
            place,
            uses=uses,
            values=values,
            marks=marks,
            signature=Signature(tuple(Parameter(n, by_name=False) for n in names))
            if is_plain
            else None,
        )

    _on_function_signature_item = _on_function_item

    def _on_const_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        value = node.child_by_field_name("value")
        if name == "_":
            return self._on_other(name, node, preamble, place)
        is_scalar = value and not any(syntax.descendants(value, _NOT_SCALAR))
        is_fixed = all(child.type != "mutable_specifier" for child in node.children)
        return self._define(
            name,
            Kind.CONSTANT if is_scalar and is_fixed else Kind.VARIABLE,
            node,
            preamble,
            place,
            marks=[] if value else ["required"],
            entries=[("", digest(tokens(value)))] if value else [],
        )

    _on_static_item = _on_const_item

    def _on_type_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        uses = References(place.uses.scope)
        uses.declare(node)
        values = [("alias", *uses.expanded(spelling.path_of(node.child_by_field_name("type"))))]
        self._define(name, Kind.TYPE, node, preamble, place, values=values, marks=["alias"])

    _on_associated_type = _on_type_item

    def _on_struct_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        body, uses = node.child_by_field_name("body"), References(place.uses.scope)
        uses.scope["Self::"] = (place.owner[:-1] or name,)
        uses.declare(node)
        uses.visit(node)
        members, meaning = list(declarations(body)), tokens(node)
        if preamble.derives - vocabulary.PLAIN_TRAITS:  # such as clap's, which makes them the help
            comments = (*preamble.docs, *syntax.descendants(node, ["doc_comment"]))
            meaning += [word for comment in comments for word in text(comment).split()]
        named = {name_of(m.child_by_field_name("name")): (m, before) for m, before in members}
        fields = named if body and body.type == "field_declaration_list" else {}
        parameters = [Parameter(n, not p.conditions, False) for n, (_, p) in fields.items()]
        if not fields:
            parameters = [
                Parameter(str(index), not before.conditions, by_name=False)
                for index, (_, before) in enumerate(members)
            ]
        types = {n: type_path(m.child_by_field_name("type")) for n, (m, _) in fields.items()}
        is_built_whole = node.type in ("struct_item", "enum_variant")
        self._define(
            name,
            Kind.TYPE,
            node,
            preamble,
            place,
            meaning=meaning,
            uses=uses,
            values=[(f"#{n}", *(uses.expanded(path) or ("?",))) for n, path in types.items()],
            marks=[node.type],
            signature=Signature(tuple(parameters)) if is_built_whole else None,
            entries=[
                (f".{name_of(m.child_by_field_name('name'))}", digest(tokens(m)))
                for m, before in members
                if fields and not before.conditions
            ],
        )
        conditions = (*place.conditions, *preamble.conditions)
        inside = Place(place.prefix, f"{name}.", marks=("pub",), conditions=conditions)
        inside.uses.scope = uses.scope
        inside.uses.add((name,), node, Use.NAMED)
        for member, before in members:
            if node.type == "enum_item":
                variant = name_of(member.child_by_field_name("name"))
                self._on_struct_item(variant, member, before, inside)
            else:
                self._examples(f"{place.prefix}{name}", before.docs, place)

    _on_enum_item = _on_union_item = _on_struct_item

    def _header(self, node: Node, preamble: Preamble, place: Place) -> Place:
        """The inside of an `impl`, a trait or an `extern` block."""
        inside = self._within(place, preamble)
        inside.uses.declare(node)
        meaning = [*inside.meaning]
        for part in node.children:
            if part.type != "declaration_list":
                inside.uses.visit(part)
                meaning += tokens(part)
        return replace(inside, meaning=tuple(meaning))

    def _on_trait_item(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        inside = self._header(node, preamble, place)
        marks = ["trait", "extends"] if node.child_by_field_name("bounds") else ["trait"]
        meaning = [*inside.meaning]
        self._define(
            name, Kind.TYPE, node, preamble, place, meaning=meaning, uses=inside.uses, marks=marks
        )
        inside.uses.scope["Self::"] = ()
        inside = replace(inside, owner=f"{name}.", values=(("declared", name),))
        self._body(node.child_by_field_name("body"), inside)

    def _on_impl_item(self, _: str, node: Node, preamble: Preamble, place: Place) -> None:
        inside = self._header(node, preamble, place)
        target, trait = syntax.field(node, "type"), node.child_by_field_name("trait")
        owner = (type_path(target) or ("impl",))[-1]
        values: list[Path] = [("self", *inside.uses.expanded(type_path(target)))]
        values += [("for", *spelling.path_of(trait)), ("owner", owner)]
        written = ["".join(text(part).split()).replace("::", "/") for part in (trait, target)]
        suffix = f"@{written[0]} for {written[1]}".replace(",>", ">") if trait else ""
        if trait:
            meaning, uses = [*inside.meaning], inside.uses
            self._define(
                owner + suffix,
                Kind.TYPE,
                node,
                preamble,
                place,
                meaning=meaning,
                uses=uses,
                values=values,
                marks=["header"],
            )
        else:
            self._examples(f"{place.prefix}{owner}", preamble.docs, place)
        is_generic = re.search(r"[<,][^']", written[1])
        inside = replace(
            inside,
            owner=f"{owner}.",
            suffix=suffix,
            values=tuple(values),
            marks=(*inside.marks, *(["generic"] if is_generic else [])),
            conditions=(*inside.conditions, written[1]),
        )
        self._body(node.child_by_field_name("body"), inside)
