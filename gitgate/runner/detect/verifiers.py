"""The verifiers of a first policy, by name, and the ignored files that they may need."""

import re
import subprocess
from dataclasses import replace

import msgspec

from gitgate.errors import GateError
from gitgate.git.repo import Repo
from gitgate.git.workspace import other_paths, untracked_paths
from gitgate.graph.snapshot import Snapshots
from gitgate.runner.detect import node, others, python
from gitgate.runner.detect.project import Project, Proposal
from gitgate.runner.run import Output, runner_on

_TRIAL = 120.0  # seconds
_IS_LOCAL_SETTINGS = re.compile(
    r"(^|/)(\.env(\.(local|test|testing|development))*|\.npmrc|(local_settings|settings_local)\.py"
    r"|\.?secrets?\.(toml|ya?ml|json)|[\w.-]*[._]local\.(py|toml|ya?ml|json))$"
).search


def detect(repo: Repo) -> dict[str, Proposal]:
    files = [*repo.git("ls-files", "-z").split("\0")[:-1], *untracked_paths(repo)]
    project = Project(repo.folder, [p for p in files if not re.search(r"(^|/)\.?venv/", p)])
    found = [p for source in (python, node, others) for p in source.proposals(project)]
    if not any(proposal.purpose == "tests" for proposal in found):
        found[:0] = others.from_makefile(project)
    named: dict[str, Proposal] = {}
    for proposal in sorted(found, key=lambda p: (bool(p.doubt), bool(p.folder))):
        detail = re.sub(r"[^A-Za-z0-9]+", "-", proposal.folder).strip("-") or proposal.language
        name = f"{proposal.purpose}-{detail}"
        choices = (proposal.purpose, name, *(f"{name}-{n}" for n in range(2, len(found) + 2)))
        named[next(choice for choice in choices if choice not in named)] = proposal
    return named


def local_settings(repo: Repo) -> list[str]:
    """Untracked files that tests commonly read."""
    return [p for p in other_paths(repo) if _IS_LOCAL_SETTINGS(p) and (repo.folder / p).is_file()]


def tried(repo: Repo, commit: str, name: str, proposal: Proposal) -> Proposal:
    """With a doubt if the check fails on the commit already, and so would refuse every patch."""
    verifier = msgspec.structs.replace(proposal.verifier, timeout=_TRIAL)
    quiet = Output(lambda _: None, subprocess.DEVNULL, subprocess.DEVNULL)
    try:
        with runner_on(repo, commit, quiet) as runner:
            ran = runner.run(name, verifier, Snapshots(repo)[repo.tree(commit)])
    except GateError:  # That is for `doctor` to explain, and says nothing against the check.
        return proposal
    if ran.code:
        return replace(proposal, doubt=f"it fails on {commit[:7]} already")
    return replace(proposal, doubt=f"it rewrites {ran.edited[0]}") if ran.edited else proposal
