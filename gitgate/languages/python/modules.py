"""Which file a module name means."""

import posixpath
import sys
from collections import defaultdict
from functools import lru_cache

from gitgate.languages.core.interface import EXISTS, Node
from gitgate.languages.core.tracking import TrackedTree
from gitgate.trees import folders_above


def stem_of(path: str) -> str:
    """A module is known by its path less `.py` or `/__init__.py`."""
    return posixpath.dirname(path) if is_package_file(path) else path.removesuffix(".py")


def is_package_file(path: str) -> bool:
    return path.endswith("/__init__.py") or path == "__init__.py"


def top_level_node(name: str) -> Node:
    """Changes when a module that can be imported as `name` comes or goes."""
    return Node("", f"<module {name}>")


def existence(stem: str) -> tuple[Node, Node]:
    return Node(f"{stem}.py", EXISTS), Node(posixpath.join(stem, "__init__.py"), EXISTS)


class Modules:
    """`sys.path` is not in the tree, so every folder that is no package may be on it."""

    def __init__(self, tree: TrackedTree) -> None:
        self._tree = tree
        files, by_name = _tables(tuple(p for p in tree.plain.files if p.endswith(".py")))
        self.files = tree.table("modules", files)  # stem: path, or "" for a namespace package
        self._by_name = tree.table("module names", by_name)
        self.top_level = tree.memo(self._top_level)

    def is_package(self, folder: str) -> bool:
        return is_package_file(self.files.get(folder, ""))

    def _top_level(self, name: str, folder: str) -> tuple[str, ...]:
        """The modules that `import name` may mean in a file of `folder`."""
        stems = self._by_name.get(name, [])
        rooted = [stem for stem in stems if not self.is_package(posixpath.dirname(stem))]
        around = [posixpath.join(root, name) for root in (folder, *folders_above(folder))]
        near = [stem for stem in around if stem in stems and (stem in rooted or stem == name)]
        if name in sys.stdlib_module_names:
            return tuple(stem for stem in near if self.files[stem])
        # A module or regular package anywhere on the path beats a bare folder of that name.
        regular = [stem for stem in near if self.files[stem]]
        if regular:
            installed = [stem for stem in rooted if self.is_package(stem) and _in_src(stem)]
            own = [stem for stem in installed if self._package(stem) == self._package(regular[0])]
            return tuple(dict.fromkeys([regular[0], *own]))
        elsewhere = [stem for stem in rooted if self.files[stem]]
        beside = [stem for stem in around[:1] if stem in stems]  # A script sees its own folder.
        return tuple(elsewhere or near + [s for s in rooted if s not in near] or beside)

    def _package(self, stem: str) -> str:
        return self._tree.package_of(stem)

    def named(self, filename: str) -> list[str]:
        """The modules whose file has this name, packages aside."""
        files = (self.files[stem] for stem in self._by_name.get(filename.removesuffix(".py"), ()))
        return [file for file in files if posixpath.basename(file) == filename]

    def inside_package(self, name: str) -> list[str]:
        """Modules that only a change to `sys.path` can make importable as `name`."""
        return [] if name in sys.stdlib_module_names else self._by_name.get(name, [])


@lru_cache(maxsize=2)  # The trees of one check mostly have the same paths.
def _tables(paths: tuple[str, ...]) -> tuple[dict[str, str], dict[str, list[str]]]:
    leaves = {path.rpartition("/")[0] for path in paths}
    folders = sorted(leaves.union(*map(folders_above, leaves)))
    files = dict.fromkeys(folders, "") | {path[:-3]: path for path in paths}
    for folder in folders:
        if path := files.pop(f"{folder}/__init__".removeprefix("/"), None):
            files[folder] = path
    by_name = defaultdict(list)
    for stem in sorted(files):
        by_name[stem.rpartition("/")[2]].append(stem)
    return files, dict(by_name)


def _in_src(stem: str) -> bool:
    return posixpath.basename(posixpath.dirname(stem)) in ("src", "lib")
