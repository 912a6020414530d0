"""Whether a claim still holds, and what an action may do about what does not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gitgate.claims.durations import Ages, age_limit, spoken
from gitgate.claims.record import Claim

HOLDING = ("valid", "carried")
SKEW = 120.0  # seconds by which two honest clocks may differ


@dataclass(frozen=True)
class Current:
    """A state key's version now."""

    version: str
    breaks: str = ""  # why a claim on another version no longer holds; "" if it carries over


@dataclass(frozen=True)
class Marks:
    """What is held against a claim, whatever the state. Each is a reason, or ""."""

    revoked: str = ""
    distrusted: str = ""
    superseded: str = ""
    misdated: str = ""


@dataclass(frozen=True)
class Status:
    state: str  # valid, carried, stale, expired, revoked or failed
    reason: str
    key: str = ""  # the state key that moved, if one did, and its versions
    old: str = ""
    new: str = ""

    @property
    def holds(self) -> bool:
        return self.state in HOLDING


def evaluate(
    claim: Claim,
    current: Mapping[str, Current],
    action: str,
    now: float,
    marks: Marks,
    max_age: Ages = None,
    sources: Iterable[Status] = (),
) -> Status:
    """`sources` are the statuses of the claims that this one derives from."""
    if marks.revoked:
        return Status("revoked", marks.revoked)
    if reason := marks.distrusted or marks.superseded:
        return Status("stale", reason)
    if reason := _too_old(claim, action, now, marks, max_age):
        return Status("expired", reason)
    moved = None
    # What a claim leaves out of the state that it is judged on, it does not escape.
    for key, version in (dict.fromkeys(current, "") | claim.depends).items():
        known = current.get(key, Current("", f"the state of {key} is not known"))
        if known.version != version:
            if known.breaks:
                return Status("stale", known.breaks, key, version, known.version)
            moved = key, version, known.version
    if lapsed := next((source for source in sources if not source.holds), None):
        state = "stale" if lapsed.state == "failed" else lapsed.state
        return Status(state, f"it derives from a claim that is {lapsed.state}")
    if claim.statement.get("passed") is False:
        return Status("failed", "it failed, and nothing that it rests on has changed")
    if moved:
        return Status("carried", "nothing that it rests on has changed", *moved)
    return Status("valid", "all that it rests on is as it was")


def _too_old(claim: Claim, action: str, now: float, marks: Marks, max_age: Ages) -> str:
    limit = age_limit(max_age, action)
    if limit is None and claim.expires is None:
        return ""
    if marks.misdated or claim.observed_at > now + SKEW:
        return f"its age cannot be told: {marks.misdated or 'it is dated in the future'}"
    if claim.expires is not None and now >= claim.expires:
        return "it is past its expiry"
    if limit is not None and now - claim.observed_at > limit:
        return f"it is older than {spoken(limit)}, the limit for a {action}"
    return ""


def is_allowed(action: str, *, has_open_findings: bool, is_owed: bool, strict: bool) -> bool:
    if action == "commit":
        return not (strict and has_open_findings)
    return not has_open_findings and (action == "push" or not is_owed)
