"""Borrows the user's `node_modules`, if they are what the tree asks for."""

import json
import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from gitgate.claims.manifests import inside, package_json, parsed, read_json, scripts_of, table
from gitgate.runner.checkout import Checkout
from gitgate.runner.environment import relocation
from gitgate.runner.packages.installs import NODE_LOCKS, Install, copied_folders, node_root
from gitgate.runner.pool import delete
from gitgate.runner.process import output_of

_WAIT = 120.0
# What each manager writes last, to say what it has installed.
_RECEIPTS = {"npm": ".package-lock.json", "pnpm": ".modules.yaml", "yarn": ".yarn-integrity"}
# Each asks, with no network, whether the manifests, the lockfile and the copy agree.
_CHECKS = {
    "npm": "npm ls --all",
    "pnpm": "pnpm install --frozen-lockfile --lockfile-only --offline --ignore-scripts",
    "yarn": "yarn check --integrity --offline",
}
_NPM_LOCK_CHECK = "npm ls --all --package-lock-only"
_OF_THE_INSTALL = re.compile(r"[^.].*|\.(bin|pnpm.*|modules\.yaml|package-lock\.json|yarn-.*)")
_SETS_UP_HOOKS = re.compile(r"(npx )?(husky|lefthook|simple-git-hooks)( install)?( \|\| true)?")
_SLACK = 2.0  # seconds


class NodeLoan:
    def __init__(self, install: Install, checkout: Checkout, env: Mapping[str, str]) -> None:
        self._install, self._checkout, self._env = install, checkout, env
        files = checkout.files
        folders = (posixpath.dirname(p) for p in files if posixpath.basename(p) == "package.json")
        self._packages = [f for f in folders if node_root(f, files) == install.folder]
        self._modules = inside(install.folder, "node_modules")
        locks = (inside(install.folder, name) for name in NODE_LOCKS)
        self._lock = next((path for path in locks if path in files), None)

    def install_scripts(self) -> Iterator[str]:
        """The project's own, as commands. They may build from source, so they run every time."""
        if "--ignore-scripts" in self._install.words:
            return
        for folder in filter(self._is_member, sorted(self._packages, reverse=True)):
            scripts = scripts_of(self._checkout.read, folder)
            for name in ("install", "postinstall", "prepare"):
                if scripts.get(name) and not _SETS_UP_HOOKS.fullmatch(scripts[name]):
                    yield f"cd {shlex.quote(f'./{folder}')} && {self._install.manager} run {name}"

    def _is_member(self, folder: str) -> bool:
        """Whether the install covers a package, which a test's fixture need not be."""
        checkout, root = self._checkout, self._install.folder
        name = str(package_json(checkout.read, folder).get("name"))
        is_linked = (checkout.root / self._modules / name).is_symlink()
        return folder == root or is_linked or (checkout.root / folder / "node_modules").is_dir()

    def borrow(self) -> str:
        """Copies the first worktree's packages that fit. Returns why none did, or ""."""
        worktrees = [root for root in self._checkout.worktrees if (root / self._modules).is_dir()]
        if not self._needs_packages() and not (worktrees and not self._install.words):
            return ""
        if not worktrees:
            return f"no worktree has {self._modules}" if self._install.is_sure else ""
        reasons = []
        for worktree in worktrees:
            if not (reason := self._differs(worktree) or self._copy(worktree) or self._check()):
                return ""
            reasons.append(f"{worktree / self._modules} {reason}")
            for folder in self._packages:
                delete(self._checkout.root / folder / "node_modules")
        return reasons[0]

    def _needs_packages(self) -> bool:
        manifest = package_json(self._checkout.read, self._install.folder)
        declares = (v for k, v in manifest.items() if k.endswith(("ependencies", "workspaces")))
        is_workspace = inside(self._install.folder, "pnpm-workspace.yaml") in self._checkout.files
        return any(declares) or is_workspace

    def _differs(self, worktree: Path) -> str:
        modules, manager, read = (
            worktree / self._modules,
            self._install.manager,
            self._checkout.read,
        )
        manifests = ((package_json(read, f), f) for f in self._packages)
        if manager != "npm" and any(copied_folders(*pair) for pair in manifests):
            return "holds copies of the project's own packages"
        if manager not in _CHECKS:
            return f"cannot be compared with {self._lock}"
        if self._lock is None or manager == "yarn":
            return ""
        if manager == "pnpm":
            copy = modules / ".pnpm/lock.yaml"
            # The last document: from version 11, an earlier one may pin pnpm itself.
            wanted = (read(self._lock) or b"").rpartition(b"\n---\n")[2].split()
            is_same = (
                copy.is_file() and copy.read_bytes().rpartition(b"\n---\n")[2].split() == wanted
            )
            return "" if is_same else f"was installed from another {self._lock}"
        receipt = modules / _RECEIPTS[manager]
        installed = parsed(
            json.loads, receipt.read_text(errors="replace") if receipt.is_file() else ""
        )
        return _npm_difference(table(read_json(read, self._lock), "packages"), installed)

    def _copy(self, worktree: Path) -> str:
        root, relocated = self._checkout.root, relocation(self._checkout)
        receipt = worktree / self._modules / _RECEIPTS[self._install.manager]
        # A script of the project's own may edit packages, as patch-package does, and will again.
        may_be_edited = (
            not self._install.words or any(self.install_scripts()) or not receipt.exists()
        )
        installed_at = float("inf") if may_be_edited else receipt.stat().st_mtime + _SLACK
        faults: list[str] = []

        def bring(source: Path, copy: Path) -> None:
            if source.is_symlink():
                target = Path(os.path.normpath(copy.parent / relocated(os.readlink(source))))
                if target.is_relative_to(root):
                    copy.symlink_to(os.path.relpath(target, copy.parent))
                else:
                    faults.append(f"links {source.name} to a folder outside the repository")
            elif source.is_dir():
                bring_all(source, copy)
            elif source.parent.name == ".bin":  # pnpm writes its own place into these.
                copy.write_bytes(os.fsencode(relocated(os.fsdecode(source.read_bytes()))))
                shutil.copymode(source, copy)
            elif not source.name.endswith(".tsbuildinfo"):
                shutil.copy2(source, copy)
                if source.stat().st_mtime > installed_at and not source.name.startswith("."):
                    faults.append(f"has an edited {source.parent.name}/{source.name}")

        def bring_all(source: Path, copy: Path) -> None:
            copy.mkdir()
            for name in os.listdir(source):
                if not faults and (copy.name != "node_modules" or _OF_THE_INSTALL.fullmatch(name)):
                    bring(source / name, copy / name)

        for path in (inside(folder, "node_modules") for folder in self._packages):
            if (worktree / path).is_dir() and not os.path.lexists(root / path):
                bring_all(worktree / path, root / path)
        return faults[0] if faults else ""

    def _check(self) -> str:
        manager, folder = self._install.manager, self._checkout.root / self._install.folder
        checks = [_CHECKS[manager], *([_NPM_LOCK_CHECK] if manager == "npm" and self._lock else [])]
        for check in checks:
            code, output = output_of(check, folder, self._env, _WAIT)
            if code != 0 or re.search(rb"(?m) extraneous$", output if not self._lock else b""):
                return f"does not fit the tree's package.json, says {check}"
        return ""


def _npm_difference(locked: dict[str, object], receipt: dict[str, object]) -> str:
    installed = table(receipt, "packages")
    for path in sorted({*locked, *installed} - {""}):
        ours, theirs = table(locked, path), table(installed, path)
        is_left_out = not theirs and (ours.get("optional") or ours.get("devOptional"))
        keys = ("version", "integrity") if ours.get("integrity") else ("version", "resolved")
        if (
            "node_modules/" in path
            and not is_left_out
            and any(ours.get(k) != theirs.get(k) for k in keys)
        ):
            name, has, wants = (
                path.rpartition("node_modules/")[2],
                theirs.get("version"),
                ours.get("version"),
            )
            if not theirs:
                return f"lacks {name}"
            return f"has {name} {has}, and the tree asks for {wants or 'none'}"
    return ""
