"""Splits a Python file into symbols."""

import inspect
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import decode_source

from msgspec import structs
from tree_sitter import Node

from gitgate.languages.core.chains import check_chains
from gitgate.languages.core.facts import FileFacts, Kind, Ref, Symbol, Use, digest
from gitgate.languages.core.limits import DEEPEST, LARGEST_READ, TOO_DEEP, TOO_INTRICATE, TOO_LARGE
from gitgate.languages.core.syntax import UnreadableError, field, items, line_of, text
from gitgate.languages.python import syntax, values
from gitgate.languages.python.references import References, catches_missing
from gitgate.languages.python.syntax import bare, chain, tokens
from gitgate.languages.python.vocabulary import (
    CLS,
    DOC,
    FUTURE,
    ITEM,
    LOAD,
    MAIN,
    SELF,
    SHAPE,
    UNKNOWN,
)

_IMPORT_STATEMENT = re.compile(
    r"^[ \t]*((?:from +[\w.]+ +)?import +(?:\([^()]{0,9999}\)|(?:[\w., *]|\\\n){1,9999}))",
    re.MULTILINE,
)
_EXAMPLE_LINE = re.compile(r"^[^\S\n]*+(?:>>>|\.\.\.)(?: (.*))?$", re.MULTILINE)
# Tokens and references. Each name repeats the conditions above it, and the value that it shares.
_MOST_WRITTEN = 3_000_000
_MAIN_GUARD = re.compile(r"__name__\s*==\s*['\"]__main__['\"]")
_RUNS_CODE = (Use.CALL, Use.COMMAND, Use.DECORATOR, Use.BASE)
_LISTED_IN_FULL = ("__all__", "revision", "down_revision", "dependencies", "replaces")
_CLASS_RECEIVERS = ("__new__", "__init_subclass__", "__class_getitem__")


def extract(source: bytes) -> FileFacts:
    if len(source) > LARGEST_READ:  # Unread, it may import anything.
        anything = Ref((":importlib", "import_module"), 1, Use.CALL, words=("*",))
        return FileFacts(_unseen([anything]), unreadable=TOO_LARGE)
    code = ""
    try:
        code = decode_source(source)
        check_chains(symbols := _symbols(code))
        return FileFacts(symbols, migration=values.migration(symbols))
    except UnreadableError as error:
        reason = str(error)
    except RecursionError:
        reason = TOO_DEEP
    except (SyntaxError, UnicodeError, LookupError):
        reason, code = "it is not in the encoding that it declares", source.decode("latin-1")
    # Its imports still bound what it can reach.
    salvaged: dict[str, Symbol] = {}
    uses: list[Ref] = []
    for statement in dict.fromkeys(_IMPORT_STATEMENT.findall(code)):
        with suppress(UnreadableError):
            salvaged |= (found := _symbols(statement))
            for symbol in found.values():
                names = (*symbol.values, *(ref.parts for ref in symbol.refs))
                uses += (Ref(name, 1, optional=True) for name in names)
    return FileFacts(salvaged | _unseen(uses), unreadable=reason)


def _unseen(uses: list[Ref]) -> dict[str, Symbol]:
    """Stands for the code of an unreadable file. None of the file's own names resolves there."""
    code = Symbol("<unread code>", Kind.FUNCTION, 1, 1, "", tuple(dict.fromkeys(uses)))
    return {code.name: code} if uses else {}


def _symbols(code: str) -> dict[str, Symbol]:
    splitter = _Splitter()
    splitter.block(splitter.docstring("", syntax.parse(code)), _Place())
    return splitter.symbols


@dataclass(frozen=True)
class _Place:
    """Where a statement stands: in which class, and under which conditions."""

    owner: str = ""
    guards: tuple[Node, ...] = ()
    branch: str = ""
    optional: bool = False  # under a `try` that expects missing names
    typing_only: bool = False

    def qualify(self, name: str) -> str:
        return f"{self.owner}.{name}" if self.owner else name

    def under(self, branch: str, *guards: Node) -> "_Place":
        if len(self.guards) > DEEPEST:  # An `elif` nests, though its node does not.
            raise UnreadableError(TOO_DEEP)
        return replace(self, guards=(*self.guards, *guards), branch=f"{self.branch} {branch}")


class _Splitter:
    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self._written = 0

    def block(self, statements: Iterable[Node], place: _Place) -> None:
        for statement in statements:
            node = bare(statement)
            definition = node.child_by_field_name("definition") or node
            if definition.type == "function_definition":
                self._function(node, definition, place)
            elif definition.type == "class_definition":
                self._class(node, definition, place)
            elif node.type in ("import_statement", "import_from_statement"):
                self._import(node, place)
            elif node.type in ("assignment", "augmented_assignment", "type_alias_statement"):
                self._assignment(node, place)
            elif node.type == "if_statement":
                self._if(node, place)
            elif node.type in ("try_statement", "with_statement"):
                self._guarded(node, place)
            elif node.type == "future_import_statement":
                self._keep(Symbol(FUTURE, Kind.ATTRIBUTE, line_of(node), line_of(node), ""))
            elif node.type not in ("pass_statement", "ellipsis") and not values.is_text(node):
                self._effect(node, place)

    def _define(
        self,
        name: str,
        kind: Kind,
        node: Node,
        meaning: list[str],
        found: References,
        place: _Place,
    ) -> Symbol:
        """Makes a symbol, to be filled in and then passed to `_keep`."""
        for guard in place.guards:
            found.visit(guard)
            tokens(guard, meaning)
        self._written += len(meaning) + len(found.refs)
        if self._written > _MOST_WRITTEN:
            raise UnreadableError(TOO_INTRICATE)
        refs = [ref for ref in found.refs if ref.parts[0] != UNKNOWN or _says_something(ref)]
        if place.optional:
            refs = [structs.replace(ref, optional=True) for ref in refs]
        lines = line_of(node), node.end_point[0] + 1
        meant = digest([place.branch, *meaning])
        return Symbol(name, kind, *lines, meant, tuple(dict.fromkeys(refs)), tuple(found.strings))

    def _in_class_scope(self, found: References, place: _Place) -> None:
        """Code in a class body sees that class's earlier names before the globals."""
        for index, ref in enumerate(found.refs if place.owner else ()):
            earlier = self.symbols.get(place.qualify(ref.parts[0]))
            is_set = earlier and earlier.kind != Kind.ATTRIBUTE and "unset" not in earlier.traits
            if is_set and ref not in found.deferred:
                parts = (*place.owner.split("."), *ref.parts)
                found.refs[index] = structs.replace(ref, parts=parts)

    def _keep(self, new: Symbol) -> None:
        """A name that is bound more than once is one symbol, made of all its definitions."""
        old = self.symbols.get(new.name)
        if old is None or old.kind == Kind.ATTRIBUTE:
            self.symbols[new.name] = new
        elif new.kind == Kind.IMPORT and new.digest == old.digest:
            old.refs += new.refs
        elif new.kind != Kind.ATTRIBUTE:
            if old.kind != new.kind:
                kinds = {old.kind, new.kind}
                old.kind = min(kinds) if min(kinds) <= Kind.TYPE else Kind.VARIABLE
            old.absorb(new)
            old.signature = new.signature if "overload" in old.traits else None
            if new.kind == Kind.FUNCTION and new.line - old.end < 5:
                old.end = new.end

    def _load(
        self, name: str, node: Node, meaning: list[str], found: References, place: _Place
    ) -> None:
        """Splits off what a definition runs on import, if anything."""
        eager = References()
        eager.refs.extend(ref for ref in found.refs if ref not in found.deferred)
        if any(
            ref.use in _RUNS_CODE or (ITEM in ref.parts and ref.use != Use.NAMED)
            for ref in eager.refs
        ):
            self._keep(self._define(name + LOAD, Kind.LOAD, node, list(meaning), eager, place))

    def docstring(self, owner: str, body: Node) -> list[Node]:
        """Splits off a body's docstring, and returns its other statements."""
        statements = items(body)
        if not statements or not values.is_text(first := bare(statements[0])):
            return statements
        content, found = inspect.cleandoc(syntax.pattern(first)), References()
        if examples := ">>>" in content:
            _visit_examples(content, found, line_of(first))
        symbol = self._define(owner + DOC, Kind.DOC, first, [content], found, _Place())
        symbol.traits = ("doctest",) if examples else ()
        self._keep(symbol)
        return statements[1:]

    def _function(self, whole: Node, function: Node, place: _Place) -> None:
        short = text(field(function, "name"))
        name, body = place.qualify(short), field(function, "body")
        decorators = [child for child in whole.children if child.type == "decorator"]
        found, meaning, marks = References(), list[str](), list[str]()
        for decorator in decorators:
            found.visit(decorator)
            tokens(decorator, marks)
        found.header(function)
        self._in_class_scope(found, place)
        for part in function.children:
            if part != body:
                tokens(part, meaning)
        if short == "_" and decorators:  # only there to be registered, like others of that name
            name += f"<{digest(marks + meaning)[:6]}>"
        self._load(name, whole, marks + meaning, found, place)
        header = digest([place.branch, *marks, *meaning])
        traits = [trait for decorator in decorators for trait in _decorator_traits(decorator)]
        traits += ["abstract"] * ("abstractmethod" in traits)
        receiver = CLS if "classmethod" in traits or short in _CLASS_RECEIVERS else SELF
        statements = self.docstring(name, body)
        found.body(
            function, statements, receiver if place.owner and "staticmethod" not in traits else ""
        )
        for statement in statements:
            tokens(statement, meaning)
        # Cases that both sides add to one test are entries of a collection, and so no clash.
        meaning += [] if short.startswith("test") else marks
        symbol = self._define(name, Kind.FUNCTION, whole, meaning, found, place)
        symbol.entries = (("", symbol.digest),)  # so that a getter and its setter stay apart
        symbol.signature, symbol.traits = values.signature(function), tuple(traits)
        symbol.header = header
        self._keep(symbol)
        for ref in symbol.refs:
            on_self = ref.parts[0] in (SELF, CLS) and len(ref.parts) == 2
            if on_self and ref.use == Use.WRITE and ref.parts[1] != ITEM:
                attribute = place.qualify(ref.parts[1])
                self._keep(Symbol(attribute, Kind.ATTRIBUTE, ref.line, ref.line, ""))

    def _class(self, whole: Node, definition: Node, place: _Place) -> None:
        name, body = place.qualify(text(field(definition, "name"))), field(definition, "body")
        found, meaning, traits = References(), list[str](), list[str]()
        bases = []
        for decorator in (child for child in whole.children if child.type == "decorator"):
            found.visit(decorator)
            tokens(decorator, meaning)
            traits += _decorator_traits(decorator)
        for listed in ("type_parameters", "superclasses"):
            for base in items(node) if (node := definition.child_by_field_name(listed)) else ():
                tokens(base, meaning)
                if listed == "superclasses":
                    found.visit(base, Use.BASE)
                    if base.type != "keyword_argument":
                        bases.append(tuple(part for part in chain(base) if part != ITEM))
        self._in_class_scope(found, place)
        bases = [
            (*place.owner.split("."), *b)
            if place.owner and place.qualify(b[0]) in self.symbols
            else b
            for b in bases
        ]
        before = len(self.symbols)
        self.block(self.docstring(name, body), _Place(name, optional=place.optional))
        members = list(self.symbols.values())[before:]
        # The order of fields is meaning: constructors and enums follow it.
        meaning += [m.name for m in members if m.kind in (Kind.VARIABLE, Kind.CONSTANT)]
        self._load(name, whole, meaning, found, place)
        symbol = self._define(name, Kind.TYPE, whole, meaning, found, place)
        symbol.values, symbol.traits = tuple(bases), tuple(traits)
        self._keep(symbol)

    def _import(self, node: Node, place: _Place) -> None:
        for name, value, loaded in syntax.imports(node):
            found = References()
            found.refs.append(
                Ref(loaded, line_of(node), Use.NAMED if place.typing_only else Use.IMPORT)
            )
            symbol = self._define(place.qualify(name), Kind.IMPORT, node, list(value), found, place)
            symbol.values = (value,)
            self._keep(symbol)
            if loaded != value:  # `import a.b` also makes `a.b` usable.
                self._keep(
                    Symbol(
                        loaded[0][1:].replace(".", "/"), Kind.ATTRIBUTE, symbol.line, symbol.end, ""
                    )
                )

    def _assignment(self, node: Node, place: _Place) -> None:
        targets, value = [field(node, "left")], node.child_by_field_name("right")
        while value and value.type == "assignment":
            targets.append(field(value, "left"))
            value = value.child_by_field_name("right")
        if node.type == "type_alias_statement":
            targets = [items(bare(targets[0]))[0] if items(bare(targets[0])) else bare(targets[0])]
        value = bare(value) if value else None
        if all(target.type == "identifier" for target in targets):
            for target in targets:
                self._variable(text(target), node, value, place)
        elif value and (pairs := _pairs(targets, value)):
            for target, item in pairs:
                self._variable(text(target), node, item, place)
        elif (
            all(part.type == "identifier" for target in targets for part in items(target))
            and "pattern" in targets[0].type
        ):
            names = [text(part) for target in targets for part in items(target) or [target]]
            for name in names:
                self._variable(name, node, value, place, unpacked_with=names)
        else:
            self._effect(node, place)

    def _variable(
        self,
        short: str,
        node: Node,
        value: Node | None,
        place: _Place,
        unpacked_with: Iterable[str] = (),
    ) -> None:
        name, annotation = place.qualify(short), node.child_by_field_name("type")
        found, meaning = References(), [node.type, *unpacked_with]
        whole = not unpacked_with and node.type == "assignment"
        if operator := node.child_by_field_name("operator"):
            meaning.append(operator.type)
        if annotation:
            found.visit(annotation, Use.NAMED)
        if value:
            found.visit(value, Use.NAMED if node.type == "type_alias_statement" else Use.READ)
            tokens(value, meaning)
        self._in_class_scope(found, place)
        scalar = bool(whole and value and values.is_scalar(value))
        if annotation and (place.owner or not scalar):
            tokens(annotation, meaning)
        self._load(name, node, meaning, found, place)
        # Parts of one result may share state, as the closures of one factory do.
        found.refs.extend(Ref((other,), line_of(node), optional=True) for other in unpacked_with)
        symbol = self._define(
            name, Kind.CONSTANT if scalar else Kind.VARIABLE, node, meaning, found, place
        )
        traits = values.field_traits(annotation, value) if place.owner else []
        symbol.values = (chain(value) if value and whole and not place.owner else (UNKNOWN,),)
        if value is None:
            traits.append("unset")
        elif short in _LISTED_IN_FULL:
            traits += values.literal_traits(value)
        if value and (shape := values.collection_type(value)):
            symbol.entries = tuple(values.entries(value))
            traits += ["empty"] if value.type == "call" or not items(value) else []
            self._keep(Symbol(name + SHAPE, Kind.ATTRIBUTE, symbol.line, symbol.end, shape))
        if value and scalar:
            symbol.entries = (("", digest(tokens(value, []))),)
        symbol.traits = tuple(traits)
        self._keep(symbol)
        for bound in found.bound:  # by `:=`
            self._bound_by(bound, name, node, place)

    def _effect(self, node: Node, place: _Place, traits: tuple[str, ...] = ()) -> None:
        found, meaning = References(), tokens(node, [])
        found.statement(node)
        self._in_class_scope(found, place)
        name = place.qualify(f"<statement {digest(meaning)[:8]}>")
        symbol = self._define(name, Kind.EFFECT, node, meaning, found, place)
        symbol.traits = traits
        self._keep(symbol)
        for bound in found.bound:
            self._bound_by(bound, name, node, place)

    def _bound_by(self, short: str, binder: str, node: Node, place: _Place) -> None:
        ref = Ref(tuple(binder.split(".")), line_of(node))
        lines = line_of(node), node.end_point[0] + 1
        self._keep(
            Symbol(place.qualify(short), Kind.VARIABLE, *lines, "", (ref,), values=((UNKNOWN,),))
        )

    def _if(self, node: Node, place: _Place) -> None:
        condition = field(node, "condition")
        if _MAIN_GUARD.fullmatch(text(condition)) and not node.child_by_field_name("alternative"):
            found = References()
            with found.scope():
                found.visit(node)
            self._keep(self._define(MAIN, Kind.FUNCTION, node, tokens(node, []), found, place))
            return
        for clause in (node, *node.children_by_field_name("alternative")):
            typing_only = place.typing_only
            if test := clause.child_by_field_name("condition"):
                self._guard(test, place)
                place = place.under("if", test)
                typing_only |= chain(test)[-1] == "TYPE_CHECKING"
            body = clause.child_by_field_name("consequence") or field(clause, "body")
            self.block(items(body), replace(place, typing_only=typing_only))
            place = place.under("else")

    def _guard(self, test: Node, place: _Place) -> None:
        if {"call", "named_expression", "as_pattern"} & set(tokens(test, [])):
            self._effect(test, place, ("condition",))

    def _guarded(self, node: Node, place: _Place) -> None:
        """A `try` or `with`, whose blocks may define names like any other."""
        heads = [child for child in items(node) if child.type == "with_clause"]
        for head in heads:
            self._effect(head, place, ("condition",))
        clauses = [
            child for child in items(node) if child.type.endswith("_clause") and child not in heads
        ]
        caught = [part for clause in clauses for part in items(clause) if part.type != "block"]
        inside = place.under(node.type, *heads, *caught)
        lenient = catches_missing(node) or any("suppress" in text(head) for head in heads)
        self.block(items(field(node, "body")), replace(inside, optional=place.optional or lenient))
        tried = [
            Ref(loaded, line_of(node), optional=True)
            for statement in items(field(node, "body"))
            if statement.type.startswith("import")
            for _, _, loaded in syntax.imports(statement)
        ]
        before = set(self.symbols)
        for clause in clauses:
            self.block(
                items(items(clause)[-1]),
                replace(inside.under(clause.type), optional=place.optional or lenient),
            )
        # Which branch runs depends on whether the imports work.
        for name in self.symbols.keys() - before:
            self.symbols[name].refs += tuple(structs.replace(ref, use=Use.NAMED) for ref in tried)


def _says_something(ref: Ref) -> bool:
    return bool(ref.words) or any(map(str.isidentifier, ref.parts))


def _pairs(targets: list[Node], value: Node) -> list[tuple[Node, Node]]:
    """`a, b = 1, 2` as two assignments."""
    names, given = items(targets[0]), items(value)
    plain = "pattern" in targets[0].type and all(name.type == "identifier" for name in names)
    listed = value.type in ("tuple", "expression_list") and len(names) == len(given)
    if len(targets) == 1 and plain and listed and all(i.type != "list_splat" for i in given):
        return [(name, bare(item)) for name, item in zip(names, given, strict=True)]
    return []


def _decorator_traits(decorator: Node) -> list[str]:
    """A decorator's last name, and each of its literal options as `name:option=value`."""
    node = bare(items(decorator)[0])
    if node.type != "call":
        return [chain(node)[-1]]
    name = chain(field(node, "function"))[-1]
    options = syntax.arguments(node)[1].items()
    shown = ((key, syntax.pattern(v) if values.is_text(v) else text(v)[:9]) for key, v in options)
    return [name, *(f"{name}:{key}={value}" for key, value in shown)]


def _visit_examples(docstring: str, found: References, line: int) -> None:
    code = "\n".join(_EXAMPLE_LINE.findall(docstring))
    found.snippet(code, line)
    if not found.refs:  # One example that does not parse must not hide the others.
        for name in re.findall(r"[A-Za-z_][\w.]*", code):
            found.refs.append(Ref(tuple(name.split(".")), line, optional=True))
            found.refs.append(Ref((UNKNOWN, *name.split(".")), line))
