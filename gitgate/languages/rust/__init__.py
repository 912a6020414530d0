"""Rust."""

from gitgate.languages.core.interface import Rules
from gitgate.languages.rust.cargo import ECOSYSTEM
from gitgate.languages.rust.items import extract
from gitgate.languages.rust.linker import RustLinker
from gitgate.languages.rust.runner import narrow

RULES = Rules(extract, RustLinker, narrow, ECOSYSTEM)
