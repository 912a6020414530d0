"""Signing with git's SSH signing key, and checking against an allowed-signers file."""

import os
import re
import subprocess
import tempfile
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.history import LOG
from gitgate.git.repo import Repo, reason

_NAMESPACE = ("-n", "gitgate")  # A commit's signature cannot pass for a claim's, nor the reverse.


def signing_key(repo: Repo) -> str | None:
    is_ssh = repo.config("gpg.format") == "ssh"
    return repo.ask("config", "--type=path", "user.signingkey") if is_ssh else None


def sign(repo: Repo, key: str, payload: bytes) -> str:
    """`key` is a file or, as git allows, the public half of a key that the SSH agent holds."""
    is_literal = key.startswith(("key::", "ssh-"))
    with _files(key=os.fsencode(key.removeprefix("key::")), claim=payload) as folder:
        source = ("-U", "-f", f"{folder}/key") if is_literal else ("-f", key)
        done = _keygen(repo, "sign", *_NAMESPACE, *source, f"{folder}/claim")
        if done.returncode:
            message = f"cannot sign with user.signingkey: {reason(done.stderr)}"
            raise UsageError(message, "check that git commit -S works")
        return Path(folder, "claim.sig").read_text()


def signers_of(repo: Repo, allowed: bytes, payload: bytes, signature: str) -> list[str]:
    """The principals in `allowed` under which the signature is good now."""
    with _files(signature=signature.encode()) as folder:
        files = ("-f", f"{folder}/allowed", "-s", f"{folder}/signature")
        found: list[str] = []
        # ssh-keygen stops at the first line that has the key, so it gets one line at a time.
        for line in _lines_with_key(allowed, signature):
            Path(folder, "allowed").write_bytes(line + b"\n")
            for name in os.fsdecode(_keygen(repo, "find-principals", *files).stdout).splitlines():
                done = _keygen(repo, "verify", *_NAMESPACE, *files, "-I", name, stdin=payload)
                found += [] if done.returncode or name in found else [name]
        return found


def _lines_with_key(allowed: bytes, signature: str) -> Iterator[bytes]:
    """A signature holds its public key, and a certificate holds its authority's."""
    try:
        signed = b64decode("".join(signature.strip().splitlines()[1:-1]))
        for line in allowed.splitlines():
            keys = re.findall(rb"\sAAAA(?:[A-Za-z0-9+/]{4})+", line)  # less any padded end
            yield from [line] if any(b64decode(key) in signed for key in keys) else ()
    except ValueError:
        return


def commit_signers(repo: Repo, allowed: bytes, old: str, new: str) -> list[tuple[str, str]]:
    """The principal and message of each commit in old..new that an allowed key has signed."""
    with _files(allowed=allowed) as folder:
        # Only SSH: a PGP or X.509 signature would be checked against this machine's own keys.
        settings = (
            f"ssh.allowedSignersFile={folder}/allowed",
            "program=false",
            "x509.program=false",
        )
        flags = (word for setting in settings for word in ("-c", f"gpg.{setting}"))
        listed = repo.git(*flags, *LOG, "-z", "--format=%G?%GS%n%B", f"{old}..{new}")
    rows = (row.partition("\n") for row in listed.split("\0") if row.startswith("G"))
    return [(signer[1:], message) for signer, _, message in rows]


@contextmanager
def _files(**contents: bytes) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="gitgate-") as folder:
        for name, content in contents.items():
            Path(folder, name).write_bytes(content)
        yield folder


def _keygen(repo: Repo, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    program = repo.config("gpg.ssh.program") or "ssh-keygen"
    try:
        command = [program, "-Y", *args]
        return subprocess.run(command, cwd=repo.folder, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise UsageError(f"{program} is not on the PATH", "install OpenSSH 8.2 or later") from None
