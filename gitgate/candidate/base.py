"""Finds the commit that the work was planned against, however it has been rewritten since.

Of the earlier states that are the same work as the patch, the oldest base wins. Landed work is no
longer in the patch, which is why landing, by squash too, needs no bookkeeping.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce

from gitgate.candidate.base_candidates import (
    BaseCandidate,
    Lower,
    Past,
    Work,
    dropped_from,
    namesakes,
)
from gitgate.candidate.patch_identity import PatchIdentity
from gitgate.candidate.target import Target
from gitgate.git import diffs, history, shallow
from gitgate.git.future import Future
from gitgate.git.history import Written
from gitgate.git.merge import transplant
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import digest

BASE_TRAILER, STACK_TRAILER = "Gitgate-Base", "Gitgate-Stacked-On"
CATCH_UP_TRAILER = "Gitgate-Caught-Up"
NOTED = ("flag", "run", "record", "trailer")  # the sources that say more than history does
_TRIES = 3  # of the states that differ only in how far the work had got
_ID = r"[0-9a-f]{7,64}"
_SHORT = 12  # digits of a commit's id in the catch-up trailer


@dataclass(frozen=True)
class Base:
    sha: str
    source: str
    ground: str = ""  # the tree planned on, where that holds a lower branch that has landed
    lost: str = ""  # the true base, where this clone lacks it and the merge base stands in
    earlier: tuple[Work, ...] = ()
    caught_up: tuple[str, ...] = ()  # where the work stood between this and its merge base


def find_base(repo: Repo, now: Work, tip: str, target: Target, subject: str, ref: str) -> Base:
    """The work's base. `tip` has uncommitted work on top; for `subject` and `ref`, see `Past`."""
    with Future(lambda: dropped_from(repo, target, now.head, now.merge_base)) as dropped:
        identity = PatchIdentity(repo, now, tip, target.sha)
    with Future(lambda: namesakes(repo, identity.own, now.head, target.sha)) as copies:
        past = Past(repo, now, target, subject, ref, identity.line)
    identity.follow(past.amendments())
    found = [
        *past.states(identity.own, copies(), identity.loose),
        *(BaseCandidate(work.merge_base, "history", work) for work in identity.before_merges),
    ]
    if fork := dropped():
        found.append(BaseCandidate(fork, "reflog"))
    states = list(_same_work(found, identity, now))
    works = [state.work for state in states if state.work]
    copied = (commit for work in works for commit in identity.commits(work))
    is_cut = {c.sha for c in identity.commits(now)} - {c.sha for c in identity.own} if works else ()
    commits = list(dict.fromkeys([*identity.own, *(c for c in copied if c.sha not in is_cut)]))
    states += _in_trailers(repo, commits)
    is_ancestor = cache(repo.is_ancestor)

    def older(best: BaseCandidate, state: BaseCandidate) -> BaseCandidate:
        if state.base == best.base:
            return state if state.source in NOTED and best.source not in NOTED else best
        in_target = [is_ancestor(one.base, target.sha) for one in (best, state)]
        if in_target[0] != in_target[1]:
            return state if in_target[0] else best
        return best if is_ancestor(best.base, state.base) else state

    best = reduce(older, states, BaseCandidate(now.merge_base, "merge-base"))
    base = Base(best.base, best.source, earlier=tuple(works))
    if not is_ancestor(base.sha, target.sha):
        if shallow.is_cut(repo, target.sha):
            raise shallow.TooShallowError(f"does not reach back to the base, {base.sha[:7]}")
        is_here = repo.find_commit(base.sha)
        return base if is_here else replace(base, sha=now.merge_base, lost=base.sha)
    lowers = (s.lower or _left_below(s.work, identity) for s in states if s.base == base.sha)
    if base.sha == now.merge_base:
        return base
    base = _above(repo, base, now, list(dict.fromkeys(filter(None, lowers))), identity)
    return replace(base, caught_up=_caught_up(repo, base, now, states, commits, identity))


def _caught_up(
    repo: Repo,
    base: Base,
    now: Work,
    states: list[BaseCandidate],
    commits: list[Written],
    identity: PatchIdentity,
) -> tuple[str, ...]:
    """The commits of the target that the work has stood on, between its base and its merge base.

    Those that it has only passed through since its last edit are left out. It adopted nothing
    there, and no commit tells another clone of them.
    """
    order = ("--ancestry-path", "--topo-order", "--reverse", f"{base.sha}..{now.merge_base}")
    named, found = _named_catch_ups(commits), []
    named |= {state.base[:_SHORT] for state in states if not state.work}
    works: dict[str, list[Work]] = {}
    for work in base.earlier:
        works.setdefault(work.merge_base, []).append(work)
    is_finished = False
    for sha in [base.sha, *repo.git("rev-list", *order).split()[:-1]]:
        if sha != base.sha and (sha[:_SHORT] in named or (sha in works and not is_finished)):
            found.append(sha)
        if sha in works and not is_finished:
            is_finished = identity.lines(now) in map(identity.lines, works[sha])
    return tuple(found)


def _named_catch_ups(commits: Iterable[Written]) -> set[str]:
    values = (text for c in commits for text in history.values_of(CATCH_UP_TRAILER, c.message))
    return {word[:_SHORT] for text in values for word in text.split()}


def catch_up_trailer(repo: Repo, base: Base, work: Work) -> list[str]:
    """For a new commit: where the work stands, and has stood, if that is past its base."""
    if repo.is_ancestor(work.merge_base, base.sha):
        return []
    # The head does not count, since an amend may be about to replace its message.
    said = _named_catch_ups(history.written(repo, f"{work.merge_base}..{work.head}")[:-1])
    points = [*(sha for sha in base.caught_up if sha[:_SHORT] not in said), work.merge_base]
    return [f"{CATCH_UP_TRAILER}: {' '.join(sha[:_SHORT] for sha in points)}"]


def _same_work(
    states: list[BaseCandidate], identity: PatchIdentity, now: Work
) -> Iterator[BaseCandidate]:
    """Each source gives its newest state first, and that one is enough."""
    tries: Counter[object] = Counter()
    for state in dict.fromkeys(states):
        key = state.source, state.base, state.work and state.work.merge_base
        if state.work is None:
            yield state
        elif tries[key] < _TRIES or state.source != "record":
            tries[key] += 1
            if (state.work == now and not state.lower) or identity.joins(state.work):
                tries[key] = _TRIES
                yield state


def _in_trailers(repo: Repo, commits: Iterable[Written]) -> list[BaseCandidate]:
    found: dict[tuple[str, Lower | None], None] = {}
    for commit in commits:
        stacks = history.values_of(STACK_TRAILER, commit.message)
        matches = (re.fullmatch(rf"({_ID})\.\.({_ID}) (\w+)", text) for text in stacks)
        lower = next((Lower(*match.groups()) for match in matches if match), None)
        named = history.values_of(BASE_TRAILER, commit.message)
        found |= {(text, lower): None for text in named if re.fullmatch(_ID, text)}
    return [
        BaseCandidate(repo.find_commit(sha) or sha, "trailer", lower=lower) for sha, lower in found
    ]


def _left_below(work: Work | None, identity: PatchIdentity) -> Lower | None:
    """The commits of an earlier state that lie under the first one that the patch still has."""
    commits = identity.commits(work) if work else []
    first = next(filter(identity.survives, commits), None)
    return Lower(work.merge_base, first.parents[0]) if work and first and first.parents else None


def _above(repo: Repo, base: Base, now: Work, lowers: list[Lower], identity: PatchIdentity) -> Base:
    """A lower branch that has landed is no drift: the work was planned on it."""
    oldest = base.sha
    for lower in lowers:
        start, tip = repo.find_commit(lower.start), repo.find_commit(lower.tip)
        if not start or start == tip:
            continue
        if tip and start == oldest and repo.is_ancestor(tip, now.merge_base):
            base = replace(base, sha=tip) if repo.is_ancestor(base.sha, tip) else base
            continue
        if not (tip and identity.has_landed(Work(start, tip, tip))):
            landed = diffs.lines_by_commit(repo, start, now.merge_base, []) if lower.digest else {}
            tip = next((sha for sha, did in landed.items() if _digest(did) == lower.digest), None)
            start = f"{tip}^"
        if tip:
            onto = base.ground or repo.tree(base.sha)
            base = replace(base, ground=transplant(repo, repo.tree(start), repo.tree(tip), onto))
    return base


def stack_trailer(repo: Repo, work: Work) -> str:
    lines = diffs.changed_lines(repo, work.merge_base, work.head)
    return f"{STACK_TRAILER}: {work.merge_base[:12]}..{work.head[:12]} {_digest(lines)}"


def lines_digest(lines: diffs.Lines) -> str:
    return digest(text for line in sorted(lines) for text in line)


def _digest(lines: diffs.Lines) -> str:
    return lines_digest(lines)[:12]
