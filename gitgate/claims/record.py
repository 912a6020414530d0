"""The one record behind test runs and candidates: a statement bound to the state it rests on."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from gitgate.errors import UsageError

SCHEMA = 1


class Claim(Struct, frozen=True, kw_only=True):
    kind: str
    statement: dict[str, Any]
    scope: dict[str, str]
    depends: dict[str, str]  # state key: its version when the claim was made
    derived_from: tuple[str, ...] = ()
    issuer: str
    trust: str = "local"
    observed_at: float
    expires: float | None = None
    supersedes: str | None = None
    schema: int = SCHEMA

    @property
    def id(self) -> str:
        return hashlib.sha256(encode(self)).hexdigest()[:16]


class _Versioned(Struct):
    schema: int


def encode(claim: Claim) -> bytes:
    return msgspec.json.encode(claim, order="sorted")


def decode(data: bytes) -> Claim | None:
    """None for what is not a claim, which then satisfies nothing."""
    try:
        schema = msgspec.json.decode(data, type=_Versioned).schema
        if schema > SCHEMA:
            message = f"the ledger has a record of format {schema}, and this gitgate reads {SCHEMA}"
            raise UsageError(message, "upgrade gitgate")
        return msgspec.json.decode(data, type=Claim)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
