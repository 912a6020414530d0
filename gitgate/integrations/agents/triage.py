"""Which events need a closer look. It errs towards yes; the shell's grammar decides later."""

import os

from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.vendors import AFTER, BEFORE

# Git's own commands, which no alias can replace, less those that push.
ORDINARY = frozenset(
    "add am apply archive bisect blame branch cat-file check-ignore checkout cherry-pick clean "  # noqa: SIM905
    "clone commit config describe diff fetch for-each-ref format-patch gc grep help init log "
    "ls-files ls-remote ls-tree merge merge-base mv pull rebase reflog remote reset restore "
    "rev-list rev-parse revert rm shortlog show show-ref stash status submodule switch "
    "symbolic-ref tag update-ref version worktree --version".split()
)
_ALARMING = (
    *("--no-v", "hookspath", "husky", "lefthook", "skip=", "git_config"),
    *("gitgate.", "gitgate_", ".git/hooks", "pre-push"),
)
_ALARMING_WORDS = frozenset(("git-push", "approve", "uninstall", "--remove"))
_RUN_NOTHING = ("echo ", "printf ", "grep ", "rg ", "cat ", "ls ", "git log ", "git diff ")
_WRITERS = frozenset(("tee", "patch", "apply_patch", "apply", "mv", "cp", "commit", "-i", "-pi"))
_MAY_RUN_GIT = (
    "commit",
    "sh",
    "bash",
    "python",
    "node",
    "tsx",
    "make",
    "npm",
    "pnpm",
    "yarn",
    "bun",
)
_INTO_WORDS = str.maketrans(";&|(){}`<>", " " * 10, "'\"\\")


def needs_a_look(event: Event) -> bool:
    if event.moment == BEFORE:
        return _may_be_gated(event.command) or (event.lacks_git_hooks and _may_run_git(event))
    if event.moment != AFTER:
        return bool(event.moment)
    if not (git_dir := _git_dir(event.folder)):
        return False
    seen = _read(os.path.join(session_folder(git_dir, event.session), "refs"))
    return has_edited(event) or seen != refs_stamp(git_dir)


def _may_be_gated(command: str) -> bool:
    if command.startswith(_RUN_NOTHING) and not any(sign in command for sign in ";&|>(`$\n"):
        return False
    text = command.replace("\\\n", "").translate(_INTO_WORDS).lower()
    words = text.split()
    names = [word.rpartition("/")[2] for word in words]
    if any(sign in text for sign in _ALARMING) or not _ALARMING_WORDS.isdisjoint(names):
        return True
    if "push" in names and ("git" in text or "$" in text):
        return True
    if {"gh", "merge"} <= set(names) or ("gitgate" in names and {"config", "ci"} & set(names)):
        return True
    for index in (index for index, name in enumerate(names) if name == "git"):
        rest = [word for word in words[index + 1 :] if word != "--no-pager"]
        while rest[:1] == ["-c"] and "alias." not in text:
            rest = rest[2:]
        if rest and rest[0] not in ORDINARY:
            return True
    has_n = any(word[0] == "-" and word[:2] != "--" and "n" in word for word in words)
    return has_n and ("commit" in words or "am" in words)


def _may_run_git(event: Event) -> bool:
    """To commit, or in a script."""
    words = event.command.translate(_INTO_WORDS).split()
    return any(word.startswith(_MAY_RUN_GIT) or "/" in word for word in words)


def has_edited(event: Event) -> bool:
    """By an editing tool, or by a shell command that plainly writes files."""
    text = event.command.replace("> /dev/", "").replace(">/dev/", "").replace(">&", "")
    words = text.translate(_INTO_WORDS).split()
    writers = _WRITERS if {"sed", "perl"} & set(words) else _WRITERS - {"-i", "-pi"}
    return event.is_edit or ">" in text or not writers.isdisjoint(words)


def session_folder(git_dir: str, session: str) -> str:
    name = "".join(filter(str.isalnum, session.encode("ascii", "ignore").decode()))[-100:]
    return os.path.join(git_dir, "gitgate", "sessions", name or "unnamed")


def refs_stamp(git_dir: str) -> str:
    """Changes when the clone fetches or its head moves."""
    common = os.path.join(git_dir, _read(os.path.join(git_dir, "commondir")).strip())
    paths = [f"{git_dir}/FETCH_HEAD", f"{git_dir}/logs/HEAD", f"{common}/reftable"]
    if os.path.isdir(remotes := f"{common}/refs/remotes"):
        paths += [f"{remotes}/{name}" for name in sorted(os.listdir(remotes))]
    return " ".join(str(os.stat(path).st_mtime_ns) for path in paths if os.path.exists(path))


def _git_dir(folder: str) -> str:
    """As git would find it, without the cost of starting git."""
    while not os.path.exists(link := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    if os.path.isdir(link):
        return link
    return os.path.join(folder, _read(link).removeprefix("gitdir: ").rstrip("\r\n"))


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
