"""Past landings that met drift: real merges, and overlaps simulated from linear history."""

from collections import Counter
from dataclasses import dataclass

from gitgate.git.merge import Merge, merge, merge_trees
from gitgate.git.repo import Repo

_SEARCHED = 20  # commits looked at for each overlap that is wanted


@dataclass(frozen=True)
class Overlap:
    commit: str  # that landed it
    subject: str
    base: str
    head: str
    target: str
    merge: Merge
    age_seconds: int  # from the patch's own test run to its landing
    simulated: bool


@dataclass(frozen=True)
class _Landing:
    sha: str
    time: int
    parents: list[str]
    subject: str


def find_overlaps(
    repo: Repo, tip: str, wanted: int, span: int
) -> tuple[list[Overlap], Counter[str]]:
    """The newest overlaps, and how many landings were passed over for each reason."""
    line = _first_parents(repo, tip, wanted * _SEARCHED + span + 1)
    overlaps: list[Overlap] = []
    skipped: Counter[str] = Counter()
    for index, landing in enumerate(line[: wanted * _SEARCHED]):
        if landing.parents[1:]:
            found = _merged(repo, landing)
        else:
            found = _simulated(repo, landing, line[index + 1 : index + span + 2])
        if isinstance(found, str):
            skipped[found] += 1
        else:
            overlaps.append(found)
        if len(overlaps) == wanted:
            break
    return overlaps, skipped


def _first_parents(repo: Repo, tip: str, limit: int) -> list[_Landing]:
    flags = ("--first-parent", "--no-commit-header", "--format=%H%x00%ct%x00%P%x00%s")
    listed = repo.git("rev-list", *flags, f"--max-count={min(limit, 2**31 - 1)}", tip, "--")
    rows = (row.split("\0", 3) for row in listed.split("\n"))
    return [_Landing(sha, int(time or 0), parents.split(), s) for sha, time, parents, s in rows]


def _merged(repo: Repo, landing: _Landing) -> Overlap | str:
    target, head, *others = landing.parents
    if others:
        return "merged several branches"
    base = repo.merge_base(target, head)
    if base is None:
        return "had no common history"
    if base in (target, head):
        return "met no drift"
    age = max(0, landing.time - _first_parents(repo, head, 1)[0].time)
    merged = merge(repo, head, target)
    return Overlap(landing.sha, landing.subject, base, head, target, merged, age, False)


def _simulated(repo: Repo, landing: _Landing, earlier: list[_Landing]) -> Overlap | str:
    """The commit as if written before its predecessors, as many of them as git allows."""
    if not earlier[1:]:
        return "began the history"
    target = earlier[0].sha
    before, after = repo.tree(target), repo.tree(landing.sha)
    if before == after:
        return "changed nothing"
    for base in reversed(earlier[1:]):
        start = repo.tree(base.sha)
        moved = merge_trees(repo, before, start, after)
        if moved.conflicts or start in (before, moved.tree):
            continue
        head = repo.commit_tree(moved.tree, base.sha)
        # Merging it again must give what landed, or the overlap would be about other code.
        if (merged := merge(repo, head, target)) == Merge(after):
            age = max(0, landing.time - base.time)
            return Overlap(landing.sha, landing.subject, base.sha, head, target, merged, age, True)
    return "built on the commit before"
