"""Putting gitgate's hooks into an agent's settings, and taking them out, with all else kept."""

import copy
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.git.workspace import worktrees
from gitgate.integrations.agents.vendors import VENDORS, Vendor
from gitgate.integrations.managers import script_text, shipped

Settings = dict[str, Any]
_OURS = re.compile(
    r"""(.* \|\| exit 0; )?(\S*/|'[^']*/)?(gitgate'?|python[\d.]*'? -P -m gitgate) hook \w+"""
)
_IS_GATED = "git cat-file -e HEAD:.gitgate.toml 2>/dev/null"


def roots_for(repo: Repo, agent: str) -> list[Path]:
    """The worktrees whose settings have to name the hooks, the one that the agent reads first."""
    main = worktrees(repo)[0].root
    is_shared = VENDORS[agent].shares_settings and (main / ".git").is_dir()
    return list(dict.fromkeys([main, repo.folder])) if is_shared else [repo.folder]


def _program() -> list[str]:
    return ["gitgate"] if shutil.which("gitgate") else [sys.executable, "-P", "-m", "gitgate"]


def _guarded(command: str, *guards: str) -> str:
    """Without gitgate it does nothing, since some agents deny all that a failing hook is asked."""
    # As it was typed, since the shell has to expand a `~` or a variable in it.
    program = re.sub(r"( -P -m gitgate)? hook \w+$", "", command)
    is_there = f"command -v {program} >/dev/null"
    return f"{' && '.join([is_there, *guards])} || exit 0; {command}"


def _command(agent: str, is_users: bool) -> str:
    return _guarded(f"{shlex.join(_program())} hook {agent}", *[_IS_GATED] * is_users)


def _plugin() -> str:
    return shipped("opencode.js").read_text().replace('["gitgate"]', json.dumps(_program()))


def install(root: Path, agent: str, *, is_users: bool = False) -> Iterator[str]:
    """The user's own settings apply in any folder, so there the hooks act only under a policy."""
    vendor, file = VENDORS[agent], root / VENDORS[agent].settings
    if is_current(root, agent, is_users=is_users):
        yield f"{file} already has gitgate's hooks"
        return
    if file.suffix == ".js":
        if os.path.lexists(file) and agent not in installed(root):
            raise UsageError(f"{file} is not gitgate's, so it is left alone", "rename it")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_plugin())
    else:
        text, before = read(file)
        _write(file, _with_ours(before, vendor, _command(agent, is_users)), text)
        if before.get("disableAllHooks"):
            yield "disableAllHooks is set there, so no hook runs until you take it out"
    yield f"added gitgate's hooks to {file}"
    if shutil.which("gitgate"):
        yield "start the agent with gitgate on its PATH; without it, the hooks do nothing"
    else:
        yield "gitgate is not on the PATH, so the hooks name this Python: do not commit them"
    if vendor.advice and (vendor.shares_settings or not is_users):
        yield vendor.advice


def is_current(root: Path, agent: str, *, is_users: bool = False) -> bool:
    """Whether installing would change nothing."""
    if (file := root / VENDORS[agent].settings).suffix == ".js":
        return script_text(file) == _plugin()
    settings = read(file)[1]
    return settings == _with_ours(settings, VENDORS[agent], _command(agent, is_users))


def _with_ours(before: Settings, vendor: Vendor, command: str) -> Settings:
    settings = copy.deepcopy(before)
    if not vendor.is_nested:
        settings.setdefault("version", 1)
    for name, (_, matcher) in vendor.events.items():
        entries = settings.setdefault("hooks", {}).setdefault(name, [])
        if not (found := list(ours_in(entries, vendor))):
            entry = {**vendor.entry, vendor.command_key: command}
            group = {**({"matcher": matcher} if matcher else {}), "hooks": [entry]}
            entries.append(group if vendor.is_nested else entry)
        for _, owner, own in found:  # All else in it may have been tuned, and stays.
            if _is_gone(own[vendor.command_key]):
                own[vendor.command_key] = command
            elif "|| exit 0" not in own[vendor.command_key]:
                own[vendor.command_key] = _guarded(own[vendor.command_key])
            tools = str(owner.get("matcher", ""))
            if owner.get("hooks") == [own] and re.fullmatch(r"[\w|]+", tools) and matcher:
                owner["matcher"] = "|".join(dict.fromkeys(f"{tools}|{matcher}".split("|")))
    return settings


def _is_gone(command: str) -> bool:
    """Whether it names a program by a full path that is not there, such as a deleted Python."""
    named = re.match(r"'(/[^']*)'|(/[^\s$\"]*) ", command.rpartition("|| exit 0; ")[2])
    return named is not None and not os.path.exists(named[1] or named[2])


def ours_in(entries: list[Any], vendor: Vendor) -> Iterator[tuple[str, Settings, Settings]]:
    """gitgate's entries for one event: each one's place, as in `0:1`, its group, and itself."""
    for index, group in enumerate(entries):
        inner = group.get("hooks") if isinstance(group, dict) else None
        for place, entry in enumerate(inner if isinstance(inner, list) else [group]):
            if isinstance(entry, dict) and _OURS.fullmatch(str(entry.get(vendor.command_key))):
                yield f"{index}:{place}", group, entry


def remove(root: Path, agent: str) -> Iterator[str]:
    vendor = VENDORS[agent]
    file = root / vendor.settings
    if file.suffix == ".js":
        if is_ours := agent in installed(root):
            _delete(root, vendor)
        yield f"removed {file}" if is_ours else f"no plugin of gitgate's in {file}"
        return
    text, settings = read(file)
    hooks = settings.get("hooks", {})
    lists = {name: entries for name, entries in hooks.items() if isinstance(entries, list)}
    kept = {name: _without_ours(entries, vendor) for name, entries in lists.items()}
    if kept == lists:
        yield f"no hooks of gitgate's in {file}"
        return
    settings["hooks"] = {n: e for n, e in (hooks | kept).items() if e or e == hooks[n]}
    if not settings["hooks"]:
        del settings["hooks"]
    if settings in ({}, {"version": 1}) and not file.is_symlink():
        _delete(root, vendor)
    else:
        _write(file, settings, text)
    yield f"removed gitgate's hooks from {file}"


def _delete(root: Path, vendor: Vendor) -> None:
    (root / vendor.settings).unlink()
    with suppress(OSError):
        for folder in Path(vendor.settings).parents[:-1]:
            (root / folder).rmdir()


def installed(root: Path) -> list[str]:
    """The agents whose settings mention gitgate's hook."""
    files = {agent: root / vendor.settings for agent, vendor in VENDORS.items()}
    return [a for a, f in files.items() if f.is_file() and b"gitgate hook" in f.read_bytes()]


def _without_ours(entries: list[Any], vendor: Vendor) -> list[Any]:
    kept = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        if isinstance(inner := fields.get("hooks"), list) and inner:
            if others := _without_ours(inner, vendor):
                kept.append({**fields, "hooks": others})
        elif not _OURS.fullmatch(str(fields.get(vendor.command_key))):
            kept.append(entry)
    return kept


def read(file: Path) -> tuple[str, Settings]:
    try:
        text = file.read_bytes().decode() if os.path.lexists(file) else ""
        body = text.removeprefix("\ufeff").strip() or "{}"
        settings = json.loads(body, object_pairs_hook=_without_repeats)
        json.dumps(settings, allow_nan=False)  # Such a number could not be written back.
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict):
            raise ValueError('it is not an object whose "hooks" is an object')
        for name in (event for vendor in VENDORS.values() for event in vendor.events):
            if not isinstance(hooks.get(name, []), list):
                raise ValueError(f"hooks.{name} is not a list")
    except (ValueError, OSError, RecursionError) as error:
        hint = "make it plain JSON, without comments, and run this again"
        raise UsageError(f"cannot read {file}, so it is left alone: {error}", hint) from None
    return text, settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Settings:
    if len(settings := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice, and writing would lose one")
    return settings


def _write(file: Path, settings: Settings, before: str) -> None:
    """At once, through any link, and in the manner of the text that was there."""
    indent = re.search(r"\n([ \t]+)\S", before)
    text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
    text += "\n" if before.endswith("\n") or not before else ""
    text = text.replace("\n", "\r\n") if "\r\n" in before else text
    text = "\ufeff" * before.startswith("\ufeff") + text
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    new = file.with_name(f"{file.name}.{os.getpid()}.new")
    try:
        with new.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, new)
            stream.write(text.encode(errors="backslashreplace"))
        new.replace(file)
    finally:
        new.unlink(missing_ok=True)
