"""Learning a remote's branches without moving any ref.

A fetch that moved a remote-tracking ref would defeat the user's next `--force-with-lease`.
"""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from gitgate.errors import UnknownStateError, UnreachableError, UsageError
from gitgate.git.damage import require_sound
from gitgate.git.repo import Repo, as_lines, reason

_DEFAULT_WAIT = 15.0
_TRANSFER_FACTOR = 20  # A fetch has data to move; a listing has next to none.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_FETCH = (
    *("fetch", "--quiet", "--no-auto-gc", "--refmap=", "--no-tags"),
    *("--no-write-fetch-head", "--no-recurse-submodules"),
)
_listings: ContextVar[dict[str, str] | None] = ContextVar("listings", default=None)
_depth: ContextVar[int | None] = ContextVar("depth", default=None)


@contextmanager
def asking_once() -> Iterator[None]:
    """Within this, one listing of a remote answers every question about its refs."""
    token = _listings.set({})
    try:
        yield
    finally:
        _listings.reset(token)


@contextmanager
def fetching_tips_only() -> Iterator[None]:
    """Within this, a commit comes without its history. It would make a full clone shallow."""
    token = _depth.set(1)
    try:
        yield
    finally:
        _depth.reset(token)


def default_remote(repo: Repo) -> str | None:
    """`upstream` in a fork, else `origin`, else the only remote."""
    names = repo.git("remote").splitlines()
    if len(names) > 1 and not {"upstream", "origin"} & set(names):
        hint = f"pass --target {names[0]}/BRANCH"
        raise UsageError(f"there are {len(names)} remotes and none is called origin", hint)
    return next((name for name in ("upstream", "origin", *names) if name in names), None)


def default_branch(repo: Repo, remote: str) -> tuple[str, str] | None:
    """The name and commit of the remote's default branch now; None if it has none."""
    listing = _listing(repo, remote, "HEAD")
    name = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.MULTILINE)
    tip = re.search(r"^(\w+)\tHEAD$", listing, re.MULTILINE)
    return (name[1], tip[1]) if name and tip else None


def ref_tip(repo: Repo, remote: str, ref: str) -> str | None:
    found = re.search(rf"^(\w+)\t{re.escape(ref)}$", _listing(repo, remote, ref), re.MULTILINE)
    return found[1] if found else None


def refs(repo: Repo, remote: str, *patterns: str) -> dict[str, str]:
    """At least those that match a pattern, and with none, all."""
    rows = re.findall(r"^(\w+)\t(refs/.+)$", _listing(repo, remote, *patterns), re.MULTILINE)
    return {ref: sha for sha, ref in rows}


def _listing(repo: Repo, remote: str, *patterns: str) -> str:
    ask = ("ls-remote", "--symref", "--", remote)
    if (listings := _listings.get()) is None:
        return contact(repo, remote, *ask, *patterns)
    if remote not in listings:
        listings[remote] = contact(repo, remote, *ask)
    return listings[remote]


def is_partial(repo: Repo) -> bool:
    """Whether a remote has promised objects that this clone may lack."""
    return any(repo.common_dir.glob("objects/pack/*.promisor"))


def fetch(
    repo: Repo, remote: str, wanted: Sequence[str], depth: int | None = None, *, whole: bool = False
) -> None:
    """`whole` sets a partial clone's filter aside."""
    flags = [*([f"--depth={depth}"] if depth else []), *(["--no-filter"] if whole else [])]
    contact(repo, remote, *_FETCH, *flags, "--", remote, *wanted)


def fetch_objects(repo: Repo, remote: str, oids: Sequence[str]) -> None:
    """As git asks a promisor: naming no commit that it has, which would imply their objects."""
    command = ("-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--filter=blob:none", "--stdin")
    contact(repo, remote, *command, "--", remote, stdin=as_lines(oids))


def fetch_commit(repo: Repo, remote: str, commit: str, ref: str = "") -> None:
    """`ref` holds the commit, and is asked for where a server hands out only its tips."""
    # In a partial clone, `--objects` would fetch each absent blob by itself.
    walk = "--missing=print" if is_partial(repo) else "--objects"
    if repo.plain.ask("rev-list", "--quiet", walk, commit, "--not", "--all") == "":
        return
    whole = ref.startswith("refs/gitgate/")  # Every file of a ledger is about to be read.
    try:
        fetch(repo, remote, [commit], _depth.get(), whole=whole)
    except UnknownStateError as error:
        if not ref or ref_tip(repo, remote, ref) == commit:
            raise
        fetch(repo, remote, [ref], whole=whole)
        if not repo.find_commit(commit):
            raise error from None


def contact(repo: Repo, remote: str, *args: str, stdin: bytes = b"") -> str:
    is_transfer = args[0] != "ls-remote"
    done = exchange(repo, remote, repo.command(*args), is_transfer=is_transfer, stdin=stdin)
    if done.returncode:
        require_sound(repo)  # Git ends a fetch at any ref that it cannot read.
        name, cause = without_secrets(remote), without_secrets(reason(done.stderr))
        raise UnreachableError(f"cannot reach {name}: {cause}", f"check with git ls-remote {name}")
    return os.fsdecode(done.stdout)


def exchange(
    repo: Repo,
    remote: str,
    command: list[str],
    *,
    is_transfer: bool,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """Runs a git command that talks to `remote`: never prompting, and for a bounded time."""
    wait = _wait() * (_TRANSFER_FACTOR if is_transfer else 1)
    with subprocess.Popen(
        command,
        cwd=repo.folder,
        env={**repo.plain.environment(), **_NO_PROMPTS, **(env or {})},
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # Without a terminal, ssh cannot ask for a password either.
    ) as process:
        try:
            out, err = process.communicate(stdin or None, timeout=wait)
        except subprocess.TimeoutExpired:
            message = f"{without_secrets(remote)} did not answer in {wait:g} s"
            hint = "try again, or allow longer with GITGATE_TIMEOUT=SECONDS"
            raise UnreachableError(message, hint) from None
        finally:
            if process.returncode is None:
                _end(process)
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Asks first, so that git can remove its lock files."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.communicate(timeout=1)


def without_secrets(text: str) -> str:
    return re.sub(r"//[^/@]*@", "//", text)


def _wait() -> float:
    text = os.environ.get("GITGATE_TIMEOUT") or str(_DEFAULT_WAIT)
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text):
        raise UsageError(f"GITGATE_TIMEOUT is {text!r}", "set it to a number of seconds")
    return float(text)
