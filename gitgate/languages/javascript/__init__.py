"""TypeScript and JavaScript."""

from gitgate.languages.core.interface import Rules
from gitgate.languages.javascript.linker import Linker
from gitgate.languages.javascript.lockfiles import ECOSYSTEM
from gitgate.languages.javascript.statements import extract

RULES = Rules(extract, Linker, None, ECOSYSTEM)
