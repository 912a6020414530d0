"""Which claims are old enough to go, and the attachments that go with them."""

import time
from collections.abc import Iterable

from gitgate.claims.durations import seconds
from gitgate.claims.policy import Policy
from gitgate.claims.record import Claim
from gitgate.git.history import LOG
from gitgate.git.repo import Repo, branch_name
from gitgate.ledger import journal
from gitgate.ledger.store import FILED, Ledger, attachment_path, reachable
from gitgate.ledger.trust import MISDATING, REVOCATION

# Without these the gate would ask less, so they last as long as their branch.
_OF_OPEN_WORK = ("candidate", "assumption")
RECENT = "recent"  # what each run is also filed under for a while, for other work to find
_RESULTS_LAST = seconds("14d")
_DAY = seconds("1d")


def attachments_of(store: Ledger, claims: Iterable[Claim]) -> set[str]:
    """Their paths, with the parts of each run's results."""
    from gitgate.claims.tables import pieces_of

    claims = list(claims)
    results = (claim.statement.get("results") for claim in claims)
    indexes = store.attachments(name for name in results if isinstance(name, str)).values()
    pieces = (attachment_path(name) for index in indexes for name in pieces_of(index))
    return {*filter(None, map(attachment_of, claims)), *pieces}


def attachment_of(claim: Claim) -> str | None:
    name = claim.statement.get("results") or claim.statement.get("words")
    return attachment_path(name) if isinstance(name, str) else None


def _outdated(store: Ledger, horizon: float) -> tuple[set[str], list[Claim]]:
    """The paths, in either ref, and the claims that are no longer kept."""
    repo, claims = store.repo, store.of_kind()
    refs = repo.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    branches = set(map(branch_name, refs.split("\n")))
    wanted = [
        claim.id
        for claim in claims
        if claim.observed_at >= horizon
        or claim.kind in (REVOCATION, MISDATING)  # Some clone may still have what they are about.
        or (claim.kind in _OF_OPEN_WORK and branch_name(claim.scope.get("branch", "")) in branches)
    ]
    needs = {claim.id: list(claim.derived_from) for claim in claims}
    for claim in claims:
        if claim.kind == "note" and claim.supersedes in needs:  # Or that note would hold again.
            needs[claim.supersedes].append(claim.id)
    kept = reachable(wanted, needs)
    old = [claim for claim in claims if claim.id not in kept]
    filed = (match for files in store.files().values() for match in map(FILED, files) if match)
    paths = {match[0] for match in filed if match["id"] in needs and match["id"] not in kept}
    used = attachments_of(store, (claim for claim in claims if claim.id in kept)) if old else set()
    return paths | attachments_of(store, old) - used, old


def _prune_results(store: Ledger, horizon: float) -> None:
    """Takes old runs off the list of recent ones, with their footprints. Their claims stay."""
    filed = {path: FILED(path) for path in store.filed_under("run", RECENT)}
    ages = {path: int(match["time"]) / 1000 for path, match in filed.items() if match}
    if min(ages.values(), default=horizon) > horizon - _DAY:  # So most runs read no more than this.
        return
    old = {path for path, age in ages.items() if age < horizon}
    runs = store.about("run", RECENT)
    gone = {path[-37:-5] for path in old}
    used = attachments_of(store, (claim for claim in runs if claim.id not in gone))
    store.remove(old | attachments_of(store, (c for c in runs if c.id in gone)) - used)


def prune(repo: Repo, policy: Policy, target: str) -> int:
    """Returns how many claims went."""
    # One clock that is far ahead must not empty everyone's ledger.
    now = min(time.time(), int(repo.git(*LOG, "-1", "--format=%ct", target, "--")))
    _prune_results(Ledger(repo), now - _RESULTS_LAST)
    if policy.retention is None:
        return 0
    store, horizon = Ledger(repo), now - seconds(policy.retention)
    paths, old = _outdated(store, horizon)
    store.remove(paths)
    journal.prune(repo, horizon)
    return len(old)
