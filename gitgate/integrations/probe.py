"""A hook run for show: gitgate's entry notes what it was given, and refuses without judging."""

import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gitgate.git.repo import environment_without_git
from gitgate.integrations.githooks import PROBE_VARIABLE
from gitgate.runner.process import run_bounded

REFUSED = 3  # So setting the variable lets nothing through, and a swallowed refusal shows.
WAIT = 60


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None  # None if it ran out of time
    last_words: str
    reached: bool = False
    arguments: tuple[str, ...] = ()
    updates: str = ""


def answer_probe(name: str, arguments: tuple[str, ...], updates: str) -> int:
    with suppress(OSError), (Path(os.environ[PROBE_VARIABLE]) / name).open("x") as token:
        json.dump([arguments, updates], token)
    return REFUSED


def run_probe(command: list[str], folder: Path, name: str, updates: str) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="gitgate-") as scratch:
        token, given, said = (Path(scratch, file) for file in (name, "input", "output"))
        given.write_text(updates)
        # With no protocol allowed, no line of a user's own can push.
        env = {**environment_without_git(), PROBE_VARIABLE: scratch, "GIT_ALLOW_PROTOCOL": "none"}
        # Git hands `-c` settings on to its hooks.
        env |= {k: v for k, v in os.environ.items() if k.startswith("GIT_CONFIG")}
        with given.open("rb") as stdin, said.open("wb") as stdout:
            code = run_bounded(
                command, folder, env, WAIT, stdin=stdin, stdout=stdout, stderr=stdout
            )
        lines = [line.strip() for line in said.read_text(errors="replace").splitlines()]
        causes = [line for line in lines if "not found" in line or "No module named" in line]
        words = (causes[:1] or [line for line in lines if line] or [""])[-1][:160]
        if not token.exists():
            return Outcome(code, words)
        arguments, received = json.loads(token.read_text())
        return Outcome(code, words, True, tuple(arguments), received)
