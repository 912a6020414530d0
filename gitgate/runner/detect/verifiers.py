"""The verifiers of a first policy, by name, and the ignored files that they may need."""

import json
import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from gitgate.claims.manifests import inside, text_of
from gitgate.claims.steps import expanded, steps_of
from gitgate.git.repo import Repo
from gitgate.git.workspace import other_paths, untracked_paths
from gitgate.runner.detect import node, others, python
from gitgate.runner.detect.project import Project, Proposal
from gitgate.runner.run import Output, runner_on

_TRIAL = 120.0  # seconds
# Each language's suffixes, and what shows that a command uses that language.
_SOURCES = {
    "python": ("py", r"python|\.py\b|\b(uv|poetry|make|sh|bash)\b"),
    "node": ("js jsx ts tsx", r"\b(node|npx|p?npm|yarn|make)\b"),
    "go": ("go", r"\b(go|make|sh|bash)\b"),
    "rust": ("rs", r"cargo|wasm|napi|tauri|\b(make|sh|bash)\b"),
}
_IS_LOCAL_SETTINGS = re.compile(
    r"(^|/)(\.env(\.(local|test|testing|development))*|\.npmrc|(local_settings|settings_local)\.py"
    r"|\.?secrets?\.(toml|ya?ml|json)|[\w.-]*[._]local\.(py|toml|ya?ml|json))$"
).search


def project_of(repo: Repo) -> Project:
    files = [*repo.git("ls-files", "-z").split("\0")[:-1], *untracked_paths(repo)]
    return Project(repo.folder, [p for p in files if not re.search(r"(^|/)\.?venv/", p)])


def malformed_manifests(project: Project) -> Iterator[str]:
    """What is wrong with each manifest that detection has to take as empty."""
    for name, parse in (("package.json", json.loads), ("pyproject.toml", tomllib.loads)):
        for path in (inside(folder, name) for folder in project.folders_with(name)):
            try:
                parse(text_of(project.read, path))
            except (ValueError, RecursionError) as error:
                yield f"{path} is not valid: {error}"


def detect(project: Project) -> dict[str, Proposal]:
    found = [p for source in (python, node, others) for p in source.proposals(project)]
    if not any(proposal.purpose == "tests" for proposal in found):
        found[:0] = others.from_makefile(project)
    found = [_apart_from_other_languages(project, proposal, found) for proposal in found]
    named: dict[str, Proposal] = {}
    for proposal in sorted(found, key=lambda p: (bool(p.doubt), bool(p.folder))):
        detail = re.sub(r"[^A-Za-z0-9]+", "-", proposal.folder).strip("-") or proposal.language
        name = f"{proposal.purpose}-{detail}"
        choices = (proposal.purpose, name, *(f"{name}-{n}" for n in range(2, len(found) + 2)))
        named[next(choice for choice in choices if choice not in named)] = proposal
    return named


def _apart_from_other_languages(project: Project, own: Proposal, found: list[Proposal]) -> Proposal:
    """A check of one language need not run again for another's source, unless it calls that."""
    verifier = own.verifier
    steps = steps_of(f"{verifier.build or ':'}; {verifier.command}")
    words = " ".join(word for s in expanded(steps, project.files, project.read) for word in s.words)
    others = {p.language for p in found if p.language in _SOURCES} - {own.language}
    if (
        own.purpose == "tests"
        or not others
        or any(re.search(_SOURCES[o][1], words) for o in others)
    ):
        return own
    inputs = ("*", *(f"!*.{suffix}" for o in sorted(others) for suffix in _SOURCES[o][0].split()))
    return replace(own, verifier=msgspec.structs.replace(verifier, inputs=inputs))


def local_settings(repo: Repo) -> list[str]:
    """Untracked files that tests commonly read."""
    return [p for p in other_paths(repo) if _IS_LOCAL_SETTINGS(p) and (repo.folder / p).is_file()]


def tried(repo: Repo, commit: str, name: str, proposal: Proposal) -> Proposal:
    """With a doubt if the check fails on the commit already, and so would refuse every patch."""
    verifier = msgspec.structs.replace(proposal.verifier, timeout=_TRIAL)
    quiet = Output(lambda _: None, subprocess.DEVNULL, subprocess.DEVNULL)
    with runner_on(repo, commit, quiet) as runner:
        ran = runner.run(name, verifier, traces=False)
    if ran.code:
        return replace(proposal, doubt=f"it fails on {commit[:7]} already")
    return replace(proposal, doubt=f"it rewrites {ran.edited[0]}") if ran.edited else proposal
