"""What holding a class, an object or a module reaches."""

from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.hierarchy import unimplemented
from gitgate.languages.core.interface import Node
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.javascript.names import EXPORTS, Names
from gitgate.languages.javascript.vocabulary import (
    COMMONJS,
    EXPORT,
    IMPLICIT,
    KEYS,
    TYPE,
)


def link_member(file: FileLinks, names: Names, symbol: Symbol) -> None:
    """Links a member with its class or object, and an export with its file."""
    name, itself = symbol.name, file.node(symbol.name)
    owner_name, _, key = name.rpartition(".")
    owner = file.symbols.get(owner_name)
    if name.startswith("*") or name.partition(".")[0] == COMMONJS or name.endswith(EXPORT):
        file.edges(EXPORTS).add(itself)
    if name.endswith(KEYS):
        file.edges(name).add(itself.less(KEYS))
    if "class" in symbol.traits and "abstract" not in symbol.traits and symbol.values:
        _check_implemented(file, names, symbol)
    if owner is None:
        return
    holder = file.node(owner_name)
    if symbol.kind != Kind.DOC:
        file.edges(name).add(holder)
    if owner_name + KEYS in file.symbols:
        file.edges(owner_name + KEYS).update(
            [itself, *[itself.plus(KEYS)] * (name + KEYS in file.symbols)]
        )
        file.member(holder, f"this.{key}", itself)
    if "class" in owner.traits:
        _of_class(file, names, owner, key, symbol)
    elif "held" in symbol.traits:
        file.edges(owner_name).add(itself)


def _check_implemented(file: FileLinks, names: Names, symbol: Symbol) -> None:
    classes, _ = names.lineage(file.path, symbol)
    members = [(one, names.tree.members(one.path, one.name)) for one in classes]
    for owner, member in unimplemented(members):
        file.not_implemented(symbol, member.name, Node(owner.path, member.name))


def _of_class(file: FileLinks, names: Names, owner: Symbol, key: str, symbol: Symbol) -> None:
    holder, itself = file.node(owner.name), file.node(symbol.name)
    classes, is_whole = names.lineage(file.path, owner)
    is_error = [value[-1][-5:] for value in owner.values] == ["Error"]
    is_called_unseen = key in IMPLICIT or not (is_whole or is_error)
    if "held" in symbol.traits or ("method" in symbol.traits and is_called_unseen):
        file.edges(owner.name).add(itself)
    else:
        file.member(holder, key, itself)
    if key == "constructor" or "runs" in symbol.traits:
        file.links.calls.add((holder, itself))
    if symbol.kind != Kind.FUNCTION or key == "constructor":
        return
    overridden = [base.plus(f".{key}") for base in classes[1:]]
    file.edges(symbol.name).update(member.plus(TYPE) for member in overridden)
    base = next((member for member in overridden if names.symbol(member)), None)
    inherited = names.symbol(base)
    if base and symbol.signature and inherited and inherited.signature:
        # TypeScript lets an override take fewer parameters, but not need more.
        needed = sum(parameter.required for parameter in symbol.signature.parameters)
        given = inherited.signature
        if needed > len(given.parameters) and not given.any_positional:
            detail = "needs more arguments than the method that it overrides"
            file.problem("signature", symbol, symbol.line, inherited.name, [base], detail)
