"""Runs in one file, with all that another clone needs to build on them."""

from collections.abc import Sequence

import msgspec

from gitgate.claims.record import Claim
from gitgate.claims.runs import Run, attachment_id
from gitgate.errors import UsageError
from gitgate.evidence import installed
from gitgate.git import history, ledger
from gitgate.git.keeping import pack_trees, unpack
from gitgate.git.repo import Repo
from gitgate.ledger.retention import attachments_of
from gitgate.ledger.store import ATTACHMENTS, FILED, FORMAT, Ledger, attachment_path, claim_in


class _Bundle(msgspec.Struct):
    files: dict[str, bytes]  # of the ledger, by path
    objects: bytes  # a git pack of what the runs' trees add to their targets'
    installed: list[list[str]]  # the distributions that runs used from outside the repository


def write_bundle(store: Ledger, runs: Sequence[Claim]) -> bytes:
    """`store` must have read the runs' lineage. Of that, the claims go along and no results."""
    repo, said = store.repo, [run for claim in runs if (run := claim.said(Run))]
    ids = {claim.id for run in runs for claim in store.lineage(run)}
    attached = attachments_of(store, runs)
    entries = {
        path: entry.oid
        for shelf in store.files("run", ATTACHMENTS).values()
        for path, entry in shelf.items()
        if path in attached or ((match := FILED(path)) and match["id"] in ids)
    }
    contents = dict(ledger.read_all(repo, set(entries.values())))
    present = history.existing(repo, {oid for run in said for oid in (run.tree, run.target)})
    pairs = [run for run in said if {run.tree, run.target} <= present]
    bundle = _Bundle(
        {path: contents[oid] for path, oid in entries.items() if oid in contents},
        pack_trees(repo, {run.tree for run in pairs}, {run.target for run in pairs}),
        [installed.distributions(repo, claim.depends) for claim in runs],
    )
    return msgspec.msgpack.encode(bundle)


def read_bundle(repo: Repo, data: bytes) -> set[str]:
    """Files a bundle's runs with the shared claims, and returns their ids. It trusts none."""
    try:
        bundle = msgspec.msgpack.decode(data, type=_Bundle)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"it is no bundle of runs: {error}", "let the next job replace it"
        ) from None
    runs = {
        path: claim.id
        for path, content in bundle.files.items()
        if FILED(path) and (claim := claim_in(path, content)) and claim.kind == "run"
    }
    files = {
        path: content
        for path, content in bundle.files.items()
        if path in runs or path == attachment_path(attachment_id(content))
    }
    unpack(repo, bundle.objects)
    for distributions in bundle.installed:
        installed.note(repo, distributions)
    if runs:
        ledger.change(repo, ledger.SHARED, lambda: ledger.blobs(repo, files | {FORMAT: b""}))
    return set(runs.values())
