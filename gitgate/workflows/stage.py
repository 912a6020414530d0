"""Where a verifier runs: the workspace if that is the merged tree, else a scratch checkout."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gitgate.claims.policy import Verifier
from gitgate.errors import UsageError
from gitgate.git import workspace
from gitgate.git.checkout import check_out
from gitgate.git.objects import changed_paths, list_tree
from gitgate.git.repo import Repo
from gitgate.languages.roles import Role, pins_packages, role_of
from gitgate.workflows.candidate import Situation

_DEPENDENCIES = (".venv", "venv", "env", "node_modules", "vendor", ".pixi", "__pypackages__")
# Built from the workspace's sources, these would have the tests run those and not the merge.
_DERIVED = ("build", "dist", "target", "out", "htmlcov", ".tox", ".nox", ".next", ".hypothesis")


@dataclass(frozen=True)
class Stage:
    repo: Repo  # whose root is where the command runs
    tree: str
    is_scratch: bool
    needs_setup: bool = False

    @property
    def root(self) -> Path:
        return self.repo.folder

    def source_times(self) -> dict[str, int]:
        """An edit that is undone before the run ends leaves only this trace."""
        paths = (path for path in list_tree(self.repo, self.tree) if role_of(path) == Role.SOURCE)
        files = ((path, self.root / path) for path in paths)
        return {path: file.lstat().st_mtime_ns for path, file in files if os.path.lexists(file)}

    def disturbed(self, times: dict[str, int]) -> list[str]:
        """The inputs that changed since `times` were taken."""
        changed = changed_paths(self.repo, self.tree, workspace.workspace_tree(self.repo))
        if self.is_scratch:  # What a run adds there is its own output.
            changed = list(filter(list_tree(self.repo, self.tree).__contains__, changed))
        touched = [path for path, time in self.source_times().items() if times.get(path) != time]
        return sorted({*changed, *touched})


@contextmanager
def staged(
    situation: Situation, name: str, verifier: Verifier, *, in_place: bool = True
) -> Iterator[Stage]:
    repo, candidate, tree = situation.repo, situation.candidate, situation.merge.tree
    checked_out = workspace.workspace_tree(repo) if repo.root else None
    if in_place and checked_out == tree and not repo.is_enabled("core.sparseCheckout"):
        yield Stage(repo, tree, is_scratch=False)
        return
    # The installed packages are the workspace's, so they serve only if the merge pins the same.
    pins = [
        path
        for path in changed_paths(repo, checked_out or candidate.work.tree, tree)
        if pins_packages(path)
    ]
    if pins and not verifier.setup:
        message = f"the merged tree changes {pins[0]}, so the installed packages cannot test it"
        hint = f"rebase onto {situation.target.ref} and install, or give {name} a setup command"
        raise UsageError(message, hint)
    needs_setup = bool(verifier.setup and (pins or not repo.root))
    with tempfile.TemporaryDirectory(prefix="gitgate-", ignore_cleanup_errors=True) as parent:
        root = Path(parent).resolve() / (repo.folder.name.removesuffix(".git") or "repo")
        root.mkdir()
        parents = dict.fromkeys([candidate.work.head, situation.target.sha])
        check_out(repo, repo.commit_tree(tree, *parents, message="Merged tree under test"), root)
        if repo.root:
            _bring_ignored(repo, root, with_dependencies=not needs_setup)
        yield Stage(Repo(root / ".git", root / ".git", root), tree, True, needs_setup)


def _bring_ignored(repo: Repo, root: Path, with_dependencies: bool) -> None:
    """Ignored files are copied, so that a test cannot spoil them; folders are linked."""
    checkouts, brought = workspace.worktree_roots(repo), []
    for path in workspace.ignored_paths(repo):
        source, copy, name = repo.folder / path, root / path, posixpath.basename(path)
        is_dependency = name in _DEPENDENCIES or (source / "pyvenv.cfg").exists()
        is_derived = (
            name in _DERIVED
            or name.endswith(("cache", "cache__", ".pyc"))
            or name.startswith(".coverage")
        )
        if is_derived or os.path.lexists(copy) or not copy.parent.resolve().is_relative_to(root):
            continue
        if (is_dependency and not with_dependencies) or any(
            c.is_relative_to(source) for c in checkouts
        ):
            continue
        if not copy.parent.is_dir() and (is_dependency or name.endswith(".egg-info")):
            continue  # Its package is gone from the merged tree.
        copy.parent.mkdir(parents=True, exist_ok=True)
        brought.append(path)
        if name == "node_modules":
            _mirror_packages(source, copy, repo.folder, root)
        elif source.is_file() and source.stat().st_size < 50_000_000:
            shutil.copy2(source, copy)
        else:
            copy.symlink_to(source)
    # A link is no folder, so a rule such as `.venv/` would not ignore it.
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/exclude").write_bytes(os.fsencode("".join(f"/{path}\n" for path in brought)))


def _mirror_packages(source: Path, copy: Path, original: Path, root: Path) -> None:
    """Links each package. A workspace's own packages link back to its sources, so those move."""
    copy.mkdir()
    for entry in source.iterdir():
        real = entry.resolve()
        if entry.name.startswith("@") or entry.name == ".bin":
            _mirror_packages(entry, copy / entry.name, original, root)
        elif (
            real.is_relative_to(original) and "node_modules" not in real.relative_to(original).parts
        ):
            (copy / entry.name).symlink_to(root / real.relative_to(original))
        elif entry.name not in (".cache", ".vite"):
            (copy / entry.name).symlink_to(entry)
