"""Java."""

from gitgate.languages.core.interface import Rules
from gitgate.languages.java.declarations import extract
from gitgate.languages.java.linker import JavaLinker
from gitgate.languages.java.runners import narrow

RULES = Rules(extract, JavaLinker, narrow)
