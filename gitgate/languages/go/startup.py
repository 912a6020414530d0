"""Who calls whom and who writes what, so that a variable's readers reach what fills it."""

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import OUTSIDE
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.go import vocabulary
from gitgate.languages.go.names import Found
from gitgate.languages.go.project import Definition, Import, Scope
from gitgate.languages.go.vocabulary import COLLECTION, ELEMENT, KEY

IMPORTERS = "importers"  # of a package: every import that leads to it


def track(out: FileLinks, scope: Scope, user: Symbol, ref: Ref, found: Found) -> None:
    if not found.trail or not (user.kind in (Kind.FUNCTION, Kind.EFFECT) or _is_run(ref)):
        return
    itself, named, variable = out.node(user.name), found.named, found.variable
    is_start = itself in out.links.loads
    if named:
        if named.symbol.kind == Kind.FUNCTION:
            out.links.calls.add((itself, named.file.scope.name(named.symbol.name)))
    elif ref.use == Use.CALL and (is_start or len(ref.parts) == 1):
        out.links.calls.add((itself, found.trail[-1]))
    if variable and _may_write(ref, variable):
        state = variable.file.scope.name(variable.symbol.name)
        out.links.writes.add((itself, state))
    if _changes_library(ref, found.library):
        out.links.writes.add((itself, OUTSIDE))
        out.links.edges[itself].update([scope.part(IMPORTERS)] if is_start else ())
    # Whether it fills another package's variable at all depends on who imports this one.
    other = variable or named
    if is_start and other and other.file.scope != scope and ref.use != Use.READ:
        filler = out.links.loads[itself] = itself.plus("@filling")
        out.links.edges[filler] |= {itself, scope.part(IMPORTERS)}


def _is_run(ref: Ref) -> bool:
    """Whether a reference in a variable's value does more at start-up than be stored."""
    return not ref.later and ref.use in (Use.CALL, Use.PASSED, Use.WRITE)


def runs_on_start(symbol: Symbol) -> bool:
    if symbol.kind != Kind.VARIABLE:
        return symbol.name == "init"
    return any(ref.use in (Use.CALL, Use.WRITE) and not ref.later for ref in symbol.refs)


def _changes_library(ref: Ref, library: Import | None) -> bool:
    if not library or ref.use != Use.CALL:
        return bool(library) and ref.use == Use.WRITE
    return bool(vocabulary.CHANGES_LIBRARY.fullmatch(f"{library.path}.{ref.parts[-1]}"))


def _may_write(ref: Ref, variable: Definition) -> bool:
    if ref.use == Use.WRITE:
        return True
    value = variable.symbol.values[0]
    is_immutable = value[0] in vocabulary.MAKES_IMMUTABLE_VALUES and COLLECTION not in value
    if variable.symbol.kind == Kind.CONSTANT or is_immutable:
        return False
    return ref.use == Use.CALL or (ref.use == Use.PASSED and not {ELEMENT, KEY} & {*ref.parts})
