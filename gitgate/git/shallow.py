"""Where a shallow clone's history is cut off, and fetching more of it without moving a ref."""

from collections.abc import Sequence

from gitgate.errors import UnknownStateError
from gitgate.git import remote as remotes
from gitgate.git.repo import Repo

_DEPTHS = (64, 128, 256, 1024, 4096, 16384, 2**31 - 1)  # The last is git's word for all.


class TooShallowError(UnknownStateError):
    def __init__(self, lack: str) -> None:
        hint = "run git fetch --unshallow; in CI, fetch with depth 0"
        super().__init__(f"this shallow clone {lack}", hint)


def boundary(repo: Repo) -> set[str]:
    """The commits whose parents were not fetched; none in a full clone."""
    try:
        return set((repo.common_dir / "shallow").read_text().split())
    except FileNotFoundError:
        return set()


def is_cut(repo: Repo, *selection: str) -> bool:
    """Whether the commits that `git rev-list` selects may be only a part of the true answer."""
    ends = boundary(repo)
    return bool(ends) and not ends.isdisjoint(repo.git("rev-list", *selection).split())


def depths_beyond(repo: Repo, tips: Sequence[str]) -> list[int]:
    """The depths to try in turn. One below what the clone has would shorten its history."""
    held = max(int(repo.git("rev-list", "--count", "--first-parent", tip)) for tip in tips)
    return [depth for depth in _DEPTHS if depth > held]


def deepen(repo: Repo, sources: Sequence[str], tips: Sequence[str], depth: int) -> None:
    """Fetches `depth` commits below each tip, from the first of the remotes that has it."""
    try:
        remotes.fetch(repo, sources[0], tips, depth)
    except UnknownStateError:
        if len(sources) == 1:
            raise
        for tip in tips:
            deepen(repo, sources if len(tips) > 1 else sources[1:], [tip], depth)
