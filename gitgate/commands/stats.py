"""`stats`: how often the gate spoke, how often for nothing, and what it saved."""

from collections import Counter
from typing import get_args

from gitgate.claims.runs import Run
from gitgate.git.repo import Repo
from gitgate.ledger import journal
from gitgate.ledger.store import Ledger
from gitgate.shapes import Share, Stats, Verdict


def stats(repo: Repo) -> Stats:
    store, lines = Ledger(repo), journal.read(repo)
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
        {verdict: _share(verdicts[verdict], verdicts.total()) for verdict in get_args(Verdict)},
        _share(conflicts, len(gated)),
        _share(len(lapsed), len(approvals)),
        _share(sum(run.passed for run in reruns), len(reruns)),
        round(sum(run.seconds for run in own), 2),
        round(saved, 2),
        sorted({test for run in runs.values() for test in run.missed}),
    )


def _share(count: int, of: int) -> Share:
    return Share(count, of, round(count / of, 4) if of else None)
