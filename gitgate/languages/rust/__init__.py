"""Rust."""

from gitgate.languages.facts import FileFacts
from gitgate.languages.interface import Links, Rules, SourceTree
from gitgate.languages.linking import FileLinks


class _Placeholder:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree

    def link(self, path: str) -> Links:
        return FileLinks(self._tree, path, False).links

    def link_tree(self) -> Links:
        return Links()


RULES = Rules(lambda *_: FileFacts({}, "it is not supported"), _Placeholder, lambda *_: None)
