"""The shapes of the JSON documents: the Python API's types, and the source of the JSON Schema."""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec

Verdict = Literal["fresh", "irrelevant", "reverify", "replan", "unknown"]
Level = Literal["reverify", "replan"]


class Versioned(TypedDict):
    schema: int


class Candidate(TypedDict):
    base: str
    base_source: str
    head: str
    tree: str
    lockfile_hash: str
    policy_hash: str


class Target(TypedDict):
    ref: str
    sha: str


class Definition(TypedDict):
    path: str
    line: int
    text: str


class Acknowledgement(TypedDict):
    reason: str
    by: str
    forced: bool
    implied: bool


class Finding(TypedDict):
    id: str
    kind: str
    level: Level
    message: str
    path: str
    line: int
    commit: str
    chain: list[str]
    old: Definition | None
    new: Definition | None
    acknowledged: Acknowledgement | None


class Standing(TypedDict):
    id: str
    state: str
    reason: str
    observed_at: float


class Waiver(TypedDict):
    id: str
    acknowledged: Acknowledgement | None


class Evidence(Standing):
    kind: Literal["run", "approval"]
    verifier: str | None
    command: NotRequired[str]
    verifier_version: NotRequired[str | None]
    tree: NotRequired[str]
    derived_from: NotRequired[list[str]]
    failures: NotRequired[list[str]]
    failing_on_target: NotRequired[list[str]]
    waiver: NotRequired[Waiver | None]
    flaky: NotRequired[bool]
    flaky_tests: NotRequired[list[str]]
    contradicted_by: NotRequired[list[str]]
    reviewer: NotRequired[str]
    signed: NotRequired[bool]
    scope: NotRequired[list[str]]
    policy_hash: NotRequired[str | None]
    expires: NotRequired[float | None]
    second_look: NotRequired[list[str]]


class Assumption(Standing):
    key: str
    freshness: str
    max_age: float
    refresh_for: list[str]
    on_change: str


class OwedApproval(TypedDict):
    rule: str
    paths: list[str]
    signers: list[str]
    count: int


class Run(TypedDict):
    verifier: str
    passed: bool
    summary: str
    id: str | None
    owed: bool


class Affected(Versioned):
    tests: list[str]
    all_tests: bool


class Check(Affected):
    verdict: Verdict
    allowed: bool
    action: str
    candidate: Candidate
    target: Target
    merged_tree: str | None
    findings: list[Finding]
    evidence: list[Evidence]
    owed: list[str]
    notes: list[str]
    next: list[str]
    assumptions: NotRequired[list[Assumption]]
    owed_approvals: NotRequired[list[OwedApproval]]
    runs: NotRequired[list[Run]]
    id: NotRequired[str | None]


class Failure(Versioned):
    allowed: bool
    error: str
    hint: str
    verdict: NotRequired[Literal["unknown"]]


class Landing(Check):
    outcome: str
    commit: str | None
    method: str | None
    already: bool
    branch_moved: bool
    attempts: int
    replies: list[str]


class Status(Check):
    unreachable: str | None
    branch: str | None
    commits: int
    uncommitted: list[str]
    drift: int


class Worktree(TypedDict):
    """With no `error`, it also has the keys of a status."""

    name: str
    path: str
    branch: str | None
    head: str | None
    verdict: Verdict
    allowed: bool
    error: str | None


class Clash(TypedDict):
    kind: str
    level: Level
    message: str
    path: str
    chain: list[str]
    symbols: list[str]


class Collision(TypedDict):
    worktrees: list[str]
    level: Level
    symbols: list[str]
    findings: list[Clash]


class Uncompared(TypedDict):
    worktrees: list[str]
    error: str


class Overview(Versioned):
    target: Target
    unreachable: str | None
    worktrees: list[Worktree]
    collisions: list[Collision]
    uncompared: list[Uncompared]


class Place(TypedDict):
    id: str
    path: str | None
    line: int | None


class Link(TypedDict):
    user: str
    used: str
    kind: str
    path: str | None
    line: int | None


class Reached(Place):
    kind: str
    chain: list[Link]
    test: NotRequired[str | None]


class Opaque(TypedDict):
    path: str
    reason: str


class Cone(Affected):
    subject: Place
    dependencies: list[Reached]
    dependents: list[Reached]
    opaque: list[Opaque]


class Noted(Versioned):
    id: str
    trust: str
    scope: str


class Note(Standing):
    text: str | None
    on: list[str]
    key: str | None
    source: str | None
    author: str
    issuer: str
    origin: str
    trust: str
    scope: str | None
    expires: float | None
    derived_from: list[str]
    roots: list[str]
    conflicts: list[str]


class Conflict(TypedDict):
    key: str
    notes: list[str]


class Recall(Versioned):
    notice: str
    notes: list[Note]
    roots: list[str]
    conflicts: list[Conflict]


class Approved(Versioned, Evidence):
    pass


class Assumed(Versioned, Assumption):
    pass


class Revoked(Versioned):
    id: str
    revoked: str
    derived: list[str]
    erased: bool
    notes: list[str]


class Exchange(Versioned):
    received: int
    sent: int
    pruned: int
    malformed: int
    misdated: int
    withheld: int


class Event(TypedDict):
    at: float
    event: str
    kind: str
    claim: str | None
    reason: str
    policy: str | None
    old: str | None
    new: str | None
    relied_on: list[str]
    after_lapse: NotRequired[bool]


class Log(Versioned):
    """The keys after `events` tell one claim's story."""

    events: list[Event]
    id: NotRequired[str]
    kind: NotRequired[str]
    issuer: NotRequired[str]
    observed_at: NotRequired[float]
    lapsed_at: NotRequired[float | None]
    derived_from: NotRequired[list[str]]
    derived: NotRequired[list[str]]
    relied_on_by: NotRequired[list[Event]]


class Share(TypedDict):
    count: int
    of: int
    rate: float | None


class Stats(Versioned):
    verdicts: dict[Verdict, Share]
    commit_time_conflicts: Share
    lapsed_approvals: Share
    false_alarms: Share
    test_seconds_spent: float
    test_seconds_saved: float
    misses: list[str]


class Replay(Versioned):
    target: Target
    ttl_seconds: float
    cases: list[dict[str, Any]]
    skipped: dict[str, int]
    policies: list[dict[str, Any]]


class Branch(TypedDict):
    """Unless it has an `error`, it also has the keys of a check."""

    branch: str
    verdict: Verdict
    allowed: bool


class BranchCollision(TypedDict):
    branches: list[str]
    findings: list[Clash]


class Branches(Versioned):
    target: Target
    allowed: bool
    branches: list[Branch]
    collisions: list[BranchCollision]
    uncompared_pairs: int


class Examination(TypedDict):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None
    worktree: str | None


class Diagnosis(Versioned):
    ok: bool
    on: bool
    checks: list[Examination]


BY_VERB: dict[str, tuple[type, ...]] = {
    "check": (Check, Branches),
    "verify": (Check,),
    "ack": (Check,),
    "land": (Landing,),
    "status": (Status, Overview),
    "affected": (Affected,),
    "cone": (Cone,),
    "replay": (Replay,),
    "approve": (Approved,),
    "assume": (Assumed,),
    "note": (Noted,),
    "recall": (Recall,),
    "revoke": (Revoked,),
    "sync": (Exchange,),
    "log": (Log,),
    "stats": (Stats,),
    "doctor": (Diagnosis,),
}


def json_schema(verb: str) -> dict[str, Any]:
    """It allows further keys, as later versions may add some."""
    choices, parts = msgspec.json.schema_components([*BY_VERB[verb], Failure])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"gitgate {verb} --json",
        "anyOf": list(choices),
        "$defs": parts,
    }
