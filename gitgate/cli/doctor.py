"""The verb that proves that the gate is on: doctor."""

from collections.abc import Iterator

import click

from gitgate.cli.output import answer, here, json_option
from gitgate.errors import UsageError
from gitgate.integrations.doctor import doctor_document, examine, is_on, is_sound
from gitgate.integrations.hookproof import Check
from gitgate.ledger.repair import repair
from gitgate.views.text import count


@click.command()
@click.option("--repair", "repairs", is_flag=True, help="First rebuild a damaged ledger.")
@json_option
def doctor(repairs: bool, as_json: bool) -> int:
    """Prove that the gate is on in every worktree, or say how to fix it.

    Runs the push hook with a probe that stops at gitgate, and checks git, the ledger, the target,
    the policy and the grammars. Installs each verifier's packages, to see that it can start.
    Exits with 2 if any check fails.
    """
    repo = here()
    done = repair(repo) if repairs else []
    checks = [*(Check("ledger", "warning", line) for line in done), *examine(repo)]
    answer(as_json, doctor_document(checks), _lines(checks))
    return 0 if is_sound(checks) else UsageError.exit_code


def _lines(checks: list[Check]) -> Iterator[str]:
    for check in checks:
        place = f"{check.worktree}: " if check.worktree else ""
        yield f"{check.status:<8} {check.name:<10}{place}{check.message}"
        if check.fix:
            yield f"{'':<9}fix: {check.fix}"
    failed = sum(check.status == "failed" for check in checks)
    sound = "the gate is on" if is_on(checks) else "the hooks work, but nothing has to pass to land"
    yield f"{count(failed, 'check')} failed" if failed else sound
