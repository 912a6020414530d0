"""What a large ledger adds to a check: 100,000 claims against none, in one run."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.git.ledger import OWN, SHARED
from gitgate.ledger.store import FORMAT, filed

KINDS = ("run", "run", "candidate", "approval", "assumption", "note", "landing", "revocation")
ON_THE_SAME_BASE = 50  # runs of other branches, which the check has to read and set aside
IDENTITY = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")


def git(folder: Path, *args: str, stdin: bytes = b"") -> str:
    done = subprocess.run(
        ["git", *IDENTITY, *args], cwd=folder, input=stdin, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit(folder: Path, name: str, text: str) -> str:
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-m", name)
    return git(folder, "rev-parse", "HEAD")


def make_clones(folder: Path, has_drift: bool) -> tuple[Path, Path, str]:
    git(folder, "init", "--initial-branch=main", "origin")
    commit(folder / "origin", ".gitgate.toml", '[verifiers.tests]\ncommand = "true"\n')
    base = commit(folder / "origin", "tax.py", "def vat(cents):\n    return cents // 5\n")
    for name in ("empty", "full"):
        git(folder, "clone", "origin", name)
        git(folder / name, "switch", "--create", "work")
        commit(folder / name, "cart.py", "import tax\n\n\ndef total(c):\n    return tax.vat(c)\n")
    if has_drift:
        commit(folder / "origin", "tax.py", "def vat(cents):\n    return cents // 4\n")
    return folder / "empty", folder / "full", base


def fill(clone: Path, count: int, base: str) -> None:
    """Ten claims to a subject; half in this clone's ledger, half in the shared one."""
    chance = random.Random(0)
    streams = {OWN: [], SHARED: []}
    for number in range(count):
        ids = [chance.randbytes(20).hex() for _ in range(5)]
        is_near = number < ON_THE_SAME_BASE
        claim = Claim(
            kind="run" if is_near else KINDS[number // 10 % len(KINDS)],
            statement=msgspec.to_builtins(Run("tests", "true", True, 0, 1.0, *ids, time.time())),
            scope={"branch": f"other-{number // 10}"},
            depends={"tree": ids[0]},
            issuer="bench@example.invalid",
            observed_at=time.time(),
        )
        for path, data in filed(claim, [base if is_near else str(number // 10)], number).items():
            row = b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data)
            streams[SHARED if number % 2 else OWN].append(row)
    for ref, rows in streams.items():
        header = f"commit {ref}\ncommitter x <x@example.invalid> 0 +0000\ndata 0\n"
        header += f"M 100644 inline {FORMAT}\ndata 0\n"
        git(clone, "fast-import", "--quiet", stdin=b"".join([header.encode(), *rows]))


def timed_check(clone: Path) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "gitgate", "check"], cwd=clone, capture_output=True
    )
    assert done.returncode == 10, done.stderr
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=100_000)
    parser.add_argument("--pairs", type=int, default=21)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for has_drift in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            empty, full, base = make_clones(Path(folder), has_drift)
            fill(full, options.claims, base)
            pairs = [(timed_check(empty), timed_check(full)) for _ in range(options.pairs + 1)][1:]
        none, many = (round(statistics.median(times), 3) for times in zip(*pairs, strict=True))
        ratio = round(statistics.median(b / a for a, b in pairs), 2)
        print(json.dumps({"drift": has_drift, "none": none, "many": many, "ratio": ratio}))


if __name__ == "__main__":
    main()
