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
from gitgate.integrations.agents.vendors import VENDORS, Vendor

Settings = dict[str, Any]
_OURS = re.compile(r"""(\S*/|'[^']*/)?(gitgate'?|python[\d.]*'? -P -m gitgate) hook \w+""")


def install(root: Path, agent: str) -> Iterator[str]:
    vendor = VENDORS[agent]
    text, before = read(file := root / vendor.settings)
    is_on_path = shutil.which("gitgate") is not None
    program = "gitgate" if is_on_path else f"{shlex.quote(sys.executable)} -P -m gitgate"
    settings = copy.deepcopy(before)
    if not vendor.is_nested:
        settings.setdefault("version", 1)
    for name, matcher in vendor.events.values():
        entries = settings.setdefault("hooks", {}).setdefault(name, [])
        if _without_ours(entries, vendor) == entries:  # One that is there may have been tuned.
            entry = {**vendor.entry, vendor.command_key: f"{program} hook {agent}"}
            group = {**({"matcher": matcher} if matcher else {}), "hooks": [entry]}
            entries.append(group if vendor.is_nested else entry)
    if settings == before:
        yield f"{vendor.settings} already has gitgate's hooks"
        return
    _write(file, settings, text)
    yield f"added gitgate's hooks to {vendor.settings}"
    if is_on_path:
        yield "start the agent with gitgate on its PATH, or the hooks cannot run"
    else:
        yield "gitgate is not on the PATH, so the hooks name this Python: do not commit them"
    if settings.get("disableAllHooks"):
        yield "disableAllHooks is set there, so no hook runs until you take it out"
    if vendor.advice:
        yield vendor.advice


def remove(root: Path, agent: str) -> Iterator[str]:
    vendor = VENDORS[agent]
    text, settings = read(file := root / vendor.settings)
    hooks = settings.get("hooks", {})
    lists = {name: entries for name, entries in hooks.items() if isinstance(entries, list)}
    kept = {name: _without_ours(entries, vendor) for name, entries in lists.items()}
    if kept == lists:
        yield f"no hooks of gitgate's in {vendor.settings}"
        return
    settings["hooks"] = {n: e for n, e in (hooks | kept).items() if e or e == hooks[n]}
    if not settings["hooks"]:
        del settings["hooks"]
    if settings in ({}, {"version": 1}) and not file.is_symlink():
        file.unlink()
        with suppress(OSError):
            for folder in Path(vendor.settings).parents[:-1]:
                (root / folder).rmdir()
    else:
        _write(file, settings, text)
    yield f"removed gitgate's hooks from {vendor.settings}"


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
        for name, _ in (event for vendor in VENDORS.values() for event in vendor.events.values()):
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
