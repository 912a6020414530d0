"""The gate, applied to the pushes and pull request merges of a shell line before any of it runs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git.remote import default_remote, fetch_commit, ref_tip
from gitgate.git.repo import Repo
from gitgate.git.workspace import current_branch
from gitgate.integrations.agents.gitline import Git, is_gated, pull_request
from gitgate.integrations.agents.shell import UNKNOWN, Command
from gitgate.integrations.githooks import Ruling, pre_push
from gitgate.workflows.audit import note_judgement, noting_unknown
from gitgate.workflows.candidate import Request, establish, record_candidate
from gitgate.workflows.check import REPLAN, check
from gitgate.workflows.target import find_target

_HEADS = "refs/heads/"
_ALONE = "run it as a command of its own, with its folder and branch written out"


@dataclass
class _Checkout:
    """What the earlier commands of the line will have done to it."""

    repo: Repo
    branch: str
    start: str = "HEAD"
    has_committed: bool = False
    has_pushed: bool = False
    merged: list[str] = field(default_factory=list)

    def follow(self, git: Git) -> None:
        commits = [word for word in git.operands if _is_commit(self.repo, word)]
        if git.verb in ("checkout", "switch"):
            flags = ("-b", "-B", "-c", "-C", "--create")
            created = next(filter(None, map(git.options.get, flags)), "")
            if commits and commits == git.operands and commits[0] != self.branch:
                self.branch, self.start, self.merged = commits[0], commits[0], []
            self.branch = created or self.branch
        elif git.verb == "commit":
            self.has_committed = True
        elif git.verb != "reset":
            self.merged += commits
        elif git.has("--hard") and commits:
            self.start, self.merged, self.has_committed = commits[0], [], False

    def heads(self, source: str) -> list[str | None]:
        """What a push of `source` will carry. None is the workspace."""
        if source not in ("HEAD", "@", self.branch, _HEADS + self.branch):
            return [source]
        is_workspace = self.has_committed and self.repo.root is not None
        if is_workspace and self.repo.find_commit(self.start) == self.repo.find_commit("HEAD"):
            return [None, *self.merged]
        return [self.start, *self.merged, *([None] if is_workspace else [])]


def rulings(steps: list[Command | Git]) -> Iterator[Ruling]:
    checkouts: dict[Path, _Checkout] = {}
    is_lost = False
    for step in steps:
        is_lost |= isinstance(step, Command) and step.words[:3] == ["gh", "pr", "checkout"]
        moves = ("checkout", "switch", "commit", "merge", "cherry-pick", "reset")
        if not is_gated(step) and not (isinstance(step, Git) and step.verb in moves):
            continue
        if is_lost or UNKNOWN in step.folder or not os.path.isdir(step.folder):
            if is_gated(step):
                raise UnknownStateError("cannot tell which checkout this would run in", _ALONE)
            continue
        try:
            repo = Repo.discover(Path(step.folder))
        except UsageError as error:
            if isinstance(step, Git) and "not a git repository" in error.message:
                continue  # Git will say so itself.
            raise
        branch = current_branch(repo).removeprefix(_HEADS)
        checkout = checkouts.setdefault(repo.git_dir, _Checkout(repo, branch))
        if isinstance(step, Command):
            yield from _merge(checkout, step)
        elif is_gated(step):
            yield from _push(checkout, step)
        else:
            checkout.follow(step)


def _is_commit(repo: Repo, word: str) -> bool:
    return UNKNOWN not in word and not word.startswith("-") and bool(repo.find_commit(word))


def _push(checkout: _Checkout, git: Git) -> Iterator[Ruling]:
    if git.has("-n", "--dry-run") and not git.has("--no-dry-run"):
        return
    if git.has("-d", "--delete", "-h", "--help"):
        return
    if any(UNKNOWN in word for word in git.operands):
        raise UnknownStateError("cannot tell what this would push, or where", _ALONE)
    repo, own, checkout.has_pushed = checkout.repo, f"branch.{checkout.branch}", True
    remote = (
        next(iter(git.operands), git.options.get("--repo"))
        or git.setting(f"{own}.pushRemote", "remote.pushDefault", f"{own}.remote")
        or "origin"
    )
    url = repo.ask("remote", "get-url", "--push", "--", remote) or remote
    for refspec in _refspecs(checkout, git, remote):
        is_forced = refspec[0] == "+" or git.has("-f", "--force", "--force-with-lease", "--mirror")
        source, colon, destination = refspec.removeprefix("+").rpartition(":")
        source = source if colon else destination
        if not source or not (branch := _branch(checkout, git, source, destination, bool(colon))):
            continue
        for head in checkout.heads(source):
            if head is None or not _is_commit(repo, head):
                # A name that the line has yet to create most likely starts here.
                yield _judge(repo, f"push to {branch}", None, branch, is_forced)
                continue
            sha = repo.commit(head)
            for ruling in pre_push(repo, remote, url, f"{head} {sha} {_HEADS}{branch} {'0' * 40}"):
                # Unforced, git refuses to discard commits; and the line may catch up first.
                discards = isinstance(ruling.result, GateError) and ruling.exit_code == REPLAN
                if is_forced or not discards:
                    yield ruling


def _refspecs(checkout: _Checkout, git: Git, remote: str) -> Iterator[str]:
    repo, given = checkout.repo, git.operands[1:]
    if git.has("--all", "--branches", "--mirror"):
        given = [f"{_HEADS}*:{_HEADS}*"]
    elif not given and not git.has("--tags"):
        is_matching = git.setting("push.default") == "matching"
        given = git.config(f"remote.{remote}.push") or [":" if is_matching else checkout.branch]
    words = iter(given)
    for refspec in filter(None, words):
        force, bare = "+" * refspec.startswith("+"), refspec.removeprefix("+")
        if refspec == "tag":
            next(words, None)
        elif bare == ":" or "*" in bare:
            source, _, destination = (f"{_HEADS}*" if bare == ":" else bare).partition(":")
            pattern = re.compile(re.escape(source).replace(r"\*", "(.*)"))
            for ref in repo.git("for-each-ref", "--format=%(refname)").splitlines():
                theirs = repo.find_commit(f"refs/remotes/{remote}/{ref.removeprefix(_HEADS)}")
                if (match := pattern.fullmatch(ref)) and (theirs or bare != ":"):
                    yield f"{force}{ref}:{(destination or source).replace('*', match[1])}"
        elif not refspec.startswith("^"):
            yield refspec


def _branch(checkout: _Checkout, git: Git, source: str, destination: str, is_named: bool) -> str:
    """The remote's branch that is pushed to; "" for a tag or any other ref."""
    if destination in ("HEAD", "@"):
        return checkout.branch
    if not destination.startswith("refs/"):
        if checkout.repo.full_ref(source).startswith("refs/tags/") and not is_named:
            return ""
        if not is_named and git.setting("push.default") in ("upstream", "tracking"):
            destination = git.setting(f"branch.{source}.merge") or destination
    branch = destination.removeprefix("refs/" if destination.startswith(_HEADS) else "")
    return "" if branch.startswith("refs/") else branch.removeprefix("heads/")


def _merge(checkout: _Checkout, command: Command) -> Iterator[Ruling]:
    repo, named = checkout.repo, pull_request(command) or ""
    if UNKNOWN in named:
        raise UnknownStateError("cannot tell which pull request this would merge", _ALONE)
    remote, heads = default_remote(repo), list[str | None]()
    number = re.fullmatch(r"(?:#|.*/pull/)?(\d+)(?:/.*)?", named)
    branch = checkout.branch if number or named in ("", "HEAD") else named.rpartition(":")[2]
    refs = [f"refs/pull/{number[1]}/head"] if number else []
    for ref in refs if checkout.has_pushed else [*refs, _HEADS + branch]:
        if remote and (sha := ref_tip(repo, remote, ref)):
            fetch_commit(repo, remote, sha, ref)
            heads.append(sha)
            branch = branch if ref.startswith(_HEADS) else ""
            break
    if branch == checkout.branch or (branch and not heads and _is_commit(repo, branch)):
        heads += checkout.heads(branch)
    target = find_target(repo, None, "HEAD", online=False)
    has_patch = any(
        not head or not repo.is_ancestor(repo.commit(head), target.sha) for head in heads
    )
    is_guess = bool(number and branch)
    if not heads or (is_guess and branch == target.branch and not has_patch):
        message = f"cannot find the commits of pull request {named}"
        raise UnknownStateError(message, "check it out with gh pr checkout, then merge it")
    # By name where there is one, since a branch's reflog tells its base.
    for head in {head and repo.commit(head): head for head in heads}.values():
        yield _judge(repo, "pull request merge", head, None, is_forced=False)


def _judge(repo: Repo, about: str, head: str | None, branch: str | None, is_forced: bool) -> Ruling:
    """For what git's own hook never sees: a workspace, or a merge, which has no `branch`."""
    is_wip = branch is not None and branch.startswith("wip/")
    is_target = not is_wip
    with suppress(GateError):
        is_target = branch in (None, find_target(repo, None, "HEAD", online=False).branch)
    try:
        with noting_unknown(repo, "push", is_gate=True):
            target = find_target(repo, None, head or "HEAD", online=True)
            is_target = branch in (None, target.branch)
            action = "merge" if is_target else "push"
            record_candidate(situation := establish(repo, Request(None, head, target, action)))
            note_judgement(report := check(situation), is_gate=True)
    except GateError as error:
        blocks = is_target or (isinstance(error, UsageError) and not is_wip)
        return Ruling(about, error, error.exit_code if blocks else 0)
    if is_target and is_forced and report.allowed and report.catch_up:
        message = f"{target.ref} has commits that this push lacks, and would discard"
        return Ruling(about, UsageError(message, " && ".join(report.catch_up)), REPLAN)
    return Ruling(about, report, 0 if is_wip and not is_target else report.exit_code)
