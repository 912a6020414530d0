"""Python: facts from tree-sitter, name resolution, and pytest's rules."""

from gitgate.languages.core.interface import Rules
from gitgate.languages.python.definitions import extract
from gitgate.languages.python.linker import PythonLinker
from gitgate.languages.python.packages import ECOSYSTEM

RULES = Rules(lambda source, _: extract(source), PythonLinker, None, ECOSYSTEM)
