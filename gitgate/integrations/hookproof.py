"""Whether git would reach gitgate in one worktree or on a server, and if not, why.

The way from git's hook to gitgate is read first, so that a hook which leads elsewhere is not run.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gitgate.claims.policy import files_named
from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.integrations import managers
from gitgate.integrations.githooks import CLONE_HOOKS
from gitgate.integrations.install import KEPT, hooks_folder, is_ours, shim_place
from gitgate.integrations.managers import HUSKY, LEFTHOOK, PRE_COMMIT
from gitgate.integrations.probe import WAIT, Outcome, run_probe

INIT = "gitgate init"
_SHIM, _SCRIPT = "gitgate's hook", "your own hook"
_REF = "refs/heads/gitgate-probe"
_SWITCHES = {HUSKY: "HUSKY", LEFTHOOK: "LEFTHOOK", PRE_COMMIT: "SKIP"}


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None = None
    worktree: Path | None = None


@dataclass(frozen=True)
class Route:
    hook: Path
    through: str  # what calls gitgate: the shim, a manager, or a script of the user's
    command: list[str]
    flags: tuple[str, ...] = ()  # after git's arguments; they keep a manager to gitgate's job


def check_hooks(repo: Repo) -> Iterator[Check]:
    gate = "pre-push" if repo.root else "pre-receive"
    try:
        route = _route(repo, gate)
        _prove(repo, route)
    except GateError as error:
        yield Check("hook", "failed", error.message, error.hint, repo.folder)
        return
    yield Check("hook", "ok", f"{gate} reaches gitgate through {route.through}", None, repo.folder)
    for message, fix in _weaknesses(repo, route):
        yield Check("hook", "warning", message, fix, repo.folder)
    if repo.root:
        yield from _check_commit_hooks(repo, route)


def _check_commit_hooks(repo: Repo, gate: Route) -> Iterator[Check]:
    """These are only read: a user's own post-commit may do anything, and pre-commit would stash."""
    faults = {}
    for name in (name for name in CLONE_HOOKS if name != gate.hook.name):
        try:
            _route(repo, name)
        except GateError as error:
            faults[name] = error
    if faults and gate.through == _SHIM:  # `init` installed them, so something has broken them.
        for fault in faults.values():
            yield Check("hook", "failed", fault.message, fault.hint, repo.folder)
    elif "prepare-commit-msg" in faults:
        message = "prepare-commit-msg does not call gitgate, so no commit records its base"
        yield Check("hook", "warning", message, INIT, repo.folder)


def _route(repo: Repo, name: str) -> Route:
    hook = hooks_folder(repo) / name
    _require_executable(repo, hook)
    manager, command = managers.manager_of(hook), [os.fspath(hook)]
    if is_ours(shim := shim_place(hook)):
        _require_executable(repo, shim)
        if repo.config("gitgate.python"):
            return Route(hook, _SHIM, command)
        raise UsageError(f"gitgate.python is not set, so {name} does nothing", INIT)
    if manager == PRE_COMMIT and (alone := managers.pre_commit_run(repo.folder, hook)):
        return Route(hook, PRE_COMMIT, alone)
    if manager == HUSKY and managers.follows_recipe(repo.folder, hook, HUSKY):
        return Route(hook, HUSKY, command)
    if manager == LEFTHOOK and (jobs := managers.lefthook_jobs(repo.folder, name)):
        if name == "pre-push" and not any(jobs.values()):
            message = "gitgate is a command of lefthook's, which it skips for some pushes"
            raise UsageError(message, managers.recipe_advice(LEFTHOOK))
        only = (f"--job={job}" for job in jobs)
        return Route(hook, LEFTHOOK, command, (*only, "--no-auto-install", "--skip-lfs"))
    if manager is None and _may_call_gitgate(repo, hook):
        return Route(hook, _SCRIPT, command)
    whose = f"{manager}'s" if manager else "not gitgate's"
    raise UsageError(f"{hook} is {whose}, and does not call gitgate", INIT)


def _require_executable(repo: Repo, hook: Path) -> None:
    if hook.is_file():
        if not os.access(hook, os.X_OK):
            fix = f"chmod +x {shlex.quote(os.fspath(hook))}"
            raise UsageError(f"{hook} is not executable, so it is ignored", fix)
        return
    path = repo.config("core.hooksPath")
    if path is None:
        raise UsageError(f"there is no {hook.name} hook in {hook.parent}", INIT)
    if not path or (hook.parent.exists() and not hook.parent.is_dir()):
        scope = repo.git("config", "--show-scope", "core.hooksPath").split()[0]
        unset = f"git config --{scope} --unset core.hooksPath"
        fix = "take core.hooksPath out of the environment" if scope == "command" else unset
        raise UsageError(f"core.hooksPath is {path!r}, which turns hooks off", fix)
    if hook.parent.name == "_" and not hook.parent.exists():
        has_recipe = managers.follows_recipe(repo.folder, hook, HUSKY)
        fix = f"cd {shlex.quote(os.fspath(repo.folder))} && npx husky" if has_recipe else INIT
        raise UsageError(f"husky's untracked {path} is not in this worktree, so no hook runs", fix)
    raise UsageError(f"core.hooksPath is {path}, and there is no {hook.name} hook there", INIT)


def _may_call_gitgate(repo: Repo, hook: Path) -> bool:
    """By itself, by a script that it names, or by one in its `.d` folder."""
    words = files_named(managers.script_text(hook))
    named = [
        script
        for word in words
        for script in (repo.folder / word, hook.parent / os.path.basename(word))
    ]
    scripts = [hook, *named, *hook.parent.glob(f"{hook.name}.d/*")]
    return any(map(managers.names_gitgate, scripts))


def _prove(repo: Repo, route: Route) -> None:
    name, head = route.hook.name, repo.find_commit("HEAD") or repo.git("hash-object", "--stdin")
    arguments = ["gitgate-probe", os.devnull] if name == "pre-push" else []
    updates = f"{_REF} {head} {_REF} {head}" if arguments else f"{head} {head} {_REF}"
    if route.through == PRE_COMMIT:
        arguments, updates = [], ""
    elif managers.manager_of(route.hook) == PRE_COMMIT:  # It runs no hook of its own for this.
        updates = f"(delete) {'0' * 40} {_REF} {head}"
    command = [*route.command, *arguments, *route.flags]
    outcome = run_probe(command, repo.folder, name, f"{updates}\n")
    if not outcome.reached:
        raise _unreached(repo, route, outcome)
    if list(outcome.arguments) != arguments or outcome.updates.strip() != updates:
        lacking = "list of refs" if list(outcome.arguments) == arguments else "arguments"
        message = f"{name} does not hand git's {lacking} to gitgate, which so judges nothing"
        raise UsageError(message, _repair(route))
    if outcome.exit_code == 0:
        raise UsageError(f"{name} ignores gitgate's refusal", _repair(route))


def _unreached(repo: Repo, route: Route, outcome: Outcome) -> UsageError:
    name, switch = route.hook.name, _SWITCHES.get(route.through, "")
    if outcome.exit_code is None:
        fix = "pre-commit install-hooks" if route.through == PRE_COMMIT else _repair(route)
        return UsageError(f"{name} did not reach gitgate in {WAIT} s", fix)
    if (value := os.environ.get(switch, "")) in ("0", "false") or "gitgate" in value:
        return UsageError(f"the environment turns {route.through}'s {name} off", f"unset {switch}")
    said = f": {outcome.last_words}" if outcome.last_words else ""
    if route.through == _SHIM and (dead := _dead_python(repo)):
        return UsageError(dead, INIT)
    is_missing = route.through != _SHIM and "gitgate" in said and "not found" in said
    fix = "put gitgate on the PATH that git is run with" if is_missing else _repair(route)
    return UsageError(f"{name} ran and did not reach gitgate{said}", fix)


def _repair(route: Route) -> str:
    if route.through in (HUSKY, LEFTHOOK):
        return managers.recipe_advice(route.through)
    return INIT


def _dead_python(repo: Repo) -> str | None:
    python = repo.config("gitgate.python") or ""
    return None if os.access(python, os.X_OK) else f"gitgate.python is {python}, which is gone"


def _weaknesses(repo: Repo, route: Route) -> Iterator[tuple[str, str]]:
    """Ways in which a gate that is on now lets some pushes by, or will go off."""
    if route.through == PRE_COMMIT:
        message = "pre-commit shows gitgate one ref of a push, and skips it for some forced pushes"
        yield message, INIT
    if route.through == _SHIM:
        if dead := _dead_python(repo):
            yield f"{dead}, so the hook depends on the PATH", INIT
        manager = managers.manager_of(route.hook.with_name(route.hook.name + KEPT))
        if manager in (HUSKY, LEFTHOOK):
            message = f"{manager} will replace gitgate's hook when it next installs its own"
            yield message, managers.recipe_advice(manager)
