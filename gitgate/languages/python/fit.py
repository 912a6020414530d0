"""The signatures that Python calls must fit: of functions, constructors and inherited methods."""

from collections.abc import Iterator

from gitgate.languages.core.facts import Kind, Parameter, Ref, Signature, Symbol, Use
from gitgate.languages.core.hierarchy import unimplemented
from gitgate.languages.core.interface import Node, Problem
from gitgate.languages.core.signatures import call_misfit, override_misfit, without_receiver
from gitgate.languages.python import vocabulary
from gitgate.languages.python.names import Is, Names, Value


def call_problems(names: Names, user: Node, ref: Ref, callee: Value) -> Iterator[Problem]:
    subject = ".".join(part.strip(":<>") for part in ref.parts if part not in vocabulary.STEPS)
    definition, signature = callee, None
    if names.is_class(callee):
        definition, signature = _constructor(names, callee)
        for method in _unimplemented(names, callee):
            detail = f"makes a {callee.name}, which does not implement {method.name}"
            yield Problem("signature", user, ref.line, subject, (method.node,), detail)
    elif (symbol := names.symbol(callee)) and (signature := _declared(names, callee)):
        is_bound = callee.what == Is.BOUND or "classmethod" in symbol.traits
        if is_bound and "staticmethod" not in symbol.traits:
            signature = without_receiver(signature)
    if signature and ref.call and (detail := call_misfit(ref.call, signature)):
        yield Problem("signature", user, ref.line, subject, (definition.node,), detail)


def override_problems(names: Names, owner: Value) -> Iterator[Problem]:
    for short, symbol in names.members(owner.path, owner.name).items():
        if symbol.kind != Kind.FUNCTION or short in ("__init__", "__new__"):
            continue
        method = owner._replace(name=symbol.name)
        above = (c._replace(name=f"{c.name}.{short}") for c in names.hierarchy(owner).classes[1:])
        inherited = next((other for other in above if names.symbol(other)), None)
        if (
            inherited
            and (ours := _declared(names, method))
            and (theirs := _declared(names, inherited))
        ) and (detail := override_misfit(ours, theirs)):
            trail = (inherited.node,)
            yield Problem("signature", method.node, symbol.line, inherited.name, trail, detail)


def decorators(names: Names, path: str, symbol: Symbol) -> list[str]:
    """A definition's own decorators: each one's outside name, or "" for the repository's."""
    load = names.symbols(path).get(symbol.name + vocabulary.LOAD)
    refs = (ref for ref in (load.refs if load else ()) if ref.use == Use.DECORATOR)
    found = (value for ref in refs for value in names.resolve(path, ref.parts).values)
    return [value.name if value.what == Is.EXTERNAL else "" for value in found]


def _declared(names: Names, function: Value) -> Signature | None:
    """A function's signature, unless a decorator may have changed it."""
    symbol = names.symbol(function)
    if symbol is None or symbol.signature is None:
        return None
    applied = (name for name in decorators(names, function.path, symbol) if "overload" not in name)
    return symbol.signature if all(map(vocabulary.KEEPS_SIGNATURE.fullmatch, applied)) else None


def _constructor(names: Names, made: Value) -> tuple[Value, Signature | None]:
    classes, outside, _ = names.hierarchy(made)
    if any("__new__" in names.members(c.path, c.name) for c in classes):
        return made, None
    for index, owner in enumerate(classes):
        symbol = names.symbol(owner)
        assert symbol is not None
        applied = decorators(names, owner.path, symbol)
        generated = any(map(vocabulary.DATACLASS.fullmatch, applied))
        if symbol.definitions > 1 or (applied and not generated and "" in applied):
            return made, None
        if "__init__" in names.members(owner.path, owner.name):
            initialiser = owner._replace(name=f"{owner.name}.__init__")
            signature = _declared(names, initialiser)
            return initialiser, signature and without_receiver(signature)
        if generated or any(base.endswith(".NamedTuple") for base in outside):
            return owner, _from_fields(names, classes[index:])
        if applied:
            return made, None
    return made, Signature(()) if all(map(vocabulary.EMPTY_BASE.fullmatch, outside)) else None


def _from_fields(names: Names, classes: tuple[Value, ...]) -> Signature:
    fields: dict[str, Parameter] = {}
    for owner in reversed(classes):
        symbol = names.symbol(owner)
        assert symbol is not None
        if not symbol.traits and len(names.hierarchy(owner).outside) == 0:
            continue  # A plain base class gives a dataclass no fields.
        keywords = any(trait.endswith(":kw_only=True") for trait in symbol.traits)
        private = "_" if "dataclass" not in symbol.traits else ""  # attrs drops the underscore
        for short, member in names.members(owner.path, owner.name).items():
            keywords |= "keywords-follow" in member.traits
            if "field" in member.traits:
                by_position = not keywords and "keyword" not in member.traits
                name = short.lstrip(private)
                fields[name] = Parameter(name, "default" not in member.traits, by_position)
    return Signature(tuple(fields.values()))


def _unimplemented(names: Names, made: Value) -> list[Value]:
    classes, outside, _ = names.hierarchy(made)
    if not all(map(vocabulary.EMPTY_BASE.fullmatch, outside)):
        return []
    members = [(owner, names.members(owner.path, owner.name)) for owner in classes]
    return [owner._replace(name=member.name) for owner, member in unimplemented(members)]
