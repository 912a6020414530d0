"""A repository, and the one way in which git is run on it.

Git reads the repository's objects, and writes new ones to the private folder. Whatever must last
goes through `Repo.plain`, which cannot see that folder, and nothing else may move a ref. So no ref
can come to rest on an object that only the private folder has.
"""

import codecs
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from gitgate.errors import UnknownStateError, UsageError
from gitgate.git import private
from gitgate.git.reader import Found, Reader

HEADS = "refs/heads/"
is_object_id = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?").fullmatch
# For an index of gitgate's own, which must be one file and hold every path.
WHOLE_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")

# gitgate's own commits must not need, or use, the user's identity.
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "gitgate"), ("EMAIL", "gitgate@invalid"), ("DATE", "@0 +0000"))
}
_LOOSE_FILES = re.compile(rb"/objects/([0-9a-f]{2}/[0-9a-f]{38,62})").findall  # in a complaint
_MOVE_REFS = (
    *("update-ref", "fetch", "pull", "push", "branch", "tag", "notes", "replace", "stash"),
    *("commit", "merge", "rebase", "cherry-pick", "revert", "am", "reset", "checkout", "switch"),
    *("fast-import", "gc", "repack"),
)
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"


class GitError(UnknownStateError):
    def __init__(self, command: str, stderr: bytes) -> None:
        super().__init__(f"git {command} failed: {reason(stderr)}", "check with git status")


def reason(stderr: bytes) -> str:
    """The line of git's complaint that says what went wrong."""
    lines = os.fsdecode(stderr).strip().splitlines() or ["no message"]
    line = next((text for text in lines if text.startswith(("fatal: ", "error: "))), lines[0])
    return line.removeprefix("fatal: ").removeprefix("error: ")


def branch_name(ref: str) -> str:
    """What a branch is called in every clone."""
    return re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref)


def as_lines(names: Iterable[str]) -> bytes:
    """The input of a command that is given `--stdin`."""
    return "".join(f"{name}\n" for name in names).encode()


@cache
def _repository_variables() -> frozenset[str]:
    listed = subprocess.run(["git", "rev-parse", "--local-env-vars"], capture_output=True)
    return frozenset(os.fsdecode(listed.stdout).split())


def environment_without_git() -> dict[str, str]:
    """The environment less what a hook inherits, which would point any git at this repository."""
    return {k: v for k, v in os.environ.items() if k not in _repository_variables()}


def config_variables(key: str, value: str) -> dict[str, str]:
    """The variables that add a setting to those which the environment gives git already."""
    index = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(index + 1),
        f"GIT_CONFIG_KEY_{index}": key,
        f"GIT_CONFIG_VALUE_{index}": value,
    }


def _verb(args: tuple[str, ...]) -> str:
    """The word after any `-c` settings."""
    return next(word for word in args[::2] if word != "-c")


def _quoted(folder: Path) -> str:
    """For a list of alternates, in which a colon would end it."""
    return '"{}"'.format(os.fspath(folder).replace("\\", "\\\\").replace('"', '\\"'))


def _object_dirs(common_dir: Path, folder: Path) -> tuple[Path, ...]:
    """The repository's own, and those that the environment adds, as it does in a server's hook."""
    first = os.environ.get("GIT_OBJECT_DIRECTORY") or common_dir / "objects"
    listed = re.findall(rb'"((?:\\.|[^"])*)"|([^:]+)', os.fsencode(os.environ.get(_ALTERNATES, "")))
    added = (os.fsdecode(bare or codecs.escape_decode(quoted)[0]) for quoted, bare in listed)
    return tuple(folder / name for name in (first, *added))


@dataclass(frozen=True)
class Repo:
    git_dir: Path
    common_dir: Path
    root: Path | None  # None in a bare repository
    private_objects: Path  # where git writes, unless this is plain
    is_read_only: bool
    is_plain: bool = False

    @classmethod
    def discover(cls, folder: Path) -> "Repo":
        def ask(*flags: str) -> subprocess.CompletedProcess[bytes]:
            command = ["git", "rev-parse", "--path-format=absolute", *flags]
            return subprocess.run(command, cwd=folder, capture_output=True)

        flags = ["--git-dir", "--git-common-dir", "--is-inside-work-tree", "--show-toplevel"]
        try:
            done = ask(*flags)
        except FileNotFoundError:
            raise UsageError("git is not on the PATH", "install git 2.39 or later") from None
        # Without a work tree only the last flag fails, after the others have printed.
        lines = os.fsdecode(done.stdout).split("\n")[:-1]
        if len(lines) < 3:
            raise UsageError(reason(done.stderr), "run gitgate inside a clone, or git init")
        if len(lines) > len(flags):  # A path holds a line break, and rev-parse has no -z.
            lines = [os.fsdecode(ask(flag).stdout).removesuffix("\n") for flag in flags]
        return cls.at(
            Path(lines[0]), Path(lines[1]), Path(lines[3]) if lines[2] == "true" else None
        )

    @classmethod
    def at(cls, git_dir: Path, common_dir: Path, root: Path | None) -> "Repo":
        objects = _object_dirs(common_dir, root or git_dir)[0]
        is_read_only = any(map(private.is_read_only, (common_dir, objects)))
        return cls(git_dir, common_dir, root, private.open_objects(common_dir), is_read_only)

    def command(self, *args: str) -> list[str]:
        """To be run in `environment()`."""
        work_tree = [f"--work-tree={self.root}"] if self.root else []
        return ["git", f"--git-dir={self.git_dir}", *work_tree, "--literal-pathspecs", *args]

    def environment(self) -> dict[str, str]:
        """Not this process's own, which the user's commands inherit."""
        if self.is_plain:
            return dict(os.environ)
        if not self.private_objects.is_dir():  # Without it, git would see no repository at all.
            private.open_objects(self.common_dir)
        return {
            **os.environ,
            "GIT_OBJECT_DIRECTORY": os.fspath(self.private_objects),
            _ALTERNATES: os.pathsep.join(map(_quoted, _object_dirs(self.common_dir, self.folder))),
            # Or fetching a partial clone's missing object could start a `git gc` there.
            **config_variables("maintenance.auto", "false"),
        }

    @cached_property
    def plain(self) -> "Repo":
        """The repository as the user's git sees it: for refs, the index, fetches and commits.

        A read-only one has none of these to write but what it fetches, which stays private.
        """
        return self if self.is_plain or self.is_read_only else replace(self, is_plain=True)

    @property
    def object_dirs(self) -> tuple[Path, ...]:
        """Every object directory that this reads, the one that it writes first.

        Git also follows the `info/alternates` of each.
        """
        own = _object_dirs(self.common_dir, self.folder)
        return own if self.is_plain else (self.private_objects, *own)

    def require_writable(self, purpose: str) -> None:
        if self.is_read_only:
            hint = "run this where it can be written; check, verify and status work here"
            raise UnknownStateError(f"cannot {purpose}: {self.common_dir} is read-only", hint)

    @cached_property
    def unsaved_refs(self) -> dict[str, str]:
        """Where refs of the ledger would be by now, if the repository could be written."""
        return {}

    @cached_property
    def spooled(self) -> set[Path]:
        """The files of waiting runs that those refs hold already."""
        return set()

    @cached_property
    def checked_refs(self) -> list[set[str]]:
        """The refs that the ledger had when it was last found sound, if it has been."""
        return []

    @property
    def folder(self) -> Path:
        return self.root or self.git_dir

    @property
    def cache_dir(self) -> Path:
        """Shared by all worktrees; may be deleted at any time."""
        return self.private_objects.with_name(private.CACHE)

    @property
    def audit_dir(self) -> Path:
        """What happened in this clone. Unlike the cache, it cannot be worked out again."""
        return self.common_dir / "gitgate-audit"

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        # Git's own guard, GIT_QUARANTINE_PATH, would also stop a partial clone's lazy fetches.
        if not self.is_plain and _verb(args) in _MOVE_REFS:
            raise ValueError(f"git {_verb(args)} must be run through Repo.plain")
        done = subprocess.run(
            self.command(*args),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            env={**self.environment(), "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
        )
        for name in _LOOSE_FILES(done.stderr):
            private.discard_if_corrupt(self.private_objects / name.decode())
        return done

    def output(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(args[0], done.stderr)
        return done.stdout

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.output(*args, stdin=stdin, env=env)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """The output of a command for which failure means "there is none"."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.command("cat-file", "--batch-command"), self.folder, self.environment())

    def resolve(self, name: str) -> str | None:
        """The id of the object that a name stands for, if there is one."""
        if "\0" in name:  # No name holds one, and no argument can.
            return None
        try:
            found = self._reader.ask("info", name)
        except BrokenPipeError:
            return self.ask("rev-parse", "-q", "--verify", "--end-of-options", name)
        return found.oid if found else None

    def read(self, name: str, limit: int | None = None) -> Found | None:
        """None if there is no such object, or if it has more bytes than `limit`."""
        found = None
        try:
            if limit and (info := self._reader.ask("info", name)) and info.size > limit:
                return None
            found = self._reader.ask("contents", name)
        except BrokenPipeError:
            raise UnknownStateError(f"git cannot read {name}", "check with git fsck") from None
        finally:
            if not found and is_object_id(oid := name.partition("^")[0]):
                private.discard_if_corrupt(private.loose_file(self.private_objects, oid))
        return found

    def find_commit(self, revision: str) -> str | None:
        return self.resolve(f"{revision}^{{commit}}")

    def commit(self, revision: str) -> str:
        if found := self.find_commit(revision):
            return found
        if not self.ask("rev-list", "-1", "--all"):
            raise UsageError("this repository has no commits yet", "make one with git commit")
        raise UsageError(f"unknown revision {revision!r}", "check its spelling, or git fetch")

    def full_ref(self, revision: str) -> str:
        """The ref that a revision names, or "" for any other expression."""
        flags = ("-q", "--verify", "--symbolic-full-name", "--end-of-options")
        return self.ask("rev-parse", *flags, revision) or ""

    def tree(self, commit: str) -> str:
        name = f"{commit}^{{tree}}"
        return self.resolve(name) or self.git("rev-parse", "--verify", name)

    def head_or_empty(self) -> str:
        """HEAD's commit; before the first one, the empty tree."""
        return self.find_commit("HEAD") or self.git("hash-object", "-t", "tree", "--stdin")

    def is_enabled(self, key: str) -> bool:
        return self.ask("config", "--type=bool", key) == "true"

    def config(self, key: str) -> str | None:
        return self.ask("config", "--get", key)

    @cached_property
    def _ancestry(self) -> set[tuple[str, str]]:
        """Commits, each with a descendant, that git has told of. It walks history for each."""
        return set()

    def _learn(self, ancestor: str, commit: str) -> None:
        if is_object_id(ancestor) and is_object_id(commit):  # A name may move.
            self._ancestry.add((ancestor, commit))

    def merge_base(self, one: str, other: str) -> str | None:
        if found := one if one == other else self.ask("merge-base", one, other):
            self._learn(found, one)
            self._learn(found, other)
        return found

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        if ancestor == commit or (ancestor, commit) in self._ancestry:
            return True
        if (commit, ancestor) in self._ancestry:
            return False
        if is_so := self.ask("merge-base", "--is-ancestor", ancestor, commit) == "":
            self._learn(ancestor, commit)
        return is_so

    def commit_tree(self, tree: str, *parents: str, message: str = "gitgate") -> str:
        links = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", *links, "-m", message, tree, env=_IDENTITY)
