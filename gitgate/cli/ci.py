"""`ci`: the steps that the action and the CI templates take around a check."""

from functools import partial
from pathlib import Path

import click

from gitgate.cli.output import echo, here
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.integrations.ci import marks, reuse
from gitgate.integrations.ci.job import Job, job_of
from gitgate.wording import count

_FILE = click.Path(dir_okay=False, path_type=Path)
_artifact_option = partial(click.option, "--artifact", metavar="NAME", envvar="GITGATE_ARTIFACT")


@click.group()
def ci() -> None:
    """Reuse runs between CI jobs, and mark stale pull requests."""


def _job() -> tuple[Repo, Job]:
    if not (job := job_of(repo := here())):
        raise UsageError("this is for jobs on GitHub and GitLab", "elsewhere, use gitgate sync")
    return repo, job


@ci.command()
@click.argument("files", nargs=-1, type=_FILE, metavar="[FILE...]")
@_artifact_option(help="Where pull requests on GitHub save their runs.")
def restore(files: tuple[Path, ...], artifact: str | None) -> None:
    """Trust the runs in these files, and those that the service holds for this job."""
    echo(reuse.restore(*_job(), files, artifact))


@ci.command()
@click.argument("file", type=_FILE)
def save(file: Path) -> None:
    """Write this work's runs to a file, for later jobs."""
    echo([f"saved {count(reuse.save(*_job(), file), 'run')}"])


@ci.command()
@click.option("--target", required=True, metavar="REV", help="The one that the shards were given.")
def join(target: str) -> None:
    """Record a pass, once every shard has passed."""
    echo([f"recorded a pass of {', '.join(reuse.join(*_job(), target)) or 'nothing'}"])


@ci.command()
@_artifact_option(required=True, help="As for restore.")
def mark(artifact: str) -> None:
    """Mark the open pull requests on GitHub that owe something, and clear the others."""
    echo(marks.mark(_job()[0], artifact))
