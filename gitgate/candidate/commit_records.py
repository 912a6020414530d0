"""Records of the commits that were made while the target had not moved, in a file for each branch.

The hook before such a commit has worked out all of its record but the commit's id, and leaves that
as a draft. So the hook after it need load nothing but this module, which imports only `os`.
"""

import os

KEPT = 20  # records of a branch
_DRAFT = "gitgate-commit"


def draft(git_dir: str, file: str, parent: str, fields: list[str]) -> None:
    """Has the next commit put in `file` with these fields, if `parent` is its only one."""
    _write(os.path.join(git_dir, _DRAFT), [f"{parent} {' '.join(fields)}", file])


def take_draft(git_dir: str) -> list[str]:
    """The lines of the draft, which is deleted; none if there is none."""
    if lines := read(file := os.path.join(git_dir, _DRAFT)):
        os.unlink(file)
    return lines


def complete() -> bool:
    """Records the commit that was just made, if there is a draft for it."""
    try:
        head, parent, git_dir = _git("rev-parse", "HEAD", "HEAD^@", "--git-dir").split("\n", 2)
        drafted, file = take_draft(git_dir.removesuffix("\n"))
        if not drafted.startswith(f"{parent} "):
            return False
        _write(file, [drafted.replace(parent, head, 1), *read(file)][:KEPT])
    except (OSError, ValueError):  # The long way works without a draft, and says what is wrong.
        return False
    return True


def read(file: str) -> list[str]:
    """A file's lines. Records are newest first, each a commit and its fields."""
    try:
        with open(file, "rb") as stream:
            return os.fsdecode(stream.read()).split("\n")
    except OSError:
        return []


def _write(file: str, lines: list[str]) -> None:
    os.makedirs(os.path.dirname(file), exist_ok=True)
    with open(f"{file}.new", "wb") as stream:
        stream.write(os.fsencode("\n".join(lines)))
    os.replace(f"{file}.new", file)


def _git(*args: str) -> str:
    """Git's output. Importing `subprocess` would take longer than all else that the hook does."""
    reading, writing = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, writing, 1),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_RDWR, 0),
    ]
    child = os.posix_spawnp("git", ["git", *args], os.environ, file_actions=streams)
    os.close(writing)
    with open(reading, "rb") as pipe:
        output = pipe.read()
    os.waitpid(child, 0)
    return os.fsdecode(output)
