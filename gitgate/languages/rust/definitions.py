"""Makes a symbol of an item, with its attributes, its examples and what surrounds it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from gitgate.languages.core import syntax
from gitgate.languages.core.facts import FileFacts, Kind, Ref, Signature, Use, digest
from gitgate.languages.core.outline import Outline
from gitgate.languages.core.syntax import items, text
from gitgate.languages.rust import spelling, vocabulary
from gitgate.languages.rust.doctests import read_examples
from gitgate.languages.rust.references import References, Scope
from gitgate.languages.rust.spelling import Preamble, declarations, name_of, tokens
from gitgate.languages.rust.vocabulary import Path

_MOST_PATTERNS = 30


@dataclass(frozen=True)
class Place:
    """What surrounds an item, and so belongs to each item there."""

    prefix: str = ""
    owner: str = ""  # the type or trait, followed by a dot
    suffix: str = ""  # tells the members of different traits apart
    meaning: tuple[str, ...] = ()
    uses: References = field(default_factory=References)
    values: tuple[Path, ...] = ()
    marks: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()  # two definitions clash only if these are the same


def _written_in(strings: list[str], line: int) -> Iterator[Ref]:
    """A procedural macro may build its output as text. These names count where it is used."""
    for before, path, bang in re.findall(r"(\.|#\[)?\b(\w+(?:::\w+)*)(!)?", " ".join(strings)):
        parts = (f".{path.partition(':')[0]}",) if before == "." else tuple(path.split("::"))
        use = Use.DECORATOR if bang or before == "#[" else Use.READ
        yield Ref(parts, line, use, optional=True, later=True)


class Definitions(Outline):
    """Subclasses read each kind of syntax node in a method named `_on_<kind>`."""

    def __init__(self) -> None:
        super().__init__()
        self._variants: dict[str, Counter[Path]] = defaultdict(Counter)
        self._makes_code = False
        self._seen: set[tuple[str, Path, str]] = set()

    def facts(self, source: bytes) -> FileFacts:
        self._makes_code = b"TokenStream" in source
        facts = self.read("rust", source, lambda root: self._body(root, Place()), spelling.mend)
        for name, variants in self._variants.items():
            self.symbols[name].definitions = max(variants.values())
        return facts

    def _body(self, body: Node | None, place: Place) -> None:
        inner = Preamble()
        for node in filter(spelling.is_inner, body.named_children if body else ()):
            inner.take(node)
        self._examples(place.prefix[:-1], inner.docs, place)
        for attribute in inner.attributes:
            self._define("<attributes>", Kind.EFFECT, attribute, Preamble([attribute]), place)
        for node, preamble in declarations(body):
            node = (items(node) or [node])[0] if node.type == "expression_statement" else node
            name = name_of(node.child_by_field_name("name"))
            getattr(self, f"_on_{node.type}", self._on_other)(name, node, preamble, place)

    def _define(
        self,
        name: str,
        kind: Kind,
        node: Node,
        preamble: Preamble,
        place: Place,
        *,
        meaning: list[str] | None = None,
        uses: References | None = None,
        values: Iterable[Path] = (),
        marks: Iterable[str] = (),
        signature: Signature | None = None,
        entries: Iterable[tuple[str, str]] = (),
    ) -> None:
        name = f"{place.prefix}{place.owner}{name}{place.suffix}"
        meaning = tokens(node) if meaning is None else meaning
        if uses is None:
            uses = References(place.uses.scope)
            uses.visit(node)
        around = self._within(place, preamble)
        if self._makes_code:
            uses.refs += _written_in(uses.strings, syntax.line_of(node))
        marks = {*marks, *around.marks}
        if node.child_count and node.children[0].type == "visibility_modifier":
            marks.add("pub")
        patterns = sum(string.startswith("*.") for string in uses.strings)
        # So many patterns are a table of file types, not files that the code reads.
        is_table = kind == Kind.VARIABLE and patterns > _MOST_PATTERNS
        whole = [*around.meaning, *meaning]
        if (identity := (name, around.conditions, digest(whole))) in self._seen:
            marks.add("twice")
        self._seen.add(identity)
        self._variants[name][around.conditions] += 1
        self.add(
            name,
            kind,
            node,
            whole,
            [*uses.refs, *around.uses.refs],
            [*(() if is_table else uses.strings), *around.uses.strings],
            signature=None if "rewritten" in marks else signature,
            entries=list(entries) or [("", digest(meaning))],
            values=[value for value in (*values, *place.values) if value[1:]],
            traits=(place.prefix, *sorted(marks)),
        )
        self._examples(name, preamble.docs, place)

    def _within(self, place: Place, preamble: Preamble, scope: Scope | None = None) -> Place:
        """The place, with what these attributes say of everything under them."""
        uses, names = References(scope or place.uses.scope), preamble.names
        uses.refs, uses.strings = [*place.uses.refs], [*place.uses.strings]
        for attribute in preamble.attributes:
            uses.visit(attribute)
        tests = {n for n in names if n in vocabulary.TEST_ATTRIBUTES or n.endswith("_test")}
        marks = {
            "test": tests,
            "exported": names & vocabulary.EXPORT_ATTRIBUTES,
            "global": names & vocabulary.GLOBAL_ATTRIBUTES,
            "rewritten": names - vocabulary.PLAIN_ATTRIBUTES
            or preamble.derives - vocabulary.PLAIN_TRAITS,
            **{name: name in names for name in ("cfg", "macro_use", "macro_export", "no_mangle")},
        }
        return replace(
            place,
            meaning=(*place.meaning, *(t for one in preamble.attributes for t in tokens(one))),
            uses=uses,
            marks=(*place.marks, *filter(marks.__getitem__, marks)),
            conditions=(*place.conditions, *preamble.conditions),
        )

    def _examples(self, name: str, docs: list[Node], place: Place) -> None:
        lines, included = [], []
        for doc in docs:
            if doc.type == "attribute":
                texts = list(map(spelling.content, syntax.descendants(doc, spelling.STRINGS)))
                included += texts[-1:] if "include_str" in text(doc) else []
                lines += [] if "include_str" in text(doc) else texts
            elif doc.type == "block_comment":
                lines.append(re.sub(r"(?m)^ *\*( |$)", "", text(doc.child_by_field_name("doc"))))
            else:
                lines.append(text(doc.child_by_field_name("doc")).removesuffix("\n"))
        meaning, uses = read_examples("\n".join(lines), docs[0].start_point[0] if docs else 0)
        if meaning or included:
            symbol = self.add(
                f"{name}@doc",
                Kind.DOC,
                docs[0],
                [*meaning, *included],
                uses.refs,
                [*uses.strings, *included],
                values=[("included", path) for path in included],
                traits=(place.prefix,),
            )
            symbol.end = docs[-1].end_point[0] + 1

    def _on_other(self, _: str, node: Node, preamble: Preamble, place: Place) -> None:
        uses = References()
        uses.scan(node)
        name = f"<statement {digest(tokens(node))}>"
        self._define(name, Kind.EFFECT, node, preamble, place, uses=uses, marks=["impl"])
