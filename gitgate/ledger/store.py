"""Filing claims in the ledger, and finding them again."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from gitgate.claims.record import SCHEMA, Claim, decode, encode, require_known, storable
from gitgate.claims.runs import attachment_id
from gitgate.errors import UsageError
from gitgate.git import ledger, signatures
from gitgate.git.keeping import keep_trees
from gitgate.git.ledger import OWN, SHARED
from gitgate.git.repo import Repo
from gitgate.ledger import spool
from gitgate.trees import Entry

FORMAT = f"format-{SCHEMA}"
ATTACHMENTS = "attachments"
FILED = re.compile(
    r"(?P<kind>[a-z]+)/[0-9a-f]{2}/[0-9a-f]{16}/(?P<time>[0-9]{14})-(?P<id>[0-9a-f]{32})\.json"
).fullmatch
_SHORTEST_ID = 6


def _folder(kind: str, subject: str) -> str:
    """Claims are filed by what they are about, so a look-up costs the same in any ledger."""
    key = hashlib.sha256(storable(subject).encode()).hexdigest()[:16]
    return f"{kind}/{key[:2]}/{key}"


def filed(claim: Claim, subjects: Iterable[str], order: int) -> dict[str, bytes]:
    name = f"{order:014}-{claim.id}.json"
    return dict.fromkeys((f"{_folder(claim.kind, s)}/{name}" for s in subjects), encode(claim))


def claim_in(path: str, content: bytes) -> Claim | None:
    """None for a malformed one, and for one that was altered and so no longer fits its name."""
    claim = decode(content)
    return (
        claim if claim and path.startswith(f"{claim.kind}/") and f"-{claim.id}." in path else None
    )


def kinds_in(repo: Repo, commit: str) -> set[str]:
    require_format(names := ledger.top_level(repo, commit))
    return names


def require_format(names: Iterable[str]) -> None:
    """Refuses a ledger whose top folder shows that it is of a later format."""
    for match in filter(None, (re.fullmatch(r"format-([0-9]{1,9})", name) for name in names)):
        require_known(int(match[1]))


class Ledger:
    """This clone's claims and those that were shared with it, as they were when first asked for."""

    def __init__(self, repo: Repo, *, shared: bool = True) -> None:
        self.repo = repo
        self._refs = (OWN, SHARED) if shared else (OWN,)
        self.known: dict[str, Claim] = {}  # all that have been read, by id
        self._own: set[str] = set()
        self._shared: set[str] = set()

    @cached_property
    def _shelves(self) -> dict[str, tuple[str, set[str]]]:
        spool.take(self.repo)
        tips = ledger.tips(self.repo)
        return {r: (tips[r], kinds_in(self.repo, tips[r])) for r in self._refs if r in tips}

    def holds(self, kind: str) -> bool:
        return any(kind in kinds for _, kinds in self._shelves.values())

    def files(self, *folders: str) -> dict[str, dict[str, Entry]]:
        """By ref. With no folder, all of them."""
        found = {}
        for ref, (tip, kinds) in self._shelves.items():
            present = [folder for folder in folders if folder.partition("/")[0] in kinds]
            if present or not folders:
                found[ref] = ledger.list_files(self.repo, tip, *present)
        return found

    def about(self, kind: str, *subjects: str, newest: int | None = None) -> list[Claim]:
        """Newest first, and this clone's before others', whose clocks cannot be compared."""
        if not subjects:
            return []
        return self._read(self.files(*{_folder(kind, s) for s in subjects}), newest)

    def trace(self, claims: Iterable[Claim], kind: str, subject: str) -> None:
        """Reads all that these claims derive from. Most of that is filed under `subject`."""
        folders = [kind, _folder(kind, subject)]
        paths: dict[str, list[tuple[str, str, Entry]]] = {}
        pending = [name for claim in claims for name in claim.derived_from]
        followed: set[str] = set()
        while names := set(pending) - followed:
            followed |= names
            wanted = names - self.known.keys()
            while folders and not wanted <= paths.keys():
                for ref, files in self.files(folders.pop()).items():
                    for path, entry in files.items():
                        paths.setdefault(path[-37:-5], []).append((ref, path, entry))
            found: dict[str, dict[str, Entry]] = {}
            for ref, path, entry in (one for name in wanted for one in paths.get(name, ())):
                found.setdefault(ref, {})[path] = entry
            self._read(found)
            # One that was read for another reason may have sources that were not.
            pending = [s for n in names & self.known.keys() for s in self.known[n].derived_from]

    def filed_under(self, kind: str, subject: str) -> set[str]:
        return {path for files in self.files(_folder(kind, subject)).values() for path in files}

    def of_kind(self, *kinds: str) -> list[Claim]:
        """With no kind, every claim."""
        return self._read(self.files(*kinds))

    def find(self, prefix: str) -> Claim:
        prefix = prefix.strip().lower()
        files = {
            ref: {p: e for p, e in shelf.items() if p.rpartition("-")[2].startswith(prefix)}
            for ref, shelf in (self.files().items() if len(prefix) >= _SHORTEST_ID else ())
        }
        if len(found := self._read(files)) != 1:
            which = f"{len(found)} claims begin with" if found else "there is no claim"
            hint = "list them with gitgate log; fetch other clones' with gitgate sync"
            raise UsageError(f"{which} {prefix!r}", hint)
        return found[0]

    def lineage(self, claim: Claim) -> list[Claim]:
        """The claim and all that it derives from, as far as those have been read."""
        found, known = {claim.id: claim}, self.known
        pending = list(claim.derived_from)
        while pending:
            if (source := pending.pop()) in known and source not in found:
                found[source] = known[source]
                pending += known[source].derived_from
        return list(found.values())

    def descendants(self, root: Claim) -> list[Claim]:
        """All that derive from a claim, oldest first."""
        claims, children = self.of_kind(), defaultdict(list)
        for claim in claims:
            for source in claim.derived_from:
                children[source].append(claim.id)
        below = reachable(children[root.id], children)
        return sorted((c for c in claims if c.id in below), key=lambda claim: claim.observed_at)

    def is_own(self, claim: Claim) -> bool:
        return claim.id in self._own

    def is_shared(self, claim: Claim) -> bool:
        return claim.id in self._shared

    def _read(self, files: dict[str, dict[str, Entry]], newest: int | None = None) -> list[Claim]:
        found: dict[str, Claim] = {}
        for ref, shelf in files.items():
            paths = sorted(filter(FILED, shelf), key=lambda p: p.rpartition("/")[2], reverse=True)
            wanted = {shelf[path].oid: path for path in paths[:newest]}
            for oid, content in ledger.read_all(self.repo, wanted):
                if claim := claim_in(wanted[oid], content):
                    found.setdefault(claim.id, claim)
                    (self._own if ref == OWN else self._shared).add(claim.id)
        self.known |= found
        return list(found.values())

    def attachments(self, names: Iterable[str]) -> dict[str, bytes]:
        """Those that are here, and unaltered."""
        paths = set(map(attachment_path, names))
        if not paths:
            return {}
        oids = {
            entry.oid
            for files in self._near(paths).values()
            for path, entry in files.items()
            if path in paths
        }
        return {attachment_id(data): data for _, data in ledger.read_all(self.repo, oids)}

    def _near(self, paths: set[str]) -> dict[str, dict[str, Entry]]:
        """The attachments in the same folders as these."""
        return self.files(*{path.rpartition("/")[0] for path in paths}) if paths else {}

    def draft(self, kind: str, statement: object, scope: dict[str, str], **fields: Any) -> Claim:
        """A claim made here and now."""
        fields.setdefault("depends", {})
        return Claim(
            kind=kind,
            statement=msgspec.to_builtins(statement),
            scope={key: storable(text) for key, text in scope.items()},
            issuer=storable(self.repo.config("user.email") or "unknown"),
            observed_at=round(time.time(), 3),
            **fields,
        )

    def signed(self, claim: Claim) -> Claim:
        """As it is, where git has no SSH signing key."""
        if not (key := signatures.signing_key(self.repo)):
            return claim
        signature = signatures.sign(self.repo, key, claim.payload)
        return msgspec.structs.replace(claim, signature=signature)

    def add(
        self,
        claim: Claim,
        *subjects: str,
        trees: Sequence[str] = (),
        attachments: Sequence[bytes] = (),
    ) -> Claim:
        self.forget()
        # Order must survive a clock that is set back: the latest run is the one that counts.
        earlier = self.files(*(_folder(claim.kind, subject) for subject in subjects)).get(OWN, {})
        times = (int(match["time"]) + 1 for match in map(FILED, earlier) if match)
        files = filed(claim, subjects, max([int(claim.observed_at * 1000), *times]))
        attached = {attachment_path(attachment_id(data)): data for data in attachments}
        stored = self._near(set(attached)).get(OWN, {})
        files |= {path: data for path, data in attached.items() if path not in stored}
        files |= {} if FORMAT in self._shelves.get(OWN, ("", ""))[1] else {FORMAT: b""}
        keep_trees(self.repo, *trees)  # First, so that no claim rests on an unkept tree.
        if self.repo.is_read_only and claim.kind == "run":
            spool.put(self.repo, claim.id, files, trees)
        else:
            ledger.change(self.repo, OWN, lambda: ledger.blobs(self.repo, files))
        self.forget()
        self.known[claim.id] = claim
        self._own.add(claim.id)
        return claim

    def remove(self, paths: set[str], *folders: str) -> None:
        """From both refs. `folders`, if given, hold the paths, and only those are listed."""
        for ref, files in self.files(*folders).items() if paths else ():
            if gone := dict.fromkeys(paths.intersection(files)):
                ledger.change(self.repo, ref, gone.copy)

    def forget(self) -> None:
        """The next look-up sees what has been written since."""
        vars(self).pop("_shelves", None)


def reachable(start: Iterable[str], links: Mapping[str, Iterable[str]]) -> set[str]:
    """These ids, and all that their links lead to."""
    found, pending = set(), list(start)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += links.get(name, ())
    return found


def filing_order(claim: Claim) -> float:
    """Newest first."""
    return -claim.observed_at


def attachment_path(name: str) -> str:
    return f"{ATTACHMENTS}/{name[:2]}/{name}"
