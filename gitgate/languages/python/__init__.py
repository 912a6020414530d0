"""Python: facts from tree-sitter, name resolution, and pytest's rules."""

from collections.abc import Sequence

from gitgate.languages.interface import Invocation, Rules, SourceTree
from gitgate.languages.python.definitions import extract
from gitgate.languages.python.linker import PythonLinker
from gitgate.languages.python.packages import ECOSYSTEM


def _narrow(
    invocation: Invocation, tests: Sequence[str], tree: SourceTree
) -> list[tuple[str, ...]] | None:
    """The command stays as it is: gitgate's plugin deselects the other tests."""
    if not any(word.rpartition("/")[2] in ("pytest", "unittest") for word in invocation.words):
        return None
    return [invocation.words] if tests else []


RULES = Rules(lambda source, _: extract(source), PythonLinker, _narrow, ECOSYSTEM)
