"""Go."""

from gitgate.languages.core.interface import Rules
from gitgate.languages.go.definitions import extract
from gitgate.languages.go.linker import GoLinker
from gitgate.languages.go.modules import ECOSYSTEM
from gitgate.languages.go.runner import narrow

RULES = Rules(extract, GoLinker, narrow, ECOSYSTEM)
