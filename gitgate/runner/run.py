"""Runs verifiers on one tree: packages, then `copy`, then `build`, then the command."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from gitgate.claims.policy import Verifier
from gitgate.claims.runs import Results
from gitgate.errors import GateError, UnknownStateError
from gitgate.git.repo import Repo
from gitgate.runner import pool
from gitgate.runner.checkout import Checkout
from gitgate.runner.environment import environment
from gitgate.runner.incremental import IncrementalBuilds
from gitgate.runner.logs import Log, read_logs
from gitgate.runner.packages.provide import Packages, Place, provide
from gitgate.runner.process import Stream, run_bounded
from gitgate.runner.programs import failing_download, missing_program
from gitgate.runner.recording import Choice, Recording
from gitgate.runner.reports import relay_go_events, with_go_events
from gitgate.runner.shards import Shard


@dataclass(frozen=True)
class Ran:
    """`Reported` explains the fields that it has too."""

    step: str  # "build" if it got no further, else "command"
    code: int | None  # None on a time-out
    seconds: float
    results: Results | None = None
    failures: list[str] = field(default_factory=list)
    failed_cases: set[tuple[str, str]] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    logs: list[Log] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # the tree's files that the command changed
    rests_on: list[str] = field(default_factory=list)  # distributions outside the repository

    @property
    def is_clean(self) -> bool:
        return self.code == 0 and not (self.results and self.results.has_failures)


@dataclass(frozen=True)
class Output:
    say: Callable[[str], None]
    stdout: int | None = None  # a file descriptor; None for the process's own
    stderr: int | None = None


@contextmanager
def runner_on(
    repo: Repo, commit: str, output: Output, earlier: Sequence[str] = ()
) -> Iterator["Runner"]:
    """`earlier` are the trees that led to the commit: the base first, the target last."""
    stop: BaseException | None = None
    with pool.lease(repo, output.say) as slot:  # Any other failure costs the slot its checkout.
        runner = Runner(Checkout(repo, slot, commit), commit, output, earlier)
        try:
            yield runner
        except (GateError, KeyboardInterrupt, SystemExit) as error:
            stop = error
        runner.tidy()
    if stop:
        raise stop


class Runner:
    def __init__(
        self, checkout: Checkout, commit: str, output: Output, earlier: Sequence[str]
    ) -> None:
        self.checkout, self._commit, self._output, self._earlier = checkout, commit, output, earlier
        self._env = environment(checkout)
        self._packages: list[Packages] = []
        self._checked_out, self._is_used = commit, False
        self._builds: IncrementalBuilds | None = None

    def prepare(self, name: str, verifier: Verifier) -> dict[str, str]:
        """Gives the checkout a verifier's packages and copies. Returns its command's variables."""
        if self._checked_out != self._commit:
            self._move_to(self._commit)
        elif self._is_used:
            self._put_away()
            self.checkout.reset(self._commit)
        self._is_used = True

        def shell(command: str, env: Mapping[str, str]) -> int | None:
            self._output.say(f"{name}: installing with {command}")
            return self._shell(command, env, verifier, self._output.stdout)

        self.checkout.copy_in(verifier.copy)  # First, as an install may need `.npmrc`.
        env, place = self._env, Place(self.checkout, self._env, shell, self._earlier)
        for packages in provide(name, verifier, place):
            self._packages.append(packages)
            env = packages.variables(env)
        return env

    def require_programs(self, name: str, command: str, env: Mapping[str, str]) -> None:
        if missing := missing_program(command, self.checkout, env):
            hint = (
                f"install it, or have the setup of {name} do so; gitgate doctor tries each verifier"
            )
            raise UnknownStateError(f"{name} could not run: {missing} is not installed", hint)

    def _require_downloads(self, name: str, command: str, env: Mapping[str, str]) -> None:
        if fetch := failing_download(command, self.checkout, env):
            hint = f"see that `{fetch}` works, with the network"
            raise UnknownStateError(f"{name} could not run: its packages cannot be fetched", hint)

    def run(
        self,
        name: str,
        verifier: Verifier,
        *,
        command: str | None = None,
        choice: Choice | None = None,
        shard: Shard | None = None,
        traces: bool = True,
    ) -> Ran:
        """`command` stands in for the verifier's own. Without `traces`, no footprint is taken."""
        env, command = self.prepare(name, verifier), command or verifier.command
        if not verifier.copy:  # Output that was made from a secret must not be kept.
            self._builds = IncrementalBuilds(self.checkout, verifier.version)
            self._builds.restore()
        started = time.monotonic()
        if verifier.build:
            self._output.say(f"{name}: building with {verifier.build}")
            if (code := self._shell(verifier.build, env, verifier, self._output.stdout)) != 0:
                self.require_programs(name, verifier.build, env)
                return Ran("build", code, time.monotonic() - started)
        built = self.checkout.edited()  # A fresh clone's install and build would do the same.
        traces = traces and verifier.rests_on == "cone" and not shard
        recording = Recording(self.checkout, choice or Choice(), traces, verifier.junit)
        shared = shard.announce(recording.folder, verifier.command) if shard else {}
        self._output.say(f"{name}: running {command} on the merged tree")
        joined = env | recording.variables(env, command) | shared
        code = self._test(command, joined, verifier, recording)
        seconds = time.monotonic() - started
        if code is None:
            return Ran("command", None, seconds)
        told = recording.reported(code)
        if code and not told.failures:
            self.require_programs(name, verifier.command, env)
            self._require_downloads(name, verifier.command, env)
        edited = sorted(self.checkout.edited() - built)
        rests_on = [path for one in self._packages for path in one.rests_on]
        logs = read_logs(recording.folder) if told.results else []
        return Ran("command", code, seconds, *told, logs, edited, rests_on)

    def try_on(self, commit: str, name: str, verifier: Verifier, only: list[str] | None) -> Ran:
        """Runs a verifier quietly on another commit, in the same checkout."""
        own, output = self._commit, self._output
        output.say(f"{name}: trying {'the failed tests' if only else 'it'} on {commit[:7]} alone")
        self._move_to(commit)
        self._output = Output(lambda _: None, subprocess.DEVNULL, subprocess.DEVNULL)
        try:
            return self.run(name, verifier, choice=Choice(only=only), traces=False)
        finally:
            self._output, self._commit = output, own

    def _move_to(self, commit: str) -> None:
        self.tidy()
        self.checkout = Checkout(self.checkout.repo, self.checkout.slot, commit)
        self._commit = self._checked_out = commit
        self._env, self._is_used = environment(self.checkout), False

    def _test(
        self, command: str, env: Mapping[str, str], verifier: Verifier, recording: Recording
    ) -> int | None:
        if not (with_events := with_go_events(command)):
            return self._shell(recording.command(command), env, verifier, self._output.stdout)
        reading, writing = os.pipe()
        is_verbose, stdout = re.search(r"\s-v\b", command), self._output.stdout or 1
        with open(reading, "rb") as events, _sink(stdout) as shown:
            arguments = (events, shown, recording.streamed, bool(is_verbose))
            (relay := threading.Thread(target=relay_go_events, args=arguments)).start()
            try:
                with open(writing, "wb") as pipe:
                    return self._shell(recording.command(with_events), env, verifier, pipe)
            finally:
                relay.join()

    def _shell(
        self, command: str, env: Mapping[str, str], verifier: Verifier, stdout: Stream
    ) -> int | None:
        root, holding, stderr = (
            self.checkout.root,
            [self.checkout.slot.janitor],
            self._output.stderr,
        )
        return run_bounded(
            command, root, env, verifier.timeout, stdout=stdout, stderr=stderr, holding=holding
        )

    def _put_away(self) -> None:
        for packages in self._packages:
            packages.put_away()
        if self._builds:
            self._builds.keep()
        self._packages, self._builds = [], None

    def tidy(self) -> None:
        self._put_away()
        self.checkout.tidy()
        pool.delete(self.checkout.slot.work / "recording")


def _sink(descriptor: int) -> IO[bytes]:
    if descriptor == subprocess.DEVNULL:
        return open(os.devnull, "wb")
    return open(descriptor, "wb", closefd=False)
