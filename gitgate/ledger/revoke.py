"""`revoke`: a tombstone, which reaches all that derives from a claim."""

from collections import defaultdict
from dataclasses import dataclass

from gitgate.claims.record import Claim, storable
from gitgate.claims.statements import Mark, Note
from gitgate.errors import UsageError
from gitgate.ledger.store import ATTACHMENTS, Ledger, attachment_path
from gitgate.ledger.trust import REVOCATION

REVOCABLE = ("run", "approval", "assumption", "note")


@dataclass(frozen=True)
class Revoked:
    claim: Claim
    tombstone: Claim
    reached: list[Claim]
    successors: list[Claim]


def descendants(claims: list[Claim], root: str) -> list[Claim]:
    """Oldest first."""
    from gitgate.graph.relations import closure  # The ledger's verbs need no graph otherwise.

    children = defaultdict(list)
    for claim in claims:
        for source in claim.derived_from:
            children[source].append(claim.id)
    below = closure(children[root], children.__getitem__)
    return sorted((c for c in claims if c.id in below), key=lambda claim: claim.observed_at)


def revoke(store: Ledger, prefix: str, reason: str, erase: bool, policy: str) -> Revoked:
    if not reason.strip():
        raise UsageError("the reason is empty", "say why the claim is wrong")
    claim = store.find(prefix)
    if claim.kind not in REVOCABLE:
        hint = "revoke a run, an approval, an assumption or a note"
        raise UsageError(f"{claim.id[:12]} is a {claim.kind}, which cannot be revoked", hint)
    note = claim.said(Note) if claim.kind == "note" else None
    if erase and not note:
        raise UsageError("only a note has text to erase", "leave out --erase")
    mark = Mark(claim.id, storable(reason.strip()), note.words if note and erase else None)
    tombstone = store.add(store.draft(REVOCATION, mark, {"policy": policy}), claim.id)
    if mark.erases:
        store.remove({attachment_path(mark.erases)}, ATTACHMENTS)
    others = store.of_kind(*REVOCABLE, "landing")
    reached = descendants(others, claim.id)
    successors = [c for c in others if c.supersedes == claim.id and c not in reached]
    return Revoked(claim, tombstone, reached, successors)
