"""Templates, prose and data that include other such files."""

import posixpath
import re
from functools import cache

from gitgate.cache.snapshot import Snapshot
from gitgate.git.objects import read_small_blobs
from gitgate.languages.roles import Role, role_of

_TEMPLATES = (".j2", ".jinja", ".jinja2", ".ejs", ".hbs", ".njk", ".liquid", ".tmpl", ".twig")
_CAN_INCLUDE = (
    *(".md", ".rst", ".adoc", ".txt", ".tex", ".html", ".htm", ".xml", ".mjml", ".sql"),
    *(".yaml", ".yml", ".json", ".toml", ".ini", ".conf", ".graphql", ".prompt", ".tpl"),
)
# What follows one of these on its line may be a file's name, with or without its suffix.
_INCLUDED = re.compile(
    rb"(?:\{%|\{\{[>#]|\{\{-? ?template|<%|[!#@.<]include|include::|^\s*(?:include|extends)\b"
    rb"""|\$ref|"extends")(.{1,200})""",
    re.MULTILINE,
).findall
_LARGEST = 200_000  # bytes
_MOST = 1000  # files that are read for one suffix and folder, the nearest first


class Includes:
    def __init__(self, tree: Snapshot) -> None:
        self._tree = tree
        self._near = cache(self._find_near)
        self._words: dict[str, set[bytes]] = {}

    def holders(self, path: str) -> list[str]:
        """The files that include one, themselves or through others."""
        found = [path]
        for file in found:  # This grows.
            folder, name = posixpath.split(file)
            stem = name.partition(".")[0].lstrip("_").encode(errors="surrogateescape")
            near = self._near(folder, posixpath.splitext(name)[1])
            found += [other for other in near if stem in self._words[other] and other not in found]
        return found[1:]

    def _find_near(self, folder: str, suffix: str) -> list[str]:
        kinds = (*_TEMPLATES, *[suffix] * (suffix in _CAN_INCLUDE))
        alike = (path for path in self._tree.files if path.endswith(kinds))
        nearest = sorted(alike, key=lambda p: -len(posixpath.commonprefix([p, f"{folder}/"])))
        paths = [path for path in nearest[:_MOST] if role_of(path) in (Role.DATA, Role.INERT)]
        unread = [path for path in paths if path not in self._words]
        oids = [self._tree.files[path].oid for path in unread]
        blobs = read_small_blobs(self._tree.repo, oids, _LARGEST)
        self._words |= zip(unread, map(_included_words, blobs), strict=True)
        return paths


def _included_words(content: bytes | None) -> set[bytes]:
    lines = b" ".join(_INCLUDED(content or b""))
    return {word.lstrip(b"_") for word in re.findall(rb"[\w\x80-\xff-]+", lines)}
