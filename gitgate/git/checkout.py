"""A repository at one commit, which the user's repository never hears of."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gitgate.errors import UsageError
from gitgate.git.partial import fetch_missing
from gitgate.git.repo import GitError, Repo, environment_without_git
from gitgate.trees import Entry

_CONVERSIONS = ("core.autocrlf", "core.eol", "core.symlinks")
_SWITCHED_OFF = (
    "sparseCheckout",
    "splitIndex",
    "fsmonitor",
    "untrackedCache",
    "ignoreStat",
    "bare",
)


def check_out(
    repo: Repo,
    commit: str,
    folder: Path,
    index: Path,
    files: Mapping[str, Entry],
    worktrees: Sequence[Path],
) -> None:
    """Brings `folder` to a commit's `files`, and adds a `.git` for tests and builds that ask git.

    `index` says what the folder holds. Submodules come from whichever worktree has them.
    """
    fetch_missing(repo, (entry.oid for entry in files.values() if not entry.is_submodule))
    # The user's repository writes the files, as it has the filters (LFS, line ends) configured.
    _on(repo, folder, index, "read-tree", "--no-recurse-submodules", "--reset", "-u", commit)
    _borrow(repo.common_dir, repo.object_dirs, commit, folder)
    shutil.copy2(index, folder / ".git/index")
    for path in (path for path, entry in files.items() if entry.is_submodule):
        (folder / path).mkdir(parents=True, exist_ok=True)
        if source := next((w / path for w in worktrees if (w / path / ".git").exists()), None):
            _check_out_submodule(source, files[path].oid, folder / path)


def indexed(repo: Repo, folder: Path, index: Path) -> dict[str, Entry]:
    rows = re.findall(
        r"(\d+) (\w+) \d\t([^\0]+)\0", _on(repo, folder, index, "ls-files", "-z", "-s")
    )
    return {path: Entry(mode, oid) for mode, oid, path in rows}


def others(repo: Repo, folder: Path, index: Path) -> list[str]:
    """What the folder holds beside its tree, a folder standing for everything in it."""
    listed = _on(repo, folder, index, "ls-files", "-z", "--others", "--directory")
    return [path.removesuffix("/") for path in listed.split("\0")[:-1]]


def edited(repo: Repo, folder: Path, index: Path) -> list[str]:
    """The tree's files that are gone from the folder, or have other content there."""
    return _on(repo, folder, index, "ls-files", "-z", "--modified").split("\0")[:-1]


def _on(repo: Repo, folder: Path, index: Path, *args: str) -> str:
    settings = [word for key in _SWITCHED_OFF for word in ("-c", f"core.{key}=false")]
    settings += ["-c", "core.trustctime=true", "-c", f"core.hooksPath={os.devnull}"]
    env = {"GIT_INDEX_FILE": os.fspath(index)}
    done = replace(repo, root=folder).attempt(*settings, *args, env=env)
    if done.returncode:
        raise GitError(args[0], done.stderr)
    return os.fsdecode(done.stdout)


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
    # One file, since a project may have thousands of tags and this is done for every run.
    tags = _git(folder, asked, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (folder / ".git/packed-refs").write_bytes(tags)
    (folder / ".git/HEAD").write_text(f"{commit}\n")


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
    env = environment_without_git() | {"GIT_DEFAULT_REF_FORMAT": "files"}
    done = subprocess.run(["git", *args], cwd=folder, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise GitError(args[0], done.stderr)
    return done.stdout
