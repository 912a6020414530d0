"""Whether an earlier state is the same work as the patch, or work that has since landed."""

import posixpath
from functools import cache

from gitgate.candidate.base_candidates import Work
from gitgate.git import diffs, history
from gitgate.git.diffs import Lines
from gitgate.git.history import Written
from gitgate.git.objects import changed_paths
from gitgate.git.repo import Repo
from gitgate.git.workspace import untracked_paths
from gitgate.languages.roles import POLICY_FILE, Role, role_of

_MERGES = 10  # looked at, from each end of the patch


class PatchIdentity:
    """A patch's commits and lines. `tip` is the head with uncommitted work or a merge on top."""

    def __init__(self, repo: Repo, now: Work, tip: str, target: str) -> None:
        self._repo, self._now = repo, now
        self.commits = cache(self._commits)
        self.lines = cache(self._lines)
        self.loose = cache(self._loose)
        self.own = history.written(repo, f"{now.merge_base}..{tip}")
        shas = {commit.sha for commit in self.own}
        # Without a merge, each commit leads straight to the merge base. These are their places.
        is_straight = all(len(commit.parents) == 1 for commit in self.own)
        self.line = {c.sha: place for place, c in enumerate(self.own)} if is_straight else {}
        joined = [p for c in self.own if c.parents[1:] for p in c.parents if p in shas]
        self.before_merges: list[Work] = []
        for parent in dict.fromkeys([*joined[:_MERGES], *joined[-_MERGES:]]):
            if (start := repo.merge_base(parent, target)) and start != now.merge_base:
                self.before_merges.append(Work(start, parent, parent))
        # A branch that was squashed into the target and then merged with it keeps dead commits.
        if dead := [f"^{work.head}" for work in self.before_merges if self.has_landed(work)]:
            self.own = history.written(repo, f"{now.merge_base}..{tip}", *dead)
        self._identities = {commit.identity for commit in self.own}

    def follow(self, amendments: list[tuple[str, str]]) -> None:
        """An amended commit lives on in its replacement, however little of it is left."""
        shas = {sha for pair in amendments for sha in pair}
        commits = history.written(self._repo, "--no-walk", *shas) if shas else []
        identity = {commit.sha: commit.identity for commit in commits}
        for new, old in amendments:
            if identity[new] in self._identities:
                self._identities.add(identity[old])

    def joins(self, earlier: Work) -> bool:
        """Whether half of the lines of `earlier`, or one of its commits, lives on in the patch."""
        if earlier.merge_base == earlier.head == earlier.tree:
            return False
        shares_a_commit = any(map(self.survives, self.commits(earlier)))
        if shares_a_commit and earlier.merge_base == self._now.merge_base:
            return True
        ignored = {POLICY_FILE, *map(posixpath.basename, self.loose())}
        lines = {line for line in self.lines(earlier) if line[0] not in ignored}
        if lines and 2 * len(lines & self.lines(self._now)) >= len(lines):
            return True
        committed = Work(earlier.merge_base, earlier.head, earlier.head)
        return shares_a_commit and not self.has_landed(committed)

    def survives(self, commit: Written) -> bool:
        return commit.identity in self._identities

    def has_landed(self, work: Work) -> bool:
        """Whether the target made all its changes, in a squash or one commit at a time."""
        paths = changed_paths(self._repo, work.merge_base, work.tree)
        landed = diffs.lines_by_commit(self._repo, work.merge_base, self._now.merge_base, paths)
        lines = self.lines(work)
        return bool(lines) and lines <= frozenset().union(*landed.values())

    def _loose(self) -> set[str]:
        """Untracked files, which outlast any one patch, unless they are all that there is of it."""
        if self._repo.root is None:
            return set()
        listed = untracked_paths(self._repo)
        is_staged = (
            self._repo.ask("diff-index", "--cached", "--quiet", self._now.merge_base) is None
        )
        return {path for path in listed if is_staged or role_of(path) != Role.SOURCE}

    def _commits(self, work: Work) -> list[Written]:
        if work.merge_base == self._now.merge_base and work.head in self.line:
            return self.own[: self.line[work.head] + 1]
        span = f"{work.merge_base}..{work.head}"
        return history.written(self._repo, span) if work.merge_base != work.head else []

    def _lines(self, work: Work) -> Lines:
        return diffs.changed_lines(self._repo, work.merge_base, work.tree)
