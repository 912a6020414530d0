"""Where earlier states of a patch can be found. Each may turn out to be some other work."""

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gitgate.candidate.pins import PIN_VARIABLE, read_pin, session_pin
from gitgate.candidate.records import records_of
from gitgate.candidate.target import Target
from gitgate.claims.record import storable
from gitgate.git import history
from gitgate.git.future import Future
from gitgate.git.history import Move, Written
from gitgate.git.objects import changed_paths
from gitgate.git.repo import Repo
from gitgate.languages.roles import POLICY_FILE, Role, role_of

_BRANCH_MOVES, _HEAD_MOVES, _NAMESAKES = 100, 20, 20
_MOST_WORDS = 50
_KEEPS_MERGE_BASE = ("commit: ", "commit (amend)", "revert: ")


@dataclass(frozen=True)
class Work:
    """A patch at one moment."""

    merge_base: str
    head: str
    tree: str


class Lower(NamedTuple):
    """Commits that had not landed when the work was started on top of them."""

    start: str
    tip: str
    digest: str = ""  # of their changed lines, for clones that lack the commits


class BaseCandidate(NamedTuple):
    base: str
    source: str
    work: Work | None = None  # None where it is known to be this work
    lower: Lower | None = None


def namesakes(repo: Repo, own: list[Written], head: str, target: str) -> list[str]:
    """The commits that the patch's were copied from, on whichever branch."""
    identities = {c.identity for c in own if not c.identity.startswith("0 ")}
    if not identities:
        return []
    since = min(int(identity.split()[0] or 0) for identity in identities)
    # A word of each subject lets git pass over most other commits, of which there can be many.
    subjects = (identity.split(" ", 2)[-1] for identity in identities)
    words = {max(re.findall("[A-Za-z]{1,40}", text), key=len, default="") for text in subjects}
    sieve = [f"--grep={word}" for word in words if all(words) and len(words) <= _MOST_WORDS]
    selection = ("--reflog", "--branches", "--remotes", f"--max-age={since}", "--not", head, target)
    copies = [
        c for c in history.written(repo, "-F", *sieve, *selection) if c.identity in identities
    ]
    parents = {parent for commit in copies for parent in commit.parents}
    return [commit.sha for commit in copies if commit.sha not in parents][:_NAMESAKES]


def dropped_from(repo: Repo, target: Target, head: str, merge_base: str) -> str | None:
    """The commit of the target that `head` was built on, if a forced push has removed it."""
    if not target.remote or head == merge_base:
        return None
    fork = repo.ask("merge-base", "--fork-point", f"refs/remotes/{target.ref}", head)
    return fork if fork and not repo.is_ancestor(fork, merge_base) else None


class Past:
    """The earlier states of a patch.

    `subject` is what it is recorded under, and `ref` its branch or HEAD, if any. `line` are commits
    that are known to have its merge base, which spares a walk of the branch for each.
    """

    def __init__(
        self, repo: Repo, now: Work, target: Target, subject: str, ref: str, line: Collection[str]
    ) -> None:
        self._line = line
        self._repo, self._now, self._target, self._subject = repo, now, target, subject
        self._is_here = repo.root is not None and repo.find_commit("HEAD") == now.head
        moves = Future(lambda: history.reflog(repo, ref, _BRANCH_MOVES) if ref else [])
        self._head_moves = history.reflog(repo, "HEAD", _HEAD_MOVES) if self._is_here else []
        self._moves = moves()
        visited = {move.sha for move in (*self._moves, *self._head_moves)}
        self._unlanded = {
            *line,
            *history.beyond(repo, visited - {now.merge_base, *line}, target.sha),
        }

    def states(
        self, own: list[Written], copies: list[str], loose: Callable[[], set[str]]
    ) -> Iterator[BaseCandidate]:
        """`own` are the patch's commits, and `copies` their namesakes.

        `loose` files lie in the checkout but are not its work.
        """
        renames = (re.match(r"Branch: renamed (\S+) to ", move.subject) for move in self._moves)
        for name in dict.fromkeys([self._subject, *(match[1] for match in renames if match)]):
            yield from self._recorded(name) if name else ()
        yield from self._pinned(os.environ.get(PIN_VARIABLE, ""), "run")
        for head in dict.fromkeys([*self._logged(), *copies]):
            yield from self.at(head, "reflog")
        if self._is_here:
            # Commits that were not made in the session are some other work, checked out in it.
            pinned = self._pinned(session_pin(self._repo), "record")
            yield from (state for state in pinned if state.work or not own)
            yield from self._being_copied()
            yield from self._uncommitted(loose)

    def amendments(self) -> list[tuple[str, str]]:
        """Each amended commit with the one that it replaced, newest first."""
        pairs = itertools.pairwise(self._moves)
        return [
            (new.sha, old.sha) for new, old in pairs if new.subject.startswith("commit (amend)")
        ]

    def at(self, head: str, source: str, tree: str = "") -> Iterator[BaseCandidate]:
        """The state that a commit stands for."""
        if merge_base := self._merge_base(head):
            work = Work(merge_base, head, tree or head)
            yield BaseCandidate(merge_base, source, work)
            if dropped := dropped_from(self._repo, self._target, head, merge_base):
                yield BaseCandidate(dropped, "reflog", Work(dropped, head, tree or head))

    def _merge_base(self, head: str) -> str | None:
        if head in self._line:
            return self._now.merge_base
        return self._repo.merge_base(head, self._target.sha)

    def _recorded(self, subject: str) -> Iterator[BaseCandidate]:
        repo, target = self._repo, self._target
        records = records_of(repo, subject)
        present = history.existing(repo, {oid for r in records for oid in r[:4]}) if records else ()
        heads = {r.head for r in records if r.head in present and r.head not in self._line}
        unlanded = history.beyond(repo, heads, target.sha)
        for head, base, merge_base, tree, _, recorded_target in records:
            is_for_another = recorded_target != storable(target.ref)
            if not (base in present and merge_base in present) or (
                is_for_another and not repo.is_ancestor(base, target.sha)
            ):
                continue
            head = head if head in present else merge_base
            tree = tree if tree in present else head  # The private folder may have been cleared.
            meets = head
            if head in unlanded or head in self._line:
                meets = self._merge_base(head) or merge_base
            if meets != merge_base and repo.is_ancestor(merge_base, meets):
                yield BaseCandidate(
                    base, "record", Work(meets, head, tree), Lower(merge_base, meets)
                )
            else:
                yield BaseCandidate(base, "record", Work(merge_base, head, tree))

    def _pinned(self, text: str, source: str) -> Iterator[BaseCandidate]:
        """A pin is the base of the first work that is done under it."""
        if not (pinned := read_pin(self._repo, text)):
            return
        base, since = pinned
        first = next((m.sha for m in reversed(since) if m.subject.startswith("commit")), None)
        merge_base = self._repo.merge_base(first, self._target.sha) if first else None
        work = Work(merge_base, first, first) if first and merge_base else None
        yield BaseCandidate(base, source, work)

    def _logged(self) -> list[str]:
        """Where the branch stood before each step that may have moved its merge base."""
        pairs = (*itertools.pairwise(self._moves), *itertools.pairwise(self._head_moves))
        left = (old.sha for new, old in pairs if not new.subject.startswith(_KEEPS_MERGE_BASE))
        return [head for head in left if head in self._unlanded and head != self._now.head]

    def _being_copied(self) -> Iterator[BaseCandidate]:
        """The source of a cherry-pick or a `merge --squash` that is yet to be committed."""
        if picked := self._repo.find_commit("CHERRY_PICK_HEAD"):  # No file, in a reftable.
            yield from self.at(picked, "reflog")
        note = self._repo.git_dir / "SQUASH_MSG"
        text = note.read_bytes() if note.is_file() else b""
        if match := re.search(rb"(?m)^commit ([0-9a-f]{40,64})$", text):
            yield from self.at(match[1].decode(), "reflog")

    def _uncommitted(self, loose: Callable[[], set[str]]) -> Iterator[BaseCandidate]:
        """Work that was in no commit when the checkout moved under it."""
        moves = itertools.pairwise(self._head_moves)
        recent = itertools.takewhile(lambda pair: not self._has_landed(pair[0]), moves)
        steps = [
            (new, old)
            for new, old in recent
            if new.sha != old.sha and not new.subject.startswith(_KEEPS_MERGE_BASE)
        ]
        if not steps or self._repo.tree(self._now.merge_base) == self._repo.tree(self._now.tree):
            return
        for stash in history.dropped_stashes(self._repo, steps[-1][1].time):
            if any(stash.parents[0] == old.sha for _, old in steps):
                yield from self.at(stash.parents[0], "reflog", stash.sha)
        paths = set(changed_paths(self._repo, self._now.merge_base, self._now.tree))
        for new, old in steps:
            if self._unlanded.isdisjoint((new.sha, old.sha)):
                # A soft reset leaves all that it skipped in the patch, backwards.
                if new.subject.startswith("reset"):
                    yield BaseCandidate(old.sha, "reflog", Work(new.sha, new.sha, old.sha))
                if self._were_edited_before(paths - {POLICY_FILE}, loose, new, old):
                    yield BaseCandidate(old.sha, "reflog")

    def _has_landed(self, move: Move) -> bool:
        return move.subject.startswith("commit") and move.sha not in self._unlanded

    def _were_edited_before(
        self, paths: set[str], loose: Callable[[], set[str]], new: Move, old: Move
    ) -> bool:
        """Compares with the files that the move wrote, since a reflog has whole seconds only."""

        def changed_at(paths: set[str]) -> dict[str, float]:
            files = {path: self._repo.folder / path for path in paths}
            return {p: file.lstat().st_ctime for p, file in files.items() if os.path.lexists(file)}

        def are_all_later(paths: set[str]) -> bool:
            return all(at >= new.time + 1 for at in changed_at(paths).values())

        if are_all_later(paths) or are_all_later(paths := paths - loose()):  # the cheap test first
            return False
        edited = changed_at(paths)
        written = changed_at(set(changed_paths(self._repo, old.sha, new.sha)) - paths)
        moment = min(*written.values(), new.time + 1) if written else new.time
        older = [path for path, at in edited.items() if at < moment]
        return len(older) == len(edited) or any(role_of(path) == Role.SOURCE for path in older)
