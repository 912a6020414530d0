"""Where a tree's types are declared, and what each file holds: all that files' links share."""

import posixpath
import re
from collections import defaultdict

from gitgate.languages.core.facts import FileFacts, Kind
from gitgate.languages.core.linking import is_unreadable, symbols_of
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.java.declarations import PACKAGE
from gitgate.languages.java.vocabulary import OTHER_DEFINITIONS

# The part of a package's name that says whose it is.
_OWNER = re.compile(
    r"(com\.google|org\.(apache|eclipse)|(io|com)\.github|com|org|net|io|dev|edu|[a-z]{2})\.\w+|\w*"
)


def owner_of(symbol: str) -> str:
    return symbol.partition("(")[0].rpartition(".")[0]


class Catalogue:
    def __init__(self, tree: TrackedTree) -> None:
        self.tree, plain = tree, tree.plain
        sources = [path for path in plain.sources if path.endswith(".java")]
        plain.prepare(sources)
        packages, declaring, unseen = {}, defaultdict(list), defaultdict(list)
        for path in sources:
            symbols = symbols_of(plain, path)
            package = symbols[PACKAGE].values[0][0] if PACKAGE in symbols else ""
            packages[package] = True
            for name, symbol in symbols.items():
                if "." not in name and symbol.kind == Kind.TYPE:
                    declaring[f"{package}.{name}" if package else name].append(path)
        foreign = [path for path in plain.files if path.endswith(OTHER_DEFINITIONS)]
        for path in (*foreign, *(path for path in sources if is_unreadable(plain, path))):
            unseen[posixpath.basename(path).partition(".")[0]].append(path)
        modules = dict.fromkeys(map(plain.package_of, foreign), True)
        self.packages = tree.table("java packages", packages)
        self.declaring = tree.table("java types", dict(declaring))  # the files, by qualified name
        # By stem, the files that may define a type which gitgate cannot see.
        self.unseen = tree.table("java unseen", dict(unseen))
        self.unseen_modules = tree.table("java unseen modules", modules)
        self._owners = tree.table("java owners", dict.fromkeys(map(_package_owner, packages), True))
        self.contents = tree.summary("java contents", _contents, ".java")

    def is_own(self, name: str) -> bool:
        """Whether a qualified name is in one of the repository's namespaces."""
        return _package_owner(name) in self._owners


def _package_owner(name: str) -> str:
    found = _OWNER.match(f"{name}.")
    return found[0] if found else name


def _contents(facts: FileFacts) -> dict[str, list[str]]:
    """Under a group, as `Type methods`, its names; under the group and a name, the symbols."""
    contents: dict[str, list[str]] = defaultdict(list)

    def add(group: str, name: str, symbol: str) -> None:
        if f"{group} {name}" not in contents:
            contents[group].append(name)
        contents[f"{group} {name}"].append(symbol)

    for name, symbol in facts.symbols.items():
        owner, _, own = name.partition("(")[0].rpartition(".")
        is_type = symbol.kind == Kind.TYPE and "(" not in name
        if is_type:
            add("<types>", name, name)
        if f"<types> {owner}" in contents and symbol.kind != Kind.ATTRIBUTE:
            group = "nested" if is_type else "methods" if "(" in name else "fields"
            add(f"{owner} {group}", own, name)
        elif symbol.kind == Kind.IMPORT and "wildcard" in symbol.traits:
            contents["<wildcards>"].append(name)
    symbols = facts.symbols.values()
    imported = (symbol.values[0][0] for symbol in symbols if symbol.kind == Kind.IMPORT)
    marks = (ref.parts[-1] for symbol in symbols for ref in symbol.refs)
    if any(name.startswith("lombok") for names in (imported, marks) for name in names):
        contents["<lombok>"] = []
    return dict(contents)
