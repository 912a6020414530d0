"""Assumptions: what a candidate takes to be so, of things that it does not edit."""

import time
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from gitgate.candidate.resolve import record_candidate
from gitgate.claims.durations import ACTIONS, seconds
from gitgate.claims.evaluate import SKEW, Current, Status, evaluate
from gitgate.claims.policy import Probe
from gitgate.claims.record import Claim
from gitgate.claims.statements import Assumption
from gitgate.drift.findings import Finding, definition
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.evidence import probes
from gitgate.evidence.applicable import ASSUMPTION, assumptions_of
from gitgate.evidence.context import Context
from gitgate.git import history
from gitgate.graph import state_keys
from gitgate.languages.core.facts import digest
from gitgate.languages.core.interface import CONTENT, NOWHERE, Node

_PROBE = "probe:"
_UNREAD = "unread"


@dataclass(frozen=True)
class Terms:
    freshness: str
    max_age: float
    refresh_for: tuple[str, ...]
    on_change: str


@dataclass(frozen=True)
class Assumed:
    claim: Claim
    key: str
    terms: Terms
    status: Status
    version: str  # as it is now, or as it was last seen
    finding: Finding | None = None

    @property
    def name(self) -> str:
        return state_keys.named(self.key)

    @property
    def earlier_version(self) -> str:
        """What a run that came before the assumption was made under."""
        return self.claim.statement.get("replaces") or self.claim.depends.get(self.key, "")


def _terms(said: Assumption, probe: Probe | None) -> Terms:
    """What the assumption says, else what the policy says now, else the default."""
    max_age = said.max_age
    freshness = said.freshness or ("bounded" if max_age is not None else None)
    actions = said.refresh_for
    if probe:
        max_age = seconds(probe.max_age) if max_age is None and probe.max_age else max_age
        freshness = freshness or probe.freshness or (None if probe.max_age is None else "bounded")
        actions = probe.refresh_for if actions is None else actions
    if freshness == "immutable" or (freshness == "snapshot" and actions is None):
        actions = ()
    elif actions is None:  # A commit asks nothing of the network.
        actions = ("push", "merge") if said.key.startswith(_PROBE) else ACTIONS
    elif actions and not said.key.startswith(_PROBE):  # What stops a push stops a merge.
        actions = ACTIONS[min(map(ACTIONS.index, actions)) :]
    on_change = said.on_change or (probe.on_change if probe else "replan")
    return Terms(freshness or "current", max_age or 0, actions, on_change)


def _probe(context: Context, key: str) -> Probe | None:
    probes = context.situation.policy.probes
    return probes.get(key.removeprefix(_PROBE)) if key.startswith(_PROBE) else None


def assume(context: Context, wanted: Assumption) -> Assumed:
    """Records an assumption, at the version that it has now. Its key is as the user wrote it."""
    situation, trees = context.situation, context.trees
    repo, work, text = situation.repo, situation.candidate.work, wanted.key
    if text.startswith(_PROBE) or (
        text in situation.policy.probes and text not in trees[work.tree].files
    ):
        key = _PROBE + text.removeprefix(_PROBE)
        if not (probe := _probe(context, key)):
            known = ", ".join(situation.policy.probes) or "none"
            message = (
                f"the policy on {situation.target.ref} has no probe {key.removeprefix(_PROBE)!r}"
            )
            raise UsageError(message, f"it has {known}; a new one must land there first")
        version = probes.read_probe(situation, key.removeprefix(_PROBE), probe)
        probes.note_reading(repo, key, version, even_if_same=True)
    else:
        key = state_keys.key_of(trees, trees[work.tree], text)
        version = state_keys.version_of(trees[repo.tree(work.merge_base)], key)
        if version == state_keys.ABSENT:
            message = (
                f"{state_keys.named(key)} comes with this patch, so the target cannot change it"
            )
            raise UsageError(message, "assume what the patch read and did not write")
    own = history.written(repo, "-1", f"{work.merge_base}..{work.head}")
    commit = digest(c.identity for c in own)
    said = replace(wanted, key=key, had_work=situation.has_work, commit=commit)
    earlier = next((pair for pair in assumptions_of(context) if pair[1].key == key), None)
    if earlier and not context.trust.revocation(earlier[0]):
        said = _renewed(context, *earlier, said, version)
    terms = _terms(said, _probe(context, key))
    if terms.freshness == "bounded" and not terms.max_age:
        raise UsageError("a bounded assumption needs an age", "add --max-age, as in --max-age 1h")
    record_candidate(situation)
    claim = _record(context, said, version, earlier[0] if earlier else None)
    return evaluate_assumption(context, claim, said)


def _renewed(
    context: Context, claim: Claim, old: Assumption, new: Assumption, version: str
) -> Assumption:
    """The new assumption, with the old one's terms where it gives none."""
    names = ["refresh_for", "on_change"]
    names += ["freshness", "max_age"] if new.freshness is None and new.max_age is None else []
    new = replace(new, **{name: getattr(old, name) for name in names if getattr(new, name) is None})
    probe, was = _probe(context, old.key), claim.depends.get(old.key, "")
    before, after = _terms(old, probe), _terms(new, probe)
    if before.on_change == "abort" and (was != version or after != before):
        name = state_keys.named(old.key)
        message = f"a change of {name} aborts this work, so it cannot be assumed anew"
        raise UsageError(
            message, f"give the work up, or gitgate revoke {claim.id[:12]} --reason TEXT"
        )
    return replace(new, replaces=was) if was != version else new


def _record(context: Context, said: Assumption, version: str, earlier: Claim | None) -> Claim:
    store, scope = context.trust.ledger, context.scope
    fields = {"depends": {said.key: version}, "supersedes": earlier.id if earlier else None}
    return store.add(store.draft(ASSUMPTION, said, scope, **fields), scope["branch"], scope["base"])


def evaluate_assumption(context: Context, claim: Claim, said: Assumption) -> Assumed:
    key, action, trust = said.key, context.situation.action, context.trust
    terms, assumed = _terms(said, _probe(context, key)), claim.depends.get(key, "")
    marks = trust.marks(claim)
    version, breaks = assumed, f"{state_keys.named(key)} has changed"
    try:
        version = (
            assumed if marks.revoked else _version(context, claim, key, terms, bool(marks.misdated))
        )
    except UnknownStateError as error:
        if not (probe := _probe(context, key)) or probe.critical:
            raise
        version, breaks = _UNREAD, error.message
    is_harmless = terms.on_change in ("ignore", "refresh") and version != _UNREAD
    current = {key: Current(version, "" if is_harmless else breaks)}
    status = evaluate(claim, current, action, time.time(), marks)
    if version == _UNREAD:
        return Assumed(claim, key, terms, status, assumed)
    if status.state == "carried":
        status = Status("carried", f"{breaks}, which it allows", key, assumed, version)
        if terms.on_change == "refresh" and context.looks_outside:
            with suppress(GateError, OSError):  # It holds either way.
                claim = _record(context, replace(said, replaces=assumed), version, claim)
                status = Status("valid", f"{breaks}, and it was refreshed")
    is_broken = status.key and not status.holds
    finding = _finding(context, claim, key, terms, version) if is_broken else None
    return Assumed(claim, key, terms, status, version, finding)


def _version(context: Context, claim: Claim, key: str, terms: Terms, is_misdated: bool) -> str:
    """The key's version, read again only if the action needs that."""
    now, seen = time.time(), (claim.observed_at, claim.depends.get(key, ""))
    is_probe = key.startswith(_PROBE)
    if is_probe and terms.freshness != "immutable" and terms.refresh_for:
        last = probes.last_reading(context.repo, key)
        seen = last if last and (last[0] >= seen[0] or is_misdated) else seen
    is_recent = -SKEW < now - seen[0] <= terms.max_age and not is_misdated
    if context.situation.action not in terms.refresh_for or (
        terms.freshness == "bounded" and is_recent
    ):
        return seen[1]
    if not is_probe:
        return state_keys.version_of(context.target_tree, key)
    if not context.looks_outside:
        return seen[1]
    name = key.removeprefix(_PROBE)
    if not (probe := _probe(context, key)):
        hint = f"if it no longer matters, gitgate revoke {claim.id[:12]} --reason TEXT"
        raise UnknownStateError(f"the policy no longer has the probe {name}", hint)
    version = probes.read_probe(context.situation, name, probe)
    probes.note_reading(context.repo, key, version, even_if_same=terms.freshness == "bounded")
    return version


def _finding(context: Context, claim: Claim, key: str, terms: Terms, version: str) -> Finding:
    path, name = state_keys.path_of(key), state_keys.named(key)
    verb = "is gone" if version == state_keys.ABSENT else "has changed"
    message = f"this work assumes {name}, which {verb}"
    base = context.trees[context.repo.tree(context.situation.candidate.base.sha)]
    old, new = (definition(tree, Node.parse(name)) for tree in (base, context.target_tree))
    return Finding(
        "dependency" if terms.on_change == "reverify" else ASSUMPTION,
        message + (": that aborts it" if terms.on_change == "abort" else ""),
        path,
        new.line if new else 1 if path else 0,
        Node.parse(name) if key.startswith("symbol:") else Node(path, CONTENT) if path else NOWHERE,
        (name,),
        old,
        new,
        (key, claim.depends.get(key, ""), version),
        aborts=claim.id if terms.on_change == "abort" else "",
    )
