"""For the tests of `land`: a git daemon, a `git` that misbehaves on cue, and the ledger."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

from conftest import Clone

from gitgate.claims.record import decode

GIT = shutil.which("git")
WRITES = "hash-object|mktree|commit-tree|merge-tree|write-tree|read-tree|update-index|update-ref"
STEPS = f"{WRITES}|checkout-index|ls-remote|fetch|push"
_WRAPPER = """#!/bin/sh
for word do case $word in {steps}) break ;; esac; word=; done
[ -n "$word" ] || exec {git} "$@"
real() {{ {git} "$@"; }}
read -r step <{folder}/count
echo $((step + 1)) >{folder}/count
echo "$word" >>{folder}/log
if {when}; then
    {action}
fi
exec {git} "$@"
"""


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def faulty_git(team, when="false", action=":"):
    """An environment whose `git` runs `action` first at each step for which `when` holds.

    Both are shell, and see the step's number as $step and its command as $word.
    """
    folder = team.folder / "bin"
    fields = {"steps": STEPS, "git": shlex.quote(GIT), "folder": shlex.quote(str(folder))}
    script(folder / "git", _WRAPPER.format(when=when, action=action, **fields))
    (folder / "count").write_text("0\n")
    (folder / "log").write_text("")
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(folder)}


def steps_taken(team):
    return (team.folder / "bin/log").read_text().split()


@contextmanager
def daemon(team, *flags):
    """Serves the team's remote on loopback, and points the agent at it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ("--listen=127.0.0.1", f"--port={port}", "--reuseaddr")
    command = [GIT, "daemon", *address, f"--base-path={team.folder}", "--export-all", *flags]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        team.agent.git("remote", "set-url", "origin", f"git://127.0.0.1:{port}/remote.git")
        while team.agent.run("git", "ls-remote").returncode:
            assert process.poll() is None, "git daemon did not start"
            time.sleep(0.02)
        yield
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def claims(clone: Clone, kind=""):
    """Oldest first. Fails on a record that cannot be read."""
    rows = clone.run("git", "ls-tree", "-r", "refs/gitgate/ledger").stdout.splitlines()
    blobs = [row.split()[2] for row in rows if row.endswith(".json")]
    lines = clone.run("git", "cat-file", "--batch=", input="".join(f"{b}\n" for b in blobs)).stdout
    found = [decode(line.encode()) for line in lines.splitlines() if line]
    assert len(found) == len(blobs) and all(found)
    distinct = {claim.id: claim for claim in found if kind in ("", claim.kind)}
    return sorted(distinct.values(), key=lambda claim: claim.observed_at)


def outcomes(clone):
    return [claim.statement["outcome"] for claim in claims(clone, "landing")]


def subjects(team):
    return team.remote.git("log", "--format=%s", "main").splitlines()


def tip(team):
    return team.remote.git("rev-parse", "main")
