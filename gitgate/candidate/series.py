"""Splits the commits of a merge group, or of a push to the target, into their patches."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from gitgate.candidate.base import BASE_TRAILER
from gitgate.candidate.deepening import obtain
from gitgate.candidate.resolve import Request, Situation, resolve
from gitgate.candidate.target import Target
from gitgate.git import history
from gitgate.git import remote as remotes
from gitgate.git.merge import Merge

_LONGEST = 200  # commits; a longer line is one patch


def patches_of(whole: Situation, request: Request, ends: Mapping[str, str]) -> Iterator[Situation]:
    """Each patch, against the commit that it was put on.

    `ends` are the commits that are known to end one, each with the ref of its pull request or "".
    A merge is a patch too, and so are the commits in a row that name one base.
    """
    repo, target, head = whole.repo, whole.target, whole.candidate.work.head
    line = history.written(repo, "--first-parent", f"{target.sha}..{head}")
    if not line or line[_LONGEST:] or line[0].parents[:1] != (target.sha,):
        yield whole
        return
    onto, bases = target, set[str]()
    for commit, following in zip_longest(line, line[1:]):
        bases |= _bases(commit)
        on_it = replace(request, target=onto, branch="")
        proposed = _as_proposed(whole, on_it, commit, ends.get(commit.sha) or _named_by(commit))
        if not (proposed or commit.sha in ends or _ends_a_patch(commit, following, bases)):
            continue
        if proposed or (commit.sha, onto) != (head, target):
            yield proposed or resolve(repo, replace(on_it, head=commit.sha))
        else:
            yield whole
        onto, bases = Target(commit.sha, commit.sha, branch=target.branch), set()


def _bases(commit: history.Written) -> set[str]:
    return set(history.values_of(BASE_TRAILER, commit.message))


def _ends_a_patch(
    commit: history.Written, following: history.Written | None, bases: set[str]
) -> bool:
    if following is None or commit.parents[1:] or following.parents[1:]:
        return True
    return bool(bases and _bases(following)) and bases.isdisjoint(_bases(following))


def _named_by(commit: history.Written) -> str:
    """The ref of the pull request that GitHub's subject for a merge or a squash names."""
    number = commit.pull_request.partition("#")[2]
    return f"refs/pull/{number}/head" if number else ""


def _as_proposed(
    whole: Situation, request: Request, commit: history.Written, ref: str
) -> Situation | None:
    """The pull request's own commits, if merging them gives this one's tree.

    A squash may have dropped their base, their acknowledgements and their word of a revert.
    """
    repo, remote = whole.repo, remotes.default_remote(whole.repo)
    if not (ref and remote and (head := remotes.ref_tip(repo, remote, ref))):
        return None
    obtain(repo, head, ref)
    situation = resolve(repo, replace(request, head=head))
    is_it = situation.has_work and situation.merge == Merge(repo.tree(commit.sha))
    return replace(situation, merged_as=commit.sha) if is_it else None
