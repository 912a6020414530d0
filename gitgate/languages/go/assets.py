"""The files that Go code reads by convention: what it embeds, and `testdata`."""

import posixpath
from fnmatch import fnmatchcase
from functools import cache

from gitgate.languages.core.facts import FileFacts, SourceTree
from gitgate.languages.core.interface import CONTENT, Links, Node
from gitgate.languages.go.project import Project, Scope
from gitgate.trees import is_under

TESTDATA = "testdata"  # what any test of a folder may read


def corpus_of(fuzz_test: str) -> str:
    return f"{fuzz_test} corpus"


def owner_of_testdata(path: str) -> Scope | None:
    folder, found, _ = f"/{path}".partition("/testdata/")
    return Scope(folder[1:]) if found else None


def embedded(tree: SourceTree, folder: str, pattern: str) -> list[str]:
    """The files that a `go:embed` pattern matches, or that lie in a folder that it matches."""
    wanted, depth = pattern.replace("[^", "[!").split("/"), len(folder.split("/")) if folder else 0

    def matches(path: str) -> bool:
        parts = path.split("/")[depth:]
        return len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted))

    return [path for path in tree.files if is_under(path, folder) and matches(path)]


class Testdata:
    def __init__(self, project: Project) -> None:
        self._project, tree = project, project.tree
        paths = [path for path in tree.plain.files if owner_of_testdata(path)]
        parts = {part for path in paths for part in path.split("/")}

        def spelled(facts: FileFacts) -> dict[str, None]:
            """The strings that may name any of it."""
            strings = {one for symbol in facts.symbols.values() for one in symbol.strings}
            texts = (posixpath.normpath(one) for one in strings if "testdata" in one or "." in one)
            return dict.fromkeys(t for t in texts if _is_glob(t) or posixpath.basename(t) in parts)

        self._paths = tree.table("go test data", dict.fromkeys(paths))
        self._spelled = tree.summary("go test data named", spelled, ".go")

    def link(self, links: Links) -> None:
        """Test data that its package does not name concerns that package's tests, and no others."""
        folders = self._project.folders

        @cache
        def spelled(folder: str) -> set[str]:
            return {text for path in folders[folder] for text in self._spelled(path)}

        for path in self._paths:
            owner = owner_of_testdata(path)
            if not owner or not any(p.endswith("_test.go") for p in folders.get(owner.folder, ())):
                continue
            inner = path.removeprefix(owner.folder).lstrip("/")
            parts = inner.split("/")
            if parts[1] == "fuzz" and len(parts) > 3:
                reader = corpus_of(parts[2])
            elif any(_names(text, inner) for text in spelled(owner.folder)):
                continue  # The graph links a file to the strings that name it.
            else:
                reader = TESTDATA
            links.files.add(path)
            links.edges[owner.part(reader)].add(Node(path, CONTENT))


def _is_glob(text: str) -> bool:
    return "*" in text and text.startswith("testdata/")


def _names(text: str, path: str) -> bool:
    if "*" in text:
        return _is_glob(text) and fnmatchcase(path, text)
    return is_under(path, text) or f"/{path}".endswith(f"/{text}")
