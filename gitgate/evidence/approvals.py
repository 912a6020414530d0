"""Approvals: a reviewer's word for a patch's content, and for what that depends on."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from gitgate.candidate.resolve import record_candidate
from gitgate.claims.durations import age_limit
from gitgate.claims.evaluate import Current, Status, evaluate
from gitgate.claims.policy import matcher
from gitgate.claims.record import Claim, storable
from gitgate.claims.statements import Approval
from gitgate.drift.findings import label, shown_chain
from gitgate.errors import UsageError
from gitgate.evidence.applicable import APPROVAL, approvals_of, edits_of
from gitgate.evidence.context import Context
from gitgate.git import history
from gitgate.git.merge import replace_files, transplant
from gitgate.git.objects import changed_paths
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta, compare
from gitgate.graph.cones import observers_of
from gitgate.languages.core.facts import digest
from gitgate.languages.roles import Role, role_of
from gitgate.shapes import OwedApproval
from gitgate.trees import Entry, is_under
from gitgate.wording import listed


@dataclass(frozen=True)
class Approved:
    claim: Claim
    said: Approval
    signers: list[str]
    status: Status
    second_look: tuple[str, ...] = ()  # paths and symbols

    @property
    def reviewer(self) -> str:
        return self.signers[0] if self.signers else self.said.reviewer


def _scope(globs: tuple[str, ...]) -> Callable[[str], bool]:
    try:
        return matcher(globs) if globs else lambda _: True
    except ValueError:
        return lambda _: False


def _content(files: dict[str, Entry | None]) -> str:
    return digest(
        f"{storable(path)} {entry and ' '.join(entry)}" for path, entry in sorted(files.items())
    )


def approve(
    context: Context, globs: tuple[str, ...], reviewer: str | None, lifetime: float | None
) -> Approved:
    """Records an approval of the patch, or of its files that match `globs`."""
    situation, store = context.situation, context.trust.ledger
    repo, work = situation.repo, situation.candidate.work
    if situation.merge.conflicts:
        hint = f"rebase onto {situation.target.ref} and resolve it"
        raise UsageError("git cannot merge the patch, so what would land is not known", hint)
    files = {path: context.merged.files.get(path) for path in context.paths}
    covered = {path: files[path] for path in filter(_scope(globs), files)}
    if not covered:
        what = f"no file that matches {', '.join(globs)}" if files else "nothing"
        raise UsageError(
            f"the patch changes {what}", "name the patch with --head, and paths from the root"
        )
    said = Approval(
        storable(reviewer or repo.config("user.email") or "unknown"),
        work.head,
        situation.target.sha,
        work.tree,
        edits_of(context),
        {storable(path): entry and (entry.mode, entry.oid) for path, entry in files.items()},
        tuple(map(storable, globs)),
    )
    depends = {
        "policy": situation.policy.version,
        "patch": _content(covered),
        "cone": situation.merge.tree,
    }
    expires = None if lifetime is None else round(time.time() + lifetime, 3)
    earlier = (
        c.id
        for c, old in approvals_of(context)
        if (old.reviewer, old.paths) == (said.reviewer, said.paths)
    )
    fields = {"depends": depends, "expires": expires, "supersedes": next(earlier, None)}
    claim = context.trust.sealed(store.draft(APPROVAL, said, context.scope, **fields))
    if doubt := context.trust.distrust(claim, None):
        hint = "set gpg.format to ssh and user.signingkey to a key in the target's allowed signers"
        raise UsageError(f"this approval would count for nothing: {doubt}", hint)
    record_candidate(situation)
    store.add(claim, context.scope["base"], said.edits, trees=[situation.merge.tree])
    return evaluate_approval(context, claim, said)


def evaluate_approval(context: Context, claim: Claim, said: Approval) -> Approved:
    trust, policy = context.trust, context.situation.policy.version
    marks = trust.marks(claim)
    current: dict[str, Current] = {}
    look: tuple[str, ...] = ()
    if not marks.revoked and not marks.distrusted:
        current, look = _compare(context, said)
    current["policy"] = Current(policy, "the policy has changed since")
    rules = context.situation.policy.approvals.values()
    covered = list(filter(_scope(said.paths), context.paths))
    ages = [age_limit(r.max_age, "merge") for r in rules if any(map(matcher(r.paths), covered))]
    max_age = min((age for age in ages if age is not None), default=None)
    status = evaluate(claim, current, context.situation.action, time.time(), marks, max_age)
    return Approved(claim, said, trust.signers(claim), status, () if status.holds else look)


def _compare(context: Context, said: Approval) -> tuple[dict[str, Current], tuple[str, ...]]:
    """Compares the patch with the approved one, back on the target that it was approved on."""
    repo, trees, merged = context.repo, context.trees, context.merged
    target, covers = context.target_tree.tree, _scope(said.paths)
    if context.situation.merge.conflicts or not repo.find_commit(said.target):
        is_conflict = context.situation.merge.conflicts
        gone = Current("?", "git cannot merge the patch" if is_conflict else "its target is gone")
        return {"patch": gone, "cone": gone}, ()
    ground = repo.tree(said.target)
    then = trees[merged.tree if ground == target else transplant(repo, target, merged.tree, ground)]
    spelt = {storable(path): path for path in (*trees[ground].files, *then.files)}
    seen = {spelt.get(p, p): Entry(*entry) if entry else None for p, entry in said.files.items()}
    now = {p: then.files.get(p) for p in (*changed_paths(repo, ground, then.tree), *context.paths)}
    # Going back hides a hunk that undoes the drift; going forward again shows it.
    again = merged.tree if ground == target else transplant(repo, ground, then.tree, target)
    undoing = changed_paths(repo, again, merged.tree)
    now |= {path: merged.files.get(path) and Entry("undoing", "") for path in undoing}
    edited = sorted(p for p in {*seen, *now} if seen.get(p, "") != now.get(p, ""))
    blobs = {entry.oid for entry in seen.values() if entry and not entry.is_submodule}
    look: list[str] = edited
    reached: list[str] = []
    if blobs == history.existing(repo, blobs):
        approved = trees[replace_files(repo, ground, seen)]
        own = compare(approved, then)
        look = [n for path in filter(covers, edited) for n in _names(own, path) or [path]]
        reached = _reached(context, compare(approved, merged), covers, set(filter(covers, edited)))
    elif outside := [path for path in edited if not covers(path)]:
        reached = outside  # Without the approved version, what changed in them cannot be told.
    mine = [name for name in look if covers(name.partition("::")[0])]
    content = _content({path: now[path] for path in filter(covers, now)})
    current = {
        "patch": Current(content, f"the patch has changed: {listed(mine, 3)}"),
        "cone": Current(
            merged.tree, (reached and f"it depends on {listed(reached, 3)}, changed since") or ""
        ),
    }
    return current, tuple(dict.fromkeys([*mine, *reached]))


def _reached(
    context: Context, since: Delta, covers: Callable[[str], bool], edited: set[str]
) -> list[str]:
    """Of the changes since the approval, those in the forward cone of the approved part."""
    since = replace(since, changes={n: c for n, c in since.changes.items() if c.path not in edited})
    if not since.changes:
        return []
    patch = compare(context.target_tree, context.merged)
    graph, (patch, since) = graph_of((patch, since))
    own = [n for n, c in patch.changes.items() if covers(c.path) and not c.is_passive]
    cones = observers_of(graph, [since], also=own, lists_tests=False)
    mask = cones.mask(own)
    found = [n for n in sorted(since.changes) if mask & cones.reaching([n])]
    # Code that cannot be seen into may use anything in its package.
    unseen = (patch.changes[n] for n in own if patch.changes[n].kind == "opaque")
    packages = {patch.new.package_of(c.path) for c in unseen if role_of(c.path) == Role.SOURCE}
    found += (
        n
        for n, change in sorted(since.changes.items())
        if not change.is_passive and any(is_under(change.path, p) for p in packages)
    )
    active = [n for n in found if not since.changes[n].is_passive] or found
    return list(shown_chain(active, (since.new, since.old))) or [label(n) for n in active]


def owed_approvals(context: Context, approvals: list[Approved]) -> Iterator[OwedApproval]:
    distrust, given = context.trust.distrust, [a for a in approvals if a.status.holds]
    for name, rule in context.situation.policy.approvals.items():
        trusted = [a for a in given if not distrust(a.claim, rule.signers or None)]
        missing = {}
        for path in filter(matcher(rule.paths), context.paths):
            people = {a.reviewer for a in trusted if _scope(a.said.paths)(path)}
            if len(people) < rule.count:
                missing[path] = rule.count - len(people)
        if missing:
            yield OwedApproval(name, list(missing), rule.signers, max(missing.values()))


def _names(delta: Delta, path: str) -> tuple[str, ...]:
    changed = (n for n, c in delta.changes.items() if c.path == path and not c.is_passive)
    return shown_chain(changed, (delta.new, delta.old))
