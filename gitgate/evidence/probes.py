"""Asking the world outside git, with commands that the target's policy names."""

import hashlib
import os
import posixpath
import time
from contextlib import suppress

from gitgate.candidate.resolve import Situation
from gitgate.claims.policy import Probe, Verifier, files_named
from gitgate.claims.record import storable
from gitgate.errors import GateError, UnknownStateError
from gitgate.git.objects import list_tree
from gitgate.git.repo import Repo, environment_without_git
from gitgate.ledger.store import Ledger
from gitgate.runner.process import output_of

_READING = "reading"
_TOOL_TIMEOUT = 60.0
_TASK_FILES = {"make": "Makefile", "just": "justfile", "run": "package.json"}


def _ask(situation: Situation, what: str, command: str, timeout: float) -> bytes:
    """Neither the output nor the complaints are shown: they may hold secrets."""
    repo, hint = situation.repo, f"see why by running: export PYTHONSAFEPATH=1; {command}"
    if script := _altered_script(situation, command):
        message = f"{what} runs {script}, which differs here from the target's"
        raise UnknownStateError(message, "land that change by itself first")
    env = {**environment_without_git(), "PYTHONSAFEPATH": "1"}  # no module of the patch's
    code, output = output_of(command, repo.folder, env, timeout)
    if code is None:
        raise UnknownStateError(f"{what} did not answer in {timeout:g} s", hint)
    if code or not output.strip():
        ending = f"failed with exit code {code}" if code else "printed nothing"
        raise UnknownStateError(f"{what} {ending}", hint)
    return b"\n".join(output.strip().splitlines())


def _altered_script(situation: Situation, command: str) -> str | None:
    """Plain `check` runs nothing that a patch wrote."""
    repo = situation.repo
    commits = (situation.target.sha, situation.candidate.work.merge_base)
    versions = [list_tree(repo, commit) for commit in commits]
    words = files_named(command)
    # By name alone, as the command may change its folder first.
    names = {*map(posixpath.basename, words), *(_TASK_FILES.get(word) for word in words)}
    for path in (path for path in versions[0] if posixpath.basename(path) in names):
        if os.path.isfile(repo.folder / path) and versions[0][path].is_file:
            known = {files[path].oid for files in versions if path in files}
            if repo.git("hash-object", "--", path) not in known:
                return path
    return None


def tool_version(situation: Situation, name: str, verifier: Verifier) -> str:
    assert verifier.tool_version
    what = f"the tool_version of {name}"
    text = storable(os.fsdecode(_ask(situation, what, verifier.tool_version, _TOOL_TIMEOUT)))
    return text if len(text) <= 500 else f"{text[:500]} {_digest(os.fsencode(text))}"


def _digest(value: bytes) -> str:
    return hashlib.sha256(value).hexdigest()[:20]


def read_probe(situation: Situation, name: str, probe: Probe) -> str:
    """The version that a probe gives now. Only a digest of it is ever kept."""
    value = _ask(situation, f"the probe {name}", probe.command, probe.timeout)
    return _digest(name.encode() + b"\0" + value)


def last_reading(repo: Repo, key: str) -> tuple[float, str] | None:
    """When this clone last noted a probe's version, and what that was."""
    readings = Ledger(repo, shared=False).about(_READING, key, newest=1)
    return next(((c.observed_at, c.depends.get(key, "")) for c in readings), None)


def note_reading(repo: Repo, key: str, version: str, *, even_if_same: bool) -> None:
    last = last_reading(repo, key)
    if even_if_same or not last or last[1] != version or last[0] > time.time():
        store = Ledger(repo, shared=False)
        with suppress(GateError, OSError):  # Then it is only asked again.
            store.add(store.draft(_READING, {}, {}, depends={key: version}), key)
