"""For the tests of claims: signing keys, a wrong clock, and a ledger that is tampered with."""

import json
import subprocess
import sys

SHARED = "refs/gitgate/shared"
IN_CI = {"CI": "true"}
TRUST = '[trust]\nallowed_signers = "allowed_signers"\n'
PASSES = '[verifiers.tests]\ncommand = "true"\n'
_SKEWED = """
import sys, time
real, offset = time.time, float(sys.argv.pop(1))
time.time = lambda: real() + offset
from gitgate.cli.main import main
main()
"""


def toml(*parts):
    return {".gitgate.toml": "\n".join(parts) + "\n"}


def make_keys(folder, *names):
    """The allowed-signers file for new keys of these names."""
    for name in names:
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True
        )
    return {"allowed_signers": "".join(f"{n} {(folder / f'{n}.pub').read_text()}" for n in names)}


def sign_as(clone, name):
    clone.git("config", "gpg.format", "ssh")
    clone.git("config", "user.signingkey", clone.path.parent / name)


def skewed(clone, seconds, verb, *args, **options):
    """The command's answer on a machine whose clock is so much ahead."""
    done = clone.run(sys.executable, "-c", _SKEWED, seconds, verb, "--json", *args, **options)
    return {**json.loads(done.stdout), "exit": done.returncode}


def files_of(clone, ref=SHARED):
    paths = clone.git("ls-tree", "-r", "--name-only", ref).split()
    return {
        path: clone.run("git", "show", f"{ref}:{path}", text=False, errors=None).stdout
        for path in paths
    }


def rewrite(clone, files, ref=SHARED):
    """Makes the ref hold exactly these files."""
    stream = b"commit refs/rewritten\ncommitter x <x@example.invalid> 0 +0000\ndata 0\n"
    for path, data in files.items():
        stream += b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data)
    subprocess.run(
        ["git", "fast-import", "--quiet", "--force"], cwd=clone.path, input=stream, check=True
    )
    clone.git("update-ref", ref, "refs/rewritten")
    clone.git("update-ref", "-d", "refs/rewritten")


def all_objects(clone):
    return clone.run("git", "cat-file", "--batch-all-objects", "--batch").stdout


def approvals(answer):
    return [entry for entry in answer["evidence"] if entry["kind"] == "approval"]


def texts(answer):
    return {note["text"] for note in answer["notes"]}
