"""The verb that proves that the gate is on: doctor."""

from collections.abc import Iterator

import click

from gitgate.cli.options import json_option
from gitgate.cli.output import answer, here
from gitgate.errors import UsageError
from gitgate.integrations.doctor import doctor as diagnose
from gitgate.shapes import Diagnosis
from gitgate.wording import count


@click.command()
@click.option("--repair", "repairs", is_flag=True, help="First rebuild a damaged ledger.")
@json_option
def doctor(repairs: bool) -> int:
    """Prove that the gate is on in every worktree, or say how to fix it.

    Runs the push hook with a probe that stops at gitgate, and checks git, the ledger, the target,
    the policy and the grammars. Installs each verifier's packages, to see that it can start.
    Exits with 2 if any check fails.
    """
    found = diagnose(here(), repairs)
    answer(found, _lines(found))
    return 0 if found.ok else UsageError.exit_code


def _lines(found: Diagnosis) -> Iterator[str]:
    for check in found.checks:
        place = f"{check.worktree}: " if check.worktree else ""
        yield f"{check.status:<8} {check.name:<10}{place}{check.message}"
        if check.fix:
            yield f"{'':<9}fix: {check.fix}"
    failed = sum(check.status == "failed" for check in found.checks)
    sound = "the gate is on" if found.on else "the hooks work, but nothing has to pass to land"
    if found.on and any(c.name == "agent" and c.status != "ok" for c in found.checks):
        sound = "git's hooks work, but not every agent will call gitgate"
    yield f"{count(failed, 'check')} failed" if failed else sound
