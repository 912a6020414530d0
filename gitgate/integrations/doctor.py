"""`doctor`: is the gate on, and has it all that it needs to judge?"""

import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version

from gitgate.candidate.target import Target, find_target, known_policy
from gitgate.claims.policy import Policy, parse_policy
from gitgate.errors import GateError, UsageError
from gitgate.git.damage import require_sound
from gitgate.git.migration import migrate
from gitgate.git.objects import read_file
from gitgate.git.repo import Repo
from gitgate.git.workspace import is_server, open_worktree, worktrees
from gitgate.integrations.agents.diagnosis import agent_checks
from gitgate.integrations.ci.diagnosis import gitlab_checks
from gitgate.integrations.hookproof import Check, check_hooks
from gitgate.integrations.readiness import language_checks, verifier_checks
from gitgate.integrations.server import target_branch
from gitgate.languages.registry import LANGUAGES
from gitgate.languages.roles import POLICY_FILE
from gitgate.ledger.repair import repair
from gitgate.shapes import Diagnosis, Examination, project

_OLDEST_GIT = (2, 39)
_PACK, _OFFLINE_PACK = "tree-sitter-language-pack", "0.13.0"
# One for each grammar. A language with none here still has its grammar loaded.
_SAMPLES = {
    ".py": b"def probe(): pass\n",
    ".js": b"function probe() {}\n",
    ".ts": b"function probe(a: number) {}\n",
    ".tsx": b"function probe(a: number) { return <b/>; }\n",
    ".go": b"package p\nfunc probe() {}\n",
    ".rs": b"fn probe() {}\n",
    ".java": b"class probe {}\n",
}


def doctor(repo: Repo, repairs: bool) -> Diagnosis:
    repaired = [Check("ledger", "warning", line) for line in (repair(repo) if repairs else ())]
    checks = [*repaired, *examine(repo)]
    is_sound = all(check.status != "failed" for check in checks)
    is_on = is_sound and not any(check.name == "gate" for check in checks)
    rows = [project(Examination, c, worktree=c.worktree and str(c.worktree)) for c in checks]
    return Diagnosis(is_sound, is_on, rows)


def examine(repo: Repo) -> list[Check]:
    parts: dict[str, Callable[[Repo], Iterator[Check]]] = {
        "git": _git,
        "ledger": _ledger,
        "hook": _hooks,
        "agent": agent_checks,
        "ci": gitlab_checks,
        "target": _target,
        "policy": _workspace_policy,
        "verifier": _verifiers,
        "grammars": _grammars,
    }
    checks: list[Check] = []
    for name, part in parts.items():
        try:
            checks.extend(part(repo))  # Keeps what came before an error.
        except GateError as error:
            checks.append(Check(name, "failed", error.message, error.hint))
    return checks


def _git(repo: Repo) -> Iterator[Check]:
    found = repo.git("version")
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < _OLDEST_GIT:
        raise UsageError(f"{found} is too old", "install git {}.{} or later".format(*_OLDEST_GIT))
    yield Check("git", "ok", found)


def _ledger(repo: Repo) -> Iterator[Check]:
    require_sound(repo)
    migrate(repo)
    yield Check("ledger", "ok", "every ref under refs/gitgate/ can be read")


def _hooks(repo: Repo) -> Iterator[Check]:
    if is_server(repo):
        yield from check_hooks(repo)
    for worktree in worktrees(repo):
        try:
            yield from check_hooks(open_worktree(repo, worktree))
        except GateError as error:
            failure = Check("hook", "failed", error.message, error.hint, worktree.root)
            # Nobody pushes from a folder that is gone.
            yield failure if worktree.root.is_dir() else replace(failure, status="warning")


def _target(repo: Repo) -> Iterator[Check]:
    if is_server(repo):
        branch = target_branch(repo)
        if not (tip := repo.find_commit(f"refs/heads/{branch}")):
            if repo.find_commit("HEAD"):
                message = f"the policy's target, {branch}, does not exist, so no push is judged"
                raise UsageError(message, f"push that branch, or correct {POLICY_FILE}")
            yield Check("target", "warning", f"{branch} has no commits yet", "push the first one")
            return
        target = Target(branch, tip, branch=branch)
    else:
        target = find_target(repo, None, repo.head_or_empty(), online=True)
    yield Check("target", "ok", f"{target.ref} is at {target.sha[:7]}")
    if repo.git("rev-parse", "--is-shallow-repository") == "true":
        message = "this clone is shallow, and may lack the history that a verdict needs"
        yield Check("target", "warning", message, "git fetch --unshallow")
    content = read_file(repo, target.sha, POLICY_FILE)
    if content is None:
        fix = f"gitgate init, then commit {POLICY_FILE} to {target.ref}"
        if repo.root is None or (repo.root / POLICY_FILE).exists():
            fix = f"commit {POLICY_FILE} to {target.ref}"
        yield Check("policy", "warning", f"{target.ref} has none, so a patch sets its own", fix)
    else:
        yield _policy(content, f"on {target.ref}", lambda path: read_file(repo, target.sha, path))


def _workspace_policy(repo: Repo) -> Iterator[Check]:
    if (root := repo.root) is None:
        return

    def read(path: str) -> bytes | None:
        return (root / path).read_bytes() if (root / path).is_file() else None

    if (content := read(POLICY_FILE)) is not None:
        yield _policy(content, "in the workspace", read)


def _verifiers(repo: Repo) -> Iterator[Check]:
    """Those of the workspace's policy if it has one, as that is what the user is working on."""
    head = repo.find_commit("HEAD")
    binding, _ = known_policy(repo)
    if not binding.verifiers:
        fix = f"land a {POLICY_FILE} with a verifier"
        message = "the target has no verifier yet, so only a patch that adds one owes tests"
        yield Check("gate", "warning", message, fix)
    if head and repo.root:
        yield from language_checks(repo, head)
        with suppress(FileNotFoundError, UsageError):  # The check of the policy has said why.
            binding = parse_policy((repo.root / POLICY_FILE).read_bytes(), POLICY_FILE)
        yield from verifier_checks(repo, binding, head)


def _policy(content: bytes, where: str, read: Callable[[str], bytes | None]) -> Check:
    try:
        policy = parse_policy(content, f"{POLICY_FILE} {where}")
        _require_signers(policy, where, read)
    except UsageError as error:
        return Check("policy", "failed", error.message, error.hint)
    verifiers = ", ".join(policy.verifiers) or "none"
    return Check("policy", "ok", f"{POLICY_FILE} {where} is valid; verifiers: {verifiers}")


def _require_signers(policy: Policy, where: str, read: Callable[[str], bytes | None]) -> None:
    if path := policy.trust.allowed_signers:
        if not (read(path) or b"").strip():
            message = f"trust.allowed_signers names {path}, which is missing or empty {where}"
            raise UsageError(message, f"commit the signers' keys as {shlex.quote(path)}")
        if not shutil.which("ssh-keygen"):
            raise UsageError("signatures cannot be checked without ssh-keygen", "install OpenSSH")


def _grammars(_: Repo) -> Iterator[Check]:
    fix = f"pip install --force-reinstall {_PACK}=={_OFFLINE_PACK}, where gitgate is installed"
    what = _PACK
    try:
        if not (found := version(_PACK)).startswith("0."):  # Not tried: it would go online.
            raise ValueError(f"version {found} downloads its grammars at run time")
        for language in LANGUAGES:
            for suffix in [s for s in language.suffixes if s in _SAMPLES] or language.suffixes:
                what = f"the grammar for {suffix}"
                facts = language.rules.extract(_SAMPLES.get(suffix, b""), suffix)
                if facts.unreadable or (suffix in _SAMPLES and "probe" not in facts.symbols):
                    raise ValueError(facts.unreadable or "it finds no definition")
    except Exception as error:  # Native code fails to load in ways of its own.
        raise UsageError(f"{what} does not work: {error}", fix) from None
    yield Check("grammars", "ok", f"{', '.join(each.name for each in LANGUAGES)} parse offline")
