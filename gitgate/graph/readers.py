"""Who can observe a file that gitgate cannot see into."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property

from gitgate.cache.mentions import LISTS_FOLDER, PATTERNS, words_of
from gitgate.cache.snapshot import Snapshot
from gitgate.graph.includes import Includes
from gitgate.languages.core.facts import Kind, Symbol
from gitgate.languages.core.interface import Node, folder_node
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, is_documentation, is_fixture, is_test_code, role_of
from gitgate.trees import folders_above, is_under

_TOUCHES_FILES = frozenset({
    *("open", "Path", "path", "__file__", "resources", "files", "get_data", "parent", "joinpath"),
    *("readFile", "readFileSync", "readdir", "readdirSync", "__dirname", "ReadFile", "ReadDir"),
    *("filepath", "read_to_string", "read_dir", "File", "Files", "Paths", "getResourceAsStream"),
    *("read_text", "read_bytes", "glob", "rglob", "iglob", "iterdir", "listdir", "scandir", "walk"),
})  # fmt: skip
_SPEAKS_OF_FILES = re.compile(
    r"(?i)load|read|open|dir|path|file|folder|root|fixture|scan|template"
).search
_DECLARED_NAME = re.compile(rb"""(?m)^\W*(?:name|module)\b["']?\s*[:= ]\s*["']?([^\s"',]+)""")


class Readers:
    def __init__(self, tree: Snapshot) -> None:
        self._tree, self._includes = tree, Includes(tree)
        self._packages_with = cache(self._find_packages_with)
        self._mentions = cache(self._find_mentions)

    def of(self, path: str, is_known_read: bool = False) -> set[Node]:
        """The code that names a file or its folder; failing that, the package that it lies in."""
        holders = self._includes.holders(path) if role_of(path) in (Role.DATA, Role.INERT) else []
        return self._of_itself(path, is_known_read).union(*map(self._of_itself, holders))

    def _of_itself(self, path: str, is_known_read: bool = False) -> set[Node]:
        role = role_of(path)
        named, is_convincing = self._naming(path, role)
        if (role == Role.SOURCE and not (is_known_read and is_fixture(path))) or (
            role == Role.DATA and not (is_convincing or is_known_read)
        ):
            named |= self.package(path, with_dependents=role == Role.SOURCE)
        elif role in (Role.DATA, Role.INERT):
            name = posixpath.basename(path).encode(errors="surrogateescape")
            for source, text in self._tree.read_all(self._foreign_paths).items():
                if name in text and b"." in name and is_under(path, self._tree.package_of(source)):
                    named |= self.package(source)
        return named

    def by_name(self, path: str) -> list[Node]:
        """The symbols that spell a file's name, and as much of its path as they give."""
        mentions = self._mentions(posixpath.basename(path)).items()
        return [
            reader
            for text, symbols in mentions
            if _names(text, path)
            for reader in symbols
            if "/" in text or not self._means_its_own(reader, path)
        ]

    def reading_as_text(self, path: str, enters_a_library: Callable[[Node], bool]) -> list[Node]:
        """The test code that opens a source file, or hands a library the folder that it is in."""
        folders = (posixpath.basename(folder) for folder in folders_above(path) if folder)
        naming = (s for name in folders for some in self._mentions(name).values() for s in some)
        return [
            *(s for s in self.by_name(path) if is_test_code(s.path) and self._touches_files(s)),
            *(s for s in naming if is_test_code(s.path) and enters_a_library(s)),
        ]

    def _means_its_own(self, reader: Node, path: str) -> bool:
        """A bare name means the reader's own package's file, unless it names the other package."""
        own, other = map(self._tree.package_of, (reader.path, path))
        symbol = self._tree.symbol(reader)
        if own == other or not other or not symbol:
            return False
        is_named = any(posixpath.basename(other) in text for text in symbol.strings)
        return not is_named and own in self._packages_with(posixpath.basename(path))

    def _find_packages_with(self, name: str) -> set[str]:
        return set(map(self._tree.package_of, self.by_filename.get(name, ())))

    def past_folders(
        self, path: str, readers: set[Node], users: Callable[[Node], Iterable[Node]]
    ) -> set[Node]:
        """Of a file that code names: a constant that holds its folder leads only those users to it
        who name no other file."""
        direct = self._naming(path, Role.DATA, folders=False)[0]
        pending, found = list(readers), set()
        seen = set(pending)
        for reader in pending:  # This grows.
            symbol = self._tree.symbol(reader)
            if reader in direct or not symbol or LISTS_FOLDER & words_of(symbol):
                found.add(reader)
            elif reader not in readers and self._names_a_file(symbol):
                continue
            elif symbol.kind in (Kind.VARIABLE, Kind.CONSTANT):
                pending += (new := set(users(reader)) - seen)
                seen |= new
            else:
                found.add(reader)
        return found

    def _names_a_file(self, symbol: Symbol) -> bool:
        return any(posixpath.basename(text) in self.by_filename for text in symbol.strings)

    def plainly_naming(self, path: str) -> set[Node]:
        """The symbols that name a file by path, glob or folder, as no mere word does."""
        return self._naming(path, Role.INERT)[0]

    def package(self, path: str, with_dependents: bool = False) -> set[Node]:
        """The package of a file, and those whose manifests mention it."""
        folders = [self._tree.package_of(path)]
        manifests = self._tree.read_all(self._tree.manifests if with_dependents else ())
        for folder in folders if with_dependents else ():  # This grows.
            own = [text for m, text in manifests.items() if posixpath.dirname(m) == folder]
            names = {name for text in own for name in _DECLARED_NAME.findall(text)[:1]}
            names.add(posixpath.basename(folder).encode(errors="surrogateescape"))
            mention = re.compile(rb"(?<![\w-])(%b)(?![\w-])" % b"|".join(map(re.escape, names)))
            for manifest, text in manifests.items() if folder else ():
                other = posixpath.dirname(manifest)
                if other not in folders and not is_under(folder, other) and mention.search(text):
                    folders.append(other)
        return set(map(folder_node, folders))

    def has_foreign_code(self, folder: str) -> bool:
        return any(is_under(path, folder) for path in self._foreign_paths)

    @cached_property
    def _foreign_paths(self) -> list[str]:
        return [p for p in self._tree.files if not language_of(p) and role_of(p) == Role.SOURCE]

    def _find_mentions(self, last: str) -> dict[str, list[Node]]:
        """Symbols by the text that they hold, of the texts that are filed under `last`."""
        found = defaultdict(list)
        for path, (text, reader, names) in self._tree.index().mentions(last):
            # In `join(here, "data", "rates.csv")`, "data" is the way to one file, no more.
            files = (file for name in names for file in self.by_filename.get(name, ()))
            if not any(f"/{text}/" in f"/{file}" for file in files):
                found[text].append(Node(path, reader))
        return found

    @cached_property
    def by_filename(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._tree.files:
            if "." in (name := posixpath.basename(path)):
                paths[name].append(path)
        return paths

    def _naming(self, path: str, role: Role, folders: bool = True) -> tuple[set[Node], bool]:
        """The symbols that may name a file, and whether any of them plainly does."""
        named: set[Node] = set()
        is_convincing = False
        for place in (path, *filter(None, folders_above(path) if folders else ())):
            last = place.rpartition("/")[2]
            dotted = self._mentions(place.replace("/", "."))  # as for `importlib.resources`
            for text, symbols in (
                *self._mentions(last).items(),
                *self._mentions(PATTERNS).items(),
                *dotted.items(),
            ):
                is_pattern = "*" in text.rpartition("/")[2]
                if (place == path or not is_pattern) and (text in dotted or _names(text, place)):
                    plain = [
                        s for s in symbols if "/" in text or "." in text or self._touches_files(s)
                    ]
                    # A bare word is most often just a word: it adds readers to data, not to prose.
                    named.update(
                        s for s in plain if role != Role.INERT or not is_documentation(s.path)
                    )
                    if role != Role.INERT:
                        named.update(s for s in symbols if place == path or self._may_open(s, path))
                    is_bare = is_pattern and "/" not in text  # as in a table of file types
                    is_convincing |= (
                        any(map(self._touches_files, plain)) if is_bare else bool(plain)
                    )
        return named, is_convincing

    def _may_open(self, reader: Node, path: str) -> bool:
        """Of a symbol that only has the name of the file's folder among its words."""
        if is_test_code(path) and not is_test_code(reader.path):
            return False
        symbol = self._tree.symbol(reader)
        return not symbol or any(map(_SPEAKS_OF_FILES, (symbol.name, *words_of(symbol))))

    def _touches_files(self, reader: Node) -> bool:
        symbol = self._tree.symbol(reader)
        return symbol is not None and any(_TOUCHES_FILES.intersection(r.parts) for r in symbol.refs)


def _names(text: str, place: str) -> bool:
    """Whether a path in code can end at `place`: either may start higher up than the other."""
    if "*" in text or "?" in text:
        return fnmatchcase(f"/{place}", "*/" + text.replace("**/", "*"))
    return f"/{place}".endswith(f"/{text}") or ("/" in place and f"/{text}".endswith(f"/{place}"))
