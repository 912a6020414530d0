"""`doctor`'s questions about the project: can each verifier start, and what can gitgate read?"""

import posixpath
import tempfile
from collections import Counter
from collections.abc import Iterator

from gitgate.claims.policy import Policy
from gitgate.errors import GateError
from gitgate.git.objects import list_tree
from gitgate.git.repo import Repo
from gitgate.integrations.hookproof import Check
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, role_of
from gitgate.runner.run import Output, runner_on

_NAMES = {
    name: suffixes.split()
    for name, suffixes in {
        "C and C++": ".c .h .cc .cpp .cxx .hpp .cu",
        "C#": ".cs",
        "Cython": ".pyx .pxd",
        "Elixir": ".ex .exs",
        "Kotlin": ".kt .kts",
        "PHP": ".php",
        "Ruby": ".rb",
        "shell": ".sh .bash",
    }.items()
}


def verifier_checks(repo: Repo, policy: Policy, commit: str) -> Iterator[Check]:
    """Installs each verifier's packages as a run would, and looks for its programs."""
    if not policy.verifiers:
        return
    with tempfile.TemporaryFile() as log:
        quiet = Output(lambda _: None, log.fileno(), log.fileno())
        with runner_on(repo, commit, quiet) as runner:
            for name, verifier in policy.verifiers.items():
                start = log.seek(0, 2)
                try:
                    env = runner.prepare(name, verifier)
                    for line in filter(None, (verifier.build, verifier.command)):
                        runner.require_programs(name, line, env)
                except GateError as error:
                    log.seek(start)
                    said = log.read().decode(errors="replace").strip().splitlines()
                    errors = [line for line in said if "err" in line.lower()] or said[-1:]
                    cause = f": {errors[0].strip()[:200]}" if errors else ""
                    yield Check("verifier", "failed", error.message + cause, error.hint)
                else:
                    yield Check("verifier", "ok", f"{name} can start")


def language_checks(repo: Repo, commit: str) -> Iterator[Check]:
    paths = (p for p in list_tree(repo, commit) if role_of(p) == Role.SOURCE and not language_of(p))
    suffixes = (posixpath.splitext(path)[1].lower() for path in paths)
    names = Counter(next((n for n in _NAMES if s in _NAMES[n]), s[1:].title()) for s in suffixes)
    if names:
        listed = ", ".join(f"{name} ({number:,})" for name, number in names.most_common())
        message = (
            f"gitgate cannot read the files in {listed}; a change there affects its whole package"
        )
        yield Check("languages", "warning", message, "see that a verifier tests them")
