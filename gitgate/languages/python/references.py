"""Collects the references and strings of a piece of code, with local names resolved away."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from textwrap import dedent

from msgspec.structs import replace
from tree_sitter import Node

from gitgate.languages.core.facts import Call, Ref, Use
from gitgate.languages.core.syntax import UnreadableError, items, line_of, text
from gitgate.languages.core.syntax import field as child_of
from gitgate.languages.python import syntax, vocabulary
from gitgate.languages.python.reflection import (
    SEQUENCES,
    may_reflect,
    origin_of,
    reflected,
    takes_its_subject,
    texts_of,
)
from gitgate.languages.python.syntax import STRINGS, bare, chain, pattern
from gitgate.languages.python.vocabulary import (
    ANNOTATED,
    CALLED,
    GIVEN,
    ITEM,
    STEPS,
    UNKNOWN,
)

_TEMPLATE_MEMBER = re.compile(r"\{[^{}]*\}")
_SPLATS = ("list_splat", "dictionary_splat")
_CATCHES_MISSING = re.compile(
    r"Import|ModuleNotFound|NameError|AttributeError|Exception|^except\s*:"
)
_TYPE_ARGUMENT = {"isinstance": 1, "issubclass": 1, "cast": 0}  # named, not got hold of
_LITERAL = "<literal>"  # what a local holds that was given a text or a plain collection
_LITERALS = (
    *(*STRINGS, "list", "tuple", "set", "dictionary"),
    *("list_comprehension", "set_comprehension", "dictionary_comprehension"),
)
_MAX_STRING = 200
_MAX_PARTS = 12
_MANY_TEXTS = 1000
# Looking a member up on its enum costs as much as visiting a node.
_READ, _CALL, _NAMED, _PASSED, _WRITE = Use.READ, Use.CALL, Use.NAMED, Use.PASSED, Use.WRITE
_OWN_USES = (Use.COMMAND, Use.DECORATOR)  # of a call


@dataclass
class _Scope:
    bound: dict[str, set[tuple[str, ...]]] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)  # what a local's text can be
    outer: set[str] = field(default_factory=set)  # declared global or nonlocal
    refs: list[Ref] = field(default_factory=list)
    is_comprehension: bool = False


class References:
    """Visits code. What is left in `refs` starts at a global, a module, `self` or the unknown."""

    def __init__(self) -> None:
        self._scopes = [_Scope()]
        self._optional = False
        self.strings: dict[str, None] = {}
        self.deferred: set[Ref] = set()  # within a function or lambda, so not evaluated here

    @property
    def refs(self) -> list[Ref]:
        return self._scopes[0].refs

    @property
    def bound(self) -> Iterable[str]:
        """The names that the visited code binds in the scope around it."""
        return self._scopes[0].bound

    def visit(self, node: Node, use: Use = _READ) -> None:
        if handler := _HANDLERS.get(node.type):
            handler(self, node, use)
        else:
            self._visit_children(node, use)

    def _visit_children(self, node: Node, use: Use) -> None:
        use = use if use is _NAMED or use is _PASSED else _READ
        for child in node.named_children:
            if handler := _HANDLERS.get(child.type):
                handler(self, child, use)
            elif child.child_count:
                self._visit_children(child, use)

    def _visit_field(self, node: Node, name: str, use: Use = Use.READ) -> None:
        if child := node.child_by_field_name(name):
            self.visit(child, use)

    def _add(self, ref: Ref) -> None:
        self._scopes[-1].refs.append(replace(ref, optional=True) if self._optional else ref)

    # Names and scopes

    def bind(
        self, name: str, value: tuple[str, ...] = (UNKNOWN,), texts: Iterable[str] = (GIVEN,)
    ) -> None:
        scope = self._scopes[-1]
        scope.bound.setdefault(name, set()).add(value)
        known = scope.texts.setdefault(name, [])
        known += texts
        if len(known) > _MANY_TEXTS:  # Each `a = [a, a]` triples them.
            known[:] = dict.fromkeys(known)

    @contextmanager
    def scope(self, is_comprehension: bool = False) -> Iterator[None]:
        self._scopes.append(scope := _Scope(is_comprehension=is_comprehension))
        yield
        self._scopes.pop()
        local = {name: values for name, values in scope.bound.items() if name not in scope.outer}
        outward = []
        for ref in dict.fromkeys(scope.refs):
            if ref.parts[0] in local:
                outward += _without_locals(ref, local)
            else:
                outward.append(ref)
        self._scopes[-1].refs += outward
        if not is_comprehension:
            self.deferred.update(outward)

    def _assign(self, node: Node, value: Node | None = None, origin: str = "*") -> None:
        if node.type == "identifier":
            if (name := text(node)) in self._scopes[-1].outer:
                self._add(Ref((name,), line_of(node), _WRITE))
            self.bind(
                name,
                (_LITERAL,) if _is_literal(value) else chain(value) if value else (UNKNOWN,),
                self._texts(value) if value else [origin],
            )
        elif node.type in ("attribute", "subscript"):
            self._name(node, Use.WRITE)
        else:
            for child in items(node):
                self._assign(child, origin=self._origin(value) if value else origin)

    def _texts(self, node: Node) -> list[str]:
        return texts_of(node, self._scopes[-1].texts)

    def _origin(self, node: Node) -> str:
        return origin_of(node, self._scopes[-1].texts)

    def _identifier(self, node: Node, use: Use) -> None:
        ref = Ref((text(node),), node.start_point[0] + 1, use, None, self._optional)
        self._scopes[-1].refs.append(ref)

    def _name(self, node: Node, use: Use) -> None:
        parts = chain(node)
        if parts[:3] == ("sys", "modules", ITEM) and use != Use.WRITE:
            self._module_by_name(node)
        self._add(Ref(parts, line_of(node), use))
        self._visit_within(node, use)

    def _visit_within(self, node: Node, use: Use) -> None:
        """Visits what a dotted name leaves out: arguments, indexes and an unnamed start."""
        kind = node.type
        if kind == "identifier":
            return
        if kind == "attribute":
            self._visit_within(node.children[0], use)
        elif kind == "subscript":
            self._visit_within(node.children[0], use)
            for index in node.named_children[1:]:
                self.visit(index, _NAMED if use in (_NAMED, Use.BASE) else _READ)
        elif kind == "call":
            self._call(node, use if use == Use.DECORATOR else _CALL)
        elif (inner := bare(node)) is not node:
            self._visit_within(inner, use)
        else:
            self.visit(node)

    def _module_by_name(self, node: Node) -> None:
        while chain(node) != ("sys", "modules", ITEM):
            node = items(bare(node))[0]
        if chain(key := child_of(bare(node), "subscript"))[-1] == "__module__":
            return  # the module of something that is in hand already
        words = tuple(self._texts(key))
        self._add(Ref((":importlib", "import_module"), line_of(node), Use.CALL, words=words))

    # Calls

    def _call(self, node: Node, use: Use) -> None:
        callee = node.children[0]
        parts = chain(callee)
        if callee.type == "attribute" and _is_literal(callee.children[0]):
            parts = (UNKNOWN, ITEM)
        positional, keywords = syntax.arguments(node)
        count = len(positional)
        for argument in positional:
            count -= argument.type in _SPLATS
        call = Call(count, tuple(keywords), count < len(positional))
        words: tuple[str, ...] = ()
        if parts[-1] in vocabulary.IMPORTERS or parts[-1] in vocabulary.SPAWNERS:
            given = (argument for argument in positional if argument.type != "none")
            words = tuple(word for argument in given for word in self._texts(argument)) or ("*",)
        how = use if use in _OWN_USES else _CALL
        self._add(Ref(parts, line_of(node), how, call, False, False, words))
        self._visit_within(callee, _READ)
        if positional and may_reflect(parts):
            for ref in reflected(parts, positional, keywords, self._scopes[-1].texts):
                self._add(ref)
            if takes_its_subject(parts, positional):
                subject = positional.pop(0)
                if bare(subject).type not in STRINGS:
                    self._visit_within(subject, _READ)
        if parts[-1] in _TYPE_ARGUMENT and (index := _TYPE_ARGUMENT[parts[-1]]) < len(positional):
            self.visit(positional.pop(index), _NAMED)
        handed = _READ if parts[0] in vocabulary.BUILTINS else _PASSED
        for argument in (*positional, *keywords.values()) if keywords else positional:
            self.visit(argument, handed)

    def _keyword(self, node: Node, use: Use) -> None:
        self._visit_field(node, "value", use)

    # Strings

    def _string(self, node: Node, use: Use) -> None:
        content = pattern(node)
        self._note(content)
        for part in node.children:
            if part.type in ("interpolation", "string"):
                self.visit(part)
        if use == Use.NAMED and "*" not in content:  # a forward reference
            for name in re.findall(r"[A-Za-z_][\w.]*", content):
                self._add(Ref(tuple(name.split(".")), line_of(node), Use.NAMED, optional=True))
        if "{" in content:
            for name in re.findall(r"\.([A-Za-z_]\w*)", "".join(_TEMPLATE_MEMBER.findall(content))):
                self._add(Ref((UNKNOWN, name), line_of(node)))
        if "import " in content:  # a program, as for `python -c`
            self.snippet(content.replace("\\n", "\n"), line_of(node))

    def _note(self, content: str) -> None:
        if len(content) <= _MAX_STRING and any(map(str.isalpha, content)) and "\n" not in content:
            self.strings[content] = None

    def _operator(self, node: Node, use: Use) -> None:
        if node.children[0].type in STRINGS or node.children[-1].type in STRINGS:
            self._note(pattern(node))
        self._visit_children(node, use)

    def snippet(self, code: str, line: int) -> None:
        """Visits code held in text, such as a doctest. What does not parse is not code."""
        inner = References()
        with suppress(UnreadableError), inner.scope():
            inner.block(syntax.parse(dedent(code)))
        self.strings |= inner.strings
        for ref in inner.refs:
            self._add(replace(ref, line=line, call=None, optional=True))

    # Statements

    def block(self, node: Node, use: Use = Use.READ) -> None:
        for child in node.children:
            self.statement(child)

    def statement(self, node: Node) -> None:
        node = bare(node)
        self.visit(node, Use.COMMAND if node.type == "call" else _READ)

    def _assignment(self, node: Node, use: Use) -> None:
        left, value = node.children[0], node.child_by_field_name("right")
        self._visit_field(node, "type", _NAMED)
        if value:
            self.visit(value)
        if node.type == "augmented_assignment":
            self.visit(left)
            self._assign(left)
        else:
            self._assign(left, value)

    def _raise(self, node: Node, use: Use) -> None:
        """Raising a class makes one of it."""
        for place, child in enumerate(items(node)):
            self.visit(child, _READ if place else _CALL)

    def _assert(self, node: Node, use: Use) -> None:
        condition, *message = items(node)
        self.visit(condition)
        refs = self._scopes[-1].refs
        start = len(refs)
        for part in message:
            self.visit(part)
        refs[start:] = (replace(ref, on_failure=True) for ref in refs[start:])

    def _walrus(self, node: Node, use: Use) -> None:
        self._visit_field(node, "value")
        scope = next(scope for scope in reversed(self._scopes) if not scope.is_comprehension)
        scope.bound.setdefault(text(child_of(node, "name")), set()).add((UNKNOWN,))

    def _loop(self, node: Node, use: Use) -> None:
        left, *rest = items(node)
        self._loop_variable(left, rest[0])
        for child in rest:
            self.visit(child)

    def _loop_variable(self, variable: Node, source: Node) -> None:
        if variable.type == "identifier" and bare(source).type in SEQUENCES:
            self.bind(text(variable), (UNKNOWN,), self._texts(source))
        else:
            self._assign(variable, origin=self._origin(source))

    def _comprehension(self, node: Node, use: Use) -> None:
        body, first, *rest = items(node)
        variable, *sources = items(first)
        for source in sources:  # Evaluated outside: `[x for x in x]` reads the outer x.
            self.visit(source)
        with self.scope(is_comprehension=True):
            self._loop_variable(variable, sources[0])
            for child in (*rest, body):
                self.visit(child)

    def _alias_target(self, node: Node, use: Use) -> None:
        for child in items(node):
            self._assign(child)

    def _delete(self, node: Node, use: Use) -> None:
        self._visit_children(node, use)
        self._alias_target(node, use)

    def _declaration(self, node: Node, use: Use) -> None:
        self._scopes[-1].outer.update(map(text, items(node)))

    def _import(self, node: Node, use: Use) -> None:
        for name, value, loaded in syntax.imports(node):
            self.bind(name, value)
            self._add(Ref(loaded, line_of(node), Use.IMPORT))
            if name in self._scopes[-1].outer or len(self._scopes) == 1 or name[0] == "*":
                self._add(Ref(value, line_of(node)))  # Its users are out of sight.

    def _try(self, node: Node, use: Use) -> None:
        body, *clauses = items(node)
        before = self._optional
        self._optional |= catches_missing(node)
        self.visit(body)
        self._optional = before
        for clause in clauses:
            self.visit(clause)

    def _pattern_name(self, node: Node, use: Use) -> None:
        # A lone name may be a capture; reading it as a global as well only adds an edge.
        self._add(Ref(tuple(map(text, items(node))), line_of(node), optional=True))

    def _keyword_pattern(self, node: Node, use: Use) -> None:
        name, *rest = items(node)
        self._add(Ref((UNKNOWN, text(name)), line_of(node)))
        for child in rest:
            self.visit(child)

    # Definitions

    def _decorator(self, node: Node, use: Use) -> None:
        self.visit(bare(items(node)[0]), Use.DECORATOR)

    def header(self, function: Node) -> None:
        """Visits what a `def` evaluates where it stands: defaults and annotations."""
        for parameter in parameters(function):
            self._visit_field(parameter, "value")
            self._visit_field(parameter, "type", Use.NAMED)
        self._visit_field(function, "return_type", Use.NAMED)

    def body(self, function: Node, statements: Iterable[Node], receiver: str = "") -> None:
        with self.scope():
            for index, parameter in enumerate(parameters(function)):
                annotation = parameter.child_by_field_name("type")
                value = (*chain(annotation), ANNOTATED) if annotation else (UNKNOWN,)
                self.bind(
                    parameter_name(parameter), (receiver,) if receiver and not index else value
                )
            for statement in statements:
                self.statement(statement)

    def _function(self, node: Node, use: Use) -> None:
        if name := node.child_by_field_name("name"):
            self.bind(text(name))
        self.header(node)
        body = child_of(node, "body")
        refs = self._scopes[-1].refs
        start = len(refs)
        self.body(node, body.children if name else [body])
        # A decorator's inner function takes the one thing decorated; a wrapper takes anything else.
        if len(taken := parameters(node)) != 1 or "splat" in taken[0].type:
            refs[start:] = (replace(ref, later=True) for ref in refs[start:])
            self.deferred.update(refs[start:])

    def _class(self, node: Node, use: Use) -> None:
        """A class within a function is part of that function."""
        bases = items(listed) if (listed := node.child_by_field_name("superclasses")) else []
        for base in bases:
            self.visit(base, Use.BASE)
            if len(bases) > 1:  # Each base's `self.x` may now mean another's member.
                self._add(Ref(chain(base), line_of(base), Use.LOOKUP, words=("*",)))
        self._scopes.append(scope := _Scope())
        self.block(child_of(node, "body"))
        self._scopes.pop()
        for ref in scope.refs:  # Methods do not see the class's names, so none is hidden.
            parts = (UNKNOWN, *ref.parts[1:]) if ref.parts[0] == vocabulary.SUPER else ref.parts
            self._add(replace(ref, parts=parts, optional=ref.optional or parts[0] in scope.bound))
        self.bind(text(child_of(node, "name")))


def _is_literal(node: Node | None) -> bool:
    return node is not None and bare(node).type in _LITERALS


def catches_missing(statement: Node) -> bool:
    """Whether a `try` is prepared for a name or module in its body not to exist."""
    clauses = (text(child) for child in statement.children if child.type == "except_clause")
    return any(_CATCHES_MISSING.search(clause.partition("\n")[0]) for clause in clauses)


def parameters(function: Node) -> list[Node]:
    listed = function.child_by_field_name("parameters")
    return items(listed) if listed else []


def parameter_name(parameter: Node) -> str:
    while inner := items(parameter):
        parameter = inner[0]
    return text(parameter)


def _without_locals(ref: Ref, local: dict[str, set[tuple[str, ...]]]) -> list[Ref]:
    """Rewrites a reference that starts at a local to start at what that local was given."""
    parts = ref.parts
    given = local[parts[0]]
    modules = [value for value in given if value[0][:1] == ":"]
    if not modules and ref.use not in _ACTIVE and STEPS.issuperset(parts[1:]):
        return []  # What it was given is already a reference.
    if len(given) > 1 and modules:  # alternative imports, or an import and a fallback
        values = (*sorted(modules), (UNKNOWN,))
        return [replace(ref, parts=(*value, *parts[1:]), optional=True) for value in values]
    for _ in range(_MAX_PARTS):
        if parts[0] not in local:
            break
        value, *others = local[parts[0]]
        parts = (*((UNKNOWN,) if others or len(value) > _MAX_PARTS else value), *parts[1:])
    if parts[0] in local:
        parts = (UNKNOWN, *ref.parts[1:])
    if parts[0] == _LITERAL:  # Its own methods are no class's of the repository.
        parts = (UNKNOWN, *[ITEM] * bool(parts[1:]), *parts[2:])
    if ref.use == Use.WRITE and len(ref.parts) == 1:
        return []
    called = ref.parts[1:] or modules or parts[-1] not in (CALLED, ANNOTATED)
    return [replace(ref, parts=parts, call=ref.call if called else None)]


_ACTIVE = (Use.WRITE, Use.LOOKUP, Use.CALL, Use.COMMAND, Use.DECORATOR)
_HANDLERS: dict[str, Callable[[References, Node, Use], None]] = {
    kind: handler
    for kinds, handler in (
        ("identifier", References._identifier),
        ("attribute subscript", References._name),
        ("call", References._call),
        ("keyword_argument", References._keyword),
        ("string concatenated_string", References._string),
        ("binary_operator", References._operator),
        ("block", References.block),
        ("assignment augmented_assignment", References._assignment),
        ("assert_statement", References._assert),
        ("raise_statement", References._raise),
        ("named_expression", References._walrus),
        ("for_statement for_in_clause", References._loop),
        ("list_comprehension set_comprehension", References._comprehension),
        ("dictionary_comprehension generator_expression", References._comprehension),
        ("as_pattern_target", References._alias_target),
        ("delete_statement", References._delete),
        ("global_statement nonlocal_statement", References._declaration),
        ("import_statement import_from_statement", References._import),
        ("try_statement", References._try),
        ("dotted_name", References._pattern_name),
        ("keyword_pattern", References._keyword_pattern),
        ("decorator", References._decorator),
        ("function_definition lambda", References._function),
        ("class_definition", References._class),
    )
    for kind in kinds.split()
}
