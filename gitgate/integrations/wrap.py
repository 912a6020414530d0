"""`run`: a command with gitgate before and after it, and otherwise as if it were not there."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.repo import Repo, config_variables
from gitgate.integrations.githooks import STRICT_VARIABLE
from gitgate.integrations.install import hooks_folder, is_ours, shim_place, write_hook

_COMMIT_HOOK = "prepare-commit-msg"
_RELAYED = (
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGINT,
    signal.SIGQUIT,
)


def is_commit(command: list[str]) -> bool:
    return os.path.basename(command[0]) == "git" and "commit" in command


def makes_commits(command: list[str]) -> bool:
    """aider commits each edit, with `--no-verify`, which does not skip the hook that is used."""
    return is_commit(command) or any(Path(w).stem in ("aider", "aider-chat") for w in command)


def run_wrapped(command: list[str], env: Mapping[str, str]) -> int:
    """The command's exit code; negative if a signal ended it."""
    try:
        child = subprocess.Popen(command, env={**os.environ, **env}, close_fds=False)
    except OSError as error:
        raise UsageError(
            f"cannot run {command[0]}: {error.strerror}", "check its name and the PATH"
        ) from None

    def relay(number: int, _: object) -> None:
        # A terminal signals the whole foreground group; relaying would be a second Ctrl-C.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_foreground():
            child.send_signal(number)

    before = {number: signal.signal(number, relay) for number in _RELAYED}
    try:
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def commit_gate(repo: Repo, strict: bool, commits: bool) -> Iterator[dict[str, str]]:
    """The environment in which git asks gitgate before each commit, `init` or not."""
    env, real = {STRICT_VARIABLE: os.fspath(repo.common_dir)} if strict else {}, hooks_folder(repo)
    is_installed = is_ours(shim_place(real / _COMMIT_HOOK)) and repo.config("gitgate.python")
    if is_installed or not (strict or commits):
        yield env
        return
    with tempfile.TemporaryDirectory(prefix="gitgate-") as name:
        folder = Path(name)
        for hook in real.iterdir() if real.is_dir() else ():
            if hook.is_file() and os.access(hook, os.X_OK):
                (folder / hook.name).write_text(
                    f'#!/bin/sh\nexec {shlex.quote(os.fspath(hook))} "$@"\n'
                )
                (folder / hook.name).chmod(0o755)
        write_hook(folder, _COMMIT_HOOK)
        settings = os.fspath(folder / "config")
        repo.git("config", "--file", settings, "core.hooksPath", name)
        repo.git("config", "--file", settings, "gitgate.python", sys.executable)
        # Conditional, so that other repositories that the command touches keep their own hooks.
        pattern = "".join(f"\\{c}" if c in "*?[\\" else c for c in os.fspath(repo.git_dir))
        yield env | config_variables(f"includeIf.gitdir:{pattern}.path", settings)
