"""The one record behind all that an agent relies on: a statement bound to the state it rests on."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from gitgate.errors import UsageError

SCHEMA = 1
Time = Annotated[float, Meta(ge=0, lt=1e11)]
ObjectId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]
_Statement = TypeVar("_Statement", bound=Struct)


class Claim(Struct, frozen=True, kw_only=True, dict=True):
    kind: str
    statement: dict[str, Any]
    scope: dict[str, str]
    depends: dict[str, str]  # state key: its version when the claim was made
    derived_from: tuple[str, ...] = ()
    issuer: str
    trust: str = "medium"
    observed_at: Time
    expires: Time | None = None
    supersedes: str | None = None
    schema: int = SCHEMA
    signature: str = ""

    @property
    def payload(self) -> bytes:
        """What is signed. The id is of this too, so that signing anew escapes no revocation."""
        return encode(msgspec.structs.replace(self, signature=""))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.payload).hexdigest()[:32]

    def said(self, shape: type[_Statement]) -> _Statement | None:
        """None for a malformed statement, which then satisfies nothing."""
        try:
            return msgspec.convert(self.statement, shape)
        except msgspec.ValidationError:
            return None


class _Versioned(Struct):
    schema: int


def storable(text: str) -> str:
    """JSON cannot hold the bytes of a name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def encode(claim: Claim) -> bytes:
    return msgspec.json.encode(claim, order="sorted")


def require_known(version: int) -> None:
    if version > SCHEMA:
        message = f"the ledger is of format {version}, and this gitgate reads {SCHEMA}"
        raise UsageError(message, "upgrade gitgate; the ledger has been left as it is")


def decode(data: bytes) -> Claim | None:
    """None for what is not a claim, which then satisfies nothing."""
    try:
        require_known(msgspec.json.decode(data, type=_Versioned).schema)
        return msgspec.json.decode(data, type=Claim)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
