"""Where the cache and new objects go when `.git` cannot be written, as in an agent's sandbox."""

import atexit
import errno
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_WEEK = 7 * 86_400


def is_read_only(folder: Path) -> bool:
    """By trying, since some sandboxes refuse a write that `os.access` says they allow."""
    try:
        tempfile.TemporaryFile(dir=folder, prefix="tmp_gitgate_").close()
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    return False


@cache
def private_dir(common_dir: Path) -> Path:
    """One for each user and repository; failing that, one that lasts as long as this process."""
    name = hashlib.sha256(os.fsencode(common_dir)).hexdigest()[:16]
    for home in _homes():
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_private(home):
                (home / name).mkdir(exist_ok=True)
                if not is_read_only(home / name):
                    return home / name
    folder = tempfile.mkdtemp(prefix="gitgate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _homes() -> Iterator[Path]:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if caches.is_absolute():
        yield caches / "gitgate"
    yield Path(tempfile.gettempdir(), f"gitgate-cache-{os.getuid()}")


def _is_private(folder: Path) -> bool:
    """Whoever could write the cache could choose the verdict, and the objects hold source."""
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def object_variables(private: Path, objects: Path) -> list[str]:
    """Settings under which git reads the repository's objects, and writes new ones elsewhere.

    No `git gc` visits those, so each week starts afresh. The last week's may still be in use.
    """
    week = int(time.time() // _WEEK)
    scratch, last = private / f"objects-{week}", private / f"objects-{week - 1}"
    for old in set(private.glob("objects-*")) - {scratch, last}:
        shutil.rmtree(old, ignore_errors=True)
    (scratch / "pack").mkdir(parents=True, exist_ok=True)
    escaped = os.fspath(objects).replace("\\", "\\\\").replace('"', '\\"')  # It may hold a colon.
    borrowed = filter(None, (f'"{escaped}"', os.environ.get("GIT_ALTERNATE_OBJECT_DIRECTORIES")))
    return [
        f"GIT_OBJECT_DIRECTORY={scratch}",
        f"GIT_ALTERNATE_OBJECT_DIRECTORIES={os.pathsep.join(borrowed)}",
    ]
