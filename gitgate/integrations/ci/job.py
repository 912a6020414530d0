"""What a runner says about its job, and the request that follows from it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gitgate.candidate.deepening import obtain
from gitgate.candidate.resolve import Request
from gitgate.candidate.target import Target
from gitgate.commands.audit import note_judgement
from gitgate.commands.check import check, report_on_series
from gitgate.commands.report import Report
from gitgate.errors import UnknownStateError, UsageError
from gitgate.git.remote import default_remote, refs
from gitgate.git.repo import HEADS, Repo, config_variables, is_object_id

_PULL_EVENTS = ("pull_request", "pull_request_target", "pull_request_review")
_QUEUE = f"{HEADS}gh-readonly-queue/"
_HINT = "name the patch and the target with --head and --target"


@dataclass(frozen=True)
class Job:
    head: str | None = None  # None where the event is about no patch; "" where it does not say
    ref: str = ""  # that holds the head on the remote
    branch: str = ""
    target: str = ""  # a branch; "" for the policy's
    before: str = ""  # where a pushed branch was
    is_privileged: bool = False  # has the repository's secrets, though the head is a stranger's
    is_queued: bool = False  # The head is that of a merge group or a merge train.
    ahead: str = ""  # the commit in the queue that its last patch was put on


def queued_number(ref: str) -> str:
    """Of the pull request that a branch of GitHub's merge queue ends with; else ""."""
    match = re.fullmatch(rf"{_QUEUE}.*/pr-(\d+)(-\w+)?", ref)
    return match[1] if match else ""


def in_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def in_gitlab() -> bool:
    return os.environ.get("GITLAB_CI") == "true"


def github_job(env: Mapping[str, str]) -> Job:
    event = env.get("GITHUB_EVENT_NAME")
    if not env.get("GITHUB_EVENT_PATH"):  # Every runner sets it, so this is someone's own set-up.
        return Job()
    try:
        payload = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    except (OSError, ValueError):
        payload = {}

    def said(path: str) -> str:
        value: Any = payload
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return str(value) if isinstance(value, str | int) else ""

    if event in _PULL_EVENTS:  # `base.sha` lags, and GITHUB_SHA is the trial merge.
        number = said("pull_request.number") or said("number")
        return Job(
            said("pull_request.head.sha"),
            number and f"refs/pull/{number}/head",
            said("pull_request.head.ref") or env.get("GITHUB_HEAD_REF", ""),
            said("pull_request.base.ref") or env.get("GITHUB_BASE_REF", ""),
            is_privileged=event == "pull_request_target",
        )
    if event == "merge_group":  # The group's commit is what lands, with all that is ahead of it.
        ref, target = said("merge_group.head_ref"), said("merge_group.base_ref")
        head = said("merge_group.head_sha") if target else ""
        names = ref.removeprefix(HEADS), target.removeprefix(HEADS)
        return Job(head, ref, *names, is_queued=True, ahead=said("merge_group.base_sha"))
    ref, head = said("ref") or env.get("GITHUB_REF", ""), said("after") or env.get("GITHUB_SHA", "")
    if event == "push" and ref.startswith(HEADS) and head.strip("0"):
        return Job(head, ref, ref.removeprefix(HEADS), before=said("before"))
    return Job()


def gitlab_job(env: Mapping[str, str]) -> Job:
    def said(name: str) -> str:
        return env.get(f"CI_MERGE_REQUEST_{name}", "")

    built = env.get("CI_COMMIT_SHA", "")
    if target := said("TARGET_BRANCH_NAME"):
        source = said("SOURCE_BRANCH_SHA")
        # A train's commit is what lands, like a merge group's. Only it holds the cars ahead.
        heads = {"merged_result": source, "merge_train": built}
        head = heads.get(said("EVENT_TYPE"), source or built or None)
        return Job(
            head,
            f"refs/merge-requests/{said('IID')}/head",
            said("SOURCE_BRANCH_NAME"),
            target,
            is_queued=said("EVENT_TYPE") == "merge_train",
            ahead=said("TARGET_BRANCH_SHA"),
        )
    if built and (branch := env.get("CI_COMMIT_BRANCH")):
        return Job(built, HEADS + branch, branch, before=env.get("CI_COMMIT_BEFORE_SHA", ""))
    return Job()


def job_of(repo: Repo) -> Job | None:
    """None outside CI, and in another repository than the job's, such as a test's own."""
    env = os.environ
    if in_github():
        job, built, folder = github_job(env), env.get("GITHUB_SHA"), env.get("GITHUB_WORKSPACE")
    elif in_gitlab():
        built, folder = env.get("CI_COMMIT_SHA"), env.get("CI_PROJECT_DIR")
        job = gitlab_job({**env, "CI_COMMIT_SHA": built or repo.find_commit("HEAD") or ""})
    else:
        return None
    is_outside = folder and not repo.folder.is_relative_to(Path(folder).resolve())
    if is_outside and not any(map(repo.find_commit, filter(None, (job.head, built)))):
        return None
    add_upstream(repo)
    return job


def add_upstream(repo: Repo) -> None:
    """A fork's pipeline has only the fork as a remote. This process alone gets the other."""
    env = os.environ
    theirs, ours = env.get("CI_MERGE_REQUEST_PROJECT_URL"), env.get("CI_PROJECT_URL")
    if theirs and ours and theirs != ours and not repo.config("remote.upstream.url"):
        url = theirs.removesuffix(".git") + ".git" * (":" in theirs)
        env.update(config_variables("remote.upstream.url", url))


def completed(repo: Repo, job: Job, flags: Request) -> Request:
    """The request, with the job's values wherever no flag gave one."""
    request = flags
    if job.target and not flags.target and (remote := default_remote(repo)):
        request = replace(request, target=f"{remote}/{job.target}")
    if job.head is not None and not flags.head:
        if not is_object_id(job.head):
            raise UnknownStateError("the job's event does not say which commit to judge", _HINT)
        request = replace(request, head=job.head)
    for commit in (request.head, request.base, request.target):
        if isinstance(commit, str) and is_object_id(commit) and request.action != "commit":
            obtain(repo, commit, job.ref if commit == job.head else "")
    is_the_jobs = job.head and request.head and repo.find_commit(request.head) == job.head
    return replace(request, branch=job.branch) if is_the_jobs else request


def check_here_or_in_ci(job: Job | None, repo: Repo, flags: Request, *, will_run: bool) -> Report:
    """A check of what the job is about, if there is a job."""
    if job is None:
        return check(repo, flags)
    if will_run and job.is_privileged and not flags.head:
        message = "pull_request_target would run the pull request's code with a write token"
        raise UsageError(message, "run the verifiers in a workflow on pull_request")
    request = completed(repo, job, flags)
    if job.is_queued and not (flags.head or flags.base):
        note_judgement(report := report_on_series(repo, request, _queue_of(repo, job)))
        return report
    report = check(repo, request)
    if is_targets_own(job, report, flags) and is_object_id(job.before) and job.before.strip("0"):
        return _refusal_of_push(job, repo, flags) or report
    return report


def is_targets_own(job: Job | None, report: Report, flags: Request) -> bool:
    """Whether the job is about a push to the target."""
    is_plain = not (flags.head or flags.target) and flags.action != "commit"
    is_push = job is not None and not job.target and job.branch == report.situation.target.branch
    return is_plain and is_push and bool(report.situation.target.branch)


def _queue_of(repo: Repo, job: Job) -> dict[str, str]:
    """The commits that end a queued patch, each with its pull request's ref if that is known."""
    remote = default_remote(repo)
    branches = refs(repo, remote, f"{_QUEUE}{job.target}/*") if remote and in_github() else {}
    ends = {job.ahead: "", job.head or "": job.ref}
    for ref, commit in (branches | {job.ref: job.head or ""}).items():
        if number := queued_number(ref):
            ends[commit] = f"refs/pull/{number}/head"
    return ends


def _refusal_of_push(job: Job, repo: Repo, flags: Request) -> Report | None:
    """A push to the target is part of it by now, so only its former tip can show a `replan`."""
    try:
        obtain(repo, job.before)
    except UnknownStateError:  # The remote has just answered, so it is the commit that is gone.
        message = f"{job.branch} was rewritten, and its former tip, {job.before[:7]}, is gone"
        raise UnknownStateError(
            message, "check that nothing was lost; the next push is judged"
        ) from None
    former = Target(job.before, job.before, branch=job.branch)
    report = report_on_series(repo, replace(flags, head=job.head, target=former), {})
    if not report.open_findings:
        return None
    note_judgement(report)
    return report
