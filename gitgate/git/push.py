"""Moving a branch, here or on a remote, on condition that it is still at a known commit."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from gitgate.errors import UnknownStateError
from gitgate.git.remote import exchange, without_secrets
from gitgate.git.repo import Repo

LANDING_VARIABLE = "GITGATE_LANDING"  # tells gitgate's pre-push hook which commit is judged already
_CONTENDED = re.compile(
    r"stale info|fetch first|failed to (update ref|lock)|cannot lock ref|incorrect old value"
    r"|reference already exists"
).search
_DENIED = re.compile(
    r"denied|not enabled|\b40[13]\b|authenticat|could not read Username", re.I
).search


@dataclass(frozen=True)
class Reply:
    """What git said. Only reading the branch back shows what happened."""

    kind: Literal["accepted", "contended", "refused", "lost"]
    lines: tuple[str, ...] = ()
    is_the_servers: bool = False  # a refusal by a rule of the server's, other than gitgate's hook


def push(repo: Repo, remote: str, ref: str, old: str, new: str) -> Reply:
    flags = ["--porcelain", "--no-follow-tags", f"--force-with-lease={ref}:{old}"]
    if not ref.startswith("refs/heads/"):  # The user's hooks and settings are about code.
        flags += ["--no-verify", "--no-recurse-submodules"]
    # Not `repo.command`: its options would reach the user's hook, and switch off its globs.
    command = ["git", "push", *flags, "--", remote, f"{new}:{ref}"]
    env = {LANDING_VARIABLE: new, "LANGUAGE": "en"}
    try:
        done = exchange(repo, remote, command, is_transfer=True, env=env)
    except UnknownStateError as error:
        return Reply("lost", (error.message,))
    if not done.returncode:
        return Reply("accepted")
    out, err = os.fsdecode(done.stdout), os.fsdecode(done.stderr)
    rejection = f"!\t{new}:{ref}\t"
    status = next(iter(re.findall(f"{re.escape(rejection)}(.*)", out)), "")
    lines = _worth_showing(f"{err}\n{out.replace(rejection, '')}")
    if _CONTENDED(status):
        return Reply("contended", lines)
    # With no status, 1 is the user's pre-push hook and anything else is the connection.
    is_refusal = "rejected]" in status if status else done.returncode == 1 or _DENIED(err)
    is_remote = "[remote rejected]" in status or (done.returncode != 1 and is_refusal)
    is_the_servers = bool(is_remote) and "remote: gitgate push to " not in err
    return Reply("refused" if is_refusal else "lost", lines, is_the_servers)


def swap(repo: Repo, branch: str, old: str, new: str) -> Reply:
    done = repo.plain.attempt("update-ref", "-m", "gitgate land", f"refs/heads/{branch}", new, old)
    if not done.returncode:
        return Reply("accepted")
    is_raced = repo.find_commit(f"refs/heads/{branch}") != old or b".lock" in done.stderr
    return Reply("contended" if is_raced else "refused", _worth_showing(os.fsdecode(done.stderr)))


def _worth_showing(text: str) -> tuple[str, ...]:
    noise = re.compile(r"To \S.*|Done|remote:|error: failed to push some refs.*|").fullmatch
    lines = map(str.strip, without_secrets(text).split("\n"))
    return tuple(line for line in lines if not noise(line))
