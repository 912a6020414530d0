"""What is held against a claim whatever the state: a revocation, its issuer, a wrong clock."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gitgate.claims.evaluate import Marks
from gitgate.claims.policy import Policy
from gitgate.claims.record import Claim
from gitgate.claims.statements import Mark
from gitgate.git import signatures
from gitgate.git.objects import read_file
from gitgate.git.repo import Repo
from gitgate.ledger.store import Ledger

REVOCATION, MISDATING = "revocation", "misdating"
REVOCABLE = ("run", "approval", "assumption", "note")
CLONE, CI, SERVER = "clone", "ci", "server"  # where gitgate runs; the last two enforce
_JOB_IDS = ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB", "RUNNER_TRACKING_ID", "CI_JOB_ID")
_AT_ONCE = 200  # claims whose marks are asked for by name


def place_here() -> str:
    flags = (os.environ.get(name, "") for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))
    return CI if any(flag.lower() not in ("", "0", "false") for flag in flags) else CLONE


def _witness(repo: Repo, name: str) -> Path:
    """Outside the refs, where no fetch can put it."""
    return repo.audit_dir / "made-in-ci" / name


def _this_job() -> str:
    """A runner may keep its checkout from one pull request's job to another's."""
    return " ".join(filter(None, map(os.environ.get, _JOB_IDS)))


def vouch(repo: Repo, runs: Iterable[str]) -> None:
    """Has these runs count in this CI job, and in no later one."""
    for name in runs:
        (witness := _witness(repo, name)).parent.mkdir(parents=True, exist_ok=True)
        witness.write_text(_this_job())


def disavow(repo: Repo, runs: Iterable[str]) -> None:
    for name in runs:
        _witness(repo, name).unlink(missing_ok=True)


def is_vouched(repo: Repo, run: str) -> bool:
    return (witness := _witness(repo, run)).exists() and witness.read_text() == _this_job()


class ClaimTrust:
    def __init__(self, repo: Repo, policy: Policy, target: str | None, place: str) -> None:
        self.ledger = Ledger(repo)
        self._repo, self.policy, self._target, self._place = repo, policy, target, place
        self._marks: dict[str, list[Claim]] = {}
        self._signers: dict[str, list[str]] = {}

    @cached_property
    def allowed_signers(self) -> bytes:
        path = self.policy.trust.allowed_signers
        content = read_file(self._repo, self._target, path) if path and self._target else None
        return b"\n".join((content or b"").removeprefix(b"\xef\xbb\xbf").splitlines()) + b"\n"

    def sealed(self, claim: Claim) -> Claim:
        """A new claim, made fit for others to trust as far as the policy provides for that."""
        if self._place == CI and claim.kind == "run":
            with suppress(OSError):
                vouch(self._repo, [claim.id])
        return self.ledger.signed(claim) if self.policy.trust.allowed_signers else claim

    def signers(self, claim: Claim) -> list[str]:
        if not claim.signature or not self.allowed_signers.strip():
            return []
        if claim.id not in self._signers:
            self._signers[claim.id] = signatures.signers_of(
                self._repo, self.allowed_signers, claim.payload, claim.signature
            )
        return self._signers[claim.id]

    def distrust(self, claim: Claim, named: Collection[str] | None) -> str:
        """Why a run or an approval satisfies nothing here. `named` narrows the allowed signers."""
        is_own, has_signers = self.ledger.is_own(claim), self.policy.trust.allowed_signers
        if self._place == CLONE and (not has_signers or (claim.kind == "run" and is_own)):
            return ""
        if self._place == CI and claim.kind == "run" and is_vouched(self._repo, claim.id):
            return ""
        if not has_signers:
            return "this job has neither made nor restored it, and the policy trusts no signer"
        if not claim.signature:
            return "it is not signed"
        if not (signers := self.signers(claim)):
            return "its signature is not a good one by an allowed signer"
        if named is not None and not set(signers).intersection(named):
            return f"the policy does not trust {signers[0]} with it"
        return ""

    def load(self, claims: Iterable[Claim]) -> None:
        """Reads the marks of many claims, and of their sources, at once."""
        ids = {name for c in claims for name in (c.id, *c.derived_from)} - self._marks.keys()
        self._marks |= {name: [] for name in ids}
        for kind in (REVOCATION, MISDATING) if ids else ():
            found = (
                self.ledger.of_kind(kind) if len(ids) > _AT_ONCE else self.ledger.about(kind, *ids)
            )
            for claim in found:
                if (mark := claim.said(Mark)) and mark.claim in ids:
                    self._marks[mark.claim].append(claim)

    def marks(self, claim: Claim, named: Collection[str] | None = None) -> Marks:
        """All of them flow along `derived_from`."""
        lineage = self.ledger.lineage(claim)
        self.load(lineage)
        ids = list(dict.fromkeys(name for c in lineage for name in (c.id, *c.derived_from)))

        def inherited(reasons: Iterable[tuple[str, str]]) -> str:
            name, reason = next((pair for pair in reasons if pair[1]), ("", ""))
            return reason if name in ("", claim.id) else f"it derives from {name[:12]}: {reason}"

        doubts = [
            (name, "that is not in the ledger") for name in ids[1:] if name not in self.ledger.known
        ]
        must_be_trusted = claim.kind in ("run", "approval")
        return Marks(
            revoked=inherited((name, self._marked(name, REVOCATION)) for name in ids),
            distrusted=inherited(
                [*((c.id, self.distrust(c, named)) for c in lineage if must_be_trusted), *doubts]
            ),
            misdated=inherited((name, self._marked(name, MISDATING)) for name in ids),
        )

    def revocation(self, claim: Claim) -> str:
        """Why the claim itself is revoked, if it is."""
        self.load([claim])
        return self._marked(claim.id, REVOCATION)

    def _marked(self, name: str, kind: str) -> str:
        if kind == REVOCATION and name.startswith(self.policy.trust.revoked):
            return "the policy revokes it"
        verb = "revoked it" if kind == REVOCATION else "saw it"
        marks = (claim for claim in self._marks[name] if claim.kind == kind)
        return next((f"{c.issuer} {verb}: {c.statement['reason']}" for c in marks), "")
