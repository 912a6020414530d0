"""What having a type reaches, where calls may be dispatched to, and whether it fits its bases."""

import itertools
from collections import defaultdict
from collections.abc import Collection

from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import shallow
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.java import vocabulary
from gitgate.languages.java.chains import INJECTS, INSPECTS, parameters
from gitgate.languages.java.declarations import AS_LAMBDA, SHAPE
from gitgate.languages.java.project import Type, global_node

MAKES_LAMBDA = global_node("<makes a lambda>")
MANAGED = global_node("<all that frameworks manage>")


def is_marked(symbol: Symbol) -> bool:
    """Whether a framework may find it by an annotation."""
    return any(t[0] == "@" and not vocabulary.is_plain_mark(t) for t in symbol.traits)


def _is_virtual(method: Symbol) -> bool:
    return "static" not in method.traits and "private" not in method.traits


def link_type(out: FileLinks, own: Type, tests: Collection[str]) -> None:
    """`tests` names its test methods, which only a runner calls."""
    edges = out.links.edges
    header, held, reflected = edges[own.header], edges[own.held], edges[own.reflected]
    header.add(own.outer.header if own.outer else global_node(f"<package {own.file.package}>"))
    held.add(own.header)
    reflected.add(own.held)
    out.links.add_conditional(MAKES_LAMBDA, own.held, own.header.plus(AS_LAMBDA))
    for base in filter(None, (found.type for found in own.bases)):
        header.add(base.header)
        held.add(base.held)
        if "sealed" in base.traits:  # A switch over it has to cover this type.
            edges[base.held].add(shallow(own.header))
    if own.outer:
        out.member(own.outer.held, own.name.rpartition(".")[2], own.reflected)
    for name, field in own.fields.items():
        place = own.node(name)
        is_static = "static" in field.traits and "enumerated" not in field.traits
        if not is_static or is_marked(field) or name in vocabulary.OF_SERIALISATION:
            held.add(place)
        elif field.kind == Kind.EFFECT:
            header.add(place)
        else:
            out.member(own.held, name, place)
            out.links.add_conditional(INSPECTS, own.reflected, place)
        if "static" in field.traits and field.kind != Kind.CONSTANT:
            out.links.loads[place] = place
    _link_methods(out, own, tests)
    _link_providers(out, own, tests)
    _link_dispatch(out, own, tests)


def _link_methods(out: FileLinks, own: Type, tests: Collection[str]) -> None:
    edges = out.links.edges
    for name, overloads in own.methods.items():
        for method in overloads:
            place = out.node(method.name)
            if name == "new":
                edges[own.held if is_marked(method) else own.reflected].add(place)
                out.links.add_conditional(INSPECTS, own.held, place)
            elif name in tests and "static" not in method.traits:
                continue
            elif "@DataProvider" in method.traits:
                edges[own.reflected].add(place)
            elif is_marked(method) or "annotation_type" in own.traits or "implied" in method.traits:
                edges[own.held].add(place)
            else:
                out.member(own.held, name, place)
                if vocabulary.is_accessor(name):
                    out.links.add_conditional(INSPECTS, own.held, place)
                if name == "main":
                    edges[own.reflected].add(place)
    known = [vocabulary.OF_SUPERTYPE.get(base) for base in own.foreign_bases - {"TestCase"}]
    unseen = vocabulary.OF_OBJECT.union(vocabulary.OF_SERIALISATION, *filter(None, known))
    for one in own.lineage if known else [own]:
        for name, overloads in one.methods.items():
            for method in overloads if name not in tests and name != "new" else ():
                is_visible = "public" in method.traits or "protected" in method.traits
                if name in unseen or (None in known and is_visible and _is_virtual(method)):
                    edges[own.held].add(one.file.node(method.name))


def _link_providers(out: FileLinks, own: Type, tests: Collection[str]) -> None:
    """A container hands out implementations that no code constructs."""
    edges = out.links.edges
    is_managed = not tests and any(map(is_marked, (own.symbol, *own.methods.get("new", ()))))
    if is_managed:
        edges[MANAGED].add(own.reflected)
    for base in own.lineage if not tests else ():
        out.links.add_conditional(INJECTS, base.held, own.reflected)
        if is_managed and not own.file.uses_lombok:
            out.links.add_conditional(INSPECTS, base.held, own.reflected)
    for method in itertools.chain.from_iterable(own.methods.values()):
        if vocabulary.PROVIDER_MARKS.intersection(method.traits):
            provided = own.file.project.find(own.file, own, method.values[0][0]).type
            for base in provided.lineage if provided else ():
                out.links.add_conditional(INJECTS, base.held, out.node(method.name))
            edges[INJECTS].update([] if provided else [out.node(method.name)])


def _link_dispatch(out: FileLinks, own: Type, tests: Collection[str]) -> None:
    """Whoever has this type, and calls a method that it overrides, reaches the override."""
    inherited: dict[str, list[tuple[Type, Symbol]]] = defaultdict(list)
    for one in own.lineage[1:]:
        for name, overloads in one.methods.items():
            inherited[name] += [(one, m) for m in overloads if name != "new" and _is_virtual(m)]
    for name, overloads in own.methods.items():
        for method in overloads if name != "new" else ():
            place = out.node(method.name)
            out.links.edges[place].update(one.node(f"{name}(){SHAPE}") for one in own.lineage[1:])
            overridden = [(one, m) for one, m in inherited[name] if _may_override(method, m)]
            for one, original in overridden if name not in tests else ():
                out.links.add_conditional(one.file.node(original.name), own.held, place)
            if "@Override" in method.traits and not overridden:
                _report_override(out, own, name, method, bool(inherited[name]))
    for name, declared in inherited.items():
        own_methods = own.methods.get(name, [])
        left = [p for p in declared if not any(_may_override(m, p[1]) for m in own_methods)]
        for (one, method), (other, rival) in itertools.permutations(left, 2):
            is_apart = one not in other.lineage and other not in one.lineage
            if is_apart and len(parameters(method)) == len(parameters(rival)):
                # One supertype's method may implement another's, or clash with it.
                trigger, target = one.file.node(method.name), other.file.node(rival.name)
                out.links.add_conditional(trigger, own.held, target)
                out.links.edges[own.header].add(one.node(f"{name}(){SHAPE}"))
        _check_implemented(out, own, name, declared)


def _may_override(method: Symbol, inherited: Symbol) -> bool:
    ours, theirs = parameters(method), parameters(inherited)
    return len(ours) == len(theirs) and all(
        one.rstrip("[]") == other.rstrip("[]") or "?" in one + other
        for one, other in zip(ours, theirs, strict=True)
    )


def _report_override(
    out: FileLinks, own: Type, name: str, method: Symbol, has_namesake: bool
) -> None:
    if not own.may_have(name) and "record" not in own.traits:
        trail = [one.node(f"{name}()") for one in reversed(own.lineage[1:])]
        user = out.symbols[method.name.partition("@")[0]]
        kind = "signature" if has_namesake else "dangling-reference"
        out.problem(kind, user, method.line, f"{name}()", trail, "no longer overrides it")


def _check_implemented(
    out: FileLinks, own: Type, name: str, inherited: list[tuple[Type, Symbol]]
) -> None:
    if "abstract" in own.traits or "interface" in own.traits:
        return
    declared = [*((own, method) for method in own.methods.get(name, ())), *inherited]
    bodies = [(one, method) for one, method in declared if "abstract" not in method.traits]
    for one, method in inherited:
        if "abstract" not in method.traits:
            continue
        # A body further up does not count, as a class may make a method abstract again.
        fitting = [m for t, m in bodies if t not in one.lineage[1:] and _may_override(m, method)]
        if not any(parameters(m) == parameters(method) for m in fitting):
            out.links.edges[own.header].add(one.node(f"{name}(){SHAPE}"))
        if not fitting and not own.may_have(name) and "enum" not in own.traits:
            out.not_implemented(own.symbol, f"{name}()", one.file.node(method.name))
