"""`log`: events, worked out from the claims and the journal."""

from collections.abc import Iterator

from msgspec.structs import replace

from gitgate.claims.evaluate import HOLDING
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.claims.statements import Approval, Assumption, Mark, Note
from gitgate.git.repo import Repo
from gitgate.ledger import journal
from gitgate.ledger.journal import Line
from gitgate.ledger.store import Ledger
from gitgate.ledger.trust import MISDATING, REVOCATION
from gitgate.shapes import Event, Log, Story, project


def log(repo: Repo, last: int = 0) -> Log:
    """The last events, or with 0 all of them, oldest first."""
    return Log(_events(Ledger(repo))[-last:])


def story(repo: Repo, prefix: str) -> Story:
    store = Ledger(repo)
    claim, events = store.find(prefix), _events(store)
    derived = [other.id for other in store.descendants(claim)]
    family, sources = {claim.id, *derived}, {source.id for source in store.lineage(claim)}
    own = [
        e for e in events if e.claim == claim.id or (e.event == "revoked" and e.claim in sources)
    ]
    lapse = next((e.at for e in own if e.event in ("invalidated", "revoked")), None)
    users = [
        replace(event, after_lapse=lapse is not None and event.at > lapse)
        for event in events
        if family.intersection(event.relied_on)
    ]
    return project(Story, claim, events=own, lapsed_at=lapse, derived=derived, relied_on_by=users)


def _events(store: Ledger) -> list[Event]:
    told = [event for claim in store.of_kind() if (event := _of_claim(claim, store.known))]
    return sorted([*told, *_of_journal(journal.read(store.repo))], key=lambda event: event.at)


def _of_claim(claim: Claim, known: dict[str, Claim]) -> Event | None:
    def event(name: str, reason: str, old: object = None, new: object = None) -> Event:
        policy = claim.depends.get("policy") or claim.scope.get("policy")
        was, now = (str(version) if version else None for version in (old, new))
        at, sources = claim.observed_at, claim.derived_from
        return Event(at, name, claim.kind, claim.id, reason, policy, was, now, sources)

    if claim.kind == "run" and (run := claim.said(Run)):
        ending = f"{run.verifier} {'passed' if run.passed else 'failed'} on {run.target[:7]}"
        before = known[run.replaces].depends.get("tree") if run.replaces in known else None
        return event("reverified" if run.replaces else "observed", ending, before, run.tree)
    if claim.kind == "approval" and (approval := claim.said(Approval)):
        what = f"{approval.reviewer} approved {approval.head[:7]}"
        return event("observed", what, None, claim.depends.get("patch"))
    if claim.kind == "assumption" and (assumed := claim.said(Assumption)):
        name = "refreshed" if assumed.replaces else "observed"
        return event(
            name, f"assumes {assumed.key}", assumed.replaces, claim.depends.get(assumed.key)
        )
    if claim.kind == "note" and (note := claim.said(Note)):
        return event("observed", f"a note on {', '.join(note.on) or 'the repository'}")
    if claim.kind == "landing" and (outcome := claim.statement.get("outcome")) != "attempt":
        where = f"{claim.scope.get('branch')} on {claim.scope.get('target')}: {outcome}"
        commits = claim.statement.get("onto"), claim.statement.get("commit")
        return event("landed" if outcome == "landed" else "rejected", where, *commits)
    if claim.kind in (REVOCATION, MISDATING) and (mark := claim.said(Mark)):
        name = "revoked" if claim.kind == REVOCATION else "misdated"
        kind = known[mark.claim].kind if mark.claim in known else claim.kind
        reason = f"{claim.issuer}: {mark.reason}"
        return Event(claim.observed_at, name, kind, mark.claim, reason, claim.scope.get("policy"))
    return None


def _of_journal(lines: list[Line]) -> Iterator[Event]:
    lapsed: set[str] = set()
    judged: set[tuple[object, ...]] = set()
    for line in lines:
        policy = line.policy or None
        for seen in line.claims:
            if seen.state in (*HOLDING, "failed"):
                lapsed.discard(seen.claim)
            elif seen.claim not in lapsed:
                lapsed.add(seen.claim)
                reason = f"{seen.state}: {seen.reason}"
                old, new = seen.old or None, seen.new or None
                yield Event(line.at, "invalidated", seen.kind, seen.claim, reason, policy, old, new)
        held = tuple(seen.claim for seen in line.claims if seen.state in HOLDING)
        versions = line.base or None, line.target or None
        if line.what == "recalled":
            reason = f"{len(held)} note(s) on {line.reason or 'the repository'}"
            yield Event(line.at, "recalled", "note", None, reason, policy, relied_on=held)
        elif line.what == "raced":
            yield Event(line.at, "rejected", line.action, None, line.reason, policy, *versions)
        elif (
            same := (*line.identity, line.action, line.allowed, held)
        ) not in judged or line.is_gate:
            judged.add(same)
            name, relied = ("allowed", held) if line.allowed else ("rejected", ())
            reason = f"{line.branch}: {line.verdict}{line.reason and f', {line.reason}'}"
            yield Event(line.at, name, line.action, None, reason, policy, *versions, relied)
