"""On a CI runner, a shallow clone is deepened until its verdict is that of a full one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gitgate.candidate.revert_leads import RECENT
from gitgate.candidate.target import Target, fetching_sparingly
from gitgate.errors import UnknownStateError
from gitgate.git import remote as remotes
from gitgate.git import shallow
from gitgate.git.repo import Repo


def obtain(repo: Repo, commit: str, ref: str = "") -> None:
    """Fetches a commit that the runner did not check out. `ref` holds it on the remote."""
    if not repo.find_commit(commit) and (remote := remotes.default_remote(repo)):
        with fetching_sparingly(repo):
            remotes.fetch_commit(repo, remote, commit, ref)


def ever_deeper(repo: Repo, target: Target, heads: Sequence[str]) -> Iterator[Repo]:
    """The repository after each further fetch, anew, since its reader remembers the boundary."""
    tips = list(dict.fromkeys([*heads, target.sha]))
    names = repo.git("remote").split()
    sources = sorted(names, key=lambda name: (name != target.remote, name != "origin"))[:2]
    for depth in shallow.depths_beyond(repo, tips) if sources else ():
        if not shallow.is_cut(repo, *tips):
            return
        try:
            shallow.deepen(repo, sources, tips, depth)
        except UnknownStateError:
            # A server that hands out only its tips, one of which has moved on.
            if not (target.remote and target.branch):
                raise
            remotes.fetch(repo, target.remote, [f"refs/heads/{target.branch}"], depth)
            remotes.fetch(repo, target.remote, heads, depth)
        yield replace(repo)


def joins(repo: Repo, head: str, target: Target) -> bool:
    """With a cut on either side, git may find no merge base, or one that is too old."""
    return not shallow.is_cut(repo, f"{head}...{target.sha}")


def holds_base(repo: Repo, base: str, target: Target) -> bool:
    """All of the drift, and the commits before the base that a patch could silently undo."""
    return not (
        shallow.is_cut(repo, f"{base}..{target.sha}")
        or shallow.is_cut(repo, "--first-parent", f"-{RECENT}", base)
    )
