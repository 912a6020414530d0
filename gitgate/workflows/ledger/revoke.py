"""`revoke`: a tombstone, which reaches all that derives from a claim."""

from dataclasses import dataclass

from gitgate.claims.record import Claim
from gitgate.claims.statements import Mark, Note
from gitgate.errors import UsageError
from gitgate.git import ledger
from gitgate.workflows.ledger.standing import REVOCATION
from gitgate.workflows.ledger.store import ATTACHMENTS, Ledger, attachment_path, storable

REVOCABLE = ("run", "approval", "assumption", "note")


@dataclass(frozen=True)
class Revoked:
    claim: Claim
    tombstone: Claim
    reached: list[Claim]
    successors: list[Claim]


def descendants(claims: list[Claim], root: str) -> list[Claim]:
    """Oldest first."""
    import networkx

    lineage: networkx.DiGraph[str] = networkx.DiGraph(
        (source, c.id) for c in claims for source in c.derived_from
    )
    below = networkx.descendants(lineage, root) if root in lineage else set()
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
        gone = {attachment_path(mark.erases): None}
        for ref, files in store.files(ATTACHMENTS).items():
            if gone.keys() <= files.keys():
                ledger.change(store.repo, ref, gone.copy)
    others = store.of_kind(*REVOCABLE, "landing")
    reached = descendants(others, claim.id)
    successors = [c for c in others if c.supersedes == claim.id and c not in reached]
    return Revoked(claim, tombstone, reached, successors)
