"""`sync`: the union of this clone's claims and the remote's, pushed by compare-and-swap."""

import random
import re
import time
from collections.abc import Collection
from functools import partial

from gitgate.claims.evaluate import SKEW
from gitgate.claims.policy import Policy
from gitgate.claims.record import Claim, decode
from gitgate.claims.runs import attachment_id
from gitgate.claims.statements import Mark
from gitgate.errors import UnknownStateError, UsageError
from gitgate.git import diffs, ledger
from gitgate.git import remote as remotes
from gitgate.git.ledger import OWN, SHARED
from gitgate.git.push import push
from gitgate.git.repo import Repo
from gitgate.ledger.privacy import Untracked, is_local
from gitgate.ledger.retention import RECENT, attachment_of, attachments_of, prune
from gitgate.ledger.store import (
    ATTACHMENTS,
    FILED,
    FORMAT,
    Ledger,
    attachment_path,
    claim_in,
    filed,
    kinds_in,
)
from gitgate.ledger.trust import MISDATING, REVOCATION
from gitgate.shapes import Exchange
from gitgate.trees import Entry

SHARED_KINDS = ("run", "approval", "assumption", "note", "landing", REVOCATION, MISDATING)
_IS_ATTACHMENT = re.compile(rf"{ATTACHMENTS}/[0-9a-f]{{2}}/[0-9a-f]{{32}}").fullmatch
_ATTEMPTS = 40


def pull(repo: Repo, remote: str, counts: Exchange) -> str:
    """Takes in what the remote has. Returns its commit, or "" if it has none."""
    own = ledger.tips(repo)
    theirs = remotes.ref_tip(repo, remote, SHARED)
    if not theirs or theirs == own.get(SHARED):
        return theirs or ""
    remotes.fetch_commit(repo, remote, theirs, SHARED)
    if repo.find_commit(theirs) != theirs:
        hint = f"git push {remote} --delete {SHARED}, then gitgate sync in each clone"
        raise UnknownStateError(f"{SHARED} on {remote} is not a ledger", hint)
    for commit in filter(None, (theirs, own.get(OWN), own.get(SHARED))):
        kinds_in(repo, commit)
    differing = diffs.changed_files(repo, own.get(SHARED) or repo.git("mktree"), theirs)
    new = {path: e.oid for path, (old, e) in differing.items() if e and e.is_file and not old}
    records = {oid: path for path, oid in new.items() if FILED(path)}
    # A record of a later format ends it here, with nothing changed.
    read = [claim_in(records[oid], data) for oid, data in ledger.read_all(repo, records)]
    claims = list(filter(None, read))
    store, now = Ledger(repo), time.time()
    if early := [c for c in claims if c.observed_at > now + SKEW and c.kind != MISDATING]:
        _mark_misdated(store, early)
    ledger.update(repo, SHARED, partial(_union, repo, theirs))
    counts.received += len(claims)
    counts.malformed += len(records) - len(claims)
    counts.misdated += len(early)
    if any(path.startswith((REVOCATION, ATTACHMENTS)) for path in new):
        erase(store)
    return theirs


def _union(repo: Repo, theirs: str, ours: str) -> str:
    if ours and repo.is_ancestor(theirs, ours):
        return ours
    differing = diffs.changed_files(repo, ours, theirs) if ours else {}
    lacking = {
        path: old
        for path, (old, new) in differing.items()
        if old and _is_ledger_file(path) and not (new and _is_intact(repo, path, new))
    }
    if not lacking:
        return theirs
    return ledger.commit_of(repo, ledger.edited(repo, theirs, lacking), theirs)


def _is_intact(repo: Repo, path: str, entry: Entry) -> bool:
    data = dict(ledger.read_all(repo, [entry.oid] if entry.is_file else [])).get(entry.oid, b"")
    return bool(claim_in(path, data) or path == attachment_path(attachment_id(data)))


def _is_ledger_file(path: str) -> bool:
    return bool(FILED(path) or _IS_ATTACHMENT(path) or path == FORMAT)


def _mark_misdated(store: Ledger, claims: list[Claim]) -> None:
    """Once its date has come, nothing else would tell such a claim from a fresh one."""
    files = {FORMAT: b""}
    for claim in claims:
        mark = store.draft(MISDATING, Mark(claim.id, "it was dated in the future"), {})
        files |= filed(mark, [claim.id], int(mark.observed_at * 1000))
    ledger.change(store.repo, OWN, lambda: ledger.blobs(store.repo, files))


def erase(store: Ledger) -> None:
    """A tombstone can erase the words of its own note, and no other attachment."""
    store.forget()
    marks = [m for c in store.of_kind(REVOCATION) if (m := c.said(Mark)) and m.erases]
    words = {note.id: attachment_of(note) for note in store.of_kind("note")} if marks else {}
    erased = {p for m in marks if (p := attachment_path(m.erases or "")) == words.get(m.claim)}
    store.remove(erased, ATTACHMENTS)


def sync(
    repo: Repo, remote: str, policy: Policy, target: str, kinds: Collection[str] = SHARED_KINDS
) -> Exchange:
    """Sends this clone's claims of these kinds."""
    counts = Exchange()
    for attempt in range(_ATTEMPTS):
        theirs = pull(repo, remote, counts)
        counts.pruned = max(counts.pruned, prune(repo, policy, target))
        commit = _offer(Ledger(repo), theirs, kinds, counts)
        if commit == theirs:
            return counts
        reply = push(repo, remote, SHARED, theirs, commit)
        if reply.kind == "accepted":
            ledger.update(repo, SHARED, partial(_union, repo, commit))
            return counts
        if reply.kind != "contended":
            cause = (
                f"cannot send claims to {remotes.without_secrets(remote)}: {' '.join(reply.lines)}"
            )
            if reply.kind == "refused":
                raise UsageError(cause, "without the right to push, run gitgate sync --pull")
            raise UnknownStateError(cause, "run gitgate sync again; nothing is lost")
        time.sleep(random.uniform(0, 0.1 * min(attempt + 1, 20)))
    raise UnknownStateError("other clones kept writing first", "run gitgate sync again")


def _offer(store: Ledger, theirs: str, kinds: Collection[str], counts: Exchange) -> str:
    """The commit that the remote should have."""
    repo, shelves = store.repo, store.files()
    there = ledger.list_files(repo, theirs) if theirs else {}
    wanted: dict[str, Entry] = dict(shelves.get(SHARED, {}))
    own = shelves.get(OWN, {})
    unsent = {
        p: m for p in own if own[p] != there.get(p) and (m := FILED(p)) and m["kind"] in kinds
    }
    contents = dict(ledger.read_all(repo, {own[path].oid for path in unsent}))
    untracked, withheld, sent = Untracked(repo), set(), []
    claims = {p: claim for p in unsent if (claim := decode(contents.get(own[p].oid, b"")))}
    store.trace([claim for claim in claims.values() if claim.kind == "run"], "run", RECENT)
    for path, claim in claims.items():
        if is_local(claim):
            continue
        if untracked.is_under_lineage(store, claim):
            withheld.add(claim.id)
        else:
            wanted[path] = own[path]
            sent.append(claim)
    wanted |= {path: own[path] for path in attachments_of(store, sent) if path in own}
    added = {path: entry for path, entry in wanted.items() if entry != there.get(path)}
    removed = dict.fromkeys(there.keys() - wanted.keys())  # pruned or erased here
    counts.sent = len({match["id"] for match in map(FILED, added) if match})
    counts.withheld = len(withheld)
    if not added and not removed:
        return theirs
    tree = ledger.edited(repo, theirs, {**ledger.blobs(repo, {FORMAT: b""}), **added, **removed})
    # A parent keeps transfers small. It would also keep what is removed.
    parents = [theirs] if theirs and not removed else []
    return ledger.commit_of(repo, tree, *parents)
