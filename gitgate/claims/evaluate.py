"""Whether a claim still holds, and what an action may do about what does not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gitgate.claims.record import Claim


@dataclass(frozen=True)
class Current:
    """A state key's version now."""

    version: str
    breaks: str = ""  # why a claim on another version no longer holds; "" if it carries over


@dataclass(frozen=True)
class Status:
    state: str  # valid, carried, stale, expired, revoked or failed
    reason: str

    @property
    def holds(self) -> bool:
        return self.state in ("valid", "carried")


def evaluate(
    claim: Claim, current: Mapping[str, Current], now: float, sources: Iterable[Status] = ()
) -> Status:
    """`sources` are the statuses of the claims that this one derives from."""
    if claim.expires is not None and now >= claim.expires:
        return Status("expired", "it is past its expiry")
    if lapsed := next((source for source in sources if not source.holds), None):
        state = "stale" if lapsed.state == "failed" else lapsed.state
        return Status(state, f"it derives from a claim that is {lapsed.state}: {lapsed.reason}")
    moved = False
    for key, version in claim.depends.items():
        known = current.get(key, Current("", f"the state of {key} is not known"))
        if known.version != version and known.breaks:
            return Status("stale", known.breaks)
        moved |= known.version != version
    if claim.statement.get("passed") is False:
        return Status("failed", "it failed, and nothing that it rests on has changed")
    if moved:
        return Status("carried", "nothing that it rests on has changed")
    return Status("valid", "it ran on this very tree")


def is_allowed(action: str, *, has_open_findings: bool, owes_a_run: bool, strict: bool) -> bool:
    if action == "commit":
        return not (strict and has_open_findings)
    return not has_open_findings and (action == "push" or not owes_a_run)
