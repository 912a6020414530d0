"""Command lines of git and gh taken apart, with git's aliases expanded."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise

from gitgate.integrations.agents.shell import UNKNOWN, Command, commands
from gitgate.integrations.agents.triage import ORDINARY

_GLOBAL_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
# For each verb, the short and the long options that take a value.
_VALUES = {
    "commit": ("mFCct", "message file author date template reuse-message fixup squash trailer"),
    "merge": ("mFsX", "message file strategy strategy-option into-name"),
    "push": ("o", "push-option repo receive-pack exec recurse-submodules"),
    "config": ("f", "file type default blob comment"),
    "rebase": ("xsX", "exec onto strategy strategy-option"),
    "checkout": ("bB", "orphan"),
    "switch": ("cC", "create force-create orphan"),
    "cherry-pick": ("mX", "mainline strategy"),
}
_GH_VALUES = ("RbFtAXfH", "repo body body-file subject author-email match-head-commit method")
_ATTACHED_ONLY = "Su"  # as in `commit -uno`
_DEEPEST = 10  # aliases of aliases


@dataclass(frozen=True)
class Git:
    verb: str
    options: dict[str, str]
    operands: list[str]
    folder: str
    env: dict[str, str]
    settings: dict[str, str]  # from -c and from the environment

    def has(self, *names: str) -> bool:
        """Git takes any unambiguous start of a long option."""
        return any(
            given == name or (given[:2] == "--" and len(given) > 4 and name.startswith(given))
            for given in self.options
            for name in names
        )

    def config(self, key: str) -> list[str]:
        """Every value, as this command would see them."""
        given = [value for name, value in self.settings.items() if name == key.lower()]
        if UNKNOWN in self.folder + key or not os.path.isdir(self.folder):
            return given
        asked = ["git", "config", "--null", "--get-all", "--", key]
        stored = subprocess.run(asked, cwd=self.folder, capture_output=True).stdout
        return [*os.fsdecode(stored).split("\0")[:-1], *given]

    def setting(self, *keys: str) -> str:
        return next((values[-1] for key in keys if (values := self.config(key))), "")


def steps(found: Iterable[Command], depth: int = 0) -> Iterator[Command | Git]:
    if depth > _DEEPEST:
        raise RecursionError("git aliases that call each other")
    aliases: dict[str, str] = {}  # that the line itself defines
    for command in found:
        if command.words[0] == "git-push":
            command = replace(command, words=["git", "push", *command.words[1:]])
        if command.words[0] != "git":
            yield command
            continue
        git, rest = _parsed(command)
        is_builtin = git.verb in ORDINARY or git.verb == "push"
        alias = (
            ""
            if is_builtin
            else aliases.get(f"alias.{git.verb}") or git.setting(f"alias.{git.verb}")
        )
        if git.verb == "config":
            aliases.update(pairwise(git.operands))
        if UNKNOWN in git.verb or (git.verb == "subtree" and "push" in git.operands):
            git = replace(git, verb="push", operands=[UNKNOWN])
        if alias.startswith("!"):
            line = f"{alias[1:]} {shlex.join(rest)}"
            yield from steps(commands(line, git.folder, git.env), depth + 1)
        elif alias:
            words = [*command.words[: -len(rest) - 1], *shlex.split(alias), *rest]
            yield from steps([replace(command, words=words)], depth + 1)
        else:
            yield git
            line = git.options.get("-x") or git.options.get("--exec", "")
            if git.verb == "rebase" and line:
                yield from steps(commands(line, git.folder, git.env), depth + 1)
            elif git.verb == "submodule" and "foreach" in rest:
                inner = dropwhile(lambda word: word[:1] == "-", rest[rest.index("foreach") + 1 :])
                yield from steps(commands(" ".join(inner), UNKNOWN, git.env), depth + 1)


def _parsed(command: Command) -> tuple[Git, list[str]]:
    words, folder, env = command.words[1:], command.folder, command.env
    git_dir, work_tree = env.get("GIT_DIR", ""), env.get("GIT_WORK_TREE", "")
    settings = {
        key.lower(): env.get(name.replace("_KEY_", "_VALUE_"), "")
        for name, key in env.items()
        if name.startswith("GIT_CONFIG_KEY_")
    }
    pairs = env.get("GIT_CONFIG_PARAMETERS", "").replace("'", "").split()
    while words and words[0].startswith("-"):
        word, *words = words
        name, _, value = word.partition("=")
        if word in _GLOBAL_VALUES and words:
            value, *words = words
        if name == "-C":
            folder = os.path.join(folder, value)
        elif name in ("-c", "--config-env"):
            pairs.append(value)
        elif name == "--git-dir":
            git_dir = value
        elif name == "--work-tree":
            work_tree = value
    settings |= {key.lower(): value for key, _, value in (pair.partition("=") for pair in pairs)}
    if git_dir:  # Git finds a repository from inside its git directory too.
        place = os.path.normpath(os.path.join(folder, git_dir))
        is_checkout = os.path.basename(place) == ".git" and not work_tree
        folder = os.path.dirname(place) if is_checkout or os.path.isfile(place) else place
    verb, *rest = words or [""]
    return Git(verb, *options_of(rest, *_VALUES.get(verb, ("", ""))), folder, env, settings), rest


def options_of(words: list[str], short: str, long: str) -> tuple[dict[str, str], list[str]]:
    """Options with their values, and operands. `short` and `long` name those that take a value."""
    options, operands, rest = {}, [], iter(words)
    for word in rest:
        if word in ("--", "--end-of-options"):
            operands += list(rest)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = next(rest, "") if not equals and name[2:] in long.split() else value
        elif word.startswith("-") and word != "-":
            for index, letter in enumerate(word[1:], 2):
                value = word[index:]
                options[f"-{letter}"] = (value or next(rest, "")) if letter in short else ""
                if letter in short or (letter in _ATTACHED_ONLY and "F" in short):
                    break
        else:
            operands.append(word)
    return options, operands


def is_gated(step: Command | Git) -> bool:
    return step.verb == "push" if isinstance(step, Git) else pull_request(step) is not None


def pull_request(command: Command) -> str | None:
    """The one that a command merges: a number, a URL, a branch, or "" for this branch's."""
    options, operands = options_of(command.words[1:], *_GH_VALUES)
    if command.words[0] != "gh" or options.keys() & {"--help", "-h", "--disable-auto"}:
        return None
    if operands[:2] == ["pr", "merge"]:
        return "".join(operands[2:3])
    is_put = options.get("-X", options.get("--method", "")).upper() == "PUT"
    match = re.search(r"pulls/([^/]+)/merge", " ".join(operands))
    return match[1] if match and is_put and operands[0] == "api" else None
