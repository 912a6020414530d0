"""The symbols of macro definitions, and of invocations that stand where an item does."""

import re
from dataclasses import replace

from tree_sitter import Node, Parser, Range

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import Kind, Use, digest
from gitgate.languages.core.syntax import items, text
from gitgate.languages.rust import spelling
from gitgate.languages.rust.definitions import Definitions, Place
from gitgate.languages.rust.references import References
from gitgate.languages.rust.spelling import Preamble, name_of, tokens
from gitgate.languages.rust.vocabulary import Path

_STARTS_ITEM = re.compile(
    rb"[({]\s*(#|//|(pub|mod|use|fn|impl|struct|enum|trait|type|const|static|unsafe|async)\b)"
)
_HAS_TEST = re.compile(r"#\s*\[\s*(\w+::)*(\w*test|test_case|quickcheck)\b").search
_DEFINED = re.compile(r"\b(?:fn|struct|enum|trait|type|const|static|mod)\s+(\$\w+)")
_DEEPEST_WRAPPER = 6
_WRAPPER_MARKS = {"cfg_if": (), "thread_local": ("rewritten",), "lazy_static": ("rewritten",)}


class Macros(Definitions):
    def _on_macro_definition(self, name: str, node: Node, preamble: Preamble, place: Place) -> None:
        uses, source = References(), text(node)
        for rule in items(node)[1:]:
            uses.scan(rule)
        first = set(re.findall(r"[({]\s*(\$\w+)\s*:\s*ident", source))
        made = set(re.findall(r"\bfn\s+([$\w]+|\[)", source))
        marks = {
            "tests": _HAS_TEST(source),
            "named": len(first) == 1
            and made == first
            and not re.search(r"\$\(\s*\$\w+:id", source),
            "defines": len(first) == 1 and first <= set(_DEFINED.findall(source)),
            "impl": re.search(r"\bimpl\b", source),
        }
        # Each side may add a rule, so it is not one function. A later definition shadows it.
        place = replace(place, conditions=(*place.conditions, str(node.start_byte)))
        rules = [("", digest(tokens(rule))) for rule in items(node)[1:]]
        chosen = filter(marks.__getitem__, marks)
        self._define(
            f"{name}!", Kind.FUNCTION, node, preamble, place, uses=uses, marks=chosen, entries=rules
        )

    def _on_macro_invocation(self, _: str, node: Node, preamble: Preamble, place: Place) -> None:
        path, tree = spelling.path_of(node.child_by_field_name("macro")), node.named_children[-1]
        macro, arguments = (path or ("",))[-1], items(tree)
        if macro == "include" and [one.type for one in arguments] == ["string_literal"]:
            file = spelling.content(arguments[0])
            name = f"include {digest([file])}"
            values: list[Path] = [("include", file), ("glob", "self", name)]
            uses, marks = References(), ["mod", "pub"]
            self._define(
                f"{name}@mod",
                Kind.TYPE,
                node,
                preamble,
                place,
                uses=uses,
                values=values,
                marks=marks,
            )
            return
        if macro == "doctest":  # of the doc-comment crate, which tests a Markdown file
            files = [spelling.content(one) for one in arguments if one.type in spelling.STRINGS]
            included = [("included", file) for file in files]
            self.add("@doc", Kind.DOC, node, files, values=included, traits=("",))
            return
        bodies = self._wrapped(macro, tree) if len(place.conditions) < _DEEPEST_WRAPPER else []
        for index, body in enumerate(bodies):
            inside = self._within(place, preamble)
            inside.uses.add(path, node, Use.DECORATOR)
            tests = [t for one in arguments if one.type == "token_tree" for t in tokens(one)[:1]]
            guards = [t for t in tests if t[0] == "["] if macro == "cfg_if" else []
            inside = replace(
                inside,
                meaning=(*inside.meaning, *path, str(index), *guards),
                marks=(*inside.marks, "cfg", *_WRAPPER_MARKS.get(macro, ("rewritten", "wrapped"))),
                conditions=(*inside.conditions, str(body.start_byte)),
            )
            self._body(body, inside)
        if not bodies:
            first = next((name_of(one) for one in arguments if one.type == "identifier"), "")
            marks = ["invocation", *(["tests"] if _HAS_TEST(text(tree)) else [])]
            marks += ["impl"] if re.search(r"\bimpl\b", text(tree)) else []
            values = [("macro", *path), ("first", first)]
            name = f"{macro}!({first})"
            self._define(name, Kind.EFFECT, node, preamble, place, values=values, marks=marks)

    def _wrapped(self, macro: str, tree: Node) -> list[Node]:
        """The plain items that a macro is given, as `thread_local!` and `cfg_if!` are."""
        branches = [one for one in items(tree) if self._parsed[one.start_byte] == ord("{")]
        bodies = []
        for branch in branches if macro == "cfg_if" else [tree]:
            if not _STARTS_ITEM.match(self._parsed, branch.start_byte) or branch.has_error:
                return []
            left, right = branch.children[0], branch.children[-1]
            span = Range(left.end_point, right.start_point, left.end_byte, right.start_byte)
            parser = Parser(syntax.parser("rust").language, included_ranges=[span])
            bodies.append(syntax.within_limits(parser.parse(self._parsed).root_node))
        return [] if any(body.has_error for body in bodies) else bodies
