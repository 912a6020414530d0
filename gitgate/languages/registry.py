"""The languages that gitgate can see into. Every other file is opaque."""

from gitgate.languages.interface import Language
from gitgate.languages.python import PYTHON

LANGUAGES = (PYTHON,)


def language_of(path: str) -> Language | None:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)
