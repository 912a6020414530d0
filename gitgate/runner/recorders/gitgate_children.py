"""Tells the child processes that will keep a log from those that cannot be followed."""

from __future__ import annotations

import os
import re
from posix import kill
from typing import Any

from gitgate_log import HERE, PARENT

# Their answers do not depend on the tree's files.
_READS_NOTHING = re.compile(
    r"(uname|ldconfig|which|true|false|sleep|hostname|id|tput|stty|nproc|sysctl)( |$)"
    r"|git (-C \S+ )?(--version|version|rev-parse|config)( |$)"
).match
_ASKS_ABOUT_THE_MACHINE = ("platform", "ctypes.util", "uuid")
_SKIPS_SITE = re.compile(r"-[a-zA-Z]*[ISE][a-zA-Z]*").fullmatch


def unfollowed(program: Any, arguments: Any, env: Any, frame: Any) -> str:
    """The name of a program that is about to start and will keep no log; else ""."""
    while frame.f_back and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    words = [os.fsdecode(w) for w in ([arguments] if isinstance(arguments, str) else arguments)]
    name = os.path.basename(os.fsdecode(program))
    is_harmless = frame.f_globals.get("__name__") in _ASKS_ABOUT_THE_MACHINE
    if is_harmless or _READS_NOTHING(" ".join([name, *words[1:]])):
        return ""
    env = os.environ if env is None else env
    interpreter = name if re.fullmatch(r"python[\d.t]*|node", name) else _shebang(program, env)
    options = words[1 : next((i for i, w in enumerate(words) if w in ("-c", "-m")), 4)]
    if "python" in interpreter:
        is_followed = HERE in env.get("PYTHONPATH", "") and not any(map(_SKIPS_SITE, options))
    else:
        is_followed = "node" in interpreter and HERE in env.get("NODE_OPTIONS", "")
    return "" if is_followed and env.get(PARENT) else name


def is_gone(pid: int) -> bool:
    try:
        kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _shebang(program: Any, env: Any) -> str:
    import shutil

    try:
        with open(shutil.which(program, path=env.get("PATH")) or program, "rb") as script:
            first = script.readline(200)
    except OSError:
        return ""
    names = (os.path.basename(word) for word in os.fsdecode(first[2:]).split())
    return " ".join(names) if first.startswith(b"#!") else ""
