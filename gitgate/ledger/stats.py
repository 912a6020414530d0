"""`stats`: how often the gate spoke, how often for nothing, and what it saved."""

from collections import Counter
from dataclasses import dataclass

from gitgate.claims.runs import Run
from gitgate.ledger import journal
from gitgate.ledger.store import Ledger

VERDICTS = ("fresh", "irrelevant", "reverify", "replan", "unknown")


@dataclass(frozen=True)
class Share:
    count: int
    of: int

    @property
    def rate(self) -> float | None:
        return round(self.count / self.of, 4) if self.of else None


@dataclass(frozen=True)
class Stats:
    verdicts: dict[str, Share]
    commit_time_conflicts: Share
    lapsed_approvals: Share
    false_alarms: Share
    test_seconds_spent: float
    test_seconds_saved: float
    misses: list[str]  # tests that failed in a whole run, and would have been carried


def stats(store: Ledger) -> Stats:
    lines = journal.read(store.repo)
    judged = [line for line in lines if line.what == "judged"]
    verdicts = Counter(line.verdict for line in {line.identity: line for line in judged}.values())
    gated = [line for line in judged if line.is_gate]
    conflicts = sum(line.verdict == "replan" and not line.allowed for line in gated)
    conflicts += sum(line.what == "raced" for line in lines)
    seen = [seen for line in judged for seen in line.claims]
    approvals = {s.claim for s in seen if s.kind == "approval"}
    lapsed = {s.claim for s in seen if s.kind == "approval" and s.state in ("stale", "expired")}
    claims = store.of_kind("run")
    runs = {claim.id: run for claim in claims if (run := claim.said(Run))}
    own = [runs[claim.id] for claim in claims if claim.id in runs and store.is_own(claim)]
    reruns = [run for run in own if run.replaces]
    # A pass that let work through a gate on another tree stood in for a whole run there.
    recorded = {(run.verifier, run.tree) for run in own}
    carried = {
        (run.verifier, line.tree): run.origin_seconds
        for line in gated
        for seen in line.claims
        if line.allowed and line.action == "merge" and seen.state == "carried"
        if (run := runs.get(seen.claim))
    }
    saved = sum(seconds for key, seconds in carried.items() if key not in recorded)
    saved += sum(run.saved for run in own)
    return Stats(
        {verdict: Share(verdicts[verdict], verdicts.total()) for verdict in VERDICTS},
        Share(conflicts, len(gated)),
        Share(len(lapsed), len(approvals)),
        Share(sum(run.passed for run in reruns), len(reruns)),
        round(sum(run.seconds for run in own), 2),
        round(saved, 2),
        sorted({test for run in runs.values() for test in run.missed}),
    )
