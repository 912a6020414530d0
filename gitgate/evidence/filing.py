"""Files what a verifier did as a claim of kind `run`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gitgate.candidate.resolve import Situation
from gitgate.claims.policy import Verifier
from gitgate.claims.record import Claim, storable
from gitgate.claims.runs import AD_HOC, Run, attachment_id
from gitgate.claims.tables import Table, pack
from gitgate.errors import UsageError
from gitgate.evidence.context import Context
from gitgate.evidence.settle import Settlement
from gitgate.evidence.status import Evidence
from gitgate.ledger.retention import RECENT

_NAMED = 50  # failures


@dataclass(frozen=True)
class Done:
    """`Run` explains the fields that it has too."""

    name: str
    verifier: Verifier
    depends: dict[str, str]
    table: Table | None
    selected: int | None = None
    passed: bool = True
    exit_code: int = 0
    seconds: float = 0
    failures: tuple[str, ...] = ()
    shortfall: str = ""
    missed: tuple[str, ...] = ()
    failing_on_target: tuple[str, ...] = ()
    tried_on_target: str = ""
    waived: tuple[str, ...] = ()
    saved: float = 0
    sources: list[tuple[Claim, Run]] = field(default_factory=list)  # the runs that it builds on

    def building_on(self, settlement: Settlement, units: Iterable[str]) -> "Done":
        carried = {unit: settlement.carried[unit] for unit in units if unit in settlement.carried}
        passes = ((unit, s.table) for unit, s in carried.items() if unit not in s.table.failed)
        roster = [settlement.roster] if settlement.roster and not self.seconds else []
        sources = dict.fromkeys([*roster, *carried.values()])
        return replace(
            self,
            saved=sum(table.units[unit].seconds for unit, table in passes),
            sources=[(source.claim, source.run) for source in sources],
        )


def file_run(context: Context, done: Done, last: Evidence | None) -> tuple[Claim, Run, str]:
    """Also returns a remark for the user, or ""."""
    situation, store = context.situation, context.trust.ledger
    candidate, seconds = situation.candidate, round(done.seconds, 2)
    origin = min((run for _, run in done.sources), key=lambda run: run.origin_at, default=None)
    packed = pack(done.table) if done.table else []
    is_rerun = last and done.seconds and _lapsed_by_itself(context, last)
    run = Run(
        verifier=done.name,
        command=storable(done.verifier.command),
        passed=done.passed,
        exit_code=done.exit_code,
        seconds=seconds,
        tree=situation.merge.tree,
        workspace=candidate.work.tree,
        head=candidate.work.head,
        target=situation.target.sha,
        origin=origin.origin if origin else situation.target.sha,
        origin_at=origin.origin_at if origin else round(time.time(), 3),
        origin_seconds=origin.origin_seconds if origin else seconds,
        replaces=last.claim.id if last and is_rerun else None,
        selected=done.selected,
        failures=tuple(map(storable, done.failures[:_NAMED])),
        results=attachment_id(packed[0]) if packed else None,
        shortfall=storable(done.shortfall),
        saved=round(done.saved, 2),
        missed=done.missed[:_NAMED],
        failing_on_target=tuple(map(storable, done.failing_on_target)),
        tried_on_target=done.tried_on_target,
        waived=tuple(map(storable, done.waived)),
    )
    scope = context.scope | {"rests_on": done.verifier.rests_on}
    sources = tuple(claim.id for claim, _ in done.sources)
    claim, remark = store.draft("run", run, scope, depends=done.depends, derived_from=sources), ""
    try:
        claim = context.trust.sealed(claim)
    except UsageError as error:  # The run still counts in this clone.
        remark = f"; recorded unsigned: {error.message}"
    for_others = [] if done.name == AD_HOC else [run.tree, RECENT]
    store.add(claim, candidate.base.sha, *for_others, trees=[run.tree], attachments=packed)
    return claim, run, remark


def _lapsed_by_itself(context: Context, evidence: Evidence) -> bool:
    """This work's pass no longer holds, and not just because its author went on editing."""
    situation: Situation = context.situation
    run, status = evidence.run, evidence.status
    is_edit = status.key == "tree" and run.target == situation.target.sha
    is_ours = run.workspace == situation.candidate.work.tree or context.is_ours(
        evidence.claim, run.head
    )
    return run.passed and is_ours and not status.holds and not is_edit
