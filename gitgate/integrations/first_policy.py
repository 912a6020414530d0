"""The policy that `init` writes: what the project already checks, as far as that works today."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from gitgate.candidate.target import find_target
from gitgate.errors import GateError
from gitgate.git.repo import Repo
from gitgate.integrations import managers
from gitgate.runner.detect.project import Proposal
from gitgate.runner.detect.verifiers import (
    detect,
    local_settings,
    malformed_manifests,
    project_of,
    tried,
)

_NO_VERIFIER = '# [verifiers.tests]\n# command = "make test"'


def first_policy(repo: Repo) -> Generator[str, None, str]:
    """Yields what there is to tell the user, and returns the file's text."""
    target, commit = '# target = "origin/main"', repo.find_commit("HEAD")
    with suppress(GateError):
        found = find_target(repo, None, repo.commit("HEAD"), online=False)
        target = f"target = {_quoted(found.ref)}"
    project = project_of(repo)
    for fault in malformed_manifests(project):
        yield f"{fault}; to find its checks, mend it, delete .gitgate.toml and run init again"
    proposals, settings = detect(project), local_settings(repo)
    for name, proposal in proposals.items():
        # A failing test is there to be mended. A linter may be configured and never enforced.
        if commit and proposal.purpose != "tests" and not proposal.doubt:
            yield f"trying {name}: {proposal.verifier.command}"
            try:
                proposals[name] = proposal = tried(repo, commit, name, proposal)
            except GateError as error:  # That says nothing against the check itself.
                yield f"{error.message}; gitgate doctor says more"
        if proposal.doubt:
            yield f"left {name} as a comment, since {proposal.doubt}"
    in_force = [name for name, proposal in proposals.items() if not proposal.doubt]
    yield f"verifiers: {', '.join(in_force) or 'none found; add your test command'}"
    if settings:
        yield f"runs do not see {', '.join(settings)}; if the tests need that, switch on `copy`"
    tables = ("\n".join(_table(name, one, settings)) for name, one in proposals.items())
    text = managers.shipped("policy.toml").read_text().replace("@TARGET@", target)
    return text.replace("@VERIFIER@", "\n\n".join(tables) or _NO_VERIFIER)


def _table(name: str, proposal: Proposal, settings: list[str]) -> Iterator[str]:
    verifier, prefix = proposal.verifier, "# " if proposal.doubt else ""
    if proposal.doubt:
        yield f"# Switched off, since {_quoted(proposal.doubt)[1:-1]}."
    yield f"{prefix}[verifiers.{name}]"
    for key in ("command", "scope", "inputs", "setup", "build"):
        if value := getattr(verifier, key):
            yield f"{prefix}{key} = {_quoted(value)}"
    if proposal.suggested_build:
        yield f"# build = {_quoted(proposal.suggested_build)}  # CI runs this first"
    if settings and proposal.purpose == "tests":
        yield f"# copy = {_quoted([f'/{path}' for path in settings])}  # for ignored files"


def _quoted(value: str | Sequence[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and lists are TOML's too.
