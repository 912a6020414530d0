"""Which branch the work will land on, where that branch is, and whose policy applies."""

import hashlib
import os
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gitgate.claims.policy import Policy, parse_policy
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git import remote as remotes
from gitgate.git import shallow
from gitgate.git.future import Future
from gitgate.git.objects import changed_paths, read_file
from gitgate.git.private import CACHE, existing_dirs
from gitgate.git.repo import Repo
from gitgate.languages.roles import POLICY_FILE
from gitgate.ledger.trust import ClaimTrust, place_here

_CI_TARGETS = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_USUAL_NAMES = ("main", "master", "trunk", "develop")


@dataclass(frozen=True)
class Target:
    ref: str  # as the user would write it
    sha: str
    remote: str | None = None
    branch: str = ""


def may_deepen(repo: Repo) -> bool:
    """A runner's clone is shallow by default; a person's is so by choice, and is left alone."""
    is_runner = "true" in map(os.environ.get, ("GITHUB_ACTIONS", "GITLAB_CI"))
    return is_runner and bool(shallow.boundary(repo))


def fetching_sparingly(repo: Repo) -> AbstractContextManager[None]:
    """A plain fetch into a runner's clone would bring all history; it is deepened later."""
    return remotes.fetching_tips_only() if may_deepen(repo) else nullcontext()


def find_target(repo: Repo, named: str | None, head: str | Future[str], *, online: bool) -> Target:
    """The flag, else CI, else the default branch's policy, else the default branch.

    `head` is the patch's tree, whose policy stands in where the default branch has none.
    """
    if named:
        return _named(repo, named, online)
    remote = remotes.default_remote(repo)
    if remote is None:
        if named := policy_target(repo, head):
            return _named(repo, named, online)
        local = next(
            (name for name in _USUAL_NAMES if repo.find_commit(f"refs/heads/{name}")), "BRANCH"
        )
        hint = f"name a local branch with --target {local}, or git remote add origin URL"
        raise UsageError("this repository has no remote to take the target from", hint)
    if branch := next(filter(None, map(os.environ.get, _CI_TARGETS)), None):
        return _on_remote(repo, remote, branch, online)
    default = _default_branch(repo, remote, online)
    named = policy_target(repo, default.sha if default else head, head)
    if default and named in (None, default.ref, default.branch):
        return default
    if named is None:
        message = f"cannot tell which branch of {remote} is the default"
        raise UsageError(message, f"pass --target {remote}/BRANCH, or set target in {POLICY_FILE}")
    # The policy is shared by all clones, so its `origin` means whichever remote this one uses.
    known = any(named.startswith(f"{name}/") for name in repo.git("remote").split())
    return (
        _named(repo, named, online)
        if known
        else _on_remote(repo, remote, named.removeprefix("origin/"), online)
    )


def refreshed(repo: Repo, target: Target) -> Target:
    """Where the same branch is now."""
    if target.remote:
        return _on_remote(repo, target.remote, target.branch, online=True)
    return replace(target, sha=repo.commit(f"refs/heads/{target.branch}"))


def policy_target(repo: Repo, *trees: str | Future[str]) -> str | None:
    for given in trees:
        tree = given if isinstance(given, str) else given()
        with suppress(UsageError):  # Reported, with its source, when the policy is loaded.
            if (content := read_file(repo, tree, POLICY_FILE)) is not None:
                return parse_policy(content, POLICY_FILE).target
    return None


def _named(repo: Repo, name: str, online: bool) -> Target:
    ref = repo.full_ref(name)
    for remote in sorted(repo.git("remote").split(), key=len, reverse=True):
        short = ref.removeprefix("refs/remotes/") if ref else name
        is_expression = not ref and repo.find_commit(name)
        if short.startswith(f"{remote}/") and not is_expression:
            return _on_remote(repo, remote, short.removeprefix(f"{remote}/"), online)
    return Target(name, repo.commit(name), branch=ref.removeprefix("refs/heads/"))


def _default_branch(repo: Repo, remote: str, online: bool) -> Target | None:
    if online and (found := remotes.default_branch(repo, remote)):
        _remember(repo, remote, found[0])
        return _learn(repo, remote, *found)
    pointer = repo.ask("symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD") or ""
    names = (_recall(repo, remote), pointer.removeprefix(f"refs/remotes/{remote}/"), *_USUAL_NAMES)
    for branch in filter(None, names):
        if _last_known(repo, remote, branch):
            return _on_remote(repo, remote, branch, online)
    return None


def _on_remote(repo: Repo, remote: str, branch: str, online: bool) -> Target:
    if not online:
        if sha := _last_known(repo, remote, branch):
            return Target(f"{remote}/{branch}", sha, remote, branch)
        raise UnknownStateError(f"{remote}/{branch} was never fetched", f"run git fetch {remote}")
    if sha := remotes.ref_tip(repo, remote, f"refs/heads/{branch}"):
        return _learn(repo, remote, branch, sha)
    raise UsageError(f"{remote} has no branch {branch!r}", f"list them with git ls-remote {remote}")


def _learn(repo: Repo, remote: str, branch: str, sha: str) -> Target:
    if repo.find_commit(f"refs/remotes/{remote}/{branch}") != sha:
        remotes.fetch_commit(repo, remote, sha, f"refs/heads/{branch}")
    _remember(repo, f"{remote}/{branch}", sha)
    return Target(f"{remote}/{branch}", sha, remote, branch)


def _last_known(repo: Repo, remote: str, branch: str) -> str | None:
    """The remote-tracking ref, or what gitgate itself last saw, if that is newer."""
    tracking = repo.find_commit(f"refs/remotes/{remote}/{branch}")
    seen = repo.find_commit(_recall(repo, f"{remote}/{branch}"))
    if seen and (not tracking or repo.is_ancestor(tracking, seen)):
        return seen
    # A bare clone, and each worktree of one, keeps the remote's branches as its own.
    is_mirror = not repo.config(f"remote.{remote}.fetch")
    return tracking or (repo.find_commit(f"refs/heads/{branch}") if is_mirror else None)


def _note(repo: Repo, key: str) -> Path:
    return repo.cache_dir / f"seen-{hashlib.sha256(os.fsencode(key)).hexdigest()[:16]}"


def _remember(repo: Repo, key: str, value: str) -> None:
    with suppress(OSError):
        repo.cache_dir.mkdir(exist_ok=True)
        _note(repo, key).write_bytes(os.fsencode(value))


def _recall(repo: Repo, key: str) -> str:
    """Also what a process outside this one's sandbox saw."""
    own = _note(repo, key)
    notes = {own, *(folder / CACHE / own.name for folder in existing_dirs(repo.common_dir))}
    with suppress(OSError, ValueError):
        newest = max(filter(Path.exists, notes), key=os.path.getmtime)
        return os.fsdecode(newest.read_bytes()).replace("\0", "")
    return ""


def policy_on(repo: Repo, target: Target) -> Policy:
    content = read_file(repo, target.sha, POLICY_FILE)
    return parse_policy(content or b"", f"{POLICY_FILE} on {target.ref}")


def load_policy(repo: Repo, target: Target, merged: str, head: str) -> tuple[Policy, str]:
    """The policy that binds a patch, and a note if that is not the target's."""
    theirs, landing = read_file(repo, target.sha, POLICY_FILE), read_file(repo, merged, POLICY_FILE)
    if landing == theirs:
        return policy_on(repo, target), ""
    # The head's own, where git could not merge the two.
    ours = (
        read_file(repo, head, POLICY_FILE)
        if landing and b"\n<<<<<<< " in b"\n" + landing
        else landing
    )
    proposed = parse_policy(ours or b"", POLICY_FILE)
    if theirs is None:
        return proposed.under(Policy()), f"{target.ref} has no policy, so this patch's is used"
    try:
        standing = policy_on(repo, target)
    except UsageError:
        if ours is None and changed_paths(repo, target.sha, merged) != [POLICY_FILE]:
            raise
        note = f"the policy on {target.ref} cannot be read, so this patch's is used"
        return proposed.under(Policy()), note
    if changed_paths(repo, target.sha, merged) == [POLICY_FILE]:
        return proposed.under(standing), "this patch changes only the policy, so its own is used"
    return standing, ""


def known_policy(repo: Repo, *, online: bool = False) -> tuple[Policy, Target | None]:
    """The target's policy, for commands that judge no patch and so can do without a target."""
    try:
        with fetching_sparingly(repo):
            target = find_target(repo, None, repo.head_or_empty(), online=online)
    except GateError as error:
        if online and isinstance(error, UnknownStateError):
            raise
        return Policy(), None
    return policy_on(repo, target), target


def clone_trust(repo: Repo) -> ClaimTrust:
    """The trust that the last known target's policy gives to claims."""
    policy, target = known_policy(repo)
    return ClaimTrust(repo, policy, target.sha if target else None, place_here())
