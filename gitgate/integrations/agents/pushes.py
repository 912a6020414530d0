"""The gate, applied to the pushes and pull request merges of a shell line before any of it runs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gitgate.candidate.target import find_target
from gitgate.commands.report import REPLAN
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git.remote import default_remote, fetch_commit, ref_tip
from gitgate.git.repo import HEADS, Repo
from gitgate.git.workspace import current_branch
from gitgate.integrations.agents.gitline import Git, is_gated, pull_request
from gitgate.integrations.agents.shell import UNKNOWN, Command
from gitgate.integrations.githooks import Ruling
from gitgate.integrations.pre_push import judge_push, pre_push

_MOVE_ANY_BRANCH = ("branch", "fetch", "update-ref")
_MOVE_THIS_BRANCH = ("commit", "merge", "pull", "rebase", "cherry-pick", "reset")
_MOVES = ("checkout", "switch", *_MOVE_THIS_BRANCH, *_MOVE_ANY_BRANCH)
_LOST = "cannot tell which checkout this would run in"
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
    moved: dict[str, list[str]] = field(default_factory=dict)  # other branches: where they may go

    def follow(self, git: Git) -> None:
        words = ["@{-1}" if word == "-" else word for word in git.operands]
        ends = (end for word in words for end in re.split(r"\.\.+|:", word))
        commits = [end for end in ends if _is_commit(self.repo, end)]
        if git.verb in ("checkout", "switch"):
            flags = ("-b", "-B", "-c", "-C", "--create")
            created = next(filter(None, map(git.options.get, flags)), "")
            if commits and commits == words and commits[0] != self.branch:
                name = self.repo.full_ref(commits[0]).removeprefix(HEADS) or commits[0]
                self.branch, self.start, self.merged = name, name, self.moved.get(name, [])
            self.branch = created or self.branch
        elif git.verb == "commit":
            self.has_committed = True
        elif git.verb in _MOVE_ANY_BRANCH:
            for name in (word.rpartition(":")[2].removeprefix(HEADS) for word in words):
                self.moved[name] = [*self.moved.get(name, ()), *(c for c in commits if c != name)]
        elif git.verb == "reset" and git.has("--hard") and commits:
            self.start, self.merged, self.has_committed = commits[0], [], False
        else:
            self.merged += self._unlanded(commits)

    def _unlanded(self, commits: list[str]) -> list[str]:
        """Less what the branch or the target has already, which is judged with the branch."""
        tips = list(filter(None, [self.repo.find_commit(self.start)]))
        with suppress(GateError):
            tips.append(find_target(self.repo, None, "HEAD", online=False).sha)
        is_ancestor, sha = self.repo.is_ancestor, self.repo.commit
        return [c for c in commits if not any(is_ancestor(sha(c), tip) for tip in tips)]

    def heads(self, source: str) -> list[str | None]:
        """What a push of `source` will carry. None is the workspace."""
        if source not in ("HEAD", "@", self.branch, HEADS + self.branch):
            return [source, *self.moved.get(source.removeprefix(HEADS), ())]
        is_workspace = self.has_committed and self.repo.root is not None
        if is_workspace and self.repo.find_commit(self.start) == self.repo.find_commit("HEAD"):
            return [None, *self.merged]
        return [self.start, *self.merged, *([None] if is_workspace else [])]


def rulings(steps: list[Command | Git], start: str) -> Iterator[Ruling]:
    checkouts: dict[Path, _Checkout] = {}
    is_lost = False
    for step in steps:
        is_lost |= isinstance(step, Command) and step.words[:3] == ["gh", "pr", "checkout"]
        if not is_gated(step) and not (isinstance(step, Git) and step.verb in _MOVES):
            continue
        if is_lost or UNKNOWN in step.folder or not os.path.isdir(step.folder):
            if is_gated(step):
                raise UnknownStateError(_LOST, _ALONE)
            continue
        try:
            repo = Repo.discover(Path(step.folder))
        except UsageError as error:
            if isinstance(step, Command) or "not a git repository" not in error.message:
                raise
            if is_gated(step) and step.folder != start:  # The `cd` may never have run.
                raise UnknownStateError(_LOST, _ALONE) from None
            continue  # Git will say so itself.
        branch = current_branch(repo).removeprefix(HEADS)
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
                found: Iterable[Ruling] = [judge_push(repo, remote, url, None, branch)]
            else:
                found = pre_push(repo, remote, url, f"{head} {repo.commit(head)} {HEADS}{branch} 0")
            yield from (ruling for ruling in found if is_forced or not _only_discards(ruling))


def merge_of_workspace(repo: Repo) -> Ruling | None:
    """The refusal, if the workspace may not land as it is."""
    ruling = judge_push(repo, "", "", None, "")
    return ruling if ruling.exit_code and not _only_discards(ruling) else None


def _only_discards(ruling: Ruling) -> bool:
    """That takes a forced push: otherwise git refuses, or the line catches up first."""
    return isinstance(ruling.result, GateError) and ruling.exit_code == REPLAN


def _refspecs(checkout: _Checkout, git: Git, remote: str) -> Iterator[str]:
    repo, given = checkout.repo, git.operands[1:]
    if git.has("--all", "--branches", "--mirror"):
        given = [f"{HEADS}*:{HEADS}*"]
    elif not given and not git.has("--tags"):
        is_matching = git.setting("push.default") == "matching"
        given = git.config(f"remote.{remote}.push") or [":" if is_matching else checkout.branch]
    words = iter(given)
    for refspec in filter(None, words):
        force, bare = "+" * refspec.startswith("+"), refspec.removeprefix("+")
        if refspec == "tag":
            next(words, None)
        elif bare == ":" or "*" in bare:
            source, _, destination = (f"{HEADS}*" if bare == ":" else bare).partition(":")
            pattern = re.compile(re.escape(source).replace(r"\*", "(.*)"))
            for ref in repo.git("for-each-ref", "--format=%(refname)").splitlines():
                theirs = repo.find_commit(f"refs/remotes/{remote}/{ref.removeprefix(HEADS)}")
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
    branch = destination.removeprefix("refs/" if destination.startswith(HEADS) else "")
    return "" if branch.startswith("refs/") else branch.removeprefix("heads/")


def _merge(checkout: _Checkout, command: Command) -> Iterator[Ruling]:
    repo, named = checkout.repo, pull_request(command) or ""
    if UNKNOWN in named:
        raise UnknownStateError("cannot tell which pull request this would merge", _ALONE)
    remote, heads = default_remote(repo), list[str | None]()
    number = re.fullmatch(r"(?:#|.*/pull/)?(\d+)(?:/.*)?", named)
    branch = checkout.branch if number or named in ("", "HEAD") else named.rpartition(":")[2]
    refs = [f"refs/pull/{number[1]}/head"] if number else []
    for ref in refs if checkout.has_pushed else [*refs, HEADS + branch]:
        if remote and (sha := ref_tip(repo, remote, ref)):
            fetch_commit(repo, remote, sha, ref)
            heads.append(sha)
            branch = branch if ref.startswith(HEADS) else ""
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
        if not _only_discards(ruling := judge_push(repo, "", "", head, "")):
            yield ruling
