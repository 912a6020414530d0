"""Where the target takes no direct push, the way to it is a pull request."""

import shlex

from gitgate.candidate.resolve import Situation
from gitgate.git.repo import HEADS

_REFUSED = "gitgate.refusedTarget"  # in the clone's settings


def note_answer(situation: Situation, *, was_refused: bool) -> None:
    """Remembers what the server last said to a direct push."""
    change = (_REFUSED, situation.target.ref) if was_refused else ("--unset", _REFUSED)
    situation.repo.attempt("config", "--local", *change)


def needs_a_pull_request(situation: Situation) -> bool:
    target = situation.target
    return bool(target.remote) and (
        situation.policy.pull_requests or situation.repo.config(_REFUSED) == target.ref
    )


def push_commands(situation: Situation) -> list[str]:
    """What puts the branch on the remote; nothing if it is there as it is."""
    repo, candidate = situation.repo, situation.candidate
    fork = "origin" if "origin" in repo.git("remote").split() else situation.target.remote
    remote = repo.config("remote.pushDefault") or fork or ""
    branch, steps = candidate.ref.removeprefix(HEADS), []
    if branch in (candidate.ref, situation.target.branch):
        steps.append(f"git switch -c {(branch := f'work-{candidate.work.head[:7]}')}")
    pushed = repo.find_commit(f"refs/remotes/{remote}/{branch}")
    if pushed == candidate.commit:
        return []
    # After a rebase. With these flags, git still refuses to drop a commit that was never here.
    is_rewritten = pushed and not repo.is_ancestor(pushed, candidate.work.head)
    force = ["--force-with-lease", "--force-if-includes"] if is_rewritten else []
    return [*steps, shlex.join(["git", "push", *force, "-u", remote, "HEAD"])]


def advice(commands: list[str]) -> str:
    """The same in a sentence."""
    return (
        f"{' && '.join(commands)}, then open a pull request"
        if commands
        else "merge its pull request"
    )
