"""`init`: a first policy and the git hooks, and taking both out again."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.migration import forget_workspaces
from gitgate.git.repo import Repo
from gitgate.git.workspace import (
    is_server,
    open_worktree,
    worktrees,
)
from gitgate.integrations import managers
from gitgate.integrations.first_policy import first_policy
from gitgate.integrations.githooks import CLONE_HOOKS, SERVER_HOOKS
from gitgate.languages.roles import POLICY_FILE
from gitgate.runner import pool

KEPT = ".before-gitgate"
_MARK = b"Installed by `gitgate init`"


def template(name: str) -> str:
    return managers.shipped(name).read_text()


def is_ours(hook: Path) -> bool:
    return hook.is_file() and _MARK in hook.read_bytes()[:200]


def hooks_folder(repo: Repo) -> Path:
    return repo.folder / repo.git("rev-parse", "--git-path", "hooks")


def _hook_folders(repo: Repo) -> dict[Path, list[Path]]:
    """Each with the worktrees that use it: a relative `core.hooksPath` differs in each."""
    folders: dict[Path, list[Path]] = {hooks_folder(repo).resolve(): []}
    for worktree in worktrees(repo):
        with suppress(UsageError):  # Its folder is gone.
            folder = hooks_folder(open_worktree(repo, worktree))
            folders.setdefault(folder.resolve(), []).append(worktree.root)
    return folders


def _hooks_path(repo: Repo) -> str:
    return repo.ask("config", "--type=path", "core.hooksPath") or os.fspath(
        repo.common_dir / "hooks"
    )


def shim_place(hook: Path) -> Path:
    """pre-commit runs NAME.legacy with all of git's input, and leaves it be when it reinstalls."""
    is_behind = managers.manager_of(hook) == managers.PRE_COMMIT
    return hook.with_name(f"{hook.name}.legacy") if is_behind else hook


def write_hook(folder: Path, name: str) -> bool:
    """Returns whether another hook was there, and is now kept."""
    hook, kept = shim_place(folder / name), folder / (name + KEPT)
    is_foreign = os.path.lexists(hook) and not is_ours(hook)
    is_clash = is_foreign and os.path.lexists(kept) and not managers.manager_of(kept)
    if is_clash and kept.read_bytes() != hook.read_bytes():
        message = f"{hook} has replaced gitgate's hook, and an earlier one is kept in {kept.name}"
        if manager := managers.manager_of(hook):
            raise UsageError(message, managers.recipe_advice(manager))
        raise UsageError(message, "merge the two into one of them, and delete the other")
    new = folder / f"{name}.gitgate-new"
    new.write_text(template("shim").replace("@HOOK@", name))
    new.chmod(0o755)
    if is_foreign:
        hook.replace(kept)
    new.replace(hook)
    return is_foreign


def _drop_displaced(folder: Path, name: str) -> None:
    """What is left of gitgate's hook once a manager has put its own back."""
    kept, old = folder / (name + KEPT), folder / f"{name}.old"
    if is_ours(old):  # lefthook cannot install again while this is there.
        old.unlink()
    if (manager := managers.manager_of(kept)) and manager == managers.manager_of(folder / name):
        kept.unlink()


def _follows_recipe(hook: Path, roots: list[Path]) -> bool:
    manager = managers.manager_of(hook)
    return bool(roots) and all(managers.follows_recipe(root, hook, manager) for root in roots)


def _install_in(folder: Path, roots: list[Path], hooks: tuple[str, ...]) -> Iterator[str]:
    managed = [name for name in hooks if _follows_recipe(folder / name, roots)]
    own = [name for name in hooks if name not in managed]
    folder.mkdir(parents=True, exist_ok=True)
    for name in hooks:
        _drop_displaced(folder, name)
    kept = [name for name in own if write_hook(folder, name)]
    if managed:
        manager = managers.manager_of(folder / managed[0])
        yield f"{manager} calls gitgate from {', '.join(managed)} in {folder}"
    if own:
        yield f"installed {', '.join(own)} in {folder}"
    makers = {name: managers.manager_of(folder / (name + KEPT)) for name in own}
    yield from (f"your {n} still runs first, as {n}{KEPT}" for n in kept if not makers[n])
    for maker in sorted(set(filter(None, makers.values()))):
        yield f"{maker}'s hooks still run first, but its next install will turn the gate off"
        yield f"to keep it on: {managers.recipe_advice(maker)}"
    if folder.name == "_" and not (folder / "h").exists():
        yield f"husky's own hooks do not run from {folder} until you run npx husky in that worktree"


def _hooks_for(repo: Repo) -> tuple[str, ...]:
    """Others push to a bare repository; one with a remote may get worktrees too."""
    if not is_server(repo):
        return CLONE_HOOKS
    return SERVER_HOOKS + (CLONE_HOOKS if repo.git("remote") else ())


def install(repo: Repo) -> Iterator[str]:
    if repo.config("core.hooksPath") == "":
        raise UsageError(
            "core.hooksPath is empty, which turns hooks off", "unset it with git config"
        )
    folders, hooks = _hook_folders(repo), _hooks_for(repo)
    if unusable := next(
        (folder for folder in folders if folder.exists() and not folder.is_dir()), None
    ):
        raise UsageError(
            f"core.hooksPath is {unusable}, which turns hooks off", "unset it with git config"
        )
    for folder, roots in folders.items():
        yield from _install_in(folder, roots, hooks)
    repo.git("config", "--local", "gitgate.python", sys.executable)
    if not Path(_hooks_path(repo)).is_absolute():
        is_husky = Path(_hooks_path(repo)).name == "_"
        advice = "run npx husky and" if is_husky else "commit the hooks, or run"
        yield f"core.hooksPath is relative: {advice} gitgate init in new worktrees"
    if repo.root and not os.path.lexists(policy := repo.root / POLICY_FILE):
        text = yield from first_policy(repo)
        policy.write_text(text, encoding="utf-8")
        repo.git("config", "--local", "gitgate.wrote", _digest(policy))
        yield f"wrote {POLICY_FILE}: read it, then commit it to the target"


def remove(repo: Repo) -> Iterator[str]:
    scope = (repo.ask("config", "--show-scope", "core.hooksPath") or "local").split()[0]
    is_shared = scope in ("global", "system") and Path(_hooks_path(repo)).is_absolute()
    names = (*CLONE_HOOKS, *SERVER_HOOKS)
    for folder, roots in _hook_folders(repo).items():
        hooks = {name: shim for name in names if is_ours(shim := shim_place(folder / name))}
        if hooks and is_shared:
            yield f"left the hooks in {folder}, which other repositories share; here they are off"
            continue
        for name in names:
            _drop_displaced(folder, name)
        for name, hook in hooks.items():
            kept = folder / (name + KEPT)
            kept.replace(hook) if os.path.lexists(kept) else hook.unlink()
        with suppress(UsageError):  # Settings that cannot be read are no reason to stay.
            if _follows_recipe(gate := folder / "pre-push", roots):
                yield f"{managers.manager_of(gate)} still calls gitgate: edit its settings"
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
    yield from pool.clear(repo)
    repo.attempt("config", "--local", "--remove-section", "gitgate")
    forget_workspaces(repo)


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
