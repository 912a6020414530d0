"""Filing claims in the ledger, and finding them again."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from typing import Any

from gitgate.claims.record import Claim, decode, encode
from gitgate.git import ledger
from gitgate.git.repo import Repo

_NEWEST = 200  # claims read of one subject


def _folder(kind: str, subject: str) -> str:
    """Claims are filed by what they are about, so a look-up costs the same in any ledger."""
    key = hashlib.sha256(subject.encode(errors="surrogateescape")).hexdigest()[:16]
    return f"{kind}/{key[:2]}/{key}"


def claims_about(repo: Repo, kind: str, subject: str) -> list[Claim]:
    """Newest first."""
    files = ledger.read_folder(repo, _folder(kind, subject), _NEWEST)
    claims = filter(None, map(decode, files.values()))
    return sorted((c for c in claims if c.kind == kind), key=lambda c: -c.observed_at)


def record(
    repo: Repo,
    kind: str,
    subject: str,
    *,
    statement: dict[str, Any],
    scope: dict[str, str],
    depends: dict[str, str],
    trees: Iterable[str],
    derived_from: tuple[str, ...] = (),
    attachments: Iterable[bytes] = (),
) -> Claim:
    # Order must survive a clock that is set back: the latest run is the one that counts.
    earlier = claims_about(repo, kind, subject)
    claim = Claim(
        kind=kind,
        statement=statement,
        scope={key: storable(text) for key, text in scope.items()},
        depends=depends,
        derived_from=derived_from,
        issuer=storable(repo.config("user.email") or "unknown"),
        observed_at=max([round(time.time(), 3), *(c.observed_at + 0.001 for c in earlier[:1])]),
    )
    files: Mapping[str, bytes] = {
        f"{_folder(kind, subject)}/{int(claim.observed_at * 1000):014}-{claim.id}.json": encode(
            claim
        ),
        **{_attachment_path(attachment_id(data)): data for data in attachments},
    }
    ledger.keep_trees(repo, *trees)  # First, so that no claim ever rests on an unkept tree.
    ledger.add_files(repo, files)
    return claim


def storable(text: str) -> str:
    """JSON cannot hold the bytes of a name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def attachment_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def attachment(repo: Repo, name: str) -> bytes | None:
    return ledger.read_one(repo, _attachment_path(name))


def _attachment_path(name: str) -> str:
    return f"attachments/{name[:2]}/{name}"
