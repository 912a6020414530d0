"""`revoke`: a tombstone, which reaches all that derives from a claim."""

from gitgate.candidate.target import known_policy
from gitgate.claims.record import Claim, storable
from gitgate.claims.statements import Mark, Note
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.ledger.store import ATTACHMENTS, Ledger, attachment_path
from gitgate.ledger.trust import REVOCABLE, REVOCATION
from gitgate.shapes import Revoked

_ERASURE = (
    "the text is out of the ledger here; gitgate sync takes it out of the remote's, and other "
    "clones drop it when they sync",
    "git keeps it as an unreachable object until git gc --prune=now runs in each clone and on "
    "the server; backups, forks and whoever has read it still have it, so replace any secret",
)


def revoke(repo: Repo, prefix: str, reason: str, erase: bool) -> tuple[Revoked, list[Claim]]:
    """Returns what was done, and the claim followed by all that derive from it."""
    store, policy = Ledger(repo), known_policy(repo)[0].version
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
    reached = store.descendants(claim)
    others = store.of_kind(*REVOCABLE)
    successors = (c for c in others if c.supersedes == claim.id and c not in reached)
    notes = [f"{other.id[:12]} has replaced it, and is not revoked" for other in successors]
    notes += _ERASURE if erase else ()
    return Revoked(tombstone.id, claim.id, [c.id for c in reached], erase, notes), [claim, *reached]
