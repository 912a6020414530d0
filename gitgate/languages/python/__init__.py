"""Python: facts from tree-sitter, name resolution, and pytest's rules."""

from gitgate.languages.facts import FileFacts
from gitgate.languages.interface import Language, Linker, SourceTree

# Imported on first use: a check without drift needs neither, a warm one no parser.


def _extract(source: bytes) -> FileFacts:
    from gitgate.languages.python.definitions import extract

    return extract(source)


def _linker(tree: SourceTree) -> Linker:
    from gitgate.languages.python.linker import PythonLinker

    return PythonLinker(tree)


PYTHON = Language("python", (".py",), _extract, _linker)
