"""Attempts to get round the hooks, and what is for people alone to do."""

import os
import re
from fnmatch import filter as matching

from gitgate.integrations.agents.gitline import Git
from gitgate.integrations.agents.shell import UNKNOWN, Command

_HOOKED = ("push", "commit", "merge", "pull", "rebase", "am", "cherry-pick", "revert")
_HOOK_SETTING = re.compile(r"core\.hookspath|gitgate(\.python)?", re.IGNORECASE)
_READS = ("--get", "--get-all", "--get-regexp", "--list", "-l")
_REMOVES = ("--unset", "--unset-all", "--remove-section", "--rename-section")
_HOOK_FILE = re.compile(rf"(?:/\.git/hooks|/\.husky(?=/)|{UNKNOWN}(?=/pre-))(?:/([^/]+))?$")
_OWN_HOOKS = ("pre-push", "prepare-commit-msg")
_HARMLESS = ("GITGATE_TIMEOUT", "GITGATE_SHARD", "GITGATE_JUNIT")
_OFF = ("0", "false")
_AS_IT_IS = "run the command with the hooks on, and fix what they report; gitgate check shows it"
_ASK = "leave the hooks as they are, or ask the user; gitgate check shows what is owed"


def objection(step: Command | Git) -> tuple[str, str] | None:
    """What is wrong with a command, and what to do instead."""
    if isinstance(step, Git):
        if step.verb == "config" and _changes_hooks(step):
            return "it changes which git hooks run", _ASK
        if _skips_hooks(step):
            return f"git {step.verb} would skip the repository's hooks", _AS_IT_IS
        return None
    program, *rest = step.words
    if "--help" in rest:
        return None
    if program == "gitgate" and rest[:1] == ["approve"]:
        return "an approval is a reviewer's to give, not an agent's", "ask the user for a review"
    if program == "gitgate" and rest[:2] in (["ci", "join"], ["ci", "restore"]):
        return "that records a pass without a run, which only CI may", "run gitgate verify"
    if (
        (program == "gitgate" and rest[:1] == ["init"] and "--remove" in rest)
        or (program in ("pre-commit", "lefthook", "husky") and rest[:1] == ["uninstall"])
        or (
            program == "export" and _turns_hooks_off({**step.env, "SKIP": ""})
        )  # It may outlast the line.
        or _spoils_hook(step)
    ):
        return "it would turn the repository's hooks off", _ASK
    return None


def _skips_hooks(git: Git) -> bool:
    if git.verb not in _HOOKED:
        return git.verb == "send-pack"
    return (
        any(len(name) > 5 and "--no-verify".startswith(name) for name in git.options)
        or (git.verb in ("commit", "am") and git.has("-n"))
        or any(map(_HOOK_SETTING.fullmatch, git.settings))
        or _turns_hooks_off(git.env)
    )


def _turns_hooks_off(env: dict[str, str]) -> bool:
    return (
        env.get("HUSKY") in _OFF
        or env.get("LEFTHOOK") in _OFF
        or any(map(env.get, ("SKIP", "HUSKY_SKIP_HOOKS", "LEFTHOOK_EXCLUDE")))
        or any(name.startswith("GITGATE_") and name not in _HARMLESS for name in env)
        or any(n.startswith("GIT_CONFIG_") and "hookspath" in v.lower() for n, v in env.items())
    )


def _changes_hooks(git: Git) -> bool:
    operands = git.operands
    if any(word.startswith("alias.") for word in operands) and "--no-verify" in " ".join(operands):
        return True
    if operands[:1] in (["set"], ["unset"], ["remove-section"], ["rename-section"]):
        return any(map(_HOOK_SETTING.fullmatch, operands[1:2]))
    writes = git.has(*_REMOVES) or (len(operands) > 1 and not git.has(*_READS))
    return writes and any(map(_HOOK_SETTING.fullmatch, operands[:1]))


def _spoils_hook(command: Command) -> bool:
    program, *rest = command.words
    may_run = any("+" in word or word.lstrip("0")[:1] in ("5", "7") for word in rest[:2])
    files = {"cp": rest[-1:], "ln": rest[-1:]}.get(program, rest)
    paths = [os.path.normpath(os.path.join(command.folder, file)) for file in files]
    if program in ("cp", "ln", "mv") and paths and paths[-1].endswith("/hooks"):
        paths.pop()  # Something is put into the folder.
    is_harmful = program in ("rm", "mv", "unlink", "truncate", "tee", "cp", "ln", ">")
    is_harmful |= program == "chmod" and not may_run
    is_harmful |= program in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", w) for w in rest)
    is_harmful |= program == "find" and "-delete" in rest
    hooks = filter(None, map(_HOOK_FILE.search, paths))
    return is_harmful and any(matching(_OWN_HOOKS, hook[1] or "*") for hook in hooks)
