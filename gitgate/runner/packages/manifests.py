"""Reading a tree's Python manifests, whatever state they are in."""

import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

from gitgate.claims.steps import Read, inside
from gitgate.trees import folders_above, is_under

_BACKENDS = ("hatch", "setuptools", "flit", "pdm", "maturin", "poetry", "uv")
_OF_THE_BUILD = ("name", "readme", "license", "license-files", "dynamic")


def table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def text_of(read: Read, path: str) -> str:
    """As pip reads it, which honours the byte order mark that PowerShell writes."""
    content = read(path) or b""
    return content.decode(json.detect_encoding(content), errors="replace")


def pyproject(read: Read, folder: str) -> dict[str, Any]:
    """Nothing for one that is missing or malformed, as its tools will say."""
    try:
        return tomllib.loads(text_of(read, inside(folder, "pyproject.toml")))
    except (ValueError, RecursionError):
        return {}


def pinned_python(read: Read, folder: str) -> str:
    """The version in the nearest `.python-version`; "" if it names none."""
    texts = (text_of(read, inside(f, ".python-version")) for f in folders_above(f"{folder}/x"))
    found = re.search(r"(?m)^(?:cpython[-@])?(3\.[\d.]*\d)\s*$", next(filter(None, texts), ""))
    return found[1] if found else ""


def build_of(read: Read, files: Collection[str], folder: str) -> str:
    """What decides whether a project installs: its build's settings, and their files."""
    document = pyproject(read, folder)
    project = {key: table(document, "project").get(key) for key in _OF_THE_BUILD}
    tools = (table(document, "tool", name).items() for name in _BACKENDS)
    settings = [
        pair for pairs in tools for pair in pairs if not re.search("dep|group|version$", pair[0])
    ]
    text = repr([project, table(document, "build-system"), settings])
    package = re.sub(r"\W", "_", str(project["name"]))
    named = {*re.findall(r"'([\w./-]+)'", text), package, f"src/{package}"}
    paths = sorted(inside(folder, name) for name in named)
    return repr([text, [p for p in paths if p in files or any(is_under(f, p) for f in files)]])
