"""The checkout in a slot: a tree's files, and beside them nothing but caches that stay true."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from gitgate.claims.policy import matcher
from gitgate.git import checkout as git
from gitgate.git import workspace
from gitgate.git.objects import list_tree
from gitgate.git.repo import GitError, Repo
from gitgate.languages.roles import Role, role_of
from gitgate.runner.pool import Slot, delete
from gitgate.trees import is_under

# Their tools compare each entry with its source.
_CACHES = ("__pycache__", ".mypy_cache", ".ruff_cache", ".tox")


class Checkout:
    def __init__(self, repo: Repo, slot: Slot, commit: str) -> None:
        """Brings the slot to a commit, rewriting only the files that differ."""
        self.repo, self.slot, self.tree = repo, slot, repo.tree(commit)
        self.files = list_tree(repo, commit)
        self.worktrees = sorted(workspace.worktree_roots(repo), key=lambda r: r != repo.root)
        name = repo.common_dir.parent if repo.common_dir.name == ".git" else repo.common_dir
        self.root = slot.work / "tree" / (name.name.removesuffix(".git") or "repo")
        self._index = slot.work / "index"
        self.held: set[str] = set()  # copies and packages, which are no outputs
        self._has_copied_python = False
        self.reset(commit)

    def reset(self, commit: str) -> None:
        """Undoes all that has been done to the checkout."""
        self.held = set()
        try:
            self._update(commit)
        except GitError:  # Whatever state a run left the files in, a new start mends it.
            self._start_afresh()
            self._update(commit)

    def _start_afresh(self) -> None:
        delete(self._index)
        delete(self.root.parent)
        self.root.mkdir(parents=True)

    def _update(self, commit: str) -> None:
        is_warm = self._index.exists() and self.root.is_dir()
        before = git.indexed(self.repo, self.root, self._index) if is_warm else {}
        changed = [p for p in {*before, *self.files} if before.get(p) != self.files.get(p)]
        if not is_warm or any(path.endswith(".gitattributes") for path in changed):
            self._start_afresh()
        elif changed:
            # Python and mypy take a file of the same size and the same second for the same file.
            time.sleep(min(max(int(self._index.stat().st_mtime) + 1.02 - time.time(), 0), 1.1))
        submodules = (p for p, e in (*before.items(), *self.files.items()) if e.is_submodule)
        for path in (".git", *submodules):  # A test may have committed, or set hooks.
            if self._holds(path):
                delete(self.root / path)
        git.check_out(self.repo, commit, self.root, self._index, self.files, self.worktrees)
        self.sweep()
        self._turn_links_inward()
        self._have_cargo_notice(changed)

    def _turn_links_inward(self) -> None:
        """A link of the tree's that names one of the user's worktrees must not lead there."""
        roots = sorted((root.resolve() for root in self.worktrees), reverse=True)  # inner first
        for link in (self.root / p for p, e in self.files.items() if e.mode == "120000"):
            target = Path(os.path.realpath(link))
            if not target.is_relative_to(self.root) and (
                root := next(filter(target.is_relative_to, roots), None)
            ):
                link.unlink()
                link.symlink_to(self.root / target.relative_to(root))

    def _have_cargo_notice(self, changed: list[str]) -> None:
        """Cargo knows only some of the files that build scripts and macros read."""
        if changed and any(path.endswith("Cargo.toml") for path in self.files):
            is_data = any(role_of(path) not in (Role.SOURCE, Role.INERT) for path in changed)
            for path, entry in self.files.items():
                if entry.is_file and f"/{path}".endswith(".rs" if is_data else "/build.rs"):
                    os.utime(self.root / path)
                if entry.is_file and f"/{path}".endswith("/build.rs"):
                    manifest = self.read(path.removesuffix("build.rs") + "Cargo.toml") or b""
                    name = re.search(rb'(?m)^name *= *"([\w-]+)"', manifest)
                    self._delete_build_script_output(name[1].decode() if name else "*")

    def _delete_build_script_output(self, package: str) -> None:
        for target in filter(self._is_cargos, git.others(self.repo, self.root, self._index)):
            for depth in ("*", "*/*"):  # The second is for a cross build.
                for file in (self.root / target).glob(f"{depth}/build/{package}-{'?' * 16}/out/*"):
                    delete(file)

    def _holds(self, path: str) -> bool:
        """False where a symbolic link of the tree leads out of the checkout."""
        return (self.root / path).parent.resolve().is_relative_to(self.root)

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        return file.read_bytes() if path in self.files and file.is_file() else None

    def outputs(self) -> list[str]:
        """What lies beside the tree's files, but for caches and what is held."""
        others = git.others(self.repo, self.root, self._index)
        return [path for path in others if not (self._is_cache(path) or self._is_held(path))]

    def edited(self) -> set[str]:
        return set(git.edited(self.repo, self.root, self._index))

    def _is_cache(self, path: str) -> bool:
        return os.path.basename(path) in _CACHES or self._is_cargos(path)

    def _is_held(self, path: str) -> bool:
        return any(held == path or is_under(held, path) for held in self.held)

    def _is_cargos(self, path: str) -> bool:
        return os.path.isfile(self.root / path / ".rustc_info.json")

    def sweep(self) -> None:
        """Deletes the outputs."""
        for path in git.others(self.repo, self.root, self._index):
            if self._is_cargos(path):
                # Cargo links these again, unless their source is gone.
                made = (f for glob in ("*/*", "*/examples/*") for f in self._below(path, glob))
                for file in made:
                    file.unlink()
            elif not (self._is_cache(path) or self._is_held(path)):
                self._delete(path)

    def _below(self, folder: str, pattern: str) -> Iterator[Path]:
        inside = (self.root / folder).glob(pattern)
        return (f for f in inside if f.is_file() and f.resolve().is_relative_to(self.root))

    def _delete(self, path: str) -> None:
        """With its bytecode, which holds the same secrets."""
        file = self.root / path
        if self._holds(path):
            delete(file)
            for compiled in file.parent.glob("__pycache__/*.pyc") if file.suffix == ".py" else ():
                if compiled.name.startswith(f"{file.stem}."):
                    compiled.unlink()

    def copy_in(self, patterns: tuple[str, ...]) -> None:
        """Copies the user's untracked files that fit: this worktree's, else the main one's."""
        if not patterns or self.repo.root is None:
            return
        main = workspace.worktrees(self.repo)[0]
        is_linked = main.root != self.repo.root and main.root.is_dir()
        sources = [self.repo, *([workspace.open_worktree(self.repo, main)] if is_linked else [])]
        for source in sources:
            for path in filter(matcher(patterns), _untracked_files(source)):
                if not os.path.lexists(self.root / path) and self._holds(path):
                    (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source.folder / path, self.root / path)
                    self.held.add(path)
                    self._has_copied_python |= path.endswith(".py")

    def tidy(self) -> None:
        """Leaves only what git tracks for the user, and the caches."""
        self.held = set()
        untracked = workspace.untracked_paths(self.repo) if self.repo.root else []
        for path in (*filter(self.files.__contains__, untracked), *self.edited()):
            self._delete(path)
        self.sweep()
        if self._has_copied_python:  # mypy notes constants' values.
            for path in git.others(self.repo, self.root, self._index):
                if path.endswith(".mypy_cache"):
                    self._delete(path)


def _untracked_files(repo: Repo) -> Iterator[str]:
    """Ignored or not, but for installed packages, caches and other repositories."""
    for entry in workspace.other_paths(repo):
        if (repo.folder / entry).is_file():
            yield entry
        for folder, below, names in os.walk(repo.folder / entry):
            is_foreign = {".git", "pyvenv.cfg", "CACHEDIR.TAG"}.intersection([*below, *names])
            if is_foreign or os.path.basename(folder) in ("node_modules", *_CACHES):
                below.clear()
            else:
                files = (Path(folder, name) for name in names)
                yield from (os.path.relpath(f, repo.folder) for f in files if f.is_file())
