"""The commits that a patch could silently revert, going by file names. Mostly there are none."""

from typing import NamedTuple

from gitgate.candidate.base import NOTED, Base
from gitgate.candidate.base_candidates import Work
from gitgate.git import diffs, history, partial
from gitgate.git.diffs import Step
from gitgate.git.future import Future
from gitgate.git.repo import Repo

RECENT = 50  # commits, before a base that nobody noted


class Leads(NamedTuple):
    files: diffs.Files  # the patch's
    steps: list[Step]  # the target's, oldest first
    suspects: list[Step]
    whole: set[str]  # the suspects that count only if all of them is undone


def find_leads(repo: Repo, base: Base, work: Work) -> Leads | None:
    """Any part of a commit since the base counts; before a base that nobody noted, only all."""
    is_noted = base.source in NOTED and not base.lost
    if (is_noted and base.sha == work.merge_base) or repo.tree(work.merge_base) == work.tree:
        return None
    with Future(lambda: diffs.changed_files(repo, work.merge_base, work.tree)) as changed:
        recent = [] if is_noted else diffs.steps(repo, f"-{RECENT}", base.sha)
    files, since = changed(), []
    if base.sha != work.merge_base:
        span = f"{base.sha}..{work.merge_base}"
        partial.fetch_trees(repo, "--first-parent", span)  # which a walk by path needs
        since = diffs.steps(repo, span, "--", *(files if len(files) <= history.MOST_PATHS else ()))
    whole = {s.sha for s in recent if s.files and s.files.keys() <= files.keys()}
    suspects = [*(s for s in recent if s.sha in whole), *since]
    return Leads(files, [*recent, *since], suspects, whole) if suspects else None
