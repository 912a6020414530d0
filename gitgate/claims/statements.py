"""What the claims of each kind say, runs aside."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from gitgate.claims.durations import Action
from gitgate.claims.record import ObjectId

Freshness = Literal["immutable", "snapshot", "bounded", "current"]
OnChange = Literal["ignore", "refresh", "reverify", "replan", "abort"]
Author = Literal["agent", "human", "tool"]
Trust = Literal["low", "medium", "high"]
Audience = Literal["worktree", "branch", "repo"]
TRUST: tuple[str, ...] = get_args(Trust)  # Both ascend.
AUDIENCES: tuple[str, ...] = get_args(Audience)
AttachmentId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]


class Approval(Struct, frozen=True, omit_defaults=True):
    reviewer: str
    head: ObjectId
    target: ObjectId
    workspace: ObjectId
    edits: str  # a digest of the patch's lines, which a clone with another base can find it by
    files: dict[str, tuple[Annotated[str, Meta(pattern=r"^1[026]0[0-7]{3}\Z")], ObjectId] | None]
    paths: tuple[str, ...] = ()  # globs; none for the whole patch


class Assumption(Struct, frozen=True, omit_defaults=True):
    """What is None is left to the policy's probe, or to the default."""

    key: str
    head: ObjectId
    had_work: bool = False
    commit: str = ""  # what a rebase leaves of the head: a digest of its date, author and subject
    freshness: Freshness | None = None
    max_age: Annotated[float, Meta(ge=0, lt=1e9)] | None = None
    refresh_for: tuple[Action, ...] | None = None
    on_change: OnChange | None = None
    replaces: str = ""  # the version that the assumption had before


class Note(Struct, frozen=True, omit_defaults=True):
    words: AttachmentId  # apart from the claim, so that they can be erased
    author: Author
    on: tuple[str, ...] = ()
    key: str | None = None


class Words(Struct, frozen=True):
    text: str
    source: str | None
    salt: str  # Erased words cannot be guessed from their id.


class Mark(Struct, frozen=True, omit_defaults=True):
    """A tombstone, or word that a claim was seen before the time that it bears."""

    claim: str
    reason: str
    erases: AttachmentId | None = None
