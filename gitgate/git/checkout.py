"""A throw-away repository at one commit, which the user's repository never hears of."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.objects import list_tree
from gitgate.git.partial import fetch_missing
from gitgate.git.repo import GitError, Repo, environment_without_git

_CONVERSIONS = ("core.autocrlf", "core.eol", "core.symlinks")


def check_out(repo: Repo, commit: str, folder: Path) -> None:
    """Fills `folder` with a commit's files, and a `.git` for tests and builds that ask git."""
    files = list_tree(repo, commit)
    fetch_missing(repo, (entry.oid for entry in files.values() if not entry.is_submodule))
    _borrow(repo.common_dir, repo.object_dirs, commit, folder)
    # The user's repository writes the files, as it has the filters (LFS, line ends) configured.
    writer = replace(repo, root=folder)
    env = {"GIT_INDEX_FILE": os.fspath(folder / ".git" / "index")}
    plain = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "core.bare")
    settings = [word for key in plain for word in ("-c", f"{key}=false")]
    writer.git(*settings, "read-tree", commit, env=env)
    writer.git(*settings, "checkout-index", "--all", "--index", env=env)
    for path, entry in files.items():
        if entry.is_submodule and repo.root:
            _check_out_submodule(repo.root / path, entry.oid, folder / path)


def _borrow(source: Path, objects: Sequence[Path], commit: str, folder: Path) -> None:
    """Makes `folder` a repository with the objects and tags of the git directory `source`.

    `git clone` would copy a shallow source instead of sharing, and fail on one that is partial too.
    """
    asked = f"--git-dir={source}"
    algorithm = _git(folder, asked, "rev-parse", "--show-object-format").decode().strip()
    _git(folder, "init", "--quiet", "--template=", f"--object-format={algorithm}")
    alternates = b"".join(_quoted(path.absolute()) + b"\n" for path in objects)
    (folder / ".git/objects/info/alternates").write_bytes(alternates)
    (folder / ".git/info").mkdir(exist_ok=True)
    for name in ("shallow", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(source / name, folder / ".git" / name)
    # Without them, git would take each file that was converted on its way out for an edited one.
    listed = _git(folder, asked, "config", "--local", "--includes", "--list", "-z")
    for key, has_value, value in (row.partition("\n") for row in os.fsdecode(listed).split("\0")):
        if key.startswith("filter.") or key in _CONVERSIONS:
            _git(folder, "config", "--", key, value if has_value else "true")
    tags = _git(
        folder, asked, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"
    )
    update = ("-c", f"core.hooksPath={os.devnull}", "update-ref", "--no-deref", "--stdin")
    _git(folder, *update, stdin=tags + f"update HEAD {commit}\n".encode())


def _quoted(path: Path) -> bytes:
    """As C would, which is how a line of `alternates` can hold any name."""
    return b'"%s"' % re.sub(rb'["\\\n]', lambda m: b"\\%03o" % ord(m[0]), os.fsencode(path))


def _check_out_submodule(source: Path, commit: str, folder: Path) -> None:
    if not (source / ".git").exists():  # The user has not checked it out either.
        return
    try:
        common = _git(source, "rev-parse", "--path-format=absolute", "--git-common-dir")
        git_dir = Path(os.fsdecode(common).removesuffix("\n"))
        _borrow(git_dir, [git_dir / "objects"], commit, folder)
        _git(folder, "read-tree", "--no-recurse-submodules", "-u", "--reset", commit)
    except GitError:
        message = f"submodule {source.name} lacks commit {commit[:7]}, which the merged tree needs"
        raise UsageError(message, "run git submodule foreach git fetch") from None
    listed = os.fsdecode(_git(folder, "ls-files", "-z", "--stage"))
    for inner, path in re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", listed):
        _check_out_submodule(source / path, inner, folder / path)


def _git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    env = environment_without_git()
    done = subprocess.run(["git", *args], cwd=folder, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise GitError(args[0], done.stderr)
    return done.stdout
