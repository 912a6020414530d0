"""Tells the edit that only gives a package its next version, which nothing reads."""

import posixpath
import re
from functools import lru_cache

from gitgate.cache.snapshot import Snapshot
from gitgate.git.objects import read_small_blobs
from gitgate.graph.readers import Readers
from gitgate.languages.core.limits import LARGEST_READ
from gitgate.languages.packages import own_version, read_pins
from gitgate.languages.roles import Role, is_manifest, is_test_code, role_of

_GIVES_A_VERSION = re.compile(
    r"""\s*("?version"?\s*[:=]\s*["']?[\w.+-]*["']?,?|<version>[\w.+-]*</version>)\s*"""
).fullmatch
# The ways to a package's version that do not name its manifest.
_READS_A_VERSION = (
    *("importlib.metadata", "importlib_metadata", "importlib import metadata", "pkg_resources"),
    *("version_option", "npm_package_version", "/package'", '/package"', "read-pkg"),
    *("CARGO_PKG_VERSION", "clap", "project.version", "${version}", "getImplementationVersion"),
    *("BuildProperties", "BuildConfig", "InstalledVersions"),
)


@lru_cache(maxsize=16)
def is_unread_release(old: Snapshot, new: Snapshot, path: str) -> bool:
    """Of a manifest, or of the lockfile that repeats its version."""
    if role_of(path) not in (Role.MANIFEST, Role.LOCKFILE):
        return False
    before, after = old.lines(path), new.lines(path)
    edited = [
        line for pair in zip(before, after, strict=False) if pair[0] != pair[1] for line in pair
    ]
    if len(before) != len(after) or not edited or not all(map(_GIVES_A_VERSION, edited)):
        return False
    if role_of(path) == Role.LOCKFILE:
        manifests = filter(is_manifest, new.differing(old))
        is_same = read_pins(path, old.read(path)) == read_pins(path, new.read(path))
        return is_same and any(is_unread_release(old, new, other) for other in manifests)
    was, now = (own_version(path, tree.read(path)) for tree in (old, new))
    is_depended_on = len(Readers(new).package(path, with_dependents=True)) > 1
    if len(edited) > 2 or not was or was == now or is_depended_on:
        return False
    texts = [text.encode() for text in (was, posixpath.basename(path), *_READS_A_VERSION)]
    others = [e.oid for p, e in new.files.items() if p != path and _may_read(old, new, p)]
    blobs = read_small_blobs(new.repo, others, LARGEST_READ)
    return not any(blob is None or any(text in blob for text in texts) for blob in blobs)


def _may_read(old: Snapshot, new: Snapshot, path: str) -> bool:
    role, entry = role_of(path), new.files[path]
    if role == Role.LOCKFILE:  # One that was left behind may no longer install.
        return old.files.get(path) == entry
    is_kept = is_test_code(path) or "/resources/" in path
    is_code = role in (Role.SOURCE, Role.CONFIG, Role.MANIFEST)
    return entry.is_file and (is_code or (role == Role.DATA and is_kept))
