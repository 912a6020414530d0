"""The folders in which a repository's runs take place: few, reused, and one run's at a time."""

import fcntl
import os
import shutil
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gitgate.errors import UnknownStateError
from gitgate.git.private import private_dirs
from gitgate.git.repo import Repo
from gitgate.git.workspace import worktree_roots

HOME_VARIABLE = "GITGATE_CHECKOUTS"
SIZE = min(max(os.cpu_count() or 1, 4), 8)
LARGEST = 10 << 30  # bytes, past which a slot starts afresh
_DAY = 86_400
_UNUSED_FOR = 14 * _DAY
# The pipe closes without a word only if gitgate was killed, and after its commands have ended.
_JANITOR = 'read -r word || { chmod -R u+rwX "$1"; rm -rf "$1"; }'


@dataclass(frozen=True)
class Slot:
    work: Path  # the checkout and all else that may hold a secret, which goes after a kill
    shelf: Path  # packages that are not in use
    janitor: int  # a file descriptor, to be held for as long as `work` is written to


def delete(path: Path) -> None:
    """Removes a file, a link or a folder, also one that a test or a tool has write-protected."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        shutil.rmtree(path)


def _pools(repo: Repo) -> Iterator[Path]:
    chosen = os.environ.get(HOME_VARIABLE)
    homes = [Path(chosen).absolute()] if chosen else None
    return (folder.resolve() / "checkouts" for folder in private_dirs(repo.common_dir, homes))


def _pool(repo: Repo) -> Path:
    """Tools look for packages and settings in the folders above, so none may be a project's."""
    roots = {root.resolve() for root in worktree_roots(repo)} - {Path.home().resolve()}
    for pool in _pools(repo):
        if not any(above in roots or (above / "node_modules").is_dir() for above in pool.parents):
            pool.mkdir(exist_ok=True)
            (pool / "repository").write_bytes(os.fsencode(repo.common_dir))
            return pool
    message = "there is no private folder for a checkout, outside your worktrees and node_modules"
    raise UnknownStateError(message, f"set {HOME_VARIABLE} to a new folder that you can write")


@contextmanager
def _locked(folder: Path) -> Iterator[int | None]:
    """The lock's file descriptor, or None if another run has the slot."""
    with folder.with_suffix(".lock").open("w") as lock:  # Opening it marks the slot as used.
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_ours = False
        else:
            is_ours = True
        yield lock.fileno() if is_ours else None


@contextmanager
def _first_free(pool: Path, say: Callable[[str], None]) -> Iterator[tuple[Path, int]]:
    has_waited = False
    while True:
        for number in range(SIZE):  # In order, so that a single user always meets the warm one.
            with _locked(pool / str(number)) as lock:
                if lock is not None:
                    yield pool / str(number), lock
                    return
        if not has_waited:
            say(f"waiting for one of the {SIZE} checkouts, which other runs are using")
        has_waited = True
        time.sleep(0.1)


@contextmanager
def lease(repo: Repo, say: Callable[[str], None]) -> Iterator[Slot]:
    pool = _pool(repo)
    _expire(pool.parent.parent)
    with ExitStack() as stack:
        folder, lock = stack.enter_context(_first_free(pool, say))
        work, untidy = folder / "work", folder / "untidy"
        _limit_size(folder)
        if untidy.exists():  # The last run was cut short, perhaps with the janitor.
            delete(work)
        work.mkdir(exist_ok=True)
        untidy.touch()
        janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "gitgate-janitor", work],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock],
            start_new_session=True,
        )
        pipe = stack.enter_context(janitor).stdin
        assert pipe
        yield Slot(work, folder / "shelf", pipe.fileno())
        untidy.unlink()
        pipe.write(b"tidy\n")


@contextmanager
def turn(repo: Repo, task: str, say: Callable[[str], None]) -> Iterator[bool]:
    """Lets one process at a time do a task. Gives whether this one had to wait."""
    place = zlib.crc32(task.encode())
    with (_pool(repo) / "turns").open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
        except (BlockingIOError, PermissionError):
            say("waiting for a run of the same tree that is under way")
            fcntl.lockf(file, fcntl.LOCK_EX, 1, place)
            has_waited = True
        else:
            has_waited = False
        yield has_waited


def _limit_size(folder: Path) -> None:
    """Compilers' caches only ever grow. Measuring takes a while, so it is done once a day."""
    measured = folder / "measured"
    if measured.exists():
        if time.time() - measured.stat().st_mtime < _DAY:
            return
        kibibytes = subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[:1]
        if kibibytes and int(kibibytes[0]) << 10 > LARGEST:
            delete(folder)
    folder.mkdir(exist_ok=True)
    measured.touch()


def _expire(home: Path) -> None:
    """Removes the slots, of any repository, that have lain unused or whose repository is gone."""
    for folder in home.glob("*/checkouts/[0-9]"):
        with suppress(OSError):
            is_orphan = not os.path.exists(folder.with_name("repository").read_bytes())
            if is_orphan or time.time() - folder.with_suffix(".lock").stat().st_mtime > _UNUSED_FOR:
                _discard(folder)


def _discard(folder: Path) -> bool:
    with _locked(folder) as lock:
        if lock is not None:
            delete(folder)
        return lock is not None


def clear(repo: Repo) -> Iterator[str]:
    """Removes all of a repository's checkouts that no run is using, and says what it did."""
    for pool in filter(Path.exists, _pools(repo)):
        if all([_discard(folder) for folder in pool.glob("[0-9]")]):  # noqa: C419
            delete(pool)
            yield f"removed the checkouts in {pool}"
        else:
            yield f"a run is using a checkout in {pool}; run this again when it has ended"
