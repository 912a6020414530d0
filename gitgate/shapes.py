"""The results that `--json` prints and the API returns. Keys may be added, and none changed."""

from typing import Any, Literal, TypedDict, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

SCHEMA = 1
Document = dict[str, Any]
Verdict = Literal["fresh", "irrelevant", "reverify", "replan", "unknown"]
Level = Literal["reverify", "replan"]
_Shape = TypeVar("_Shape", bound=Struct)


def project(shape: type[_Shape], *sources: object, **given: object) -> _Shape:
    """Builds a shape. Each field that is not given comes from the first source that has it."""
    for name in set(shape.__struct_fields__) - given.keys():
        values = (getattr(source, name, UNSET) for source in sources)
        given[name] = next((value for value in values if value is not UNSET), UNSET)
    fields = {name: value for name, value in given.items() if value is not UNSET}
    return msgspec.convert(fields, shape, from_attributes=True)


def document(result: Struct) -> Document:
    """A result as plain data, for `json`: msgspec cannot encode a path that is not UTF-8."""
    return {"schema": SCHEMA, **msgspec.to_builtins(result)}


class Candidate(Struct):
    base: str
    base_source: str
    head: str
    tree: str
    lockfile_hash: str
    policy_hash: str


class Target(Struct):
    ref: str
    sha: str


class Definition(Struct):
    path: str
    line: int
    text: str


class Acknowledgement(Struct):
    reason: str
    by: str
    forced: bool
    is_implied: bool = msgspec.field(name="implied")


class BriefFinding(Struct):
    kind: str
    level: Level
    message: str
    path: str
    chain: list[str]


class PastFinding(BriefFinding):
    id: str
    line: int
    commit: str


class Finding(PastFinding):
    old: Definition | None
    new: Definition | None
    acknowledged: Acknowledgement | None


class Waiver(Struct):
    id: str
    acknowledged: Acknowledgement | None


class ClaimState(Struct):
    id: str
    state: str
    reason: str
    observed_at: float


class Run(ClaimState, tag_field="kind", tag="run"):
    verifier: str
    command: str
    verifier_version: str | None
    tree: str
    derived_from: list[str]
    failures: list[str]
    failing_on_target: list[str]
    waiver: Waiver | None
    flaky: bool
    flaky_tests: list[str]
    contradicted_by: list[str]


class Approval(ClaimState, tag_field="kind", tag="approval"):
    reviewer: str
    signed: bool
    scope: list[str]
    policy_hash: str | None
    expires: float | None
    second_look: list[str]
    verifier: None = None
    failing_on_target: list[str] = []


class Assumption(ClaimState):
    key: str
    freshness: str
    max_age: float
    refresh_for: list[str]
    on_change: str


class OwedApproval(Struct):
    """Approvals that a rule of the policy still asks for."""

    rule: str
    paths: list[str]
    signers: tuple[str, ...]
    count: int


class Outcome(Struct):
    """How a verifier's run ended."""

    verifier: str
    passed: bool
    summary: str
    id: str | None = None  # of the claim, if one was recorded
    owed: bool = False  # Nothing failed, but some test did not run.

    @property
    def has_failed(self) -> bool:
        return not (self.passed or self.owed)

    def __str__(self) -> str:
        return f"{self.verifier}: {self.summary}"


class Affected(Struct):
    tests: list[str]
    all_tests: bool


class Landed(Struct):
    """What the target has taken of a branch, by a squash or a rebase."""

    up_to: str
    commit: str
    is_whole: bool = msgspec.field(name="whole")


class Check(Struct, kw_only=True, omit_defaults=True):
    verdict: Verdict
    allowed: bool
    action: str
    candidate: Candidate
    target: Target
    merged_tree: str | None
    findings: list[Finding]
    evidence: list[Run | Approval]
    owed: list[str]
    tests: list[str]
    all_tests: bool
    notes: list[str]
    next: list[str]
    assumptions: list[Assumption] = []
    owed_approvals: list[OwedApproval] = []
    landed: Landed | None = None
    runs: list[Outcome] | None = None
    id: str | UnsetType | None = UNSET


class Failure(Struct):
    error: str
    hint: str
    allowed: bool = False


class Unknown(Failure):
    """A failure with exit code 3. It reads as a check that allows nothing."""

    verdict: Literal["unknown"] = "unknown"
    candidate: None = None
    target: None = None
    findings: list[Any] = []
    evidence: list[Any] = []
    tests: list[Any] = []
    all_tests: bool = True
    next: list[Any] = []


class Landing(Check, kw_only=True):
    runs: list[Outcome]
    outcome: str
    commit: str | None
    method: str | None
    already: bool
    branch_moved: bool
    attempts: int
    replies: list[str]


class Status(Check, kw_only=True):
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


class Clash(BriefFinding):
    symbols: list[str]


class Collision(Struct):
    worktrees: list[str]
    level: Level
    symbols: list[str]
    findings: list[Clash]


class Uncompared(Struct):
    worktrees: list[str]
    error: str


class Overview(Struct):
    target: Target
    unreachable: str | None
    worktrees: list[Worktree]
    collisions: list[Collision]
    uncompared: list[Uncompared]


class Branch(TypedDict):
    """Unless it has an `error`, it also has the keys of a check."""

    branch: str
    verdict: Verdict
    allowed: bool


class BranchCollision(Struct):
    branches: list[str]
    findings: list[Clash]


class Branches(Struct):
    allowed: bool
    target: Target
    branches: list[Branch]
    collisions: list[BranchCollision]
    uncompared_pairs: int


class Place(Struct):
    id: str
    path: str | None
    line: int | None


class Link(Struct):
    user: str
    used: str
    kind: str
    path: str | None
    line: int | None


class Reached(Place):
    kind: str
    chain: list[Link]
    test: str | UnsetType | None = UNSET


class Opaque(Struct):
    path: str
    reason: str


class Cone(Affected):
    subject: Place
    dependencies: list[Reached]
    dependents: list[Reached]
    opaque: list[Opaque]


class Noted(Struct):
    id: str
    trust: str
    scope: str


class Note(ClaimState):
    text: str | None  # None once erased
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


class Conflict(Struct):
    key: str
    notes: list[str]


class Recall(Struct):
    notice: str
    notes: list[Note]
    roots: list[str]
    conflicts: list[Conflict]


class Revoked(Struct):
    id: str  # of the tombstone
    revoked: str
    derived: list[str]
    erased: bool
    notes: list[str]


class Exchange(Struct):
    received: int = 0
    sent: int = 0
    pruned: int = 0
    malformed: int = 0
    misdated: int = 0
    withheld: int = 0  # They rest on untracked files.


class Event(Struct):
    at: float
    event: str
    kind: str  # of the claim, or the action
    claim: str | None
    reason: str
    policy: str | None
    old: str | None = None
    new: str | None = None
    relied_on: tuple[str, ...] = ()
    after_lapse: bool | UnsetType = UNSET  # in `relied_on_by`


class Log(Struct):
    events: list[Event]


class Story(Log):
    """One claim's events, and those that relied on it."""

    id: str
    kind: str
    issuer: str
    observed_at: float
    lapsed_at: float | None  # when it was first seen not to hold
    derived_from: list[str]
    derived: list[str]
    relied_on_by: list[Event]


class Share(Struct):
    count: int
    of: int
    rate: float | None


class Stats(Struct):
    verdicts: dict[Verdict, Share]
    commit_time_conflicts: Share
    lapsed_approvals: Share
    false_alarms: Share
    test_seconds_spent: float
    test_seconds_saved: float
    misses: list[str]  # tests that failed in a whole run, and would have been carried


class ReplayRun(Struct):
    outcome: Literal["passes", "breaks", "inconclusive"]
    detail: str = ""
    selection_fails: bool = False  # of a break: the tests that gitgate chose show it


class Case(Affected):
    commit: str
    subject: str
    simulated: bool
    base: str
    head: str
    target: str
    age_seconds: int
    verdict: Verdict
    findings: list[PastFinding]
    tests_selected: int
    tests_total: int
    run: ReplayRun | None

    @property
    def has_conflict(self) -> bool:
        return any(finding.kind == "conflict" for finding in self.findings)


class Score(Struct):
    policy: str
    reruns: int
    tests_rerun: int
    share_of_tests: float | None  # of rerunning all of them each time; None if none can be seen
    replans: int
    breaks_missed: int | None  # these two are None where nothing was run
    false_alarms: int | None


class Replay(Struct):
    target: Target
    ttl_seconds: float
    cases: list[Case]
    skipped: dict[str, int]
    policies: list[Score]


class Examination(Struct):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None
    worktree: str | None


class Diagnosis(Struct):
    ok: bool
    on: bool  # False also where nothing is wrong, but nothing would be tested either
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
    "approve": (Approval,),
    "assume": (Assumption,),
    "note": (Noted,),
    "recall": (Recall,),
    "revoke": (Revoked,),
    "sync": (Exchange,),
    "log": (Log, Story),
    "stats": (Stats,),
    "doctor": (Diagnosis,),
}


def json_schema(verb: str) -> Document:
    """The JSON Schema of a verb's output. It allows the keys that later versions may add."""
    shapes = [*BY_VERB[verb], Failure, Unknown]
    choices, parts = msgspec.json.schema_components(shapes)
    for shape in shapes:  # `document` adds this key.
        part = parts[shape.__name__]
        part["properties"]["schema"] = {"type": "integer"}
        part["required"] = ["schema", *part["required"]]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"gitgate {verb} --json",
        "anyOf": list(choices),
        "$defs": parts,
    }
