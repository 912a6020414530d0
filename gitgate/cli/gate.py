"""The verbs that judge and settle a candidate: check, verify, ack."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gitgate.cli.output import (
    answer,
    base_option,
    head_option,
    here,
    json_option,
    say,
    show,
    target_option,
)
from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.git.workspace import begin_hashing

if TYPE_CHECKING:
    from gitgate.candidate.resolve import Request
    from gitgate.commands.check import Report
    from gitgate.commands.verify import Outcome
    from gitgate.integrations.ci.job import Job
    from gitgate.runner.shards import Shard


@click.command()
@base_option
@head_option
@target_option
@click.option(
    "--for",
    "action",
    type=click.Choice(["commit", "push", "merge"]),
    default="merge",
    show_default=True,
    help="The action to judge.",
)
@click.option("--verify", "then_verify", is_flag=True, help="Also run what is owed.")
@click.option(
    "--branches",
    "patterns",
    multiple=True,
    metavar="PATTERN",
    help="Judge every branch that matches, here or on the remote.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show every finding in full.")
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the result as one offline page.",
)
@json_option
def check(
    base: str | None,
    head: str | None,
    target: str | None,
    action: str,
    then_verify: bool,
    patterns: tuple[str, ...],
    verbose: bool,
    page: Path | None,
    as_json: bool,
) -> int:
    """Judge this patch against the target as it is now."""
    repo = here()
    # Loading the rest takes about as long as hashing a large workspace, so the two overlap.
    hashing = begin_hashing(repo) if repo.root and head is None and not patterns else None
    from gitgate.candidate.resolve import Request
    from gitgate.integrations.ci.job import judged_in

    flags = Request(base, head, target, action, hashing=hashing)
    if page and not page.absolute().parent.is_dir():
        raise UsageError(f"there is no folder {page.parent} for the page", "make it first")
    if page and page.is_file():
        page.write_bytes(b"")  # If there is no verdict, an earlier one must not stand in for it.
    with _in_job(repo, as_json) as job:
        if patterns and (head or then_verify or page):
            message = "--head, --verify and --html are about one patch, and --branches about many"
            raise UsageError(message, "judge one of the branches with --head")
        if patterns:
            return _check_branches(job, repo, patterns, flags, as_json)
        report, outcomes = judged_in(job, repo, flags, will_run=then_verify), None
        if then_verify and report.situation.policy.verifiers and not report.open_findings:
            report, outcomes = _settle(report, as_json)
    if page:
        from gitgate.views.page import render_page

        page.write_text(render_page(report, report.situation.trees), encoding="utf-8")
    return _conclude(job, report, outcomes, as_json, verbose)


@contextmanager
def _in_job(repo: Repo, as_json: bool) -> Iterator[Job | None]:
    """The CI job, if this is one. It hears of an error too."""
    from gitgate.integrations.ci.job import job_of

    job = job_of(repo)
    try:
        yield job
    except GateError as error:
        if job:
            from gitgate.integrations.ci.publish import publish_error

            publish_error(error, repo.folder, as_json=as_json)
        raise


def _check_branches(
    job: Job | None, repo: Repo, patterns: Sequence[str], flags: Request, as_json: bool
) -> int:
    from gitgate.commands.branches import survey
    from gitgate.integrations.ci.publish import publish
    from gitgate.views.branches import survey_document, survey_lines, survey_summary

    found = survey(repo, patterns, flags)
    answer(as_json, survey_document(found), survey_lines(found))
    if job:  # No annotations: the findings are not about this job's commit.
        publish([], survey_summary(found), repo.folder, as_json=as_json)
    return found.exit_code


class _WithCommand(click.Command):
    """Tells `verify NAME` from `verify -- COMMAND`, which click alone does not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = args[: args.index("--")] if "--" in args else args
        command = args[len(own) + 1 :] if "--" in args else None
        rest = super().parse_args(ctx, own)
        ctx.params["command"] = command
        return rest


@click.command(cls=_WithCommand, options_metavar="[OPTIONS]")
@click.argument("name", required=False, metavar="[NAME | -- COMMAND...]")
@base_option
@head_option
@target_option
@click.option("--again", is_flag=True, help="Run the whole command, even if nothing is owed.")
@click.option("--shard", metavar="I/N", help="Run job I's share of it, and record nothing.")
@json_option
def verify(
    name: str | None,
    command: list[str] | None,
    base: str | None,
    head: str | None,
    target: str | None,
    again: bool,
    shard: str | None,
    as_json: bool,
) -> int:
    """Run what is owed on the merged tree, and record the evidence."""
    if command == [] or (name and command):
        raise UsageError(
            "give a verifier's name, or a command after --", "as in gitgate verify -- pytest"
        )
    from gitgate.candidate.resolve import Request
    from gitgate.integrations.ci.job import judged_in
    from gitgate.runner.shards import Shard

    repo, share = here(), None if shard is None else Shard.parse(shard)
    with _in_job(repo, as_json) as job:
        report, outcomes = judged_in(job, repo, Request(base, head, target), will_run=True), None
        if not report.situation.merge.conflicts:
            typed = (command and shlex.join(command)) or None
            report, outcomes = _settle(report, as_json, name, typed, again, share)
    return _conclude(job, report, outcomes, as_json, is_shard=bool(share))


def _settle(
    report: Report,
    as_json: bool,
    name: str | None = None,
    command: str | None = None,
    again: bool = False,
    shard: Shard | None = None,
) -> tuple[Report, list[Outcome]]:
    from gitgate.commands.verify import Console, choose, settle

    chosen, console = choose(report, name, command, again), Console(say, as_json, shard=shard)
    report, outcomes = settle(report, chosen, console, whole=again or bool(command))
    if not outcomes:
        say(f"no run falls to shard {shard}" if shard else "no run is owed")
    return report, outcomes


def _conclude(
    job: Job | None,
    report: Report,
    outcomes: list[Outcome] | None,
    as_json: bool,
    verbose: bool = False,
    is_shard: bool = False,
) -> int:
    from gitgate.commands.check import FAILED

    if job:  # Its log and its reports are for reviewers.
        from gitgate.commands.redaction import redacted

        report = redacted(report)
    told = {f"{o.verifier}: {o.summary}": o.passed for o in outcomes or ()}
    failures = [outcome for outcome in outcomes or () if outcome.has_failed]
    if outcomes is None:
        show(report, as_json, verbose=verbose)
    else:
        runs, allowed = list(map(asdict, outcomes)), report.allowed and not failures
        made = next((outcome.id for outcome in reversed(outcomes) if outcome.id), None)
        show(report, as_json, verbose=verbose, id=made, runs=runs, allowed=allowed)
    # The runs that a shard leaves owed are the other jobs'.
    has_done_its_part = is_shard and not (report.open_findings or report.wanted_approvals)
    code = FAILED if failures else 0 if has_done_its_part else report.exit_code
    if job:
        from gitgate.integrations.ci.publish import publish_report

        publish_report(report, code, told, as_json=as_json)
    return code


@click.command()
@click.argument("findings", nargs=-1, required=True, metavar="FINDING...")
@click.option("--reason", required=True, metavar="TEXT", help="Why the patch is still right.")
@click.option(
    "--force", is_flag=True, help="Waive a finding that needs a fix, because it is false."
)
@base_option
@target_option
@json_option
def ack(
    findings: tuple[str, ...],
    reason: str,
    force: bool,
    base: str | None,
    target: str | None,
    as_json: bool,
) -> int:
    """Acknowledge findings, in an empty commit that reviewers and CI see."""
    from gitgate.candidate.resolve import Request, resolve
    from gitgate.commands import check as checking
    from gitgate.commands.redaction import redacted
    from gitgate.evidence.acknowledgements import acknowledge

    repo = here()
    situation = resolve(repo, Request(base, target=target))
    if not situation.candidate.is_workspace:
        raise UsageError("ack adds a commit to the checked-out branch", "run it in a worktree")
    trees = situation.trees
    report = redacted(checking.check(situation, trees))  # The commit quotes it.
    found = (*report.findings, *(one.waiver for one in report.evidence.values() if one.waiver))
    commit = acknowledge(situation, found, list(findings), reason, force)
    say(f"acknowledged in {commit[:7]}")
    show(
        checking.check(resolve(repo, Request(base, target=situation.target)), trees),
        as_json,
        id=commit,
    )
    return 0
