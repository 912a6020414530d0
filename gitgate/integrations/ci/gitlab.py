"""What gitgate asks of GitLab's API: the runs that this job saved in other pipelines.

They come from artifacts, which belong to a ref. Any pipeline of a project can write any cache.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from gitgate.integrations.ci.http import NotFoundError, bundle_in, fetch
from gitgate.integrations.ci.job import Job


def places_of(job: Job, target: str) -> Iterator[tuple[str, str]]:
    """The projects and refs whose runs may count in this job: the target, and this work."""
    env, project = os.environ, os.environ.get("CI_PROJECT_ID", "")
    parent = env.get("CI_MERGE_REQUEST_PROJECT_ID") or project
    yield parent, target
    if not job.target:
        yield from [(project, job.branch)] if job.branch not in ("", target) else []
    elif not job.is_queued or env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") == parent:
        # A pipeline with merged results runs for the second of these.
        yield from ((project, job.ref.replace("/head", end)) for end in ("/head", "/merge"))


def bundle_at(project: str, ref: str) -> bytes | None:
    """From the ref's latest pipeline that passed."""
    env = os.environ
    name, job = quote(ref, safe=""), quote(env["CI_JOB_NAME"], safe="")
    url = f"{env['CI_API_V4_URL']}/projects/{project}/jobs/artifacts/{name}/download?job={job}"
    # On the free tier the job's token may read no artifact, not even one that anyone may read.
    token = env.get("GITLAB_TOKEN")
    for secrets in ({"JOB-TOKEN": env["CI_JOB_TOKEN"]}, {"PRIVATE-TOKEN": token} if token else {}):
        with suppress(NotFoundError):
            return bundle_in(fetch(url, secrets))
    if ref == env.get("CI_DEFAULT_BRANCH"):
        hint = "on the free tier, a private project needs GITLAB_TOKEN with the scope read_api"
        raise NotFoundError("it has none yet, or this job may not read them", hint)
    return None
