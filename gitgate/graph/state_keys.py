"""State keys that a tree can answer for: paths, symbols and packages, and their versions."""

from msgspec.structs import astuple

from gitgate.cache.snapshot import Snapshot, Snapshots
from gitgate.errors import UsageError
from gitgate.graph.subject import find_subject, is_part
from gitgate.languages.core.facts import Kind, digest
from gitgate.languages.core.interface import Node
from gitgate.languages.packages import read_pins
from gitgate.languages.roles import is_manifest, pins_packages
from gitgate.trees import is_under

ABSENT = "absent"


def key_of(trees: Snapshots, tree: Snapshot, text: str) -> str:
    """The state key that the user means: a path, a symbol or `package:NAME`."""
    if text.startswith("package:") and text not in tree.files:
        if version_of(tree, text) == ABSENT:
            message = f"no lockfile or manifest names the package {text.partition(':')[2]!r}"
            raise UsageError(message, "name it as they do, or name the file instead")
        return text
    bare = text if text in tree.files else text.removeprefix("path:").removeprefix("symbol:")
    subject = find_subject(trees.repo, tree, bare)
    key = f"{'symbol' if subject.name else 'path'}:{subject}"
    if not key.isprintable():
        raise UsageError(f"{bare!r} is not plain text, so no claim can name it", "name its folder")
    return key


def path_of(key: str) -> str:
    """ "" where the key is not about a place in the tree."""
    kind, _, name = key.partition(":")
    return name if kind == "path" else Node.parse(name).path if kind == "symbol" else ""


def named(key: str) -> str:
    kind, _, name = key.partition(":")
    return name if kind in ("path", "symbol") else f"the {kind} {name}".strip()


def version_of(tree: Snapshot, key: str) -> str:
    kind, _, name = key.partition(":")
    if key in ("tree", "path:."):
        return tree.tree
    if kind == "path" and name in tree.files:
        return tree.files[name].oid
    parts = _PARTS[kind](tree, name) if kind in _PARTS else []
    return digest(parts) if parts else ABSENT


def _folder(tree: Snapshot, folder: str) -> list[str]:
    return [f"{path} {entry.oid}" for path, entry in tree.files.items() if is_under(path, folder)]


def _symbol(tree: Snapshot, symbol: str) -> list[str]:
    """With its members, and without comments or layout. All of a file that does not parse."""
    path, name = astuple(Node.parse(symbol))
    facts = tree.facts(path)
    if facts and facts.unreadable:
        return [tree.files[path].oid]
    parts = (symbol for symbol in tree.symbols(path).values() if is_part(symbol, name))
    return sorted(f"{part.name} {part.digest}" for part in parts if part.kind != Kind.DOC)


def _package(tree: Snapshot, name: str) -> list[str]:
    def spelling(package: str) -> str:
        return package.lower().replace("_", "-").replace(".", "-")

    files = tree.read_all(path for path in tree.files if pins_packages(path) or is_manifest(path))
    return [
        f"{path} {pins!r}"
        for path, content in files.items()
        for package, pins in sorted(read_pins(path, content).packages.items())
        if spelling(package) == spelling(name)
    ]


_PARTS = {"path": _folder, "symbol": _symbol, "package": _package}
