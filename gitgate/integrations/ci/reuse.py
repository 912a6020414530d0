"""Hands runs from one CI job to the next.

Nothing in a bundle says who made it. It counts because of where the service kept it: a place that
only the target's jobs can write, or only those of the pull request that this job is about.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from gitgate.cache.facts import cache_folder
from gitgate.candidate.resolve import Request
from gitgate.candidate.target import known_policy
from gitgate.errors import GateError, UsageError
from gitgate.evidence.bundles import read_bundle, write_bundle
from gitgate.evidence.context import Context
from gitgate.evidence.filing import Done, file_run
from gitgate.evidence.runs import versions
from gitgate.git.repo import Repo
from gitgate.integrations.ci import gitlab
from gitgate.integrations.ci.github import GitHub
from gitgate.integrations.ci.job import Job, check_here_or_in_ci, in_github, queued_number
from gitgate.ledger.privacy import Untracked, is_local
from gitgate.ledger.retention import RECENT
from gitgate.ledger.store import Ledger, filing_order
from gitgate.ledger.trust import is_vouched, vouch
from gitgate.wording import count

_KEPT = 2  # runs of each verifier


def downloads(repo: Repo) -> Path:
    return cache_folder(repo) / "artifacts"


def restore(repo: Repo, job: Job, files: Sequence[Path], artifact: str | None) -> Iterator[str]:
    """Has the runs in these files count, and those that the service holds for this job.

    Yields what there is to say. Where that fails, the job only has more to run.
    """
    sources: dict[str, Callable[[], bytes | None]] = {
        str(file): file.read_bytes for file in files if file.exists()
    }
    if not in_github():
        target = job.target or getattr(known_policy(repo, online=True)[1], "branch", "")
        for project, ref in gitlab.places_of(job, target):
            sources[f"the artifacts of {ref}"] = partial(gitlab.bundle_at, project, ref)
    elif artifact and job.is_queued and (number := queued_number(job.ref)):
        sources[f"pull request {number}"] = partial(_queued_bundle, repo, number, artifact)
    for name, read in sources.items():
        try:
            vouch(repo, runs := read_bundle(repo, data) if (data := read()) else set())
        except GateError as error:
            yield f"no runs from {name}, so more may run: {error.message}; {error.hint}"
        else:
            yield f"{count(len(runs), 'run')} from {name}"


def _queued_bundle(repo: Repo, number: str, artifact: str) -> bytes | None:
    """Not a fork's: an earlier commit, which no reviewer sees now, may have forged them."""
    pull = (service := GitHub(waits=False)).pull(number)
    return None if pull.is_fork else service.bundle_of(pull, artifact, downloads(repo))


def save(repo: Repo, job: Job, file: Path) -> int:
    """Writes the newest runs of the job's own branch that count here. Returns how many."""
    store, untracked, runs, seen = Ledger(repo), Untracked(repo), [], Counter[object]()
    recent = sorted(store.about("run", RECENT), key=filing_order)
    store.trace(recent, "run", RECENT)
    for claim in (claim for claim in recent if is_vouched(repo, claim.id)):
        is_ours = store.is_own(claim) or claim.scope.get("branch") == job.branch
        if is_ours and not (is_local(claim) or untracked.is_under_lineage(store, claim)):
            seen[verifier := claim.statement.get("verifier")] += 1
            runs += [claim] if seen[verifier] <= _KEPT else []
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)  # The patch may have put a link there.
    file.write_bytes(write_bundle(store, runs))
    return len(runs)


def join(repo: Repo, job: Job, target: str) -> list[str]:
    """Records a pass of each owed verifier, whose shards have all passed. Returns their names."""
    report = check_here_or_in_ci(job, repo, Request(target=target), will_run=False)
    situation = report.situation
    if report.open_findings:
        raise UsageError("the patch has open findings, so no shard passed", "see gitgate check")
    owed = {name: v for name, v in situation.policy.verifiers.items() if name in report.owed}
    for name, verifier in owed.items():
        done = Done(name, verifier, versions(situation, verifier, report.assumptions), None)
        file_run(Context(situation), done, None)
    return list(owed)
