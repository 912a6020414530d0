"""A repository's private folder, for what is made from the workspace and so may hold a secret.

It lies outside `.git`, so nothing in it is pushed, bundled or copied with the repository, and it
can be written where `.git` cannot. Any part of it may be deleted at any time.
"""

import atexit
import errno
import hashlib
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

OBJECTS, CACHE, SPOOL = "objects", "cache", "spool"
MAX_AGE = 30 * 86_400  # seconds since an object was last written or kept
MAX_BYTES = 512 * 2**20  # of objects
_SWEPT = "swept"  # a file that names the repository, and is as old as the last sweep
_SWEEP_EVERY = 3600
_IN_USE = 3 * 3600  # seconds for which a run may still need what it wrote


def is_read_only(folder: Path) -> bool:
    """By trying, since some sandboxes refuse a write that `os.access` says they allow."""
    try:
        tempfile.TemporaryFile(dir=folder, prefix="tmp_gitgate_").close()
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    return False


def private_dir(common_dir: Path) -> Path:
    """One for each user and repository; failing that, one that lasts as long as this process."""
    homes = [home for home in _homes() if not _is_in_a_work_tree(home)]
    return next(private_dirs(common_dir, homes), None) or _temporary(common_dir)


def private_dirs(common_dir: Path, homes: Iterable[Path] | None = None) -> Iterator[Path]:
    """The repository's folder in each home that only this user can write, the best first."""
    for home in _homes() if homes is None else homes:
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_private(home):
                (folder := home / _name(common_dir)).mkdir(mode=0o700, exist_ok=True)
                if not is_read_only(folder):
                    yield folder


def existing_dirs(common_dir: Path) -> Iterator[Path]:
    """All that the repository has. A sandbox writes to another than the processes outside it."""
    for home in _homes():
        if os.path.isdir(folder := home / _name(common_dir)) and _is_private(home):
            yield folder


@cache
def _temporary(common_dir: Path) -> Path:
    folder = tempfile.mkdtemp(prefix="gitgate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _name(common_dir: Path) -> str:
    return hashlib.sha256(os.fsencode(common_dir)).hexdigest()[:16]


def _homes() -> list[Path]:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    spare = f"gitgate-cache-{os.getuid()}"
    homes = (caches / "gitgate", Path(tempfile.gettempdir(), spare), Path("/tmp", spare))
    return [home for home in dict.fromkeys(homes) if home.is_absolute()]


def _is_in_a_work_tree(folder: Path) -> bool:
    """There, `git add --all` would take it, and so would the next hash of the workspace."""
    above = Path(os.path.realpath(folder)).parents
    return any(os.path.isfile(f"{f}/.git") or os.path.isfile(f"{f}/.git/HEAD") for f in above)


def _is_private(folder: Path) -> bool:
    """Whoever could write the cache could choose the verdict, and the objects hold source."""
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def open_objects(common_dir: Path) -> Path:
    """The object directory in the private folder, made if need be and kept within its bounds."""
    folder = private_dir(common_dir)
    (folder / OBJECTS / "pack").mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if not (folder / _SWEPT).exists() or abs(_age(folder / _SWEPT)) > _SWEEP_EVERY:
            (folder / _SWEPT).write_bytes(os.fsencode(common_dir))
            _sweep(folder / OBJECTS)
            _sweep_abandoned(folder)
    return folder / OBJECTS


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime


def _sweep(objects: Path) -> None:
    """No `git gc` comes here. Git renews a file's time whenever it would write the object again."""
    files = []
    for file in objects.glob("*/*"):
        with suppress(OSError):  # Another process is sweeping too.
            files.append((_age(file), file.stat().st_size, file))
    total = 0
    for age, size, file in sorted(files):
        total += size
        if age > MAX_AGE or (total > MAX_BYTES and age > _IN_USE):
            with suppress(OSError):
                file.unlink()


def _sweep_abandoned(own: Path) -> None:
    """Nothing else would visit the folder of a repository that was deleted, or is out of use."""
    for stamp in own.parent.glob(f"{'[0-9a-f]' * len(own.name)}/{_SWEPT}"):
        with suppress(OSError):
            age = 0 if stamp.parent == own else _age(stamp)
            if age > MAX_AGE or (age > _IN_USE and not os.path.exists(stamp.read_bytes())):
                _empty(stamp.parent)


def clear(common_dir: Path) -> None:
    """Deletes a repository's private objects and cache, wherever they have been put."""
    for home in _homes():
        with suppress(OSError):
            if _is_private(home):
                _empty(home / _name(common_dir))


def _empty(folder: Path) -> None:
    for name in (OBJECTS, CACHE, SPOOL):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / _SWEPT).unlink(missing_ok=True)
    folder.rmdir()  # It stays if it holds anything else, such as checkouts.


def loose_file(objects: Path, oid: str) -> Path:
    return objects / oid[:2] / oid[2:]


def discard_if_corrupt(file: Path) -> None:
    """Git never writes an object whose file is there, even one that a power cut left empty."""
    with suppress(OSError):
        try:
            zlib.decompress(file.read_bytes())
        except zlib.error:
            file.unlink()
