"""The verbs that judge and settle a candidate: check, verify, ack.

Each imports its command itself, so that `check` can hash the workspace while that loads.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gitgate.claims.durations import ACTIONS
from gitgate.cli.options import candidate_options, json_option, workspace_options
from gitgate.cli.output import answer, echo, here, print_json, run_output, say, wants_json
from gitgate.errors import GateError, UnreachableError, UsageError
from gitgate.git.repo import Repo
from gitgate.git.workspace import begin_hashing
from gitgate.shapes import document
from gitgate.views.documents import check_result
from gitgate.views.text import report_lines

if TYPE_CHECKING:
    from gitgate.commands.report import Report
    from gitgate.integrations.ci.job import Job


@click.command()
@candidate_options
@click.option(
    "--for",
    "action",
    type=click.Choice(ACTIONS),
    default="merge",
    show_default=True,
    help="The action to judge.",
)
@click.option("--verify", "then_verify", is_flag=True, help="Also run what is owed.")
@click.option(
    "--branches",
    multiple=True,
    metavar="PATTERN",
    help="Judge every branch that matches, here or on the remote.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show every finding in full.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the result as one offline page.",
)
@json_option
def check(
    then_verify: bool, branches: tuple[str, ...], verbose: bool, html: Path | None, **flags: Any
) -> int:
    """Judge this patch against the target as it is now."""
    repo, head = here(), flags["head"]
    # Loading the rest takes about as long as hashing a large workspace, so the two overlap.
    hashing = begin_hashing(repo) if repo.root and head is None and not branches else None
    from gitgate.candidate.resolve import Request
    from gitgate.integrations.ci.job import check_here_or_in_ci, is_targets_own

    request = Request(**flags, hashing=hashing)
    if html and not html.absolute().parent.is_dir():
        raise UsageError(f"there is no folder {html.parent} for the page", "make it first")
    if html and html.is_file():
        html.write_bytes(b"")  # If there is no verdict, an earlier one must not stand in for it.
    with _in_job(repo) as job:
        if branches and (head or then_verify or html):
            message = "--head, --verify and --html are about one patch, and --branches about many"
            raise UsageError(message, "judge one of the branches with --head")
        if branches:
            from gitgate.commands.branches import survey
            from gitgate.integrations.ci.publish import publish
            from gitgate.views.branches import survey_lines, survey_result, survey_summary

            found = survey(repo, branches, request)
            answer(survey_result(found), survey_lines(found))
            if job:  # No annotations: the findings are not about this job's commit.
                publish([], survey_summary(found), repo.folder, as_json=wants_json())
            return found.exit_code
        report = check_here_or_in_ci(job, repo, request, will_run=then_verify)
        if then_verify and report.situation.policy.verifiers and not report.open_findings:
            report = _verify(report, again=is_targets_own(job, report, request))
    if html:
        from gitgate.views.page.document import render_page

        html.write_text(render_page(report), encoding="utf-8")
    return _show(job, report, verbose)


class _WithCommand(click.Command):
    """Tells `verify NAME` from `verify -- COMMAND`, which click alone does not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = args[: args.index("--")] if "--" in args else args
        command = shlex.join(args[len(own) + 1 :]) if "--" in args else None
        rest = super().parse_args(ctx, own)
        ctx.params["command"] = command
        return rest


@click.command(cls=_WithCommand)
@click.argument("name", required=False, metavar="[NAME | -- COMMAND...]")
@candidate_options
@click.option("--again", is_flag=True, help="Run the whole command, even if nothing is owed.")
@click.option("--shard", metavar="I/N", help="Run job I's share of it, and record nothing.")
@json_option
def verify(
    name: str | None, command: str | None, again: bool, shard: str | None, **flags: Any
) -> int:
    """Run what is owed on the merged tree, and record the evidence."""
    if command == "" or (name and command):
        message = "give a verifier's name, or a command after --"
        raise UsageError(message, "as in gitgate verify -- pytest")
    from gitgate.candidate.resolve import Request
    from gitgate.commands.verify import verify_offline
    from gitgate.integrations.ci.job import check_here_or_in_ci, is_targets_own
    from gitgate.runner.shards import Shard

    repo, request = here(), Request(**flags)
    share = None if shard is None else Shard.parse(shard)
    run = partial(_verify, name=name, command=command, again=again, shard=share)
    with _in_job(repo) as job:
        try:
            report = check_here_or_in_ci(job, repo, request, will_run=True)
        except UnreachableError as error:
            if job or not repo.is_read_only:
                raise
            return _show(job, verify_offline(repo, request, error, run))
        report = run(report, again=again or is_targets_own(job, report, request))
    return _show(job, report)


@click.command()
@click.argument("findings", nargs=-1, required=True, metavar="FINDING...")
@click.option("--reason", required=True, metavar="TEXT", help="Why the patch is still right.")
@click.option(
    "--force", is_flag=True, help="Waive a finding that needs a fix, because it is false."
)
@workspace_options
@json_option
def ack(findings: tuple[str, ...], reason: str, force: bool, **flags: Any) -> None:
    """Acknowledge findings, in an empty commit that reviewers and CI see."""
    from gitgate.candidate.resolve import Request
    from gitgate.commands.ack import ack

    commit, report = ack(here(), Request(**flags), findings, reason, force)
    say(f"acknowledged in {commit[:7]}")
    answer(document(check_result(report)) | {"id": commit}, report_lines(report))


def _verify(report: Report, **choices: Any) -> Report:
    from gitgate.commands.verify import verify

    report = verify(report, run_output(), **choices)
    if not (report.runs or report.situation.merge.conflicts):
        say(f"no run falls to shard {choices['shard']}" if report.is_shard else "no run is owed")
    return report


@contextmanager
def _in_job(repo: Repo) -> Iterator[Job | None]:
    """The CI job, if this is one. It hears of an error too."""
    from gitgate.integrations.ci.job import job_of

    job = job_of(repo)
    try:
        yield job
    except GateError as error:
        if job:
            from gitgate.integrations.ci.publish import publish_error

            publish_error(error, repo.folder, as_json=wants_json())
        raise


def _show(job: Job | None, report: Report, verbose: bool = False) -> int:
    if job:  # Its log and its reports are for reviewers.
        from gitgate.commands.redaction import redacted
        from gitgate.integrations.ci.publish import publish_report

        report = redacted(report)
    if wants_json():
        print_json(check_result(report))
    else:
        echo(report_lines(report, verbose))
    if job:
        publish_report(report, as_json=wants_json())
    return report.exit_code
