"""The verbs that judge and settle a candidate: check, verify, ack."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gitgate.cli.output import base_option, head_option, here, json_option, say, show, target_option
from gitgate.errors import UsageError
from gitgate.graph.snapshot import Snapshots
from gitgate.workflows import check as checking
from gitgate.workflows.acknowledge import acknowledge
from gitgate.workflows.audit import judged
from gitgate.workflows.candidate import Request, establish

if TYPE_CHECKING:
    from gitgate.workflows.verify import Outcome

FAILED = 1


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
    verbose: bool,
    page: Path | None,
    as_json: bool,
) -> int:
    """Judge this patch against the target as it is now."""
    report = judged(trees := Snapshots(here()), Request(base, head, target, action))
    outcomes = None
    if then_verify and report.situation.policy.verifiers and not report.open_findings:
        report, outcomes = _settle(report, trees, as_json)
    if page:
        from gitgate.views.page import render_page

        page.write_text(render_page(report, trees), encoding="utf-8")
    return _conclude(report, outcomes, as_json, verbose)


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
@json_option
def verify(
    name: str | None,
    command: list[str] | None,
    base: str | None,
    head: str | None,
    target: str | None,
    again: bool,
    as_json: bool,
) -> int:
    """Run what is owed on the merged tree, and record the evidence."""
    if command == [] or (name and command):
        raise UsageError(
            "give a verifier's name, or a command after --", "as in gitgate verify -- pytest"
        )
    report = judged(trees := Snapshots(here()), Request(base, head, target))
    if report.situation.merge.conflicts:
        show(report, as_json)
        return report.exit_code
    typed = (command and shlex.join(command)) or None
    return _conclude(*_settle(report, trees, as_json, name, typed, again), as_json)


def _settle(
    report: checking.Report,
    trees: Snapshots,
    as_json: bool,
    name: str | None = None,
    command: str | None = None,
    again: bool = False,
) -> "tuple[checking.Report, list[Outcome]]":
    from gitgate.workflows.verify import Console, choose, settle

    chosen, console = choose(report, name, command, again), Console(say, as_json)
    report, outcomes = settle(report, chosen, trees, console, whole=again or bool(command))
    if not outcomes:
        say("no run is owed")
    return report, outcomes


def _conclude(
    report: checking.Report, outcomes: "list[Outcome] | None", as_json: bool, verbose: bool = False
) -> int:
    if outcomes is None:
        show(report, as_json, verbose=verbose)
        return report.exit_code
    passed = all(outcome.passed for outcome in outcomes)
    runs = [asdict(outcome) for outcome in outcomes]
    made = next((outcome.id for outcome in reversed(outcomes) if outcome.id), None)
    show(report, as_json, verbose=verbose, id=made, runs=runs, allowed=report.allowed and passed)
    return report.exit_code if passed else FAILED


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
    repo = here()
    situation = establish(repo, Request(base, target=target))
    if not situation.candidate.is_workspace:
        raise UsageError("ack adds a commit to the checked-out branch", "run it in a worktree")
    trees = Snapshots(repo)
    commit = acknowledge(
        situation, checking.check(situation, trees).findings, list(findings), reason, force
    )
    say(f"acknowledged in {commit[:7]}")
    show(
        checking.check(establish(repo, Request(base, target=situation.target)), trees),
        as_json,
        id=commit,
    )
    return 0
