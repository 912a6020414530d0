"""What the user means by a path or a symbol's name."""

import difflib
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from gitgate.cache.snapshot import Snapshot
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.graph.changes import why_unseen
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.trees import is_under

_MOST_CHOICES = 20


@dataclass(frozen=True, order=True)
class Subject:
    path: str  # a file or a folder
    name: str = ""  # "" for all of it

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path or "."


def is_part(symbol: Symbol, name: str) -> bool:
    """Whether a symbol is the one of that name, or a member or another facet of it."""
    return symbol.name == name or symbol.name.startswith((f"{name}.", f"{name}@", f"{name}<"))


def find_subject(repo: Repo, tree: Snapshot, text: str) -> Subject:
    if not text.strip():
        raise UsageError("no symbol or path was given", "as in gitgate cone shop/tax.py::vat")
    if (path := _path(repo, tree, text)) is not None:
        return Subject(path)
    tree.prepare(tree.sources)
    place, separator, name = text.partition("::")
    if separator:
        name = name.partition("[")[0].replace("::", ".")  # as pytest names a test
        if (path := _path(repo, tree, place)) is None:
            raise _unknown(f"there is no file {place!r}", place, {p: p for p in tree.files})
        known = list(_symbols(tree, path))
        found = [s for s in known if s.name == name] or _named(known, name)
        if not found and path in tree.files and (why := why_unseen(tree, path)):
            raise UsageError(f"{path!r} {why}", "name the file without a symbol")
    else:
        known = [symbol for path in tree.sources for symbol in _symbols(tree, path)]
        known += map(Subject, tree.files)
        found = _named(known, name := text)
    if len(found) == 1:
        return found[0]
    if found:
        more = f" and {len(found) - _MOST_CHOICES} more" if found[_MOST_CHOICES:] else ""
        choices = ", ".join(map(str, sorted(found)[:_MOST_CHOICES]))
        raise UsageError(f"{text!r} can mean {len(found)} things", f"name one of {choices}{more}")
    spellings = {word: str(s) for s in reversed(known) for word in _spellings(s)}
    raise _unknown(f"there is no symbol or path {text!r}", name, spellings)


def _path(repo: Repo, tree: Snapshot, text: str) -> str | None:
    """From the current folder or, as gitgate prints paths, from the root."""
    paths = [text]
    if repo.root:
        folder, name = os.path.split(os.path.abspath(text))  # The file itself may be a link.
        paths.insert(0, os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root))
    for path in map(posixpath.normpath, paths if text else ()):
        if path == ".":
            return ""
        if path in tree.files or any(is_under(file, path) for file in tree.files):
            return path
    return None


def _symbols(tree: Snapshot, path: str) -> Iterator[Subject]:
    symbols = (s for s in tree.symbols(path).values() if s.kind not in (Kind.IMPORT, Kind.EFFECT))
    names = (symbol.name.partition("<")[0] for symbol in symbols if "@" not in symbol.name)
    return (Subject(path, name) for name in dict.fromkeys(names) if name)


def _dotted(subject: Subject) -> str:
    module = posixpath.splitext(subject.path)[0].removesuffix("/__init__").replace("/", ".")
    return f"{module}.{subject.name}".removesuffix(".")


def _named(known: list[Subject], name: str) -> list[Subject]:
    found = [s for s in known if f".{_dotted(s)}".endswith(f".{name}")]
    symbols = [s for s in found if s.name]
    # `click.echo`, for what a package offers from one of its modules.
    offered = [
        s
        for s in known
        if s.name
        and name.endswith(f".{s.name}")
        and f".{name.removesuffix(s.name)}" in f".{_dotted(Subject(s.path))}"
    ]
    return symbols or found or offered or [s for s in known if str(s).endswith(f"/{name}")]


def _spellings(subject: Subject) -> tuple[str, ...]:
    if subject.name:
        return subject.name, subject.name.rpartition(".")[2], _dotted(subject)
    return subject.path, posixpath.basename(subject.path)


def _unknown(message: str, text: str, spellings: dict[str, str]) -> UsageError:
    nearest = dict.fromkeys(spellings[word] for word in difflib.get_close_matches(text, spellings))
    hint = "give a name, PATH::NAME, or a path that git does not ignore"
    return UsageError(message, f"did you mean {' or '.join(nearest)}?" if nearest else hint)
