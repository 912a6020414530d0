"""Reads a tree's manifests. One that is missing or malformed is empty, as its tools will say."""

import json
import posixpath
import tomllib
from collections.abc import Callable
from typing import Any

Read = Callable[[str], bytes | None]


def inside(folder: str, path: str) -> str:
    """A path from the repository's root, which is ""."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table that these keys lead to; an empty one where there is something else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def listed(document: Any, key: str) -> list[Any]:
    return found if isinstance(found := table(document).get(key), list) else []


def parsed(parse: Callable[[str], object], text: str) -> dict[str, Any]:
    try:
        return table(parse(text))
    except (ValueError, RecursionError):
        return {}


def text_of(read: Read, path: str) -> str:
    """A file's text as pip reads it, which honours the byte order mark that PowerShell writes."""
    content = read(path) or b""
    return content.decode(json.detect_encoding(content), errors="replace")


def read_json(read: Read, path: str) -> dict[str, Any]:
    return parsed(json.loads, text_of(read, path))


def package_json(read: Read, folder: str) -> dict[str, Any]:
    return read_json(read, inside(folder, "package.json"))


def scripts_of(read: Read, folder: str) -> dict[str, str]:
    return {name: str(line) for name, line in table(package_json(read, folder), "scripts").items()}


def pyproject(read: Read, folder: str) -> dict[str, Any]:
    return parsed(tomllib.loads, text_of(read, inside(folder, "pyproject.toml")))
