"""Which installs refuse a lockfile that does not fit its manifests."""

import posixpath
import re

from gitgate.claims.policy import Verifier
from gitgate.claims.steps import steps_of

_REFUSES = {
    "package-lock.json": r"npm ci\b",
    "npm-shrinkwrap.json": r"npm ci\b",
    "pnpm-lock.yaml": r"pnpm i(nstall)? .*--frozen-lockfile",
    "yarn.lock": r"yarn .*--(frozen-lockfile|immutable)",
    "bun.lock": r"bun (ci|i(nstall)? .*--frozen-lockfile)",
    "uv.lock": r"uv sync .*--locked",
    "poetry.lock": r"poetry (install|sync)",
    "Pipfile.lock": r"pipenv install .*--deploy",
    "Cargo.lock": r"cargo .*--(locked|frozen)",
    "go.sum": r"go (test|build|vet)\b(?!.*-mod=mod)",
}


def installs_frozen(verifier: Verifier, lockfile: str) -> bool:
    """Whether no run of the verifier can pass on a lockfile that was merged wrongly."""
    folder, name = posixpath.split(lockfile)
    lines = filter(None, (verifier.setup, verifier.build, verifier.command))
    steps = (step for line in lines if "||" not in line for step in steps_of(line))
    return name in _REFUSES and any(
        step.folder == folder and re.match(rf"{_REFUSES[name]}(?!\S*=false)", " ".join(step.tool))
        for step in steps
    )
