"""`init`: a first policy and the git hooks, and taking both out again."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from gitgate.errors import GateError, UsageError
from gitgate.git.repo import Repo
from gitgate.git.workspace import worktree_roots
from gitgate.integrations.githooks import CLONE_HOOKS, SERVER_HOOKS
from gitgate.languages.roles import POLICY_FILE
from gitgate.workflows.detect import detect_tests
from gitgate.workflows.target import find_target

KEPT = ".before-gitgate"
_MARK = b"Installed by `gitgate init`"


def template(name: str) -> str:
    """`hooks/` lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(str(files("gitgate")))
    return next(
        f for f in (package / "hooks" / name, package.parent / "hooks" / name) if f.exists()
    ).read_text()


def is_ours(hook: Path) -> bool:
    return hook.is_file() and _MARK in hook.read_bytes()[:200]


def hooks_folder(repo: Repo) -> Path:
    return repo.folder / repo.git("rev-parse", "--git-path", "hooks")


def _hook_folders(repo: Repo) -> list[Path]:
    """A relative `core.hooksPath` means another folder in each worktree."""
    folders = [hooks_folder(repo), *(root / _hooks_path(repo) for root in worktree_roots(repo))]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _hooks_path(repo: Repo) -> str:
    return repo.ask("config", "--type=path", "core.hooksPath") or os.fspath(
        repo.common_dir / "hooks"
    )


def write_hook(folder: Path, name: str) -> bool:
    """Returns whether another hook was there, and is now kept."""
    hook, kept = folder / name, folder / (name + KEPT)
    is_foreign = os.path.lexists(hook) and not is_ours(hook)
    if is_foreign and os.path.lexists(kept) and kept.read_bytes() != hook.read_bytes():
        message = f"{hook} has replaced gitgate's hook, and an earlier one is kept in {kept.name}"
        raise UsageError(message, "merge the two into one of them, and delete the other")
    new = folder / f"{name}.gitgate-new"
    new.write_text(template("shim").replace("@HOOK@", name))
    new.chmod(0o755)
    if is_foreign:
        hook.replace(kept)
    new.replace(hook)
    return is_foreign


def _hooks_for(repo: Repo) -> tuple[str, ...]:
    """Others push to a bare repository; one with a remote may get worktrees too."""
    is_bare = repo.root is None and not worktree_roots(repo)
    return (SERVER_HOOKS if is_bare else ()) + (
        CLONE_HOOKS if not is_bare or repo.git("remote") else ()
    )


def install(repo: Repo) -> Iterator[str]:
    folders, hooks = _hook_folders(repo), _hooks_for(repo)
    if unusable := next(
        (folder for folder in folders if folder.exists() and not folder.is_dir()), None
    ):
        raise UsageError(
            f"core.hooksPath is {unusable}, which turns hooks off", "unset it with git config"
        )
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        kept = [name for name in hooks if write_hook(folder, name)]
        yield f"installed {', '.join(hooks)} in {folder}"
        yield from (f"your {name} still runs first, as {name}{KEPT}" for name in kept)
    repo.git("config", "--local", "gitgate.python", sys.executable)
    if not Path(_hooks_path(repo)).is_absolute():
        yield "core.hooksPath is relative: commit the hooks, or run gitgate init in new worktrees"
    if repo.root and not os.path.lexists(policy := repo.root / POLICY_FILE):
        policy.write_text(_first_policy(repo, repo.root), encoding="utf-8")
        repo.git("config", "--local", "gitgate.wrote", _digest(policy))
        yield f"wrote {POLICY_FILE}: read it, then commit it to the target"


def remove(repo: Repo) -> Iterator[str]:
    scope = (repo.ask("config", "--show-scope", "core.hooksPath") or "local").split()[0]
    is_shared = scope in ("global", "system") and Path(_hooks_path(repo)).is_absolute()
    for folder in _hook_folders(repo):
        hooks = [folder / name for name in (*CLONE_HOOKS, *SERVER_HOOKS) if is_ours(folder / name)]
        if hooks and is_shared:
            yield f"left the hooks in {folder}, which other repositories share; here they are off"
            continue
        for hook in hooks:
            kept = hook.with_name(hook.name + KEPT)
            kept.replace(hook) if os.path.lexists(kept) else hook.unlink()
        yield f"removed the hooks from {folder}" if hooks else f"no hooks of gitgate's in {folder}"
    if repo.root and (policy := repo.root / POLICY_FILE).exists():
        is_untouched = repo.config("gitgate.wrote") == _digest(policy) and not repo.git(
            "ls-files", POLICY_FILE
        )
        if is_untouched:
            policy.unlink()
        yield (
            f"removed {POLICY_FILE}" if is_untouched else f"kept {POLICY_FILE}, which is yours now"
        )
    repo.attempt("config", "--local", "--remove-section", "gitgate")


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _first_policy(repo: Repo, root: Path) -> str:
    try:
        target = (
            f"target = {_quoted(find_target(repo, None, repo.commit('HEAD'), online=False).ref)}"
        )
    except GateError:
        target = '# target = "origin/main"'
    verifier = '# [verifiers.tests]\n# command = "make test"'
    if found := detect_tests(root):
        setup = (
            [f"setup = {_quoted(found.setup)}  # run when the merge changes a lockfile"]
            if found.setup
            else []
        )
        meaning = "cone: the tests that observe the patch; tree: every file"
        scope = f'scope = "{found.rests_on}"  # {meaning}'
        verifier = "\n".join(
            ["[verifiers.tests]", f"command = {_quoted(found.command)}", scope, *setup]
        )
    return template("policy.toml").replace("@TARGET@", target).replace("@VERIFIER@", verifier)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # A JSON string is a TOML one.
