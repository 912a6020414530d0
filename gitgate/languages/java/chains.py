"""Follows one reference, member by member."""

from collections.abc import Iterator, Sequence

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import Node, member_node, shallow
from gitgate.languages.java import vocabulary
from gitgate.languages.java.declarations import SHAPE, import_name
from gitgate.languages.java.grammar import ANY_ARGUMENTS, LAMBDA, TEXT, TYPED, UNKNOWN
from gitgate.languages.java.project import WILDCARDS, File, Found, Type, global_node

INSPECTS = global_node("<looks into objects>")
INJECTS = global_node("<has objects injected>")
_NOTHING = Found()


def parameters(method: Symbol) -> tuple[str, ...]:
    return tuple(name.rstrip(".").rpartition(".")[2] for name in method.values[1])


def assigners(field: Node) -> Node:
    """Reaches the constructors that give a field its value."""
    return field.plus("@assigned")


def _fits(arguments: str, method: Symbol) -> bool:
    """False only where the call cannot be meant for the method."""
    if arguments == ANY_ARGUMENTS:
        return True
    given, taken = arguments[1:].split(",") if arguments[1:] else [], parameters(method)
    if taken and method.values[1][-1].endswith("..."):
        taken = taken[:-1] + taken[-1:] * (len(given) - len(taken) + 1)
    return len(given) == len(taken) and all(
        one == UNKNOWN or other in vocabulary.TAKES[one] or other in vocabulary.TAKES_ANY_SCALAR
        for one, other in zip(given, taken, strict=True)
    )


class Walk:
    """All that a reference consults, and what is wrong with it."""

    def __init__(self, file: File, owner: Type | None, ref: Ref) -> None:
        self._file, self._owner, self._ref = file, owner, ref
        self._project = file.project
        self._is_sure = not ref.optional
        self.trail: list[Node] = []
        self.constants: list[Node] = []
        self.callees: list[Node] = []
        self.written: list[Node] = []  # static state
        self.assigned: list[Node] = []  # fields of an instance
        self.libraries: set[str] = set()
        self.problem: tuple[str, str, str] | None = None  # kind, subject and detail
        self._local_bases = [
            owner if name == "this" else self._project.find(file, owner, name).type
            for name in ref.local_bases
        ]
        here, rest = self._start(ref.parts)
        while rest:
            here, rest = self._step(here, rest)

    def _fail(self, subject: str, kind: str = "dangling-reference", detail: str = "") -> None:
        if self._is_sure and not self.problem:
            self.problem = kind, subject, detail

    def _scopes(self) -> Iterator[Type]:
        yield from filter(None, self._local_bases)
        yield from self._owner.outwards() if self._owner else ()

    def _note(self, found: Found, name: str) -> Found:
        self.trail += found.trail
        if found.is_missing and not self._ref.local_bases:
            self._fail(name)
        elif "." in found.outside and not vocabulary.is_incurious(found.outside):
            self.libraries.add(found.outside)
        elif found.outside and "." not in found.outside:  # It comes from a wildcard import.
            sources = (symbol.values[0][0] for symbol in self._file.wildcards)
            self.libraries.update(one for one in sources if not self._project.is_own(one))
        return found

    def _type(self, name: str) -> Found:
        for base in filter(None, self._local_bases):
            if (found := self._project.find(base.file, base, name)).type and found.type.outer:
                self.trail += (*found.trail, found.type.reflected)
        return self._note(self._project.find(self._file, self._owner, name), name)

    def _start(self, parts: Sequence[str]) -> tuple[Found, Sequence[str]]:
        first, rest = parts[0], parts[1:]
        if first == TYPED:
            found = Found(type=self._owner) if rest[0] == "this" else self._type(rest[0])
            if found.type and self._ref.use == Use.BASE:
                self._extend(found.type, rest[1:])
            elif found.type and self._ref.use != Use.IMPORT:
                self.trail.append(found.type.held)
            return found, () if self._ref.use == Use.BASE else rest[1:]
        if first in ("this", "super"):
            return self._itself(first, rest)
        if first in (UNKNOWN, LAMBDA, TEXT):
            return _NOTHING, rest if first == UNKNOWN else ()
        if rest and rest[0][:1] == "(":
            return self._unqualified(first, rest[0], rest[1:]) or _NOTHING, rest[1:]
        if variable := self._unqualified(first, "", rest):
            return variable, rest
        names = next((i for i, part in enumerate(parts) if part[:1] == "("), len(parts) + 1) - 1
        end = next((i for i, part in enumerate(parts[:names]) if part[:1].isupper()), 0) + 1
        if not rest or not parts[end - 1][:1].isupper():
            found = self._project.find(self._file, self._owner, first) if rest else _NOTHING
            if not found.type:
                self._fail(first)
                return _NOTHING, rest
        self._is_sure |= not (self._ref.optional or parts[end - 1].isupper())
        found = self._type(".".join(parts[:end]))
        self.trail += [found.type.header] if found.type else []
        return found, parts[end:]

    def _extend(self, base: Type, declared: Sequence[str]) -> None:
        """A class with no symbols of its own must still fit its supertypes."""
        self.trail.append(base.held)
        for one in base.lineage:
            self.trail += (one.node(f"{name}(){SHAPE}") for name in (*declared, "new"))
            for name, overloads in one.methods.items():
                if any({"abstract", "default"}.intersection(m.traits) for m in overloads):
                    self.trail.append(one.node(f"{name}(){SHAPE}"))
        self.trail += (base.file.node(method.name) for method in base.methods.get("new", ()))

    def _itself(self, word: str, rest: Sequence[str]) -> tuple[Found, Sequence[str]]:
        if self._local_bases:
            self._is_sure = False
            return Found(type=self._local_bases[0]), rest
        if not self._owner or word == "this":
            self.trail += [self._owner.held] if self._owner and not rest else []
            return Found(type=self._owner), rest
        if "extends" in self._owner.traits:
            return self._owner.bases[0], rest
        return Found(outside="java.lang.Object"), rest

    def _unqualified(self, name: str, arguments: str, rest: Sequence[str]) -> Found | None:
        """A method or a field of a class around the code, or one that is statically imported."""
        self._is_sure &= not self._ref.local_bases
        for scope in self._scopes():
            if found := self._member(scope, name, arguments, rest):
                return found
            self._lacks(scope, name)
        imported = import_name(name, is_static=True)
        if single := self._file.symbols.get(imported):
            sources = [value[0].rpartition(".")[0] for value in single.values]
        else:
            sources = [s.values[0][0] for s in self._file.wildcards if "static" in s.traits]
        self.trail += map(self._file.node, [imported, *[WILDCARDS] * (not single and not rest)])
        holders = [self._project.qualified(self._file, source) for source in sources]
        was_sure, results = self._is_sure, []
        self._is_sure &= len(holders) < 2  # The overload that fits may be another's.
        for holder in holders:
            self.trail += holder.trail
            results += [self._member(holder.type, name, arguments, rest)] if holder.type else []
        if found := next(filter(None, results), None):
            self.trail += [self._file.node(WILDCARDS)] * (not single)
            return found if len(holders) == 1 else _NOTHING
        self._is_sure = was_sure and not single  # If that import is broken, it says so itself.
        for holder in holders:
            self._lacks(holder.type, name)
            self.libraries.update([holder.outside] * bool(holder.outside and arguments))
        if arguments:
            self._fail(f"{name}()")
        return None

    def _lacks(self, owner: Type | None, name: str) -> None:
        """A member that was not found may be a library's, or generated from the fields."""
        self._is_sure &= bool(owner and not owner.may_have(name))
        if owner and owner.is_generated_in_part:
            self.trail.append(owner.held)

    def _step(self, here: Found, parts: Sequence[str]) -> tuple[Found, Sequence[str]]:
        name, arguments = parts[0], parts[1] if parts[1:] and parts[1][:1] == "(" else ""
        rest, owner = parts[1 + bool(arguments) :], here.type
        if self._ref.use == Use.PATCHED and not rest and not (owner and "enum" in owner.traits):
            return _NOTHING, ()  # The label of a case, and not that of an enum.
        if not owner:
            if not vocabulary.is_jdk(here.outside) and name not in ("new", "class"):
                self.trail.append(member_node(name))
            return _NOTHING, rest
        if name in ("this", "super", "class"):
            self.trail.append(owner.reflected if name == "class" else owner.held)
            if name == "super" and "interface" not in owner.traits and owner.bases:
                return owner.bases[0], rest
            return _NOTHING if name == "class" else here, rest
        if name == "new":
            self._construct(owner, arguments)
            return here, rest
        if found := self._member(owner, name, arguments, rest):
            return found, rest
        if not arguments and (inner := owner.member_type(name)).type:
            self.trail += (*inner.trail, inner.type.header)
            return inner, rest
        self.trail.append(owner.reflected if owner.is_generated_in_part else owner.held)
        self.trail.append(member_node(name))
        if not owner.may_have(name):
            self._fail(f"{owner.name}.{name}{'()' * bool(arguments)}")
        return _NOTHING, rest

    def _construct(self, made: Type, arguments: str) -> None:
        overloads = made.methods.get("new", [])
        self.trail += (made.held, made.node(f"new(){SHAPE}"))
        is_open = made.is_generated_in_part or not overloads
        self._call([(made, method) for method in overloads], arguments, is_open)

    def _member(self, owner: Type, name: str, arguments: str, rest: Sequence[str]) -> Found | None:
        if not arguments:
            return self._field(owner, name, rest)
        visible: list[tuple[Type, Symbol]] = []
        for one in owner.lineage:
            self.trail.append(one.node(f"{name}(){SHAPE}"))
            hidden = [m.values[1] for _, m in visible if UNKNOWN not in "".join(m.values[1])]
            visible += (
                (one, method)
                for method in one.methods.get(name, ())
                if method.values[1] not in hidden
                and (one is owner or "private" not in method.traits)
            )
        if not visible:
            return None
        self.trail.append(owner.header)
        is_open = owner.may_have(name)
        fitting = self._call(visible, arguments, is_open)
        if is_open:  # An overload that gitgate cannot see may be the one.
            self.trail.append(member_node(name))
        if rest and vocabulary.is_mutator(rest[0]):
            self.written += (t.file.node(m.name) for t, m in fitting if "static" in m.traits)
        results = {self._value(one, method).type for one, method in fitting}
        if len(results) != 1 or arguments == ANY_ARGUMENTS or is_open:
            return _NOTHING
        return self._value(*fitting[0])

    def _call(
        self, overloads: list[tuple[Type, Symbol]], arguments: str, is_open: bool
    ) -> list[tuple[Type, Symbol]]:
        fitting = [pair for pair in overloads if _fits(arguments, pair[1])]
        called = [one.file.node(method.name) for one, method in fitting or overloads]
        self.trail += called
        self.callees += called
        if not fitting and not is_open:
            subject = overloads[0][1].name.partition("@")[0]
            self._fail(subject, "signature", f"passes arguments that {subject} does not take")
        return fitting

    def _field(self, owner: Type, name: str, rest: Sequence[str]) -> Found | None:
        for one in owner.lineage:
            place, field = one.node(name), one.fields.get(name)
            if not field or ("private" in field.traits and one is not owner):
                self.trail.append(shallow(place))
                continue
            self.trail += (place, owner.header)
            is_assigned = self._ref.use == Use.WRITE
            if field.kind == Kind.CONSTANT:
                self.constants.append(place)
            elif "static" not in field.traits:
                self.assigned += [place] * is_assigned
                self.trail += [assigners(place)] * (not is_assigned)
            elif is_assigned or any(map(vocabulary.is_mutator, rest)):
                self.written.append(place)
            return self._value(one, field)
        return None

    def _value(self, owner: Type, member: Symbol) -> Found:
        """The type of a field, or of a method's result. The member itself reaches it."""
        name = member.values[0][0] if member.values else UNKNOWN
        return self._project.find(owner.file, owner, name)
