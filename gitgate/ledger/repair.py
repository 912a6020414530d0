"""`doctor --repair`: rebuilds a damaged ledger so that it allows no more than it did."""

from gitgate.claims.record import decode
from gitgate.errors import GateError
from gitgate.git import ledger, salvage
from gitgate.git.damage import damaged_refs
from gitgate.git.ledger import OWN, SHARED
from gitgate.git.remote import default_remote
from gitgate.git.repo import Repo
from gitgate.ledger.retention import attachment_of
from gitgate.ledger.store import FILED, FORMAT, Ledger, require_format
from gitgate.ledger.sync import erase, pull
from gitgate.ledger.trust import MISDATING, REVOCATION
from gitgate.shapes import Exchange
from gitgate.trees import Entry

# These can only make the gate ask for more. A pass is not among them: what was lost may be the
# failure that came after it.
_MARKS = (REVOCATION, MISDATING)
_RESTRICTING = (*_MARKS, "assumption", "landing")


def repair(repo: Repo) -> list[str]:
    """Returns what was done, a line each."""
    if not (damaged := damaged_refs(repo)):
        return []
    repo.require_writable("repair the ledger")
    rescued = _rescued(repo) if damaged.keys() & {OWN, SHARED} else {}
    done = []
    for ref in damaged:
        files = {**rescued.get(ref, {}), **ledger.blobs(repo, {FORMAT: b""})}
        commit = ledger.commit_of(repo, ledger.edited(repo, "", files))
        salvage.force(repo, ref, commit, deletes=ref not in rescued)
        claims = {match["id"] for match in map(FILED, files) if match}
        kept = f"{len(claims):,} claim(s), and without its runs and approvals"
        done.append(f"rebuilt {ref} with {kept}" if ref in rescued else f"removed {ref}")
    if OWN in damaged:
        done.append("an assumption, revocation or note that was never synced may be lost")
    erase(Ledger(repo))
    return [*done, *(_fetch_shared(repo) if rescued else ())]


def _rescued(repo: Repo) -> dict[str, dict[str, Entry]]:
    """By ref, from every version that is left: a ref that was emptied no longer names the last."""
    own_tip, shared_tip = (repo.ask("rev-parse", "-q", "--verify", ref) for ref in (OWN, SHARED))
    commits = [*filter(None, (own_tip, shared_tip)), *salvage.ledger_commits(repo)]
    folders = {commit: salvage.readable_entries(repo, commit) for commit in commits}
    require_format(name for tip in (own_tip, shared_tip) if tip for name in folders[tip])
    # Others' claims must not become this clone's. Only its own ledger holds candidates.
    own = [c for c in commits if c == own_tip or "candidate" in folders[c]]
    ours, theirs = (salvage.readable_files(repo, some) for some in (own, folders.keys() - own))
    notes = ledger.read_all(repo, (entry.oid for entry in _of_kinds(ours, "note").values()))
    words = {attachment_of(note) for _, data in notes if (note := decode(data))}
    return {
        OWN: {
            **_of_kinds(theirs, *_MARKS),
            **_of_kinds(ours, *_RESTRICTING, "candidate", "note"),
            **{path: entry for path, entry in ours.items() if path in words},
        },
        SHARED: _of_kinds(theirs, *_RESTRICTING),
    }


def _of_kinds(files: dict[str, Entry], *kinds: str) -> dict[str, Entry]:
    return {path: entry for path, entry in files.items() if path.partition("/")[0] in kinds}


def _fetch_shared(repo: Repo) -> list[str]:
    try:
        if remote := default_remote(repo):
            pull(repo, remote, counts := Exchange())
            return [f"received {counts.received:,} claim(s) from {remote}"]
    except GateError as error:
        return [f"shared claims may be missing until you run gitgate sync: {error.message}"]
    return []
